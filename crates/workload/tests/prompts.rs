//! Prompts against a tiny tokenizer, and the model hub against a mock.

use std::collections::HashSet;
use std::fs;
use std::time::Duration;

use serde_json::{Value, json};
use tailmark_core::{Api, Plan, PromptBody, RequestSource, RequestStream};
use tailmark_mock::Mock;
use tailmark_workload::{Hub, Preset, PromptGenerator, SyntheticRequests, Tokenizer};

/// It knows none of the common English words.
fn tiny_tokenizer() -> Value {
    let words = (0..100).map(|id| (format!("w{id}"), json!(id))).chain([("<unk>".into(), json!(100))]);
    json!({
        "version": "1.0", "added_tokens": [], "pre_tokenizer": { "type": "WhitespaceSplit" },
        "truncation": { "max_length": 16, "strategy": "LongestFirst", "stride": 0 },
        "model": { "type": "WordLevel", "unk_token": "<unk>", "vocab": words.collect::<serde_json::Map<_, _>>() },
    })
}

fn hub_at(endpoint: String, cache: &tempfile::TempDir) -> Hub {
    let (shared_cache, own_cache) = (cache.path().join("shared"), cache.path().join("own"));
    Hub { endpoint, token: None, offline: false, shared_cache, own_cache, time_limit: Duration::from_secs(30) }
}

fn texts(writer: &PromptGenerator, plan: &Plan, sequence: RequestStream, salt: u64) -> Vec<String> {
    let source = SyntheticRequests { plan, writer, seed: 0, salt };
    (0..50)
        .map(|id| match source.render(&source.request(sequence, id, 0).unwrap(), &[]).unwrap().wording {
            PromptBody::Text(text) => text,
            PromptBody::Messages(_) => panic!("a first turn is plain text"),
        })
        .collect()
}

#[test]
fn prompts_have_their_exact_length_with_the_chat_template() {
    let folder = tempfile::tempdir().unwrap();
    let template = "{{ bos_token }} {% for m in messages %}w1 {{ m.content.strip() }} w2 {% endfor %}w3";
    fs::write(folder.path().join("tokenizer.json"), tiny_tokenizer().to_string()).unwrap();
    fs::write(
        folder.path().join("tokenizer_config.json"),
        json!({ "chat_template": template, "bos_token": "w0" }).to_string(),
    )
    .unwrap();
    let open = || Tokenizer::open(folder.path().to_str().unwrap(), &hub_at(String::new(), &folder)).unwrap();
    let (writer, counter) = (PromptGenerator::new(Some(open()), Api::Chat), open());
    for (asked, expected) in [("1024", 1024), ("5", 5), ("1", 5)] {
        let plan = Plan { prompt_tokens: asked.parse().unwrap(), ..Plan::default() };
        assert!(
            texts(&writer, &plan, RequestStream::Main, 0)
                .iter()
                .all(|text| counter.count_prompt(text, Api::Chat) == Some(expected))
        );
    }
    // The template puts two tokens before the message, so a prefix of 64 has 62 words.
    let prefixes = Some(tailmark_core::Prefixes { count: 1.try_into().unwrap(), tokens: 64.try_into().unwrap() });
    let all = texts(&writer, &Plan { prefixes, ..Plan::default() }, RequestStream::Main, 0);
    let is_shared = |words| all.iter().all(|text| text.split(' ').take(words).eq(all[0].split(' ').take(words)));
    assert_eq!([62, 63].map(is_shared), [true, false]);
}

#[test]
fn no_two_prompts_share_a_beginning_across_lanes_and_salts() {
    let (writer, plan) = (PromptGenerator::new(None, Api::Chat), Plan::default());
    let all = [(RequestStream::Warmup, 0), (RequestStream::Main, 0), (RequestStream::Main, 1)]
        .map(|(sequence, salt)| texts(&writer, &plan, sequence, salt));
    let beginnings: HashSet<Vec<_>> = all.iter().flatten().map(|text| text.split(' ').take(4).collect()).collect();
    assert_eq!(beginnings.len(), 150);
    assert_eq!(texts(&writer, &plan, RequestStream::Main, 1), all[2]);
}

