//! An experiment's arms, server starts, verdicts, cost and warnings.

mod answer;
mod page;
mod predictions;
mod progress;
mod ranking;

use std::collections::{BTreeMap, BTreeSet};

pub use answer::answer;
pub use progress::{dry_run, duration, host_refused, job_ended, job_started, server_start, stage};
use tailmark_analysis::result::experiment::{
    ArmComparison, ArmResult, BootOutcome, Experiment, ServerStart, StageLoad, StageOutcome, StageResult,
};
use tailmark_core::{GateOutcome, Nanos, Warning, WarningCode, metric};

use super::common::{outcome_word, prefixed, simulated, stopped, too_many_errors, worst_by_place};
use super::eval::drift::contrasts;
use super::requests::total;
use super::run::telemetry::{diagnosis, telemetry};
use super::{comparison, eval, plan, run};
use crate::format::{
    clause, counted, grouped, join, number, or_dash, plus_minus, printable, score, timestamp, unit, when,
};
use crate::model::{Cell, Document, Footnote, Style, Table, bad, caution, dim, strong};

/// How many failed server starts, and how many lines of an amendment, are shown.
const MAX_SHOWN: usize = 12;

/// The answer and one table: the comparison, or a row for each candidate, or else the arms.
pub fn result(it: &Experiment, all_metrics: bool) -> Document {
    let compared = answer::with_evidence(it);
    let table = match compared[..] {
        [] => Document::spaced(it.arms.chunk_by(|a, b| a.setting == b.setting).map(|alike| arm_table(it, alike))),
        [only] => comparison::brief_table(only, all_metrics),
        _ if !it.rankings.is_empty() && it.gate.is_none() => Document::default(),
        _ => comparison::overview(&compared),
    };
    let [confirmed, refuted, open] = predictions::counts(it.predictions.iter());
    let predicted = format!("Predictions: {confirmed} confirmed, {refuted} refuted and {open} unresolved.\n");
    // The log's last lines say why a server did not start.
    let is_short_of_runs = it.arms.iter().any(|arm| arm.abandoned.is_some());
    let brief = stack![
        Document::spaced([table, ranking::rankings(it)]),
        it.stages.iter().map(answers),
        it.stages.iter().filter(|it| it.outcome != StageOutcome::Passed || !it.commands.is_empty()).map(with_commands),
        it.arms.iter().map(remark),
        failed_starts(it).take(is_short_of_runs.into()).collect::<Document>(),
        (!it.predictions.is_empty()).then_some(predicted),
        hosts(it),
        dim(format!("It took {}.\n", cost(it)))
    ];
    stack![answer(it), brief.abridging(details(it, all_metrics))]
}

/// Each stage's answers, each load's arms and comparisons, the predictions, and what it all took.
fn details(experiment: &Experiment, all_metrics: bool) -> Vec<Document> {
    let mut parts = Vec::new();
    for stage in &experiment.stages {
        parts.push(answers(stage));
        parts.extend(stage.answers.iter().filter_map(|it| it.comparison.as_ref()).map(eval::comparison));
    }
    for alike in experiment.arms.chunk_by(|a, b| a.setting == b.setting) {
        parts.extend(alike.iter().any(|arm| !arm.result.runs.is_empty()).then(|| arms(experiment, alike)));
        let compared = experiment.comparisons.iter().filter(|it| it.setting == alike[0].setting);
        for ArmComparison { comparison: it, .. } in compared {
            parts.extend((experiment.comparisons.len() > 1).then(|| comparison::answer(it).into()));
            parts.extend(comparison::details(it, all_metrics));
        }
    }
    parts.extend(
        [ranking::rankings, predictions::tables, server_starts, stages, amendments, ending]
            .map(|view| view(experiment)),
    );
    parts
}

