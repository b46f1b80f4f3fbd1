//! `tailmark demo`

mod scenarios;

use std::path::PathBuf;

use tailmark::Event;
use tailmark_analysis::CompareOptions;
use tailmark_report::{self as view, Document, Report, Runs, text};
use tailmark_util::file::{shown, write_text};

use crate::exit::Outcome;
use crate::{console, progress};

const REPORT: &str = "tailmark-demo.html";

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: &Args) -> Outcome {
    let (events, mut page) = (progress::events(), Report::default());
    // Each scenario has files to remove.
    events.emit(Event::Measuring);
    console::out("This demo measures a SIMULATED server, and takes about 20 s.\n");

    heading("1. A measurement over real HTTP, with max_num_seqs=16");
    let baseline = scenarios::over_http("max_num_seqs=16", "max_num_seqs=16", &events)?;
    if let Some(result) = &baseline.result {
        console::out(text!("\n{}", view::run::result(result, &baseline.noise)));
        console::note(view::run::warnings(result));
    }

    heading("2. A setting that matters: half as many sequences at once");
    let narrow = scenarios::over_http("max_num_seqs=8", "max_num_seqs=8,jitter_seed=1", &events)?;
    compare(&baseline, &narrow, &mut page);

    heading("3. One that does not: half the KV pool, which this load never fills");
    let small = scenarios::over_http("kv_tokens=400000", "max_num_seqs=16,kv_tokens=400000,jitter_seed=2", &events)?;
    compare(&baseline, &small, &mut page);
    page.add_arms(&[baseline, narrow, small]);

    heading("4. Two modes: 14 identical runs in virtual time, with a KV pool at the edge of eviction");
    let mut edge = scenarios::at_the_edge_of_eviction(&events)?;
    page.add_runs(&edge, true);
    let explained = edge.noise.forensics.as_ref().map(|forensics| forensics.metric.clone());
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
