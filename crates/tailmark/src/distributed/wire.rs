//! What the launching process and its shards say to each other.
//!
//! An order is a line of JSON. Reports share one stream, so each is cut into short lines that name their shard: `srun`
//! breaks lines at 1,024 bytes, and a pipe keeps only short writes whole.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tailmark_core::{
    Budget, ClientLoad, Plan, RequestRecord, ServerInfo, ShardId, StopReason, Tick, TokenUsage, Window,
};
use tailmark_http::{ConnectionConfig, Threads};
use tailmark_workload::TokenRatio;
use tailmark_workload::corpus::ReadOptions;

const MARK: &str = "@tailmark ";
const PIECE_BYTES: usize = 900;
/// Above the longest record that the limit on a reply's chunks allows.
const REPORT_LIMIT: usize = 256 << 20;
const GOES_ON: char = '+';
const ENDS: char = '.';

/// All that a shard needs to send just what this process would have. It holds secrets.
#[derive(Serialize, Deserialize)]
pub(crate) struct ShardConfig {
    pub servers: Vec<ConnectionConfig>,
    pub threads: Threads,
    pub server: ServerInfo,
    /// As it was before the checks.
    pub unresolved: Plan,
    pub reading: Option<ReadOptions>,
    pub tokenizer: Option<String>,
    pub calibration: TokenRatio,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    Ping(u32),
    Run(Box<Job>),
    /// By shard, and by that shard's own clock.
    Go(Vec<Timestamp>),
    Stop(StopReason),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Job {
    pub plan: Plan,
    pub index: u32,
    pub tag: String,
    pub salt: u64,
    pub budget: Budget,
    /// Those past this many take no part in the run.
    pub shards: u32,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Report {
    Hello {
        release: String,
        host: String,
    },
    /// For the first order, or for a run's start.
    Ready,
    Failed(String),
    Pong(u32, Timestamp),
    Record(Box<RequestRecord>),
    Tick(Tick),
    Ended {
        window: Option<Window>,
        stop: Option<StopReason>,
        load_stopped: Option<tailmark_core::Nanos>,
        spent: TokenUsage,
        client: Option<ClientLoad>,
    },
}

pub(crate) fn lines(from: ShardId, json: &str) -> impl Iterator<Item = String> {
    let mut rest = Some(json);
    std::iter::from_fn(move || {
        let (piece, more) = rest.map(|rest| rest.split_at(rest.floor_char_boundary(PIECE_BYTES)))?;
        rest = Some(more).filter(|more| !more.is_empty());
        Some(format!("{MARK}{from} {}{piece}\n", if rest.is_some() { GOES_ON } else { ENDS }))
    })
}

/// Puts the shards' lines together again.
#[derive(Default)]
pub(crate) struct LineReassembler(HashMap<u32, String>);

impl LineReassembler {
    /// `None` until a report is whole. Lines that are the launcher's own, and its labels, are passed over.
    pub fn take(&mut self, line: &str) -> Option<(ShardId, Report)> {
        let (from, rest) = line.trim_end_matches(['\r', '\n']).split_once(MARK)?.1.split_once(' ')?;
        let from: ShardId = from.parse().ok()?;
        let text = self.0.entry(from.index()).or_default();
        text.push_str(rest.get(1..)?);
        if rest.starts_with(GOES_ON) && text.len() <= REPORT_LIMIT {
            return None;
        }
        let garbled = |_| Report::Failed("its report was garbled; the launcher must forward whole lines".into());
        let report = serde_json::from_str(text).unwrap_or_else(garbled);
        text.clear();
        Some((from, report))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(100) })]

        #[test]
        fn reports_survive_any_interleaving_with_labels_and_noise(
            texts in prop::array::uniform3("(@tailmark 0/3 |[a €🦀\n\r+.]){0,1500}"),
            turns in prop::collection::vec(0..3usize, 40),
        ) {
            let json = texts.each_ref().map(|text| serde_json::to_string(&Report::Failed(text.clone())).unwrap());
            let mut all = [0, 1, 2].map(|at| lines(ShardId::new(at as u32, 3).unwrap(), &json[at]));
            let (mut reassembler, mut heard) = (LineReassembler::default(), [const { None }; 3]);
            for at in turns.into_iter().chain((0..3).flat_map(|at| [at; 30])) {
                prop_assert!(reassembler.take("srun: job 7 has been allocated resources\n").is_none());
                let Some(line) = all[at].next() else { continue };
                prop_assert!(line.len() < 1000);
                if let Some((from, Report::Failed(text))) = reassembler.take(&format!("{at}: {}", line.replace('\n', "\r\n"))) {
                    heard[from.index() as usize] = Some(text);
                }
            }
            prop_assert_eq!(heard, texts.map(Some));
        }

        #[test]
        fn a_damaged_report_is_a_failure(text in "[{}a-z\":,é]{0,20}") {
            let heard = LineReassembler::default().take(&format!("@tailmark 0/1 .{text}"));
            prop_assert!(matches!(heard, Some((_, Report::Failed(_)))));
        }
    }
}
