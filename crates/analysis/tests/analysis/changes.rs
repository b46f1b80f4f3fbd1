use tailmark_analysis::result::{Comparison, SettingsVisibility};
use tailmark_analysis::{CompareOptions, RunSet, compare, workload_differences};
use tailmark_core::Engine;

use super::run_sets::*;
use super::*;

type Settings<'a> = &'a [(&'a str, &'a str)];

fn between(engine: Engine, before: (&str, Settings), after: (&str, Settings)) -> Comparison {
    let run_set = |(model, settings): (&str, Settings)| {
        let mut plan = Plan::default();
        plan.target.model = model.into();
        RunSet::of("side", &result(plan, engine, settings, runs(&[(P95, &around(100.0))])))
    };
    compare(&run_set(before), &run_set(after), &CompareOptions::default())
}

fn named(comparison: &Comparison) -> Vec<(&str, usize)> {
    comparison.changes.iter().map(|change| (change.setting.as_str(), change.follows.len())).collect()
}

fn vllm<'a>(memory: &'a str, blocks: &'a str, caching: &'a str) -> [(&'a str, &'a str); 4] {
    [
        ("cache_config.gpu_memory_utilization", memory),
        ("cache_config.num_gpu_blocks", blocks),
        ("cache_config.kv_cache_size_tokens", blocks),
        ("cache_config.enable_prefix_caching", caching),
    ]
}

#[test]
fn a_setting_and_what_follows_from_it_are_one_change() {
    let base = vllm("0.9", "5120", "True");
    let one = between(Engine::Vllm, ("m", &base), ("m", &vllm("0.86", "4800", "True")));
    assert_eq!(
        (named(&one), one.settings_visible),
        (vec![("cache_config.gpu_memory_utilization", 2)], SettingsVisibility::Some)
    );
    assert!(!warns(&one.warnings, WarningCode::SeveralChanges));
    assert_eq!(
        between(Engine::Vllm, ("m", &base), ("m", &vllm("0.9", "4800", "True"))).changes.len(),
        1,
        "only the pool"
    );
    let slots = between(
        Engine::LlamaCpp,
        ("m", &[("slots", "8"), ("n_ctx", "2048")]),
        ("m", &[("slots", "4"), ("n_ctx", "4096")]),
    );
    assert_eq!(named(&slots), [("slots", 1)]);
}

#[test]
fn two_settings_warn() {
    let two = between(Engine::Vllm, ("m", &vllm("0.9", "5120", "True")), ("m", &vllm("0.86", "4800", "False")));
    assert!(two.changes.len() == 2 && warns(&two.warnings, WarningCode::SeveralChanges));
}

#[test]
fn another_model_is_one_change_with_a_word_on_tokenizers() {
    let models = between(Engine::Vllm, ("a", &vllm("0.9", "5120", "True")), ("b", &vllm("0.9", "900", "True")));
    assert!(named(&models) == [("model", 2)] && warns(&models.warnings, WarningCode::DifferentModels));
}

#[test]
fn settings_that_a_run_set_hides_are_not_visible_and_no_change() {
    let hidden = between(Engine::Vllm, ("m", &vllm("0.9", "5120", "True")), ("m", &[]));
    assert_eq!((hidden.changes.len(), hidden.settings_visible), (0, SettingsVisibility::None));
}

#[test]
fn a_workload_is_what_is_asked_of_the_server() {
    let differences = |plan: Plan| workload_differences(&Plan::default(), &plan);
    assert_eq!(
        differences(Plan { prompt_tokens: "512".parse().unwrap(), ..Plan::default() }),
        ["prompt tokens: 256, against 512"]
    );
    assert!(differences(Plan { seed: 9, length: RunLength::Requests(5), ..Plan::default() }).is_empty());
}

#[test]
fn what_differs_with_every_start_of_sglang_is_no_change() {
    let start = |seconds, command, chunk| {
        [("startup_time.load_weight", seconds), ("launch_command", command), ("chunked_prefill_size", chunk)]
    };
    let (before, after) = (start("3.1", "serve --port 1", "512"), start("2.9", "serve --port 2", "2048"));
    assert_eq!(named(&between(Engine::Sglang, ("m", &before), ("m", &after))), [("chunked_prefill_size", 0)]);
}
