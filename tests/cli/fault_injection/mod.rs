//! Whatever goes wrong, each request is accounted for once, nothing hangs or panics, and the message names the cause.

mod disks;
mod kills;
mod machines;
mod outages;
mod replies;

use std::collections::BTreeMap;
use std::io::Read;
use std::thread;

use tailmark_core::{ErrorKind, Outcome, Phase};

use crate::*;

const TIMEOUT: Duration = Duration::from_secs(90);

/// Waits for a command that must end by itself, and without a panic.
#[track_caller]
fn ending(mut child: Child) -> Ran {
    fn text(pipe: Option<impl Read + Send + 'static>) -> thread::JoinHandle<String> {
        thread::spawn(|| pipe.map(|pipe| std::io::read_to_string(pipe).unwrap()).unwrap_or_default())
    }
    let (out, err, began) = (text(child.stdout.take()), text(child.stderr.take()), Instant::now());
    while child.try_wait().unwrap().is_none() && began.elapsed() < TIMEOUT {
        thread::sleep(Duration::from_millis(5));
    }
    let has_hung = child.try_wait().unwrap().is_none();
    let code = child.kill().and_then(|()| child.wait()).unwrap().code().unwrap_or(-1);
    let ran = Ran { code, out: out.join().unwrap(), err: err.join().unwrap() };
    assert!(!has_hung, "it hangs: {}", ran.err);
    assert!(!ran.err.contains("panicked") && !ran.err.contains('\x1b') && !ran.out.contains('\x1b'), "{}", ran.err);
    ran
}

/// For cases that spend their time waiting.
fn side_by_side<T: Send>(cases: impl IntoIterator<Item = T>, test: impl Fn(T) + Sync) {
    let test = &test;
    thread::scope(|scope| cases.into_iter().for_each(|case| _ = scope.spawn(move || test(case))));
}

fn kind(record: &RequestRecord) -> Option<ErrorKind> {
    record.failure().map(|failure| failure.kind)
}

/// As its `x-request-id` has it.
fn name(record: &RequestRecord) -> String {
    format!("{}{}", if record.phase == Phase::Warmup { "w" } else { "" }, record.id)
}

/// How often the server got each request of a `run`.
fn times_seen(mock: &Mock, run: &Value) -> BTreeMap<String, usize> {
    let mut times = BTreeMap::new();
    for (tag, id) in mock.load().iter().filter_map(|request| request.tag_and_id()) {
        if run["tag"] == tag {
            *times.entry(id.into()).or_default() += 1;
        }
    }
    times
}

/// The figures of a `run` are those of its `records`, of which none is there twice.
#[track_caller]
fn assert_tallied(run: &Value, records: &[RequestRecord]) {
    let by_name: BTreeMap<_, _> = records.iter().map(|record| (name(record), record)).collect();
    assert_eq!(by_name.len(), records.len(), "a request has two records");
    let count = |has: &dyn Fn(&RequestRecord) -> bool| {
        Some(records.iter().filter(|record| record.phase == Phase::Measured && has(record)).count() as f64)
    };
    let figure = |key: &str| run["metrics"][key].as_f64();
    assert_eq!(figure("requests"), count(&|_| true));
    assert_eq!(figure("errors"), count(&|record| record.failure().is_some()));
    assert_eq!(figure("unfinished"), count(&|record| record.outcome == Outcome::Unfinished));
    assert_eq!(figure("resent"), count(&|record| record.resent));
    for error in run["errors"].as_array().into_iter().flatten() {
        assert_eq!(error["count"].as_f64(), count(&|record| json!(kind(record)) == error["kind"]), "{error}");
    }
}

impl Desk {
    #[track_caller]
    fn endure(&self, prelude: &str, args: &str) -> Ran {
        ending(self.command_after(prelude, args).spawn().unwrap())
    }

