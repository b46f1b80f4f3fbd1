//! What a study will do, and the lines that follow it as it goes.

use tailmark_analysis::result::Run;
use tailmark_analysis::result::experiment::{BootOutcome, ExperimentPlan, ServerStart, StageOutcome, StageResult};
use tailmark_core::Nanos;
use tailmark_util::text::{counted, grouped, printable};

use crate::format_number::number;
use crate::paint::{BAD, BOLD, CAUTION, DIM, GOOD, paint};
use crate::table::Table;
use crate::terminal::progress::in_brief;

/// One line, or with `in_full` the answer to `--dry-run`.
pub fn itinerary(plan: &ExperimentPlan, in_full: bool) -> String {
    let (runs, boots) = (counted(plan.schedule.len() as u64, "run"), counted(plan.boots as u64, "boot"));
    let time = Nanos::from_secs_f64(plan.least_duration_s);
    let of_boots = match plan.boot_time {
        _ if plan.boots == 0 => String::new(),
        Nanos::ZERO => format!(", plus the time of {boots}"),
        each => format!(", with {boots} of {each}"),
    };
    let time = match plan.duration_s {
        Some(_) => format!("about {time}{of_boots}"),
        None if time.is_zero() => format!("as long as the server needs{of_boots}"),
        None => format!("{time} and what the server needs for the counted requests{of_boots}"),
    };
    if !in_full {
        return format!("The study has {runs}, and takes {time}.\n");
    }
    let mut schedule = Table::new(&[0, 1, 2, 3]);
    let is_named = |of: fn(&tailmark_analysis::result::experiment::StageLoad) -> &Option<String>| {
        plan.schedule.iter().any(|it| of(&it.setting).is_some())
    };
    let columns = [is_named(|it| &it.stage), true, is_named(|it| &it.load), true];
    let kept =
        |cells: [String; 4]| cells.into_iter().zip(columns).filter_map(|(cell, is_kept)| is_kept.then_some(cell));
    schedule.styled_row(BOLD, kept(["stage", "round", "load", "arms, in their order"].map(String::from)));
    for turns in plan.schedule.chunk_by(|a, b| (a.round, &a.setting) == (b.round, &b.setting)) {
        let arms: Vec<_> = turns.iter().map(|turn| printable(&turn.arm, 200)).collect();
        let [stage, load] =
            [&turns[0].setting.stage, &turns[0].setting.load].map(|it| printable(it.as_deref().unwrap_or(""), 100));
        schedule.row(kept([stage, turns[0].round.to_string(), load, arms.join("  ")]));
    }
    let cost = match (plan.cost, plan.least_cost) {
        (Some(cost), _) => format!("about ${}", number(cost)),
        (_, Some(least)) => format!("over ${}; max_cost bounds it", number(least)),
        _ => "give price_per_hour, or input_price and output_price under [run]".into(),
    };
    let mut totals = Table::new(&[0, 1]);
    totals.row(["runs".into(), grouped(plan.schedule.len() as u64)]);
    totals.row(["requests".into(), plan.requests.map_or("depend on the server's speed".into(), grouped)]);
    totals.row(["time".into(), time]);
    totals.row(["cost".into(), cost]);
    plan.upper_bound.into_iter().for_each(|bound| totals.row(super::plan::upper_bound(bound)));
    let lacks_boots = plan.boots > 0 && plan.boot_time.is_zero();
    let boots = if lacks_boots { "Boots are in neither time nor cost; boot_time = \"3m\" adds them. " } else { "" };
    format!("{schedule}\n{totals}\n{boots}Nothing was started.\n")
}

pub fn refusal_line(why: &str) -> String {
    format!("{} {}\n", paint(BAD, "The host won't do:"), printable(why, 1500))
}

pub fn turn_line(label: &str, round: u32, done: usize, planned: usize) -> String {
    format!("[{}/{planned}] {}, round {}\n", done + 1, paint(BOLD, printable(label, 200)), round + 1)
}

pub fn result_line(run: &Run) -> String {
    match run.warnings.iter().find(|warning| warning.code.invalidates()) {
        Some(why) => format!("  {}: {}\n", paint(BAD, "invalid"), printable(&why.message, 600)),
        None => format!("  {}\n", in_brief(run)),
    }
}

pub(crate) fn outcome_word(outcome: BootOutcome) -> &'static str {
    match outcome {
        BootOutcome::Measured => "measured",
        BootOutcome::Discarded => "discarded",
        BootOutcome::Rejected => "rejected",
        BootOutcome::NotReady => "never ready",
        BootOutcome::Lost => "lost",
        BootOutcome::Interrupted => "interrupted",
    }
}

/// With the end of its log where it failed, and what it leaked.
pub fn boot_lines(boot: &ServerStart) -> String {
    let parts = [
        boot.ready_s.map(|seconds| format!("ready in {}", Nanos::from_secs_f64(seconds))),
        boot.kv_tokens.map(|tokens| format!("KV pool of {} tokens", grouped(tokens))),
        (boot.outcome == BootOutcome::Discarded).then(|| "the first of its kind".into()),
        boot.reason.as_ref().map(|reason| printable(reason, 600)),
    ];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    let details = if parts.is_empty() { String::new() } else { format!(": {}", parts.join(", ")) };
    let tail = boot.log_tail.iter().map(|line| format!("    {}\n", paint(DIM, format!("| {}", printable(line, 300)))));
    let leaks = boot.leaked.iter().map(|leak| format!("    {} {}\n", paint(CAUTION, "leaked:"), printable(leak, 400)));
    format!("  boot {} {}{details}\n{}", boot.number, outcome_word(boot.outcome), tail.chain(leaks).collect::<String>())
}

/// Empty for a study without stages.
pub fn stage_line(stage: &StageResult) -> String {
    let outcome = match stage.outcome {
        StageOutcome::Pending => paint(DIM, "was not run to its end"),
        StageOutcome::Passed => paint(GOOD, "passed"),
        StageOutcome::Inconclusive => paint(CAUTION, "is inconclusive"),
        StageOutcome::Failed => paint(BAD, "failed"),
        StageOutcome::Skipped => paint(CAUTION, "was skipped"),
    };
    let reason = stage.reason.as_ref().map(|reason| format!(": {}", printable(reason, 600))).unwrap_or_default();
    let without =
        |(arm, why): (&String, &String)| format!("  without {}: {}\n", printable(arm, 100), printable(why, 600));
    let skipped: String = stage.skipped.iter().map(without).collect();
    let line = |name: &String| format!("Stage {} {outcome}{reason}\n{skipped}", printable(name, 100));
    stage.name.as_ref().map(line).unwrap_or_default()
}
