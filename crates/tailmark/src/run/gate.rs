//! What a measurement is judged against, and when it has runs enough.

use std::num::NonZeroU32;
use std::path::Path;

use tailmark_analysis::result::{Comparison, RunResult, THIS_MEASUREMENT};
use tailmark_analysis::{CompareOptions, GatePower, MetricThreshold, RunConfig, RunSet, gate_power, has_runs_enough};
use tailmark_core::metric::{self, LatencyMetric, is_of_slo};
use tailmark_core::{Plan, SequentialStopping, Warning};

use crate::compare::read_baseline;
use crate::compare::runs::{require_one_workload, require_valid};
use crate::error::{Error, refuse_if};
use crate::measurable::require_measurable;
use crate::spec::{JudgingSpec, LoadSpec, VerdictSpec};

const DEFAULT_MAX_REPEATS: NonZeroU32 = NonZeroU32::new(20).unwrap();
/// Two runs agree closely too often by chance alone.
const FIRST_LOOK: u32 = 3;

pub(super) struct RunGate {
    baseline: Option<(RunSet, CompareOptions)>,
    /// Those beside the default ones that runs must have.
    pub percentiles: Vec<LatencyMetric>,
    max_runs: u32,
}

impl JudgingSpec {
    /// The latencies that the gate and `until` name.
    pub(super) fn percentiles(&self) -> Vec<LatencyMetric> {
        let of_until = self.until.iter().filter_map(|wanted| wanted.metric.parse().ok());
        self.verdict.percentiles().into_iter().chain(of_until).collect()
    }
}

impl RunGate {
    /// Checks all that can be checked before any load is sent, and sets how many runs `plan` has.
    pub fn prepare(spec: &JudgingSpec, plan: &mut Plan, load: &LoadSpec) -> Result<Self, Error> {
        let JudgingSpec { until, max_repeats, compare, verdict } = spec;
        until.iter().try_for_each(|wanted| require_measurable("--until", &wanted.metric, plan))?;
        let baseline = read_baseline(compare.as_deref(), None, verdict)?;
        let baseline = baseline.map(|it| checked_baseline(it.run_set()?, verdict, plan)).transpose()?;
        if let Some(varies) = baseline.as_ref().and_then(|(runs, _)| runs.varied_seed()) {
            load.follow(varies, plan);
        }
        if let Some(setup) = baseline.as_ref().and_then(|(runs, _)| runs.setup()) {
            load.take_length_of(&setup.plan, plan);
        }
        refuse_if!(
            max_repeats.is_some() && until.is_empty() && verdict.fail_on_regression.is_empty(),
            "--max-repeats bounds --until or --fail-on-regression; for a fixed number, use --repeat"
        );
        let (min, mut max) =
            (plan.repeat.get().max(FIRST_LOOK), max_repeats.unwrap_or(DEFAULT_MAX_REPEATS.max(plan.repeat)));
        refuse_if!(max.get() < min, "--max-repeats must be at least {min}, the first run after which it may stop");
        let (may_repeat, max_runs, mut for_gate) = (load.repeat.is_none() || max_repeats.is_some(), max.get(), false);
        // Whether noise between server starts is assumed is known only once the server has answered.
        let power = |(runs, rules): &(RunSet, CompareOptions)| {
            gate_power(runs, &planned(plan), &CompareOptions { restart_noise: 0.0, ..rules.clone() }, max_runs)
        };
        match baseline.as_ref().map(power).filter(|_| may_repeat) {
            Some(GatePower::Sequential(runs)) => {
                for_gate = true;
                max = NonZeroU32::new(runs).filter(|_| until.is_empty()).unwrap_or(max);
            }
            Some(GatePower::Once(runs)) => plan.repeat = plan.repeat.max(runs.try_into().unwrap_or(plan.repeat)),
            _ => {}
        }
        let has_room = max.get() > min;
        let why = format!("--until needs a --max-repeats above {min}, the first run after which it may stop");
        refuse_if!(!until.is_empty() && !has_room, "{why}");
        if (for_gate || !until.is_empty()) && has_room {
            plan.peeking = Some(SequentialStopping { from_run: min, until: until.clone(), for_gate });
            plan.repeat = max;
        }
        Ok(Self { baseline, percentiles: spec.percentiles(), max_runs })
    }

    /// To be shown before any load is sent, where the gate is unlikely to be decided.
    pub fn warning(&self, planned: &RunSet) -> Option<Warning> {
        let (baseline, rules) = self.baseline.as_ref()?;
        let GatePower::TooThin(warning) = gate_power(baseline, planned, rules, self.max_runs) else { return None };
        Some(warning)
    }

    pub fn is_decided(&self, result: &RunResult) -> bool {
        let candidate = RunSet::of(THIS_MEASUREMENT, result);
        self.baseline.as_ref().is_none_or(|(baseline, rules)| has_runs_enough(baseline, &candidate, rules))
    }

    pub fn compare(&self, candidate: &RunSet) -> Option<Comparison> {
        self.baseline.as_ref().map(|(baseline, rules)| tailmark_store::compare_with_records(baseline, candidate, rules))
    }
}

fn checked_baseline(mut runs: RunSet, verdict: &VerdictSpec, plan: &Plan) -> Result<(RunSet, CompareOptions), Error> {
    require_valid(&runs)?;
    if !runs.counted().flat_map(|(_, entry)| entry.run.metrics.iter()).any(|(key, _)| metric::meaning(key).is_some()) {
        let advice = "name its columns with their units, as in ttft_p95_ms or throughput_tok_s";
        return Err(Error::usage(format!("--compare: {} has no metric that tailmark measures; {advice}", runs.name)));
    }
    require_one_workload(&[&runs, &planned(plan)], verdict.allow_different_workloads)?;
    // Without the records, a metric that the gate needs is found lacking below, and any other is left out.
    let _ = tailmark_store::reanalyse(&mut runs, Some(&plan.slo).filter(|slo| !slo.is_empty()), &verdict.percentiles());
    let rules = verdict.rules(&runs, 1)?;
    for key in rules.gate.iter().map(MetricThreshold::key) {
        require_measurable("--fail-on-regression", key, plan)?;
        if is_of_slo(key) && runs.setups.iter().any(|setup| setup.plan.slo != plan.slo) {
            return Err(Error::usage(format!("--fail-on-regression: {} has {key} under another --slo", runs.name)));
        }
    }
    Ok((runs, rules))
}

/// Refuses an `output` inside the folder that is a gate's baseline.
pub(super) fn require_outside_baseline(spec: &JudgingSpec, output: &Path) -> Result<(), Error> {
    let baseline = spec.compare.as_ref().filter(|_| !spec.verdict.fail_on_regression.is_empty());
    let folder = std::path::absolute(output).ok().and_then(|path| path.parent()?.canonicalize().ok());
    let is_inside = folder.is_some() && folder == baseline.and_then(|path| path.canonicalize().ok());
    refuse_if!(
        is_inside,
        "the result would join its own baseline, even if it fails; give an --output outside that folder"
    );
    Ok(())
}

/// A measurement that has not met its server yet.
pub(super) fn planned(plan: &Plan) -> RunSet {
    let setup = RunConfig { plan: plan.clone(), environment: Default::default(), simulated: plan.target.url.is_none() };
    RunSet { name: THIS_MEASUREMENT.into(), setups: vec![setup], ..RunSet::default() }
}
