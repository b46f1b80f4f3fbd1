//! `report`: what a page, a summary and JUnit say of each kind of result.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use super::answers::{asked, doubler, quiz, say};
use super::*;

const LOAD: &str = "run --sim --mix 80:200/40,20:6000/20 --rate 12 --requests 120 --warmup 0 --gpus 2 --same-trace";
const GATE: &str = "--fail-on-regression ttft_p95:10%,throughput:-10%,errors:0";
pub const HOSTILE: &str =
    "=1+1|</style></title></svg><img/src=x/onerror=alert(1)>]]>[a](b)`@all\u{1b}[31m\u{7}\u{202e}\u{ffff}";

impl Desk {
    #[track_caller]
    fn fine(&self, args: &str) {
        let ran = self.tailmark(args);
        assert!(matches!(ran.code, 0 | 1 | 3), "{args}: {}", ran.err);
    }

    #[track_caller]
    fn report(&self, args: &str, format: &str) -> String {
        let ran = self.tailmark(&format!("report {args} --format {format}"));
        assert!(matches!(ran.code, 0 | 1 | 3) && !ran.out.contains("NaN"), "{args}: {}", ran.err);
        ran.out
    }
}

/// The title of each chart, which must be sound XML.
fn charts(page: &str) -> Vec<String> {
    let title = |rest: &str| {
        let svg = format!("<svg{}</svg>", rest.split_once("</svg>").unwrap().0);
        roxmltree::Document::parse(&svg).unwrap().root_element().attribute("aria-label").unwrap().to_string()
    };
    page.split("<svg").skip(1).map(title).collect()
}

#[track_caller]
fn assert_draws(page: &str, wanted: &[&str]) {
    let titles: Vec<_> = charts(page).iter().map(|title| title.replace(" *", "").replace(" †", "")).collect();
    let missing: Vec<_> = wanted.iter().filter(|it| !titles.iter().any(|title| title.starts_with(**it))).collect();
    assert!(missing.is_empty(), "{missing:?} are not among {titles:?}");
}

fn headline(page: &str) -> &str {
    page.split_once("class=\"headline\">").unwrap().1.split_once('<').unwrap().0
}

/// The word before the headline, such as `FAIL`.
fn label(page: &str) -> Option<&str> {
    let opening = page.split_once("class=\"headline\"").unwrap().0;
    Some(opening.split_once("class=\"pill\">")?.1.split_once('<')?.0)
}

/// Each test's name, and `pass`, `failure` or `skipped`.
fn cases(xml: &str) -> Vec<(String, String)> {
    let document = roxmltree::Document::parse(xml).unwrap();
    let case = |node: roxmltree::Node| {
        let outcome = node.children().map(|it| it.tag_name().name()).find(|name| ["failure", "skipped"].contains(name));
        (node.attribute("name").unwrap().into(), outcome.unwrap_or("pass").into())
    };
    document.descendants().filter(|node| node.has_tag_name("testcase")).map(case).collect()
}

fn outcome(xml: &str, name: &str) -> String {
    cases(xml).into_iter().rfind(|(own, _)| own.starts_with(name)).unwrap_or_else(|| panic!("no {name} in {xml}")).1
}

pub fn two_settings() -> Desk {
    let desk = Desk::new();
    desk.fine(&format!("{LOAD} --repeat 4 --slo ttft_p95:400ms -o a.json"));
    desk.fine(&format!(
        "{LOAD} --repeat 4 --slo ttft_p95:400ms --set max_num_seqs=2 --compare a.json {GATE} -o b.json"
    ));
    desk
}

