//! A study's arms, boots, verdicts and cost.

use std::collections::{BTreeMap, BTreeSet};

use tailmark_analysis::result::experiment::{
    ArmEvalResult, ArmResult as ArmCell, BootOutcome, Experiment, Prediction, PredictionOutcome, ServerStart,
    StageLoad, StageResult,
};
use tailmark_core::{GateOutcome, Nanos, Warning, WarningCode, metric};
use tailmark_util::text::{counted, grouped, printable, signed_percent};

use crate::document::{Document, passage};
use crate::format_number::{NONE, figure, number, unit};
use crate::paint::{BAD, BOLD, CAUTION, DIM, GOOD, paint};
use crate::table::{Cell, Table};
use crate::terminal::drift::contrasts;
use crate::terminal::eval::score_in_brief;
use crate::terminal::experiment_progress::{boot_lines, outcome_word, stage_line};
use crate::terminal::measurement::{half_width, slo};
use crate::terminal::predictions::scores;
use crate::terminal::telemetry::{diagnosis, telemetry};
use crate::{answer_comparison, comparison, footnotes, warning_lines};

/// Of the boots that failed, and of an amendment's lines.
const MAX_SHOWN: usize = 12;

pub fn experiment(study: &Experiment, all_metrics: bool) -> String {
    let mut sections = Vec::new();
    for stage in &study.stages {
        sections.push(answers(stage));
        let compared = stage.answers.iter().filter_map(|it| it.comparison.as_ref());
        sections.extend(compared.map(|it| answer_comparison(it).into()));
    }
    for cells in study.arms.chunk_by(|a, b| a.setting == b.setting) {
        sections.extend(cells.iter().any(|cell| !cell.result.runs.is_empty()).then(|| arms(study, cells)));
        let compared = study.comparisons.iter().filter(|it| it.setting == cells[0].setting);
        sections.extend(compared.map(|it| comparison(&it.comparison, all_metrics).into()));
    }
    sections.extend([predictions(study), boots(study), stages(study), amendments(study).into(), ending(study).into()]);
    Document::spaced(sections).to_string()
}

/// Each arm's own figures.
pub(crate) fn answers(stage: &StageResult) -> Document {
    let own = |it: &ArmEvalResult| {
        let arm = paint(BOLD, printable(&it.arm, 100));
        match (it.accuracy, &it.barred) {
            (Some(accuracy), _) => passage![format!("{arm} scores {}\n", score_in_brief(accuracy))],
            _ if !it.contrasts.is_empty() => passage![arm, "\n", contrasts(&it.contrasts)],
            (None, Some(why)) => passage![format!("{arm}: {}\n", printable(why, 600))],
            (None, None) => passage![arm, " has no two replies of its own to compare\n"],
        }
    };
    let title = format!("{}\n", paint(BOLD, format!("Stage {}", printable(stage.name.as_deref().unwrap_or(""), 100))));
    (!stage.answers.is_empty()).then(|| passage![title, stage.answers.iter().map(own).collect::<Document>()]).into()
}

