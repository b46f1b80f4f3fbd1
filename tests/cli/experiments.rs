//! Experiments on servers that tailmark starts: the simulator's own, made to misbehave by shell scripts.

use nix::sys::signal::Signal;

use super::*;

const QUICK: &str = "warmup = 0\nrequests = 6\nprompt_tokens = 32\noutput_tokens = 4";

/// `serve PORT` notes its process id and becomes the server.
fn desk_with(top: &str, arms: &[(&str, &str)]) -> Desk {
    let desk = Desk::new();
    desk.write("serve", format!("echo $$ >> pids; port=$1; shift; exec {BINARY} sim serve --port $port \"$@\""));
    let arms: String = arms.iter().map(|(name, keys)| format!("[[arm]]\nname = '{name}'\n{keys}\n")).collect();
    let run = if top.contains("[run]") { String::new() } else { format!("[run]\n{QUICK}") };
    desk.write("r.toml", format!("stop_grace = '300ms'\n{top}\n{run}\n{arms}"));
    desk
}

const SOUND: &str = "command = 'sh serve {port}'";

impl Desk {
    fn experiment(&self, flags: &str) -> Command {
        let mut command = self.command(&format!("experiment r.toml {flags}"));
        command.env("PATH", std::env::var_os("PATH").unwrap());
        command
    }

    fn run_experiment(&self, flags: &str) -> Ran {
        let ran = Ran::from(self.experiment(flags).output().unwrap());
        assert!(!self.has_survivors(), "{}", ran.err);
        ran
    }

    fn has_survivors(&self) -> bool {
        let is_alive =
            |pid| std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "));
        self.read("pids").lines().any(is_alive)
    }

    fn server_starts(&self, arm: &str) -> Vec<String> {
        let starts = self.result()["boots"].as_array().unwrap().clone();
        starts
            .iter()
            .filter(|start| start["arm"] == arm)
            .map(|start| start["outcome"].as_str().unwrap().into())
            .collect()
    }

    fn runs_so_far(&self) -> usize {
        let result: Value = serde_json::from_str(&self.read("r.json")).unwrap_or_default();
        result["arms"].as_array().into_iter().flatten().map(|arm| arm["runs"].as_array().unwrap().len()).sum()
    }
}

#[test]
fn arms_take_turns_on_fresh_servers_and_other_commands_read_them() {
    let slow = "command = 'sh serve {port} --set max_num_seqs=1'\npredict = { e2e_p95 = '-5%..+5%' }";
    let desk =
        desk_with("repeats = 3\n[run]\nwarmup = 0\nrequests = 8\noutput_tokens = 10", &[("A", SOUND), ("B", slow)]);
    let ran = desk.run_experiment("--json");
    let result = ran.json();
    assert_eq!(
        [desk.server_starts("A"), desk.server_starts("B")],
        [["discarded", "measured", "measured", "measured"]; 2]
    );
    assert_eq!((desk.read("pids").lines().count(), desk.runs_so_far()), (8, 6));
    assert_eq!(result["registration"]["file"], desk.read("r.toml"));
    assert!(result["boots"][0]["kv_tokens"].as_u64() > Some(500_000));
    let changes = result["comparisons"][0]["changes"].as_array().unwrap();
    assert!(changes.len() == 1 && changes[0]["setting"] == "max_num_seqs", "{changes:?}");
    assert_ne!(result["predictions"][0]["outcome"], "confirmed");
    // A stall of this machine may have cost a run.
    if !desk.warns("client_overloaded") {
        let compared = desk.tailmark("compare r.json --json").json();
        assert_eq!((&compared["pairs"], &compared["metrics"]), (&json!(3), &result["comparisons"][0]["metrics"]));
        assert_eq!(desk.tailmark("compare r.json:A r.json:B --json").json()["pairs"], 3);
        assert_eq!(desk.tailmark("noise r.json --json").json()["arms"][1]["name"], "B");
    }
    desk.tailmark("noise r.json:C").assert_refused(2, "A, B");
    desk.run_experiment("").assert_refused(2, "--resume");
}

#[test]
fn a_server_that_never_gets_ready_or_exits_is_one_invalid_run_with_its_log() {
    let silent = "command = 'echo $$ >> pids; echo loading {port}; exec sleep 600'\nready_timeout = '400ms'";
    let broken = "command = 'echo out of memory {port} key $API_KEY $(cat word); exit 3'\nenv = { API_KEY = 'hunter2hunter2' }\napi_key = 'hunter2again'";
    let desk =
        desk_with("repeats = 1\ndiscard_first_boot = false", &[("A", SOUND), ("silent", silent), ("broken", broken)]);
    desk.write("word", "hunter2again");
    let ran = desk.run_experiment("");
    assert_eq!(
        (ran.code, desk.server_starts("A"), desk.server_starts("silent")),
        (4, vec!["measured".into()], vec!["not_ready".into()])
    );
    assert!(
        ran.out.contains("| loading") && ran.out.contains("exited with code 3") && ran.out.contains("| out of memory"),
        "{}",
        ran.out
    );
    let logs = std::fs::read_dir(desk.path("r.raw/boots"))
        .unwrap()
        .map(|log| std::fs::read_to_string(log.unwrap().path()).unwrap());
    assert!(![ran.out, ran.err, desk.read("r.json")].into_iter().chain(logs).any(|text| text.contains("hunter2")));
}