#[test]
fn a_run_opens_with_its_verdict_and_keeps_its_slowest_request() {
    let desk = two_settings();
    assert_eq!(desk.tailmark("report a.json").code, 0);
    let (page, result): (_, Value) = (desk.read("report.html"), serde_json::from_str(&desk.read("a.json")).unwrap());
    assert!(
        headline(&page).starts_with("The SLO is met: TTFT p95 reached") && page.contains("SIMULATED"),
        "{}",
        headline(&page)
    );
    let requests = ["Distribution of TTFT", "Requests in flight", "The engine's batch and queue", "KV cache in use"];
    assert_draws(&page, &[&requests[..], &["Throughput", "TTFT p95", "Requests around the longest stall"]].concat());
    let maxima = result["runs"].as_array().unwrap().iter().map(|run| run["metrics"]["ttft_max_ms"].as_f64().unwrap());
    assert!(page.contains(&format!("the slowest of 480: {:.1} ms", maxima.fold(0.0, f64::max))));
    let places = ["The SLO is met", "<h2>Every run", "<h2>Provenance", LOAD].map(|it| page.find(it).unwrap());
    assert!(places.is_sorted() && !page.contains("src=") && !page.contains("url("));
    assert!(desk.report("a.json --run 2", "html").contains("Inside run 2"));
    desk.tailmark("report a.json --run 5").assert_refused(2, "has only 4");

    std::fs::remove_dir_all(desk.path("a.raw")).unwrap();
    let page = desk.report("a.json", "html");
    assert!(
        page.contains("No distribution, timeline or waterfall is drawn")
            && charts(&page).contains(&"Throughput".into())
    );
}

#[test]
fn a_gate_says_the_same_in_every_format() {
    let desk = two_settings();
    for (files, code) in [("b.json".into(), 0), ("a.json b.json".into(), 0), (format!("a.json b.json {GATE}"), 1)] {
        assert_eq!(desk.tailmark(&format!("report {files} -o out/r.html -o r.md -o r.XML")).code, code);
        let (page, xml) = (desk.read("out/r.html"), desk.read("r.XML"));
        assert!(label(&page) == Some("FAIL") && page.contains("TTFT p95: the limit is +10.0%"), "{files}");
        assert!(desk.read("r.md").starts_with("### ❌ FAIL: ") && desk.read("r.md").contains("TTFT p95 regressed"));
        let outcomes = ["gate: TTFT p95", "gate: errors", "SLO: TTFT p95"].map(|name| outcome(&xml, name));
        assert_eq!(outcomes, ["failure", "pass", "failure"]);
    }
    assert_draws(&desk.read("out/r.html"), &["Change in each metric", "TTFT p99", "Worst gap p99", "E2E p99"]);
    // The baseline's own miss is no failure of the change.
    assert!(cases(&desk.report("b.json a.json", "junit")).iter().all(|(_, outcome)| outcome == "pass"));

    desk.write("x.csv", "ttft_p95_ms\n100\n120\n90\n");
    desk.write("y.csv", "ttft_p95_ms\n105\n130\n99\n");
    let undecided = |flags| {
        outcome(&desk.report(&format!("x.csv y.csv --fail-on-regression ttft_p95:10% {flags}"), "junit"), "gate")
    };
    assert_eq!(["", "--on-inconclusive fail", "--on-inconclusive pass"].map(undecided), ["skipped", "failure", "pass"]);
}

#[test]
fn a_gate_on_the_command_line_replaces_the_stored_one_and_the_worst_gate_leads() {
    let desk = two_settings();
    let loose = "a.json b.json --fail-on-regression errors:0";
    let xml = desk.report(loose, "junit");
    assert!(!desk.report(loose, "markdown").contains("regressed") && !xml.contains("gate: TTFT p95"));
    assert!(desk.report("a.json b.json", "markdown").starts_with("### ❌ FAIL: b.json: TTFT p95 regressed"));

    for (name, values) in [("x", "100\n120\n90"), ("fast", "50\n51\n52"), ("unsure", "105\n130\n99")] {
        desk.write(&format!("{name}.csv"), format!("ttft_p95_ms\n{values}\n"));
    }
    let page = desk.report("x.csv fast.csv unsure.csv --fail-on-regression ttft_p95:10%", "html");
    assert!(headline(&page).ends_with("undecided for unsure.csv.") && page.contains("fast.csv is within every limit"));
}

