//! A sample of a log, written as a corpus in tailmark's own format.

mod redact;
mod sampling;
mod sink;

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use rayon::prelude::*;
pub use redact::PiiKind;
use redact::{Found, Redactor};
pub use sampling::Strata;
use sampling::StrataIndex;
use serde::Serialize;
use serde_json::Value;
pub use sink::Sink;
use tailmark_core::random::mix;
use tailmark_core::{Nanos, Warning, WarningCode};
use tailmark_util::FileError;
use tailmark_util::redact::take_secrets;
use tailmark_util::text::{counted, grouped};

use super::blocks::PIECE_TOKENS;
use super::content::has_media;
use super::distribution::{Distribution, Distributions, RowCounts};
use super::read::Reader;
use super::spool::spool_error;
use super::token_lengths::{Estimated, LengthCounter, RowLengths};
use super::tokenized::left_out_as_long;
use super::{Blocks, CorpusRow, CorpusSource, Input, LengthSummary, ReadOptions, TokenCounter, TokenizedTurn, Turn};

const BATCH_ROWS: usize = 256;
const BATCH_BYTES: usize = 2 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Privacy {
    /// Text as it is.
    None,
    Redacted,
    ShapeOnly,
}

#[derive(Clone, Copy, Debug)]
pub struct Export {
    /// `None` for all rows.
    pub size: Option<NonZeroU32>,
    pub strata: Option<Strata>,
    pub seed: u64,
    pub privacy: Privacy,
}

#[derive(Debug, Serialize)]
pub struct Exported {
    #[serde(flatten)]
    pub origin: CorpusSource,
    pub selection: String,
    pub output: String,
    /// Those that were selected, and those of them that were written: rows, and in an agent trace model calls.
    pub source_samples: u64,
    pub samples: u64,
    /// The same for sessions, which are drawn whole.
    pub source_sessions: u64,
    pub sessions: u64,
    pub stratified_by: Option<Strata>,
    pub privacy: Privacy,
    pub redacted: BTreeMap<PiiKind, u64>,
    pub estimated: Estimated,
    pub prompt_tokens: Option<DistributionMatch>,
    pub output_tokens: Option<DistributionMatch>,
}

/// How closely a sample's lengths match its source's.
#[derive(Debug, Serialize)]
pub struct DistributionMatch {
    pub source: LengthSummary,
    pub sample: LengthSummary,
    /// The largest gap between their shares below any length, from 0 to 1.
    pub distance: f64,
}

impl DistributionMatch {
    fn of(source: &Distribution, drawn: &Distribution) -> Option<Self> {
        Some(Self { source: source.summary()?, sample: drawn.summary()?, distance: source.distance(drawn) })
    }
}

/// A row as it is written, with its lengths and what was redacted in it.
type Finished = (CorpusRow, RowLengths, Found);

/// What is gathered from the rows as they are written.
#[derive(Default)]
struct Written {
    counts: RowCounts,
    lengths: Distributions,
    redacted: Found,
    has_text: bool,
    has_media: bool,
}

impl Export {
    /// Reads the file twice, and holds only a batch of its rows at a time. Bad input fails before anything is written.
    pub fn write(
        self,
        options: &ReadOptions,
        counter: &dyn TokenCounter,
        mut sink: Sink,
    ) -> Result<Exported, FileError> {
        let reader = Reader::open(options)?;
        let measurer = LengthCounter::new(counter, &reader.head.first_rows);
        let spooling = |error| options.error(spool_error(error));
        let (mut index, mut source) = (StrataIndex::new().map_err(spooling)?, Distributions::default());
        let (mut estimated, mut zero, mut counts) = (Estimated::default(), None::<Nanos>, RowCounts::default());
        let mut drops_sessions = false;
        let count = |row: CorpusRow| {
            let lengths = RowLengths { pieces: <_>::default(), ..measurer.measure(&row) };
            let stratum = self.strata.map_or(0, |strata| strata.of(&row, &lengths));
            (
                options.selection.admits_prompt(lengths.longest_prompt()).then_some(stratum),
                row.time,
                row.is_agent,
                lengths,
            )
        };
        let add = |(stratum, time, is_agent, lengths): (Option<_>, Option<_>, bool, RowLengths)| {
            if stratum.is_some() {
                source.add(&lengths.turns);
                counts.add(is_agent, lengths.turns.len());
                estimated.include(lengths.estimated);
                zero = zero.into_iter().chain(time).min();
            }
            drops_sessions |= stratum.is_none() && lengths.turns.len() > 1;
            index.count(stratum).map_err(spool_error)
        };
        let mut origin = reader.scan(count, add).map_err(|problem| options.error(problem))?;
        let (source_rows, too_long) = (index.rows, index.excluded);
        origin.warnings.extend(
            left_out_as_long(too_long, source_rows + too_long, drops_sessions).map_err(|it| options.error(it))?,
        );

        let size = self.size.map_or(u64::MAX, |size| size.get().into());
        let mut draw = index.draw(size, self.seed).map_err(spooling)?;
        let (mut written, mut batch, mut bytes) = (Written::default(), Vec::new(), 0);
        let mut flush = |batch: Vec<CorpusRow>| {
            let finish = |row| self.finish(row, &measurer, zero.unwrap_or_default(), origin.secret);
            let finished: Vec<_> = batch.into_par_iter().map(finish).collect();
            finished.iter().inspect(|it| written.add(it)).try_for_each(|(row, ..)| sink.write(&row.to_line()))
        };
        reader.scan_again(|row| {
            if draw.picks_next().map_err(spooling)? {
                bytes += row.to_line().len();
                batch.push(row);
            }
            if batch.len() >= BATCH_ROWS || bytes >= BATCH_BYTES {
                bytes = 0;
                flush(std::mem::take(&mut batch))?;
            }
            Ok(())
        })?;
        flush(batch)?;

        origin.warnings.extend(estimated.check_template(counter));
        estimated.prefixes &= self.privacy == Privacy::ShapeOnly;
        origin.warnings.extend(estimated.warning(counter));
        origin.warnings.extend(self.caveats(&written, source_rows, zero.is_some()));
        Ok(Exported {
            origin,
            selection: options.selection.to_string(),
            output: sink.close()?,
            source_samples: counts.samples,
            samples: written.counts.samples,
            source_sessions: counts.sessions,
            sessions: written.counts.sessions,
            stratified_by: self.strata,
            privacy: self.privacy,
            estimated,
            prompt_tokens: DistributionMatch::of(&source.prompts, &written.lengths.prompts),
            output_tokens: DistributionMatch::of(&source.outputs, &written.lengths.outputs),
            redacted: written.redacted,
        })
    }

