//! Results that release 0.1.0 wrote, which every later one must open. Add to `tests/fixtures/`; never write one again.

use std::path::Path;

use serde::Serialize;
use tailmark_analysis::result::ResultKind;
use tailmark_analysis::result::capacity::CapacityResult;
use tailmark_analysis::result::eval::{Drift, Eval};
use tailmark_analysis::result::experiment::Experiment;
use tailmark_analysis::result::sim_sweep::SimSweep;
use tailmark_analysis::result::sweep::Sweep;
use tailmark_analysis::result::tune::TuneResult;
use tailmark_core::random::Rng;
use tailmark_store::files::{kind_of, read_measurement, read_replies, read_result, read_samples};

use super::*;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");
const NAMES: [&str; 9] = ["run", "import", "merged", "experiment", "sweep", "capacity", "eval", "drift", "sim_sweep"];

impl Desk {
    pub fn with_fixtures() -> Self {
        let desk = Self::new();
        assert!(
            Command::new("cp").args(["-R", &format!("{FIXTURES}/.")]).arg(desk.path("")).status().unwrap().success()
        );
        desk
    }

    #[track_caller]
    fn prints(&self, args: &str) -> String {
        let ran = self.tailmark(args);
        assert_eq!(ran.code, 0, "{args}: {}", ran.err);
        ran.out
    }
}

fn written(value: impl Serialize) -> Value {
    serde_json::from_str(&serde_json::to_string(&value).unwrap()).unwrap()
}

/// A new kind of result needs an arm here, and a fixture.
fn written_again(path: &Path) -> Value {
    match kind_of(path) {
        None => written(read_measurement(path).unwrap()),
        Some(kind @ ResultKind::Experiment) => written(read_result::<Experiment>(path, kind).unwrap()),
        Some(kind @ ResultKind::Sweep) => written(read_result::<Sweep>(path, kind).unwrap()),
        Some(kind @ ResultKind::Capacity) => written(read_result::<CapacityResult>(path, kind).unwrap()),
        Some(kind @ ResultKind::Eval) => written(read_result::<Eval>(path, kind).unwrap()),
        Some(kind @ ResultKind::Drift) => written(read_result::<Drift>(path, kind).unwrap()),
        Some(kind @ ResultKind::Tune) => written(read_result::<TuneResult>(path, kind).unwrap()),
        Some(kind @ ResultKind::SimSweep) => written(read_result::<SimSweep>(path, kind).unwrap()),
    }
}

/// Each value that holds no other, by its JSON pointer.
fn leaves(value: &Value, pointer: String) -> Vec<(String, &Value)> {
    let under = |(step, part)| leaves(part, format!("{pointer}/{step}"));
    match value {
        Value::Object(fields) => {
            fields.iter().map(|(key, it)| (key.replace('~', "~0").replace('/', "~1"), it)).flat_map(under).collect()
        }
        Value::Array(items) => items.iter().enumerate().map(|(at, it)| (at.to_string(), it)).flat_map(under).collect(),
        _ => vec![(pointer.clone(), value)],
    }
}

/// A later release may write more.
#[track_caller]
fn assert_nothing_lost(stored: &str, again: &Value) {
    let stored: Value = serde_json::from_str(stored).unwrap();
    for (pointer, value) in leaves(&stored, String::new()) {
        assert_eq!(again.pointer(&pointer), Some(value), "{pointer}");
    }
}

#[test]
fn no_field_of_any_kind_is_lost_in_reading() {
    let desk = Desk::with_fixtures();
    for file in NAMES.iter().chain(&["shard-0"]).map(|name| format!("{name}.json")) {
        assert_nothing_lost(&desk.read(&file), &written_again(&desk.path(&file)));
    }
    let (path, mut records, mut samples) = (desk.path("run.raw/run-001.jsonl"), Vec::new(), Vec::new());
    read_records(&path, |record| records.push(written(record))).unwrap();
    read_samples(&path, |sample| samples.push(written(sample)));
    for (file, read) in [("run-001.jsonl", records), ("run-001.samples.jsonl", samples)] {
        let text = desk.read(&format!("run.raw/{file}"));
        assert!(!read.is_empty() && read.len() == text.lines().count(), "{file}");
        text.lines().zip(&read).for_each(|(line, again)| assert_nothing_lost(line, again));
    }
    for name in ["eval", "drift"] {
        let replies = read_replies(&desk.path(&format!("{name}.json"))).unwrap();
        assert_eq!(replies.len(), desk.read(&format!("{name}.raw/replies.jsonl")).lines().count());
    }
}

