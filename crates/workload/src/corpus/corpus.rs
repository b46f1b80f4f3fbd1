//! A corpus with its lengths, and what its prompts share.

use std::io;
use std::num::NonZeroU64;

use rayon::prelude::*;
use tailmark_core::random::mix;
use tailmark_core::{Api, Nanos, PromptSegment, Warning, WarningCode};
use tailmark_util::text::counted;

use crate::corpus::content::{media_of, role_of, text_of};
use crate::corpus::prefixes::{Common, Prefixes};
use crate::corpus::raw_corpus::{Body, ContentStore};
use crate::corpus::spool::{Extent, Spool, trouble};
use crate::corpus::token_lengths::{LengthCounter, Mismatch, RowLengths, block_pieces, hash};
use crate::corpus::{CorpusRow, CorpusSource, Estimated, RawCorpus, Selection, TokenCounter};

const BATCH_ROWS: usize = 4096;
const BATCH_BYTES: usize = 8 << 20;
const SEGMENT_BYTES: usize = 12;

pub struct Row {
    /// From the first selected row.
    pub time: Option<Nanos>,
    /// Its place in [`Corpus::models`].
    pub model: Option<u16>,
    pub stream: Option<bool>,
    /// Only where the row has tools, formats or parts that depend on it.
    pub api: Option<Api>,
    pub has_text: bool,
    pub has_images: bool,
    /// It has tools, a response format or stop strings, so a reply can't be forced to a length.
    pub is_constrained: bool,
    /// As JSON; 0 for bare lengths.
    pub bytes: u32,
    pub(crate) route: Option<u32>,
    pub(crate) identity: Option<NonZeroU64>,
    pub(crate) body: Body,
}

/// One request of a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TokenizedTurn {
    /// The whole prompt, with the recorded history.
    pub prompt_tokens: u32,
    /// A lower bound on the tokens of its text, without replies. `None` for a row without text.
    pub min_prompt_tokens: Option<u32>,
    /// What an unlimited prefix cache would hold of it, from earlier rows and its own earlier turns.
    pub reusable_tokens: u32,
    /// The recorded count, else the recorded reply's text counted.
    pub reply_tokens: Option<u32>,
    pub output_limit: Option<u32>,
    pub think: Option<Nanos>,
}

struct Detail {
    /// Where its turns end in the list of all turns.
    turns_end: usize,
    /// Of a row with text.
    layout: Extent,
}

/// What was seen of the rows as they were measured.
#[derive(Default)]
pub(crate) struct Findings {
    pub estimated: Estimated,
    pub blocks: u64,
    pub blocks_seen: u64,
    pub rows_with_media: u64,
    /// How many rows have text that is far from its recorded length, and the first of them.
    pub mismatches: Option<(u64, Mismatch)>,
    pub commonest: Option<Common>,
    /// A hash of the system prompt of each row that has one, and the row's number.
    pub system_prompts: Vec<(u64, usize)>,
}

pub struct Corpus {
    origin: CorpusSource,
    rows: Vec<Row>,
    details: Vec<Detail>,
    turns: Vec<TokenizedTurn>,
    layouts: Spool,
    pub(crate) selection: Selection,
    pub(crate) shelf: ContentStore,
    pub(crate) first_rows: Vec<CorpusRow>,
    pub(crate) findings: Findings,
}

#[derive(Default)]
struct Examined {
    gauged: RowLengths,
    system_prompt: Option<u64>,
    has_media: bool,
}

impl Corpus {
    pub fn origin(&self) -> &CorpusSource {
        &self.origin
    }

    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    pub fn turns(&self, row: usize) -> &[TokenizedTurn] {
        let from = row.checked_sub(1).map_or(0, |before| self.details[before].turns_end);
        &self.turns[from..self.details[row].turns_end]
    }

    /// Those of the rows that were kept.
    pub fn models(&self) -> &[String] {
        &self.shelf.models.list
    }

    /// With the scale and the cap on turns applied.
    pub fn sample(&self, row: usize) -> io::Result<CorpusRow> {
        self.shelf.sample(&self.rows[row])
    }

