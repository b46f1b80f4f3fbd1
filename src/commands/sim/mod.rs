//! `tailmark sim`

mod fit;
mod sweep;

use std::time::Duration;

use tailmark_record::text::printable;
use tailmark_sim::{Profile, Server};

use super::run;
use crate::console;
use crate::exit::{Exit, Fault, Outcome};
use crate::signals::Signals;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Serve the simulator as a streaming OpenAI-style API, with vLLM's metric names
    Serve(ServeArgs),
    /// Make a profile from a real server or its results, and say how well it fits
    Fit(Box<fit::Args>),
    /// Predict what a setting would measure, as an ordinary result that is marked as simulated
    Predict(Box<run::PredictArgs>),
    /// Simulate a grid of settings, and write the study that would confirm the best
    #[command(after_help = crate::exit::HELP)]
    Sweep(Box<sweep::Args>),
}

#[derive(clap::Args)]
pub struct ServeArgs {
    /// 0 takes any free port
    #[arg(long, default_value_t = 8000)]
    port: u16,
    #[arg(long, default_value = "127.0.0.1")]
    host: String,
    /// The preset `default`, or a profile's file
    #[arg(long, value_name = "PRESET|FILE", default_value = "default")]
    sim: String,
    /// Change a setting, as in max_num_seqs=32
    #[arg(long = "set", value_name = "KEY=VALUE")]
    settings: Vec<String>,
}

pub fn run(command: &Command) -> Outcome {
    match command {
        Command::Serve(args) => serve(args),
        Command::Fit(args) => fit::run(args),
        Command::Predict(args) => run::run(&args.run),
        Command::Sweep(args) => sweep::run(args),
    }
}

fn serve(args: &ServeArgs) -> Outcome {
    let signals = Signals::listen();
    let profile = Profile::open(&args.sim, &args.settings)?;
    let model = printable(&profile.model, 200);
    tailmark_probe::reserve_descriptors(0)?;
    let server = Server::start(profile, &args.host, args.port).map_err(|error| {
        Fault::usage(format!("can't listen on {}:{}: {error}; choose another --port or --host", args.host, args.port))
    })?;
    signals.defer();
    console::out(&format!("Serving the simulated model {model} at {}\n", server.url()));
    while !signals.were_received() {
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(Exit::Fine)
}
