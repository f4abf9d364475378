//! A suite as a snapshot holds it: without its private values, inputs and paths.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use anyhow::Result;

use super::{
    format::{PinnedFile, PinnedSuite},
    own::Places,
    workloads::OF_MODULES,
};
use crate::{
    manifest::template,
    suite::{
        manifest::{Blob, Content, Suite, split_dir},
        script,
        spec::{BenchmarkTable, SuiteTable},
    },
    sys::{
        files,
        redact::{PIECE_BYTES, Redactor},
    },
};

/// A suite's text file up to this size is held in the snapshot itself.
const MAX_INLINE_MIB: u64 = 1;
/// The name under which [`Places`] have the suite's own folder.
pub const BASE: &str = "";

pub struct Pinned {
    pub suite: PinnedSuite,
    pub places: Places,
    /// The files that a bundle may hold.
    pub to_bundle: Vec<Blob>,
    /// The private inputs, which neither holds, each with the word that would make it public.
    pub withheld: BTreeMap<String, &'static str>,
}

/// The way from `folder` to `path`, unless it names something outside both `folder` and the working
/// folder.
fn way(path: &Path, folder: Option<&Path>) -> Result<Option<String>> {
    let Some(folder) = folder else {
        return Ok(None);
    };
    let is_in = |path: &Path, folder: &Path| {
        files::relative(path, folder).map(|way| !Path::new(&way).starts_with(".."))
    };
    let here = Path::new(".");
    let is_near = is_in(path, folder)? || is_in(path, here)? && is_in(folder, here)?;
    is_near.then(|| files::relative(path, folder)).transpose()
}

/// New names for the paths in a manifest that lead out of its folder.
#[derive(Default)]
struct Names {
    by_path: BTreeMap<String, String>,
    taken: BTreeSet<String>,
}

impl Names {
    fn of(&mut self, path: &str) -> String {
        let is_inside = Path::new(path).is_relative() && !path.split('/').any(|part| part == "..");
        if is_inside && !self.by_path.contains_key(path) {
            return path.to_owned();
        }
        self.shorten(path)
    }

    /// A path's last part, with a number before it if another has that.
    fn shorten(&mut self, path: &str) -> String {
        let name = self.by_path.entry(path.to_owned()).or_insert_with(|| {
            let last = Path::new(path).file_name().unwrap_or("folder".as_ref());
            let last = last.to_string_lossy();
            let numbered = (2..).map(|number| format!("{number}-{last}"));
            let mut names = [last.to_string()].into_iter().chain(numbered);
            let name = names.find(|name| self.taken.insert(name.clone()));
            name.expect("the numbers have no end")
        });
        name.clone()
    }
}

fn file_keys(keys: &mut BenchmarkTable) -> impl Iterator<Item = &mut String> {
    let body = keys.http.iter_mut().flat_map(|http| &mut http.body);
    let own = [
        &mut keys.module,
        &mut keys.native,
        &mut keys.stdin,
        &mut keys.expect,
    ];
    own.into_iter().flatten().chain(body)
}

/// The suite's own text if nothing in it is private, and else one with each benchmark written out.
fn manifest(suite: &Suite, redactor: &mut Redactor, names: &mut Names) -> Result<String> {
    let mut spec = SuiteTable {
        names: None,
        defaults: BenchmarkTable::default(),
        ..suite.spec.clone()
    };
    for benchmark in &suite.benchmarks {
        let own = spec.benchmark.remove(&benchmark.name).unwrap_or_default();
        let mut keys = own.or(&suite.spec.defaults);
        let mut expanded = benchmark.keys.clone();
        for (key, path) in file_keys(&mut keys).zip(file_keys(&mut expanded)) {
            let name = names.of(path);
            if name != *path {
                *key = template::literal(&name);
            }
        }
        for dir in keys.dirs.iter_mut().flatten() {
            let (host, guest) = split_dir(dir);
            *dir = format!("{}::{guest}", names.of(host));
        }
        let keys = keys.redacted(redactor);
        spec.benchmark.insert(benchmark.name.clone(), keys);
    }
    let is_unchanged = redactor.values().is_empty()
        && names.by_path.is_empty()
        && suite.text.parse::<SuiteTable>()?.public == spec.public;
    if is_unchanged {
        return Ok(suite.text.body.clone());
    }
    Ok(toml::to_string(&spec)?)
}

