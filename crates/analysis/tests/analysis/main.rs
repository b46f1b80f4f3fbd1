//! Made-up records and runs whose right values can be worked out by hand.

mod audit;
mod backlog;
mod changes;
mod compare;
mod deployment;
mod evidence;
mod gate;
mod grids;
mod history;
mod knees;
mod live;
mod metrics;
mod noise;
mod outcome;
mod plot_data;
mod run_sets;
mod telemetry;
mod tune;
mod warnings;
mod workload;

use tailmark_analysis::result::Run;
use tailmark_analysis::{RunAccumulator, RunContext};
use tailmark_core::{ErrorKind, Failure, Nanos, Plan, RequestRecord, RunEnd, RunLength, TokenCountSource, WarningCode};

fn ms(millis: u64) -> Nanos {
    Nanos::from_millis(millis)
}

/// Ten tokens: the first 100 ms after `start_ms`, then one every 20 ms.
fn reply(id: u64, start_ms: u64) -> RequestRecord {
    RequestRecord {
        id,
        due: ms(start_ms),
        start: ms(start_ms),
        end: ms(start_ms + 280),
        planned_prompt_tokens: 100,
        asked_output_tokens: 10,
        prompt_tokens: Some(100),
        output_tokens: Some(10),
        counted_by: Some(TokenCountSource::Server),
        chunk_gaps: [ms(100)].into_iter().chain([ms(20); 9]).collect(),
        ..RequestRecord::default()
    }
}

fn replies(count: u64) -> Vec<RequestRecord> {
    (0..count).map(|id| reply(id, 100 * id)).collect()
}

fn failed(record: RequestRecord, kind: ErrorKind) -> RequestRecord {
    RequestRecord { outcome: Failure::new(kind, "it broke").into(), ..record }
}

fn counted_plan() -> Plan {
    Plan { length: RunLength::Requests(1), ..Plan::default() }
}

fn warmed_for(millis: u64) -> Plan {
    Plan { warmup: RunLength::Time(ms(millis)), ..Plan::default() }
}

fn analyse_with(plan: &Plan, end: RunEnd, records: impl IntoIterator<Item = RequestRecord>) -> Run {
    let mut tally = RunAccumulator::new(RunContext { plan, template_tokens: 20, limits: <_>::default(), extra: &[] });
    records.into_iter().for_each(|record| tally.add(record));
    tally.finish(&end, 0)
}

fn analyse(records: impl IntoIterator<Item = RequestRecord>) -> Run {
    analyse_with(&counted_plan(), RunEnd::default(), records)
}

fn has(run: &Run, code: WarningCode) -> bool {
    run.warnings.iter().any(|warning| warning.code == code)
}

#[track_caller]
fn assert_metrics(run: &Run, expected: &[(&str, f64)]) {
    for (key, value) in expected {
        let got = run.metrics.get(key);
        assert!(got.is_some_and(|got| (got - value).abs() < 1e-6), "{key} is {got:?}, not {value}");
    }
}