pub(crate) fn arms(study: &Experiment, cells: &[ArmCell]) -> Document {
    let setting = &cells[0].setting;
    let names =
        [setting.stage.as_ref().map(|it| format!("Stage {it}")), setting.load.as_ref().map(|it| format!("Load {it}"))];
    let title: String = names.iter().flatten().map(|name| format!("{}: ", paint(BOLD, printable(name, 120)))).collect();
    let simulated =
        if cells.iter().any(|cell| cell.result.simulated) { paint(CAUTION, "SIMULATED ") } else { String::new() };
    let registration = study.amendments.last().map_or(&study.registration, |last| &last.registration);
    let is_shown =
        |key: &&String| *key != metric::ERROR_RATE && cells.iter().any(|cell| cell.result.summary.contains_key(*key));
    let keys: Vec<_> = registration.metrics.iter().filter(is_shown).collect();
    let mut table = Table::new(&[0]);
    table.styled_row(
        BOLD,
        ["arm", "valid", "errors"].map(String::from).into_iter().chain(keys.iter().map(|key| metric::label(key))),
    );
    table.styled_row(DIM, ["", "runs", ""].into_iter().chain(keys.iter().map(|key| unit(key))));
    let mut signs = Vec::new();
    for ArmCell { name, result, .. } in cells.iter().filter(|it| it.skipped.is_none() || !it.result.runs.is_empty()) {
        let (valid, all) = (result.counted_runs(), result.runs.len());
        let errors: u64 = result.runs.iter().map(|run| run.metrics.count(metric::ERRORS)).sum();
        let style = if valid.len() < all { BAD } else { <_>::default() };
        let mut row = vec![
            printable(name, 100).into(),
            Cell::styled(style, format!("{} of {all}", valid.len())),
            grouped(errors).into(),
        ];
        for key in &keys {
            let sign = footnotes::mark(valid.iter().flat_map(|run| &run.warnings), key);
            let half = |summary| half_width(summary).map(|half| format!(" ±{half}")).unwrap_or_default();
            row.push(
                Cell::from(result.summary.get(*key).map_or(NONE.into(), |it| figure(key, Some(it.mean)) + &half(it)))
                    .marked(sign),
            );
            signs.push(sign);
        }
        table.row(row);
    }
    let remark = |cell: &ArmCell| {
        let remark = match (&cell.abandoned, &cell.skipped) {
            (Some(why), _) => format!("was given up: {}", printable(why, 600)),
            (_, Some(why)) => format!("{}: {}", paint(CAUTION, "was skipped"), printable(why, 600)),
            _ if cell.quality_gate == Some(GateOutcome::Inconclusive) => {
                format!("went on, though the gate on its answers is {}", paint(CAUTION, "inconclusive"))
            }
            _ => return None,
        };
        Some(format!("{} {remark}\n", printable(&cell.name, 100)))
    };
    let of_arm = |cell: &ArmCell| {
        let lines = telemetry(&cell.result) + &slo(&cell.result).to_string() + &diagnosis(&cell.result.counted_runs());
        let lines: String = lines.lines().map(|line| format!("  {line}\n")).collect();
        (!lines.is_empty()).then(|| format!("{}\n{lines}", paint(BOLD, printable(&cell.name, 100))))
    };
    let notes = cells.iter().filter_map(of_arm).chain(cells.iter().filter_map(remark));
    let notes = footnotes::legend(&signs) + &notes.collect::<String>();
    passage![simulated, title, crate::terminal::plan::load(&cells[0].result.plan), "\n", table, notes]
}

pub(crate) fn predictions(study: &Experiment) -> Document {
    let mut table = Table::new(&[0, 1, 5, 6]);
    table.styled_row(BOLD, ["prediction", "metric", "range", "seen", "95% interval", "outcome"]);
    let ranged: Vec<_> = study.predictions.iter().filter_map(|it| Some((it, it.range?))).collect();
    for (it @ Prediction { arm, setting, metric, delta, low, high, .. }, range) in &ranged {
        let interval = low.zip(*high).map(|(low, high)| format!("{} to {}", signed_percent(low), signed_percent(high)));
        let figures = [range.to_string(), delta.map_or(NONE.into(), signed_percent), interval.unwrap_or(NONE.into())];
        let names = [printable(&setting.label(arm), 200), metric::label(metric)];
        table.row(
            names.into_iter().chain(figures).map(Cell::from).chain([outcome_cell(it.outcome)]).chain(lateness(it)),
        );
    }
    Document::spaced([if ranged.is_empty() { passage![] } else { table.into() }, scores(study)])
}

pub(crate) fn outcome_cell(outcome: PredictionOutcome) -> Cell {
    match outcome {
        PredictionOutcome::Confirmed => Cell::styled(GOOD, "confirmed"),
        PredictionOutcome::Refuted => Cell::styled(BAD, "refuted"),
        PredictionOutcome::Unresolved => Cell::styled(DIM, "unresolved"),
    }
}

pub(crate) fn lateness(prediction: &Prediction) -> Option<Cell> {
    prediction.amendment.map(|number| Cell::styled(CAUTION, format!("from amendment {number}")))
}

