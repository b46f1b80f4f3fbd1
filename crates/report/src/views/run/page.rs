//! The runs of one setting in a report, and several settings beside each other.

use tailmark_analysis::result::{Noise, ReproducibilityVerdict, Run, RunResult, worst_warnings};
use tailmark_analysis::{CV_LIMIT, CheckKind, Reason, RunSet};
use tailmark_core::metric::{Latency, Stat};
use tailmark_core::{Slo, metric};

use super::{tables, telemetry};
use crate::charts::{dots, tails, title_of};
use crate::format::{and_unit, clause, counted, grouped, join, percent, when};
use crate::model::plot::{Scale, Size};
use crate::model::{Banner, Block, Document, Footnote, Report, Section, Source, Tile, Tone, bad, dim, strong};
use crate::views::common::{prefixed, warnings};
use crate::views::conclusion::{Conclusion, headline};
use crate::views::requests::Drawn;
use crate::views::{noise, requests};

const MAX_HEADLINES: usize = 6;

/// All that a report shows of one setting.
pub struct Runs {
    pub set: RunSet,
    pub noise: Noise,
    /// The result, if all the runs are of one.
    pub result: Option<RunResult>,
    /// The single requests, or why they are not drawn.
    pub plot_data: Drawn,
}

impl Runs {
    fn all(&self) -> impl Iterator<Item = &Run> {
        self.set.entries.iter().map(|entry| &entry.run)
    }

    fn counted(&self) -> Vec<&Run> {
        self.set.counted().map(|(_, entry)| &entry.run).collect()
    }

    fn headlines(&self) -> Vec<String> {
        let mut keys = self.set.setup().map_or_else(metric::headlines, |setup| setup.plan.headlines());
        keys.retain(|key| self.all().any(|run| run.metrics.get(key).is_some()));
        // A table or another tool's file may have other metrics than ours.
        if keys.len() < 3 {
            let is_new = |key: &&String| metric::is_merit(key) && !key.starts_with("error") && !keys.contains(key);
            keys.extend(metric::in_order(self.noise.metrics.keys().filter(is_new)).into_iter().cloned());
        }
        if keys.is_empty() {
            keys.extend(self.noise.metrics.keys().cloned());
        }
        keys.truncate(MAX_HEADLINES);
        keys
    }

    fn started_at(&self) -> Option<jiff::Timestamp> {
        self.result.as_ref().map(|result| result.started_at)
    }

    fn conclusion(&self) -> Conclusion {
        Conclusion::new(self.set.outcome(self.result.as_ref()), self.result.as_deref())
    }

    fn slo(&self) -> Slo {
        self.set.setup().map(|setup| setup.plan.slo.clone()).unwrap_or_default()
    }

    fn warnings(&self) -> Document {
        let mut own = self.result.as_ref().map(|result| result.warnings.clone()).unwrap_or_default();
        let invalid = worst_warnings((1..).zip(self.all()).filter(|(_, run)| !run.valid));
        let causes = invalid.iter().filter(|(warning, _)| warning.code.invalidates());
        own.extend(causes.map(|(warning, runs)| prefixed(&format!("in run {}, ", runs[0]), warning)));
        warnings(own.iter().chain(self.noise.warnings.iter().filter(|it| !own.contains(it))))
    }

    /// A metric's mean or its modes.
    fn value(&self, key: &str) -> Option<String> {
        let footnote = clause(" ", Footnote::of(&self.noise.warnings, key), "");
        Some(and_unit(&noise::mode_means(key, self.noise.metrics.get(key)?), key) + &footnote)
    }

    fn tile(&self, key: &str) -> Option<Tile> {
        let own = self.noise.metrics.get(key)?;
        let note = match own.modes.len() {
            0 | 1 => noise::mean_interval(key, own).map_or("one run, no interval".into(), |it| format!("95%: {it}")),
            _ => format!("in {} of runs", join(own.modes.iter().map(|mode| percent(mode.share)), " and ")),
        };
        Some(Tile { label: title_of(key, None), value: self.value(key)?, note })
    }

    /// Whether the metrics are steady, and a sentence that says how steady.
    fn steadiness(&self, keys: &[String]) -> (bool, String) {
        let noises = || keys.iter().filter_map(|key| Some((key, self.noise.metrics.get(key)?)));
        let split = metric::listed(noises().filter(|(_, noise)| noise.modes.len() > 1).map(|(key, _)| key));
        let runs = counted(self.noise.runs, "run");
        if !split.is_empty() {
            let advice = "so one run, or a mean, would mislead";
            return (false, format!("The {runs} fall into separate modes of {split}, {advice}."));
        }
        let errors = noises().filter_map(|(key, it)| Some((key, it.one_run_error?)));
        let Some((key, error)) = errors.max_by(|a, b| a.1.total_cmp(&b.1)) else {
            return (false, "One run can't show how much of this is noise; repeat it to get intervals.".into());
        };
        let is_steady = match self.result.as_ref().filter(|result| result.plan.varies()) {
            Some(result) => result.reproducibility.verdict == ReproducibilityVerdict::Pass,
            None => noises().all(|(_, noise)| noise.summary.cv.is_none_or(|cv| cv < CV_LIMIT)),
        };
        let (label, error) = (metric::label(key), percent(error));
        let least = format!("{label}: one more run would land within ±{error} of it, 95 times in 100");
        (is_steady, format!("These are the means of {runs}. The least steady is {least}."))
    }

