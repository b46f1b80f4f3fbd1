//! The points of a sweep.

use tailmark_analysis::filled;
use tailmark_analysis::result::LoadLevel;
use tailmark_analysis::result::sweep::{SweepKey, TokenLengths};
use tailmark_core::{DryRunEstimate, Nanos, Plan, Prices, RunExtent};

use crate::dry_run::forecast;

/// The points of a sweep.
#[derive(Clone, Debug)]
pub struct Grid {
    /// Rising, and at least one.
    pub levels: Vec<LoadLevel>,
    /// Empty for the plan's own.
    pub sizes: Vec<TokenLengths>,
    /// From this level on, it ends at saturation. `None` takes every level.
    pub may_end_from: Option<f64>,
    /// Those of a baseline's points, for a plan whose length has yet to be chosen.
    pub extents: Vec<(SweepKey, RunExtent)>,
}

impl Grid {
    /// The points of a sweep of `plan`, curve by curve.
    pub fn places(&self, plan: &Plan) -> Vec<Vec<SweepKey>> {
        let own = self.sizes.is_empty().then(|| TokenLengths::of(plan));
        let curve = |sizes: TokenLengths| {
            let sizes =
                if plan.corpus.is_some() { TokenLengths { prompt_tokens: plan.prompt_tokens, ..sizes } } else { sizes };
            self.levels.iter().map(|level| SweepKey { level: *level, sizes }).collect()
        };
        self.sizes.iter().copied().chain(own).map(curve).collect()
    }

    /// Of one point of a sweep of `plan`.
    pub fn plan_at(&self, place: SweepKey, plan: &Plan) -> Plan {
        let (plan, known) = (place.over(plan), self.extents.iter().find(|(other, _)| *other == place));
        known.map(|(_, extent)| plan.with_extent(*extent)).unwrap_or(plan)
    }

    /// Of all its points.
    pub fn forecast(&self, plan: &Plan, prices: Option<Prices>) -> DryRunEstimate {
        let of_point = |place: SweepKey| forecast(&filled(self.plan_at(place, plan), Nanos::ZERO), prices);
        let each: Vec<_> = self.places(plan).into_iter().flatten().map(of_point).collect();
        DryRunEstimate {
            requests: each.iter().map(|it| it.requests).sum(),
            prompt_tokens: each.iter().map(|it| it.prompt_tokens).sum(),
            output_tokens: each.iter().map(|it| it.output_tokens).sum(),
            duration_s: each.iter().map(|it| Some(it.duration_s? + plan.cooldown.secs())).sum(),
            cost: each.iter().map(|it| it.cost).sum(),
        }
    }
}
