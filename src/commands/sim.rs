//! `tailmark sim`

use std::time::Duration;

use tailmark::fit::{FitSpec, Fitted};
use tailmark::spec::{Key, RunSpec, Settings};
use tailmark::{Destination, Finished, SimSweepSpec};
use tailmark_report::{self as view, ViewOptions};
use tailmark_sim::{Profile, Server};
use tailmark_util::file::shown;
use tailmark_util::text::printable;

use super::measure::{conclude, runner, show};
use crate::exit::{CliError, Outcome};
use crate::signals::Signals;
use crate::{console, progress};

tailmark::spec! {
    pub struct ServeArgs {
        /// The port to listen on; 0 picks a free one
        port: u16 = key(Own, Harmless).default("8000");
        /// The address to listen on
        host: String = key(Own, Harmless).default("127.0.0.1");
        /// The preset `default`, or a profile's file
        sim: String = key(Own, Harmless).value("PRESET|FILE").default("default").path_if_exists();
        /// Change a setting of the simulator, as in max_num_seqs=32
        set: Vec<String> = key(Own, Harmless).value("KEY=VALUE");
    }
}

pub fn serve(ServeArgs { port, host, sim, set }: &ServeArgs) -> Outcome {
    let signals = Signals::listen();
    let profile = Profile::open(sim, set)?;
    let model = printable(&profile.model, 200);
    tailmark_host::system::reserve_descriptors(0)?;
    let server = Server::start(profile, host, *port).map_err(|why| {
        CliError::usage(format!("can't listen on {host}:{port}: {why}; choose another --port or --host"))
    })?;
    signals.defer();
    console::out(format!("Serving the simulated model {model} at {}\n", server.url()));
    while !signals.cancel_handle().is_cancelled() {
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(())
}

pub fn fit(spec: &FitSpec) -> Outcome {
    let runner = runner(spec);
    if spec.guards.dry_run {
        let estimate = runner.dry_run()?;
        let text = || view::fit::dry_run(estimate.requests, estimate.tokens, estimate.cost);
        console::answer(spec.json, &estimate, text, &[]);
        return Ok(());
    }
    let Finished { result: Fitted { fit, .. }, saved, .. } = runner.finish()?;
    console::answer(spec.json, &fit, || view::fit::result(&fit), &fit.warnings);
    saved.transpose().map_err(|error| error.cause)?;
    console::note(format!("Wrote {}\n", shown(&spec.output)));
    Ok(())
}

pub fn sweep(spec: &SimSweepSpec, given: &Settings) -> Outcome {
    let finished = spec.execute_as_given(given, Destination::Always, &progress::events())?;
    show(&finished.result, ViewOptions::default(), 0, spec.json);
    conclude(finished)
}

tailmark::spec! {
    /// `sim predict`: a run that can only be simulated.
    pub struct PredictArgs with adjusted {
        run: RunSpec;
    }
}

fn adjusted(key: Key) -> Key {
    match key.flag {
        "url" | "launcher" | "shard" | "start-at" | "run-every" => key.hidden(),
        "sim" => key.required().help("The profile that `sim fit` made, or the preset `default`"),
        "repeat" => key.help("The number of runs, each with new traffic and jitter [default: 3]"),
        _ => key,
    }
}
