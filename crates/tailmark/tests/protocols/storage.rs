use std::fs;

use tailmark::recover;
use tailmark_store::files::{read_measurement, samples_path};
use tailmark_store::{load_run_set, reanalyse};
use tailmark_util::file::write_json;

use super::*;

fn stored(path: &Path) -> RunResult {
    measure_into(path, short_plan(), "", Limits::default(), User::default()).result
}

#[test]
fn a_result_reads_back_as_it_was_however_it_was_saved() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("deep/r.json");
    let result = stored(&path);
    assert_eq!(read_measurement(&path).unwrap(), result);
    let text = format!("\u{feff}{}", fs::read_to_string(&path).unwrap().replace('\n', "\r\n"));
    fs::write(&path, text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).unwrap();
    assert_eq!(read_measurement(&path).unwrap(), result);
}

#[test]
fn a_file_that_is_no_result_says_why() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let deep =
        format!("{{\"format\": \"tailmark/1\", \"plan\": {{\"target\": {{\"body\": {{\"a\": {}", "[".repeat(100_000));
    for (text, words) in
        [("", "not a result"), ("{}", "format"), (r#"{"format":"tailmark/9"}"#, "update"), (&deep, "line 1")]
    {
        fs::write(file.path(), text).unwrap();
        assert!(read_measurement(file.path()).unwrap_err().to_string().contains(words), "{words}");
    }
}

#[test]
fn a_killed_run_is_rebuilt_from_its_whole_lines() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("r.json");
    let mut result = stored(&path);
    let lost = result.runs.pop().unwrap();
    let mut unfinished = result;
    unfinished.partial = true;
    write_json(&path, &unfinished).unwrap();
    let records = records_path(&path, 2);
    fs::write(&records, fs::read_to_string(&records).unwrap() + r#"{"id":7,"pha"#).unwrap();

    let recovered = recover(&path).unwrap();
    let run = &recovered.result.runs[2];
    assert!(recovered.rebuilt_runs == 1 && run.stopped == Some(StopReason::Killed));
    assert_eq!(run.metrics.get("ttft_p95_ms"), lost.metrics.get("ttft_p95_ms"));
    assert_eq!(run.metrics.get("throughput_tok_s"), None);
    assert_eq!(run.metrics.get("running_max"), Some(8.0));
}

#[test]
fn analysing_again_gives_the_same_telemetry_and_damaged_samples_do_no_harm() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("r.json");
    let result = measure_into(&path, short_plan(), "max_num_seqs=2", Limits::default(), User::default()).result;
    let samples = |index| samples_path(&records_path(&path, index));
    fs::write(samples(1), format!("oops\n{}{{\"at_s\":", fs::read_to_string(samples(1)).unwrap())).unwrap();
    fs::remove_file(samples(2)).unwrap();
    let mut side = load_run_set(std::slice::from_ref(&path)).unwrap();
    reanalyse(&mut side, None, &["ttft_p75".parse().unwrap()]).unwrap();
    for (before, after) in result.runs.iter().zip(&side.entries) {
        assert!(before.metrics.get("queue_p95").is_some() && after.run.metrics.get("ttft_p75_ms").is_some());
        assert!(before.metrics.iter().all(|(key, value)| after.run.metrics.get(key) == Some(value)));
        assert_eq!(before.diagnosis, after.run.diagnosis);
    }
}
