//! Gaps in several streams at once that end with another request's first token: the mark of a prefill.

use tailmark_core::{Nanos, Phase, RequestRecord, Window};
use tailmark_stats::median;

/// A gap is a stall at this many times its stream's typical gap, and this much longer.
const TIMES_TYPICAL: u64 = 4;
const MIN_EXCESS: Nanos = Nanos::from_millis(25);
/// A typical gap under this is that of chunks which came in bunches.
const MIN_TYPICAL: Nanos = Nanos::from_micros(100);
const GAPS_FOR_TYPICAL: usize = 15;
const MIN_GAPS: usize = 4;
/// Chunks of one step reach the client this far apart, or a tenth of the stall.
const SPREAD: Nanos = Nanos::from_millis(3);
/// The first so many are evidence enough.
const MAX_KEPT: usize = 1 << 16;

#[derive(Default)]
pub(super) struct Stalls {
    stalls: Vec<Window>,
    /// From each request's sending to its first token, with its prompt's length.
    prefills: Vec<(Window, u32)>,
}

/// Medians over the stalls that a prefill explains.
pub(super) struct PrefillStalls {
    pub count: u64,
    pub streams: f64,
    pub length: Nanos,
    /// The prompts that were prefilled meanwhile, and the length of the longest.
    pub prompts: f64,
    pub prompt_tokens: f64,
    /// Stalled streams for each request.
    pub per_request: f64,
}

impl Stalls {
    pub fn add(&mut self, record: &RequestRecord) {
        let Some(ttft) = record.ttft().filter(|_| self.stalls.len().max(self.prefills.len()) < MAX_KEPT) else {
            return;
        };
        let prompt_tokens = record.prompt_tokens.unwrap_or(record.planned_prompt_tokens);
        self.prefills.push((Window { from: record.sent_at(), to: record.start + ttft }, prompt_tokens));
        if record.phase != Phase::Warmup {
            add_stalls(record, &mut self.stalls);
        }
    }

    pub fn by_prefills(mut self, window: Window) -> Option<PrefillStalls> {
        self.stalls.retain(|stall| window.holds(stall.from));
        self.stalls.sort_unstable_by_key(|stall| (stall.to, stall.from));
        self.prefills.sort_unstable_by_key(|(prefill, _)| prefill.to);
        let (mut explained, mut rest) = (Vec::new(), &self.stalls[..]);
        while let Some(first) = rest.first() {
            let slack = SPREAD.max(Nanos(first.span().0 / 10));
            let together;
            (together, rest) = rest.split_at(rest.partition_point(|stall| stall.to <= first.to + slack));
            // Streams that were preempted also go on together, but each stopped at a time of its own.
            let mut starts: Vec<_> = together.iter().map(|stall| stall.from).collect();
            starts.sort_unstable();
            let stall = Window { from: starts[starts.len() / 2], to: first.to };
            let streams = starts.iter().filter(|from| from.0.abs_diff(stall.from.0) <= slack.0).count();
            explained.extend(self.prompts_behind(stall, slack).filter(|_| streams > 1).map(|it| (streams, stall, it)));
        }
        let requests = self.prefills.iter().filter(|(prefill, _)| window.holds(prefill.to)).count();
        Some(PrefillStalls {
            count: explained.len() as u64,
            streams: median(explained.iter().map(|(streams, ..)| *streams as f64))?,
            length: Nanos::from_secs_f64(median(explained.iter().map(|(_, it, _)| it.span().secs()))?),
            prompts: median(explained.iter().map(|(.., (count, _))| *count as f64))?,
            prompt_tokens: median(explained.iter().map(|(.., (_, tokens))| f64::from(*tokens)))?,
            per_request: explained.iter().map(|(streams, ..)| *streams).sum::<usize>() as f64 / requests.max(1) as f64,
        })
    }

    /// How many prompts were there when the stall began and had their first token by its end, and the longest. One
    /// that came during the stall was only held up by it.
    fn prompts_behind(&self, stall: Window, slack: Nanos) -> Option<(usize, u32)> {
        let after = &self.prefills[self.prefills.partition_point(|(it, _)| it.to < stall.from + slack)..];
        // A prompt's last chunk may be too small to slow its step.
        let late = Nanos(stall.span().0 / TIMES_TYPICAL).max(slack);
        let ending = after.iter().take_while(|(it, _)| it.to <= stall.to + late);
        let lengths = ending.filter(|(it, _)| it.from <= stall.from + SPREAD).map(|(_, tokens)| *tokens);
        Some((lengths.clone().count(), lengths.max()?))
    }
}

/// Adds the gaps of `record` that are far longer than its typical one.
pub(crate) fn add_stalls(record: &RequestRecord, stalls: &mut Vec<Window>) {
    let Some((ttft, typical)) = record.ttft().zip(typical_gap(record.gaps())) else { return };
    let (limit, first) = (Nanos(typical.0.saturating_mul(TIMES_TYPICAL)).max(typical + MIN_EXCESS), stalls.len());
    let mut now = record.start + ttft;
    for gap in record.gaps() {
        let stall = Window { from: now, to: now + *gap };
        now = stall.to;
        match stalls[first..].last_mut() {
            _ if *gap < limit => {}
            // A prompt that is prefilled in chunks slows several steps in a row.
            Some(last) if last.to == stall.from => last.to = stall.to,
            _ => stalls.push(stall),
        }
    }
}

/// The median of a few, which costs little.
fn typical_gap(gaps: &[Nanos]) -> Option<Nanos> {
    let count = Some(gaps.len().min(GAPS_FOR_TYPICAL)).filter(|count| *count >= MIN_GAPS)?;
    let mut few: [_; GAPS_FOR_TYPICAL] = std::array::from_fn(|index| gaps[index.min(count - 1) * gaps.len() / count]);
    Some(*few[..count].select_nth_unstable(count / 2).1).filter(|typical| *typical >= MIN_TYPICAL)
}
