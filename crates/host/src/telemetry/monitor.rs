//! Samples engines and GPUs while a backend runs.
//!
//! Each source is read on a thread of its own that nothing ever joins, so one that hangs holds up neither the run nor
//! the other sources.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use tailmark_core::{
    Backend, BackendResult, EngineReading, GpuReading, Nanos, Observer, RequestRecord, RequestSource, RunInput, Start,
    StopReason, TelemetrySample, TelemetryValue, Tick,
};

use crate::ProbeError;
use crate::telemetry::SharedHost;

/// For the engines' readings just before and after a run.
const TIMEOUT: Duration = Duration::from_secs(1);
const SILENT: &str = "it gave no answer during the run";

/// Takes one reading, or says why it can't.
pub type Sampler<T> = Box<dyn FnMut() -> Result<T, ProbeError> + Send>;

pub struct WithTelemetry<B> {
    backend: B,
    engines: Vec<Sender<Instruction>>,
    gpus: Vec<Sender<Instruction>>,
    host: Option<SharedHost>,
}

/// Each takes the place of the one before.
enum Instruction {
    Once(Sender<SourceReading>),
    Poll(Sender<SourceReading>, Nanos),
    Idle,
}

struct SourceReading {
    at: Instant,
    source: u16,
    reading: TelemetryValue,
}

impl<B> WithTelemetry<B> {
    pub fn new(backend: B, engines: Vec<Sampler<EngineReading>>, gpus: Vec<Sampler<Vec<GpuReading>>>) -> Self {
        let engines = (0..).zip(engines).map(|(source, mut read): (_, Sampler<_>)| {
            spawn(source, move || read().map_or_else(|why| TelemetryValue::NoEngine(why.0), TelemetryValue::Engine))
        });
        let gpus = (0..).zip(gpus).map(|(source, mut read): (_, Sampler<_>)| {
            spawn(source, move || read().map_or_else(|why| TelemetryValue::NoGpus(why.0), TelemetryValue::Gpus))
        });
        Self { backend, engines: engines.collect(), gpus: gpus.collect(), host: None }
    }

    /// Records the CPU use of `host` over each run too.
    pub fn on(self, host: Option<SharedHost>) -> Self {
        Self { host, ..self }
    }

    /// From those that answer in time.
    fn read_engines(&self) -> Vec<SourceReading> {
        let (sender, answers) = mpsc::channel();
        broadcast(&self.engines, || Instruction::Once(sender.clone()));
        drop(sender);
        let deadline = Instant::now() + TIMEOUT;
        std::iter::from_fn(|| answers.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok()).collect()
    }
}

fn broadcast(sources: &[Sender<Instruction>], order: impl Fn() -> Instruction) {
    for source in sources {
        // A source whose thread has died is a silent one.
        let _ = source.send(order());
    }
}

fn spawn(source: u16, read: impl FnMut() -> TelemetryValue + Send + 'static) -> Sender<Instruction> {
    let (orders, inbox) = mpsc::channel();
    // So is one that gets no thread.
    let _ = thread::Builder::new().name("telemetry".into()).spawn(move || handle(&inbox, source, read));
    orders
}

fn handle(inbox: &Receiver<Instruction>, source: u16, mut read: impl FnMut() -> TelemetryValue) {
    let mut take = |sender: &Sender<SourceReading>| {
        let reading = read();
        // Whoever asked may have stopped waiting.
        let _ = sender.send(SourceReading { at: Instant::now(), source, reading });
    };
    let mut next = inbox.recv().ok();
    while let Some(order) = next {
        next = match inbox.try_iter().last().unwrap_or(order) {
            Instruction::Poll(sender, period) => poll(inbox, period, || take(&sender)),
            Instruction::Once(sender) => {
                take(&sender);
                drop(sender);
                inbox.recv().ok()
            }
            Instruction::Idle => inbox.recv().ok(),
        };
    }
}

/// Until the next order, which it gives.
fn poll(inbox: &Receiver<Instruction>, period: Nanos, mut take: impl FnMut()) -> Option<Instruction> {
    let (mut number, mut took) = (0, Nanos::ZERO);
    loop {
        let wait = TelemetrySample::wait_after(number, period);
        // A source that is slow to answer is left alone for a while all the same.
        match inbox.recv_timeout((wait - took).max(Nanos(wait.0 / 4)).into()) {
            Err(RecvTimeoutError::Timeout) => {}
            outcome => return outcome.ok(),
        }
        let began = Instant::now();
        take();
        (number, took) = (number + 1, began.elapsed().into());
    }
}