    /// The first turn's prompt, as pieces whose tokens sum to its length.
    pub fn layout(&self, row: usize) -> io::Result<Vec<PromptSegment>> {
        if self.rows[row].has_text {
            let segment = |bytes: &[u8; SEGMENT_BYTES]| PromptSegment {
                key: u64::from_le_bytes(std::array::from_fn(|at| bytes[at])),
                tokens: u32::from_le_bytes(std::array::from_fn(|at| bytes[8 + at])),
            };
            return Ok(self.layouts.read(self.details[row].layout)?.as_chunks().0.iter().map(segment).collect());
        }
        let length = self.turns(row)[0].prompt_tokens;
        let mut pieces = self.sample(row)?.blocks.map(|blocks| blocks.pieces(length)).unwrap_or_default();
        let tokens = length - pieces.iter().map(|piece| piece.tokens).sum::<u32>();
        pieces.extend((tokens > 0).then(|| PromptSegment { key: mix(u64::MAX, row as u64), tokens }));
        Ok(pieces)
    }

    pub(crate) fn measure(read: RawCorpus, counter: &dyn TokenCounter, most_rows: usize) -> Result<Self, String> {
        let RawCorpus { origin, selection, mut rows, shelf, first_rows } = read;
        let gauge = LengthCounter::new(counter, &first_rows);
        let (details, turns, layouts, findings) = Default::default();
        let mut corpus = Self { origin, rows: vec![], details, turns, layouts, selection, shelf, first_rows, findings };
        let (mut prefixes, mut are_kept, mut too_long) = (Prefixes::default(), Vec::new(), 0);
        let mut scratch = Examined::default();
        while are_kept.len() < rows.len() && corpus.details.len() < most_rows.max(1) {
            // Rows past those wanted cost time to count, unless many are being left out.
            let wanted = (most_rows.max(1) - corpus.details.len()).saturating_add(too_long).min(BATCH_ROWS);
            let (rest, mut bytes) = (&rows[are_kept.len()..], 0);
            let has_room = |row: &&Row| {
                let was_full = bytes >= BATCH_BYTES;
                bytes += row.bytes as usize;
                !was_full
            };
            let batch = &rest[..rest.iter().take(wanted).take_while(has_room).count()];
            let examine = |row: &Row| match row.body {
                Body::Lengths { .. } => Ok(None),
                Body::Spooled(_) => corpus.shelf.sample(row).map(|sample| Some(Examined::of(&sample, &gauge))),
            };
            let examined: Vec<_> = batch.par_iter().map(examine).collect::<io::Result<_>>().map_err(trouble)?;
            for (row, mut examined) in batch.iter().zip(examined) {
                if corpus.details.len() == most_rows.max(1) {
                    break;
                }
                let examined = examined.as_mut().unwrap_or_else(|| scratch.of_lengths(row, &corpus.shelf));
                let fits = corpus.selection.admits_prompt(examined.gauged.longest_prompt());
                are_kept.push(fits);
                too_long += usize::from(!fits);
                if fits {
                    corpus.add(row, examined, &mut prefixes).map_err(trouble)?;
                }
            }
        }
        corpus.layouts.flush().map_err(trouble)?;
        corpus.findings.commonest = prefixes.commonest;
        corpus.origin.warnings.extend(left_out_as_long(too_long as u64, are_kept.len() as u64)?);
        corpus.origin.warnings.extend(corpus.findings.mismatches.map(unlike_recorded));
        let mut are_kept = are_kept.into_iter();
        rows.retain(|_| are_kept.next().unwrap_or(false));
        if rows.iter().any(|row| row.has_text) {
            corpus.origin.warnings.extend(corpus.findings.estimated.check_template(counter));
        }
        corpus.settle(rows);
        Ok(corpus)
    }

