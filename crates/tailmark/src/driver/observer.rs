//! Follows one run: saves and counts its records, reports its progress, and stops it at a limit.

use tailmark_analysis::{RunAccumulator, RunContext};
use tailmark_core::{
    ErrorKind, Failure, Nanos, Observer, Phase, Plan, Progress, RequestRecord, RunLength, Start, StopReason,
    TelemetrySample, Tick,
};
use tailmark_store::files::{RECORDS_PER_WRITE, RecordLog};
use tailmark_util::file::FileError;

use crate::Limits;
use crate::event::{Event, Events};
use crate::limits::Carryover;

/// A server that has refused every connection for this long is gone.
const LOST_AFTER: Nanos = Nanos::from_secs(5);
/// A forwarded port with no server behind it takes a connection, and closes it within this time.
const AT_ONCE: Nanos = Nanos::from_secs(1);
/// An error rate is taken over at least this many requests, so that a few early errors don't decide it.
const MIN_FOR_A_RATE: u64 = 50;

/// Sees each record and each tick of a run. An answer to a tick ends the run.
pub type Watch<'a> = &'a mut dyn FnMut(Event) -> Option<StopReason>;

pub(super) struct RunObserver<'a> {
    plan: &'a Plan,
    accumulator: RunAccumulator<'a>,
    log: Option<RecordLog>,
    /// With the time on the run's clock.
    limits: Limits,
    events: &'a Events<'a>,
    watch: Watch<'a>,
    progress: Progress,
    /// By sequence.
    finished: [u64; 2],
    refused_since: Option<Nanos>,
    last_refusal: Nanos,
    /// On the run's clock.
    carryover: Carryover,
}

impl<'a> RunObserver<'a> {
    pub fn new(
        context: RunContext<'a>,
        (run, runs): (u32, u32),
        log: Option<RecordLog>,
        limits: Limits,
        events: &'a Events<'a>,
        watch: Watch<'a>,
    ) -> Self {
        Self {
            plan: context.plan,
            accumulator: RunAccumulator::new(context),
            log,
            limits,
            events,
            watch,
            progress: Progress { run, runs, ..Progress::default() },
            finished: [0; 2],
            refused_since: None,
            last_refusal: Nanos::ZERO,
            carryover: Carryover::default(),
        }
    }

    /// For a run that ended at `now` on the backend's clock.
    pub fn carryover(&self, now: Nanos) -> Carryover {
        let wait = self.carryover.retry_at - self.progress.now;
        Carryover { retry_at: if wait.is_zero() { wait } else { now + wait }, ..self.carryover }
    }

    /// With the error, if some records could not be saved.
    pub fn finish(self) -> (RunAccumulator<'a>, Option<FileError>) {
        (self.accumulator, self.log.and_then(|log| log.finish().err()))
    }

    fn share_done(&self, tick: Tick) -> f64 {
        let (extent, since) = match tick.phase {
            Phase::Warmup => (self.plan.warmup, Nanos::ZERO),
            _ => (self.plan.length, tick.window_start.unwrap_or(tick.now)),
        };
        let share = match extent {
            RunLength::Requests(count) => {
                self.finished[tick.phase.sequence() as usize] as f64 / (count as f64 * self.plan.own_share())
            }
            RunLength::Time(span) => (tick.now - since).secs() / span.secs(),
        };
        share.min(1.0)
    }
}

fn met_no_server(record: &RequestRecord) -> bool {
    record.failure().is_some_and(|failure| match failure.kind {
        ErrorKind::Connect | ErrorKind::Tls => true,
        ErrorKind::Disconnected => record.chunk_gaps.is_empty() && record.end - record.sent_at() < AT_ONCE,
        _ => false,
    })
}

impl Observer for RunObserver<'_> {
    fn start(&mut self) -> Start {
        self.plan.timetable().map_or(Start::Now, |timetable| Start::At(timetable.start_of(self.progress.run)))
    }

    fn record(&mut self, record: RequestRecord) {
        self.finished[record.phase.sequence() as usize] += 1;
        self.progress.finished += 1;
        self.carryover.add(&record);
        // What a late shard never sent says nothing of the server, and the limit on errors is about the server.
        let was_missed = record.failure().is_some_and(|it| it.kind == ErrorKind::Client) && record.end == record.due;
        self.progress.errors += u64::from(record.failure().is_some() && !was_missed);
        self.progress.output_tokens += u64::from(record.output_tokens.unwrap_or(0));
        if met_no_server(&record) {
            self.refused_since.get_or_insert(record.end);
            self.last_refusal = record.end;
        } else {
            self.refused_since = None;
        }
        if let Some(log) = &mut self.log {
            log.append(&record);
            if self.progress.finished.is_multiple_of(RECORDS_PER_WRITE) {
                // It would fail again at the next tick, which ends the run.
                let _ = log.flush();
            }
        }
        self.events.emit(Event::Record(&record));
        (self.watch)(Event::Record(&record));
        self.accumulator.add(record);
    }

    fn sample(&mut self, sample: TelemetrySample) {
        if let Some(log) = &mut self.log {
            log.append_sample(&sample);
        }
        self.events.emit(Event::Sample(&sample));
        self.accumulator.add_sample(sample);
    }

    fn tick(&mut self, tick: Tick) -> Option<StopReason> {
        let is_saved = self.log.as_mut().is_none_or(|log| log.flush().is_ok());
        let Tick { now, phase, in_flight, .. } = tick;
        self.progress = Progress { now, phase, in_flight, done: self.share_done(tick), ..self.progress };
        let event = Event::Progress { progress: &self.progress, tick };
        self.events.emit(event);
        let watched = (self.watch)(event);
        let Progress { errors, finished, .. } = self.progress;
        let is_past = |limit: f64| errors as f64 > limit * finished.max(MIN_FOR_A_RATE) as f64;
        let stops = [
            (self.events.is_cancelled(), StopReason::Interrupted),
            (watched == Some(StopReason::ServerLost), StopReason::ServerLost),
            (!is_saved, StopReason::CannotSave),
            (self.limits.max_time.is_some_and(|left| now >= left), StopReason::MaxTime),
            (self.refused_since.is_some_and(|since| self.last_refusal - since >= LOST_AFTER), StopReason::ServerLost),
            (self.limits.max_error_rate.is_some_and(is_past), StopReason::MaxErrorRate),
            (self.carryover.retry_at - now > Failure::MAX_RETRY_AFTER, StopReason::RetryAfter),
        ];
        stops.into_iter().find_map(|(applies, stop)| applies.then_some(stop)).or(watched)
    }
}
