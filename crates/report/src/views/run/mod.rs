//! The repeated runs of one setting: their heading, their progress and their result.

mod answer;
mod brief;
mod imported;
pub(super) mod page;
mod sessions;
mod tables;
pub(super) mod telemetry;

pub use answer::answer;
pub(super) use answer::{bottleneck, main_keys, missed_limits};
pub use imported::imported;
pub use page::Runs;
pub(super) use tables::slo;
use tailmark_analysis::CV_LIMIT;
use tailmark_analysis::result::{Noise, ReproducibilityVerdict, Run, RunResult, worst_warnings};
use tailmark_core::metric::{self, Latency, Stat};
use tailmark_core::{Nanos, Phase, Progress, Skew, Warning};

use super::common::{placed, stopped, too_many_errors};
use super::{comparison, noise, plan};
use crate::format::{clause, counted, grouped, join, list, printable, when, with_unit};
use crate::model::{Document, caution, good};

/// The server, then the load.
pub fn heading(result: &RunResult) -> Document {
    let RunResult { plan, .. } = result;
    let own = || plan::heading(plan, &result.environment, result.simulated, &plan::load(plan)) + shards(result);
    plan.imported.as_ref().map_or_else(own, |origin| imported::heading(result, origin))
}

/// The server and the runs, then the traffic.
fn brief_heading(result: &RunResult) -> Document {
    let RunResult { plan, .. } = result;
    if plan.imported.is_some() {
        return heading(result);
    }
    let server = plan::server(&plan.target, &result.environment.server, result.simulated);
    let (valid, all) = (result.counted_runs().len(), result.runs.len());
    let runs = clause("", (valid < all).then_some(valid), " valid of ") + &counted(all, "run");
    let cut = when(result.runs.iter().any(|run| run.stopped.is_some()), ", cut short");
    text!("{}; {runs} of {}{cut}\n{}\n", server, plan.length.to_string(), plan::traffic_and_level(plan))
}

/// How well the shards kept together. `None` for a result that one client sent.
fn shards(RunResult { plan, runs, .. }: &RunResult) -> Option<String> {
    if let Some(timetable) = plan.timetable() {
        let again = clause(", and every ", (plan.repeat.get() > 1).then_some(timetable.run_every), "");
        return Some(format!("shard {} of that load, from {}{again}\n", plan.shard_id(), timetable.start_at));
    }
    let all = || runs.iter().filter_map(|run| run.shards);
    let start = match all().filter_map(|sync| sync.late).max_by_key(|late| late.by) {
        Some(late) => format!("shard {} began up to {} late", late.shard, late.by),
        None => "none began late".into(),
    };
    let skews = all().map(|sync| sync.skew).collect::<Option<Vec<_>>>();
    let skew = match skews.and_then(|skews| skews.into_iter().max_by_key(|skew| skew.most)) {
        Some(Skew { most: Nanos::ZERO, .. }) => String::new(),
        Some(Skew { least: Nanos::ZERO, most }) => format!("; clock skew at most {most}"),
        Some(Skew { least, most }) => format!("; clock skew {least} to {most}"),
        None => "; clock skew unknown".into(),
    };
    Some(format!("sent by {}: {start}{skew}\n", counted(all().map(|sync| sync.count).max()?, "shard")))
}

/// A status line that fits 80 columns, without a line break.
pub fn progress(progress: &Progress) -> Document {
    let phase = match progress.phase {
        Phase::Warmup => "warming up",
        Phase::Measured => "measuring",
        Phase::Drain => "finishing",
    };
    let (run, runs, share) = (progress.run + 1, progress.runs, progress.done * 100.0);
    let [done, in_flight] = [progress.finished, progress.in_flight].map(grouped);
    let errors = counted(progress.errors, "error");
    text!("run {run}/{runs} {phase} {share:.0}%, {done} done, {in_flight} in flight, {errors}")
}

/// A line for a run that has ended, without a line break.
pub fn ended(index: u32, runs: u32, run: &Run) -> Document {
    text!("run {}/{runs}{}: {}", index as usize + 1, when(!run.valid, " is invalid"), in_brief(run))
}

