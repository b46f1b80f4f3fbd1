use super::*;

fn engine(settings: &str) -> Engine<u64> {
    Engine::new(Profile::open("default", &[format!("step_jitter=0,{settings}")]).unwrap())
}

fn job(name: u64, text: u64, prompt_tokens: u32, output_tokens: u32) -> Job<u64> {
    let prompt_hashes = (0..u64::from(prompt_tokens / 16)).map(|block| mix(text, block)).collect();
    Job { prompt_tokens, output_tokens, prompt_hashes, reply: name }
}

/// Runs until idle, and gives the jobs that yielded a token in each step.
fn steps(engine: &mut Engine<u64>) -> Vec<Vec<u64>> {
    let mut steps = Vec::new();
    while engine.begin_step().is_some() {
        let mut tokens = Vec::new();
        engine.finish_step(|sequence| tokens.push(sequence.job.reply));
        engine.remove(Sequence::is_complete, drop);
        steps.push(tokens);
    }
    steps
}

#[test]
fn the_first_token_leaves_in_the_step_that_ends_the_prefill() {
    let mut engine = engine("max_num_batched_tokens=100");
    engine.submit(job(1, 1, 250, 2));
    assert_eq!(steps(&mut engine), [vec![], vec![], vec![1], vec![1]]);
}

#[test]
fn decoding_goes_on_beside_a_chunked_prefill() {
    let mut engine = engine("max_num_batched_tokens=100");
    engine.submit(job(1, 1, 10, 3));
    engine.submit(job(2, 2, 250, 1));
    assert_eq!(steps(&mut engine), [vec![1], vec![1], vec![1, 2]]);
}

#[test]
fn without_chunking_a_prompt_waits_for_a_step_with_room() {
    let mut engine = engine("chunked_prefill=off,max_model_len=300,max_num_batched_tokens=300");
    engine.submit(job(1, 1, 200, 1));
    engine.submit(job(2, 2, 200, 1));
    engine.submit(job(3, 3, 10, 1));
    assert_eq!(steps(&mut engine), [vec![1], vec![2, 3]]);
}

#[test]
fn the_sequence_cap_queues_the_rest() {
    let mut engine = engine("max_num_seqs=2");
    (1..=3).for_each(|name| engine.submit(job(name, name, 10, 2)));
    assert_eq!(steps(&mut engine), [vec![1, 2], vec![1, 2], vec![3], vec![3]]);
}

#[test]
fn planning_ahead_gives_a_freed_place_away_a_step_late() {
    let mut engine = engine("max_num_seqs=2,async_scheduling=on");
    [(1, 1), (2, 3), (3, 2), (4, 1)].into_iter().for_each(|(name, output)| engine.submit(job(name, name, 10, output)));
    assert_eq!(steps(&mut engine), [vec![1, 2], vec![2], vec![2, 3], vec![3], vec![4]]);
}

#[test]
fn planning_ahead_admits_a_step_late_what_arrives_while_it_is_busy() {
    let after_an_arrival = |settings| {
        let mut engine = engine(settings);
        engine.submit(job(1, 1, 10, 4));
        engine.begin_step();
        engine.submit(job(2, 2, 10, 1));
        engine.finish_step(|_| {});
        steps(&mut engine)
    };
    assert_eq!(after_an_arrival("async_scheduling=off"), [vec![1, 2], vec![1], vec![1]]);
    assert_eq!(after_an_arrival("async_scheduling=on"), [vec![1], vec![1, 2], vec![1]]);
}

#[test]
fn a_repeated_prompt_hits_in_whole_blocks_short_of_its_last_token() {
    for (settings, hits) in [("prefix_caching=on", 48), ("prefix_caching=off", 0)] {
        let mut engine = engine(settings);
        for name in [1, 2] {
            engine.submit(job(name, 7, 64, 1));
            steps(&mut engine);
        }
        assert_eq!(engine.counters().cache_hits, hits);
    }
}

#[test]
fn eviction_takes_the_end_of_the_oldest_prompt_first() {
    let mut engine = engine("kv_tokens=128");
    for (text, prompt_tokens) in [(1, 80), (2, 96), (1, 80)] {
        engine.submit(job(text, text, prompt_tokens, 1));
        steps(&mut engine);
    }
    // The second prompt took the three untouched blocks and three of the first's five.
    assert_eq!(engine.counters().cache_hits, 32);
}

#[test]
fn a_block_that_holds_nothing_findable_is_reused_before_any_that_does() {
    let mut engine = engine("kv_tokens=96");
    for (text, prompt_tokens) in [(1, 81), (2, 10), (3, 10), (1, 81)] {
        engine.submit(job(text, text, prompt_tokens, 1));
        steps(&mut engine);
    }
    assert_eq!(engine.counters().cache_hits, 80);
}

#[test]
fn a_prompt_whose_first_chunk_alone_would_fit_waits() {
    for (reserves, preemptions) in [(true, 0), (false, 1)] {
        let mut engine = engine(&format!("kv_tokens=160,max_num_batched_tokens=32,reserve_whole_prompt={reserves}"));
        engine.submit(job(1, 1, 64, 8));
        engine.submit(job(2, 2, 128, 1));
        steps(&mut engine);
        assert_eq!(engine.counters().preemptions.min(1), preemptions);
    }
}

#[test]
fn a_full_pool_preempts_the_newest_which_keeps_its_output() {
    let mut engine = engine("kv_tokens=96,prefix_caching=off");
    engine.submit(job(1, 1, 32, 40));
    engine.submit(job(2, 2, 32, 40));
    let steps = steps(&mut engine);
    assert_eq!(steps[16], [1, 2]);
    assert_eq!(steps[17], [1]);
    assert_eq!(steps.concat().iter().filter(|name| **name == 2).count(), 40);
    assert_eq!(engine.counters().preemptions, 1);
}

#[test]
fn under_any_pressure_every_token_comes_and_every_block_returns() {
    for seed in 0..120 {
        let mut draws = Rng::new(seed);
        let (budget, seqs, pool) = (1 + draws.below(300), 1 + draws.below(12), 256 + draws.below(600));
        let dials = format!("max_num_batched_tokens={budget},max_num_seqs={seqs},kv_tokens={pool}");
        let mut engine = engine(&format!("{dials},async_scheduling={}", seed % 2));
        let mut asked = 0;
        for name in 0..25 {
            let output = 1 + draws.below(100) as u32;
            asked += output as usize;
            engine.submit(job(name, draws.below(4), 1 + draws.below(150) as u32, output));
        }
        assert_eq!(steps(&mut engine).concat().len(), asked, "seed {seed}");
        assert_eq!(engine.counters().kv_usage, 0.0, "seed {seed}");
    }
}
