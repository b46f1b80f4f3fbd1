//! Settings side by side.

use tailmark_core::metric::{self, Latency, Stat};

use super::charts::{dots, tails};
use super::plot::{Scale, Size};
use super::runs::Runs;
use super::{Block, Report, Section, Tone, VerdictBanner, requests};
use crate::paint::{BOLD, DIM, paint};
use crate::{footnotes, warning_lines};

impl Report {
    /// Of one page: the requests of more settings than this would take it past its size.
    pub const MAX_PORTRAITS: usize = 8;

    /// Settings side by side, and each by itself in a fold. The first is the baseline, which is not on trial.
    pub fn add_arms(&mut self, arms: &[Runs]) {
        self.show_arms("", arms);
        for arm in arms.iter().skip(1) {
            // A verdict between them says nothing of a side's own SLO, or of the gate that it was measured under.
            let own = arm.result.iter().flat_map(|result| &result.comparison).filter(|it| it.gate.is_some());
            for comparison in own {
                let mut comparison = comparison.clone();
                comparison.current.name.clone_from(&arm.side.name);
                self.show_comparison(&comparison, self.all_metrics);
            }
            // Nor of requests that fail on both sides alike.
            let is_news = |ruling: &VerdictBanner| ruling.tone == Tone::Bad || arm.total(metric::ERRORS) > 0;
            self.rulings.extend(Some(arm.ruling(true)).filter(is_news));
            self.check_runs(arm);
        }
        for arm in arms {
            self.warn_of(&arm.side.name, true, &arm.ending().line().unwrap_or_default());
            arm.result.iter().for_each(|it| self.warn_of(&arm.side.name, true, &warning_lines(&it.warnings)));
            self.add_setups(&arm.side, arm.began());
        }
    }

    /// `place` ends each title.
    pub(super) fn show_arms(&mut self, place: &str, arms: &[Runs]) {
        let Some(first) = arms.iter().find(|arm| arm.noise.runs > 0).or(arms.first()) else { return };
        let (keys, tails) =
            (first.headlines(), [Latency::Ttft, Latency::WorstGap, Latency::E2e].map(|it| it.at(Stat::P99).key()));
        let dots = keys.iter().map(|key| dots::by_arm(arms, key, Size::Half, Scale::Linear));
        let ends = tails.iter().map(|key| dots::by_arm(arms, key, Size::Third, Scale::FromZero));
        let warnings = || arms.iter().flat_map(|arm| &arm.noise.warnings);
        let legend = |keys: &[String]| {
            footnotes::legend(&keys.iter().map(|key| footnotes::mark(warnings(), key)).collect::<Vec<_>>())
        };
        let reading =
            "A dot is a run, and a cross one that does not count. The bar below is the mean with its 95% interval.";
        self.show(
            format!("Every run{place}"),
            [Block::plots(dots), (paint(DIM, reading) + "\n" + &legend(&keys)).into()],
        );
        let portraits: Vec<_> =
            arms.iter().filter_map(|arm| Some((arm.side.name.as_str(), arm.portrait.as_ref().ok()?))).collect();
        let distributions = tails::tails(&portraits, &first.slo());
        self.show(format!("Tails{place}"), [Block::plots(ends), legend(&tails).into(), Block::plots(distributions)]);
        let errors = arms.iter().filter_map(|arm| {
            let blocks = requests::errors(arm.all(), arm.portrait.as_ref().ok()).blocks;
            (!blocks.is_empty()).then(|| [Block::from(paint(BOLD, &arm.side.name))].into_iter().chain(blocks))
        });
        self.show(format!("Errors{place}"), errors.flatten());
        let detail = |arm: &Runs| {
            let inner = arm
                .sections()
                .into_iter()
                .flat_map(|it| [Block::from(paint(BOLD, it.title))].into_iter().chain(it.blocks));
            let blocks = [arm.own_ruling().body.into(), arm.warnings().into()].into_iter().chain(inner);
            // Arms without a portrait are too many to draw each.
            let is_kept = |block: &Block| {
                arm.portrait.is_ok() || arms.len() <= Self::MAX_PORTRAITS || !matches!(block, Block::Plots(_))
            };
            Block::Folded(Section::new(&arm.side.name, blocks.filter(is_kept)))
        };
        self.show(format!("Each by itself{place}"), arms.iter().map(detail));
        self.simulated |= arms.iter().any(|arm| arm.side.info().simulated);
    }
}
