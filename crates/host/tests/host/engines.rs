use std::io::Write;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use tailmark_core::prometheus::samples;
use tailmark_host::telemetry::{KvPattern, kv_pool_in_log, kv_pool_in_metrics};
use tailmark_util::text::grouped;

fn pool(log: impl AsRef<[u8]>, pattern: Option<&str>) -> Option<u64> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(log.as_ref()).unwrap();
    kv_pool_in_log(file.path(), pattern.map(|it| it.parse().unwrap()).as_ref()).unwrap()
}

#[test]
fn samples_keep_colons_commas_and_escapes_and_broken_lines_are_passed_over() {
    let text = "# HELP a:b x\r\na:b{m=\"x,y}\\\"\\n\\\\\", le = \"+Inf\",} 1e3 17 # {t=\"1\"} 2\r\nbroken{a=\"1 2\n<html>\nc +Inf\nd{} NaN\ne";
    let found: Vec<_> = samples(text).collect();
    assert_eq!(found.iter().map(|sample| sample.name).collect::<Vec<_>>(), ["a:b", "c", "d"]);
    assert_eq!((found[0].label("m"), found[0].label("le"), found[0].value), (Some("x,y}\"\n\\"), Some("+Inf"), 1000.0));
    assert!(found[1].value.is_infinite() && found[2].value.is_nan());
}

#[test]
fn a_pool_is_found_past_colours_bad_bytes_and_a_huge_line() {
    let log = [&vec![0xff; 3 << 20][..], b"\n\x1b[32mINFO\x1b[0m GPU KV cache size: \x1b[1m81,920\x1b[0m tokens\r\n"]
        .concat();
    assert_eq!(pool(log, None), Some(81_920));
    assert_eq!(pool("[TP0] max_total_num_tokens=900, a=1\n[TP1] max_total_num_tokens=800, a=1", None), Some(800));
}

#[test]
fn blocks_count_only_with_their_size() {
    let blocks = "# GPU blocks: 1000, # CPU blocks: 7\n";
    assert_eq!(pool(blocks, None), None);
    assert_eq!(pool(format!("{blocks}Maximum concurrency for 4096 tokens per request: 7.81x"), None), Some(32_000));
    assert_eq!(pool(format!("Namespace(block_size=16)\n{blocks}"), None), Some(16_000));
}

#[test]
fn slots_add_up_only_where_they_split_the_pool() {
    let with = |slots, more: &str| {
        pool(format!("initializing slots, n_slots = {slots}\nnew slot, n_ctx = 1024\n{more}"), None)
    };
    let split = "--cache-idle-slots requires --kv-unified, disabling";
    assert_eq!([with(1, ""), with(4, "kv_unified = true"), with(4, split)], [Some(1024), Some(1024), Some(4096)]);
    assert_eq!(with(2, &format!("the slot context (2048) exceeds the training context\n{split}")), Some(4096));
    assert_eq!(with(4, ""), None);
}

#[test]
fn a_users_pattern_stands_alone_and_needs_a_group() {
    let pattern = Some(r"pool of (\S+) cells$");
    assert_eq!(pool("KV cache size: 5 tokens\npool of 12,000 cells\n", pattern), Some(12_000));
    assert_eq!(pool("KV cache size: 5 tokens\npool of 1.5 cells\n", pattern), None);
    assert!(["pool", "(pool"].iter().all(|text| text.parse::<KvPattern>().unwrap_err().message.contains("in a group")));
}

#[test]
fn metrics_give_the_engines_own_count_before_blocks() {
    let info = |labels| kv_pool_in_metrics(&format!("vllm:cache_config_info{{block_size=\"16\",{labels}}} 1"));
    assert_eq!(info("num_gpu_blocks=\"10\""), Some(160));
    assert_eq!(info("num_gpu_blocks=\"10\",kv_cache_size_tokens=\"80\""), Some(80));
    assert_eq!(info("num_gpu_blocks=\"None\""), None);
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_pool_is_found_whatever_else_the_log_holds(tokens in 1..1u64 << 40, noise: [Vec<u8>; 2]) {
        let line = format!("\n\x1b[36m(EngineCore)\x1b[0m GPU KV cache size: {} tokens\r\n", grouped(tokens));
        let mut log = tempfile::NamedTempFile::new().unwrap();
        log.write_all(&[&noise[0], line.as_bytes(), &noise[1]].concat()).unwrap();
        prop_assert_eq!(kv_pool_in_log(log.path(), None).unwrap(), Some(tokens));
    }

    #[test]
    fn a_label_reads_back_whatever_it_holds(label in "[\"\\\\\n{},=# né]{0,12}", value in -1e300..1e300) {
        let escaped = label.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        let page = format!("# HELP m\nm{{a=\"{escaped}\",b=\"c\"}} {value:e} 17\n");
        let read: Vec<_> = samples(&page).map(|it| (it.label("a").map(String::from), it.labels.len(), it.value)).collect();
        prop_assert_eq!(read, [(Some(label), 2, value)]);
    }
}
