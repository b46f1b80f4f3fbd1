//! Telemetry along a run's clock, thinned to its peaks.

use std::collections::BTreeMap;

use tailmark_core::{Nanos, TelemetrySample, TelemetryValue, Throttle, Window};

/// The run's time is cut into so many.
pub(super) const SLICES: usize = 240;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gauge {
    InFlight,
    BeforeFirstToken,
    /// In milliseconds, at the request's start.
    SlowestFirstToken,
    Running,
    Queued,
    KvUse,
    Power,
}

pub struct TimeSeries {
    pub gauge: Gauge,
    /// Of its engine or GPU, where there are several.
    pub name: String,
    /// Seconds and values. NaN stands where the source did not answer.
    pub points: Vec<(f64, f64)>,
}

fn slice(at: Nanos, end: Nanos) -> usize {
    ((at.secs() / end.secs() * SLICES as f64) as usize).min(SLICES - 1)
}

/// The highest point of each slice that has any.
pub(super) fn peaks(points: impl IntoIterator<Item = (Nanos, f64)>, end: Nanos) -> Vec<(f64, f64)> {
    let mut peaks = [None::<(f64, f64)>; SLICES];
    for (at, value) in points {
        let peak = &mut peaks[slice(at, end)];
        if peak.is_none_or(|(_, highest)| highest.is_nan() || value > highest) {
            *peak = Some((at.secs(), value));
        }
    }
    peaks.into_iter().flatten().collect()
}

pub(super) fn traces(samples: &[TelemetrySample], end: Nanos) -> Vec<TimeSeries> {
    let mut all = BTreeMap::<(Gauge, u16, &str), Vec<(Nanos, f64)>>::new();
    for TelemetrySample { at, source, reading } in samples {
        let values = match reading {
            TelemetryValue::Engine(it) => {
                vec![(Gauge::Running, "", it.running), (Gauge::Queued, "", it.waiting), (Gauge::KvUse, "", it.kv_usage)]
            }
            TelemetryValue::Gpus(gpus) => gpus.iter().map(|gpu| (Gauge::Power, gpu.id.as_str(), gpu.power_w)).collect(),
            TelemetryValue::NoEngine(_) | TelemetryValue::NoGpus(_) => {
                let is_of_gpus = matches!(reading, TelemetryValue::NoGpus(_));
                let silent =
                    all.keys().filter(|(gauge, own, _)| own == source && (*gauge == Gauge::Power) == is_of_gpus);
                silent.map(|(gauge, _, id)| (*gauge, *id, Some(f64::NAN))).collect()
            }
        };
        for (gauge, id, value) in values {
            value.into_iter().for_each(|value| all.entry((gauge, *source, id)).or_default().push((*at, value)));
        }
    }
    let trace = |key @ (gauge, source, id): &(Gauge, u16, &str)| {
        let has_others = all.keys().any(|(other, its_source, _)| other == gauge && its_source != source);
        let name = match (gauge, has_others) {
            (Gauge::Power, true) => format!("GPU {id} of source {}", u32::from(*source) + 1),
            (Gauge::Power, false) => format!("GPU {id}"),
            (_, true) => format!("engine {}", u32::from(*source) + 1),
            (_, false) => String::new(),
        };
        TimeSeries { gauge: *gauge, name, points: peaks(all[key].iter().copied(), end) }
    };
    all.keys().map(trace).collect()
}

/// For each reason that held on any GPU, the stretches up to the samples that showed it.
pub(super) fn throttling(samples: &[TelemetrySample], end: Nanos) -> Vec<(Throttle, Vec<Window>)> {
    let stretches = |reason: Throttle| {
        let (mut held, mut last) = ([false; SLICES], BTreeMap::new());
        for sample in samples {
            let before = matches!(sample.reading, TelemetryValue::Gpus(_) | TelemetryValue::NoGpus(_))
                .then(|| last.insert(sample.source, sample.at));
            if matches!(&sample.reading, TelemetryValue::Gpus(gpus) if gpus.iter().any(|gpu| gpu.is_under(reason) == Some(true)))
            {
                held[slice(before.flatten().unwrap_or(sample.at), end)..=slice(sample.at, end)].fill(true);
            }
        }
        let edge = |slice: usize| Nanos::from_secs_f64(end.secs() * slice as f64 / SLICES as f64);
        let slices: Vec<_> = (0..SLICES).filter(|slice| held[*slice]).collect();
        let windows =
            slices.chunk_by(|a, b| a + 1 == *b).map(|it| Window { from: edge(it[0]), to: edge(it[0] + it.len()) });
        (!slices.is_empty()).then(|| (reason, windows.collect()))
    };
    Throttle::ALL.into_iter().filter(|reason| *reason != Throttle::Idle).filter_map(stretches).collect()
}
