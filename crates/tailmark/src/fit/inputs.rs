//! Stored results as the loads of a fit.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use tailmark_analysis::RunSet;
use tailmark_analysis::result::ResultKind;
use tailmark_analysis::result::sweep::Sweep;
use tailmark_core::{Warning, WarningCode};
use tailmark_store::files::{kind_of, read_result};
use tailmark_store::{load_arms, load_run_set, run_set_of_point};
use tailmark_util::file::{read_text, shown};

use super::observation::Observation;
use crate::error::{Error, refuse_if};

const MAX_LOADS: usize = 64;

/// Without copies, which would pass for repeats, and for held-out runs.
pub(super) fn read(paths: &[PathBuf], warnings: &mut Vec<Warning>) -> Result<Vec<RunSet>, Error> {
    let mut all: Vec<RunSet> = Vec::new();
    for path in paths {
        let earlier = all.len();
        for runs in run_sets(path)? {
            let is_same =
                |other: &RunSet| other.entries.iter().map(|it| &it.run).eq(runs.entries.iter().map(|it| &it.run));
            if !runs.entries.is_empty() && all[..earlier].iter().any(is_same) {
                warnings.push(left_out(&runs.name, "it repeats an earlier file"));
            } else {
                all.push(runs);
            }
        }
    }
    Ok(all)
}

fn left_out(name: &str, why: impl std::fmt::Display) -> Warning {
    Warning::new(WarningCode::RunsLeftOut, format!("{name} is left out: {why}"))
}

/// Of one result in a folder.
fn file_of(runs: &RunSet, setup: usize) -> Option<String> {
    let records = runs.entries.iter().find(|entry| entry.setup == Some(setup))?.records.as_ref()?;
    Some(shown(&records.parent()?.with_extension("json")))
}

fn run_sets(path: &Path) -> Result<Vec<RunSet>, Error> {
    if kind_of(path) != Some(ResultKind::Sweep) {
        return Ok(match load_arms(path)? {
            Some(arms) => {
                let in_full = |arm: RunSet| RunSet { name: format!("{}:{}", shown(path), arm.name), ..arm };
                arms.groups.into_iter().flatten().map(in_full).collect()
            }
            None => vec![load_run_set(&[path.into()])?],
        });
    }
    let sweep: Sweep = read_result(path, ResultKind::Sweep)?;
    let runs = |point: &tailmark_analysis::result::sweep::Point| {
        let name = format!("{} at {}", shown(path), point.place.level.in_words(&sweep.series.plan));
        run_set_of_point(name, path, &sweep, point)
    };
    Ok(sweep.points.iter().map(runs).collect())
}

/// Those that can be simulated, with a warning for each of the others.
pub(super) fn observe(
    run_sets: &[RunSet],
    given: &[String],
    warnings: &mut Vec<Warning>,
) -> Result<Vec<Observation>, Error> {
    let mut observations = Vec::new();
    for runs in run_sets {
        if runs.setups.is_empty() {
            warnings.push(left_out(&runs.name, "a table does not say what its load was"));
        }
        for setup in 0..runs.setups.len() {
            let name = file_of(runs, setup).filter(|_| runs.setups.len() > 1).unwrap_or_else(|| runs.name.clone());
            match Observation::of(runs, setup, given) {
                Ok(it) => observations.push(Observation { name, ..it }),
                Err(why) => warnings.push(left_out(&name, why)),
            }
        }
    }
    let observations = Observation::merged(observations);
    refuse_if!(observations.len() > MAX_LOADS, "a fit takes up to {MAX_LOADS} loads; choose a few that differ widely");
    for it in observations.iter().filter(|it| !it.settings.overruling.is_empty()) {
        let message = format!("{} showed {}, which overrides --set", it.name, it.settings.overruling.join(", "));
        warnings.push(Warning::new(WarningCode::MixedSettings, message));
    }
    Ok(observations)
}

/// Refuses what would fit two things at once, or score the simulator against itself.
pub(super) fn require_alike(fitted: &[RunSet], checks: &[RunSet]) -> Result<(), Error> {
    let setups = || fitted.iter().chain(checks).flat_map(|runs| runs.setups.iter().map(move |it| (&runs.name, it)));
    let Some((name, first)) = setups().next() else { return Ok(()) };
    if let Some((other, _)) = setups().find(|(_, it)| it.simulated != first.simulated) {
        let (simulated, real) = if first.simulated { (name, other) } else { (other, name) };
        return Err(Error::usage(format!(
            "{simulated} is simulated and {real} is not; fit only real results, or only simulated ones"
        )));
    }
    if let Some((_, other)) = setups().find(|(_, it)| it.plan.target.model != first.plan.target.model) {
        let [first, other] = [first, other].map(|setup| &setup.plan.target.model);
        return Err(Error::usage(format!("the results are of {first} and of {other}; a profile describes one model")));
    }
    let tags: BTreeSet<_> = fitted.iter().flat_map(|runs| &runs.entries).map(|entry| &entry.run.tag).collect();
    let is_fitted = |runs: &&RunSet| runs.entries.iter().any(|it| !it.run.tag.is_empty() && tags.contains(&it.run.tag));
    checks.iter().find(is_fitted).map_or(Ok(()), |runs| {
        Err(Error::usage(format!("--check {} is among the fitted results, so it would check nothing", runs.name)))
    })
}

pub(super) fn started_at(path: &Path) -> Option<jiff::Timestamp> {
    #[derive(serde::Deserialize)]
    struct Dated {
        started_at: jiff::Timestamp,
    }
    let text = path.is_file().then(|| read_text(path))?.ok()?;
    serde_json::from_str::<Dated>(&text).ok().map(|it| it.started_at)
}
