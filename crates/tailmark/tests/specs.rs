//! A spec in Rust, in TOML and as flags.

use tailmark::Error;
use tailmark::spec::{Load, RunSpec, Settings, Spec, TargetSpec};

/// With every type of value that `run` takes.
const FULL: [&str; 5] = [
    "--url=http://a --url=http://b --model=base=3 --model=lora --api=completions --timeout=1500ms --http2 \
     --ca-file=ca.pem --gpu-ids=0,1 --rate=0.5,500 --arrivals=gamma:2 --duration=1m1s --warmup=20 --cache=warm",
    "--sim=default --set=max_num_seqs=4 --workload=chat --prompt-tokens=300..500 --think-time=1s..5s \
     --history=recorded --images=2 --image-size=64x32 --concurrency=1..64 --warmup=2s --hang-up=10%",
    "--sim=default --corpus=rows.csv --since=7d --window=10m..20m --scale=1/32 --column=prompt=question \
     --time-unit=ms --date-order=dmy --corpus-format=csv --replay --speed=2",
    "--sim=default --mix=70:200/100,30:1000/300 --slo=ttft_p99:2s,tpot_p99:50ms --until=ttft_p95:5% \
     --fail-on-regression=ttft_p95:7%,throughput:-10%,errors:0,error_rate:1%,accuracy:-1.5 --on-inconclusive=fail",
    "--url=http://a --shard=auto/4 --start-at=2026-03-01T14:30:00Z --note=rack=b12 --output=r.json",
];

fn of_flags(flags: &str) -> RunSpec {
    let words: Vec<_> = flags.split_whitespace().map(String::from).collect();
    RunSpec::from_settings(&Settings::of_words(&words, 1, RunSpec::keys()).unwrap()).unwrap()
}

#[test]
fn a_spec_comes_back_from_toml_and_from_json() {
    for flags in FULL {
        let spec = of_flags(flags);
        let text = toml::to_string(&spec).unwrap();
        for word in flags.split_whitespace() {
            let key = word[2..].split('=').next().unwrap().replace('-', "_");
            assert!(text.lines().any(|line| line.starts_with(&format!("{key} = "))), "{key} is not in {text}");
        }
        let of_json: RunSpec = serde_json::from_value(serde_json::json!(spec)).unwrap();
        for again in [toml::from_str(&text).unwrap(), of_json] {
            assert_eq!(format!("{again:?}"), format!("{spec:?}"));
            assert_eq!(again.load.plan().unwrap(), spec.load.plan().unwrap());
            assert_eq!(again.judging.verdict.fail_on_regression, spec.judging.verdict.fail_on_regression);
        }
    }
}

#[test]
fn rust_toml_and_flags_give_the_same_spec() {
    let built = RunSpec::new(TargetSpec::url("http://localhost:8000").unwrap()).load(Load::Concurrency(8)).repeats(5);
    let read: RunSpec = toml::from_str("url = 'http://localhost:8000'\nconcurrency = 8\nrepeat = 5").unwrap();
    let flags = "--url=http://localhost:8000 --concurrency=8 --repeat=5";
    for spec in [built, read, of_flags(flags)] {
        assert_eq!(spec.to_settings().words().join(" "), flags);
    }
}

#[test]
fn a_secret_is_neither_serialized_nor_shown() {
    let spec: RunSpec = toml::from_str(
        "url = 'http://me:s3cr3t-0@a'\napi_key = 's3cr3t-1'\nheader = { X-Team = 's3cr3t-2' }\n\
         extra_body = { user_token = 's3cr3t-3' }\nproxy = 'http://me:s3cr3t-4@b'\nnote = { password = 's3cr3t-5' }",
    )
    .unwrap();
    assert_eq!(spec.target.api_key.as_deref(), Some("s3cr3t-1"));
    for shown in [toml::to_string(&spec).unwrap(), format!("{spec:?}"), format!("{:#?}", spec.target)] {
        assert!(shown.contains("[secret]") && !shown.contains("s3cr3t"), "{shown}");
    }
}

#[test]
fn toml_is_held_to_the_rules_of_the_flags() {
    let cases = [
        ("sim = 'default'\nconcurency = 4", "did you mean concurrency?"),
        ("sim = 'default'\nrepeat = 0", "--repeat: expected a whole number"),
        ("sim = 'default'\nurl = 'http://a'", "cannot be used with"),
        ("sim = 'default'\non_inconclusive = 'fail'", "needs --slo <LIMITS> or --fail-on-regression <LIMITS>"),
        ("seed = 1", "give a url or a sim"),
        ("sim = 'default'\nspeed = 2\ngated = 2", "needs --replay"),
        ("sim = 'default'\nwarmup = false", "warmup: false would not turn off the default"),
        ("url = 'http://a'\napi_key = '[secret]'", "api_key: [secret] marks a removed secret"),
    ];
    for (text, words) in cases {
        let error = toml::from_str::<RunSpec>(text).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn so_is_a_spec_built_in_rust() {
    let sound = || RunSpec::new(TargetSpec::sim("default"));
    assert_eq!(sound().load(Load::rate(2.0).unwrap()).validate(), Ok(()));
    for rate in [f64::INFINITY, 0.0, -3.0, f64::NAN] {
        assert!(matches!(Load::rate(rate), Err(Error::Usage(_))), "{rate}");
    }
    let (mut in_conflict, mut out_of_range, mut incomplete) = (sound(), sound(), sound());
    in_conflict.target.telemetry.nvml = true;
    out_of_range.judging.verdict.margin = f64::NAN;
    incomplete.guards.max_cost = Some(1.0);
    let cases = [(in_conflict, "--nvml"), (out_of_range, "--margin"), (incomplete, "--input-price")];
    for (spec, flag) in cases.into_iter().chain([(sound().repeats(10_001), "--repeat"), (RunSpec::default(), "a url")])
    {
        assert!(matches!(spec.validate(), Err(Error::Usage(why)) if why.contains(flag)), "{flag}");
    }
    assert!(TargetSpec::url("ftp://a").is_err());
}

#[test]
fn the_schema_has_each_key_with_its_help_and_no_other() {
    let schema = schemars::schema_for!(RunSpec).to_value();
    let properties = schema["properties"].as_object().unwrap();
    assert_eq!(properties.keys().cloned().collect::<Vec<_>>(), RunSpec::keys().names());
    assert_eq!(properties["http2"]["type"], "boolean");
    assert_eq!(properties["timeout"]["default"], "10m");
    assert_eq!(properties["insecure"]["description"], "Trust any certificate");
    assert_eq!(schema["additionalProperties"], false);
}
