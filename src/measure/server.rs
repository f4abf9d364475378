//! One sample of an HTTP server: start it, check its first reply, put it under load, and stop it.

use std::{
    collections::BTreeMap,
    net::{Ipv4Addr, TcpListener},
    path::Path,
    time::Duration,
};

use anyhow::{Context, Result};

use super::{
    plan::Cell,
    pool::{Order, Process, ProcessPool, together},
    working_copy::Written,
};
use crate::{
    engine::launch::Listen,
    load::{Expectation, Fault, Generator, Reply, Request, Tally, is_listening},
    model::{
        digest::Sha256,
        record::{Failure, Method, Status, Timing},
    },
    suite::http::{CONNECTIONS, HttpTable, RATE, THREADS},
    sys::{
        files,
        process::{Service, Stopped, allow_open_files},
    },
};

const MAX_BODY_MIB: u64 = 256;
/// Even a compiled server needs this long to accept its connections and fault its memory in.
const MIN_WARMUP: Duration = Duration::from_millis(100);
/// A server that fails more than one request in this many gets no figure.
const REQUESTS_PER_ERROR: u64 = 100;
/// How often a server that is starting is asked whether it listens.
const KNOCK_EVERY: Duration = Duration::from_millis(10);
/// A dying server closes its connections up to this long before its end can be seen.
const DYING: Duration = Duration::from_millis(200);

/// What a benchmark asks of its server.
#[derive(Clone)]
pub struct Demand {
    table: HttpTable,
    request: Request,
}

fn failure_of(fault: &Fault) -> Failure {
    let status = match fault {
        Fault::Refused | Fault::Broken(_) => Status::Crash,
        Fault::Unanswered => Status::Timeout,
        Fault::WrongBody | Fault::WrongStatus { .. } => Status::WrongOutput,
        Fault::Exhausted(_) | Fault::Paused => Status::Interrupted,
    };
    Failure::new(status, fault.to_string())
}

/// The tally, if its errors are few enough for the rest to stand for the server.
fn accepted(tally: Tally) -> Result<Tally, Failure> {
    let requests = tally.replies + tally.errors;
    match &tally.fault {
        Some(fault) if tally.was_cut_short() => Err(failure_of(fault)),
        Some(fault) if tally.errors * REQUESTS_PER_ERROR > requests => Err(Failure {
            message: format!(
                "{} of {requests} requests failed; first, {fault}",
                tally.errors
            ),
            ..failure_of(fault)
        }),
        None if requests == 0 => Err(failure_of(&Fault::Paused)),
        _ => Ok(tally),
    }
}

impl Demand {
    pub fn new(table: &HttpTable, body: Option<&Path>) -> Result<Self> {
        let body = body.map(|path| files::read_limited(path, MAX_BODY_MIB));
        Ok(Self {
            table: table.clone(),
            request: table.request_with(body.transpose()?.unwrap_or_default())?,
        })
    }

    /// What a server is told, as one of this many that share the threads out.
    pub fn listen(&self, port: u16, copies: usize) -> Listen {
        let threads = (THREADS.of(&self.table) / copies as u32).max(1);
        Listen { port, threads }
    }

    /// What bears on its figures on a machine with this many cores.
    pub fn caveat(&self, cores: usize) -> Option<String> {
        let threads = THREADS.of(&self.table);
        (threads as usize >= cores).then(|| {
        format!("the load generator and the server's threads ({threads}) outnumber the cores ({cores})")
    })
    }

    /// Why a process that answered has no latency.
    pub fn too_slow(&self, timing: &Timing) -> Failure {
        let (rate, per_s) = (RATE.of(&self.table), 1e9 / timing.ns_per_op);
        let busy = timing.metrics.get(Timing::GENERATOR_BUSY);
        let limit = if busy >= Some(&Timing::GENERATOR_LIMIT) {
            "the load generator"
        } else {
            "the server"
        };
        let message = format!(
            "{limit} cannot keep up with {rate} requests a second, as it reaches {per_s:.0}; give a lower --rate"
        );
        Failure::new(Status::Unsupported, message)
    }

    /// Checks the first reply in full. Later replies need then only have the same bytes.
    fn expectation(
        &self,
        pool: &ProcessPool,
        cell: &Cell,
        first: Reply,
    ) -> Result<Expectation, Failure> {
        let wrong = |message| Err(Failure::new(Status::WrongOutput, message));
        let (actual, status) = (first.status, self.table.expected_status());
        if actual != status {
            return wrong(format!("its reply has the status {actual}, not {status}"));
        }
        if let Some(digest) = &self.table.sha256
            && let actual = Sha256::of(&first.body)
            && actual != *digest
        {
            let bytes = first.body.len();
            return wrong(format!(
                "its reply's body of {bytes} bytes has the SHA-256 {actual}, not {digest}"
            ));
        }
        let rule = &cell.task.check.answer;
        pool.check_answer(cell, rule.read(&first.body, Written::new()))?;
        let body = (!rule.ignores_any()).then(|| first.body.into());
        Ok(Expectation { status, body })
    }

