//! Finding all that a script may load, and packing it as one archive.
//!
//! An installed package is taken whole, with those that it depends on. Of the user's own files only
//! those are taken that the script names, directly or through other files, since the rest of a
//! project is large, private and always changing.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{
    MANIFEST, PACKAGES, is_code,
    mentions::{Mention, mentions},
};
use crate::{
    suite::inspect::MAX_MIB,
    sys::{files, redact::has_private_path},
};

/// What `require` adds to a name.
const ENDINGS: [&str; 5] = [".js", ".cjs", ".json", ".node", ".ts"];
/// The keys of a `package.json` that name the files of its package.
const ENTRY_KEYS: [&str; 4] = ["main", "module", "exports", "imports"];
const DEPENDENCY_KEYS: [&str; 3] = ["dependencies", "optionalDependencies", "peerDependencies"];
/// As many links as Linux follows in one path.
const MAX_LINKS: u32 = 40;

enum Item {
    File,
    /// A `package.json` of the user's, cut down to the keys by which a runtime finds and reads files.
    Manifest(String),
    /// A link, with the real path of its target.
    Link(PathBuf),
}

/// A script with all that it may load.
#[derive(Debug)]
pub struct Packed {
    pub script: PathBuf,
    /// The files in it that belong to no installed package, the script among them.
    pub own_files: Vec<PathBuf>,
    /// A tar archive whose first member is the script. The same files give the same bytes anywhere.
    pub bytes: Vec<u8>,
}

/// Every path in it is real: only its last part may be a link.
#[derive(Default)]
struct Gatherer {
    items: BTreeMap<PathBuf, Item>,
    whole_folders: BTreeSet<PathBuf>,
    entered_packages: BTreeSet<PathBuf>,
    unscanned: Vec<PathBuf>,
}

fn is_installed(path: &Path) -> bool {
    path.iter().any(|part| part == PACKAGES)
}

/// The installed package that a path lies in.
pub fn installed_package(path: &Path) -> Option<&Path> {
    let is_named = |folder: &Path, test: fn(&str) -> bool| {
        let name = folder.file_name().and_then(|name| name.to_str());
        name.is_some_and(test)
    };
    let is_scope = |folder: &Path| is_named(folder, |name| name.starts_with('@'));
    path.ancestors().find(|folder| {
        let mut above = folder.ancestors().skip(1);
        let holder = above.find(|holder| !is_scope(holder));
        !is_scope(folder) && holder.is_some_and(|holder| is_named(holder, |name| name == PACKAGES))
    })
}

/// Hidden files hold credentials and the state of tools.
fn is_hidden(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    name.as_encoded_bytes().starts_with(b".")
}

fn children(folder: &Path) -> Result<Vec<PathBuf>> {
    fs_err::read_dir(folder)?
        .map(|entry| Ok(entry?.path()))
        .collect()
}

/// A folder's `package.json`. A runtime will say what is wrong with one that cannot be read.
pub fn manifest_of(folder: &Path) -> Value {
    let text = std::fs::read_to_string(folder.join(MANIFEST)).unwrap_or_default();
    serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default()
}

/// The folder of the `package.json` that governs the files in `folder`.
pub fn scope_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|one| one.join(MANIFEST).is_file())
}

fn strings_in(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(values) => values.iter().flat_map(strings_in).collect(),
        Value::Object(map) => map.values().flat_map(strings_in).collect(),
        _ => Vec::new(),
    }
}

/// A specifier's package, and the path within that. Deno's may start with `npm:` and have a version.
fn split_specifier(specifier: &str) -> Option<(&str, &str)> {
    let specifier = specifier.trim_start_matches("npm:");
    let scope = match specifier.chars().next()? {
        '.' | '/' => return None,
        '@' => specifier.find('/')? + 1,
        _ => 0,
    };
    let end_at = |marks: &[char]| {
        let found = specifier[scope..].find(marks);
        found.map_or(specifier.len(), |at| scope + at)
    };
    let inner = specifier[end_at(&['/'])..].trim_start_matches('/');
    Some((&specifier[..end_at(&['/', '@'])], inner))
}

impl Gatherer {
    /// The real path of something that exists. The links on the way to it are taken.
    fn reach(&mut self, path: &Path, depth: u32) -> Result<PathBuf> {
        ensure!(depth < MAX_LINKS, "{} leads round", path.display());
        let mut real = PathBuf::new();
        for part in path.components() {
            match part {
                Component::ParentDir => _ = real.pop(),
                part => real.push(part),
            }
            if real.is_symlink() {
                let target = real.with_file_name("").join(fs_err::read_link(&real)?);
                let target = self.reach(&target, depth + 1)?;
                self.items.insert(real, Item::Link(target.clone()));
                real = target;
            }
        }
        Ok(real)
    }

    fn add_scope(&mut self, folder: &Path) {
        let Some(scope) = scope_of(folder) else {
            return;
        };
        self.items.entry(scope.join(MANIFEST)).or_insert_with(|| {
            let mut manifest = manifest_of(scope).as_object().cloned().unwrap_or_default();
            manifest
                .retain(|key, _| key == "name" || key == "type" || ENTRY_KEYS.contains(&&**key));
            Item::Manifest(Value::from(manifest).to_string())
        });
    }

