//! The warnings of a whole experiment.

use std::collections::{BTreeMap, BTreeSet};

use tailmark_analysis::result::experiment::{Experiment, StageLoad};
use tailmark_core::{Warning, WarningCode};

use crate::format::{clause, join, printable};
use crate::model::Document;
use crate::views::common::{self, prefixed, worst_by_place};

/// Each kind of warning once, with the first place that has it and how many others do.
pub fn warnings(experiment: &Experiment) -> Document {
    let mut kinds: Vec<(Warning, BTreeSet<String>)> = Vec::new();
    let mut add = |place: String, warning: &Warning| match kinds.iter_mut().find(|(it, _)| it.code == warning.code) {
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
    common::warnings(experiment.warnings.iter().chain(of_arms).chain(&of_predictions(experiment)))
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
