//! The settings of `tune`, and the experiment that they stand for.

use std::path::PathBuf;

use tailmark_analysis::result::tune::TuneKey;
use tailmark_core::metric::Latency;
use tailmark_core::{Arrivals, CacheMode, Nanos, Slo};
use tailmark_util::shell::placeholders::{self, PORT};
use toml::{Table, Value};

use super::grid;
use crate::capacity::bursty_arrivals;
use crate::error::{Error, refuse_if};
use crate::experiment::{ExperimentSpec, HostSpec, JobKeys, StartChecks};
use crate::spec::parse::arrivals;
use crate::spec::{ContentSpec, GuardSpec, Key, NoteSpec, SeedSpec, Setting, Settings, Spec, TargetSpec};

const DEFAULT_WARMUP: Nanos = Nanos::from_secs(10);
/// Of the whole time, the most that the default warm-up takes.
const WARMUP_SHARE: f64 = 1.0 / 180.0;

crate::spec! {
    /// A search of a grid of server settings for the most capacity per GPU within an SLO.
    pub struct TuneSpec with adjusted {
        /// The command that starts the server, with {port} for its port and {KEY} for each key of the grid, in any flag or variable
        command: Option<String> = key(Own, StartsProgram).value("TEMPLATE").required_unless(&["sim"]).conflicts(&["sim"])
            .heading("Search");
        /// Values to try, today's first, as in seqs=256,32,64. Each is one word, and an empty one is left out, as in eager=,--enforce-eager. With --sim, a key of the profile
        grid: Vec<TuneKey> as grid::parse_key = key(Own, Harmless).value("KEY=A,B").required().heading("Search");
        /// The limits that must hold, as in ttft_p99:2s,tpot_p99:50ms
        slo: Slo = key(Own, Harmless).value("LIMITS").heading("Search").table_joint(":");
        /// The keys whose values multiply the number of GPUs, or `none` [default: by the command's flags for parallelism, and the keys tp, pp, dp, gpus and replicas]
        gpu_keys: Vec<String> = key(Own, Harmless).value("KEYS").delimited().heading("Search");
        /// Flags of `eval` that a setting must pass against today's, as in '--task gsm8k --fail-on-regression accuracy:-2'
        accuracy_gate: Option<String> = key(Own, Harmless).value("FLAGS").allows_dashes().conflicts(&["sim"]).heading("Search");
        /// The distribution of arrivals: poisson, constant or gamma:K [default: poisson, or as bursty as a timed corpus]
        arrivals: Option<Arrivals> as arrivals = key(Own, Harmless).value("KIND").heading("Search");
        /// The length of a setting's first windows; those of contenders are longer [default: by --max-time and the rate]
        search_window: Option<Nanos> as Nanos::positive = key(Own, Harmless).value("T").heading("Search");
        /// The least load before a fresh server's first window [default: 10s, or less with a --max-time under 30m]
        warmup: Option<Nanos> = key(Own, Harmless).value("T").conflicts(&["sim"]).heading("Search");
        /// The expected duration of a server start, for --sim and --dry-run
        start_time: Nanos = key(Own, Harmless).value("T").default("60s").heading("Search");
        /// Continue the search in --output, which the same command started; a longer --max-time extends one that has ended
        resume: bool = key(OneCall, Harmless).requires(&["output"]).heading("Search");
        /// A command that stops a server which signals can't reach, as in 'docker stop vllm'
        stop: Option<String> = key(Own, StartsProgram).value("COMMAND").conflicts(&["sim"]).heading("Servers");
        checks: StartChecks;
        host: HostSpec;
        target: TargetSpec;
        content: ContentSpec;
        draws: SeedSpec;
        guards: GuardSpec;
        /// The result's file; its records and logs go in NAME.raw/ [default: tailmark-DATE-TIME.json]
        output: Option<PathBuf> = key(CommandLine, Harmless).short('o').value("NAME.json").heading("Outcome");
        /// Print one JSON document, and nothing else, on standard output
        json: bool = key(CommandLine, Harmless).heading("Outcome");
        notes: NoteSpec;
    }
}

fn adjusted(key: Key) -> Key {
    let of_servers = |key: Key, value| key.heading("Servers").value(value).conflicts(&["sim"]);
    match key.flag {
        "url" => key.optional().help("Where the server listens [default: http://127.0.0.1:{port}]"),
        "sim" => key.help("Tune the simulator in virtual time instead: the preset `default`, or a profile's file"),
        "max-time" => key.required().heading("Search").help("The search and its confirmation end within this time"),
        "dry-run" => key.help("Print the grid and how the time will be spent, and start nothing"),
        "gpus" => key.help("How many GPUs serve the model, before --gpu-keys multiply them"),
        "setup" | "teardown" | "on" => of_servers(key, "COMMAND"),
        "ready-timeout" | "hook-timeout" | "stop-grace" | "idle-timeout" => of_servers(key, "T"),
        "kv-tolerance" => of_servers(key, "SHARE").default("2%"),
        "kv-pattern" => of_servers(key, "REGEX"),
        "price-per-hour" => of_servers(key, "DOLLARS"),
        "host-attempts" => of_servers(key, "N"),
        "wait" | "cache" => key.hidden(),
        _ => key,
    }
}

