//! The commands: each calls the library, and prints what it returns.

pub mod corpus;
pub mod demo;
pub mod describe;
pub mod eval;
pub mod experiment;
pub mod inspect;
pub mod measure;
pub mod results;
pub mod sim;
pub mod stored;
pub mod tune;
