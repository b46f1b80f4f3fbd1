//! Whatever a flag takes, a result can store and read again.

use std::fmt::Debug;
use std::str::FromStr;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tailmark_analysis::result::experiment::ChangeRange;
use tailmark_core::{Arrivals, LengthDistribution, Mix, Rate, RunLength, Slo, TargetCiWidth, ThinkTime};

const NUMBER: &str = "[1-9][0-9]{0,4}|[0-9]\\.[0-9]{1,12}|-?[1-9]e-?[0-9]{1,3}|0|4294967296|nan|inf|é|";

/// Whether it was taken.
#[track_caller]
fn reads_back<T: FromStr + Serialize + DeserializeOwned + Debug>(text: &str) -> bool {
    let Ok(value) = text.parse::<T>() else { return false };
    let written = serde_json::to_string(&value).unwrap();
    assert!(serde_json::from_str::<T>(&written).is_ok(), "{text} is stored as {written}, which can't be read");
    true
}

/// Whether each form of value was taken with these numbers in it.
fn forms(a: &str, b: &str) -> [bool; 11] {
    [
        reads_back::<LengthDistribution>(&format!("{a}..{b}")),
        reads_back::<LengthDistribution>(&format!("lognormal:{a}:{b}")),
        reads_back::<Mix>(&format!("{a}:{b}/normal:{b}:{a}")),
        reads_back::<Slo>(&format!("ttft_p{a}:{b}ms")),
        reads_back::<TargetCiWidth>(&format!("ttft_p95:{a}%")),
        reads_back::<ChangeRange>(&format!("{a}%..{b}%")),
        reads_back::<ChangeRange>(&format!("..{a}%")),
        reads_back::<ThinkTime>(&format!("{a}..{b}h")),
        reads_back::<RunLength>(&format!("{a}s")),
        reads_back::<Rate>(a),
        reads_back::<Arrivals>(&format!("gamma:{a}")),
    ]
}

#[test]
fn ordinary_values_are_taken_and_percentages_that_storing_would_lose_are_not() {
    assert_eq!(forms("5", "10"), [true; 11]);
    assert!(["ttft_p95:1e-12%", "ttft_p95:1e300%"].iter().all(|text| text.parse::<TargetCiWidth>().is_err()));
    assert!(["1e-12%..2e-12%", "..1e300%"].iter().all(|text| text.parse::<ChangeRange>().is_err()));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(2000) })]

    #[test]
    fn a_value_is_refused_or_reads_back(a in NUMBER, b in NUMBER) {
        forms(&a, &b);
    }

    #[test]
    fn lengths_are_drawn_within_their_bounds(text in "(normal|lognormal):[1-9][0-9]{0,6}:[1-9][0-9]{0,6}", key: u64) {
        let lengths: LengthDistribution = text.parse().unwrap();
        prop_assert!((1..=lengths.max()).contains(&lengths.min()) && lengths.max() <= LengthDistribution::LIMIT);
        prop_assert!((lengths.min()..=lengths.max()).contains(&lengths.draw(key)));
    }
}
