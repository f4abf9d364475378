//! An empty home with a server of its own, and the real binary run in it.

use std::{
    os::unix::fs::PermissionsExt,
    path::PathBuf,
    process::{Command, Output, Stdio},
    time::{Duration, Instant},
};

use serde_json::Value;

use super::{forge, server::Server, stub};

/// All that is on the binary's PATH, so that no package client can be reached.
const TOOLS: &str =
    "sh cat chmod cp dd env grep head kill ls mkdir mv rm seq sleep touch tr wc yes";

pub const MANIFEST: &str = "manifests/runtimes/stub.toml";

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(
            began.elapsed() < Duration::from_secs(120),
            "gave up waiting until {what}"
        );
        std::thread::sleep(Duration::from_micros(500));
    }
}

pub struct Home {
    pub server: Server,
    folder: tempfile::TempDir,
}

#[derive(Debug)]
pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let [stdout, stderr] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self {
            status: output.status.code(),
            stdout,
            stderr,
        }
    }
}

impl std::fmt::Display for Ran {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "\nstdout:\n{}\nstderr:\n{}", self.stdout, self.stderr)
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{self}");
        self
    }

    /// Standard output as one line.
    pub fn unwrapped(&self) -> String {
        self.stdout.replace("\n  ", " ").replace('\n', " ")
    }

    /// Checks that each of `phrases` is on standard output, where a sentence may be wrapped.
    #[track_caller]
    pub fn prints(self, phrases: &[&str]) -> Self {
        let unwrapped = self.unwrapped();
        for phrase in phrases {
            assert!(
                self.stdout.contains(phrase) || unwrapped.contains(phrase),
                "`{phrase}` is not on stdout{self}"
            );
        }
        self
    }

    /// Checks that each of `phrases` is on standard error.
    #[track_caller]
    pub fn tells(self, phrases: &[&str]) -> Self {
        for phrase in phrases {
            assert!(
                self.stderr.contains(phrase),
                "`{phrase}` is not on stderr{self}"
            );
        }
        self
    }

    #[track_caller]
    pub fn rows(&self) -> Vec<Value> {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

impl Home {
    /// With the manifest of the runtime `stub`. The folder is also the working directory.
    pub fn new() -> Self {
        let home = Self {
            server: Server::start(),
            folder: tempfile::Builder::new()
                .prefix("Büro (x86) 基准 #")
                .tempdir()
                .unwrap(),
        };
        home.write(MANIFEST, stub::MANIFEST);
        std::fs::create_dir(home.path("tools")).unwrap();
        for tool in TOOLS.split(' ') {
            let found = ["/usr/bin", "/bin"]
                .map(|folder| PathBuf::from(folder).join(tool))
                .into_iter()
                .find(|path| path.exists());
            found.inspect(|path| {
                std::os::unix::fs::symlink(path, home.path("tools").join(tool)).unwrap()
            });
        }
        home
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
    }

    /// Empty if there is no such file.
    pub fn text(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// Replaces the first `old` in a file.
    #[track_caller]
    pub fn replace(&self, name: &str, old: &str, new: &str) {
        let text = self.text(name);
        assert!(text.contains(old), "`{old}` is not in:\n{text}");
        self.write(name, text.replacen(old, new, 1));
    }

    /// Adds keys to the stub's recipe, or recipes after it.
    pub fn extend(&self, lines: &str) {
        self.write(MANIFEST, format!("{}{lines}\n", self.text(MANIFEST)));
    }

    pub fn write_program(&self, name: &str, script: &str) {
        self.write(name, script);
        std::fs::set_permissions(self.path(name), std::fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Publishes releases of `stub`: version, day, and what each does with a module.
    pub fn publish(&self, releases: &[(&str, &str, &str)]) {
        let release = |(version, day, body): &(&str, &str, &str)| {
            forge::stub_release(&self.server, version, day, &stub::script(body))
        };
        forge::list(
            &self.server,
            &releases.iter().map(release).collect::<Vec<_>>(),
        );
    }

    /// Writes the suite `mine`, timed by the line protocol, whose native twin takes 1000 ns a call.
    pub fn suite(&self, benchmarks: &[&str]) {
        let defaults =
            "module = '{name}.wasm'\nnative = 'native'\ntiming = 'protocol'\nargs = ['{name}']";
        self.write(
            "manifests/suites/mine/suite.toml",
            format!("format = 1\nname = 'mine'\nnames = {benchmarks:?}\n[defaults]\n{defaults}\n"),
        );
        self.write_program(
            "manifests/suites/mine/native",
            &format!("#!/bin/sh\n{}\n", stub::reports("1000")),
        );
        benchmarks.iter().for_each(|name| {
            self.write(
                &format!("manifests/suites/mine/{name}.wasm"),
                stub::module(""),
            )
        });
    }

    /// The binary with the words of `line`, split as a shell would. Every upstream address is this home's server.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_wasmdig"));
        command
            .args(shlex::split(line).unwrap())
            .current_dir(self.folder.path())
            .stdin(Stdio::null())
            .env_clear();
        command
            .env("PATH", self.path("tools"))
            .env("WASMDIG_HOME", self.folder.path())
            .env("WASMDIG_LOCK", self.path("timing.lock"));
        command
            .env("WASMDIG_TODAY", "2026-12-25")
            .env("WASMDIG_FAKE_CLOCKS", "1")
            .env("WASMDIG_GITHUB_API", &self.server.url);
        command.env("WASMDIG_NODE_MIRROR", format!("{}/node", self.server.url));
        command.env("WASMDIG_ZIG_MIRROR", format!("{}/zig", self.server.url));
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        self.command(line).output().unwrap().into()
    }

    /// A shell that runs `script`, with the binary in `$0`.
    pub fn shell(&self, script: &str) -> Command {
        let (inner, mut shell) = (self.command(""), Command::new("/bin/sh"));
        shell
            .args(["-c", script])
            .arg(inner.get_program())
            .current_dir(self.path(""))
            .stdin(Stdio::null());
        shell.env_clear().envs(
            inner
                .get_envs()
                .filter_map(|(name, value)| Some((name, value?))),
        );
        shell
    }

    /// Runs `line` after the shell text `before`.
    pub fn run_under(&self, before: &str, line: &str) -> Ran {
        self.shell(&format!(r#"{before}; exec "$0" "$@""#))
            .args(shlex::split(line).unwrap())
            .output()
            .unwrap()
            .into()
    }

    /// The rows of a command that must succeed.
    #[track_caller]
    pub fn json(&self, line: &str) -> Vec<Value> {
        self.run(&format!("--format json {line}")).exits(0).rows()
    }

    /// A query's rows, as CSV lines without the heading.
    #[track_caller]
    pub fn sql(&self, query: &str) -> Vec<String> {
        let ran = Ran::from(
            self.command("sql --format csv")
                .arg(query)
                .output()
                .unwrap(),
        )
        .exits(0);
        ran.stdout.lines().skip(1).map(str::to_owned).collect()
    }
}
