//! The warnings of several runs, one for each code.

use tailmark_core::metric::{self, Latency, Stat};
use tailmark_core::{Warning, WarningCode};

use crate::result::Run;

/// The worst warning of each kind among numbered runs, with the numbers of all that have that kind, its own first.
pub fn worst_warnings<'a>(runs: impl IntoIterator<Item = (usize, &'a Run)>) -> Vec<(&'a Warning, Vec<usize>)> {
    let mut kinds: Vec<(&Warning, Option<f64>, Vec<usize>)> = Vec::new();
    for (number, run) in runs {
        for warning in &run.warnings {
            let severity = severity(warning, run);
            match kinds.iter_mut().find(|(known, ..)| known.code == warning.code) {
                Some((worst, highest, numbers)) if severity > *highest => {
                    (*worst, *highest) = (warning, severity);
                    numbers.insert(0, number);
                }
                Some((.., numbers)) => numbers.push(number),
                None => kinds.push((warning, severity, vec![number])),
            }
        }
    }
    kinds.into_iter().map(|(worst, _, numbers)| (worst, numbers)).collect()
}

/// Orders warnings of one kind, by a metric of the run or else by their own magnitude. `None` where neither says.
fn severity(warning: &Warning, run: &Run) -> Option<f64> {
    use WarningCode::*;
    let get = |key: &str| run.metrics.get(key);
    let delivered = || Some(get(metric::OUTPUT_TOKENS)? / get(metric::ASKED_OUTPUT_TOKENS)?);
    match warning.code {
        Errors | ClientResources => get(metric::ERROR_RATE),
        Partial => get(metric::UNFINISHED),
        ClientLag | ClientOverloaded => get(metric::LAG_P99),
        ClientCpu => run.client.map(|client| client.busiest_thread_cpu),
        RateShortfall => Some(get(metric::CAP_WAIT).unwrap_or(0.0) + get(metric::CONNECT_WAIT)?),
        FewSamples => Some(get(metric::ERRORS)? - get(metric::REQUESTS)?),
        CoarseWindow => run.edge_errors.values().copied().reduce(f64::max),
        ShortOutput => delivered().map(|share| -share),
        LongOutput => delivered(),
        CacheHits => get(metric::HIT_RATE),
        FewHangUps => Some(-get(metric::HUNG_UP)? / get(metric::REQUESTS)?),
        CorpusRepeated => get(metric::REQUESTS),
        QueueGrowing | Unsettled | LoadStopped => run.metrics.latency(Latency::E2e, Stat::Max),
        ShardsAskew | ShardsApart => run
            .shards
            .and_then(|it| [it.late, it.early, it.idle].into_iter().flatten().map(|it| it.by.secs()).reduce(f64::max)),
        _ => warning.magnitude,
    }
}
