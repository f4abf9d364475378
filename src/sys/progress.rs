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
    /// Steps so different in length that those done say nothing about the time left.
    UnevenSteps(u64),
    Bytes(Option<u64>),
    Unknown,
    /// Work that is mentioned only if it takes long while no other task is shown.
    UsuallyBrief,
}

pub trait ProgressTask: Send + Sync {
    fn advance(&self, amount: u64);
}
