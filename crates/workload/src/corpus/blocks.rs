//! Blocks of a prompt, by which rows share their beginnings.

use tailmark_core::PromptSegment;
use tailmark_core::random::mix;
use twox_hash::XxHash3_64;

/// The size of a piece of text, which is that of the smallest cache blocks in use.
pub(crate) const PIECE_TOKENS: u32 = 16;

/// Two prompts have the same text for as long as their ids are the same. The last block may be partial.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Blocks {
    pub tokens: u32,
    pub ids: Vec<u64>,
}

impl Blocks {
    pub(crate) fn pieces(&self, prompt_tokens: u32) -> Vec<PromptSegment> {
        pieces_of(self.tokens, self.ids.iter().copied(), prompt_tokens).collect()
    }
}

pub(crate) fn pieces_of(size: u32, ids: impl Iterator<Item = u64>, total: u32) -> impl Iterator<Item = PromptSegment> {
    let mut key = mix(0, size.into());
    ids.zip((0..total).step_by(size as usize)).map(move |(id, from)| {
        key = chain(key, id);
        PromptSegment { key, tokens: size.min(total - from) }
    })
}

pub(crate) fn hash(text: &str) -> u64 {
    XxHash3_64::oneshot(text.as_bytes())
}

/// Folds `id` into a well-mixed `key`. It is quicker than `mix`, and a trace has tens of millions of ids.
pub(crate) fn chain(key: u64, id: u64) -> u64 {
    let product = (key ^ id).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    product ^ (product >> 29)
}

/// Each id as a varint of its difference from the one before. A trace numbers new blocks in order, so most take a byte.
pub(crate) fn pack(ids: &[u64]) -> Vec<u8> {
    let (mut bytes, mut before) = (Vec::with_capacity(ids.len() + 24), 0);
    for id in ids {
        let mut rest = id.wrapping_sub(std::mem::replace(&mut before, *id));
        while rest >= 0x80 {
            bytes.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        bytes.push(rest as u8);
    }
    bytes
}

pub(crate) fn unpack(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.split_inclusive(|byte| *byte < 0x80).scan(0u64, |id, step| {
        *id = id.wrapping_add(step.iter().rfold(0, |sum, byte| sum << 7 | u64::from(byte & 0x7f)));
        Some(*id)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_ids_come_back() {
        let ids = [0, 1, 2, 130, 129, u64::MAX, 0, 0, 1 << 63];
        assert_eq!(unpack(&pack(&ids)).collect::<Vec<_>>(), ids);
    }
}
