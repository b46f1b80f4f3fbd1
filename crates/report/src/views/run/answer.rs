//! What the runs of one setting came to, in words.

use tailmark_analysis::result::{Bottleneck, Run, RunResult};
use tailmark_analysis::{RunSet, SloFinding, judge_slo, slo_outcome};
use tailmark_core::metric::{self, Latency, Stat};
use tailmark_core::{GateOutcome, WarningCode};

use crate::format::{clause, counted, join, percent, printable, rounded, sentence, with_unit};
use crate::model::{Answer, Tone};
use crate::views::comparison::unmarked_answer;
use crate::views::conclusion::headline;
use crate::views::requests::errors_by_kind;

/// From this half-width on, a throughput is not stated without its interval.
const WIDE_INTERVAL: f64 = 0.1;

/// A fault, or the worse of the gate and the SLO, or the speed; then the bottleneck.
pub fn answer(result: &RunResult) -> Answer {
    let (outcome, runs) = (result.outcome(), result.counted_runs());
    let findings = judge_slo(&result.plan, &runs);
    let (slo, of_slo) = (slo_outcome(&findings), slo_sentence(&findings));
    let compared = result.comparison.as_ref().filter(|it| it.current.runs > 0 || it.gate == Some(GateOutcome::Fail));
    let fault = outcome.fault().map(|fault| headline(fault) + ".");
    let answer = match (compared, speed(result)) {
        (Some(compared), _) => match (unmarked_answer(compared), of_slo) {
            (answer, Some(of_slo)) if slo > compared.gate.max(Some(GateOutcome::Pass)) => answer.under(of_slo),
            (answer, of_slo) => answer.note(of_slo),
        },
        (None, Some(speed)) => {
            let capacity = "`tailmark capacity` finds the load that holds this SLO.";
            let answer = Answer::new(Tone::Neutral, speed)
                .note(modes(result))
                .note((slo == Some(GateOutcome::Inconclusive)).then(|| capacity.into()))
                .note(bottleneck(&runs));
            match (of_slo, overload(result, &runs)) {
                (Some(of_slo), _) => answer.under(of_slo),
                (None, Some(overload)) => Answer { tone: Tone::Caution, ..answer.under(overload) },
                (None, None) => answer,
            }
        }
        (None, None) if result.is_running => Answer::new(Tone::Neutral, "No valid run has ended yet."),
        (None, None) if result.is_unfinished() => {
            Answer::new(Tone::Neutral, "No valid run had ended; `tailmark recover` rebuilds the last from its records.")
        }
        (None, None) => {
            let opening = Answer::new(Tone::Bad, fault.unwrap_or("Nothing valid was measured.".into()));
            let answer = why_invalid(result).into_iter().fold(opening, Answer::note);
            return answer.judged(&outcome).simulated(result.simulated);
        }
    };
    let answer = match fault {
        Some(fault) if outcome.reasons.first() == outcome.fault() => answer.under(fault),
        fault => answer.note(fault),
    };
    answer.judged(&outcome).simulated(result.simulated)
}

/// The latencies of such runs say how long they were, and little of the server.
fn overload(result: &RunResult, runs: &[&Run]) -> Option<String> {
    let growing = runs.iter().filter(|run| run.warns(WarningCode::QueueGrowing)).count();
    let done = result.summary.get(metric::REQUEST_RATE).map(|rate| rounded(metric::REQUEST_RATE, rate.mean));
    let done = clause(" It completed ", done, ".");
    (2 * growing > runs.len())
        .then(|| format!("The server can't keep up with this load: its queue kept growing.{done}"))
}

fn modes(result: &RunResult) -> Option<String> {
    let keys = main_keys(result);
    let split = metric::listed(RunSet::of("", result).with_modes(&keys));
    (!split.is_empty()).then(|| format!("The runs fall into modes in {split}; `tailmark noise` shows them."))
}

/// Whether every run that counts is long enough for this metric.
pub fn is_supported(result: &RunResult, key: &str) -> bool {
    result.summary.contains_key(key) && !result.counted_runs().iter().any(|run| run.is_too_short_for(key))
}

/// The metrics that the answer and its table rest on.
pub fn main_keys(result: &RunResult) -> Vec<String> {
    let is_shown = |key: &String| is_supported(result, key) || key.contains("_p50_");
    let of_slo = result.plan.slo.0.iter().map(|limit| limit.metric.key());
    let costs = [metric::COST_PER_MTOK, metric::GOODPUT].map(String::from);
    let costs = costs.into_iter().filter(|key| result.summary.contains_key(key));
    result.plan.headlines().into_iter().filter(is_shown).chain(of_slo).chain(costs).collect()
}

