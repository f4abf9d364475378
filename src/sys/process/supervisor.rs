//! The supervisor's side: it serves requests from standard input, and leaves no child behind.

use std::{
    collections::HashMap,
    io::{self, BufRead, Write},
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Exchange, Held, Job, allow_open_files,
    child::{Child, Events, Input},
    core::SharedCore,
    strays,
};
use crate::sys::{cores, pages::Copier};

/// What a supervisor is started as. It does not contain `wasmdig`, so that killing every wasmdig by
/// name leaves the supervisors to clear up.
pub const NAME: &str = "dig-supervisor";

/// Each is described by the method of [`super::Supervisor`] that sends it.
#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    Run(Job),
    /// Runs a job until standard input closes. [`super::Service`] sends this.
    Serve(Job),
    Hold {
        job: Job,
        until: String,
    },
    Exchange {
        exchanges: Vec<Exchange>,
        core: Option<usize>,
    },
    ExchangeAtOnce(Vec<Exchange>),
    Confine(Vec<usize>),
    Status(Held),
    Release {
        child: Held,
        input: String,
    },
}

struct Server {
    events: Events,
    held: HashMap<Held, Child>,
    started: usize,
    copier: Copier,
}

impl Server {
    fn answer(&mut self, request: Request) -> Result<Value> {
        const NOT_HELD: &str = "no such child is held";
        let Self {
            events,
            held,
            started,
            copier,
        } = self;
        Ok(match request {
            Request::Run(job) => {
                let job = job.with_own_copy(copier)?;
                let child = {
                    // A child inherits the core that its parent is on as it starts.
                    let _shared = job.core.and_then(|choice| SharedCore::new(&[], choice));
                    Child::start(&job, Input::OfJob)?
                };
                json!(child.finish(events)?)
            }
            Request::Serve(job) => {
                let job = job.with_own_copy(copier)?;
                json!(Child::start(&job, Input::OfJob)?.serve(events)?)
            }
            Request::Hold { job, until } => {
                let job = job.with_own_copy(copier)?;
                let mut child = Child::start(&job, Input::Pipe)?;
                let answer = child.await_answer(&until, job.timeout, events)?;
                *started += 1;
                held.insert(Held(*started), child);
                json!((Held(*started), answer))
            }
            Request::Exchange { exchanges, core } => {
                let children: Vec<_> = held.values().filter_map(Child::pid).collect();
                let _shared = core.and_then(|choice| SharedCore::new(&children, choice));
                let mut answers = Vec::new();
                for Exchange {
                    child,
                    input,
                    until,
                    wait,
                } in exchanges
                {
                    let child = held.get_mut(&child).context(NOT_HELD)?;
                    child.wake(&input);
                    answers.push(child.await_answer(&until, wait, events)?);
                }
                json!(answers)
            }
            Request::ExchangeAtOnce(exchanges) => {
                for Exchange { child, input, .. } in &exchanges {
                    held.get_mut(child).context(NOT_HELD)?.wake(input);
                }
                let mut answers = Vec::new();
                for Exchange {
                    child, until, wait, ..
                } in exchanges
                {
                    let child = held.get_mut(&child).context(NOT_HELD)?;
                    child.restart_clock();
                    answers.push(child.await_answer(&until, wait, events)?);
                }
                json!(answers)
            }
            Request::Confine(processors) => {
                cores::confine(&processors);
                for child in held.values().filter_map(Child::pid) {
                    cores::confine_process(child, &processors);
                }
                Value::Null
            }
            Request::Status(child) => json!(held.get(&child).context(NOT_HELD)?.status()),
            Request::Release { child, input } => {
                let mut child = held.remove(&child).context(NOT_HELD)?;
                child.wake(&input);
                child.expect_end();
                json!(child.finish(events)?)
            }
        })
    }
}

/// Serves the requests that arrive on standard input until it closes, or until a signal asks it to
/// stop. Every child is killed as it is dropped.
pub fn serve() -> Result<()> {
    // A benchmark of the `wasi` suite opens 900 files.
    allow_open_files(1024);
    strays::adopt_orphans();
    let mut server = Server {
        events: Events::new()?,
        held: HashMap::new(),
        started: 0,
        copier: Copier::default(),
    };
    for line in io::stdin().lock().lines() {
        let answer = server.answer(serde_json::from_str(&line?)?);
        if server.events.must_leave() {
            break;
        }
        let mut reply = serde_json::to_vec(&answer.map_err(|error| format!("{error:#}")))?;
        reply.push(b'\n');
        io::stdout().write_all(&reply)?;
    }
    Ok(())
}
