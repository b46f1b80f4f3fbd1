//! What is sent: each request's lengths, arrival and text.
//!
//! A [`SyntheticRequests`] source is a pure function of a plan and a salt, and a [`CorpusRequests`] one of those and a corpus.
//! Synthetic text is a run of words of one token each, so a prompt's length is its words plus an overhead that a
//! [`TokenRatio`] learns from the server's own count.

pub mod corpus;
pub mod corpus_plan;
mod corpus_source;
mod corpus_text;
mod hub;
mod images;
mod presets;
mod prompt_generator;
mod session_graph;
mod session_layout;
mod session_rng;
mod steady_state;
mod synthetic;
mod template;
mod tokenizer;
mod vocabulary;

pub use corpus_source::CorpusRequests;
pub use hub::{Hub, HubError};
pub use presets::Preset;
pub use prompt_generator::{PromptGenerator, TokenProbe, TokenRatio};
pub use synthetic::SyntheticRequests;
pub use tokenizer::{Tokenizer, TokenizerError};
