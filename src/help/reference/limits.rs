//! The reference's table of limits. Most are private to the code that enforces them, so they are read from its source.

use tailmark_util::text::grouped;

/// What is limited, its file under `crates/`, and its constant.
const LIMITS: &[(&str, &str, &str)] = &[
    ("A reply's head", "http/src/decode/http1.rs", "HEAD_LIMIT"),
    ("One event, or a reply that is not streamed", "http/src/decode/mod.rs", "EVENT_LIMIT"),
    ("A stream's size, plus an allowance for each token", "http/src/decode/reply.rs", "SPARE_BYTES"),
    ("A stream's chunks, plus two for each token", "http/src/decode/output.rs", "SPARE_CHUNKS"),
    ("Series read from one `/metrics` scrape", "host/src/telemetry/engine.rs", "MAX_SERIES"),
    ("The output of `--gpu-command`", "host/src/shell.rs", "MAX_BYTES"),
    ("GPUs of one source", "host/src/telemetry/gpu_parse/mod.rs", "MAX_GPUS"),
    ("Tokens in a prompt or a reply", "core/src/lengths.rs", "LIMIT"),
    ("Classes in `--mix`", "core/src/lengths.rs", "MAX_CLASSES"),
    ("Turns in a synthetic session", "tailmark/src/spec/content.rs", "MAX_TURNS"),
    ("Steps of a load", "tailmark/src/spec/load.rs", "MAX_STEPS"),
    ("URLs, and models", "tailmark/src/spec/target.rs", "MAX_TARGETS"),
    ("Sources of telemetry of each kind", "tailmark/src/spec/telemetry.rs", "MAX_SOURCES"),
    ("Notes", "tailmark/src/spec/notes.rs", "MAX_NOTES"),
    ("Shards", "core/src/plan/shard.rs", "MAX"),
    ("Points of a sweep", "tailmark/src/spec/load.rs", "MAX_POINTS"),
    ("Settings of `sim sweep`", "tailmark/src/sim_sweep/grid.rs", "MAX_SETTINGS"),
    ("Settings of `tune`", "tailmark/src/tune/grid.rs", "MAX_SETTINGS"),
    ("Loads of `sim fit`", "tailmark/src/fit/inputs.rs", "MAX_LOADS"),
    ("Requests of `eval` or `drift`", "tailmark/src/eval/mod.rs", "MAX_REQUESTS"),
    ("Arms of an experiment", "tailmark/src/experiment/file/arms.rs", "MAX_ARMS"),
    ("Loads, and stages, of an experiment", "tailmark/src/experiment/file/stages.rs", "MAX_TABLES"),
    ("Runs of an experiment", "tailmark/src/experiment/resolve/mod.rs", "MAX_RUNS"),
    ("What a hook writes to `$TAILMARK_OUTPUT`", "host/src/process/hook_output.rs", "MAX_BYTES"),
    ("Results in a report", "tailmark/src/report/builder.rs", "MAX_RESULTS"),
    ("Files in a history", "store/src/load/history.rs", "MAX_FILES"),
    ("Results of one history that are used, latest first", "analysis/src/history/mod.rs", "MAX_RESULTS"),
    ("MiB in a settings file, profile, tokenizer, table or result", "util/src/file.rs", "LIMIT_MIB"),
    ("MiB in a result, where a command also reads other tools' files", "util/src/file.rs", "JSON_LIMIT_MIB"),
    ("A line of raw records", "store/src/files/logs.rs", "MAX_LINE_BYTES"),
    ("Columns of a table", "util/src/table/rows.rs", "MAX_COLUMNS"),
    ("Cells of a table of runs", "util/src/table/sheet.rs", "MAX_CELLS"),
    ("A row of a corpus", "util/src/table/rows.rs", "MAX_ROW_BYTES"),
    ("Turns in a conversation of a corpus", "workload/src/corpus/read/row_builder.rs", "MAX_TURNS"),
    (
        "Calls in a session of an agent trace; a log's longer session is split",
        "workload/src/corpus/row.rs",
        "MAX_CALLS",
    ),
    ("Calls that one call waits for; the latest are kept", "workload/src/corpus/row.rs", "MAX_DEPENDENCIES"),
    ("Recorded prompts of `eval --task tools`", "tailmark/src/eval/task/tools/mod.rs", "MAX_RECORDED_BYTES"),
    ("A corpus from the hub", "workload/src/hub.rs", "DATA_LIMIT"),
];

pub fn table() -> String {
    let rows = LIMITS.iter().map(|(what, file, name)| {
        [what.to_string(), value(file, name).unwrap_or_else(|| panic!("crates/{file} has no whole number {name}"))]
    });
    let effect = "A reply past a limit fails as `too_large`, and telemetry is left out with a warning";
    format!("\n{effect}. Other input is refused.\n{}", super::table(["What", "Limit"], rows))
}

/// A constant that is written as `1_000`, or as a size such as `16 << 20`.
fn value(file: &str, name: &str) -> Option<String> {
    let source = std::fs::read_to_string(format!("{}/crates/{file}", env!("CARGO_MANIFEST_DIR"))).ok()?;
    let (text, _) = source.split_once(&format!("const {name}: "))?.1.split_once("= ")?.1.split_once(';')?;
    let size = [(" << 10", "KiB"), (" << 20", "MiB"), (" << 30", "GiB")]
        .into_iter()
        .find_map(|(shift, unit)| Some(format!("{} {unit}", text.strip_suffix(shift)?)));
    size.or_else(|| text.replace('_', "").parse().ok().map(grouped))
}
