//! What the server's GPUs drew and showed.

use std::collections::{BTreeMap, BTreeSet};

use tailmark_core::{GpuReading, Nanos, Telemetry, Throttle, Warning, WarningCode as Code, metric};
use tailmark_util::text::{counted, percent};

use super::Seen;
use super::series::{MIN, Series, WindowedStats, sum};
use crate::result::Metrics;

pub(super) const METRICS: [&str; 8] = [
    metric::POWER,
    metric::ENERGY,
    metric::TOKENS_PER_JOULE,
    metric::GPU_UTILIZATION,
    metric::GPU_MEMORY,
    metric::GPU_CLOCK,
    metric::GPU_MEMORY_CLOCK,
    metric::GPU_TEMPERATURE,
];
/// What follows from the number of GPUs.
pub(super) const BY_COUNT: [&str; 3] =
    [metric::COST_PER_MTOK, metric::COST_PER_1K_REQUESTS, metric::BANDWIDTH_UTILIZATION];
/// A GPU that holds less has no model on it.
const MIN_IN_USE_MIB: f64 = 512.0;
/// An energy counter moves in steps, so it is trusted only over this long, and over most of the window.
const SHORTEST_FOR_A_COUNTER: Nanos = Nanos::from_secs(5);
const MIN_COUNTED_SHARE: f64 = 0.8;
/// Each with the readings that it takes to warn: a hardware slowdown also flashes up when clocks change.
pub(in crate::run) const SLOWDOWNS: [(Throttle, usize); 4] =
    [(Throttle::HwThermal, 1), (Throttle::PowerBrake, 1), (Throttle::SwThermal, 1), (Throttle::HwSlowdown, 2)];

/// The GPUs that served the model. Empty unless every source has shown one.
#[derive(Default)]
pub(super) struct ServingGpus<'a> {
    gpus: Vec<Series<&'a GpuReading>>,
    /// Why the GPUs that the sources list are not taken for the server's.
    doubt: Option<String>,
}

