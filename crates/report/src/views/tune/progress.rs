//! What a search for server settings will do, and the lines that follow it as it goes.

use tailmark_analysis::result::tune::{Trial, TrialPhase, TunePlan, TuneResult, TuneSearch, TuneWindow};
use tailmark_core::{Nanos, Plan};

use super::{has_gpu_keys, name, rate, shown};
use crate::format::{clause, counted, join, printable, when};
use crate::model::{Answer, Document, Table, Tone};

/// The answer to `--dry-run`.
pub fn dry_run(plan: &TunePlan) -> Document {
    let time = |seconds: f64| Nanos::from_secs_f64(seconds.round());
    let (settings, limit, trials) =
        (counted(plan.settings, "setting"), time(plan.max_time_s), plan.trials.min(plan.settings));
    let share = if trials == plan.settings { "all".into() } else { format!("about {trials} of") };
    let answer = match plan.pairs {
        _ if plan.trials < 3 => Answer::new(
            Tone::Caution,
            format!("{limit} is too short for {settings}, if a start takes {}.", time(plan.start_s)),
        ),
        pairs => {
            Answer::new(Tone::Neutral, format!("In {limit}, it has time to try {share} {settings}.")).note(format!(
                "The last {} are kept to confirm the winner, on up to {pairs} pairs of fresh starts.",
                time(plan.confirmation_s)
            ))
        }
    };
    let (least, most) = (plan.gpus[0], plan.gpus[1]);
    let gpus =
        if least == most { least.to_string() } else { format!("{least} to {most}; settings are ranked per GPU") };
    let keys =
        plan.grid.iter().map(|key| (printable(&key.key, 40), join(key.values.iter().map(|value| shown(value)), ", ")));
    let facts = [
        ("GPUs", gpus),
        ("a server start", format!("{} (--start-time)", time(plan.start_s))),
        ("a first window", format!("{} or more", time(plan.window_s))),
        ("today's setting", printable(&plan.command, 2000)),
    ];
    let rows = keys.chain(facts.map(|(label, value)| (label.into(), value))).map(|(label, value)| (label, Some(value)));
    stack![answer, "\n", Table::pairs(rows), "\nNothing was started.\n"]
}

/// A line before the first trial.
pub fn start(it: &TuneResult) -> Document {
    let (search, left) = (&it.search, Nanos::from_secs_f64((it.search.max_time - it.search.elapsed).secs().round()));
    let resumed = clause(", after ", (!search.trials.is_empty()).then(|| counted(search.trials.len(), "trial")), "");
    text!(
        "Searching {} for up to {left}{}{resumed}.\n",
        counted(search.settings(), "setting"),
        when(it.simulated, " of virtual time")
    )
}

/// What is being done.
pub fn trial_title(search: &TuneSearch, trial: &Trial) -> String {
    let verb = match trial.phase {
        TrialPhase::Search => "Trying",
        TrialPhase::Accuracy => "Checking the accuracy of",
        TrialPhase::Confirm => "Confirming with",
    };
    format!("{verb} {}", name(search, trial.setting))
}

/// The load of a window.
pub fn window_title(plan: &Plan, per_second: f64) -> String {
    rate(plan, per_second)
}

/// A few words on a trial that has ended.
pub fn trial_result(plan: &Plan, search: &TuneSearch, trial: &Trial) -> String {
    let found = match (&trial.failure, trial.capacity) {
        (Some(why), _) => format!("failed: {}", printable(why, 200)),
        (None, Some(0.0)) => "meets the SLO at no load".into(),
        (None, Some(capacity)) => {
            let gpus = has_gpu_keys(search).then(|| counted(search.gpus_of(trial.setting), "GPU"));
            let missed = trial
                .windows
                .iter()
                .map(|it| it.rate)
                .reduce(f64::min)
                .filter(|_| !trial.windows.iter().any(TuneWindow::passed));
            let (word, found) = missed.map_or(("about", capacity), |missed| ("under", missed));
            format!("{word} {}{}", rate(plan, found), clause(" on ", gpus, ""))
        }
        (None, None) if trial.phase == TrialPhase::Accuracy => "its answers were accepted".into(),
        (None, None) => "cut short".into(),
    };
    format!("{}{}: {found}", when(trial.phase == TrialPhase::Confirm, "confirming "), name(search, trial.setting))
}
