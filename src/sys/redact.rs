//! The one rule for what is private, and taking it out of whatever may be published.
//!
//! A private value becomes its name in angle brackets, and a private path becomes `…/` and its
//! last part. `docs/privacy.md` gives the reasons.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex_lite::{Captures, Regex};

use super::shell;

/// The name that makes everything public.
const ALL: &str = "all";
const USUAL_HEADERS: [&str; 4] = ["accept", "accept-encoding", "connection", "content-type"];
/// The top folders that are private on any machine, and those that are the same on all.
const USERS_FOLDERS: [&str; 6] = ["home", "Users", "root", "tmp", "var", "private"];
const SYSTEM_FOLDERS: [&str; 8] = ["bin", "dev", "etc", "lib", "lib64", "proc", "sys", "usr"];
/// Signs that generated passwords and Windows paths have, and names of modes and sizes do not.
const PASSWORD_SIGNS: [char; 8] = ['!', '#', '$', '&', '*', '@', '^', '\\'];
/// A shorter value would be found by chance in any message.
const MIN_SOUGHT_BYTES: usize = 4;
/// A message may cut a value short or escape it, so any piece of this length is taken out too.
pub const PIECE_BYTES: usize = 8;

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// How the name of a secret ends.
const SECRET_ENDING: &str = concat!(
    "(?i)(pass(word|wd|phrase)?|pwd|\\bpin|token|key|secret|auth(orization)?|credentials?",
    "|signature|cookie|session|\\bsid|user|login)"
);
static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| regex(&format!("{SECRET_ENDING}$")));
static SECRET_FLAG: LazyLock<Regex> =
    LazyLock::new(|| regex(&format!(r"^--[\w-]{{0,24}}{SECRET_ENDING}$")));
/// A secret's name and then a value, as in a query, JSON or a header.
static HOLDS_SECRET: LazyLock<Regex> =
    LazyLock::new(|| regex(&format!(r#"{SECRET_ENDING}["'\[\]]*\s*[=:]"#)));
/// Such as `size`, `maxSize`, `SIMD`, `sha256`, `1000`, `1e8`, `64KiB` or `0xff`.
static WORD_OR_NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    let word = r"[A-Za-z][a-z]{0,15}([A-Z][a-z]{2,11})?\d{0,3}|[A-Z]{2,6}";
    let number = r"\d{1,12}([A-Za-z]{1,3}\d{0,2})?|0x[0-9a-f]{1,8}";
    regex(&format!("^({word}|{number}|)$"))
});
/// Letters give way to digits three times in a generated token, and seldom in a name.
static GENERATED: LazyLock<Regex> = LazyLock::new(|| regex(r"([A-Za-z]\d.*){3}"));
/// What comes before an absolute path, and the path.
static PATH: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"(^|[\s"'`=:,(\[<]|file://|-[A-Za-z])((?:/[^\s/"'`:,)\]>]+){2,})"#));
static FOLDERS_LEFT: LazyLock<Regex> = LazyLock::new(|| regex(r#"…(?:/[^\s/"'`:]+)*/"#));
static STAGED: LazyLock<Regex> =
    LazyLock::new(|| regex(r"cache/staging(?:/[\w-]+){2}(?:/\d+-\d+)?"));

pub fn placeholder(name: &str) -> String {
    format!("<{name}>")
}

/// The variable from which a replay takes the private value of this name.
pub fn secret_variable(name: &str) -> String {
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    format!("WASMDIG_SECRET_{}", name.to_uppercase())
}

/// Each name in angle brackets, whether it stands for a value or not.
pub static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| regex("<([^<>]+)>"));

/// Whether `text` holds one of the `values` that is too long to be there by chance.
fn holds<'a>(text: &str, values: impl IntoIterator<Item = &'a String>) -> bool {
    let is_held = |value: &String| value.len() >= MIN_SOUGHT_BYTES && text.contains(value);
    values.into_iter().any(is_held)
}

/// A word as a shell would take it, unless it holds the name of a private value.
pub fn shell_word(word: &str) -> String {
    let bare = word.replace(['<', '>'], "");
    if word.ends_with('>') && word.contains('<') && shell::word(&bare) == bare {
        return word.to_owned();
    }
    shell::word(word)
}

