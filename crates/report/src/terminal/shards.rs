//! How the shards of a result kept together.

use tailmark_analysis::result::RunResult;
use tailmark_core::{Nanos, Skew};
use tailmark_util::text::counted;

/// Empty for a result that one client sent.
pub(super) fn line(measurement: &RunResult) -> String {
    if let Some(timetable) = measurement.plan.timetable() {
        let again = if measurement.plan.repeat.get() > 1 {
            format!(", and every {}", timetable.run_every)
        } else {
            String::new()
        };
        return format!("shard {} of that load, from {}{again}\n", measurement.plan.shard_id(), timetable.start_at);
    }
    let all = || measurement.runs.iter().filter_map(|run| run.shards);
    let Some(count) = all().map(|unison| unison.count).max() else { return String::new() };
    let start = match all().filter_map(|unison| unison.late).max_by_key(|late| late.by) {
        Some(late) => format!("shard {} began up to {} late", late.shard, late.by),
        None => "none began late".into(),
    };
    let skews = all().map(|unison| unison.skew).collect::<Option<Vec<_>>>();
    let skew = match skews.and_then(|skews| skews.into_iter().max_by_key(|skew| skew.most)) {
        Some(Skew { most: Nanos::ZERO, .. }) => String::new(),
        Some(Skew { least: Nanos::ZERO, most }) => format!("; clock skew at most {most}"),
        Some(Skew { least, most }) => format!("; clock skew {least} to {most}"),
        None => "; clock skew unknown".into(),
    };
    format!("sent by {}: {start}{skew}\n", counted(count.into(), "shard"))
}
