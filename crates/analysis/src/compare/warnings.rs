//! What a reader must know of a comparison.

use std::collections::BTreeMap;

use tailmark_core::{Warning, WarningCode as Code, metric};
use tailmark_util::text::{counted, printable};

use super::compared_sets::ComparedSets;
use super::metric_test::{MetricTest, UntestableReason};
use super::{mixed_settings, restart, workload_differences, workload_in_words};
use crate::metric_role::{is_latency, warn_about};
use crate::result::{Comparison, MetricChange, Verdict};
use crate::run::is_unqueued;
use crate::{RunConfig, RunSet, imported};

const ONE_SIMULATED: &str = "only one result is simulated, so this compares a model with a measurement";
const SEVERAL_CHANGES: &str = "several settings changed at once, so any of them may cause a difference";
const DIFFERENT_TRACE: &str = "the results have different traffic, which widens the intervals and leaves some metrics \
    untested; give both one --seed and one length, and --same-trace to both or neither";
const MODES: &str = "runs fall into separate modes in {metrics}, so a mean there moves with how often each comes up; \
    `tailmark noise` shows them";
const NO_VARIANCE: &str =
    "neither result varies at all in {metrics}; if the values were rounded, the interval is too narrow";
const LESS_IS_BETTER: &str =
    "less is taken to be better in {metrics}; a name with throughput or per_s in it means that more is";
const SEQUENTIAL: &str = "runs were added until the answer was clear, so tests and intervals are corrected for \
    sequential testing";

/// Turns gains in latency into losses where more requests failed, since failures are left out of latencies.
pub(super) fn more_errors(compared: &ComparedSets, metrics: &mut BTreeMap<String, MetricChange>) -> Option<Warning> {
    let errors = [metric::ERROR_RATE, metric::ERRORS].into_iter().find_map(|key| compared.evidence(key))?;
    let mut turned = Vec::new();
    for (key, change) in metrics {
        if errors.current > errors.baseline && change.verdict == Verdict::Better && is_latency(key) {
            change.verdict = Verdict::Worse;
            turned.push(key);
        }
    }
    let message =
        "the gain in {metrics} came with more errors, and failed requests have no latency, so it counts as worse";
    warn_about(Code::MoreErrors, turned, message)
}

pub(super) fn doubts(evidence: &BTreeMap<&String, MetricTest>) -> Vec<Warning> {
    let mut doubted = BTreeMap::<UntestableReason, Vec<&String>>::new();
    for (key, doubt) in evidence.iter().filter_map(|(key, evidence)| Some((*key, evidence.doubt?))) {
        doubted.entry(doubt).or_default().push(key);
    }
    let warning = |(doubt, keys)| warn_about(Code::NotTested, keys, &format!("no verdict on {{metrics}}: {doubt}"));
    doubted.into_iter().filter_map(warning).collect()
}

