//! What must reach no result, record, log, report, export or terminal. Every secret here holds `s3cr3t`.

use std::path::Path;

use super::*;

/// The text of every file under `folder` that tailmark wrote.
fn written(folder: &Path) -> String {
    let text = |path: PathBuf| match path.extension() {
        _ if path.is_dir() => written(&path),
        Some(ending) if ending == "in" || ending == "toml" => String::new(),
        _ => String::from_utf8_lossy(&std::fs::read(path).unwrap()).into(),
    };
    std::fs::read_dir(folder).unwrap().map(|entry| text(entry.unwrap().path())).collect()
}

#[track_caller]
fn assert_hidden(desk: &Desk, ran: &Ran, secret: &str) {
    for command in ["report r.json -o page.html", "report r.json -o page.md", "export r.json -o runs.csv"] {
        let ran = desk.tailmark(command);
        assert_eq!(ran.code, 0, "{command}: {}", ran.err);
    }
    let all = written(desk.0.path()) + &ran.out + &ran.err;
    assert_eq!(all.lines().find(|line| line.contains(secret)), None);
}

#[test]
fn a_servers_error_and_a_requests_body_leak_no_credential() {
    let mock = Mock::start(|request, out| {
        let cookie = request.headers["cookie"].split(['=', ';']).nth(1).unwrap();
        let user = &request.body["auth"]["user"];
        let own = "our key sk-proj-s3cr3ts3cr3ts3cr3t and Bearer s3cr3t-of-ours were refused";
        out.json(500, &json!({ "error": { "message": format!("{own}; no session {cookie} for {user}") } }));
    });
    let desk = Desk::new();
    let body = r#"{"api_base":"https://me:s3cr3t@h/v1","auth":{"user":"s3cr3t/user"}}"#;
    let ran = desk.once(&mock.url(), &format!("--requests 2 -H Cookie:sid=cs3cr3t;theme=dark --extra-body {body}"));
    assert_eq!(mock.load()[0].body["api_base"], "https://me:s3cr3t@h/v1");
    assert_eq!(
        desk.result()["runs"][0]["errors"][0]["message"].as_str().unwrap().trim_start_matches("HTTP 500: "),
        "our key [secret] and Bearer [secret] were refused; no session [secret] for \"[secret]\""
    );
    assert_hidden(&desk, &ran, "s3cr3t");
}

#[test]
fn a_prompt_that_comes_back_escaped_is_hidden() {
    let mock = Mock::start(|request, out| {
        let echo = request.prompt().replace(' ', "%20").replace('ü', "\\u00fc").replace('\n', "\\n");
        out.json(400, &json!({ "error": format!("bad input: {echo}") }));
    });
    let desk = Desk::new();
    desk.write("chat.in", json!({ "prompt": "Jürgen Müller\nhas s3cr3t flü", "output_tokens": 4 }).to_string());
    let ran = desk.once(&mock.url(), "--requests 1 --corpus chat.in");
    assert!(desk.read("r.raw/run-001.jsonl").contains("bad input: [prompt]\""), "{}", ran.err);
    assert_hidden(&desk, &ran, "s3cr3t");
}

#[test]
fn values_of_hooks_and_of_the_matrix_arrive_whole_and_secret_ones_are_not_recorded() {
    let desk = Desk::new();
    let serve = r#"printf '%s\n' "$@" >> seen.in; echo "$@"; echo own key hf_s3cr3ts3cr3ts3cr3ts3cr3t"#;
    desk.write("serve.in", format!("{serve}\nexec {BINARY} sim serve --port $1"));
    desk.write("values.in", "password=s3cr3t\nv=a $(touch RAN) 'b' \"c\"\n");
    let experiment = r#"
        repeats = 1
        discard_first_boot = false
        setup = 'cat values.in; cut -d= -f2 values.in; cat values.in >> $TAILMARK_OUTPUT'
        teardown = 'echo {password}; printf %s "{v}" > released.in'
        run = { warmup = 0, requests = 2, prompt_tokens = 32, output_tokens = 4 }
        matrix = { k = ['s3cr3t-a', 's3cr3t-b'], config = ['{"method": "ngram", "x": "{port}"}'] }
        [[arm]]
        name = 'A'
        command = "sh serve.in {port} --api-key {k} --login {password} {config} {v} \"{v}\" '{v}'"
    "#;
    desk.write("r.toml", experiment);
    let mut command = desk.command("experiment r.toml");
    let ran = Ran::from(command.env("PATH", std::env::var_os("PATH").unwrap()).output().unwrap());
    let (value, config) = ("a $(touch RAN) 'b' \"c\"", r#"{"method": "ngram", "x": "{port}"}"#);
    let arguments = format!("--api-key\ns3cr3t-b\n--login\ns3cr3t\n{config}\n{value}\n{value}\n{value}\n");
    assert!(desk.read("seen.in").contains(&arguments), "{}{}", desk.read("seen.in"), ran.err);
    assert!(desk.read("released.in") == value && !desk.path("RAN").exists());
    assert_eq!(desk.result()["arms"][1]["name"], format!("A,k=#2,config={config}"));
    assert_hidden(&desk, &ran, "s3cr3t");
}
