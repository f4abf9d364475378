//! The launcher's command line.

use std::ffi::OsString;

use anyhow::{Context, Result, anyhow, bail};

#[derive(Debug, Default, PartialEq)]
pub struct Invocation {
    pub library: String,
    /// The library's major and minor version.
    pub release: (u64, u64),
    /// The compiler, if one is named.
    pub compiler: Option<String>,
    /// The features to turn on, as the `wasmtime` program names them.
    pub features: Vec<String>,
    /// Each preopened folder's path on the host and in the guest.
    pub dirs: Vec<(String, String)>,
    pub env: Vec<(String, String)>,
    pub module: String,
    pub action: Action,
}

#[derive(Debug, PartialEq)]
pub enum Action {
    Compile { output: String },
    Run { args: Vec<String> },
}

impl Default for Action {
    fn default() -> Self {
        Self::Run { args: Vec::new() }
    }
}

struct Words(std::vec::IntoIter<String>);

impl Words {
    fn take(&mut self, what: &str) -> Result<String> {
        let word = self.0.next();
        word.with_context(|| format!("the launcher's command line lacks {what}"))
    }

    fn take_pair(&mut self, what: &str) -> Result<(String, String)> {
        Ok((self.take(what)?, self.take(what)?))
    }
}

impl Invocation {
    pub fn parse(arguments: impl Iterator<Item = OsString>) -> Result<Self> {
        let words: Result<Vec<String>, _> = arguments.map(OsString::into_string).collect();
        let words = words.map_err(|word| anyhow!("{word:?} is not UTF-8, which WASI requires"))?;
        let mut words = Words(words.into_iter());

        let mut invocation = Self {
            library: words.take("the library")?,
            ..Self::default()
        };
        let version = semver::Version::parse(&words.take("the version")?)
            .context("the launcher needs the library's version, such as 46.0.1")?;
        invocation.release = (version.major, version.minor);
        let verb = words.take("`compile` or `run`")?;
        invocation.module = loop {
            let word = words.take("the module")?;
            if !word.starts_with('-') {
                break word;
            }
            invocation.apply(&word, &mut words)?;
        };
        invocation.action = match verb.as_str() {
            "compile" => Action::Compile {
                output: words.take("the output")?,
            },
            "run" => Action::Run {
                args: words.0.collect(),
            },
            _ => bail!("unknown launcher verb {verb}; use `compile` or `run`"),
        };
        Ok(invocation)
    }

    fn apply(&mut self, option: &str, words: &mut Words) -> Result<()> {
        match option {
            "--dir" => self.dirs.push(words.take_pair("the paths of --dir")?),
            "--env" => self.env.push(words.take_pair("the value of --env")?),
            "-C" | "-W" => {
                let setting = words.take("a setting")?;
                match (option, setting.split_once('=')) {
                    ("-C", Some(("compiler", name))) => self.compiler = Some(name.to_owned()),
                    ("-W", Some((feature, "y"))) => self.features.push(feature.to_owned()),
                    _ => bail!("this wheel cannot apply the setting {option} {setting}"),
                }
            }
            _ => {
                let features = option
                    .strip_prefix("--wasm-features=")
                    .or(option.strip_prefix("--enable-"))
                    .with_context(|| format!("unknown launcher option {option}"))?;
                self.features.extend(features.split(',').map(str::to_owned));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Invocation> {
        Invocation::parse(line.split(' ').map(OsString::from))
    }

    #[test]
    fn options_end_at_the_module() {
        let line = "lib.so 46.0.1 run -C compiler=winch -W gc=y --wasm-features=simd,threads \
                    --dir -a /b --env N -v m.cwasm --dir -W";
        let expected = Invocation {
            library: "lib.so".into(),
            release: (46, 0),
            compiler: Some("winch".into()),
            features: ["gc", "simd", "threads"].map(String::from).into(),
            dirs: vec![("-a".into(), "/b".into())],
            env: vec![("N".into(), "-v".into())],
            module: "m.cwasm".into(),
            action: Action::Run {
                args: vec!["--dir".into(), "-W".into()],
            },
        };
        assert_eq!(parse(line).unwrap(), expected);
    }

    #[test]
    fn a_setting_is_never_dropped_in_silence() {
        for (options, message) in [
            ("-W gc=n", "cannot apply the setting -W gc=n"),
            ("-C cache=n", "cannot apply the setting -C cache=n"),
            ("-O opt-level=0", "unknown launcher option -O"),
        ] {
            let error = parse(&format!("lib.so 46.0.1 run {options} m")).unwrap_err();
            assert!(error.to_string().contains(message), "{error}");
        }
    }
}
