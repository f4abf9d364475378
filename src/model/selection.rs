//! The parts of a selection as they are typed: runtimes, shards and percentages.

use std::{fmt, str::FromStr};

use anyhow::{Context, Result, ensure};

/// `NAME[@VERSION][:MODE]`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RuntimeSpec {
    pub name: String,
    pub version: Option<String>,
    pub mode: Option<String>,
}

impl FromStr for RuntimeSpec {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        fn split(text: &str, at: char) -> (&str, Option<&str>) {
            text.split_once(at)
                .map_or((text.trim(), None), |(head, tail)| {
                    (head.trim(), Some(tail.trim()))
                })
        }
        let (rest, mode) = split(text, ':');
        let (name, version) = split(rest, '@');
        let well_formed = [Some(name), version, mode]
            .into_iter()
            .flatten()
            .all(|part| !part.is_empty() && !part.contains(['@', ':']));
        ensure!(
            well_formed,
            "`{text}` is not NAME[@VERSION][:MODE], such as wasmtime@46.0.1:winch"
        );
        Ok(Self {
            name: name.to_lowercase(),
            version: version.map(str::to_owned),
            mode: mode.map(str::to_lowercase),
        })
    }
}

impl fmt::Display for RuntimeSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.version
            .iter()
            .try_for_each(|version| write!(f, "@{version}"))?;
        self.mode.iter().try_for_each(|mode| write!(f, ":{mode}"))
    }
}

/// Part `index` of `count`, from 1. An unsharded run is 1/1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
pub struct Shard {
    pub index: u32,
    pub count: u32,
}

impl Shard {
    pub const WHOLE: Self = Self { index: 1, count: 1 };

    /// Whether the benchmark at this place in the sorted selection belongs to this shard.
    pub fn owns(self, place: usize) -> bool {
        place % self.count as usize + 1 == self.index as usize
    }
}

impl FromStr for Shard {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = |(index, count): (&str, &str)| {
            Some(Self {
                index: index.trim().parse().ok()?,
                count: count.trim().parse().ok()?,
            })
        };
        let plain = text.to_lowercase().replace("of", "/").replace(':', "/");
        let shard = plain
            .split_once('/')
            .and_then(parse)
            .filter(|shard| (1..=shard.count).contains(&shard.index));
        shard.with_context(|| format!("`{text}` is not I/N with I from 1 to N, such as 1/4"))
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

/// `3%` or `3` as 0.03. A bare number below 1 could be meant either way, and is refused.
pub fn parse_percent(text: &str) -> Result<f64> {
    let plain = text
        .to_lowercase()
        .replace("percent", "%")
        .replace('％', "%");
    let number = plain
        .trim()
        .trim_start_matches('±')
        .trim_end_matches('%')
        .trim();
    // A comma before three digits may group thousands, so it is not taken as a decimal point.
    let digits = match number.split_once(',') {
        Some((whole, fraction)) if fraction.len() != 3 => format!("{whole}.{fraction}"),
        _ => number.to_owned(),
    };
    let percent = digits
        .parse::<f64>()
        .ok()
        .filter(|percent| percent.is_finite() && *percent > 0.0);
    let percent =
        percent.with_context(|| format!("`{text}` is not a percentage above 0, such as 3%"))?;
    ensure!(
        percent >= 1.0 || plain.contains('%'),
        "`{text}` is ambiguous; write {digits}% or {}%",
        (percent * 1e4).round() / 100.0
    );
    Ok(percent / 100.0)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn percentages_need_no_guessing() {
        assert_eq!(
            (
                parse_percent("3%").unwrap(),
                parse_percent("3").unwrap(),
                parse_percent("0.5%").unwrap()
            ),
            (0.03, 0.03, 0.005)
        );
        assert_eq!(
            parse_percent("0.02").unwrap_err().to_string(),
            "`0.02` is ambiguous; write 0.02% or 2%"
        );
    }

    #[test]
    fn percentages_and_shards_may_be_spelt_in_several_ways() {
        for text in ["2.5%", "2,5 %", "±2.5", "2.5 percent"] {
            assert_eq!(parse_percent(text).unwrap(), 0.025, "{text}");
        }
        assert!(parse_percent("1,000").is_err());
        for text in ["2/4", "2 of 4", "2:4"] {
            assert_eq!(text.parse::<Shard>().unwrap().to_string(), "2/4");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_spec_keeps_its_parts(
            name in "[a-z0-9]{1,8}",
            version in proptest::option::of("[a-z0-9./-]{1,12}"),
            mode in proptest::option::of("[a-z]{1,6}"),
        ) {
            let mut text = format!(" {}", name.to_uppercase());
            text.extend(version.iter().map(|version| format!("@{version}")));
            text.extend(mode.iter().map(|mode| format!(":{mode}")));
            let expected = RuntimeSpec { name, version, mode };
            prop_assert_eq!(text.parse::<RuntimeSpec>().unwrap(), expected);
            let with_empty_parts = format!("{text}:@");
            prop_assert!(with_empty_parts.parse::<RuntimeSpec>().is_err());
        }

        #[test]
        fn each_benchmark_has_one_shard(count in 1u32..20, place in 0usize..200) {
            let shard = |index| format!("{index}/{count}").parse::<Shard>().unwrap();
            let owners = (1..=count).filter(|index| shard(*index).owns(place));
            prop_assert_eq!(owners.count(), 1);
        }
    }
}
