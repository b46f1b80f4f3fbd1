//! A study's file, read and checked key by key.

use tailmark::spec::parse::{amount, count};
use tailmark_core::Nanos;
use tailmark_host::system::HostRequirements;
use tailmark_util::shell::placeholders::{self, PORT};

use super::arms::{self, ArmSpec, Checks, metric_key};
use super::document::{self, ConfigError, Entry, Table};
use super::secrets::SecretPlaces;
use super::settings::{FILLED, RunFlags, Setting, Settings, keys};
use super::stages::{self, LoadSpec, StageSpec};

/// Flags of `run` that may also stand at the top of the file.
const OF_THE_STUDY: [&str; 5] = ["fail_on_regression", "on_inconclusive", "margin", "notes", "seed"];

pub struct File {
    pub repeats: Option<u32>,
    pub discard_first_boot: bool,
    pub boot_attempts: u32,
    /// Only for the forecast.
    pub boot_time: Nanos,
    pub metrics: Vec<String>,
    pub host: HostSpec,
    pub max_time: Option<Nanos>,
    pub max_cost: Option<f64>,
    pub settings: Settings,
    pub arms: Vec<ArmSpec>,
    pub loads: Vec<LoadSpec>,
    pub stages: Vec<StageSpec>,
    pub secret_places: SecretPlaces,
}

/// The machine that the servers run on.
pub struct HostSpec {
    pub setup: Option<String>,
    pub teardown: Option<String>,
    /// What leads there, as `ssh {host}` does.
    pub on: Option<String>,
    pub needs: HostRequirements,
    pub attempts: u32,
    pub price_per_hour: Option<f64>,
    pub hook_timeout: Nanos,
    pub stop_grace: Nanos,
    pub idle_timeout: Nanos,
}

impl HostSpec {
    fn read(table: &mut Table) -> Result<Self, ConfigError> {
        let mut time = |key, usual| Ok(table.get(key, Entry::parsed)?.unwrap_or(Nanos::from_secs(usual)));
        let (hook_timeout, stop_grace, idle_timeout) =
            (time("hook_timeout", 3600)?, time("stop_grace", 10)?, time("idle_timeout", 120)?);
        Ok(Self {
            setup: table.get("setup", Entry::text)?,
            teardown: table.get("teardown", Entry::text)?,
            on: table.get("on", Entry::text)?,
            needs: table.get("preflight", needs)?.unwrap_or_default(),
            attempts: table.get("host_attempts", attempts)?.unwrap_or(3),
            price_per_hour: table.get("price_per_hour", |it| it.read(amount))?,
            hook_timeout,
            stop_grace,
            idle_timeout,
        })
    }
}

fn attempts(entry: &Entry) -> Result<u32, ConfigError> {
    entry.read(count::<100>).map(u32::from)
}

fn needs(entry: &Entry) -> Result<HostRequirements, ConfigError> {
    // Each key by itself first, so that an error has its line.
    for part in entry.table()?.rest() {
        let alone = toml::Table::from_iter([(part.key.clone(), part.value.clone())]);
        alone.try_into::<HostRequirements>().map_err(|error| part.problem(error.message()))?;
    }
    entry.value.clone().try_into().map_err(|error| entry.problem(error.message()))
}

