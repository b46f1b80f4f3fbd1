//! Named workloads. A version never changes: a new idea of one gets a new number, and a bare name stays version 1.

use std::fmt::Debug;
use std::num::NonZeroU32;
use std::str::FromStr;

use tailmark_core::{LoadModel, Mix, Plan, Prefixes, Sessions};
use tailmark_util::{ParseError, ParseResult};

use crate::corpus::AGENT_PRESET;

/// Lengths and times are as their flags take them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Preset {
    name: &'static str,
    version: u32,
    prompt: &'static str,
    output: &'static str,
    mix: Option<&'static str>,
    prefix_tokens: u32,
    /// Turns, the tokens of a later one, and the time to think.
    sessions: Option<[&'static str; 3]>,
    concurrency: u32,
    /// It is read in place of all of the above but the concurrency.
    corpus: Option<&'static str>,
}

const PLAIN: Preset = Preset {
    name: "",
    version: 1,
    prompt: "256",
    output: "64",
    mix: None,
    prefix_tokens: 0,
    sessions: None,
    concurrency: 8,
    corpus: None,
};

const PRESETS: [Preset; 8] = [
    Preset {
        name: "chat",
        prompt: "lognormal:350:150:220..1500",
        output: "lognormal:250:150:10..800",
        prefix_tokens: 200,
        sessions: Some(["1..5", "lognormal:60:50:5..400", "exponential:2s"]),
        ..PLAIN
    },
    Preset {
        name: "rag",
        prompt: "lognormal:4000:1200:1500..7000",
        output: "lognormal:250:120:20..800",
        prefix_tokens: 400,
        ..PLAIN
    },
    Preset { name: "code", prompt: "lognormal:2000:2000:100..7400", output: "exponential:28:1..250", ..PLAIN },
    Preset { name: "summarize", prompt: "normal:6000:700:3000..7500", output: "normal:300:80:60..540", ..PLAIN },
    Preset {
        name: "agent",
        prompt: "2200..2600",
        output: "exponential:100:10..250",
        prefix_tokens: 2000,
        sessions: Some(["4..8", "exponential:250:20..450", "200ms..1s"]),
        ..PLAIN
    },
    Preset { name: "agent", version: 2, corpus: Some(AGENT_PRESET), ..PLAIN },
    Preset { name: "mixed", mix: Some("70:200/100,20:1000/300,10:6000/600"), ..PLAIN },
    Preset { name: "stress", output: "256", concurrency: 64, ..PLAIN },
];

impl Preset {
    /// Where its sessions are read, if they are a corpus.
    pub fn corpus(self) -> Option<&'static str> {
        self.corpus
    }

    /// The default plan, with this content and concurrency.
    pub fn plan(self) -> Plan {
        fn read<T: FromStr<Err: Debug>>(text: &str) -> T {
            text.parse().expect("every preset is tested")
        }
        let mix = self.mix.map(read::<Mix>);
        let [prompt_tokens, output_tokens] = mix.as_ref().map_or([self.prompt, self.output].map(read), Mix::spans);
        let sessions = |[turns, tokens, _]: [&str; 3]| Sessions { turns: read(turns), turn_tokens: read(tokens) };
        Plan {
            preset: Some(self.to_string()),
            prompt_tokens,
            output_tokens,
            mix,
            prefixes: NonZeroU32::new(self.prefix_tokens).map(|tokens| Prefixes { count: NonZeroU32::MIN, tokens }),
            sessions: self.sessions.map(sessions),
            think: self.sessions.map(|[.., think]| read(think)),
            shape: LoadModel::Closed { concurrency: NonZeroU32::new(self.concurrency).unwrap_or(NonZeroU32::MIN) },
            ..Plan::default()
        }
    }
}

/// `NAME@VERSION`, or `NAME` for version 1.
impl std::fmt::Display for Preset {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}@{}", self.name, self.version)
    }
}

impl FromStr for Preset {
    type Err = ParseError;

    fn from_str(text: &str) -> ParseResult<Self> {
        let text = text.trim().to_lowercase();
        let named = PRESETS.into_iter().filter(|it| text == it.name || text == it.to_string());
        named.min_by_key(|preset| preset.version).ok_or_else(|| {
            let names = PRESETS.map(|it| it.to_string());
            format!("expected one of {}, with or without @1", names.join(", ")).into()
        })
    }
}
