//! A sample of a log, written as a corpus in tailmark's own format.

mod redact;
mod sampling;
mod sink;
mod strip_text;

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
use tailmark_core::{Nanos, Warning, WarningCode};
use tailmark_util::file::FileError;
use tailmark_util::redact::take_secrets;
use tailmark_util::text::{counted, grouped};

use crate::corpus::content::media_of;
use crate::corpus::corpus::left_out_as_long;
use crate::corpus::distribution::{Distribution, Distributions, LengthSummary};
use crate::corpus::read::Reader;
use crate::corpus::spool::trouble;
use crate::corpus::token_lengths::{LengthCounter, RowLengths};
use crate::corpus::{CorpusRow, CorpusSource, Estimated, ReadOptions, TokenCounter};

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
    /// The rows that were selected, and those of them that were written.
    pub source_samples: u64,
    pub samples: u64,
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
    fn of(source: &Distribution, sample: &Distribution) -> Option<Self> {
        Some(Self { source: source.summary()?, sample: sample.summary()?, distance: source.distance(sample) })
    }
}

/// What is gathered from the rows as they are written.
#[derive(Default)]
struct Written {
    rows: u64,
    lengths: Distributions,
    redacted: Found,
    has_text: bool,
    has_media: bool,
}

impl Export {
    /// Reads the file twice, and holds only a batch of its rows at a time. Bad input fails before anything is written.
    pub fn write(
        self,
        reading: &ReadOptions,
        counter: &dyn TokenCounter,
        mut sink: Sink,
    ) -> Result<Exported, FileError> {
        let reader = Reader::open(reading)?;
        let gauge = LengthCounter::new(counter, &reader.first_rows);
        let spooling = |error| reading.error(trouble(error));
        let (mut census, mut source) = (StrataIndex::new().map_err(spooling)?, Distributions::default());
        let (mut estimated, mut zero) = (Estimated::default(), None::<Nanos>);
        let count = |sample: CorpusRow| {
            let gauged = RowLengths { pieces: Vec::new(), ..gauge.measure(&sample) };
            let stratum = self.strata.map_or(0, |strata| strata.of(&sample, &gauged));
            (reading.selection.admits_prompt(gauged.longest_prompt()).then_some(stratum), sample.time, gauged)
        };
        let mut origin = reader.scan(count, |(stratum, time, gauged)| {
            if stratum.is_some() {
                source.add(&gauged.turns);
                estimated.include(gauged.estimated);
                zero = zero.into_iter().chain(time).min();
            }
            census.count(stratum).map_err(trouble)
        })?;
        let (source_samples, too_long) = (census.rows, census.barred);
        origin.warnings.extend(left_out_as_long(too_long, source_samples + too_long).map_err(|it| reading.error(it))?);

        let size = self.size.map_or(u64::MAX, |size| size.get().into());
        let mut draw = census.draw(size, self.seed).map_err(spooling)?;
        let (mut written, mut batch, mut bytes) = (Written::default(), Vec::new(), 0);
        let mut flush = |batch: Vec<CorpusRow>| {
            let finish = |sample| self.finish(sample, &gauge, zero.unwrap_or_default(), origin.secret);
            batch.into_par_iter().map(finish).collect::<Vec<_>>().into_iter().try_for_each(|(sample, gauged, found)| {
                written.add(&sample, &gauged, found);
                sink.write(&sample.to_line())
            })
        };
        let mut unwritable = None;
        let picking = reader.scan_again(|sample| {
            if draw.picks_next().map_err(trouble)? {
                bytes += sample.to_line().len();
                batch.push(sample);
            }
            if batch.len() >= BATCH_ROWS || bytes >= BATCH_BYTES {
                (bytes, unwritable) = (0, flush(std::mem::take(&mut batch)).err());
            }
            if unwritable.is_some() { Err(String::new()) } else { Ok(()) }
        });
        unwritable.map_or(picking, Err).and_then(|()| flush(batch))?;

        origin.warnings.extend(estimated.check_template(counter));
        estimated.prefixes &= self.privacy == Privacy::ShapeOnly;
        origin.warnings.extend(estimated.warning(counter));
        origin.warnings.extend(self.caveats(&written, source_samples, zero.is_some()));
        Ok(Exported {
            origin,
            selection: reading.selection.to_string(),
            output: sink.close()?,
            source_samples,
            samples: written.rows,
            stratified_by: self.strata,
            privacy: self.privacy,
            estimated,
            prompt_tokens: DistributionMatch::of(&source.prompts, &written.lengths.prompts),
            output_tokens: DistributionMatch::of(&source.outputs, &written.lengths.outputs),
            redacted: written.redacted,
        })
    }

    fn finish(
        self,
        mut sample: CorpusRow,
        gauge: &LengthCounter,
        zero: Nanos,
        secret: u64,
    ) -> (CorpusRow, RowLengths, Found) {
        take_secrets(&mut sample.fields);
        sample.fields.values_mut().for_each(drop_headers);
        let mut redactor = Redactor::new(secret);
        if self.privacy == Privacy::Redacted {
            redactor.sample(&mut sample);
        }
        let gauged = gauge.measure(&sample);
        if self.privacy == Privacy::ShapeOnly {
            sample = strip_text::shape_of(&sample, &gauged, zero, secret);
        }
        (sample, gauged, redactor.found)
    }

    fn caveats(self, written: &Written, source_samples: u64, is_timed: bool) -> impl Iterator<Item = Warning> {
        let unredacted = written.has_text.then(|| match self.privacy {
            Privacy::Redacted => format!(
                "--redact finds only what has a fixed form. Names, postal addresses, account numbers{} and anything \
                 else that people wrote are still there: read the file before you share it, or use --shape-only",
                if written.has_media { ", images" } else { "" }
            ),
            _ => "the text is as people wrote it; before you share it, see --redact and --shape-only".into(),
        });
        let drawn = match self.size.map(|size| u64::from(size.get())) {
            Some(size) if size > source_samples => {
                Some(format!("--sample is {}, and there were only {}", grouped(size), counted(source_samples, "row")))
            }
            Some(size) if size < source_samples => {
                let thinning = source_samples as f64 / size as f64;
                let rate =
                    format!(", and arrives {thinning:.1} times as slowly; --window takes a stretch of time whole");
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
    fn add(&mut self, sample: &CorpusRow, gauged: &RowLengths, found: Found) {
        self.rows += 1;
        self.lengths.add(&gauged.turns);
        self.has_text |= sample.has_text();
        self.has_media |= sample.messages().flat_map(media_of).next().is_some();
        found.into_iter().for_each(|(kind, count)| *self.redacted.entry(kind).or_default() += count);
    }
}

/// A remote tool's definition may carry the headers that it is called with.
fn drop_headers(value: &mut Value) {
    for tool in value.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
        tool.shift_remove("headers");
    }
}
