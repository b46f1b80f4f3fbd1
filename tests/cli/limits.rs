//! Input past each limit of docs/commands.md, under a cap on memory. Where it can be, it is endless or larger than the cap.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::symlink;

use nix::sys::signal::Signal;
use tailmark_mock::{Request, Responder, delta};

use super::*;

const MIB: usize = 1 << 20;
/// 512 MiB of heap and stacks. A thread of each core would make that depend on the machine.
const CAP: &str = "ulimit -d 524288; export RAYON_NUM_THREADS=2";
const ARM: &str = "[[arm]]\nname = 'a'\nsim = 'default'\n";

impl Desk {
    fn capped(&self, args: &str) -> Ran {
        self.command_after(CAP, args).output().unwrap().into()
    }

    /// Each command ends as bad input, with these words.
    #[track_caller]
    fn refuses(&self, cases: &[(&str, &str)]) {
        let miss = |(args, words): &(&str, &str)| {
            let ran = self.capped(args);
            let is_refused = ran.code == 2 && ran.err.contains(words);
            (!is_refused).then(|| format!("{args:.100}: exit {}, without '{words}': {:.400}\n", ran.code, ran.err))
        };
        let misses: String = cases.iter().filter_map(miss).collect();
        assert!(misses.is_empty(), "{misses}");
    }

    /// It goes on in zeros, which take no room on disk, to twice the largest limit.
    fn write_vast(&self, name: &str, head: &str) {
        self.write(name, head);
        File::options().write(true).open(self.path(name)).unwrap().set_len(2 << 30).unwrap();
    }

    fn make_endless(&self, name: &str) {
        std::fs::remove_file(self.path(name)).unwrap();
        symlink("/dev/zero", self.path(name)).unwrap();
    }
}

fn numbered(count: usize, each: impl Fn(usize) -> String) -> String {
    (1..=count).map(each).collect()
}

/// `1,2,3`
fn list(count: usize) -> String {
    (1..=count).map(|number| number.to_string()).collect::<Vec<_>>().join(",")
}

fn without_end(out: &mut Responder, text: &str) {
    while out.raw(text).is_open() {}
}

#[test]
fn the_cap_holds() {
    let desk = Desk::new();
    desk.write("within.json", "[");
    File::options().write(true).open(desk.path("within.json")).unwrap().set_len(1 << 30).unwrap();
    desk.refuses(&[("noise within.json", "out of memory")]);
}

#[test]
fn a_reply_past_a_limit_fails_its_request() {
    const OPEN: &str = "HTTP/1.1 200 OK\r\n\r\n";
    type Script = fn(&Request, &mut Responder);
    let scripts: [(&str, Script); 6] = [
        ("head exceeded the limit of 64 KiB", |_, out| {
            without_end(out.raw("HTTP/1.1 200 OK\r\nx: "), &"x".repeat(MIB))
        }),
        ("headers exceeded the limit of 256", |_, out| without_end(out.raw("HTTP/1.1 200 OK\r\n"), "x: y\r\n")),
        ("an event exceeded the limit of 16 MiB", |_, out| without_end(out.raw(OPEN).raw("data: "), &"x".repeat(MIB))),
        ("whole reply exceeded the limit of 16 MiB", |_, out| without_end(out.raw(OPEN), &"[".repeat(MIB))),
        ("reply exceeded the limit of 256 MiB", |_, out| {
            without_end(out.raw(OPEN), &format!(":{}\n", "x".repeat(MIB)))
        }),
        ("reply exceeded the limit of 100,008 chunks", |_, out| {
            without_end(out.raw(OPEN), &format!("data: {}\n\n", delta(json!({ "content": "a" }), None)).repeat(1000));
        }),
    ];
    for (words, script) in scripts {
        let (mock, desk) = (Mock::start(script), Desk::new());
        let ran = desk.capped(&once(&mock.url(), "--requests 1"));
        let failure =
            desk.records().first().and_then(RequestRecord::failure).cloned().unwrap_or_else(|| panic!("{}", ran.err));
        assert!(
            ran.code == 4 && failure.kind.to_string() == "too_large" && failure.message.contains(words),
            "{failure}"
        );
    }
}

