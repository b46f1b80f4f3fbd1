//! The demo's measurements.

use std::num::NonZeroU32;
use std::path::Path;

use tailmark::spec::{RunSpec, TargetSpec};
use tailmark::{Driver, Error, Events, Preflight, Runner};
use tailmark_analysis::RunSet;
use tailmark_analysis::result::RunResult;
use tailmark_core::{Budget, LoadModel, Nanos, Plan, RunLength};
use tailmark_http::{Client, ConnectionConfig, Threads};
use tailmark_report::Runs;
use tailmark_sim::{Profile, Server};
use tailmark_store::files::{Store, records_path};
use tailmark_store::{noise_with_records, plot_data};
use tailmark_util::file::write_text;
use tailmark_workload::Hub;

const USERS: NonZeroU32 = NonZeroU32::new(16).unwrap();
const RUNS: NonZeroU32 = NonZeroU32::new(4).unwrap();

/// Unlike `run`, it looks for no tokenizer on the model hub.
pub fn over_http(name: &str, settings: &str, events: &Events) -> Result<Runs, Error> {
    let server =
        Server::start(Profile::open("default", &[settings.into()])?, "127.0.0.1", 0).map_err(Error::no_measurement)?;
    let mut client =
        Client::new(ConnectionConfig::to(server.url().parse().map_err(Error::no_measurement)?), Threads::AsNeeded)?;
    let mut plan = Plan {
        shape: LoadModel::Closed { concurrency: USERS },
        output_tokens: "12..28".parse().map_err(Error::usage)?,
        warmup: RunLength::Requests(0),
        length: RunLength::Requests(96),
        repeat: RUNS,
        ..Plan::default()
    };
    plan.target.url = Some(client.endpoint().to_string());
    let (hub, extra_body) = (&Hub { offline: true, ..Hub::from_env() }, &serde_json::Map::new());
    let preflight = Preflight { wait: Nanos::ZERO, max_time: Nanos::MAX, tokenizer: None, hub, extra_body, salt: 0 };
    let ready = preflight.run(&mut client, plan, Budget::default())?;
    measure(name, events, |path| {
        let (store, mut result) = (Store::create(path)?, ready.begin(0, &[]));
        Driver { store: Some(&store), ..Driver::new(&ready, &mut client, events) }.repeat(&mut result);
        Ok(result)
    })
}

/// The prompts of two requests nearly fill the pool. A few milliseconds of jitter decide which of them ends first, and
/// so whose prompt is evicted.
pub fn at_the_edge_of_eviction(events: &Events) -> Result<Runs, Error> {
    measure("at the edge of eviction", events, |path| {
        let trace = path.with_file_name("eviction-race.jsonl");
        write_text(&trace, include_str!("../../../examples/eviction-race.jsonl"))?;
        let mut spec = RunSpec::new(TargetSpec::sim("default")).repeats(14);
        (spec.target.set, spec.output) = (vec!["kv_tokens=8800".into()], Some(path.into()));
        (spec.load.content.corpus, spec.load.replay) = (Some(trace.to_string_lossy().into()), true);
        Runner::new(spec).cancel_with(events.cancel_handle()).run()
    })
}

/// `run` is given a temporary name for its result. The records are gone once this returns.
fn measure(name: &str, events: &Events, run: impl FnOnce(&Path) -> Result<RunResult, Error>) -> Result<Runs, Error> {
    let folder = tempfile::tempdir().map_err(|error| Error::no_measurement(format!("no temporary folder: {error}")))?;
    let path = folder.path().join("demo.json");
    let result = run(&path)?;
    if events.is_cancelled() {
        return Err(Error::Interrupted("the demo was interrupted".into()));
    }
    let mut set = RunSet { name: name.into(), ..RunSet::default() };
    set.add(&result, |index| Some(records_path(&path, index)));
    let (noise, drawn) = (noise_with_records(&set), plot_data(&set, None).map_err(Into::into));
    Ok(Runs { set, noise, result: Some(result), plot_data: drawn })
}