fn text_of(blob: &Blob) -> Option<String> {
    let bytes = match &blob.content {
        Content::Memory(bytes) => bytes.clone(),
        Content::Disk(path) if files::is_executable(path) => return None,
        Content::Disk(path) => files::read_limited(path, MAX_INLINE_MIB).ok()?,
        Content::Packed(_) => return None,
    };
    let text = String::from_utf8(bytes).ok();
    text.filter(|text| !text.contains('\0'))
}

/// Its own text, or those of the files of a script.
fn texts_of(blob: &Blob) -> impl Iterator<Item = String> {
    let inner = blob.inner_paths().iter();
    let inner = inner.filter_map(|path| std::fs::read_to_string(path).ok());
    text_of(blob).into_iter().chain(inner)
}

/// Whether a file lies in a folder that a guest is given, and is not itself what is measured.
fn is_preopened(suite: &Suite, name: &String, blob: &Blob) -> bool {
    let Some(path) = blob.path() else {
        return false;
    };
    let mut keys = suite.benchmarks.iter().map(|one| &one.keys);
    let is_program = keys.any(|keys| {
        keys.module
            .iter()
            .chain(&keys.native)
            .any(|one| one == name)
    });
    let dirs = suite.benchmarks.iter().flat_map(|one| one.dirs());
    let folders = dirs.filter_map(|(host, _)| suite.base.join(host).canonicalize().ok());
    let folders: Vec<PathBuf> = folders.collect();
    let is_inside = |path: &PathBuf| folders.iter().any(|folder| path.starts_with(folder));
    let mut data = blob
        .inner_paths()
        .iter()
        .filter(|path| !script::is_program(path));
    data.any(is_inside) || !is_program && path.canonicalize().is_ok_and(|path| is_inside(&path))
}

/// Whether a folder among the `inputs` has brought in a file that its author may not have had in
/// mind: a hidden one, or one that a link leads to outside that folder.
fn is_swept_in(suite: &Suite, name: &str, blob: &Blob) -> bool {
    let Content::Disk(path) = &blob.content else {
        return false;
    };
    let inputs = suite.spec.inputs.iter().flatten();
    let is_in_plain_sight = |input: &String| {
        let folder = Path::new(".").join(&suite.base).join(input);
        let Ok(rest) = Path::new(".")
            .join(name)
            .strip_prefix(Path::new(".").join(input))
            .map(Path::to_owned)
        else {
            return None;
        };
        let is_hidden = rest
            .iter()
            .any(|part| part.as_encoded_bytes().starts_with(b"."));
        let (path, folder) = (path.canonicalize().ok()?, folder.canonicalize().ok()?);
        Some(!is_hidden && path.starts_with(folder))
    };
    inputs.filter_map(is_in_plain_sight).max() == Some(false)
}

