//! Checking a runtime's manifest once, as it is loaded.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};

use super::{RuntimeTable, Source, extend::Inherited};
use crate::{
    manifest::{
        template,
        text::{Pattern, Text},
    },
    model::{
        feature::ModuleKind,
        names::{Named, unknown},
        pin::{Class, Client, LOCAL},
        platform::Platform,
        record::{EngineIdentity, NATIVE},
    },
    runtime::recipe::{Machine, Recipe},
};

/// The placeholders of a command, besides those for programs and launchers.
const PLACEHOLDERS: &str = "version target install wasmdig zig python x86_level module out compiled scratch flags variant dirs vars args";

/// Fails at the first of `given` that is not `known`.
fn check_among<'a>(
    text: &Text,
    kind: &str,
    given: &[String],
    known: impl IntoIterator<Item = &'a str>,
) -> Result<()> {
    let known: Vec<&str> = known.into_iter().collect();
    match given.iter().find(|name| !known.contains(&name.as_str())) {
        Some(name) => Err(text.error_at(name, unknown(kind, name, known))),
        None => Ok(()),
    }
}

impl RuntimeTable {
    /// Checks what `text` itself says, which follows what it inherited.
    pub(super) fn check(&self, text: &Text, path: &str, inherited: &Inherited) -> Result<()> {
        self.check_names(text, path)?;
        self.check_releases(text)?;
        for (index, source) in self.sources[inherited.sources..].iter().enumerate() {
            self.check_source(&text.onward("source", index), source)?;
        }
        for (index, recipe) in self.recipes[inherited.recipes..].iter().enumerate() {
            let text = text.onward("recipe", index);
            self.check_conditions(&text, recipe)?;
            check_install(&text, recipe)?;
            self.check_commands(&text, recipe)?;
        }
        let has_run = self.recipes.iter().any(|recipe| recipe.run.is_some());
        let rule = "no recipe has a `run`, the command that is timed; add one";
        ensure!(
            has_run || !path.starts_with("runtimes/"),
            text.error_at("recipe", rule)
        );
        self.check_same_as(text)
    }

    fn source_names(&self) -> impl Iterator<Item = &str> {
        self.sources.iter().map(|source| source.name.as_str())
    }

