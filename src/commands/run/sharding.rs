//! What sets `run --shard` apart: its part of the plan, its timetable and its file.

use std::path::{Path, PathBuf};
use std::thread;

use jiff::{SignedDuration, Timestamp};
use tailmark::doctor::host::{self, ClockState};
use tailmark::spec::ShardSpec;
use tailmark::{SHARD_LEAD, usual_run_every};
use tailmark_core::random::mix;
use tailmark_core::{ClockCheck, ClockOffset, Nanos, Plan, Shard, ShardId, ShardStartTimes, Tick};
use tailmark_http::{ConnectionConfig, lead_over_server};
use tailmark_store::files::{Output, read_measurement};
use tailmark_util::text::printable;

use crate::exit::CliError;
use crate::signals::Signals;

const PLACEHOLDER: &str = "{shard}";
/// A start that lies further back is a slip, or a job that was started again.
const LONGEST_PAST: SignedDuration = SignedDuration::from_mins(10);
/// Some servers renew their `Date` a little under once a second.
const LONGEST_TICK: Nanos = Nanos::from_millis(1500);
/// Left free before the start.
const MARGIN: Nanos = Nanos::from_millis(500);

fn fault(why: impl std::fmt::Display) -> CliError {
    CliError::usage(format!("--shard: {why}"))
}

/// Its runs have yet to be spaced, which may take a corpus's lengths.
pub fn apply(spec: &ShardSpec, plan: Plan) -> Result<Plan, CliError> {
    let Some((choice, start_at)) = spec.shard.zip(spec.start_at) else { return Ok(plan) };
    let id = choice.resolve(&|name| std::env::var(name).ok()).map_err(fault)?;
    plan.require_divisible().map_err(fault)?;
    if let Some(width) = plan.shape.width().filter(|width| *width < id.count()) {
        let count = id.count();
        return Err(fault(format!("--concurrency is that of all shards together, and {width} is too few for {count}")));
    }
    let past = Timestamp::now().duration_since(start_at);
    if past > LONGEST_PAST {
        let past = Nanos::from(past.unsigned_abs());
        return Err(CliError::usage(format!(
            "--start-at was {past} ago; give a time by which every shard has started"
        )));
    }
    let timetable = Some(ShardStartTimes { start_at, run_every: Nanos::ZERO });
    let mut plan = Plan { shard: Some(Shard { id, timetable }), ..plan };
    space_runs(spec, &mut plan).map(|()| plan)
}

pub fn space_runs(spec: &ShardSpec, plan: &mut Plan) -> Result<(), CliError> {
    let run_every = spec.run_every.or(usual_run_every(plan)).or((plan.repeat.get() == 1).then_some(Nanos::ZERO));
    if let Some(Shard { timetable: Some(timetable), .. }) = &mut plan.shard {
        timetable.run_every = run_every.ok_or_else(|| {
                fault("repeats start by the clock, and these last as long as the server takes; give --run-every, or --duration")
            })?;
    }
    Ok(())
}

pub fn require_time_to_start(start_at: Option<Timestamp>, max_time: Option<Nanos>) -> Result<(), CliError> {
    let is_too_short =
        |(start_at, limit): (Timestamp, Nanos)| start_at.duration_since(Timestamp::now()).as_secs_f64() >= limit.secs();
    match start_at.zip(max_time).is_some_and(is_too_short) {
        true => {
            Err(CliError::usage("--max-time counts from now, and would be over before --start-at; give a longer one"))
        }
        false => Ok(()),
    }
}

/// Every shard arrives at the same one.
pub fn salt_at(start_at: Timestamp) -> u64 {
    // JSON readers hold 53 bits.
    mix(start_at.as_second() as u64, start_at.subsec_nanosecond() as u64) >> 11
}

pub fn output(given: Option<&Path>, id: ShardId, start_at: Timestamp) -> PathBuf {
    let usual = || format!("{}-shard-{PLACEHOLDER}.json", start_at.strftime("tailmark-%Y%m%d-%H%M%S"));
    match given.map(|path| path.to_str().ok_or(path)).unwrap_or(Ok(&usual())) {
        Ok(name) => name.replace(PLACEHOLDER, &id.index().to_string()).into(),
        Err(path) => path.into(),
    }
}

/// A result that succeeds replaces the one under its name, which must never be another shard's.
pub fn require_own_name(output: &Output, id: ShardId) -> Result<(), CliError> {
    let path = output.path();
    let is_own = || read_measurement(path).is_ok_and(|it| it.plan.shard.is_some_and(|it| it.id.index() == id.index()));
    if !output.is_taken() || is_own() {
        return Ok(());
    }
    Err(CliError::usage(format!(
        "--output: {} is taken, and not by shard {id}; give each shard its own, as in 'shard-{PLACEHOLDER}.json'",
        printable(&path.to_string_lossy(), 400)
    )))
}

/// Waits until shortly before the start, so that every shard sees the same tick of the server's clock.
pub fn check_clock(server: Option<ConnectionConfig>, time_left: impl Fn() -> Nanos, signals: &Signals) -> ClockCheck {
    while time_left() > SHARD_LEAD + LONGEST_TICK && !signals.were_received() {
        thread::sleep((time_left() - SHARD_LEAD - LONGEST_TICK).min(Tick::PERIOD).into());
    }
    let patience = Some(LONGEST_TICK.min(time_left() - MARGIN)).filter(|it| !it.is_zero() && !signals.were_received());
    ClockCheck {
        of_server: server.zip(patience).and_then(|(server, patience)| lead_over_server(server, patience)),
        of_utc: match host::clock() {
            Some(ClockState::Synchronised { most_error }) => {
                Some(ClockOffset { ahead_s: 0.0, within_s: most_error.secs() })
            }
            _ => None,
        },
    }
}
