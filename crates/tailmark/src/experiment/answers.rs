//! An eval or a drift check, as an experiment's stage reads it.

use std::path::Path;

use tailmark_analysis::eval::Answers;
use tailmark_analysis::result::ResultKind;
use tailmark_analysis::result::eval::{Drift, Eval};
use tailmark_core::eval::Replies;
use tailmark_store::files::{read_replies, read_result};
use tailmark_util::file::FileError;

/// A stored eval or drift check.
pub enum StoredAnswers {
    /// It has its own scores.
    Eval(Box<Eval>),
    /// It is compared by its replies.
    Drift(Box<Drift>, Replies),
}

impl StoredAnswers {
    pub(super) fn read(path: &Path, kind: ResultKind) -> Result<Self, FileError> {
        Ok(match kind == ResultKind::Eval {
            true => Self::Eval(read_result(path, kind)?),
            false => Self::Drift(read_result(path, kind)?, read_replies(path).unwrap_or_default()),
        })
    }

    pub(super) fn answers(&self) -> Answers<'_> {
        match self {
            Self::Eval(eval) => Answers::Eval(eval),
            Self::Drift(drift, replies) => Answers::Drift(drift, replies),
        }
    }

    pub(super) fn is_valid(&self) -> bool {
        self.answers().common().valid
    }
}
