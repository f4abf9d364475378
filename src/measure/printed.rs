//! Reading a time that a program prints in its own words.

use anyhow::Result;

use crate::{
    manifest::text::Pattern,
    model::record::{Failure, Status},
    sys::process::{Spool, Stream},
};

/// How much of each stream is searched whole. Of a longer one only the end is.
pub const MAX_SEARCHED_BYTES: u64 = 64 << 20;

/// A number as it was printed.
#[derive(Debug, PartialEq)]
pub struct Printed {
    pub value: f64,
    /// The value of its last digit.
    pub tick: f64,
}

/// The text that the pattern catches in its last match.
pub fn last_match(
    pattern: &Pattern,
    stream: &Stream,
    spool: Option<&Spool>,
) -> Result<Option<String>> {
    let search = |text: &str| {
        let found = pattern.regex.captures_iter(text).last()?;
        Some(found.get(1)?.as_str().trim().to_owned())
    };
    Ok(match (stream.resumes_at, spool) {
        (None, _) => search(&stream.text),
        (Some(_), Some(spool)) if stream.total_bytes <= spool.max_bytes => {
            search(&String::from_utf8_lossy(&fs_err::read(&spool.path)?))
        }
        // The first line of the end has lost its start.
        (Some(end), _) => stream.text[end..]
            .split_once('\n')
            .and_then(|(_, lines)| search(lines)),
    })
}

pub fn parse(text: &str) -> Result<Printed, Failure> {
    let Some(value) = text
        .parse::<f64>()
        .ok()
        .filter(|time| (0.0..1e24).contains(time))
    else {
        let message =
            format!("the pattern caught `{text}`, which is not a plain number such as 1234.5");
        return Err(Failure::new(Status::WrongOutput, message));
    };
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let digits = mantissa.bytes().filter(u8::is_ascii_digit);
    if digits.skip_while(|digit| *digit == b'0').count() < 2 || value < 1e-12 {
        let message =
            format!("it printed `{text}`, which has too few digits to compare; time more work");
        return Err(Failure::new(Status::BelowResolution, message));
    }
    let decimals = mantissa
        .split_once('.')
        .map_or(0, |(_, decimals)| decimals.len());
    let exponent: f64 = exponent.parse().unwrap_or(0.0);
    Ok(Printed {
        value,
        tick: 10f64.powf(exponent - decimals as f64),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tick_is_the_value_of_the_last_digit() {
        for (text, tick) in [
            ("11", 1.0),
            ("1200", 1.0),
            ("12.50", 0.01),
            ("1.25e3", 10.0),
        ] {
            assert!(
                (parse(text).unwrap().tick / tick - 1.0).abs() < 1e-9,
                "{text}"
            );
        }
    }
}
