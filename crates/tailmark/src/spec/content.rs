//! What is sent.

use std::num::NonZeroU32;
use std::str::FromStr;

use tailmark_core::{
    CorpusConfig, HistoryMode, ImageSize, Images, LengthDistribution, Mix, Nanos, Plan, Prefixes, SessionStart,
    Sessions, Target, ThinkTime,
};
use tailmark_util::{ParseError, ParseResult, bail, ensure};
use tailmark_workload::Preset;
use tailmark_workload::corpus::{RawCorpus, ReadOptions};

use super::corpus::CorpusSpec;
use super::model::{Settings, Value};
use super::parse::{between, count};
use crate::error::Error;

const MAX_TURNS: u32 = 1000;
const MAX_LENGTHS: usize = 100;
const TURN_TOKENS: LengthDistribution = LengthDistribution::exactly(64);
const IMAGE_SIZE: ImageSize = ImageSize { width: 512, height: 512 };
const SYNTHETIC: [&str; 7] = ["workload", "prompt-tokens", "mix", "prefix-tokens", "prefixes", "turns", "turn-tokens"];

crate::spec! {
    /// What is sent.
    pub struct ContentSpec in "Content" {
        /// A preset, which other flags override: chat, rag, code, summarize, agent, mixed or stress; or agent@2, the sessions of coding agents at their real size, with contexts of up to 262,144 tokens unless --scale shrinks them
        workload: Option<Preset> = key(Load, Harmless).value("PRESET");
        /// Tokens in each prompt as the server counts them, chat template included: a number, a range such as 100..500, or a distribution such as lognormal:800:400 [default: 256]
        prompt_tokens: Option<LengthList> = key(Load, Harmless).value("N").lists_numbers().yields_to(sets_preset);
        /// Tokens in each reply, in the same forms [default: a corpus row's own, else 64]
        output_tokens: Option<LengthList> = key(Load, Harmless).value("N").lists_numbers().yields_to(sets_preset);
        /// Classes of request as WEIGHT:PROMPT/OUTPUT, with results by class, as in 70:200/100,20:1000/300,10:6000/600
        mix: Option<Mix> = key(Load, Harmless).value("CLASSES").conflicts(&["prompt-tokens", "output-tokens"])
            .yields_to(sets_preset);
        /// Tokens at the start of each prompt that come from a shared prefix; 0 for none
        prefix_tokens: Option<u32> as between::<0, { LengthDistribution::LIMIT }> = key(Load, Harmless).value("N")
            .yields_to(sets_preset);
        /// How many shared prefixes there are [default: 1]
        prefixes: Option<NonZeroU32> as count::<1_000_000> = key(Load, Harmless).value("K").yields_to(sets_preset);
        /// Documents that a request ranks against its query; --prompt-tokens then counts the query once for each [default: 8]
        documents: Option<NonZeroU32> as count::<1000> = key(Load, Harmless).value("N");
        /// Images in each prompt, or in a session's first
        images: Option<NonZeroU32> as count::<64> = key(Load, Harmless).value("N");
        /// The pixels of each image [default: 512x512]
        image_size: Option<ImageSize> = key(Load, Harmless).value("WxH").requires(&["images"]);

        /// Turns in each synthetic conversation: a number, a range or a distribution
        turns: Option<LengthDistribution> as turns = key(Load, Harmless).value("N").heading("Sessions")
            .yields_to(sets_preset);
        /// Tokens that each later turn adds to the history [default: 64]
        turn_tokens: Option<LengthDistribution> = key(Load, Harmless).value("N").heading("Sessions")
            .yields_to(sets_preset);
        /// The pause between a reply and the next turn: 2s, 1s..5s or exponential:3s [default: a corpus's own, else 0s]
        think_time: Option<ThinkTime> = key(Load, Harmless).value("T").heading("Sessions").yields_to(sets_preset);
        /// Cut a corpus's longer pauses to this [default: 5m where sessions start part way, else none]
        max_think: Option<Nanos> = key(Load, Harmless).value("T").heading("Sessions").conflicts(&["think-time"]);
        /// Where a run's first sessions start: at their `beginning`, or `part-way`, as a random moment would find them, with their contexts put into the cache first [default: part-way for an agent's long sessions, in a run of a set duration]
        session_start: Option<SessionStart> = key(Load, Harmless).value("WHERE").heading("Sessions");
        /// The replies that later turns carry: the server's `real` ones, or `recorded` ones
        history: HistoryMode = key(Load, Harmless).value("KIND").default("real").heading("Sessions");

        /// Your own prompts, conversations, request log or trace: a file, a folder of files, - for standard input, or hf://datasets/OWNER/NAME/PATH
        corpus: Option<String> = key(Load, Harmless).value("FILE").conflicts(&SYNTHETIC).heading("Corpus")
            .path_unless_url();
        /// Never send a prompt twice, across warm-ups and runs
        no_repeat_corpus: bool = key(Load, Harmless).requires(&["corpus"]).heading("Corpus")
            .refines(&["corpus"]).may_be_unused();
        /// Send each row to the model or LoRA adapter that it names
        keep_model: bool = key(Load, Harmless).requires(&["corpus"]).heading("Corpus")
            .refines(&["corpus"]).may_be_unused();
        /// Stream only the rows that were streamed
        keep_stream: bool = key(Load, Harmless).requires(&["corpus"]).conflicts(&["no-stream"]).heading("Corpus")
            .refines(&["corpus"]).may_be_unused();
        reading: CorpusSpec;
    }
}