#[test]
fn what_broke_off_is_a_failure_and_what_met_a_limit_is_not() {
    let desk = Desk::new();
    desk.fine("run --sim --requests 8 --warmup 0 --repeat 2 -o run.json");
    desk.fine("sweep --sim --concurrency 1,2 --requests 4 --warmup 0 --repeat 1 -o sweep.json");
    desk.fine("capacity --sim --set max_num_seqs=2 --slo ttft_p95:1s --search-window 10s --quick -o search.json");
    for name in ["run.json", "sweep.json", "search.json"] {
        let mut result: Value = serde_json::from_str(&desk.read(name)).unwrap();
        for (stopped, is_broken) in [(json!("server_lost"), true), (Value::Null, true), (json!("max_time"), false)] {
            (result["partial"], result["stopped"]) = (json!(true), stopped);
            desk.write("cut.json", result.to_string());
            let (page, xml) = (desk.report("cut.json", "html"), desk.report("cut.json", "junit"));
            assert_eq!(headline(&page).starts_with("The measurement did not finish"), is_broken, "{name}");
            assert!(xml.contains("<failure") == is_broken && page.contains("less was measured"), "{name}");
            let pair = desk.report(&format!("{name} cut.json"), "html");
            assert_eq!(headline(&pair).starts_with("cut.json: The measurement did not finish"), is_broken, "{name}");
        }
    }
}

#[test]
fn a_page_and_a_comment_take_a_title() {
    let desk = Desk::new();
    desk.write("a.csv", "ttft_p95_ms\n100\n104\n96\n");
    desk.write("b.csv", "ttft_p95_ms\n200\n204\n196\n");
    assert!(desk.report("a.csv b.csv", "html").contains("<h1>b against a</h1>"));
    assert!(desk.report("a.csv b.csv", "markdown").starts_with("### ❌ b.csv is worse"));
    let page = desk.report("a.csv b.csv --title Q3<b>", "html");
    assert!(page.contains("<title>Q3&lt;b&gt; · tailmark</title>") && page.contains("<h1>Q3&lt;b&gt;</h1>"));
    assert!(
        desk.report("a.csv b.csv --title Q3<b>", "markdown").starts_with("## Q3&lt;b&gt;\n\n### ❌ b.csv is worse")
    );
}

#[test]
fn a_cost_comes_from_prices_or_from_a_load_that_the_server_paces() {
    let desk = Desk::new();
    let cost = |load: &str, candidate: &str| {
        let run = format!("run --sim --requests 24 --warmup 0 --repeat 3 {load}");
        desk.fine(&format!("{run} --set max_num_seqs=2 --gpus 1 -o a.json"));
        desk.fine(&format!("{run} {candidate} -o b.json"));
        desk.report("a.json b.json", "markdown").lines().find(|line| line.starts_with("- Cost")).map(String::from)
    };
    let relative = cost("--concurrency 8", "--gpus 1").unwrap();
    let throughput =
        |file| serde_json::from_str::<Value>(&desk.read(file)).unwrap()["summary"]["throughput_tok_s"]["mean"].as_f64();
    let saving = 100.0 * (1.0 - throughput("a.json").unwrap() / throughput("b.json").unwrap());
    assert!(
        relative.contains(&format!("<b>{}.", saving.floor())) && relative.contains("on equal hardware"),
        "{relative}"
    );
    assert_eq!([cost("--rate 2", "--gpus 1"), cost("--concurrency 8", "--gpus 8")], [None, None]);
    let priced = cost("--concurrency 8 --gpu-price 2", "--gpus 8").unwrap();
    assert!(priced.contains("high") && priced.contains("per million output tokens"), "{priced}");
}

#[test]
fn wide_intervals_do_not_mislead() {
    let desk = Desk::new();
    desk.write("two.csv", "ttft_p95_ms\n100\n200\n");
    assert!(desk.report("two.csv", "markdown").contains("95% CI 0 to 785.3"));
    desk.write("a.csv", "ttft_p95_ms,tpot_p50_ms,e2e_p95_ms\n100,9,50\n104,10,51\n96,11,52\n");
    desk.write("b.csv", "ttft_p95_ms,tpot_p50_ms,e2e_p95_ms\n110,10,52\n114,11,50\n106,9,51\n");
    assert!(desk.report("a.csv b.csv", "html").contains("clear of zero may still be noise"));
    assert!(!desk.report("a.csv a.csv", "html").contains("clear of zero"));
}

