use tailmark_analysis::plot_data::{CdfPoint, Gauge, PlotData, PlotDataBuilder, RunTimeline, RunTimelineBuilder};
use tailmark_core::{GpuReading, Phase, TelemetrySample, TelemetryValue, Throttle, Window};

use super::*;

fn scene(
    records: impl IntoIterator<Item = RequestRecord>,
    samples: impl IntoIterator<Item = TelemetrySample>,
) -> Option<RunTimeline> {
    let mut builder = RunTimelineBuilder::default();
    records.into_iter().for_each(|record| builder.add(&record));
    samples.into_iter().for_each(|sample| builder.add_sample(sample));
    builder.finish(1, None)
}

fn points(scene: &RunTimeline, gauge: Gauge) -> &[(f64, f64)] {
    &scene.traces.iter().find(|trace| trace.gauge == gauge).unwrap().points
}

#[test]
fn a_tail_has_exact_percentiles_and_its_one_slowest_request() {
    let mut sketches = [PlotDataBuilder::default(), PlotDataBuilder::default()];
    for id in 0..=10_000 {
        let mut record = reply(id, id);
        record.chunk_gaps[0] = ms(if id == 10_000 { 99_000 } else { id });
        sketches[id as usize % 2].add(&record);
    }
    sketches[0].add(&RequestRecord { phase: Phase::Warmup, chunk_gaps: vec![ms(500_000)], ..reply(0, 0) });
    let portrait = PlotData::of((1..).zip(sketches).collect(), None);
    let ranks = &portrait.tails[0].pooled;
    let at = |one_in: f64| ranks.iter().find(|rank| rank.one_in == one_in).unwrap().millis.round();
    assert_eq!([at(2.0), at(100.0), at(1000.0)], [5000.0, 9900.0, 9990.0]);
    assert_eq!(ranks.last(), Some(&CdfPoint { one_in: 10_001.0, millis: 99_000.0 }));
    assert!(ranks.len() < 40 && portrait.slowest.iter().map(|(_, row)| row.id).eq((9991..=10_000).rev()));
}

#[test]
fn every_error_is_counted_though_messages_are_bounded() {
    let mut sketch = PlotDataBuilder::default();
    for id in 0..500 {
        sketch.add(&RequestRecord { outcome: Failure::http(500, format!("request {id}")).into(), ..reply(id, 0) });
    }
    sketch.add(&failed(reply(500, 0), ErrorKind::Timeout));
    let errors = PlotData::of(vec![(1, sketch)], None).errors.0;
    assert!(errors.len() < 60 && errors.values().sum::<u64>() == 501);
    assert_eq!(errors[&(ErrorKind::Timeout, Some("it broke".into()))], 1);
}

#[test]
fn a_timeline_keeps_the_mean_in_flight_and_the_streams_around_its_stall() {
    let mut records = replies(5000);
    records[3000].chunk_gaps[5] = ms(900);
    let scene = scene(records, []).unwrap();
    // Ten a second, for 280 ms each.
    assert!(points(&scene, Gauge::InFlight)[1..100].iter().all(|(_, count)| (count - 2.8).abs() < 0.02));
    assert_eq!(scene.longest_stall, Some(Window { from: ms(300_180), to: ms(301_080) }));
    let stalled: Vec<_> = scene.spans.iter().filter(|life| !life.stalls.is_empty()).map(|life| life.id).collect();
    assert!(stalled == [3000] && scene.spans.iter().all(|life| life.id.abs_diff(3010) < 30));
}

#[test]
fn thinned_telemetry_keeps_its_peak_its_silence_and_its_throttling() {
    let sample = |at: u64| {
        let mut gpu = GpuReading { power_w: Some(if at == 777 { 700.0 } else { 300.0 }), ..GpuReading::default() };
        gpu.set_throttle(Throttle::PowerCap, at == 777);
        let reading = if (2000..2100).contains(&at) {
            TelemetryValue::NoGpus("gone".into())
        } else {
            TelemetryValue::Gpus(vec![gpu])
        };
        TelemetrySample { at: ms(100 * at), source: 0, reading }
    };
    let scene = scene(replies(5000), (0..5000).map(sample)).unwrap();
    let power = points(&scene, Gauge::Power);
    assert!(power.len() <= 240 && power.contains(&(77.7, 700.0)));
    assert!(power.iter().filter(|(at, _)| (203.0..207.0).contains(at)).all(|(_, watts)| watts.is_nan()));
    let [(Throttle::PowerCap, windows)] = &scene.throttling[..] else { panic!() };
    assert!(windows.len() == 1 && windows[0].holds(ms(77_700)) && windows[0].span() < ms(5000));
}

#[test]
fn requests_without_a_time_make_no_timeline() {
    assert!(scene([RequestRecord { untimed: true, ..reply(0, 0) }], []).is_none());
}
