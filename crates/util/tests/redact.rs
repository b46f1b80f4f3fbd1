use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;
use tailmark_util::redact;

const SHELL_TEXT: &str = "([-'\"\\\\ \n;=:@?/${}aHé]|key|://){0,24}";

#[test]
fn a_command_loses_its_secrets_and_nothing_else() {
    let cases = [
        ("vllm serve m --api-key S3CR3T --port 1", "vllm serve m --api-key [secret] --port 1"),
        ("vllm --api-key S3CR3T S3CR3T2 -tp 2", "vllm --api-key [secret] [secret] -tp 2"),
        ("x --hf-token=S3CR3T; y", "x --hf-token=[secret]; y"),
        ("x --api-key \\\n  'a S3CR3T' -c 1", "x --api-key \\\n  '[secret]' -c 1"),
        (
            "docker run -e HF_TOKEN=S3CR3T -e 'DB_PASSWORD=a S3CR3T' i",
            "docker run -e HF_TOKEN=[secret] -e 'DB_PASSWORD=[secret]' i",
        ),
        ("docker run --env=KEY_2=S3CR3T i", "docker run --env=KEY_2=[secret] i"),
        (
            "ssh h 'HF_TOKEN=S3CR3T vllm --api-key \"S3CR3T\" -q x'",
            r"ssh h 'HF_TOKEN=[secret] vllm --api-key '\''[secret]'\'' -q x'",
        ),
        ("t --arm 'a=HF_TOKEN=S3CR3T vllm -q x'", "t --arm 'a=HF_TOKEN=[secret] vllm -q x'"),
        ("curl -H 'Authorization: Bearer S3CR3T' -HX-Any:S3CR3T", "curl -H 'Authorization:[secret]' -HX-Any:[secret]"),
        ("t --header=X-Any=S3CR3T", "t --header=X-Any=[secret]"),
        (
            "curl -u me:S3CR3T 'https://me:S3CR3T@h/v1?code=S3CR3T&a=1'",
            "curl -u [secret] 'https://[secret]@h/v1?[secret]'",
        ),
        ("t --url me:S3CR3T@h:8000?S3CR3T", "t --url [secret]@h:8000?[secret]"),
        (r#"t --extra-body '{"n": 1, "apiKey": "a'\''S3CR3T"}'"#, r#"t --extra-body '{"n": 1, "apiKey": "[secret]"}'"#),
        ("helm i --set a=1,hf.token=S3CR3T,b=2", "helm i --set a=1,hf.token=[secret],b=2"),
        ("sshpass -p S3CR3T ssh -p 22 h", "sshpass -p [secret] ssh -p 22 h"),
        ("x --odd hf_S3CR3TS3CR3TS3CR3TS3CR3T sk-S3CR3TS3CR3TS3CR3T", "x --odd [secret] [secret]"),
    ];
    for (command, clean) in cases {
        let found = redact::command(command);
        assert_eq!(found.text, clean);
        assert!(found.secrets.iter().any(|secret| secret.contains("S3CR3T")), "{command}");
        assert_eq!(redact::command(clean).text, clean);
    }
}

#[test]
fn settings_that_only_sound_secret_stay() {
    let commands = [
        "vllm serve Qwen/Qwen3-32B --max-num-batched-tokens 512 --tokenizer x --eos-token '</s>' --task-sk-a-very-long-name",
        "t --api-key-env KEY --ssl-keyfile k.pem --api-key-file f --use-auth-token --port 1 --api-key $KEY",
        "docker -H tcp://h run --user 1000:1000 -p 1:2 -e HF_TOKEN -e HF_TOKEN=${HF_TOKEN} vllm:v1@sha256:ab",
        "HF_HUB_DISABLE_IMPLICIT_TOKEN=1 ssh me@h \"run --config '{\\\"max_tokens\\\": 3}'\" > 'a b' 2>&1",
    ];
    for command in commands {
        let found = redact::command(command);
        assert_eq!((found.text.as_str(), found.secrets.len()), (command, 0));
    }
}

#[test]
fn urls_variables_and_logs_lose_theirs() {
    let url = redact::url("https://me:p@ssw0rd@h:1/v1?key=abcd&v=1");
    assert_eq!(url.text, "https://[secret]@h:1/v1?[secret]");
    assert_eq!(redact::hide("bad key abcd for me, p@ssw0rd", &url.secrets), "bad key [secret] for me, [secret]");
    let values = [("VLLM_API_KEY", "abcd"), ("HF_ENDPOINT", "http://a:b@h"), ("OMP_NUM_THREADS", "8")];
    assert_eq!(values.map(|(name, value)| redact::variable(name, value).text), ["[secret]", "http://[secret]@h", "8"]);
    let line = "args: {'api_key': ['abcd', 'efgh'], 'port': 1} Args(a=1, api_key='ijkl', hf_token=None)";
    assert_eq!(
        redact::hide(line, &[]),
        "args: {'api_key': ['[secret]'], 'port': 1} Args(a=1, api_key='[secret]', hf_token=None)"
    );
}

#[test]
fn a_servers_own_secrets_are_known_by_their_shape() {
    let cases = [
        ("Incorrect API key provided: sk-proj-abcdEFGH1234ijkl.", "Incorrect API key provided: [secret]"),
        ("upstream refused Bearer abc.DEF-123", "upstream refused Bearer [secret]"),
        ("INFO: api_key=s3cr3t99 port=1", "INFO: api_key=[secret] port=1"),
        ("+ export HF_TOKEN=abcd", "+ export HF_TOKEN=[secret]"),
        ("argv: serve --api-key s3cr3t99 -q", "argv: serve --api-key [secret] -q"),
        ("x-api-key: s3cr3t99", "x-api-key: [secret]"),
        (r#"got {\"password\": \"open\"}"#, r#"got {\"password\": \"[secret]\"}"#),
        ("\x1b[32mhf_abcdefghijklmnopqrstuv\x1b[0m", "\x1b[32m[secret]\x1b[0m"),
        ("GET /v1?v=1&key=abcd from redis://:pw@h", "GET /v1?v=1&key=[secret] from redis://[secret]@h"),
    ];
    for (text, clean) in cases {
        assert_eq!([redact::hide(text, &[]), redact::hide(clean, &[])], [clean; 2]);
    }
}

#[test]
fn ordinary_text_is_not_damaged() {
    let texts = [
        "Bearer authentication is required; Basic arithmetic; the bearer instrument. Invalid API key: unauthorized",
        "attn(query, key=key, value=value), sorted(x, key=len), Client(api_key=self.api_key), {'key': 'name'}",
        "print_info: EOS token = 2 '<|im_end|>', llama.attention.key_length u32 = 64, 12.5 ms per token, token: 1234ms",
        "\"GET /server_info?config_format=json HTTP/1.1\" 200; max_tokens=16384 is too large; and/or?yes",
        "missing key model.layers.0.self_attn.k_proj.weight, usage: [--api-key API_KEY] --hf-token is needed",
    ];
    for text in texts {
        assert_eq!(redact::hide(text, &[]), text);
    }
    redact::remember(["chat", "tailmark", "12345678", "abc123"]);
    let own = "tailmark/1 chat 0.12345678 sha256 9abc123f org/sk-llama-3-8b-instruct http://h:8000,me@h";
    assert_eq!(redact::outgoing(own), own);
}

#[test]
fn a_document_loses_its_secrets_and_keeps_its_graded_answers() {
    redact::remember(["p\"w-K3PT"]);
    let document = |secret: &str, url: &str| json!({ "n": 0.1, "a": [{ secret: url }], "items": ["redis://me:pw@h"] });
    let text = redact::json(&document("p\"w-K3PT", "at https://me:pw@h")).unwrap();
    assert_eq!(text, format!("{:#}", document("[secret]", "at https://[secret]@h")));
}

#[test]
fn a_body_loses_its_nested_credentials_and_keeps_its_schema() {
    let body = |secret: &str, login: &str| {
        json!({
            "api_base": format!("https://{login}@h/v1"),
            "provider": { "credentials": { "user": secret, "more": [secret] }, "extra_headers": { "X-Any": secret } },
            "schema": { "properties": { "key": { "type": "string" } } },
            "stop": ["Question:"],
        })
    };
    let (mut given, clean) = (body("S3CR3T", "me:S3CR3T"), body("[secret]", "[secret]"));
    let command = redact::arguments(["t", "--extra-body", &given.to_string()]).text;
    assert_eq!(command, format!("t --extra-body '{clean}'"));
    assert!(tailmark_util::redact::take_secrets(given.as_object_mut().unwrap()).contains(&"S3CR3T".into()));
    assert_eq!(given, clean);
}

#[test]
fn numbers_short_names_and_logins_with_a_slash_are_secrets_too() {
    let kept = json!({ "max_token": 4096, "num_pass": 2, "repo": "https://h:8443/org/model@main", "PWD": "/srv" });
    let secrets =
        json!({ "client_secret": 123456789, "pwd": "a1b2c3", "bearer": "d4e5f6", "url": "https://bob:p/a55wd@h/x" });
    let mut body = json!({ "kept": kept, "secrets": secrets });
    tailmark_util::redact::take_secrets(body.as_object_mut().unwrap());
    let hidden =
        json!({ "client_secret": "[secret]", "pwd": "[secret]", "bearer": "[secret]", "url": "https://[secret]@h/x" });
    assert_eq!(body, json!({ "kept": kept, "secrets": hidden }));
}

/// The ways in which servers escape a character.
const ESCAPES: [fn(char) -> String; 8] = [
    |c| c.into(),
    |c| c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect(),
    |c| c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\\\u{unit:04X}")).collect(),
    |c| c.escape_default().collect(),
    |c| c.to_string().bytes().map(|byte| format!("%{byte:02X}")).collect(),
    |c| c.to_string().as_bytes().escape_ascii().to_string(),
    |c| if u32::from(c) < 256 { format!("\\x{:02x}", u32::from(c)) } else { format!("\\U{:08x}", u32::from(c)) },
    |c| format!("&#{};", u32::from(c)),
];

fn escaped(text: &str, way: usize) -> String {
    text.chars().map(|c| if c.is_ascii_alphanumeric() { c.into() } else { ESCAPES[way](c) }).collect()
}

#[test]
fn a_word_that_a_message_shares_with_the_prompt_stays() {
    let message = "this model's maximum context length is 4096 tokens";
    assert_eq!(redact::without_prompt(message, "What is the maximum speed, in this context?"), message);
}

#[test]
fn text_that_nests_without_end_is_hidden() {
    assert!(redact::command(&"a=".repeat(100_000)).text.ends_with("a=[secret]"));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn an_echo_is_hidden_however_it_is_escaped(text in "([xyzé病😀]{1,3}[ \n\t\"'<&/]){12,20}z", way in 0..ESCAPES.len()) {
        let message = format!("cannot parse ({}) at 7", escaped(&text, way));
        let prompt = json!(format!("{0} {text} {0}", "filler ".repeat(6000))).to_string();
        prop_assert_eq!(redact::without_prompt(&message, &prompt), "cannot parse ([prompt]) at 7");
        prop_assert_eq!(redact::hide(&message, &[text]), "cannot parse ([secret]) at 7");
    }

    #[test]
    fn no_text_around_a_secret_brings_it_back(before in SHELL_TEXT, after in SHELL_TEXT) {
        let command = redact::command(&format!("serve --api-key S3CR3T {after}")).text;
        let line = redact::hide(&format!("{before}S3CR3T{after}"), &["S3CR3T".into()]);
        prop_assert!(!command.contains("S3CR3T") && !line.contains("S3CR3T"), "{} {}", command, line);
    }
}
