//! The typed model of an experiment's file.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use serde::de::Error as _;
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use tailmark_core::Nanos;
use tailmark_host::system::{HostRequirements, hash_file};
use tailmark_util::file::{FileError, read_text, shown};
use tailmark_util::hash::sha256;
use tailmark_util::shell::placeholders::{self, PORT};
use tailmark_util::{ParseError, ParseResult};

use super::arms::{self, ArmSpec, metric_key};
use super::section::{JobKeys, Section, remaining_settings};
use super::stages::{self, NamedLoad, StageSpec};
use crate::error::Error;
use crate::experiment::local::host::HostSpec;
use crate::experiment::secrets::Secrets;
use crate::spec::document::{self, Entry};
use crate::spec::parse::{amount, count};
use crate::spec::{Setting, Settings, Spec};

/// Keys of `[run]` that may also stand at the top of the file.
pub(super) const TOP_LEVEL_RUN_KEYS: [&str; 5] = ["fail_on_regression", "on_inconclusive", "margin", "notes", "seed"];

crate::spec! {
    /// The keys at the top of the file that are about the schedule and its limits.
    pub struct Options {
        /// Runs for each arm and load
        repeats: Option<NonZeroU32> as count::<10_000> = key(Own, Harmless).value("N");
        /// Whether the first start of each server command goes unmeasured
        discard_first_boot: bool = key(Own, Harmless).default("true");
        /// The most server starts to try for one run, if the KV pool is wrong
        boot_attempts: NonZeroU32 as count::<100> = key(Own, Harmless).value("N").default("3");
        /// The expected duration of a server start, for --dry-run
        boot_time: Nanos = key(Own, Harmless).default("0s");
        /// The main metrics, registered before the first run
        metrics: Vec<String> = key(Own, Harmless);
        /// The experiment ends after this many hours
        max_hours: Option<Nanos> as hours = key(Own, Harmless);
        /// The experiment ends at this many dollars
        max_cost: Option<f64> as amount = key(Own, Harmless);
    }
}

fn hours(text: &str) -> ParseResult<Nanos> {
    Nanos::positive(&(amount(text)? * 3600.0).to_string()).map_err(ParseError::new)
}

/// An experiment, as its TOML file describes it. Give it to a [`Runner`](crate::Runner).
///
/// The text is preregistered in the result, so nothing that it says can be changed afterwards. Only where the result
/// goes and which part is run now can be set. It serializes as its file, without secrets.
#[derive(Clone)]
pub struct ExperimentSpec {
    pub(crate) source: Source,
    pub(crate) file: File,
    pub(crate) output: PathBuf,
    pub(crate) resumes: bool,
    /// Empty for all.
    pub(crate) selected_stages: Vec<String>,
}

/// Where a spec came from.
#[derive(Clone)]
pub(crate) struct Source {
    /// For errors.
    name: String,
    /// False for text that was generated, whose lines would mean nothing to the user.
    has_lines: bool,
    /// Absolute. `None` unless it is a regular file.
    pub path: Option<PathBuf>,
    /// Of the file's bytes.
    pub sha256: String,
    /// Without its secrets.
    pub public_text: String,
    pub secrets: Secrets,
}

/// All that the file says.
#[derive(Clone)]
pub(crate) struct File {
    pub options: Section<Options>,
    /// The keys of `options.metrics`.
    pub metrics: Vec<String>,
    pub host: HostSpec,
    pub preflight: HostRequirements,
    /// Of `[run]`.
    pub settings: Settings,
    pub arms: Vec<ArmSpec>,
    pub loads: Vec<NamedLoad>,
    pub stages: Vec<StageSpec>,
}

impl ExperimentSpec {
    /// A commented file to start from.
    pub const TEMPLATE: &str = include_str!("../../../../../examples/experiment.toml");

