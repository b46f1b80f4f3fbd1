//! What is sent: each request's lengths, arrival and text.
//!
//! A [`SyntheticRequests`] source is a pure function of a plan and a salt, and a [`CorpusRequests`] one of those and a corpus.
//! Synthetic text is a run of words of one token each, so a prompt's length is its words plus an overhead that a
//! [`TokenRatio`] learns from the server's own count.

mod calibration;
mod dice;
mod hub;
mod images;
mod presets;
mod recorded;
mod script;
pub mod survey;
mod synthetic;
mod template;
mod tokenizer;
mod vocabulary;
mod writer;

pub use calibration::{TokenProbe, TokenRatio};
pub use hub::Hub;
pub use presets::Preset;
pub use recorded::CorpusRequests;
pub use synthetic::SyntheticRequests;
pub use tokenizer::{Tokenizer, TokenizerError};
pub use writer::PromptGenerator;
