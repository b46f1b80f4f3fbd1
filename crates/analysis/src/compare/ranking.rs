//! Run sets in the order of their goodput, which settles a trade-off.

use tailmark_core::metric;
use tailmark_stats::holm;

use super::compared_sets::ComparedSets;
use super::options::{CompareOptions, LEVEL};
use crate::RunSet;
use crate::result::{GoodputRank, Summary};
use crate::summary::{confidence, summary_of};

/// Every run set must have been analysed under one SLO. One without goodput is left out.
pub fn rank(sets: &[&RunSet], options: &CompareOptions) -> Vec<GoodputRank> {
    let entry = |set: &&'_ RunSet| {
        let columns = set.columns();
        let summary = |key| summary_of(columns.get(key)?, confidence(set));

        let Summary { mean: goodput_tok_s, low, high, .. } = summary(metric::GOODPUT)?;
        let slo_share = summary(metric::SLO_SHARE).map(|it| it.mean);
        Some(GoodputRank { name: set.name.clone(), goodput_tok_s, low, high, slo_share, behind: false })
    };
    let mut ranked: Vec<_> = sets.iter().filter_map(|set| Some((entry(set)?, *set))).collect();
    ranked.sort_by(|(a, _), (b, _)| b.goodput_tok_s.total_cmp(&a.goodput_tok_s));
    let Some(best) = ranked.first().map(|(_, set)| *set) else { return Vec::new() };
    let tests: Vec<_> = ranked[1..].iter().map(|(_, set)| ComparedSets::new(best, set, options)).collect();
    let p_values: Vec<_> =
        tests.iter().map(|it| it.evidence(metric::GOODPUT).map_or(1.0, |evidence| evidence.p_changed())).collect();
    for ((entry, _), p) in ranked[1..].iter_mut().zip(holm(&p_values)) {
        entry.behind = p < LEVEL;
    }
    ranked.into_iter().map(|(entry, _)| entry).collect()
}
