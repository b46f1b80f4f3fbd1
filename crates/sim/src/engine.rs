//! The scheduler: which tokens each step computes, and what that costs. It has no clock.

use std::collections::VecDeque;

use tailmark_core::random::{Rng, mix};
use tailmark_core::{EngineReading, Extrapolation, Nanos, StepLimits};

use crate::Profile;
use crate::kv_cache::{BlockId, KvCache};

/// A request that fits the context. `T` is whatever its driver needs to deliver tokens.
pub(crate) struct Job<T> {
    pub prompt_tokens: u32,
    pub output_tokens: u32,
    /// For each full block of the prompt, and of a reply that others may share, a hash of all up to its end.
    pub prompt_hashes: Vec<u64>,
    pub reply: T,
}

pub(crate) struct Sequence<T> {
    pub job: Job<T>,
    pub generated: u32,
    /// Found in the cache at the first admission.
    pub cached_tokens: Option<u32>,
    serial: u64,
    computed: u32,
    /// Tokens in the step under way.
    scheduled: u32,
    blocks: Vec<BlockId>,
    hashed_blocks: usize,
}

impl<T> Sequence<T> {
    pub fn is_complete(&self) -> bool {
        self.generated == self.job.output_tokens
    }

    fn length(&self) -> u32 {
        self.job.prompt_tokens + self.generated
    }

    /// Other blocks are this sequence's alone; it may find them again after a preemption.
    fn block_hash(&self, index: usize) -> u64 {
        self.job.prompt_hashes.get(index).copied().unwrap_or_else(|| mix(!self.serial, index as u64))
    }
}

/// The same counts as vLLM keeps.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Counters {
    pub prompt_tokens: u64,
    pub generated_tokens: u64,
    pub completed: u64,
    pub preemptions: u64,
    pub cache_queries: u64,
    pub cache_hits: u64,
    pub running: usize,
    pub waiting: usize,
    pub kv_usage: f64,
}

impl From<Counters> for EngineReading {
    fn from(now: Counters) -> Self {
        Self {
            running: Some(now.running as f64),
            waiting: Some(now.waiting as f64),
            kv_usage: Some(now.kv_usage),
            preemptions: Some(now.preemptions as f64),
            cache_queries: Some(now.cache_queries as f64),
            cache_hits: Some(now.cache_hits as f64),
            requests: Some(now.completed as f64),
            output_tokens: Some(now.generated_tokens as f64),
            ..Self::default()
        }
    }
}

/// What the steps of a run have held.
#[derive(Clone, Copy, Default)]
pub(crate) struct Extent {
    pub reached: StepLimits,
    /// Their time, and that of those outside the fitted range.
    busy: f64,
    outside: f64,
}

/// What a scheduler that plans each step during the one before has not learnt yet.
#[derive(Default)]
struct Lag {
    /// The last request that it knew when the step under way began. `None` while it is idle.
    last_known: Option<u64>,
    /// Of the sequences that this step completed, which keep their places and blocks for one more.
    parting: Vec<Vec<BlockId>>,
}

pub(crate) struct Engine<T> {
    pub profile: Profile,
    pool: KvCache,
    waiting: VecDeque<Sequence<T>>,
    running: Vec<Sequence<T>>,
    submitted: u64,
    lag: Lag,
    counters: Counters,
    jitter: Rng,
    slowness: f64,
    pub extent: Extent,
}

impl<T> Engine<T> {
    pub fn new(profile: Profile) -> Self {
        Self {
            pool: KvCache::new(profile.blocks() as usize),
            waiting: VecDeque::new(),
            running: Vec::new(),
            submitted: 0,
            lag: Lag::default(),
            counters: Counters::default(),
            jitter: Rng::new(profile.jitter_seed.into()),
            slowness: 1.0,
            extent: Extent::default(),
            profile,
        }
    }

    /// Draws the noise of a new run.
    pub fn reseed(&mut self, key: u64) {
        self.jitter = Rng::new(mix(key, self.profile.jitter_seed.into()));
        self.slowness = self.jitter.log_normal(self.profile.run_jitter);
        self.extent = Extent::default();
    }