/// How a series names its standard input.
pub fn input_word(file: &str) -> String {
    format!("< {}", file.rsplit('/').next().unwrap_or(file))
}

/// A path that only a guest has, such as `/data/in.txt`, says nothing about this machine.
fn is_private_path(path: &str) -> bool {
    let mut parts = path.split('/');
    let (Some(""), Some(top), Some(next)) = (parts.next(), parts.next(), parts.next()) else {
        return false;
    };
    USERS_FOLDERS.contains(&top)
        || !SYSTEM_FOLDERS.contains(&top) && Path::new("/").join(top).join(next).exists()
}

pub fn has_private_path(text: &str) -> bool {
    let mut paths = PATH.captures_iter(text);
    let leads_outside = text.starts_with("~/") || text.contains("../");
    // Anything may come before a path, as `@` does, so one that is really there counts anywhere.
    let is_there = |(start, _): (usize, &str)| {
        let top: PathBuf = Path::new(&text[start..]).iter().take(3).collect();
        is_private_path(&text[start..]) && top.exists()
    };
    leads_outside
        || is_private_path(text)
        || paths.any(|found| is_private_path(&found[2]))
        || text.match_indices('/').any(is_there)
}

/// Whether it is made of short words and numbers, with no private path and no named secret.
fn is_plain(value: &str) -> bool {
    let mut parts = value.split(|c: char| !c.is_ascii_alphanumeric());
    parts.all(|part| WORD_OR_NUMBER.is_match(part))
        && !value.contains(PASSWORD_SIGNS)
        && !GENERATED.is_match(value)
        && !HOLDS_SECRET.is_match(value)
        && !has_private_path(value)
}

/// Learns private values and folders, and takes them out of texts.
#[derive(Debug, Clone, Default)]
pub struct Redactor {
    /// The names whose values the user has called public.
    public: Vec<String>,
    values: BTreeMap<String, String>,
    /// The value that has taken each name, by [`secret_variable`], so that no variable stands for two.
    /// It may be a public one, or none if a text has that name in angle brackets already.
    taken: BTreeMap<String, Option<String>>,
    /// The first value of each name in the current benchmark, which is what `--public NAME` means.
    firsts: BTreeMap<String, String>,
    /// The values that the user has called secret, which no suite can make public.
    secrets: Vec<String>,
    /// Each with what stands for it, the longest first. No pattern could tell where a folder ends
    /// if it has a space in its name.
    folders: Vec<(String, &'static str)>,
}

impl Redactor {
    pub fn new(public: &[String]) -> Self {
        Self {
            public: public.to_vec(),
            ..Self::default()
        }
    }

    /// The same, with values that are private however plain they look.
    pub fn knowing(self, values: BTreeMap<String, String>) -> Self {
        let taken = values.iter();
        let taken = taken.map(|(name, value)| (secret_variable(name), Some(value.clone())));
        Self {
            taken: taken.collect(),
            secrets: values.values().cloned().collect(),
            values,
            ..self
        }
    }

    /// Keeps from giving a value any name that `text` has in angle brackets, where a replay would
    /// put that value.
    pub fn avoid_names_in(&mut self, text: &str) {
        for found in PLACEHOLDER.captures_iter(text) {
            self.taken.entry(secret_variable(&found[1])).or_default();
        }
    }

    pub fn begin_benchmark(&mut self) {
        self.firsts.clear();
    }

    fn is_secret(&self, value: &str) -> bool {
        self.secrets.iter().any(|secret| secret == value) || holds(value, &self.secrets)
    }

    pub fn is_public(&self, name: &str) -> bool {
        let mut public = self.public.iter();
        public.any(|known| known == ALL || known == name)
    }

    /// The private values that it has met, by the names that stand for them.
    pub fn values(&self) -> &BTreeMap<String, String> {
        &self.values
    }

    fn replace_folder(&mut self, folder: &Path, with: &'static str) {
        if folder.is_absolute() && folder.iter().count() > 2 {
            let folder = folder.to_string_lossy().trim_end_matches('/').to_owned();
            self.folders.push((folder, with));
            self.folders
                .sort_by_key(|(folder, _)| std::cmp::Reverse(folder.len()));
        }
    }

