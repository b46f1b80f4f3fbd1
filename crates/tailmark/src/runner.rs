//! The entry point: a spec, who follows it, and where its result goes.

use tailmark_analysis::Outcome;
use tailmark_analysis::result::Noise;
use tailmark_store::files::Store;
use tailmark_util::redact;
use tailmark_util::text::printable;

use crate::error::Error;
use crate::event::{Cancel, Event, Events};
use crate::output::{Destination, SaveError, Saved, save};
use crate::spec::Spec;

const MAX_COMMAND_CHARS: usize = 16_384;

/// A spec that a [`Runner`] can carry out.
pub trait Protocol {
    /// What it measures.
    type Result;
    /// What it would send.
    type DryRun;

    /// Checks the settings and works out what they would send, without a server.
    fn dry_run(&self) -> Result<Self::DryRun, Error>;

    /// Fails only where there is no result at all. One that broke off has an [`Outcome`] that says so.
    fn execute(&self, output: Destination, events: &Events, _: Validated) -> Result<Finished<Self::Result>, Error>;
}

/// Shows that a spec is valid, and is no dry run. Only a [`Runner`] makes one.
pub struct Validated(());

/// A result, with what it came to and where it was saved.
#[derive(Debug)]
pub struct Finished<R> {
    /// All that was measured.
    pub result: R,
    /// Whether it passed, by the spec's gate and SLO.
    pub outcome: Outcome,
    /// `None` where no file was asked for.
    pub saved: Option<Result<Saved, SaveError>>,
    /// How many of the result's first warnings have been emitted as [`Event::Warnings`].
    pub warnings_emitted: usize,
    /// Of repeated runs of one load, analysed while their records were at hand.
    pub noise: Option<Noise>,
}

impl<R> Finished<R> {
    /// With no warning emitted.
    pub fn new(result: R, outcome: Outcome, saved: Option<Result<Saved, SaveError>>) -> Self {
        Self { result, outcome, saved, warnings_emitted: 0, noise: None }
    }

    /// Saves `result` if there is a `store`, in place of an older one only if it `may_replace` that.
    pub(crate) fn save(result: R, outcome: Outcome, store: Option<Store>, may_replace: bool) -> Self
    where
        R: serde::Serialize,
    {
        let saved = store.map(|mut store| save(&mut store, &result, may_replace));
        Self::new(result, outcome, saved)
    }
}

/// Carries out a spec. It writes no file unless the spec or [`Runner::save_to`] asks for one.
pub struct Runner<'a, S> {
    pub(crate) spec: S,
    pub(crate) events: Events<'a>,
    pub(crate) output: Destination,
}

impl<'a, S> Runner<'a, S> {
    /// Nothing is checked or sent until it is run.
    pub fn new(spec: S) -> Self {
        Self { spec, events: Events::silent(), output: Destination::OfSpec }
    }

    /// Hands each [`Event`] to `sink`.
    pub fn on_event(self, sink: impl FnMut(Event) + 'a) -> Self {
        let events = Events::new(sink).with_cancel(self.events.cancel_handle());
        self.with_events(events)
    }

    /// Stops early, and keeps what was measured, when `cancel` says so.
    pub fn cancel_with(self, cancel: Cancel) -> Self {
        Self { events: self.events.with_cancel(cancel), ..self }
    }

    /// Both of these at once.
    pub fn with_events(self, mut events: Events<'a>) -> Self {
        events.command = self.events.command;
        Self { events, ..self }
    }

    /// Has the result record these `words`, from the program's name on and without their secrets, as its command.
    pub fn recorded_as(mut self, words: impl IntoIterator<Item = String>) -> Self {
        self.events.command = Some(printable(&redact::arguments(words).text, MAX_COMMAND_CHARS));
        self
    }

    /// Chooses where the result goes.
    pub fn save_to(self, output: Destination) -> Self {
        Self { output, ..self }
    }
}

impl<S: Protocol + Spec> Runner<'_, S> {
    /// Checks the settings and works out what they would send. It sends nothing.
    pub fn dry_run(&self) -> Result<S::DryRun, Error> {
        self.spec.validate()?;
        self.spec.dry_run()
    }

    /// Measures. A result that failed its gate or broke off is still a result.
    ///
    /// The result's own `outcome()` knows only what is stored in it. The one that follows the spec's gate and its
    /// `on_inconclusive` is [`Finished::outcome`], from [`Self::finish`].
    pub fn run(self) -> Result<S::Result, Error> {
        let Finished { result, saved, .. } = self.finish()?;
        saved.transpose().map_err(Error::no_measurement)?;
        Ok(result)
    }

    /// Like [`Self::run`], but keeps a result that could not be saved, and says where one was.
    pub fn finish(self) -> Result<Finished<S::Result>, Error> {
        self.spec.validate()?;
        if self.spec.to_settings().sets("dry-run") {
            return Err(Error::usage("dry_run is set, so nothing may be sent; call dry_run() in place of run()"));
        }
        self.spec.execute(self.output, &self.events, Validated(()))
    }
}
