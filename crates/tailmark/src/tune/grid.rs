//! The keys of `--grid`, and the GPUs that each setting takes.

use std::collections::BTreeMap;

use tailmark_analysis::result::tune::TuneKey;
use tailmark_util::shell::placeholders::PORT;
use tailmark_util::shell::{flat_words, is_variable_name};
use tailmark_util::text::{grouped, printable};
use tailmark_util::{ParseResult, ensure};

use crate::error::{Error, refuse_if};
use crate::spec::Value;

const MAX_SETTINGS: usize = 1000;
/// Flags of vLLM, SGLang, TensorRT-LLM and TGI whose values multiply the GPUs, each under all its names.
const GPU_FLAGS: [&[&str]; 3] = [
    &["--tensor-parallel-size", "-tp", "--tp-size", "--tp", "--num-shard"],
    &["--pipeline-parallel-size", "-pp", "--pp-size"],
    &["--data-parallel-size", "-dp", "--dp-size", "--dp"],
];
/// With it, SGLang's data parallelism shares the GPUs of its tensor parallelism.
const SHARED_GPUS_FLAG: &str = "--enable-dp-attention";
/// Keys that multiply the GPUs unless they fill a flag above.
const GPU_KEYS: [&str; 5] = ["tp", "pp", "dp", "gpus", "replicas"];
/// A flag or variable with one of these in its name may change the GPUs, in a way that can't be counted.
const GPU_SIGNS: [&str; 5] = ["tensor-par", "pipeline-par", "data-par", "visible-devices", "gpus"];

impl Value for TuneKey {
    fn text(&self) -> String {
        format!("{}={}", self.key, self.values.join(","))
    }
}

pub(super) fn parse_key(text: &str) -> ParseResult<TuneKey> {
    let (key, list) = text.split_once('=').ok_or("expected KEY=A,B with today's value first, as in seqs=256,64,128")?;
    let key = key.trim().replace('-', "_");
    let is_name = !key.is_empty() && is_variable_name(&key) && key != PORT;
    ensure!(is_name, "'{}' can't be a key; take letters, digits and _, and not port", printable(&key, 40));
    let mut values: Vec<String> = Vec::new();
    for value in split(list) {
        ensure!(!values.iter().any(|known| known == value), "{key} has a value twice");
        ensure!(values.len() < MAX_SETTINGS, "{key} has over {MAX_SETTINGS} values");
        values.push(value.into());
    }
    Ok(TuneKey { key, values })
}

/// At each comma outside brackets and double quotes, so that a value may be JSON.
fn split(list: &str) -> impl Iterator<Item = &str> {
    let (mut depth, mut is_quoted) = (0usize, false);
    let parts = list.split(move |c| {
        match c {
            '"' => is_quoted = !is_quoted,
            '{' | '[' if !is_quoted => depth += 1,
            '}' | ']' if !is_quoted => depth = depth.saturating_sub(1),
            _ => {}
        }
        c == ',' && depth == 0 && !is_quoted
    });
    parts.map(str::trim)
}

pub(super) fn require_sound(grid: &[TuneKey]) -> Result<(), Error> {
    if let Some((_, twice)) = grid.iter().enumerate().find(|(at, own)| grid[..*at].iter().any(|it| it.key == own.key)) {
        return Err(Error::usage(format!("--grid names {} twice; list its values once, with commas", twice.key)));
    }
    let count = grid.iter().fold(1usize, |count, key| count.saturating_mul(key.values.len()));
    refuse_if!(count < 2, "--grid spans one setting; give a key today's value and then others, as in seqs=256,64,128");
    let [shown, max] = [count, MAX_SETTINGS].map(|count| grouped(count as u64));
    refuse_if!(count > MAX_SETTINGS, "--grid spans {shown} settings, and the limit is {max}; list fewer values");
    Ok(())
}

