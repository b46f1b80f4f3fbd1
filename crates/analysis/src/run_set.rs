//! The runs of one setting, from however many results and tables.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use tailmark_core::{Environment, Plan, RequestRecord, StopReason, Warning, WarningCode, metric};
use tailmark_stats::{Interval, Sectioning};
use tailmark_util::text::{counted, printable};

use crate::RequestSummary;
use crate::column::Column;
use crate::result::experiment::{ArmResult, Experiment};
use crate::result::{Bounds, Metrics, Run, RunResult, RunSetInfo};

#[derive(Clone, Debug, Default)]
pub struct RunSet {
    pub name: String,
    /// In the order in which they were measured, the invalid ones too.
    pub entries: Vec<RunEntry>,
    /// One for each result, and for each imported run. A table has none.
    pub setups: Vec<RunConfig>,
    /// The workloads that its exported tables name, in words.
    pub table_settings: BTreeSet<String>,
    pub warnings: Vec<Warning>,
    /// Empty until the records have been read.
    pub rows: RunRows,
    /// By the run's number: the records of those that came straight from another tool's file.
    pub held_records: BTreeMap<usize, Arc<Vec<RequestRecord>>>,
    /// From the start of its first result to the end of its last, in seconds of Unix time.
    pub period: Option<Interval>,
}

#[derive(Clone, Debug, Default)]
pub struct RunEntry {
    pub run: Run,
    /// Names its server start, whose noise its runs share.
    pub start: String,
    /// Its place in [`RunSet::setups`].
    pub setup: Option<usize>,
    pub records: Option<PathBuf>,
    pub round: Option<Round>,
    /// The seed of its traffic, where each run draws its own.
    pub trace: Option<u64>,
}

/// The runs of one round were made back to back, so they share the state of the machine.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Round {
    /// Names the experiment, the stage and the load.
    pub series: String,
    pub number: u32,
}

#[derive(Clone, Debug)]
pub struct RunConfig {
    pub plan: Plan,
    pub environment: Environment,
    pub simulated: bool,
}

/// The measured requests of each run that has its records, by the run's number, in the order of their ids.
pub type RunRows = BTreeMap<usize, Vec<RequestSummary>>;

impl RunSet {
    pub fn of(name: &str, measurement: &RunResult) -> Self {
        let mut set = Self { name: name.into(), ..Self::default() };
        set.add(measurement, |_| None);
        set
    }

    /// Adds a result as one server start. `records` gives the file of each of its runs.
    pub fn add(&mut self, measurement: &RunResult, records: impl Fn(usize) -> Option<PathBuf>) {
        let RunResult { header, plan, simulated, runs, .. } = measurement;
        let setup = self.setups.len();
        let is_imported = !runs.is_empty() && runs.iter().all(|run| run.origin.is_some());
        let entry = |(index, run): (usize, &Run)| RunEntry {
            run: run.clone(),
            start: format!("result {setup}, start {}", run.boot.unwrap_or(0)),
            round: None,
            setup: Some(setup + if is_imported { index } else { 0 }),
            records: records(index),
            trace: plan.draws_each_run().then(|| plan.seed_of_run(index as u32)),
        };
        let began = measurement.started_at.as_second() as f64;
        let ended = began + runs.iter().filter_map(|run| Some((run.window?.to + plan.cooldown).secs())).sum::<f64>();
        let Interval { low, high } = self.period.unwrap_or(Interval { low: began, high: ended });
        self.period = Some(Interval { low: low.min(began), high: high.max(ended) });
        self.entries.extend(runs.iter().enumerate().map(entry));
        let origins = runs.iter().filter_map(|run| run.origin.as_ref());
        let plans = if is_imported { origins.map(|origin| origin.plan()).collect() } else { vec![plan.clone()] };
        let setup_of = |plan| RunConfig { plan, environment: header.environment.clone(), simulated: *simulated };
        self.setups.extend(plans.into_iter().map(setup_of));
    }

