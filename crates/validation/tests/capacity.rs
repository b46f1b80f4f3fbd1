//! The search's targets, on a few seeded searches. So few, and so short a run for the truth, pin each only roughly.

use tailmark_analysis::result::capacity::{CapacityResult, SearchConfig};
use tailmark_analysis::result::{LoadAxis, OverallVerdict};
use tailmark_validation::capacity::{Score, Server, servers, share_judged};

fn searches(server: &Server, recipe: fn(LoadAxis) -> SearchConfig, seeds: std::ops::Range<u64>) -> Vec<CapacityResult> {
    seeds.map(|seed| server.search(recipe(LoadAxis::Rate), seed)).collect()
}

#[test]
fn searches_end_just_under_the_truth_in_half_the_time_and_find_a_tenth_more() {
    let server = &servers()[0];
    let (truth, own) = (server.truth(60_000.0), searches(server, SearchConfig::default_for, 0..8));
    let (score, fixed) = (Score::of(&own, truth), Score::of(&searches(server, SearchConfig::fixed_for, 0..3), truth));
    assert!(score.above <= 0.125 && score.median_error > -0.05 && score.coverage >= 0.75, "{truth}: {score:?}");
    assert!(score.mean_minutes < fixed.mean_minutes / 2.0 && fixed.above == 0.0, "{score:?} {fixed:?}");
    let faster = searches(&Server { speedup: 1.1, ..server.clone() }, SearchConfig::default_for, 8..10);
    assert!(share_judged(&own, &faster, &[OverallVerdict::Better]) >= 0.8);
    assert!(share_judged(&own[..4], &own[4..], &[OverallVerdict::Better, OverallVerdict::Worse]) <= 0.125);
}

#[test]
fn a_cliff_and_a_slow_queue_do_not_fool_the_estimate() {
    for server in [&servers()[2], &servers()[4]] {
        let score = Score::of(&searches(server, SearchConfig::default_for, 0..3), server.truth(60_000.0));
        assert!(score.above == 0.0 && score.median_error > -0.08, "{}: {score:?}", server.name);
    }
}

#[test]
fn a_large_batch_of_mixed_lengths_is_found_within_a_tenth() {
    // A run of 6,000 s holds 22 req/s.
    let score = Score::of(&searches(&servers()[6], SearchConfig::default_for, 0..1), 22.0);
    assert!(score.above == 0.0 && score.median_error > -0.1, "{score:?}");
}

#[test]
fn a_random_server_is_found_within_a_fifth() {
    let server = Server::random(0);
    let score = Score::of(&searches(&server, SearchConfig::default_for, 0..1), server.truth(20_000.0));
    assert!(score.above == 0.0 && score.median_error > -0.2, "{server:?}: {score:?}");
}

#[test]
fn lucky_windows_without_a_rare_long_reply_do_not_set_the_rate() {
    // Runs of 12 hours hold 3 req/s, and runs of 6 hours miss at 3.44.
    let score = Score::of(&searches(&servers()[7], SearchConfig::default_for, 0..4), 3.3);
    assert!(score.above <= 0.25 && score.coverage >= 0.75 && score.median_error > -0.5, "{score:?}");
}
