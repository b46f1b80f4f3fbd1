//! What a reader must know of a valid run's numbers.

use tailmark_core::metric::{self, Latency, Stat};
use tailmark_core::{CacheMode, Extrapolation, RunEnd, StopReason, Warning, WarningCode as Code, Window};
use tailmark_stats::samples_to_bound;
use tailmark_util::text::{counted, grouped, percent};

use super::RunContext;
use super::latencies::Latencies;
use super::totals::Totals;
use crate::result::{ErrorCount, Metrics};

const RATE_TOLERANCE: f64 = 0.05;
const MAX_TURN_SHORTFALL: f64 = 0.25;
const MIN_FOR_A_RATE: u64 = 5;
/// Of a prompt, beyond the template that all share.
const CACHE_TOLERANCE: f64 = 0.1;
const MAX_TOKENS_PER_CHUNK: f64 = 1.25;
const MAX_ZERO_GAP_SHARE: f64 = 0.2;

pub(super) fn warnings(
    context: RunContext,
    totals: &Totals,
    latencies: &Latencies,
    metrics: &Metrics,
    end: &RunEnd,
) -> Vec<Warning> {
    let found = [
        partial(totals, end),
        errors(context, totals),
        load_stopped(totals, end),
        rate_shortfall(context, totals).or_else(|| too_few_turns(context, totals)),
        few_samples(context, totals, latencies),
        output_length(totals, totals.short, Code::ShortOutput),
        output_length(totals, totals.long, Code::LongOutput),
        prompt_length(context, totals),
        token_counts(totals),
    ];
    let later = [
        bunched_chunks(totals),
        cache_hits(context, totals, metrics),
        went_round(context, totals),
        few_hang_ups(context, totals),
    ];
    found.into_iter().chain(odd_replies(totals)).chain(later).flatten().collect()
}

fn keys_of(latencies: &[Latency]) -> impl Iterator<Item = String> {
    latencies.iter().flat_map(|latency| Stat::DEFAULT.map(|stat| latency.at(stat).key()))
}

fn of_replies(count: u64, totals: &Totals) -> String {
    format!("{} of {} replies", grouped(count), grouped(totals.successes))
}

fn partial(totals: &Totals, end: &RunEnd) -> Option<Warning> {
    let bias = match totals.unfinished {
        _ if end.stop == Some(StopReason::Killed) => {
            "; it lacks the requests that were in flight, so it has no rates, and only the latencies that they could not change".into()
        }
        0 => String::new(),
        count => format!(
            "; it reports only the latencies that its {} could not change",
            counted(count, "unfinished request")
        ),
    };
    Some(Warning::new(Code::Partial, format!("the run was cut short because {}{bias}", end.stop?)))
}

fn errors(context: RunContext, totals: &Totals) -> Option<Warning> {
    let (seen, kind) = match totals.errors.values().max_by_key(|error| error.count) {
        Some(ErrorCount { kind, message, .. }) => {
            let (failed, all) = (grouped(totals.failures()), counted(totals.requests, "request"));
            let seen =
                format!("{failed} of {all} failed ({})", percent(totals.failures() as f64 / totals.requests as f64));
            let rest = if totals.successes > 0 { ", and latencies cover only the rest" } else { "" };
            (format!("{seen}{rest}; most with {kind}: {message}"), *kind)
        }
        None => {
            let (first, failed) = (totals.first_outside_error.as_ref()?, counted(totals.outside_errors, "request"));
            let seen =
                format!("{failed} of the warm-up or the drain failed, and may have changed the load in the window");
            (format!("{seen}; the first with {}: {first}", first.kind), first.kind)
        }
    };
    let outage = totals.outage().map(|Window { from, to }| {
        let when = if from == to { from.to_string() } else { format!("from {from} to {to}") };
        format!("connections failed {when} into the run, so the server may have restarted; if it did, measure again")
    });
    let waits = totals.longest_retry_after.filter(|_| context.plan.shape.rate().is_none()).map(|wait| {
        format!("users waited for up to {wait} as Retry-After asked, so fewer were in flight than planned")
    });
    // Another tool has other flags, and its own start.
    let advice = kind.advice().map(String::from).into_iter().chain(outage).filter(|_| context.plan.imported.is_none());
    Some(Warning::new(Code::Errors, [seen].into_iter().chain(waits).chain(advice).collect::<Vec<_>>().join("; ")))
}