    fn check_names(&self, text: &Text, path: &str) -> Result<()> {
        let file = path.rsplit('/').next().unwrap_or(path);
        if file != format!("{}.toml", self.name) {
            let rule = format!("the name `{}` must match the file's, {file}", self.name);
            bail!(text.error_at("name", rule));
        }
        let is_plain = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '-' | '_');
        let modes = self.modes.iter().map(String::as_str);
        for name in [self.name.as_str()]
            .into_iter()
            .chain(modes)
            .chain(self.source_names())
        {
            if name.is_empty() || !name.chars().all(is_plain) {
                let rule = format!("`{name}` must be made of small letters, digits, `-` and `_`");
                bail!(text.error_at(name, rule));
            }
        }
        let rule = "the name `native` is reserved; choose another";
        ensure!(self.name != NATIVE, text.error_at("name", rule));
        Ok(())
    }

    fn check_releases(&self, text: &Text) -> Result<()> {
        let releases = &self.releases;
        if releases.github.is_some() && releases.index.is_some() {
            bail!(text.error_at("index", "give `github` or `index`, not both"));
        }
        if let Some(repository) = &releases.github
            && repository.split('/').count() != 2
        {
            bail!(text.error_at("github", "`github` is OWNER/REPO"));
        }
        if let Some(tag) = &releases.tag
            && tag.regex.captures_len() < 2
        {
            bail!(text.error_at("tag", "`tag` needs a group in brackets around the version"));
        }
        let formats = releases.tag_formats.values().chain(&releases.tag_format);
        template::check(text, formats, &["version"])?;
        template::check(text, &self.changes, &["from", "to"])
    }

    fn check_source(&self, text: &Text, source: &Source) -> Result<()> {
        let name = source.name.as_str();
        let is_taken = self.source_names().filter(|other| *other == name).count() > 1
            || [LOCAL, EngineIdentity::NO_SOURCE].contains(&name);
        let is_upstream = source.class == Class::Upstream;
        let has_list = self.releases.github.is_some() || self.releases.index.is_some();
        let has_package = source.client.is_some() && source.package.is_some();
        let lists_versions = has_package && !source.client.is_some_and(Client::compiles);
        let fault = if is_taken {
            "has a name that is taken; choose another"
        } else if is_upstream && !has_list {
            "needs `github` or `index` under [releases]"
        } else if !is_upstream && !has_package {
            "needs a `client` and a `package`"
        } else if !source.features.is_empty() && source.client != Some(Client::Cargo) {
            "has `features`, which only the client `cargo` takes"
        } else if source.unlisted_versions.is_some() && !lists_versions {
            "has `unlisted_versions`, which needs the client `npm`, `pip` or `conda`"
        } else {
            return template::check(text, &source.package, &["target"]);
        };
        Err(text.error_at(name, format!("source `{name}` {fault}")))
    }

    fn check_conditions(&self, text: &Text, recipe: &Recipe) -> Result<()> {
        let platforms = Platform::ALL.iter().map(|platform| platform.name());
        let platforms = platforms.chain(["linux", "macos"]);
        check_among(text, "platform", &recipe.platforms, platforms)?;
        let sources = self.source_names().chain([LOCAL]);
        check_among(text, "source", &recipe.sources, sources)?;
        let modes = self.modes.iter().map(String::as_str);
        check_among(text, "mode", &recipe.modes, modes)?;
        check_among(
            text,
            "CPU extension",
            &recipe.cpu_lacks,
            Machine::EXTENSIONS,
        )
    }

    fn check_commands(&self, text: &Text, recipe: &Recipe) -> Result<()> {
        let mut commands = recipe.prepare.iter().flatten().chain(&recipe.run);
        if commands.any(Vec::is_empty) {
            bail!(text.error_at("[]", "a command needs at least a program"));
        }
        if let Some(profile) = &recipe.profile {
            let has_group = profile.function.as_ref().is_none_or(Pattern::has_group);
            let rule = "`function` needs a group in brackets around the function's index";
            text.require(has_group, "function", rule)?;
            template::check(text, &profile.flags, &["scratch"])?;
            template::check(text, &profile.prepare_flags, &["out"])?;
            template::check(text, &profile.code, &["scratch", "out", "compiled"])?;
        }
        template::check(text, recipe.dir.iter().flatten(), &["host", "guest"])?;
        template::check(text, recipe.var.iter().flatten(), &["name", "value"])?;

        let mut allowed: BTreeSet<String> = PLACEHOLDERS.split(' ').map(str::to_owned).collect();
        let programs = self.recipes.iter().flat_map(|one| one.programs.keys());
        allowed.extend(programs.map(|name| format!("program:{name}")));
        allowed.extend(recipe.launchers().map(|name| format!("launcher:{name}")));
        if recipe.kinds == [ModuleKind::Http] {
            allowed.extend(["port", "threads"].map(str::to_owned));
        }
        allowed.extend(recipe.tools().map(|name| format!("tool:{name}")));
        template::check(text, recipe.process_templates(), &Vec::from_iter(allowed))
    }

    fn check_same_as(&self, text: &Text) -> Result<()> {
        let is_digit = |c: char| matches!(c, '0'..='9' | 'a'..='f');
        let pairs = self.same_as.iter().flat_map(|same_as| &same_as.digests);
        for digest in pairs.flat_map(|(current, earlier)| [current, earlier]) {
            if digest.len() != 16 || !digest.chars().all(is_digit) {
                let rule = format!(
                    "`{digest}` is not a recipe's digest; `wasmdig runtimes {}@VERSION` shows them",
                    self.name
                );
                bail!(text.error_at(digest, rule));
            }
        }
        Ok(())
    }
}

fn check_install(text: &Text, recipe: &Recipe) -> Result<()> {
    let is_narrow =
        !recipe.modes.is_empty() || !recipe.features.is_empty() || !recipe.kinds.is_empty();
    if is_narrow && recipe.describes_install() {
        bail!(text.error_here(
            "a recipe with `kinds`, `modes` or `features` cannot describe the install; move those \
             keys to another recipe"
        ));
    }
    let paths = recipe
        .assets
        .iter()
        .flatten()
        .chain(recipe.programs.values());
    template::check(text, paths.clone(), &["version", "target"])?;
    template::check(text, &recipe.checksums, &["version", "target", "asset"])?;
    for pattern in paths.chain(&recipe.checksums) {
        globset::Glob::new(&pattern.replace(['{', '}'], ""))
            .map_err(|error| text.error_at(pattern, error))?;
    }
    Ok(())
}
