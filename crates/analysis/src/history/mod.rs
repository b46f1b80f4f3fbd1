//! How each metric went over many dated results: its change points and its trends.
//!
//! The unit of evidence is the result. Its runs share the noise of one server start, so their spread says little of the
//! next result.

mod gate;
mod timeline;
mod warnings;

use std::collections::BTreeMap;

use jiff::Timestamp;
use tailmark_core::{BenchTool, GateCheck, Warning, WarningCode, metric};
use tailmark_stats::unsteady;
use tailmark_util::text::{counted, printable};

pub use self::timeline::{ChangeEstimate, ChangePoint, DatedPoint, MetricHistory, Segment, Trend};
use crate::metric_role::is_main;
use crate::result::{ConfigChange, Verdict};
use crate::summary::confidence;
use crate::{RunConfig, RunSet, setup_changes, workload_differences};

/// The chance that anything is marked in a history in which nothing changed.
const LEVEL: f64 = 0.05;
/// The part of it that all but the main metrics share.
const MINOR_SHARE: f64 = 0.2;
const MIN_TESTED: usize = 6;
/// Of one series. The search for change points grows with the square.
const MAX_RESULTS: usize = 1000;
const MAX_SERIES: usize = 200;
/// Only a damaged file has a larger metric, whose square could overflow.
const LARGEST: f64 = 1e100;

/// One result, or one arm of an experiment.
pub struct DatedResult {
    pub at: Timestamp,
    pub arm: Option<String>,
    /// Of rows of a table, which has no plan: their load and setting in words.
    pub table_series: Option<String>,
    pub run_set: RunSet,
}

impl DatedResult {
    fn name(&self) -> String {
        self.arm.as_ref().map_or(self.run_set.name.clone(), |arm| format!("{}:{arm}", self.run_set.name))
    }
}

#[derive(Clone, Debug)]
pub struct History {
    /// The one that was measured last comes first.
    pub series: Vec<HistorySeries>,
    /// The results without a valid run that no sound one follows, the latest first.
    pub invalid_at_end: Vec<String>,
    pub warnings: Vec<Warning>,
}

/// The results that can be set beside each other: those of one workload, and of one arm.
#[derive(Clone, Debug)]
pub struct HistorySeries {
    pub arm: Option<String>,
    /// As in [`DatedResult`].
    pub table_series: Option<String>,
    /// How its workload differs from the first series'.
    pub differences: Vec<String>,
    /// The oldest first.
    pub results: Vec<HistoryEntry>,
    /// It has results enough to look for changes.
    pub is_tested: bool,
    /// The main ones first, each part in the order of tables.
    pub metrics: Vec<MetricHistory>,
    /// Empty without a gate.
    pub gate_checks: Vec<GateCheck>,
    /// The runs of the first of `results`, and of the last.
    first: RunSet,
    latest: RunSet,
    pub warnings: Vec<Warning>,
}

#[derive(Clone, Debug)]
pub struct HistoryEntry {
    pub name: String,
    pub at: Timestamp,
    /// Those that count.
    pub runs: usize,
    pub setup: RunConfig,
    /// From the result before.
    pub changes: Vec<ConfigChange>,
}