    /// Adds one arm of an experiment, whose runs pair with those of the other arms.
    pub fn add_arm(&mut self, experiment: &Experiment, arm: &ArmResult, records: impl Fn(usize) -> Option<PathBuf>) {
        let (first, series) = (self.entries.len(), arm.setting.label(&experiment.started_at.to_string()));
        self.add(&arm.result, records);
        for entry in &mut self.entries[first..] {
            entry.round = entry.run.round.map(|number| Round { series: series.clone(), number });
        }
    }

    /// The number of each counted run, by its round. `None` unless each has a round of its own.
    pub(crate) fn rounds(&self) -> Option<BTreeMap<&Round, usize>> {
        let rounds: BTreeMap<_, _> =
            self.counted().map(|(number, entry)| Some((entry.round.as_ref()?, number))).collect::<Option<_>>()?;
        (rounds.len() == self.runs().count()).then_some(rounds)
    }

    /// The numbers of the counted runs, by the seed of their traffic, for the seeds that every server start was sent.
    pub(crate) fn traces(&self) -> BTreeMap<u64, Vec<usize>> {
        let (mut traces, mut starts) = (BTreeMap::<u64, (Vec<usize>, BTreeSet<usize>)>::new(), 0);
        for (number, entry, unit) in self.counted_by_start() {
            starts = starts.max(unit + 1);
            if let Some((runs, units)) = entry.trace.map(|seed| traces.entry(seed).or_default()) {
                runs.push(number);
                units.insert(unit);
            }
        }
        traces.into_iter().filter(|(_, (_, units))| units.len() == starts).map(|(seed, it)| (seed, it.0)).collect()
    }

    /// The runs that are evidence, each with its number from 1.
    pub fn counted(&self) -> impl Iterator<Item = (usize, &RunEntry)> {
        let any_is_whole = self.has_whole_run();
        (1..).zip(&self.entries).filter(move |(_, entry)| entry.run.counts(any_is_whole))
    }

