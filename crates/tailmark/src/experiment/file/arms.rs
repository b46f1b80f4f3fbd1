//! The arms of an experiment's file, with those that its matrix makes.

use std::num::NonZeroU32;

use tailmark_analysis::result::experiment::PredictedChange;
use tailmark_core::metric;
use tailmark_util::shell::is_variable_name;
use tailmark_util::shell::placeholders::{self, PORT, Values};
use tailmark_util::text::printable;
use tailmark_util::{ParseError, ParseResult};

use super::section::{self, JobKeys, Section, remaining_settings};
use crate::experiment::local::server::{ServerSpec, StartChecks};
use crate::experiment::secrets::Secrets;
use crate::spec::document::{Entry, Table, nearest};
use crate::spec::parse::count;
use crate::spec::{Setting, Settings, Spec};

const MAX_ARMS: usize = 1000;

crate::spec! {
    /// The keys of an arm that keep their placeholders, so that no value of the matrix is ever read as one.
    pub struct ArmTemplate {
        /// The arm's name
        name: Option<String> = key(Own, Harmless);
        /// The command that starts its server, with {port} for the port
        command: Option<String> = key(Own, StartsProgram);
        /// A command that stops a server which signals can't reach
        stop: Option<String> = key(Own, StartsProgram);
    }
}

crate::spec! {
    /// An arm's other keys.
    pub struct ArmOptions {
        /// A fixed port
        port: Option<NonZeroU32> as count::<65_535> = key(Own, Harmless).value("N");
        /// The container image, for the record
        image: Option<String> = key(Own, Harmless);
        /// The expected KV pool; a server start with a different one is rejected
        kv_tokens: Option<NonZeroU32> as grouped_count = key(Own, Harmless).value("N");
        /// The loads that it is measured under; by default, all
        loads: Vec<String> = key(Own, Harmless);
        /// Simulated results, one for each load, to preregister before the run and score after it
        predicted: Vec<String> = key(Own, Harmless);
    }
}

fn grouped_count(text: &str) -> ParseResult<NonZeroU32> {
    count::<{ u32::MAX }>(&text.replace(['_', ','], ""))
}

#[derive(Clone)]
pub struct ArmSpec {
    pub name: String,
    pub line: u64,
    /// `None` for a server that is already running, and for the simulator.
    pub server: Option<ServerSpec>,
    pub checks: StartChecks,
    pub options: Section<ArmOptions>,
    pub predictions: Vec<(Entry, PredictedChange)>,
    pub settings: Settings,
}

/// One value of a list of the matrix.
struct Choice {
    key: String,
    value: String,
    /// In the arm's name: the value, or for a secret its position in the list.
    label: String,
}

/// The key of the metric that `entry` calls `name`.
pub fn metric_key(entry: &Entry, name: &str) -> ParseResult<String> {
    metric::key_of(&name.trim().to_lowercase()).filter(|key| metric::is_merit(key)).ok_or_else(|| {
        let common = ["throughput", "goodput", "ttft_p50", "ttft_p95", "ttft_p99", "tpot_p50", "e2e_p95", "error_rate"];
        let (advice, name) =
            (nearest(name, common.into_iter()).unwrap_or("ttft_p95 or throughput"), printable(name, 60));
        ParseError::at(entry.line, format!("'{name}' is not a metric that arms are compared on; try {advice}"))
    })
}

/// `checks` are the file's own, which hold for every arm that has none.
pub fn read(file: &mut Table, checks: &Section<StartChecks>, secrets: &Secrets) -> ParseResult<Vec<ArmSpec>> {
    let (mut matrix, listed) = (file.take("matrix"), file.take("arm"));
    let axes = matrix.as_ref().map(Entry::table).transpose()?.unwrap_or_default();
    let (axes, fixed): (Vec<_>, Vec<_>) = axes.rest().iter().partition(|entry| entry.value.is_array());
    matrix.iter_mut().for_each(|matrix| matrix.keep(|entry| !entry.value.is_array()));
    let mut templates = listed.as_ref().map_or(Vec::new(), |listed| listed.items().to_vec());
    // What a matrix holds beside its lists is an arm of its own.
    templates.extend(matrix.filter(|_| !fixed.is_empty()));
    let uses = |template: &Entry, axis: &Entry| placeholders::names(&template.value.to_string()).contains(&axis.key);
    for axis in &axes {
        if axis.items().is_empty() || axis.key == PORT || !templates.iter().any(|template| uses(template, axis)) {
            return Err(axis.problem("a matrix list needs at least one value, and an arm that uses it as {NAME}"));
        }
    }
    let mut arms: Vec<ArmSpec> = Vec::new();
    for template in &templates {
        let used: Vec<_> = axes.iter().copied().filter(|axis| uses(template, axis)).collect();
        let count = used.iter().fold(1usize, |count, axis| count.saturating_mul(axis.items().len()));
        if count > MAX_ARMS - arms.len() {
            return Err(template.problem(format!("an experiment has at most {MAX_ARMS} arms")));
        }
        for index in 0..count {
            let arm = read_arm(template, &combination(&used, index, secrets)?, checks)?;
            if arms.iter().any(|other| other.name == arm.name) {
                return Err(ParseError::at(arm.line, format!("two arms are named '{}'", arm.name)));
            }
            arms.push(arm);
        }
    }
    let first =
        arms.first_mut().ok_or("the experiment has no [[arm]]; `tailmark experiment init` writes an example")?;
    // A matrix's prediction is for the arms after its first.
    if axes.iter().any(|axis| uses(&templates[0], axis)) {
        first.predictions.clear();
    }
    match first.predictions.first() {
        Some((entry, _)) => Err(entry.problem("predictions are against the first arm, so it can't have any")),
        None => Ok(arms),
    }
}

