//! Whether a server's answers are right, and whether they are worse than a baseline's.
//!
//! Every score is a pure function of the replies, so stored replies can be graded again.

mod compare;
mod grade;
mod score;
pub(crate) mod validity;

pub use compare::{Answers, EvalCompareOptions, power};
pub use grade::choice::{MAX_CHOICES, letter, lettered};
pub use grade::number::value_of;
pub use grade::terms::question_terms;
pub use grade::tools::{ExpectedCall, parse_arguments};
pub use grade::{Grader, lm_eval};
pub use score::score;
pub use validity::COLLECTION_WARNINGS;

/// The first 16 digits of a text's SHA-256: the key by which items and replies are matched.
pub fn short_hash(text: &str) -> String {
    tailmark_util::hash::sha256(text)[..16].into()
}

/// The share of `marks` that are true. `None` where there are none.
pub(crate) fn share_of(marks: impl Iterator<Item = bool>) -> Option<f64> {
    let (hits, all) = marks.fold((0u32, 0u32), |(hits, all), mark| (hits + u32::from(mark), all + 1));
    (all > 0).then(|| f64::from(hits) / f64::from(all))
}

/// A regular expression that is compiled when it is first used.
#[doc(hidden)]
#[macro_export]
macro_rules! pattern {
    ($source:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new(&$source).expect("the pattern is valid"));
        &*PATTERN
    }};
}