impl History {
    /// `margin` is the share within which a change is of no weight.
    pub fn of(mut results: Vec<DatedResult>, margin: f64) -> Self {
        results.sort_by_key(|result| result.at);
        let (mut groups, mut invalid) = (Vec::<Vec<(&DatedResult, &RunConfig)>>::new(), Vec::new());
        for result in results.iter().rev() {
            let mut values = result.run_set.runs().flat_map(|run| run.metrics.iter()).peekable();
            let is_sound = values.peek().is_some() && values.all(|(_, value)| value.abs() < LARGEST);
            let Some(setup) = result.run_set.setup().filter(|_| is_sound) else {
                invalid.push(result);
                continue;
            };
            let is_alike = |(other, its): &(&DatedResult, &RunConfig)| {
                (&other.arm, &other.table_series) == (&result.arm, &result.table_series)
                    && unlike(its, setup).is_empty()
            };
            match groups.iter().position(|group| is_alike(&group[0])) {
                Some(at) => groups[at].push((result, setup)),
                None => groups.push(vec![(result, setup)]),
            }
        }
        let latest_sound = groups.first().map(|group| group[0].0.at);
        // An arm that an experiment skipped has not failed.
        let has_failed =
            |it: &&&DatedResult| Some(it.at) >= latest_sound && (it.arm.is_none() || !it.run_set.entries.is_empty());
        let invalid_at_end = invalid.iter().filter(has_failed).map(|it| it.name()).collect();
        let invalid: Vec<_> = invalid.into_iter().map(DatedResult::name).collect();
        let mut warnings = Vec::from_iter(Self::left_out(&invalid, "without a valid run"));
        let surplus = groups.split_off(groups.len().min(MAX_SERIES)).into_iter().flatten();
        let surplus: Vec<_> = surplus.map(|(result, _)| result.name()).collect();
        warnings.extend(Self::left_out(
            &surplus,
            &format!("because only the {MAX_SERIES} latest workloads and arms are shown"),
        ));
        let level = LEVEL / groups.iter().filter(|group| group.len() >= MIN_TESTED).count().max(1) as f64;
        let history = |group: &Vec<_>| HistorySeries::of(group, groups[0][0], level, margin);
        let series: Vec<_> = groups.iter().map(history).collect();
        warnings.extend(warnings::several_workloads(&series));
        Self { series, invalid_at_end, warnings }
    }

    /// A warning that these files are left out, if there are any.
    pub fn left_out(names: &[String], why: &str) -> Option<Warning> {
        let message = format!("{} left out {why}: {}", counted(names.len() as u64, "result"), some_of(names));
        (!names.is_empty()).then(|| Warning::new(WarningCode::RunsLeftOut, message))
    }
}

fn some_of(names: &[String]) -> String {
    let shown: Vec<_> = names.iter().take(3).map(|name| printable(name, 100)).collect();
    let more =
        if names.len() > shown.len() { format!(" and {} more", names.len() - shown.len()) } else { String::new() };
    shown.join(", ") + &more
}

/// Why two results can't be on one series.
fn unlike(first: &RunConfig, other: &RunConfig) -> Vec<String> {
    let source = |setup: &RunConfig| if setup.simulated { "simulated" } else { "real" }.to_string();
    // Tools define their metrics differently, and those that a file only states can't be put right.
    let tool = |setup: &RunConfig| match &setup.plan.imported {
        Some(origin) => format!("{}{}", origin.tool, if origin.has_records() { "" } else { " as stated" }),
        None => BenchTool::Tailmark.to_string(),
    };
    let facts = |setup| [("server", source(setup)), ("tool", tool(setup))];
    let mut differences = workload_differences(&other.plan, &first.plan);
    differences.extend(ConfigChange::between(facts(other), facts(first)).map(ConfigChange::in_words));
    differences
}

impl HistorySeries {
    /// Whether anything recorded of the server differs across a mark of this metric that has this verdict.
    pub fn has_server_change(&self, timeline: &MetricHistory, verdict: Verdict) -> bool {
        let steps = timeline.change_points.iter().map(|step| (&step.between, step.shift));
        let marks = steps.chain(timeline.trends.iter().map(|trend| (&trend.results, trend.whole)));
        let setup = |result: &usize| &self.results[*result].setup;
        marks
            .filter(|(_, shift)| shift.verdict == verdict)
            .any(|(span, _)| !setup_changes(setup(span.start()), setup(span.end())).0.is_empty())
    }

    /// Whether a main metric ends with this verdict.
    pub fn ends(&self, verdict: Verdict) -> bool {
        self.metrics.iter().any(|it| it.is_main && it.verdict() == Some(verdict))
    }

    /// The main metrics, and each other one whose verdict no main one has; or else `all`.
    pub fn judged(&self, all: bool) -> Vec<&MetricHistory> {
        self.metrics.iter().filter(|it| all || it.is_main || it.verdict().is_some_and(|own| !self.ends(own))).collect()
    }

    /// The main metrics in which the latest result stands apart.
    pub fn latest_outliers(&self) -> Vec<&String> {
        let is_outlier = |last: &DatedPoint| last.outlier.is_some() && last.result + 1 == self.results.len();
        let apart = self.metrics.iter().filter(|it| it.is_main && it.points.last().is_some_and(is_outlier));
        apart.map(|it| &it.key).collect()
    }

