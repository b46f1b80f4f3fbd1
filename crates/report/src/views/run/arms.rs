//! Several settings beside each other in a report.

use tailmark_core::metric::{self, Latency, Stat};

use super::Runs;
use crate::charts::{dots, tails};
use crate::model::plot::{Scale, Size};
use crate::model::{Block, Document, Footnote, Report, Tone, dim};
use crate::views::{requests, warnings};

impl Report {
    /// How many settings have their single requests drawn. More would make the page too large.
    pub const MAX_DRAWN: usize = 8;

    /// Adds settings beside each other, and each by itself in a fold. The first is the baseline, which is not judged.
    pub fn add_arms(&mut self, arms: &[Runs]) {
        self.show_arms("", arms);
        for arm in arms.iter().skip(1) {
            // A verdict between them says nothing of an arm's own SLO, or of the gate that it was measured under.
            if let Some(mut gated) =
                arm.result.as_ref().and_then(|it| it.comparison.clone()).filter(|it| it.gate.is_some())
            {
                gated.current.name.clone_from(&arm.set.name);
                self.show_comparison(&gated, self.all_metrics);
            }
            // Nor of requests that fail in both alike.
            let has_errors = requests::total(arm.all(), metric::ERRORS) > 0;
            self.banners.extend(Some(arm.banner(true)).filter(|banner| banner.tone == Tone::Bad || has_errors));
            self.check_runs(arm);
        }
        for arm in arms {
            let own = warnings(arm.result.iter().flat_map(|result| &result.warnings));
            self.warn(Some(&arm.set.name), stack![arm.conclusion().partial, own]);
            self.show_setups(&arm.set, arm.started_at());
        }
    }

    /// `place` ends each title.
    pub(in crate::views) fn show_arms(&mut self, place: &str, arms: &[Runs]) {
        let Some(first) = arms.iter().find(|arm| arm.noise.runs > 0).or(arms.first()) else { return };
        let sets: Vec<_> = arms.iter().map(|arm| (&arm.set, &arm.noise)).collect();
        let legend = |keys: &[String]| {
            Footnote::legend(keys.iter().map(|key| Footnote::of(arms.iter().flat_map(|arm| &arm.noise.warnings), key)))
        };
        let keys = first.headlines();
        let dots = keys.iter().map(|key| dots::by_arm(&sets, key, Size::Half, Scale::Linear));
        let reading =
            "A dot is a run, and a cross one that does not count. The bar below is the mean with its 95% interval.\n";
        self.show(format!("Every run{place}"), parts![dots, stack![dim(reading), legend(&keys)]]);

        let keys = [Latency::Ttft, Latency::WorstGap, Latency::E2e].map(|it| it.at(Stat::P99).key());
        let dots = keys.iter().map(|key| dots::by_arm(&sets, key, Size::Third, Scale::FromZero));
        let drawn: Vec<_> =
            arms.iter().filter_map(|arm| Some((arm.set.name.as_str(), arm.plot_data.as_ref().ok()?))).collect();
        self.show(format!("Tails{place}"), parts![dots, legend(&keys), tails::tails(&drawn, &first.slo())]);

        let errors = arms.iter().map(|arm| (arm, requests::errors(arm.all(), arm.plot_data.as_ref().ok())));
        let errors = errors.filter(|(_, table)| !table.is_empty());
        self.show(format!("Errors{place}"), errors.flat_map(|(arm, table)| [Document::heading(&arm.set.name), table]));
        let detail = |arm: &Runs| {
            let mut parts = vec![arm.banner(false).body, arm.warnings()];
            parts.extend(arm.sections().flat_map(|it| [Document::heading(it.title)].into_iter().chain(it.parts)));
            if arm.plot_data.is_err() && arms.len() > Self::MAX_DRAWN {
                parts.retain(|part| !matches!(part.blocks.first(), Some(Block::Plot(_))));
            }
            Document::folded(&arm.set.name, parts)
        };
        self.show(format!("Each by itself{place}"), arms.iter().map(detail));
        self.simulated |= arms.iter().any(|arm| arm.set.info().simulated);
    }
}
