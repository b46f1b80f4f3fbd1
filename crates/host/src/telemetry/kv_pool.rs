//! The KV pool that an engine was granted, in tokens.
//!
//! It is the pool of one replica. Where each rank gives its own, the smallest binds. A pool that the evidence leaves open
//! is `None`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::str::FromStr;
use std::sync::LazyLock;

use anstream::adapter::strip_str;
use regex::{Regex, RegexBuilder, RegexSet};
use serde::{Deserialize, Serialize};
use tailmark_core::prometheus;
use tailmark_util::file::FileError;
use tailmark_util::text::printable;
use tailmark_util::{ParseError, bail};

/// A longer line is read in pieces.
const LINE_BYTES: u64 = 1 << 20;

/// What a log may state.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum LogField {
    Tokens,
    Blocks,
    BlockSize,
    RequestTokens,
    Concurrency,
    Slots,
    SlotTokens,
    UncappedSlotTokens,
    SharedBySlots,
    SplitAmongSlots,
}

const LOG_FIELDS: [(LogField, &str); 13] = [
    (LogField::Tokens, r"KV cache size: ([0-9,]+) tokens"),
    (LogField::Tokens, r"max_total_num_tokens=([0-9]+)"),
    (LogField::Tokens, r"llama_(?:context|new_context_with_model): +n_ctx += ([0-9]+)"),
    (LogField::Blocks, r"# (?:GPU|cuda|rocm) blocks: ([0-9]+)"),
    (LogField::BlockSize, r"[ (]block_size=([0-9]+)"),
    (LogField::RequestTokens, r"Maximum concurrency for ([0-9,]+) tokens per request"),
    (LogField::Concurrency, r"Maximum concurrency for [0-9,]+ tokens per request: ([0-9.]+)x"),
    (LogField::Slots, r"initializing slots, n_slots = ([0-9]+)"),
    (LogField::SlotTokens, r"new slot,? n_ctx(?:_slot)? = ([0-9]+)"),
    (LogField::UncappedSlotTokens, r"the slot context \(([0-9]+)\) exceeds"),
    (LogField::SharedBySlots, r"kv_unified += true"),
    (LogField::SplitAmongSlots, r"kv_unified += false"),
    (LogField::SplitAmongSlots, r"requires --kv-unified, disabling"),
];

static KNOWN: LazyLock<(RegexSet, [Regex; LOG_FIELDS.len()])> = LazyLock::new(|| {
    let patterns = LOG_FIELDS.map(|(_, pattern)| pattern);
    let compiled = patterns.map(|pattern| Regex::new(pattern).expect("the patterns are sound"));
    (RegexSet::new(patterns).expect("the patterns are sound"), compiled)
});

/// A user's regular expression for a line of a log, whose first group is the pool in tokens.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct KvPattern(Regex);

impl FromStr for KvPattern {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let expected = "expected a regular expression with the tokens in a group, as in 'pool of ([0-9,]+) tokens'";
        match RegexBuilder::new(text).size_limit(1 << 20).build() {
            Ok(regex) if regex.captures_len() > 1 => Ok(Self(regex)),
            Ok(_) => Err(expected.into()),
            Err(error) => bail!("{expected} ({})", printable(error.to_string().lines().last().unwrap_or(""), 200)),
        }
    }
}

impl TryFrom<String> for KvPattern {
    type Error = ParseError;

    fn try_from(text: String) -> Result<Self, ParseError> {
        text.parse()
    }
}

impl From<KvPattern> for String {
    fn from(pattern: KvPattern) -> Self {
        pattern.0.as_str().into()
    }
}

/// From the log of one start of vLLM, SGLang or llama.cpp; with a `pattern`, by that alone.
pub fn kv_pool_in_log(path: &Path, pattern: Option<&KvPattern>) -> Result<Option<u64>, FileError> {
    let unreadable = |error| FileError::new(path, format_args!("can't be read: {error}"));
    let (mut reader, mut line) = (BufReader::new(File::open(path).map_err(unreadable)?), Vec::new());
    let mut seen = BTreeMap::new();
    while reader.by_ref().take(LINE_BYTES).read_until(b'\n', &mut line).map_err(unreadable)? > 0 {
        let text = strip_str(String::from_utf8_lossy(&line).trim_end()).to_string();
        let mut note = |field, regex: &Regex| {
            if let Some(value) = number_in(regex, &text) {
                seen.entry(field).and_modify(|least: &mut f64| *least = least.min(value)).or_insert(value);
            }
        };
        match pattern {
            Some(KvPattern(regex)) => note(LogField::Tokens, regex),
            None => KNOWN.0.matches(&text).into_iter().for_each(|index| note(LOG_FIELDS[index].0, &KNOWN.1[index])),
        }
        line.clear();
    }
    let field = |field| seen.get(&field).copied();
    Ok(field(LogField::Tokens).or_else(|| of_blocks(field)).or_else(|| of_slots(field)).and_then(whole))
}

/// 1 for a pattern that has no number.
fn number_in(regex: &Regex, line: &str) -> Option<f64> {
    let found = regex.captures(line)?;
    if found.len() == 1 { Some(1.0) } else { found.get(1)?.as_str().trim().replace([',', '_'], "").parse().ok() }
}

/// vLLM's V0 engine seldom logs its block size, but it follows from the concurrency, which has two decimals.
fn of_blocks(field: impl Fn(LogField) -> Option<f64>) -> Option<f64> {
    let blocks = field(LogField::Blocks)?;
    let implied = || {
        let request = field(LogField::RequestTokens).filter(|tokens| 0.005 * tokens / blocks < 0.5)?;
        Some((request * field(LogField::Concurrency)? / blocks).round())
    };
    Some(blocks * implied().or(field(LogField::BlockSize))?)
}

/// llama.cpp logs the same line for each slot, whether the slots split the pool or each may use all of it.
fn of_slots(field: impl Fn(LogField) -> Option<f64>) -> Option<f64> {
    let (slots, each) = (field(LogField::Slots)?, field(LogField::UncappedSlotTokens).or(field(LogField::SlotTokens))?);
    if slots == 1.0 || field(LogField::SharedBySlots).is_some() {
        Some(each)
    } else {
        field(LogField::SplitAmongSlots).map(|_| slots * each)
    }
}

/// From the `/metrics` of vLLM, SGLang or TensorRT-LLM. llama.cpp shows none there.
pub fn kv_pool_in_metrics(text: &str) -> Option<u64> {
    const BLOCK_SIZES: [&str; 2] = ["trtllm_kv_cache_tokens_per_block", "dynamo_frontend_model_kv_cache_block_size"];
    let sizes = prometheus::samples(text).filter(|it| BLOCK_SIZES.contains(&it.name));
    let sizes: BTreeMap<_, _> = sizes.map(|it| (it.labels, it.value)).collect();
    let pools = prometheus::samples(text).filter_map(|sample| {
        let label = |name| sample.label(name)?.parse::<f64>().ok();
        match sample.name {
            "vllm:cache_config_info" => {
                label("kv_cache_size_tokens").or_else(|| Some(label("num_gpu_blocks")? * label("block_size")?))
            }
            "sglang:max_total_num_tokens" | "sglang_max_total_num_tokens" => Some(sample.value),
            "trtllm_kv_cache_max_blocks" | "dynamo_frontend_model_total_kv_blocks" => {
                Some(sample.value * sizes.get(&sample.labels)?)
            }
            _ => None,
        }
    });
    pools.filter_map(whole).min()
}

fn whole(tokens: f64) -> Option<u64> {
    ((1.0..1e15).contains(&tokens) && tokens.fract() == 0.0).then_some(tokens as u64)
}
