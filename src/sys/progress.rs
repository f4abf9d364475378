//! How the lower layers say what they are doing without printing.

/// Receives notes and progress. A message that repeats is shown once.
pub trait Progress: Send + Sync {
    fn note(&self, message: &str);
    fn warn(&self, message: &str);
    /// Starts a task, which ends when it is dropped.
    fn task(&self, label: &str, size: Size) -> Box<dyn ProgressTask>;
}

#[derive(Debug, Clone, Copy)]
pub enum Size {
    Steps(u64),
    Bytes(Option<u64>),
    Unknown,
}

pub trait ProgressTask: Send + Sync {
    fn advance(&self, amount: u64);
}
