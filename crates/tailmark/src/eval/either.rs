//! An eval or a drift check, as an experiment's stage reads it.

use std::path::Path;

use tailmark_analysis::eval::{Answers, EvalCompareOptions};
use tailmark_analysis::result::ResultKind;
use tailmark_analysis::result::eval::{Drift, Eval, EvalCommon, EvalComparison};
use tailmark_core::eval::Replies;
use tailmark_store::files::{read_replies, read_result};
use tailmark_util::file::FileError;

#[derive(Clone)]
pub enum EvalOrDrift {
    Eval(Box<Eval>),
    Drift(Box<Drift>, Replies),
}

impl serde::Serialize for EvalOrDrift {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Eval(eval) => eval.serialize(serializer),
            Self::Drift(drift, _) => drift.serialize(serializer),
        }
    }
}

impl EvalOrDrift {
    pub fn read(path: &Path, kind: ResultKind) -> Result<Self, FileError> {
        Ok(match kind {
            ResultKind::Eval => Self::Eval(read_result(path, kind)?),
            _ => Self::Drift(read_result(path, ResultKind::Drift)?, read_replies(path).unwrap_or_default()),
        })
    }

    pub fn inquiry(&self) -> &EvalCommon {
        match self {
            Self::Eval(eval) => &eval.inquiry,
            Self::Drift(drift, _) => &drift.inquiry,
        }
    }

    pub fn answers(&self) -> Answers<'_> {
        match self {
            Self::Eval(eval) => Answers::Eval(eval),
            Self::Drift(drift, replies) => Answers::Drift(drift, replies),
        }
    }

    pub fn against(&self, baseline: &Self, names: [&str; 2], rules: EvalCompareOptions) -> EvalComparison {
        self.answers().against(&baseline.answers(), names, rules)
    }
}