    pub fn extrapolation(&self) -> Option<Extrapolation> {
        let Extent { reached, busy, outside } = self.extent;
        Some(Extrapolation { fitted: self.profile.fit.as_ref()?.range, reached, share: outside / busy.max(1.0) })
    }

    pub fn counters(&self) -> Counters {
        let kv_usage = 1.0 - self.pool.free() as f64 / self.pool.size() as f64;
        Counters { running: self.running.len(), waiting: self.waiting.len(), kv_usage, ..self.counters }
    }

    pub fn forget_cache(&mut self) {
        self.pool.forget_cache();
    }

    pub fn submit(&mut self, job: Job<T>) {
        self.submitted += 1;
        self.waiting.push_back(Sequence {
            job,
            generated: 0,
            cached_tokens: None,
            serial: self.submitted,
            computed: 0,
            scheduled: 0,
            blocks: Vec::new(),
            hashed_blocks: 0,
        });
    }

    /// Takes out the sequences that are `gone`. In the queue it looks at the head only, which keeps this cheap.
    pub fn remove(&mut self, gone: impl Fn(&Sequence<T>) -> bool, mut removed: impl FnMut(Sequence<T>)) {
        for mut sequence in self.running.extract_if(.., |sequence| gone(sequence)) {
            if self.profile.async_scheduling && sequence.is_complete() {
                self.lag.parting.push(std::mem::take(&mut sequence.blocks));
            }
            self.pool.release(&mut sequence.blocks);
            removed(sequence);
        }
        while let Some(sequence) = self.waiting.pop_front_if(|sequence| gone(sequence)) {
            removed(sequence);
        }
    }

    /// Schedules a step and says how long it takes. `None` when there is nothing to do.
    pub fn begin_step(&mut self) -> Option<Nanos> {
        let Lag { last_known, parting } = std::mem::take(&mut self.lag);
        if let Some(last_known) = last_known {
            self.plan_step(last_known, parting.len());
        }
        parting.into_iter().for_each(|mut blocks| self.pool.release(&mut blocks));
        // With nothing to plan ahead, it waits for the step's end and catches up.
        if last_known.is_none() || self.running.is_empty() {
            self.plan_step(self.submitted, 0);
        }
        let is_busy = !self.running.is_empty();
        self.lag.last_known = (is_busy && self.profile.async_scheduling).then_some(self.submitted);
        is_busy.then(|| self.step_cost())
    }

    fn plan_step(&mut self, last_known: u64, places_held: usize) {
        let mut budget = self.profile.max_num_batched_tokens;
        let preemptions = self.counters.preemptions;
        let mut index = 0;
        while index < self.running.len() && budget > 0 {
            let tokens = (self.running[index].length() - self.running[index].computed).min(budget);
            if self.make_room(index, tokens) {
                self.schedule(index, tokens);
                budget -= tokens;
            }
            index += 1;
        }
        while preemptions == self.counters.preemptions
            && budget > 0
            && self.running.len() + places_held < self.profile.max_num_seqs as usize
            && self.waiting.front().is_some_and(|head| head.serial <= last_known)
            && let Some(tokens) = self.admit(budget)
        {
            budget -= tokens;
        }
    }

    /// Ends the step. Each sequence that has caught up yields a token; complete ones stay until [`Self::remove`].
    pub fn finish_step(&mut self, mut token: impl FnMut(&mut Sequence<T>)) {
        for sequence in self.running.iter_mut().filter(|sequence| sequence.scheduled > 0) {
            sequence.computed += std::mem::take(&mut sequence.scheduled);
            if sequence.computed == sequence.length() {
                if sequence.generated == 0 {
                    self.counters.prompt_tokens += u64::from(sequence.job.prompt_tokens);
                }
                sequence.generated += 1;
                self.counters.generated_tokens += 1;
                self.counters.completed += u64::from(sequence.is_complete());
                token(sequence);
            }
        }
    }

    fn blocks_for(&self, tokens: u32) -> usize {
        tokens.div_ceil(self.profile.block_size) as usize
    }