fn load_stopped(totals: &Totals, end: &RunEnd) -> Option<Warning> {
    let (stopped, last_end) = (end.load_stopped?, totals.measured_span()?.to);
    let message = format!(
        "the load stopped {} after the window, {} before the last measured request ended, so the last latencies may be \
         too low; lower the load, or give a longer --duration",
        stopped - end.window?.to,
        last_end - stopped
    );
    (last_end > stopped)
        .then(|| Warning::new(Code::LoadStopped, message).about(keys_of(&[Latency::Tpot, Latency::E2e])))
}

fn rate_shortfall(context: RunContext, totals: &Totals) -> Option<Warning> {
    let (due, sent) = context.plan.shape.rate().and(totals.due_and_sent_rates())?;
    let cause = match context.plan.shape.width() {
        Some(cap) => format!("the cap of {cap} in flight held them back, and that wait counts as latency"),
        None => "connections or the client held them back".into(),
    };
    let message = format!("requests were scheduled at {due:.1} a second and were sent at {sent:.1}: {cause}");
    let falls_short = totals.requests >= MIN_FOR_A_RATE && sent < due * (1.0 - RATE_TOLERANCE);
    falls_short.then(|| Warning::new(Code::RateShortfall, message))
}

/// A rate of sessions makes its full load only once as many are open as their duration implies.
pub(super) fn too_few_turns(RunContext { plan, .. }: RunContext, totals: &Totals) -> Option<Warning> {
    let (turns, (due, _)) = (plan.mean_turns(), totals.due_and_sent_rates()?);
    let are_whole = plan.hang_up.is_none() && totals.failures() as f64 * turns < 0.1 * totals.requests as f64;
    let applies = plan.max_turns() > 1 && plan.is_steady_open_loop() && plan.steady_state().is_none() && are_whole;
    let full = plan.shape.rate().filter(|_| applies)? * turns;
    let expected_sessions = totals.requests as f64 * full / due / turns;
    let message = format!(
        "requests came at {due:.1} a second, where this rate of sessions makes {full:.1} once they have built up, so the \
         load was lighter than planned; give a --duration, and a --warmup as long as a session"
    );
    // Three deviations of the sessions that arrive by chance.
    let is_short = 1.0 - due / full > MAX_TURN_SHORTFALL.max(3.0 / expected_sessions.sqrt());
    is_short.then(|| Warning::new(Code::RateShortfall, message))
}

fn few_samples(context: RunContext, totals: &Totals, latencies: &Latencies) -> Option<Warning> {
    let reported = context.latency_metrics().filter(|metric| latencies.get(*metric).is_some());
    let thin = reported.filter_map(|metric| match (metric.stat, latencies.count(metric.latency)) {
        (Stat::Percentile(rank), count @ 1..) if count < samples_to_bound(rank / 100.0) => Some((metric, rank)),
        _ => None,
    });
    let (metrics, mut ranks): (Vec<_>, Vec<_>) = thin.unzip();
    ranks.sort_by(f64::total_cmp);
    ranks.dedup();
    let needs: Vec<_> =
        ranks.iter().map(|rank| format!("{} for p{rank}", grouped(samples_to_bound(rank / 100.0)))).collect();
    let message = format!(
        "the run has {}, and needs at least {}; give a longer --duration, or more --requests",
        counted(totals.successes, "request"),
        needs.join(", ")
    );
    (!metrics.is_empty())
        .then(|| Warning::new(Code::FewSamples, message).about(metrics.iter().map(|metric| metric.key())))
}

fn output_length(totals: &Totals, count: u64, code: Code) -> Option<Warning> {
    let (way, advice) = match code {
        Code::ShortOutput => {
            ("shorter", "the load was lighter than planned: the server ignores ignore_eos, or its context is full")
        }
        _ => ("longer", "the load was heavier than planned: the server ignores the limit on tokens"),
    };
    let (replies, got, asked) = (of_replies(count, totals), totals.output_tokens.mean(), totals.asked_tokens.mean());
    let message = format!("{replies} were {way} than asked ({got:.1} tokens on average, for {asked:.1}), so {advice}");
    let metrics = keys_of(&[Latency::E2e]).chain([metric::THROUGHPUT, metric::REQUEST_RATE].map(String::from));
    (count > 0).then(|| Warning::new(code, message).about(metrics))
}

