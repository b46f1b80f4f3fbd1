//! `tailmark sim serve`

use std::time::Duration;

use tailmark_sim::{Profile, Server};
use tailmark_util::text::printable;

use crate::console;
use crate::exit::{CliError, Exit, Outcome};
use crate::signals::Signals;

#[derive(clap::Args)]
pub struct Args {
    /// The port to listen on; 0 takes any free one
    #[arg(long, default_value_t = 8000)]
    port: u16,
    /// The address to listen on
    #[arg(long, default_value = "127.0.0.1")]
    host: String,
    /// The preset `default`, or a profile's file
    #[arg(long, value_name = "PRESET|FILE", default_value = "default")]
    sim: String,
    /// Change a setting of the simulator, as in max_num_seqs=32
    #[arg(long = "set", value_name = "KEY=VALUE")]
    settings: Vec<String>,
}

pub fn run(args: &Args) -> Outcome {
    let signals = Signals::listen();
    let profile = Profile::open(&args.sim, &args.settings)?;
    let model = printable(&profile.model, 200);
    tailmark_host::system::reserve_descriptors(0)?;
    let server = Server::start(profile, &args.host, args.port).map_err(|error| {
        CliError::usage(format!(
            "can't listen on {}:{}: {error}; choose another --port or --host",
            args.host, args.port
        ))
    })?;
    signals.defer();
    console::out(&format!("Serving the simulated model {model} at {}\n", server.url()));
    while !signals.were_received() {
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(Exit::Fine)
}
