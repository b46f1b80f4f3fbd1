//! A baseline and a candidate: which of their runs pair, and which noise their runs can't show.

use std::collections::BTreeMap;

use tailmark_core::WarningCode;
use tailmark_core::metric::{self, Direction};
use tailmark_stats::SECTIONS;

use super::delivered::{self, Work};
use super::metric_test::{MIN_ROUNDS, MetricTest, Pair, UntestableReason};
use super::options::CompareOptions;
use super::{restart, shares_trace};
use crate::RunSet;
use crate::column::Column;
use crate::metric_role::{is_gain, is_latency};

/// In a table, a gain of this factor is another unit, another decimal mark, or a 0 that stands for a failure.
const IMPLAUSIBLE_GAIN: f64 = 200.0;

/// The baseline first.
pub(super) struct ComparedSets<'a> {
    pub sets: [&'a RunSet; 2],
    pub columns: [BTreeMap<String, Column>; 2],
    /// The noise of each run set's own traffic is part of their difference.
    pub differ_in_trace: bool,
    /// Empty unless the run sets took turns.
    pub rounds: Vec<Pair>,
    /// Where runs draw their own traffic: the samples that every server start of both run sets was sent.
    pub traces: Vec<Pair>,
    /// The standard error, as a share, that is assumed for unmeasured noise between server starts.
    pub restart_error: f64,
    /// How the candidate's work differed from the baseline's, though both were asked the same.
    pub work: Option<Work>,
    allows_different_work: bool,
}

impl<'a> ComparedSets<'a> {
    pub fn new(baseline: &'a RunSet, current: &'a RunSet, options: &CompareOptions) -> Self {
        let sets = [baseline, current];
        let is_random = |set: &RunSet| set.setup().is_some_and(|setup| setup.plan.is_random());
        let (rounds, traces) = (shared_rounds(sets), shared_traces(sets));
        let is_paired = !rounds.is_empty() || !traces.is_empty();
        let mut both = Self {
            sets,
            columns: sets.map(RunSet::columns),
            differ_in_trace: sets.into_iter().all(is_random) && !is_paired && !shares_trace(baseline, current, true),
            rounds,
            traces,
            restart_error: restart::assumed_error(sets, options.restart_noise),
            work: None,
            allows_different_work: options.allow_different_workloads,
        };
        both.work = delivered::difference(sets, both.differ_in_trace, |columns| both.measured(columns));
        both
    }

    /// The judged metrics that both run sets have.
    pub fn common(&self) -> impl Iterator<Item = &String> {
        self.columns[0].keys().filter(|key| metric::is_merit(key) && self.columns[1].contains_key(*key))
    }

    /// A difference in work that the user has not accepted.
    pub fn unwanted_work(&self) -> Option<&Work> {
        self.work.as_ref().filter(|_| !self.allows_different_work)
    }

    /// The candidate's counted runs whose traffic the baseline was not sent.
    pub fn unpaired_runs(&self) -> usize {
        let paired: usize = self.traces.iter().map(|[_, runs]| runs.len()).sum();
        if self.traces.is_empty() || !self.rounds.is_empty() { 0 } else { self.sets[1].runs().count() - paired }
    }

    /// From the runs alone, paired where they can be.
    pub fn measured(&self, columns: [&Column; 2]) -> Option<MetricTest> {
        match (&self.rounds[..], &self.traces[..]) {
            ([], []) => MetricTest::of(columns),
            ([], traces) => MetricTest::by_trace(columns, traces),
            (rounds, _) => MetricTest::by_round(columns, rounds),
        }
    }

    /// With the noise between server starts that is assumed, and the level that sequential testing calls for.
    pub fn completed(&self, evidence: MetricTest) -> MetricTest {
        evidence.assuming(self.restart_error, self.sets.iter().any(|set| set.is_sequential()))
    }