#[test]
fn a_sweep_that_misses_its_slo_everywhere_says_so_first() {
    let desk = Desk::new();
    let sweep = "sweep --sim --concurrency 1,2 --requests 4 --warmup 0 --repeat 1 --slo ttft_p50:1ms -o s.json";
    assert_eq!(desk.tailmark(sweep).code, 1);
    assert!(desk.report("s.json", "markdown").contains("### ❌ FAIL: No point meets the SLO"));
}

#[test]
fn a_study_whose_gate_passes_is_no_pass_where_its_exit_code_is_none() {
    let desk = Desk::new();
    let arms = "[[arm]]\nname = 'A'\nsim = 'default'\n[[arm]]\nname = 'B'\nsim = 'default'\n";
    let top = "repeats = 2\nfail_on_regression = 'errors:0'\n[run]\nwarmup = 0\nrequests = 8\n";
    desk.write("r.toml", format!("{top}[[stage]]\nname = 'load'\n{arms}"));
    assert_eq!(desk.tailmark("experiment r.toml").code, 0);
    let passed: Value = serde_json::from_str(&desk.read("r.json")).unwrap();
    let command = |code: i32| json!([{ "arm": "A", "definition": "", "exit_code": code, "file": "a" }]);
    let troubles = [
        ("outcome", json!("passed"), "PASS", "pass"),
        ("outcome", json!("skipped"), "INVALID", "failure"),
        ("skipped", json!({ "B": "its answers are invalid" }), "INVALID", "failure"),
        ("commands", command(3), "INCONCLUSIVE", "skipped"),
        ("commands", command(1), "FAIL", "failure"),
    ];
    for (field, value, word, whole) in troubles {
        let mut study = passed.clone();
        study["stages"][0][field] = value;
        desk.write("s.json", study.to_string());
        let page = desk.report("s.json", "html");
        assert_eq!(label(&page), Some(word), "{field}: {}", headline(&page));
        assert_eq!(headline(&page).contains("is within every limit"), word == "PASS", "{field}");
        assert_eq!(outcome(&desk.report("s.json", "junit"), "the experiment as a whole"), whole);
    }
}

#[test]
fn failures_on_both_sides_are_told_and_a_shared_warning_is_told_once() {
    let served = AtomicUsize::new(0);
    let mock = Mock::start(move |request, out| match served.fetch_add(1, SeqCst) % 4 {
        3 => out.json(500, &json!({ "error": "busy" })),
        _ => out.reply(request, 10),
    });
    let desk = Desk::new();
    desk.fine(&format!("run --url {} --model m --max-error-rate 90% --requests 8 --warmup 0 -o a.json", mock.url()));
    desk.write("b.json", desk.read("a.json"));
    let markdown = desk.report("a.json b.json", "markdown");
    assert!(markdown.lines().any(|line| line.starts_with("### ") && line.contains("of requests failed")), "{markdown}");

    (1..=5).for_each(|n| desk.fine(&format!("run --sim --concurrency {n} --requests 8 --repeat 1 -o {n}.json")));
    let markdown = desk.report("1.json 2.json 3.json 4.json 5.json", "markdown");
    assert!(markdown.contains("json, 2.json, 3.json and 2 more, <b>warning</b>: one run can't"), "{markdown}");
}

#[test]
fn loads_make_curves_and_unlike_results_get_no_verdict() {
    let desk = Desk::new();
    let sweep =
        "sweep --sim --concurrency 1,2,4,8,16,32 --requests 160 --warmup 0 --repeat 2 --slo ttft_p99:300ms --gpus 2";
    desk.fine(&format!("{sweep} --set max_num_seqs=8 -o s.json"));
    desk.fine(&format!("{sweep} --set max_num_seqs=4 -o t.json"));
    let page = desk.report("s.json", "html");
    assert!(
        headline(&page).starts_with("The SLO is met up to")
            && page.contains("Throughput levels off at")
            && page.contains("SLO: 300 ms")
            && page.contains("knee: ")
    );
    let curves = ["TTFT p99 against load", "Worst gap p99 against load", "Speed per user against throughput per GPU"];
    assert_draws(&page, &[&curves[..], &["TTFT p99 against throughput", "Requests in flight"]].concat());
    assert_draws(&desk.report("s.json t.json", "html"), &["Change in throughput at each point"]);

    desk.fine(&format!("{LOAD} --repeat 2 -o a.json"));
    desk.fine(&format!("{} --repeat 2 -o b.json", LOAD.replace("--rate 12", "--rate 20")));
    let page = desk.report("a.json b.json", "html");
    assert_eq!(headline(&page), "These results can't be compared with each other.");
    assert_draws(&page, &curves);
    desk.tailmark(&format!("report a.json b.json {GATE}")).assert_refused(2, "different workloads");
    desk.tailmark(&format!("report a.json s.json {GATE}")).assert_refused(2, "a baseline and a candidate");
}

