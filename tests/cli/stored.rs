//! `list` and `show`, and the answers that the commands on stored results open with.

use super::answers::{doubler, quiz};
use super::*;

const SMALL: &str = "--sim --warmup 0 --requests 8 --output-tokens 8 --repeat 2";

impl Desk {
    /// The `field` of each listed result, by its file.
    fn listed(&self, field: &str) -> std::collections::BTreeMap<String, Value> {
        let listing = self.tailmark("list --json").json();
        let row = |row: &Value| (row["file"].as_str().unwrap().into(), row[field].clone());
        listing["results"].as_array().unwrap().iter().map(row).collect()
    }
}

#[test]
fn show_prints_every_kind_of_result_as_its_command_did_and_list_has_its_answer() {
    let (desk, server) = (quiz(8), doubler(|n| n == 0));
    desk.write(
        "s.toml",
        "repeats = 2\n[run]\nwarmup = 0\nrequests = 4\n[matrix]\nname = '{n}'\nsim = 'default'\nn = ['a', 'b']",
    );
    let commands = [
        ("run", format!("run {SMALL}")),
        ("run", format!("run {SMALL} --set step_ms=20 --compare 0.json --fail-on-regression throughput:-10%")),
        ("sweep", format!("sweep {SMALL} --concurrency 1,2 --slo ttft_p50:1s")),
        ("sweep", format!("sweep {SMALL} --concurrency 1,2 --set step_ms=20 --compare 2.json")),
        ("capacity", "capacity --sim --slo ttft_p50:1s --output-tokens 8 --quick --max-rate 5".into()),
        ("sim_sweep", "sim sweep --warmup 0 --requests 8 --output-tokens 8 --grid max_num_seqs=1,8".into()),
        ("experiment", "experiment s.toml".into()),
        ("eval", format!("eval --url {} --data quiz.jsonl", server.url())),
        ("drift", format!("drift --url {} --output-tokens 4", server.url())),
    ];
    for (number, (kind, command)) in commands.iter().enumerate() {
        let (file, ran) = (format!("{number}.json"), desk.brief(&format!("{command} -o {number}.json")));
        let shown = desk.brief(&format!("show {file}"));
        assert_eq!((shown.code, &shown.out), (0, &ran.out), "{command}: {}", ran.err);
        let stored: Value = serde_json::from_str(&desk.read(&file)).unwrap();
        assert_eq!(desk.brief(&format!("show {file} --json")).json(), stored, "{command}");
        assert_eq!(desk.listed("kind")[&file], *kind);
        let opening = ran.out.split_whitespace().collect::<Vec<_>>().join(" ");
        let place = opening.find(desk.listed("headline")[&file].as_str().unwrap());
        assert!(place.is_some_and(|place| place <= "INCONCLUSIVE ".len()), "{}", ran.out);
        assert!(ran.out.lines().count() <= 25 && ran.out.lines().all(|it| it.chars().count() <= 100), "{}", ran.out);
    }
    let outcomes = desk.listed("outcome");
    assert_eq!([&outcomes["0.json"], &outcomes["1.json"]], ["passed", "failed"]);
    let table = desk.brief("list").out;
    assert!(table.starts_with(&format!("{} results in this folder: 1 failed", outcomes.len())), "{table}");
}

#[test]
fn list_skips_other_files_and_names_damaged_results() {
    let desk = Desk::new();
    assert_eq!(desk.brief("list").out, "No results in this folder.\n");
    desk.tailmark(&format!("run {SMALL} -o deep/r.json"));
    let result = desk.read("deep/r.json");
    let mut sorted: Value = serde_json::from_str(&result).unwrap();
    sorted.sort_all_objects();
    desk.write("sorted.JSON", sorted.to_string());
    desk.write("torn.json", &result[..400]);
    desk.write("later.json", r#"{"format": "tailmark/2"}"#);
    let wrapped = format!("{{\"result\": {result}}}");
    for (name, text) in [("a", "[1, 2]"), ("b", "{\"name\": "), ("c", ""), ("d", "{\"format\": 3}"), ("e", &wrapped)] {
        desk.write(&format!("{name}.json"), text);
    }
    assert_eq!(Vec::from_iter(desk.listed("kind").into_keys()), ["deep/r.json", "sorted.JSON"]);
    let ran = desk.tailmark("list");
    ran.assert_refused(0, "torn.json: is a damaged result");
    assert!(
        ran.err.contains("later.json: has format tailmark/2") && ran.err.matches("warning").count() == 2,
        "{}",
        ran.err
    );
    desk.tailmark("list absent").assert_refused(2, "absent");
    desk.tailmark("list torn.json").assert_refused(2, "`tailmark show`");
    desk.tailmark("show deep").assert_refused(2, "`tailmark list`");
    desk.tailmark("show a.json").assert_refused(2, "is not a result");
}

#[test]
fn a_result_is_running_only_while_its_own_process_lives() {
    let (desk, server) = (Desk::new(), healthy());
    let start = |file: &str| {
        let child = desk.command(&once(&server.url(), "--rate 1 --duration 10m")).spawn().unwrap();
        wait_until(|| desk.path(file).exists());
        child
    };
    let kill = |mut child: Child| {
        child.kill().unwrap();
        child.wait().unwrap();
    };
    let first = start("r.json");
    let (outcomes, running) = (desk.listed("outcome"), desk.listed("running"));
    let said = [desk.brief("show r.json").out, desk.brief("report r.json --format markdown").out];
    kill(first);
    assert_eq!((&outcomes["r.json"], &running["r.json"]), (&json!("running"), &json!(true)));
    assert!(said.iter().all(|it| it.contains("is still running") && !it.contains("Nothing valid")), "{said:?}");
    assert_eq!(desk.listed("outcome")["r.json"], "unfinished");

    // The next one holds the lock of the name that it is to take.
    let second = start("r.partial.json");
    let running = desk.listed("running");
    kill(second);
    assert_eq!([&running["r.json"], &running["r.partial.json"]], [false, true]);
}