/// What guests are given to read, and the files that may repeat that or a private value.
fn private_inputs<'a>(suite: &'a Suite, redactor: &Redactor) -> BTreeMap<&'a String, &'static str> {
    let mut all = BTreeMap::new();
    for (name, blob) in &suite.files {
        let repeats_a_value = |text: String| {
            // A short value is in many a source by chance, but not in the suite's own manifest.
            let is_manifest = text.contains(&suite.text.body);
            let mut values = redactor.values().values();
            values.any(|value| is_manifest || value.len() >= PIECE_BYTES && text.contains(value))
        };
        if !redactor.is_public("dir") && is_preopened(suite, name, blob) {
            all.insert(name, "dir");
        } else if texts_of(blob).any(repeats_a_value) {
            all.insert(name, "all");
        } else if !redactor.is_public("inputs") && is_swept_in(suite, name, blob) {
            all.insert(name, "inputs");
        }
    }
    for keys in suite.runnable().map(|benchmark| &benchmark.keys) {
        let body = keys.http.as_ref().and_then(|http| http.body.as_ref());
        for (file, word) in [(keys.stdin.as_ref(), "stdin"), (body, "body")] {
            if let Some(file) = file.filter(|_| !redactor.is_public(word)) {
                all.insert(file, word);
                all.extend(keys.expect.iter().zip([word]));
            }
        }
        let text = |name| text_of(suite.files.get(name)?);
        if let Some(expect) = &keys.expect
            && text(expect).is_some_and(|text| redactor.without_values(&text) != text)
        {
            all.entry(expect).or_insert("all");
        }
    }
    // A copy or a link is as private as its original, but a hidden file may be empty or a copy.
    let digest = |name: &String| suite.files.get(name).map(|blob| &blob.sha256);
    let by_digest: BTreeMap<_, _> = all
        .iter()
        .filter(|(_, word)| **word != "inputs")
        .map(|(name, word)| (digest(name), *word))
        .collect();
    for (name, blob) in &suite.files {
        let inner = blob.inner_paths().iter();
        let inner = inner.filter_map(|path| files::digest(path).ok());
        for sha256 in inner.chain([blob.sha256.clone()]) {
            all.extend(by_digest.get(&Some(&sha256)).map(|word| (name, *word)));
        }
    }
    all
}

/// Paths are written relative to `folder`. With none, the user's files are held by digest alone.
/// `redactor` learns the values that are left out.
pub fn pin(suite: &Suite, folder: Option<&Path>, redactor: &mut Redactor) -> Result<Pinned> {
    let dirs = suite.benchmarks.iter().flat_map(|one| one.dirs());
    let dirs: Vec<&str> = dirs.map(|(host, _)| host).collect();
    let mut names = Names::default();
    names.taken.extend(suite.files.keys().cloned());
    names.taken.extend(dirs.iter().map(|dir| (*dir).to_owned()));
    // With no way to the user's files, the folders that were typed would tell a replay nothing.
    if folder.is_none() && suite.text.label == OF_MODULES {
        for typed in suite.files.keys().filter(|typed| typed.contains('/')) {
            names.shorten(typed);
        }
    }
    let mut pinned = Pinned {
        suite: PinnedSuite {
            name: suite.spec.name.clone(),
            folder: None,
            manifest: Some(manifest(suite, redactor, &mut names)?),
            files: BTreeMap::new(),
        },
        places: BTreeMap::new(),
        to_bundle: Vec::new(),
        withheld: BTreeMap::new(),
    };
    let mut place = |name: &str, path: &Path| -> Result<()> {
        let path = std::path::absolute(Path::new(".").join(path))?;
        pinned.places.insert(name.to_owned(), path);
        Ok(())
    };
    if !dirs.is_empty() || suite.build().command.is_some() {
        pinned.suite.folder = way(&suite.base, folder)?;
        if pinned.suite.folder.is_none() {
            place(BASE, &suite.base)?;
        }
    }
    for dir in dirs {
        if let Some(name) = names.by_path.get(dir) {
            place(name, &suite.base.join(dir))?;
        }
    }
    let private = private_inputs(suite, redactor);
    for (typed, blob) in &suite.files {
        let name = names.of(typed);
        let mut file = PinnedFile {
            sha256: blob.sha256.clone(),
            path: None,
            text: text_of(blob).filter(|_| folder.is_some() || blob.path().is_none()),
        };
        if let (Some(_), Some(word)) = (blob.path(), private.get(typed)) {
            file.text = None;
            pinned.withheld.insert(name.clone(), word);
        } else if file.text.is_none() {
            pinned.to_bundle.push(blob.clone());
        }
        if let (Some(path), None) = (blob.path(), &file.text) {
            file.path = way(path, folder)?;
            if file.path.is_none() {
                place(&name, path)?;
            }
        }
        pinned.suite.files.insert(name, file);
    }
    Ok(pinned)
}
