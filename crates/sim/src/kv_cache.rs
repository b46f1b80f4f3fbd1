//! The paged KV pool, with its prefix cache.
//!
//! A full block is known by a hash of everything up to its end. A freed block stays findable until it is reused, and
//! blocks are reused in the order in which they were freed, after those that hold nothing findable.

use std::collections::HashMap;

pub(crate) type BlockId = usize;

#[derive(Clone, Copy, Default)]
struct Block {
    users: u32,
    hash: Option<u64>,
    /// Neighbours in the ring of free blocks.
    older: BlockId,
    newer: BlockId,
}

pub(crate) struct KvCache {
    /// The last entry is no block, but the sentinel of the ring.
    blocks: Vec<Block>,
    cached: HashMap<u64, BlockId>,
    free: usize,
}

impl KvCache {
    pub fn new(size: usize) -> Self {
        let link = |id| Block { older: (id + size) % (size + 1), newer: (id + 1) % (size + 1), ..Block::default() };
        Self { blocks: (0..=size).map(link).collect(), cached: HashMap::new(), free: size }
    }

    pub fn size(&self) -> usize {
        self.blocks.len() - 1
    }

    pub fn free(&self) -> usize {
        self.free
    }

    pub fn find(&self, hash: u64) -> Option<BlockId> {
        self.cached.get(&hash).copied()
    }

    pub fn is_free(&self, id: BlockId) -> bool {
        self.blocks[id].users == 0
    }

    pub fn share(&mut self, id: BlockId) {
        if self.is_free(id) {
            let Block { older, newer, .. } = self.blocks[id];
            self.blocks[older].newer = newer;
            self.blocks[newer].older = older;
            self.free -= 1;
        }
        self.blocks[id].users += 1;
    }

    /// The block that has been free longest, evicted from the cache. One must be free.
    pub fn allocate(&mut self) -> BlockId {
        let id = self.blocks[self.size()].newer;
        if let Some(hash) = self.blocks[id].hash.take() {
            self.cached.remove(&hash);
        }
        self.share(id);
        id
    }

    pub fn cache(&mut self, id: BlockId, hash: u64) {
        if *self.cached.entry(hash).or_insert(id) == id {
            self.blocks[id].hash = Some(hash);
        }
    }

    /// Frees a sequence's blocks, last first, so that its beginning is evicted last.
    pub fn release(&mut self, sequence: &mut Vec<BlockId>) {
        let sentinel = self.size();
        while let Some(id) = sequence.pop() {
            self.blocks[id].users -= 1;
            if self.is_free(id) {
                let Block { older: newest, newer: oldest, .. } = self.blocks[sentinel];
                let (older, newer) =
                    if self.blocks[id].hash.is_some() { (newest, sentinel) } else { (sentinel, oldest) };
                (self.blocks[older].newer, self.blocks[newer].older) = (id, id);
                (self.blocks[id].older, self.blocks[id].newer) = (older, newer);
                self.free += 1;
            }
        }
    }

    pub fn forget_cache(&mut self) {
        for (_, id) in self.cached.drain() {
            self.blocks[id].hash = None;
        }
    }
}