    pub fn evidence(&self, key: &str) -> Option<MetricTest> {
        if metric::is_of_slo(key) && !self.sets[0].shares_slo(self.sets[1]) {
            return None;
        }
        let columns = [self.columns[0].get(key)?, self.columns[1].get(key)?];
        // An error counts whichever run it fell in.
        let counts_every_run = [metric::ERRORS, metric::ERROR_RATE].contains(&key) && self.rounds.is_empty();
        let mut evidence = if counts_every_run { MetricTest::of(columns) } else { self.measured(columns) }?;
        if self.differ_in_trace && !evidence.absolute {
            let freedom = (2 * (SECTIONS - 1)) as f64;
            evidence.contrast = match self.sets.map(|set| set.trace_error(key)) {
                [Some(before), Some(after)] => evidence.contrast.widened(before.hypot(after), freedom),
                _ => evidence.contrast.untestable(),
            };
        }
        // The window's edges may cut every run alike, so that its error shows in no variance. It is a bound of two errors.
        let edge_error =
            |set: &RunSet| set.runs().filter_map(|run| run.edge_errors.get(key).copied()).fold(0.0, f64::max);
        if !evidence.absolute {
            evidence.contrast =
                evidence.contrast.widened(self.sets.map(edge_error).iter().sum::<f64>() / 2.0, f64::INFINITY);
        }
        evidence.doubt = self.doubt(key, &evidence);
        if evidence.doubt.is_some() {
            evidence.contrast = evidence.contrast.untestable();
        }
        Some(self.completed(evidence))
    }

    fn doubt(&self, key: &str, evidence: &MetricTest) -> Option<UntestableReason> {
        let is_gain = is_gain(key, evidence.current > evidence.baseline);
        if self.sets.iter().any(|set| !set.has_whole_run()) {
            return Some(UntestableReason::CutShort);
        }
        if is_gain && evidence.current != evidence.baseline && self.sets[1].has_broken_down() {
            return Some(UntestableReason::BrokeDown);
        }
        if self.unwanted_work().is_some_and(|work| work.may_explain(key, is_gain)) {
            return Some(UntestableReason::DifferentWork);
        }
        let lengths = self.sets.map(|set| set.setup().map(|setup| setup.plan.extent()));
        let is_overloaded = |set: &&RunSet| set.runs().any(|run| run.warns(WarningCode::QueueGrowing));
        if let [Some(before), Some(after)] = lengths {
            return (before != after && is_latency(key) && self.sets.iter().any(is_overloaded))
                .then_some(UntestableReason::GrowingQueue);
        }
        let MetricTest { baseline, current, .. } = *evidence;
        let is_too_good = match metric::direction(key) {
            Some(Direction::Higher) => current > IMPLAUSIBLE_GAIN * baseline,
            _ => is_latency(key) && current < baseline / IMPLAUSIBLE_GAIN,
        };
        (baseline > 0.0 && is_too_good).then_some(UntestableReason::ImplausibleGain)
    }
}

fn shared_rounds([baseline, current]: [&RunSet; 2]) -> Vec<Pair> {
    let pairs: Vec<_> = baseline.rounds().zip(current.rounds()).map_or_else(Vec::new, |(before, after)| {
        before.iter().filter_map(|(round, run)| Some([vec![*run], vec![*after.get(round)?]])).collect()
    });
    // Pairs would leave out most of a run set that had other rounds.
    let fewer_runs = baseline.runs().count().min(current.runs().count());
    if pairs.len() >= MIN_ROUNDS && 2 * pairs.len() > fewer_runs { pairs } else { Vec::new() }
}

fn shared_traces(sets: [&RunSet; 2]) -> Vec<Pair> {
    let [before, mut after] = sets.map(RunSet::traces);
    let mut pairs: Vec<_> = before.into_iter().filter_map(|(seed, runs)| Some([runs, after.remove(&seed)?])).collect();
    pairs.sort();
    // One pair shows no noise, unless a run set has several starts.
    let is_enough = pairs.len() > 1 || sets.iter().any(|set| set.starts() > 1);
    if is_enough { pairs } else { Vec::new() }
}
