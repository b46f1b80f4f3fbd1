//! Typed settings. Each is declared once, and is a field in Rust, a flag, and a key in TOML.
//!
//! Flags and files give layers of text ([`Settings`]), which are merged by the rules in a spec's [`Keys`] and then read
//! as the typed [`Spec`].

mod content;
mod corpus;
mod guards;
mod load;
mod model;
mod notes;
pub mod parse;
mod run;
mod seed;
mod target;
mod telemetry;
mod verdict;

pub use content::{ContentSpec, LengthList};
pub use corpus::CorpusSpec;
pub use guards::GuardSpec;
pub use load::{Levels, LoadSpec, sets_shape, sets_shape_but_no_rate};
pub use model::{
    Arity, Binding, Key, Keys, PathKind, Scope, Setting, Settings, Spec, Syntax, Trust, Value, document, support,
};
pub use notes::NoteSpec;
pub use run::{JudgingSpec, LauncherSpec, Load, RunSpec, ShardSpec};
pub use seed::{SeedSpec, fresh_salt};
pub use target::{PROVIDER_KEYS, TargetSpec};
pub(crate) use telemetry::NOT_HERE;
pub use telemetry::TelemetrySpec;
pub use verdict::{JUDGED, OnInconclusive, VerdictSpec};
