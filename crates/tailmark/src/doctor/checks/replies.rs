//! What a server's replies show of how it streams, counts and stops.

use tailmark_analysis::result::{CheckId, CheckResult};
use tailmark_core::{Environment, ErrorKind, Nanos, RequestRecord, Target, TokenCountSource};
use tailmark_util::text::{counted, printable};

use super::{rounded, seen};

/// Chunks that are closer than this were not made one after the other: it would be 4,000 tokens a second.
const TOGETHER: Nanos = Nanos::from_micros(250);
const MIN_TOKENS: u32 = 12;
/// As a run allows.
const MAX_SMOOTH: f64 = 1.25;
/// Speculative decoding gives a few tokens at a time, and seldom more than this.
const MAX_SPECULATED: f64 = 6.0;
/// A short prompt's first token should not take this many times as long as all the others together.
const MAX_WAIT: f64 = 10.0;
/// A text that is tokenized again may come out at another length.
const ESTIMATE_TOLERANCE: f64 = 0.15;
const NO_REPLY: &str = "not checked: no request succeeded";

fn successes(records: &[RequestRecord]) -> Vec<&RequestRecord> {
    records.iter().filter(|record| record.succeeded()).collect()
}

/// Of a server that has passed the checks of one token.
pub fn server(target: &Target, environment: &Environment, records: &[RequestRecord]) -> CheckResult {
    let version = environment.server.version.as_ref().map(|version| format!(" {version}")).unwrap_or_default();
    let name = format!("{}{version}, model {}", environment.server.engine, printable(&target.model, 100));
    let Some(failure) = records.iter().find_map(RequestRecord::failure) else {
        return seen(CheckId::Server, name).ok();
    };
    seen(CheckId::Server, format!("{name}; a request failed: {failure}")).fail(match failure.kind {
        ErrorKind::Timeout => "check that nothing else loads the server, or give a longer --timeout",
        ErrorKind::Empty => "if the model spends its tokens on hidden reasoning, lower its effort with --extra-body",
        ErrorKind::RateLimited => "a run would be rate-limited too: raise the key's limit",
        _ => "a run's requests would fail too: look in the server's log",
    })
}

/// How one reply arrived.
struct Arrival {
    tokens: u32,
    bursts: usize,
    /// The time that a token took to make, at the most.
    pace: Nanos,
    read_lag: Nanos,
    ttft: Nanos,
    /// From its first token to its last.
    flow: Nanos,
}

impl Arrival {
    fn of(record: &RequestRecord) -> Option<Self> {
        let tokens = record.shown_tokens().unwrap_or(0).max(record.chunk_gaps.len() as u32);
        let bursts = 1 + record.gaps().iter().filter(|gap| **gap >= TOGETHER).count();
        let (ttft, e2e, read_lag) = (record.ttft()?, record.e2e()?, record.read_lag);
        let pace = Nanos(e2e.0 / u64::from(tokens));
        (tokens >= MIN_TOKENS).then_some(Self { tokens, bursts, pace, read_lag, ttft, flow: e2e - ttft })
    }

    fn tokens_a_burst(&self) -> f64 {
        f64::from(self.tokens) / self.bursts as f64
    }

    /// Tokens also come together where they are made that fast, or where the client was late to read them.
    fn is_informative(&self) -> bool {
        let to_make_a_burst = (self.tokens_a_burst() - 1.0) * self.pace.secs();
        let was_prompt = self.read_lag.secs() < to_make_a_burst / 4.0;
        self.tokens_a_burst() <= MAX_SMOOTH || (self.pace >= TOGETHER + TOGETHER && was_prompt)
    }

    /// As when a gateway takes the whole reply, and then plays it out.
    fn seems_held(&self) -> bool {
        self.ttft.secs() > MAX_WAIT * self.flow.secs()
    }
}

