//! A study: its gates, its arms under each load, its predictions and its boots.

use std::collections::BTreeSet;

use tailmark_analysis::ExperimentOutcome;
use tailmark_analysis::result::experiment::{ArmResult, Experiment, ExperimentStop, PredictionOutcome, StageOutcome};
use tailmark_core::{GateOutcome, metric};
use tailmark_util::text::{counted, printable, signed_percent};

use super::charts::loads::loads;
use super::completion::NO_END;
use super::provenance::{command, setup, when};
use super::sweep::tracks_of;
use super::{Block, Report, Runs, Section, Tone};
use crate::document::{Document, passage};
use crate::experiment_warnings;
use crate::paint::{BOLD, paint};
use crate::terminal::experiment::{amendments, answers, arms, boots, ending, predictions, stages};
use crate::terminal::experiment_progress::stage_line;
use crate::terminal::predictions::score_in_words;

/// Its tone follows the study's exit code.
fn headline(study: &Experiment) -> (Tone, &'static str) {
    let has_failed_stage = study.stages.iter().any(|stage| stage.outcome == StageOutcome::Failed);
    match ExperimentOutcome::of(study) {
        _ if study.gate == Some(GateOutcome::Fail) => (Tone::Bad, "A gate of this study fails"),
        ExperimentOutcome::GateFailed | ExperimentOutcome::CommandFailed => (Tone::Bad, "A stage of this study failed"),
        ExperimentOutcome::Interrupted => (Tone::Bad, "This study was interrupted"),
        ExperimentOutcome::SloMissed => (Tone::Bad, "An arm of this study misses its SLO"),
        ExperimentOutcome::NothingMeasured => (Tone::Bad, "This study has no valid run"),
        ExperimentOutcome::ArmWithoutRuns => (Tone::Bad, "An arm of this study has no valid run"),
        ExperimentOutcome::TooManyErrors => (Tone::Bad, "Too many requests of an arm of this study failed"),
        ExperimentOutcome::Halted => (Tone::Bad, "This study broke off"),
        ExperimentOutcome::StageBroken if has_failed_stage => (Tone::Bad, "A stage of this study failed"),
        ExperimentOutcome::StageBroken => (Tone::Bad, "A part of this study was skipped, or measured nothing"),
        ExperimentOutcome::ServerChanged => (Tone::Bad, "The server of an arm changed during this study"),
        ExperimentOutcome::TeardownFailed => (Tone::Bad, "A teardown failed, so a host may still cost money"),
        _ if study.partial && study.stopped.is_none() => (Tone::Bad, "This study has not come to its end"),
        ExperimentOutcome::Undecided if study.arms.iter().any(|cell| cell.result.slo_inconclusive) => {
            (Tone::Caution, "The runs of an arm can't show that its SLO is met")
        }
        ExperimentOutcome::Undecided => (Tone::Caution, "A gate of this study is inconclusive"),
        ExperimentOutcome::Fine if study.partial => (Tone::Caution, "This study has not come to its end"),
        ExperimentOutcome::Fine if has_failed_stage => (Tone::Caution, "An arm of this study lost many of its runs"),
        ExperimentOutcome::Fine if study.gate.is_some() => (Tone::Good, "Every gate of this study passes"),
        ExperimentOutcome::Fine if study.stages.iter().any(|stage| !stage.commands.is_empty()) => {
            (Tone::Neutral, "No stage of this study failed")
        }
        ExperimentOutcome::Fine => (Tone::Neutral, "This study has no gate"),
    }
}

impl Report {
    /// `sides` has the runs of each of the study's cells, in their order.
    pub fn add_study(&mut self, name: &str, study: &Experiment, mut sides: Vec<Runs>) {
        // An arm that lacks runs was not killed: the study says what became of them.
        sides.iter_mut().flat_map(|runs| &mut runs.result).for_each(|it| it.partial &= it.stopped.is_some());
        self.rule_on_study(name, study);
        self.warn(&experiment_warnings(study));
        for stage in &study.stages {
            self.show(
                format!("Answers: {}", printable(stage.name.as_deref().unwrap_or(""), 100)),
                [answers(stage).into()],
            );
            stage.answers.iter().filter_map(|it| it.comparison.as_ref()).for_each(|it| self.show_answer_comparison(it));
        }
        let mut sides = sides.into_iter();
        for cells in study.arms.chunk_by(|a, b| a.setting == b.setting) {
            let own: Vec<_> = sides.by_ref().take(cells.len()).filter(|runs| !runs.side.trials.is_empty()).collect();
            let place = printable(&cells[0].setting.label("").replacen('/', ": ", 1), 200);
            if !own.is_empty() {
                self.show(format!("Arms{place}"), [arms(study, cells).into()]);
            }
            let compared = study.comparisons.iter().filter(|it| it.setting == cells[0].setting);
            compared.for_each(|it| self.show_comparison(&it.comparison, self.all_metrics));
            self.show_arms(&place, &own);
            own.iter().for_each(|arm| self.check_runs(arm));
        }
        for cells in study.arms.chunk_by(|a, b| a.setting.stage == b.setting.stage) {
            let results: Vec<_> = cells.iter().map(|cell| (printable(&cell.name, 100), &cell.result)).collect();
            tracks_of(&results).iter().for_each(|tracks| self.show("As the load grows", loads(tracks)));
        }
        self.show("Predictions", [predictions(study).into()]);
        self.show("Boots and stages", [passage![boots(study), stages(study), amendments(study)].into()]);
        self.check_study(name, study);
        self.attest_study(name, study);
    }