#[test]
fn a_process_that_ignores_sigterm_or_escapes_is_ended_and_named() {
    let command = r#"command = """(trap '' TERM; exec sleep 601) & echo $! >> pids; setsid sleep 602 & echo $! >> pids; exec sh serve {port}""""#;
    let desk = desk_with("repeats = 1\ndiscard_first_boot = false", &[("A", command)]);
    desk.run_experiment("");
    let leaked = desk.result()["boots"][0]["leaked"].to_string();
    assert!(leaked.contains("sleep 601") && leaked.contains("sleep 602") && desk.warns("leaked"), "{leaked}");
}

/// Sends `signal` to the server once its run has records.
fn signalled_during_run(signal: &str) -> String {
    format!(
        "command = '(until cat r.raw/B*/run-001.jsonl | grep -q ok; do sleep 0.05; done; echo struck; kill -{signal} $$) & exec sh serve {{port}}'"
    )
}

#[test]
fn a_crash_or_a_hang_under_load_is_an_invalid_run_that_fails_the_gate() {
    for (signal, words) in [("KILL", "was ended by SIGKILL"), ("STOP", "hung")] {
        let top = "repeats = 1\ndiscard_first_boot = false\nfail_on_regression = 'errors:1000000'\n[run]\nwarmup = 0\noutput_tokens = 4";
        let arms = [
            ("A", format!("{SOUND}\nrequests = 4")),
            ("B", format!("{}\nrequests = 1000000\ntimeout = '1s'", signalled_during_run(signal))),
        ];
        let desk = desk_with(top, &[(arms[0].0, &arms[0].1), (arms[1].0, &arms[1].1)]);
        let ran = desk.run_experiment("");
        assert_eq!((ran.code, desk.server_starts("B"), desk.runs_so_far()), (1, vec!["lost".into()], 2), "{}", ran.err);
        assert!(ran.out.contains(words) && ran.out.contains("| struck"), "{}", ran.out);
        assert_eq!(desk.result()["arms"][1]["runs"][0]["valid"], false);
    }
}

#[test]
fn a_server_start_with_the_wrong_pool_is_rejected_and_tried_again() {
    let arm = "command = 'test -e second && p=16384 || p=8192; touch second; exec sh serve {port} --set kv_tokens=$p'\nkv_tokens = 16_384";
    let never = format!("{SOUND}\nkv_tokens = 1");
    let desk = desk_with("repeats = 1\ndiscard_first_boot = false\nboot_attempts = 2", &[("A", arm), ("B", &never)]);
    let ran = desk.run_experiment("");
    assert_eq!(
        [desk.server_starts("A"), desk.server_starts("B")],
        [["rejected", "measured"], ["rejected", "rejected"]]
    );
    assert!(ran.code == 4 && ran.out.contains("granted 8,192 tokens, and kv_tokens is 16,384"), "{}", ran.out);
}

#[test]
fn however_it_is_ended_it_leaves_nothing_and_goes_on_where_it_was() {
    for how in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGKILL] {
        let hooks = "setup = 'echo id=$TAILMARK_HOST_NUMBER >> $TAILMARK_OUTPUT'\nteardown = 'echo {id} >> released'";
        let desk =
            desk_with(&format!("repeats = 4\ndiscard_first_boot = false\n{hooks}"), &[("A", SOUND), ("B", SOUND)]);
        let child = desk.experiment("").spawn().unwrap();
        // In the middle of a run, whose records then stand where the next try's must go.
        let has_begun = |folder: &str| desk.path(&format!("r.raw/{folder}.raw/run-002.jsonl")).exists();
        wait_until(|| {
            desk.runs_so_far() >= 2
                && (0..2).any(|arm| has_begun(desk.result()["arms"][arm]["folder"].as_str().unwrap()))
        });
        signal(&child, how);
        let code = child.wait_with_output().unwrap().status.code();
        let before = desk.result();
        assert_eq!(code, (how != Signal::SIGKILL).then_some(130));
        desk.run_experiment("--resume");
        assert_eq!((desk.runs_so_far(), desk.read("released")), (8, "1\n2\n".into()), "{how}");
        assert!(!desk.warns("client_resources"), "{}", desk.read("r.json"));
        assert_eq!(desk.result()["arms"][0]["runs"][0], before["arms"][0]["runs"][0]);
    }
}

