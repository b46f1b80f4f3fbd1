//! `tailmark.toml`

use super::*;

const BRIEF: &str = "sim = 'default'\nwarmup = 0\nrepeat = 1\nduration = '2s'\n";

fn desk_with(settings: &str) -> Desk {
    let desk = Desk::new();
    desk.write("tailmark.toml", settings);
    desk
}

#[test]
fn a_table_wins_over_shared_keys_and_a_flag_over_both() {
    let shared = "seed = 1\nprompt_tokens = 10\noutput_tokens = 5\nno_stream = true\nnote = { a = 1, b = 1 }\n";
    let desk = desk_with(&format!("{BRIEF}{shared}[run]\nseed = 2\nprompt-tokens = 20\nno_stream = false"));
    let ran = desk.tailmark("run --seed 3 --note b=2 --output r.json");
    assert!(ran.code == 0 && ran.err.starts_with("Settings from tailmark.toml: --sim=default"), "{}", ran.err);
    let result = desk.result();
    assert_eq!((&result["plan"]["seed"], &result["plan"]["target"]["stream"]), (&json!(3), &json!(true)));
    assert_eq!(result["environment"]["notes"], json!({"a": "1", "b": "2"}));
    assert_eq!(["prompt_tokens", "output_tokens"].map(|key| desk.metric(key) / desk.metric("requests")), [20.0, 5.0]);
}

#[test]
fn a_gate_waits_for_a_baseline_and_says_so() {
    let desk = desk_with(&format!("{BRIEF}fail_on_regression = {{ throughput = '-10%' }}\non_inconclusive = 'fail'"));
    let ran = desk.tailmark("run --repeat 3 --output base.json");
    ran.assert_refused(0, "Left out of tailmark.toml: fail_on_regression, which needs --compare");
    assert_eq!(desk.tailmark("run --repeat 3 --set max_num_seqs=2 --compare base.json --output slow.json").code, 1);
    assert_eq!(desk.tailmark("compare base.json slow.json").code, 1);
    assert_eq!(desk.tailmark("compare base.json slow.json --no-config").code, 0);
}

#[test]
fn the_recorded_command_gives_the_same_run_whatever_the_file_then_says() {
    let desk = Desk::new();
    std::fs::create_dir(desk.path("my settings")).unwrap();
    desk.write("my settings/rows.jsonl", "{\"prompt\": \"one two three\"}\n{\"prompt\": \"four five\"}\n");
    desk.write("my settings/a.toml", format!("{BRIEF}corpus = 'rows.jsonl'\nrate = 9\nset = {{ step_ms = 9 }}"));
    let ran: Ran =
        desk.command("--config").args(["my settings/a.toml", "run", "-o", "r.json"]).output().unwrap().into();
    assert_eq!(ran.code, 0, "{}", ran.err);
    let first = desk.result();

    desk.write("my settings/a.toml", "seed = 7");
    desk.write("tailmark.toml", "seed = 8");
    std::fs::remove_file(desk.path("r.json")).unwrap();
    let words = manual::calls(first["environment"]["command"].as_str().unwrap()).remove(0);
    assert!(desk.command("").args(&words[1..]).output().unwrap().status.success());
    let second = desk.result();
    assert_eq!((&second["plan"], &second["summary"]), (&first["plan"], &first["summary"]));
    assert_eq!(second["environment"]["command"], first["environment"]["command"]);
}

#[test]
fn a_files_secrets_are_sent_and_never_shown() {
    let server = healthy();
    let secrets = "api_key = 's3cr3t-1'\nheader = { X-Team = 's3cr3t-2' }\nextra_body = { user_token = 's3cr3t-3' }";
    let desk = desk_with(&format!("url = '{}'\n{secrets}", server.url()));
    let ran = desk.tailmark("run --warmup 0 --repeat 1 --requests 2 --output-tokens 4 --output r.json");
    desk.assert_sound(&ran, 2);
    let last = server.requests().pop().unwrap();
    assert_eq!(["authorization", "x-team"].map(|name| &last.headers[name]), ["Bearer s3cr3t-1", "s3cr3t-2"]);
    let all = desk.read("r.json") + &ran.out + &ran.err;
    assert!(all.contains("--api-key=[secret]") && !all.contains("s3cr3t"), "{all}");
}

