//! A corpus with its lengths, and what its prompts share.

use std::io;

use rayon::prelude::*;
use tailmark_core::random::mix;
use tailmark_core::{PromptSegment, Warning, WarningCode};
use tailmark_util::text::{counted, grouped};
use tailmark_util::{FileError, ParseResult, ensure};

use super::blocks::{PIECE_TOKENS, hash, pieces_of};
use super::content::{has_media, role_of};
use super::prefixes::{Common, Prefixes};
use super::raw_corpus::{Body, ContentStore};
use super::rope::{Part, Rope};
use super::spool::{Extent, Spool, spool_error};
use super::token_lengths::{Estimated, LengthCounter, Mismatch, RowLengths};
use super::{CorpusRow, CorpusSource, RawCorpus, Row, TokenCounter, TokenizedTurn, text_of};

const BATCH_ROWS: usize = 4096;
const BATCH_BYTES: usize = 8 << 20;
const SEGMENT_BYTES: usize = 12;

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
    /// Rows whose lengths are approximate, for all that a tokenizer counted them.
    pub rows_drifted: u64,
    /// How many rows have text that is far from its recorded length, and the first of them.
    pub mismatches: Option<(u64, Mismatch)>,
    pub commonest: Option<Common>,
    /// A hash of the system prompt of each row that has one, and the row's number.
    pub system_prompts: Vec<(u64, usize)>,
}

pub struct Corpus {
    /// With only the rows that were kept.
    pub(crate) raw: RawCorpus,
    details: Vec<Detail>,
    turns: Vec<TokenizedTurn>,
    layouts: Spool,
    pub(crate) findings: Findings,
}

#[derive(Default)]
struct Examined {
    lengths: RowLengths,
    system_prompt: Option<u64>,
    has_media: bool,
}

impl RawCorpus {
    /// Counts tokens on all cores, leaves out prompts that are too long, and stops once it has `max_rows` rows.
    pub fn measure(self, counter: &dyn TokenCounter, max_rows: usize) -> Result<Corpus, FileError> {
        let name = self.origin.name.clone();
        Corpus::of(self, counter, max_rows.max(1)).map_err(FileError::of(name.as_ref()))
    }
}

impl Corpus {
    pub fn origin(&self) -> &CorpusSource {
        &self.raw.origin
    }

    pub fn rows(&self) -> &[Row] {
        &self.raw.rows
    }

    pub fn turns(&self, row: usize) -> &[TokenizedTurn] {
        let from = row.checked_sub(1).map_or(0, |before| self.details[before].turns_end);
        &self.turns[from..self.details[row].turns_end]
    }

    /// Those of the rows that were kept.
    pub fn models(&self) -> &[String] {
        &self.raw.store.models.list
    }

    /// With the scale and the cap on turns applied.
    pub fn content(&self, row: usize) -> io::Result<CorpusRow> {
        self.raw.store.content(&self.raw.rows[row])
    }

    /// The first turn's prompt, as pieces whose tokens sum to its length.
    pub fn layout(&self, row: usize) -> io::Result<Vec<PromptSegment>> {
        if self.raw.rows[row].has_text {
            let segment = |bytes: &[u8; SEGMENT_BYTES]| PromptSegment {
                key: u64::from_le_bytes(std::array::from_fn(|at| bytes[at])),
                tokens: u32::from_le_bytes(std::array::from_fn(|at| bytes[8 + at])),
            };
            return Ok(self.layouts.read(self.details[row].layout)?.as_chunks().0.iter().map(segment).collect());
        }
        let length = self.turns(row)[0].prompt_tokens;
        let mut pieces = self.content(row)?.blocks.map(|blocks| blocks.pieces(length)).unwrap_or_default();
        let tokens = length - pieces.iter().map(|piece| piece.tokens).sum::<u32>();
        pieces.extend((tokens > 0).then(|| PromptSegment { key: mix(u64::MAX, row as u64), tokens }));
        Ok(pieces)
    }

