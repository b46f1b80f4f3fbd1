//! The experiment that would set the shortlist against the default on vLLM, with each arm's simulated result beside it.

use std::io::Write;
use std::path::{Path, PathBuf};

use tailmark_analysis::result::RunResult;
use tailmark_analysis::result::sim_sweep::SimSweep;
use tailmark_core::{Plan, RunLength, metric};
use tailmark_sim::Profile;
use tailmark_util::file::{FileError, write_json};
use toml::{Table, Value};

use super::grid::vllm_flags;
use super::settings::load_table;
use crate::spec::Settings;

const MIN_REPEATS: u32 = 5;
const PLACEHOLDER: &str = "MODEL";
const PREFACE: &str = "\
# Written by `tailmark sim sweep`: the default against the settings that did best in simulation.
# Each command gives the engine's settings as they were simulated. Add whatever else your server is started with.
# The warm-up is the simulated one. If a fresh server needs longer, sweep again with --warmup 60s.
";

pub(super) struct Arm<'a> {
    /// In the sweep's settings.
    pub place: usize,
    pub profile: &'a Profile,
    pub prediction: RunResult,
}

/// Beside `result`, under a name that is free: an older experiment may have been edited, or have begun.
pub(super) fn write(result: &Path, sweep: &SimSweep, arms: &[Arm], given: &Settings) -> Result<PathBuf, FileError> {
    let named = |attempt: u32| {
        let ending = if attempt == 1 { "confirm".into() } else { format!("confirm-{attempt}") };
        let predictions = (0..arms.len()).map(|at| match at {
            0 => result.with_extension(format!("{ending}.default.json")),
            rank => result.with_extension(format!("{ending}.pick-{rank}.json")),
        });
        (result.with_extension(format!("{ending}.toml")), predictions.collect::<Vec<_>>())
    };
    let is_free =
        |(path, predictions): &(PathBuf, Vec<PathBuf>)| !path.exists() && !predictions.iter().any(|it| it.exists());
    let (path, predictions) = (1..).map(named).find(is_free).unwrap_or_default();
    arms.iter().zip(&predictions).try_for_each(|(arm, path)| write_json(path, &arm.prediction))?;

    let model = model(sweep, given);
    let hint = match given.value("model") {
        Some(_) => "",
        None if model == PLACEHOLDER => "# Put your model's name or folder in place of MODEL.\n",
        None => "# The model has the name under which it was served. If vLLM can't load that, put its folder there.\n",
    };
    let mut metrics = metric::headlines();
    metrics.retain(|key| sweep.settings[arms[1].place].summary.contains_key(key));
    for key in sweep.plan.slo.0.iter().map(|limit| limit.metric.key()).chain([sweep.latency.clone()]) {
        metrics.extend(Some(key).filter(|key| !metrics.contains(key)));
    }
    let (repeats, metrics) = (sweep.plan.repeat.get().max(MIN_REPEATS), Value::from(metrics));
    let mut text =
        format!("{PREFACE}{hint}repeats = {repeats}\nmetrics = {metrics}\n\n[run]\n{}", load(sweep, given, &path));
    for (arm, prediction) in arms.iter().zip(&predictions) {
        let changes = sweep.settings[arm.place].changes_from(&sweep.settings[0]);
        let name = changes.map(|(key, value)| format!("{}={value}", short(key))).collect::<Vec<_>>().join(",");
        let entries = [
            ("name", if name.is_empty() { "default".into() } else { name }),
            ("command", format!("vllm serve {model} --host 127.0.0.1 --port {{port}} {}", vllm_flags(arm.profile))),
            ("predicted", prediction.file_name().unwrap_or_default().to_string_lossy().into_owned()),
        ];
        text += "\n[[arm]]\n";
        text.extend(entries.map(|(key, value)| format!("{key} = {}\n", Value::from(value))));
    }
    let written = std::fs::File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes()));
    written.map_err(FileError::writing(&path))?;
    Ok(path)
}

/// All seven keys together must fit an arm's name.
fn short(key: &str) -> &str {
    ["max_num_batched_", "max_num_", "max_"]
        .iter()
        .find_map(|start| key.strip_prefix(start))
        .map_or_else(|| key.split('_').next().unwrap_or(key), |rest| if rest == "tokens" { "budget" } else { rest })
}

/// A profile may be anyone's, and its model's name goes into a shell's command.
fn model(sweep: &SimSweep, given: &Settings) -> String {
    let is_plain = |name: &&String| {
        name.chars().all(|c| c.is_ascii_alphanumeric() || "._/-:+@".contains(c))
            && name.starts_with(|c| c != '-')
            && **name != Profile::default().model
    };
    let of_profile = || Some(&sweep.plan.target.model).filter(is_plain).cloned();
    given.value("model").map(tailmark_util::shell::quote).or_else(of_profile).unwrap_or_else(|| PLACEHOLDER.into())
}

fn load(sweep: &SimSweep, given: &Settings, path: &Path) -> Table {
    let mut load = load_table(given);
    load.remove("repeat");
    // An experiment's own default is longer than the one that was simulated.
    load.entry("warmup").or_insert_with(|| match sweep.plan.warmup {
        RunLength::Requests(count) => count.to_string().into(),
        RunLength::Time(span) => span.to_string().into(),
    });
    if sweep.plan.auto_length.is_some() && sweep.plan.length != Plan::default().length {
        load.insert("duration".into(), sweep.plan.length.to_string().into());
    }
    load.extend((!sweep.plan.slo.is_empty()).then(|| ("slo".into(), sweep.plan.slo.to_string().into())));
    // An experiment's paths start from its own folder.
    let is_elsewhere = path.parent().is_some_and(|folder| !folder.as_os_str().is_empty());
    for key in ["corpus", "tokenizer"].into_iter().filter(|_| is_elsewhere) {
        if let Some(Value::String(place)) = load.get_mut(key)
            && let Ok(whole) = std::fs::canonicalize(&*place)
        {
            *place = whole.to_string_lossy().into_owned();
        }
    }
    load
}
