//! Conversations, under every shape.

use std::collections::{BTreeMap, HashSet};

use tailmark_analysis::result::GroupBy;
use tailmark_core::{Arrivals, HistoryMode, LengthDistribution, LoadModel, Phase, Sessions, metric};

use super::*;

fn open(rate: &str, cap: Option<u32>) -> LoadModel {
    LoadModel::Open { rate: rate.parse().unwrap(), arrivals: Arrivals::Poisson, cap: cap.map(n) }
}

fn shapes() -> [LoadModel; 4] {
    [LoadModel::Closed { concurrency: n(4) }, LoadModel::Gated { batch: n(4) }, open("3", None), open("3", Some(4))]
}

fn chat(shape: LoadModel) -> Plan {
    let sessions = Some(Sessions { turns: "2..4".parse().unwrap(), turn_tokens: LengthDistribution::exactly(96) });
    Plan { sessions, think: "100ms..400ms".parse().ok(), shape, repeat: n(2), ..short_plan() }
}

fn measured(records: &[RequestRecord]) -> Vec<&RequestRecord> {
    records.iter().filter(|record| record.phase == Phase::Measured).collect()
}

#[test]
fn a_turn_waits_for_the_one_before_and_carries_it() {
    for shape in shapes() {
        let Measured { records, result } = measure(chat(shape), "");
        let by_id: BTreeMap<_, _> = records[0].iter().map(|record| (record.id, record)).collect();
        assert_eq!(by_id.len(), records[0].len());
        let later: Vec<_> = records[0].iter().filter(|record| record.turn > 0).collect();
        assert!(later.len() > 10 && result.runs[0].valid, "{shape}");
        for record in later {
            let before = by_id[&(record.id - 1)];
            assert!((100.0..=400.0).contains(&(record.due - before.end).millis()), "{shape}");
            assert_eq!(record.planned_prompt_tokens, before.planned_prompt_tokens + 64 + 96);
        }
        let window = result.runs[0].window.unwrap();
        assert!(measured(&records[0]).iter().all(|record| window.holds(record.due)), "{shape}");
    }
}

#[test]
fn a_set_number_of_requests_is_the_same_turns_in_every_run() {
    for shape in shapes() {
        for warmup in [RunLength::Time(secs(1)), RunLength::Requests(7), RunLength::Requests(0)] {
            let Measured { records, .. } = measure(Plan { warmup, length: RunLength::Requests(41), ..chat(shape) }, "");
            let ids = |run: usize| measured(&records[run]).iter().map(|record| record.id).collect::<HashSet<_>>();
            assert_eq!((ids(0).len(), ids(0)), (41, ids(1)), "{shape} after {warmup}");
            if let RunLength::Requests(count) = warmup {
                assert_eq!(records[0].len() as u64, 41 + count, "{shape}");
            }
        }
    }
}

#[test]
fn a_failed_turn_ends_its_session_and_others_make_up_the_number() {
    for shape in shapes() {
        // The third turn passes the context.
        let plan = Plan { warmup: RunLength::Requests(0), length: RunLength::Requests(60), ..chat(shape) };
        let Measured { records, result } = measure(plan, "max_model_len=560");
        assert_eq!(records[0].len(), 60, "{shape}");
        assert!(records[0].iter().all(|record| record.turn < 3 && record.succeeded() == (record.turn < 2)));
        assert!(result.runs[0].metrics.count(metric::ERRORS) > 0);
        assert!(records[0].iter().all(|record| record.start == record.due));
    }
}

#[test]
fn the_cache_holds_a_real_history_and_only_the_prompts_of_a_recorded_one() {
    for (history, cached) in [(HistoryMode::Real, 304.0), (HistoryMode::Recorded, 256.0)] {
        let Measured { result, .. } = measure(Plan { history, ..chat(shapes()[0]) }, "");
        let hit_rate = |turn: usize| result.groups.by(GroupBy::Turn)[turn][metric::HIT_RATE].mean;
        // Of the 320 tokens of a first turn, the last is never fed back, so its block is not full.
        assert_eq!([hit_rate(0), hit_rate(1)], [0.0, cached / 416.0]);
        assert!(result.runs.iter().all(|run| !run.warns(tailmark_core::WarningCode::CacheHits)));
    }
}

#[test]
fn a_run_ends_though_every_user_thinks_past_its_window() {
    for shape in shapes() {
        let plan = Plan { think: "1m".parse().ok(), warmup: RunLength::Requests(0), ..chat(shape) };
        let Measured { records, result } = measure(plan, "");
        assert!(!result.partial && measured(&records[0]).iter().all(|record| record.turn == 0), "{shape}");
    }
}

#[test]
fn hang_ups_are_neither_errors_nor_successes_nor_misses() {
    let plan = Plan {
        hang_up: Some(0.25),
        slo: "e2e_p99:5s".parse().unwrap(),
        length: RunLength::Requests(2000),
        ..short_plan()
    };
    let Measured { records, result } = measure(Plan { repeat: n(1), ..plan }, "");
    let left: Vec<_> = measured(&records[0]).into_iter().filter(|record| !record.succeeded()).collect();
    let metrics = &result.runs[0].metrics;
    assert!((440..560).contains(&left.len()) && left.iter().all(|record| (1..64).contains(&record.chunk_gaps.len())));
    assert_eq!([metric::HUNG_UP, metric::ERRORS].map(|key| metrics.count(key)), [left.len() as u64, 0]);
    assert_eq!(metrics.count(metric::OUTPUT_TOKENS), 64 * (2000 - left.len() as u64));
    assert_eq!((metrics.get(metric::SLO_SHARE), result.slo_met), (Some(1.0), Some(true)));
}
