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

#[test]
fn a_killed_simulation_loses_no_run_that_had_ended() {
    let folder = tempfile::tempdir().unwrap();
    let [path, killed] = ["r.json", "killed.json"].map(|name| folder.path().join(name));
    let (raw, mut has_copy) = (path.with_extension("raw"), false);
    let follow = |event: Event| {
        if matches!(event, Event::RunEnded { .. }) && raw.join("unsaved-runs.jsonl").exists() && !has_copy {
            has_copy = true;
            std::fs::copy(&path, &killed).unwrap();
            std::fs::create_dir(killed.with_extension("raw")).unwrap();
            for file in raw.read_dir().unwrap().map(Result::unwrap) {
                std::fs::copy(file.path(), killed.with_extension("raw").join(file.file_name())).unwrap();
            }
        }
    };
    let whole = Runner::new(RunSpec { output: Some(path.clone()), ..spec().repeats(50) }).on_event(follow).run();
    let saved = tailmark_store::files::read_measurement(&killed).unwrap().runs.len();
    let recovered = tailmark::recover(&killed).unwrap();
    let (last, ended) = recovered.result.runs.split_last().unwrap();
    assert!(recovered.rebuilt_runs == 1 && last.stopped == Some(StopReason::Killed) && ended.len() > saved);
    assert_eq!(ended, &whole.unwrap().runs[..ended.len()]);
    assert!([raw, killed.with_extension("raw")].iter().all(|raw| !raw.join("unsaved-runs.jsonl").exists()));
}

#[test]
fn a_result_records_the_command_that_it_is_given_without_secrets() {
    let words = ["tailmark", "run", "--api-key", "sk-0123456789abcdefghij"].map(String::from);
    let result = Runner::new(spec()).recorded_as(words).on_event(|_| {}).run().unwrap();
    let command = result.environment.command.as_deref().unwrap();
    assert!(command.starts_with("tailmark run --api-key") && !command.contains("0123456789"), "{command}");
}

#[test]
fn a_search_begun_without_records_is_not_resumed_with_them() {
    let folder = tempfile::tempdir().unwrap();
    let mut search = CapacitySpec { target: spec().target, slo: "ttft_p99:1s".parse().unwrap(), ..<_>::default() };
    (search.search.quick, search.search.max_rate) = (true, Some("2".parse().unwrap()));
    search.outcome.output = Some(folder.path().join("c.json"));
    Runner::new(search.clone()).run().unwrap();
    (search.search.resume, search.search.keep_records) = (true, true);
    assert!(Runner::new(search).run().unwrap_err().to_string().contains("begun without records"));
}

#[test]
fn another_percentile_of_unsaved_results_asks_for_an_output() {
    let measured = || Runner::new(spec()).run().unwrap().into();
    let error = tailmark::compare(&measured(), &measured(), &"ttft_p97:10%".parse().unwrap()).unwrap_err();
    assert!(error.to_string().contains("set `output`"), "{error}");
}

#[test]
fn a_rerank_that_does_not_fit_the_context_names_its_pairs() {
    let mut plan = Plan { prompt_tokens: "1200".parse().unwrap(), ..Plan::default() };
    (plan.target.api, plan.target.documents) = (tailmark::Api::Rerank, Some(2.try_into().unwrap()));
    let server = tailmark_core::ServerInfo { context_tokens: Some(512), ..<_>::default() };
    let error = PreparedRun::without_checks(plan, None, server, <_>::default()).err().unwrap();
    assert!(error.to_string().contains("make pairs of 600"), "{error}");
}
