//! What a corpus's traffic looks like.

mod arrivals;
mod sessions;
mod sharing;

use std::collections::BTreeMap;
use std::num::NonZeroU32;

pub use arrivals::Arrivals;
use serde::Serialize;
pub use sessions::{SessionStats, Spread};
use sharing::{BlockReuse, Reuse, SharedPrefix};
use tailmark_core::{Warning, WarningCode};
use tailmark_util::FileError;
use tailmark_util::text::{counted, grouped};

use super::distribution::{Distributions, RowCounts};
use super::spool::spool_error;
use super::token_lengths::Estimated;
use super::{Corpus, CorpusSource, LengthSummary, Row, TokenCounter};

const MAX_NAMES: usize = 50;

#[derive(Debug, Serialize)]
pub struct CorpusStats {
    #[serde(flatten)]
    pub origin: CorpusSource,
    /// The flags that chose its rows.
    pub selection: String,
    /// Rows, and in an agent trace model calls, those of sub-agents too.
    pub samples: u64,
    /// Requests by themselves, and sessions. Shares of prefixes, routes and models, and arrivals, are over these.
    pub rows: u64,
    /// Turns. Lengths and reuse are over these.
    pub requests: u64,
    pub sessions: u64,
    pub most_turns: u64,
    pub session_stats: Option<SessionStats>,
    pub estimated: Estimated,
    pub prompt_tokens: LengthSummary,
    pub output_tokens: Option<LengthSummary>,
    /// The limits on output that rows set.
    pub max_tokens: Option<LengthSummary>,
    /// `None` for bare lengths, which don't say what they share; so is the next.
    pub shared_prefix: Option<SharedPrefix>,
    pub prefix_cache: Option<Reuse>,
    pub blocks_seen_before: Option<BlockReuse>,
    /// Of the rows that say whether they stream, which number `streaming_known`.
    pub streaming_share: Option<f64>,
    pub streaming_known: u64,
    pub duration_s: Option<f64>,
    pub arrivals: Option<Arrivals>,
    /// The commonest, with their rows.
    pub routes: Vec<NamedCount>,
    pub models: Vec<NamedCount>,
}

#[derive(Debug, Serialize)]
pub struct NamedCount {
    pub name: String,
    pub samples: u64,
}

impl Corpus {
    /// `counter` is the one that measured it. A prefix cache holds only whole blocks of `cache_block` tokens.
    pub fn describe(&self, counter: &dyn TokenCounter, cache_block: NonZeroU32) -> Result<CorpusStats, FileError> {
        let (rows, findings) = (self.rows(), &self.findings);
        let turns = || (0..rows.len()).map(|row| self.turns(row));
        let mut lengths = Distributions::default();
        turns().for_each(|turns| lengths.add(turns));
        let prompt_tokens = lengths.prompts.summary().expect("a corpus has a row");
        let (has_text, mut counts) = (rows.iter().any(|row| row.has_text), RowCounts::default());
        rows.iter().zip(turns()).for_each(|(row, turns)| counts.add(row.is_agent, turns.len()));
        let RowCounts { samples, sessions } = counts;
        let shows_prefixes = has_text || findings.blocks > 0;
        let shared_prefix = shows_prefixes.then(|| sharing::shared_prefix(self, counter)).transpose();
        let shared_prefix =
            shared_prefix.map_err(|error| FileError::new(self.origin().name.as_ref(), spool_error(error)))?;
        let in_sessions = rows.iter().zip(turns()).filter(|(row, turns)| row.is_agent || turns.len() > 1);
        let session_stats = SessionStats::of(in_sessions.map(|(_, turns)| turns), shared_prefix.as_ref());
        let streams: Vec<bool> = rows.iter().filter_map(|row| row.stream).collect();
        let times: Vec<_> = rows.iter().filter_map(|row| row.time).collect();
        let (estimated, seen, blocks) = (findings.estimated, findings.blocks_seen, findings.blocks);
        let mut origin = self.origin().clone();
        origin.warnings.extend(estimated.warning(counter).into_iter().chain(self.caveats()));
        Ok(CorpusStats {
            origin,
            selection: self.raw.selection.to_string(),
            samples,
            rows: rows.len() as u64,
            session_stats,
            requests: prompt_tokens.n,
            sessions,
            most_turns: turns().map(|turns| turns.len() as u64).max().unwrap_or(0),
            estimated,
            output_tokens: lengths.outputs.summary(),
            max_tokens: lengths.limits.summary(),
            shared_prefix,
            prefix_cache: (shows_prefixes || sessions > 0).then(|| Reuse::of(turns().flatten(), cache_block)),
            blocks_seen_before: (blocks > 0).then(|| BlockReuse { share: seen as f64 / blocks as f64, seen, blocks }),
            streaming_share: (!streams.is_empty())
                .then(|| streams.iter().filter(|streams| **streams).count() as f64 / streams.len() as f64),
            streaming_known: streams.len() as u64,
            duration_s: times.last().map(|last| last.secs()),
            arrivals: Arrivals::of(&times),
            routes: commonest(rows, &self.raw.store.routes.list, |row| row.route),
            models: commonest(rows, self.models(), |row| row.model.map(u32::from)),
            prompt_tokens,
        })
    }

    fn caveats(&self) -> impl Iterator<Item = Warning> {
        let pairs = (0..self.rows().len()).flat_map(|row| self.turns(row).windows(2));
        let unanswered = pairs.filter(|pair| pair[0].reply_tokens.is_none() && pair[1].base.is_none()).count() as u64;
        let media = self.findings.rows_with_media;
        let messages = [
            (unanswered > 0).then(|| {
                let turns = counted(unanswered, "turn");
                format!("no reply is recorded for {turns}, so the prompts after them will be longer in a run than here")
            }),
            (media > 0).then(|| {
                let rows = grouped(media);
                format!("images, audio and files (in {rows} of the rows) are counted only where the log recorded them")
            }),
        ];
        messages.into_iter().flatten().map(|message| Warning::new(WarningCode::CorpusRead, message))
    }
}

fn commonest(rows: &[Row], names: &[String], number: impl Fn(&Row) -> Option<u32>) -> Vec<NamedCount> {
    let mut counts = BTreeMap::<u32, u64>::new();
    rows.iter().filter_map(number).for_each(|number| *counts.entry(number).or_default() += 1);
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, samples)| std::cmp::Reverse(*samples));
    let named = |(number, samples): (u32, u64)| NamedCount { name: names[number as usize].clone(), samples };
    counts.into_iter().take(MAX_NAMES).map(named).collect()
}
