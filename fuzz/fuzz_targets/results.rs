//! Stored results, their raw files, tables, claims and other tools' results, each through the commands that take it.

#![no_main]

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tailmark_core::RequestRecord;
use tailmark_fuzz::{ROOT, Rng, SCRATCH, mutate, write};
use tailmark_store::files::{read_measurement, read_records, read_samples};
use tailmark_store::tables::{parse_claims, parse_runs};
use tailmark_store::{AnyResult, parse_foreign};
use tailmark_util::text::decode;

const OF_A_RESULT: [&str; 9] = [
    "report IN --format html",
    "report IN --format markdown",
    "report BASE IN --format html",
    "report IN BASE --format junit",
    "noise IN",
    "compare BASE IN --all-metrics",
    "compare IN BASE",
    "export IN --format csv",
    "export IN --format jsonl --requests",
];
const OF_RAW_FILES: [&str; 5] = [
    "report IN --format html",
    "noise IN",
    "compare BASE IN --slo ttft_p95:1s",
    "export IN --format vllm --run 1",
    "export IN --format csv --requests",
];

/// Works in the scratch folder, with a copy of the fixtures.
static FOLDER: LazyLock<()> = LazyLock::new(|| {
    copy(&Path::new(ROOT).join("tests/fixtures"), &SCRATCH);
    for name in ["run", "drift"] {
        copy(&SCRATCH.join(format!("{name}.raw")), &SCRATCH.join(format!("{name}-in.raw")));
        fs::copy(SCRATCH.join(format!("{name}.json")), SCRATCH.join(format!("{name}-in.json"))).unwrap();
    }
});

fuzz_mutator! { |data: &mut [u8], size: usize, max_size: usize, seed: u32| { mutate(data, size, max_size, seed) } }

fuzz_target!(|input: &[u8]| {
    LazyLock::force(&FOLDER);
    let (text, mut rng) = (decode(input), Rng::of(input));
    write("in.json", input);
    if let Some(name) = stored(&text) {
        // Beside the fixture's raw files.
        let sound = fs::read(SCRATCH.join(format!("{name}.json"))).unwrap();
        write("base.json", &sound);
        write(&format!("{name}.json"), input);
        if name == "shard-0" {
            makes_a_result("merge IN SHARD --output BASE", "shard-0.json");
        } else {
            run(rng.pick(&OF_A_RESULT), &format!("{name}.json"), "base.json");
        }
        write(&format!("{name}.json"), sound);
    } else if let Some(runs) = parse_foreign(&text, "in.json") {
        if runs.is_ok() {
            foreign(&mut rng);
        }
    } else if text.starts_with('{') {
        raw_files(input, &mut rng);
    } else {
        tables(&text, &mut rng);
    }
});

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let to = to.join(entry.file_name());
        if entry.path().is_dir() { copy(&entry.path(), &to) } else { fs::copy(entry.path(), to).map(drop).unwrap() }
    }
}

fn run(command: &str, input: &str, baseline: &str) {
    let word = |word| match word {
        "IN" => SCRATCH.join(input).into(),
        "BASE" => SCRATCH.join(baseline).into(),
        "SHARD" => SCRATCH.join("shard-1.json").into(),
        word => word.into(),
    };
    tailmark_cli::execute(
        ["tailmark"].into_iter().chain(command.split(' ')).chain(["--no-config"]).map(word).collect(),
    );
}

/// The name of the fixture of its kind, if it is a result. What was read can be written and read again.
fn stored(text: &str) -> Option<&'static str> {
    fn again<T: Serialize + DeserializeOwned>(result: T, name: &'static str) -> Option<&'static str> {
        let written = serde_json::to_string(&result).unwrap();
        assert_eq!(serde_json::to_string(&serde_json::from_str::<T>(&written).unwrap()).unwrap(), written);
        Some(name)
    }
    match AnyResult::parse(text).ok()? {
        AnyResult::Run(result) if result.plan.shard.is_some() => again(result, "shard-0"),
        AnyResult::Run(result) => again(result, "run"),
        AnyResult::Experiment(result) => again(result, "experiment"),
        AnyResult::Sweep(result) => again(result, "sweep"),
        AnyResult::Capacity(result) => again(result, "capacity"),
        AnyResult::Eval(result) => again(result, "eval"),
        AnyResult::Drift(result) => again(result, "drift"),
        AnyResult::SimSweep(result) => again(result, "sim_sweep"),
        AnyResult::Tune(result) => again(result, "tune"),
    }
}

fn foreign(rng: &mut Rng) {
    if rng.below(2) == 0 {
        run(rng.pick(&OF_A_RESULT), "in.json", "import.json");
    } else {
        makes_a_result("import IN --output BASE", "in.json");
    }
}

/// What a command writes, it can open.
fn makes_a_result(command: &str, input: &str) {
    let _ = fs::remove_dir_all(SCRATCH.join("out.raw"));
    let _ = fs::remove_file(SCRATCH.join("out.json"));
    run(command, input, "out.json");
    if SCRATCH.join("out.json").exists() {
        read_measurement(&SCRATCH.join("out.json")).expect("a result opens");
    }
}

fn raw_files(input: &[u8], rng: &mut Rng) {
    let with = |file: &str, command: &str, name: &str| {
        let path = write(&format!("{name}-in.raw/{file}"), input);
        run(command, &format!("{name}-in.json"), &format!("{name}.json"));
        fs::copy(SCRATCH.join(format!("{name}.raw/{file}")), path).unwrap();
    };
    let (path, mut samples) = (write("lines.jsonl", input), 0);
    write("lines.samples.jsonl", input);
    read_samples(&path, |_| samples += 1);
    if has_records(&path, input) {
        with("run-001.jsonl", rng.pick(&OF_RAW_FILES), "run");
    } else if samples > 0 {
        with("run-001.samples.jsonl", rng.pick(&OF_RAW_FILES), "run");
    } else if input.starts_with(br#"{"key":"#) {
        with("replies.jsonl", rng.pick(&["report IN --format html", "compare BASE IN"]), "drift");
    }
}

/// The quick reader takes just what serde takes, and reads the same from it.
fn has_records(path: &Path, input: &[u8]) -> bool {
    let (mut quick, mut plain, mut is_sound) = (Vec::new(), Vec::<RequestRecord>::new(), true);
    let outcome = read_records(path, |record| quick.push(record));
    for line in input.split_inclusive(|byte| *byte == b'\n') {
        let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
        match serde_json::from_slice(text) {
            Ok(record) => plain.push(record),
            Err(_) if text.is_empty() || !line.ends_with(b"\n") => {}
            Err(_) => {
                is_sound = false;
                break;
            }
        }
    }
    assert_eq!((outcome.is_ok(), &quick), (is_sound, &plain));
    is_sound && !quick.is_empty()
}

fn tables(text: &str, rng: &mut Rng) {
    if let Ok(claims) = parse_claims(text) {
        assert!(!claims.is_empty());
        run("audit IN --noise BASE", "in.json", "run.json");
    } else if let Ok(table) = parse_runs(text) {
        assert!(table.runs.iter().flat_map(|run| run.metrics.iter()).all(|(_, value)| value.is_finite()));
        run(rng.pick(&OF_A_RESULT), "in.json", "run.json");
    }
}
