//! The sessions of the preset `agent@2`, drawn from a fixed seed. They never change.
//!
//! They are fitted to WEKA's public traces of Claude Code. A call's growth, output and pause are log-normal, with the
//! means, and the deviations of the logarithms, of four whole sessions (152 calls). The lengths of sessions and of first
//! prompts follow the summaries that are published for the whole set. The share of sessions with sub-agents is a
//! choice: half of the four have them, and few of the set.

use tailmark_core::Nanos;
use tailmark_core::random::Rng;

use super::{Base, Blocks, CorpusRow, Input, Turn};

/// Read as a corpus.
pub const AGENT_PRESET: &str = "preset://agent@2";

const SESSIONS: u64 = 400;
/// Tool definitions, the same in every session.
const SHARED_BLOCKS: u32 = 3;
const BLOCK_TOKENS: u32 = 4096;
const SHARED_TOKENS: u32 = SHARED_BLOCKS * BLOCK_TOKENS;
const CALLS: LogNormal = LogNormal { mean: 80.0, sigma: 1.0, range: [2, 600] };
/// These sessions go on from an earlier one, with a context of a length in this range.
const RESUMED_SHARE: f64 = 0.3;
const RESUMED_TOKENS: [u32; 2] = [60_000, 220_000];
/// A context that would pass this is compacted, so that every call fits in 262,144 tokens.
const MAX_PROMPT_TOKENS: u32 = 250_000;
const SHARE_WITH_SUB_AGENTS: f64 = 0.1;
const SUB_AGENT_CALLS: LogNormal = LogNormal { mean: 12.0, sigma: 0.6, range: [2, 40] };

const MAIN: Agent = Agent {
    first: LogNormal { mean: 17_000.0, sigma: 0.2, range: [SHARED_TOKENS + 1000, 40_000] },
    growth: LogNormal { mean: 2050.0, sigma: 1.13, range: [1, 60_000] },
    output: LogNormal { mean: 500.0, sigma: 0.81, range: [1, 8000] },
    pause_ms: LogNormal { mean: 33_000.0, sigma: 1.1, range: [100, 600_000] },
};
const SUB_AGENT: Agent = Agent {
    first: LogNormal { mean: 12_550.0, sigma: 0.09, range: [8000, 20_000] },
    growth: LogNormal { mean: 5000.0, sigma: 1.36, range: [1, 60_000] },
    output: LogNormal { mean: 425.0, sigma: 0.83, range: [1, 8000] },
    pause_ms: LogNormal { mean: 7000.0, sigma: 0.77, range: [100, 600_000] },
};

struct LogNormal {
    mean: f64,
    sigma: f64,
    range: [u32; 2],
}

struct Agent {
    first: LogNormal,
    /// From one prompt to the next, with the reply between them.
    growth: LogNormal,
    output: LogNormal,
    pause_ms: LogNormal,
}

struct Session {
    rng: Rng,
    turns: Vec<Turn>,
    prompts: Vec<u32>,
}

impl Session {
    fn draw(&mut self, from: &LogNormal) -> u32 {
        ((from.mean * self.rng.log_normal(from.sigma)).round() as u32).clamp(from.range[0], from.range[1])
    }

    /// Adds a call that continues the context of the call `last`, and gives its number.
    fn call(&mut self, agent: u32, last: Option<u32>, after: Vec<u32>) -> u32 {
        let (kind, at) = (if agent == 0 { &MAIN } else { &SUB_AGENT }, self.turns.len());
        let [first, growth, output, pause] =
            [&kind.first, &kind.growth, &kind.output, &kind.pause_ms].map(|from| self.draw(from));
        let (keep, added) = match last.map(|last| self.prompts[last as usize]) {
            Some(context) if context + growth <= MAX_PROMPT_TOKENS => (context, growth),
            Some(_) => (SHARED_TOKENS, first),
            None if at == 0 && self.rng.uniform() < RESUMED_SHARE => {
                (0, RESUMED_TOKENS[0] + self.rng.below((RESUMED_TOKENS[1] - RESUMED_TOKENS[0]).into()) as u32)
            }
            None => (0, first),
        };
        let mut turn = Turn { output_tokens: Some(output), agent, ..Input::Tokens(added).into() };
        if at > 0 {
            (turn.base, turn.think) =
                (Some(Base { turn: last.unwrap_or(0), keep }), Some(Nanos::from_millis(pause.into())));
            turn.wait_for(at, after);
        }
        self.turns.push(turn);
        self.prompts.push(keep + added);
        at as u32
    }

    /// Gives its last call.
    fn sub_agent(&mut self, agent: u32, parent: u32) -> u32 {
        let first = self.call(agent, None, vec![parent]);
        (1..self.draw(&SUB_AGENT_CALLS)).fold(first, |last, _| self.call(agent, Some(last), vec![last]))
    }
}

pub(crate) fn agent_sessions() -> impl Iterator<Item = CorpusRow> {
    (0..SESSIONS).map(|number| {
        let mut session = Session { rng: Rng::new(number), turns: Vec::new(), prompts: Vec::new() };
        let calls = session.draw(&CALLS);
        let has_sub_agents = session.rng.uniform() < SHARE_WITH_SUB_AGENTS;
        let joining = has_sub_agents.then(|| 1 + session.rng.below((calls - 1).into()) as u32);
        let mut last = session.call(0, None, Vec::new());
        for call in 1..calls {
            let after = match joining == Some(call) {
                true => (1..=2 + session.rng.below(2) as u32).map(|agent| session.sub_agent(agent, last)).collect(),
                false => vec![last],
            };
            last = session.call(0, Some(last), after);
        }
        let blocks = Some(Blocks { tokens: BLOCK_TOKENS, ids: (0..SHARED_BLOCKS.into()).collect() });
        CorpusRow { is_agent: true, blocks, turns: session.turns, ..CorpusRow::default() }
    })
}
