//! Traces that hold whole sessions: WEKA's, MLPerf's and tailmark's own.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tailmark_workload::corpus::{AGENT_PRESET, Export, Privacy, Selection};

use super::export::{ALL, export};
use super::*;

/// A call of blocks of 10 tokens, and 5 tokens more.
fn call(t: f64, api_time: f64, ids: &[u64]) -> Value {
    json!({ "t": t, "type": "n", "model": "m", "in": 10 * ids.len() + 5, "out": 7, "hash_ids": ids, "api_time": api_time })
}

fn sub_agent(t: f64, duration_s: Option<f64>, requests: &[Value]) -> Value {
    json!({ "t": t, "type": "subagent", "duration_ms": duration_s.map(|it| it * 1e3), "requests": requests })
}

fn weka(scope: &str, requests: &[Value]) -> String {
    json!({ "id": "a", "block_size": 10, "hash_id_scope": scope, "requests": requests }).to_string() + "\n"
}

/// Two sub-agents that are stamped when they return, and a compaction.
fn fanned_out() -> String {
    let mut joining = call(40.0, 2.0, &[1, 2, 3]);
    joining["think_time"] = 30.into();
    let slow = [call(0.0, 4.0, &[7, 8]), call(6.0, 14.0, &[7, 8, 9])];
    let requests = [
        call(0.0, 10.0, &[1, 2]),
        sub_agent(16.0, Some(5.0), &[call(0.0, 5.0, &[7, 6])]),
        sub_agent(31.0, Some(20.0), &slow),
        joining,
        call(45.0, 1.0, &[1, 4]),
    ];
    weka("local", &requests)
}

#[test]
fn sub_agents_run_side_by_side_and_their_parent_waits_for_them() {
    let corpus = read(fanned_out());
    let expected = [
        (25, 0, vec![], 0.0),
        (25, 0, vec![0], 1.0),
        (25, 10, vec![0], 1.0),
        (35, 20, vec![2], 2.0),
        (35, 20, vec![1, 3], 9.0),
        (25, 10, vec![4], 3.0),
    ];
    assert_eq!(graph(&corpus, 0), expected);
    let stats = describe(&corpus, 1);
    let sessions = stats.session_stats.unwrap();
    assert_eq!((stats.samples, stats.sessions, sessions.sub_agents, sessions.rewrites), (6, 1, 2, 1));
    assert_eq!((sessions.fan_out.max, sessions.pause_s.unwrap().sum), (2.0, 16.0));
}

#[test]
fn a_sub_agent_may_be_stamped_at_its_start_be_nested_and_outlast_its_parents_next_call() {
    for zero in [0.0, 12.0] {
        let nested = sub_agent(zero + 4.0, None, &[call(0.0, 2.0, &[9])]);
        let inner = [call(zero, 3.0, &[5]), nested, call(zero + 8.0, 22.0, &[5, 6])];
        let requests = [
            call(0.0, 10.0, &[1]),
            sub_agent(12.0, Some(30.0), &inner),
            call(25.0, 5.0, &[1, 2]),
            call(50.0, 1.0, &[1, 2, 3]),
        ];
        let waits: Vec<_> = graph(&read(weka("local", &requests)), 0).into_iter().map(|it| (it.2, it.3)).collect();
        assert_eq!(waits[1..], [(vec![0], 2.0), (vec![1], 1.0), (vec![2], 2.0), (vec![0], 15.0), (vec![3, 4], 8.0)]);
    }
}

#[test]
fn hashes_are_local_to_a_session_unless_it_says_otherwise() {
    for (scope, reusable) in [("local", 0), ("global", 20)] {
        assert_eq!(read(weka(scope, &[call(0.0, 1.0, &[1, 2])]).repeat(2)).turns(1)[0].reusable_tokens, reusable);
    }
    assert_refused(weka("cluster", &[call(0.0, 1.0, &[1])]), ReadOptions::default(), "not local or global");
    assert_refused(weka("local", &[call(-1.0, 1.0, &[1])]), ReadOptions::default(), "negative or too long");
}

