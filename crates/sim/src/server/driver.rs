//! Steps the engine by the wall clock, on a thread of its own: the runtime's timer is too coarse for steps.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{io, thread};

use tailmark_core::Nanos;
use tokio::sync::mpsc::UnboundedSender;

use super::metrics::Metrics;
use crate::Profile;
use crate::engine::{Engine, Job};

pub(super) struct Token {
    /// From 1.
    pub number: u32,
    pub is_last: bool,
    pub cached_tokens: u32,
}

pub(super) struct Listener {
    pub tokens: UnboundedSender<Token>,
    pub arrived: Instant,
    pub last_token: Instant,
}

pub(super) enum Command {
    Submit(Job<Listener>),
    ForgetCache,
}

/// The thread ends when the sender is dropped.
pub(super) fn spawn(profile: Profile, metrics: Arc<Mutex<Metrics>>) -> io::Result<Sender<Command>> {
    let (commands, inbox) = mpsc::channel();
    thread::Builder::new().name("sim-engine".into()).spawn(move || drive(Engine::new(profile), &inbox, &metrics))?;
    Ok(commands)
}

fn drive(mut engine: Engine<Listener>, inbox: &Receiver<Command>, metrics: &Mutex<Metrics>) {
    let overhead: Duration = Nanos::from_millis_f64(engine.profile.request_overhead_ms).into();
    let mut arriving = VecDeque::<Job<Listener>>::new();
    let mut step_ends = None::<Instant>;
    loop {
        let wake = step_ends.or(arriving.front().map(|job| job.reply.arrived + overhead));
        let wait = wake.map_or(Duration::from_secs(3600), |at| at.saturating_duration_since(Instant::now()));
        match inbox.recv_timeout(wait) {
            Ok(Command::Submit(job)) => arriving.push_back(job),
            Ok(Command::ForgetCache) => engine.forget_cache(),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        // Steps follow the model's own clock, so that the thread's oversleeping does not add up.
        let Some(now) = wake.filter(|at| *at <= Instant::now()) else { continue };
        let mut metrics = metrics.lock().unwrap_or_else(PoisonError::into_inner);
        engine.finish_step(|sequence| {
            let (number, is_last) = (sequence.generated, sequence.is_complete());
            let listener = &mut sequence.job.reply;
            let gap = now - std::mem::replace(&mut listener.last_token, now);
            let histogram = if number == 1 { &mut metrics.ttft } else { &mut metrics.gaps };
            histogram.observe(gap);
            if is_last {
                metrics.e2e.observe(now - listener.arrived);
            }
            // A client that has gone is noticed just below.
            let _ = listener.tokens.send(Token { number, is_last, cached_tokens: sequence.cached_tokens.unwrap_or(0) });
        });
        engine.remove(|sequence| sequence.is_complete() || sequence.job.reply.tokens.is_closed(), drop);
        while let Some(job) = arriving.pop_front_if(|job| job.reply.arrived + overhead <= now) {
            engine.submit(job);
        }
        step_ends = engine.begin_step().map(|cost| now + Duration::from(cost));
        metrics.counters = engine.counters();
    }
}
