//! Stub releases that can reach their home, and commands that are watched while they run.

use std::{
    fs::File,
    os::unix::process::{CommandExt, ExitStatusExt},
    process::{Child, Command, Stdio},
};

pub use crate::support::home::wait_until;
use crate::support::{
    home::{Home, MANIFEST, Ran},
    stub::reports,
};

pub const DB: &str = "db/results.sqlite";
pub const SUITE: &str = "manifests/suites/mine/suite.toml";

pub const RUN: &str = "run -r stub --suite mine --rounds 2";
pub const RUN_BOTH: &str = "run -r stub@1,stub@2 --suite mine --rounds 3";
/// Shell commands that count the processes of all releases, and set `$call` to this one's number.
pub const COUNT: &str = r#"echo >> "$top/calls"; call=$(grep -c '' "$top/calls")"#;
/// Shell commands that note this process's id and hang while the file `hold` exists.
pub const HOLD: &str =
    r#"echo $$ >> "$top/pids"; : > "$top/held"; while [ -e "$top/hold" ]; do sleep 0.02; done"#;

/// A script's `body`, with the home's path in `$top`.
pub fn rooted(home: &Home, body: &str) -> String {
    format!("top='{}'\n{body}", home.path("").display())
}

/// A home with the suite `mine`, and a release for each body: 1.0.0, 2.0.0 and so on, on the days that `day` gives.
pub fn dated<S: AsRef<str>>(
    benchmarks: &[&str],
    bodies: &[S],
    day: impl Fn(usize) -> String,
) -> Home {
    let home = Home::new();
    let release = |(index, body): (usize, &S)| {
        [
            format!("{}.0.0", index + 1),
            day(index),
            rooted(&home, body.as_ref()),
        ]
    };
    let releases: Vec<_> = bodies.iter().enumerate().map(release).collect();
    home.publish(
        &releases
            .iter()
            .map(|[version, day, body]| (&**version, &**day, &**body))
            .collect::<Vec<_>>(),
    );
    home.suite(benchmarks);
    home
}

/// With a release in each January from 2024.
pub fn yearly<S: AsRef<str>>(benchmarks: &[&str], bodies: &[S]) -> Home {
    dated(benchmarks, bodies, |index| {
        format!("{}-01-10", 2024 + index)
    })
}

/// With one release and the benchmark `a`.
pub fn single(body: &str) -> Home {
    yearly(&["a"], &[body])
}

/// With one release, which takes twice native's time.
pub fn plain() -> Home {
    single(&reports("2000"))
}

pub fn measured() -> Home {
    let home = plain();
    home.run(RUN).exits(0);
    home
}

/// Gives the stub the modes `plain` and `tuned`. In the second, `$TUNED` is 1.
pub fn two_modes(home: &Home) {
    home.replace(
        MANIFEST,
        "[releases]",
        "modes = ['plain', 'tuned']\n[releases]",
    );
    home.extend("[[recipe]]\nmodes = ['tuned']\nenv = { TUNED = '1' }");
}

