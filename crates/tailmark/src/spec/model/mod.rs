//! What specs are made of: keys, layers of settings, and the ways between those and typed values.

mod convert;
mod declare;
pub mod document;
mod json_form;
mod key;
mod rules;
mod scope;
mod settings;
mod toml_form;
mod value;

pub use convert::Spec;
pub use key::{Arity, Binding, Key, Keys, PathKind, Syntax};
pub use scope::{Scope, Trust};
pub use settings::{Setting, Settings};
pub use value::Value;

/// What [`spec!`](crate::spec!) expands to.
#[doc(hidden)]
pub mod support {
    pub use schemars;
    pub use serde;
    pub use tailmark_util::ParseError;

    pub use super::convert::{Reader, Writer, declared};
    pub use super::key::key;
    pub use super::toml_form::{debug, deserialize, schema, serialize};
    pub use super::value::{Field, parse_with};
}