/// Each arm's own score or drift.
fn answers(stage: &StageResult) -> Document {
    let lines = stage.answers.iter().map(|it| {
        let arm = strong(printable(&it.arm, 100));
        match (it.accuracy, &it.barred) {
            (Some(accuracy), _) => text!("{} scores {}\n", arm, score(accuracy)),
            _ if !it.contrasts.is_empty() => stack![arm, contrasts(&it.contrasts)],
            (None, Some(why)) => text!("{}: {}\n", arm, printable(why, 600)),
            (None, None) => text!("{} has too few replies to compare\n", arm),
        }
    });
    let name = printable(stage.name.as_deref().unwrap_or(""), 100);
    Document::from(lines).under(Document::heading(format!("Stage {name}")))
}

/// The arms of one stage under one load.
fn arms(experiment: &Experiment, arms: &[ArmResult]) -> Document {
    let details = arms.iter().map(|ArmResult { name, result, .. }| {
        let lines = telemetry(result) + run::slo(result) + diagnosis(&result.counted_runs());
        lines.indented().under(Document::heading(printable(name, 100)))
    });
    stack![arm_table(experiment, arms), details, arms.iter().map(remark)]
}

/// Empty if none of the arms has a run.
fn arm_table(experiment: &Experiment, arms: &[ArmResult]) -> Document {
    if arms.iter().all(|arm| arm.result.runs.is_empty()) {
        return Document::default();
    }
    let registration = experiment.amendments.last().map_or(&experiment.registration, |last| &last.registration);
    let is_shown =
        |key: &&String| *key != metric::ERROR_RATE && arms.iter().any(|arm| arm.result.summary.contains_key(*key));
    let keys = || registration.metrics.iter().filter(is_shown);
    let shown = arms.iter().filter(|arm| arm.skipped.is_none() || !arm.result.runs.is_empty());
    let rows = shown.map(|ArmResult { name, result, .. }| {
        let (valid, all) = (result.counted_runs().len(), result.runs.len());
        let values = keys().map(|key| {
            Cell::marked(plus_minus(key, result.summary.get(key)), Footnote::of_runs(result.counted_runs(), key))
        });
        let valid = Style::Bad.when(valid < all).of(format!("{valid} of {all}"));
        cells![printable(name, 100), valid, grouped(total(&result.runs, metric::ERRORS)), values]
    });
    let table = Table::new([0])
        .heading(cells!["arm", "valid", "errors", keys().map(|key| metric::label(key))])
        .subheading(cells!["", "runs", "", keys().map(|key| unit(key))]);
    let titles = [("Stage", &arms[0].setting.stage), ("Load", &arms[0].setting.load)].into_iter();
    stack![
        simulated(arms.iter().any(|arm| arm.result.simulated)),
        titles.map(|(kind, name)| Some(text!("{}: ", strong(printable(&format!("{kind} {}", name.as_ref()?), 120))))),
        plan::load(&arms[0].result.plan),
        Document::with_legend(table.rows(rows))
    ]
}

fn remark(arm: &ArmResult) -> Option<Document> {
    let name = printable(&arm.name, 100);
    match (&arm.abandoned, &arm.skipped) {
        (Some(why), _) => Some(text!("{name} was abandoned: {}\n", printable(why, 600))),
        (_, Some(why)) => Some(text!("{name} {}: {}\n", caution("was skipped"), printable(why, 600))),
        (None, None) => (arm.quality_gate == Some(GateOutcome::Inconclusive))
            .then(|| text!("{name} continued, though the gate on its answers is {}\n", caution("inconclusive"))),
    }
}

