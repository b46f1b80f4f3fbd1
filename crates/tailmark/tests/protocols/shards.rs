//! Shards, each against a simulator of its own, and their merge.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use tailmark_core::{
    Arrivals, ClientLoad, ClockCheck, ClockOffset, LoadModel, LoadSchedule, Phase, Rate, Request, Sessions, Shard,
    ShardId, ShardStartTimes, ThinkTime, WarningCode, metric,
};
use tailmark_store::ShardSet;
use tailmark_store::files::read_measurement;
use tailmark_util::file::write_json;
use tempfile::TempDir;

use super::*;

fn open(arrivals: Arrivals, cap: Option<u32>) -> LoadModel {
    LoadModel::Open { rate: Rate::nearest(30.0), arrivals, cap: cap.map(n) }
}

fn varied(shape: LoadModel) -> Plan {
    let (prompt_tokens, output_tokens) = ("50..400".parse().unwrap(), "4..40".parse().unwrap());
    Plan { shape, prompt_tokens, output_tokens, repeat: n(2), vary_seed: true, ..short_plan() }
}

fn with_sessions(plan: Plan) -> Plan {
    let sessions = Sessions { turns: "1..4".parse().unwrap(), turn_tokens: "8".parse().unwrap() };
    Plan { sessions: Some(sessions), think: Some(ThinkTime::Exponential(Nanos::from_millis(100))), ..plan }
}

struct Shards {
    folder: TempDir,
    paths: Vec<PathBuf>,
    measured: Vec<Measured>,
}

impl Shards {
    fn of(plan: &Plan, count: u32) -> Self {
        Self::attended(plan, count, |_| User::default())
    }

    fn attended(plan: &Plan, count: u32, user: impl Fn(u32) -> User) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let paths: Vec<_> = (0..count).map(|index| folder.path().join(format!("s{index}.json"))).collect();
        let timetable = Some(ShardStartTimes { start_at: Default::default(), run_every: secs(60) });
        let measure = |(index, path): (u32, &PathBuf)| {
            let shard = Some(Shard { id: ShardId::new(index, count).unwrap(), timetable });
            // Each has its own speed, as no two see quite the same server.
            let speed = format!("step_ms={}", 5 + index);
            measure_into(path, Plan { shard, ..plan.clone() }, &speed, Limits::default(), user(index))
        };
        let shards = Self { measured: (0..).zip(&paths).map(measure).collect(), folder, paths };
        let of_utc = Some(ClockOffset { ahead_s: 0.0, within_s: 0.001 });
        (0..count as usize).for_each(|at| {
            shards.edit(at, |it| it.environment.clock_check = Some(ClockCheck { of_server: None, of_utc }));
        });
        shards
    }

    fn edit(&self, at: usize, change: impl FnOnce(&mut RunResult)) {
        let mut result = read_measurement(&self.paths[at]).unwrap();
        change(&mut result);
        write_json(&self.paths[at], &result).unwrap();
    }

    fn records(&self, run: usize) -> Vec<RequestRecord> {
        self.measured.iter().flat_map(|shard| shard.records[run].clone()).collect()
    }

    fn try_merge(&self, paths: &[PathBuf]) -> Result<RunResult, String> {
        let store = Store::create(&self.folder.path().join("out/merged.json")).unwrap();
        ShardSet::open(paths).map_err(|it| it.to_string())?.merge(&store).map_err(|it| it.to_string())
    }

    fn merged(&self) -> RunResult {
        self.try_merge(&self.paths).unwrap()
    }
}

/// What a request is, whatever became of it. A first turn's arrival is part of that in an open loop.
fn sent(
    plan: &Plan,
    records: &[RequestRecord],
    is_wanted: impl Fn(&RequestRecord) -> bool,
) -> Vec<(u8, u64, u32, u32, Nanos)> {
    let due = |it: &RequestRecord| if plan.shape.rate().is_some() && it.turn == 0 { it.due } else { Nanos::ZERO };
    let identity =
        |it: &RequestRecord| (it.phase as u8, it.id, it.planned_prompt_tokens, it.asked_output_tokens, due(it));
    let mut all: Vec<_> = records.iter().filter(|it| it.phase != Phase::Drain && is_wanted(it)).map(identity).collect();
    all.sort();
    all
}

