//! The runs of one setting.

use tailmark_analysis::plot_data::PlotData;
use tailmark_analysis::result::{MetricNoise, Noise, ReproducibilityVerdict, Run, RunResult, TooManyErrors};
use tailmark_analysis::{CV_LIMIT, RunSet, SloFinding, judge_slo, slo_outcome};
use tailmark_core::{GateOutcome, Slo, Warning, metric};
use tailmark_util::text::{counted, grouped, percent, printable};

use super::charts::{dots, tails, title_of};
use super::completion::Ending;
use super::{Block, Report, Section, Tile, Tone, VerdictBanner, named, passed, requests};
use crate::document::{Document, passage};
use crate::format_number::{figure, span, unit};
use crate::paint::{BAD, BOLD, paint};
use crate::terminal::measurement;
use crate::terminal::telemetry::{diagnosis, telemetry};
use crate::{footnotes, warning_lines};

const MAX_HEADLINES: usize = 6;

pub struct Runs {
    pub side: RunSet,
    pub noise: Noise,
    /// Where they are all of one result.
    pub result: Option<RunResult>,
    /// Or why there is none.
    pub portrait: Result<PlotData, String>,
}

impl Runs {
    pub(super) fn all(&self) -> impl Iterator<Item = &Run> {
        self.side.trials.iter().map(|trial| &trial.run)
    }

    pub(super) fn headlines(&self) -> Vec<String> {
        let usual = self.side.setup().map_or_else(metric::headlines, |setup| setup.plan.headlines());
        let mut keys: Vec<_> =
            usual.into_iter().filter(|key| self.all().any(|run| run.metrics.get(key).is_some())).collect();
        // A table or another tool's file may have other metrics than ours.
        let others = metric::in_order(
            self.noise.metrics.keys().filter(|key| metric::is_merit(key) && !key.starts_with("error")),
        );
        let is_short = keys.len() < 3;
        let others: Vec<_> = others.into_iter().filter(|key| is_short && !keys.contains(key)).cloned().collect();
        keys.extend(others);
        keys.extend(self.noise.metrics.keys().take(if keys.is_empty() { MAX_HEADLINES } else { 0 }).cloned());
        keys.truncate(MAX_HEADLINES);
        keys
    }

    pub(super) fn began(&self) -> Option<jiff::Timestamp> {
        self.result.as_ref().map(|result| result.started_at)
    }

    pub(super) fn ending(&self) -> Ending {
        self.result.as_ref().map(|it| Ending { partial: it.partial, stopped: it.stopped }).unwrap_or_default()
    }

    pub fn too_many_errors(&self) -> Option<TooManyErrors> {
        let limit = self.side.setup().and_then(|setup| setup.plan.error_limit).unwrap_or_default();
        tailmark_analysis::result::TooManyErrors::find(limit, self.side.counted().map(|(_, trial)| &trial.run))
    }

    pub(super) fn total(&self, key: &str) -> u64 {
        self.all().map(|run| run.metrics.count(key)).fold(0, u64::saturating_add)
    }

    pub(super) fn slo(&self) -> Slo {
        self.side.setup().map(|setup| setup.plan.slo.clone()).unwrap_or_default()
    }

    pub(super) fn warnings(&self) -> String {
        let mut warnings = self.result.as_ref().map(|result| result.warnings.clone()).unwrap_or_default();
        let invalid = tailmark_analysis::result::worst_warnings((1..).zip(self.all()).filter(|(_, run)| !run.valid));
        let placed = |(warning, runs): &(&Warning, Vec<usize>)| Warning {
            message: format!("in run {}, {}", runs[0], warning.message),
            ..(*warning).clone()
        };
        warnings.extend(invalid.iter().filter(|(warning, _)| warning.code.invalidates()).map(placed));
        let untold: Vec<_> = self.noise.warnings.iter().filter(|it| !warnings.contains(it)).cloned().collect();
        warning_lines(&warnings) + &warning_lines(&untold)
    }

    /// A metric's mean or its modes.
    fn value(&self, key: &str) -> Option<String> {
        let modes: Vec<_> =
            self.noise.metrics.get(key)?.modes.iter().map(|mode| figure(key, Some(mode.mean))).collect();
        let sign = footnotes::mark(&self.noise.warnings, key).map(|sign| format!(" {sign}")).unwrap_or_default();
        Some(format!("{} {}", modes.join(" or "), unit(key)).trim_end().to_string() + &sign)
    }