    fn records_of(&self, result: &str, run: usize) -> Vec<RequestRecord> {
        let mut records = Vec::new();
        read_records(&records_path(&self.path(result), run), |record| records.push(record)).unwrap();
        records
    }

    /// The records of a run of `r.json`, once they, its figures and the server's own log are seen to agree.
    #[track_caller]
    fn accounted(&self, mock: &Mock, index: usize) -> Vec<RequestRecord> {
        let (run, mut records) = (self.result()["runs"][index].take(), self.records_of("r.json", index));
        assert_tallied(&run, &records);
        records.sort_by_key(|record| (record.phase != Phase::Warmup, record.id));
        for sequence in records.chunk_by(|a, b| a.phase.sequence() == b.phase.sequence()) {
            assert!(sequence.iter().map(|record| record.id).eq(0..sequence.len() as u64), "a request has no record");
        }
        let mut seen = times_seen(mock, &run);
        for record in &records {
            let was_answered = !record.chunk_gaps.is_empty() || record.failure().is_some_and(|it| it.status.is_some());
            let was_kept_back = matches!(kind(record), Some(ErrorKind::Connect | ErrorKind::Client));
            let (least, most) = (usize::from(was_answered), usize::from(!was_kept_back) + usize::from(record.resent));
            let times = seen.remove(&name(record)).unwrap_or(0);
            assert!((least..=most).contains(&times), "the server got {record:?} {times} times");
        }
        assert!(seen.is_empty(), "the server got requests that have no record: {seen:?}");
        records
    }

    /// Errors leave the run valid, and past 5% fail the command. A stall of this machine may still make the run invalid.
    #[track_caller]
    fn assert_counts(&self, ran: &Ran) {
        let result = self.result();
        let mut runs = result["runs"].as_array().unwrap().iter();
        let has_too_many = runs.clone().any(|run| run["metrics"]["error_rate"].as_f64() > Some(0.05));
        let is_right = runs.any(|run| run["valid"] == true) && ran.code == if has_too_many { 4 } else { 0 };
        assert!(is_right || self.was_only_stalled(ran), "exit {}: {}", ran.code, ran.err);
    }

    /// Builds a library from C, and gives the shell text that has it loaded first.
    #[cfg(target_os = "linux")]
    fn preloading(&self, source: &str) -> String {
        self.write("shim.c", source);
        let arguments = ["-shared", "-fPIC", "-o", "shim.so", "shim.c", "-ldl"];
        assert!(Command::new("cc").current_dir(self.path("")).args(arguments).status().unwrap().success());
        format!("export LD_PRELOAD='{}'", self.path("shim.so").display())
    }
}

impl Ran {
    #[track_caller]
    fn assert_says(&self, words: &[&str]) {
        let said = format!("{}{}", self.out, self.err);
        words.iter().for_each(|words| assert!(said.contains(words), "no '{words}' in: {said}"));
    }
}

/// Runs the calling test again in a network and mounts of its own, where `setup` has run, and nothing outside changes.
#[cfg(target_os = "linux")]
fn isolated(setup: &str, test: impl FnOnce(&std::path::Path)) {
    const FOLDER: &str = "TAILMARK_TEST_ISOLATED_IN";
    if let Some(folder) = std::env::var_os(FOLDER) {
        return test(folder.as_ref());
    }
    let (folder, script) = (tempfile::tempdir().unwrap(), format!("ip link set lo up && {setup} && exec \"$@\""));
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--net", "--mount", "sh", "-c", &script, "sh"]);
    command.arg(std::env::current_exe().unwrap()).args(["--ignored", "--exact", thread::current().name().unwrap()]);
    let path = std::env::var("PATH").unwrap() + ":/usr/sbin:/sbin";
    let ran =
        Ran::from(command.env(FOLDER, folder.path()).env("PATH", path).current_dir(folder.path()).output().unwrap());
    assert!(ran.code == 0 && ran.out.contains(" 1 passed"), "{}{}", ran.out, ran.err);
}