fn sets_preset(later: &Settings) -> bool {
    later.sets("workload")
}

/// Lengths of prompts or replies. Only a sweep takes more than one.
#[derive(Clone, Debug, PartialEq)]
pub struct LengthList(pub Vec<LengthDistribution>);

impl Value for LengthList {
    fn text(&self) -> String {
        self.0.iter().map(Value::text).collect::<Vec<_>>().join(", ")
    }
}

impl FromStr for LengthList {
    type Err = ParseError;

    fn from_str(text: &str) -> ParseResult<Self> {
        let items = tailmark_util::table::split_numbers(text)?;
        ensure!(items.len() <= MAX_LENGTHS, "a sweep lists up to {MAX_LENGTHS}");
        let mut list = Vec::new();
        for lengths in items.into_iter().map(str::parse::<LengthDistribution>) {
            let lengths = lengths?;
            list.extend(Some(lengths).filter(|it| !list.contains(it)));
        }
        Ok(Self(list))
    }
}

fn turns(text: &str) -> ParseResult<LengthDistribution> {
    let turns = text.parse().ok().filter(|turns: &LengthDistribution| turns.max() <= MAX_TURNS);
    Ok(turns
        .ok_or(format!("expected turns from 1 to {MAX_TURNS}: a number, a range such as 2..6, or a distribution"))?)
}

impl ContentSpec {
    /// With the default or the preset's load.
    pub fn plan(&self) -> Result<Plan, Error> {
        let mut plans = self.plans()?;
        let list = "--prompt-tokens and --output-tokens take one length here, without separators; `tailmark sweep` takes lists";
        plans.pop().filter(|_| plans.is_empty()).ok_or_else(|| Error::usage(list))
    }

    /// One for each pair of the lengths that are listed.
    pub fn plans(&self) -> Result<Vec<Plan>, Error> {
        let [prompts, outputs] = [&self.prompt_tokens, &self.output_tokens]
            .map(|list| list.as_ref().map_or(vec![None], |list| list.0.iter().copied().map(Some).collect()));
        prompts.iter().flat_map(|prompt| outputs.iter().map(|output| Ok(self.plan_with(*prompt, *output)?))).collect()
    }