impl<'a> ServingGpus<'a> {
    pub fn new(sources: &[&'a Series<Vec<GpuReading>>], telemetry: &Telemetry) -> Self {
        let is_in_use = |series: &Series<&GpuReading>| {
            series.iter().any(|(_, it)| it.memory_mib.is_none_or(|used| used >= MIN_IN_USE_MIB))
        };
        let doubted = |why: String| Self { doubt: Some(why), ..Self::default() };
        let (chosen, mut gpus, mut ids) = (&telemetry.gpu_ids, Vec::new(), BTreeSet::new());
        if sources.iter().any(|source| source.is_empty()) {
            return Self::default();
        }
        for source in sources {
            let mut by_id = BTreeMap::<_, Series<_>>::new();
            for (at, gpu) in source.iter().flat_map(|(at, gpus)| gpus.iter().map(move |gpu| (*at, gpu))) {
                by_id.entry(&gpu.id).or_default().push((at, gpu));
            }
            by_id.retain(|id, series| if chosen.is_empty() { is_in_use(series) } else { chosen.contains(id) });
            if by_id.is_empty() && chosen.is_empty() {
                return doubted(format!(
                    "a source lists no GPU that holds {MIN_IN_USE_MIB} MiB, as one with a model would"
                ));
            } else if by_id.is_empty() {
                return doubted("a source lists none of the GPUs in --gpu-ids".into());
            }
            ids.extend(by_id.keys().copied());
            gpus.extend(by_id.into_values());
        }
        match chosen.iter().find(|id| !ids.contains(id)) {
            Some(id) => doubted(format!("no source lists GPU {id} of --gpu-ids")),
            None => Self { gpus, doubt: None },
        }
    }

    pub fn count(&self) -> Option<usize> {
        Some(self.gpus.len()).filter(|count| *count > 0)
    }

    /// Where all have the same.
    pub fn name(&self) -> Option<&str> {
        let mut names = self.gpus.iter().map(|series| series.first()?.1.name.as_deref());
        let first = names.next()??;
        names.all(|name| name == Some(first)).then_some(first)
    }

    pub fn report(&self, stats: WindowedStats, telemetry: &Telemetry, metrics: &mut Metrics, seen: &mut Seen) {
        if let Some(why) = &self.doubt {
            let message = format!(
                "{why}, so there are no metrics of GPUs; give a source on the server's host, and its GPUs' indexes \
                 with --gpu-ids"
            );
            seen.warnings.push(Warning::new(Code::GpuCount, message).about(METRICS));
        }
        let (Some(count), gpus) = (self.count(), self.gpus.iter().collect::<Vec<_>>()) else { return };
        let gauge_series =
            |gauge: fn(&GpuReading) -> Option<f64>, join| stats.gauge_series(&gpus, |it| gauge(it), join);
        let mean = |gauge| Some(gauge_series(gauge, sum)?.mean() / count as f64);
        metrics.set(metric::GPU_UTILIZATION, mean(|it| it.utilization));
        metrics.set(metric::GPU_CLOCK, mean(|it| it.clock_mhz));
        metrics.set(metric::GPU_MEMORY_CLOCK, mean(|it| it.memory_clock_mhz));
        metrics.set(metric::GPU_MEMORY, gauge_series(|it| it.memory_mib, sum).map(|it| it.values.max()));
        metrics.set(metric::GPU_TEMPERATURE, gauge_series(|it| it.temperature_c, f64::max).map(|it| it.values.max()));
        seen.power_limit_w = mean(|it| it.power_limit_w);
        for reason in Throttle::ALL {
            // The slowest GPU sets the pace of a model that spans several.
            let any = stats.gauge_series(&gpus, |it| it.is_under(reason).map(f64::from), f64::max);
            metrics.set(reason.names().0, any.map(|it| it.mean()));
        }
        seen.warnings.extend(self.slowdown(stats, metrics));

        let stale = self.staleness(stats);
        let power = |gpu: &&Series<&GpuReading>| {
            let by_counter = counted_power(gpu, stats).filter(|_| stale.is_none());
            by_counter.or_else(|| Some(stats.gauge_series(&[gpu], |it| it.power_w, sum)?.mean()))
        };
        let power = gpus.iter().map(power).sum::<Option<f64>>();
        metrics.set(metric::POWER, power);
        metrics.set(metric::ENERGY, power.map(|watts| watts * stats.window.span().secs()));
        seen.warnings.extend(stale.or_else(|| self.idleness(stats, telemetry)));
        let Some(said) = telemetry.gpus.filter(|said| said.get() as usize != count) else {
            return metrics
                .set(metric::TOKENS_PER_JOULE, metrics.get(metric::THROUGHPUT).zip(power).map(|(a, b)| a / b));
        };
        let message = format!(
            "--gpus is {said}, and the metrics are of {}, so there are no tokens per joule; choose among a host's \
             with --gpu-ids, or give a source for each host",
            counted(count as u64, "GPU")
        );
        seen.warnings.push(Warning::new(Code::GpuCount, message).about(METRICS));
    }

    fn slowdown(&self, stats: WindowedStats, metrics: &Metrics) -> Option<Warning> {
        let share = |(reason, fewest): (Throttle, usize)| {
            let under = |gpu: &Series<&GpuReading>| {
                stats.inside(gpu).iter().filter(|(_, it)| it.is_under(reason) == Some(true)).count()
            };
            let (key, name) = reason.names();
            let share = metrics.get(key).map(|share| format!(" for {} of the window", percent(share)));
            self.gpus.iter().any(|gpu| under(gpu) >= fewest).then(|| format!("{name}{}", share.unwrap_or_default()))
        };
        let reasons: Vec<_> = SLOWDOWNS.into_iter().filter_map(share).collect();
        let message = format!(
            "a GPU was slowed down ({}), so this run shows its cooling or its power supply as much as the server; \
             let it cool with --cooldown, or use another host",
            reasons.join(", ")
        );
        (!reasons.is_empty()).then(|| Warning::new(Code::GpuSlowdown, message))
    }

    /// A GPU may hold someone else's model, or belong to another host.
    fn idleness(&self, stats: WindowedStats, telemetry: &Telemetry) -> Option<Warning> {
        let is_idle = |gpu: &&Series<&GpuReading>| {
            stats.gauge_series(&[*gpu], |it| it.utilization, sum).is_some_and(|it| it.values.max() == 0.0)
        };
        let idle = Some(self.gpus.iter().filter(is_idle).count()).filter(|count| *count > 0)?;
        let message = format!(
            "{idle} of {} showed no work in any reading, and so may not be the server's; give a source on its host, and \
             its GPUs' indexes with --gpu-ids",
            counted(self.gpus.len() as u64, "GPU")
        );
        let by_count = BY_COUNT.into_iter().filter(|_| telemetry.gpus.is_none());
        Some(Warning::new(Code::GpuCount, message).about(METRICS.into_iter().chain(by_count)))
    }

    /// No GPU at work draws just the same power for seconds on end.
    fn staleness(&self, stats: WindowedStats) -> Option<Warning> {
        let still_for = |gpu: &Series<&GpuReading>| {
            let readings = stats.inside(gpu);
            let changes = readings.windows(2).filter(|pair| pair[0].1 != pair[1].1).count();
            let repeats = readings.len() >= MIN * (changes + 1) && readings[0].1.power_w.is_some();
            repeats.then(|| Nanos((readings[readings.len() - 1].0 - readings[0].0).0 / (changes as u64 + 1)))
        };
        let span = self.gpus.iter().filter_map(still_for).max().filter(|span| *span > stats.reach)?;
        let message = format!(
            "the GPUs' readings stood still for {span} at a time, so some may be from before the run; dcgm-exporter \
             collects every 30 s unless it is started with --collect-interval 1000"
        );
        Some(Warning::new(Code::StaleGpus, message).with_magnitude(span.secs()).about(METRICS))
    }
}

/// From the energy counter, which misses nothing between readings.
fn counted_power(gpu: &Series<&GpuReading>, stats: WindowedStats) -> Option<f64> {
    let points: Vec<_> = stats.inside(gpu).iter().filter_map(|(at, it)| Some((*at, it.energy_j?))).collect();
    let ((from, before), (to, after)) = (*points.first()?, *points.last()?);
    let span = to - from;
    let is_sound = span >= SHORTEST_FOR_A_COUNTER
        && span.secs() >= MIN_COUNTED_SHARE * stats.window.span().secs()
        && points.is_sorted_by(|a, b| a.1 < b.1);
    is_sound.then(|| (after - before) / span.secs())
}