pub(super) fn in_brief(run: &Run) -> Document {
    let metric = |key: &str| Some(format!("{} {}", metric::label(key), with_unit(key, run.metrics.get(key)?)));
    let latency = [Latency::Ttft, Latency::E2e].iter().find_map(|it| metric(&it.at(Stat::P50).key()));
    let count = |key, noun| Some(counted(run.metrics.count(key), noun));
    list([count(metric::REQUESTS, "request"), count(metric::ERRORS, "error"), metric(metric::THROUGHPUT), latency])
        .into()
}

/// The answer and one table, without the comparison that the result may hold.
pub fn result(result: &RunResult, noise: &Noise) -> Document {
    stack![answer(result), (brief_heading(result) + brief::table(result, noise)).abridging(details(result, noise))]
}

/// All that `run` prints on standard output. A comparison's table takes the place of the result's own.
pub fn measurement(result: &RunResult, noise: &Noise, all_metrics: bool) -> Document {
    if result.plan.shard.is_some() {
        // A shard's metrics are of a part of the load, so it shows none.
        let id = result.plan.shard_id();
        let limit = clause("It stopped because ", result.stopped.filter(|stop| stop.is_a_limit()), ".\n");
        return text!(
            "Shard {id} has ended; `tailmark merge` joins the results of all {}.\n{limit}",
            id.count().to_string()
        );
    }
    let of_noise = match result.noise {
        Some(_) => text!("\n{}", noise::result("Noise", noise)),
        None => Document::detail([noise::modes(noise)]),
    };
    match &result.comparison {
        Some(compared) => {
            let own = Document::detail(details(result, noise));
            stack![answer(result), own, comparison::evidence(compared, all_metrics), of_noise]
        }
        None => self::result(result, noise) + of_noise,
    }
}

fn details(result: &RunResult, noise: &Noise) -> Vec<Document> {
    let (all, latencies): (Vec<_>, _) = (result.runs.iter().collect(), tables::latencies(result, noise));
    let errors = if latencies.is_empty() { tables::errors(&all) } else { tables::errors(&result.counted_runs()) };
    parts![
        heading(result),
        tables::runs(result, noise),
        latencies + errors,
        sessions::table(result) + sessions::lines(result),
        tables::groups(result),
        telemetry::rates(result) + telemetry::telemetry(result),
        slo(result),
        telemetry::diagnosis(&all),
        verdict(result)
    ]
}

fn verdict(result: &RunResult) -> Document {
    let reasons = join(result.reproducibility.reasons.iter().map(|reason| printable(reason, 200)), "; ");
    let (word, why) = match result.reproducibility.verdict {
        ReproducibilityVerdict::Pass if result.plan.varies() => {
            (good("PASS"), "the runs differ by no more than their traffic explains".into())
        }
        ReproducibilityVerdict::Pass => (good("PASS"), format!("every CV above is under {:.0}%", CV_LIMIT * 100.0)),
        ReproducibilityVerdict::Warn if reasons.is_empty() => (caution("WARN"), "no run was made".into()),
        ReproducibilityVerdict::Warn => (caution("WARN"), reasons),
    };
    let errors = too_many_errors("", result.too_many_errors());
    text!("{}{}Reproducibility {}: {why}\n", stopped("the measurement stopped", result.stopped), errors, word)
}

/// Those of the result from the `first` on, of its runs and of its comparison.
pub fn all_warnings(result: &RunResult, first: usize) -> Document {
    let compared = result.comparison.iter();
    let of_comparison = compared.flat_map(|it| it.warnings.iter().filter(|own| !own.has_subject(&it.current.name)));
    let of_runs = result.plan.shard.is_none().then(|| warnings(result));
    let all = super::warnings(&result.warnings[first..]) + of_runs + super::warnings(of_comparison);
    all.focused_on(
        &[answer::main_keys(result), result.comparison.iter().flat_map(comparison::main_keys).collect()].concat(),
    )
}

/// The warnings of a result's runs. Where several have one of a kind, the worst one's words stand for all.
pub fn warnings(RunResult { runs, .. }: &RunResult) -> Document {
    let caveat = |(warning, numbers): (&Warning, Vec<usize>)| match (numbers[0], numbers.len()) {
        _ if runs.len() == 1 => super::warnings([warning]),
        (worst, all) if all == runs.len() => placed(warning, &format!("run {worst}, and all others"), 0).into(),
        (worst, some) => placed(warning, &format!("run {worst}"), some - 1).into(),
    };
    worst_warnings((1..).zip(runs)).into_iter().map(caveat).collect()
}