pub(super) fn warnings(compared: &ComparedSets, comparison: &Comparison) -> Vec<Warning> {
    let setups = compared.sets[0].setup().zip(compared.sets[1].setup());
    let when = |applies: bool, code, message: &str| applies.then(|| Warning::new(code, message));
    let metrics = || comparison.metrics.iter();
    let keys = |test: fn(&str, &MetricChange) -> bool| metrics().filter(move |it| test(it.0, it.1)).map(|it| it.0);
    let is_constant = |key: &str, it: &MetricChange| {
        it.main && it.low.is_some() && it.low == it.high && !it.absolute && key != metric::SLO_SHARE
    };
    let found = [
        setups.and_then(|(before, after)| workloads_differ(workload_differences(&before.plan, &after.plan))),
        different_tables(compared),
        compared.work.as_ref().map(|work| Warning::new(Code::DifferentWorkload, work.to_string())),
        unpaired(compared),
        when(comparison.baseline.simulated != comparison.current.simulated, Code::Simulated, ONE_SIMULATED),
        when(comparison.changes.len() > 1, Code::SeveralChanges, SEVERAL_CHANGES),
        setups.and_then(different_models),
        setups.and_then(different_clients),
        when(compared.differ_in_trace, Code::DifferentTrace, DIFFERENT_TRACE),
        one_run(comparison),
        one_start(compared, comparison),
        warn_about(Code::Modes, keys(|_, it| it.baseline_modes.len() + it.current_modes.len() > 0), MODES),
        warn_about(Code::NoVariance, keys(is_constant), NO_VARIANCE)
            .map(|it| it.minor_if(compared.sets.iter().all(|set| set.is_simulated()))),
        warn_about(
            Code::UnknownDirection,
            keys(|key, it| it.significant && metric::direction(key).is_none()),
            LESS_IS_BETTER,
        ),
        gentle_load(compared, comparison),
        when(compared.sets.iter().any(|set| set.is_sequential()), Code::Peeked, SEQUENTIAL),
    ];
    let of_set = |set: &&RunSet| {
        // An automatic length is for the main metrics, so it is no fault that it is too short for others.
        let is_automatic = set.setup().is_some_and(|setup| setup.plan.auto_length.is_some());
        let is_main = |key: &String| comparison.metrics.get(key).is_some_and(|it| it.main);
        let matters =
            move |it: &Warning| !is_automatic || it.code != Code::FewSamples || it.metrics.iter().any(is_main);
        let caveats = set.caveats().into_iter().filter(matters).chain(mixed_settings(set));
        caveats.map(|warning| warning.with_subject(&set.name)).collect::<Vec<_>>()
    };
    let of_imports = imported::caveats(compared.sets);
    found.into_iter().flatten().chain(of_imports).chain(compared.sets.iter().flat_map(of_set)).collect()
}

fn workloads_differ(how: Vec<String>) -> Option<Warning> {
    let message = format!("the workloads differ, so a difference need not be the server's ({})", how.join("; "));
    (!how.is_empty()).then(|| Warning::new(Code::DifferentWorkload, message))
}

fn different_tables(compared: &ComparedSets) -> Option<Warning> {
    let of_exports = || {
        let first = compared.sets.iter().flat_map(|set| &set.table_settings).next()?;
        let setups = compared.sets.iter().flat_map(|set| &set.setups);
        let other = setups.map(|setup| printable(&workload_in_words(&setup.plan), 300)).find(|other| other != first)?;
        Some(vec![format!("{first}; against {other}")])
    };
    let of_loads = super::table_load_differences(&compared.sets).map(|(_, differences)| differences);
    workloads_differ(of_loads.or_else(of_exports)?)
}

fn different_models((before, after): (&RunConfig, &RunConfig)) -> Option<Warning> {
    let is_one_tokenizer =
        before.environment.tokenizer.is_some() && before.environment.tokenizer == after.environment.tokenizer;
    let message = match is_one_tokenizer {
        true => "two models are compared; both were measured with one tokenizer",
        false => {
            "two models are compared, and their tokenizers may differ, so per-token metrics need not show which is \
             faster for a reader"
        }
    };
    let models = [before, after].map(|setup| imported::known_model(&setup.plan));
    (models[0] != models[1] && !models.contains(&None))
        .then(|| Warning::new(Code::DifferentModels, message).minor_if(is_one_tokenizer))
}

