//! The parts of a page's first screen that kinds of result share: its subject, the SLO and the cost.

use jiff::Timestamp;
use tailmark_analysis::result::{Comparison, LoadLevel, MetricChange, Summary, Verdict};
use tailmark_core::metric::{self, Latency, LatencyMetric};
use tailmark_core::{Engine, Environment, GateOutcome, Plan, Slo, Target};

use super::plan;
use crate::charts::loads::level_of;
use crate::charts::title_of;
use crate::format::{
    and_unit, clause, interval, is_suggestive, join, percent, printable, range, rounded, signed_percent,
};
use crate::model::{Tile, Tone};

pub const SLO: &str = "SLO";
const COST: &str = "Cost";
/// The metrics that have a price, and what each pays for.
const PRICED: [(&str, &str); 2] =
    [(metric::COST_PER_MTOK, "per million output tokens"), (metric::COST_PER_1K_REQUESTS, "per 1,000 requests")];

/// For a title.
pub fn model(target: &Target) -> String {
    Some(printable(&target.model, 60)).filter(|name| !name.is_empty()).unwrap_or("an unnamed model".into())
}

/// A result's name for a title: without the ending of its file.
pub fn short_name(name: &str) -> String {
    printable(name.strip_suffix(".json").or(name.strip_suffix(".csv")).unwrap_or(name), 60)
}

/// The engine with its version, and the GPUs, as far as they are known.
pub fn server(Environment { server, deployment, .. }: &Environment) -> impl Iterator<Item = String> {
    let version = clause(" ", server.version.as_ref().map(|it| printable(it, 40)), "");
    let engine = (server.engine != Engine::default()).then(|| format!("{}{version}", server.engine));
    engine.into_iter().chain(deployment.machine.as_ref().and_then(|it| Some(printable(&it.gpu_summary()?, 60))))
}

pub fn date(at: Timestamp) -> String {
    at.strftime("%Y-%m-%d").to_string()
}

/// The server, the traffic, `load` and the date.
pub fn subject(plan: &Plan, environment: &Environment, load: Option<String>, at: Option<Timestamp>) -> Vec<String> {
    let (traffic, at) = match &plan.imported {
        Some(origin) => (format!("measured by {}", origin.tool), origin.started_at),
        None => (plan::traffic(plan), at),
    };
    server(environment).chain([traffic]).chain(load.map(|it| printable(&it, 100))).chain(at.map(date)).collect()
}

/// For readers who don't know the abbreviation.
pub fn latency_name(latency: Latency) -> &'static str {
    match latency {
        Latency::Ttft => "Time to first token",
        Latency::FirstAnswer => "Time to first answer token",
        Latency::Tpot => "Time per output token",
        Latency::Itl => "Gap between chunks",
        Latency::WorstGap => "Longest pause in a reply",
        Latency::E2e => "Time for a whole reply",
        Latency::Session => "Time for a whole session",
    }
}

/// A metric's name without abbreviations.
pub fn metric_name(key: &str) -> String {
    match key.parse::<LatencyMetric>().ok().filter(|_| metric::meaning(key).is_some()) {
        Some(LatencyMetric { latency, stat }) => format!("{}, {stat}", latency_name(latency)),
        None => title_of(key, None),
    }
}

pub fn metric_tile(key: &str, summary: &Summary) -> Tile {
    let range = interval(key, summary.low, summary.high);
    Tile::new(metric_name(key), rounded(key, summary.mean))
        .note(range.map_or("one run, no interval".into(), |it| format!("95% CI {}", and_unit(&it, key))))
}

/// The SLO's limits, under `state`.
pub fn slo_tile(slo: &Slo, state: Option<(GateOutcome, String)>) -> Tile {
    let limits = join(slo.0.iter().map(|it| format!("{} within {}", metric::label(&it.metric.key()), it.limit)), ", ");
    match state {
        _ if slo.is_empty() => Tile::unknown(SLO, "none was set"),
        Some((outcome, words)) => Tile::new(SLO, words).toned(outcome).note(limits),
        None => Tile::unknown(SLO, format!("not judged: {limits}")),
    }
}

/// The state of one result, for [`slo_tile`].
pub fn slo_state(outcome: GateOutcome) -> (GateOutcome, String) {
    let words = match outcome {
        GateOutcome::Pass => "Met",
        GateOutcome::Inconclusive => "Not shown to be met",
        GateOutcome::Fail => "Missed",
    };
    (outcome, words.into())
}

/// From the prices that were given. `at` names the load, as in `at capacity`.
pub fn cost_tile(plan: &Plan, mean: impl Fn(&str) -> Option<f64>, at: &str) -> Tile {
    match PRICED.into_iter().find_map(|(key, unit)| Some((rounded(key, mean(key)?), unit))) {
        Some((price, unit)) => Tile::new(COST, price).note(format!("{unit} {at}")),
        None if plan.telemetry.has_price() => Tile::unknown(COST, "not measured"),
        None => Tile::unknown(COST, "no price was given"),
    }
}