/// Lets the stub take folders and variables, which follow the guest's arguments.
pub fn allow_guest_settings(home: &Home) {
    home.replace(MANIFEST, r#""{args}""#, r#""{args}", "{dirs}", "{vars}""#);
    home.extend("dir = ['{host}::{guest}']\nvar = ['{name}={value}']");
}

/// Has the stub run what the shell text `compile` makes, which finds the module in `$1`, the output in `$2` and the stub in `$3`.
pub fn compile_ahead(home: &Home, compile: &str) {
    home.write("compile", rooted(home, compile));
    let prepare = [[
        "sh",
        &home.path("compile").to_string_lossy(),
        "{module}",
        "{compiled}",
        "{program:stub}",
    ]
    .map(str::to_owned)];
    home.replace(MANIFEST, "{module}", "{compiled}");
    home.extend(&format!("compiled = 'code'\nprepare = {prepare:?}"));
}

/// Adds keys to the defaults of `mine`, or tables after them.
pub fn extend_suite(home: &Home, keys: &str) {
    home.write(SUITE, format!("{}{keys}\n", home.text(SUITE)));
}

/// Has `mine` built by the shell text `build`, which finds the feature set in `$1`, the name in `$2` and the output in `$3`.
pub fn build_suite(home: &Home, benchmarks: &[&str], build: &str) {
    let native = r#"if [ "$1" = native ]; then exec cp native "$3"; fi"#;
    home.write(
        "manifests/suites/mine/build",
        rooted(home, &format!("{native}\n{build}")),
    );
    let keys = "[defaults]\ntiming = 'protocol'\nargs = ['{name}']\n[build]\ncommand = ['sh', 'build', '{cpu}', '{name}', '{output}']";
    home.write(
        SUITE,
        format!("format = 1\nname = 'mine'\nnames = {benchmarks:?}\n{keys}\n"),
    );
}

pub fn bytes(home: &Home, name: &str) -> Vec<u8> {
    std::fs::read(home.path(name)).unwrap()
}

pub fn remove(home: &Home, name: &str) {
    std::fs::remove_file(home.path(name)).unwrap();
}

/// Another program's connection.
pub fn connect(home: &Home, name: &str) -> rusqlite::Connection {
    rusqlite::Connection::open(home.path(name)).unwrap()
}

#[track_caller]
pub fn number(home: &Home, query: &str) -> f64 {
    home.sql(query)[0].parse().unwrap()
}

pub fn signal(name: &str, pid: &str) -> bool {
    Command::new("/bin/sh")
        .args(["-c", r#"kill -s "$0" "$1""#, name, pid])
        .stderr(Stdio::null())
        .status()
        .unwrap()
        .success()
}

/// Waits for the end of every process whose id is in the file `pids`.
#[track_caller]
pub fn all_end(home: &Home) {
    for pid in home.text("pids").split_whitespace() {
        // Not every container's first process collects orphans.
        let is_zombie = || {
            std::fs::read_to_string(format!("/proc/{pid}/stat"))
                .is_ok_and(|stat| stat.contains(") Z "))
        };
        wait_until(&format!("process {pid} ends"), || {
            !signal("0", pid) || is_zombie()
        });
    }
    home.write("pids", "");
}

/// A command in the background, which does not outlive its test.
pub struct Running {
    child: Child,
    streams: [tempfile::NamedTempFile; 2],
}

impl Running {
    pub fn start(mut command: Command) -> Self {
        let streams = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap());
        let [stdout, stderr]: [File; 2] = streams.each_ref().map(|stream| stream.reopen().unwrap());
        Self {
            child: command
                .process_group(0)
                .stdout(stdout)
                .stderr(stderr)
                .spawn()
                .unwrap(),
            streams,
        }
    }

    /// Starts `line` with the file `hold` in place, and waits until a stub has reached [`HOLD`].
    pub fn held(home: &Home, line: &str) -> Self {
        home.write("hold", "");
        std::fs::remove_file(home.path("held")).ok();
        let mut running = Self::start(home.command(line));
        running.until("a stub is held", |_| home.path("held").exists());
        running
    }

    fn stream(&self, index: usize) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.streams[index]).unwrap()).into_owned()
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    #[track_caller]
    fn until(&mut self, what: &str, holds: impl Fn(&Self) -> bool) {
        wait_until(what, || self.has_ended() || holds(self));
        assert!(holds(self), "it ended before {what}:\n{}", self.stream(1));
    }

    #[track_caller]
    pub fn until_it_says(&mut self, phrase: &str) {
        self.until(&format!("it says `{phrase}`"), |running| {
            running.stream(1).contains(phrase)
        });
    }

    pub fn signal(&self, name: &str) {
        assert!(signal(name, &self.child.id().to_string()));
    }

    /// Sends SIGKILL at once, and says whether it came before the end.
    pub fn kill(mut self) -> bool {
        self.child.kill().unwrap();
        self.child.wait().unwrap().signal().is_some()
    }

    pub fn finish(mut self) -> Ran {
        wait_until("it ends", || self.has_ended());
        Ran {
            status: self.child.wait().unwrap().code(),
            stdout: self.stream(0),
            stderr: self.stream(1),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

/// Runs `line` with nobody reading its standard output.
pub fn run_unread(home: &Home, line: &str) -> Ran {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    home.command(line).stdout(writer).output().unwrap().into()
}
