//! What the order of a run's requests shows: how well they pin each latency, and whether the server was steady.

use std::collections::BTreeMap;

use tailmark_core::metric::{Latency, Stat};
use tailmark_core::{Nanos, Plan, Warning, WarningCode};
use tailmark_stats::{Difference, MeanEstimate, SECTIONS, Sectioning};

use super::{RequestSummary, RunContext};
use crate::ramp_up::fill_time;
use crate::result::Bounds;
use crate::statistic::{min_samples, statistic};

const MIN: usize = 5 * SECTIONS;
/// So few requests show only a gross backlog: a wait that rose by this share of the time over which they came.
const MIN_FOR_A_BACKLOG: usize = 2 * SECTIONS;
const GROSS_RISE: f64 = 0.25;
/// A queue is growing when each fifth of a run is slower than the last, and the end this much slower than the start.
const GROWTH: f64 = 1.5;
/// A batch that fills delays a first token by a few steps. A rise of this many tokens' times is a wait in a queue.
const TOKENS_WAITED: f64 = 20.0;
/// A run had not settled when its first fifth stands this far from the others, at this level.
const UNSETTLED_SHIFT: f64 = 0.1;
const UNSETTLED_LEVEL: f64 = 0.005;
const SMALLEST_SHIFT_MS: f64 = 1.0;

/// `rows` are in the order of arrival.
fn sections(rows: &[&RequestSummary], latency: Latency) -> Option<(usize, Sectioning)> {
    let series: Vec<_> = rows.iter().filter_map(|row| row.latency(latency)).collect();
    Some(series.len()).filter(|count| *count >= MIN_FOR_A_BACKLOG).zip(Sectioning::new(series))
}

/// Each latency's own interval, and a warning if the run was not steady.
pub(super) fn analyse(rows: &[RequestSummary], context: RunContext) -> (BTreeMap<String, Bounds>, Option<Warning>) {
    let (mut bounds, mut medians) = (BTreeMap::new(), Medians::default());
    // A load that is meant to change has no steady value to pin.
    let mut rows: Vec<_> = rows.iter().filter(|_| context.plan.course.is_none()).collect();
    if context.plan.max_turns() > 1 {
        rows.sort_by_key(|row| row.due);
    }
    for latency in Latency::ALL {
        let Some((count, sections)) = sections(&rows, latency) else { continue };
        medians.0.insert(latency, sections.parts.iter().map(|part| part.quantile(0.5)).collect());
        for metric in context.latency_metrics().filter(|metric| metric.latency == latency && count >= MIN) {
            let is_pinned = metric.stat != Stat::Max && count as u64 >= min_samples(metric.stat);
            let interval = is_pinned.then(|| sections.interval(|values| statistic(metric.stat, values))).flatten();
            bounds.extend(interval.map(|it| (metric.key(), Bounds { low: it.low, high: it.high })));
        }
    }
    let warning = match rows.iter().filter(|row| row.succeeded).count() {
        MIN.. => medians.growth(&rows, context.plan).or_else(|| medians.unsettled(context.plan)),
        _ => medians.growth(&rows, context.plan).filter(|_| medians.shows_a_backlog(&rows)),
    };
    (bounds, warning)
}

/// Those of each section, for the latencies that have enough values.
#[derive(Default)]
struct Medians(BTreeMap<Latency, Vec<f64>>);

impl Medians {
    fn of(&self, latency: Latency) -> Option<&[f64]> {
        self.0.get(&latency).map(Vec::as_slice)
    }

    fn of_responses(&self) -> impl Iterator<Item = (Latency, &[f64])> {
        [Latency::Ttft, Latency::E2e].into_iter().filter_map(|latency| Some((latency, self.of(latency)?)))
    }

    fn growth(&self, rows: &[&RequestSummary], plan: &Plan) -> Option<Warning> {
        plan.shape.rate()?;
        let (latency, medians) = self.of_responses().find(|(_, medians)| grows(medians))?;
        let [first, last] = [medians[0], medians[SECTIONS - 1]].map(Nanos::from_millis_f64);
        let rise = format!("median {} rose from {first} to {last} through the run", latency.label());
        let seen = rise + ", so its latencies depend on its length";
        let fill = self.fill(plan);
        let filling = (0..SECTIONS).take_while(|at| rows[at * rows.len() / SECTIONS].due < fill).count();
        if !self.shows_a_wait() && !grows(&medians[filling..]) {
            let message = format!(
                "{seen}; the server was still filling with replies, or can't hold this rate: a --warmup well over {fill} tells which"
            );
            return Some(Warning::new(WarningCode::Unsettled, message));
        }
        let advice = match plan.shape.width() {
            Some(cap) => format!("the server or the cap of {cap} in flight can't hold this rate"),
            None => "the server can't hold this rate, so lower it".into(),
        };
        Some(Warning::new(WarningCode::QueueGrowing, format!("the queue was growing: {seen}; {advice}")))
    }

    /// By the first replies, since an overload makes the later ones ever longer.
    fn fill(&self, plan: &Plan) -> Nanos {
        let [ttft, e2e] = [Latency::Ttft, Latency::E2e].map(|it| self.of(it).map_or(0.0, |medians| medians[0]));
        fill_time(plan, plan.mean_turns(), Nanos::from_millis_f64((e2e - ttft).max(0.0)))
    }

    fn has_ttft_risen_by(&self, millis: f64) -> bool {
        self.of(Latency::Ttft).is_some_and(|ttft| ttft[SECTIONS - 1] - ttft[0] > millis)
    }

    fn shows_a_wait(&self) -> bool {
        self.has_ttft_risen_by(TOKENS_WAITED * self.of(Latency::Tpot).map_or(0.0, |medians| medians[SECTIONS - 1]))
    }

    fn shows_a_backlog(&self, rows: &[&RequestSummary]) -> bool {
        let [first, .., last] = rows else { return false };
        self.shows_a_wait() && self.has_ttft_risen_by(GROSS_RISE * (last.due - first.due).millis())
    }

    fn unsettled(&self, plan: &Plan) -> Option<Warning> {
        self.of_responses().filter(|_| plan.shape.replay_speed().is_none()).find_map(|(latency, medians)| {
            let rest = MeanEstimate::of(&medians[1..])?;
            let shift = Difference::pooled(rest, MeanEstimate::of(&medians[..1])?)?;
            let is_large = shift.estimate.abs() > SMALLEST_SHIFT_MS.max(UNSETTLED_SHIFT * rest.mean);
            let [first, later] = [medians[0], rest.mean].map(Nanos::from_millis_f64);
            let seen = format!("median {} was {first} in its first fifth and {later} afterwards", latency.label());
            let message = format!("the run had not settled: {seen}; give it a longer --warmup");
            (is_large && shift.p_two_sided() < UNSETTLED_LEVEL).then(|| Warning::new(WarningCode::Unsettled, message))
        })
    }
}

fn grows(medians: &[f64]) -> bool {
    let [first, .., last] = *medians else { return false };
    medians.is_sorted_by(|a, b| a < b) && last > GROWTH * first && last - first > SMALLEST_SHIFT_MS
}
