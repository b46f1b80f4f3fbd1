//! The two scores that lm-evaluation-harness gives a reply to GSM8K (task version 3.0), with their quirks.

use crate::pattern;

pub fn strict(reply: &str, expected: &str) -> bool {
    pattern!("#### (-?[0-9.,]+)").captures(reply).is_some_and(|found| bare(&found[1]) == bare(expected))
}

pub fn flexible(reply: &str, expected: &str) -> bool {
    let last = pattern!("-?[$0-9.,]{2,}|-?[0-9]+").find_iter(reply).last();
    last.is_some_and(|found| bare(found.as_str()) == bare(expected))
}

/// They are compared as text, so 18.00 is not 18.
fn bare(number: &str) -> String {
    let number = number.replace([',', '$'], "");
    number.strip_suffix('.').unwrap_or(&number).into()
}
