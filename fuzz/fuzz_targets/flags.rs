//! One line is a value, for every flag and every type that a result stores as text. More are a file of settings.

#![no_main]

use std::str::FromStr;
use std::sync::LazyLock;

use clap::{Arg, Command};
use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tailmark_analysis::result::experiment::ChangeRange;
use tailmark_cli::fuzz_api;
use tailmark_core::{
    Arrivals, Bytes, ImageSize, LengthDistribution, Mix, Nanos, Rate, RunLength, ShardId, Slo, TargetCiWidth, ThinkTime,
};
use tailmark_fuzz::{Rng, mutate, write};
use tailmark_sim::Profile;

/// Settings under these names would have files read or fetched.
const READS: [&str; 8] = ["predicted", "corpus", "tokenizer", "data", "task", "examples", "config", "/dev"];

static COMMAND_LINE: LazyLock<Command> = LazyLock::new(fuzz_api::command_line);

/// A command of one value for each name of a flag, with that flag's parser.
static FLAGS: LazyLock<Vec<Command>> = LazyLock::new(|| {
    fn collect(command: &Command, flags: &mut Vec<Command>) {
        for arg in command.get_arguments().filter(|arg| arg.get_action().takes_values()) {
            let parser = arg.get_value_parser();
            let name = format!("{} {parser:?}", arg.get_id());
            if name.contains("other") && flags.iter().all(|known| known.get_name() != name) {
                let value = Arg::new("value").value_parser(parser.clone());
                flags.push(Command::new(name).no_binary_name(true).disable_help_flag(true).arg(value));
            }
        }
        command.get_subcommands().for_each(|inner| collect(inner, flags));
    }
    let mut flags = Vec::new();
    collect(&COMMAND_LINE, &mut flags);
    assert!(flags.len() > 50, "the flags were not found");
    flags
});

fuzz_mutator! { |data: &mut [u8], size: usize, max_size: usize, seed: u32| { mutate(data, size, max_size, seed) } }

fuzz_target!(|input: &[u8]| {
    let Ok(text) = str::from_utf8(input) else { return };
    if text.contains('\n') { file(text) } else { value(text) }
});

fn value(text: &str) {
    stored::<LengthDistribution>(text);
    stored::<Mix>(text);
    stored::<Slo>(text);
    stored::<TargetCiWidth>(text);
    stored::<ChangeRange>(text);
    stored::<ThinkTime>(text);
    stored::<ImageSize>(text);
    stored::<RunLength>(text);
    stored::<Rate>(text);
    stored::<Arrivals>(text);
    stored::<Bytes>(text);
    stored::<Nanos>(text);
    stored::<ShardId>(text);
    if let Ok(lengths) = text.parse::<LengthDistribution>() {
        let allowed = lengths.min()..=lengths.max();
        assert!((0..8).all(|key| allowed.contains(&lengths.draw(key))) && lengths.mean().is_finite());
    }
    if let Ok(profile) = Profile::open("default", &[text.into()]) {
        same_from_its_file(&profile);
    }
    let mut rng = Rng::of(text.as_bytes());
    for flag in FLAGS.iter().filter(|_| rng.below(4) == 0) {
        if let Err(error) = flag.clone().try_get_matches_from(["--", text]) {
            assert_eq!(error.exit_code(), 2);
        }
    }
}

/// What a flag takes, a result can hold. Writing may round it.
fn stored<T: FromStr<Err: std::fmt::Display> + Serialize + DeserializeOwned>(text: &str) {
    match text.parse::<T>() {
        Ok(value) => {
            let written = serde_json::to_string(&value).unwrap();
            serde_json::from_str::<T>(&written).unwrap_or_else(|error| panic!("{written} does not read back: {error}"));
        }
        Err(why) => assert!(!why.to_string().is_empty()),
    }
}

fn same_from_its_file(profile: &Profile) {
    let path = write("again.toml", profile.to_toml());
    assert_eq!(Profile::open(&path.to_string_lossy(), &[]).unwrap().to_toml(), profile.to_toml());
}

fn file(text: &str) {
    if READS.iter().any(|word| text.contains(word)) {
        return;
    }
    let lines = 1..=text.split(['\n', '\r']).count();
    if text.contains("[arm") {
        assert!(!fuzz_api::experiment(text).unwrap_or_else(|error| error.to_string()).is_empty());
    } else {
        if let Err(error) = fuzz_api::settings(text) {
            assert!(error.line.is_none_or(|line| lines.contains(&(line as usize))), "{error}");
        }
        Profile::open(&write("profile.toml", text).to_string_lossy(), &[]).iter().for_each(same_from_its_file);
    }
}
