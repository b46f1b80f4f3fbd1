//! The decisions of `tune`, on servers that are formulas.

use tailmark_analysis::result::tune::{TrialPhase, TuneFindings, TuneKey, TuneSearch, TuneWindow};
use tailmark_analysis::tune::{conclude, end_trial, next_trial, next_window};
use tailmark_core::Nanos;

const START_S: f64 = 60.0;

/// Searches a switch and a dial. `capacity` takes their places, and is `None` where the server crashes. With a gate, the
/// switch spoils the answers.
fn search(has_accuracy_gate: bool, capacity: impl Fn(usize, usize) -> Option<f64>) -> (TuneSearch, TuneFindings) {
    let key =
        |key: &str, values: &str| TuneKey { key: key.into(), values: values.split(',').map(String::from).collect() };
    let grid = vec![key("fp8", "off,on"), key("seqs", "8,16,32,64")];
    let mut search = TuneSearch { grid, max_time: Nanos::from_secs(7200), has_accuracy_gate, ..TuneSearch::default() };
    while let Some(mut trial) = next_trial(&mut search) {
        let places = search.places(trial.setting);
        match capacity(places[0], places[1]) {
            None => trial.failure = Some("it crashed".into()),
            Some(_) if trial.phase == TrialPhase::Accuracy => trial.failure = (places[0] == 1).then(|| "worse".into()),
            Some(capacity) => {
                while let Some(planned) = next_window(&search, &mut trial) {
                    let (rate, is_probe) = (planned.rate, planned.is_probe);
                    let ratios = [("ttft_p99_ms".to_string(), (rate / capacity).powi(5).clamp(0.02, 20.0))].into();
                    let load_s = (planned.length + planned.warmup).secs();
                    trial.windows.push(TuneWindow {
                        rate,
                        is_probe,
                        load_s,
                        ratios,
                        in_flight: rate,
                        ..TuneWindow::default()
                    });
                }
            }
        }
        trial.total_s = START_S + trial.windows.iter().map(|window| window.load_s).sum::<f64>();
        search.elapsed += Nanos::from_secs_f64(trial.total_s);
        end_trial(&mut search, trial, true);
    }
    let findings = conclude(&search, None, &[]);
    (search, findings)
}

fn rising(switch: usize, dial: usize) -> Option<f64> {
    Some([10.0, 14.0][switch] * [1.0, 1.3, 1.6, 1.4][dial])
}

#[test]
fn the_accuracy_gate_keeps_a_quicker_setting_with_worse_answers_from_winning() {
    let best = search(false, rising).1.best.unwrap();
    assert!(best.confirmed && best.setting == 6 && (best.gain.unwrap() - 1.24).abs() < 0.05, "{best:?}");
    let (gated, findings) = search(true, rising);
    let best = findings.best.unwrap();
    assert!(best.confirmed && best.setting == 2, "{best:?}");
    assert_eq!(gated.trials.iter().filter(|trial| trial.failure.is_some()).count(), 1);
}

#[test]
fn a_setting_that_crashes_is_started_once_and_a_command_that_never_works_ends_the_search() {
    let (tried, findings) = search(false, |switch, dial| rising(switch, dial).filter(|_| (switch, dial) != (1, 2)));
    assert!(tried.trials_of(6).count() == 1 && findings.best.unwrap().setting == 7);
    let (tried, findings) = search(false, |_, _| None);
    assert!(tried.trials.len() == 5 && findings.best.is_none());
    let best = search(false, |switch, dial| rising(switch, dial).filter(|_| dial > 0)).1.best.unwrap();
    assert!(best.confirmed && best.setting == 6 && best.gain.is_none(), "{best:?}");
}
