//! The types that a setting may have.

use std::ffi::OsStr;
use std::fmt::Display;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;

use tailmark_analysis::result::LoadAxis;
use tailmark_analysis::result::eval::{Scoring, TaskKind};
use tailmark_analysis::result::sim_sweep::GridParam;
use tailmark_core::metric::LatencyMetric;
use tailmark_core::{
    Api, Arrivals, CacheMode, HistoryMode, ImageSize, LengthDistribution, Mix, Nanos, Rate, RunLength, SessionStart,
    Sign, Slo, TargetCiWidth, ThinkTime, Threshold, WeightedModel,
};
use tailmark_util::{ParseError, ParseResult};
use tailmark_workload::Preset;
use tailmark_workload::corpus::{Column, DateOrder, FileFormat, Scale, Since, Strata, TimeUnit, TimeWindow};

use super::key::Arity;
use crate::distributed::ShardChoice;

/// One value of a setting.
pub trait Value: Sized {
    /// The texts that it takes, where there are only a few.
    const CHOICES: &'static [&'static str] = &[];
    /// Whether it is on or off.
    const IS_SWITCH: bool = false;
    /// Whether it names a file or a folder.
    const IS_PATH: bool = false;

    /// Text that reads back as this value.
    fn text(&self) -> String;

    /// What a default spec holds for a required setting.
    fn blank() -> Option<Self> {
        None
    }

    /// For a type that takes any bytes as they are.
    fn of_bytes(_: &OsStr) -> Option<Self> {
        None
    }
}

/// The type of a spec's field: a value, or an `Option` or a `Vec` of one.
pub trait Field: Sized {
    /// The value.
    type Item: Value;
    /// How many it takes.
    const ARITY: Arity;
    /// Whether it can't do without one.
    const IS_REQUIRED: bool = false;

    /// `None` where a value is lacking.
    fn of_items(items: Vec<Self::Item>) -> Option<Self>;

    /// The values that it holds.
    fn items(&self) -> &[Self::Item];
}

impl<T: Value> Field for T {
    type Item = T;
    const ARITY: Arity = if T::IS_SWITCH { Arity::Switch } else { Arity::One };
    const IS_REQUIRED: bool = !T::IS_SWITCH;

    fn of_items(mut items: Vec<T>) -> Option<Self> {
        items.pop().or_else(T::blank)
    }

    fn items(&self) -> &[T] {
        std::slice::from_ref(self)
    }
}

impl<T: Value> Field for Option<T> {
    type Item = T;
    const ARITY: Arity = Arity::One;

    fn of_items(mut items: Vec<T>) -> Option<Self> {
        Some(items.pop())
    }

    fn items(&self) -> &[T] {
        self.as_slice()
    }
}

impl<T: Value> Field for Vec<T> {
    type Item = T;
    const ARITY: Arity = Arity::Many;

    fn of_items(items: Vec<T>) -> Option<Self> {
        Some(items)
    }

    fn items(&self) -> &[T] {
        self
    }
}

/// Reads one value with a setting's parser.
pub fn parse_with<T: Value, E: Display>(text: &OsStr, parse: fn(&str) -> Result<T, E>) -> ParseResult<T> {
    T::of_bytes(text).map_or_else(|| parse(&text.to_string_lossy()).map_err(ParseError::new), Ok)
}

impl Value for bool {
    const IS_SWITCH: bool = true;

    fn text(&self) -> String {
        self.to_string()
    }

    fn blank() -> Option<Self> {
        Some(false)
    }
}

impl Value for PathBuf {
    const IS_PATH: bool = true;

    fn text(&self) -> String {
        self.to_string_lossy().into()
    }

    fn blank() -> Option<Self> {
        Some(Self::new())
    }

    fn of_bytes(text: &OsStr) -> Option<Self> {
        Some(text.into())
    }
}

impl Value for Slo {
    fn text(&self) -> String {
        self.to_string()
    }

    fn blank() -> Option<Self> {
        Some(Self::default())
    }
}

macro_rules! values {
    ($($($type:ty),+ => |$it:ident| $text:expr;)*) => {$($(
        impl Value for $type {
            fn text(&self) -> String {
                let $it = self;
                $text
            }
        }
    )+)*};
}

values! {
    String, u16, u32, u64, usize, f64, NonZeroU32, NonZeroUsize, jiff::Timestamp => |it| it.to_string();
    Api, Arrivals, ImageSize, LatencyMetric, LengthDistribution, LoadAxis, Mix, Preset => |it| it.to_string();
    Scoring, SessionStart, Since, TargetCiWidth, TaskKind, ThinkTime, TimeUnit, TimeWindow => |it| it.to_string();
    CacheMode, HistoryMode, Rate, Scale, Strata => |it| serde_json::json!(it).to_string().replace('"', "");
    FileFormat => |it| format!("{it:?}").to_lowercase();
    Nanos => |it| format!("{}s", it.secs());
    Column => |it| format!("{}={}", it.role, it.name);
    GridParam => |it| format!("{}={}", it.key, it.values.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "));
    WeightedModel => |it| match it.weight == 1.0 && !it.name.contains('=') {
        true => it.name.clone(),
        false => format!("{}={}", it.name, it.weight),
    };
    DateOrder => |it| match it {
        DateOrder::DayFirst => "dmy".into(),
        DateOrder::MonthFirst => "mdy".into(),
    };
    RunLength => |it| match it {
        RunLength::Requests(count) => count.to_string(),
        RunLength::Time(span) => span.text(),
    };
    ShardChoice => |it| match it {
        ShardChoice::Given(id) => id.to_string(),
        ShardChoice::Auto(Some(count)) => format!("auto/{count}"),
        ShardChoice::Auto(None) => "auto".into(),
    };
    Threshold => |it| match it {
        Threshold::Change { metric, share, sign } => {
            let sign = sign.map_or("", |sign| if sign == Sign::Plus { "+" } else { "-" });
            format!("{metric}:{sign}{}%", percent(*share))
        }
        Threshold::Cap { metric: metric @ tailmark_core::metric::ERRORS, max } => format!("{metric}:{max}"),
        Threshold::Cap { metric, max } => format!("{metric}:{}%", percent(*max)),
        Threshold::Points { metric, max } => format!("{metric}:{}", percent(*max)),
    };
}

/// Without the last digits that the multiplication would add.
fn percent(share: f64) -> f64 {
    (share * 1e14).round() / 1e12
}