#[test]
fn a_search_shows_its_steps_and_is_no_pass_until_confirmed() {
    let desk = Desk::new();
    let search = "capacity --sim --set max_num_seqs=2 --slo ttft_p95:1s --search-window 20s";
    desk.fine(&format!("{search} --confirm-window 30s --confirm-repeats 2 --keep-records -o c.json"));
    desk.fine(&format!("{search} --quick -o q.json"));
    let page = desk.report("c.json", "html");
    let result: Value = serde_json::from_str(&desk.read("c.json")).unwrap();
    let rate = format!("{} req/s", result["capacity"]["rate"].as_f64().unwrap());
    assert!(headline(&page).contains(&rate), "{}", headline(&page));
    assert_draws(&page, &["The search's steps", "TTFT p95 of each window", "Requests in flight"]);
    assert_eq!(["c.json", "q.json"].map(|it| outcome(&desk.report(it, "junit"), "a confirmed")), ["pass", "skipped"]);
}

#[test]
fn a_study_shows_its_gate_its_predictions_and_its_arms_against_load() {
    let desk = Desk::new();
    let arms = "[[arm]]\nname = 'A'\nsim = 'default'\n[[arm]]\nname = 'B'\nsim = 'default'\nset = ['max_num_seqs=1']\n";
    let loads = "[[load]]\nname = 'calm'\nrate = 2\n[[load]]\nname = 'busy'\nrate = 8\n";
    let top = "repeats = 3\nfail_on_regression = 'ttft_p95:10%'\n[run]\nwarmup = 0\nrequests = 30\n";
    desk.write("r.toml", format!("{top}{loads}{arms}predict = {{ ttft_p95 = '-5%..+5%' }}\n"));
    desk.fine("experiment r.toml");
    let (page, xml) = (desk.report("r.json", "html"), desk.report("r.json", "junit"));
    assert!(label(&page) == Some("FAIL") && headline(&page).contains("the gate fails for B/"), "{}", headline(&page));
    assert_draws(&page, &["TTFT p99 against load", "Worst gap p99 against load", "E2E p99", "Change in each metric"]);
    assert_eq!(
        ["all gates", "prediction", "the experiment came"].map(|it| outcome(&xml, it)),
        ["failure", "failure", "pass"]
    );
}

#[test]
fn evals_show_their_flips() {
    let desk = quiz(40);
    for (name, mock) in [("a", doubler(|_| false)), ("b", doubler(|n| n < 20))] {
        desk.fine(&format!("eval --url {} --data quiz.jsonl -o {name}.json", mock.url()));
    }
    assert!(headline(&desk.report("b.json", "html")).starts_with("Accuracy is 50.0%"));
    let page = desk.report("a.json b.json --fail-on-regression accuracy:-3", "html");
    assert!(
        headline(&page).starts_with("b.json fails the gate") && page.contains("20 items flipped: 20 for the worse")
    );
    assert!(page.contains("accuracy: the limit is -3 points"));
}

