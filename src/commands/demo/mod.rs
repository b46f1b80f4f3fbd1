//! `tailmark demo`

mod scenes;

use tailmark_analysis::{Rules, Side};
use tailmark_record::{Measurement, Stop};

use crate::console;
use crate::exit::{Exit, Outcome};
use crate::signals::Signals;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: &Args) -> Outcome {
    let signals = Signals::listen();
    console::out("This demo measures a SIMULATED server, and takes about 20 s.\n");

    heading("1. A measurement over real HTTP, with max_num_seqs=16");
    let baseline = scenes::over_http(&["max_num_seqs=16"], &signals)?;
    let noise = tailmark_analysis::noise(&Side::of("", &baseline));
    console::out(&format!("\n{}", tailmark_report::measurement(&baseline, &noise)));
    console::note(&tailmark_report::run_warnings(&baseline));

    heading("2. A setting that matters: half as many sequences at once");
    compare(&baseline, "max_num_seqs=8", &scenes::over_http(&["max_num_seqs=8", "jitter_seed=1"], &signals)?);

    heading("3. One that does not: half the KV pool, which this load never fills");
    let settings = ["max_num_seqs=16", "kv_tokens=400000", "jitter_seed=2"];
    compare(&baseline, "kv_tokens=400000", &scenes::over_http(&settings, &signals)?);

    heading("4. Two modes: 14 identical runs in virtual time, with a KV pool at the edge of eviction");
    // From here on there are files to remove.
    signals.defer();
    let (measurement, mut noise) = scenes::at_the_edge_of_eviction(&signals)?;
    if measurement.stopped == Some(Stop::Interrupted) {
        return Ok(Exit::Interrupted);
    }
    let explained = noise.forensics.as_ref().map(|forensics| forensics.metric.clone());
    noise.metrics.retain(|key, _| Some(key) == explained.as_ref());
    console::out(&(tailmark_report::heading(&measurement) + &tailmark_report::modes(&noise)));

    console::out(
        "\nAll of this was simulated. To measure a real server:\n\n  tailmark run --url http://localhost:8000\n",
    );
    Ok(Exit::Fine)
}

fn heading(text: &str) {
    let style = anstyle::Style::new().bold().underline();
    console::out(&format!("\n{style}{text}{style:#}\n\n"));
}

fn compare(baseline: &Measurement, name: &str, current: &Measurement) {
    let comparison =
        tailmark_analysis::compare(&Side::of("the first", baseline), &Side::of(name, current), &Rules::default());
    console::out(&format!("\n{}", tailmark_report::comparison(&comparison, false)));
}