impl TuneSpec {
    /// All that needs no file.
    pub(super) fn require_sound(&self) -> Result<(), Error> {
        grid::require_sound(&self.grid)?;
        let why = "`tune` sends one sample of traffic at several rates, each time with new text";
        refuse_if!(self.draws.cache != CacheMode::Cold, "{why}; leave --cache out");
        refuse_if!(self.to_settings().sets("no-repeat-corpus"), "{why}; leave --no-repeat-corpus out");
        let limits_sessions = self.slo.0.iter().any(|limit| limit.metric.latency == Latency::Session);
        refuse_if!(
            limits_sessions,
            "--slo: the windows of `tune` are too short for whole sessions; limit ttft, tpot or e2e"
        );
        let Some(command) = &self.command else { return Ok(()) };
        let names = placeholders::names(command);
        if let Some(unused) = self.grid.iter().find(|it| !names.contains(&it.key)) {
            return Err(Error::usage(format!("--command has no {{{}}}, so that key would change nothing", unused.key)));
        }
        let is_open = |name: &&String| *name != PORT && self.grid.iter().all(|it| it.key != **name);
        if let Some(name) = names.iter().find(is_open).filter(|_| self.host.setup.is_none()) {
            let advice = format!("give it a --grid, or write {{{{{name}}}}} for the braces themselves");
            return Err(Error::usage(format!("--command has {{{name}}}; {advice}")));
        }
        let has_port = names.iter().any(|name| name == PORT);
        refuse_if!(
            !has_port && self.target.url.is_empty(),
            "put {{port}} in --command, or say with --url where it listens"
        );
        Ok(())
    }

    pub(super) fn first_warmup(&self, max_time: Nanos) -> Nanos {
        self.warmup.unwrap_or(DEFAULT_WARMUP.min(Nanos::from_secs_f64(WARMUP_SHARE * max_time.secs())))
    }

    /// The flags of `run` that it has, for an open loop. Each window has a rate and a length of its own.
    pub(super) fn load(&self) -> Result<Settings, Error> {
        let is_of_load = |flag: &str| JobKeys::keys().has(flag) && !["dry-run", "max-time", "warmup"].contains(&flag);
        let mut load = self.to_settings().only(is_of_load);
        let own = [("rate", "1"), ("duration", "60s"), ("warmup", "10s")];
        load.0.extend(own.map(|(flag, value)| Setting::new(flag, value, Setting::NO_LINE)));
        if self.arrivals.is_none()
            && self.content.corpus.as_deref() != Some("-")
            && let Some(bursty) = self.content.rows()?.and_then(|rows| bursty_arrivals(&rows, false))
        {
            load.0.push(Setting::new("arrivals", bursty.to_string(), Setting::NO_LINE));
        }
        Ok(load)
    }

    /// With an arm for each setting; or with today's alone, and a stage that runs `eval` with these flags.
    pub(super) fn experiment(&self, eval: Option<&str>) -> Result<ExperimentSpec, Error> {
        let values =
            |key: &TuneKey| key.values.iter().take(eval.map_or(usize::MAX, |_| 1)).cloned().collect::<Vec<_>>();
        let matrix: Table = self.grid.iter().map(|key| (key.key.clone(), values(key).into())).collect();
        let commands = [("command", &self.command), ("stop", &self.stop)];
        let arm: Table =
            commands.into_iter().filter_map(|(key, text)| Some((key.into(), text.clone()?.into()))).collect();
        let mut file = self.host.to_settings().to_table();
        file.extend(self.checks.to_settings().to_table());
        let mut run = self.load()?.to_table();
        // An arm's own URL would be the default one.
        let arm: Table = arm.into_iter().chain(run.remove("url").map(|url| ("url".into(), url))).collect();
        let tables = [("repeats", 1.into()), ("run", run.into()), ("arm", vec![arm].into()), ("matrix", matrix.into())];
        file.extend(tables.map(|(key, value): (&str, Value)| (key.into(), value)));
        if let Some(flags) = eval {
            let stage = [("name", "accuracy".to_string()), ("command", format!("eval {flags}"))];
            let stage: Table = stage.into_iter().map(|(key, text)| (key.into(), text.into())).collect();
            file.insert("stage".into(), vec![stage].into());
        }
        ExperimentSpec::generated(&file, if eval.is_some() { "--accuracy-gate" } else { "tune" })
    }
}