/// What a comparison's throughput says of its cost.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum CostBasis {
    /// The server set the pace, so on equal hardware a token's cost is the inverse of throughput.
    Concurrency,
    /// Likewise, with each server at the highest load that meets the SLO.
    Capacity,
    /// Arrivals or think times set the pace.
    FixedLoad,
    /// The load is not known, or the hardware differs.
    #[default]
    Unknown,
}

impl CostBasis {
    pub fn of(plan: &Plan) -> Self {
        match level_of(plan) {
            Some(LoadLevel::Concurrency(_)) if plan.mean_think().0 == 0 => Self::Concurrency,
            None if plan.imported.is_some() || plan.shape.width().is_some() => Self::Unknown,
            _ => Self::FixedLoad,
        }
    }

    /// The load that a cost holds at.
    pub fn place(self) -> &'static str {
        match self {
            Self::Concurrency | Self::Unknown => "at this load",
            Self::Capacity => "at capacity",
            Self::FixedLoad => "at this fixed load, not at capacity",
        }
    }
}

/// The candidate's cost against the baseline's: from prices, or else from throughput where `basis` allows that.
pub fn cost_change_tile(comparison: &Comparison, basis: CostBasis, load: Option<&str>) -> Tile {
    let at = load.map_or(basis.place().into(), |load| format!("at {load}"));
    let label = format!("Cost of {}", short_name(&comparison.current.name));
    if let Some((key, unit, it)) =
        PRICED.iter().find_map(|(key, unit)| Some((key, unit, comparison.metrics.get(*key)?)))
    {
        let [before, after] = [it.baseline, it.current].map(|price| rounded(key, price));
        return change_tile(label, it, format!("{before} → {after} {unit} {at}"));
    }
    let rates = match basis {
        _ if comparison.changes.iter().any(|change| change.setting == "gpu") => &[][..],
        CostBasis::Concurrency => &[metric::THROUGHPUT, metric::INPUT_THROUGHPUT],
        CostBasis::Capacity => &[metric::GOODPUT],
        CostBasis::FixedLoad => return Tile::unknown(COST, "a fixed load can't show a difference; compare capacities"),
        CostBasis::Unknown => &[],
    };
    match rates.iter().find_map(|key| inverse(comparison.metrics.get(*key)?)) {
        Some(change) => change_tile(label, &change, format!("per token {at}, on equal hardware")),
        None => Tile::unknown(COST, "no price was given"),
    }
}

/// The change of a rate's inverse. It is better where the rate is.
fn inverse(rate: &MetricChange) -> Option<MetricChange> {
    let invert = |delta: f64| (delta > -1.0 && !rate.absolute).then(|| 1.0 / (1.0 + delta) - 1.0);
    let (low, high) = (rate.high.and_then(invert), rate.low.and_then(invert));
    Some(MetricChange { delta: invert(rate.delta)?, low, high, ..rate.clone() })
}

/// A change in words that claim no more than its verdict.
pub fn change_tile(label: String, change: &MetricChange, note: String) -> Tile {
    let size = match change.delta {
        _ if change.absolute => (if change.delta > 0.0 { "Higher" } else { "Lower" }).into(),
        1.0.. => format!("{:.1}× as high", 1.0 + change.delta),
        0.0.. => format!("{} higher", percent(change.delta)),
        _ => format!("{} lower", percent(-change.delta)),
    };
    let range = range(change.low, change.high, signed_percent).filter(|_| !change.absolute);
    let range = clause("95% CI ", range, "");
    let (value, tone, range) = match change.verdict {
        Verdict::Better => (size, Tone::Good, range),
        Verdict::Worse => (size, Tone::Bad, range),
        Verdict::Same => ("About the same".into(), Tone::Neutral, range),
        Verdict::Inconclusive if is_suggestive(change) => (
            format!("Perhaps {}", size.to_lowercase()),
            Tone::Neutral,
            range + "; may be noise, as the table below explains",
        ),
        Verdict::Inconclusive => ("No clear difference".into(), Tone::Neutral, range),
    };
    Tile::new(label, value).toned(tone).note(note).note(range)
}

#[cfg(test)]
mod tests {
    use tailmark_core::{LoadModel, Rate};

    use super::*;

    #[test]
    fn throughput_stands_for_cost_only_where_the_server_sets_the_pace() {
        let (low, high, verdict) = (Some(0.6), Some(1.5), Verdict::Better);
        let doubled = MetricChange { delta: 1.0, low, high, verdict, ..MetricChange::default() };
        let comparison = Comparison { metrics: [(metric::THROUGHPUT.into(), doubled)].into(), ..Comparison::default() };
        let under = |shape| cost_change_tile(&comparison, CostBasis::of(&Plan { shape, ..Plan::default() }), None);
        let closed = under(LoadModel::Closed { concurrency: 8.try_into().unwrap() });
        assert_eq!(
            (closed.value.unwrap().as_str(), closed.notes[1].as_str()),
            ("50.0% lower", "95% CI -60.0% to -37.5%")
        );
        let open = under(LoadModel::Open { rate: Rate::nearest(5.0), arrivals: "poisson".parse().unwrap(), cap: None });
        assert_eq!(open.value, None);
    }
}
