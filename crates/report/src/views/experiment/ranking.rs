//! An experiment's arms in the order of merit, and what its time limit will cut.

use tailmark_analysis::result::experiment::{ArmRanking, Experiment, ExperimentPlan, RankedArm};
use tailmark_core::{LoadModel, Nanos, metric};

use crate::format::{counted, join, printable, rounded, signed_percent, when};
use crate::model::{Document, Style, Table, caution, dim};
use crate::views::common::more;

const MAX_ROWS: usize = 20;
const MAX_NAMES: usize = 5;

/// The leader of the only load that has a ranking.
pub(super) fn leader(it: &Experiment) -> Option<String> {
    let [ranking] = &it.rankings[..] else { return None };
    let (first, others) = ranking.arms.split_first().filter(|(first, _)| first.is_sound)?;
    let level = others.iter().filter(|arm| arm.is_sound && arm.value.is_some() && !arm.behind).count();
    let doubt = match level {
        0 if others.iter().all(|arm| !arm.is_sound) => "; the others are ruled out".into(),
        0 => String::new(),
        _ => format!("; {} may be as good", counted(level, "other")),
    };
    let (name, label) = (printable(&first.arm, 60), metric::label(&ranking.metric));
    Some(format!("{name} ranks first on {label}, at {}{doubt}.", rounded(&ranking.metric, first.value?)))
}

/// A table for each load that has three arms or more.
pub(super) fn rankings(it: &Experiment) -> Document {
    Document::spaced(it.rankings.iter().map(|ranking| table(it, ranking)))
}

fn table(it: &Experiment, ArmRanking { setting, metric: key, arms }: &ArmRanking) -> Document {
    let own = || it.arms.iter().filter(|arm| arm.setting == *setting);
    let baseline = own().next().and_then(|first| Some(first.result.summary.get(key)?.mean)).filter(|mean| *mean > 0.0);
    let row = |(place, arm): (usize, &RankedArm)| {
        let standing = match arm {
            RankedArm { runs: 0, .. } => caution("no valid run"),
            RankedArm { is_sound: false, .. } => Style::Bad.of("misses the SLO or does less work"),
            _ if place == 1 => Style::Good.of("first"),
            RankedArm { behind: true, .. } => "behind".into(),
            _ => "may be as good".into(),
        };
        let is_baseline = own().next().is_some_and(|first| first.name == arm.arm);
        let change = arm.value.zip(baseline).map_or("-".into(), |(own, base)| signed_percent(own / base - 1.0));
        let value = arm.value.map_or("-".into(), |value| rounded(key, value));
        let change = if is_baseline { "baseline".into() } else { change };
        cells![place.to_string(), printable(&arm.arm, 100), arm.runs.to_string(), value, change, standing]
    };
    let heading = cells!["rank", printable(&setting.label("arm"), 100), "runs", metric::label(key), "change", ""];
    let is_fixed = own().any(|arm| matches!(arm.result.plan.shape, LoadModel::Open { .. }));
    let advice = when(is_fixed, "This ranks latency at one rate; `tailmark tune` ranks by capacity, which is cost.\n");
    stack![
        Table::new([1, 5]).heading(heading).rows((1..).zip(arms).take(MAX_ROWS).map(row)),
        more(arms.len(), MAX_ROWS),
        dim(advice)
    ]
}

/// What a limit on time or cost leaves undone.
pub(super) fn cut(plan: &ExperimentPlan) -> Option<Document> {
    let cut = plan.cut.as_ref()?;
    let lost = plan.schedule.get(cut.runs..)?;
    let first = lost.first()?;
    let never: Vec<_> = lost.iter().filter(|job| job.round == 1).collect();
    let names = join(never.iter().take(MAX_NAMES).map(|job| printable(&job.setting.label(&job.arm), 100)), "  ");
    let never = (!never.is_empty()).then(|| {
        format!(
            "{} will never run: {names}{}\n",
            counted(never.len(), "arm"),
            when(never.len() > MAX_NAMES, " and more")
        )
    });
    let stage =
        first.setting.stage.as_ref().map(|name| format!(" of stage {}", printable(name, 100))).unwrap_or_default();
    let (limit, runs, all) = (Nanos::from_secs_f64(cut.limit_s), cut.runs, plan.schedule.len());
    let headline = format!(
        "The limit of {limit} leaves time for at most {runs} of {all} runs, and ends round {}{stage}.\n",
        first.round
    );
    Some(stack![
        caution(headline),
        never,
        "Take fewer arms or repeats, or let `tailmark tune` spend the time on the contenders.\n"
    ])
}
