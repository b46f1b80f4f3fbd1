//! Requests drawn from a seed.

use tailmark_record::random::{Draws, mix};
use tailmark_record::{BackendError, Lane, Lengths, Plan, Prompt, Request, Segment, Source};

use crate::Writer;
use crate::dice::{Dice, Purpose};
use crate::script::{Script, carried, min_tokens};

/// The seed fixes lengths and arrivals. The salt changes the text and nothing else.
pub struct Synthetic<'a> {
    pub plan: &'a Plan,
    pub writer: &'a Writer,
    pub seed: u64,
    pub salt: u64,
}

impl Synthetic<'_> {
    fn dice(&self, lane: Lane, session: u64) -> Dice<'_> {
        Dice { plan: self.plan, seed: self.seed, lane, session }
    }

    /// The session's class, and its lengths of first prompts and of replies.
    fn class(&self, dice: Dice) -> (Option<u8>, Lengths, Lengths) {
        match self.plan.mix.as_ref().map(|mix| mix.draw(dice.key(Purpose::Class, 0))) {
            Some((place, class)) => (Some(place), class.prompt_tokens, class.output_tokens),
            None => (None, self.plan.prompt_tokens, self.plan.output_tokens),
        }
    }

    fn script(&self, dice: Dice, turn: u32) -> Script {
        let (_, prompts, outputs) = self.class(dice);
        let salted = |purpose, turn| mix(dice.key(purpose, turn), self.salt);
        let prefix = self.plan.prefixes.map(|prefixes| {
            let choice = Draws::new(dice.key(Purpose::Prefix, 0)).below(prefixes.count.get().into());
            Segment { key: mix(mix(self.salt, Purpose::Prefix as u64), choice), tokens: prefixes.tokens.get() }
        });
        let own = prompts.draw(dice.key(Purpose::PromptLength, 0)).saturating_sub(prefix.map_or(0, |it| it.tokens));
        let reply = |turn| Segment {
            key: salted(Purpose::Reply, turn),
            tokens: outputs.draw(dice.key(Purpose::OutputLength, turn)),
        };
        let message = |turn| Segment {
            key: salted(Purpose::Text, turn),
            tokens: self.plan.sessions.map_or(0, |it| it.turn_tokens.draw(dice.key(Purpose::PromptLength, turn))),
        };
        Script {
            first: prefix.into_iter().chain([Segment { key: salted(Purpose::Text, 0), tokens: own }]).collect(),
            has_own_end: true,
            exchanges: (0..turn).map(|earlier| [reply(earlier), message(earlier + 1)]).collect(),
            reply: reply(turn),
            image_key: salted(Purpose::Image, 0),
        }
    }
}

impl Source for Synthetic<'_> {
    fn request(&self, lane: Lane, session: u64, turn: u32) -> Option<Request> {
        let dice = self.dice(lane, session);
        let turns = self.plan.sessions.map_or(1, |sessions| sessions.turns.draw(dice.key(Purpose::Turns, 0)));
        let script = (turn < turns).then(|| self.script(dice, turn))?;
        let prompt_tokens = script.prompt_tokens();
        let reusable_tokens = match script.exchanges.last() {
            Some([reply, next]) => carried(self.plan.history, prompt_tokens - reply.tokens - next.tokens, reply.tokens),
            None => self.plan.prefixes.map_or(0, |prefixes| prefixes.tokens.get()),
        };
        let plain = dice.request(turn, turns, script.reply.tokens, self.plan.target.stream);
        let min_prompt_tokens = min_tokens(turn, prompt_tokens, script.exchanges.iter().map(|[reply, _]| reply.tokens));
        Some(Request { prompt_tokens, min_prompt_tokens, reusable_tokens, class: self.class(dice).0, ..plain })
    }

    fn render(&self, request: &Request, replies: &[String]) -> Result<Prompt, BackendError> {
        Ok(self.script(self.dice(request.lane, request.session), request.turn).render(self.plan, self.writer, replies))
    }

    fn layout(&self, request: &Request) -> Result<Vec<Segment>, BackendError> {
        Ok(self.script(self.dice(request.lane, request.session), request.turn).layout(self.plan.history))
    }

    fn count_tokens(&self, text: &str) -> Option<u32> {
        self.writer.tokenizer()?.count(text)
    }

    fn salt(&self) -> Option<u64> {
        Some(self.salt)
    }
}
