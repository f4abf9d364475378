//! Putting private values back where their names stand.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use crate::{
    manifest::template,
    runtime::private::{self, Setting},
    suite::{manifest::split_dir, spec::BenchmarkTable},
    sys::redact::{PLACEHOLDER, secret_variable},
};

pub struct Secrets<'a> {
    /// The names that stand for values. Any other text in angle brackets stays as it is.
    pub names: &'a [String],
    pub values: &'a BTreeMap<String, String>,
    /// What has left the values out, for errors.
    pub owner: &'a str,
}

impl Secrets<'_> {
    /// Puts the values into a text, each as `spell` writes it.
    fn fill(&self, text: &str, spell: fn(&str) -> String) -> Result<String> {
        let (mut filled, mut copied) = (String::new(), 0);
        // It takes one pass, since a value may itself hold a name in angle brackets.
        for found in PLACEHOLDER.find_iter(text) {
            let name = found.as_str().trim_matches(['<', '>']);
            if !self.names.iter().any(|known| known == name) {
                continue;
            }
            let value = self.values.get(name).with_context(|| {
                let missing = self.names.iter().filter(|name| !self.values.contains_key(*name));
                format!(
                    "{} leaves out the private value of {}; give each as in `--secret {name}=VALUE`, \
                     or in a variable such as {}",
                    self.owner,
                    missing.cloned().collect::<Vec<_>>().join(", "),
                    secret_variable(name)
                )
            })?;
            filled += &text[copied..found.start()];
            filled += &spell(value);
            copied = found.end();
        }
        Ok(filled + &text[copied..])
    }

    /// A runtime's manifest or a variant, by its path under `manifests/`, with its values.
    pub fn fill_file(&self, path: &str, text: &str) -> Result<String> {
        private::with_settings(path, text, &mut |setting| match setting {
            Setting::Variable { value, .. } => Ok(vec![self.fill(value, str::to_owned)?]),
            Setting::Variant(words) => words
                .iter()
                .map(|word| self.fill(word, str::to_owned))
                .collect(),
        })
    }

    pub fn fill_benchmark(&self, keys: &mut BenchmarkTable) -> Result<()> {
        for dir in keys.dirs.iter_mut().flatten() {
            let (host, guest) = split_dir(dir);
            *dir = format!("{host}::{}", self.fill(guest, str::to_owned)?);
        }
        for argument in keys.args.iter_mut().flatten() {
            *argument = self.fill(argument, template::literal)?;
        }
        let variables = keys.env.iter_mut().flat_map(BTreeMap::values_mut);
        let of_request = keys.http.iter_mut().flat_map(|http| {
            let headers = http.headers.iter_mut().flatten();
            headers.chain(&mut http.request)
        });
        for value in variables.chain(of_request) {
            *value = self.fill(value, str::to_owned)?;
        }
        if let Some(regex) = &mut keys.ignore_output {
            let text = String::from(regex.clone());
            *regex = self.fill(&text, str::to_owned)?.try_into()?;
        }
        Ok(())
    }
}