    pub fn add_folder(&mut self, folder: &Path) {
        let text = folder.to_string_lossy();
        let is_in_cache = |(known, with): &(String, &str)| *with != "…" && text.starts_with(known);
        if !self.folders.iter().any(is_in_cache) {
            self.replace_folder(folder, "…");
        }
    }

    /// Learns the private folders of the paths with which a command's words end.
    pub fn add_folders_of(&mut self, words: &[String]) {
        for word in words {
            let start = word.find("=/").map_or(0, |index| index + 1);
            let paths = word[start..].split("::");
            for path in paths.filter(|path| is_private_path(path)) {
                self.add_folder(Path::new(path).parent().unwrap_or(Path::new(path)));
            }
        }
    }

    /// The paths within the cache are the same for every user, so they stay.
    pub fn add_cache(&mut self, cache: &Path) {
        self.replace_folder(cache, "cache");
    }

    /// What may be shown for a value that is private unless its name is public. A second value of
    /// one name gets a number.
    pub fn value(&mut self, name: &str, value: &str) -> String {
        if value.is_empty() || value == placeholder(name) {
            return value.to_owned();
        }
        let numbered = (2..).map(|number| format!("{name}_{number}"));
        let mut names = [name.to_owned()].into_iter().chain(numbered);
        let take = |name: &String| {
            let holder = self.taken.entry(secret_variable(name));
            holder.or_insert(Some(value.to_owned())).as_deref() == Some(value)
        };
        let own = names.find(take).expect("the numbers have no end");
        let is_first = self
            .firsts
            .entry(name.to_owned())
            .or_insert(value.to_owned())
            == value;
        let is_public = self.is_public(&own) || is_first && self.is_public(name);
        if is_public && !self.is_secret(value) {
            return value.to_owned();
        }
        self.values.insert(own.clone(), value.to_owned());
        placeholder(&own)
    }

    /// What may be shown for a value that is public if it is plain.
    pub fn argument(&mut self, name: &str, value: &str) -> String {
        let is_known = self.is_secret(value) || holds(value, self.values.values());
        if is_plain(value) && !SECRET_NAME.is_match(name) && !is_known {
            return value.to_owned();
        }
        self.value(name, value)
    }

    /// An argument goes by the name before its `=`, the flag before it, or its place.
    pub fn arguments(&mut self, words: &[String]) -> Vec<String> {
        static NAMED: LazyLock<Regex> =
            LazyLock::new(|| regex(r"(?s)^(-*([A-Za-z_][\w.-]{0,39})=)(.*[^=].*)$"));
        let mut flag: Option<&str> = None;
        let mut shown = Vec::new();
        for (word, place) in words.iter().zip(1..) {
            let follows_secret = flag.is_some_and(|flag| SECRET_NAME.is_match(flag));
            // A switch such as `--no-auth` may be followed by another long flag.
            let is_flag = word.starts_with(if follows_secret { "--" } else { "-" })
                && !word.contains('=')
                && (is_plain(word) || SECRET_FLAG.is_match(word));
            shown.push(match (NAMED.captures(word), flag) {
                _ if is_flag => word.clone(),
                (Some(found), _) if !follows_secret && !GENERATED.is_match(&found[2]) => {
                    format!("{}{}", &found[1], self.argument(&found[2], &found[3]))
                }
                (_, Some(flag)) => self.argument(flag, word),
                (_, None) => self.argument(&format!("arg{place}"), word),
            });
            flag = Some(word.trim_start_matches('-')).filter(|name| is_flag && !name.is_empty());
        }
        shown
    }

    /// The same for arguments on one line, as a variant has them.
    pub fn line(&mut self, line: &str) -> String {
        shell::line(&self.arguments(&shlex::split(line).unwrap_or_default()))
    }

    /// A request's line, in which each part of the path and of the query is an argument.
    pub fn request(&mut self, line: &str) -> String {
        static PART: LazyLock<Regex> =
            LazyLock::new(|| regex(r"([?&]([\w.-]+)=)([^&\s]*)|([/?&])([^/?&\s]*)"));
        let shown = |found: &Captures| match found.get(2) {
            Some(name) => format!("{}{}", &found[1], self.argument(name.as_str(), &found[3])),
            None => format!("{}{}", &found[4], self.argument("path", &found[5])),
        };
        PART.replace_all(line, shown).into_owned()
    }