#[test]
fn shards_send_exactly_the_requests_of_the_whole_plan() {
    let counted = |plan| Plan { warmup: RunLength::Requests(7), length: RunLength::Requests(101), ..plan };
    let plans = [
        varied(open(Arrivals::Poisson, None)),
        varied(open(Arrivals::Gamma(0.2), Some(9))),
        Plan { warmup: RunLength::Requests(13), ..varied(open(Arrivals::Constant, None)) },
        Plan { course: Some(LoadSchedule::Ramp(5.0, 30.0)), ..varied(open(Arrivals::Poisson, None)) },
        counted(varied(open(Arrivals::Poisson, None))),
        counted(varied(LoadModel::Closed { concurrency: n(10) })),
        Plan { warmup: RunLength::Requests(0), ..counted(with_sessions(varied(open(Arrivals::Poisson, None)))) },
        Plan {
            warmup: RunLength::Requests(0),
            ..counted(with_sessions(varied(LoadModel::Closed { concurrency: n(7) })))
        },
        Plan { length: RunLength::Requests(2), ..varied(open(Arrivals::Poisson, None)) },
    ];
    for plan in plans {
        let whole = measure(plan.clone(), "");
        for count in [1, 3, 7] {
            let shards = Shards::of(&plan, count);
            let merged = shards.merged();
            for run in 0..2 {
                assert_eq!(sent(&plan, &shards.records(run), |_| true), sent(&plan, &whole.records[run], |_| true));
                let (own, theirs) = (&merged.runs[run], &whole.result.runs[run]);
                assert!(
                    (own.valid || own.shards.unwrap().idle.is_some())
                        && own.metrics.get(metric::REQUESTS) == theirs.metrics.get(metric::REQUESTS)
                );
                assert!(own.window == theirs.window || matches!(plan.length, RunLength::Requests(_)), "{plan:?}");
            }
            assert_eq!((merged.plan, merged.header.partial), (plan.clone(), false));
        }
    }
}

#[test]
fn sessions_stay_whole_and_every_shard_has_one_window() {
    for warmup in [RunLength::Time(secs(1)), RunLength::Requests(20)] {
        let plan = Plan { warmup, ..with_sessions(varied(open(Arrivals::Poisson, Some(40)))) };
        let (shards, mut owners) = (Shards::of(&plan, 4), BTreeMap::new());
        let window = shards.measured[0].result.runs[0].window.unwrap();
        for (at, shard) in shards.measured.iter().enumerate() {
            assert_eq!(shard.result.runs[0].window, Some(window));
            for record in &shard.records[0] {
                assert_eq!(*owners.entry(record.id / 4).or_insert(at), at);
                assert_eq!(record.phase == Phase::Measured, (window.from..window.to).contains(&record.due));
            }
        }
        assert!(shards.records(0).iter().any(|it| it.phase == Phase::Measured && it.id >= Request::FIRST_OF_WARMUP));
    }
}

#[test]
fn users_are_dealt_out_and_follow_their_course() {
    let course = Some(LoadSchedule::Steps(vec![2.0, 10.0, 5.0]));
    let plan = Plan { course, length: RunLength::Time(secs(9)), ..varied(LoadModel::Closed { concurrency: n(10) }) };
    let records = Shards::of(&plan, 4).records(0);
    let in_flight = |at: Nanos| records.iter().filter(|it| (it.due..it.end).contains(&at)).count();
    assert_eq!([0.5, 3.5, 6.5, 9.5].map(|at| in_flight(Nanos::from_secs_f64(at))), [2, 2, 10, 5]);
    let ids: BTreeSet<_> = records.iter().map(|it| (it.phase.sequence(), it.id)).collect();
    assert_eq!(ids.len(), records.len());
}

#[test]
fn a_shard_goes_on_loading_while_the_others_last_requests_may_be_running() {
    let plan = Plan { output_tokens: "200".parse().unwrap(), ..varied(open(Arrivals::Constant, None)) };
    for shard in Shards::of(&plan, 7).measured {
        let (window, records) = (shard.result.runs[0].window.unwrap(), &shard.records[0]);
        let longest = records.iter().filter(|it| it.phase == Phase::Measured).map(|it| it.end - it.start).max();
        let next_due = records.last().unwrap().due + Nanos::from_secs_f64(7.0 / 30.0);
        assert!(next_due >= window.to + longest.unwrap());
    }
}

#[test]
fn percentiles_are_those_of_all_records_and_no_average() {
    let shards = Shards::of(&varied(open(Arrivals::Poisson, None)), 4);
    let (merged, records) = (shards.merged(), shards.records(0));
    let measured = records.iter().filter(|it| it.phase == Phase::Measured);
    let mut times: Vec<_> = measured.map(|it| it.e2e().unwrap().millis()).collect();
    times.sort_by(f64::total_cmp);
    let rank = 0.95 * (times.len() - 1) as f64;
    let truth = times[rank as usize] + rank.fract() * (times[rank as usize + 1] - times[rank as usize]);
    let own = |key| shards.measured.iter().map(|it| it.result.runs[0].metrics.get(key).unwrap()).sum::<f64>();
    let of_merged = |key| merged.runs[0].metrics.get(key).unwrap();
    assert!((of_merged("e2e_p95_ms") - truth).abs() < 1e-9 && (own("e2e_p95_ms") / 4.0 - truth).abs() > 1.0);
    assert!((of_merged(metric::THROUGHPUT) - own(metric::THROUGHPUT)).abs() < 1e-6);
}

