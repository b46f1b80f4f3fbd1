//! The arms of a study's file, with those that its matrix makes.

use tailmark::spec::parse::{count, share};
use tailmark_analysis::result::experiment::PredictedChange;
use tailmark_core::{Nanos, metric};
use tailmark_host::telemetry::KvPattern;
use tailmark_util::shell::is_variable_name;
use tailmark_util::shell::placeholders::{self, PORT, Values};
use tailmark_util::text::printable;

use super::document::{ConfigError, Entry, Table, nearest};
use super::secrets::SecretPlaces;
use super::settings::{RunFlags, Setting, Settings};

const MAX_ARMS: usize = 1000;
const NAME_CHARS: usize = 100;
const READY_TIMEOUT: Nanos = Nanos::from_secs(30 * 60);

pub struct ArmSpec {
    pub name: String,
    pub line: usize,
    /// `None` for a server that is already running, and for the simulator.
    pub server: Option<ServerSpec>,
    pub checks: Checks,
    pub kv_tokens: Option<u64>,
    /// `None` for all.
    pub loads: Option<Entry>,
    pub predictions: Vec<(Entry, PredictedChange)>,
    /// Each names a simulated result.
    pub predicted: Vec<Entry>,
    pub settings: Settings,
}

/// Its commands and variables still have their placeholders, so that no value is ever read as one.
pub struct ServerSpec {
    /// Of the matrix.
    pub values: Values,
    pub command: String,
    pub stop: Option<String>,
    pub env: Values,
    /// `None` for a free one at each boot.
    pub port: Option<u16>,
    pub image: Option<String>,
}

impl ServerSpec {
    /// With the matrix's values.
    pub fn own_command(&self) -> String {
        placeholders::fill_some_of_command(&self.command, &self.values)
    }
}

/// One value of a list of the matrix.
struct Choice {
    key: String,
    value: String,
    /// In the arm's name: the value, or for a secret its place in the list.
    label: String,
}

/// The file's own hold for every arm that has none.
#[derive(Clone)]
pub struct Checks {
    pub ready_timeout: Nanos,
    pub kv_tolerance: f64,
    pub kv_pattern: Option<KvPattern>,
}

impl Checks {
    pub const DEFAULT: Self = Self { ready_timeout: READY_TIMEOUT, kv_tolerance: 0.0, kv_pattern: None };

    pub fn read(&self, table: &mut Table) -> Result<Self, ConfigError> {
        let pattern =
            |entry: &Entry| entry.read(|text| KvPattern::try_from(text.to_string()).map_err(|why| why.to_string()));
        Ok(Self {
            ready_timeout: table.get("ready_timeout", |it| it.read(Nanos::positive))?.unwrap_or(self.ready_timeout),
            kv_tolerance: table.get("kv_tolerance", |it| it.read(share))?.unwrap_or(self.kv_tolerance),
            kv_pattern: table.get("kv_pattern", pattern)?.or(self.kv_pattern.clone()),
        })
    }
}

pub fn name(entry: &Entry) -> Result<String, ConfigError> {
    let name = entry.text()?;
    let is_fit = !name.is_empty() && printable(&name, NAME_CHARS) == name;
    if is_fit {
        Ok(name)
    } else {
        Err(entry.problem(format!("expected a name of 1 to {NAME_CHARS} printable characters")))
    }
}

pub fn metric_key(entry: &Entry, name: &str) -> Result<String, ConfigError> {
    let key = metric::key_of(&name.trim().to_lowercase()).filter(|key| metric::is_merit(key));
    key.ok_or_else(|| {
        let usual = ["throughput", "goodput", "ttft_p50", "ttft_p95", "ttft_p99", "tpot_p50", "e2e_p95", "error_rate"];
        let advice = nearest(name, usual.into_iter()).unwrap_or("ttft_p95 or throughput");
        ConfigError::at(
            entry.line,
            format!("'{}' is no metric that arms are compared on; try {advice}", printable(name, 60)),
        )
    })
}

