//! Rolling values against replies whose true rates are known.

use tailmark_analysis::live::{Gauge, Rolling, SloState};
use tailmark_core::{EngineReading, Phase, TelemetrySample, TelemetryValue, Tick};

use super::*;

fn value(rolling: &mut Rolling, now_ms: u64, gauge: Gauge) -> Option<f64> {
    rolling.tick(Tick { now: ms(now_ms), ..Tick::default() });
    rolling.read().gauges.iter().find(|it| it.gauge == gauge)?.value
}

#[test]
fn throughput_is_steady_where_replies_end_together_and_falls_when_they_stop() {
    let mut rolling = Rolling::default();
    for wave in 1..=20 {
        (0..8).for_each(|user| rolling.add_record(&reply(user, 4000 * wave - 280)));
        for since in [0, 3900] {
            assert_eq!(value(&mut rolling, 4000 * wave + since, Gauge::Throughput), Some(20.0));
        }
    }
    assert!(value(&mut rolling, 300_000, Gauge::Throughput) < Some(2.0));
}

#[test]
fn latencies_follow_the_latest_replies() {
    let mut rolling = Rolling::default();
    for id in 0..5000 {
        let mut record = reply(id, 10 * id);
        record.chunk_gaps[0] = ms(if id < 4000 { 100 } else { 700 });
        rolling.add_record(&record);
    }
    assert_eq!([Gauge::TtftP50, Gauge::TpotP50].map(|it| value(&mut rolling, 50_300, it)), [Some(700.0), Some(20.0)]);
    rolling.begin_run(&Default::default());
    assert_eq!(value(&mut rolling, 0, Gauge::TtftP50), None);
}

#[test]
fn queues_add_up_over_engines_and_kv_use_is_the_fullest() {
    let mut rolling = Rolling::default();
    for (source, waiting, kv_usage) in [(0, 50.0, 0.99), (0, 3.0, 0.2), (1, 4.0, 0.6)] {
        let reading = EngineReading { waiting: Some(waiting), kv_usage: Some(kv_usage), ..EngineReading::default() };
        rolling.add_sample(&TelemetrySample { at: ms(0), source, reading: TelemetryValue::Engine(reading) });
    }
    assert_eq!([Gauge::Queue, Gauge::KvUsage].map(|it| value(&mut rolling, 0, it)), [Some(7.0), Some(0.6)]);
}

#[test]
fn the_slo_ignores_the_warm_up_and_counts_failures() {
    let mut rolling = Rolling::default();
    rolling.begin_run(&"itl_p99:30ms,ttft_p90:200ms".parse().unwrap());
    let failed = |phase| RequestRecord { phase, outcome: Failure::new(ErrorKind::Connect, "").into(), ..reply(0, 0) };
    rolling.add_record(&failed(Phase::Warmup));
    assert_eq!(rolling.read().slo, Some(SloState::Pending));
    (0..10).for_each(|id| rolling.add_record(&RequestRecord { phase: Phase::Measured, ..reply(id, 0) }));
    assert_eq!(rolling.read().slo, Some(SloState::Met));
    (0..2).for_each(|_| rolling.add_record(&failed(Phase::Measured)));
    assert!(matches!(rolling.read().slo, Some(SloState::Missed { value_ms: f64::INFINITY, .. })));
    assert_eq!(value(&mut rolling, 0, Gauge::Errors), Some(3.0));
}