    fn of(mut raw: RawCorpus, counter: &dyn TokenCounter, max_rows: usize) -> ParseResult<Self> {
        let (measurer, mut rows) = (LengthCounter::new(counter, &raw.first_rows), std::mem::take(&mut raw.rows));
        let (details, turns, layouts, findings) = Default::default();
        let mut corpus = Self { raw, details, turns, layouts, findings };
        let (mut prefixes, mut are_kept, mut too_long) = (Prefixes::default(), Vec::new(), 0);
        let (mut scratch, mut drops_sessions) = (Examined::default(), false);
        while are_kept.len() < rows.len() && corpus.details.len() < max_rows {
            // Rows past those wanted cost time to count, unless many are being left out.
            let wanted = (max_rows - corpus.details.len()).saturating_add(too_long).min(BATCH_ROWS);
            let (rest, mut bytes) = (&rows[are_kept.len()..], 0);
            let has_room = |row: &&Row| {
                let was_full = bytes >= BATCH_BYTES;
                bytes += row.bytes as usize;
                !was_full
            };
            let batch = &rest[..rest.iter().take(wanted).take_while(has_room).count()];
            let examine = |row: &Row| match row.body {
                Body::Lengths { .. } => Ok(None),
                Body::Spooled(_) => Ok(Some(Examined::of(&corpus.raw.store.content(row)?, &measurer))),
            };
            let examined: Vec<_> = batch.par_iter().map(examine).collect::<io::Result<_>>().map_err(spool_error)?;
            for (row, mut examined) in batch.iter().zip(examined) {
                if corpus.details.len() == max_rows {
                    break;
                }
                let examined = examined.as_mut().unwrap_or_else(|| scratch.of_lengths(row, &corpus.raw.store));
                let fits = corpus.raw.selection.admits_prompt(examined.lengths.longest_prompt());
                are_kept.push(fits);
                too_long += usize::from(!fits);
                drops_sessions |= !fits && examined.lengths.turns.len() > 1;
                if fits {
                    corpus.add(row, examined, &mut prefixes).map_err(spool_error)?;
                }
            }
        }
        corpus.layouts.flush().map_err(spool_error)?;
        corpus.findings.commonest = prefixes.commonest;
        corpus.raw.origin.warnings.extend(left_out_as_long(too_long as u64, are_kept.len() as u64, drops_sessions)?);
        corpus.raw.origin.warnings.extend(corpus.findings.mismatches.map(unlike_recorded));
        corpus.raw.origin.warnings.extend(drifted(corpus.findings.rows_drifted));
        let mut are_kept = are_kept.into_iter();
        rows.retain(|_| are_kept.next().unwrap_or(false));
        if rows.iter().any(|row| row.has_text) {
            corpus.raw.origin.warnings.extend(corpus.findings.estimated.check_template(counter));
        }
        corpus.renumber(rows);
        Ok(corpus)
    }

    fn add(&mut self, row: &Row, examined: &mut Examined, prefixes: &mut Prefixes) -> io::Result<()> {
        let (Examined { lengths, system_prompt, has_media }, findings) = (examined, &mut self.findings);
        let (mut nodes, has_later_pieces) = (Rope::default(), lengths.pieces.parts().len() > 1);
        for (number, (turn, part)) in lengths.turns.iter_mut().zip(lengths.pieces.parts()).enumerate() {
            let (Part { base, keep, own: pieces }, mut own) = (part, Vec::new());
            let visit = |node| own.extend(has_later_pieces.then_some(node));
            let found = prefixes.add(nodes.last_of(*base, *keep).copied(), pieces, number == 0, visit);
            if has_later_pieces {
                nodes.push(*base, *keep, own);
            }
            if found.pieces > 0 {
                turn.reusable_tokens = turn.reusable_tokens.max(*keep as u32 * PIECE_TOKENS + found.tokens);
            }
            if !row.has_text {
                findings.blocks += pieces.len() as u64;
                findings.blocks_seen += found.pieces as u64;
            }
        }
        findings.estimated.include(lengths.estimated);
        if let Some(mismatch) = lengths.mismatch {
            findings.mismatches.get_or_insert((0, mismatch)).0 += 1;
        }
        findings.rows_drifted += u64::from(lengths.has_drifted);
        findings.rows_with_media += u64::from(*has_media);
        findings.system_prompts.extend(system_prompt.map(|prompt| (prompt, self.details.len())));
        let mut layout = Extent::default();
        if row.has_text {
            let bytes = |piece: &PromptSegment| piece.key.to_le_bytes().into_iter().chain(piece.tokens.to_le_bytes());
            layout = self.layouts.append(&lengths.pieces.first().iter().flat_map(bytes).collect::<Vec<_>>())?;
        }
        self.turns.append(&mut lengths.turns);
        self.details.push(Detail { turns_end: self.turns.len(), layout });
        Ok(())
    }