pub(crate) fn boots(study: &Experiment) -> Document {
    use BootOutcome::*;
    let outcomes = [Measured, Discarded, Rejected, NotReady, Lost, Interrupted];
    let outcomes: Vec<_> =
        outcomes.into_iter().filter(|it| study.boots.iter().any(|boot| boot.outcome == *it)).collect();
    let mut table = Table::new(&[0]);
    table.styled_row(
        BOLD,
        ["boots"].into_iter().chain(outcomes.iter().map(|it| outcome_word(*it))).chain(["ready in", "KV pool"]),
    );
    let mut seen = BTreeSet::new();
    let names = study.arms.iter().map(|cell| &cell.name).chain(study.boots.iter().map(|boot| &boot.arm));
    for name in names.filter(|name| seen.insert(*name) && study.boots.iter().any(|boot| boot.arm == **name)) {
        let own = || study.boots.iter().filter(|boot| boot.arm == *name);
        let used = || own().filter(|boot| matches!(boot.outcome, Measured | Lost));
        let counts = outcomes.iter().map(|it| own().filter(|boot| boot.outcome == *it).count().to_string());
        let times: Vec<_> = used().filter_map(|boot| boot.ready_s).collect();
        let time = (!times.is_empty())
            .then(|| Nanos::from_secs_f64(times.iter().sum::<f64>() / times.len() as f64).to_string());
        let pools: BTreeSet<_> = used().filter_map(|boot| boot.kv_tokens).collect();
        let pool = pools.first().zip(pools.last()).map(|(least, most)| match least == most {
            true => grouped(*least),
            false => format!("{} to {}", grouped(*least), grouped(*most)),
        });
        table.row(
            [printable(name, 100)].into_iter().chain(counts).chain([time, pool].map(|it| it.unwrap_or(NONE.into()))),
        );
    }
    // The same failure, again and again, needs telling once.
    let mut told = BTreeSet::new();
    let is_news = |boot: &&ServerStart| {
        matches!(boot.outcome, Rejected | NotReady | Lost) && told.insert((boot.arm.clone(), boot.reason.clone()))
    };
    let failure = |boot: &ServerStart| {
        format!("{}, in {}:\n{}", printable(&boot.arm, 100), printable(&boot.log, 200), boot_lines(boot))
    };
    let failures: String = study.boots.iter().filter(is_news).take(MAX_SHOWN).map(failure).collect();
    if study.boots.is_empty() { passage![] } else { passage![table, failures] }
}

pub(crate) fn stages(study: &Experiment) -> Document {
    let mut text = passage![];
    for stage in &study.stages {
        let mut table = Table::new(&[0, 1, 2, 3]);
        for done in &stage.commands {
            let code = done.exit_code.map_or("did not run".into(), |code| format!("exit code {code}"));
            table.row([
                String::new(),
                printable(&done.arm, 100),
                code,
                format!("{0}.json and {0}.log", printable(&done.file, 200)),
            ]);
        }
        text = text + stage_line(stage) + table;
    }
    text
}

pub(crate) fn amendments(study: &Experiment) -> String {
    let one = |(amendment, number): (&tailmark_analysis::result::experiment::Amendment, usize)| {
        let lines = amendment.changes.iter().take(MAX_SHOWN).map(|line| format!("  {}\n", printable(line, 200)));
        let more = (amendment.changes.len() > MAX_SHOWN).then(|| "  and more, which the result lists\n".into());
        let title = paint(CAUTION, format!("Amendment {number}"));
        format!(
            "{title}, after {}\n{}",
            counted(amendment.after_runs as u64, "run"),
            lines.chain(more).collect::<String>()
        )
    };
    study.amendments.iter().zip(1..).map(one).collect()
}