/// A run with errors, GPUs and a note, an eval and a drift check, all full of hostile text.
pub fn hostile_results() -> (Desk, String) {
    let served = AtomicUsize::new(0);
    let mock = Mock::start(move |request, out| match served.fetch_add(1, SeqCst) {
        count if count % 5 == 4 => out.json(500, &json!({ "error": format!("{HOSTILE} number {}", count % 2) })),
        count if request.body.get("logprobs").is_some() => {
            say(request, out, &format!("{} {HOSTILE}", count % 3), "stop")
        }
        _ if asked(request).is_some() => say(request, out, HOSTILE, "stop"),
        _ => out.reply(request, 10),
    });
    let desk = quiz(10);
    desk.write("smi", "echo 'index, power.draw [W], clocks_throttle_reasons.sw_power_cap'; echo '0, 250.00 W, Active'");
    let target = format!("--url {} --model {HOSTILE} --max-error-rate 90% --note key={HOSTILE}", mock.url());
    let run =
        format!("run {target} --requests 20 --output-tokens 20 --concurrency 4 --warmup 0 --repeat 2 -o <b>|.json");
    let mut said = Vec::new();
    said.push(Ran::from(desk.command(&run).args(["--gpu-command", ". ./smi"]).output().unwrap()));
    said.push(desk.tailmark(&format!("eval {target} --data quiz.jsonl --scoring exact -o e.json")));
    said.push(desk.tailmark(&format!("drift {target} --prompts 5 --repeat 2 -o d.json --json")));
    for ran in said {
        assert!(!(ran.out + &ran.err).contains(['\u{1b}', '\u{7}', '\u{202e}']));
    }
    (desk, "<b>|.json e.json d.json".into())
}

#[test]
fn errors_come_with_their_messages_and_text_stays_text() {
    let (desk, files) = hostile_results();
    let [page, markdown, xml] = ["html", "markdown", "junit"].map(|format| desk.report(&files, format));
    assert_draws(&page, &["GPU power and throttling", "How often two replies differ", "Scores"]);
    assert!(
        ["throttled: power cap", "HTTP 500: =1+1|&lt;/style&gt;", "where they diverge"]
            .iter()
            .all(|it| page.contains(it))
    );
    for text in [&page, &markdown, &xml] {
        assert!(!text.contains(['\u{1b}', '\u{7}', '\u{202e}', '\u{ffff}']));
    }
    let prose: String = markdown.split("```").step_by(2).collect();
    assert!(!page.contains("<img") && !page.contains("<b>") && !prose.contains("<img") && !prose.contains("@all"));
    assert!(prose.contains(r"=1+1\|&lt;/style&gt;") && !prose.contains("[a](b)") && cases(&xml).len() == 3);
}

#[test]
fn a_damaged_or_newer_result_is_refused_and_no_result_is_overwritten() {
    let desk = Desk::new();
    desk.fine("sweep --sim --concurrency 1,2 --requests 4 --warmup 0 --repeat 1 -o s.json");
    desk.fine("run --sim --requests 4 --warmup 0 --repeat 1 -o r.json");
    for whole in [desk.read("s.json"), desk.read("r.json")] {
        let troubles = [
            (whole[..whole.len() / 2].into(), "is not a result"),
            (whole.replace("tailmark/1", "tailmark/2"), "update tailmark"),
            (whole.replace("\"valid\": true", "\"valid\": 7"), "is a damaged result"),
            (whole.replace("\"metrics\": {", "\"metrics\": {\"vast\": 1.7e308,"), "vast exceeds the limit"),
        ];
        for (text, words) in troubles {
            desk.write("bad.json", text);
            desk.tailmark("report bad.json").assert_refused(2, words);
        }
    }
    desk.tailmark("report r.json -o s.json --format html").assert_refused(2, "must not replace");
    desk.tailmark("report r.json -o r.pdf").assert_refused(2, "give --format");
    assert!(!desk.path("report.html").exists());
}

#[test]
#[ignore = "needs the public data"]
fn published_files_of_other_tools_make_pages() {
    let (desk, data) = (Desk::new(), std::env::var("TAILMARK_TEST_DATA").unwrap() + "/data");
    let page = desk.report(&format!("{data}/vllm-bench/llama-405b-h100-detailed.json"), "html");
    assert!(page.contains("379 of") && charts(&page).contains(&"Distribution of TTFT".into()));
    // It does not say when its requests were sent.
    assert!(!page.contains("Requests in flight"));
    let page = desk.report(&format!("{data}/vllm-bench/llama-405b-failed-detailed.json"), "html");
    assert_eq!(headline(&page), "No run is valid.");
    assert_draws(&desk.report(&format!("{data}/guidellm/codellama-sweep.json"), "html"), &["Throughput against load"]);
    assert_draws(&desk.report(&format!("{data}/aiperf/profile_export.jsonl"), "html"), &["Requests in flight"]);
}
