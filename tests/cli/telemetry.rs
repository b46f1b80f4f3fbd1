//! Sources of telemetry that are sound, slow, broken or someone else's.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use tailmark_mock::{Request, Responder};

use super::*;

/// Over a second, which is time for several samples.
const LOAD: &str = "--requests 8 --concurrency 1 --sample-every 50ms";

fn page(out: &mut Responder, text: &str) {
    out.raw(format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{text}", text.len()));
}

fn server(metrics: impl Fn(&Request, &mut Responder) + Send + Sync + 'static) -> Mock {
    Mock::raw(move |request, out| match request.path.contains("metrics") {
        true => metrics(request, out),
        false if request.is_load() => out.reply(request, 40),
        false => tailmark_mock::healthy(request, out),
    })
}

fn showing(text: &'static str) -> Mock {
    server(move |_, out| page(out, text))
}

impl Desk {
    fn lacks(&self, key: &str) -> bool {
        self.result()["runs"][0]["metrics"][key].is_null()
    }
}

#[test]
fn an_engine_s_own_page_is_found_and_replicas_are_summed() {
    let first = showing("llamacpp:requests_deferred 2\n");
    let second = server(|request, out| match &*request.path {
        "/prometheus/metrics" => page(out, "trtllm_num_requests_waiting 3\n"),
        _ => page(out, "[]"),
    });
    let desk = Desk::new();
    let ran = desk.once(&first.url(), &format!("{LOAD} --url {}", second.url()));
    desk.assert_sound(&ran, 8);
    assert!(desk.metric("queue_p95") == 5.0 && desk.lacks("preemptions"));
    assert!(desk.read("r.raw/run-001.samples.jsonl").contains(r#""source":1,"engine":{"waiting":3.0}"#));

    let asked = first.requests().len();
    desk.once(&first.url(), "--requests 1 --no-telemetry");
    assert!(first.requests()[asked..].iter().all(|request| !request.path.contains("metrics")));
    assert!(!desk.path("r.raw/run-001.samples.jsonl").exists());
}

#[test]
fn sources_that_hang_fail_or_babble_do_no_harm() {
    let troubles: [fn(&Request, &mut Responder); 3] = [
        |_, out| _ = out.sleep(120_000),
        |_, out| out.json(500, &json!({ "error": "\u{1b}[2J" })),
        |_, out| page(out, "vllm:num_requests_waiting{ 3\nDCGM_FI_DEV_POWER_USAGE NaN\n\0\0"),
    ];
    for trouble in troubles {
        let (desk, mock) = (Desk::new(), server(trouble));
        let flags = format!("{LOAD} --metrics-url {0} --dcgm-url {0} --gpu-command false", mock.url());
        let ran = desk.once(&mock.url(), &flags);
        desk.assert_sound(&ran, 8);
        assert!(desk.warns("no_telemetry") && desk.lacks("queue_p95") && desk.lacks("power_w"), "{}", ran.err);
        assert!(!ran.err.contains('\u{1b}'));
    }
}

#[test]
fn a_late_answer_is_no_reading() {
    let (desk, mock) = (Desk::new(), server(|_, out| page(out.sleep(2100), "vllm:num_requests_waiting 0\n")));
    let ran = desk.once(&mock.url(), &format!("{LOAD} --output-tokens 8 --metrics-url {}", mock.url()));
    desk.assert_sound(&ran, 8);
    let samples = desk.read("r.raw/run-001.samples.jsonl");
    assert!(samples.contains("slow scrapes") && !samples.contains("waiting"), "{samples}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_command_that_never_ends_does_not_outlive_tailmark() {
    let (desk, mock) = (Desk::new(), healthy());
    let mut command = desk.command(&once(&mock.url(), LOAD));
    let mut child = command.args(["--gpu-command", "echo $$ > pid; exec sleep 100"]).spawn().unwrap();
    wait_until(|| desk.read("pid").ends_with('\n'));
    child.kill().and_then(|()| child.wait()).unwrap();
    let stat = format!("/proc/{}/stat", desk.read("pid").trim());
    wait_until(|| !std::fs::read_to_string(&stat).is_ok_and(|stat| !stat.contains(") Z ")));
}

#[test]
fn the_key_stays_on_the_server_s_origin_and_no_secret_is_kept() {
    let mock = showing("vllm:num_requests_waiting 1\n");
    let other = server(|request, out| out.json(403, &json!({ "error": format!("{request:?}") })));
    let with_login = other.url().replace("://", "://me:open-sesame@");
    let flags = format!(
        "{LOAD} --api-key server-key-1 -H x-team:team-secret --metrics-url {}/own/metrics \
         --metrics-url {with_login}/metrics?token=query-secret --dcgm-url {}",
        mock.url(),
        other.url()
    );
    let desk = Desk::new();
    let mut command = desk.command(&once(&mock.url(), &flags));
    let ran = Ran::from(command.args(["--gpu-command", "TOKEN=shell-secret; echo $TOKEN; exit 1"]).output().unwrap());
    desk.assert_sound(&ran, 8);
    let own = mock.requests().into_iter().find(|request| request.path == "/own/metrics").unwrap();
    assert_eq!(own.headers["authorization"], "Bearer server-key-1");
    let elsewhere = format!("{:?}", other.requests());
    assert!(
        elsewhere.contains("?token=query-secret") && !elsewhere.contains("server-key") && !elsewhere.contains("team-")
    );
    let kept = [ran.out, ran.err, desk.read("r.json"), desk.read("r.raw/run-001.samples.jsonl")].concat();
    assert!(kept.contains("403"));
    for secret in ["server-key-1", "open-sesame", "query-secret", "shell-secret"] {
        assert!(!kept.contains(secret), "{secret}");
    }
}

#[test]
fn someone_else_s_tokens_are_warned_of() {
    let tokens = AtomicU64::new(0);
    let mock =
        server(move |_, out| page(out, &format!("vllm:generation_tokens_total {}\n", tokens.fetch_add(500, SeqCst))));
    let desk = Desk::new();
    desk.assert_sound(&desk.once(&mock.url(), LOAD), 8);
    assert!(desk.warns("foreign_traffic"));
}

#[test]
fn gpus_of_several_hosts_give_power_and_the_count_for_a_price() {
    let mock = showing("DCGM_FI_DEV_POWER_USAGE{gpu=\"0\"} 100\nDCGM_FI_DEV_POWER_USAGE{gpu=\"1\"} 150\n");
    let desk = Desk::new();
    desk.write("smi", "echo 'index, power.draw [W]'; echo '0, 250.00 W'");
    let mut command = desk.command(&once(&mock.url(), &format!("{LOAD} --dcgm-url {} --gpu-price 3.6", mock.url())));
    desk.assert_sound(&command.args(["--gpu-command", ". ./smi"]).output().unwrap().into(), 8);
    let throughput = desk.metric("throughput_tok_s");
    assert_eq!((desk.metric("gpus"), desk.metric("power_w")), (3.0, 500.0));
    assert!((desk.metric("tokens_per_joule") * 500.0 / throughput - 1.0).abs() < 1e-9);
    assert!((desk.metric("cost_per_mtok") * throughput - 3000.0).abs() < 1e-6);
    let part = desk.once(&mock.url(), &format!("{LOAD} --dcgm-url {} --gpus 16", mock.url()));
    assert!(part.out.contains("sampled GPUs: power 250"), "{}", part.out);
}

#[test]
#[cfg(target_os = "linux")]
fn this_machine_s_gpus_count_only_where_the_server_is_seen_on_them_or_vouched_for() {
    let (desk, mock) = (Desk::new(), showing(""));
    desk.write("nvml.c", include_str!("nvml.c"));
    let mut compile = Command::new("cc");
    compile.current_dir(desk.path("")).args(["-shared", "-fPIC", "-o", "libnvidia-ml.so.1", "nvml.c"]);
    assert!(compile.status().unwrap().success());
    let power = |user: u32, flags: &str| {
        let mut command = desk.command(&once(&mock.url(), &format!("{LOAD} {flags}")));
        command.env("LD_LIBRARY_PATH", desk.path("")).env("GPU_USER", user.to_string());
        let output = command.arg("--json").output().unwrap();
        let run = Ran::from(output).json()["runs"][0].take();
        (run["metrics"]["power_w"].as_f64(), run["warnings"].to_string().contains("gpu_slowdown"))
    };
    // The mock runs in this process.
    assert_eq!(power(std::process::id(), ""), (Some(200.0), true));
    assert_eq!(power(1, ""), (None, false));
    assert_eq!(power(1, "--nvml --gpu-ids 0,2"), (Some(400.0), false));
    desk.tailmark("run --url http://server.invalid --nvml --dry-run").assert_refused(2, "--gpu-command");
}

#[test]
fn a_cost_is_gated_like_any_metric() {
    let desk = Desk::new();
    let run = |flags: &str| desk.tailmark(&format!("run --sim --duration 10s --warmup 1s --repeat 3 {flags}"));
    let base = run("--gpu-price 4.29 -o base.json");
    assert!(base.out.contains("for a million output tokens") && base.out.contains("queue p95 0"), "{}", base.out);
    let gate = |flags: &str| run(&format!("{flags} --compare base.json --fail-on-regression cost_per_mtok:10%"));
    assert_eq!([gate("--gpu-price 4.29").code, gate("--gpu-price 4.29 --gpus 2").code], [0, 1]);
    gate("").assert_refused(2, "--gpu-price");
}

#[test]
fn a_study_samples_the_servers_that_it_starts() {
    let desk = Desk::new();
    let arm = format!("command = '{BINARY} sim serve --port {{port}} --set max_num_seqs=1'");
    let run =
        "warmup = 0\nrequests = 12\nconcurrency = 4\nprompt_tokens = 32\noutput_tokens = 24\nsample_every = '50ms'";
    let sources = "metrics_url = '127.0.0.1:{port}'\ngpu_command = 'echo power.draw; echo {port}'\ngpu_price = 2";
    desk.write("r.toml", format!("repeats = 1\n[run]\n{run}\n{sources}\n[[arm]]\nname = 'A'\n{arm}\n"));
    let ran = desk.tailmark("experiment r.toml");
    let run = &desk.result()["arms"][0]["runs"][0];
    assert_eq!(run["metrics"]["running_max"], 1, "{}", ran.err);
    assert!(run["metrics"]["power_w"].as_f64() > Some(1000.0) && run["metrics"]["cost_per_mtok"].is_number());
    assert!(run["diagnosis"].to_string().contains("queueing") && !desk.warns("foreign_traffic"), "{run}");
}
