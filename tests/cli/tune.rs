//! `tailmark tune`: on the simulator in virtual time, and on servers that it starts.

use super::*;

/// One slot serves about 3 requests a second.
const SLOTS: &str = "tune --sim --set step_ms=40 --output-tokens 8 --slo ttft_p95:1s --start-time 10s --json -o r.json";

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

#[test]
fn the_best_setting_is_confirmed_within_the_time_and_a_refused_one_is_ruled_out() {
    let desk = Desk::new();
    let grid = "--grid max_num_seqs=2,1,4 --grid max_num_batched_tokens=8192,2";
    let ran = desk.tailmark(&format!("{SLOTS} {grid} --max-time 20m --gpu-price 2"));
    let (result, best) = (ran.json(), &ran.json()["best"]);
    assert_eq!((ran.code, &best["set"]["max_num_seqs"], &best["confirmed"]), (0, &json!("4"), &json!(true)), "{best}");
    // Twice the slots hold a little over twice the load, since they also queue less.
    let [low, gain, high] = ["low", "gain", "high"].map(|key| number(&best[key]));
    assert!(0.7 < low && low < gain && gain < high && high < 2.5, "{best}");
    assert!((number(&best["dollars_saved_per_month"]) - 2.0 * 730.0 * gain / (1.0 + gain)).abs() < 1e-6);
    assert!(number(&result["elapsed_s"]) <= 1200.0 && result == desk.result());

    let trials = result["trials"].as_array().unwrap();
    assert_eq!(trials[0]["set"], json!({"max_num_seqs": "2", "max_num_batched_tokens": "8192"}));
    let (confirming, searching): (Vec<_>, Vec<_>) = trials.iter().partition(|trial| trial["phase"] == "confirm");
    let order: Vec<_> = confirming.iter().map(|trial| trial["setting"] == 0).collect();
    assert_eq!(order[..6], [true, false, false, true, true, false]);
    assert!(confirming.iter().all(|own| searching.iter().all(|other| other["sample"] != own["sample"])));
    let refused =
        searching.iter().filter(|it| it["set"] == json!({"max_num_seqs": "4", "max_num_batched_tokens": "2"}));
    assert!(refused.clone().count() <= 1 && refused.into_iter().all(|trial| trial["failure"].is_string()));

    assert!(desk.brief("show r.json").out.starts_with("Change your setting"));
    assert_eq!(desk.tailmark("export r.json").out.lines().count(), trials.len() + 1);
    assert!(desk.tailmark("report r.json --format html").out.contains("output tokens a second per GPU"));
}

#[test]
fn a_key_that_changes_nothing_keeps_today_s_setting_and_gpus_count_against_a_setting() {
    let desk = Desk::new();
    let ran = desk.tailmark(&format!("{SLOTS} --set max_num_seqs=2 --grid block_size=16,32,64 --max-time 20m"));
    let best = &ran.json()["best"];
    assert_eq!(
        (ran.code, &best["setting"], &best["gain"], &best["confirmed"]),
        (0, &json!(0), &json!(0.0), &json!(false))
    );
    let flags = "--set max_num_seqs=2 --grid block_size=32,16 --gpu-keys block_size --max-time 20m";
    let best = &desk.tailmark(&format!("{SLOTS} {flags}")).json()["best"];
    assert!(best["gpus"] == 16 && (number(&best["gain"]) - 1.0).abs() < 0.1, "{best}");
}

#[test]
fn a_search_that_was_short_of_time_goes_on_with_more() {
    let desk = Desk::new();
    let command = format!("{SLOTS} --grid max_num_seqs=2,4");
    let short = desk.tailmark(&format!("{command} --max-time 45s"));
    assert!([3, 4].contains(&short.code) && short.json()["best"]["confirmed"] != true, "{}", short.out);
    desk.tailmark(&format!("{command} --max-time 3m"));
    let before = desk.result()["trials"][0].clone();
    desk.tailmark(&format!("{command},8 --max-time 20m --resume")).assert_refused(2, "another command, grid or load");
    let resumed = desk.tailmark(&format!("{command} --max-time 20m --resume"));
    assert_eq!((resumed.code, &resumed.json()["trials"][0]), (0, &before));
    assert!(resumed.json()["best"]["confirmed"] == true && number(&resumed.json()["elapsed_s"]) <= 1200.0);
}

#[test]
fn an_slo_that_no_setting_meets_fails_and_one_that_only_another_meets_names_it() {
    let desk = Desk::new();
    let command =
        "tune --sim --output-tokens 8 --slo tpot_p95:30ms --max-time 1h --json --set max_num_seqs=2 -o r.json";
    let ran = desk.tailmark(&format!("{command} --grid step_ms=40,50"));
    assert_eq!((ran.code, &ran.json()["best"]), (1, &Value::Null));
    let ran = desk.tailmark(&format!("{command} --grid step_ms=40,25"));
    let best = &ran.json()["best"];
    assert_eq!(
        (ran.code, &best["setting"], &best["gain"], &best["confirmed"]),
        (0, &json!(1), &Value::Null, &json!(true))
    );
}

#[test]
fn a_setting_that_refuses_the_largest_requests_does_not_win() {
    let flags = "--set max_num_seqs=2,max_model_len=32768 --grid max_model_len=32768,1024 --mix 97:32/8,3:16000/8";
    let command =
        format!("tune --sim --set step_ms=20 {flags} --slo ttft_p95:1s --max-time 1h --start-time 10s --json");
    let result = Desk::new().tailmark(&command).json();
    let fault = result["ranking"][1]["fault"].as_str().unwrap_or_default();
    assert!(result["best"]["setting"] == 0 && fault.contains("of requests"), "{}", result["ranking"]);
}

