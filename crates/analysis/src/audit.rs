//! Which claims a benchmark this noisy could have resolved.

use tailmark_record::metric::{self, Better};
use tailmark_record::{Audit, Claim, ClaimTally, Conclusion, Score, ScoredClaim, Warning, WarningCode};
use tailmark_stats::t_quantile;

use crate::Side;
use crate::noise::modes_of;

/// Fewer runs say so little of their noise that Student's t doubles the band.
const FEWEST_FOR_A_BAND: usize = 5;

/// An error names the claim's line.
pub fn audit(claims: Vec<Claim>, noise: &Side) -> Result<Audit, String> {
    let columns = noise.columns();
    let score = |mut claim: Claim| {
        let at_line = |problem: String| format!("line {}: {problem}", claim.line);
        let key = noise.resolve(&claim.metric).filter(|key| columns.contains_key(key));
        let key = key.ok_or_else(|| at_line(noise.lacks(&claim.metric)))?;
        let (column, runs) = (&columns[&key], f64::from(claim.runs));
        let no_band = || at_line(format!("{} needs two runs of {key}, all above 0, to show its noise", noise.name));
        let logs = column.sample(f64::ln).filter(|logs| logs.mean.is_finite()).ok_or_else(no_band)?;
        // More runs in one sitting don't average out the luck between sittings.
        let of_sittings = column.sample_of_units(f64::ln).and_then(|sittings| sittings.variance).unwrap_or(0.0);
        let variance = (logs.variance.ok_or_else(no_band)? / runs).max(of_sittings);
        let of_spread = t_quantile(0.975, (logs.n - 1) as f64) * (2.0 * variance).sqrt();
        // Two single runs differ by the distance between the modes whenever they fall in different ones.
        let modes = modes_of(column);
        let of_modes = modes.last().zip(modes.first()).map_or(0.0, |(high, low)| (high.mean / low.mean).ln() / runs);
        let band = of_spread.max(of_modes);
        let worse_way = if metric::direction(&key) == Some(Better::Higher) { -1.0 } else { 1.0 };
        let turning_point = (worse_way * claim.limit.unwrap_or(0.0)).max(-0.99).ln_1p();
        let size = (claim.change.ln_1p() - turning_point).abs();
        let score = match size {
            _ if size <= band => Score::Inside,
            _ if size < 2.0 * band => Score::Marginal,
            _ => Score::Clear,
        };
        claim.metric = key;
        Ok(ScoredClaim { claim, band: band.min(700.0).exp_m1(), ratio: (band > 0.0).then(|| size / band), score })
    };
    let claims = claims.into_iter().map(score).collect::<Result<Vec<_>, String>>()?;
    let tally = |conclusion| {
        let of_kind = || claims.iter().filter(|scored| scored.claim.conclusion == conclusion);
        ClaimTally { claims: of_kind().count(), unresolved: of_kind().filter(|it| it.score == Score::Inside).count() }
    };
    let runs = noise.counted().count();
    let thin =
        format!("the noise is known from only {runs} runs, which makes the bands wide; ten or more would narrow them");
    let thin = (runs < FEWEST_FOR_A_BAND).then(|| Warning::new(WarningCode::ThinBaseline, thin));
    let still = claims.iter().any(|scored| scored.ratio.is_none()).then(|| {
        Warning::new(
            WarningCode::NoVariance,
            "a metric does not vary at all, so any change clears it; if it was rounded, its noise is hidden",
        )
    });
    Ok(Audit {
        passes: tally(Conclusion::Pass),
        failures: tally(Conclusion::Fail),
        others: tally(Conclusion::Other),
        warnings: thin.into_iter().chain(still).chain(noise.caveats()).collect(),
        claims,
    })
}
