use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use tailmark_record::redact;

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
fn text_that_nests_without_end_is_hidden() {
    assert!(redact::command(&"a=".repeat(100_000)).text.ends_with("a=[secret]"));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_text_around_a_secret_brings_it_back(before in SHELL_TEXT, after in SHELL_TEXT) {
        let command = redact::command(&format!("serve --api-key S3CR3T {after}")).text;
        let line = redact::hide(&format!("{before}S3CR3T{after}"), &["S3CR3T".into()]);
        prop_assert!(!command.contains("S3CR3T") && !line.contains("S3CR3T"), "{} {}", command, line);
    }
}
