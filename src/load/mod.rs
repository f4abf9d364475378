//! The load generator: HTTP/1.1 requests to servers on this machine, with every reply checked.
//!
//! It is given ports and never a host, so it cannot be aimed at another machine. One thread drives
//! all connections, which leaves the other cores to the server.

mod connection;
mod head;
mod request;
#[cfg(test)]
mod tests;
mod wire;

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use hdrhistogram::Histogram;
use rustix::time::{ClockId, clock_gettime};
use tokio::{
    runtime::Runtime,
    sync::Semaphore,
    task::{JoinSet, LocalSet},
};

use self::connection::{Connection, loopback};
pub use self::{
    connection::{Fault, Reply, is_listening},
    request::{Expectation, Request},
};

/// How late the generator may wake for a request without that counting as latency. A sleeping
/// thread needs up to this long to run again, which is none of the server's doing.
const WAKING: Duration = Duration::from_millis(1);

/// The generator looks at the clock this often, and a look that is `MAX_GAP` late shows a pause.
const TICK: Duration = Duration::from_millis(100);
const MAX_GAP: Duration = Duration::from_millis(400);

/// What came of some requests.
pub struct Tally {
    /// The replies that passed their check.
    pub replies: u64,
    /// The requests that got no such reply. They are in no rate and no latency.
    pub errors: u64,
    /// The fault that ended the load early, or else the first.
    pub fault: Option<Fault>,
    /// From the first request to the last reply.
    pub elapsed: Duration,
    /// The processor time of the generator's thread.
    pub busy: Duration,
    /// In nanoseconds, to three digits. Only a fixed rate fills it.
    latencies: Histogram<u64>,
}

impl Tally {
    fn new() -> Self {
        Self {
            replies: 0,
            errors: 0,
            fault: None,
            elapsed: Duration::ZERO,
            busy: Duration::ZERO,
            latencies: Histogram::new(3).expect("three digits are allowed"),
        }
    }

    fn count_fault(&mut self, fault: Fault) {
        self.errors += 1;
        if self.fault.is_none() || (fault.ends_load() && !self.was_cut_short()) {
            self.fault = Some(fault);
        }
    }

    pub fn was_cut_short(&self) -> bool {
        self.fault.as_ref().is_some_and(Fault::ends_load)
    }

    pub fn replies_per_s(&self) -> f64 {
        self.replies as f64 / self.elapsed.as_secs_f64()
    }

    /// The share of the time in which the generator was at work. Near 1, it is the limit.
    pub fn busy_share(&self) -> f64 {
        self.busy.div_duration_f64(self.elapsed)
    }

    pub fn latency_ns(&self, quantile: f64) -> f64 {
        self.latencies.value_at_quantile(quantile) as f64
    }
}

/// When requests are sent.
enum Pace {
    /// On each connection, as soon as its last reply has come.
    BackToBack { until: Instant },
    /// At fixed times, each on a connection that is free.
    Fixed(Schedule),
}

struct Schedule {
    start: Instant,
    per_s: u32,
    count: u32,
    /// How many requests have been taken by a connection.
    taken: Cell<u32>,
    /// Has a permit for each request that is due.
    due: Arc<Semaphore>,
}

fn due_at(start: Instant, per_s: u32, index: u32) -> Instant {
    start + Duration::from_secs(index.into()) / per_s
}

impl Schedule {
    /// Waits for a request to fall due, and gives the moment from which its latency counts.
    async fn next(&self) -> Option<Instant> {
        let free_since = Instant::now();
        self.due.acquire().await.ok()?.forget();
        let index = self.taken.replace(self.taken.get() + 1);
        if index + 1 == self.count {
            self.due.close();
        }
        let due = due_at(self.start, self.per_s, index);
        // A request that had to wait for a connection waited for the server. Leaving that out
        // would be coordinated omission.
        let had_to_wait = free_since > due;
        Some(if had_to_wait {
            due
        } else {
            Instant::now().min(due + WAKING)
        })
    }
}

/// What the connections share while they are under load.
struct Phase {
    pace: Pace,
    expectation: Expectation,
    tally: RefCell<Tally>,
}

impl Phase {
    async fn drive(self: Rc<Self>, mut connection: Connection) -> Connection {
        while !self.tally.borrow().was_cut_short() {
            let began = match &self.pace {
                Pace::BackToBack { until } if Instant::now() < *until => None,
                Pace::BackToBack { .. } => break,
                Pace::Fixed(schedule) => match schedule.next().await {
                    None => break,
                    began => began,
                },
            };
            let outcome = connection.exchange(&self.expectation).await;
            let mut tally = self.tally.borrow_mut();
            match outcome {
                Ok(()) => {
                    tally.replies += 1;
                    if let Some(began) = began {
                        tally.latencies += began.elapsed().as_nanos() as u64;
                    }
                }
                Err(fault) => tally.count_fault(fault),
            }
        }
        connection
    }
}

