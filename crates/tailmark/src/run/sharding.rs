//! What sets `run --shard` apart: its part of the plan, its timetable and its file.

use std::path::{Path, PathBuf};
use std::thread;

use jiff::{SignedDuration, Timestamp};
use tailmark_core::random::mix;
use tailmark_core::{ClockCheck, ClockOffset, Nanos, Plan, Shard, ShardId, ShardStartTimes, Tick};
use tailmark_host::system::resources::{self, ClockState};
use tailmark_http::{ConnectionConfig, lead_over_server};
use tailmark_store::files::{Output, read_measurement};
use tailmark_util::file::shown;

use crate::driver::SHARD_LEAD;
use crate::dry_run::default_run_every;
use crate::error::{Error, refuse_if};
use crate::event::Events;
use crate::spec::ShardSpec;

const PLACEHOLDER: &str = "{shard}";
/// A start that lies further back is a mistake, or a job that was started again.
const MAX_PAST: SignedDuration = SignedDuration::from_mins(10);
/// Some servers renew their `Date` a little under once a second.
const MAX_DATE_TICK: Nanos = Nanos::from_millis(1500);
/// Left free before the start.
const MARGIN: Nanos = Nanos::from_millis(500);

fn shard_error(why: impl std::fmt::Display) -> Error {
    Error::usage(format!("--shard: {why}"))
}

/// Its runs have yet to be spaced, which may take a corpus's lengths.
pub(super) fn apply(spec: &ShardSpec, plan: Plan) -> Result<Plan, Error> {
    let Some((choice, start_at)) = spec.shard.zip(spec.start_at) else { return Ok(plan) };
    let id = choice.resolve(&|name| std::env::var(name).ok()).map_err(shard_error)?;
    plan.require_divisible().map_err(shard_error)?;
    if let Some(width) = plan.shape.width().filter(|width| *width < id.count()) {
        let why = format!("--concurrency is the total over all shards, and {width} is too few for {}", id.count());
        return Err(shard_error(why));
    }
    let past = Timestamp::now().duration_since(start_at);
    if past > MAX_PAST {
        let past = Nanos::from(past.unsigned_abs());
        return Err(Error::usage(format!("--start-at was {past} ago; give a time by which every shard has started")));
    }
    let timetable = Some(ShardStartTimes { start_at, run_every: Nanos::ZERO });
    let mut plan = Plan { shard: Some(Shard { id, timetable }), ..plan };
    space_runs(spec, &mut plan).map(|()| plan)
}

pub(super) fn space_runs(spec: &ShardSpec, plan: &mut Plan) -> Result<(), Error> {
    let run_every = spec.run_every.or(default_run_every(plan)).or((plan.repeat.get() == 1).then_some(Nanos::ZERO));
    if let Some(Shard { timetable: Some(timetable), .. }) = &mut plan.shard {
        let why = "shards start each run at a set time, and these runs have no fixed duration; give --run-every, or \
             --duration";
        timetable.run_every = run_every.ok_or_else(|| shard_error(why))?;
    }
    Ok(())
}

pub(super) fn require_time_to_start(start_at: Timestamp, max_time: Option<Nanos>) -> Result<(), Error> {
    if max_time.is_some_and(|limit| start_at.duration_since(Timestamp::now()).as_secs_f64() >= limit.secs()) {
        return Err(Error::usage("--max-time counts from now, and would expire before --start-at; give a longer one"));
    }
    Ok(())
}

/// Every shard arrives at the same one.
pub(super) fn salt_at(start_at: Timestamp) -> u64 {
    // JSON readers hold 53 bits.
    mix(start_at.as_second() as u64, start_at.subsec_nanosecond() as u64) >> 11
}

pub(super) fn output(given: Option<&Path>, id: ShardId, start_at: Timestamp) -> PathBuf {
    let dated = || format!("{}-shard-{PLACEHOLDER}.json", start_at.strftime("tailmark-%Y%m%d-%H%M%S"));
    match given.map(|path| path.to_str().ok_or(path)).unwrap_or(Ok(&dated())) {
        Ok(name) => name.replace(PLACEHOLDER, &id.index().to_string()).into(),
        Err(path) => path.into(),
    }
}

/// A result that succeeds replaces the one under its name, which must never be another shard's.
pub(super) fn require_own_name(output: &Output, id: ShardId) -> Result<(), Error> {
    let path = output.path();
    let is_own = || read_measurement(path).is_ok_and(|it| it.plan.shard.is_some_and(|it| it.id.index() == id.index()));
    let advice = format!("give each shard its own, as in 'shard-{PLACEHOLDER}.json'");
    refuse_if!(
        output.is_taken() && !is_own(),
        "--output: {} exists, and is not the result of shard {id}; {advice}",
        shown(path)
    );
    Ok(())
}

/// If it `may_wait`, waits until shortly before the start, so that every shard sees the same tick of the server's clock.
pub(super) fn check_clock(
    server: Option<ConnectionConfig>,
    time_left: impl Fn() -> Nanos,
    may_wait: bool,
    events: &Events,
) -> ClockCheck {
    while may_wait && time_left() > SHARD_LEAD + MAX_DATE_TICK && !events.is_cancelled() {
        thread::sleep((time_left() - SHARD_LEAD - MAX_DATE_TICK).min(Tick::PERIOD).into());
    }
    let timeout = Some(MAX_DATE_TICK.min(time_left() - MARGIN)).filter(|it| !it.is_zero() && !events.is_cancelled());
    ClockCheck {
        of_server: server.zip(timeout).and_then(|(server, timeout)| lead_over_server(server, timeout)),
        of_utc: match resources::clock() {
            Some(ClockState::Synchronised { max_error }) => {
                Some(ClockOffset { ahead_s: 0.0, within_s: max_error.secs() })
            }
            _ => None,
        },
    }
}