fn different_clients((before, after): (&RunConfig, &RunConfig)) -> Option<Warning> {
    let (old, new) = (&before.environment, &after.environment);
    // Automatic lengths differ only so that each server settles, and shows as many requests.
    let rules = before.plan.auto_length.zip(after.plan.auto_length);
    let parts = [
        ("machine", !old.client.computes_like(&new.client)),
        ("number of shards", old.shards.unwrap_or(1) != new.shards.unwrap_or(1)),
        ("clock", old.clock != new.clock),
        ("proxy", old.proxy != new.proxy),
        ("version of tailmark", old.tailmark != new.tailmark),
        (
            "warm-up",
            before.plan.warmup != after.plan.warmup && !rules.is_some_and(|(a, b)| a.sets_warmup && b.sets_warmup),
        ),
        ("length of a run", before.plan.length != after.plan.length && rules.is_none()),
        ("sampling", before.plan.telemetry.sampling_period() != after.plan.telemetry.sampling_period()),
        ("timeout", before.plan.timeout != after.plan.timeout),
    ];
    // Other tools' files say nothing of most of these.
    let is_imported = [before, after].map(|setup| setup.plan.imported.is_some());
    let is_known = |name| is_imported == [false; 2] || (is_imported == [true; 2] && name == "length of a run");
    let differing: Vec<_> =
        parts.into_iter().filter_map(|(name, differs)| (differs && is_known(name)).then_some(name)).collect();
    let message =
        format!("the results were not measured alike, which may explain a difference: {}", differing.join(", "));
    (!differing.is_empty()).then(|| Warning::new(Code::DifferentClients, message))
}

fn one_run(comparison: &Comparison) -> Option<Warning> {
    let message = match (comparison.baseline.runs, comparison.current.runs) {
        (1, 1) => "one run against one run can't tell a change from noise; repeat each, three times at least",
        (1, 2..) | (2.., 1) => "one result has a single run, which can prove a loss but not a gain; repeat it",
        _ => return None,
    };
    Some(Warning::new(Code::OneRun, message))
}

fn unpaired(compared: &ComparedSets) -> Option<Warning> {
    let message = format!(
        "{} had traffic that the baseline was not sent, and counted only for errors; give both as many runs",
        counted(compared.unpaired_runs() as u64, "candidate run")
    );
    (compared.unpaired_runs() > 0).then(|| Warning::new(Code::Unpaired, message))
}

fn one_start(compared: &ComparedSets, comparison: &Comparison) -> Option<Warning> {
    let starts = compared.sets.map(RunSet::only_start);
    let message = match (comparison.baseline.sittings, comparison.current.sittings) {
        _ if let Some(noise) = comparison.restart_noise => return Some(restart::assumption(noise)),
        _ if compared.sets.iter().all(|set| set.is_simulated()) || (starts[0].is_some() && starts[0] == starts[1]) => {
            return None;
        }
        (1, 1) => "each result is from one server start and no restart noise is assumed, so it may look like a change",
        (1, 2..) | (2.., 1) => {
            "one result is from a single server start, and is assumed to vary between starts as the other does"
        }
        _ => return None,
    };
    Some(Warning::new(Code::OneSitting, message))
}

fn gentle_load(compared: &ComparedSets, comparison: &Comparison) -> Option<Warning> {
    let never_queued = |at: usize| {
        let (set, plan) = (compared.sets[at], &compared.sets[at].setup()?.plan);
        let has_queue = !set.setup()?.environment.server.engine.capabilities().queue_includes_prefill;
        let column = |key: &str| compared.columns[at].get(key).filter(|_| has_queue || key != metric::QUEUE_P95);
        let mean = |key: &str| Some(column(key)?.sample(|value| value)?.mean);
        let is_pressed =
            [Code::QueueGrowing, Code::RateShortfall, Code::Errors].map(|code| set.runs().any(|run| run.warns(code)));
        let is_idle =
            if plan.shape.rate().is_some() { is_unqueued(plan, mean)? } else { plan.shape.width() == Some(1) };
        Some(is_idle && !is_pressed.contains(&true))
    };
    let throughput = comparison.metrics.get(metric::THROUGHPUT)?;
    let is_distinct = matches!(throughput.verdict, Verdict::Better | Verdict::Worse);
    let rate = compared.sets[1].setup()?.plan.shape.rate();
    let harder = rate.map(|rate| format!(", or --rate {}", 4.0 * rate)).unwrap_or_default();
    let message = format!(
        "nothing queued, so this load may be too light to tell two servers apart; \
         also try --concurrency 64 --output-tokens 256{harder}"
    );
    (never_queued(0)? && never_queued(1)? && !is_distinct).then(|| Warning::new(Code::GentleLoad, message))
}
