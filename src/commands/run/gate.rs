//! What a measurement is judged against, and when it has runs enough.

use std::num::NonZeroU32;
use std::path::Path;

use tailmark::spec::{JudgingSpec, LoadSpec};
use tailmark_analysis::result::{Comparison, RunResult};
use tailmark_analysis::{CompareOptions, GatePower, MetricThreshold, RunConfig, RunSet, has_runs_enough, outlook};
use tailmark_core::metric::{self, Latency, LatencyMetric, is_of_slo};
use tailmark_core::{Plan, SequentialStopping, Warning};

use crate::commands::{require_one_workload, require_valid};
use crate::exit::CliError;

pub const CURRENT: &str = "this measurement";
const MAX_REPEATS: NonZeroU32 = NonZeroU32::new(20).unwrap();
/// Two runs agree closely too often by luck alone.
const FIRST_LOOK: u32 = 3;

pub struct RunGate {
    baseline: Option<(RunSet, CompareOptions)>,
    /// Those beside the usual ones that runs must have.
    pub percentiles: Vec<LatencyMetric>,
    max_runs: u32,
}

/// Checks all that can be checked before any load is sent, and sets how many runs `plan` has.
pub fn prepare(spec: &JudgingSpec, plan: &mut Plan, load: &LoadSpec) -> Result<RunGate, CliError> {
    let mut percentiles = spec.verdict.percentiles();
    percentiles.extend(spec.until.iter().filter_map(|wanted| wanted.metric.parse::<LatencyMetric>().ok()));
    spec.until.iter().try_for_each(|wanted| require_measurable("--until", &wanted.metric, plan))?;
    let baseline = baseline(spec, plan)?;
    if let Some(varies) = baseline.as_ref().and_then(|(side, _)| side.varied_seed()) {
        load.follow(varies, plan);
    }
    let has_gate = !spec.verdict.fail_on_regression.is_empty();
    if spec.max_repeats.is_some() && spec.until.is_empty() && !has_gate {
        return Err(CliError::usage(
            "--max-repeats bounds --until or --fail-on-regression; for a fixed number, use --repeat",
        ));
    }
    let (least, mut most) =
        (plan.repeat.get().max(FIRST_LOOK), spec.max_repeats.unwrap_or(MAX_REPEATS.max(plan.repeat)));
    if most.get() < least {
        return Err(CliError::usage(format!(
            "--max-repeats must be at least {least}, the run after which tailmark first looks"
        )));
    }
    let (may_repeat, max_runs) = (load.repeat.is_none() || spec.max_repeats.is_some(), most.get());
    let mut for_gate = false;
    // Whether noise between server starts is assumed is known only once the server has answered.
    let unassuming = |rules: &CompareOptions| CompareOptions { restart_noise: 0.0, ..rules.clone() };
    match baseline.as_ref().map(|(side, rules)| outlook(side, &planned(plan), &unassuming(rules), max_runs)) {
        Some(GatePower::Peek(runs)) if may_repeat => {
            for_gate = true;
            most = NonZeroU32::new(runs).filter(|_| spec.until.is_empty()).unwrap_or(most);
        }
        Some(GatePower::Once(runs)) if may_repeat => {
            plan.repeat = plan.repeat.max(runs.try_into().unwrap_or(plan.repeat))
        }
        _ => {}
    }
    if (for_gate || !spec.until.is_empty()) && most.get() > least {
        plan.peeking = Some(SequentialStopping { from_run: least, until: spec.until.clone(), for_gate });
        plan.repeat = most;
    } else if !spec.until.is_empty() {
        return Err(CliError::usage(format!(
            "--until needs a --max-repeats above {least}, the run after which it first looks"
        )));
    }
    Ok(RunGate { baseline, percentiles, max_runs })
}

/// Whether `output` would take the place of a gate's baseline. Inside a folder that is one, it is refused.
pub fn replaces_baseline(spec: &JudgingSpec, output: &Path) -> Result<bool, CliError> {
    let baseline = spec.compare.as_ref().filter(|_| !spec.verdict.fail_on_regression.is_empty());
    let Some(baseline) = baseline.and_then(|path| path.canonicalize().ok()) else { return Ok(false) };
    let folder = std::path::absolute(output).ok().and_then(|path| path.parent()?.canonicalize().ok());
    if folder.as_ref() == Some(&baseline) {
        return Err(CliError::usage(
            "even a failure would join the gate's own baseline; give an --output outside that folder",
        ));
    }
    Ok(output.canonicalize().is_ok_and(|output| output == baseline))
}