/// A buffer holds back every reply, so the smoothest one decides.
pub fn streaming(target: &Target, proxy: Option<&str>, records: &[RequestRecord]) -> CheckResult {
    let (replies, found) = (successes(records), |words: &str| seen(CheckId::Streaming, words));
    let unbuffer = match proxy {
        Some(proxy) => format!("bypass the proxy {proxy} with --proxy none, or turn its buffering off"),
        None => {
            "point --url at the engine itself, or turn the proxy's buffering off (nginx: proxy_buffering off)".into()
        }
    };
    if !target.stream {
        return found("no stream is asked for").skipped();
    } else if replies.is_empty() {
        return found(NO_REPLY).needs_server();
    } else if replies.iter().all(|reply| reply.unstreamed) {
        return found("replies were not streamed, though streaming was requested")
            .fail(format!("there would be no TTFT or TPOT: {unbuffer}"));
    }
    let arrivals: Vec<_> = replies.into_iter().filter_map(Arrival::of).collect();
    let informative = arrivals.iter().filter(|arrival| arrival.is_informative());
    let Some(best) = informative.min_by(|a, b| a.tokens_a_burst().total_cmp(&b.tokens_a_burst())) else {
        return match arrivals.is_empty() {
            true => found("the replies were too short to tell").unknown("fix the output length check first"),
            false => found("tokens came faster than this client could tell them apart")
                .unknown("try again on a quiet machine, and check that no response cache is answering"),
        };
    };
    let size = best.tokens_a_burst();
    let words = format!("{} tokens came in {}", best.tokens, counted(best.bursts as u64, "piece"));
    let found = found(&words).with("tokens_per_piece", size);
    if size > MAX_SPECULATED {
        found.fail(format!("something buffers the stream, so TTFT would be too late and gaps wrong: {unbuffer}"))
    } else if size > MAX_SMOOTH {
        found.warn(format!(
            "gaps will be between chunks of {} tokens; unless the server speculates or batches its output, \
             {unbuffer}",
            rounded(size)
        ))
    } else if arrivals.iter().all(Arrival::seems_held) {
        found.warn(format!(
            "all came within {}, after a wait of {}; unless the server is busy, far or reasoning, something \
             buffers replies: {unbuffer}",
            best.flow, best.ttft
        ))
    } else {
        found.ok()
    }
}

pub fn usage(target: &Target, has_tokenizer: bool, records: &[RequestRecord]) -> CheckResult {
    let (replies, found) = (successes(records), |words: &str| seen(CheckId::Usage, words));
    let lacking = |lacks: fn(&RequestRecord) -> bool| replies.iter().filter(|reply| lacks(reply)).count();
    let no_output =
        if target.api.generates() { lacking(|it| it.counted_by != Some(TokenCountSource::Server)) } else { 0 };
    let no_prompt = lacking(|it| it.prompt_tokens.is_none());
    let lack = |count, what| found(&format!("{count} of {} replies had no count of {what} tokens", replies.len()));
    if replies.is_empty() {
        found(NO_REPLY).needs_server()
    } else if no_output > 0 && has_tokenizer {
        lack(no_output, "output")
            .warn("TPOT and throughput will be the tokenizer's estimates: have the server send usage")
    } else if no_output > 0 {
        lack(no_output, "output")
            .fail("there would be no TPOT or throughput: give --tokenizer, or have the server send usage")
    } else if no_prompt > 0 {
        lack(no_prompt, "prompt").warn("prompt lengths can't be confirmed: have the server send usage")
    } else {
        found("every reply had the server's token counts").ok()
    }
}

