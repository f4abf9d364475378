//! Notes and progress on standard error: bars on a terminal, and plain lines in a log.

use std::{
    collections::{HashMap, HashSet},
    io::{self, IsTerminal, Write},
    sync::{Arc, Mutex, Once, Weak},
    thread,
    time::{Duration, Instant},
};

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};
use signal_hook::{
    consts::{SIGINT, SIGTERM},
    iterator::Signals,
};

use crate::{
    report::words,
    sys::progress::{Progress, ProgressTask, Size},
};

/// A log hears of work that is usually brief after this long, and of any work after this long a silence.
const BRIEF_S: usize = 5;
const SILENCE: Duration = Duration::from_secs(30);
/// An estimate needs two stretches of this many steps, whose rates differ by at most this factor.
const MIN_STEPS_TO_ESTIMATE: f64 = 3.0;
const MAX_RATE_CHANGE: f64 = 1.5;

pub struct Terminal {
    bars: MultiProgress,
    said: Mutex<HashSet<String>>,
    /// When a task last began a line of the log with each word.
    phases: Mutex<HashMap<String, Instant>>,
    tasks: Arc<Mutex<Vec<LiveTask>>>,
    heartbeat: Once,
}

/// Prints a line without its control characters, since it may quote a runtime. A closed stream is
/// no reason to stop.
fn print(line: &str) {
    let plain: String = line
        .chars()
        .filter(|c| !words::is_unprintable(*c) || matches!(c, '\n' | '\t'))
        .chain(['\n'])
        .collect();
    io::stderr().write_all(plain.as_bytes()).ok();
}

/// The seconds that a task still needs, from how far it had got at each second so far. The first
/// third of that time is ignored as warm-up, and the other two must agree on the rate.
fn seconds_left(positions: &[u64], length: u64) -> Option<f64> {
    let third = positions.len() / 3;
    let mut marks = positions
        .iter()
        .rev()
        .step_by(third.max(1))
        .map(|done| *done as f64);
    let now = marks.next()?;
    let middle = marks.next()?;
    let start = marks.next()?;
    let slower = (now - middle).min(middle - start);
    let faster = (now - middle).max(middle - start);
    let is_steady = slower >= MIN_STEPS_TO_ESTIMATE && faster <= slower * MAX_RATE_CHANGE;
    let steps_per_s = (now - start) / (2 * third) as f64;
    (third >= 2 && is_steady && now < length as f64).then(|| (length as f64 - now) / steps_per_s)
}

/// What the heartbeat knows of a task.
struct LiveTask {
    task: Weak<Bar>,
    /// How far it had got at each beat.
    positions: Vec<u64>,
}

impl LiveTask {
    /// Redraws the task's bar, or gives its line for the log.
    fn beat(&mut self) -> Option<String> {
        let task = self.task.upgrade()?;
        let bar = &task.bar;
        self.positions.push(bar.position());
        let left = bar
            .length()
            .filter(|_| !matches!(task.size, Size::UnevenSteps(_)))
            .and_then(|length| seconds_left(&self.positions, length))
            .map_or(String::new(), |seconds| {
                format!(", about {} left", words::wait(seconds.ceil()))
            });
        if task.is_drawn {
            bar.set_prefix(left);
            bar.tick();
            return None;
        }
        let done = match task.size {
            Size::Steps(steps) | Size::UnevenSteps(steps) => {
                format!("{} of {steps} after ", bar.position())
            }
            Size::Bytes(_) => format!("{} after ", words::size(bar.position() as f64)),
            Size::Unknown | Size::UsuallyBrief => String::new(),
        };
        let elapsed = words::wait(bar.elapsed().as_secs_f64());
        Some(format!("still {}: {done}{elapsed}{left}", bar.message()))
    }

    fn is_brief(&self) -> bool {
        self.task
            .upgrade()
            .is_none_or(|task| matches!(task.size, Size::UsuallyBrief))
    }
}

