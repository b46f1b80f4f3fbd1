//! An experiment's TOML file: its typed model, its reader and its JSON Schema.

pub(super) mod arms;
mod schema;
pub(super) mod section;
pub(super) mod spec;
pub(super) mod stages;

pub use schema::schema;
