//! What an experiment will do, and the lines that follow it as it goes.

use tailmark_analysis::result::Run;
use tailmark_analysis::result::experiment::{BootOutcome, ExperimentPlan, ServerStart, StageOutcome, StageResult};
use tailmark_core::Nanos;

use super::ranking::cut;
use crate::format::{clause, counted, grouped, join, list, number, printable};
use crate::model::{Answer, Document, Table, Tone, bad, caution, dim, good, strong};
use crate::views::plan::totals_table;
use crate::views::run::in_brief;

const MAX_MAIN_ROUNDS: usize = 12;

fn time(plan: &ExperimentPlan) -> String {
    let (starts, time) = (counted(plan.boots, "server start"), Nanos::from_secs_f64(plan.least_duration_s));
    let of_starts = match plan.boot_time {
        _ if plan.boots == 0 => String::new(),
        Nanos::ZERO => format!(", plus the time of {starts}"),
        each => format!(", with {starts} of {each}"),
    };
    match plan.duration_s {
        Some(_) => format!("about {time}{of_starts}"),
        None if time.is_zero() => format!("as long as the server needs{of_starts}"),
        None => format!("{time} and what the server needs for the counted requests{of_starts}"),
    }
}

/// A line on how long the experiment will take.
pub fn duration(plan: &ExperimentPlan) -> Document {
    text!("The experiment has {}, and takes {}.\n", counted(plan.schedule.len(), "run"), time(plan)) + cut(plan)
}

/// The answer to `--dry-run`. `notes` stand above its totals.
pub fn dry_run(plan: &ExperimentPlan, notes: Document) -> Document {
    let has_stages = plan.schedule.iter().any(|job| job.setting.stage.is_some());
    let has_loads = plan.schedule.iter().any(|job| job.setting.load.is_some());
    let row = |stage: &str, round: &str, load: &str, arms: &str| {
        cells![has_stages.then(|| printable(stage, 100)), round, has_loads.then(|| printable(load, 100)), arms]
    };
    let rows = plan.schedule.chunk_by(|a, b| (a.round, &a.setting) == (b.round, &b.setting)).map(|jobs| {
        let [stage, load] = [&jobs[0].setting.stage, &jobs[0].setting.load].map(|it| it.as_deref().unwrap_or(""));
        row(stage, &jobs[0].round.to_string(), load, &join(jobs.iter().map(|job| printable(&job.arm, 200)), "  "))
    });
    let schedule = Table::new(0..4).heading(row("stage", "round", "load", "arms, in their order")).rows(rows);
    let cost = match (plan.cost, plan.least_cost) {
        (Some(cost), _) => format!("about ${}", number(cost)),
        (_, Some(least)) => format!("over ${}; max_cost bounds it", number(least)),
        _ => "give price_per_hour, or input_price and output_price under [run]".into(),
    };
    let totals = [
        ("runs", grouped(plan.schedule.len())),
        ("requests", plan.requests.map_or("depend on the server's speed".into(), grouped)),
        ("time", time(plan)),
        ("cost", cost),
    ];
    let starts = "Time and cost leave out the server starts; boot_time = \"3m\" adds them.";
    let headline = format!("{} would take {}. Nothing was started.", counted(plan.schedule.len(), "run"), time(plan));
    let answer =
        Answer::new(Tone::Neutral, headline).note((plan.boots > 0 && plan.boot_time.is_zero()).then(|| starts.into()));
    let schedule = match schedule.body.len() {
        ..=MAX_MAIN_ROUNDS => text!("\n{}", schedule),
        _ => Document::from(dim("--verbose shows the schedule.\n")).abridging(parts![schedule]),
    };
    stack![answer, cut(plan), "\n", notes, totals_table(&totals, plan.upper_bound), schedule]
}

/// A line for a host that does not meet the requirements.
pub fn host_refused(why: &str) -> Document {
    text!("{} {}\n", bad("The host was rejected:"), printable(why, 1500))
}

/// A line for the job that begins after `done` others.
pub fn job_started(label: &str, round: u32, done: usize, planned: usize) -> Document {
    text!("[{}/{planned}] {}, round {}\n", done + 1, strong(printable(label, 200)), round as usize + 1)
}

/// A line for a job's run.
pub fn job_ended(run: &Run) -> Document {
    match run.warnings.iter().find(|warning| warning.code.invalidates()) {
        Some(why) => text!("  {}: {}\n", bad("invalid"), printable(&why.message, 600)),
        None => text!("  {}\n", in_brief(run)),
    }
}

pub(super) fn outcome_name(outcome: BootOutcome) -> &'static str {
    match outcome {
        BootOutcome::Measured => "measured",
        BootOutcome::Discarded => "discarded",
        BootOutcome::Rejected => "rejected",
        BootOutcome::NotReady => "never ready",
        BootOutcome::Lost => "lost",
        BootOutcome::Interrupted => "interrupted",
    }
}

/// How a server start went, with the end of its log if it failed, and what it leaked.
pub fn server_start(start: &ServerStart) -> Document {
    let details = list([
        start.ready_s.map(|seconds| format!("ready in {}", Nanos::from_secs_f64(seconds))),
        start.kv_tokens.map(|tokens| format!("KV pool of {} tokens", grouped(tokens))),
        (start.outcome == BootOutcome::Discarded).then(|| "the first of its kind".into()),
        start.reason.as_ref().map(|reason| printable(reason, 600)),
    ]);
    stack![
        format!("  server start {} {}{}\n", start.number, outcome_name(start.outcome), clause(": ", details, "")),
        start.log_tail.iter().map(|line| text!("    {}\n", dim(format!("| {}", printable(line, 300))))),
        start.leaked.iter().map(|leak| text!("    {} {}\n", caution("leaked:"), printable(leak, 400)))
    ]
}

/// How a stage ended. Empty for an experiment without stages.
pub fn stage(stage: &StageResult) -> Document {
    let outcome = match stage.outcome {
        StageOutcome::Pending => dim("did not finish"),
        StageOutcome::Passed => good("passed"),
        StageOutcome::Inconclusive => caution("is inconclusive"),
        StageOutcome::Failed => bad("failed"),
        StageOutcome::Skipped => caution("was skipped"),
    };
    let reason = clause(": ", stage.reason.as_ref().map(|reason| printable(reason, 600)), "");
    let skipped = stage.skipped.iter();
    let skipped = skipped.map(|(arm, why)| format!("  without {}: {}\n", printable(arm, 100), printable(why, 600)));
    stage.name.as_ref().map(|name| text!("Stage {} {}{reason}\n{}", printable(name, 100), outcome, skipped)).into()
}