fn server_starts(experiment: &Experiment) -> Document {
    let Experiment { arms, boots: starts, .. } = experiment;
    use BootOutcome::{Discarded, Interrupted, Lost, Measured, NotReady, Rejected};
    let mut outcomes = vec![Measured, Discarded, Rejected, NotReady, Lost, Interrupted];
    outcomes.retain(|outcome| starts.iter().any(|start| start.outcome == *outcome));
    let mut seen = BTreeSet::new();
    let names = arms.iter().map(|arm| &arm.name).chain(starts.iter().map(|start| &start.arm));
    let rows = names.filter(|name| seen.insert(*name) && starts.iter().any(|it| it.arm == **name)).map(|name| {
        let own = || starts.iter().filter(|start| start.arm == *name);
        let used = || own().filter(|start| matches!(start.outcome, Measured | Lost));
        let counts = outcomes.iter().map(|it| own().filter(|start| start.outcome == *it).count().to_string());
        let times: Vec<_> = used().filter_map(|start| start.ready_s).collect();
        let time = (!times.is_empty()).then(|| Nanos::from_secs_f64(times.iter().sum::<f64>() / times.len() as f64));
        let pools: BTreeSet<_> = used().filter_map(|start| start.kv_tokens).collect();
        let largest = clause(" to ", pools.iter().skip(1).next_back().map(|it| grouped(*it)), "");
        let pool = pools.first().map(|smallest| grouped(*smallest) + &largest);
        cells![printable(name, 100), counts, or_dash(time.map(|time| time.to_string())), or_dash(pool)]
    });
    let heading = cells!["server starts", outcomes.iter().map(|it| progress::outcome_name(*it)), "ready in", "KV pool"];
    stack![Table::new([0]).heading(heading).rows(rows), failed_starts(experiment).take(MAX_SHOWN).collect::<Document>()]
}

/// A failure that repeats comes once.
fn failed_starts(experiment: &Experiment) -> impl Iterator<Item = Document> {
    use BootOutcome::{Lost, NotReady, Rejected};
    let mut shown = BTreeSet::new();
    let is_new = move |it: &&ServerStart| {
        matches!(it.outcome, Rejected | NotReady | Lost) && shown.insert((it.arm.clone(), it.reason.clone()))
    };
    let failures = experiment.boots.iter().filter(is_new);
    failures.map(|it| text!("{}, in {}:\n{}", printable(&it.arm, 100), printable(&it.log, 200), server_start(it)))
}

fn stages(experiment: &Experiment) -> Document {
    experiment.stages.iter().map(with_commands).collect()
}

fn with_commands(it: &StageResult) -> Document {
    let rows = it.commands.iter().map(|command| {
        let code = command.exit_code.map_or("did not run".into(), |code| format!("exit code {code}"));
        [printable(&command.arm, 100), code, format!("{0}.json and {0}.log", printable(&command.file, 200))]
    });
    stage(it) + Table::new(0..3).indented().rows(rows)
}

fn amendments(experiment: &Experiment) -> Document {
    let amendments = (1..).zip(&experiment.amendments).map(|(number, it)| {
        let lines = it.changes.iter().take(MAX_SHOWN).map(|line| format!("  {}\n", printable(line, 200)));
        let more = when(it.changes.len() > MAX_SHOWN, "  and more, which the result lists\n");
        text!("{}, after {}\n{}{more}", caution(format!("Amendment {number}")), counted(it.after_runs, "run"), lines)
    });
    amendments.collect()
}

fn hosts(it: &Experiment) -> Document {
    let refusals = (1..).zip(&it.hosts).map(|(number, host)| {
        host.refused.as_ref().map(|why| format!("Host {number} was refused: {}\n", printable(why, 1500)))
    });
    let unreleased = (1..).zip(&it.hosts).filter(|(_, host)| host.teardown_failed);
    let unreleased =
        unreleased.map(|(number, _)| bad(format!("The teardown of host {number} failed: it may still cost money\n")));
    stack![refusals, unreleased]
}

fn cost(it: &Experiment) -> String {
    format!(
        "{}{} and {}{}",
        Nanos::from_secs_f64(it.cost.hours * 3600.0),
        clause(" in ", Some(it.sittings.len()).filter(|count| *count > 1), " invocations"),
        counted(it.cost.tokens.tokens(), "token"),
        clause(", and cost $", it.cost.dollars.map(number), "")
    )
}

