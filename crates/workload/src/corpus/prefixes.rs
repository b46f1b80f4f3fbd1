//! A prefix cache that never forgets.
//!
//! It is a trie whose unbranched paths lie side by side in one array, so a prompt costs one insertion in a table,
//! and not one for each of its pieces.

use std::collections::HashMap;

use tailmark_core::PromptSegment;

struct Node {
    /// Enough of the key to recognise the next piece on this path.
    tag: u32,
    tokens: u32,
    /// How many rows begin this way.
    rows: u32,
}

#[derive(Default)]
pub(crate) struct Prefixes {
    nodes: Vec<Node>,
    /// Where each path begins, by its first key.
    paths: HashMap<u64, usize>,
    pub commonest: Option<Common>,
}

/// The beginning that saves the most tokens when it is computed once.
#[derive(Clone, Copy)]
pub(crate) struct Common {
    pub last_key: u64,
    pub tokens: u32,
    pub rows: u32,
}

impl Common {
    pub fn saving(self) -> u64 {
        u64::from(self.tokens) * u64::from(self.rows - 1)
    }
}

#[derive(Default)]
pub(crate) struct Found {
    pub pieces: usize,
    pub tokens: u32,
}

impl Prefixes {
    /// Adds a prompt, or its rest `after` a node, and gives how much of that was there. `visit` gets each piece's node.
    pub fn add(
        &mut self,
        after: Option<usize>,
        pieces: &[PromptSegment],
        begins_row: bool,
        mut visit: impl FnMut(usize),
    ) -> Found {
        let (mut found, mut next, mut is_whole) = (Found::default(), after.map_or(usize::MAX, |node| node + 1), true);
        for piece in pieces {
            let is_on_path = self.nodes.get(next).is_some_and(|node| node.tag == piece.key as u32);
            let Some(at) = is_on_path.then_some(next).or_else(|| self.paths.get(&piece.key).copied()) else { break };
            let node = &mut self.nodes[at];
            node.rows += u32::from(begins_row);
            if is_whole {
                found.tokens += node.tokens.min(piece.tokens);
            }
            is_whole &= node.tokens >= piece.tokens;
            node.tokens = node.tokens.max(piece.tokens);
            let common = Common { last_key: piece.key, tokens: found.tokens, rows: node.rows };
            if begins_row && common.rows > 1 && self.commonest.is_none_or(|best| common.saving() > best.saving()) {
                self.commonest = Some(common);
            }
            visit(at);
            (found.pieces, next) = (found.pieces + 1, at + 1);
        }
        if let Some(first) = pieces.get(found.pieces) {
            self.paths.insert(first.key, self.nodes.len());
            let node =
                |piece: &PromptSegment| Node { tag: piece.key as u32, tokens: piece.tokens, rows: begins_row.into() };
            (self.nodes.len()..).take(pieces.len() - found.pieces).for_each(visit);
            self.nodes.extend(pieces[found.pieces..].iter().map(node));
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use tailmark_core::random::Rng;

    use super::*;
    use crate::corpus::Blocks;

    #[test]
    fn it_finds_what_a_set_of_all_prefixes_would() {
        let (mut rng, mut prefixes, mut seen) = (Rng::new(1), Prefixes::default(), HashSet::new());
        for _ in 0..2000 {
            let ids: Vec<u64> = (0..=rng.below(9)).map(|_| rng.below(3)).collect();
            let expected = (1..=ids.len()).filter(|end| !seen.insert(ids[..*end].to_vec())).count();
            let pieces = Blocks { tokens: 4, ids: ids.clone() }.pieces(4 * ids.len() as u32);
            let found = prefixes.add(None, &pieces, true, drop);
            assert_eq!((found.pieces, found.tokens), (expected, 4 * expected as u32));
        }
    }

    #[test]
    fn a_partial_block_is_there_only_as_far_as_it_went() {
        let mut prefixes = Prefixes::default();
        let mut add =
            |tokens| prefixes.add(None, &Blocks { tokens: 10, ids: vec![0, 1, 2] }.pieces(tokens), true, drop);
        assert_eq!([13, 25, 17, 30].map(|tokens| add(tokens).tokens), [0, 13, 17, 25]);
    }
}
