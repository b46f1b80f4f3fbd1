//! The demo's measurements.

use std::num::NonZeroU32;

use tailmark::{EventSink, Preflight, PreparedRun, RepeatRunner};
use tailmark_analysis::RunSet;
use tailmark_core::{Arrivals, Backend, Budget, LoadModel, Nanos, Plan, Prefixes, RunLength};
use tailmark_http::{Client, ConnectionConfig, Threads};
use tailmark_report::Runs;
use tailmark_sim::{Profile, Server, Simulator};
use tailmark_store::files::{Store, records_path};
use tailmark_workload::Hub;

use crate::commands::begin;
use crate::console::{ProgressBar, Silent};
use crate::exit::{CliError, Exit};
use crate::signals::Signals;

fn profile(settings: &[&str]) -> Result<Profile, CliError> {
    Ok(Profile::open("default", &settings.iter().map(ToString::to_string).collect::<Vec<_>>())?)
}

fn count(count: u32) -> NonZeroU32 {
    NonZeroU32::new(count).unwrap_or(NonZeroU32::MIN)
}

pub fn over_http(name: &str, settings: &[&str], signals: &Signals) -> Result<Runs, CliError> {
    let server = Server::start(profile(settings)?, "127.0.0.1", 0).map_err(CliError::no_measurement)?;
    let mut client =
        Client::new(ConnectionConfig::to(server.url().parse().map_err(CliError::no_measurement)?), Threads::AsNeeded)?;
    let mut plan = Plan {
        shape: LoadModel::Closed { concurrency: count(16) },
        output_tokens: "12..28".parse().map_err(CliError::usage)?,
        warmup: RunLength::Requests(0),
        length: RunLength::Requests(96),
        repeat: count(4),
        ..Plan::default()
    };
    plan.target.url = Some(client.endpoint().to_string());
    let (hub, extra_body) = (Hub { offline: true, ..Hub::from_env() }, serde_json::Map::new());
    let preflight = Preflight {
        wait: Nanos::ZERO,
        max_time: Nanos::MAX,
        tokenizer: None,
        hub: &hub,
        extra_body: &extra_body,
        salt: 0,
    };
    let ready = preflight.run(&mut client, plan, Budget::default())?;
    measure(name, &ready, &mut client, &mut ProgressBar::new(signals, ready.plan.repeat.get(), false))
}

/// The records are gone once it returns.
fn measure(
    name: &str,
    ready: &PreparedRun,
    backend: &mut dyn Backend,
    listener: &mut dyn EventSink,
) -> Result<Runs, CliError> {
    let folder =
        tempfile::tempdir().map_err(|error| CliError::no_measurement(format!("no temporary folder: {error}")))?;
    let store = Store::create(&folder.path().join("demo.json"))?;
    let mut measurement = begin(ready, 0, &[]);
    RepeatRunner { store: Some(&store), ..RepeatRunner::plain(ready) }.measure(backend, &mut measurement, listener);
    if listener.is_interrupted() {
        return Err(CliError { exit: Exit::Interrupted, message: "the demo was interrupted".into() });
    }
    let mut side = RunSet { name: name.into(), ..RunSet::default() };
    side.add(&measurement, |index| Some(records_path(store.path(), index)));
    let portrait = tailmark_store::plot_data(&side, None).map_err(|error| error.to_string());
    Ok(Runs { noise: tailmark_store::noise_with_records(&side), side, result: Some(measurement), portrait })
}

/// Eight long system prompts nearly fill the pool. On this trace, a few milliseconds of jitter decide which of two
/// requests ends first, and so whose prompt is evicted.
pub fn at_the_edge_of_eviction(signals: &Signals) -> Result<Runs, CliError> {
    let profile = profile(&["kv_tokens=51750"])?;
    let mut plan = Plan {
        shape: LoadModel::Open { rate: "3".parse().map_err(CliError::usage)?, arrivals: Arrivals::Poisson, cap: None },
        prompt_tokens: "6020..6080".parse().map_err(CliError::usage)?,
        output_tokens: "20..400".parse().map_err(CliError::usage)?,
        prefixes: Some(Prefixes { count: count(8), tokens: count(6000) }),
        seed: 813,
        warmup: RunLength::Requests(40),
        length: RunLength::Requests(180),
        repeat: count(14),
        ..Plan::default()
    };
    plan.target.model = profile.model.clone();
    let ready = PreparedRun::without_checks(plan, None, profile.server_info(), Budget::default())?;
    measure("at the edge of eviction", &ready, &mut Simulator::new(profile), &mut Silent(signals))
}