fn thread_cpu() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default()
}

/// Connections that stay open from one load to the next.
pub struct Generator {
    connections: Vec<Connection>,
    /// How long a reply may be awaited after the last request was due.
    patience: Duration,
    tasks: LocalSet,
    runtime: Runtime,
}

impl Generator {
    /// The connections are dealt out among the ports in turn, and each is opened on first use.
    pub fn new(
        request: &Request,
        ports: &[u16],
        connections: usize,
        patience: Duration,
    ) -> Result<Self> {
        let server = |port: &u16| (*port, Rc::new(request.prepared_for(loopback(*port))));
        let servers = ports.iter().map(server).collect::<Vec<_>>().into_iter();
        let dealt = servers.cycle().take(connections.max(ports.len()));
        Ok(Self {
            connections: dealt
                .map(|(port, request)| Connection::new(port, request))
                .collect(),
            patience,
            tasks: LocalSet::new(),
            runtime: tokio::runtime::Builder::new_current_thread()
                .enable_io()
                .enable_time()
                .build()?,
        })
    }

    /// Sends one request, and gives the whole reply unchecked.
    pub fn fetch(&mut self) -> Result<Reply, Fault> {
        let fetch =
            async { tokio::time::timeout(self.patience, self.connections[0].fetch()).await };
        let reply = self.tasks.block_on(&self.runtime, fetch);
        reply.unwrap_or(Err(Fault::Unanswered))
    }

    fn run(&mut self, pace: Pace, length: Duration, expectation: &Expectation) -> Tally {
        let phase = Rc::new(Phase {
            pace,
            expectation: expectation.clone(),
            tally: RefCell::new(Tally::new()),
        });
        let (began, cpu) = (Instant::now(), thread_cpu());
        self.tasks.block_on(&self.runtime, async {
            let mut driven = JoinSet::new();
            for connection in self.connections.drain(..) {
                driven.spawn_local(phase.clone().drive(connection));
            }
            let mut last_look = Instant::now();
            while !driven.is_empty() && !phase.tally.borrow().was_cut_short() {
                if let Ok(Some(connection)) = tokio::time::timeout(TICK, driven.join_next()).await {
                    self.connections.push(connection.expect("no task panics"));
                }
                if std::mem::replace(&mut last_look, Instant::now()).elapsed() > TICK + MAX_GAP {
                    // Whatever else has gone wrong may be the pause's doing.
                    phase.tally.borrow_mut().fault = Some(Fault::Paused);
                } else if began.elapsed() > length + self.patience {
                    phase.tally.borrow_mut().count_fault(Fault::Unanswered);
                }
            }
        });
        Tally {
            elapsed: began.elapsed(),
            busy: thread_cpu() - cpu,
            ..phase.tally.replace(Tally::new())
        }
    }

    /// Keeps every connection busy for this long, then awaits the replies that are outstanding.
    /// After a load that was cut short, the generator is spent.
    pub fn back_to_back(&mut self, length: Duration, expectation: &Expectation) -> Tally {
        let until = Instant::now() + length;
        self.run(Pace::BackToBack { until }, length, expectation)
    }

    /// Sends `count` requests at even intervals, however slowly they are answered.
    pub fn at_rate(&mut self, per_s: u32, count: u32, expectation: &Expectation) -> Tally {
        // The connections are waiting by the time that the first request is due.
        let start = Instant::now() + 5 * WAKING;
        let due = Arc::new(Semaphore::new(0));
        let schedule = Schedule {
            start,
            per_s,
            count,
            taken: Cell::new(0),
            due: due.clone(),
        };
        let length = due_at(start, per_s, count) - start;
        // A thread keeps the time, as Tokio's timers count whole milliseconds and would send
        // requests in bursts.
        std::thread::scope(|scope| {
            scope.spawn(|| {
                for index in (0..count).take_while(|_| !due.is_closed()) {
                    let time = due_at(start, per_s, index);
                    std::thread::sleep(time.saturating_duration_since(Instant::now()));
                    due.add_permits(1);
                }
            });
            let tally = self.run(Pace::Fixed(schedule), length, expectation);
            due.close();
            tally
        })
    }
}
