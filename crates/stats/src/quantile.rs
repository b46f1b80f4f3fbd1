//! Percentiles of a sample.

/// Values in rising order, at least one. Infinite ones may be among them.
pub struct Sorted(Vec<f64>);

impl Sorted {
    pub fn new(mut values: Vec<f64>) -> Option<Self> {
        values.sort_unstable_by(f64::total_cmp);
        (!values.is_empty()).then_some(Self(values))
    }

    /// Of one part or more. Quicker than sorting them afresh.
    pub fn merged(parts: &[Self]) -> Self {
        let mut values: Vec<f64> = parts.iter().flat_map(Self::values).copied().collect();
        values.sort_by(f64::total_cmp);
        Self(values)
    }

    pub fn values(&self) -> &[f64] {
        &self.0
    }

    /// For `level` from 0 to 1, interpolated linearly as NumPy does by default.
    pub fn quantile(&self, level: f64) -> f64 {
        interpolate(level, self.0.len() as u64, |rank| self.0[rank as usize])
    }

    pub fn mean(&self) -> f64 {
        self.0.iter().sum::<f64>() / self.0.len() as f64
    }

    pub fn max(&self) -> f64 {
        self.0[self.0.len() - 1]
    }
}

/// `None` for no values.
pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    Sorted::new(values.into_iter().collect()).map(|sorted| sorted.quantile(0.5))
}

/// The fewest independent values that have, 95 times in 100, one beyond the true quantile at `level`.
pub fn samples_to_bound(level: f64) -> u64 {
    (0.05_f64.ln() / level.max(1.0 - level).ln()).ceil() as u64
}

pub(crate) fn interpolate(level: f64, count: u64, value_at: impl Fn(u64) -> f64) -> f64 {
    let position = level * (count - 1) as f64;
    // A position that rounding moved off a whole number must not reach for an infinite neighbour.
    let position = if (position - position.round()).abs() < 1e-9 { position.round() } else { position };
    let (below, above) = (value_at(position.floor() as u64), value_at(position.ceil() as u64));
    if below == above { below } else { below + (above - below) * position.fract() }
}