/// `1,576 tok/s; TTFT p50 25.6 ms, p95 96.4 ms; TPOT p50 8.47 ms.`
fn speed(result: &RunResult) -> Option<String> {
    let shown = |key: &str| Some(rounded(key, result.summary.get(key)?.mean));
    let rate = shown(metric::THROUGHPUT).filter(|_| result.plan.target.api.generates()).or(shown(metric::REQUEST_RATE));
    let median = |latency: Latency| Some(format!("{} p50 {}", latency.label(), shown(&latency.at(Stat::P50).key())?));
    let response = [Latency::Ttft, Latency::E2e].into_iter().find_map(|latency| {
        let tail = Some(latency.at(Stat::P95).key()).filter(|key| is_supported(result, key));
        Some(median(latency)? + &clause(", p95 ", tail.and_then(|key| shown(&key)), ""))
    });
    let errors = result.summary.get(metric::ERROR_RATE).filter(|rate| rate.mean > 0.0);
    let errors = errors.map(|rate| format!("{} of requests failed", percent(rate.mean)));
    let spread = result.summary.get(metric::THROUGHPUT).and_then(|it| Some(it.high? / it.mean - 1.0));
    let spread =
        clause(" ±", spread.filter(|share| *share >= WIDE_INTERVAL).map(|it| format!("{:.0}%", it * 100.0)), "");
    let rate = rate.map(|rate| format!("Throughput {rate}{spread}"));
    let parts: Vec<_> = [rate, response, median(Latency::Tpot), errors].into_iter().flatten().collect();
    (!parts.is_empty()).then(|| parts.join("; ") + ".")
}

/// The first cause that most runs had.
pub fn bottleneck(runs: &[&Run]) -> Option<String> {
    let all = || runs.iter().flat_map(|run| &run.diagnosis);
    let is_common = |cause| 2 * all().filter(|it| it.cause == cause).count() > runs.len();
    let finding = all().filter(|it| is_common(it.cause)).min_by_key(|it| it.cause)?;
    let advice = if finding.advice.is_empty() { &finding.message } else { &finding.advice };
    let cause = (finding.cause != Bottleneck::ArrivalBound).then(|| finding.cause.label());
    Some(clause("Bottleneck: ", cause, ". ") + &sentence(&printable(advice, 300)))
}

/// The cause, and then what to try.
fn why_invalid(result: &RunResult) -> Vec<String> {
    let cause = result.runs.iter().flat_map(|run| &run.warnings).find(|it| it.code.invalidates());
    let errors = errors_by_kind(&result.runs).into_iter().max_by_key(|(_, (count, _))| *count);
    let sentences = match (cause, errors) {
        (Some(cause), Some((kind, (count, message)))) if cause.code == WarningCode::NothingMeasured => {
            let seen = format!("{} failed with {kind}: {}", counted(count, "request"), printable(message, 150));
            [Some(seen), kind.advice().map(String::from)]
        }
        (cause, _) => [cause.map(|cause| printable(&cause.message, 300)), None],
    };
    sentences.iter().flatten().map(|it| sentence(it)).collect()
}

fn against_limit(finding: &SloFinding) -> String {
    let key = finding.limit.metric.key();
    let (label, limit) = (metric::label(&key), finding.limit.limit);
    let verb = if finding.is_projected { "is projected at" } else { "reached" };
    match finding.worst_ms {
        // Three digits could make the two look equal.
        Some(worst) if (worst / limit.millis() - 1.0).abs() < 0.01 => {
            format!("{label} {verb} {}, limit {limit}", with_unit(&key, worst))
        }
        Some(worst) => format!("{label} {verb} {}, limit {limit}", rounded(&key, worst)),
        None if finding.doubt.is_some() => format!("{label} is unknown, limit {limit}"),
        None => format!("{label} is over {limit}, since too many requests failed or did not finish"),
    }
}

/// The limits that a result missed, each with its worst run's value.
pub fn missed_limits(result: &RunResult) -> Option<String> {
    let findings = judge_slo(&result.plan, &result.counted_runs());
    findings.iter().filter(|it| it.outcome == GateOutcome::Fail).map(against_limit).reduce(|a, b| format!("{a}; {b}"))
}

fn slo_sentence(findings: &[SloFinding]) -> Option<String> {
    let outcome = slo_outcome(findings)?;
    let deciding = || findings.iter().filter(|finding| finding.outcome == outcome);
    Some(match outcome {
        GateOutcome::Pass => format!("The SLO is met: {}.", join(deciding().map(against_limit), "; ")),
        GateOutcome::Fail => format!("The SLO is missed: {}.", join(deciding().map(against_limit), "; ")),
        GateOutcome::Inconclusive => {
            let first = deciding().next()?;
            format!("The SLO is undecided: {}{}.", against_limit(first), clause("; ", first.doubt.as_ref(), ""))
        }
    })
}