/// Beats for every task, and gives the one line that tells most: that of the oldest task, unless all
/// are of the brief kind, and so are waiting for the newest. It is due if the log `has_been_silent`.
fn beat_all(tasks: &mut Vec<LiveTask>, has_been_silent: bool) -> Option<String> {
    tasks.retain(|live| live.task.strong_count() > 0);
    if tasks.iter().all(LiveTask::is_brief) {
        let newest = tasks.last_mut()?;
        let line = newest.beat();
        return line.filter(|_| has_been_silent || newest.positions.len() == BRIEF_S);
    }
    let shown = tasks.iter_mut().filter(|live| !live.is_brief());
    let lines: Vec<String> = shown.filter_map(LiveTask::beat).collect();
    lines.into_iter().next().filter(|_| has_been_silent)
}

/// Shows that the work goes on. It wakes only once a second, so as not to disturb measuring.
fn heartbeat(tasks: &Weak<Mutex<Vec<LiveTask>>>, bars: &MultiProgress) {
    let mut last_line = Instant::now();
    loop {
        thread::sleep(Duration::from_secs(1));
        let Some(tasks) = tasks.upgrade() else { return };
        let mut tasks = tasks.lock().expect("no holder panics");
        let line = beat_all(&mut tasks, last_line.elapsed() >= SILENCE);
        drop(tasks);
        if let Some(line) = line {
            bars.suspend(|| print(&line));
            last_line = Instant::now();
        }
    }
}

impl Terminal {
    pub fn new() -> Self {
        Self {
            // Drawing takes time from whatever is being measured.
            bars: MultiProgress::with_draw_target(ProgressDrawTarget::stderr_with_hz(5)),
            said: Mutex::default(),
            phases: Mutex::default(),
            tasks: Arc::default(),
            heartbeat: Once::new(),
        }
    }

    /// Has the heartbeat report on `task` until it is dropped.
    fn watch(&self, task: &Arc<Bar>) {
        self.tasks.lock().expect("no holder panics").push(LiveTask {
            task: Arc::downgrade(task),
            positions: Vec::new(),
        });
        self.heartbeat.call_once(|| {
            let tasks = Arc::downgrade(&self.tasks);
            let bars = self.bars.clone();
            // The work matters more than its progress, so it goes on if no thread can be had.
            thread::Builder::new()
                .spawn(move || heartbeat(&tasks, &bars))
                .ok();
        });
    }

    /// Whether a task is no further part of a phase that the log has just heard of, as one download
    /// among many is. Its first word names the phase.
    fn begins_phase(&self, label: &str, size: Size) -> bool {
        let word = label.split(' ').next().unwrap_or_default();
        let mut phases = self.phases.lock().expect("no holder panics");
        let is_part = matches!(size, Size::Unknown | Size::Bytes(_))
            && phases
                .get(word)
                .is_some_and(|began| began.elapsed() < SILENCE);
        if !is_part {
            phases.insert(word.to_owned(), Instant::now());
        }
        !is_part
    }

    fn say(&self, line: String) {
        if self
            .said
            .lock()
            .expect("no holder panics")
            .insert(line.clone())
        {
            self.bars.suspend(|| print(&line));
        }
    }

    /// Shows a command alone on its line, so that the line can be pasted into a shell.
    pub fn command(&self, line: String) {
        self.say(line);
    }

    pub fn error(&self, error: &anyhow::Error) {
        self.say(format!("error: {error:#}"));
    }

    /// Says how to go on after Ctrl-C or a scheduler's signal, and then dies of it as usual.
    pub fn explain_interruptions(self: &Arc<Self>) -> io::Result<()> {
        let mut signals = Signals::new([SIGINT, SIGTERM])?;
        let terminal = self.clone();
        thread::spawn(move || {
            if let Some(signal) = signals.forever().next() {
                terminal.bars.suspend(|| {
                    print("interrupted; what was measured is stored, and the same command resumes");
                    signal_hook::low_level::emulate_default_handler(signal).ok();
                });
            }
        });
        Ok(())
    }
}

struct Bar {
    bar: ProgressBar,
    size: Size,
    /// Whether it is drawn on a terminal, rather than reported in lines.
    is_drawn: bool,
}