/// The GPUs of each setting, from its values and its command. `named` are the keys that the user said multiply `given`.
pub(super) fn gpus(
    settings: &[(BTreeMap<String, String>, String)],
    named: &[String],
    given: Option<u32>,
) -> Result<Vec<u32>, Error> {
    let by_keys = |keys: &[String], bases: &[u32]| {
        let factor = |set: &BTreeMap<String, String>, key: &String| {
            let number = set.get(key).and_then(|value| value.parse::<u32>().ok()).filter(|number| *number > 0);
            number.ok_or_else(|| {
                let key = printable(key, 40);
                Error::usage(format!(
                    "{key} counts GPUs, so it must be a key of --grid with whole numbers; see --gpu-keys"
                ))
            })
        };
        let product = |((set, _), base): (&(_, String), &u32)| {
            keys.iter().try_fold(given.unwrap_or(*base), |gpus, key| Ok(gpus.saturating_mul(factor(set, key)?)))
        };
        settings.iter().zip(bases).map(product).collect::<Result<Vec<_>, Error>>()
    };
    if !named.is_empty() {
        return by_keys(if named == ["none"] { &[] } else { named }, &vec![1; settings.len()]);
    }
    let by_flags: Vec<_> = settings.iter().map(|(_, command)| gpus_of_command(command)).collect();
    let is_varied = by_flags.iter().any(|gpus| *gpus != by_flags[0]);
    refuse_if!(
        is_varied && given.is_some(),
        "the grid changes the number of GPUs, so leave --gpus out, or give --gpu-keys too"
    );
    // A key that fills one of the flags has been counted. One with a single value may be such a key too.
    let today = &settings[0].0;
    let is_uncounted = |key: &&String| {
        let differs_only_there =
            |set: &BTreeMap<String, String>| set.iter().all(|(own, value)| (own == *key) != (today[own] == *value));
        let mut others = settings.iter().zip(&by_flags).filter(|((set, _), _)| differs_only_there(set)).peekable();
        (others.peek().is_some() || by_flags[0] == 1) && others.all(|(_, gpus)| *gpus == by_flags[0])
    };
    let keys = today.keys().filter(|key| GPU_KEYS.contains(&key.to_lowercase().as_str())).filter(is_uncounted);
    let gpus = by_keys(&keys.cloned().collect::<Vec<_>>(), &by_flags)?;
    let signs = |command: &str| {
        let is_sign = |pair: &&[String]| GPU_SIGNS.iter().any(|sign| pair[0].to_lowercase().contains(sign));
        flag_words(command).windows(2).filter(is_sign).map(<[String]>::to_vec).collect::<Vec<_>>()
    };
    let (is_level, first) = (gpus.iter().all(|own| *own == gpus[0]), signs(&settings[0].1));
    let is_shared = settings[0].1.contains(SHARED_GPUS_FLAG);
    let advice = "name the keys that multiply them in --gpu-keys, or give --gpu-keys none";
    refuse_if!(
        is_level && !is_shared && settings.iter().any(|it| signs(&it.1) != first),
        "the grid seems to change the GPUs; {advice}"
    );
    Ok(gpus)
}

/// With each `=` between a name and its value as a break, and `_` as `-`.
fn flag_words(command: &str) -> Vec<String> {
    flat_words(command).iter().flat_map(|word| word.splitn(2, '=')).map(|word| word.replace('_', "-")).collect()
}

fn gpus_of_command(command: &str) -> u32 {
    let words = flag_words(command);
    let value =
        |names: &&[&str]| words.windows(2).rfind(|pair| names.contains(&pair[0].as_str()))?[1].parse::<u32>().ok();
    let counted = if words.iter().any(|word| word == SHARED_GPUS_FLAG) { &GPU_FLAGS[..2] } else { &GPU_FLAGS };
    counted.iter().filter_map(value).fold(1u32, u32::saturating_mul).max(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_may_be_empty_or_json() {
        let key = parse_key(r#"spec-config=, {"method": "a,b", "n": [1,2]},--x=1"#).unwrap();
        assert_eq!(
            (key.key.as_str(), key.values),
            ("spec_config", ["", r#"{"method": "a,b", "n": [1,2]}"#, "--x=1"].map(String::from).into())
        );
        assert!(["port=1,2", "a=1,1", "=1,2", "a"].iter().all(|text| parse_key(text).is_err()));
    }

    #[test]
    fn gpus_follow_from_flags_or_from_keys() {
        let of = |key: &str, command: &str, named: &[&str], given| {
            let setting = |value: &str| ([(key.into(), value.into())].into(), command.replace("{}", value));
            gpus(&["1", "2"].map(setting), &named.iter().map(|it| it.to_string()).collect::<Vec<_>>(), given).ok()
        };
        assert_eq!(of("n", "vllm serve m --tensor_parallel_size={} -pp 2", &[], None), Some(vec![2, 4]));
        assert_eq!(of("n", "ssh h 'sglang --tp 4 --dp {} --enable-dp-attention'", &[], None), Some(vec![4, 4]));
        assert_eq!(of("tp", "TP={} ./serve", &[], Some(2)), Some(vec![2, 4]));
        assert_eq!(of("tp", "TP={} ./serve", &["none"], None), Some(vec![1, 1]));
        assert_eq!(
            [of("n", "serve --tensor-parallel {}", &[], None), of("n", "CUDA_VISIBLE_DEVICES={} serve", &[], None)],
            [None, None]
        );
        assert_eq!(of("replicas", "./serve {} -tp 4", &[], None), Some(vec![4, 8]));
        assert_eq!(of("tp", "serve -tp {} -pp 2", &[], None), Some(vec![2, 4]));
        let both = |(tp, pp): (&str, &str)| {
            ([("tp".into(), tp.into()), ("pp".into(), pp.into())].into(), format!("TP={tp} serve -pp {pp}"))
        };
        assert_eq!(gpus(&[("1", "1"), ("1", "2"), ("4", "1"), ("4", "2")].map(both), &[], None), Ok(vec![1, 2, 4, 8]));
        assert_eq!(of("n", "./serve {}", &["n"], None), Some(vec![1, 2]));
        assert_eq!([of("n", "serve -tp {}", &[], Some(8)), of("n", "serve {}", &["m"], None)], [None, None]);
    }
}