pub(crate) fn ending(study: &Experiment) -> String {
    let refusals = study.hosts.iter().zip(1..).filter_map(|(host, number)| {
        Some(format!("Host {number} was refused: {}\n", printable(host.refused.as_ref()?, 1500)))
    });
    let stopped = study.stopped.map(|halt| format!("{} the study ended because {halt}\n", paint(CAUTION, "Stopped:")));
    let sittings =
        if study.sittings.len() > 1 { format!(" in {} sittings", study.sittings.len()) } else { String::new() };
    let dollars = study.cost.dollars.map(|dollars| format!(", and cost ${}", number(dollars))).unwrap_or_default();
    let took = format!(
        "Registered as {:.12} on {}. It took {}{sittings} and {}{dollars}.\n",
        printable(&study.registration.sha256, 64),
        study.registration.at.strftime("%Y-%m-%d at %H:%M UTC"),
        Nanos::from_secs_f64(study.cost.hours * 3600.0),
        counted(study.cost.tokens.tokens(), "token")
    );
    let has_answers = study.stages.iter().any(|stage| !stage.answers.is_empty());
    let gate = study
        .gate
        .filter(|_| has_answers || study.comparisons.len() != 1 || study.comparisons[0].comparison.gate != study.gate)
        .map(|gate| match gate {
            GateOutcome::Pass => format!("All gates {}\n", paint(GOOD, "PASS")),
            GateOutcome::Fail => format!("A gate {}\n", paint(BAD, "FAILS")),
            GateOutcome::Inconclusive => format!("A gate is {}\n", paint(CAUTION, "INCONCLUSIVE")),
        });
    let unreleased = study.hosts.iter().zip(1..).filter(|(host, _)| host.teardown_failed);
    let unreleased = unreleased
        .map(|(_, number)| paint(BAD, format!("The teardown of host {number} failed: it may still cost money")) + "\n");
    let errors = study.arms.iter().filter_map(|cell| {
        Some(super::warnings::errors_line(
            &format!("in arm {}, ", printable(&cell.name, 100)),
            cell.result.too_many_errors()?,
        ))
    });
    refusals.chain(errors).chain(unreleased).chain([took]).chain(stopped).chain(gate).collect()
}

/// Each kind once, with the first place that has it and how many others do.
pub fn experiment_warnings(study: &Experiment) -> String {
    let mut kinds: Vec<(Warning, BTreeSet<String>)> = Vec::new();
    let mut add = |place: String, warning: &Warning| match kinds
        .iter_mut()
        .find(|(first, _)| first.code == warning.code)
    {
        Some((_, places)) => drop(places.insert(place)),
        None => kinds
            .push((Warning { message: format!("{place}: {}", warning.message), ..warning.clone() }, [place].into())),
    };
    study.arms.iter().for_each(|cell| cell.result.warnings.iter().for_each(|warning| add(cell.label(), warning)));
    let runs: Vec<_> = study.arms.iter().flat_map(|cell| cell.result.runs.iter().map(move |run| (cell, run))).collect();
    for (worst, places) in tailmark_analysis::result::worst_warnings(runs.iter().map(|(_, run)| *run).enumerate()) {
        places.into_iter().for_each(|place| add(runs[place].0.label(), worst));
    }
    for (stage, it) in study.stages.iter().flat_map(|stage| stage.answers.iter().map(move |it| (stage, it))) {
        let place = StageLoad { stage: stage.name.clone(), load: None }.label(&it.arm);
        let compared = it.comparison.iter().flat_map(|comparison| &comparison.warnings);
        it.warnings.iter().chain(compared).for_each(|warning| add(place.clone(), warning));
    }
    for compared in &study.comparisons {
        let sides = [&compared.comparison.baseline.name, &compared.comparison.current.name];
        let is_of_a_side =
            |warning: &&Warning| sides.iter().any(|name| warning.message.starts_with(&format!("{name}: ")));
        let own =
            compared.comparison.warnings.iter().filter(|it| !is_of_a_side(it) || it.code == WarningCode::MixedSettings);
        own.for_each(|warning| add(compared.setting.label(&compared.arm), warning));
    }
    let with_others = |(warning, places): (Warning, BTreeSet<String>)| match places.len() {
        1 => warning,
        count => Warning { message: format!("{} (and in {} more)", warning.message, count - 1), ..warning },
    };
    let of_arms = kinds.into_iter().map(with_others);
    warning_lines(&study.warnings.iter().cloned().chain(of_arms).chain(sealed_warnings(study)).collect::<Vec<_>>())
}

/// Each once, with the predictions that have it.
fn sealed_warnings(study: &Experiment) -> Vec<Warning> {
    let registrations = [&study.registration].into_iter().chain(study.amendments.iter().map(|it| &it.registration));
    let mut all = BTreeMap::<&String, (&Warning, BTreeSet<String>)>::new();
    for seal in registrations.flat_map(|it| &it.sealed) {
        for warning in &seal.warnings {
            all.entry(&warning.message).or_insert((warning, BTreeSet::new())).1.insert(seal.setting.label(&seal.arm));
        }
    }
    let placed = |(warning, places): (&Warning, BTreeSet<String>)| {
        let places = printable(&Vec::from_iter(places).join(", "), 200);
        Warning { message: format!("the prediction for {places}: {}", warning.message), ..warning.clone() }
    };
    all.into_values().map(placed).collect()
}
