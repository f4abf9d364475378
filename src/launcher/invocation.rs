//! The launcher's command line.

use std::ffi::OsString;

use anyhow::{Context, Result, anyhow, bail};

use super::settings::{REFUSAL, Setting};

/// The options that carry settings, each with its long name.
const SETTING_OPTIONS: [(&str, &str); 7] = [
    ("-O", "--optimize"),
    ("-C", "--codegen"),
    ("-W", "--wasm"),
    ("-D", "--debug"),
    ("-S", "--wasi"),
    ("--target", "--target"),
    ("--profile", "--profile"),
];

#[derive(Debug, Default, PartialEq)]
pub struct Invocation {
    pub library: String,
    /// The library's major and minor version.
    pub release: (u64, u64),
    pub settings: Vec<Setting>,
    /// Each preopened folder's path on the host and in the guest.
    pub dirs: Vec<(String, String)>,
    pub env: Vec<(String, String)>,
    pub module: String,
    pub is_component: bool,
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
            "--component" => self.is_component = true,
            "--dir" => self.dirs.push(words.take_pair("the paths of --dir")?),
            "--env" => self.env.push(words.take_pair("the value of --env")?),
            _ => {
                let (option, list) = settings_of(option, words)?;
                let settings = list.split(',').map(|text| Setting::new(option, text));
                self.settings.extend(settings);
            }
        }
        Ok(())
    }
}

/// The option that `word` begins, by its short name, and its list of settings.
fn settings_of(word: &str, words: &mut Words) -> Result<(&'static str, String)> {
    for (short, long) in SETTING_OPTIONS {
        if word == short || word == long {
            return Ok((short, words.take("a setting")?));
        }
        let after_long = word
            .strip_prefix(long)
            .and_then(|rest| rest.strip_prefix('='));
        let after_short = word.strip_prefix(short).filter(|_| short != long);
        if let Some(list) = after_long.or(after_short) {
            return Ok((short, list.trim_start_matches('=').to_owned()));
        }
    }
    // These are the spellings of releases before 14.0.0.
    if word == "--opt-level" {
        return Ok(("-O", format!("opt-level={}", words.take("a level")?)));
    }
    let features = word
        .strip_prefix("--wasm-features=")
        .or(word.strip_prefix("--enable-"));
    let features = features
        .with_context(|| format!("{REFUSAL} {word}: a wheel takes -O, -C, -W and --target"))?;
    Ok(("-W", features.to_owned()))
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
            settings: vec![
                Setting::new("-C", "compiler=winch"),
                Setting::new("-W", "gc=y"),
                Setting::new("-W", "simd"),
                Setting::new("-W", "threads"),
            ],
            dirs: vec![("-a".into(), "/b".into())],
            env: vec![("N".into(), "-v".into())],
            module: "m.cwasm".into(),
            is_component: false,
            action: Action::Run {
                args: vec!["--dir".into(), "-W".into()],
            },
        };
        assert_eq!(parse(line).unwrap(), expected);
    }

    #[test]
    fn a_setting_may_be_spelt_in_each_way_that_the_program_takes() {
        let settings = |options| {
            parse(&format!("lib.so 46.0.1 run {options} m"))
                .unwrap()
                .settings
        };
        for options in ["-O a=1,b", "-Oa=1 -O=b", "--optimize a=1 --optimize=b"] {
            assert_eq!(
                settings(options),
                ["a=1", "b"].map(|text| Setting::new("-O", text))
            );
        }
        assert_eq!(settings("--target=pulley64"), settings("--target pulley64"));
    }

    #[test]
    fn an_option_is_never_dropped_in_silence() {
        for option in ["--config", "--targets", "--wasm-timeout=1"] {
            let error = parse(&format!("lib.so 46.0.1 run {option} m")).unwrap_err();
            assert!(
                error
                    .to_string()
                    .starts_with(&format!("{REFUSAL} {option}")),
                "{error}"
            );
        }
    }
}