/// Combination `index` of the values of `axes`, of which the last changes fastest.
fn combination(axes: &[&Entry], mut index: usize, secrets: &Secrets) -> ParseResult<Vec<Choice>> {
    let mut choices = Vec::new();
    for axis in axes.iter().rev() {
        let at = index % axis.items().len();
        let (key, value) = (axis.key.clone(), axis.items()[at].text()?);
        let label =
            if secrets.redact(&key, &value).secrets.is_empty() { value.clone() } else { format!("#{}", at + 1) };
        choices.insert(0, Choice { key, value, label });
        index /= axis.items().len();
    }
    Ok(choices)
}

fn read_arm(template: &Entry, choices: &[Choice], checks: &Section<StartChecks>) -> ParseResult<ArmSpec> {
    let values: Values = choices.iter().map(|it| (it.key.clone(), it.value.clone())).collect();
    let fill = |key: &str, text: &str| match key {
        "gpu_command" | "gpu-command" => placeholders::fill_some_of_command(text, &values),
        _ => placeholders::fill_some(text, &values),
    };
    let (mut table, mut unfilled, line) = (template.rewritten(&fill).table()?, template.table()?, template.line);
    let (own, env) = (Section::<ArmTemplate>::take(&mut unfilled)?, unfilled.take("env"));
    for key in ArmTemplate::keys().names().iter().map(String::as_str).chain(["env"]) {
        table.take(key);
    }
    let name = arm_name(&own, choices)?;
    let (options, checks) =
        (Section::<ArmOptions>::take(&mut table)?, StartChecks::clone(&*checks.overridden_by(&mut table)?));
    let predictions = table.get("predict", |entry| predictions(entry, &name, None))?.unwrap_or_default();
    let settings = remaining_settings(table, JobKeys::keys())?;
    if name.is_empty() {
        return Err(ParseError::at(line, "this arm needs a name"));
    }
    let mut arm = ArmSpec { name, line, server: None, checks, options, predictions, settings };
    // A value that is a whole command may name {port} itself.
    let script = |text: &String| {
        let whole = text.trim().strip_prefix('{').and_then(|rest| values.get(rest.strip_suffix('}')?));
        whole.unwrap_or(text).clone()
    };
    let Some(command) = own.command.as_ref().map(script) else {
        let of_server = ["port", "image", "kv-tokens"].map(|flag| arm.options.entry(flag));
        let stray = [own.entry("stop"), env.as_ref()].into_iter().chain(of_server).flatten().next();
        let error =
            stray.map(|it| it.problem("this key needs a command, since it applies to a server that tailmark starts"));
        return error.map_or(Ok(arm), Err);
    };
    let (env, port) = (env.as_ref().map(variables).transpose()?.unwrap_or_default(), arm.options.port);
    if arm.settings.get("url").is_none() {
        let mut names = env.values().chain([&command]).flat_map(|it| placeholders::names(it));
        if port.is_none() && !names.any(|it| it == PORT) {
            let advice = "put {port} in its command, or give a port or a url";
            return Err(ParseError::at(line, format!("this arm's server has no address; {advice}")));
        }
        arm.settings.0.push(Setting::new("url", "http://127.0.0.1:{port}", line));
    }
    let (stop, image) = (own.stop.as_ref().map(script), arm.options.image.clone());
    Ok(ArmSpec { server: Some(ServerSpec { values, command, stop, env, port, image }), ..arm })
}

/// Its own name, followed by each choice that is not in that already.
fn arm_name(own: &Section<ArmTemplate>, choices: &[Choice]) -> ParseResult<String> {
    let labels: Values = choices.iter().map(|it| (it.key.clone(), it.label.clone())).collect();
    let name = own.entry("name").map(|entry| entry.read(|text| section::name(&placeholders::fill_some(text, &labels))));
    let in_name = placeholders::names(own.name.as_deref().unwrap_or(""));
    let others = choices.iter().filter(|it| !in_name.contains(&it.key));
    let others = others.map(|it| format!("{}={}", it.key, printable(&it.label, 60)));
    Ok(name.transpose()?.into_iter().chain(others).collect::<Vec<_>>().join(","))
}

fn variables(entry: &Entry) -> ParseResult<Values> {
    let pair = |it: &Entry| match is_variable_name(&it.key) {
        true => Ok((it.key.clone(), it.text()?)),
        false => Err(it.problem("is not a valid variable name")),
    };
    entry.table()?.rest().iter().map(pair).collect()
}

/// A table inside is one load's.
fn predictions(entry: &Entry, arm: &str, load: Option<&str>) -> ParseResult<Vec<(Entry, PredictedChange)>> {
    let mut all = Vec::new();
    for part in entry.table()?.rest() {
        if part.value.is_table() && load.is_none() {
            all.extend(predictions(part, arm, Some(&part.key))?);
        } else {
            let (metric, range) = (metric_key(part, &part.key)?, part.read(str::parse)?);
            all.push((part.clone(), PredictedChange { arm: arm.into(), load: load.map(String::from), metric, range }));
        }
    }
    Ok(all)
}
