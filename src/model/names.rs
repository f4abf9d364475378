//! Closed sets of names, and what to say when a name is not in one.

use anyhow::anyhow;

/// The candidate that `given` is most likely a misspelling of.
pub fn nearest<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    ranked(given, known)
        .into_iter()
        .find(|(score, _)| *score >= 0.7)
        .map(|(_, name)| name)
}

fn ranked<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> Vec<(f64, &'a str)> {
    let given = given.to_lowercase();
    let score = |name: &str| strsim::jaro_winkler(&given, &name.to_lowercase());
    let mut scored: Vec<_> = known.into_iter().map(|name| (score(name), name)).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored
}

/// The error for a `kind` of thing called `given`: all the choices if few, else the near misses.
pub fn unknown<S: AsRef<str>>(
    kind: &str,
    given: &str,
    known: impl IntoIterator<Item = S>,
) -> anyhow::Error {
    let known: Vec<S> = known.into_iter().collect();
    let names = || known.iter().map(AsRef::as_ref);
    if known.is_empty() {
        return anyhow!("unknown {kind} `{given}`: there are none to choose from");
    }
    if known.len() > 20 {
        let near: Vec<_> = ranked(given, names())
            .into_iter()
            .take(6)
            .map(|(_, name)| name)
            .collect();
        return anyhow!(
            "unknown {kind} `{given}`; the nearest are {}",
            near.join(", ")
        );
    }
    let guess =
        nearest(given, names()).map_or(String::new(), |name| format!(" Did you mean `{name}`?"));
    anyhow!(
        "unknown {kind} `{given}`.{guess} Choose from {}",
        names().collect::<Vec<_>>().join(", ")
    )
}

/// The first few of `names`, and how many more there are.
pub fn some_of<S: AsRef<str>>(names: &[S], most: usize) -> String {
    let shown: Vec<_> = names.iter().take(most).map(AsRef::as_ref).collect();
    match names.len().saturating_sub(most) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Defines an enum with one spelling per variant for flags, manifests, JSON and SQL.
macro_rules! named_enum {
    ($(#[$meta:meta])* $name:ident, $kind:literal { $($variant:ident = $text:literal),+ $(,)? }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        pub enum $name { $(#[serde(rename = $text)] $variant),+ }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $text),+ }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.name())
            }
        }

        impl std::str::FromStr for $name {
            type Err = anyhow::Error;

            fn from_str(text: &str) -> anyhow::Result<Self> {
                let found = Self::ALL.iter().find(|one| one.name().eq_ignore_ascii_case(text.trim()));
                let names = Self::ALL.iter().map(|one| one.name());
                found.copied().ok_or_else(|| $crate::model::names::unknown($kind, text, names))
            }
        }
    };
}
pub(crate) use named_enum;
