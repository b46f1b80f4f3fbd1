//! Runs the binary in a clean environment.

use std::fs;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::redact;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/.");

/// Words of a script that stand for several flags.
const SHORTHANDS: [(&str, &str); 3] = [
    ("SIM", "--sim default --seed 0 --salt 1 --warmup 0"),
    ("SMALL", "--requests 6 --concurrency 2 --output-tokens 8"),
    ("SEARCH", "--set max_num_seqs=2 --output-tokens 16 --slo ttft_p90:300ms --search-window 20s --start-rate 4"),
];

const CLAIMS: &str = "claim,metric,baseline,current,conclusion
small,ttft_p95,100,99,pass
large,ttft_p95,100,150,fail
";

const HISTORY: &str = "date,throughput_tok_s,ttft_p95_ms
2025-03-01,1000,50.1
2025-03-02,1008,49.7
2025-03-03,995,50.4
2025-03-04,1003,50.0
2025-03-05,998,49.9
2025-03-06,1001,50.2
2025-03-07,902,61.0
2025-03-08,897,60.2
2025-03-09,905,60.7
2025-03-10,899,60.4
";

const LOG: &str = r#"{"timestamp": 0.0, "prompt": "Write to ann@example.com about the invoice", "output_tokens": 12}
{"timestamp": 0.4, "prompt": "Name three rivers", "output_tokens": 20}
{"timestamp": 1.5, "prompt": "Name three rivers and the seas that they reach", "output_tokens": 31}
{"timestamp": 3.0, "prompt": "What is a percentile?", "output_tokens": 8}
"#;

const STUDY: &str = "repeats = 2
fail_on_regression = 'throughput:-10%'
[run]
sim = 'default'
salt = 1
warmup = 0
requests = 8
[[arm]]
name = 'wide'
[[arm]]
name = 'narrow'
set = { max_num_seqs = 2 }
predict = { ttft_p95 = '+100%..' }
";

/// A working folder with the fixtures and a few other inputs.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.copy(FIXTURES, ".");
        let inputs = [("claims.csv", CLAIMS), ("history.csv", HISTORY), ("log.jsonl", LOG), ("study.toml", STUDY)];
        for (name, text) in inputs {
            folder.write(name, text);
        }
        // A result whose process was killed before it saved its last run.
        let mut killed: Value = serde_json::from_str(&folder.read("run.json")).unwrap();
        killed["runs"].as_array_mut().unwrap().pop();
        killed["partial"] = true.into();
        folder.write("killed.json", &killed.to_string());
        folder.copy("run.raw", "killed.raw");
        folder
    }

    fn copy(&self, from: &str, to: &str) {
        assert!(Command::new("cp").args(["-R", from, to]).current_dir(&self.0).status().unwrap().success());
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    /// Runs a script and returns its transcript. Each line is one of:
    /// - `ARGS`, split at spaces;
    /// - `colour ARGS`, with colour forced on;
    /// - `quiet ARGS`, which must succeed and is left out of the transcript;
    /// - `cat FILE`.
    pub fn script(&self, script: &str) -> String {
        let transcript = |line: &str| match line.split_once(' ') {
            Some(("cat", name)) => format!("$ {line}\n{}\n\n", redact::document(&self.read(name)).trim_end()),
            Some(("colour", args)) => self.tailmark(args, "CLICOLOR_FORCE").replace('\x1b', "\\e"),
            Some(("quiet", args)) => {
                let transcript = self.tailmark(args, "NO_COLOR");
                assert_eq!(transcript.lines().nth(1), Some("--- exit code 0"), "{transcript}");
                String::new()
            }
            _ => self.tailmark(line, "NO_COLOR"),
        };
        script.lines().map(str::trim).filter(|line| !line.is_empty()).map(transcript).collect()
    }

    fn tailmark(&self, args: &str, colour_variable: &str) -> String {
        let args = SHORTHANDS.iter().fold(args.to_string(), |args, (word, flags)| args.replace(word, flags));
        let path = self.0.path().canonicalize().unwrap();
        let output = Command::new(env!("CARGO_BIN_EXE_tailmark"))
            .args(args.split_whitespace())
            .current_dir(&path)
            .env_clear()
            .envs([(colour_variable, "1"), ("COLUMNS", "100"), ("TZ", "UTC"), ("HF_HUB_OFFLINE", "1")])
            .envs([("HOME", &path), ("TMPDIR", &path)])
            .output()
            .unwrap();
        let mut transcript = format!("$ tailmark {args}\n--- exit code {}\n", output.status.code().unwrap());
        for (name, bytes) in [("stdout", output.stdout), ("stderr", output.stderr)] {
            if !bytes.is_empty() {
                let text = String::from_utf8(bytes).unwrap().replace(path.to_str().unwrap(), "[folder]");
                transcript += &format!("--- {name}\n{}", redact::document(&text));
            }
        }
        transcript + "\n"
    }
}