    /// `group` has the latest first, and `newest` is the latest of all series.
    fn of(group: &[(&DatedResult, &RunConfig)], newest: (&DatedResult, &RunConfig), level: f64, margin: f64) -> Self {
        let (kept, older) = group.split_at(group.len().min(MAX_RESULTS));
        let (latest, setup) = kept[0];
        let sets: Vec<_> = kept.iter().rev().map(|(result, _)| &result.run_set).collect();
        let entry = |(at, (result, setup)): (usize, &(&DatedResult, &RunConfig))| HistoryEntry {
            changes: kept.get(at + 1).map(|(_, before)| what_differs(before, setup)).unwrap_or_default(),
            name: result.run_set.name.clone(),
            at: result.at,
            runs: result.run_set.runs().count(),
            setup: (*setup).clone(),
        };
        let has_plans = latest.table_series.is_none() && newest.0.table_series.is_none();
        let mut history = Self {
            arm: latest.arm.clone(),
            table_series: latest.table_series.clone(),
            differences: if has_plans { unlike(newest.1, setup) } else { Vec::new() },
            results: kept.iter().enumerate().rev().map(entry).collect(),
            is_tested: kept.len() >= MIN_TESTED,
            metrics: Vec::new(),
            gate_checks: Vec::new(),
            first: sets[0].clone(),
            latest: latest.run_set.clone(),
            warnings: Vec::new(),
        };
        let points = points_by_metric(&sets, &latest.run_set);
        // The few columns of a table are those that its maker cares for.
        let count = if latest.table_series.is_some() { points.len() } else { usize::MAX };
        let (main, minor): (Vec<_>, Vec<_>) = metric::in_order(points.keys())
            .into_iter()
            .partition(|key| is_main(key, count) || setup.plan.headlines().contains(key));
        let mut models = Vec::new();
        for (keys, share, is_main) in [(main, 1.0 - MINOR_SHARE, true), (minor, MINOR_SHARE, false)] {
            let series: Vec<_> = keys.iter().map(|key| timeline::series(&points[*key], sets.len())).collect();
            let moving = unsteady(&series, if history.is_tested { level * share } else { 0.0 });
            for (key, is_unsteady) in keys.into_iter().zip(moving) {
                let (timeline, model) = MetricHistory::of(key, &points[key], is_unsteady, margin, &history.results);
                history.metrics.push(MetricHistory { is_main, ..timeline });
                models.extend(is_main.then_some(model));
            }
        }
        let older: Vec<_> = older.iter().map(|(result, _)| result.name()).collect();
        history.warnings = warnings::of_series(&history, &sets, &models);
        history.warnings.extend(History::left_out(&older, &format!("because only the latest {MAX_RESULTS} are used")));
        history
    }
}

fn points_by_metric(sets: &[&RunSet], latest: &RunSet) -> BTreeMap<String, Vec<DatedPoint>> {
    let mut points = BTreeMap::<_, Vec<_>>::new();
    for (result, set) in sets.iter().enumerate() {
        let is_alike = |key: &str| metric::is_merit(key) && (!metric::is_of_slo(key) || set.shares_slo(latest));
        for (key, column) in set.columns().into_iter().filter(|(key, _)| is_alike(key)) {
            points.entry(key).or_default().extend(DatedPoint::of(result, column, confidence(set)));
        }
    }
    points
}

/// What differs between two results of one series, in the server or in how it was measured.
fn what_differs(before: &RunConfig, after: &RunConfig) -> Vec<ConfigChange> {
    let facts = |RunConfig { plan, environment, .. }: &RunConfig| {
        [
            ("run length", plan.length.to_string()),
            ("warm-up", plan.warmup.to_string()),
            ("seed", plan.seed.to_string()),
            ("traffic", if plan.varies() { "new for each run" } else { "one trace" }.into()),
            ("client's CPU", environment.client.cpu.clone().unwrap_or_default()),
            ("tailmark", environment.tailmark.clone()),
            ("tool's version", plan.imported.as_ref().and_then(|origin| origin.version.clone()).unwrap_or_default()),
        ]
    };
    setup_changes(before, after).0.into_iter().chain(ConfigChange::between(facts(before), facts(after))).collect()
}