impl<B: Backend> WithTelemetry<B> {
    fn run_sampled(
        &mut self,
        input: &RunInput,
        source: &dyn RequestSource,
        observer: &mut dyn Observer,
    ) -> BackendResult {
        let Some(period) = input.plan.telemetry.sampling_period() else {
            return self.backend.run(input, source, observer);
        };
        let (sender, readings) = mpsc::channel();
        let start = || {
            let poll = || Instruction::Poll(sender.clone(), period);
            broadcast(&self.engines, poll);
            broadcast(&self.gpus, poll);
        };
        let answered = [self.engines.len(), self.gpus.len()].map(|count| vec![false; count]);
        let mut forwarder = TelemetryObserver { observer, start: &start, readings, origin: None, answered };
        self.read_engines().into_iter().for_each(|taken| forwarder.pass(taken));
        let outcome = self.backend.run(input, source, &mut forwarder);
        broadcast(&self.gpus, || Instruction::Idle);
        let last = self.read_engines();
        forwarder.drain();
        last.into_iter().for_each(|taken| forwarder.pass(taken));
        forwarder.report_silence();
        outcome
    }
}

impl<B: Backend> Backend for WithTelemetry<B> {
    fn run(&mut self, input: &RunInput, source: &dyn RequestSource, observer: &mut dyn Observer) -> BackendResult {
        let before = self.host.as_ref().and_then(SharedHost::ticks);
        let mut end = self.run_sampled(input, source, observer)?;
        if let Some(client) = &mut end.client {
            client.host = before.and_then(|before| self.host.as_ref()?.ticks()?.since(&before));
        }
        Ok(end)
    }

    fn server_change(&self) -> Option<String> {
        self.backend.server_change()
    }

    fn pause(&mut self, span: Nanos) {
        self.backend.pause(span);
    }

    fn reset_cache(&mut self) -> BackendResult<()> {
        self.backend.reset_cache()
    }

    fn elapsed(&self) -> Nanos {
        self.backend.elapsed()
    }

    fn time_until(&self, time: jiff::Timestamp) -> Nanos {
        self.backend.time_until(time)
    }

    fn outstanding(&mut self) -> Option<u64> {
        let held = |taken: &SourceReading| match taken.reading {
            TelemetryValue::Engine(EngineReading { running, waiting, .. }) => Some((running? + waiting?).ceil() as u64),
            _ => None,
        };
        let answers = Some(self.read_engines()).filter(|all| !all.is_empty() && all.len() == self.engines.len())?;
        answers.iter().map(held).try_fold(0u64, |total, held| Some(total.saturating_add(held?)))
    }
}

/// Stands between a run and its observer, and hands that the readings too.
struct TelemetryObserver<'a> {
    observer: &'a mut dyn Observer,
    start: &'a dyn Fn(),
    readings: Receiver<SourceReading>,
    origin: Option<Instant>,
    /// Of the engines and of the GPUs: the sources that have answered.
    answered: [Vec<bool>; 2],
}

impl TelemetryObserver<'_> {
    fn pass(&mut self, SourceReading { at, source, reading }: SourceReading) {
        let is_of_gpus = matches!(reading, TelemetryValue::Gpus(_) | TelemetryValue::NoGpus(_));
        self.answered[usize::from(is_of_gpus)][usize::from(source)] = true;
        let at = self.origin.map_or(Nanos::ZERO, |origin| at.saturating_duration_since(origin).into());
        self.observer.sample(TelemetrySample { at, source, reading });
    }

    fn drain(&mut self) {
        while let Ok(taken) = self.readings.try_recv() {
            self.pass(taken);
        }
    }

    fn report_silence(&mut self) {
        let failures = [TelemetryValue::NoEngine, TelemetryValue::NoGpus];
        for (answered, failure) in self.answered.clone().into_iter().zip(failures) {
            for (source, _) in (0..).zip(answered).filter(|(_, has_answered)| !has_answered) {
                self.pass(SourceReading { at: Instant::now(), source, reading: failure(SILENT.into()) });
            }
        }
    }
}

impl Observer for TelemetryObserver<'_> {
    fn start(&mut self) -> Start {
        self.observer.start()
    }

    fn began(&mut self, now: Nanos) {
        self.origin = Instant::now().checked_sub(now.into());
        (self.start)();
        self.observer.began(now);
    }

    fn record(&mut self, record: RequestRecord) {
        self.observer.record(record);
    }

    fn tick(&mut self, tick: Tick) -> Option<StopReason> {
        self.drain();
        self.observer.tick(tick)
    }
}
