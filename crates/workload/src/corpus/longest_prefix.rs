//! Which earlier prompt of a session a prompt begins most like.

use std::collections::HashMap;
use std::hash::Hash;

use super::rope::common_length;

/// A radix tree with a node for each sequence, which holds what no sequence before it had.
pub(crate) struct LongestPrefix<T> {
    /// Where each sequence's own items begin in it, and those items.
    nodes: Vec<(usize, Vec<T>)>,
    /// By the sequence that one leaves, where it does, and with which item.
    branches: HashMap<(Option<usize>, usize, T), usize>,
}

impl<T: Copy + Eq + Hash> LongestPrefix<T> {
    pub fn new() -> Self {
        Self { nodes: Vec::new(), branches: HashMap::new() }
    }

    /// Adds a sequence, and gives the first of those with which it has the longest prefix in common, and that length.
    pub fn add(&mut self, items: &[T]) -> Option<(usize, usize)> {
        let (mut found, mut length) = (None, 0);
        while let Some(next) = items.get(length).and_then(|item| self.branches.get(&(found, length, *item))) {
            let (from, own) = &self.nodes[*next];
            (found, length) = (Some(*next), from + common_length(own, &items[*from..]));
        }
        self.branches.extend(items.get(length).map(|item| ((found, length, *item), self.nodes.len())));
        self.nodes.push((length, items[length..].into()));
        Some((found?, length))
    }
}

#[cfg(test)]
mod tests {
    use tailmark_core::random::Rng;

    use super::*;

    #[test]
    fn it_finds_what_comparing_with_every_sequence_would() {
        let (mut rng, mut tree, mut all) = (Rng::new(1), LongestPrefix::new(), Vec::<Vec<u64>>::new());
        for _ in 0..500 {
            let items: Vec<_> = (0..rng.below(10)).map(|_| rng.below(3)).collect();
            let lengths = all.iter().map(|earlier| common_length(earlier, &items)).enumerate();
            assert_eq!(tree.add(&items), lengths.rev().max_by_key(|it| it.1).filter(|it| it.1 > 0));
            all.push(items);
        }
    }
}