    fn tile(&self, key: &str) -> Option<Tile> {
        let MetricNoise { summary, modes, .. } = self.noise.metrics.get(key)?;
        let note = match summary.low.zip(summary.high) {
            _ if modes.len() > 1 => {
                format!("in {} of runs", modes.iter().map(|it| percent(it.share)).collect::<Vec<_>>().join(" and "))
            }
            // With few runs the interval reaches below zero, where no time or rate lies.
            Some((low, high)) if metric::meaning(key).is_some() && summary.mean >= 0.0 => {
                format!("95%: {}", span(key, low.max(0.0), high))
            }
            Some((low, high)) => format!("95%: {}", span(key, low, high)),
            None => "one run, no interval".into(),
        };
        Some(Tile { label: title_of(key, None), value: self.value(key)?, note })
    }

    /// Whether the figures can be trusted, in words.
    fn trust(&self, keys: &[String]) -> (bool, String) {
        let noises = || keys.iter().filter_map(|key| Some((key, self.noise.metrics.get(key)?)));
        let split: Vec<_> = noises().filter(|(_, noise)| noise.modes.len() > 1).map(|(key, _)| key).collect();
        let least_steady =
            noises().filter_map(|(key, it)| Some((key, it.one_run_error?))).max_by(|a, b| a.1.total_cmp(&b.1));
        let runs = counted(self.noise.runs as u64, "run");
        match least_steady {
            _ if !split.is_empty() => (
                false,
                format!(
                    "The {runs} fall into separate modes of {}, so one run, or a mean, would mislead.",
                    metric::listed(split)
                ),
            ),
            None => (false, "One run can't show how much of this is luck; repeat it to get intervals.".into()),
            Some((key, error)) => (
                match self.result.as_ref().filter(|result| result.plan.varies()) {
                    Some(result) => result.reproducibility.verdict == ReproducibilityVerdict::Pass,
                    None => noises().all(|(_, noise)| noise.summary.cv.is_none_or(|cv| cv < CV_LIMIT)),
                },
                format!(
                    "These are the means of {runs}. The least steady is {}: one more run would land within ±{} of it, 95 times in 100.",
                    metric::label(key),
                    percent(error)
                ),
            ),
        }
    }

    pub(super) fn ruling(&self, has_company: bool) -> VerdictBanner {
        let ruling = self.own_ruling();
        VerdictBanner { headline: named(&self.side.name, has_company, ruling.headline), ..ruling }
    }

    pub(super) fn own_ruling(&self) -> VerdictBanner {
        let (keys, name) = (self.headlines(), &self.side.name);
        let heading = self.result.as_ref().map(|result| format!("{}: {}", paint(BOLD, name), crate::heading(result)));
        let heading = heading.unwrap_or_else(|| paint(BOLD, name) + "\n");
        let (stopped, total) = (self.ending().line(), |key| self.total(key));
        let errors = (total(metric::ERRORS) > 0).then(|| {
            let of = Some(total(metric::REQUESTS)).filter(|all| *all > 0).map(|all| format!(" of {}", grouped(all)));
            format!(
                "{}; latencies leave them out.\n",
                paint(BAD, format!("{}{} requests failed", grouped(total(metric::ERRORS)), of.unwrap_or_default()))
            )
        });
        if self.noise.runs == 0 {
            let body = passage![
                heading,
                stopped,
                errors,
                "No run is valid, so there is no figure to report. The warnings say why.\n"
            ];
            return VerdictBanner {
                tone: Tone::Bad,
                headline: "Nothing valid was measured".into(),
                body,
                tiles: Vec::new(),
            };
        }
        let (is_steady, trust) = self.trust(&keys);
        let main = keys.iter().find(|key| key.ends_with("p95_ms")).or(keys.get(1));
        let told = keys.first().into_iter().chain(main.filter(|main| Some(*main) != keys.first()));
        let told: Vec<_> =
            told.filter_map(|key| Some(format!("{} is {}", metric::label(key), self.value(key)?))).collect();
        let failing = self.noise.metrics.get(metric::ERROR_RATE).map(|it| it.summary.mean).filter(|share| *share > 0.0);
        let failing = failing.map(|share| format!(", but {} of requests failed", percent(share))).unwrap_or_default();
        let (told, left_out) = (told.join(" and ") + &failing, self.side.trials.len() - self.noise.runs);
        let is_clean = is_steady && left_out == 0 && errors.is_none();
        let (tone, headline) =
            self.ending().over(match slo_outcome(&self.slo_findings()).filter(|_| self.result.is_some()) {
                Some(GateOutcome::Fail) => (Tone::Bad, format!("The SLO is missed: {told}")),
                _ if let Some(errors) = self.too_many_errors() => (Tone::Bad, format!("Too many errors: {errors}")),
                Some(GateOutcome::Inconclusive) => {
                    (Tone::Caution, format!("These runs can't show that the SLO is met: {told}"))
                }
                Some(GateOutcome::Pass) => {
                    (if is_clean { Tone::Good } else { Tone::Caution }, format!("The SLO is met: {told}"))
                }
                None => (if is_clean { Tone::Neutral } else { Tone::Caution }, format!("The {told}")),
            });
        let left_out = (left_out > 0).then(|| {
            format!(
                " {} invalid or cut short, and left out.",
                match left_out {
                    1 => "One more was".into(),
                    count => format!("{count} more were"),
                }
            )
        });
        let signs: Vec<_> = keys.iter().map(|key| footnotes::mark(&self.noise.warnings, key)).collect();
        let slo = self.result.as_ref().map(measurement::slo);
        let counted_runs: Vec<_> = self.side.counted().map(|(_, trial)| &trial.run).collect();
        let body = passage![
            heading,
            stopped,
            trust,
            left_out,
            "\n",
            errors,
            slo,
            diagnosis(&counted_runs),
            footnotes::legend(&signs)
        ];
        VerdictBanner { tone, headline, body, tiles: keys.iter().filter_map(|key| self.tile(key)).collect() }
    }

