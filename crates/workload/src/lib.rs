//! What is sent: each request's lengths, arrival and text.
//!
//! A [`Synthetic`] source is a pure function of a plan and a salt. Its text is a run of words of one token each, so a
//! prompt's length is its words plus an overhead that a [`Calibration`] learns from the server's own count.

mod calibration;
mod hub;
mod synthetic;
mod template;
mod tokenizer;
mod vocabulary;

pub use calibration::{Calibration, Count};
pub use hub::Hub;
pub use synthetic::{Synthetic, Writer};
pub use tokenizer::{Tokenizer, TokenizerError};
