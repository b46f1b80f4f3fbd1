//! The runs of one setting in a report.

mod arms;
pub(in crate::views) mod overview;

use tailmark_analysis::result::{Comparison, Noise, Run, RunResult, worst_warnings};
use tailmark_analysis::{CheckKind, RunSet};
use tailmark_core::{Slo, metric};

use super::{sessions, tables, telemetry};
use crate::charts::{dots, tails};
use crate::format::{and_unit, clause, counted, grouped, join, percent};
use crate::model::{Answer, Banner, Document, Report, Section, Source, Tone, bad, strong};
use crate::views::common::{prefixed, warnings};
use crate::views::comparison::page::focused_warnings;
use crate::views::conclusion::{Conclusion, headline};
use crate::views::requests::Drawn;
use crate::views::{comparison, noise, requests};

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
        let all = warnings(own.iter().chain(self.noise.warnings.iter().filter(|it| !own.contains(it))));
        let keys = self.result.as_ref().map_or_else(|| self.headlines(), super::main_keys);
        stack![self.conclusion().partial, all.focused_on(&[keys, self.main_keys()].concat())]
    }

    /// How far the runs agree, and how many do not count.
    fn steadiness(&self, keys: &[String]) -> String {
        let errors = keys.iter().filter_map(|key| Some((key, self.noise.metrics.get(key)?.one_run_error?)));
        let least = errors.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(key, error)| {
            let (runs, label, error) = (counted(self.noise.runs, "run"), metric::label(key), percent(error));
            let least = format!("{label}: one more run would land within ±{error} of it, 95 times in 100");
            format!("These are the means of {runs}. The least steady is {least}.\n")
        });
        let left_out = Some(self.set.entries.len() - self.noise.runs).filter(|count| *count > 0);
        let left_out = left_out.map(|count| counted(count, "run"));
        least.unwrap_or_default() + &clause("Left out as invalid or cut short: ", left_out, ".\n")
    }

    /// Of runs that are not of one result, such as a table's: the two main metrics, and the share of errors.
    fn pooled_answer(&self) -> Answer {
        let value = |key: &String| Some(and_unit(&noise::mode_means(key, self.noise.metrics.get(key)?), key));
        let values =
            self.main_keys().into_iter().filter_map(|key| Some(format!("{} is {}", metric::label(&key), value(&key)?)));
        let failing = self.noise.metrics.get(metric::ERROR_RATE).map(|it| it.summary.mean).filter(|share| *share > 0.0);
        let failing = clause(", but ", failing.map(percent), " of requests failed");
        let outcome = self.conclusion().outcome;
        let found = Answer::new(Tone::Neutral, format!("The {}{failing}.", join(values, " and ")));
        let answer = match outcome.reasons.first() {
            _ if self.noise.runs == 0 => Answer::new(Tone::Bad, "Nothing valid was measured."),
            Some(reason) => found.under(headline(reason) + "."),
            None => found,
        };
        answer.judged(&outcome).simulated(self.set.info().simulated)
    }

    /// With a note on any modes, which a mean hides.
    fn answer(&self) -> Answer {
        let own = self.result.as_ref().filter(|result| !result.summary.is_empty() || self.noise.runs == 0);
        let keys = self.headlines();
        let split =
            metric::listed(keys.iter().filter(|key| self.noise.metrics.get(*key).is_some_and(|it| it.modes.len() > 1)));
        let modes = format!("The runs fall into separate modes of {split}, so one run, or a mean, would mislead.");
        own.map_or_else(|| self.pooled_answer(), super::answer).note((!split.is_empty()).then_some(modes))
    }

    fn findings(&self) -> Document {
        let heading = self.result.as_ref().map_or("\n".into(), |result| text!(": {}", super::heading(result)));
        let [errors, requests] = [metric::ERRORS, metric::REQUESTS].map(|key| requests::total(self.all(), key));
        let of_all = clause(" of ", (requests > 0).then(|| grouped(requests)), "");
        let failed = bad(format!("{}{of_all} requests failed", grouped(errors)));
        stack![
            strong(&self.set.name),
            heading,
            self.steadiness(&self.headlines()),
            (errors > 0).then(|| text!("{}; latencies leave them out.\n", failed)),
            self.result.as_ref().map(sessions::lines),
            self.result.as_ref().map(tables::slo),
            telemetry::diagnosis(&self.counted())
        ]
    }

    fn stored_comparison(&self) -> Option<&Comparison> {
        self.result.as_ref()?.comparison.as_ref()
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
            tables::latencies(it, &self.noise)
                + sessions::table(it)
                + tables::groups(it)
                + telemetry::rates(it)
                + telemetry::telemetry(it)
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
        let (answer, stored) = (source.answer(runs.answer()), runs.stored_comparison());
        let overview = overview::of_arms(&[runs], stored.as_slice(), None);
        self.banners.push(Banner { answer, overview, body: runs.findings() + stored.map(comparison::heading) });
        if let Some(it) = stored {
            self.show_comparisons(&[it], "", true);
            self.warn(None, focused_warnings(it, it.warnings.iter().filter(|own| !own.has_subject(&it.current.name))));
        }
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
}
