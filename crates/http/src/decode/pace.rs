//! Reconciles a reply's token counts with its chunks: which tokens arrived between the first chunk and the last.
//!
//! A reply may count more tokens than it has chunks. They then lie inside the chunks, which the text shows, or were made
//! while no text was sent, which takes time.

use tailmark_core::{Nanos, Pace, RequestRecord, TokenCountSource};

use super::chunks::{Chunks, Sizes};
use super::{Counts, Unsent};

/// Delimiters of reasoning, and the like, that a count may or may not include.
const DELIMITER_TOKENS: usize = 4;
/// Text has fewer tokens than this for each break between its words.
const MAX_TOKENS_PER_BREAK: f64 = 4.0;
/// Room for a tokenizer that cuts words finer than most.
const SPARE_TOKENS: f64 = 1.15;
/// Around a tool call's name, before its first argument.
const MAX_MARKUP_TOKENS: f64 = 24.0;
/// A count that is estimated from times agrees with another within this factor.
const TOLERANCE: f64 = 1.25;
const BYTES_PER_TOKEN: std::ops::Range<f64> = 1.5..8.0;
/// A TPOT is given only where the most tokens that can lie between the chunks are within this factor of the fewest.
const MAX_DOUBT: f64 = 1.5;
/// A correction of less than this share is not worth a field in the record.
const MIN_CORRECTION: f64 = 0.01;

/// How a stream ended.
#[derive(Clone, Copy, Default)]
pub(super) struct Ending {
    /// When its finish reason came.
    pub at: Option<Nanos>,
    pub reached_limit: bool,
    /// So many deltas had text only in an unknown field.
    pub unknown_deltas: usize,
}

/// Without a total, only the chunks show that reasoning was counted beside the completion and not in it.
pub(super) fn with_all_output(counts: Counts, chunks: &Chunks) -> Counts {
    let add_reasoning = |stated: u32| {
        let is_apart =
            |reasoning: &u32| chunks.all.chunks > stated as usize + DELIMITER_TOKENS.max(*reasoning as usize / 2);
        stated.saturating_add(counts.reasoning.filter(is_apart).unwrap_or(0))
    };
    Counts { output: counts.output.map(add_reasoning), ..counts }
}

/// Fills in the counts and chunk times of a record whose start and outcome are set.
pub(super) fn reconcile(mut chunks: Chunks, counts: Counts, ending: Ending, record: &mut RequestRecord) {
    let output = counts.output;
    (record.prompt_tokens, record.output_tokens, record.cached_tokens) = (counts.prompt, output, counts.cached);
    record.counted_by = output.map(|_| TokenCountSource::Server);

    let has_reasoned = chunks.answer.chunks < chunks.all.chunks || ending.unknown_deltas > 1;
    // Some servers count reasoning that they send as content; then there are more chunks than other tokens.
    let is_unsent =
        |reasoning: &u32| output.is_some_and(|all| all.saturating_sub(*reasoning) as usize >= chunks.all.chunks);
    record.hidden_tokens = counts.reasoning.filter(|_| !has_reasoned && !record.unstreamed).filter(is_unsent);

    let with_blanks =
        record.shown_tokens().map_or(ending.unknown_deltas > 1, |it| blanks_are_tokens(&chunks, it, ending));
    let ends_blank = with_blanks && chunks.ends_blank();
    record.chunk_gaps = chunks.take_gaps(record.start, with_blanks);
    let first_answer = chunks.first_answer.map(|at| at - record.start);
    record.first_answer = first_answer.filter(|at| Some(at) != record.chunk_gaps.first());
    if !record.succeeded() || record.unstreamed || record.chunk_gaps.is_empty() {
        return;
    }
    let Some(tokens) = record.shown_tokens() else { return };
    let mut stream = Stream { chunks: &chunks, ending, with_blanks, record };
    if ends_blank && ending.reached_limit && tokens as usize == stream.record.chunk_gaps.len() + 1 {
        // The last token came with the finish reason.
        stream.end_at_finish();
    }
    let pace = stream.pace(tokens, counts.reasoning.filter(|_| has_reasoned));
    set_pace(record, pace);
}

/// For a record whose tokens were counted from its text, so that all of them lie inside its chunks.
pub(super) fn reconcile_estimate(sizes: &Sizes, tokens: u32, record: &mut RequestRecord) {
    if tokens as usize > record.chunk_gaps.len() && record.chunk_gaps.len() > 1 {
        set_pace(record, Some(Pace::Tokens(tokens - sizes.tokens_in_first(tokens))));
    }
}

fn set_pace(record: &mut RequestRecord, pace: Option<Pace>) {
    let by_counts = f64::from(record.paced_tokens().unwrap_or(0));
    let is_negligible = |pace: &Pace| matches!(pace, Pace::Tokens(it) if (f64::from(*it) - by_counts).abs() <= MIN_CORRECTION * by_counts);
    record.pace = pace.filter(|pace| !is_negligible(pace));
}