    /// The two main metrics, and the share of errors.
    fn in_brief(&self, keys: &[String]) -> String {
        let main = keys.iter().find(|key| key.ends_with("p95_ms")).or(keys.get(1));
        let keys = keys.first().into_iter().chain(main.filter(|main| Some(*main) != keys.first()));
        let values = keys.filter_map(|key| Some(format!("{} is {}", metric::label(key), self.value(key)?)));
        let failing = self.noise.metrics.get(metric::ERROR_RATE).map(|it| it.summary.mean).filter(|share| *share > 0.0);
        join(values, " and ") + &clause(", but ", failing.map(percent), " of requests failed")
    }

    fn banner(&self, among_others: bool) -> Banner {
        let (keys, source) = (self.headlines(), Source { name: &self.set.name, among_others });
        let heading = self.result.as_ref().map_or("\n".into(), |result| text!(": {}", super::heading(result)));
        let conclusion = self.conclusion();
        let opening = stack![strong(source.name), heading, conclusion.partial.clone()];
        let [errors, requests] = [metric::ERRORS, metric::REQUESTS].map(|key| requests::total(self.all(), key));
        let of_all = clause(" of ", (requests > 0).then(|| grouped(requests)), "");
        let failed = bad(format!("{}{of_all} requests failed", grouped(errors)));
        let errors = (errors > 0).then(|| text!("{}; latencies leave them out.\n", failed));
        if self.noise.runs == 0 {
            let body = stack![opening, errors, "No run is valid, so there is nothing to report. The warnings say why."];
            let headline = source.headline("Nothing valid was measured");
            return Banner { tone: conclusion.tone(Tone::Bad), headline, body, tiles: Vec::new() };
        }
        let ((is_steady, steadiness), brief) = (self.steadiness(&keys), self.in_brief(&keys));
        let left_out = match self.set.entries.len() - self.noise.runs {
            0 => None,
            1 => Some("One more was".into()),
            count => Some(format!("{count} more were")),
        };
        let is_clean = is_steady && left_out.is_none() && errors.is_none();
        let has_slo = conclusion.outcome.checks.iter().any(|check| matches!(check.kind, CheckKind::Slo(_)));
        let headline = match conclusion.reason() {
            Some(Reason::SloMissed) => format!("The SLO is missed: {brief}"),
            Some(Reason::SloInconclusive) => format!("These runs can't show that the SLO is met: {brief}"),
            Some(other) => headline(other),
            None => format!("The {}{brief}", when(has_slo, "SLO is met: ")),
        };
        let clean = if has_slo { Tone::Good } else { Tone::Neutral };
        let tone = conclusion.tone(if is_clean { clean } else { Tone::Caution });
        let body = stack![
            opening,
            text!("{steadiness}{}\n", clause(" ", left_out, " invalid or cut short, and left out.")),
            errors,
            self.result.as_ref().map(tables::slo),
            telemetry::diagnosis(&self.counted()),
            Footnote::legend(keys.iter().map(|key| Footnote::of(&self.noise.warnings, key)))
        ];
        let tiles = keys.iter().filter_map(|key| self.tile(key)).collect();
        Banner { tone, headline: source.headline(&headline), body, tiles }
    }

    /// All but the verdict.
    fn sections(&self) -> impl Iterator<Item = Section> {
        let (mut keys, result, data) = (self.headlines(), self.result.as_ref(), self.plot_data.as_ref().ok());
        keys.extend(self.noise.forensics.as_ref().map(|it| it.metric.clone()).filter(|key| !keys.contains(key)));
        let keys = keys.iter().filter(|_| self.set.entries.len() > 1);
        let dots = keys.map(|key| dots::in_order(&self.set, &self.noise, key));
        let noise = stack![(self.noise.runs > 0).then(|| noise::table(&self.noise))];
        let noise = if result.is_some() { Document::folded("The noise of every metric", [noise]) } else { noise };
        let metrics = result.map(|it| {
            tables::latencies(it, &self.noise) + tables::groups(it) + telemetry::rates(it) + telemetry::telemetry(it)
        });
        let tails = data.map(|data| tails::tails(&[("", data)], &self.slo()));
        let sections = [
            Some(Section::new("Every run", parts![dots, result.map(|it| tables::runs(it, &self.noise)), noise])),
            noise::attribution_section(&self.noise),
            Some(Section::new("Latency and rates", parts![metrics, tails, data.map(requests::slowest)])),
            Some(Section::new("Errors", [requests::errors(self.all(), data)])),
            Some(requests::inside("run", &self.plot_data)),
        ];
        sections.into_iter().flatten().filter(|section| !section.parts.is_empty())
    }
}

impl Report {
    /// How many settings have their single requests drawn. More would make the page too large.
    pub const MAX_DRAWN: usize = 8;

    /// Adds one setting in full, with the comparison that its result holds. `among_others` puts its name in every title.
    pub fn add_runs(&mut self, runs: &Runs, among_others: bool) {
        let source = Source { name: &runs.set.name, among_others };
        if let Some(comparison) = runs.result.as_ref().and_then(|result| result.comparison.as_ref()) {
            self.show_comparison(comparison, self.all_metrics);
            self.warn_apart_from(&[&comparison.current.name], &comparison.warnings);
        }
        self.banners.push(runs.banner(among_others));
        self.warn(source.owner(), runs.warnings());
        runs.sections().for_each(|section| self.show(source.title(&section.title), section.parts));
        self.simulated |= runs.set.info().simulated;
        self.check_runs(runs);
        self.show_setups(&runs.set, runs.started_at());
    }

    pub(in crate::views) fn check_runs(&mut self, runs: &Runs) {
        self.add_checks(&runs.set.name, &runs.conclusion().outcome, |kind| match kind {
            CheckKind::Slo(finding) => Some(tables::slo_evidence(finding, runs.noise.runs)),
            _ => None,
        });
    }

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