fn baseline(spec: &JudgingSpec, plan: &Plan) -> Result<Option<(RunSet, CompareOptions)>, CliError> {
    let Some(path) = &spec.compare else {
        let has_gate = !spec.verdict.fail_on_regression.is_empty();
        return if has_gate {
            Err(CliError::usage("--fail-on-regression needs a baseline; give --compare BASE.json"))
        } else {
            Ok(None)
        };
    };
    let mut side = tailmark_store::load_side(std::slice::from_ref(path))?;
    require_valid(&side)?;
    if !side.counted().flat_map(|(_, trial)| trial.run.metrics.iter()).any(|(key, _)| metric::meaning(key).is_some()) {
        let advice = "name its columns with their units, as in ttft_p95_ms or throughput_tok_s";
        return Err(CliError::usage(format!(
            "--compare: {} has no metric that tailmark measures; {advice}",
            side.name
        )));
    }
    require_one_workload(&[&side, &planned(plan)], spec.verdict.allow_different_workloads)?;
    // Without the records, a metric that the gate needs is found lacking below, and any other is left out.
    let _ = tailmark_store::reanalyse(
        &mut side,
        Some(&plan.slo).filter(|slo| !slo.is_empty()),
        &spec.verdict.percentiles(),
    );
    let rules = spec.verdict.rules(&side, 1)?;
    for key in rules.gate.iter().map(MetricThreshold::key) {
        require_measurable("--fail-on-regression", key, plan)?;
        if is_of_slo(key) && side.setups.iter().any(|setup| setup.plan.slo != plan.slo) {
            return Err(CliError::usage(format!("--fail-on-regression: {} has {key} under another --slo", side.name)));
        }
    }
    Ok(Some((side, rules)))
}

/// A measurement that has not met its server yet.
pub(super) fn planned(plan: &Plan) -> RunSet {
    let setup = RunConfig { plan: plan.clone(), environment: Default::default(), simulated: plan.target.url.is_none() };
    RunSet { name: CURRENT.into(), setups: vec![setup], ..RunSet::default() }
}

pub fn require_measurable(flag: &str, key: &str, plan: &Plan) -> Result<(), CliError> {
    let latency = key.parse::<LatencyMetric>().ok().map(|metric| metric.latency);
    let is_of_stream = latency.is_some_and(|latency| latency != Latency::E2e) || key == metric::USER_THROUGHPUT;
    let is_of_gaps = matches!(latency, Some(Latency::Tpot | Latency::Itl | Latency::WorstGap));
    let problem = match () {
        () if metric::meaning(key).is_none() => {
            "is not a metric that tailmark measures; name the column as in ttft_p95_ms"
        }
        () if !plan.target.api.generates()
            && (is_of_stream || [metric::THROUGHPUT, metric::GOODPUT].contains(&key)) =>
        {
            &format!("is no metric of {}, which have e2e, input_tok_s and requests_per_s", plan.target.api.plural())
        }
        () if is_of_stream && !plan.target.stream => "can't be measured with --no-stream",
        () if is_of_gaps && plan.output_tokens.most() == 1 => "can't be measured in replies of one token",
        () if is_of_slo(key) && plan.slo.is_empty() => "needs --slo",
        () if [metric::COST_PER_MTOK, metric::COST_PER_1K_REQUESTS].contains(&key) && !plan.telemetry.has_price() => {
            "needs --gpu-price, or --input-price and --output-price"
        }
        () if key == metric::BANDWIDTH_UTILIZATION && plan.telemetry.footprint.is_none() => "needs --model-config",
        () => return Ok(()),
    };
    Err(CliError::usage(format!("{flag}: {key} {problem}")))
}

impl RunGate {
    /// To be shown before any load is sent, where the gate is unlikely to be decided.
    pub fn warning(&self, planned: &RunSet) -> Option<Warning> {
        let (baseline, rules) = self.baseline.as_ref()?;
        match outlook(baseline, planned, rules, self.max_runs) {
            GatePower::TooThin(warning) => Some(warning),
            _ => None,
        }
    }

    pub fn is_decided(&self, measurement: &RunResult) -> bool {
        let current = RunSet::of(CURRENT, measurement);
        self.baseline.as_ref().is_none_or(|(baseline, rules)| has_runs_enough(baseline, &current, rules))
    }

    pub fn compare(&self, current: &RunSet) -> Option<Comparison> {
        self.baseline.as_ref().map(|(baseline, rules)| tailmark_store::compare_with_records(baseline, current, rules))
    }
}