pub fn output_length(target: &Target, records: &[RequestRecord]) -> CheckResult {
    let (replies, found) = (successes(records), |words: &str| seen(CheckId::OutputLength, words));
    if !target.api.generates() {
        return found(&format!("{} have no output", target.api.plural())).skipped();
    }
    let Some(asked) = replies.first().map(|reply| reply.asked_output_tokens) else {
        return found(NO_REPLY).needs_server();
    };
    let is_exact = |reply: &RequestRecord| reply.counted_by == Some(TokenCountSource::Server);
    let slack =
        |reply: &RequestRecord| if is_exact(reply) { 0 } else { (ESTIMATE_TOLERANCE * f64::from(asked)) as u32 };
    // Each chunk of output holds at least a token.
    let at_least = |reply: &RequestRecord| reply.output_tokens.unwrap_or(reply.chunk_gaps.len() as u32);
    let shown = |reply: &&RequestRecord| match reply.output_tokens {
        Some(tokens) => format!("{}{tokens}", if is_exact(reply) { "" } else { "about " }),
        None => format!("at least {}", at_least(reply)),
    };
    let lengths: Vec<_> = replies.iter().map(shown).collect();
    let found =
        found(&format!("asked for {asked} tokens, and got {}", lengths.join(", "))).with("asked", f64::from(asked));
    if replies.iter().any(|reply| at_least(reply) > asked + slack(reply)) {
        found.fail(format!(
            "the server ignores {}, so the load would be heavier than planned: try another --api, or bypass the \
             gateway",
            target.limit_field
        ))
    } else if replies.iter().any(|reply| reply.output_tokens.is_some_and(|tokens| tokens + slack(reply) < asked)) {
        // The prompts draw replies of very different lengths.
        let is_capped = replies.len() > 1 && replies.iter().all(|it| it.output_tokens == replies[0].output_tokens);
        let cause = match target.body.get("ignore_eos") {
            _ if is_capped => {
                return found.warn("the server seems to cap replies there: raise its limit, or plan for shorter ones");
            }
            Some(value) if *value == true => "the server ignores ignore_eos",
            _ => "ignore_eos is not sent",
        };
        found.warn(format!(
            "{cause}, so replies end early and the load is lighter than planned: use a --corpus whose prompts draw long replies"
        ))
    } else if replies.iter().any(|reply| reply.output_tokens.is_none()) {
        found.unknown("nothing counted the tokens: give --tokenizer")
    } else if replies.len() < records.len() {
        found.needs_server()
    } else {
        found.ok()
    }
}

#[cfg(test)]
mod tests {
    use tailmark_analysis::result::CheckStatus::{Fail, Ok as Fine, Skipped, Unknown, Warn};
    use tailmark_core::{Api, Failure};

    use super::*;
    use crate::doctor::test_fixtures::assert_says;

    /// 48 tokens that were made `pace_micros` apart, and let through `burst` at a time.
    fn reply(pace_micros: u64, burst: u64) -> RequestRecord {
        let gap = |index: u64| Nanos::from_micros(if index.is_multiple_of(burst) { pace_micros * burst } else { 20 });
        RequestRecord { chunk_gaps: (0..48).map(gap).collect(), ..counting(Some(48), Some(TokenCountSource::Server)) }
    }

    fn counting(output_tokens: Option<u32>, counted_by: Option<TokenCountSource>) -> RequestRecord {
        RequestRecord {
            asked_output_tokens: 48,
            prompt_tokens: Some(30),
            output_tokens,
            counted_by,
            ..RequestRecord::default()
        }
    }

    fn failed() -> RequestRecord {
        RequestRecord { outcome: Failure::http(429, "slow down").into(), ..RequestRecord::default() }
    }

    fn streamed(records: &[RequestRecord]) -> CheckResult {
        streaming(&Target::default(), None, records)
    }

    #[test]
    fn a_buffer_is_distinguished_from_speculation_and_from_one_bad_reply() {
        assert_says(streamed(&[reply(10_000, 48), reply(10_000, 1)]), Fine, "48 tokens came in 48 pieces");
        assert_says(streamed(&[reply(10_000, 3)]), Warn, "speculates");
        assert_says(streamed(&[reply(10_000, 16)]), Fail, "proxy_buffering off");
        assert_says(
            streamed(&[RequestRecord { chunk_gaps: vec![Nanos::from_secs(1)], ..reply(1, 1) }]),
            Fail,
            "in 1 piece",
        );
        assert_says(streamed(&[RequestRecord { unstreamed: true, ..reply(10_000, 48) }]), Fail, "were not streamed");
        assert_says(
            streaming(&Target::default(), Some("squid"), &[reply(10_000, 48)]),
            Fail,
            "squid with --proxy none",
        );
    }