    /// Preempts the newest sequences until this one's next tokens fit. False if it was itself the victim.
    fn make_room(&mut self, index: usize, tokens: u32) -> bool {
        let needed = self.blocks_for(self.running[index].computed + tokens) - self.running[index].blocks.len();
        while needed > self.pool.free()
            && self.running.len() > index
            && let Some(mut victim) = self.running.pop()
        {
            self.pool.release(&mut victim.blocks);
            (victim.computed, victim.hashed_blocks) = (0, 0);
            self.waiting.push_front(victim);
            self.counters.preemptions += 1;
        }
        self.running.len() > index
    }

    fn schedule(&mut self, index: usize, tokens: u32) {
        let reach = self.running[index].computed + tokens;
        let blocks = self.blocks_for(reach);
        let sequence = &mut self.running[index];
        sequence.scheduled = tokens;
        sequence.blocks.resize_with(blocks, || self.pool.allocate());
        while self.profile.prefix_caching && sequence.hashed_blocks < (reach / self.profile.block_size) as usize {
            self.pool.cache(sequence.blocks[sequence.hashed_blocks], sequence.block_hash(sequence.hashed_blocks));
            sequence.hashed_blocks += 1;
        }
    }

    /// Starts the head of the queue if it fits, and says how much of the budget it took. Nothing overtakes it.
    fn admit(&mut self, budget: u32) -> Option<u32> {
        let head = self.waiting.front()?;
        // The last token is always computed, since its logits give the next.
        let cacheable = ((head.length() - 1) / self.profile.block_size) as usize;
        let hits: Vec<_> = (0..cacheable).map_while(|index| self.pool.find(head.block_hash(index))).collect();
        let cached = hits.len() as u32 * self.profile.block_size;
        let need = head.length() - cached;
        let tokens = need.min(budget);
        let in_use = hits.iter().filter(|id| !self.pool.is_free(**id)).count();
        let must_fit = if self.profile.reserve_whole_prompt { head.length() } else { cached + tokens };
        if (tokens < need && !self.profile.chunked_prefill) || self.blocks_for(must_fit) - in_use > self.pool.free() {
            return None;
        }
        let mut sequence = self.waiting.pop_front()?;
        if sequence.cached_tokens.is_none() {
            sequence.cached_tokens = Some(cached);
            self.counters.cache_hits += u64::from(cached);
            self.counters.cache_queries += u64::from(sequence.length()) * u64::from(self.profile.prefix_caching);
        }
        hits.iter().for_each(|id| self.pool.share(*id));
        (sequence.computed, sequence.hashed_blocks, sequence.blocks) = (cached, hits.len(), hits);
        self.running.push(sequence);
        self.schedule(self.running.len() - 1, tokens);
        Some(tokens)
    }

    fn step_cost(&mut self) -> Nanos {
        let costs = &self.profile;
        let (mut nanos, mut step) = (costs.step_ms * 1e6, StepLimits::default());
        for sequence in self.running.iter().filter(|sequence| sequence.scheduled > 0) {
            let (new, before) = (f64::from(sequence.scheduled), f64::from(sequence.computed));
            nanos += before * costs.context_ns_per_token;
            nanos += match sequence.scheduled {
                1 => costs.decode_us_per_seq * 1e3,
                _ => new * (costs.prefill_us_per_token * 1e3 + (before + new / 2.0) * costs.attention_ns_per_pair),
            };
            step.sequences += 1;
            step.prefill_tokens += if sequence.scheduled > 1 { sequence.scheduled } else { 0 };
            step.context_tokens = step.context_tokens.max(sequence.computed + sequence.scheduled);
            step.batch_tokens = step.batch_tokens.saturating_add(sequence.computed + sequence.scheduled);
        }
        nanos += if step.prefill_tokens > 0 { costs.prefill_step_ms * 1e6 } else { 0.0 };
        nanos += if step.sequences > 1 { costs.batch_step_ms * 1e6 } else { 0.0 };
        let is_outside = costs.fit.as_ref().is_some_and(|fit| step.past(fit.range).next().is_some());
        self.extent.reached = self.extent.reached.join(step);
        self.extent.busy += nanos;
        self.extent.outside += if is_outside { nanos } else { 0.0 };
        Nanos((nanos * self.slowness * self.jitter.log_normal(costs.step_jitter)) as u64)
    }
}

#[cfg(test)]
mod tests;
