//! What the tests share.

pub mod forge;
pub mod history;
pub mod home;
pub mod server;
pub mod stub;