pub fn read(file: &mut Table, checks: &Checks, secret_places: &SecretPlaces) -> Result<Vec<ArmSpec>, ConfigError> {
    let (mut matrix, listed) = (file.take("matrix"), file.take("arm"));
    let axes = matrix.as_ref().map(Entry::table).transpose()?.unwrap_or_default();
    let (axes, fixed): (Vec<_>, Vec<_>) = axes.rest().iter().partition(|entry| entry.value.is_array());
    matrix.iter_mut().for_each(|matrix| matrix.keep(|entry| !entry.value.is_array()));
    let mut templates = listed.as_ref().map_or(Vec::new(), |listed| listed.items().to_vec());
    // What a matrix holds beside its lists is an arm of its own.
    templates.extend(matrix.filter(|_| !fixed.is_empty()));
    let uses = |template: &Entry, axis: &Entry| placeholders::names(&template.value.to_string()).contains(&axis.key);
    if let Some(axis) = axes
        .iter()
        .find(|axis| axis.items().is_empty() || axis.key == PORT || !templates.iter().any(|it| uses(it, axis)))
    {
        return Err(axis.problem("a list of the matrix needs a value or more, and an arm with its name in braces"));
    }
    let mut arms: Vec<ArmSpec> = Vec::new();
    for template in &templates {
        let used: Vec<_> = axes.iter().copied().filter(|axis| uses(template, axis)).collect();
        let count = used.iter().fold(1usize, |count, axis| count.saturating_mul(axis.items().len()));
        if count > MAX_ARMS - arms.len() {
            return Err(template.problem(format!("a study has at most {MAX_ARMS} arms")));
        }
        for mut place in 0..count {
            let mut chosen = Vec::new();
            for axis in used.iter().rev() {
                let at = place % axis.items().len();
                let (key, value) = (axis.key.clone(), axis.items()[at].text()?);
                let is_public = secret_places.redact(&key, &value).secrets.is_empty();
                let label = if is_public { value.clone() } else { format!("#{}", at + 1) };
                chosen.insert(0, Choice { key, value, label });
                place /= axis.items().len();
            }
            let arm = one(template, &chosen, checks)?;
            if arms.iter().any(|other| other.name == arm.name) {
                return Err(ConfigError::at(arm.line, format!("two arms are named '{}'", arm.name)));
            }
            arms.push(arm);
        }
    }
    let advice = "the study has no [[arm]]; `tailmark experiment init` writes an example";
    let first = arms.first_mut().ok_or(ConfigError { line: None, message: advice.into() })?;
    // A matrix's prediction is for the arms after its first.
    if axes.iter().any(|axis| uses(&templates[0], axis)) {
        first.predictions.clear();
    }
    match first.predictions.first() {
        Some((entry, _)) => Err(entry.problem("predictions are against the first arm, so it can't have any")),
        None => Ok(arms),
    }
}