impl ProgressTask for Arc<Bar> {
    fn advance(&self, amount: u64) {
        self.bar.inc(amount);
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

impl Progress for Terminal {
    fn note(&self, message: &str) {
        self.say(format!("note: {message}"));
    }

    fn warn(&self, message: &str) {
        self.say(format!("warning: {message}"));
    }

    fn task(&self, label: &str, size: Size) -> Box<dyn ProgressTask> {
        // The prefix is the estimate of the time left, when there is one.
        let (length, template) = match size {
            Size::Steps(steps) | Size::UnevenSteps(steps) => (
                Some(steps),
                "{msg} [{bar:30}] {pos}/{len}, {elapsed}{prefix}",
            ),
            Size::Bytes(Some(bytes)) => (
                Some(bytes),
                "{msg} [{bar:30}] {bytes}/{total_bytes}, {elapsed}{prefix}",
            ),
            Size::Bytes(None) => (None, "{msg} {bytes}, {elapsed}"),
            Size::Unknown | Size::UsuallyBrief => (None, "{spinner} {msg} {elapsed}"),
        };
        let style = ProgressStyle::with_template(template)
            .expect("the templates are valid")
            .progress_chars("=> ");
        let mut bar = ProgressBar::with_draw_target(length, ProgressDrawTarget::hidden())
            .with_style(style)
            .with_message(words::printable(label));
        let is_announced = !matches!(size, Size::UsuallyBrief);
        // Bars are also hidden on a terminal that cannot redraw a line.
        let is_drawn = is_announced && io::stderr().is_terminal() && !self.bars.is_hidden();
        if is_drawn {
            bar = self.bars.add(bar);
            bar.tick();
        } else if is_announced && self.begins_phase(label, size) {
            self.say(label.to_owned());
        }
        let task = Arc::new(Bar {
            bar,
            size,
            is_drawn,
        });
        self.watch(&task);
        Box::new(task)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_steady_rate_gives_an_estimate_whatever_the_start_was() {
        let positions: Vec<u64> = (1..=30u64)
            .map(|second| 2 * second.saturating_sub(9))
            .collect();
        assert_eq!(seconds_left(&positions, 100), Some(29.0));
    }

    #[test]
    fn there_is_no_estimate_without_a_steady_rate() {
        let slow_first_step = [vec![0; 40], vec![1, 4]].concat();
        let stalled = [(1..=20).collect(), vec![20; 10]].concat();
        for positions in [vec![], vec![10, 20, 30], slow_first_step, stalled] {
            assert_eq!(seconds_left(&positions, 90), None, "{positions:?}");
        }
    }

    /// What a log is told in five beats while these tasks run, without the time that has passed.
    fn logged(tasks: &[(&'static str, Size)], was_silent: bool) -> Vec<String> {
        let start = |(label, size): &(&'static str, Size)| {
            let bar = ProgressBar::hidden().with_message(*label).with_position(3);
            Arc::new(Bar {
                bar,
                size: *size,
                is_drawn: false,
            })
        };
        let bars: Vec<_> = tasks.iter().map(start).collect();
        let watch = |bar| LiveTask {
            task: Arc::downgrade(bar),
            positions: Vec::new(),
        };
        let mut live = bars.iter().map(watch).collect();
        let elapsed = regex_lite::Regex::new(r"\d+ s$").unwrap();
        (0..5)
            .flat_map(|beat| beat_all(&mut live, was_silent && beat == 0))
            .map(|line| elapsed.replace(&line, "TIME").into_owned())
            .collect()
    }

    #[test]
    fn a_log_hears_once_of_work_that_should_have_been_brief() {
        let command = ("working", Size::UsuallyBrief);
        assert_eq!(logged(&[command], false), ["still working: TIME"]);
        let waiting = [command, ("waiting", Size::UsuallyBrief)];
        assert_eq!(logged(&waiting, false), ["still waiting: TIME"]);
    }

    #[test]
    fn a_silence_ends_with_one_line_however_many_tasks_there_are() {
        let tasks = [
            ("working", Size::UsuallyBrief),
            ("compiling", Size::Steps(8)),
            ("building", Size::Unknown),
        ];
        assert_eq!(logged(&tasks, false), [""; 0]);
        assert_eq!(logged(&tasks, true), ["still compiling: 3 of 8 after TIME"]);
    }

    #[test]
    fn many_downloads_are_one_phase() {
        let terminal = Terminal::new();
        let labels = ["downloading a", "downloading b", "building c"];
        let begun = labels.map(|label| terminal.begins_phase(label, Size::Unknown));
        assert_eq!(begun, [true, false, true]);
    }
}
