use tailmark::spec::Setting;

use super::*;

/// What a file gives to a command line, which must then parse, and whether it may do so unasked.
fn merged(text: &str, args: &str) -> (String, Vec<String>, Result<(), String>) {
    let (cli, all) = (crate::cli::command(), crate::cli::subcommands());
    let words: Vec<OsString> = ["tailmark"].into_iter().chain(args.split(' ')).map(Into::into).collect();
    let matches = cli.clone().ignore_errors(true).try_get_matches_from(&words).unwrap();
    let (command, matches) = asked(&all, &matches).unwrap();
    let file = parse_file(text, Path::new(""), &all).unwrap();
    let Merged { taken, left_out, distrust } =
        file.merge((command.name, command.keys), &flags::given(command.keys, matches));
    cli.try_get_matches_from(spelled_out(&words, command.name.split('.').count(), &taken)).unwrap();
    let trust = distrust.map_or(Ok(()), |problem| Err(problem.message));
    (taken.words().join(" "), left_out, trust)
}

#[test]
fn a_flag_replaces_what_it_conflicts_with() {
    let cases = [
        ("concurrency = 4", "run --sim --rate 2"),
        ("rate = 4\narrivals = 'constant'", "run --sim --concurrency 2"),
        ("url = 'http://a'\nmetrics_url = 'http://a'", "run --sim"),
        ("sim = 'default'\nset = { max_num_seqs = 4 }", "run --url http://a"),
        ("duration = '5s'", "run --sim --requests 9"),
        ("requests = 9", "run --sim --rate 1..5"),
        ("prompt_tokens = 9\nturns = 3", "run --sim --workload rag"),
        ("corpus = 'rows.jsonl'\nreplay = true\nspeed = 2\nmax_turns = 1", "run --sim --prompt-tokens 9"),
        ("[capacity]\nmax_rate = 9\nconfirm_repeats = 2", "capacity --sim --slo ttft_p99:1s --by concurrency --quick"),
    ];
    for (text, args) in cases {
        assert_eq!(merged(text, args).0, "", "{text}");
    }
}

#[test]
fn a_shared_key_reaches_only_the_commands_to_which_it_means_the_same() {
    let text = "url = 'http://a'\nconcurrency = 4\noutput_tokens = 5\nseed = 1\n[eval]\ntask = 'retrieval'";
    let cases = [
        ("sweep", "--url=http://a --output-tokens=5 --seed=1"),
        ("doctor", "--url=http://a --concurrency=4 --output-tokens=5"),
        ("eval", "--url=http://a --task=retrieval"),
        ("drift", "--url=http://a"),
        ("env capture", "--url=http://a"),
        ("experiment --arm a=http://a", "--concurrency=4 --output-tokens=5 --seed=1"),
        ("corpus export rows.jsonl", ""),
    ];
    for (args, taken) in cases {
        assert_eq!(merged(text, args).0, taken, "{args}");
    }
}

#[test]
fn a_file_that_was_only_found_steers_no_key_to_another_machine() {
    let steering = [
        ("url = 'http://far'\napi_key_env = 'KEY'", "run"),
        ("url = 'http://far'", "run --api-key-env KEY"),
        ("url = 'http://far'", "eval --header X-Key:made-up"),
        ("url = 'https://api.openai.com'", "run"),
        ("api_key_env = 'KEY'", "env capture --url http://far"),
        ("api_key_env = 'KEY'", "experiment --arm a=http://far"),
        ("insecure = true", "run --url https://far --api-key made-up"),
        ("ca_file = 'own.pem'", "run --url https://me:made-up@far"),
    ];
    for (text, args) in steering {
        assert!(merged(text, args).2.is_err_and(|why| why.contains("which API key")), "{text}");
    }
    let harmless = [
        ("url = 'http://localhost'\napi_key_env = 'KEY'", "run"),
        ("url = 'http://far'\napi_key = 'its-own'", "run"),
        ("url = 'http://far'\napi_key_env = 'KEY'", "run --sim"),
        ("rate = 2", "run --url http://far --api-key-env KEY"),
    ];
    for (text, args) in harmless {
        assert_eq!(merged(text, args).2, Ok(()), "{text}");
    }
}

#[test]
fn a_files_key_goes_only_to_its_own_host() {
    let text = "url = 'http://far'\napi_key_env = 'KEY'";
    let (taken, left_out, _) = merged(text, "run --url http://other");
    assert_eq!((&*taken, &left_out[..]), ("", &["api_key_env, which is for the file's own url".to_string()][..]));
    assert_eq!(merged(text, "experiment --arm a=http://far --arm b=http://other").0, "");
    assert_eq!(merged(text, "run --url http://far:81").0, "--api-key-env=KEY");
}

#[test]
fn a_files_telemetry_is_not_taken_for_another_servers() {
    let text = "url = 'http://far'\nmetrics_url = 'http://far:9'\ndcgm_url = 'http://far:9400'";
    assert_eq!(merged(text, "run --url http://far/").0, "--metrics-url=http://far:9 --dcgm-url=http://far:9400");
    assert_eq!(merged(text, "run --url http://far:81").0, "--dcgm-url=http://far:9400");
    assert_eq!(merged(text, "run --url http://other").1.len(), 2);
}

#[test]
fn only_the_flag_that_names_the_file_is_dropped() {
    let words = |text: &str| text.split(' ').map(OsString::from).collect::<Vec<_>>();
    let taken = Settings(vec![Setting::new("block-size", "8", 1)]);
    for config in ["--config a.toml", "--config=a.toml"] {
        assert_eq!(
            spelled_out(&words(&format!("tailmark corpus {config} stats -- --config")), 2, &taken),
            words("tailmark corpus stats --block-size=8 --no-config -- --config")
        );
    }
}
