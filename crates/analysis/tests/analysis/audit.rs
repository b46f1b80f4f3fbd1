use tailmark_analysis::audit;
use tailmark_analysis::result::{Claim, ClaimResolution, ClaimTally, ClaimVerdict};

use super::run_sets::*;

pub fn claim(change: f64, conclusion: ClaimVerdict) -> Claim {
    let (name, concluded) = (String::new(), String::new());
    Claim { line: 2, name, metric: "ttft_p95".into(), change, limit: None, runs: 1, concluded, conclusion }
}

#[test]
fn claims_are_scored_against_the_band_and_tallied() {
    let claims = [
        (-0.15, ClaimVerdict::Pass),
        (0.1, ClaimVerdict::Fail),
        (0.35, ClaimVerdict::Fail),
        (-0.6, ClaimVerdict::Pass),
    ];
    let audit =
        audit(claims.map(|(change, conclusion)| claim(change, conclusion)).into(), &p95(&TWO_MODES), 0.03).unwrap();
    let scores: Vec<_> = audit.claims.iter().map(|scored| scored.score).collect();
    assert_eq!(
        scores,
        [ClaimResolution::Inside, ClaimResolution::Inside, ClaimResolution::Marginal, ClaimResolution::Clear]
    );
    assert_eq!([audit.passes, audit.failures], [ClaimTally { claims: 2, unresolved: 1 }; 2]);
}

#[test]
fn more_runs_narrow_the_band_and_a_limit_moves_it() {
    let score = |claim: Claim| audit(vec![claim], &p95(&around(100.0)), 0.03).unwrap().claims[0].score;
    assert_eq!(score(claim(0.025, ClaimVerdict::Fail)), ClaimResolution::Inside);
    assert_eq!(score(Claim { runs: 9, ..claim(0.025, ClaimVerdict::Fail) }), ClaimResolution::Clear);
    for change in [0.12, -0.105] {
        assert_eq!(score(Claim { limit: Some(0.1), ..claim(change, ClaimVerdict::Fail) }), ClaimResolution::Inside);
    }
}

#[test]
fn a_metric_without_runs_to_show_its_noise_is_an_error_that_names_its_line() {
    for run_set in [p95(&[1.0]), p95(&[0.0, 1.0]), table(&[("e2e_p95_ms", &[1.0, 2.0])])] {
        assert!(audit(vec![claim(0.1, ClaimVerdict::Pass)], &run_set, 0.03).is_err_and(|error| error.line == Some(2)));
    }
}
