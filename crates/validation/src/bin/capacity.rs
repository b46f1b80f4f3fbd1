//! Prints the figures of docs/capacity.md.

use std::ops::Range;
use std::process::ExitCode;

use rayon::prelude::*;
use tailmark_analysis::capacity::compare;
use tailmark_analysis::result::capacity::{CapacityResult, SearchConfig};
use tailmark_analysis::result::{LoadAxis, OverallVerdict};
use tailmark_core::Nanos;
use tailmark_stats::Sorted;
use tailmark_validation::capacity::{Found, Server, servers};

const USAGE: &str = "usage: capacity known|plain|random [COUNT [FIRST]]
  known   COUNT searches of each known server, with the usual windows and with short ones
  plain   the plain recipe on the same servers
  random  COUNT random servers, and a few searches of each
COUNT is 100 unless given. FIRST is the first seed, or the first random server.";
const REQUESTS_OF_TRUTH: f64 = 300_000.0;
const REQUESTS_OF_RANDOM_TRUTH: f64 = 60_000.0;
const SEARCHES_OF_RANDOM: u64 = 2;
const PLAIN_GROWTHS: [f64; 2] = [1.25, 1.1];

fn main() -> ExitCode {
    let number =
        |place, usual| std::env::args().nth(place).map_or(Ok(usual), |text| text.parse::<u32>().map(u64::from));
    match (std::env::args().nth(1).as_deref(), number(2, 100), number(3, 0)) {
        (Some("known"), Ok(count @ 2..), Ok(first)) => known(first..first + count),
        (Some("plain"), Ok(count @ 1..), Ok(first)) => plain(first..first + count),
        (Some("random"), Ok(count @ 1..), Ok(first)) => random(first..first + count),
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    }
    ExitCode::SUCCESS
}

fn known(seeds: Range<u64>) {
    let usual = SearchConfig::default_for(LoadAxis::Rate);
    let short = SearchConfig { search_window: Nanos::from_secs(20), confirm_window: Nanos::from_secs(60), ..usual };
    println!("| Server | Windows | {COLUMNS} | Pairs called different |");
    for server in servers() {
        let truth = server.truth(REQUESTS_OF_TRUTH);
        for (name, recipe) in [("usual", usual), ("20 s, 60 s", short)] {
            let searches: Vec<_> = seeds.clone().into_par_iter().map(|seed| server.search(recipe, seed, "")).collect();
            let figures = figures(searches.iter().map(|search| (search.into(), truth)));
            println!("| {} | {name} | {figures} | {:.1}% |", title(&server, truth), 100.0 * false_verdicts(&searches));
        }
    }
}

fn plain(seeds: Range<u64>) {
    println!("| Server | Growth | {COLUMNS} |");
    for server in servers() {
        let truth = server.truth(REQUESTS_OF_TRUTH);
        for growth in PLAIN_GROWTHS {
            let search = |seed| (server.plain(SearchConfig::default_for(LoadAxis::Rate), growth, seed), truth);
            let found: Vec<_> = seeds.clone().into_par_iter().map(search).collect();
            println!("| {} | ×{growth} | {} |", title(&server, truth), figures(found));
        }
    }
}

fn random(keys: Range<u64>) {
    let searches = |key: u64| {
        let server = Server::random(key);
        let truth = server.truth(REQUESTS_OF_RANDOM_TRUTH);
        let search = |at| {
            Found::from(&server.search(SearchConfig::default_for(LoadAxis::Rate), key * SEARCHES_OF_RANDOM + at, ""))
        };
        let found: Vec<_> = (0..SEARCHES_OF_RANDOM).map(|at| (search(at), truth)).collect();
        let Server { settings, lengths, arrivals, .. } = &server;
        eprintln!("{}; {settings}; {lengths}; {arrivals} | {}", title(&server, truth), figures(found.clone()));
        found
    };
    let found: Vec<_> = keys.into_par_iter().flat_map_iter(searches).collect();
    println!("| Searches | {COLUMNS} |\n| {} | {} |", found.len(), figures(found));
}

fn title(server: &Server, truth: f64) -> String {
    format!("{}; `{}`; {truth:.2} req/s", server.name, server.slo)
}

/// The share of all pairs of searches of one server that `compare` calls better or worse.
fn false_verdicts(searches: &[CapacityResult]) -> f64 {
    let pairs = || searches.iter().enumerate().flat_map(|(at, a)| searches[at + 1..].iter().map(move |b| (a, b)));
    let differs = |(a, b): &(&CapacityResult, &CapacityResult)| {
        compare(("", a), ("", b), 0.02, 0.0, &[]).outcome != OverallVerdict::Inconclusive
    };
    pairs().filter(differs).count() as f64 / pairs().count() as f64
}

const COLUMNS: &str = "Above the truth | Median | Worst | Mean load time";

/// Each search comes with its truth.
fn figures(searches: impl IntoIterator<Item = (Found, f64)>) -> String {
    let (errors, secs): (Vec<_>, Vec<_>) =
        searches.into_iter().map(|(found, truth)| (100.0 * (found.rate / truth - 1.0), found.load_time.secs())).unzip();
    let count = errors.len() as f64;
    let above = 100.0 * errors.iter().filter(|error| **error > 0.0).count() as f64 / count;
    let [median, worst] = Sorted::new(errors).map_or([f64::NAN; 2], |errors| [0.5, 0.0].map(|it| errors.quantile(it)));
    format!("{above:.0}% | {median:+.1}% | {worst:+.1}% | {:.0} min", secs.iter().sum::<f64>() / 60.0 / count)
}