    fn finish(self, mut row: CorpusRow, measurer: &LengthCounter, zero: Nanos, secret: u64) -> Finished {
        for fields in row.all_fields_mut() {
            take_secrets(fields);
            fields.values_mut().for_each(drop_headers);
        }
        let mut redactor = Redactor { secret, found: Found::new() };
        if self.privacy == Privacy::Redacted {
            redactor.row(&mut row);
        }
        let lengths = measurer.measure(&row);
        if self.privacy == Privacy::ShapeOnly {
            row = without_text(&row, &lengths, zero, secret);
        }
        (row, lengths, redactor.found)
    }

    fn caveats(self, written: &Written, source_rows: u64, is_timed: bool) -> impl Iterator<Item = Warning> {
        let unredacted = written.has_text.then(|| match self.privacy {
            Privacy::Redacted => format!(
                "--redact finds only fixed patterns. Names, postal addresses, account numbers{} and other \
                 personal text remain: read the file before you share it, or use --shape-only",
                if written.has_media { ", images" } else { "" }
            ),
            _ => "the text is not redacted; before you share it, see --redact and --shape-only".into(),
        });
        let drawn = match self.size.map(|size| u64::from(size.get())) {
            Some(size) if size > source_rows => {
                Some(format!("--sample is {}, and there were only {}", grouped(size), counted(source_rows, "row")))
            }
            Some(size) if size < source_rows => {
                let thinning = source_rows as f64 / size as f64;
                let rate =
                    format!(", and arrives {thinning:.1} times as slowly; --window keeps every row of a time span");
                let rate = if is_timed { rate.as_str() } else { "" };
                Some(format!("a sample may give fewer prefix-cache hits than its source{rate}"))
            }
            _ => None,
        };
        let unredacted = unredacted.map(|message| Warning::new(WarningCode::Unredacted, message));
        drawn.map(|message| Warning::new(WarningCode::CorpusRead, message)).into_iter().chain(unredacted)
    }
}

impl Written {
    fn add(&mut self, (row, lengths, found): &Finished) {
        self.counts.add(row.is_agent, row.turns.len());
        self.lengths.add(&lengths.turns);
        self.has_text |= row.has_text();
        self.has_media |= has_media(row);
        found.iter().for_each(|(kind, count)| *self.redacted.entry(*kind).or_default() += count);
    }
}

/// A remote tool's definition may carry the headers that it is called with.
fn drop_headers(value: &mut Value) {
    for tool in value.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
        tool.shift_remove("headers");
    }
}

/// For `--shape-only`. Ids are hashed with `secret`, or a guess at a prompt could be checked against them.
fn without_text(row: &CorpusRow, lengths: &RowLengths, zero: Nanos, secret: u64) -> CorpusRow {
    let mut held = 0;
    let turn = |measured: &TokenizedTurn| {
        let TokenizedTurn { prompt_tokens, reply_tokens: output_tokens, output_limit, think, base, agent, .. } =
            *measured;
        let added =
            base.map_or(prompt_tokens.saturating_sub(held).max(1), |base| prompt_tokens.saturating_sub(base.keep));
        held = measured.held();
        Turn {
            output_tokens,
            output_limit,
            think,
            after: measured.after.clone(),
            base,
            agent,
            ..Input::Tokens(added).into()
        }
    };
    let tokens = row.blocks.as_ref().map_or(PIECE_TOKENS, |blocks| blocks.tokens);
    let pieces = lengths.pieces.first().iter().take_while(|piece| piece.tokens <= tokens);
    let ids: Vec<_> = pieces.map(|piece| mix(mix(secret, piece.key), secret) >> 32).collect();
    let blocks = (!ids.is_empty()).then_some(Blocks { tokens, ids });
    CorpusRow {
        time: row.time.map(|time| time - zero),
        stream: row.stream,
        api: row.api.filter(|api| !api.generates()),
        blocks,
        is_agent: row.is_agent,
        turns: lengths.turns.iter().map(turn).collect(),
        ..CorpusRow::default()
    }
}