    pub fn header(&mut self, line: &str) -> String {
        match line.split_once(':') {
            Some((name, value)) if !USUAL_HEADERS.contains(&&*name.trim().to_lowercase()) => {
                format!("{name}: {}", self.value(name.trim(), value.trim()))
            }
            _ => line.to_owned(),
        }
    }

    pub fn without_paths(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (folder, with) in &self.folders {
            text = text.replace(folder, with);
        }
        let shortened = |found: &Captures| {
            let mark = if is_private_path(&found[2]) {
                "…"
            } else {
                ""
            };
            format!("{}{mark}{}", &found[1], &found[2])
        };
        let text = PATH.replace_all(&text, shortened);
        let text = FOLDERS_LEFT.replace_all(&text, "…/");
        STAGED.replace_all(&text, "<scratch>").into_owned()
    }

    pub fn without_values(&self, text: &str) -> String {
        let mut owners: Vec<Option<&String>> = vec![None; text.len()];
        // Two values may share a piece, so whole ones are marked last.
        for longest in [PIECE_BYTES, usize::MAX] {
            for (name, value) in &self.values {
                let length = value.len().clamp(MIN_SOUGHT_BYTES, longest);
                for piece in value.as_bytes().windows(length) {
                    for start in memchr::memmem::find_iter(text.as_bytes(), piece) {
                        owners[start..start + length].fill(Some(name));
                    }
                }
            }
        }
        let mut shown = String::new();
        let mut previous = None;
        for (index, character) in text.char_indices() {
            match owners[index] {
                None => shown.push(character),
                Some(name) if previous != Some(name) => shown += &placeholder(name),
                Some(_) => {}
            }
            previous = owners[index];
        }
        shown
    }

    /// A message, which may quote anything that a process was given.
    pub fn text(&self, text: &str) -> String {
        self.without_values(&self.without_paths(text))
    }

    pub fn command(&self, words: &[String]) -> Vec<String> {
        let previous = [""].into_iter().chain(words.iter().map(String::as_str));
        let pairs = words.iter().zip(previous);
        pairs
            .map(|(word, previous)| self.word(word, previous))
            .collect()
    }

