//! Prompts against a tiny tokenizer, and the model hub against a mock.

use std::collections::HashSet;
use std::fs;
use std::time::Duration;

use serde_json::{Value, json};
use tailmark_mock::Mock;
use tailmark_record::{Api, Lane, Plan, Source};
use tailmark_workload::{Hub, Synthetic, Tokenizer, Writer};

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

fn texts(writer: &Writer, plan: &Plan, lane: Lane, salt: u64) -> Vec<String> {
    let source = Synthetic { plan, writer, seed: 0, salt };
    (0..50).map(|id| source.render(&source.request(lane, id)).text).collect()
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
    let (writer, counter) = (Writer::new(Some(open()), Api::Chat), open());
    for (asked, expected) in [("1024", 1024), ("5", 5), ("1", 5)] {
        let plan = Plan { prompt_tokens: asked.parse().unwrap(), ..Plan::default() };
        assert!(
            texts(&writer, &plan, Lane::Main, 0)
                .iter()
                .all(|text| counter.count_prompt(text, Api::Chat) == Some(expected))
        );
    }
}

#[test]
fn no_two_prompts_share_a_beginning_across_lanes_and_salts() {
    let (writer, plan) = (Writer::new(None, Api::Chat), Plan::default());
    let all =
        [(Lane::Warmup, 0), (Lane::Main, 0), (Lane::Main, 1)].map(|(lane, salt)| texts(&writer, &plan, lane, salt));
    let beginnings: HashSet<Vec<_>> = all.iter().flatten().map(|text| text.split(' ').take(4).collect()).collect();
    assert_eq!(beginnings.len(), 150);
    assert_eq!(texts(&writer, &plan, Lane::Main, 1), all[2]);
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
