use super::*;

const DIGEST: &str = "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";

/// With a made-up nvidia-smi and docker first on its PATH, and `far`, which passes a command on as ssh does.
fn with_fakes(desk: &Desk, args: &str) -> Command {
    let prelude = format!(
        r#"mkdir -p bin; PATH=$PWD/bin:/usr/bin:/bin; export PATH
        echo 'echo "driver_version, memory.total [MiB], memory.used [MiB], name"; echo "570.1, 1024 MiB, 0 MiB, ${{GPU:-Near}}"' > bin/nvidia-smi
        echo 'echo a/b@{DIGEST}' > bin/docker
        echo 'GPU=Far exec sh -c "$*"' > bin/far
        chmod +x bin/*"#
    );
    desk.command_after(&prelude, args)
}

fn capture(desk: &Desk, flags: &str) -> Ran {
    with_fakes(desk, &format!("env capture {flags}")).output().unwrap().into()
}

#[test]
fn a_capture_generates_nothing_and_holds_no_secret() {
    let (mock, desk) = (healthy(), Desk::new());
    desk.write("c.jsonl", "abc");
    let url = mock.url().replace("//", "//me:s3cr3t@") + "?key=s3cr3t";
    let flags = format!(
        "env capture --url {url} -H X-Any:s3cr3t --note rack=7 --note token=s3cr3t --corpus c.jsonl --image a/b -o e.json"
    );
    let mut command = with_fakes(&desk, &flags);
    let ran: Ran =
        command.envs([("VLLM_API_KEY", "s3cr3t"), ("OMP_NUM_THREADS", "3"), ("OTHER", "x")]).output().unwrap().into();
    assert!(ran.code == 0 && ran.out.contains("1 × Near") && ran.out.contains("rack=7"), "{}{}", ran.out, ran.err);
    assert!(![ran.out, ran.err, desk.read("e.json")].concat().contains("s3cr3t"));
    assert!(mock.requests().iter().all(|request| request.method == "GET"));
    let saved: Value = serde_json::from_str(&desk.read("e.json")).unwrap();
    assert_eq!(saved["variables"], json!({ "OMP_NUM_THREADS": "3", "VLLM_API_KEY": "[secret]" }));
    assert_eq!(saved["corpus"]["sha256"], "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    let deployment = &saved["deployment"];
    assert!(
        deployment["model"] == "mock" && deployment["image"]["digest"] == DIGEST && deployment["command"].is_null()
    );
    assert!(deployment["machine"] == saved["client"] && saved["client"]["driver"] == "570.1");
    assert!(saved["command"].as_str().unwrap().starts_with("tailmark env capture --url"));
}

#[test]
fn the_servers_machine_is_recorded_only_when_it_is_known() {
    let (proxy, desk) = (healthy(), Desk::new());
    let remote = |flags: &str| {
        let mut command =
            with_fakes(&desk, &format!("env capture --json --image a/b --url http://llm.invalid {flags}"));
        Ran::from(command.env("http_proxy", proxy.url()).output().unwrap()).json()
    };
    let unknown = remote("");
    assert!(unknown["deployment"]["machine"].is_null() && unknown["deployment"]["image"]["digest"].is_null());
    let asked = remote("--on far");
    let gpu = |machine: &Value| machine["gpus"][0]["name"].clone();
    assert_eq!([gpu(&asked["client"]), gpu(&asked["deployment"]["machine"])], ["Near", "Far"]);
    assert_eq!(asked["deployment"]["image"]["digest"], DIGEST);
}

#[test]
#[cfg(target_os = "linux")]
fn a_tunnel_on_loopback_is_not_taken_for_the_server() {
    let (desk, port) = (Desk::new(), tailmark_host::process::free_port().unwrap());
    std::os::unix::fs::symlink(BINARY, desk.path("kubectl")).unwrap();
    let mut tunnel = Command::new(desk.path("kubectl"));
    let mut tunnel = tunnel
        .args(["sim", "serve", "--port", &port.to_string()])
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until(|| std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
    let ran = capture(&desk, &format!("--json --url 127.0.0.1:{port}"));
    tunnel.kill().and_then(|()| tunnel.wait()).unwrap();
    assert!(ran.json()["server"]["engine"] == "simulator" && ran.json()["deployment"]["machine"].is_null());
}

#[test]
fn bad_input_to_a_capture_is_named() {
    let desk = Desk::new();
    let cases = [
        ("--note s3cr3t", "KEY=VALUE"),
        ("--note a=1 --note a=2", "twice"),
        ("--corpus absent", "absent"),
        ("--corpus bin", "plain file"),
        ("--on no-such-program", "not found"),
        ("--output /dev/null/e.json", "can't be written"),
    ];
    for (flags, words) in cases {
        let ran = capture(&desk, flags);
        ran.assert_refused(2, words);
        assert!(!ran.err.contains("s3cr3t"));
    }
    capture(&desk, &format!("--url {}", healthy().url())).assert_refused(4, "check --url");
}

#[test]
fn compare_names_a_note_and_reads_a_result_that_has_none_of_this() {
    let desk = Desk::new();
    for name in ["a", "b"] {
        desk.tailmark(&format!("run --sim --requests 20 --warmup 0 --note kernel={name} -o {name}.json"));
    }
    let comparison = desk.tailmark("compare a.json b.json --json").json();
    assert!(
        comparison["changes"].as_array().unwrap().len() == 1 && comparison["changes"][0]["setting"] == "note.kernel"
    );
    let mut old: Value = serde_json::from_str(&desk.read("a.json")).unwrap();
    let is_old =
        |name: &String| !["command", "notes", "variables", "deployment", "memory_bytes", "gpus"].contains(&&**name);
    old["environment"]["client"].as_object_mut().unwrap().retain(|name, _| is_old(name));
    old["environment"].as_object_mut().unwrap().retain(|name, _| is_old(name));
    desk.write("old.json", old.to_string());
    let ran = desk.tailmark("compare old.json b.json");
    assert!(
        ran.out.contains("note.kernel (none) → b") && !ran.err.contains("not measured alike"),
        "{}{}",
        ran.out,
        ran.err
    );
}
