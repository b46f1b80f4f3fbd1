//! Where throughput stops following the load.

use tailmark_core::metric::{self, Latency, Stat};
use tailmark_core::{Plan, WarningCode};

pub use crate::compare::sweeps::compare;
use crate::result::sweep::{Curve, Knee, Point, Saturation, Sweep};
use crate::result::{LoadAxis, Run};

/// Elasticities: the exponent of the level with which a metric grows. Flat is under 10% for each doubling.
const FLAT: f64 = 0.1375;
/// Noise must leave no room for more than this.
const SURELY_FLAT: f64 = 0.5;
/// Throughput that still grows by less than this has met its knee if TTFT grows by more than that.
const BENDING: f64 = 0.75;
const SOARING: f64 = 2.0;
/// Over a step of more than a doubling, less than this may hide the knee.
const STRAIGHT: f64 = 0.9;
const PLATEAU: f64 = 0.95;
const FALLEN: f64 = 0.9;
/// A server that fails this much more than at its best is shedding load.
const SHEDDING: f64 = 0.05;
/// The relative error that one run is taken to have.
const ONE_RUN: f64 = 0.05;

#[derive(Clone, Copy)]
struct Reading {
    level: f64,
    throughput: f64,
    /// The standard error, as a share.
    error: f64,
    wait_ms: Option<f64>,
    error_rate: f64,
    backlog: bool,
}

impl Reading {
    /// Under this share of the other's throughput, and by more than the noise of both.
    fn lies_under(&self, other: &Self, share: f64) -> bool {
        let ratio = self.throughput / other.throughput;
        ratio < share && -ratio.ln() > 2.0 * self.error.hypot(other.error)
    }
}

/// Sets the knee and the plateau of each curve.
pub fn conclude(sweep: &mut Sweep) {
    let curves = sweep.points.chunk_by(|a, b| a.place.sizes == b.place.sizes);
    let curve =
        |points: &[Point]| Curve { sizes: points[0].place.sizes, saturation: saturation(points, &sweep.series.plan) };
    (sweep.saturation, sweep.curves) = match &curves.map(curve).collect::<Vec<_>>()[..] {
        [only] => (only.saturation, Vec::new()),
        several => (Saturation::default(), several.into()),
    };
}

/// Of points with one pair of lengths and rising levels.
pub fn saturation(points: &[Point], plan: &Plan) -> Saturation {
    let key = &plan.headlines()[0];
    let readings: Vec<_> = points.iter().filter_map(|point| reading(point, key)).collect();
    let judged = points.iter().filter(|point| point.slo_met.is_some());
    let within_slo = judged.take_while(|point| point.slo_met == Some(true)).last().map(|it| it.place.level.size());
    let found = match points.first().map(|point| point.place.level.axis()) {
        Some(LoadAxis::Concurrency) => closed_knee(&readings),
        Some(LoadAxis::Rate) => open_knee(&readings),
        None => None,
    };
    let Some((knee, saturated)) = found else { return Saturation { within_slo, ..Saturation::default() } };
    let peak = readings.iter().fold(readings[0], |a, b| if b.throughput > a.throughput { *b } else { a });
    let best = saturated.iter().max_by(|a, b| a.throughput.total_cmp(&b.throughput)).unwrap_or(&peak);
    let plateau: Vec<_> = saturated.iter().filter(|it| !it.lies_under(best, PLATEAU)).map(|it| it.throughput).collect();
    let has_fallen = |it: &&Reading| it.level > peak.level && it.lies_under(&peak, FALLEN);
    Saturation {
        knee: Some(knee),
        plateau_tok_s: Some(plateau.iter().sum::<f64>() / plateau.len() as f64).filter(|plateau| *plateau > 0.0),
        falls_back_at: readings.iter().rev().take_while(has_fallen).last().map(|it| it.level),
        within_slo,
    }
}

fn reading(point: &Point, key: &str) -> Option<Reading> {
    let has_all_failed =
        |run: &Run| run.metrics.get(metric::ERROR_RATE) == Some(1.0) && !run.warns(WarningCode::ServerLost);
    let level = point.place.level.size();
    let Some(throughput) = point.summary.get(key).filter(|it| it.mean > 0.0) else {
        let nothing = Reading { level, throughput: 0.0, error: 0.0, wait_ms: None, error_rate: 1.0, backlog: false };
        return point.runs.iter().any(has_all_failed).then_some(nothing);
    };
    let mean = |key: &str| Some(point.summary.get(key)?.mean);
    // Every repeat is cut at the same place, so the runs don't show that error.
    let of_edges =
        point.runs.iter().filter_map(|run| run.edge_errors.get(key)).sum::<f64>() / point.runs.len().max(1) as f64;
    Some(Reading {
        level,
        throughput: throughput.mean,
        error: throughput.cv.map_or(ONE_RUN, |cv| cv / (throughput.n as f64).sqrt()).hypot(of_edges / 2.0),
        wait_ms: [Latency::Ttft, Latency::E2e].into_iter().find_map(|latency| mean(&latency.at(Stat::P95).key())),
        error_rate: mean(metric::ERROR_RATE).unwrap_or(0.0),
        backlog: point.backlog,
    })
}

/// With this many standard errors added.
fn elasticity(from: &Reading, to: &Reading, errors: f64) -> f64 {
    ((to.throughput / from.throughput).ln() + errors * from.error.hypot(to.error)) / (to.level / from.level).ln()
}

/// The knee, and the points from which the plateau is taken.
fn closed_knee(readings: &[Reading]) -> Option<(Knee, &[Reading])> {
    let is_flat_by =
        |at: usize, errors| readings[at + 1..].iter().all(|later| elasticity(&readings[at], later, errors) < FLAT);
    let stays_flat = |at: usize| is_flat_by(at, -1.0);
    (0..readings.len().saturating_sub(1)).find_map(|at| {
        let (from, to) = (&readings[at], &readings[at + 1]);
        let is_sure = readings[at + 1..].iter().any(|later| elasticity(from, later, 2.0) < SURELY_FLAT);
        let wait_growth =
            to.wait_ms.zip(from.wait_ms).map(|(after, before)| (after / before).log(to.level / from.level));
        if stays_flat(at) && is_sure {
            // Where only its noise lets it pass for flat, the knee may lie further on.
            let level_from =
                (at..readings.len()).find(|at| is_flat_by(*at, 0.0)).filter(|at| at + 1 < readings.len())?;
            let low = match at.checked_sub(1).map(|before| &readings[before]) {
                // Flat from its first point, it may have been so long before.
                None => 1.0,
                Some(before) if from.level > 2.0 * before.level && elasticity(before, from, 0.0) < STRAIGHT => {
                    before.level
                }
                Some(_) => from.level,
            };
            Some((Knee { low, high: readings[level_from + 1].level }, &readings[level_from..]))
        } else {
            let bends = elasticity(from, to, 2.0) < BENDING && wait_growth > Some(SOARING) && stays_flat(at + 1);
            bends.then(|| (Knee { low: from.level, high: to.level }, &readings[at + 1..]))
        }
    })
}

fn open_knee(readings: &[Reading]) -> Option<(Knee, &[Reading])> {
    let fewest_errors = readings.iter().map(|it| it.error_rate).fold(1.0, f64::min);
    let is_overloaded = |it: &&Reading| it.backlog || it.error_rate > fewest_errors + SHEDDING;
    let (kept_up, overloaded) =
        readings.split_at(readings.len() - readings.iter().rev().take_while(is_overloaded).count());
    Some((Knee { low: kept_up.last().map_or(0.0, |it| it.level), high: overloaded.first()?.level }, overloaded))
}
