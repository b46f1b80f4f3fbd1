//! Which claims a benchmark this noisy could have resolved.

use std::collections::BTreeMap;
use std::f64::consts::SQRT_2;

use tailmark_core::{Warning, WarningCode};
use tailmark_stats::t_quantile;
use tailmark_util::{ParseError, ParseResult};

use crate::RunSet;
use crate::column::Column;
use crate::compare::restart;
use crate::result::{Audit, Claim, ClaimResolution, ClaimTally, ClaimVerdict, ScoredClaim};

/// Fewer runs say so little of their noise that Student's t doubles the band.
const MIN_FOR_A_BAND: usize = 5;

/// One metric's noise, in logarithms.
struct Spread {
    key: String,
    t: f64,
    of_runs: f64,
    /// Between server starts, where runs are grouped by them.
    of_starts: f64,
    /// The standard error that is assumed in its place.
    restart_error: f64,
    between_modes: f64,
}

impl Spread {
    fn of(name: &str, noise: &RunSet, columns: &BTreeMap<String, Column>, restart_error: f64) -> ParseResult<Self> {
        let key = noise.resolve(name).filter(|key| columns.contains_key(key)).ok_or_else(|| noise.lacks(name))?;
        let column = &columns[&key];
        let logs = column.sample(f64::ln).filter(|logs| logs.mean.is_finite());
        let no_band = || format!("{} needs two runs of {key}, all above 0, to show its noise", noise.name);
        let (modes, starts) = (column.modes(), column.sample_of_units(f64::ln).filter(|_| !noise.is_ungrouped_table()));
        Ok(Self {
            of_runs: logs.and_then(|logs| logs.variance).ok_or_else(no_band)?,
            t: t_quantile(0.975, (column.values.len() - 1) as f64),
            of_starts: starts.and_then(|starts| starts.variance).unwrap_or(0.0),
            restart_error,
            between_modes: modes.last().zip(modes.first()).map_or(0.0, |(high, low)| (high.mean / low.mean).ln()),
            key,
        })
    }

    fn score(&self, claim: Claim) -> ScoredClaim {
        let runs = f64::from(claim.runs);
        // More runs of one server start don't average out the noise between starts.
        let measured = self.t * (2.0 * (self.of_runs / runs).max(self.of_starts)).sqrt();
        let of_variance = measured.hypot(t_quantile(0.975, f64::INFINITY) * self.restart_error);
        // Two single runs differ by the distance between the modes whenever they fall in different ones.
        let band = of_variance.max(self.between_modes / runs);
        // A limit may have been a bar to clear or a line not to cross, so the nearer of the two counts.
        let limit = claim.limit.unwrap_or(0.0);
        let distance = |turn: f64| (claim.change.ln_1p() - turn.max(-0.99).ln_1p()).abs();
        let size = distance(limit).min(distance(-limit));
        let score = match size {
            _ if size <= band => ClaimResolution::Inside,
            _ if size < 2.0 * band => ClaimResolution::Marginal,
            _ => ClaimResolution::Clear,
        };
        let claim = Claim { metric: self.key.clone(), ..claim };
        ScoredClaim { claim, band: band.min(700.0).exp_m1(), ratio: (band > 0.0).then(|| size / band), score }
    }
}

/// An error names the claim's line.
pub fn audit(claims: Vec<Claim>, noise: &RunSet, restart_noise: f64) -> Result<Audit, ParseError> {
    // A claim is about two settings, and so about two server starts.
    let is_assumed = !noise.spans_starts() && !noise.is_simulated() && restart_noise > 0.0;
    let restart_error = if is_assumed { SQRT_2 * restart_noise } else { 0.0 };
    let (columns, mut spreads) = (noise.columns(), BTreeMap::<_, Spread>::new());
    let score = |claim: Claim| {
        if !spreads.contains_key(&claim.metric) {
            let spread = Spread::of(&claim.metric, noise, &columns, restart_error);
            spreads.insert(claim.metric.clone(), spread.map_err(|why| ParseError::at(claim.line, why))?);
        }
        Ok(spreads[&claim.metric].score(claim))
    };
    let claims = claims.into_iter().map(score).collect::<Result<Vec<_>, ParseError>>()?;
    let tally = |conclusion| {
        let of_kind = || claims.iter().filter(|scored| scored.claim.conclusion == conclusion);
        let unresolved = of_kind().filter(|it| it.score == ClaimResolution::Inside).count();
        ClaimTally { claims: of_kind().count(), unresolved }
    };
    let runs = noise.runs().count();
    let thin = format!("the noise is estimated from only {runs} runs, so the bands are wide; measure ten or more");
    let thin = (runs < MIN_FOR_A_BAND).then(|| Warning::new(WarningCode::ThinBaseline, thin));
    let still = "a metric has no variance, so any change counts as clear; rounded values would hide its noise";
    let still = claims.iter().any(|it| it.ratio.is_none()).then(|| Warning::new(WarningCode::NoVariance, still));
    let assumed = is_assumed.then(|| restart::assumption(restart_noise));
    let varied = "each run had different traffic, which widens the bands; for claims made on one trace, measure the noise \
         with --same-trace";
    let varied = noise.varies_traffic().then(|| Warning::new(WarningCode::DifferentTrace, varied));
    Ok(Audit {
        passes: tally(ClaimVerdict::Pass),
        failures: tally(ClaimVerdict::Fail),
        others: tally(ClaimVerdict::Other),
        warnings: thin.into_iter().chain(still).chain(assumed).chain(varied).chain(noise.caveats()).collect(),
        claims,
    })
}
