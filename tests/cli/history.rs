//! `report` on a folder of dated results.

use super::*;

const BRIEF: &str = "run --sim --warmup 0 --requests 8 --output-tokens 8 --repeat 2";

impl Desk {
    /// On a day of March, under a name that says nothing of it.
    fn measure_on(&self, day: u32, flags: &str) {
        let mut result = self.tailmark(&format!("{BRIEF} --json --set jitter_seed={day} {flags}")).json();
        result["started_at"] = json!(format!("2026-03-{day:02}T02:00:00Z"));
        std::fs::create_dir_all(self.path("h/inner")).unwrap();
        self.write(
            &format!("h/{}{}.json", if day.is_multiple_of(5) { "inner/" } else { "" }, 99 - day),
            result.to_string(),
        );
    }

    /// Markdown, without its escapes.
    fn history(&self) -> String {
        let ran = self.tailmark("report h --format markdown");
        assert_eq!(ran.code, 0, "{}", ran.err);
        ran.out.replace('\\', "").replace("&#8203;", "")
    }
}

#[track_caller]
fn assert_says(text: &str, all: &[&str]) {
    all.iter().for_each(|words| assert!(text.contains(words), "{words:?} is not in {text}"));
}

#[test]
fn a_step_is_marked_with_what_changed_there_and_text_stays_text() {
    let desk = Desk::new();
    (1..=9).for_each(|day| desk.measure_on(day, &format!("--note commit=c{day}")));
    (10..=16).for_each(|day| desk.measure_on(day, &format!("--note commit=<i>c{day} --set step_ms=7")));
    let step = ["A change point between 2026-03-09 and 2026-03-10", "From 90.json to inner/89.json", "step_ms 4.7 → 7"];
    assert_says(
        &desk.history(),
        &[&step[..], &["SIMULATED", "❌ The server got worse over 16 results, in throughput"]].concat(),
    );

    assert_eq!(desk.tailmark("report h --output h.html --output h.xml").code, 0);
    assert_says(
        &desk.read("h.html"),
        &["<title>a change point of +", "note.commit c9 → &lt;i&gt;c10", "<title>98.json, 2026-03-01"],
    );
    assert_says(&desk.read("h.xml"), &["no worse: TPOT p50", "<failure"]);
    assert!(!desk.read("h.html").contains("<i>"));
}

#[test]
fn a_creep_of_under_a_percent_a_day_shows_and_a_steady_server_has_no_mark() {
    let (creeping, steady) = (Desk::new(), Desk::new());
    for day in 1..=20 {
        creeping.measure_on(day, &format!("--set step_ms={}", 4.7 * 1.007_f64.powi(day as i32)));
        steady.measure_on(day, "");
    }
    assert_says(&creeping.history(), &["got worse", "A trend from 2026-03-01 to 2026-03-20", "% a week"]);
    assert_says(&steady.history(), &["No change point and no trend was found in 20 results"]);
}

#[test]
fn a_gate_on_a_history_sets_the_exit_code() {
    let desk = Desk::new();
    let gate = |flags: &str| desk.tailmark(&format!("report h -o h.xml --fail-on-regression {flags}"));
    desk.measure_on(1, "");
    gate("tpot_p50:10%").assert_refused(3, "the gate is inconclusive");
    assert_eq!(gate("tpot_p50:10% --on-inconclusive pass").code, 0);
    (2..=9).for_each(|day| desk.measure_on(day, ""));
    assert_eq!(gate("tpot_p50:10%,throughput:-10%,errors:0").code, 0);
    assert!(desk.read("h.xml").contains("gate: TPOT p50") && !desk.read("h.xml").contains("<failure"));
    gate("nothing:10%").assert_refused(2, "has no metric 'nothing'");

    (10..=14).for_each(|day| desk.measure_on(day, "--set step_ms=7"));
    gate("tpot_p50:10%").assert_refused(1, "the gate failed");
    assert_says(&desk.read("h.xml"), &["<failure", "first to latest level: +"]);
    assert_eq!(gate("tpot_p50:100%").code, 0);
    desk.write("h/85.json", desk.read("h/85.json").replace("\"valid\":true", "\"valid\":false"));
    gate("tpot_p50:100%").assert_refused(4, "the latest result has no valid run");
}

/// Twelve nights of two loads. TTFT rises by 8% from the seventh at 64 users, whose first night was slow.
fn nightly_table(commit: fn(u32) -> &'static str) -> String {
    let row = |(night, users): (u32, u32)| {
        let factor = match night {
            1 if users == 64 => 1.4,
            7.. if users == 64 => 1.08,
            _ => 1.0,
        };
        let (ttft, throughput) = (factor * f64::from(1000 + night * 7 % 10), 100 * users + night * 3 % 5);
        format!("2026-03-{night:02},{users},{},{ttft:.1},{throughput}\n", commit(night))
    };
    let rows: String = (1..=12).flat_map(|night| [(night, 8), (night, 64)]).map(row).collect();
    format!("date,concurrency,commit,ttft_mean_ms,throughput_tok_s\n{rows}")
}

