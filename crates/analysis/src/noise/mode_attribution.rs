//! Which requests carry a metric's modes, and what sets them apart.

use tailmark_core::metric::{self, Latency, LatencyMetric, Stat};
use tailmark_stats::{Difference, MeanEstimate, median};
use tailmark_util::text::grouped;

use crate::result::{BimodalRequest, Mode, ModeAttribution, Noise};
use crate::{RequestSummary, RunRows};

/// A request flips when its shift is this many times the typical request's...
const TIMES_TYPICAL: f64 = 5.0;
/// ...at least this part of the distance between the modes...
const PART_OF_GAP: f64 = 0.25;
/// ...and so steady from run to run that chance would show it in this share of all traces.
const LEVEL: f64 = 0.05;
const CONTRAST: f64 = 1.3;

/// One request in the runs of the lowest mode, and of the highest.
struct Pair<'a> {
    low: Vec<&'a RequestSummary>,
    high: Vec<&'a RequestSummary>,
}

/// Adds the attribution for the most informative metric that has modes. `rows` are those of runs of one trace.
pub fn explain_modes(noise: &mut Noise, rows: &RunRows) {
    let Some((key, latency, modes)) = most_informative(noise) else { return };
    let (lowest, highest) = (&modes[0], &modes[modes.len() - 1]);
    let runs_of = |mode: &Mode| mode.runs.iter().filter_map(|run| rows.get(run).map(Vec::as_slice)).collect::<Vec<_>>();
    let (low_runs, high_runs) = (runs_of(lowest), runs_of(highest));
    let Some(first_run) = low_runs.first().filter(|_| !high_runs.is_empty()) else { return };
    let pair = |id: u64| {
        let timed = |run| RequestSummary::find(run, id).filter(|row| row.latency(latency).is_some());
        let [low, high] = [&low_runs, &high_runs].map(|runs| runs.iter().copied().map(timed).collect::<Option<_>>());
        Some(Pair { low: low?, high: high? })
    };
    let origin = first_run.first().map_or(0.0, |row| row.due.secs());
    let shifts: Vec<_> = first_run.iter().filter_map(|row| pair(row.id)?.shift(latency, origin)).collect();
    let Some(typical) = median(shifts.iter().map(|(flip, _)| flip.shift_ms.abs())) else { return };

    let gap = if key.ends_with("_ms") { highest.mean - lowest.mean } else { 0.0 };
    let min_shift = (TIMES_TYPICAL * typical).max(PART_OF_GAP * gap);
    let requests = shifts.len();
    let flips = |(flip, test): &(BimodalRequest, Option<Difference>)| {
        // With few runs no test can be that strict, and a shift as large as the modes' own must do.
        let is_steady = |test: Difference| {
            test.p_two_sided() < LEVEL / requests as f64 || test.estimate.abs() > 10.0 * test.standard_error
        };
        flip.shift_ms.abs() > min_shift && test.is_none_or(is_steady)
    };
    let (flipping, rest): (Vec<_>, Vec<_>) = shifts.into_iter().partition(flips);
    let [mut flipping, rest] = [flipping, rest].map(|part| part.into_iter().map(|(flip, _)| flip).collect::<Vec<_>>());
    flipping.sort_by(|a, b| b.shift_ms.abs().total_cmp(&a.shift_ms.abs()));
    noise.forensics = Some(ModeAttribution {
        metric: key,
        latency: latency.name().into(),
        requests,
        rest_shift_ms: median(rest.iter().map(|flip| flip.shift_ms.abs())).unwrap_or(0.0),
        findings: if flipping.is_empty() { vec![without_flips(&rest)] } else { findings(&flipping, &rest) },
    });
    noise.flips = flipping;
}

