//! `tailmark sim serve`

use std::time::Duration;

use tailmark_sim::{Profile, Server};
use tailmark_util::text::printable;

use crate::console;
use crate::exit::{CliError, Outcome};
use crate::signals::Signals;

tailmark::spec! {
    pub struct Args {
        /// The port to listen on; 0 takes any free one
        port: u16 = key(Own, Harmless).default("8000");
        /// The address to listen on
        host: String = key(Own, Harmless).default("127.0.0.1");
        /// The preset `default`, or a profile's file
        sim: String = key(Own, Harmless).value("PRESET|FILE").default("default").path_if_exists();
        /// Change a setting of the simulator, as in max_num_seqs=32
        set: Vec<String> = key(Own, Harmless).value("KEY=VALUE");
    }
}

pub fn run(args: &Args) -> Outcome {
    let signals = Signals::listen();
    let profile = Profile::open(&args.sim, &args.set)?;
    let model = printable(&profile.model, 200);
    tailmark_host::system::reserve_descriptors(0)?;
    let server = Server::start(profile, &args.host, args.port).map_err(|error| {
        CliError::usage(format!(
            "can't listen on {}:{}: {error}; choose another --port or --host",
            args.host, args.port
        ))
    })?;
    signals.defer();
    console::out(format!("Serving the simulated model {model} at {}\n", server.url()));
    while !signals.were_received() {
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(())
}
