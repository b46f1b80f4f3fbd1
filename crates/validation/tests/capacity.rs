//! The search's targets, on a few seeded searches.

use tailmark_analysis::result::LoadAxis;
use tailmark_analysis::result::capacity::SearchConfig;
use tailmark_validation::capacity::{Found, Server, servers};

const SEARCHES: u64 = 9;

#[test]
fn searches_end_just_under_the_truth_in_less_time_than_the_plain_recipe() {
    let (server, recipe) = (&servers()[0], SearchConfig::default_for(LoadAxis::Rate));
    let truth = server.truth(30_000.0);
    let mut own: Vec<_> = (0..SEARCHES).map(|seed| Found::from(&server.search(recipe, seed, ""))).collect();
    own.sort_by(|a, b| a.rate.total_cmp(&b.rate));
    // So few searches, and so short a run for the truth, pin the median only to a few per cent.
    assert!(own[own.len() - 2].rate <= truth && own[own.len() / 2].rate > 0.87 * truth, "{truth}: {own:?}");
    let time = |found: Found| found.load_time.secs();
    let plain = |growth| (0..SEARCHES).map(|seed| time(server.plain(recipe, growth, seed))).sum::<f64>();
    let own: f64 = own.into_iter().map(time).sum();
    assert!(own < plain(1.25) && own < plain(1.1) * 2.0 / 3.0, "{own}");
}

#[test]
fn a_large_batch_of_mixed_lengths_is_found_within_a_fifth() {
    // A run of 6,000 s holds 22 req/s.
    let found = Found::from(&servers()[6].search(SearchConfig::default_for(LoadAxis::Rate), 0, ""));
    assert!((0.8 * 22.0..22.0).contains(&found.rate), "{found:?}");
}

#[test]
fn a_random_server_is_found_within_a_fifth() {
    let server = Server::random(0);
    let (truth, found) =
        (server.truth(20_000.0), Found::from(&server.search(SearchConfig::default_for(LoadAxis::Rate), 0, "")));
    assert!((0.8 * truth..truth).contains(&found.rate), "{server:?} holds {truth}: {found:?}");
}
