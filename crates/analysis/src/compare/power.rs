//! How many runs a gate needs: before any load is sent, and after each run.

use tailmark_core::{GateCheck, GateOutcome, Warning, WarningCode, metric};
use tailmark_stats::{ConservativeDifference, MeanEstimate, least_size};
use tailmark_util::text::{counted, percent};

use super::bursts;
use super::compared_sets::ComparedSets;
use super::gate::{MAX_REPEATS, Regression};
use super::metric_test::MetricTest;
use super::options::{CompareOptions, MetricThreshold};
use super::restart::{self, ADVICE};
use crate::RunSet;

/// For a server that has not changed, and is as noisy as the baseline.
#[derive(Clone, Debug, PartialEq)]
pub enum GatePower {
    /// Runs may be added, up to this many, until the gate is decided.
    Sequential(u32),
    /// The baseline can't afford the stricter level of sequential testing, but one look after this many runs can decide.
    Once(u32),
    /// More runs of this server start would not help, and are not needed.
    AsPlanned,
    TooThin(Warning),
}

/// `planned` is the candidate, which has no runs yet.
pub fn gate_power(baseline: &RunSet, planned: &RunSet, options: &CompareOptions, max_runs: u32) -> GatePower {
    if let Some(warning) = unreachable_limit(baseline, planned, options) {
        return GatePower::TooThin(warning);
    }
    let columns = baseline.columns();
    let (traces, plan) = (baseline.traces(), planned.setup().map(|setup| &setup.plan));
    let will_pair =
        plan.is_some_and(|plan| plan.draws_each_run() && (0..2).any(|run| traces.contains_key(&plan.seed_of_run(run))));
    let traces = Some(traces.len() as u32).filter(|count| will_pair && *count > 1);
    let restart_error = restart::assumed_error([baseline, planned], options.restart_noise);
    let of_test = |test: &MetricThreshold| {
        let (key, limit) = test.as_change()?;
        let Regression { evidence, limit, .. } = Regression::new(MetricTest::of([columns.get(key)?; 2])?, limit);
        let forecast = GateForecast { evidence, limit, restart_error, is_sequential: baseline.is_sequential() };
        Some(match traces {
            // The baseline's own spread is mostly its traffic's, which pairing removes. Later runs would have no pair.
            Some(traces) if traces as usize <= bursts::FEW_SAMPLES => GatePower::Once(traces.min(max_runs)),
            Some(traces) => GatePower::Sequential(traces.min(max_runs)),
            None => forecast.gate_power(&metric::label(key), max_runs),
        })
    };
    let urgency = |gate_power: &GatePower| match gate_power {
        GatePower::AsPlanned => (0, 0),
        GatePower::Sequential(_) => (1, 0),
        GatePower::Once(runs) => (2, *runs),
        GatePower::TooThin(_) => (3, 0),
    };
    options.gate.iter().filter_map(of_test).max_by_key(urgency).unwrap_or(GatePower::AsPlanned)
}

/// The first limit that the assumed noise between server starts would keep an unchanged server from passing.
pub fn unreachable_limit(baseline: &RunSet, planned: &RunSet, options: &CompareOptions) -> Option<Warning> {
    let error = restart::assumed_error([baseline, planned], options.restart_noise);
    let margin = restart::gate_margin(error);
    let mut limits = options.gate.iter().filter_map(MetricThreshold::as_change);
    let (key, limit) = limits.find(|(_, limit)| limit.ln_1p().abs() < margin)?;
    let (limit, label, noise) = (percent(limit.abs()), metric::label(key), percent(options.restart_noise));
    let message = format!(
        "an unchanged server could never pass a limit of {limit} on {label}, because {noise} of noise between server \
         starts is assumed; {ADVICE}"
    );
    Some(Warning::new(WarningCode::ThinBaseline, message))
}

/// One gated metric of the baseline, against itself.
struct GateForecast {
    evidence: MetricTest,
    /// On the scale of the tests.
    limit: f64,
    restart_error: f64,
    is_sequential: bool,
}

impl GateForecast {
    /// With this many runs of the baseline, and of the candidate.
    fn passes(&self, before: usize, after: u32, is_sequential: bool) -> bool {
        let sample = |n| MeanEstimate { n, mean: 0.0, variance: self.evidence.units[0].variance.filter(|_| n > 1) };
        let mut test = self.evidence.clone();
        test.contrast = ConservativeDifference::of(sample(before), sample(after as usize));
        let test = test.assuming(self.restart_error, is_sequential || self.is_sequential);
        test.contrast.interval(1.0 - 2.0 * test.level).is_some_and(|bounds| bounds.high <= self.limit)
    }

    fn gate_power(&self, label: &str, max_runs: u32) -> GatePower {
        let n = self.evidence.units[0].n;
        let thin = |why: String| {
            let message =
                format!("the baseline has too few runs to decide this gate, unless the change is large: {why}");
            GatePower::TooThin(Warning::new(WarningCode::ThinBaseline, message))
        };
        if n == 1 {
            return thin(format!("its one run can't show the noise of {label}; measure it with --repeat 10"));
        }
        if self.evidence.counts_starts {
            let why = format!(
                "{label} differs too much between its {n} server starts; add more, or use `tailmark experiment`"
            );
            return if self.passes(n, 1, false) { GatePower::AsPlanned } else { thin(why) };
        }
        // Past twice the baseline's runs, its own noise is nearly all that is left.
        let fewest = max_runs.min(2 * n as u32);
        if self.passes(n, max_runs, true) {
            GatePower::Sequential(max_runs)
        } else if let Some(runs) = [fewest, max_runs].into_iter().find(|runs| self.passes(n, *runs, false)) {
            GatePower::Once(runs)
        } else {
            let advice = match least_size(MAX_REPEATS, |runs| self.passes(runs as usize, max_runs, true)) {
                Some(runs) => format!("measure it with --repeat {runs} or more"),
                None if self.restart_error > 0.0 => {
                    format!("noise between server starts is assumed too, so widen the limit; {ADVICE}")
                }
                None => "widen the limit, make runs longer, or raise --max-repeats".into(),
            };
            let runs = counted(n as u64, "run");
            thin(format!(
                "with its {runs} and their noise in {label}, {max_runs} more would not pass an unchanged server; {advice}"
            ))
        }
    }
}

/// Whether a gate is decided, or no further run of this server start could decide it.
pub fn has_runs_enough(baseline: &RunSet, current: &RunSet, options: &CompareOptions) -> bool {
    let compared = ComparedSets::new(baseline, current, options);
    let checks = super::compare_sets(&compared, options, 1).gate_checks;
    let is_out_of_reach = |test| Regression::of(&compared, test).is_some_and(|it| it.is_out_of_reach());
    match GateCheck::worst(&checks) {
        Some(GateOutcome::Pass) => {
            let is_exposed = options.gate.iter().any(|test| bursts::exposed(&compared, test.key()).is_some());
            !is_exposed || compared.traces.len() >= bursts::FEW_SAMPLES.min(baseline.traces().len())
        }
        Some(GateOutcome::Inconclusive) => {
            let mut open =
                options.gate.iter().zip(&checks).filter(|(_, it)| it.outcome == GateOutcome::Inconclusive).peekable();
            compared.unwanted_work().is_some() || (open.peek().is_some() && open.all(|(test, _)| is_out_of_reach(test)))
        }
        _ => true,
    }
}