    fn add_own_file(&mut self, file: PathBuf) {
        let is_new = !matches!(
            self.items.insert(file.clone(), Item::File),
            Some(Item::File)
        );
        if is_new && is_code(&file) {
            self.add_scope(&file.with_file_name(""));
            self.unscanned.push(file);
        }
    }

    /// Takes a file, or a folder with all that it holds.
    fn add(&mut self, path: &Path) -> Result<()> {
        if is_hidden(path) || !(path.is_file() || path.is_dir()) {
            return Ok(());
        }
        let real = self.reach(path, 0)?;
        if let Some(package) = installed_package(&real) {
            return self.add_installed(package);
        }
        if real.is_file() {
            self.add_own_file(real);
        } else if !is_installed(&real) && self.whole_folders.insert(real.clone()) {
            for child in children(&real)? {
                self.add(&child)?;
            }
        }
        Ok(())
    }

    fn add_installed(&mut self, package: &Path) -> Result<()> {
        if package.is_file() || !self.whole_folders.insert(package.to_owned()) {
            return Ok(());
        }
        for name in files::walk(package)? {
            let path = package.join(&name);
            if name.iter().any(|part| part == ".bin") {
                continue;
            }
            if path.is_symlink() {
                self.add(&path)?;
            } else if path.is_file() {
                self.items.insert(path.clone(), Item::File);
            }
            // The packages that are installed within it have dependencies of their own.
            let folder = path.with_file_name("");
            if name.ends_with(MANIFEST) && installed_package(&folder) == Some(&folder) {
                self.add_dependencies(&folder)?;
            }
        }
        Ok(())
    }

    fn add_dependencies(&mut self, package: &Path) -> Result<()> {
        let manifest = manifest_of(package);
        let lists = DEPENDENCY_KEYS.map(|key| manifest[key].as_object());
        for name in lists.into_iter().flatten().flat_map(|list| list.keys()) {
            self.import(package, name)?;
        }
        Ok(())
    }

    /// Takes the files by which a package of the user's own can be entered.
    fn enter(&mut self, package: &Path) -> Result<()> {
        if !self.entered_packages.insert(package.to_owned()) {
            return Ok(());
        }
        self.add_scope(package);
        let manifest = manifest_of(package);
        for key in ENTRY_KEYS {
            for text in strings_in(&manifest[key]) {
                self.add_named(package, text)?;
                if key == "imports" {
                    self.import(package, text)?;
                }
            }
        }
        self.add(&package.join("index.js"))
    }

    /// Takes the package that this specifier means to a file in `folder`.
    fn import(&mut self, folder: &Path, specifier: &str) -> Result<()> {
        let Some((name, inner)) = split_specifier(specifier) else {
            return Ok(());
        };
        if let Some(scope) = scope_of(folder).filter(|scope| !is_installed(scope))
            && (name.starts_with('#') || manifest_of(scope)["name"] == name)
        {
            self.enter(scope)?;
        }
        let mut places = folder.ancestors().map(|one| one.join(PACKAGES).join(name));
        let Some(place) = places.find(|place| !name.is_empty() && place.is_dir()) else {
            return Ok(());
        };
        let package = self.reach(&place, 0)?;
        if is_installed(&package) {
            return self.add(&package);
        }
        // A workspace's member or a linked package is the user's own work.
        self.enter(&package)?;
        self.add_named(&package, inner)
    }

    /// Takes the files whose names fit a pattern such as `./data/part-*.bin`.
    fn add_matching(&mut self, folder: &Path, pattern: &str) -> Result<()> {
        let Some((way, name)) = pattern.rsplit_once('/') else {
            return Ok(());
        };
        let (Some((start, _)), Some((_, end))) = (name.split_once('*'), name.rsplit_once('*'))
        else {
            return Ok(());
        };
        let within = folder.join(way);
        let Ok(real) = within.canonicalize() else {
            return Ok(());
        };
        let is_whole_project = start.is_empty() && end.is_empty() && folder.starts_with(&real);
        if is_whole_project || !real.is_dir() {
            return Ok(());
        }
        for child in children(&within)? {
            let name = child.file_name().unwrap_or_default().to_string_lossy();
            if name.starts_with(start) && name.ends_with(end) && child.is_file() {
                self.add(&child)?;
            }
        }
        Ok(())
    }