#[test]
fn telemetry_past_a_limit_is_left_out_with_a_warning() {
    fn page(out: &mut Responder, text: &str) {
        out.raw(format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{text}", text.len()));
    }
    let series = numbered(10_001, |n| format!("vllm:num_requests_waiting{{n=\"{n}\"}} 1\n"));
    let gpus = numbered(1025, |n| format!("DCGM_FI_DEV_POWER_USAGE{{gpu=\"{n}\"}} 1\n"));
    let mock = Mock::raw(move |request, out| match request.path.as_str() {
        "/endless" => without_end(out.raw("HTTP/1.1 200 OK\r\n\r\n"), &"x".repeat(MIB)),
        "/series" => page(out, &series),
        "/gpus" => page(out, &gpus),
        _ if request.is_load() => out.reply(request, 25),
        _ => tailmark_mock::healthy(request, out),
    });
    // Under 4 MiB, but each of its rows would keep the long name.
    let rows = format!("power.draw,{}\n{}", "x".repeat(MIB), "1,1\n".repeat(500_000));
    let url = mock.url();
    let cases = [
        ("--metrics-url", format!("{url}/endless"), "limit of 16 MiB"),
        ("--metrics-url", format!("{url}/series"), "over 10,000 series"),
        ("--dcgm-url", format!("{url}/gpus"), "over 1024 GPUs"),
        ("--gpu-command", "while :; do printf %65536s x; done".into(), "over 4 MiB"),
        ("--gpu-command", "/bin/cat rows.csv".into(), "over 1024 GPUs"),
    ];
    for (flag, source, words) in cases {
        let desk = Desk::new();
        desk.write("rows.csv", &rows);
        // It runs until the source is heard, however slow the machine.
        let mut command = desk.command_after(CAP, &once(&url, "--duration 1m --concurrency 1 --sample-every 100ms"));
        let child = command.args([flag, &source]).spawn().unwrap();
        wait_until(|| desk.read("r.raw/run-001.samples.jsonl").contains(words));
        signal(&child, Signal::SIGINT);
        let ran = Ran::from(child.wait_with_output().unwrap());
        assert!(ran.code == 130 && desk.warns("no_telemetry"), "{source}: {}", ran.err);
    }
}

#[test]
fn flags_past_a_limit_are_refused() {
    let mock = healthy();
    let url = mock.url();
    let times = |count, flag: &str| numbered(count, |n| format!(" {}", flag.replace('#', &n.to_string())));
    let (run, served) = ("run --sim --dry-run", format!("run --dry-run --url {url}"));
    let grid = format!("sim sweep --sim --grid max_num_seqs={}", list(256));
    let desk = Desk::new();
    desk.refuses(&[
        (&format!("{run} --prompt-tokens 10000001"), "1 to 10,000,000"),
        (&format!("{run} --output-tokens 10000001"), "1 to 10,000,000"),
        (&format!("{run} --mix 1:1/1{}", ",1:1/1".repeat(64)), "at most 64 classes"),
        (&format!("{run} --turns 1001"), "1 to 1000"),
        (&format!("{run} --images 65"), "1 to 64"),
        (&format!("{run} --images 1 --image-size 8193x8"), "8 to 8192 pixels"),
        (&format!("{run} --concurrency 1000001"), "1 to 1,000,000"),
        (&format!("{run} --rate 1000001"), "to 1000000"),
        (&format!("{run} --rate {}", list(101)), "at most 100 steps"),
        (&format!("{run} --requests 1000000001"), "1 to 1,000,000,000"),
        (&format!("{run} --repeat 10001"), "1 to 10,000"),
        (&format!("{served} --shard 0/1025"), "shards must be from 1 to 1024"),
        (&format!("{run} --duration 9000h"), "at most a year"),
        (&format!("{run}{}", times(101, "--note k#=v")), "100 times at most"),
        (&format!("{run} --note k={}", "v".repeat(1001)), "over 1000 characters"),
        (&format!("{served}{}", times(256, &format!("--url {url}/#"))), "up to 256 times"),
        (&format!("{served}{}", times(257, "--model m#")), "up to 256 times"),
        (&format!("{served}{}", times(257, &format!("--metrics-url {url}/#"))), "up to 256 times"),
        (&format!("sweep --sim --dry-run --rate {} --prompt-tokens {}", list(100), list(11)), "at most 1000 points"),
        (&format!("{grid},257"), "at most 256 values"),
        (&format!("{grid} --grid block_size={}", list(9)), "2,048 settings"),
        (&format!("{grid} --repeat 400"), "100,000 runs"),
        (&format!("drift --url {url} --prompts 10000 --repeat 11"), "up to 100,000 requests"),
        (&format!("eval --url {url} --task retrieval --items 1001 --seeds 100"), "up to 100,000 requests"),
        (&format!("report{}", times(101, "#.json")), "limit of 100"),
    ]);
}

#[test]
fn a_file_that_is_read_whole_is_refused_past_its_size() {
    let desk = Desk::with_fixtures();
    desk.write_vast("vast.json", "{");
    let commands = [
        "noise /dev/zero",
        "recover /dev/zero",
        "audit /dev/zero --noise run.json",
        "experiment /dev/zero --dry-run",
        "run --sim /dev/zero --dry-run",
        "run --sim --config /dev/zero --dry-run",
        "run --sim --model-config /dev/zero --dry-run",
        "corpus stats profile.toml --tokenizer vast.json",
    ];
    desk.refuses(&commands.map(|args| (args, "is larger than the limit of 64 MiB")));
    desk.refuses(&[("import vast.json --output r.json", "vast.json: is larger than the limit of 1024 MiB")]);
}

#[test]
fn results_past_a_limit_are_refused() {
    let desk = Desk::with_fixtures();
    let sound = desk.read("run.json");
    desk.write("deep.json", sound.replacen("\"plan\": {", &format!("\"plan\": {{\"a\": {}", "[".repeat(MIB)), 1));
    desk.write("figure.json", sound.replace("\"metrics\": {", "\"metrics\": {\"vast\": 1e100,"));
    desk.make_endless("run.raw/run-001.jsonl");
    desk.make_endless("eval.raw/replies.jsonl");
    std::fs::create_dir(desk.path("history")).unwrap();
    (0..=10_000).for_each(|number| symlink("../eval.json", desk.path(&format!("history/{number}.json"))).unwrap());
    desk.refuses(&[
        ("noise deep.json", "deep.json: is not a result"),
        ("noise figure.json", "exceeds the limit of 1e100"),
        ("export run.json --requests --format csv", "run-001.jsonl: line 1 is longer than the limit of 256 MiB"),
        ("eval --rescore eval.json", "replies.jsonl: line 1 is longer than the limit of 256 MiB"),
        ("report history", "limit of 10000 files"),
    ]);
}

#[test]
fn tables_past_a_limit_are_refused() {
    let desk = Desk::new();
    desk.write("columns.csv", format!("ttft_ms,{}\n1,1\n", list(2000)));
    desk.write("one-row.csv", format!("a,b,c\n{}", "1,".repeat(30 * MIB)));
    desk.write("cells.csv", format!("a,b,c,d\n{}", "1,1,1,1\n".repeat(500_000)));
    desk.write("value.csv", "ttft_ms,e2e_ms\n1,1\n1e100,1\n");
    desk.refuses(&[
        ("noise columns.csv", "line 1: the table exceeds the limit of 2,000 columns"),
        ("noise one-row.csv", "line 2: the table exceeds the limit of 2,000 columns"),
        ("noise cells.csv", "line 500001: the table exceeds the limit of 2,000 columns or 2,000,000 cells"),
        ("noise value.csv", "exceeds the limit of 1e100"),
    ]);
}

#[test]
fn corpora_past_a_limit_are_refused() {
    let (desk, long) = (Desk::new(), "a".repeat(MIB));
    desk.write_vast("line.txt", &format!("One.\n{long}"));
    desk.write_vast("row.json", &format!("[\"One.\",\n\"{long}"));
    desk.write_vast("row.csv", &format!("prompt,max_tokens\n\"{long}"));
    desk.write("wide.csv", format!("prompt,max_tokens\nOne.,1\n{}", ",".repeat(60 * MIB)));
    desk.write("deep.jsonl", format!("{{\"prompt\": \"One.\"}}\n{{\"messages\": {}\n", "[".repeat(MIB)));
    let turn = [json!({ "role": "user", "content": "a" }), json!({ "role": "assistant", "content": "b" })];
    desk.write(
        "turns.jsonl",
        json!({ "conversations": turn.iter().cycle().take(2002).collect::<Vec<_>>() }).to_string(),
    );
    desk.write("tokens.csv", "prompt_tokens,output_tokens\n100000001,1\n");
    desk.write("models.csv", format!("prompt_tokens,model\n{}", numbered(65_537, |n| format!("1,m{n}\n"))));
    desk.refuses(&[
        ("corpus stats line.txt", "line 2: a row exceeds the limit of 64 MiB"),
        ("corpus stats row.json", "line 2: a row exceeds the limit of 64 MiB"),
        ("corpus stats row.csv", "line 2: a row exceeds the limit of 64 MiB"),
        ("corpus stats wide.csv", "line 3: exceeds the limit of 2,000 columns"),
        ("corpus stats deep.jsonl", "line 2: is nested past the limit of 128 levels"),
        ("corpus stats turns.jsonl", "exceeds the limit of 1,000 turns"),
        ("corpus stats tokens.csv", "exceeds the limit of 100,000,000 tokens"),
        ("corpus stats models.csv", "limit of 65,536 models"),
    ]);
}

#[test]
fn a_file_of_the_hub_past_the_limit_is_not_fetched() {
    let (desk, hub) =
        (Desk::new(), Mock::raw(|_, out| out.raw("HTTP/1.1 200 OK\r\ncontent-length: 68719476737\r\n\r\n").close()));
    let mut command = desk.command_after(CAP, "corpus stats hf://datasets/org/set/vast.jsonl");
    command.env_remove("HF_HUB_OFFLINE").env("HF_ENDPOINT", hub.url()).env("HF_HOME", desk.path("hub"));
    Ran::from(command.output().unwrap()).assert_refused(2, "larger than the limit of 64 GiB");
}

#[test]
fn questions_past_a_limit_are_refused() {
    let (desk, mock) = (Desk::new(), healthy());
    let url = mock.url();
    desk.write_vast("vast.csv", "question,answer\n");
    desk.write("rows.csv", format!("question,answer\n{}", "a,1\n".repeat(1_000_001)));
    desk.write("choices.jsonl", json!({ "question": "a", "answer": "A", "choices": vec!["b"; 27] }).to_string());
    desk.refuses(&[
        (&format!("eval --url {url} --data vast.csv"), "vast.csv: is larger than the limit of 256 MiB"),
        (&format!("eval --url {url} --data rows.csv"), "rows.csv: exceeds the limit of 1,000,000 rows"),
        (&format!("eval --url {url} --data choices.jsonl"), "over 26 choices"),
    ]);
}

#[test]
fn studies_past_a_limit_are_refused() {
    let desk = Desk::new();
    let axes = ["a", "b", "c", "d"].map(|axis| format!("{axis} = [{}]\n", list(1000))).concat();
    desk.write("arms.toml", format!("[matrix]\n{axes}command = 'serve {{a}} {{b}} {{c}} {{d}} {{port}}'"));
    desk.write("loads.toml", ARM.to_string() + &numbered(101, |n| format!("[load.l{n}]\nrate = {n}\n")));
    desk.write("stages.toml", ARM.to_string() + &numbered(101, |n| format!("[stage.s{n}]\nrepeats = 1\n")));
    desk.write(
        "runs.toml",
        format!("repeats = 10000\n{ARM}{}", numbered(11, |n| format!("[load.l{n}]\nrate = {n}\n"))),
    );
    desk.write("deep.toml", format!("repeats = {}", "[".repeat(MIB)));
    desk.refuses(&[
        ("experiment arms.toml --dry-run", "at most 1000 arms"),
        ("experiment loads.toml --dry-run", "at most 100 of these"),
        ("experiment stages.toml --dry-run", "at most 100 of these"),
        ("experiment runs.toml --dry-run", "1 to 100,000 runs"),
        ("experiment deep.toml --dry-run", "line 1"),
    ]);
    desk.write("hook.toml", format!("setup = '''printf 'A=%65536s' x > $TAILMARK_OUTPUT'''\n{ARM}"));
    let ran = desk.capped("experiment hook.toml --output r.json");
    assert!(ran.code != 0 && (ran.out.clone() + &ran.err).contains("over 64 KiB"), "{}", ran.err);
}

#[test]
fn a_fit_takes_no_more_loads_than_its_limit() {
    let desk = Desk::new();
    let sweep =
        format!("sweep --sim --warmup 0 --requests 8 --repeat 1 --output-tokens 4 --prompt-tokens {}", list(65));
    desk.tailmark(&format!("{sweep} --concurrency 1 --output sweep.json"));
    desk.refuses(&[("sim fit sweep.json", "up to 64 loads")]);
}

#[test]
fn the_served_simulator_refuses_a_body_past_its_limit() {
    let desk = Desk::new();
    let mut server = desk.command_after(CAP, "sim serve --port 0").spawn().unwrap();
    let line = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let ask = || {
        let mut socket = TcpStream::connect(line.rsplit("://").next().unwrap())?;
        let head = "POST /v1/completions HTTP/1.1\r\nconnection: close";
        write!(socket, "{head}\r\ncontent-length: {}\r\n\r\n", 128 * MIB + 1)?;
        socket.write_all(&vec![b' '; 128 * MIB + 1])?;
        std::io::read_to_string(socket.take(MIB as u64))
    };
    let answer = ask();
    server.kill().and_then(|()| server.wait()).unwrap();
    assert!(
        answer.as_ref().is_ok_and(|it| it.starts_with("HTTP/1.1 400") && it.contains("over 128 MiB")),
        "{answer:?}"
    );
}
