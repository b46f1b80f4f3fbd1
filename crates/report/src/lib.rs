//! Turns results into documents, and writes them. It formats what analysis decided, and decides nothing.
//!
//! Each kind of result has a module of functions that return a [`Document`], for the terminal. A [`Report`]
//! gathers the same views with their charts, and is written as HTML, Markdown or JUnit.

#[macro_use]
mod model;
mod charts;
mod format;
mod views;
mod write;

#[doc(hidden)]
pub use model::Template;
pub use model::{Answer, Document, Report, Span, Style, Tone};
pub use views::eval::drift;
pub use views::requests::{Drawn, NotDrawn};
pub use views::run::Runs;
pub use views::stored::{ResultView, Synopsis, ViewOptions};
pub use views::{
    audit, capacity, comparison, corpus, doctor, environment, eval, experiment, fit, listing, live, noise, plan, run,
    sim_sweep, sweep, tune, warnings,
};