#[test]
fn a_host_that_fails_its_preflight_is_released_and_another_tried() {
    let top = "repeats = 1\ndiscard_first_boot = false\nprice_per_hour = 3600\nteardown = 'echo {host} >> released'\non = 'env -C {host}'\n\
               setup = 'mkdir h$TAILMARK_HOST_NUMBER; touch h2/weights; echo host=h$TAILMARK_HOST_NUMBER >> $TAILMARK_OUTPUT'\n\
               [preflight]\nfiles = ['weights']";
    let desk = desk_with(top, &[("A", "command = 'test {host} = h2 && exec sh serve {port}'")]);
    let ran = desk.run_experiment("");
    let result = desk.result();
    assert_eq!(
        (desk.read("released"), desk.server_starts("A")),
        ("h1\nh2\n".into(), vec!["measured".into()]),
        "{}",
        ran.err
    );
    assert!(result["hosts"][0]["refused"].as_str().unwrap().contains("weights can't be read"));
    let hours: f64 = (0..2).map(|host| result["hosts"][host]["hours"].as_f64().unwrap()).sum();
    assert!((result["cost"]["dollars"].as_f64().unwrap() - 3600.0 * hours).abs() < 1e-9);
}

#[test]
fn a_command_that_fails_as_a_stage_skips_the_costly_one() {
    let stages = "[[stage]]\nname = 'smoke'\ncommand = 'run --repeat 1 --slo e2e_p50:1us'\n[[stage]]\nname = 'full'\nneeds = 'smoke'";
    let desk = desk_with(&format!("discard_first_boot = false\n{stages}"), &[("A", SOUND)]);
    let ran = desk.run_experiment("");
    assert!(ran.out.contains("Stage full was skipped: it needs smoke, which failed"), "{}", ran.out);
    assert!([1, 4].contains(&ran.code) && desk.runs_so_far() == 0);
    let file = desk.result()["stages"][0]["commands"][0]["file"].as_str().unwrap().to_string();
    assert_eq!(
        serde_json::from_str::<Value>(&desk.read(&format!("r.raw/{file}.json"))).unwrap()["runs"][0]["metrics"]["requests"],
        6
    );
    let (code, log) =
        (&desk.result()["stages"][0]["commands"][0]["exit_code"], desk.read(&format!("r.raw/{file}.log")));
    assert!(log.contains("TTFT") && log.contains(&format!("Exit code {code}: ")) && !log.contains('\x1b'), "{log}");
}

#[test]
fn a_stage_command_that_is_cut_short_saves_its_result_and_has_no_verdict() {
    for (limit, code, stopped) in [("", 130, "interrupted"), ("max_hours = 0.001", 4, "max_hours")] {
        let stage = "[[stage]]\nname = 'long'\ncommand = 'run --duration 10m'";
        let top = format!("discard_first_boot = false\n{limit}\n{stage}");
        let desk = desk_with(&top, &[("A", SOUND)]);
        desk.write("r.toml", desk.read("r.toml").replace("300ms", "30s"));
        let child = desk.experiment("").spawn().unwrap();
        let stage_result = || {
            let paths = std::fs::read_dir(desk.path("r.raw")).ok()?.map(|entry| entry.unwrap().path());
            let texts = paths.filter(|it| it.extension().is_some_and(|it| it == "json")).map(std::fs::read_to_string);
            serde_json::from_str::<Value>(&texts.flatten().next()?).ok()
        };
        if limit.is_empty() {
            wait_until(|| stage_result().is_some());
            signal(&child, Signal::SIGINT);
        }
        let ran = Ran::from(child.wait_with_output().unwrap());
        let result = desk.result();
        assert_eq!((ran.code, &result["stopped"]), (code, &json!(stopped)), "{}", ran.err);
        assert_eq!(desk.server_starts("A"), ["interrupted"]);
        assert!(result["stages"][0]["commands"].is_null() && !desk.has_survivors());
        // On a slow machine the time limit may come before the command has begun.
        assert!(stage_result().is_none_or(|own| own["stopped"] == "interrupted"), "{:?}", stage_result());
        if limit.is_empty() {
            let paths = std::fs::read_dir(desk.path("r.raw")).unwrap().map(|entry| entry.unwrap().path());
            let log = paths.filter(|it| it.extension().is_some_and(|it| it == "log")).flat_map(std::fs::read_to_string);
            let log: String = log.collect();
            assert!(log.contains("streamed") && log.ends_with("It did not finish.\n"), "{log}");
        }
    }
}

#[test]
fn another_server_on_the_port_is_not_measured() {
    let mock = healthy();
    let desk = desk_with("repeats = 1", &[("A", &format!("command = 'sleep 600'\nurl = '{}'", mock.url()))]);
    desk.run_experiment("").assert_refused(4, "something already answers");
    assert!(mock.load().is_empty());
}

#[test]
fn two_urls_need_no_file_and_get_the_same_prompts() {
    let (desk, mocks) = (Desk::new(), [healthy(), healthy()]);
    let flags =
        "--repeat 2 --warmup 0 --requests 3 --concurrency 1 --output-tokens 4 --api-key sk-verysecret123 -o r.json";
    let ran = desk.tailmark(&format!("experiment --arm old={} --arm new={} {flags}", mocks[0].url(), mocks[1].url()));
    let [old, new] =
        mocks.map(|mock| mock.load().iter().map(|request| request.prompt().to_string()).collect::<Vec<_>>());
    assert!(old.len() == 6 && old == new && old[0] != old[3], "{}", ran.err);
    assert!(desk.result()["arms"][1]["name"] == "new" && !desk.read("r.json").contains("verysecret"));
}
