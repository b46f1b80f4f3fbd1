//! Measures twice, compares the two results under a gate, and writes a report.
//!
//! ```sh
//! cargo run -p tailmark --example run_and_compare                          # two simulated settings
//! cargo run -p tailmark --example run_and_compare http://localhost:8000    # one server, against itself
//! ```

use tailmark::{Error, Event, Load, NamedResult, ReportFormat, RunSpec, Runner, TargetSpec, VerdictSpec};

const REPORT: &str = "run_and_compare.html";

fn measure(name: &str, target: TargetSpec) -> Result<NamedResult, Error> {
    let spec = RunSpec::new(target).load(Load::Concurrency(8)).repeats(5);
    let result = Runner::new(spec)
        .on_event(|event| {
            if let Event::RunEnded { index, runs, .. } = event {
                eprintln!("{name}: run {} of {runs} has ended", index + 1);
            }
        })
        .run()?;
    Ok(NamedResult::from(result).named(name))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (before, after) = match std::env::args().nth(1) {
        Some(url) => (TargetSpec::url(&url)?, TargetSpec::url(&url)?),
        None => {
            let narrow = TargetSpec { set: vec!["max_num_seqs=4".into()], ..TargetSpec::sim("default") };
            (TargetSpec::sim("default"), narrow)
        }
    };
    let (baseline, candidate) = (measure("baseline", before)?, measure("candidate", after)?);

    let gate: VerdictSpec = "ttft_p95:10%,throughput:-10%".parse()?;
    for check in tailmark::compare(&baseline, &candidate, &gate)?.outcome().checks {
        println!("{:?}: {} ({})", check.outcome, check.kind, check.reason);
    }

    std::fs::write(REPORT, tailmark::report([baseline, candidate], &gate)?.render(ReportFormat::Html))?;
    println!("Wrote {REPORT}");
    Ok(())
}
