//! Stored results as the loads of a fit.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use tailmark::fit::Observation;
use tailmark_analysis::RunSet;
use tailmark_analysis::result::ResultKind;
use tailmark_analysis::result::sweep::Sweep;
use tailmark_core::{Warning, WarningCode};
use tailmark_store::files::{kind_of, read_result};
use tailmark_store::{load_arms, load_side, side_of_point};
use tailmark_util::file::read_text;

use crate::commands::compare::name_of;
use crate::exit::CliError;

const MAX_LOADS: usize = 64;

/// Without copies, which would pass for repeats, and for held-out runs.
pub fn read(paths: &[PathBuf], warnings: &mut Vec<Warning>) -> Result<Vec<RunSet>, CliError> {
    let mut all: Vec<RunSet> = Vec::new();
    for path in paths {
        let earlier = all.len();
        for side in sides(path)? {
            let is_same =
                |other: &RunSet| other.trials.iter().map(|it| &it.run).eq(side.trials.iter().map(|it| &it.run));
            if !side.trials.is_empty() && all[..earlier].iter().any(is_same) {
                warnings.push(left_out(&side.name, "it repeats an earlier file, and a copy is no new evidence"));
            } else {
                all.push(side);
            }
        }
    }
    Ok(all)
}

fn left_out(name: &str, why: &str) -> Warning {
    Warning::new(WarningCode::RunsLeftOut, format!("{name} is left out: {why}"))
}

/// Of one result in a folder.
fn file_of(side: &RunSet, setup: usize) -> Option<String> {
    let records = side.trials.iter().find(|trial| trial.setup == Some(setup))?.records.as_ref()?;
    Some(name_of(&records.parent()?.with_extension("json")))
}

fn sides(path: &Path) -> Result<Vec<RunSet>, CliError> {
    if kind_of(path) != Some(ResultKind::Sweep) {
        return Ok(match load_arms(path)? {
            Some(arms) => {
                let in_full = |arm: RunSet| RunSet { name: format!("{}:{}", name_of(path), arm.name), ..arm };
                arms.groups.into_iter().flatten().map(in_full).collect()
            }
            None => vec![load_side(&[path.into()])?],
        });
    }
    let sweep: Sweep = read_result(path, ResultKind::Sweep)?;
    let side = |point: &tailmark_analysis::result::sweep::Point| {
        let name = format!("{} at {}", name_of(path), point.place.level.in_words(&sweep.series.plan));
        side_of_point(name, path, &sweep, point)
    };
    Ok(sweep.points.iter().map(side).collect())
}

/// Those that can be simulated, with a warning for each of the others.
pub fn observe(sides: &[RunSet], given: &[String], warnings: &mut Vec<Warning>) -> Result<Vec<Observation>, CliError> {
    let mut observations = Vec::new();
    for side in sides {
        if side.setups.is_empty() {
            warnings.push(left_out(&side.name, "a table does not say what its load was"));
        }
        for setup in 0..side.setups.len() {
            let name = file_of(side, setup).filter(|_| side.setups.len() > 1).unwrap_or_else(|| side.name.clone());
            match Observation::of(side, setup, given) {
                Ok(it) => observations.push(Observation { name, ..it }),
                Err(why) => warnings.push(left_out(&name, &why)),
            }
        }
    }
    let observations = Observation::merged(observations);
    if observations.len() > MAX_LOADS {
        return Err(CliError::usage(format!("a fit takes up to {MAX_LOADS} loads; choose a few that differ widely")));
    }
    for it in observations.iter().filter(|it| !it.settings.overruling.is_empty()) {
        let message =
            format!("{} showed {}, which stands in place of --set", it.name, it.settings.overruling.join(", "));
        warnings.push(Warning::new(WarningCode::MixedSettings, message));
    }
    Ok(observations)
}

/// Refuses what would fit two things at once, or score the twin against itself.
pub fn require_alike(fitted: &[RunSet], checks: &[RunSet]) -> Result<(), CliError> {
    let setups = || fitted.iter().chain(checks).flat_map(|side| side.setups.iter().map(move |it| (&side.name, it)));
    let Some((name, first)) = setups().next() else { return Ok(()) };
    if let Some((other, _)) = setups().find(|(_, it)| it.simulated != first.simulated) {
        let (simulated, real) = if first.simulated { (name, other) } else { (other, name) };
        return Err(CliError::usage(format!("{simulated} is simulated and {real} is not; leave the simulated out")));
    }
    if let Some((_, other)) = setups().find(|(_, it)| it.plan.target.model != first.plan.target.model) {
        let [first, other] = [first, other].map(|setup| &setup.plan.target.model);
        return Err(CliError::usage(format!("the results are of {first} and of {other}; a profile is of one model")));
    }
    let tags: BTreeSet<_> = fitted.iter().flat_map(|side| &side.trials).map(|trial| &trial.run.tag).collect();
    let is_fitted = |side: &&RunSet| side.trials.iter().any(|it| !it.run.tag.is_empty() && tags.contains(&it.run.tag));
    checks.iter().find(is_fitted).map_or(Ok(()), |side| {
        Err(CliError::usage(format!("--check {} is among the fitted results, so it would check nothing", side.name)))
    })
}

pub fn started_at(path: &Path) -> Option<jiff::Timestamp> {
    #[derive(serde::Deserialize)]
    struct Dated {
        started_at: jiff::Timestamp,
    }
    let text = path.is_file().then(|| read_text(path))?.ok()?;
    serde_json::from_str::<Dated>(&text).ok().map(|it| it.started_at)
}
