use tailmark_analysis::result::capacity::{CapacityResult, SearchConfig, SearchEnd};
use tailmark_analysis::result::sweep::Sweep;
use tailmark_analysis::result::{Comparison, LoadAxis, LoadSeries, ResultKind, Run, RunResult, worst_warnings};
use tailmark_analysis::{CompareOptions, Outcome, Reason, RunSet, Status, compare};
use tailmark_core::GateOutcome::{Fail, Inconclusive, Pass};
use tailmark_core::{Engine, Plan, StopReason, Warning, WarningCode, metric};

use crate::run_sets::{P95, around, result, runs};

fn finished(runs: Vec<Run>, stopped: Option<StopReason>) -> RunResult {
    let mut result = result(Plan::default(), Engine::Vllm, &[], runs);
    (result.partial, result.stopped) = (stopped.is_some(), stopped);
    result
}

fn sound() -> Vec<Run> {
    runs(&[(P95, &around(1.0))])
}

#[track_caller]
fn assert_ends(outcome: Outcome, exit_code: u8, text: &str) {
    assert_eq!((outcome.status.exit_code(), outcome.to_string().as_str()), (exit_code, text));
}

#[test]
fn the_worst_of_a_gate_and_an_slo_decides() {
    assert_ends(Outcome::judge(None, Some(Pass), None), 0, "");
    assert_ends(Outcome::judge(None, Some(Inconclusive), Some(Fail)), 1, "the SLO was missed");
    assert_ends(Outcome::judge(None, Some(Fail), Some(Fail)), 1, "the gate failed, and the SLO was missed");
    assert_ends(Outcome::of_gates([Some(Pass), None, Some(Inconclusive)]), 3, "the gate is inconclusive");
}

#[test]
fn a_failed_gate_outranks_a_lost_measurement_but_not_an_interruption() {
    let crash = Outcome::judge(Some(Reason::NoValidRun), Some(Fail), None);
    assert_eq!(crash.fault(), Some(&Reason::NoValidRun));
    assert_ends(crash, 1, "the gate failed, and no run is valid");
    assert_ends(Outcome::judge(Some(Reason::NoValidRun), Some(Pass), Some(Fail)), 4, "no run is valid");
    let interrupted = Reason::of_stop(Some(StopReason::Interrupted));
    assert_eq!(Outcome::judge(interrupted, Some(Fail), None).status, Status::Interrupted);
}

#[test]
fn only_an_inconclusive_gate_or_slo_can_be_counted_as_something_else() {
    let open = || Outcome::judge(None, None, Some(Inconclusive));
    assert_ends(open().with_inconclusive_as(Pass), 0, "");
    let as_failure = "the SLO is inconclusive, which --on-inconclusive fail counts as a failure";
    assert_ends(open().with_inconclusive_as(Fail), 1, as_failure);
    for reason in [Reason::SearchUnfinished(None), Reason::NoValidRun, Reason::GateFailed] {
        let outcome = Outcome::new([reason]);
        assert!([Pass, Fail].into_iter().all(|it| outcome.clone().with_inconclusive_as(it) == outcome));
    }
}

#[test]
fn a_run_result_passes_its_validity_check_exactly_when_it_has_no_fault() {
    let failing = runs(&[(metric::ERROR_RATE, &[0.5]), (metric::ERRORS, &[5.0])]);
    let mut killed = finished(sound(), None);
    killed.partial = true;
    for (result, status) in [
        (finished(sound(), None), Status::Passed),
        (finished(sound(), Some(StopReason::MaxTime)), Status::Passed),
        (finished(sound(), Some(StopReason::ServerLost)), Status::NoMeasurement),
        (finished(vec![Run::default()], None), Status::NoMeasurement),
        (finished(failing, None), Status::NoMeasurement),
        (killed, Status::Interrupted),
    ] {
        let outcome = result.outcome();
        assert_eq!((outcome.status, outcome.checks[0].outcome), (status, status.into()), "{outcome}");
        assert_eq!(RunSet::of("", &result).outcome(Some(&result)), outcome);
    }
}

#[test]
fn a_sweep_or_a_search_that_found_nothing_says_why() {
    let series = |kind, stopped: Option<StopReason>| {
        let mut series = LoadSeries::new(kind, finished(Vec::new(), None));
        (series.partial, series.stopped) = (stopped.is_some(), stopped);
        series
    };
    assert_ends(Sweep::new(series(ResultKind::Sweep, None), LoadAxis::Rate).outcome(), 4, "no point has a valid run");
    let search = |ending, stopped| {
        let search =
            CapacityResult::new(series(ResultKind::Capacity, stopped), SearchConfig::default_for(LoadAxis::Rate));
        CapacityResult { ending, ..search }.outcome()
    };
    assert_ends(search(Some(SearchEnd::NothingMeets), None), 1, "no load meets the SLO");
    assert_ends(search(Some(SearchEnd::Errors), None), 4, "requests failed at every load");
    assert_eq!(search(None, Some(StopReason::MaxTime)).reasons, [Reason::NoCapacity(Some(StopReason::MaxTime))]);
}

#[test]
fn a_stored_comparison_knows_whom_each_warning_is_about() {
    let mut noisy = sound();
    noisy[0].warnings.push(Warning::new(WarningCode::BusyHost, "busy"));
    let [baseline, candidate] = [("a", sound()), ("b", noisy)].map(|(name, it)| RunSet::of(name, &finished(it, None)));
    let comparison = compare(&baseline, &candidate, &CompareOptions::default());
    let stored: Comparison = serde_json::from_value(serde_json::to_value(&comparison).unwrap()).unwrap();
    assert_eq!(stored.warnings, comparison.warnings);
    let owned: Vec<_> = stored.warnings.iter().filter(|it| it.has_subject("b")).map(Warning::without_subject).collect();
    assert_eq!(owned, [Warning::new(WarningCode::BusyHost, "in run 1, busy")]);
}

#[test]
fn the_worst_warning_of_a_kind_is_chosen_by_its_magnitude_and_not_by_its_words() {
    let runs = [("9 replies", 1.0), ("2 replies", 5.0)].map(|(message, magnitude)| Run {
        warnings: vec![Warning::new(WarningCode::NoTpot, message).with_magnitude(magnitude)],
        ..Run::default()
    });
    assert_eq!(worst_warnings((1..).zip(&runs)), [(&runs[1].warnings[0], vec![2, 1])]);
}