    /// Takes what a string names if it is read as a path from `folder`.
    fn add_named(&mut self, folder: &Path, text: &str) -> Result<()> {
        // What comes before such a slash is the script's folder, as in `${__dirname}/a.wasm`.
        let text = match text.trim_start_matches('*').strip_prefix('/') {
            Some(rest) => format!("./{rest}"),
            None => text.to_owned(),
        };
        if text.contains('*') {
            return self.add_matching(folder, &text);
        }
        let path = folder.join(&text);
        if path.is_file() {
            return self.add(&path);
        }
        // A mere word is too often the name of a folder by chance.
        if !text.contains('/') && text != "." && text != ".." {
            return Ok(());
        }
        for ending in ENDINGS {
            let file = folder.join(format!("{text}{ending}"));
            if file.is_file() {
                self.add(&file)?;
            }
        }
        let Some(real) = path.canonicalize().ok().filter(|real| real.is_dir()) else {
            return Ok(());
        };
        let is_package = real.join(MANIFEST).is_file() || real.join("index.js").is_file();
        let is_above = folder.starts_with(&real);
        if is_above && (!is_package || text == "./") {
            return Ok(());
        }
        if is_above || (is_package && !text.ends_with('/') && !is_installed(&real)) {
            self.reach(&path, 0)?;
            return self.enter(&real);
        }
        self.add(&path)
    }

    /// Takes a file that is named from the project's folder, where a user starts a script. Its copy
    /// starts in `start`, so a link there leads to the file.
    fn add_from_project(&mut self, folder: &Path, start: &Path, text: &str) -> Result<()> {
        let Some(project) = scope_of(folder).filter(|project| *project != folder) else {
            return Ok(());
        };
        let path = Path::new(text.trim_start_matches("./"));
        let Some(Component::Normal(top)) = path.components().next() else {
            return Ok(());
        };
        if !project.join(path).is_file() || folder.join(top).exists() {
            return Ok(());
        }
        self.add(&project.join(path))?;
        let is_taken = self
            .items
            .contains_key(&fs_err::canonicalize(project.join(path))?);
        if is_taken && folder == start && top != PACKAGES && top != MANIFEST {
            let target = self.reach(&project.join(top), 0)?;
            self.items.insert(start.join(top), Item::Link(target));
        }
        Ok(())
    }

    fn scan(&mut self, file: &Path, start: &Path) -> Result<()> {
        let folder = file.parent().context("a file lies in a folder")?;
        let source = files::read_limited(file, MAX_MIB)?;
        for Mention {
            text,
            may_be_package,
        } in mentions(&String::from_utf8_lossy(&source))
        {
            let absolute = Path::new(text.trim_start_matches("file://"));
            ensure!(
                !(absolute.is_absolute() && absolute.is_file() && has_private_path(&text)),
                "{} names the file {} by its whole path, so wasmdig could not keep it from changing; \
                 name it by a path from the script, or give its folder with --dir",
                file.display(),
                absolute.display()
            );
            self.add_named(folder, &text)?;
            self.add_from_project(folder, start, &text)?;
            if may_be_package {
                self.import(folder, &text)?;
            }
        }
        Ok(())
    }

    /// The deepest folder that holds everything, and that is not within an installed package.
    fn root<'a>(&self, script: &'a Path) -> &'a Path {
        let holds_all = |folder: &&Path| {
            self.items.iter().all(|(path, item)| match item {
                Item::Link(target) => path.starts_with(folder) && target.starts_with(folder),
                Item::File | Item::Manifest(_) => path.starts_with(folder),
            })
        };
        let mut folders = script.ancestors().skip(1).filter(|one| !is_installed(one));
        folders.find(holds_all).unwrap_or(Path::new("/"))
    }

    fn archive(&self, script: &Path) -> Result<Vec<u8>> {
        let root = self.root(script);
        let mut builder = tar::Builder::new(Vec::new());
        let (first, others): (Vec<_>, Vec<_>) =
            self.items.iter().partition(|(path, _)| *path == script);
        for (path, item) in first.into_iter().chain(others) {
            let name = path.strip_prefix(root)?;
            let mut header = tar::Header::new_gnu();
            header.set_mode(if files::is_executable(path) {
                0o755
            } else {
                0o644
            });
            header.set_size(0);
            let bytes = match item {
                Item::File => files::read_limited(path, MAX_MIB)?,
                Item::Manifest(text) => text.clone().into_bytes(),
                Item::Link(target) => {
                    header.set_entry_type(tar::EntryType::Symlink);
                    let way = files::relative(target, &path.with_file_name(""))?;
                    builder.append_link(&mut header, name, way)?;
                    continue;
                }
            };
            header.set_size(bytes.len() as u64);
            builder.append_data(&mut header, name, &bytes[..])?;
            ensure!(
                builder.get_ref().len() as u64 <= MAX_MIB << 20,
                "with {}, the files that it names come to more than the limit of {MAX_MIB} MiB; \
                 give large data with --dir",
                path.display()
            );
        }
        Ok(builder.into_inner()?)
    }
}

pub fn pack(script: &Path) -> Result<Packed> {
    let real = fs_err::canonicalize(script)?;
    let mut gatherer = Gatherer::default();
    gatherer.add_own_file(real.clone());
    gatherer.add(&real)?;
    while let Some(file) = gatherer.unscanned.pop() {
        gatherer.scan(&file, real.parent().context("a file lies in a folder")?)?;
    }
    let items = gatherer.items.iter();
    let own = items.filter(|(path, item)| matches!(item, Item::File) && !is_installed(path));
    Ok(Packed {
        script: script.to_owned(),
        own_files: own.map(|(path, _)| path.clone()).collect(),
        bytes: gatherer.archive(&real)?,
    })
}
