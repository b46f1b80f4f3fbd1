//! A series of any length in a few points, for a sparkline.

/// Even, so that points merge in pairs.
const MAX_POINTS: usize = 48;

/// When it is full, each two points become one, so it always spans all that was pushed.
#[derive(Default)]
pub(super) struct History {
    points: Vec<f64>,
    /// A point is the mean of two to this power of values.
    merges: u32,
    /// The sum and the number of the values that make no whole point yet.
    open: (f64, u64),
    last: f64,
}

impl History {
    /// `None` repeats the last value, so that the histories of one view keep one time axis.
    pub fn push(&mut self, value: Option<f64>) {
        self.last = value.unwrap_or(self.last);
        self.open = (self.open.0 + self.last, self.open.1 + 1);
        if self.open.1 == 1 << self.merges {
            let (sum, count) = std::mem::take(&mut self.open);
            self.points.push(sum / count as f64);
        }
        if self.points.len() == MAX_POINTS {
            self.points = self.points.chunks(2).map(|pair| pair[0].midpoint(pair[1])).collect();
            self.merges += 1;
        }
    }

    pub fn points(&self) -> Vec<f64> {
        let (sum, count) = self.open;
        self.points.iter().copied().chain((count > 0).then(|| sum / count as f64)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_series_keeps_its_shape_in_a_few_points() {
        let mut history = History::default();
        (0..100_000).for_each(|at| history.push(Some(if at < 50_000 { 1.0 } else { 3.0 })));
        let points = history.points();
        assert!((MAX_POINTS / 2..=MAX_POINTS).contains(&points.len()) && points.is_sorted());
        assert_eq!(points.iter().filter(|point| **point == 1.0).count(), points.len() / 2);
        assert_eq!(points.last(), Some(&3.0));
    }
}