    /// Reads a file. Its paths and commands start from its folder, and its result is named after it.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let text = read_text(path)?;
        let sha256 = if path.is_file() { hash_file(path)?.sha256 } else { sha256(&text) };
        let mut spec = Self::parse(&text.replace("\r\n", "\n").replace('\r', "\n"), &shown(path), true)?;
        let absolute = std::path::absolute(path).map_err(FileError::of(path))?;
        (spec.source.path, spec.source.sha256) = (path.is_file().then_some(absolute), sha256);
        Ok(spec.output(Path::new(path.file_name().unwrap_or("experiment".as_ref())).with_extension("json")))
    }

    /// Reads a file's text. Its paths and commands start from the working folder.
    ///
    /// An experiment always saves: to `experiment.json` there, unless [`Self::output`] names another file.
    pub fn from_toml(text: &str) -> Result<Self, Error> {
        Self::parse(text, "the experiment", true)
    }

    /// From arms as `NAME=URL` or `NAME=COMMAND`, and the settings of `[run]`. It saves as [`Self::from_toml`] says.
    pub fn from_arms(arms: &[String], run: &Settings) -> Result<Self, Error> {
        let arm = |text: &String| {
            let (name, server) = text.split_once('=')?;
            let is_url = ["http://", "https://"].iter().any(|scheme| server.to_lowercase().starts_with(scheme));
            let entries = [("name", name), (if is_url { "url" } else { "command" }, server)];
            let table: toml::Table = entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
            (!name.is_empty() && !name.contains([' ', '/']) && !server.trim().is_empty()).then_some(table)
        };
        let arms = arms.iter().map(arm).collect::<Option<Vec<_>>>();
        let arms = arms.ok_or_else(|| Error::usage("--arm takes NAME=URL, or NAME=COMMAND with {port} in it"))?;
        let file = toml::Table::from_iter([("run".into(), run.to_table().into()), ("arm".into(), arms.into())]);
        Self::generated(&file, "--arm")
    }

    /// From a `file` that no user wrote. Its errors begin with `name`.
    pub(crate) fn generated(file: &toml::Table, name: &str) -> Result<Self, Error> {
        Self::parse(&file.to_string(), name, false)
    }

    /// Sets the result's file. Its records and logs go in `NAME.raw/`.
    ///
    /// The default is in the working folder: the name of the experiment's file with `.json`, or else `experiment.json`.
    pub fn output(self, path: impl Into<PathBuf>) -> Self {
        Self { output: path.into(), ..self }
    }

    /// Whether to go on with the stored result, from its first missing run.
    pub fn resume(self, resumes: bool) -> Self {
        Self { resumes, ..self }
    }

    /// Runs only the stages with these names, or all if there is none.
    pub fn only_stages(self, names: impl IntoIterator<Item = String>) -> Self {
        Self { selected_stages: names.into_iter().collect(), ..self }
    }

    fn parse(text: &str, name: &str, has_lines: bool) -> Result<Self, Error> {
        let (secrets, public_text) = Secrets::extract(text);
        let source = Source { name: name.into(), has_lines, path: None, sha256: sha256(text), public_text, secrets };
        let file = File::parse(text, &source.secrets).map_err(|error| source.locate(error))?;
        Ok(Self { source, file, output: "experiment.json".into(), resumes: false, selected_stages: Vec::new() })
    }
}

impl std::fmt::Debug for ExperimentSpec {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { source, output, resumes, selected_stages, file: _ } = self;
        let mut fields = f.debug_struct("ExperimentSpec");
        fields.field("text", &source.public_text).field("output", output).field("resumes", resumes);
        fields.field("selected_stages", selected_stages).finish()
    }
}

impl Serialize for ExperimentSpec {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.source.public_text.parse::<toml::Table>().map_err(S::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for ExperimentSpec {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = toml::Table::deserialize(deserializer)?.to_string();
        document::parse_serialized(&text).map_err(|error| D::Error::custom(error.message))?;
        Self::parse(&text, "the experiment", false).map_err(D::Error::custom)
    }
}

impl Source {
    /// With the file's name, and without its secrets.
    pub fn locate(&self, ParseError { line, message }: ParseError) -> Error {
        let line = line.filter(|_| self.has_lines).map(|line| format!(", line {line}")).unwrap_or_default();
        Error::usage(self.secrets.hide(&format!("{}{line}: {message}", self.name)))
    }

    /// For an error in generated text, which names its flag itself.
    pub fn unlocated(&self, error: ParseError) -> Error {
        Error::usage(self.secrets.hide(&error.message))
    }