#[test]
fn every_kind_is_drawn_compared_and_exported() {
    let desk = Desk::with_fixtures();
    for name in NAMES {
        for (format, mark) in [("html", "<svg"), ("markdown", "|"), ("junit", "<testsuites")] {
            let page = desk.prints(&format!("report {name}.json --format {format}"));
            assert!(page.contains(mark) || (format == "html" && page.contains("<table")), "{name}: {page}");
        }
    }
    for name in ["run", "import", "sweep", "capacity", "eval", "drift"] {
        let comparison = desk.prints(&format!("compare {name}.json {name}.json --json"));
        assert!(
            serde_json::from_str::<Value>(&comparison).is_ok() && !comparison.contains("\"worse\""),
            "{comparison}"
        );
    }
    assert!(desk.prints("compare experiment.json").contains("narrow"));
    let exports = [
        ("run.json", 3),
        ("run.json --requests", 18),
        ("import.json", 1),
        ("experiment.json --requests", 24),
        ("sweep.json --requests", 48),
        ("capacity.json", 3),
        ("eval.json", 4),
        ("drift.json", 6),
    ];
    let rows = exports.map(|(what, _)| (what, desk.prints(&format!("export {what} --format jsonl")).lines().count()));
    assert_eq!(rows, exports);
}

#[test]
fn a_stored_run_is_a_baseline_and_a_stored_profile_a_server() {
    let desk = Desk::with_fixtures();
    let load = "--warmup 0 --requests 6 --concurrency 2 --output-tokens 8 --json";
    let slower = desk.tailmark(&format!("run --sim --set step_ms=20 {load} --compare run.json")).json();
    assert_eq!(slower["comparison"]["metrics"]["tpot_p50_ms"]["verdict"], "worse");
    let twin = desk.tailmark(&format!("run --sim profile.toml {load}")).json();
    assert_eq!(twin["environment"]["server"]["settings"]["step_ms"], "4.708");
}

#[test]
fn stored_shards_merge_as_they_did() {
    let desk = Desk::with_fixtures();
    desk.prints("merge shard-0.json shard-1.json --output r.json");
    let merged: Value = serde_json::from_str(&desk.read("merged.json")).unwrap();
    for key in ["requests", "ttft_p95_ms", "throughput_tok_s"] {
        assert_eq!(Some(desk.metric(key)), merged["runs"][0]["metrics"][key].as_f64(), "{key}");
    }
}

#[test]
fn damage_to_any_kind_is_drawn_or_refused() {
    let (desk, mut draws) = (Desk::with_fixtures(), Rng::new(1));
    let edges = [json!(0), json!(-1), json!(u32::MAX), json!(u64::MAX), json!(1e308), json!(5e-324), json!(null)];
    for file in NAMES.map(|name| format!("{name}.json")) {
        let sound: Value = serde_json::from_str(&desk.read(&file)).unwrap();
        let numbers: Vec<_> = leaves(&sound, String::new()).into_iter().filter(|(_, it)| it.is_number()).collect();
        desk.write("sound.json", sound.to_string());
        for _ in 0..12 {
            let (pointer, _) = &numbers[draws.below(numbers.len() as u64) as usize];
            let (edge, mut damaged) = (&edges[draws.below(edges.len() as u64) as usize], sound.clone());
            *damaged.pointer_mut(pointer).unwrap() = edge.clone();
            desk.write(&file, damaged.to_string());
            let ran = desk.tailmark(&format!("report sound.json {file} --format html"));
            let is_refused = ran.code == 2 && ran.err.contains(&file);
            assert!(is_refused || ran.out.contains("</html>"), "{file}{pointer} = {edge}: {}", ran.err);
        }
    }
}

#[test]
fn the_largest_counts_do_not_wrap_round() {
    let desk = Desk::with_fixtures();
    let cases = [
        ("sweep.json", "\"errors\": 0", "\"errors\": 1e19", "20,000,000,000,000"),
        ("drift.json", "\"boot\": 0", "\"boot\": 4294967295", "4294967296 server starts"),
    ];
    for (file, sound, vast, words) in cases {
        desk.write(file, desk.read(file).replace(sound, vast));
        let page = desk.prints(&format!("report {file} --format markdown"));
        assert!(page.contains(words), "{page}");
    }
}
