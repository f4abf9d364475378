//! A child that runs until it is told to stop, such as a server.

use std::time::Duration;

use anyhow::Result;

use super::{Finished, Job, Supervisor, await_own_signal, child::poll, supervisor::Request};

/// It has a supervisor to itself, which kills it when this is dropped or wasmdig dies.
pub struct Service(Supervisor);

/// How a service ended.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Stopped {
    /// If so, it counts as having exited with status 0.
    pub was_running: bool,
    pub finished: Finished,
}

impl Service {
    pub fn start(job: &Job) -> Result<Self> {
        super::announce(job);
        let mut supervisor = Supervisor::start()?;
        supervisor.send(&Request::Serve(job.clone()))?;
        Ok(Self(supervisor))
    }

    /// Whether it ends, or reaches its time limit, within this long.
    pub fn ends_within(&self, wait: Duration) -> bool {
        poll([Some(self.0.replies.get_ref())], wait) == [true]
    }

    /// Kills it with its whole group.
    pub fn stop(mut self) -> Result<Stopped> {
        self.0.process.stdin = None;
        let stopped: Stopped = self.0.receive()?;
        await_own_signal(&stopped.finished);
        Ok(stopped)
    }
}