    pub fn has_changed(&self) -> bool {
        self.path.as_ref().is_some_and(|path| hash_file(path).is_ok_and(|now| now.sha256 != self.sha256))
    }
}

impl File {
    fn parse(text: &str, secrets: &Secrets) -> ParseResult<Self> {
        let (mut table, keys) = (document::parse(text)?, JobKeys::keys());
        let checks = Section::take(&mut table)?;
        let mut settings = Settings::default();
        for entry in TOP_LEVEL_RUN_KEYS.into_iter().filter_map(|key| table.take(key)) {
            settings.0.extend(Setting::of(&entry, keys)?);
        }
        let of_run = table.get("run", |run| remaining_settings(run.table()?, keys))?.unwrap_or_default();
        let (options, settings) = (Section::<Options>::take(&mut table)?, settings.under(&of_run, keys));
        let metrics = options.entry("metrics").map_or(&[][..], Entry::items).iter().zip(&options.metrics);
        let metrics = metrics.map(|(entry, name)| metric_key(entry, name)).collect::<Result<_, _>>()?;
        let host = HostSpec::clone(&*Section::take(&mut table)?);
        let preflight = table.get("preflight", requirements)?.unwrap_or_default();
        // A misspelt [[arm]] should be named as such, and not as the lack of any.
        let (arms, loads, stages) =
            (arms::read(&mut table, &checks, secrets), stages::loads(&mut table), stages::stages(&mut table));
        if let Some(entry) = table.rest().first() {
            return Err(match keys.has(&entry.key.replace('_', "-")) && entry.key != "repeat" {
                true => entry.problem("this is a flag of `run`, so it goes under [run]"),
                false => table.unknown(entry, &[], "`tailmark experiment init` writes a file with every key"),
            });
        }
        let file = Self { options, metrics, host, preflight, settings, arms: arms?, loads: loads?, stages: stages? };
        if file.host.setup.is_none() {
            file.require_no_setup_values(text)?;
        }
        Ok(file)
    }

    /// Only a setup could hand back a price or a placeholder's value.
    fn require_no_setup_values(&self, text: &str) -> ParseResult<()> {
        let has_price = self.host.price_per_hour.is_some() || self.settings.get("input-price").is_some();
        if let Some(entry) = self.options.entry("max-cost").filter(|_| !has_price) {
            let advice = "give price_per_hour, or input_price and output_price under [run]";
            return Err(entry.problem(format!("nothing has a price; {advice}")));
        }
        let Some(name) = self.setup_values().first().map(|name| format!("{{{name}}}")) else { return Ok(()) };
        let line = text.lines().zip(1..).find(|(line, _)| !line.trim_start().starts_with('#') && line.contains(&name));
        let advice = format!("for the braces themselves, write {{{name}}}");
        let message =
            format!("{name} is neither {{port}} nor in the matrix, and no setup command outputs it; {advice}");
        Err(ParseError { line: line.map(|(_, number)| number), message })
    }

    /// The names of the placeholders that `setup` must hand back.
    pub fn setup_values(&self) -> Vec<String> {
        let (keys, hooks) = (JobKeys::keys(), self.host.teardown.iter().chain(&self.host.on));
        let mut names: Vec<_> = hooks.flat_map(|text| placeholders::names(text)).collect();
        let layers = self.loads.iter().map(|it| &it.settings).chain(self.stages.iter().map(|it| &it.settings));
        let shared = layers.chain([&self.settings]).flat_map(|settings| settings.placeholders(keys));
        names.extend(shared.filter(|name| name != PORT || self.arms.iter().any(|arm| arm.server.is_none())));
        for ArmSpec { server, settings, .. } in &self.arms {
            let of_server = server.iter().flat_map(|it| it.env.values().chain(&it.stop).chain([&it.command]));
            let own = of_server.flat_map(|text| placeholders::names(text)).chain(settings.placeholders(keys));
            let is_open =
                |name: &String| server.as_ref().is_none_or(|it| name != PORT && !it.values.contains_key(name));
            names.extend(own.filter(is_open));
        }
        names
    }
}

fn requirements(entry: &Entry) -> ParseResult<HostRequirements> {
    // Each key by itself first, so that an error has its line.
    for part in entry.table()?.rest() {
        let alone = toml::Table::from_iter([(part.key.clone(), part.value.clone())]);
        alone.try_into::<HostRequirements>().map_err(|error| part.problem(error.message()))?;
    }
    entry.value.clone().try_into().map_err(|error| entry.problem(error.message()))
}