impl Desk {
    fn tune_servers(&self, command: &str, flags: &str) -> Ran {
        let mut tune = self.command(&format!("tune --slo ttft_p95:300ms --output-tokens 4 --prompt-tokens 16 {flags}"));
        tune.args(["--command", command]).env("PATH", std::env::var_os("PATH").unwrap()).output().unwrap().into()
    }
}

#[test]
fn servers_get_their_values_as_text_between_the_hooks_and_a_crash_rules_a_setting_out() {
    let desk = Desk::new();
    let script = format!(
        "echo \"$MODE|$#|$2\" >> calls; [ \"$MODE\" = a ] || {{ echo out of memory; exit 3; }}\n\
         exec {BINARY} sim serve --port $1 --set max_num_seqs=1,step_ms=15"
    );
    desk.write("serve", script);
    desk.write("hook", "#!/bin/sh\necho hook >> calls");
    let flags = "--grid mode=a,b;touch${IFS}x --grid extra= --max-time 3m --search-window 1s --json -o r.json \
                 --stop-grace 300ms --setup .${IFS}./hook --teardown .${IFS}./hook";
    let ran = desk.tune_servers("MODE={mode} sh serve {port} {extra}", flags);
    let (result, calls) = (ran.json(), desk.read("calls"));
    assert_eq!(calls.lines().collect::<Vec<_>>(), ["hook", "a|1|", "b;touch${IFS}x|1|", "hook"], "{}", ran.err);
    assert!(!desk.path("x").exists() && desk.path("r.raw/trial-001.raw/run-001.jsonl").exists());
    assert_eq!(
        (&result["boots"][1]["outcome"], &result["boots"][1]["log_tail"][0]),
        (&json!("not_ready"), &json!("out of memory"))
    );
    assert!(result["trials"][0]["capacity"].is_number() && result["ranking"][1]["fault"].is_string(), "{result}");
}

#[test]
fn mistakes_are_refused_before_anything_starts_and_a_dry_run_hides_secrets() {
    let desk = Desk::new();
    for (command, flags, words) in [
        ("serve {port}", "--grid a=1,2", "has no {a}"),
        ("serve {port} {a} {b}", "--grid a=1,2", "has {b}"),
        ("serve {a}", "--grid a=1,2", "put {port}"),
        ("serve {port} {a}", "--grid a=1", "one setting"),
        ("serve {port} {a}", "--grid a=1,2 --grid a=3,4", "twice"),
        ("serve {port} {a}", "--grid a=1,2 --cache warm", "leave --cache out"),
        ("serve {port} {a}", "--grid a=1,2 --gpu-keys b", "must be a key"),
    ] {
        desk.tune_servers(command, &format!("{flags} --max-time 1h")).assert_refused(2, words);
    }
    desk.tailmark("tune --sim --grid seqs=1,2 --slo ttft_p95:1s --max-time 1h")
        .assert_refused(2, "--grid or --set seqs=1");
    let flags = "--grid k=first-secret-key,other-secret-key --grid n=1,4 --max-time 2h --dry-run --json";
    let ran = desk.tune_servers("serve {port} --api-key {k} -tp {n}", flags);
    assert_eq!((&ran.json()["gpus"], &ran.json()["settings"]), (&json!([1, 4]), &json!(4)));
    assert!(!ran.out.contains("secret-key") && std::fs::read_dir(desk.path("")).unwrap().count() == 0, "{}", ran.out);
}

#[test]
fn sim_sweep_ranks_by_capacity_where_every_setting_keeps_up() {
    let flags = "--rate 1 --duration 30s --set step_ms=40,max_num_seqs=2 --output-tokens 8 --slo ttft_p50:1s --json";
    let result = Desk::new().tailmark(&format!("sim sweep --grid max_num_seqs=2,8,4 {flags}")).json();
    let [two, eight, four] = [0, 1, 2].map(|at| number(&result["settings"][at]["capacity"]));
    assert!(two < 0.6 * four && four < 0.6 * eight, "{two} {four} {eight}");
    assert_eq!(
        (&result["best"], &result["shortlist"], &result["default"]["standing"]),
        (&json!(1), &json!([1, 2]), &json!("behind"))
    );
}

#[test]
fn a_matrix_says_what_its_limit_will_cut_and_ends_with_a_ranking() {
    let desk = Desk::new();
    let matrix = "[matrix]\nseqs = [2, 8, 1]\n[[arm]]";
    let top = "repeats = 2\nboot_time = '50s'\ndiscard_first_boot = false\n[run]\nmax_time = '150s'\nwarmup = 0";
    desk.write("cut.toml", format!("{top}\nduration = '10s'\n{matrix}\ncommand = 'serve {{port}} {{seqs}}'"));
    assert_eq!(
        desk.tailmark("experiment cut.toml --dry-run --json").json()["cut"],
        json!({"limit_s": 150.0, "runs": 2})
    );
    let text = desk.brief("experiment cut.toml --dry-run").out;
    assert!(text.contains("at most 2 of 6 runs") && text.contains("1 arm will never run: seqs="), "{text}");

    desk.write(
        "r.toml",
        format!("repeats = 3\n[run]\nrequests = 40\n{matrix}\nsim = 'default'\nset = 'max_num_seqs={{seqs}}'"),
    );
    let text = desk.brief("experiment r.toml").out;
    assert!(text.starts_with("seqs=8 ranks first"), "{text}");
    let arms = desk.result()["rankings"][0]["arms"].as_array().unwrap().clone();
    let order: Vec<_> = arms.iter().map(|arm| (arm["arm"].as_str().unwrap(), arm["behind"] == true)).collect();
    assert_eq!(order, [("seqs=8", false), ("seqs=2", true), ("seqs=1", true)]);
}
