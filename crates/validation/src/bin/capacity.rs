//! Prints the capacity table of docs/validation.md.

use std::ops::Range;
use std::process::ExitCode;

use rayon::prelude::*;
use tailmark_analysis::result::capacity::{CapacityResult, SearchConfig};
use tailmark_analysis::result::{LoadAxis, OverallVerdict};
use tailmark_validation::capacity::{Score, Server, servers, share_judged};

const USAGE: &str = "usage: capacity known|random FIRST SERVERS [SEARCHES [TRUTH]]
Searches each of SERVERS servers from number FIRST on, SEARCHES (100) times, and scores that against runs of TRUTH
(400000) requests. A faster copy of each server is searched a quarter as often, and the fixed recipe runs a tenth as often.";
/// The faster server's capacity over the other's: under this many requests a second, and from there on.
const SPEEDUPS: (f64, [f64; 2]) = (2.0, [1.12, 1.1]);
const COLUMNS: &str = "| Server | Truth | Over 1% above | Median | Covered | Minutes | Fixed recipe | Found | False |";

fn main() -> ExitCode {
    let number = |place, default: Option<u64>| std::env::args().nth(place).map_or(default, |text| text.parse().ok());
    let numbers = [number(2, None), number(3, None), number(4, Some(100)), number(5, Some(400_000))];
    let kind = std::env::args().nth(1);
    let (Some(kind @ ("known" | "random")), [Some(first), Some(count), Some(searches @ 10..), Some(requests @ 1000..)]) =
        (kind.as_deref(), numbers)
    else {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    };
    println!("{COLUMNS}");
    let server =
        |key: u64| if kind == "known" { servers().into_iter().nth(key as usize) } else { Some(Server::random(key)) };
    (first..first.saturating_add(count)).map_while(server).for_each(|server| row(&server, searches, requests as f64));
    ExitCode::SUCCESS
}

fn row(server: &Server, count: u64, requests: f64) {
    let (truth, recipe) = (server.truth(requests), SearchConfig::default_for(LoadAxis::Rate));
    let search = |server: &Server, recipe, seeds: Range<u64>| -> Vec<CapacityResult> {
        seeds.into_par_iter().map(|seed| server.search(recipe, seed)).collect()
    };
    let own = search(server, recipe, 0..count);
    let faster = Server { speedup: SPEEDUPS.1[usize::from(truth >= SPEEDUPS.0)], ..server.clone() };
    let faster = search(&faster, recipe, count..count + count / 4);
    let fixed = Score::of(&search(server, SearchConfig::fixed_for(LoadAxis::Rate), 0..count / 10), truth);

    let Score { above, median_error, coverage, mean_minutes } = Score::of(&own, truth);
    let (first, second) = own.split_at(own.len() / 2);
    let found = share_judged(&own, &faster, &[OverallVerdict::Better]);
    let wrong = share_judged(first, second, &[OverallVerdict::Better, OverallVerdict::Worse]);
    let [above, median, coverage, found, wrong] = [above, median_error, coverage, found, wrong].map(|it| 100.0 * it);
    println!(
        "| {} | {truth:.2} | {above:.0}% | {median:+.1}% | {coverage:.0}% | {mean_minutes:.0} | {:.0} | {found:.0}% | {wrong:.1}% |",
        server.name, fixed.mean_minutes
    );
    // For pooling over servers, and for a closer look.
    eprintln!("{server:?}; the fixed recipe: {fixed:?}");
    for (search, it) in own.iter().filter_map(|search| Some((search, search.capacity.as_ref()?))) {
        let shares = [Some(it.rate), it.estimate, it.low, it.high].map(|load| load.unwrap_or(f64::NAN) / truth);
        eprintln!("{shares:.4?} of the truth in {:.0} s", search.load_time().secs());
    }
}