#[test]
fn a_dated_table_is_a_history_for_each_load_and_blames_the_server_only_for_a_recorded_change() {
    let desk = Desk::new();
    std::fs::create_dir(desk.path("h")).unwrap();
    desk.write("h/n.csv", nightly_table(|night| if night < 7 { "old" } else { "new" }));
    let wanted = [
        "concurrency 64: The server got worse over 12 results, in TTFT mean",
        "A change point between 2026-03-06 and 2026-03-07",
        "note.commit old → new",
        "concurrency 8: No change point and no trend was found in 12 results",
        "| 803.0 tok/s | 801.0 tok/s |",
    ];
    assert_says(&desk.history(), &wanted);
    assert_says(&desk.tailmark("report h/n.csv --format markdown").out, &wanted[..1]);

    desk.write("h/n.csv", nightly_table(|_| "same"));
    assert_says(&desk.history(), &["measurements got worse over 12 results, in TTFT mean, with no recorded change"]);
    assert!(!desk.history().contains("The server got"));

    desk.write(
        "h/n.csv",
        desk.read("h/n.csv").replace("2026-03-", "03/").replace(",8,", "/26,8,").replace(",64,", "/26,64,"),
    );
    desk.tailmark("report h/n.csv").assert_refused(2, "line 2: '03/01/26' may have the day or the month first");
}

#[test]
#[ignore = "needs the public data"]
fn published_nightly_runs_have_a_history_for_each_series() {
    let table = PathBuf::from(std::env::var("TAILMARK_TEST_DATA").unwrap()).join("data/nightly/atom.csv");
    let ran = Desk::new().tailmark(&format!("report {} --format markdown", table.display()));
    assert_says(&ran.out, &["Of 135 histories"]);
}

#[test]
fn a_history_fails_while_its_latest_result_has_no_valid_run() {
    let desk = Desk::new();
    (1..=3).for_each(|day| desk.measure_on(day, ""));
    desk.write("h/96.json", desk.read("h/96.json").replace("\"valid\":true", "\"valid\":false"));
    assert_says(&desk.history(), &["❌ The latest result has no valid run", "No run is valid in 96.json"]);
    assert!(desk.tailmark("report h --format junit").out.contains("<failure"));
    desk.measure_on(4, "");
    assert!(!desk.history().contains('❌') && !desk.tailmark("report h --format junit").out.contains("<failure"));
}

#[test]
fn what_does_not_belong_is_set_apart_or_named() {
    let desk = Desk::new();
    (1..=3).for_each(|day| desk.measure_on(day, ""));
    desk.measure_on(4, "--prompt-tokens 900");
    desk.write("h/copy.JSON", format!("\u{feff}{}", desk.read("h/98.json")));
    desk.write("h/table.csv", "ttft_p95_ms\n1\n2\n");
    desk.write("h/corpus.jsonl", "{\"prompt\": \"a\"}\n");
    desk.tailmark("sweep --sim --concurrency 1,2 --warmup 0 --requests 2 --output h/sweep.json");
    desk.write(
        "s.toml",
        "repeats = 1\n[run]\nwarmup = 0\nrequests = 2\n[matrix]\nname = '{n}'\nsim = 'default'\nn = ['a', 'b']",
    );
    desk.tailmark("experiment s.toml --output h/study.json");
    let left_out = ["as a duplicate: copy.JSON", "without a date: table.csv", "only runs and experiments: sweep.json"];
    let apart =
        ["different workloads (prompt tokens: ", "too early to look for changes in 3 results", ", arm a", ", arm b"];
    assert_says(&desk.history(), &[&left_out[..], &apart].concat());

    desk.write("h/torn.json", &desk.read("h/98.json")[..500]);
    desk.tailmark("report h").assert_refused(2, "torn.json");
    desk.write("h/torn.json", "{\"format\": \"tailmark/2\"}");
    desk.tailmark("report h").assert_refused(2, "update tailmark");
}

#[test]
fn another_tools_files_are_dated_by_what_they_say_and_tables_are_one_setting() {
    let desk = Desk::new();
    std::fs::create_dir_all(desk.path("h")).unwrap();
    desk.tailmark("report h").assert_refused(2, "holds no");
    desk.write("h/runs.csv", "ttft_p95_ms\n100\n102\n");
    assert_says(&desk.history(), &["means of 2 runs"]);
    for day in 1..=14 {
        let ttft = f64::from(if day > 7 { 150 } else { 100 } + day * 7 % 5);
        let summary = json!({
            "date": format!("202603{day:02}-020000"), "backend": "vllm", "model_id": "m", "num_prompts": 100,
            "request_rate": 4, "duration": 25.0, "completed": 100, "total_input_tokens": 25_600, "total_output_tokens": 6400,
            "request_throughput": 4.0, "output_throughput": 256.0, "mean_ttft_ms": ttft, "median_ttft_ms": ttft,
        });
        desk.write(&format!("h/{}.json", 99 - day), summary.to_string());
    }
    assert_says(
        &desk.history(),
        &["A change point between 2026-03-07 and 2026-03-08", "worse over 14 results, in TTFT p50", "vllm bench serve"],
    );
}
