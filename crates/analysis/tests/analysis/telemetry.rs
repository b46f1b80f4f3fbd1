use tailmark_analysis::result::Bottleneck;
use tailmark_core::{
    EngineReading, GpuReading, ModelMemory, Phase, Prices, Telemetry, TelemetrySample, TelemetryValue, Throttle, Window,
};

use super::*;

/// 100 tokens and 10 requests a second, measured from 2 s to 12 s.
fn sampled(telemetry: Telemetry, samples: impl IntoIterator<Item = TelemetrySample>) -> Run {
    let plan = Plan { telemetry, ..warmed_for(2000) };
    let mut tally =
        RunAccumulator::new(RunContext { plan: &plan, template_tokens: 20, limits: <_>::default(), extra: &[] });
    for id in 0..130 {
        let phase = if id < 20 {
            Phase::Warmup
        } else if id < 120 {
            Phase::Measured
        } else {
            Phase::Drain
        };
        tally.add(RequestRecord { phase, ..reply(id, 100 * id + 5) });
    }
    samples.into_iter().for_each(|sample| tally.add_sample(sample));
    tally.finish(&RunEnd { window: Some(Window { from: ms(2000), to: ms(12_000) }), ..RunEnd::default() }, 0)
}

/// One every half second from 0 to 13.5 s, given its time in seconds.
fn readings(source: u16, reading: impl Fn(f64) -> TelemetryValue) -> Vec<TelemetrySample> {
    (0..28).map(|step| ms(500 * step)).map(|at| TelemetrySample { at, source, reading: reading(at.secs()) }).collect()
}

fn engine(source: u16, reading: impl Fn(f64) -> EngineReading) -> Vec<TelemetrySample> {
    readings(source, |secs| TelemetryValue::Engine(reading(secs)))
}

fn waiting(count: f64) -> EngineReading {
    EngineReading { waiting: Some(count), ..EngineReading::default() }
}

fn of_engine(reading: impl Fn(f64) -> EngineReading) -> Run {
    sampled(Telemetry::default(), engine(0, reading))
}

fn gpu(id: u32, watts: f64, secs: f64) -> GpuReading {
    let name = Some("NVIDIA H100 80GB HBM3".into());
    let memory_mib = Some(70_000.0 + secs);
    GpuReading { id: id.to_string(), name, power_w: Some(watts), memory_mib, ..GpuReading::default() }
}

fn of_gpus(telemetry: Telemetry, gpus: impl Fn(f64) -> Vec<GpuReading>) -> Run {
    sampled(telemetry, readings(0, |secs| TelemetryValue::Gpus(gpus(secs))))
}

#[test]
fn a_gauge_is_weighed_by_time_and_only_inside_the_window() {
    // Many readings of a queue of 10 in the window's first second, and a few of none in its other nine.
    let times = (0..=2000).step_by(100).chain((2010..3000).step_by(10)).chain((3010..13_000).step_by(900));
    let reading = |at| {
        TelemetryValue::Engine(waiting(if at <= 2000 {
            99.0
        } else if at < 3000 {
            10.0
        } else {
            0.0
        }))
    };
    let run =
        sampled(Telemetry::default(), times.map(|at| TelemetrySample { at: ms(at), source: 0, reading: reading(at) }));
    assert!((run.metrics.get("queue_mean").unwrap() - 1.0).abs() < 0.03);
    assert_metrics(&run, &[("queue_p95", 10.0)]);
}

#[test]
fn gauges_that_a_long_step_left_stale_show_no_wait_in_front_of_the_engine() {
    let blames_a_gateway = |longest_gap_ms: u64| {
        let plan = counted_plan();
        let mut tally =
            RunAccumulator::new(RunContext { plan: &plan, template_tokens: 20, limits: <_>::default(), extra: &[] });
        for (id, start) in (0..24).map(|id| (id, id / 8 * 4000)) {
            let chunk_gaps = vec![ms(3900 - longest_gap_ms), ms(longest_gap_ms), ms(100)];
            tally.add(RequestRecord { chunk_gaps, end: ms(start + 4000), ..reply(id, start) });
        }
        let samples = engine(0, |_| EngineReading { running: Some(3.0), ..waiting(0.0) });
        samples.into_iter().for_each(|sample| tally.add_sample(sample));
        tally.finish(&RunEnd::default(), 0).diagnosis.iter().any(|finding| finding.message.contains("gateway"))
    };
    assert_eq!([100, 2000].map(blames_a_gateway), [true, false]);
}

