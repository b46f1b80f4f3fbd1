//! Pages of Prometheus's text, and what the tools of GPUs print.

#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use tailmark_core::{GpuReading, prometheus};
use tailmark_fuzz::{assert_inert, mutate, within_memory};
use tailmark_host::telemetry::{EngineReader, kv_pool_in_metrics, parse_gpus, parse_readings, still_busy};

fuzz_mutator! { |data: &mut [u8], size: usize, max_size: usize, seed: u32| { mutate(data, size, max_size, seed) } }

fuzz_target!(|input: &[u8]| within_memory(input, || {
    let text = String::from_utf8_lossy(input);
    samples(&text);
    engine(&text);
    gpus(&text);
    assert_ne!(kv_pool_in_metrics(&text), Some(0));
}));

/// A sample that is written out again reads the same.
fn samples(text: &str) {
    for sample in prometheus::samples(text).filter(|sample| !sample.value.is_nan()) {
        let escaped = |value: &str| value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        let labels: Vec<_> =
            sample.labels.iter().map(|(name, value)| format!("{name}=\"{}\"", escaped(value))).collect();
        let line = format!("{}{{{}}} {:e}", sample.name, labels.join(","), sample.value);
        assert_eq!(prometheus::sample(&line), Some(sample));
    }
}

/// A blank line parts one scrape from the next. Whatever they show, counters never fall, and all can be stored.
fn engine(text: &str) {
    let (mut reader, mut before) = (EngineReader::default(), None);
    for reading in text.split("\n\n").filter_map(|page| reader.read(page).ok()) {
        assert_eq!(reading, serde_json::from_str(&serde_json::to_string(&reading).unwrap()).unwrap());
        assert!([reading.kv_usage, reading.hit_rate].iter().flatten().all(|share| (0.0..=1.0).contains(share)));
        let counters =
            [reading.preemptions, reading.cache_hits, reading.requests, reading.output_tokens, reading.drafts];
        for (earlier, now) in before.replace(counters).into_iter().flatten().zip(counters) {
            assert!(
                earlier.map(|count: f64| count * (1.0 - 1e-9)) <= now,
                "a counter fell from {earlier:?} to {now:?}"
            );
        }
    }
}

fn gpus(text: &str) {
    let readings = parse_readings(text).unwrap_or_default();
    assert_eq!(readings, serde_json::from_str::<Vec<GpuReading>>(&serde_json::to_string(&readings).unwrap()).unwrap());
    for (at, gpu) in readings.iter().enumerate() {
        assert!(readings[..at].iter().all(|other| other.id != gpu.id), "two GPUs have the id {}", gpu.id);
        assert!(gpu.utilization.is_none_or(|share| (0.0..=1.0).contains(&share)));
        gpu.name.iter().chain([&gpu.id]).for_each(|text| assert_inert(text));
    }
    let listed = parse_gpus(text);
    for gpu in &listed {
        assert!(gpu.utilization.is_none_or(|share| (0.0..=1.0).contains(&share)));
        assert_inert(&gpu.name);
    }
    assert_eq!(still_busy(&listed, &listed), [""; 0]);
}
