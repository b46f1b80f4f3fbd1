//! The binary, against servers on loopback. Times are only ever checked from below, so a slow machine can't fail them.

mod action;
mod agent_replay;
mod answers;
mod apis;
mod brief;
mod browser;
mod call;
mod completions;
mod config;
mod connections;
mod corpus_files;
mod corpus_loads;
mod doctor;
mod drifts;
mod dynamo;
mod engine;
mod error_limits;
mod evals;
mod evidence;
mod exits;
mod experiment_files;
mod experiment_gates;
mod experiment_predictions;
mod experiments;
mod exports;
mod fault_injection;
mod fits;
mod fixtures;
mod guides;
mod history;
mod hosted;
mod http2;
mod identity;
mod imported_verdicts;
mod imports;
mod launchers;
#[cfg(target_os = "linux")]
mod limits;
mod live;
mod manual;
mod outputs;
mod peers;
mod provenance;
mod reports;
mod rerank;
mod results;
mod schemas;
mod secrets;
mod series;
mod servers;
mod sessions;
mod shards;
mod sim_sweeps;
mod simulator;
mod spending;
mod stalls;
mod stored;
mod streams;
mod supervisor;
mod telemetry;
mod tls_and_proxy;
mod tool_evals;
mod tune;
mod verdicts;

use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tailmark_core::RequestRecord;
use tailmark_mock::Mock;
use tailmark_store::files::{read_records, records_path};
use tempfile::TempDir;

const BINARY: &str = env!("CARGO_BIN_EXE_tailmark");

/// A working folder of its own, and when it was made.
struct Desk(TempDir, Instant);

struct Ran {
    code: i32,
    out: String,
    err: String,
}

impl Desk {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap(), stalls::start_watching())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// `args` is split at spaces. `prelude` is shell text that runs first.
    fn command_after(&self, prelude: &str, args: &str) -> Command {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", &format!("{prelude}\nexec \"$@\""), "sh", BINARY]).args(args.split_whitespace());
        command.current_dir(self.0.path()).env_clear().env("HF_HUB_OFFLINE", "1").env("TMPDIR", self.0.path());
        command.env("TAILMARK_VERBOSE", "1").stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn command(&self, args: &str) -> Command {
        self.command_after("", args)
    }

    fn tailmark(&self, args: &str) -> Ran {
        self.command(args).output().unwrap().into()
    }

    /// With the default output. Every other call has that of `--verbose`.
    fn brief(&self, args: &str) -> Ran {
        self.command(args).env_remove("TAILMARK_VERBOSE").output().unwrap().into()
    }

    /// One run without a warm-up, into `r.json`.
    fn once(&self, url: &str, flags: &str) -> Ran {
        self.tailmark(&once(url, flags))
    }

    fn result(&self) -> Value {
        serde_json::from_str(&self.read("r.json")).unwrap()
    }

    fn metric(&self, key: &str) -> f64 {
        self.result()["runs"][0]["metrics"][key]
            .as_f64()
            .unwrap_or_else(|| panic!("no {key} in {}", self.read("r.json")))
    }

    fn records(&self) -> Vec<RequestRecord> {
        let mut records = Vec::new();
        let _ = read_records(&records_path(&self.path("r.json"), 0), |record| records.push(record));
        records
    }

    fn warns(&self, code: &str) -> bool {
        self.read("r.json").contains(&format!("\"code\": \"{code}\""))
    }

    /// Whether the run is invalid for the client's lag alone, and a stall of this machine explains that lag.
    fn was_only_stalled(&self, ran: &Ran) -> bool {
        let lags = self.records().iter().map(|record| record.lag().into()).collect();
        let has_other_cause = ["server_lost", "server_changed", "client_resources"].iter().any(|code| self.warns(code));
        let is_only_late = ran.code == 4 && self.warns("client_overloaded") && !has_other_cause;
        is_only_late && stalls::explains(stalls::longest_since(self.1), lags)
    }

    /// A run that only a stall of this machine made invalid is as good as a valid one here.
    #[track_caller]
    fn assert_sound(&self, ran: &Ran, requests: u32) {
        assert!(ran.code == 0 || self.was_only_stalled(ran), "exit {}: {}", ran.code, ran.err);
        assert_eq!((self.metric("requests"), self.metric("errors")), (requests.into(), 0.0), "{}", ran.err);
    }
}

fn once(url: &str, flags: &str) -> String {
    let output_tokens =
        if flags.contains("--output-tokens") || flags.contains("--corpus") { "" } else { "--output-tokens 4" };
    format!("run --url {url} --warmup 0 --repeat 1 --output r.json {output_tokens} {flags}")
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes: Vec<u8>| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code().unwrap_or(-1), out: text(output.stdout), err: text(output.stderr) }
    }
}

impl Ran {
    fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("{}", self.err))
    }

    #[track_caller]
    fn assert_refused(&self, code: i32, words: &str) {
        assert!(self.code == code && self.err.contains(words), "exit {}: {}", self.code, self.err);
    }
}

fn healthy() -> Mock {
    Mock::raw(tailmark_mock::healthy)
}

#[track_caller]
fn wait_until(condition: impl Fn() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < Duration::from_secs(60), "the condition was not met in a minute");
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn signal(child: &Child, signal: nix::sys::signal::Signal) {
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(child.id() as i32), signal).unwrap();
}
