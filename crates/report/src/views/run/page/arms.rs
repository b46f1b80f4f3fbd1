//! Several settings beside each other in a report.

use tailmark_analysis::Status;
use tailmark_analysis::result::{Comparison, GoodputRank};
use tailmark_core::metric::{self, Latency, Stat};

use super::Runs;
use super::overview::{Order, of_arms};
use crate::charts::{dots, tails};
use crate::model::plot::{Scale, Size};
use crate::model::{Banner, Block, Document, Footnote, Overview, Report, Source, dim};
use crate::views::common::warnings;
use crate::views::comparison::page::focused_warnings;
use crate::views::comparison::{answer_of_several, heading};
use crate::views::requests;

/// What a comparison does not say of a candidate: a fault, a gate that it was measured under, or requests that fail in
/// the baseline too. Among many, a chart shows who misses the SLO.
fn own_banner(arm: &Runs, is_only: bool) -> Option<Banner> {
    let (answer, source) = (arm.answer(), Source { name: &arm.set.name, among_others: true });
    let has_news = arm.stored_comparison().is_some_and(|it| it.gate.is_some())
        || arm.conclusion().outcome.fault().is_some()
        || requests::total(arm.all(), metric::ERRORS) > 0
        || (is_only && arm.conclusion().outcome.status == Status::Failed);
    has_news.then(|| Banner { answer: source.answer(answer), overview: Overview::default(), body: arm.findings() })
}

impl Report {
    /// Adds settings beside each other, and each by itself in a fold. The first is the baseline, which is not judged.
    pub fn add_arms(&mut self, arms: &[Runs], comparisons: &[&Comparison], ranks: &[GoodputRank]) {
        let (answer, body) = (answer_of_several(comparisons, ranks), comparisons.iter().map(|it| heading(it)).into());
        let mut banners = vec![Banner { answer, overview: Overview::default(), body }];
        banners.extend(arms.iter().skip(1).filter_map(|arm| own_banner(arm, arms.len() == 2)));
        // The overview is of them all, and goes with the answer that opens the page.
        let first = (0..banners.len()).min_by_key(|at| banners[*at].answer.precedence()).unwrap_or(0);
        let order = (!ranks.is_empty())
            .then(|| Order { key: metric::GOODPUT, names: ranks.iter().map(|it| it.name.clone()).collect() });
        let compared = banners[0].answer.headline.clone();
        banners[first].answer.notes.splice(..0, (first > 0).then_some(compared));
        banners[first].overview = of_arms(&Vec::from_iter(arms), comparisons, order);
        self.banners.extend(banners);
        self.show_comparisons(comparisons, "", true);
        for (it, warning) in comparisons.iter().flat_map(|it| it.warnings.iter().map(move |warning| (it, warning))) {
            // Results that share a warning then list it together.
            self.warn(warning.subject.as_deref(), focused_warnings(it, [&warning.without_subject()]));
        }
        self.show_loads_of(arms);
        self.show_arms("", arms);
        for arm in arms.iter().skip(1) {
            if let Some(stored) = arm.stored_comparison().filter(|it| it.gate.is_some()) {
                let mut stored = stored.clone();
                stored.current.name.clone_from(&arm.set.name);
                self.show_comparisons(&[&stored], "", false);
            }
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
            let mut parts = vec![arm.findings(), arm.warnings()];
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
