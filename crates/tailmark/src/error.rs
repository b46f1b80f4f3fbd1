//! The library's one error.

use tailmark_host::system::TooFewDescriptors;
use tailmark_http::SetupError;
use tailmark_sim::ProfileError;
use tailmark_util::ParseError;
use tailmark_util::file::FileError;

/// Why there is no result. The message says what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A setting or an input must change; trying again won't help.
    #[error("{0}")]
    Usage(String),
    /// The settings are sound, but no valid measurement came of them.
    #[error("{0}")]
    NoMeasurement(String),
    /// It was cancelled before there was a result.
    #[error("{0}")]
    Interrupted(String),
}

impl Error {
    /// An [`Error::Usage`].
    pub fn usage(message: impl ToString) -> Self {
        Self::Usage(message.to_string())
    }

    /// An [`Error::NoMeasurement`].
    pub fn no_measurement(message: impl ToString) -> Self {
        Self::NoMeasurement(message.to_string())
    }
}

macro_rules! bad_input {
    ($($error:ty),*) => {$(
        impl From<$error> for Error {
            fn from(error: $error) -> Self {
                Self::usage(error)
            }
        }
    )*};
}
bad_input!(FileError, ParseError, ProfileError, SetupError, TooFewDescriptors);

/// Returns an [`Error::Usage`] if the condition holds. The message is written as for `format!`.
macro_rules! refuse_if {
    ($condition:expr, $($message:tt)+) => {
        if $condition {
            return Err($crate::Error::Usage(format!($($message)+)));
        }
    };
}
pub(crate) use refuse_if;
