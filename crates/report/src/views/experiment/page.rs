//! An experiment in a report.

use std::collections::BTreeSet;

use tailmark_analysis::result::Comparison;
use tailmark_analysis::result::experiment::{ArmResult, Experiment, Prediction, PredictionOutcome};
use tailmark_core::{GateOutcome, metric};

use super::predictions::{basis, values};
use super::{
    amendments, answer, answers, arm_table, ending, predictions, remark, server_starts, stage, stages, warnings,
};
use crate::charts::loads::{LoadCurve, curve_families, loads};
use crate::charts::rows;
use crate::format::{clause, counted, list, printable, signed_percent};
use crate::model::plot::Plot;
use crate::model::{Banner, Document, Overview, Report, strong};
use crate::views::comparison;
use crate::views::environment::page::setup;
use crate::views::overview::{SLO, date, short_name};
use crate::views::run::Runs;
use crate::views::run::page::overview::{Order, of_arms, slo_of_all};

/// One load in one stage.
struct Setting<'a> {
    arms: &'a [ArmResult],
    /// Of the arms that have any.
    runs: Vec<Runs>,
    comparisons: Vec<&'a Comparison>,
}

fn by_setting<'a>(experiment: &'a Experiment, all_runs: Vec<Runs>) -> Vec<Setting<'a>> {
    let mut all_runs = all_runs.into_iter();
    let setting = |arms: &'a [ArmResult]| {
        let runs = all_runs.by_ref().take(arms.len()).filter(|it| !it.set.entries.is_empty()).collect();
        let compared = experiment.comparisons.iter().filter(|it| it.setting == arms[0].setting);
        Setting { arms, runs, comparisons: compared.map(|it| &it.comparison).collect() }
    };
    experiment.arms.chunk_by(|a, b| a.setting == b.setting).map(setting).collect()
}

/// For each workload that a stage had under several loads, a curve for each arm.
fn load_curves(experiment: &Experiment) -> Vec<Vec<LoadCurve<'_>>> {
    let stages = experiment.arms.chunk_by(|a, b| a.setting.stage == b.setting.stage);
    stages.flat_map(|arms| curve_families(arms.iter().map(|arm| (printable(&arm.name, 100), &arm.result)))).collect()
}

/// Each arm's score in the last stage that has any.
fn scores(experiment: &Experiment) -> Option<Plot> {
    let stage = experiment.stages.iter().rfind(|stage| stage.answers.iter().any(|it| it.accuracy.is_some()))?;
    Some(rows::named_scores(stage.answers.iter().filter_map(|it| Some((it.arm.clone(), it.accuracy?))).collect()))
}

/// Of the load whose gate is worst, or else of the last. Where no gate objects, curves show all loads at once.
fn overview(name: &str, experiment: &Experiment, settings: &[Setting]) -> Overview {
    let measured: Vec<_> = settings.iter().filter(|it| !it.runs.is_empty()).collect();
    let objection =
        |it: &Setting| it.comparisons.iter().filter_map(|it| it.gate).max().filter(|it| *it != GateOutcome::Pass);
    let Some(shown) = measured.iter().max_by_key(|it| objection(it)) else {
        let title = format!("Experiment {}", short_name(name));
        return Overview::new(title).about([date(experiment.started_at)]).chart(scores(experiment));
    };
    let ranked = experiment.rankings.iter().find(|it| it.setting == shown.arms[0].setting);
    let order = ranked
        .map(|it| Order { key: &it.metric, names: it.arms.iter().map(|arm| it.setting.label(&arm.arm)).collect() });
    let own = of_arms(&Vec::from_iter(&shown.runs), &shown.comparisons, order);
    if measured.len() == 1 {
        return own;
    }
    let names = BTreeSet::from_iter(experiment.arms.iter().map(|arm| &arm.name));
    let title = format!("{} under {}", counted(names.len(), "setting"), counted(measured.len(), "load"));
    let (mut own, plan) = (Overview { title, ..own }, &shown.arms[0].result.plan);
    let all: Vec<_> = measured.iter().flat_map(|it| &it.runs).collect();
    let pair = if let [only] = shown.comparisons[..] {
        Some(comparison::page::title(comparison::page::names(only)))
    } else {
        None
    };
    own.subject.retain(|fact| *fact != plan.load());
    for tile in &mut own.tiles {
        match tile.value {
            _ if tile.label == SLO => *tile = slo_of_all(&all),
            Some(_) => drop(tile.notes.splice(..0, pair.clone())),
            None => {}
        }
    }
    match load_curves(experiment).pop().filter(|_| objection(shown).is_none()) {
        Some(curves) => own.chart(loads(&curves)),
        None => own,
    }
}

