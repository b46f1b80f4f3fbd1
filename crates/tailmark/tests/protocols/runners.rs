//! Specs carried out by a `Runner`, as a user of the library would.

use tailmark::{CapacitySpec, Error, Event, Load, RunSpec, Runner, Status, SweepSpec, TargetSpec};

use super::*;

fn spec() -> RunSpec {
    let mut spec = RunSpec::new(TargetSpec::sim("default")).load(Load::Concurrency(2)).repeats(3);
    (spec.load.requests, spec.load.warmup) = (Some(n(4)), Some(RunLength::Requests(0)));
    spec
}

#[test]
fn a_run_tells_its_events_in_order_and_writes_no_file_unasked() {
    let mut seen = Vec::new();
    let follow = |event: Event| match event {
        Event::RunPlanned { estimate, .. } => seen.push(format!("{:?} requests", estimate.requests)),
        Event::Measuring => seen.push("measuring".into()),
        Event::RunEnded { index, runs, .. } => seen.push(format!("{index} of {runs}")),
        _ => {}
    };
    let finished = Runner::new(spec()).on_event(follow).finish().unwrap();
    assert_eq!(seen, ["Some(12) requests", "measuring", "0 of 3", "1 of 3", "2 of 3"]);
    assert!(finished.saved.is_none() && finished.outcome.status == Status::Passed);
    assert_eq!(finished.result.summary["requests"].mean, 4.0);
}

#[test]
fn a_cancelled_run_keeps_what_it_measured() {
    let (cancel, folder) = (Cancel::default(), tempfile::tempdir().unwrap());
    let spec = RunSpec { output: Some(folder.path().join("r.json")), ..spec() };
    let follow =
        |event: Event| matches!(event, Event::RunEnded { index: 1, .. }).then(|| cancel.cancel()).unwrap_or(());
    let result = Runner::new(spec).cancel_with(cancel.clone()).on_event(follow).run().unwrap();
    assert_eq!((result.runs.len(), result.outcome().status), (2, Status::Interrupted));
    assert_eq!(tailmark_store::files::read_measurement(&folder.path().join("r.json")).unwrap().runs.len(), 2);
}

#[test]
fn a_spec_built_in_rust_is_held_to_the_rules_of_the_flags() {
    let (mut clashing, mut dry) = (spec(), spec());
    (clashing.load.duration, dry.guards.dry_run) = (Some(secs(1)), true);
    assert!(matches!(Runner::new(clashing).run(), Err(Error::Usage(_))));
    assert_eq!(Runner::new(dry.clone()).dry_run().unwrap().estimate.requests, Some(12));
    assert!(matches!(Runner::new(dry).run(), Err(Error::Usage(_))));
}

#[test]
fn sweeps_and_searches_run_the_same_way() {
    let RunSpec { target, load, .. } = spec();
    let sweep = Runner::new(SweepSpec { target: target.clone(), load, ..SweepSpec::default() }).run().unwrap();
    assert_eq!((sweep.points.len(), sweep.points[0].runs.len()), (1, 3));

    let mut search = CapacitySpec { target, slo: "ttft_p99:1s".parse().unwrap(), ..CapacitySpec::default() };
    (search.search.quick, search.search.max_rate) = (true, Some("2".parse().unwrap()));
    assert_eq!(Runner::new(search).run().unwrap().capacity.unwrap().rate, 2.0);
}

/// Each save rewrites every run, so saving after each would take time in the square of their number.
#[test]
fn a_long_simulation_is_saved_only_now_and_then_and_recovered_from_its_records() {
    let folder = tempfile::tempdir().unwrap();
    let [path, killed] = ["r.json", "killed.json"].map(|name| folder.path().join(name));
    let mut saves = std::collections::BTreeSet::new();
    let follow = |event: Event| {
        if let Event::RunEnded { index, .. } = event {
            saves.insert(std::fs::metadata(&path).unwrap().len());
            if index == 0 {
                std::fs::copy(&path, &killed).unwrap();
            }
        }
    };
    let result = Runner::new(RunSpec { output: Some(path.clone()), ..spec().repeats(200) }).on_event(follow).run();
    assert!(result.unwrap().runs.len() == 200 && saves.len() < 50, "{} saves", saves.len());

    std::fs::rename(path.with_extension("raw"), killed.with_extension("raw")).unwrap();
    assert_eq!(tailmark::recover(&killed).unwrap().rebuilt_runs, 200);
}