/// Special tokens come as empty deltas, and so do some gateways' keep-alives. The count has room only for the former.
fn blanks_are_tokens(chunks: &Chunks, tokens: u32, ending: Ending) -> bool {
    let Chunks { all, blanks, leading_blanks, .. } = chunks;
    let surplus = (tokens as usize).saturating_sub(all.chunks + usize::from(!ending.reached_limit));
    let breaks = all.first.breaks + all.later.breaks;
    let tokens_per_chunk = 1.0 + breaks as f64 / all.chunks.max(1) as f64;
    // The words inside the chunks take their part of the count first.
    let room = surplus.saturating_sub(all.first.word_ends + all.later.word_ends);
    let words_per_chunk = 1.0 + all.later.word_ends as f64 / all.chunks.max(1) as f64;
    // One empty delta may only announce the finish. The others hold about as much as a chunk.
    let has_room = *blanks <= room + usize::from(room > DELIMITER_TOKENS)
        && blanks.saturating_sub(1) as f64 * words_per_chunk <= TOLERANCE * room as f64;
    has_room && 2.0 * *blanks as f64 * tokens_per_chunk >= surplus.saturating_sub(breaks + leading_blanks) as f64
}

struct Stream<'a> {
    chunks: &'a Chunks,
    ending: Ending,
    with_blanks: bool,
    record: &'a mut RequestRecord,
}