fn findings(name: &str, it: &Experiment) -> Document {
    let arms = counted(BTreeSet::from_iter(it.arms.iter().map(|arm| &arm.name)).len(), "arm");
    let valid: usize = it.arms.iter().map(|arm| arm.result.counted_runs().len()).sum();
    let runs = counted(it.arms.iter().map(|arm| arm.result.runs.len()).sum::<usize>(), "run");
    let missing = it.arms.iter().map(|arm| (arm.result.slo_outcome() == Some(GateOutcome::Fail)).then(|| arm.label()));
    let [confirmed, refuted, open] = predictions::counts(it.predictions.iter());
    let predicted = format!("Predictions: {confirmed} confirmed, {refuted} refuted and {open} unresolved.\n");
    stack![
        text!("{}: {arms}, and {valid} of {runs} count.\n", strong(name)),
        clause("The SLO is missed by ", list(missing).map(|arms| printable(&arms, 600)), ".\n"),
        it.stages.iter().filter(|it| it.reason.is_some() || !it.skipped.is_empty()).map(stage),
        (!it.predictions.is_empty()).then_some(predicted),
        ending(it)
    ]
}

impl Report {
    /// Adds an experiment. `all_runs` has the runs of each of its arm results, in their order.
    pub fn add_experiment(&mut self, name: &str, experiment: &Experiment, mut all_runs: Vec<Runs>) {
        // An arm that lacks runs was not killed: the experiment says what became of them.
        for result in all_runs.iter_mut().flat_map(|runs| &mut runs.result) {
            result.partial = result.partial && result.stopped.is_some();
        }
        let (outcome, answer, settings) = (experiment.outcome(), answer(experiment), by_setting(experiment, all_runs));
        let (headline, overview) = (answer.headline.clone(), overview(name, experiment, &settings));
        self.banners.push(Banner { answer, overview, body: findings(name, experiment) });
        self.warn(None, warnings(experiment));
        for stage in &experiment.stages {
            self.show(format!("Answers: {}", printable(stage.name.as_deref().unwrap_or(""), 100)), [answers(stage)]);
            stage
                .answers
                .iter()
                .filter_map(|it| it.comparison.as_ref())
                .for_each(|it| self.announce_eval_comparison(it));
        }
        self.show("Ranking", [super::ranking::rankings(experiment)]);
        load_curves(experiment).iter().for_each(|curves| self.show_loads(curves));
        for Setting { arms: alike, runs, comparisons } in &settings {
            let place = printable(&alike[0].setting.label("").replacen('/', ": ", 1), 200);
            self.show_comparisons(comparisons, &place, settings.len() == 1);
            self.show(
                format!("Arms{place}"),
                (!runs.is_empty()).then(|| arm_table(experiment, alike) + alike.iter().map(remark)),
            );
            self.show_arms(&place, runs);
            runs.iter().for_each(|arm| self.check_runs(arm));
        }
        self.show("Predictions", [predictions::tables(experiment)]);
        let log = server_starts(experiment) + stages(experiment) + amendments(experiment);
        self.show("Server starts and stages", [log]);
        self.add_checks(name, &outcome, |_| None);
        self.check(name, "the experiment as a whole", outcome.status.into(), &headline);
        experiment.predictions.iter().for_each(|prediction| self.check_prediction(prediction));
        self.show_experiment_source(name, experiment);
    }

    fn show_experiment_source(&mut self, name: &str, it: &Experiment) {
        self.show_command(name, Some(it.started_at), &it.environment);
        let file = &it.amendments.last().map_or(&it.registration, |last| &last.registration).file;
        let mut parts = vec![Document::folded("The experiment's file, as registered", [Document::code(file)])];
        let mut seen = BTreeSet::new();
        let arms = it.arms.iter().filter(|arm| !arm.result.runs.is_empty() && seen.insert(&arm.name));
        parts.extend(arms.map(|ArmResult { name, result, .. }| {
            let title = format!("The machines and server of {}", printable(name, 100));
            Document::folded(title, setup(result.plan.target.url.as_ref(), &result.environment))
        }));
        self.show_provenance(parts);
    }

    fn check_prediction(&mut self, it: &Prediction) {
        let outcome = match it.outcome {
            PredictionOutcome::Confirmed => GateOutcome::Pass,
            PredictionOutcome::Refuted => GateOutcome::Fail,
            PredictionOutcome::Unresolved => GateOutcome::Inconclusive,
        };
        let claim = it.range.map_or("as simulated".into(), |range| range.to_string());
        let late = clause(", from amendment ", it.amendment, "");
        let seen = match it.score.as_ref().map(|score| (values(&it.metric, score), basis(score))) {
            Some(([predicted, measured, interval, error], basis)) => {
                format!("simulated {predicted}, measured {measured} (95% interval {interval}), error {error}: {basis}")
            }
            None => format!("seen: {}", it.delta.map_or("nothing".into(), signed_percent)),
        };
        let name = format!("prediction: {} {claim}{late}", metric::label(&it.metric));
        self.check(&it.setting.label(&it.arm), &name, outcome, &seen);
    }
}
