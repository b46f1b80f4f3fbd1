//! Free text: an engine's log, the command that started it, a hook's values, a model's config and a model's answer.

#![no_main]

#[path = "../../crates/host/src/process/hook_output.rs"]
mod hook_output;
#[allow(dead_code)]
#[path = "../../crates/host/src/system/image.rs"]
mod image;

use std::path::Path;

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use tailmark_analysis::eval::{Grader, lm_eval};
use tailmark_analysis::result::eval::Scoring;
use tailmark_core::ModelMemory;
use tailmark_core::eval::EvalResponse;
use tailmark_fuzz::{Rng, assert_inert, mutate, within_memory, write};
use tailmark_host::Shell;
use tailmark_host::process::{log_tail, scrub};
use tailmark_host::system::{PrecisionOverride, read_model_memory};
use tailmark_host::telemetry::kv_pool_in_log;
use tailmark_util::redact;
use tailmark_util::shell::{flat_words, is_variable_name, quote, words};

const SECRET: &str = "hunter2hunter2";

fuzz_mutator! { |data: &mut [u8], size: usize, max_size: usize, seed: u32| { mutate(data, size, max_size, seed) } }

fuzz_target!(|input: &[u8]| {
    let (path, text) = (write("log", input), String::from_utf8_lossy(input));
    within_memory(input, || {
        hook_values(&path);
        model_config(&path);
        log(&path, input);
        command(&text);
    });
    answer(&text);
});

fn log(path: &Path, input: &[u8]) {
    let pool = kv_pool_in_log(path, None).unwrap();
    assert_ne!(pool, Some(0));
    assert_eq!(kv_pool_in_log(&write("twice", [input, b"\n", input].concat()), None).unwrap(), pool);

    let (before, after) = input.split_at(Rng::of(input).below(input.len() + 1));
    let (path, secrets) = (write("secret", [before, SECRET.as_bytes(), after].concat()), [SECRET.to_string()]);
    for line in log_tail(&path, 5, &secrets) {
        assert_inert(&line);
        assert!(!line.contains(SECRET) && line.chars().count() <= 301, "{line}");
    }
    scrub(&path, &secrets).unwrap();
    assert!(!String::from_utf8_lossy(&std::fs::read(path).unwrap()).contains(SECRET));
}

fn command(text: &str) {
    let parts = words(text);
    assert!(parts.windows(2).all(|pair| pair[0].span.end <= pair[1].span.start));
    assert!(parts.iter().all(|word| text.get(word.span.clone()).is_some()));
    assert_eq!(words(&quote(text)).into_iter().map(|word| word.text).collect::<Vec<_>>(), [text]);

    let flat = flat_words(text);
    assert!(image::named_in(&flat).is_none_or(|name| flat.iter().any(|word| word.ends_with(name))));
    assert!(image::identify(text, None).digest.is_none_or(|digest| digest.len() == 71));

    // Nothing after a key can bring it back.
    let redacted = redact::command(&format!("serve --api-key {SECRET} {text}"));
    assert!(text.contains(SECRET) || !redacted.text.contains(SECRET), "{}", redacted.text);
}

fn hook_values(path: &Path) {
    let (values, problem) = hook_output::read(path);
    assert!(values.iter().all(|(key, value)| is_variable_name(key) && !value.contains(['\0', '\n'])));
    problem.iter().for_each(|problem| assert_inert(problem));
}

fn model_config(path: &Path) {
    let Ok(footprint) = read_model_memory(path, PrecisionOverride::default()) else { return };
    let ModelMemory { shared_bytes, expert_bytes, kv_bytes_per_token, active_share, .. } = footprint;
    let is_size = |bytes: &f64| bytes.is_finite() && *bytes >= 0.0;
    assert!(
        [shared_bytes, expert_bytes, kv_bytes_per_token].iter().all(is_size) && active_share <= 1.0,
        "{footprint:?}"
    );
}

/// The first line is what is expected, and the rest the reply.
fn answer(text: &str) {
    let (expected, answer) = text.split_once('\n').unwrap_or(("1", text));
    let reply = EvalResponse { answer: answer.into(), cut_off: text.ends_with(' '), ..EvalResponse::default() };
    let choices = [expected.to_string(), "Paris".into(), "12".into()];
    for scoring in [Scoring::Exact, Scoring::Contains, Scoring::Numeric, Scoring::Choice] {
        let grader = Grader::new(scoring, &[expected.into()], &choices)
            .or_else(|_| Grader::new(scoring, &[if scoring == Scoring::Choice { "A" } else { "1" }.into()], &choices));
        let graded = grader.unwrap().grade(0, &reply);
        assert_eq!(graded.found.is_some(), graded.rule.is_some());
        graded.found.iter().for_each(|found| assert_inert(found));
    }
    let is_right = lm_eval::strict(answer, expected) | lm_eval::flexible(answer, expected);
    assert!(!is_right || !answer.is_empty());
}