#[test]
fn a_missing_doubled_or_foreign_shard_is_named() {
    let shards = Shards::of(&varied(open(Arrivals::Poisson, None)), 4);
    let refusal = |places: &[usize]| {
        shards.try_merge(&places.iter().map(|at| shards.paths[*at].clone()).collect::<Vec<_>>()).unwrap_err()
    };
    assert!(refusal(&[3, 0, 1]).starts_with("shard 2/4 is missing"));
    assert!(refusal(&[1]).starts_with("shards 0/4, 2/4, 3/4 are missing"));
    assert!(refusal(&[0, 1, 2, 3, 1]).starts_with("shard 1/4 was given twice"));
    assert!(shards.try_merge(&[shards.folder.path().into()]).is_ok());

    let records = [1, 2].map(|at| records_path(&shards.paths[at], 1));
    std::fs::copy(&records[0], &records[1]).unwrap();
    assert!(refusal(&[0, 1, 2, 3]).contains("which is not shard 2/4's"));
    std::fs::write(&records[1], "").unwrap();
    assert!(refusal(&[0, 1, 2, 3]).contains("s2.raw/run-002.jsonl: holds 0 measured requests"));

    shards.edit(0, |result| result.plan.seed = 5);
    let why = refusal(&[0, 1, 2, 3]);
    assert!(
        why.contains("s0.json is a shard of another measurement") && why.contains("plan.seed is 5, not 0"),
        "{why}"
    );
    shards.edit(0, |result| result.plan.shard = None);
    assert!(refusal(&[0, 1, 2, 3]).contains("s0.json: is not a shard"));
}

#[test]
fn a_late_start_or_skew_warns_and_where_it_cost_the_window_makes_the_run_invalid() {
    let shards = Shards::of(&varied(LoadModel::Closed { concurrency: n(8) }), 2);
    let verdict = || {
        let run = &shards.merged().runs[0];
        (run.valid, run.warns(WarningCode::ShardsAskew) || run.warns(WarningCode::ShardsApart))
    };
    assert_eq!(verdict(), (true, false));
    for (late_ms, expected) in [(1900, (false, true)), (900, (true, true)), (5, (true, false))] {
        let client = ClientLoad { late: Nanos::from_millis(late_ms), ..ClientLoad::default() };
        shards.edit(1, |result| result.runs[0].client = Some(client));
        assert_eq!(verdict(), expected);
    }
    let dated = |ahead_s| Some(ClockCheck { of_server: Some(ClockOffset { ahead_s, within_s: 0.01 }), of_utc: None });
    shards.edit(0, |result| result.environment.clock_check = dated(40.0));
    for (check, expected) in
        [(None, (true, true)), (dated(40.03), (true, false)), (dated(40.4), (true, true)), (dated(37.0), (false, true))]
    {
        shards.edit(1, |result| result.environment.clock_check = check);
        assert_eq!(verdict(), expected);
    }
}

#[test]
fn a_shard_that_stopped_alone_spoils_its_run_and_the_runs_before_stand() {
    let plan = Plan { repeat: n(3), ..varied(open(Arrivals::Poisson, None)) };
    let user = |index| User { interrupts_at: (index == 1).then_some((1, secs(3))) };
    let merged = Shards::attended(&plan, 3, user).merged();
    assert_eq!(merged.runs.iter().map(|run| run.valid).collect::<Vec<_>>(), [true, false]);
    assert_eq!(merged.runs[1].shards.unwrap().early.map(|early| early.shard), Some(1));
    assert_eq!((merged.partial, merged.stopped), (true, Some(StopReason::Interrupted)));
    assert!(merged.warnings.iter().any(|it| it.message.contains("s1.json has 2 of 3 runs")));
}

#[test]
fn records_of_another_measurement_of_the_same_requests_are_refused() {
    let plan = varied(open(Arrivals::Poisson, None));
    let shards = Shards::of(&plan, 2);
    let other = shards.folder.path().join("other/r.json");
    measure_into(&other, shards.measured[1].result.plan.clone(), "step_ms=50", Limits::default(), User::default());
    std::fs::copy(records_path(&other, 0), records_path(&shards.paths[1], 0)).unwrap();
    assert!(
        shards.try_merge(&shards.paths).unwrap_err().contains("s1.raw/run-001.jsonl: holds the records of another run")
    );
}

#[test]
fn what_a_divided_count_or_cap_does_to_the_load_is_said() {
    let says = |plan: Plan, count, words: &str| {
        let run = Shards::of(&Plan { repeat: n(1), ..plan }, count).merged().runs.remove(0);
        (run.valid, run.warnings.iter().any(|warning| warning.message.contains(words)))
    };
    let counted = Plan { length: RunLength::Requests(200), ..varied(LoadModel::Closed { concurrency: n(8) }) };
    assert_eq!(says(counted.clone(), 1, "rates are too low"), (true, false));
    assert_eq!(says(counted.clone(), 4, "rates are too low"), (false, true));
    assert_eq!(says(counted, 4, "shard 0 samples the telemetry"), (false, true));
    assert_eq!(says(varied(open(Arrivals::Poisson, Some(8))), 8, "part of the cap"), (true, true));
    assert_eq!(says(varied(open(Arrivals::Poisson, Some(800))), 8, "part of the cap"), (true, false));
}
