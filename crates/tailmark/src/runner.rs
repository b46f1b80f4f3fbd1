//! The entry point: a spec, and who follows it.

use crate::event::{Cancel, Event, Events};

/// Carries out a spec. Each kind of spec gives it its own `run` and `dry_run`.
pub struct Runner<'a, S> {
    pub(crate) spec: S,
    pub(crate) events: Events<'a>,
}

impl<'a, S> Runner<'a, S> {
    /// Nothing is checked or sent until it is run.
    pub fn new(spec: S) -> Self {
        Self { spec, events: Events::silent() }
    }

    /// Hands each [`Event`] to `sink`.
    pub fn on_event(self, sink: impl FnMut(Event) + 'a) -> Self {
        Self { events: Events::new(sink).with_cancel(self.events.cancel_handle()), ..self }
    }

    /// Stops early, and keeps what was measured, when `cancel` says so.
    pub fn cancel_with(self, cancel: Cancel) -> Self {
        Self { events: self.events.with_cancel(cancel), ..self }
    }

    /// Both of these at once.
    pub fn with_events(self, events: Events<'a>) -> Self {
        Self { events, ..self }
    }

    /// What it will carry out.
    pub fn spec(&self) -> &S {
        &self.spec
    }

    /// Where its events go.
    pub fn events(&self) -> &Events<'a> {
        &self.events
    }
}
