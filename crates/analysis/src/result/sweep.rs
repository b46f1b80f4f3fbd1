//! The result of a sweep, and of setting one against another.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tailmark_core::{LengthDistribution, Plan, RunExtent};

use crate::result::{Comparison, LoadAxis, LoadLevel, LoadSeries, Run, RunResult, Summary};

/// The result of `sweep`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Sweep {
    #[serde(flatten)]
    pub series: LoadSeries,
    pub by: LoadAxis,
    /// Those of one pair of lengths stand together, with rising levels.
    pub points: Vec<Point>,
    /// Empty where lengths were swept too.
    #[serde(flatten)]
    pub saturation: Saturation,
    /// One for each pair of lengths, where there are several.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub curves: Vec<Curve>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comparison: Option<SweepComparison>,
}

impl Sweep {
    pub fn new(series: LoadSeries, by: LoadAxis) -> Self {
        Self { series, by, points: Vec::new(), saturation: Saturation::default(), curves: Vec::new(), comparison: None }
    }

    pub fn measurement_at(&self, point: &Point) -> RunResult {
        self.series.part(self.plan_at(point), point.runs.clone())
    }

    pub fn plan_at(&self, point: &Point) -> Plan {
        let plan = point.place.over(&self.series.plan);
        point.extent.map(|extent| plan.with_extent(extent)).unwrap_or(plan)
    }

    /// That of the best point. `None` where none was judged.
    pub fn slo_outcome(&self) -> Option<tailmark_core::GateOutcome> {
        self.points.iter().filter_map(Point::slo_outcome).min()
    }

    /// The points of each pair of lengths, with their bend.
    pub fn by_curve(&self) -> impl Iterator<Item = (&[Point], &Saturation)> {
        let bends = self.curves.iter().map(|curve| &curve.saturation).chain([&self.saturation]);
        self.points.chunk_by(|a, b| a.place.sizes == b.place.sizes).zip(bends)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TokenLengths {
    pub prompt_tokens: LengthDistribution,
    pub output_tokens: LengthDistribution,
}

impl TokenLengths {
    pub fn of(plan: &Plan) -> Self {
        Self { prompt_tokens: plan.prompt_tokens, output_tokens: plan.output_tokens }
    }
}

/// What sets a point apart from the others.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SweepKey {
    #[serde(flatten)]
    pub level: LoadLevel,
    #[serde(flatten)]
    pub sizes: TokenLengths,
}

impl SweepKey {
    pub fn over(self, plan: &Plan) -> Plan {
        let TokenLengths { prompt_tokens, output_tokens } = self.sizes;
        let mut plan = Plan { prompt_tokens, output_tokens, ..self.level.over(plan) };
        if let Some(corpus) = plan.corpus.as_mut().filter(|corpus| !corpus.own_output) {
            (corpus.mean_output_tokens, corpus.most_output_tokens) = (output_tokens.mean(), output_tokens.max());
        }
        plan
    }
}

/// The runs under one load.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Point {
    #[serde(flatten)]
    pub place: SweepKey,
    /// The number of its first run's file of records.
    pub first_run: u32,
    /// Where no length was given, each point has its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extent: Option<RunExtent>,
    pub runs: Vec<Run>,
    pub summary: BTreeMap<String, Summary>,
    /// In most of its runs, requests came faster than they were served.
    pub backlog: bool,
    /// A point with a backlog meets none, whatever its short runs showed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slo_met: Option<bool>,
    /// Its runs show neither that the SLO is met nor that it is missed. `slo_met` is then false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub slo_inconclusive: bool,
}

impl Point {
    pub fn slo_outcome(&self) -> Option<tailmark_core::GateOutcome> {
        tailmark_core::GateOutcome::of_slo(self.slo_met, self.slo_inconclusive)
    }
}

/// The shape of throughput over the levels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Saturation {
    pub knee: Option<Knee>,
    pub plateau_tok_s: Option<f64>,
    /// The level from which throughput stays clearly under its peak.
    pub falls_back_at: Option<f64>,
    /// The highest level up to which every point meets the SLO.
    pub within_slo: Option<f64>,
}

/// The levels between which more load stops buying throughput.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Knee {
    pub low: f64,
    pub high: f64,
}

/// The bend of one pair of lengths.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Curve {
    #[serde(flatten)]
    pub sizes: TokenLengths,
    #[serde(flatten)]
    pub saturation: Saturation,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SweepComparison {
    /// Its metrics are those of the point `at`; its outcome, gate and warnings cover all points.
    #[serde(flatten)]
    pub whole: Comparison,
    /// The last point before the baseline's knee, or else the last that both have.
    pub at: SweepKey,
    pub points: Vec<PointComparison>,
    pub baseline_curves: Vec<Curve>,
    pub current_curves: Vec<Curve>,
}

/// Two sweeps at one load.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PointComparison {
    #[serde(flatten)]
    pub place: SweepKey,
    #[serde(flatten)]
    pub comparison: Comparison,
}