#[test]
fn a_folder_is_its_data_files_in_order_and_names_the_one_at_fault() {
    let folder = tempfile::tempdir().unwrap();
    let put = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
    let load = || {
        let reading = ReadOptions { place: folder.path().to_str().unwrap().into(), ..ReadOptions::default() };
        RawCorpus::load(&reading).and_then(|raw| raw.measure(&ApproxTokenCounter, usize::MAX)).map_err(|it| it.problem)
    };
    put("LICENSE", "Apache");
    assert!(load().err().unwrap().contains("folder without"));
    put("b.json", &fanned_out());
    put("a.json", &weka("local", &[call(0.0, 1.0, &[1])]));
    let corpus = load().unwrap();
    assert_eq!([0, 1].map(|row| corpus.turns(row).len()), [1, 6]);
    put("a.json", &weka("local", &[call(0.0, 1.0, &[2])]));
    assert_ne!(load().unwrap().origin().sha256, corpus.origin().sha256);
    put("c.json", r#"{"requests": [{"t": 0}]}"#);
    assert!(load().err().unwrap().starts_with("line 1 of c.json: its call at t = 0 lacks"));
    put("c.csv", "prompt\nHi\n");
    assert!(load().err().unwrap().contains("several formats"));
}

#[test]
fn a_scale_keeps_what_calls_share() {
    let selection = Selection { scale: "4".parse().ok(), ..Selection::default() };
    let scaled = read_as(fanned_out(), ReadOptions { selection, ..ReadOptions::default() }).unwrap();
    let times_four = |(prompt, reusable, after, pause)| (4 * prompt, 4 * reusable, after, pause);
    assert_eq!(graph(&scaled, 0), Vec::from_iter(graph(&read(fanned_out()), 0).into_iter().map(times_four)));
}

fn conversation(id: &str) -> Vec<Value> {
    let tools = json!([{ "type": "function", "function": { "name": "ls" } }]);
    let call = |id| json!({ "id": id, "type": "function", "function": { "name": "ls", "arguments": "{}" } });
    let results = ["x", "y"].map(|id| json!({ "tool_call_id": id, "content": words("r", 30) }));
    let mut lines = vec![
        json!({ "role": "user", "content": "List it", "system": words("s", 40), "tools": tools }),
        json!({ "role": "assistant", "reasoning_content": words("t", 50), "tool_calls": [call("x"), call("y")] }),
        json!({ "role": "tool", "tool_results": results, "delay_seconds": 1.5 }),
        json!({ "role": "assistant", "content": "Done" }),
    ];
    for (line, turn) in lines.iter_mut().zip(1..) {
        (line["conversation_id"], line["turn"]) = (id.into(), turn.into());
    }
    lines
}

#[test]
fn mlperfs_lines_are_the_messages_of_conversations() {
    let corpus = read(lines([conversation("a"), conversation("b")].concat()));
    let (row, turns, stats) = (&contents(&corpus)[0], corpus.turns(0), describe(&corpus, 16));
    let Input::Messages(prompt) = row.prompt(1) else { panic!() };
    assert_eq!(Vec::from_iter(prompt.iter().map(|it| &it["role"])), ["system", "user", "assistant", "tool", "tool"]);
    assert_eq!((&prompt[4]["tool_call_id"], &row.fields["tools"][0]["function"]["name"]), (&json!("y"), &json!("ls")));
    assert_eq!((stats.samples, stats.sessions, turns[1].think), (4, 2, Some(Nanos::from_millis(1500))));
    // Reasoning is output, and a cache can't supply it to the next prompt.
    assert!(turns[0].reply_tokens > Some(50) && turns[1].reusable_tokens == turns[0].prompt_tokens);
    assert!(stats.origin.unused.is_empty() && !corpus.rows()[0].is_constrained);
    let apart = [conversation("a"), conversation("b"), conversation("a")].concat();
    assert_refused(lines(apart), ReadOptions::default(), "line 9: is out of order");
}

#[test]
fn a_shape_has_the_structure_and_the_stats_of_its_source() {
    for source in [fanned_out(), lines(conversation("a")), super::agent_logs::with_sub_agents()] {
        let shape = export(&source, Export { privacy: Privacy::ShapeOnly, ..ALL }).1;
        assert_eq!(shape.matches('"').count(), 2 * shape.matches("\":").count(), "every quoted word is a key");
        let [before, after] = [&source, &shape].map(|file| json!(describe(&read(file), 16)));
        for key in ["samples", "sessions", "session_stats", "prompt_tokens", "output_tokens", "prefix_cache"] {
            assert_eq!(before[key], after[key], "{key} of {source}");
        }
        assert_eq!(graph(&read(&shape), 0), graph(&read(&source), 0));
        assert_eq!(contents(&read(export(&source, ALL).1)), contents(&read(&source)));
    }
}

#[test]
fn a_sample_is_of_whole_sessions() {
    let (exported, sample) = export(&fanned_out().repeat(10), Export { size: 3.try_into().ok(), ..ALL });
    assert_eq!(
        [exported.source_sessions, exported.sessions, exported.source_samples, exported.samples],
        [10, 3, 60, 18]
    );
    assert_eq!(graph(&read(sample), 2), graph(&read(fanned_out()), 0));
}

#[test]
fn a_call_may_refer_only_to_what_went_before() {
    for (second, words) in [
        (json!({ "prompt_tokens": 5, "after": [1] }), "must name earlier calls"),
        (json!({ "prompt_tokens": 5, "after": [] }), "from 1 to 256"),
        (json!({ "prompt_tokens": 5, "base": { "turn": 0, "keep": 13 } }), "keeps 13 tokens of a base that has 12"),
        (json!({ "prompt_tokens": 0, "base": { "turn": 0, "keep": 0 } }), "its prompt must have"),
    ] {
        let row = json!({ "model_calls": [{ "prompt_tokens": 10, "output_tokens": 2 }, second] });
        assert_refused(row.to_string(), ReadOptions::default(), words);
    }
}

#[test]
fn the_working_set_of_equal_sessions_is_their_sum_less_what_they_share() {
    let calls = json!([{ "prompt_tokens": 90, "output_tokens": 10 }, { "prompt_tokens": 190, "output_tokens": 10 }]);
    let row = json!({ "model_calls": calls, "block_tokens": 50, "blocks": [1] });
    let working_set = describe(&read(lines(vec![row; 4])), 16).session_stats.unwrap().working_set;
    // A session holds 100 or 300 tokens, of which 50 are shared.
    let of_16 = &working_set.concurrent[1];
    assert_eq!((of_16.sessions, of_16.mean_tokens, of_16.p95_tokens), (16, 16 * 150 + 50, 16 * 150 + 50 + 658));
}

#[test]
fn a_long_trace_has_a_rate_for_each_whole_hour() {
    let times = (0..36).map(|at| at * 100).chain((0..=50).map(|at| 3600 + at * 200));
    let stats = describe(&read(lines(times.map(|time| json!({ "time_s": time, "prompt_tokens": 5 })))), 16);
    let hours: Vec<_> = stats.arrivals.unwrap().by_hour.iter().map(|hour| (hour.start_s, hour.rate_per_s)).collect();
    assert_eq!(hours, [(0, 0.01), (3600, 0.005), (7200, 0.005)]);
}

#[test]
fn the_agent_preset_has_the_shape_of_the_public_traces_and_never_changes() {
    let reading = ReadOptions { place: AGENT_PRESET.into(), ..ReadOptions::default() };
    let corpus = RawCorpus::load(&reading).unwrap().measure(&ApproxTokenCounter, usize::MAX).unwrap();
    let stats = describe(&corpus, 16);
    assert!((100_000.0..125_000.0).contains(&stats.prompt_tokens.p50) && stats.prompt_tokens.max <= 250_000);
    assert!((0.95..0.99).contains(&stats.prefix_cache.unwrap().share));
    assert_eq!(stats.origin.sha256, "87a5b1e68608b3047c9b8d333cd3a0b676e123aaf80d015a2a5ff2b0b6fa262e");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

    /// With the recorded times of the model, dependencies and pauses give back the recorded starts.
    #[test]
    fn a_replay_at_the_recorded_speed_is_the_trace(
        spans in prop::collection::vec((0u32..40, 1u32..8, 0usize..4, prop::collection::vec(0u64..3, 1..5)), 1..20),
    ) {
        let mut spans = spans;
        spans.sort_by_key(|span| (span.0, span.2));
        let of_agent = |agent: usize| {
            let own = spans.iter().filter(|span| span.2 == agent);
            Vec::from_iter(own.map(|(start, length, _, ids)| call(f64::from(20 + 10 * start), f64::from(10 * length), ids)))
        };
        let sub_agents = (1..4).map(|agent| sub_agent(0.0, None, &of_agent(agent)));
        let requests: Vec<_> = [call(0.0, 10.0, &[9])].into_iter().chain(of_agent(0)).chain(sub_agents).collect();
        let (calls, mut ends) = (graph(&read(weka("local", &requests)), 0), vec![10.0]);
        for (at, ((_, reusable, after, pause), (start, length, _, ids))) in calls[1..].iter().zip(&spans).enumerate() {
            let sent = after.iter().map(|earlier| ends[*earlier as usize]).fold(0.0, f64::max) + pause;
            prop_assert_eq!(sent, f64::from(20 + 10 * start));
            ends.push(sent + f64::from(10 * length));
            let common = |other: &(_, _, _, Vec<u64>)| other.3.iter().zip(ids).take_while(|(a, b)| a == b).count();
            prop_assert_eq!(*reusable as usize, 10 * spans[..at].iter().map(common).max().unwrap_or(0));
        }
    }

    #[test]
    fn a_damaged_trace_is_read_or_refused_with_a_reason(source in 0usize..4, at in 0.0..1.0, put in "[]\\[{}\",:0-9e-]{0,3}|9{12}") {
        let sources = [fanned_out(), lines(conversation("a")), export(&fanned_out(), ALL).1, super::agent_logs::with_sub_agents()];
        let mut text = sources[source].clone();
        let at = (at * text.len() as f64) as usize;
        text.replace_range(at..=at, &put);
        let read = read_as(text, ReadOptions::default());
        prop_assert!(read.map_or_else(|problem| !problem.is_empty(), |corpus| describe(&corpus, 16).samples > 0));
    }
}
