//! What a reader of a history should know before believing it.

use std::collections::{BTreeMap, BTreeSet};

use tailmark_core::{Warning, WarningCode, metric};
use tailmark_stats::{ChangePointModel, are_autocorrelated};
use tailmark_util::text::{counted, printable};

use super::{HistorySeries, MIN_TESTED, MetricHistory, some_of};
use crate::RunSet;
use crate::metric_role::warn_about;

/// With fewer, even a plain step is hardly rarer than chance.
const MIN_FOR_A_STEP: usize = 10;
/// A setting that goes back to an earlier value this often belongs to two servers, and not to one that changed.
const RETURNS: usize = 3;

pub(super) fn several_workloads(series: &[HistorySeries]) -> Option<Warning> {
    let other = series.iter().find(|history| !history.differences.is_empty())?;
    let message = format!(
        "the results have different workloads ({}), so each gets its own history; keep one workload per folder",
        printable(&other.differences.join("; "), 300)
    );
    Some(Warning::new(WarningCode::DifferentWorkload, message))
}

/// `models` are those of the main metrics.
pub(super) fn of_series(history: &HistorySeries, sets: &[&RunSet], models: &[ChangePointModel]) -> Vec<Warning> {
    let apart = "the latest result is an outlier in {metrics}; measure again to tell a change point from a bad day";
    let apart = warn_about(WarningCode::OneSitting, history.latest_outliers(), apart);
    let own = [few_results(history), apart, correlated(history, models), mixed(history), other_slo(sets)];
    own.into_iter().flatten().chain(of_results(sets)).collect()
}

fn few_results(history: &HistorySeries) -> Option<Warning> {
    let results = counted(history.results.len() as u64, "result");
    let message = match history.results.len() {
        MIN_FOR_A_STEP.. => return None,
        MIN_TESTED.. => {
            format!("with {results}, even a large change may be missed; reliable detection needs {MIN_FOR_A_STEP}")
        }
        _ => format!("finding change points needs at least {MIN_TESTED} results; this history has {results}"),
    };
    Some(Warning::new(WarningCode::NotTested, message + ". `tailmark compare` compares any two"))
}

fn correlated(history: &HistorySeries, models: &[ChangePointModel]) -> Option<Warning> {
    let message = "consecutive results are correlated, so a change may come from the machine; confirm it with `tailmark \
         experiment`, which interleaves both versions";
    let applies = history.metrics.iter().any(MetricHistory::has_marks) && are_autocorrelated(models.iter());
    applies.then(|| Warning::new(WarningCode::BetweenSittings, message))
}

fn mixed(history: &HistorySeries) -> Option<Warning> {
    let mut settings = BTreeMap::<_, (BTreeSet<_>, usize)>::new();
    for change in history.results.iter().flat_map(|entry| entry.changes.clone()) {
        let (left, returns) = settings.entry(change.setting).or_default();
        *returns += usize::from(left.contains(&change.current));
        left.insert(change.baseline);
    }
    let (setting, (values, _)) = settings.into_iter().find(|(_, (_, returns))| *returns >= RETURNS)?;
    let message = format!(
        "{} goes back and forth ({}), which counts as noise and hides changes; keep one setting per folder",
        printable(&setting, 60),
        some_of(&Vec::from_iter(values))
    );
    Some(Warning::new(WarningCode::MixedSettings, message))
}

fn other_slo(sets: &[&RunSet]) -> Option<Warning> {
    let latest = sets.last()?;
    let has_slo = |set: &RunSet| set.setup().is_some_and(|setup| !setup.plan.slo.is_empty());
    let others = sets.iter().filter(|set| has_slo(set) && !set.shares_slo(latest)).count() as u64;
    let message =
        format!("{} had a different SLO from the latest, so their goodput is left out", counted(others, "result"));
    (others > 0).then(|| Warning::new(WarningCode::NotTested, message).about([metric::GOODPUT, metric::SLO_SHARE]))
}

/// Each kind of warning that the results have, once, in the words of the latest that has it.
fn of_results(sets: &[&RunSet]) -> Vec<Warning> {
    let mut kinds: Vec<(Warning, BTreeSet<&String>)> = Vec::new();
    for set in sets.iter().rev() {
        for warning in set.caveats() {
            match kinds.iter_mut().find(|(first, _)| first.code == warning.code) {
                Some((_, names)) => drop(names.insert(&set.name)),
                None => kinds.push((warning.with_subject(&printable(&set.name, 100)), BTreeSet::from([&set.name]))),
            }
        }
    }
    for (warning, names) in kinds.iter_mut().filter(|(_, names)| names.len() > 1) {
        warning.message += &format!(" (also in {})", counted(names.len() as u64 - 1, "earlier result"));
    }
    kinds.into_iter().map(|(warning, _)| warning).collect()
}