#[test]
fn a_fault_anywhere_in_the_file_is_named_with_its_line() {
    let cases = [
        ("\nconcurency = 4", "line 2: unknown key 'concurency'; did you mean concurrency?"),
        ("[sweeep]\nrepeat = 1", "line 1: unknown key 'sweeep'; did you mean sweep?"),
        ("[corpus.stats]\nblok_size = 1", "line 2: unknown key 'blok_size'; did you mean block_size?"),
        ("[noise]\nzzz = 1", "the keys here are the flags of `tailmark noise`"),
        ("search_window = '1s'", "line 1: search_window: put this under [capacity]"),
        ("[capacity]\n\ngrowth = 0", "line 3: --growth: expected a factor"),
        ("requests = 1\nduration = '1s'", "line 1: the argument '--requests <N>' cannot be used with '--duration"),
        ("no_stream = true\nno-stream = true", "line 2: no-stream: line 1 sets --no-stream too"),
        ("[run]\noutput = 'r.json'", "line 2: output: this is for the command line"),
        ("[eval]\nresume = true", "line 2: resume: this is for the command line"),
        ("warmup = false", "line 1: warmup: there is no shared key to unset"),
        ("seed = 1\n[run]\nseed = false\nproxy = false", "line 4: proxy: there is no shared key to unset"),
        ("url = http://localhost", "line 1: this is not TOML"),
        ("\"\\u001b[2J\" = 1", "line 1: unknown key"),
    ];
    for (settings, words) in cases {
        let ran = desk_with(settings).tailmark("run --sim --dry-run");
        ran.assert_refused(2, words);
        assert!(ran.err.starts_with("error: tailmark.toml, line") && !ran.err.contains('\x1b'), "{}", ran.err);
    }
    Desk::new().tailmark("run --sim --config absent.toml").assert_refused(2, "absent.toml");
    desk_with("max_cost = 1").tailmark("run --sim").assert_refused(2, "--input-price");
    desk_with("seed = 1").tailmark("run").assert_refused(2, "--url");
}

#[test]
fn a_broken_file_stops_nothing_that_does_not_read_it() {
    let desk = desk_with("= =");
    for args in ["run --help", "--version", "completions bash", "experiment init", "run --sim --dry-run --no-config"] {
        assert_eq!(desk.tailmark(args).code, 0, "{args}");
    }
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let text = "\u{feff}seed = 4\r\n[run]\r\nrate = 2\r\n";
    for bytes in [text.as_bytes().to_vec(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        let desk = Desk::new();
        desk.write("tailmark.toml", bytes);
        desk.tailmark("run --sim --dry-run").assert_refused(0, "Settings from tailmark.toml: --seed=4 --rate=2\n");
    }
}

#[test]
fn only_a_named_file_starts_a_program() {
    let server = healthy();
    let desk =
        desk_with("gpu_command = ': > started'\n[env.capture]\non = 'env'\n[experiment]\narm = { a = 'x {port}' }");
    for args in [&once(&server.url(), "--requests 2"), "env capture", "experiment --dry-run"] {
        desk.tailmark(args).assert_refused(2, "cannot run commands. If you trust it, give --config tailmark.toml");
    }
    assert!(server.requests().is_empty() && !desk.path("started").exists());
    desk.once(&server.url(), "--requests 2 --config tailmark.toml");
    assert!(desk.path("started").exists());
}

#[test]
fn only_a_named_file_sends_a_key_through_a_proxy() {
    let (server, proxy) = (healthy(), healthy());
    let desk = desk_with(&format!("proxy = '{}'", proxy.url()));
    desk.once(&server.url(), "--api-key made-up")
        .assert_refused(2, "line 1: proxy: an auto-discovered tailmark.toml cannot");
    assert_eq!(proxy.connections() + server.connections(), 0);
    assert_eq!(desk.once(&server.url(), "--api-key made-up --config tailmark.toml --dry-run").code, 0);
}

#[test]
fn a_study_and_its_stages_take_nothing_from_the_file() {
    let desk = desk_with("= =");
    desk.write(
        "study.toml",
        "[[arm]]\nname = 'a'\nsim = 'default'\n[[stage]]\nname = 's'\ncommand = 'run --requests 4'",
    );
    let ran = desk.tailmark("experiment study.toml");
    assert_eq!(ran.code, 0, "{}{}", ran.out, ran.err);
    desk.tailmark("experiment study.toml --config tailmark.toml").assert_refused(2, "holds all its settings");
}

#[test]
fn a_flag_needs_what_it_refines_even_beside_a_flag_that_rules_that_out() {
    let desk = desk_with("sim = 'default'");
    for (flags, needed) in
        [("--speed 2 --gated 2", "--replay"), ("--speed 2 --rate 1,2", "--replay"), ("--run-every 1m", "--shard")]
    {
        desk.tailmark(&format!("run --dry-run {flags}")).assert_refused(2, needed);
    }
}