#[test]
fn the_hub_is_asked_once_and_only_for_owner_and_name() {
    let mock = Mock::raw(|request, out| match request.path.as_str() {
        "/org/tiny/resolve/main/tokenizer.json" => out.json(200, &tiny_tokenizer()),
        _ => out.json(404, &json!({})),
    });
    let cache = tempfile::tempdir().unwrap();
    let hub = hub_at(mock.url(), &cache);
    for name in ["gpt-4o", "/models/llama", "a/b/c", "../x", "org/a b", "org/llama:8b"] {
        assert!(Tokenizer::from_hub(name, &hub).is_err());
    }
    assert!(mock.requests().is_empty());
    assert_eq!(Tokenizer::from_hub("org/tiny", &hub).unwrap().count("w1 w2"), Some(2));
    let asked = mock.requests().len();
    assert!(Tokenizer::from_hub("org/tiny", &hub).is_ok() && mock.requests().len() == asked);
    assert!(Tokenizer::from_hub("org/absent", &hub).is_err_and(|error| error.to_string().contains("404")));
}

/// Stored results are compared with later ones on the strength of this.
#[test]
fn a_seed_gives_the_same_plan_in_every_release() {
    let shape = tailmark_core::LoadModel::Open {
        rate: "10".parse().unwrap(),
        arrivals: "gamma:0.5".parse().unwrap(),
        cap: None,
    };
    let mix = "1:100..900/exponential:200,1:normal:1000:200/lognormal:300:150".parse().ok();
    let (plan, writer) = (Plan { shape, mix, ..Plan::default() }, PromptGenerator::new(None, Api::Chat));
    let source = SyntheticRequests { plan: &plan, writer: &writer, seed: 7, salt: 1 };
    let drawn = (0..4)
        .map(|id| source.request(RequestStream::Main, id, 0).unwrap())
        .map(|it| (it.class, it.prompt_tokens, it.output_tokens, it.gap.0));
    assert_eq!(
        drawn.collect::<Vec<_>>(),
        [
            (Some(0), 237, 160, 25_651_836),
            (Some(0), 816, 98, 892_262),
            (Some(1), 881, 166, 12_596_645),
            (Some(1), 1046, 310, 4_955_855)
        ]
    );
}

#[test]
fn prompts_share_their_prefix_and_no_more() {
    let prefixes = Some(tailmark_core::Prefixes { count: 3.try_into().unwrap(), tokens: 100.try_into().unwrap() });
    let all =
        texts(&PromptGenerator::new(None, Api::Chat), &Plan { prefixes, ..Plan::default() }, RequestStream::Main, 0);
    let beginnings =
        |words| all.iter().map(|text| text.split(' ').take(words).collect()).collect::<HashSet<Vec<_>>>().len();
    assert_eq!([beginnings(100), beginnings(104)], [3, 50]);
}

#[test]
fn every_preset_fits_a_context_of_8192_and_keeps_its_draws() {
    let writer = PromptGenerator::new(None, Api::Chat);
    let sums = ["chat", "rag", "code", "summarize", "agent", "mixed", "stress"].map(|name| {
        let plan = format!("{name}@1").parse::<Preset>().unwrap().plan();
        let (prompt, output) = plan.max_tokens();
        assert!(prompt + output <= 8192, "{name}");
        let source = SyntheticRequests { plan: &plan, writer: &writer, seed: 0, salt: 0 };
        let requests = (0..100).flat_map(|session| (0..8).map(move |turn| (session, turn)));
        let requests = requests.filter_map(|(session, turn)| source.request(RequestStream::Main, session, turn));
        requests.map(|it| u64::from(it.prompt_tokens + it.output_tokens) + it.think.0).sum::<u64>()
    });
    assert_eq!(sums, [357_304_803_753, 401_082, 165_290, 616_823, 294_186_287_210, 125_900, 51_200]);
    assert!("chat@2".parse::<Preset>().is_err());
}