    #[test]
    fn a_reply_that_is_held_and_then_played_out_warns() {
        let mut held = reply(1000, 1);
        held.chunk_gaps[0] = Nanos::from_secs(1);
        assert_says(streamed(&[held.clone(), held.clone()]), Warn, "within 47 ms, after a wait of 1 s");
        assert_says(streamed(&[held, reply(1000, 1)]), Fine, "");
    }

    #[test]
    fn a_late_client_or_a_fast_server_is_not_taken_for_a_buffer() {
        let read_late =
            |millis, burst| streamed(&[RequestRecord { read_lag: Nanos::from_millis(millis), ..reply(10_000, burst) }]);
        assert_says(read_late(80, 8), Unknown, "quiet machine");
        assert_says(read_late(80, 48), Fail, "buffers");
        assert_says(streamed(&[reply(100, 1)]), Unknown, "faster");
        let short = RequestRecord { chunk_gaps: vec![Nanos::from_millis(10); 3], ..counting(Some(3), None) };
        assert_says(streamed(&[short]), Unknown, "too short");
    }

    #[test]
    fn usage_is_the_servers_own_count() {
        let of = |has_tokenizer, record| usage(&Target::default(), has_tokenizer, &[reply(1, 1), record]);
        assert_says(of(false, reply(1, 1)), Fine, "");
        assert_says(of(false, counting(None, None)), Fail, "1 of 2 replies had no count of output");
        assert_says(of(true, counting(Some(48), Some(TokenCountSource::Tokenizer))), Warn, "estimates");
        assert_says(of(false, RequestRecord { prompt_tokens: None, ..reply(1, 1) }), Warn, "prompt");
    }

    #[test]
    fn lengths_must_be_exact_unless_they_are_estimates() {
        let mut target = Target::default();
        target.body.insert("ignore_eos".into(), true.into());
        let of = |by, lengths: [u32; 3]| output_length(&target, &lengths.map(|it| counting(Some(it), Some(by))));
        assert_says(of(TokenCountSource::Server, [48, 48, 48]), Fine, "got 48, 48, 48");
        assert_says(of(TokenCountSource::Server, [49, 2, 48]), Fail, "ignores max_tokens");
        assert_says(of(TokenCountSource::Server, [48, 2, 48]), Warn, "ignores ignore_eos");
        assert_says(of(TokenCountSource::Server, [16, 16, 16]), Warn, "cap");
        assert_says(of(TokenCountSource::Tokenizer, [45, 48, 52]), Fine, "about 45");
        assert_says(of(TokenCountSource::Tokenizer, [45, 48, 60]), Fail, "");
        let uncounted = |chunks| {
            output_length(&target, &[RequestRecord { chunk_gaps: vec![Nanos(1); chunks], ..counting(None, None) }])
        };
        assert_says(uncounted(48), Unknown, "--tokenizer");
        assert_says(uncounted(90), Fail, "at least 90");
        assert_says(output_length(&target, &[reply(1, 1), failed()]), Unknown, "the server check");
    }

    #[test]
    fn a_failed_request_is_the_servers_line_and_leaves_the_rest_unknown() {
        let (target, records) = (Target::default(), [failed()]);
        assert_says(server(&target, &Environment::default(), &records), Fail, "HTTP 429: slow down");
        let rest = [streamed(&records), usage(&target, true, &records), output_length(&target, &records)];
        assert_eq!(rest.map(|line| line.status), [Unknown; 3]);
    }

    #[test]
    fn embeddings_need_only_a_count_of_the_prompt() {
        let (target, records) =
            (Target { api: Api::Embeddings, stream: false, ..Target::default() }, [counting(None, None)]);
        let lines =
            [streaming(&target, None, &records), usage(&target, false, &records), output_length(&target, &records)];
        assert_eq!(lines.map(|line| line.status), [Skipped, Fine, Skipped]);
    }
}
