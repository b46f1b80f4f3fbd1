//! Whether two shares differ.

use statrs::function::factorial::ln_binomial;

/// Fisher's exact two-sided p-value, for `(hits, size)` in each sample.
pub fn fisher(before: (u64, u64), after: (u64, u64)) -> f64 {
    let (hits, size) = (before.0 + after.0, before.1 + after.1);
    let chance = |own| (ln_binomial(before.1, own) + ln_binomial(after.1, hits - own) - ln_binomial(size, hits)).exp();
    let seen = chance(before.0) * (1.0 + 1e-7);
    (hits.saturating_sub(after.1)..=hits.min(before.1)).map(chance).filter(|one| *one <= seen).sum::<f64>().min(1.0)
}
