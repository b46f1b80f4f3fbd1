use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use tailmark_store::parse_foreign;

const FILES: [&str; 4] = [
    r#"{"duration":4,"completed":2,"total_input_tokens":9,"request_rate":2,"max_concurrency":1,"burstiness":1,"p99_ttft_ms":5,"ttfts":[1,1],"itls":[[1],[]],"output_lens":[2,1],"start_times":[7,8],"queue_times":[0,1],"errors":["","HTTP 500: é"]}"#,
    r#"{"benchmarks":[{"start_time":1,"end_time":9,"config":{"strategy":{"type_":"poisson","rate":2}},"metrics":{"request_totals":{"successful":1,"errored":0,"incomplete":0}},"requests":{"successful":[{"output_tokens":3,"start_time":2,"first_token_time":3,"last_token_time":4,"end_time":5}]}}]}"#,
    r#"{"metadata":{"record_processor_id":"r","request_start_ns":5},"metrics":{"ttft":{"value":1,"unit":"ms"},"request_latency":{"value":9,"unit":"ms"},"inter_chunk_latency":{"value":[4,4],"unit":"ms"},"output_sequence_length":{"value":3}}}"#,
    r#"{"error_summary":[{"count":1}],"request_count":{"avg":2},"min_request_timestamp":{"avg":7},"ttft":{"unit":"ms","avg":3},"input_config":{"loadgen":{"request_rate":3,"concurrency":2}}}"#,
];
const ODD: [&str; 10] = ["0", "-1", "1e308", "18446744073709551615", "NaN", "-Infinity", "null", "[]", "\"é\"", "0.5"];

#[test]
fn each_layout_is_recognised() {
    assert!(FILES.iter().all(|file| parse_foreign(file, "f").is_some_and(|runs| runs.unwrap().len() == 1)));
    assert!(parse_foreign(r#"{"prompt": "hello", "metadata": {}, "metrics": {}}"#, "f").is_none());
}

#[test]
fn whole_numbers_read_alike_with_a_point_or_an_exponent() {
    for (file, ending) in FILES.iter().flat_map(|file| [(file, ".0"), (file, "e0")]) {
        let is_number =
            |at: usize| file[..at].ends_with(|c: char| c.is_ascii_digit()) && file[at..].starts_with([',', ']', '}']);
        let saved: String =
            file.char_indices().map(|(at, c)| format!("{}{c}", if is_number(at) { ending } else { "" })).collect();
        assert_eq!(format!("{:?}", parse_foreign(&saved, "f")), format!("{:?}", parse_foreign(file, "f")), "{saved}");
    }
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn odd_values_give_an_error_or_a_sound_run(file in 0..FILES.len(), changes in prop::collection::vec((0..40usize, 0..ODD.len()), 1..4)) {
        let mut places = 0..;
        let mut change = |digit: char| {
            let place = places.next();
            changes.iter().find(|(at, _)| Some(*at) == place).map_or(digit.to_string(), |(_, odd)| ODD[*odd].into())
        };
        let text: String = FILES[file].chars().map(|c| if c.is_ascii_digit() { change(c) } else { c.to_string() }).collect();
        for run in parse_foreign(&text, "f").and_then(Result::ok).unwrap_or_default() {
            prop_assert_eq!(run.origin.has_records(), !run.records.is_empty());
            prop_assert!(run.stated.iter().all(|(_, value)| value.abs() < 1e15));
            prop_assert!(run.records.iter().all(|record| record.start <= record.end));
        }
    }
}