#[test]
fn zero_is_distinguished_from_what_is_not_shown() {
    let run = of_engine(|_| EngineReading { preemptions: Some(7.0), ..waiting(0.0) });
    assert_metrics(&run, &[("queue_p95", 0.0), ("preemptions", 0.0)]);
    assert_eq!(["kv_usage_max", "running_mean", "power_w", "gpus"].map(|key| run.metrics.get(key)), [None; 4]);
}

#[test]
fn counters_give_their_rise_and_may_begin_midway() {
    let run = of_engine(|secs| EngineReading {
        preemptions: (secs > 5.0).then_some(3.0),
        cache_queries: Some(5000.0 + 100.0 * secs),
        cache_hits: Some(4000.0 + 25.0 * secs),
        drafts: Some(10.0 * secs),
        draft_tokens: Some(30.0 * secs),
        accepted_tokens: Some(15.0 * secs),
        ..EngineReading::default()
    });
    let rates = [("prefix_cache_hit_rate", 0.25), ("spec_acceptance_rate", 0.5), ("spec_acceptance_length", 2.5)];
    assert_metrics(&run, &[&rates[..], &[("preemptions", 3.0)]].concat());
}

#[test]
fn replicas_are_summed_and_a_silent_one_leaves_no_metric() {
    let both = |second| sampled(Telemetry::default(), [engine(0, |_| waiting(2.0)), second].concat());
    assert_metrics(&both(engine(1, |_| waiting(3.0))), &[("queue_p95", 5.0)]);
    let run = both(readings(1, |_| TelemetryValue::NoEngine("refused".into())));
    assert!(run.valid && has(&run, WarningCode::NoTelemetry) && run.metrics.get("queue_p95").is_none());
}

#[test]
fn an_engine_that_falls_silent_is_warned_of() {
    let until = |end: f64| {
        let reading = |secs| {
            if secs < end { TelemetryValue::Engine(waiting(1.0)) } else { TelemetryValue::NoEngine("late".into()) }
        };
        let run = sampled(Telemetry::default(), readings(0, reading));
        (run.metrics.get("queue_p95"), has(&run, WarningCode::NoTelemetry))
    };
    assert_eq!([until(11.0), until(6.0), until(3.0)], [(Some(1.0), false), (Some(1.0), true), (None, true)]);
}

#[test]
fn one_restart_is_survived_and_a_balancer_s_counters_are_refused() {
    let with_resets =
        |is_reset: fn(f64) -> bool| of_engine(|secs| EngineReading { was_reset: is_reset(secs), ..waiting(1.0) });
    let (once, often) = (with_resets(|secs| secs == 5.0), with_resets(|secs| secs.fract() == 0.0));
    assert!(has(&once, WarningCode::CounterReset) && has(&often, WarningCode::CounterReset));
    assert_eq!([once, often].map(|run| run.metrics.get("queue_p95")), [Some(1.0), None]);
}

#[test]
fn traffic_that_is_not_ours_is_found_by_tokens_or_by_requests() {
    let found = |run: Run| [WarningCode::ForeignTraffic, WarningCode::PartialTelemetry].map(|code| has(&run, code));
    for (times_ours, expected) in [(1.0, [false, false]), (1.3, [true, false]), (0.5, [false, true])] {
        let done = |secs: f64| times_ours * secs / 13.5;
        let tokens = |secs| EngineReading { output_tokens: Some(9e6 + 1300.0 * done(secs)), ..waiting(0.0) };
        let requests = |secs| EngineReading { requests: Some(130.0 * done(secs)), ..waiting(0.0) };
        assert_eq!([found(of_engine(tokens)), found(of_engine(requests))], [expected; 2], "{times_ours}");
    }
}

#[test]
fn power_is_that_of_the_gpus_that_hold_a_model() {
    let idle = GpuReading { memory_mib: Some(4.0), ..gpu(2, 70.0, 0.0) };
    let host = |secs| vec![gpu(0, 300.0, secs), gpu(1, 200.0, secs), idle.clone()];
    let expected = [("gpus", 2.0), ("power_w", 500.0), ("energy_j", 5000.0), ("tokens_per_joule", 0.2)];
    assert_metrics(&of_gpus(Telemetry::default(), host), &expected);
    let chosen = |id: &str| of_gpus(Telemetry { gpu_ids: vec![id.into()], ..Telemetry::default() }, host);
    assert_metrics(&chosen("1"), &[("gpus", 1.0), ("power_w", 200.0)]);
    assert!(has(&chosen("7"), WarningCode::GpuCount) && chosen("7").metrics.get("power_w").is_none());
    let part = of_gpus(Telemetry { gpus: 16.try_into().ok(), ..Telemetry::default() }, host);
    assert!(has(&part, WarningCode::GpuCount) && part.metrics.get("tokens_per_joule").is_none());
}

