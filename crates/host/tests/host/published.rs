//! Logs, scrapes and GPU readings from real machines. Opt in with `TAILMARK_TEST_DATA`.

use std::path::PathBuf;

use tailmark_core::{Bytes, Throttle, prometheus};
use tailmark_host::telemetry::{
    EngineReader, kv_pool_in_log, kv_pool_in_metrics, parse_gpus, parse_readings, still_busy,
};

fn path(name: &str) -> PathBuf {
    PathBuf::from(std::env::var("TAILMARK_TEST_DATA").unwrap()).join(name)
}

fn read(name: &str) -> String {
    std::fs::read_to_string(path(name)).unwrap()
}

#[test]
#[ignore = "needs TAILMARK_TEST_DATA"]
fn published_logs_give_their_pools() {
    let logs = [
        ("data/engine-logs/sglang-2025-02-tp8.log", 712_400),
        ("data/engine-logs/sglang-2026-08.log", 185_897),
        ("data/engine-logs/vllm-0.25.1.log", 1_001_532),
        ("data/engine-logs/vllm-v0.log", 18_526 * 16),
        ("wire/vllm/startup.log", 11_648),
        ("wire/llama-cpp/startup.log", 16_384),
        ("wire/llama-cpp/startup-verbose.log", 16_384),
    ];
    for (name, tokens) in logs {
        assert_eq!(kv_pool_in_log(&path(name), None).unwrap(), Some(tokens), "{name}");
    }
}

#[test]
#[ignore = "needs TAILMARK_TEST_DATA"]
fn published_scrapes_are_read_to_the_last_line_and_give_their_pools() {
    let scrapes = [
        ("dcgm-gb200", None),
        ("dcgm-t4", None),
        ("sglang", None),
        ("tgi", None),
        ("triton", None),
        ("sglang-0.5.16-kv", Some(200_000)),
        ("sglang-0.5.9-kv", Some(200_000)),
        ("trtllm-1.3.0rc23-kv", Some(21_129 * 32)),
        ("vllm-0.26.0-kv", Some(1_188_352)),
        ("vllm-v0-cache-config", Some(18_526 * 16)),
        ("vllm-v0-cpu", Some(7_281 * 16)),
        ("vllm-v1-gpu", Some(398_817 * 32)),
    ];
    for (name, tokens) in scrapes {
        let text = read(&format!("data/prometheus/{name}.txt"));
        let lines = text.lines().filter(|line| !line.starts_with('#') && !line.trim().is_empty()).count();
        assert_eq!((prometheus::samples(&text).count(), kv_pool_in_metrics(&text)), (lines, tokens), "{name}");
    }
}

#[test]
#[ignore = "needs TAILMARK_TEST_DATA"]
fn published_gpu_readings_separate_idle_from_busy() {
    let [h100, l40s] =
        ["h100", "l40s"].map(|name| parse_gpus(&read(&format!("data/nvidia-smi/{name}-all-fields.csv"))));
    let idle = &h100[0];
    assert_eq!((idle.name.as_str(), idle.driver.as_deref()), ("NVIDIA H100 80GB HBM3", Some("590.48.01")));
    assert_eq!((idle.memory_total, h100[1].utilization), (Some(Bytes(81_559 << 20)), Some(1.0)));
    for (rows, signs) in [(h100, 2), (l40s, 1)] {
        assert_eq!((still_busy(&rows[..1], &rows[1..]).len(), still_busy(&rows[1..], &rows[..1]).len()), (signs, 0));
    }
}

#[test]
#[ignore = "needs TAILMARK_TEST_DATA"]
fn published_scrapes_give_their_readings() {
    let of = |name: &str| EngineReader::default().read(&read(name)).unwrap();
    let scrapes = [
        ("data/prometheus/vllm-v0-cpu.txt", [Some(0.0), Some(0.0), Some(0.0), Some(1.0), Some(7.0)]),
        ("data/prometheus/vllm-v1-gpu.txt", [Some(0.0), Some(0.0), Some(0.0), Some(400.0), Some(102_400.0)]),
        ("wire/vllm/metrics.http", [Some(0.0), Some(0.0), Some(3.0), Some(19.0), Some(2429.0)]),
        ("data/prometheus/sglang.txt", [Some(2826.0), Some(0.28), None, None, Some(7_557_572.0)]),
        ("wire/llama-cpp/metrics.http", [Some(0.0), None, None, None, Some(2019.0)]),
        ("data/prometheus/trtllm-1.3.0rc23-kv.txt", [None, Some(0.055_374_130_342_183_726), None, None, None]),
    ];
    for (name, expected) in scrapes {
        let it = of(name);
        assert_eq!([it.waiting, it.kv_usage, it.preemptions, it.requests, it.output_tokens], expected, "{name}");
    }
    let (vllm, tgi) = (of("data/prometheus/vllm-v1-gpu.txt"), of("data/prometheus/tgi.txt"));
    assert_eq!([vllm.drafts, vllm.draft_tokens, vllm.accepted_tokens], [43_680.0, 131_040.0, 58_695.0].map(Some));
    assert_eq!([tgi.waiting, tgi.running, tgi.requests, tgi.accepted_tokens], [0.0, 0.0, 109.0, 0.0].map(Some));
    assert!(tgi.output_tokens > tgi.requests);
}

#[test]
#[ignore = "needs TAILMARK_TEST_DATA"]
fn published_gpu_listings_give_their_readings() {
    let listings = [
        ("nvidia-smi/h100-all-fields.csv", 1, 631.95, 19_818.0, Some(false)),
        ("nvidia-smi/a100-sxm4-v12.xml", 1, 67.03, 50.0, Some(false)),
        ("prometheus/dcgm-gb200.txt", 4, 170.582, 16.0, None),
        ("prometheus/dcgm-t4.txt", 1, 8.969, 0.0, Some(true)),
        ("prometheus/triton.txt", 1, 32.09, 254.0, None),
    ];
    for (name, count, watts, memory, is_idle) in listings {
        let gpus = parse_readings(&read(&format!("data/{name}"))).unwrap();
        let found = (gpus.len(), gpus[0].power_w, gpus[0].memory_mib, gpus[0].is_under(Throttle::Idle));
        assert_eq!(found, (count, Some(watts), Some(memory), is_idle), "{name}");
    }
    let a10g = &parse_readings(&read("data/nvidia-smi/a10g.xml")).unwrap()[0];
    assert_eq!((a10g.power_limit_w, a10g.is_under(Throttle::Idle)), (Some(300.0), Some(true)));
    assert_eq!(a10g.name.as_deref(), Some("NVIDIA A10G"));
    assert!(parse_readings(&read("data/nvidia-smi/query-100ms.csv")).is_err());
}