fn prompt_length(context: RunContext, totals: &Totals) -> Option<Warning> {
    let (count, message) = if let Some(finding) = totals.cut_prompts.finding() {
        let advice = "give the server a longer context (Ollama: OLLAMA_CONTEXT_LENGTH), or send shorter prompts";
        (totals.cut_prompts.count(), format!("{finding}, so the load was lighter than planned; {advice}"))
    } else if totals.off_length > 0 && context.plan.has_exact_lengths() {
        let advice = match context.template_tokens {
            tokens if context.plan.prompt_tokens.min() > tokens => {
                "give the model's own tokenizer with --tokenizer".into()
            }
            tokens => format!(
                "no prompt can be shorter than the server's template, which has {tokens}; --api completions has none"
            ),
        };
        let [off, all] = [totals.off_length, totals.successes].map(grouped);
        let (counted, planned) = (totals.prompt_tokens.mean(), totals.planned_prompt_tokens.mean());
        let seen = format!("the server counted {counted:.1} tokens on average, for {planned:.1}");
        (totals.off_length, format!("{off} of {all} prompts were not of the planned length ({seen}); {advice}"))
    } else {
        return None;
    };
    Some(Warning::new(Code::PromptLength, message).with_magnitude(count as f64).about(keys_of(&[Latency::Ttft])))
}

fn token_counts(totals: &Totals) -> Option<Warning> {
    let (code, count, outcome) = match (totals.successes - totals.output_tokens.parts, totals.estimated) {
        (0, 0) => return None,
        (0, estimated) => (Code::EstimatedTokens, estimated, "they are estimates, made by tokenizing the text again"),
        (uncounted, _) => (Code::NoTokenCounts, uncounted, "TPOT and throughput are unknown; give --tokenizer"),
    };
    let message = format!("the server gave no token counts for {}, so {outcome}", of_replies(count, totals));
    let metrics = keys_of(&[Latency::Tpot]).chain([metric::THROUGHPUT, metric::OUTPUT_TOKENS].map(String::from));
    Some(Warning::new(code, message).with_magnitude(count as f64).about(metrics))
}

/// One for each kind of odd reply that came, with the number of such replies as its magnitude.
fn odd_replies(totals: &Totals) -> [Option<Warning>; 6] {
    let warn = |code, count: u64, latencies: &[Latency], what: &str| {
        let warning = Warning::new(code, format!("{} {what}", of_replies(count, totals)));
        (count > 0).then(|| warning.with_magnitude(count as f64).about(keys_of(latencies)))
    };
    let invisible = "held only tokens without text, so they have no latencies";
    let hidden = format!(
        "had hidden reasoning of {:.0} tokens on average: that time is in TTFT, and TPOT covers only the answer",
        totals.hidden_tokens.mean()
    );
    let no_tpot = "have no TPOT, and meet no limit on it: their chunks don't show when the tokens that the server \
                   counted were made";
    let undercounted = "had more chunks than the server counted tokens; unless a gateway splits tokens, throughput \
                        and cost are too low";
    let unknown_field = format!(
        "had text in the unknown field '{}'; it is timed as output only where the server's count includes it, and is \
         in no session's history",
        totals.unknown_field.as_deref().unwrap_or_default()
    );
    let whole = "came whole though a stream was asked for, so they have only E2E; look for a buffering proxy";
    [
        warn(Code::InvisibleOutput, totals.invisible, &[], invisible),
        warn(Code::HiddenReasoning, totals.hidden_tokens.parts, &[Latency::Ttft], &hidden),
        warn(Code::NoTpot, totals.unknown_pace, &[Latency::Tpot], no_tpot),
        warn(Code::FewTokensCounted, totals.undercounted, &[], undercounted)
            .map(|it| it.about([metric::THROUGHPUT, metric::OUTPUT_TOKENS])),
        warn(Code::UnknownField, totals.with_unknown_field, &[Latency::Ttft, Latency::Tpot], &unknown_field),
        warn(Code::NotStreamed, totals.unstreamed, &[Latency::Ttft, Latency::Tpot], whole),
    ]
}