    /// The runs that are evidence.
    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.counted().map(|(_, entry)| &entry.run)
    }

    pub(crate) fn has_whole_run(&self) -> bool {
        self.entries.iter().any(|entry| entry.run.is_whole())
    }

    /// The server failed it in some run, whose metrics are then no part of its means.
    pub(crate) fn has_broken_down(&self) -> bool {
        let has_failed =
            |stop| matches!(stop, StopReason::MaxErrorRate | StopReason::AllFailed | StopReason::ServerLost);
        self.entries.iter().any(|it| it.run.warns(WarningCode::ServerLost) || it.run.stopped.is_some_and(has_failed))
    }

    pub fn setup(&self) -> Option<&RunConfig> {
        self.setups.last()
    }

    pub fn info(&self) -> RunSetInfo {
        RunSetInfo {
            name: self.name.clone(),
            runs: self.runs().count(),
            invalid_runs: self.entries.iter().filter(|entry| !entry.run.valid).count(),
            sittings: self.starts(),
            simulated: self.setups.iter().any(|setup| setup.simulated),
        }
    }

    /// The key under which this run set has the metric that a flag or a claim names.
    pub fn resolve(&self, name: &str) -> Option<String> {
        let in_units = ["_ms", "_s", "_sec", "_seconds", "_us", "_ns"].map(|unit| format!("{name}{unit}"));
        let candidates = [name.into()].into_iter().chain(metric::key_of(name)).chain(in_units);
        candidates.into_iter().find(|key| self.entries.iter().any(|entry| entry.run.metrics.get(key).is_some()))
    }

    /// Under different SLOs, goodput is two different things. A table is taken at its word.
    pub fn shares_slo(&self, other: &Self) -> bool {
        let mut slos = self.setups.iter().chain(&other.setups).map(|setup| &setup.plan.slo);
        slos.next().is_none_or(|first| slos.all(|slo| slo == first))
    }

    pub fn lacks(&self, name: &str) -> String {
        let columns = self.columns();
        let known: Vec<_> =
            metric::in_order(columns.keys()).into_iter().take(8).map(|key| printable(key, 40)).collect();
        let more = if columns.len() > known.len() { ", and others" } else { "" };
        format!("{} has no metric '{}'; it has {}{more}", self.name, printable(name, 60), known.join(", "))
    }

    /// The server starts that its counted runs span, or its results where no start is recorded or all share one.
    pub(crate) fn starts(&self) -> usize {
        self.counted_by_start().map(|(.., unit)| unit + 1).max().unwrap_or(0)
    }

    /// Whether its runs show the noise between server starts. Results that record none are taken for separate ones.
    pub(crate) fn spans_starts(&self) -> bool {
        self.starts() > 1 && self.only_start().is_none()
    }

    /// The one server start that all its results recorded.
    pub(crate) fn only_start(&self) -> Option<&String> {
        Some(self.start_ids()).filter(|start_ids| start_ids.len() == 1)?.pop_first()?
    }

    /// All its runs are. An exported table says so in a warning.
    pub(crate) fn is_simulated(&self) -> bool {
        match self.setups.is_empty() {
            true => self.warnings.iter().any(|warning| warning.code == WarningCode::Simulated),
            false => self.setups.iter().all(|setup| setup.simulated),
        }
    }

    /// A table in which no column groups the rows, so that each run is a server start of its own.
    pub(crate) fn is_ungrouped_table(&self) -> bool {
        self.setups.is_empty() && self.starts() == self.runs().count()
    }

    fn start_ids(&self) -> BTreeSet<Option<&String>> {
        self.setups.iter().map(|setup| setup.environment.server.boot.as_ref()).collect()
    }

    /// As [`Self::counted`], with the number of each run's server start from 0. Where no two results recorded different
    /// starts, each result or group of a table is taken for one.
    fn counted_by_start(&self) -> impl Iterator<Item = (usize, &RunEntry, usize)> {
        let spans_start_ids = self.start_ids().into_iter().flatten().count() > 1;
        let mut units = BTreeMap::new();
        self.counted().map(move |(number, entry)| {
            let id =
                entry.setup.filter(|_| spans_start_ids).and_then(|at| self.setups[at].environment.server.boot.as_ref());
            let next = units.len();
            (number, entry, *units.entry(id.unwrap_or(&entry.start)).or_insert(next))
        })
    }

    pub(crate) fn columns(&self) -> BTreeMap<String, Column> {
        let mut columns = BTreeMap::<&str, Column>::new();
        for (number, entry, unit) in self.counted_by_start() {
            for (key, value) in entry.run.metrics.iter() {
                let column = columns.entry(key).or_default();
                column.values.push(value);
                column.runs.push(number);
                column.units.push(unit);
            }
        }
        let has_own_traffic = self.draws_traffic();
        columns.into_iter().map(|(key, column)| (key.into(), Column { has_own_traffic, ..column })).collect()
    }

    /// Those of `keys` in which its runs fall into separate modes.
    pub fn with_modes<'a>(&self, keys: &'a [String]) -> Vec<&'a String> {
        let columns = self.columns();
        keys.iter().filter(|key| columns.get(*key).is_some_and(|column| !column.modes().is_empty())).collect()
    }

    /// A value that follows from each run's metrics.
    pub(crate) fn column_of(&self, value: impl Fn(&Metrics) -> Option<f64>) -> Column {
        let found = self.counted_by_start();
        let found = found.filter_map(|(number, entry, unit)| Some((value(&entry.run.metrics)?, (number, unit))));
        let (values, (runs, units)) = found.unzip();
        Column { values, runs, units, has_own_traffic: self.draws_traffic() }
    }

    /// Some of its runs were added because the results so far had been looked at.
    pub(crate) fn is_sequential(&self) -> bool {
        self.setups.iter().any(|setup| setup.plan.peeking.is_some())
    }

    pub(crate) fn varies_traffic(&self) -> bool {
        let seeds: BTreeSet<_> = self.setups.iter().map(|setup| setup.plan.seed).collect();
        let origins = self.setups.iter().filter_map(|setup| setup.plan.imported.as_ref());
        let traces: BTreeSet<_> = origins.filter_map(|origin| origin.total_prompt_tokens).collect();
        seeds.len() > 1 || traces.len() > 1 || self.draws_traffic()
    }

    /// Some of its results sent each run other traffic.
    pub fn draws_traffic(&self) -> bool {
        let is_of_table = self.setups.is_empty() && self.entries.iter().any(|entry| entry.trace.is_some());
        is_of_table || self.setups.iter().any(|setup| setup.plan.varies() && setup.plan.repeat.get() > 1)
    }

    /// Whether a measurement must draw new traffic for each run to pair with it. `None` where its traffic is unknown.
    pub fn varied_seed(&self) -> Option<bool> {
        match self.setup() {
            Some(setup) => setup.plan.imported.is_none().then_some(setup.plan.vary_seed),
            None => (!self.table_settings.is_empty()).then(|| self.draws_traffic()),
        }
    }

    /// The typical interval of one run's own, in its geometric mean over the runs that have one.
    pub(crate) fn trace_bounds(&self, key: &str) -> Option<Bounds> {
        let all: Vec<_> = self.runs().filter_map(|run| run.trace.get(key)).collect();
        let mean = |of: fn(&Bounds) -> f64| (all.iter().map(|it| of(it).ln()).sum::<f64>() / all.len() as f64).exp();
        let bounds = Bounds { low: mean(|it| it.low), high: mean(|it| it.high) };
        (bounds.low > 0.0 && bounds.high.is_finite()).then_some(bounds)
    }

    /// The standard deviation, in logarithms, of one run's value over samples of traffic. `None` where unknown.
    pub(crate) fn traffic_noise(&self, key: &str) -> Option<f64> {
        let is_rate = metric::meaning(key).is_some_and(|it| it.better == Some(metric::Direction::Higher));
        let from_count = || Some(self.runs().next()?.metrics.get(metric::REQUESTS)?.sqrt().recip()).filter(|_| is_rate);
        let from_sections =
            self.trace_bounds(key).map(|Bounds { low, high }| Sectioning::error_of(Interval { low, high }));
        from_sections.or_else(from_count)
    }

    /// The standard error, in logarithms, that other traffic would add to this run set's mean. `None` where unknown.
    pub(crate) fn trace_error(&self, key: &str) -> Option<f64> {
        if self.varies_traffic() && self.runs().count() > 1 { Some(0.0) } else { self.traffic_noise(key) }
    }

    /// Its own warnings, and each kind that its runs have, once.
    pub(crate) fn caveats(&self) -> Vec<Warning> {
        let mut caveats = self.warnings.clone();
        let (all, kept) = (self.entries.len(), self.runs().count());
        if kept < all {
            let (was, is) = if all - kept == 1 { ("was", "is") } else { ("were", "are") };
            let (lost, runs) = (all - kept, counted(all as u64, "run"));
            let message = format!("{lost} of {runs} {was} invalid or cut short, and {is} left out");
            caveats.push(Warning::new(WarningCode::RunsLeftOut, message));
        }
        let kinds = crate::result::worst_warnings(self.counted().map(|(number, entry)| (number, &entry.run)));
        caveats.extend(kinds.into_iter().map(|(warning, numbers)| {
            let (number, count) = (numbers[0], numbers.len());
            let others = if count > 1 { format!(" (and {} more)", count - 1) } else { String::new() };
            Warning { message: format!("in run {number}{others}, {}", warning.message), ..warning.clone() }
        }));
        let imprecise: BTreeSet<_> = self.runs().flat_map(|run| &run.imprecise).collect();
        if !imprecise.is_empty() {
            let metrics = metric::listed(imprecise.iter().copied());
            let message = format!("runs of the default length are too short for {metrics}; give a longer --duration");
            caveats.push(Warning::new(WarningCode::FewSamples, message).about(imprecise));
        }
        caveats
    }
}