fn one(template: &Entry, chosen: &[Choice], checks: &Checks) -> Result<ArmSpec, ConfigError> {
    let (values, labels): (Values, Values) =
        chosen.iter().map(|it| ((it.key.clone(), it.value.clone()), (it.key.clone(), it.label.clone()))).unzip();
    let fill = |key: &str, text: &str| match key.replace('-', "_").as_str() {
        "gpu_command" => placeholders::fill_some_of_command(text, &values),
        _ => placeholders::fill_some(text, &values),
    };
    let (mut table, mut unfilled, line) = (template.rewritten(&fill).table()?, template.table()?, template.line);
    let mut take_unfilled = |key| table.take(key).and(unfilled.take(key));
    let [own_name, command, stop, env] = ["name", "command", "stop", "env"].map(&mut take_unfilled);
    let in_name = placeholders::names(template.value.get("name").and_then(toml::Value::as_str).unwrap_or(""));
    let unnamed = chosen.iter().filter(|it| !in_name.contains(&it.key));
    let unnamed = unnamed.map(|it| format!("{}={}", it.key, printable(&it.label, 60)));
    let own_name = own_name.map(|entry| name(&entry.rewritten(&|_, text| placeholders::fill_some(text, &labels))));
    let name = own_name.transpose()?.into_iter().chain(unnamed).collect::<Vec<_>>().join(",");
    // A value that is a whole command may name {port} itself.
    let script = |entry: &Entry| {
        let text = entry.text()?;
        let whole = text.trim().strip_prefix('{').and_then(|rest| values.get(rest.strip_suffix('}')?));
        Ok::<_, ConfigError>(whole.cloned().unwrap_or(text))
    };
    let (command, port, image) = (command.as_ref().map(script).transpose()?, table.take("port"), table.take("image"));
    let kv_tokens = table.take("kv_tokens");
    let (checks, loads) = (checks.read(&mut table)?, table.take("loads"));
    let predictions = table.get("predict", |entry| predictions(entry, &name, None))?.unwrap_or_default();
    let predicted = table.take("predicted").map_or(Vec::new(), |entry| entry.items().to_vec());
    let mut settings = Settings::of(table, &RunFlags::command())?;
    if name.is_empty() {
        return Err(ConfigError::at(line, "this arm needs a name"));
    }
    let server = match command {
        Some(command) => {
            let port = port.map(|it| it.read(count::<65_535>)).transpose()?.map(|port| port.get() as u16);
            let env = env.as_ref().map(variables).transpose()?.unwrap_or_default();
            let names_port =
                env.values().chain([&command]).any(|text| placeholders::names(text).iter().any(|it| it == PORT));
            if settings.get("url").is_none() && !names_port && port.is_none() {
                return Err(ConfigError::at(
                    line,
                    "nothing says where this arm's server will listen; put {port} in its command, or give a port or a url",
                ));
            }
            if settings.get("url").is_none() {
                settings.0.push(Setting::new("url", "http://127.0.0.1:{port}", line));
            }
            let (stop, image) = (stop.as_ref().map(script).transpose()?, image.as_ref().map(Entry::text).transpose()?);
            Some(ServerSpec { values: values.clone(), command, stop, env, port, image })
        }
        None => match [&stop, &env, &port, &image, &kv_tokens].into_iter().flatten().next() {
            Some(entry) => {
                return Err(entry.problem("this is for a server that tailmark starts, and the arm has no command"));
            }
            None => None,
        },
    };
    let kv_tokens =
        kv_tokens.map(|it| it.read(|text| count::<{ u32::MAX }>(&text.replace(['_', ','], "")))).transpose()?;
    Ok(ArmSpec {
        name,
        line,
        server,
        checks,
        kv_tokens: kv_tokens.map(|it| it.get().into()),
        loads,
        predictions,
        predicted,
        settings,
    })
}

fn variables(entry: &Entry) -> Result<Values, ConfigError> {
    let pair = |it: &Entry| {
        if is_variable_name(&it.key) {
            Ok((it.key.clone(), it.text()?))
        } else {
            Err(it.problem("is no name for a variable"))
        }
    };
    entry.table()?.rest().iter().map(pair).collect()
}

/// A table inside is one load's.
fn predictions(entry: &Entry, arm: &str, load: Option<&str>) -> Result<Vec<(Entry, PredictedChange)>, ConfigError> {
    let mut all = Vec::new();
    for part in entry.table()?.rest() {
        if part.value.is_table() && load.is_none() {
            all.extend(predictions(part, arm, Some(&part.key))?);
        } else {
            let (metric, range) = (metric_key(part, &part.key)?, part.parsed()?);
            all.push((part.clone(), PredictedChange { arm: arm.into(), load: load.map(String::from), metric, range }));
        }
    }
    Ok(all)
}