    fn add(&mut self, row: &Row, examined: &mut Examined, prefixes: &mut Prefixes) -> io::Result<()> {
        let (Examined { gauged, system_prompt, has_media }, findings) = (examined, &mut self.findings);
        for (number, (turn, pieces)) in gauged.turns.iter_mut().zip(&gauged.pieces).enumerate() {
            let found = prefixes.add(pieces, number == 0);
            turn.reusable_tokens = turn.reusable_tokens.max(found.tokens);
            if !row.has_text {
                findings.blocks += pieces.len() as u64;
                findings.blocks_seen += found.pieces as u64;
            }
        }
        findings.estimated.include(gauged.estimated);
        if let Some(mismatch) = gauged.mismatch {
            findings.mismatches.get_or_insert((0, mismatch)).0 += 1;
        }
        findings.rows_with_media += u64::from(*has_media);
        findings.system_prompts.extend(system_prompt.map(|prompt| (prompt, self.details.len())));
        let mut layout = Extent::default();
        if row.has_text {
            let bytes = |piece: &PromptSegment| piece.key.to_le_bytes().into_iter().chain(piece.tokens.to_le_bytes());
            layout = self.layouts.append(&gauged.pieces[0].iter().flat_map(bytes).collect::<Vec<_>>())?;
        }
        self.turns.extend(&gauged.turns);
        self.details.push(Detail { turns_end: self.turns.len(), layout });
        Ok(())
    }

    /// Counts time from the first of the rows that were kept, and numbers only their models.
    fn settle(&mut self, mut rows: Vec<Row>) {
        self.shelf.zero = rows[0].time.unwrap_or_default();
        let (named, kept) = (std::mem::take(&mut self.shelf.models.list), &mut self.shelf.models.list);
        let mut numbers = vec![None; named.len()];
        for row in &mut rows {
            row.time = row.time.map(|time| time - self.shelf.zero);
            row.model = row.model.map(usize::from).map(|old| {
                *numbers[old].get_or_insert_with(|| {
                    kept.push(named[old].clone());
                    (kept.len() - 1) as u16
                })
            });
        }
        self.rows = rows;
    }
}

impl Examined {
    /// Fills itself anew: for bare lengths, allocating would cost more than all the rest.
    fn of_lengths(&mut self, row: &Row, shelf: &ContentStore) -> &mut Self {
        let RowLengths { turns, pieces, .. } = &mut self.gauged;
        turns.clear();
        pieces.resize_with(1, Vec::new);
        pieces[0].clear();
        if let Body::Lengths { prompt, output, limit, ref blocks, .. } = row.body {
            let (prompt_tokens, reply_tokens, output_limit) = (prompt, output, limit);
            turns.push(TokenizedTurn {
                prompt_tokens,
                min_prompt_tokens: None,
                reusable_tokens: 0,
                reply_tokens,
                output_limit,
                think: None,
            });
            if let Some(blocks) = blocks {
                pieces[0].extend(block_pieces(blocks.tokens.get(), shelf.ids(blocks), prompt));
            }
        }
        self
    }

    fn of(sample: &CorpusRow, gauge: &LengthCounter) -> Self {
        let first = sample.messages().next().filter(|first| ["system", "developer"].contains(&role_of(first)));
        Self {
            gauged: gauge.measure(sample),
            system_prompt: first.map(|first| hash(&text_of(first))),
            has_media: sample.messages().flat_map(media_of).next().is_some(),
        }
    }
}

/// Fails if no row is left.
pub(crate) fn left_out_as_long(too_long: u64, of: u64) -> Result<Option<Warning>, String> {
    if too_long == of {
        return Err(format!("has no prompt within --max-prompt-tokens, in {}; raise it", counted(of, "row")));
    }
    let message = || format!("left out {} with a prompt past --max-prompt-tokens", share_of(too_long, of));
    Ok((too_long > 0).then(|| Warning::new(WarningCode::CorpusRead, message())))
}

fn unlike_recorded((rows, Mismatch { recorded, sent }): (u64, Mismatch)) -> Warning {
    let message = format!(
        "in {}, the recorded prompt length does not fit the text (first {} for about {}), so the text is sent and \
         counted; to send synthetic text of the recorded lengths, give --column prompt= or --column messages=",
        counted(rows, "row"),
        counted(recorded.into(), "token"),
        tailmark_util::text::grouped(sent as u64)
    );
    Warning::new(WarningCode::CorpusRead, message)
}

fn share_of(part: u64, whole: u64) -> String {
    format!("{} of {}", tailmark_util::text::grouped(part), counted(whole, "row"))
}
