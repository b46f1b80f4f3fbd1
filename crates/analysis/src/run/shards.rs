//! Whether the shards of a run made one load.

use tailmark_core::{Nanos, RunEnd, Skew, Straggler, Warning, WarningCode, Window, metric};

use super::health::LATE;
use crate::result::Metrics;

/// Shards that are asked to stop do so within two ticks of each other.
const SHORTEST_ABSENCE: Nanos = Nanos::from_millis(250);
/// Of the window.
const MAX_ABSENT_SHARE: f64 = 0.05;
const IDLE_SHARE_WARNING: f64 = 0.02;
const SKEW_WARNING: Nanos = Nanos::from_millis(100);
/// Past this, a skew is no artefact of how a server keeps its `Date`.
const SURE_SKEW: Nanos = Nanos::from_secs(1);
const UNKNOWN_SKEW: &str = "nothing shows that the shards' clocks agree, so their loads may have been apart";
const KEEP_TIME: &str = "keep the clients' clocks with NTP, or use --launcher, which needs no common time";

pub(super) fn warnings(end: &RunEnd, window: Option<Window>, metrics: &Metrics) -> Vec<Warning> {
    let Some(sync) = end.shards else { return Vec::new() };
    let window = window.unwrap_or(Window { from: Nanos::ZERO, to: Nanos::ZERO });
    let is_much = |span: Nanos| span > SHORTEST_ABSENCE && span.secs() > MAX_ABSENT_SHARE * window.span().secs();
    let warning = |is_fatal, message: String| {
        Warning::new(if is_fatal { WarningCode::ShardsApart } else { WarningCode::ShardsAskew }, message)
    };
    let lost = sync.lost.map(|shard| {
        warning(true, format!("shard {shard} was lost during the run; the launcher's own messages may say why"))
    });
    let late = sync.late.filter(|late| late.by > LATE).map(|Straggler { shard, by }| {
        let part = if by > window.from { "window" } else { "warm-up" };
        let message = format!(
            "shard {shard} began {by} late, so the {part} lacked its load at first; give a later --start-at, or for a \
             later run a longer --run-every"
        );
        warning(is_much(by - window.from), message)
    });
    let early = sync.early.filter(|early| early.by > SHORTEST_ABSENCE).map(|Straggler { shard, by }| {
        let advice = match end.stop {
            Some(stop) if stop.is_a_limit() => "each shard has only its own part of a limit, so leave more room",
            _ => "see its own output",
        };
        let message =
            format!("shard {shard} was stopped {by} before the others, so the load was lighter from then on; {advice}");
        warning(is_much(by), message)
    });
    let idle = sync.idle.filter(|idle| idle.by.secs() > IDLE_SHARE_WARNING * window.span().secs());
    let idle = idle.map(|Straggler { shard, by }| {
        let message = format!(
            "shard {shard} had sent its part of --requests {by} before another began its last, so fewer users were \
             active than planned, and rates are too low; give --duration"
        );
        warning(is_much(by), message)
    });
    let capped = (sync.count > 1 && metrics.get(metric::CAP_WAIT) > Some(0.0)).then(|| {
        let message = "requests waited behind their shard's part of the cap, perhaps while another's had room, so \
                       latencies may be higher than under one cap; raise --concurrency, or leave it out";
        warning(false, message.into())
    });
    let skew = match sync.skew {
        Some(Skew { least: min, .. }) if min > SKEW_WARNING => {
            let seen = format!("the shards' clocks were at least {min} apart, and so were their loads");
            Some(warning(min > SURE_SKEW && is_much(min), format!("{seen}; {KEEP_TIME}")))
        }
        Some(Skew { most: max, .. }) if max <= SURE_SKEW => None,
        _ => Some(warning(false, format!("{UNKNOWN_SKEW}; {KEEP_TIME}"))),
    };
    [lost, late, early, idle, capped, skew].into_iter().flatten().collect()
}
