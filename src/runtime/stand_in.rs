//! Which releases may stand in for one that cannot be had, and in what order.

use std::cmp::Reverse;

use crate::model::{
    date::{Date, days_between},
    pin::Release,
};

/// A release that came out longer than this after the date says too little about that date. Some
/// runtimes stay on one release line for years.
const MAX_DAYS_LATER: i64 = 90;

/// How well a release stands in. The best comes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    /// Another patch of the same release. Of two that are equally near, the earlier wins.
    Patch {
        distance: u64,
        is_later: bool,
    },
    EarlierMinor,
    LaterMinor,
    EarlierMajor,
}

fn rank(release: &Release, wanted: &Release, date: Date) -> Option<Rank> {
    let is_later = release.version > wanted.version;
    let existed = release.published <= date;
    let is_timely = days_between(date, release.published) <= MAX_DAYS_LATER;
    let same_major = release.version.same_major(&wanted.version);
    match release.version.patch_distance(&wanted.version) {
        Some(distance) => is_timely.then_some(Rank::Patch { distance, is_later }),
        None if is_later => (same_major && is_timely).then_some(Rank::LaterMinor),
        None if same_major => existed.then_some(Rank::EarlierMinor),
        None => existed.then_some(Rank::EarlierMajor),
    }
}

/// `wanted`, followed by the releases that may stand in for it on `date`, best first.
pub fn with_stand_ins(wanted: &Release, releases: &[Release], date: Date) -> Vec<Release> {
    let mut ranked: Vec<(Rank, &Release)> = releases
        .iter()
        .filter(|release| release.version != wanted.version)
        .filter_map(|release| Some((rank(release, wanted, date)?, release)))
        .collect();
    ranked.sort_by(|(rank, release), (other_rank, other)| {
        let nearer_first = match rank {
            Rank::LaterMinor => release.version.cmp(&other.version),
            _ => Reverse(&release.version).cmp(&Reverse(&other.version)),
        };
        rank.cmp(other_rank).then(nearer_first)
    });
    let stand_ins = ranked.into_iter().map(|(_, release)| release);
    std::iter::once(wanted).chain(stand_ins).cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{pin::DateBasis, version::Version};

    /// The order for the first of these releases, each a version and a day of 2026, on 23 June.
    fn order(releases: &[(&str, &str)]) -> Vec<String> {
        let release = |(version, day): &(&str, &str)| Release {
            version: Version::new(version),
            tag: String::new(),
            published: format!("2026-{day}").parse().unwrap(),
            basis: DateBasis::Upstream,
        };
        let releases: Vec<Release> = releases.iter().map(release).collect();
        with_stand_ins(&releases[0], &releases, "2026-06-23".parse().unwrap())
            .iter()
            .map(|release| release.version.to_string())
            .collect()
    }

    #[test]
    fn a_later_patch_beats_an_earlier_major() {
        let releases = [
            ("46.0.0", "06-22"),
            ("44.0.0", "04-20"),
            ("45.0.0", "05-20"),
            ("45.0.3", "06-24"),
            ("46.0.1", "06-24"),
            ("47.0.0", "07-20"),
        ];
        assert_eq!(order(&releases), ["46.0.0", "46.0.1", "45.0.0", "44.0.0"]);
    }

    #[test]
    fn patches_go_by_distance_and_then_minors_of_the_same_major() {
        let releases = [
            ("24.2.2", "06-20"),
            ("23.9.0", "01-10"),
            ("24.0.0", "04-01"),
            ("24.1.0", "05-01"),
            ("24.2.0", "06-01"),
            ("24.2.1", "06-10"),
            ("24.2.3", "06-25"),
            ("24.3.0", "07-01"),
            ("24.4.0", "08-01"),
        ];
        assert_eq!(
            order(&releases).join(" "),
            "24.2.2 24.2.1 24.2.3 24.2.0 24.1.0 24.0.0 24.3.0 24.4.0 23.9.0"
        );
    }

    #[test]
    fn a_patch_from_long_after_the_date_does_not_stand_in() {
        let releases = [
            ("1.0.35", "05-01"),
            ("1.0.36", "09-21"),
            ("1.0.37", "09-22"),
        ];
        assert_eq!(order(&releases), ["1.0.35", "1.0.36"]);
    }
}