/// Headline metrics first, then percentiles before a maximum, which is one request by definition.
fn most_informative(noise: &Noise) -> Option<(String, Latency, Vec<Mode>)> {
    let headlines = metric::headlines();
    let with_modes =
        metric::in_order(noise.metrics.keys()).into_iter().filter(|key| noise.metrics[*key].modes.len() > 1);
    let key = with_modes.min_by_key(|key| {
        let latency = key.parse::<LatencyMetric>().ok();
        (latency.is_none(), !headlines.contains(key), latency.is_some_and(|metric| metric.stat == Stat::Max))
    })?;
    let latency = match key.parse::<LatencyMetric>().map(|metric| metric.latency) {
        Ok(Latency::Itl) => Latency::WorstGap,
        Ok(latency) => latency,
        Err(_) => Latency::E2e,
    };
    Some((key.clone(), latency, noise.metrics[key].modes.clone()))
}

impl Pair<'_> {
    fn shift(&self, latency: Latency, origin: f64) -> Option<(BimodalRequest, Option<Difference>)> {
        let sample = |rows: &[&RequestSummary]| MeanEstimate::over(rows.iter().filter_map(|row| row.latency(latency)));
        let cached = |rows: &[&RequestSummary]| {
            median(rows.iter().filter_map(|row| row.cached_tokens).map(f64::from)).map(|it| it as u32)
        };
        let (low, high, row) = (sample(&self.low)?, sample(&self.high)?, self.low[0]);
        let flip = BimodalRequest {
            request: row.id,
            shift_ms: high.mean - low.mean,
            low_ms: low.mean,
            high_ms: high.mean,
            arrival_s: row.due.secs() - origin,
            prompt_tokens: row.prompt_tokens,
            output_tokens: row.output_tokens,
            cached_tokens: cached(&self.low).zip(cached(&self.high)).map(Into::into),
        };
        Some((flip, Difference::pooled(low, high)))
    }
}

fn without_flips(all: &[BimodalRequest]) -> String {
    let slower = all.iter().filter(|flip| flip.shift_ms > 0.0).count();
    let together = slower.max(all.len() - slower);
    if together * 10 < all.len() * 8 {
        return "no request differs consistently between the modes".into();
    }
    let count = grouped(together as u64);
    format!(
        "{count} of the requests move the same way, so whole runs differ: look at the server's state or its machine"
    )
}

fn findings(flips: &[BimodalRequest], rest: &[BimodalRequest]) -> Vec<String> {
    let mut findings = Vec::new();
    let recached: Vec<_> =
        flips.iter().filter_map(|flip| flip.cached_tokens).filter(|[low, high]| low != high).collect();
    if let Some([low, high]) = recached.first().map(|counts| counts.map(|it| grouped(it.into()))) {
        findings.push(format!(
            "cached tokens: they differ for {} of these ({low} in the low mode and {high} in the high, for the first), \
             as when the KV pool is at the edge of eviction",
            recached.len()
        ));
    }
    type Length = fn(&BimodalRequest) -> u32;
    let lengths: [(&str, Length); 2] = [("prompts", |flip| flip.prompt_tokens), ("replies", |flip| flip.output_tokens)];
    for (name, length) in lengths {
        let of = |flips: &[BimodalRequest]| median(flips.iter().map(|flip| length(flip).into()));
        let Some((own, others)) = of(flips).zip(of(rest)) else { continue };
        if own.max(others) > CONTRAST * own.min(others) {
            let way = if own > others { "longer" } else { "shorter" };
            let [own, others] = [own, others].map(|tokens| grouped(tokens as u64));
            findings.push(format!("length: their {name} are {way} ({own} tokens against {others}, in the median)"));
        }
    }
    let arrivals = || flips.iter().map(|flip| flip.arrival_s);
    let (from, to) = (arrivals().fold(f64::MAX, f64::min), arrivals().fold(f64::MIN, f64::max));
    let between = rest.iter().filter(|flip| from < flip.arrival_s && flip.arrival_s < to).count();
    if flips.len() > 1 && between * 10 <= rest.len() {
        findings.push(format!(
            "arrival: they all came between {from:.2} s and {to:.2} s, so one event delays them together"
        ));
    }
    if findings.is_empty() {
        findings.push("their cached tokens, lengths and arrival times are not unusual".into());
    }
    findings
}