#[test]
fn gpus_that_are_not_the_server_s_give_no_metrics_and_no_price() {
    let priced = |ids: &[&str]| Telemetry {
        gpu_price: Some(3.6),
        gpu_ids: ids.iter().map(|id| id.to_string()).collect(),
        ..Telemetry::default()
    };
    let empty = |secs| vec![GpuReading { memory_mib: Some(secs), ..gpu(0, 70.0, secs) }];
    let cases = [
        (of_gpus(priced(&[]), empty), "holds 512 MiB"),
        (of_gpus(priced(&["0", "9"]), |secs| vec![gpu(0, 300.0, secs)]), "GPU 9"),
        (sampled(priced(&["0", "1"]), []), "GPU 0"),
        (sampled(priced(&[]), readings(0, |_| TelemetryValue::NoGpus("refused".into()))), "refused"),
    ];
    for (run, words) in cases {
        let says = |words| run.warnings.iter().any(|warning| warning.message.contains(words));
        assert!(says(words) && says("give --gpus"), "{:?}", run.warnings);
        assert_eq!(["tokens_per_joule", "cost_per_mtok"].map(|key| run.metrics.get(key)), [None; 2]);
    }
    assert_metrics(&of_gpus(priced(&["0"]), empty), &[("power_w", 70.0), ("cost_per_mtok", 10.0)]);
}

#[test]
fn a_gpu_that_holds_a_model_and_never_works_is_doubted() {
    let is_doubted = |busy: fn(f64) -> f64| {
        let host = |secs| vec![gpu(0, 300.0, secs), GpuReading { utilization: Some(busy(secs)), ..gpu(1, 70.0, secs) }];
        has(&of_gpus(Telemetry::default(), host), WarningCode::GpuCount)
    };
    assert!(is_doubted(|_| 0.0) && !is_doubted(|secs| f64::from(secs == 5.0)));
}

#[test]
fn each_engine_behind_a_gateway_has_a_gpu_and_reads_its_own_weights() {
    let telemetry = Telemetry {
        gpu_price: Some(3.6),
        footprint: Some(ModelMemory { shared_bytes: 16e9, ..ModelMemory::default() }),
        gpu_bandwidth_gb_s: Some(1000.0),
        ..Telemetry::default()
    };
    let run = sampled(telemetry, [0, 1].map(|source| engine(source, |_| waiting(0.0))).concat());
    assert_metrics(&run, &[("gpus", 2.0), ("cost_per_mtok", 20.0), ("decode_bandwidth_utilization", 0.8)]);
}

#[test]
fn a_queue_is_put_in_time_only_where_it_is_this_run_s() {
    let finding = |queue: f64, times_ours: f64| {
        let tokens = |secs: f64| Some(1300.0 * times_ours * secs / 13.5);
        let run = of_engine(|secs| EngineReading { output_tokens: tokens(secs), ..waiting(queue) });
        run.diagnosis.into_iter().map(|finding| finding.message).collect::<String>()
    };
    assert!(finding(0.5, 1.0).contains("about 50 ms of a mean TTFT of 100 ms"));
    assert!(finding(50.0, 1.0).contains("on average; lower the load"));
    assert!(finding(0.5, 3.0).ends_with("on average; someone else's requests wait there too"));
    assert_eq!(finding(0.5, 0.0), "", "this engine served none of the run");
}

#[test]
fn an_energy_counter_beats_readings_of_power_unless_it_falls_or_stands_still() {
    let power = |energy: fn(f64) -> f64| {
        let run = of_gpus(Telemetry::default(), |secs| {
            vec![GpuReading { energy_j: Some(energy(secs)), ..gpu(0, 300.0, 0.0) }]
        });
        (run.metrics.get("power_w").unwrap().round(), has(&run, WarningCode::StaleGpus))
    };
    assert_eq!(power(|secs| 1e6 + 340.0 * secs), (340.0, false));
    assert_eq!(power(|secs| 340.0 * (secs % 7.0)), (300.0, false));
    assert_eq!(power(|secs| if secs < 7.0 { 0.0 } else { 10_200.0 }), (300.0, true));
}