    /// A word of a command line, which holds a value whole and at its end, however short that is.
    pub fn word(&self, word: &str, previous: &str) -> String {
        for (name, value) in &self.values {
            let Some(head) = word.strip_suffix(value.as_str()) else {
                continue;
            };
            // A short value is told from the same text elsewhere by the name that goes with it.
            let label = if head.is_empty() { previous } else { head };
            let label = label.trim_end_matches('=').rsplit(['=', '-']).next();
            let is_named = label.is_some_and(|label| !label.is_empty() && name.contains(label));
            let is_whole = head.is_empty() || head.ends_with(['=', ':']);
            if is_whole && (is_named || value.len() >= MIN_SOUGHT_BYTES) {
                return self.without_paths(head) + &placeholder(name);
            }
        }
        self.without_paths(word)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arguments(line: &str) -> String {
        let words = shlex::split(line).unwrap();
        Redactor::new(&["open".to_owned()])
            .arguments(&words)
            .join(" ")
    }

    #[test]
    fn plain_arguments_are_shown() {
        let line = "compress -O3 --size 1000 --maxSize=64KiB --hash sha256 n=1e8 /guest/in.txt \
                    {warmup_ns} --keys 5 --no-auth --spin 3 --open Zx81kQ /usr/share/words";
        assert_eq!(arguments(line), line);
    }

    #[test]
    fn any_other_argument_is_named_and_not_shown() {
        for (line, shown) in [
            ("--password swordfish x", "--password <password> x"),
            ("--api-key=1234", "--api-key=<api-key>"),
            ("--token abc=def", "--token <token>"),
            ("go ghp_16C7e42F292c", "go <arg2>"),
            ("-k s3cr3t -k 0th3r", "-k <k> -k <k_2>"),
            ("dGhpc2lzc2VjcmV0==", "<arg1>"),
            ("db://me:word@host", "<arg1>"),
            ("--dsn me:word@tcp(db)/x", "--dsn <dsn>"),
            (
                "--PASSWORD a --x509pass b",
                "--PASSWORD <PASSWORD> --x509pass <x509pass>",
            ),
            ("--key word --db=x/word", "--key <key> --db=<db>"),
            ("x!y9z8 v8^Tr", "<arg1> <arg2>"),
            ("g7-Hq2_Lp9.Zx4 Zq9x7Ab01=x", "<arg1> <arg2>"),
            (r"'C:\Users\me' sid=word", "<arg1> sid=<sid>"),
            ("--token -word", "--token <token>"),
            ("--pwd=word --pin=4821", "--pwd=<pwd> --pin=<pin>"),
            ("--user me:word", "--user <user>"),
            ("--url https://host/x?token=word", "--url <url>"),
            (r#"--config '{"token":"word"}'"#, "--config <config>"),
            ("-H 'Authorization: Bearer word'", "-H <H>"),
            ("../client/data ~/client/x", "<arg1> <arg2>"),
            ("--in /home/me/x -I/Users/me/y", "--in <in> <arg3>"),
        ] {
            assert_eq!(arguments(line), shown);
        }
    }

    #[test]
    fn a_public_name_shows_one_value_in_each_benchmark() {
        assert_eq!(
            arguments("--open Zx81kQ --open Qk18xZ --Open Yy77kQ"),
            "--open Zx81kQ --open <open_2> --Open <Open_3>"
        );
        let mut redactor = Redactor::new(&["N".to_owned(), "K_2".to_owned()]);
        for value in ["1", "2"] {
            redactor.begin_benchmark();
            assert_eq!(redactor.value("N", value), value);
        }
        assert_eq!(
            ["a", "b"].map(|value| redactor.value("K", value)),
            ["<K>", "b"]
        );
    }

    #[test]
    fn no_two_values_share_a_variable() {
        assert_eq!(
            arguments("--api-key one --api_key two"),
            "--api-key <api-key> --api_key <api_key_2>"
        );
    }

    #[test]
    fn a_path_of_this_machine_is_private_whatever_comes_before_it() {
        for before in ["@", "sqlite://", "a;", "-lib"] {
            assert!(has_private_path(&format!("{before}/var/tmp/x")), "{before}");
        }
        assert!(!has_private_path("https://example.org/home/nobody-here"));
    }

    #[test]
    fn a_request_keeps_its_plain_parts() {
        let mut redactor = Redactor::default();
        assert_eq!(
            redactor.request("POST /hooks/T0k3nX9/items?id=7&token=abc&Zx81kQ"),
            "POST /hooks/<path>/items?id=7&token=<token>&<path_2>"
        );
        assert_eq!(redactor.header("Cookie:a=b"), "Cookie: <Cookie>");
        assert_eq!(redactor.header("Accept: a/b"), "Accept: a/b");
    }

    #[test]
    fn a_message_loses_values_even_in_part_and_private_folders() {
        let mut redactor = Redactor::default();
        redactor.value("AUTH", "Bearer abcdef\"0123456789");
        redactor.value("N", "1");
        redactor.add_cache(Path::new("/home/A B/cache"));
        redactor.add_folder(Path::new("/home/A B"));
        for (message, shown) in [
            ("status 1: no 0123456789", "status 1: no <AUTH>"),
            (r#"got "Bearer abcdef\"012345678"#, r#"got "<AUTH>\<AUTH>"#),
            ("/home/A B/cache/x-v1/y: no", "cache/x-v1/y: no"),
            ("in /home/A B/work/a.c:3", "in …/a.c:3"),
            ("(file:///Users/me/a.js)", "(file://…/a.js)"),
            ("/usr/bin/cc /guest/x a/b/c", "/usr/bin/cc /guest/x a/b/c"),
            ("https://example.org/home/x", "https://example.org/home/x"),
        ] {
            assert_eq!(redactor.text(message), shown);
        }
    }

    #[test]
    fn a_short_value_is_found_in_a_command_by_its_name() {
        let mut redactor = Redactor::default();
        redactor.value("N", "1");
        assert_eq!(redactor.word("--env=N=1", ""), "--env=N=<N>");
        assert_eq!(redactor.word("1", "N"), "<N>");
        assert_eq!(redactor.word("1", "--threads"), "1");
    }
}