fn ending(it: &Experiment) -> Document {
    let errors = it.arms.iter();
    let errors = errors
        .map(|arm| too_many_errors(&format!("in arm {}, ", printable(&arm.name, 100)), arm.result.too_many_errors()));
    let (hash, date) = (printable(&it.registration.sha256, 64), timestamp(it.registration.at));
    let cost = format!("Registered as {hash:.12} on {date}. It took {}.\n", cost(it));
    // A single comparison has shown its gate already.
    let is_shown = it.stages.iter().all(|stage| stage.answers.is_empty())
        && matches!(&it.comparisons[..], [only] if only.comparison.gate == it.gate);
    let gate = it.gate.filter(|_| !is_shown).map(|gate| {
        let subject = outcome_word(gate, ["All gates", "A gate is", "A gate"]).text;
        text!("{subject} {}\n", outcome_word(gate, ["PASS", "INCONCLUSIVE", "FAILS"]))
    });
    stack![errors, hosts(it), cost, stopped("the experiment ended", it.stopped), gate]
}

/// Each kind of warning once, with the first place that has it and how many others do.
pub fn warnings(experiment: &Experiment) -> Document {
    let mut kinds: Vec<(Warning, BTreeSet<String>)> = Vec::new();
    let kind = |it: &Warning| (it.code, it.minor);
    let mut add = |place: String, warning: &Warning| match kinds.iter_mut().find(|(it, _)| kind(it) == kind(warning)) {
        Some((_, places)) => drop(places.insert(place)),
        None => kinds.push((warning.with_subject(&place), [place].into())),
    };
    let mut runs = Vec::new();
    for arm in &experiment.arms {
        arm.result.warnings.iter().for_each(|warning| add(arm.label(), warning));
        runs.extend(arm.result.runs.iter().map(|run| (arm.label(), run)));
    }
    for (warning, worst, others) in worst_by_place(&runs) {
        [worst].into_iter().chain(others).for_each(|place| add(place, warning));
    }
    for (stage, it) in experiment.stages.iter().flat_map(|stage| stage.answers.iter().map(move |it| (stage, it))) {
        let place = StageLoad { stage: stage.name.clone(), load: None }.label(&it.arm);
        let compared = it.comparison.iter().flat_map(|comparison| &comparison.warnings);
        it.warnings.iter().chain(compared).for_each(|warning| add(place.clone(), warning));
    }
    for compared in &experiment.comparisons {
        let all = compared.comparison.warnings.iter();
        let own = all.filter(|it| it.subject.is_none() || it.code == WarningCode::MixedSettings);
        own.for_each(|warning| add(compared.setting.label(&compared.arm), warning));
    }
    for (warning, places) in &mut kinds {
        warning.message += &clause(" (and in ", (places.len() > 1).then(|| places.len() - 1), " more)");
    }
    let of_arms = kinds.iter().map(|(warning, _)| warning);
    let compared = experiment.comparisons.iter().flat_map(|it| comparison::main_keys(&it.comparison));
    let keys: Vec<_> = experiment.arms.iter().flat_map(|arm| run::main_keys(&arm.result)).chain(compared).collect();
    super::warnings(experiment.warnings.iter().chain(of_arms).chain(&of_predictions(experiment))).focused_on(&keys)
}

/// Each once, with the predictions that have it.
fn of_predictions(Experiment { registration, amendments, .. }: &Experiment) -> Vec<Warning> {
    let mut all = BTreeMap::<&String, (&Warning, BTreeSet<String>)>::new();
    for it in [registration].into_iter().chain(amendments.iter().map(|it| &it.registration)).flat_map(|it| &it.sealed) {
        for warning in &it.warnings {
            all.entry(&warning.message).or_insert((warning, BTreeSet::new())).1.insert(it.setting.label(&it.arm));
        }
    }
    let place = |places| format!("the prediction for {}: ", printable(&join(places, ", "), 200));
    all.into_values().map(|(warning, places)| prefixed(&place(places), warning)).collect()
}