#[test]
fn a_slowdown_warns_and_a_power_cap_is_only_reported() {
    let under = |reason: Throttle, from: f64, to: f64| {
        let run = of_gpus(Telemetry::default(), |secs| {
            let mut hot = gpu(1, 300.0, secs);
            let mut cool = gpu(0, 300.0, secs);
            hot.set_throttle(reason, (from..to).contains(&secs));
            cool.set_throttle(reason, false);
            vec![cool, hot]
        });
        assert!(run.valid && run.metrics.get(Throttle::SyncBoost.names().0).is_none());
        let is_diagnosed = run.diagnosis.iter().any(|finding| finding.cause == Bottleneck::Throttling);
        let share = (run.metrics.get(reason.names().0).unwrap() * 100.0).round();
        (share, has(&run, WarningCode::GpuSlowdown), is_diagnosed)
    };
    assert_eq!(under(Throttle::SwThermal, 4.0, 7.0), (30.0, true, true));
    assert_eq!(under(Throttle::SwThermal, 0.0, 1.5), (0.0, false, false));
    assert_eq!(under(Throttle::HwSlowdown, 4.0, 4.5), (5.0, false, false));
    assert_eq!(under(Throttle::PowerCap, 0.0, 20.0), (100.0, false, true));
}

#[test]
fn prices_give_costs() {
    let by_time = Telemetry { gpu_price: Some(3.6), ..Telemetry::default() };
    assert_metrics(&sampled(by_time.clone(), []), &[("cost_per_mtok", 10.0), ("cost_per_1k_requests", 0.1)]);
    let pair = |secs| vec![gpu(0, 1.0, secs), gpu(1, 1.0, secs)];
    assert_metrics(&of_gpus(by_time.clone(), pair), &[("cost_per_mtok", 20.0)]);
    let uncounted = sampled(by_time, readings(0, |_| TelemetryValue::NoGpus("refused".into())));
    assert_eq!(uncounted.metrics.get("cost_per_mtok"), None);
    let by_tokens = Telemetry { token_prices: Some(Prices { input: 0.5, output: 2.0 }), ..Telemetry::default() };
    assert_metrics(&sampled(by_tokens, []), &[("cost_per_mtok", 7.0), ("cost_per_1k_requests", 0.07)]);
}

#[test]
fn decode_bandwidth_follows_its_formula() {
    let with =
        |footprint, gpu_bandwidth_gb_s| Telemetry { footprint: Some(footprint), gpu_bandwidth_gb_s, ..<_>::default() };
    // Two streams of 105 tokens' context, in steps of 20 ms.
    let dense = ModelMemory { shared_bytes: 16e9, kv_bytes_per_token: 1e6, ..ModelMemory::default() };
    let sparse = ModelMemory {
        expert_bytes: 32e9,
        active_share: 0.25,
        windowed_kv_bytes_per_token: 1e6,
        window_tokens: 50.0,
        ..dense
    };
    let key = "decode_bandwidth_utilization";
    assert_metrics(&sampled(with(dense, Some(1000.0)), []), &[(key, 16.21 * 50.0 / 1000.0)]);
    assert_metrics(&of_gpus(with(sparse, None), |secs| vec![gpu(0, 1.0, secs)]), &[(key, 30.31 * 50.0 / 3350.0)]);
    for run in [sampled(with(dense, None), []), sampled(with(dense, Some(500.0)), [])] {
        assert!(has(&run, WarningCode::NoBandwidth) && run.metrics.get(key).is_none());
    }
}

#[test]
fn a_pause_of_the_whole_server_is_no_prefill_stall() {
    // Every second, four streams stand for 300 ms, and a long prompt has its first token as they go on.
    let causes = |prompt_comes_at: u64| {
        let rounds = (0..10).flat_map(|round| {
            let mut streams: Vec<_> = (0..4).map(|seat| reply(5 * round + seat, 1000 * round)).collect();
            streams.iter_mut().for_each(|stream| stream.chunk_gaps[3] = ms(300));
            let mut long = reply(5 * round + 4, 1000 * round + prompt_comes_at);
            long.chunk_gaps[0] = ms(440 - prompt_comes_at);
            streams.into_iter().chain([long])
        });
        analyse(rounds).diagnosis.iter().map(|finding| finding.cause).collect::<Vec<_>>()
    };
    assert_eq!([causes(130), causes(250)], [vec![Bottleneck::PrefillStalls], vec![]]);
}

#[test]
fn a_stall_is_not_laid_to_one_of_many_prompts() {
    let rounds = (0..10).flat_map(|round| {
        (0..9).map(move |seat| {
            let (start, gap) = if seat < 4 { (0, 3) } else { (140, 0) };
            let mut record = reply(9 * round + seat, 1000 * round + start);
            record.chunk_gaps[gap] = ms(300);
            record
        })
    });
    let message = &analyse(rounds).diagnosis[0].message;
    assert!(message.contains("until 5 prompts of up to 100 tokens") && !message.contains("long"), "{message}");
}

#[test]
fn a_late_client_is_named_as_the_cause() {
    let late = replies(20).into_iter().map(|record| RequestRecord { read_lag: ms(50), ..record });
    assert_eq!(analyse(late).diagnosis[0].cause, Bottleneck::Client);
}
