//! Notes and progress on standard error: bars on a terminal, and plain lines in a log.

use std::{
    collections::HashSet,
    io::{
        IsTerminal, Write, {self},
    },
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::{
    report::words,
    sys::progress::{Progress, ProgressTask, Size},
};

/// How often a log hears of a long task.
const LOG_EVERY_S: u64 = 30;

pub struct Terminal {
    bars: MultiProgress,
    said: Mutex<HashSet<String>>,
}

/// A runtime's own words may be in `line`, and must not drive the terminal. A closed stream is no reason to stop.
fn print(line: &str) {
    let plain: String = line
        .chars()
        .filter(|c| !c.is_control() || matches!(c, '\n' | '\t'))
        .chain(['\n'])
        .collect();
    io::stderr().write_all(plain.as_bytes()).ok();
}

impl Terminal {
    pub fn new() -> Self {
        // Drawing takes time from whatever is being measured.
        Self {
            bars: MultiProgress::with_draw_target(ProgressDrawTarget::stderr_with_hz(5)),
            said: Mutex::default(),
        }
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

    pub fn error(&self, error: &anyhow::Error) {
        self.say(format!("error: {error:#}"));
    }

    /// Says how to go on after Ctrl-C or a scheduler's signal, and then dies of it as usual.
    pub fn explain_interruptions(self: &Arc<Self>) -> io::Result<()> {
        let (mut signals, terminal) = (
            signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?,
            self.clone(),
        );
        std::thread::spawn(move || {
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
    /// When a log last heard of it, in seconds from its start.
    logged_s: Option<AtomicU64>,
}

impl ProgressTask for Bar {
    fn advance(&self, amount: u64) {
        self.bar.inc(amount);
        let Some(logged_s) = &self.logged_s else {
            return;
        };
        let (elapsed_s, done) = (self.bar.elapsed().as_secs(), self.bar.position() as f64);
        if let Some(length) = self
            .bar
            .length()
            .filter(|_| elapsed_s >= logged_s.load(Ordering::Relaxed) + LOG_EVERY_S)
        {
            logged_s.store(elapsed_s, Ordering::Relaxed);
            let left = words::wait(elapsed_s as f64 * (length as f64 - done) / done);
            print(&format!(
                "{}: {:.0}%, about {left} left",
                self.bar.message(),
                done / length as f64 * 100.0
            ));
        }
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
        let (length, template) = match size {
            Size::Steps(steps) => (Some(steps), "{msg} [{bar:30}] {pos}/{len}, {eta} left"),
            Size::Bytes(Some(bytes)) => (
                Some(bytes),
                "{msg} [{bar:30}] {bytes}/{total_bytes}, {eta} left",
            ),
            Size::Bytes(None) => (None, "{msg} {bytes}"),
            Size::Unknown => (None, "{spinner} {msg} {elapsed}"),
        };
        let style = ProgressStyle::with_template(template)
            .expect("the templates are valid")
            .progress_chars("=> ");
        let bar = ProgressBar::with_draw_target(length, ProgressDrawTarget::hidden())
            .with_style(style)
            .with_message(label.to_owned());
        if !io::stderr().is_terminal() {
            self.say(label.to_owned());
            return Box::new(Bar {
                bar,
                logged_s: Some(0.into()),
            });
        }
        let bar = self.bars.add(bar);
        match size {
            Size::Unknown => bar.enable_steady_tick(Duration::from_millis(200)),
            _ => bar.tick(),
        }
        Box::new(Bar {
            bar,
            logged_s: None,
        })
    }
}