impl Stream<'_> {
    /// `None` where the record's counts say it all.
    fn pace(&mut self, tokens: u32, sent_reasoning: Option<u32>) -> Option<Pace> {
        let count = self.record.chunk_gaps.len();
        if let Some(reasoning) = sent_reasoning.filter(|reasoning| self.is_summary(*reasoning, tokens)) {
            self.record.hidden_tokens = Some(reasoning);
            return Some(self.of_answer(tokens.saturating_sub(reasoning)));
        }
        if self.record.has_more_chunks_than_tokens() {
            return self.undercounted(tokens);
        }
        if count < 2 || tokens as usize <= count || self.record.has_unsent_end_token() {
            return None;
        }
        Some(self.by_running_count().unwrap_or_else(|| self.place_surplus(tokens)))
    }

    fn by_running_count(&self) -> Option<Pace> {
        let running = self.chunks.running;
        let last = if self.with_blanks { running.at_last_delta } else { running.at_last };
        let tokens = last?.checked_sub(running.at_first?)?;
        // A count that is each chunk's own, or the same in all, does not run.
        (tokens as usize + 1 >= self.record.chunk_gaps.len()).then_some(Pace::Tokens(tokens))
    }

    /// Whether the reasoning that was sent has too little text, or came too fast, to be that which was counted.
    fn is_summary(&self, reasoning: u32, tokens: u32) -> bool {
        let Chunks { all, answer, .. } = self.chunks;
        let (reasoning, answered) = (f64::from(reasoning), f64::from(tokens.saturating_sub(reasoning)));
        let chunks = self.record.chunk_gaps.len() - answer.chunks;
        let bytes_per_token = (all.bytes() - answer.bytes()) as f64 / reasoning;
        let min_bytes_per_token = if answered > 0.0 && answer.chunks > 0 {
            0.5 * answer.bytes() as f64 / answered
        } else {
            BYTES_PER_TOKEN.start
        };
        let is_too_fast = || {
            let (first, answer_began, last) = (self.record.ttft()?, self.record.first_answer?, self.record.e2e()?);
            Some(4.0 * (answer_began - first).secs() / reasoning < (last - answer_began).secs() / answered.max(1.0))
        };
        reasoning > MAX_DOUBT * (chunks + DELIMITER_TOKENS) as f64
            && (bytes_per_token < min_bytes_per_token || is_too_fast() == Some(true))
    }

    fn of_answer(&self, tokens: u32) -> Pace {
        let answer = &self.chunks.answer;
        match tokens as usize {
            _ if answer.chunks < 2 || self.record.first_answer.is_none() => Pace::Unknown,
            tokens if tokens <= answer.chunks + DELIMITER_TOKENS && answer.later.breaks == 0 => {
                Pace::AnswerTokens(answer.chunks as u32 - 1)
            }
            _ => Pace::AnswerTokens(tokens.saturating_sub(answer.tokens_in_first(tokens))),
        }
    }

    /// The count leaves out the reasoning, or is wrong, or a gateway cuts tokens into smaller chunks.
    fn undercounted(&self, tokens: u32) -> Option<Pace> {
        let Chunks { all, answer, .. } = self.chunks;
        if answer.chunks < all.chunks && answer.chunks <= tokens as usize {
            return Some(self.of_answer(tokens));
        }
        let is_cut_small =
            all.bytes() < 2 * all.chunks && BYTES_PER_TOKEN.contains(&(all.bytes() as f64 / f64::from(tokens)));
        (!is_cut_small).then_some(Pace::Unknown)
    }

    /// Finds where the tokens lie that have no chunk of their own.
    fn place_surplus(&mut self, tokens: u32) -> Pace {
        let (count, all) = (self.record.chunk_gaps.len() as f64, self.chunks.all);
        // Deltas without text are taken to hold as much as the others.
        let with_text = (all.chunks as f64 / count).max(1.0 / count);
        let inside = tokens - all.tokens_in_first((f64::from(tokens) * with_text) as u32);
        let word_ends = all.later.word_ends as f64 / with_text;
        // The fewest tokens that the later chunks hold.
        let seen = count - 1.0 + word_ends;
        let surplus = f64::from(tokens) - 1.0 - seen;
        if surplus <= 0.0 {
            return Pace::Tokens(inside);
        }

        let mut gaps = self.record.gaps().to_vec();
        let middle = (gaps.len() - 1) / 2;
        let gap = gaps.select_nth_unstable(middle).1.secs();
        let per_token = (gap * (count - 1.0) / seen).max(1e-9);
        let (ttft, e2e) = (self.record.ttft().unwrap_or_default(), self.record.e2e().unwrap_or_default());
        let span = (e2e - ttft).secs().max(1e-9);
        let tail = self.ending.at.map_or(Nanos::ZERO, |at| at - self.record.start - e2e).secs();
        // How many tokens there was time for before the first chunk, in the long gaps, and after the last chunk.
        let before = ttft.secs() / per_token;
        let between = (span / per_token - seen).max(0.0);
        let after = tail / per_token;
        let to_finish = tokens.saturating_sub(1 + all.first.word_ends as u32).max(1);
        let missing = (f64::from(to_finish) - seen).max(1.0);
        let finishes_late = self.ending.reached_limit && after >= 2.0;

        if self.text_can_hold(tokens, with_text) || surplus > MAX_DOUBT * (before + between + after) {
            // Had the model gone on to the finish, the chunks would hold this many.
            let before_tail = f64::from(to_finish) * span / (span + tail);
            let may_have_gone_on = finishes_late && tail >= 2.0 * gap && TOLERANCE * before_tail >= seen;
            let is_long = span + tail > MAX_DOUBT * span;
            let fills_the_tail = (1.0 / TOLERANCE..TOLERANCE).contains(&(after / missing));
            if may_have_gone_on && fills_the_tail && (is_long || word_ends <= 0.1 * count) {
                self.end_at_finish();
                return Pace::Tokens(to_finish);
            }
            let is_in_doubt = (may_have_gone_on && is_long) || self.may_lead_unsent(inside, seen, ttft.secs() / span);
            return if is_in_doubt { Pace::Unknown } else { Pace::Tokens(inside) };
        }
        if finishes_late && (0.75..2.0).contains(&((between + after) / missing)) {
            self.end_at_finish();
            return Pace::Tokens(to_finish);
        }
        let most = seen + between.min(surplus);
        let fewest = seen + (surplus - before - after).max(0.0);
        let has_several_in_a_chunk = all.later.breaks as f64 / with_text > 0.1 * count;
        let is_in_doubt = has_several_in_a_chunk || most > MAX_DOUBT * fewest;
        if is_in_doubt { Pace::Unknown } else { Pace::Tokens(most.round() as u32) }
    }

    /// Whether the chunks look like several tokens each, and have text enough for all. `with_text` is their share of the deltas.
    fn text_can_hold(&self, tokens: u32, with_text: f64) -> bool {
        let Sizes { chunks, first, later } = self.chunks.all;
        let surplus = f64::from(tokens) - self.record.chunk_gaps.len() as f64;
        // A run of digits or signs, as a model may write past its end, does not show how many tokens it is.
        let is_wordless = 2 * later.letters < chunks.saturating_sub(1) && later.bytes >= 2 * chunks;
        let most = SPARE_TOKENS * (first.max_tokens + later.max_tokens) as f64 / with_text + DELIMITER_TOKENS as f64;
        (is_wordless || later.breaks as f64 / with_text * MAX_TOKENS_PER_BREAK >= surplus) && f64::from(tokens) <= most
    }

    /// Whether the stream has shown that too many of the tokens taken to be `inside` its later chunks may have come
    /// before the first. `wait` is the TTFT in units of the later chunks' time.
    fn may_lead_unsent(&self, inside: u32, seen: f64, wait: f64) -> bool {
        let (max_unsent, doubt) = match self.chunks.unsent {
            Some(Unsent::Reasoning) if self.record.hidden_tokens.is_none() => (f64::INFINITY, SPARE_TOKENS),
            Some(Unsent::CallMarkup) => (MAX_MARKUP_TOKENS, MAX_DOUBT),
            _ => return false,
        };
        let inside = f64::from(inside);
        inside > doubt * seen.max(inside - max_unsent).max(inside / (1.0 + wait))
    }

    /// The model went on to the finish with tokens that have no text.
    fn end_at_finish(&mut self) {
        let last = self.record.start + self.record.e2e().unwrap_or_default();
        self.record.chunk_gaps.extend(self.ending.at.map(|at| at - last));
    }
}
