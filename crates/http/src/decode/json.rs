//! What the APIs' JSON has in common.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::excerpt;

pub(crate) fn is_set(error: Option<&RawValue>) -> bool {
    filled(error).is_some_and(|error| error != "false")
}

pub(crate) fn count(number: Option<f64>) -> Option<u32> {
    number.filter(|number| (0.0..=f64::from(u32::MAX)).contains(number)).map(|number| number as u32)
}

/// Gateways that don't count send zeros.
pub(crate) fn above_zero(number: Option<f64>) -> Option<u32> {
    count(number).filter(|count| *count > 0)
}

/// A string's escaped text or another value's JSON, unless it is empty.
pub(crate) fn filled(value: Option<&RawValue>) -> Option<&str> {
    let json = value?.get();
    let text = json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    match text {
        Some(text) => (!text.is_empty()).then_some(text),
        None => (!matches!(json, "[]" | "{}")).then_some(json),
    }
}

/// What an error's body says, in any of the shapes that servers use.
pub fn error_message(body: &[u8]) -> String {
    fn find(value: &Value) -> Option<&str> {
        let inner = |key| value.get(key).and_then(find);
        let text = value.as_str().filter(|text| !text.is_empty());
        text.or_else(|| ["error", "message", "detail", "choices", "response", "x_groq"].into_iter().find_map(inner))
            .or_else(|| find(value.get(0)?))
    }
    let parsed = serde_json::from_slice(body).unwrap_or(Value::Null);
    // OpenRouter says only that the provider failed, and passes the provider's own body on as text.
    let raw = &parsed["error"]["metadata"]["raw"];
    let relayed = raw.as_str().and_then(|text| serde_json::from_str(text).ok());
    let cause = relayed.as_ref().and_then(find).or_else(|| find(raw));
    let whole = find(&parsed).zip(cause).map(|(message, cause)| format!("{message}: {cause}"));
    match excerpt(whole.as_deref().or(find(&parsed)).map_or(body, str::as_bytes)) {
        text if text.is_empty() => "no message".into(),
        text => text.into(),
    }
}

/// Hands `each` the elements of an array, without building it.
pub(crate) fn each_element<'a>(array: &'a RawValue, each: impl FnMut(&'a RawValue)) {
    struct Each<F>(F);

    impl<'de, F: FnMut(&'de RawValue)> Visitor<'de> for Each<F> {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("an array")
        }

        fn visit_seq<A: SeqAccess<'de>>(mut self, mut elements: A) -> Result<(), A::Error> {
            while let Some(element) = elements.next_element()? {
                self.0(element);
            }
            Ok(())
        }
    }

    // A raw value is sound JSON, so only one that is no array fails, and that has no elements.
    let _ = array.deserialize_seq(Each(each));
}

/// The first element of an array, read without building the array.
pub(crate) struct First<T>(pub Option<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for First<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct TakeFirst<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for TakeFirst<T> {
            type Value = First<T>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("an array")
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<First<T>, A::Error> {
                let first = elements.next_element()?;
                while first.is_some() && elements.next_element::<IgnoredAny>()?.is_some() {}
                Ok(First(first))
            }
        }

        deserializer.deserialize_seq(TakeFirst(PhantomData))
    }
}
