//! Opening, comparing and reporting results, and asking questions, through the public API.

use std::path::{Path, PathBuf};

use tailmark::spec::VerdictSpec;
use tailmark::{
    AnyResult, Cancel, CorpusExportSpec, DriftSpec, Error, EvalSpec, Event, NamedResult, ReportFormat, Runner,
};
use tailmark_analysis::Status;
use tailmark_analysis::result::ResultKind;
use tailmark_analysis::result::eval::TaskKind;
use tailmark_core::{GateOutcome, StopReason};
use tailmark_sim::{Profile, Server};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures").join(name)
}

fn open(name: &str) -> NamedResult {
    tailmark::open(fixture(name)).unwrap()
}

/// The same result, as if it had just been measured.
fn in_memory(name: &str) -> NamedResult {
    match open(name).result.unwrap() {
        AnyResult::Run(it) => (*it).into(),
        AnyResult::Experiment(it) => (*it).into(),
        AnyResult::Sweep(it) => (*it).into(),
        AnyResult::Capacity(it) => (*it).into(),
        AnyResult::Eval(it) => (*it).into(),
        AnyResult::Drift(it) => (*it).into(),
        AnyResult::SimSweep(it) => (*it).into(),
        AnyResult::Tune(it) => (*it).into(),
    }
}

#[test]
fn every_kind_opens_and_is_reported_from_a_file_and_from_memory() {
    for (name, kind) in [
        ("run.json", None),
        ("experiment.json", Some(ResultKind::Experiment)),
        ("sweep.json", Some(ResultKind::Sweep)),
        ("capacity.json", Some(ResultKind::Capacity)),
        ("eval.json", Some(ResultKind::Eval)),
        ("drift.json", Some(ResultKind::Drift)),
        ("sim_sweep.json", Some(ResultKind::SimSweep)),
    ] {
        assert_eq!(open(name).kind(), kind);
        let report = tailmark::report([open(name), in_memory(name)], &VerdictSpec::default()).unwrap();
        assert_eq!(report.outcome.status, Status::Passed, "{name}");
        assert!(report.render(ReportFormat::Html).contains("</html>"), "{name}");
        assert!(report.render(ReportFormat::Junit).contains("<testcase"), "{name}");
    }
}

#[test]
fn a_result_compares_alike_from_a_file_and_from_memory() {
    for (name, limits) in [
        ("run.json", "ttft_p50:10%,errors:0"),
        ("sweep.json", "throughput:-10%"),
        ("capacity.json", "capacity:-10%"),
        ("eval.json", "accuracy:-3"),
        ("drift.json", "drift:10"),
    ] {
        let gate = |candidate| tailmark::compare(&open(name), &candidate, &limits.parse().unwrap()).unwrap().gate();
        let stored = gate(open(name));
        assert!(stored.is_some_and(|gate| gate != GateOutcome::Fail), "{name}");
        assert_eq!(gate(in_memory(name)), stored, "{name}");
    }
}

#[test]
fn results_of_two_kinds_are_refused() {
    for (baseline, candidate, expected) in [
        ("run.json", "sweep.json", "new: is a sweep, not runs of one setting"),
        ("sweep.json", "run.json", "new: is a plain measurement, not a sweep"),
        ("eval.json", "drift.json", "new: is a drift check, not an eval"),
    ] {
        let compared = tailmark::compare(&open(baseline), &open(candidate).named("new"), &VerdictSpec::default());
        assert_eq!(compared.unwrap_err(), Error::usage(expected));
    }
    assert!("ttft_p95".parse::<VerdictSpec>().is_err());
}