    /// Counts time from the first of the rows that were kept, and numbers only their models.
    fn renumber(&mut self, mut rows: Vec<Row>) {
        self.raw.store.zero = rows[0].time.unwrap_or_default();
        let (named, kept) = (std::mem::take(&mut self.raw.store.models.list), &mut self.raw.store.models.list);
        let mut numbers = vec![None; named.len()];
        for row in &mut rows {
            row.time = row.time.map(|time| time - self.raw.store.zero);
            row.model = row.model.map(usize::from).map(|old| {
                *numbers[old].get_or_insert_with(|| {
                    kept.push(named[old].clone());
                    (kept.len() - 1) as u16
                })
            });
        }
        self.raw.rows = rows;
    }
}

impl Examined {
    /// Fills itself anew: for bare lengths, allocating would cost more than all the rest.
    fn of_lengths(&mut self, row: &Row, store: &ContentStore) -> &mut Self {
        let RowLengths { turns, pieces, .. } = &mut self.lengths;
        turns.clear();
        let pieces = pieces.reset();
        let Body::Lengths { prompt: prompt_tokens, output, limit, ref blocks, .. } = row.body else { return self };
        turns.push(TokenizedTurn { prompt_tokens, reply_tokens: output, output_limit: limit, ..<_>::default() });
        if let Some(blocks) = blocks {
            pieces.extend(pieces_of(blocks.tokens.get(), store.ids(blocks), prompt_tokens));
        }
        self
    }

    fn of(content: &CorpusRow, measurer: &LengthCounter) -> Self {
        let first = content.messages().next().filter(|first| ["system", "developer"].contains(&role_of(first)));
        let system_prompt = first.map(|first| hash(&text_of(first)));
        Self { lengths: measurer.measure(content), system_prompt, has_media: has_media(content) }
    }
}

/// Fails if no row is left.
pub(crate) fn left_out_as_long(too_long: u64, of: u64, has_sessions: bool) -> ParseResult<Option<Warning>> {
    let rows = counted(of, "row");
    ensure!(
        too_long < of || !has_sessions,
        "has no session wholly within --max-prompt-tokens; raise it, or give --max-turns"
    );
    ensure!(too_long < of, "has no prompt within --max-prompt-tokens, in {rows}; raise it");
    let bias = if has_sessions { "; sessions go whole, so short ones are favoured, which --scale avoids" } else { "" };
    let message = format!("left out {} of {rows} with a prompt over --max-prompt-tokens{bias}", grouped(too_long));
    Ok((too_long > 0).then(|| Warning::new(WarningCode::CorpusRead, message)))
}

fn drifted(rows: u64) -> Option<Warning> {
    let message = format!(
        "the prompt lengths of {} are approximate, because the chat template rewrites earlier messages; a run reports \
         the server's own counts",
        counted(rows, "long session")
    );
    (rows > 0).then(|| Warning::new(WarningCode::EstimatedTokens, message))
}

fn unlike_recorded((rows, Mismatch { recorded, sent }): (u64, Mismatch)) -> Warning {
    let message = format!(
        "in {}, the recorded prompt length does not fit the text (first {} for about {}), so the text is sent and \
         counted; to send synthetic text of the recorded lengths, give --column prompt= or --column messages=",
        counted(rows, "row"),
        counted(recorded.into(), "token"),
        grouped(sent as u64)
    );
    Warning::new(WarningCode::CorpusRead, message)
}
