//! Where the image's labels go, so that none covers another. All lengths are in pixels.

pub const LABEL_HEIGHT: f64 = 16.0;
/// A generous guess at the width of a letter.
pub const LETTER_WIDTH: f64 = 7.2;
/// Between a label and the line that it names.
const GAP: f64 = 6.0;

/// Moves heights apart as little as keeps labels from overlapping, and keeps them above `floor`.
pub fn spread(heights: &mut [&mut f64], floor: f64) {
    heights.sort_by(|a, b| a.total_cmp(b));
    let mut least = 0.0;
    for height in heights.iter_mut() {
        **height = height.max(least);
        least = **height + LABEL_HEIGHT;
    }
    let mut most = floor;
    for height in heights.iter_mut().rev() {
        **height = height.min(most);
        most = **height - LABEL_HEIGHT;
    }
}

/// The centre of a label that is right of `spot`, or else left of it, if it covers none of the
/// `taken` points there and stays within `width`. It then takes its own room.
pub fn beside(
    spot: [f64; 2],
    text: &str,
    width: f64,
    taken: &mut Vec<[f64; 2]>,
) -> Option<[f64; 2]> {
    let [x, y] = spot;
    let half = 0.45 * LETTER_WIDTH * text.chars().count() as f64;
    let is_free = |centre: &f64| {
        let covers = |point: &[f64; 2]| {
            (point[0] - centre).abs() <= half && (point[1] - y).abs() < 0.6 * LABEL_HEIGHT
        };
        (half..=width - half).contains(centre) && !taken.iter().any(covers)
    };
    let centre = [x + GAP + half, x - GAP - half].into_iter().find(is_free)?;
    for corner in [-half, 0.0, half] {
        taken.extend([-GAP, GAP].map(|down| [centre + corner, y + down]));
    }
    Some([centre, y])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_keep_their_order_and_stay_inside() {
        let mut heights = [99.0, 10.0, 95.0, 12.0];
        spread(&mut heights.each_mut(), 100.0);
        assert_eq!(heights, [100.0, 10.0, 84.0, 26.0]);
    }

    #[test]
    fn a_label_takes_the_free_side_or_is_left_out() {
        let mut taken = vec![[125.0, 50.0]];
        let mut place = || beside([100.0, 50.0], "16.0.0", 630.0, &mut taken);
        assert!(place().is_some_and(|[x, _]| x < 100.0));
        assert_eq!(place(), None);
    }
}