fn bunched_chunks(totals: &Totals) -> Option<Warning> {
    let tokens_per_chunk = totals.streamed_tokens as f64 / totals.streamed_chunks.max(1) as f64;
    let zero_share = totals.zero_gaps as f64 / totals.gaps.max(1) as f64;
    let concerned = [Latency::Itl, Latency::WorstGap, Latency::Ttft, Latency::Tpot];
    let (message, magnitude, concerned) = if zero_share > MAX_ZERO_GAP_SHARE {
        let message = format!(
            "{} of chunks came together with the one before; if a proxy buffers the stream, TTFT is too late and TPOT too short",
            percent(zero_share)
        );
        (message, 100.0 * zero_share, &concerned[..])
    } else if tokens_per_chunk > MAX_TOKENS_PER_CHUNK && totals.gaps > 0 {
        let message = format!(
            "a chunk held {tokens_per_chunk:.1} tokens on average, so gaps are between chunks; TPOT is still per token"
        );
        (message, tokens_per_chunk, &concerned[..2])
    } else {
        return None;
    };
    let warning = Warning::new(Code::BunchedChunks, message).with_magnitude(magnitude).about(keys_of(concerned));
    Some(warning.minor_if(zero_share <= MAX_ZERO_GAP_SHARE))
}

fn cache_hits(context: RunContext, totals: &Totals, metrics: &Metrics) -> Option<Warning> {
    let mean = |total: u64| total as f64 / totals.successes as f64;
    let prompt = totals.prompt_tokens.mean();
    // An engine's own count may include a preempted request's finding its blocks again.
    let is_clean = totals.cached_tokens.parts > 0 || metrics.count(metric::PREEMPTIONS) == 0;
    let cached = metrics.get(metric::HIT_RATE).filter(|_| is_clean)? * prompt;
    // Tokens that the plan knew nothing of, such as an image's, may all be shared.
    let shared = mean(totals.reusable_tokens).max(context.template_tokens.into()) + mean(totals.unplanned_tokens);
    // Prompts may share their first word or two by chance.
    let expected = shared + 2.0 + CACHE_TOLERANCE * prompt;
    let message = format!(
        "the server found {} of the prompts in its prefix cache, where they share {}, so TTFT is too low; \
         use --cache cold, and a --salt that it has not seen",
        percent(cached / prompt),
        percent(shared / prompt)
    );
    let is_unplanned = context.plan.cache != CacheMode::Warm && cached > expected;
    is_unplanned.then(|| Warning::new(Code::CacheHits, message).about(keys_of(&[Latency::Ttft])))
}

fn went_round(context: RunContext, totals: &Totals) -> Option<Warning> {
    let corpus = context.plan.corpus.as_ref()?;
    let rounds = (totals.last_id / u64::from(context.plan.max_turns()) + 1) as f64 / corpus.rows as f64;
    let seen = format!("the run went {rounds:.1} times through the corpus's {}", counted(corpus.rows, "row"));
    let is_warm = context.plan.cache == CacheMode::Warm;
    let warm = ", so its later rounds found whole prompts in the prefix cache, and TTFT is too low; use a larger \
                corpus, or --cache cold";
    let cold = ", so the metrics rest on few prompts; each pass had its own salt, so only a response cache could gain \
                by it; use a larger corpus";
    let (meaning, latencies) = if is_warm { (warm, &[Latency::Ttft][..]) } else { (cold, &[][..]) };
    (rounds > 1.0).then(|| Warning::new(Code::CorpusRepeated, seen + meaning).about(keys_of(latencies)))
}

fn few_hang_ups(context: RunContext, totals: &Totals) -> Option<Warning> {
    let expected = context.plan.hang_up? * totals.requests as f64;
    let message = format!(
        "only {} of requests were cancelled: the other replies ended first, or were not streamed; raise --output-tokens",
        percent(totals.hung_up as f64 / totals.requests as f64)
    );
    ((totals.hung_up as f64) < 0.9 * expected - 3.0 * expected.sqrt()).then(|| Warning::new(Code::FewHangUps, message))
}

/// A rare step outside the range moves no metric but a far tail.
pub(super) fn outside_fit(Extrapolation { fitted, reached, share }: Extrapolation) -> Option<Warning> {
    let excesses = reached
        .past(fitted)
        .map(|(what, own, max)| format!("up to {} {what}, against {}", grouped(own.into()), grouped(max.into())));
    let message = format!(
        "{} of the engine's time lay outside the range that its profile was fitted on ({}), where its costs are a guess; \
         fit it on such a load too, or measure this one",
        percent(share),
        excesses.collect::<Vec<_>>().join("; ")
    );
    (share > 0.01).then(|| Warning::new(Code::OutsideFit, message).with_magnitude(share))
}
