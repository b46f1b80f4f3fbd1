//! `tailmark demo`

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use tailmark::spec::{RunSpec, TargetSpec};
use tailmark::{Driver, Error, Event, Events, Preflight, Runner};
use tailmark_analysis::result::RunResult;
use tailmark_analysis::{CompareOptions, RunSet};
use tailmark_core::{Budget, LoadModel, Nanos, Plan, RunLength};
use tailmark_http::{Client, ConnectionConfig, Threads};
use tailmark_report::{self as view, Document, Report, Runs, text};
use tailmark_sim::{Profile, Server};
use tailmark_store::files::{Store, records_path};
use tailmark_store::{noise_with_records, plot_data};
use tailmark_util::file::{shown, write_text};
use tailmark_workload::Hub;

use crate::exit::Outcome;
use crate::{console, progress};

const REPORT: &str = "tailmark-demo.html";
const USERS: NonZeroU32 = NonZeroU32::new(16).unwrap();
const RUNS: NonZeroU32 = NonZeroU32::new(4).unwrap();

pub fn run() -> Outcome {
    let (events, mut page) = (progress::events(), Report::default());
    // Each scenario has files to remove.
    events.emit(Event::Measuring);
    console::out("This demo measures a SIMULATED server, and takes about 20 s.\n");

    heading("1. A measurement over real HTTP, with max_num_seqs=16");
    let baseline = over_http("max_num_seqs=16", "max_num_seqs=16", &events)?;
    if let Some(result) = &baseline.result {
        console::out(text!("\n{}", view::run::result(result, &baseline.noise)));
        console::note(view::run::warnings(result));
    }

    heading("2. A setting that matters: half as many sequences at once");
    let narrow = over_http("max_num_seqs=8", "max_num_seqs=8,jitter_seed=1", &events)?;
    compare(&baseline, &narrow, &mut page);

    heading("3. One that does not: half the KV pool, which this load never fills");
    let small = over_http("kv_tokens=400000", "max_num_seqs=16,kv_tokens=400000,jitter_seed=2", &events)?;
    compare(&baseline, &small, &mut page);
    page.add_arms(&[baseline, narrow, small]);

    heading("4. Two modes: 14 identical runs in virtual time, with a KV pool at the edge of eviction");
    let mut edge = at_the_edge_of_eviction(&events)?;
    page.add_runs(&edge, true);
    let explained = edge.noise.forensics.as_ref().map(|it| it.metric.clone());
    edge.noise.metrics.retain(|key, _| Some(key) == explained.as_ref());
    console::out(Document::from(edge.result.as_ref().map(view::run::heading)) + view::noise::modes(&edge.noise));

    heading("5. All of it as a page, to open in a browser");
    let html = page.html();
    let write = |path: PathBuf| write_text(&path, &html).map(|()| path);
    let elsewhere = || std::env::temp_dir().join(format!("{}-{REPORT}", std::process::id()));
    console::out(format!("Wrote {}\n", shown(&write(REPORT.into()).or_else(|_| write(elsewhere()))?)));
    console::out(
        "\nAll of this was simulated. To measure a real server:\n\n  tailmark run --url http://localhost:8000\n",
    );
    Ok(())
}

fn heading(text: &str) {
    console::out(text!("\n{}\n", Document::heading(text)));
}

fn compare(baseline: &Runs, current: &Runs, page: &mut Report) {
    let comparison = tailmark_analysis::compare(&baseline.set, &current.set, &CompareOptions::default());
    console::out(text!("\n{}", view::comparison::result(&comparison, false)));
    page.add_comparison(&comparison);
}

/// Unlike `run`, it looks for no tokenizer on the model hub.
fn over_http(name: &str, settings: &str, events: &Events) -> Result<Runs, Error> {
    let profile = Profile::open("default", &[settings.into()])?;
    let server = Server::start(profile, "127.0.0.1", 0).map_err(Error::no_measurement)?;
    let endpoint = server.url().parse().map_err(Error::no_measurement)?;
    let mut client = Client::new(ConnectionConfig::to(endpoint), Threads::AsNeeded)?;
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
fn at_the_edge_of_eviction(events: &Events) -> Result<Runs, Error> {
    measure("at the edge of eviction", events, |path| {
        let trace = path.with_file_name("eviction-race.jsonl");
        write_text(&trace, include_str!("../../examples/eviction-race.jsonl"))?;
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