    fn measure(
        &self,
        pool: &ProcessPool,
        generator: &mut Generator,
        order: Order,
        with_latency: bool,
    ) -> Result<Timing, Failure> {
        let task = &order.cell.task;
        let first = generator.fetch().map_err(|fault| failure_of(&fault))?;
        let expectation = self.expectation(pool, order.cell, first)?;
        let warmup = Duration::from_nanos(order.warmup_ns).max(MIN_WARMUP);
        let budget = Duration::from_nanos(task.budget_ns);
        let mut errors = accepted(generator.back_to_back(warmup, &expectation))?.errors;
        let busy = accepted(generator.back_to_back(budget, &expectation))?;
        errors += busy.errors;
        let per_s = busy.replies_per_s();
        let mut metrics = BTreeMap::from([
            (Timing::REQUESTS_PER_S, per_s),
            (Timing::GENERATOR_BUSY, busy.busy_share()),
        ]);
        let rate = RATE.of(&self.table);
        // Beyond what the server can do, latency only says how long the queue was left to grow.
        if with_latency && f64::from(rate) < per_s {
            let count = self.table.timed_requests(budget);
            let paced = accepted(generator.at_rate(rate, count, &expectation))?;
            errors += paced.errors;
            metrics.insert(Timing::GENERATOR_BUSY_AT_RATE, paced.busy_share());
            metrics.insert(Timing::P50_NS, paced.latency_ns(0.5));
            metrics.insert(Timing::P99_NS, paced.latency_ns(0.99));
        }
        metrics.insert(Timing::FAILED_REQUESTS, errors as f64);
        let owned = |(name, value): (&str, f64)| (name.to_owned(), value);
        Ok(Timing {
            ns_per_op: 1e9 / per_s,
            settled: true,
            metrics: metrics.into_iter().map(owned).collect(),
            ..Timing::default()
        })
    }

    /// Runs a cell's server, or all of its copies at once, each on a port of its own.
    pub fn sample(&self, pool: &ProcessPool, order: Order, with_latency: bool) -> Result<Process> {
        let ports = free_ports(pool.copies_of(order))?;
        let mut servers = Vec::new();
        for (copy, port) in ports.iter().enumerate() {
            let listen = self.listen(*port, ports.len());
            let loaded = pool.load_as(order, copy, Method::Sequential, Some(listen))?;
            servers.push((Service::start(&loaded.job)?, loaded));
        }
        let connections = CONNECTIONS.of(&self.table);
        allow_open_files(u64::from(connections) + 1024);
        let patience = servers[0].1.job.timeout;
        let mut generator = Generator::new(&self.request, &ports, connections as usize, patience)?;
        let measured = (servers.iter().zip(&ports))
            .try_for_each(|((server, _), port)| await_listening(server, *port))
            .and_then(|()| self.measure(pool, &mut generator, order, with_latency));
        if measured.is_err() {
            servers[0].0.ends_within(DYING);
        }

        let mut processes = Vec::new();
        let mut said = None;
        for (server, loaded) in servers {
            let Stopped {
                was_running,
                finished,
            } = server.stop()?;
            said = said.or(finished.quoted());
            let mut process = pool.judge(order, loaded, &finished, Method::Sequential)?;
            if !was_running && process.sample.outcome.is_ok() {
                let message = format!("the server ended by itself, with {}", finished.summary());
                process.sample.outcome = Err(Failure::new(Status::Crash, message));
            }
            processes.push(process);
        }
        let process = processes.into_iter().reduce(together);
        let mut process = process.expect("there is at least one copy");
        process.sample.outcome = verdict(measured, process.sample.outcome.err(), said);
        Ok(process)
    }
}

/// Ports that nothing listens on, all different.
fn free_ports(count: usize) -> Result<Vec<u16>> {
    let bind = |_| TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
    let taken: Result<Vec<TcpListener>, _> = (0..count).map(bind).collect();
    let taken = taken.context("cannot listen on 127.0.0.1, which servers are measured over")?;
    let port = |listener: &TcpListener| Ok(listener.local_addr()?.port());
    taken.iter().map(port).collect()
}

/// The server's own time limit ends the wait, if nothing else does.
fn await_listening(server: &Service, port: u16) -> Result<(), Failure> {
    while !server.ends_within(KNOCK_EVERY) {
        if is_listening(port) {
            return Ok(());
        }
    }
    Err(Failure::new(Status::Crash, "the server never listened"))
}

/// Joins what the generator saw with how the server's process ended, and with what it `said`.
fn verdict(
    measured: Result<Timing, Failure>,
    of_process: Option<Failure>,
    said: Option<String>,
) -> Result<Timing, Failure> {
    match (measured, of_process) {
        (Ok(timing), None) => Ok(timing),
        (Ok(_), Some(failure)) => Err(failure),
        (Err(seen), _) if seen.status == Status::Interrupted => Err(seen),
        (Err(seen), Some(failure)) => Err(Failure {
            message: format!("{}; {}", seen.message, failure.message),
            ..failure
        }),
        (Err(mut seen), None) => {
            seen.message
                .extend(said.map(|said| format!("; the server said: {said}")));
            Err(seen)
        }
    }
}
