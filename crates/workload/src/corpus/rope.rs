//! Sequences that begin like earlier ones. Each holds only what it adds, so a session takes the room of its news.

use std::ops::Range;

pub(crate) struct Rope<T> {
    parts: Vec<Part<T>>,
}

/// The first `keep` items of the sequence `base`, and then its `own`.
pub(crate) struct Part<T> {
    pub base: usize,
    pub keep: usize,
    pub own: Vec<T>,
}

impl<T> Default for Rope<T> {
    fn default() -> Self {
        Self { parts: Vec::new() }
    }
}

impl<T> Rope<T> {
    /// Adds a sequence. It keeps at most what `base` has.
    pub fn push(&mut self, base: usize, keep: usize, own: Vec<T>) {
        let keep = keep.min(self.len(base));
        let base = keep.checked_sub(1).map_or(0, |last| self.holder(base, last));
        self.parts.push(Part { base, keep, own });
    }

    /// Leaves one empty sequence, with the room that the first had.
    pub fn reset(&mut self) -> &mut Vec<T> {
        self.parts.resize_with(1, || Part { base: 0, keep: 0, own: Vec::new() });
        self.parts[0].own.clear();
        &mut self.parts[0].own
    }

    pub fn parts(&self) -> &[Part<T>] {
        &self.parts
    }

    /// Empty if there is no sequence.
    pub fn first(&self) -> &[T] {
        self.parts.first().map_or(&[], |part| &part.own)
    }

    pub fn len(&self, sequence: usize) -> usize {
        self.parts.get(sequence).map_or(0, |part| part.keep + part.own.len())
    }

    fn holder(&self, mut sequence: usize, at: usize) -> usize {
        while self.parts[sequence].keep > at {
            sequence = self.parts[sequence].base;
        }
        sequence
    }

    /// As far as the sequence goes.
    pub fn slice(&self, mut sequence: usize, range: Range<usize>) -> impl DoubleEndedIterator<Item = &T> {
        let (mut end, mut pieces) = (range.end.min(self.len(sequence)), Vec::new());
        while end > range.start {
            let Part { base, keep, own } = &self.parts[self.holder(sequence, end - 1)];
            pieces.push(&own[range.start.saturating_sub(*keep)..end - keep]);
            (sequence, end) = (*base, *keep);
        }
        pieces.into_iter().rev().flatten()
    }

    /// The last of the first `count` items.
    pub fn last_of(&self, sequence: usize, count: usize) -> Option<&T> {
        self.slice(sequence, count.checked_sub(1)?..count).next()
    }
}

/// How many items two sequences have in common at their beginning.
pub(crate) fn common_length<T: PartialEq>(
    one: impl IntoIterator<Item = T>,
    other: impl IntoIterator<Item = T>,
) -> usize {
    one.into_iter().zip(other).take_while(|(one, other)| one == other).count()
}

#[cfg(test)]
mod tests {
    use tailmark_core::random::Rng;

    use super::*;

    #[test]
    fn it_holds_what_whole_copies_would() {
        let (mut rng, mut rope, mut copies) = (Rng::new(1), Rope::default(), vec![vec![7]]);
        rope.push(0, 0, vec![7]);
        for at in 1..500 {
            let (base, keep) = (rng.below(at) as usize, rng.below(12) as usize);
            let own: Vec<_> = (0..rng.below(5)).map(|_| rng.below(100)).collect();
            let copy: Vec<_> = copies[base].iter().take(keep).chain(&own).copied().collect();
            rope.push(base, keep, own);
            let (from, to) = (rng.below(8) as usize, rng.below(20) as usize);
            assert!(rope.slice(at as usize, from..to).eq(copy.iter().take(to).skip(from)));
            copies.push(copy);
        }
    }
}