#[test]
fn an_eval_needs_no_file_and_a_drift_check_can_be_cancelled() {
    let server = Server::start(Profile::default(), "127.0.0.1", 0).unwrap();
    let mut eval = EvalSpec::default();
    eval.common.target.url = vec![server.url()];
    (eval.task.task, eval.task.items, eval.task.prompt_tokens) = (Some(TaskKind::Retrieval), Some(3), Some(64));
    eval.task.output_tokens = 2.try_into().unwrap();
    assert_eq!(Runner::new(eval.clone()).dry_run().unwrap().estimate.requests, Some(3));
    let mut answered = 0;
    let follow = |event: Event| {
        if let Event::Answered { done, .. } = event {
            answered = done;
        }
    };
    let finished = Runner::new(eval.clone()).on_event(follow).finish().unwrap();
    assert!(finished.saved.is_none());
    assert_eq!((answered, finished.result.items.len(), finished.outcome.status), (3, 3, Status::Passed));

    let (drift, cancel) = (DriftSpec { common: eval.common, ..DriftSpec::default() }, Cancel::default());
    let follow = |event: Event| matches!(event, Event::Measuring).then(|| cancel.cancel()).unwrap_or(());
    let finished = Runner::new(drift.clone()).cancel_with(cancel.clone()).on_event(follow).finish().unwrap();
    assert!(matches!(Runner::new(drift).cancel_with(cancel).finish(), Err(Error::Interrupted(_))));
    assert_eq!(
        (finished.result.common.stopped, finished.outcome.status),
        (Some(StopReason::Interrupted), Status::Interrupted)
    );
}

#[test]
fn a_corpus_export_without_an_output_goes_to_the_callers_writer() {
    let folder = tempfile::tempdir().unwrap();
    let [log, rows] = ["log.jsonl", "rows.jsonl"].map(|name| folder.path().join(name));
    std::fs::write(&log, "{\"prompt\": \"Name a colour.\"}\n").unwrap();
    let mut spec = CorpusExportSpec::default();
    spec.source.place = Some(log.to_string_lossy().into());
    spec.run(std::fs::File::create(&rows).unwrap()).unwrap();
    assert!(std::fs::read_to_string(rows).unwrap().contains("Name a colour."));
}

#[test]
fn cancelling_ends_the_wait_for_a_server() {
    // It has no such model, so it never counts as ready.
    let server = Server::start(Profile::default(), "127.0.0.1", 0).unwrap();
    let mut spec = tailmark::RunSpec::new(tailmark::TargetSpec::url(&server.url()).unwrap());
    (spec.target.wait, spec.target.model) = ("10m".parse().unwrap(), vec!["absent".parse().unwrap()]);
    let cancel = Cancel::default();
    cancel.cancel();
    assert!(matches!(Runner::new(spec).cancel_with(cancel).run(), Err(Error::Interrupted(_))));
}

/// Of `compare` and of `report`.
fn statuses(pair: impl Fn() -> [NamedResult; 2], verdict: &VerdictSpec) -> [Status; 2] {
    let [baseline, candidate] = pair();
    let compared = tailmark::compare(&baseline, &candidate, verdict).unwrap();
    [compared.outcome().status, tailmark::report(pair(), verdict).unwrap().outcome.status]
}

#[test]
fn only_a_gated_candidates_errors_count_and_alike_in_a_comparison_and_a_report() {
    let failing = || {
        let Some(AnyResult::Run(mut result)) = open("run.json").result else { panic!("it is a run") };
        for run in &mut result.runs {
            let requests = run.metrics.get("requests").unwrap();
            run.metrics.set("errors", requests / 2.0);
            run.metrics.set("error_rate", 0.5);
        }
        NamedResult::from(*result)
    };
    let verdict = VerdictSpec { on_inconclusive: "pass".parse().ok(), .."ttft_p50:900%".parse().unwrap() };
    let [compared, reported] = statuses(|| [open("run.json"), failing()], &verdict);
    assert!(compared == reported && compared != Status::Passed, "{compared:?}, {reported:?}");
    assert_eq!(statuses(|| [failing(), open("run.json")], &verdict), [Status::Passed; 2]);
}

#[test]
fn a_comparison_follows_on_inconclusive_and_a_verdict_is_checked() {
    let pair = || [open("eval.json"), open("eval.json")];
    let gate: VerdictSpec = "accuracy:-0.01".parse().unwrap();
    for (choice, status) in [("", Status::Inconclusive), ("pass", Status::Passed), ("fail", Status::Failed)] {
        assert_eq!(statuses(pair, &VerdictSpec { on_inconclusive: choice.parse().ok(), ..gate.clone() }), [status; 2]);
    }
    let unsound = VerdictSpec { margin: f64::NAN, ..VerdictSpec::default() };
    assert!(tailmark::compare(&open("run.json"), &open("run.json"), &unsound).is_err());
    assert!(tailmark::report(pair(), &unsound).is_err() && tailmark::report([], &gate).is_err());
}
