//! The keys of `--grid`, the settings that they span, and vLLM's flags for them.

use std::collections::BTreeMap;

use tailmark_analysis::result::sim_sweep::ParamValue::{Dial, Switch};
use tailmark_analysis::result::sim_sweep::{GridParam, GridPoint, ParamValue, Status};
use tailmark_sim::{Profile, ProfileError};
use tailmark_util::text::{grouped, printable};
use tailmark_util::{ParseError, ensure};

use crate::error::{Error, refuse_if};

/// With these, a result stays under the size that is read back.
const MAX_SETTINGS: u64 = 2048;
const MAX_RUNS: u64 = 100_000;
const MAX_VALUES: usize = 256;

/// The settings of a profile that a real engine has too.
fn engine_settings(profile: &Profile) -> [(&'static str, ParamValue); 7] {
    [
        ("max_num_seqs", Dial(profile.max_num_seqs)),
        ("max_num_batched_tokens", Dial(profile.max_num_batched_tokens)),
        ("chunked_prefill", Switch(profile.chunked_prefill)),
        ("prefix_caching", Switch(profile.prefix_caching)),
        ("kv_tokens", Dial(profile.kv_tokens)),
        ("block_size", Dial(profile.block_size)),
        ("max_model_len", Dial(profile.max_model_len)),
    ]
}

pub(super) fn vllm_flags(profile: &Profile) -> String {
    let flag = |(key, value): (&str, ParamValue)| match (key.replace('_', "-"), value) {
        // vLLM counts its null block, which no request ever gets.
        (_, Dial(tokens)) if key == "kv_tokens" => {
            format!("--num-gpu-blocks-override {}", tokens / profile.block_size + 1)
        }
        (name, Dial(value)) => format!("--{name} {value}"),
        (name, Switch(true)) => format!("--enable-{name}"),
        (name, Switch(false)) => format!("--no-enable-{name}"),
    };
    let ahead = if profile.async_scheduling { "--async-scheduling" } else { "--no-async-scheduling" };
    let reserve = if profile.reserve_whole_prompt { "" } else { " --no-scheduler-reserve-full-isl" };
    format!("{} {ahead}{reserve}", engine_settings(profile).map(flag).join(" "))
}

pub(super) fn parse_param(text: &str) -> Result<GridParam, ParseError> {
    let (key, list) = text.split_once('=').ok_or("expected KEY=A,B, as in max_num_seqs=16,32,64")?;
    let (key, known) = (key.trim().to_lowercase().replace('-', "_"), engine_settings(&Profile::default()));
    let (_, default) = known.iter().find(|(name, _)| *name == key).ok_or_else(|| {
        format!("the keys are {}; --set changes the rest of a profile", known.map(|(name, _)| name).join(", "))
    })?;
    let mut values = Vec::new();
    for word in tailmark_util::table::split_numbers(list)?.into_iter().map(str::to_lowercase) {
        let value = match (default, word.as_str()) {
            (Switch(_), "on" | "true" | "1") => Some(Switch(true)),
            (Switch(_), "off" | "false" | "0") => Some(Switch(false)),
            (Dial(_), digits) if !digits.starts_with('0') => digits.replace('_', "").parse().ok().map(Dial),
            _ => None,
        };
        let value = value.ok_or_else(|| match default {
            _ if word.contains('=') => "give each key a --grid of its own".into(),
            Switch(_) => format!("'{}' is neither on nor off", printable(&word, 40)),
            Dial(_) => format!("'{}' is not a whole number above 0, such as 16000", printable(&word, 40)),
        })?;
        values.extend(Some(value).filter(|value| !values.contains(value)));
        ensure!(values.len() <= MAX_VALUES, "a key takes at most {MAX_VALUES} values");
    }
    Ok(GridParam { key, values })
}

pub(super) fn require_sound(grid: &[GridParam], repeat: u32) -> Result<(), Error> {
    let is_repeated = |(at, param): &(usize, &GridParam)| grid[..*at].iter().any(|it| it.key == param.key);
    if let Some((_, param)) = grid.iter().enumerate().find(is_repeated) {
        return Err(Error::usage(format!("--grid names {} twice; list its values once, with commas", param.key)));
    }
    let count: u64 = grid.iter().map(|param| param.values.len() as u64).product();
    let is_too_large = count > MAX_SETTINGS || count * u64::from(repeat) > MAX_RUNS;
    let [count, settings, runs] = [count, MAX_SETTINGS, MAX_RUNS].map(grouped);
    let limits = format!("the limits are {settings} settings and {runs} runs in all; list fewer values");
    refuse_if!(is_too_large, "--grid spans {count} settings of {repeat} runs each, and {limits}");
    Ok(())
}

/// The default, then the grid's other settings; each with its profile, unless the engine would refuse it.
pub(super) fn settings(
    name: &str,
    changes: &[String],
    grid: &[GridParam],
) -> Result<Vec<(GridPoint, Option<Profile>)>, Error> {
    let profile = Profile::open(name, changes)?;
    if let Some(why) = profile.vllm_refusal() {
        let advice = "change it with --set";
        return Err(Error::usage(format!("vLLM would not start with the default setting: {why}; {advice}")));
    }
    let on_grid = engine_settings(&profile).into_iter().filter(|(key, _)| grid.iter().any(|param| param.key == *key));
    let default: BTreeMap<_, _> = on_grid.map(|(key, value)| (key.to_string(), value)).collect();
    let mut sets = vec![BTreeMap::new()];
    for param in grid {
        let with = |set: &BTreeMap<_, _>, value| set.clone().into_iter().chain([(param.key.clone(), value)]).collect();
        sets = sets.iter().flat_map(|set| param.values.iter().map(|value| with(set, *value))).collect();
    }
    sets.retain(|set| *set != default);
    let open = |set: BTreeMap<String, ParamValue>| {
        let own = set.iter().map(|(key, value)| format!("{key}={value}"));
        let profile = match Profile::open(name, &changes.iter().cloned().chain(own).collect::<Vec<_>>()) {
            Ok(profile) => profile.vllm_refusal().map_or(Ok(profile), Err),
            Err(ProfileError::Invalid(why)) => Err(why),
            Err(error) => return Err(error.into()),
        };
        Ok(match profile {
            Ok(profile) => (GridPoint { set, ..GridPoint::default() }, Some(profile)),
            Err(why) => (GridPoint { set, status: Status::Refused, reason: Some(why), ..GridPoint::default() }, None),
        })
    };
    [default].into_iter().chain(sets).map(open).collect()
}