    fn rule_on_study(&mut self, name: &str, study: &Experiment) {
        let names: BTreeSet<_> = study.arms.iter().map(|cell| &cell.name).collect();
        let valid: usize = study.arms.iter().map(|cell| cell.result.counted_runs().len()).sum();
        let runs: usize = study.arms.iter().map(|cell| cell.result.runs.len()).sum();
        let misses_slo = |cell: &&ArmResult| cell.result.slo_outcome() == Some(GateOutcome::Fail);
        let missing: Vec<_> = study.arms.iter().filter(misses_slo).map(ArmResult::label).collect();
        let has_answers = study.stages.iter().any(|stage| !stage.answers.is_empty() || !stage.commands.is_empty());
        let (tone, headline) = headline(study);
        let count = |wanted| study.predictions.iter().filter(|it| it.outcome == wanted).count();
        let predicted = (!study.predictions.is_empty()).then(|| {
            let [confirmed, refuted, open] =
                [PredictionOutcome::Confirmed, PredictionOutcome::Refuted, PredictionOutcome::Unresolved].map(count);
            format!("Predictions: {confirmed} confirmed, {refuted} refuted and {open} unresolved.\n")
        });
        let missing =
            (!missing.is_empty()).then(|| format!("The SLO is missed by {}.\n", printable(&missing.join(", "), 600)));
        let size = format!(
            "{}: {}, and {valid} of {} count.\n",
            paint(BOLD, name),
            counted(names.len() as u64, "arm"),
            counted(runs as u64, "run")
        );
        let troubled = study.stages.iter().filter(|it| it.reason.is_some() || !it.skipped.is_empty());
        let troubles: String = troubled.map(stage_line).collect();
        let body: Document = passage![size, missing, troubles, predicted, ending(study)];
        // Where a comparison says all that there is to say, it opens the page.
        let is_of_gate = Some(tone) == study.gate.map(Tone::from) || tone == Tone::Neutral;
        let has_news = has_answers
            || study.partial
            || !is_of_gate
            || study.arms.iter().any(|it| it.result.slo_met == Some(false))
            || study.stages.iter().any(|stage| stage.name.is_some() && stage.outcome != StageOutcome::Passed)
            || study.hosts.iter().any(|host| host.teardown_failed);
        let is_told = study.comparisons.len() == 1 || (study.gate.is_none() && !study.comparisons.is_empty());
        if is_told && !has_news { self.show("The study", [body.into()]) } else { self.rule(tone, headline, body) }
    }

    fn check_study(&mut self, name: &str, study: &Experiment) {
        let why = study.stopped.map_or(NO_END.into(), |halt| halt.to_string());
        let end = match study.stopped {
            None if !study.partial => GateOutcome::Pass,
            Some(ExperimentStop::MaxHours | ExperimentStop::MaxCost | ExperimentStop::MaxTotalTokens) => {
                GateOutcome::Inconclusive
            }
            _ => GateOutcome::Fail,
        };
        self.check(name, "the study came to its end", end, if end == GateOutcome::Pass { "" } else { &why });
        for stage in &study.stages {
            let Some(title) = stage.name.as_ref().map(|stage| format!("stage {stage}")) else { continue };
            let reason = stage.reason.clone().unwrap_or_default();
            match stage.outcome {
                StageOutcome::Failed | StageOutcome::Skipped => self.check(name, &title, GateOutcome::Fail, reason),
                StageOutcome::Inconclusive => self.check(name, &title, GateOutcome::Inconclusive, reason),
                StageOutcome::Pending | StageOutcome::Passed => {}
            }
            for (arm, why) in &stage.skipped {
                self.check(name, format!("{title}, arm {arm}"), GateOutcome::Fail, format!("skipped: {why}"));
            }
        }
        let (tone, headline) = headline(study);
        let whole = match ExperimentOutcome::of(study) {
            _ if tone == Tone::Bad => GateOutcome::Fail,
            ExperimentOutcome::Undecided => GateOutcome::Inconclusive,
            _ => GateOutcome::Pass,
        };
        self.check(name, "the study as a whole", whole, headline);
        if let Some(gate) = study.gate {
            self.check(name, "all gates", gate, "the worst of the study's gates");
        }
        for it in &study.predictions {
            let outcome = match it.outcome {
                PredictionOutcome::Confirmed => GateOutcome::Pass,
                PredictionOutcome::Refuted => GateOutcome::Fail,
                PredictionOutcome::Unresolved => GateOutcome::Inconclusive,
            };
            let claim = it.range.map_or("as simulated".into(), |range| range.to_string());
            let late = it.amendment.map(|number| format!(", from amendment {number}")).unwrap_or_default();
            let title = format!("prediction: {} {claim}{late}", metric::label(&it.metric));
            let seen = match &it.score {
                Some(score) => score_in_words(&it.metric, score),
                None => format!("seen: {}", it.delta.map_or("nothing".into(), signed_percent)),
            };
            self.check(&it.setting.label(&it.arm), title, outcome, seen);
        }
    }

    fn attest_study(&mut self, name: &str, study: &Experiment) {
        let file = &study.amendments.last().map_or(&study.registration, |last| &last.registration).file;
        let begun = format!("{}, begun on {}", paint(BOLD, name), when(study.started_at));
        let file = Block::Folded(Section::new("The study's file, as registered", [Block::Code(file.clone())]));
        self.attest([begun.into()].into_iter().chain(command(&study.environment)).chain([file]));
        let mut seen = BTreeSet::new();
        for ArmResult { name, result, .. } in
            study.arms.iter().filter(|cell| !cell.result.runs.is_empty() && seen.insert(&cell.name))
        {
            let title = format!("The machines and server of {}", printable(name, 100));
            self.attest([Block::Folded(Section::new(
                title,
                setup(result.plan.target.url.as_ref(), &result.environment),
            ))]);
        }
    }
}
