//! `tailmark demo`

use std::num::NonZeroU32;

use tailmark_lab::{Preflight, Protocol};
use tailmark_load::{Access, Client, Threads};
use tailmark_record::{Budget, Extent, Lengths, Measurement, Nanos, Plan, Shape, Stop};
use tailmark_sim::{Profile, Server};
use tailmark_workload::Hub;

use crate::console::{self, Follower};
use crate::exit::{Exit, Fault, Outcome};
use crate::signals::Signals;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: &Args) -> Outcome {
    let signals = Signals::listen();
    console::out("This demo measures a SIMULATED server over real HTTP, with two settings. It takes about 15 s.\n");
    let mut results = Vec::new();
    for setting in ["max_num_seqs=8", "max_num_seqs=16"] {
        console::out(&format!("\nWith {setting}:\n"));
        let measurement = measure(setting, &signals)?;
        console::out(&format!(
            "\n{}",
            tailmark_report::measurement(
                &measurement,
                &tailmark_analysis::noise(&tailmark_analysis::Side::of("", &measurement))
            )
        ));
        if measurement.stopped == Some(Stop::Interrupted) {
            return Ok(Exit::Interrupted);
        }
        results.push(measurement);
    }
    let comparison = tailmark_analysis::compare(
        &tailmark_analysis::Side::of("", &results[0]),
        &tailmark_analysis::Side::of("", &results[1]),
        &Default::default(),
    );
    console::out(&format!(
        "\nFrom 8 to 16 sequences (simulated):\n\n{}",
        tailmark_report::comparison(&comparison, false)
    ));
    console::out("\nTo measure a real server:\n\n  tailmark run --url http://localhost:8000\n");
    Ok(Exit::Fine)
}

fn measure(setting: &str, signals: &Signals) -> Result<Measurement, Fault> {
    let server =
        Server::start(Profile::open("default", &[setting.into()])?, "127.0.0.1", 0).map_err(Fault::no_measurement)?;
    let mut client = Client::new(Access::to(server.url().parse().map_err(Fault::no_measurement)?), Threads::AsNeeded)?;
    let mut plan = Plan {
        shape: Shape::Closed { concurrency: const { NonZeroU32::new(16).unwrap() } },
        output_tokens: Lengths::exactly(24),
        warmup: Extent::Time(Nanos::from_millis(300)),
        length: Extent::Time(Nanos::from_millis(1500)),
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
    let mut measurement = super::begin(&ready, 0);
    let protocol = Protocol::plain(&ready.plan, &ready.writer);
    protocol.measure(&mut client, &mut measurement, &mut Follower::new(signals, ready.plan.repeat.get(), false));
    Ok(measurement)
}