impl File {
    pub fn parse(text: &str) -> Result<Self, ConfigError> {
        let (mut table, command) = (document::parse(text)?, RunFlags::command());
        let checks = Checks::DEFAULT.read(&mut table)?;
        let metrics = |entry: &Entry| entry.items().iter().map(|item| metric_key(item, &item.text()?)).collect();
        let hours = |text: &str| Nanos::positive(&format!("{}", amount(text)? * 3600.0));
        let of_study = OF_THE_STUDY.into_iter().filter_map(|key| table.take(key)).collect::<Vec<_>>();
        let of_study =
            of_study.iter().filter_map(|entry| Setting::of(entry, &command).transpose()).collect::<Result<_, _>>()?;
        let of_runs = table.get("run", |run| Settings::of(run.table()?, &command))?.unwrap_or_default();
        let (repeats, discard_first_boot) =
            (table.get("repeats", stages::repeats)?, table.get("discard_first_boot", Entry::switch)?);
        let (boot_attempts, boot_time) =
            (table.get("boot_attempts", attempts)?, table.get("boot_time", Entry::parsed)?);
        let (metrics, host) = (table.get("metrics", metrics)?, HostSpec::read(&mut table)?);
        let (max_time, max_cost) = (table.get("max_hours", |it| it.read(hours))?, table.take("max_cost"));
        let secret_places = SecretPlaces::of(text);
        // A misspelt [[arm]] should be named as such, and not as the lack of any.
        let (arms, loads, stages) =
            (arms::read(&mut table, &checks, &secret_places), stages::loads(&mut table), stages::stages(&mut table));
        if let Some(entry) = table.rest().first() {
            return Err(match keys(&command).contains(&entry.key.replace('-', "_")) && entry.key != "repeat" {
                true => entry.problem("this is a flag of `run`, so it goes under [run]"),
                false => table.unknown(entry, &[], "`tailmark experiment init` writes a file with every key"),
            });
        }
        let file = Self {
            repeats,
            discard_first_boot: discard_first_boot.unwrap_or(true),
            boot_attempts: boot_attempts.unwrap_or(3),
            boot_time: boot_time.unwrap_or_default(),
            metrics: metrics.unwrap_or_default(),
            host,
            max_time,
            max_cost: max_cost.as_ref().map(|it| it.read(amount)).transpose()?,
            settings: Settings(of_study).under(&of_runs, &command),
            arms: arms?,
            loads: loads?,
            stages: stages?,
            secret_places,
        };
        let has_price = file.host.price_per_hour.is_some()
            || file.host.setup.is_some()
            || file.settings.get("input-price").is_some();
        if let Some(entry) = max_cost.filter(|_| !has_price) {
            return Err(
                entry.problem("nothing has a price; give price_per_hour, or input_price and output_price under [run]")
            );
        }
        match file.placeholders().into_iter().find(|_| file.host.setup.is_none()) {
            Some(name) => Err(ConfigError {
                line: text
                    .lines()
                    .position(|line| !line.trim_start().starts_with('#') && line.contains(&format!("{{{name}}}")))
                    .map(|at| at + 1),
                message: format!(
                    "{{{name}}} is neither {{port}} nor in the matrix, and no setup hands it back; for the braces themselves, write {{{{{name}}}}}"
                ),
            }),
            None => Ok(file),
        }
    }

    /// The names that `setup` must hand back.
    pub fn placeholders(&self) -> Vec<String> {
        let layers = self.loads.iter().map(|it| &it.settings).chain(self.stages.iter().map(|it| &it.settings));
        let texts = [&self.host.teardown, &self.host.on].into_iter().flatten();
        fn filled(settings: &Settings) -> impl Iterator<Item = &String> {
            settings.0.iter().filter(|it| FILLED.contains(&&*it.flag)).flat_map(|it| it.values.iter().flatten())
        }
        let mut names: Vec<_> = texts.flat_map(|text| placeholders::names(text)).collect();
        let shared = layers.chain([&self.settings]).flat_map(filled).flat_map(|text| placeholders::names(text));
        names.extend(shared.filter(|name| name != PORT || self.arms.iter().any(|arm| arm.server.is_none())));
        for arm in &self.arms {
            let of_server = arm.server.iter().flat_map(|it| it.env.values().chain(&it.stop).chain([&it.command]));
            let own = of_server.chain(filled(&arm.settings)).flat_map(|text| placeholders::names(text));
            let is_known =
                |name: &String| arm.server.as_ref().is_some_and(|it| name == PORT || it.values.contains_key(name));
            names.extend(own.filter(|name| !is_known(name)));
        }
        names
    }
}