    fn plan_with(&self, prompt: Option<LengthDistribution>, output: Option<LengthDistribution>) -> ParseResult<Plan> {
        if self.corpus_place().is_none() && self.reading.is_used() {
            bail!("corpus flags need --corpus FILE");
        }
        let base = self.workload.map_or_else(Plan::default, Preset::plan);
        let is_reshaped = prompt.or(self.turns).or(self.turn_tokens).is_some()
            || self.mix.is_some()
            || self.prefix_tokens.is_some()
            || self.prefixes.is_some();
        if is_reshaped && self.workload.is_some_and(|preset| preset.corpus().is_some()) {
            bail!("this preset's sessions have their own prompts; change them with --scale or --max-turns");
        }
        if base.mix.is_some() && prompt.or(output).is_some() {
            bail!("this preset is a mix, whose classes have their own lengths; change it with --mix");
        }
        let lengths = [prompt.unwrap_or(base.prompt_tokens), output.unwrap_or(base.output_tokens)];
        let [prompt_tokens, output_tokens] = self.mix.as_ref().map_or(lengths, Mix::spans);
        let sessions = self.sessions(&base)?;
        if sessions.is_none() && self.corpus_place().is_none() && (self.think_time.is_some() || !self.history.is_real())
        {
            bail!("--think-time and --history are for sessions; give --turns, or a --corpus of conversations");
        }
        if self.corpus_place().is_none() && (self.max_think.is_some() || self.session_start.is_some()) {
            bail!("--max-think and --session-start are for recorded sessions; give a --corpus of those");
        }
        Ok(Plan {
            corpus: self.corpus_place().map(|_| CorpusConfig {
                selection: self.reading.described(),
                own_output: self.output_tokens.is_none(),
                own_model: self.keep_model,
                own_stream: self.keep_stream,
                no_repeat: self.no_repeat_corpus,
                session_start: self.session_start,
                max_think: self.max_think,
                ..CorpusConfig::default()
            }),
            prompt_tokens,
            output_tokens,
            prefixes: self.prefixes(&base, prompt_tokens)?,
            images: self.images.map(|count| Images { count, size: self.image_size.unwrap_or(IMAGE_SIZE) }),
            think: self.think_time.or(base.think.filter(|_| sessions.is_some())),
            sessions,
            history: self.history,
            mix: self.mix.clone().or(base.mix.clone()),
            target: Target { documents: self.documents, ..Target::default() },
            ..base
        })
    }

    /// The user's corpus, or a preset's.
    fn corpus_place(&self) -> Option<&str> {
        self.corpus.as_deref().or_else(|| self.workload?.corpus())
    }

    /// Reads the corpus, if there is one.
    pub fn rows(&self) -> Result<Option<RawCorpus>, Error> {
        self.corpus_place().map(|place| self.reading.load(place)).transpose()
    }

    /// How the corpus is read, if there is one. Fetches it if it is on the hub.
    pub fn reading(&self) -> Result<Option<ReadOptions>, Error> {
        self.corpus_place().map(|place| self.reading.reading(place)).transpose()
    }

    fn prefixes(&self, base: &Plan, prompt_tokens: LengthDistribution) -> ParseResult<Option<Prefixes>> {
        match self.prefix_tokens.map_or(base.prefixes.map(|prefixes| prefixes.tokens), NonZeroU32::new) {
            None if self.prefixes.is_some() => bail!("--prefixes needs --prefix-tokens"),
            Some(tokens) if tokens.get() >= prompt_tokens.min() => bail!(
                "the shared prefix of {tokens} tokens is part of --prompt-tokens, so --prefix-tokens must be less than the shortest prompt"
            ),
            tokens => Ok(tokens.map(|tokens| Prefixes { tokens, count: self.prefixes.unwrap_or(NonZeroU32::MIN) })),
        }
    }

    fn sessions(&self, base: &Plan) -> ParseResult<Option<Sessions>> {
        let turns = self.turns.or(base.sessions.map(|sessions| sessions.turns)).filter(|turns| turns.max() > 1);
        if turns.is_none() && self.turn_tokens.is_some() {
            bail!("--turn-tokens is for the later turns of a session; give --turns 2 or more");
        }
        let turn_tokens =
            self.turn_tokens.or(base.sessions.map(|sessions| sessions.turn_tokens)).unwrap_or(TURN_TOKENS);
        Ok(turns.map(|turns| Sessions { turns, turn_tokens }))
    }
}