    fn slo_findings(&self) -> Vec<SloFinding> {
        let runs: Vec<_> = self.side.counted().map(|(_, trial)| &trial.run).collect();
        self.side.setup().map(|setup| judge_slo(&setup.plan, &runs)).unwrap_or_default()
    }

    fn figures(&self) -> Document {
        let Some(result) = &self.result else { return passage![] };
        let rates = measurement::rates(result) + &telemetry(result);
        passage![measurement::latencies(result, &self.noise), crate::terminal::groups::groups(result), rates]
    }

    /// All but the verdict.
    pub(super) fn sections(&self) -> Vec<Section> {
        let mut keys = self.headlines();
        keys.extend(self.noise.forensics.as_ref().map(|it| it.metric.clone()).filter(|key| !keys.contains(key)));
        let dots = keys.iter().filter(|_| self.side.trials.len() > 1).map(|key| dots::in_order(self, key));
        let table = self.result.as_ref().map(|result| measurement::runs(result, &self.noise));
        let noise = (self.noise.runs > 0).then(|| crate::terminal::noise::table(&self.noise));
        let noise = match table {
            Some(_) => Block::Folded(Section::new("The noise of every metric", [noise.into()])),
            None => noise.into(),
        };
        let distributions = self.portrait.iter().flat_map(|portrait| tails::tails(&[("", portrait)], &self.slo()));
        let mut sections = vec![
            Section::new("Every run", [Block::plots(dots), table.into(), noise]),
            requests::flips(&self.noise),
            Section::new(
                "Latency and rates",
                [self.figures().into(), Block::plots(distributions), requests::slowest(&self.portrait)],
            ),
            requests::errors(self.all(), self.portrait.as_ref().ok()),
            requests::scene(&self.portrait),
        ];
        sections.retain(|section| !section.blocks.is_empty());
        sections
    }
}

impl Report {
    /// One setting in full, with the comparison that its result holds. `has_company` puts its name in every title.
    pub fn add_runs(&mut self, runs: &Runs, has_company: bool) {
        if let Some(comparison) = runs.result.as_ref().and_then(|result| result.comparison.as_ref()) {
            self.show_comparison(comparison, self.all_metrics);
            self.warn_apart_from(&[&comparison.current.name], &comparison.warnings);
        }
        self.rulings.push(runs.ruling(has_company));
        self.warn_of(&runs.side.name, has_company, &runs.warnings());
        let name = if has_company { format!(": {}", runs.side.name) } else { String::new() };
        self.evidence.extend(runs.sections().into_iter().map(|it| Section { title: it.title + &name, ..it }));
        self.simulated |= runs.side.info().simulated;
        self.check_runs(runs);
        self.add_setups(&runs.side, runs.began());
    }

    pub(super) fn check_runs(&mut self, runs: &Runs) {
        let (name, valid) = (&runs.side.name, runs.noise.runs);
        let (all, ending) = (counted(runs.side.trials.len() as u64, "run"), runs.ending());
        let errors = runs.too_many_errors().map(|errors| format!("; {errors}"));
        let is_valid = valid > 0 && ending.breakage().is_none() && errors.is_none();
        let message = format!("{valid} of {all} count{}{}", ending.clause(), errors.unwrap_or_default());
        self.check(name, "a valid measurement", passed(is_valid), message);
        for finding in runs.slo_findings() {
            let title = format!("SLO: {} within {}", metric::label(&finding.limit.metric.key()), finding.limit.limit);
            self.check(&printable(name, 200), title, finding.outcome, measurement::slo_evidence(&finding, valid));
        }
    }
}
