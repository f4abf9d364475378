//! Closed sets of names, and what to say when a name is not in one.

use anyhow::anyhow;
use strum::VariantArray;

/// The least likeness at which a name is offered as what was meant.
const MIN_LIKENESS: f64 = 0.7;
/// With more choices than this, an error lists only the nearest few.
const MAX_CHOICES: usize = 20;

/// The candidate that `given` is most likely a misspelling of.
pub fn nearest<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    ranked(given, known)
        .into_iter()
        .find(|(score, _)| *score >= MIN_LIKENESS)
        .map(|(_, name)| name)
}

/// A question that offers the nearest candidate, to follow an unfinished sentence. It is empty if
/// none is near.
pub fn suggestion<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    nearest(given, known).map_or(String::new(), |name| format!(". Did you mean `{name}`?"))
}

/// The candidates with their likeness to `given`, from 0 to 1, the likest first.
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
    if known.len() > MAX_CHOICES {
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

/// An enum whose variants have one spelling each, for flags, manifests, JSON and SQL.
pub trait Named: VariantArray + Copy + Into<&'static str> {
    const ALL: &[Self] = Self::VARIANTS;

    fn name(self) -> &'static str {
        self.into()
    }

    /// The variant that `text` spells in any letter case. `kind` is what an error calls the set.
    fn named(kind: &str, text: &str) -> anyhow::Result<Self> {
        let variants = || Self::ALL.iter().copied();
        variants()
            .find(|variant| variant.name().eq_ignore_ascii_case(text.trim()))
            .ok_or_else(|| unknown(kind, text, variants().map(Self::name)))
    }
}

impl<T: VariantArray + Copy + Into<&'static str>> Named for T {}
