//! Requests drawn from a seed.

use tailmark_core::random::{Rng, mix};
use tailmark_core::{
    BackendError, LengthDistribution, Plan, Prompt, PromptSegment, Request, RequestSource, RequestStream,
};

use crate::PromptGenerator;
use crate::session_layout::{SessionLayout, carried, min_tokens};
use crate::session_rng::{RngStream, SessionRng};

/// The seed fixes lengths and arrivals. The salt changes the text and nothing else.
pub struct SyntheticRequests<'a> {
    pub plan: &'a Plan,
    pub writer: &'a PromptGenerator,
    pub seed: u64,
    pub salt: u64,
}

impl SyntheticRequests<'_> {
    fn rng(&self, sequence: RequestStream, session: u64) -> SessionRng<'_> {
        SessionRng { plan: self.plan, seed: self.seed, sequence, session }
    }

    /// The session's class, and its lengths of first prompts and of replies.
    fn class(&self, rng: SessionRng) -> (Option<u8>, LengthDistribution, LengthDistribution) {
        match self.plan.mix.as_ref().map(|mix| mix.draw(rng.key(RngStream::Class, 0))) {
            Some((place, class)) => (Some(place), class.prompt_tokens, class.output_tokens),
            None => (None, self.plan.prompt_tokens, self.plan.output_tokens),
        }
    }

    fn layout_of(&self, rng: SessionRng, turn: u32) -> SessionLayout {
        let (_, prompts, outputs) = self.class(rng);
        let salted = |purpose, turn| mix(rng.key(purpose, turn), self.salt);
        let prefix = self.plan.prefixes.map(|prefixes| {
            let choice = Rng::new(rng.key(RngStream::Prefix, 0)).below(prefixes.count.get().into());
            PromptSegment { key: mix(mix(self.salt, RngStream::Prefix as u64), choice), tokens: prefixes.tokens.get() }
        });
        let own = prompts.draw(rng.key(RngStream::PromptLength, 0)).saturating_sub(prefix.map_or(0, |it| it.tokens));
        let reply = |turn| PromptSegment {
            key: salted(RngStream::Reply, turn),
            tokens: outputs.draw(rng.key(RngStream::OutputLength, turn)),
        };
        let message = |turn| PromptSegment {
            key: salted(RngStream::Text, turn),
            tokens: self.plan.sessions.map_or(0, |it| it.turn_tokens.draw(rng.key(RngStream::PromptLength, turn))),
        };
        SessionLayout {
            first: prefix.into_iter().chain([PromptSegment { key: salted(RngStream::Text, 0), tokens: own }]).collect(),
            has_own_end: true,
            exchanges: (0..turn).map(|earlier| [reply(earlier), message(earlier + 1)]).collect(),
            reply: reply(turn),
            image_key: salted(RngStream::Image, 0),
        }
    }
}

impl RequestSource for SyntheticRequests<'_> {
    fn request(&self, sequence: RequestStream, session: u64, turn: u32) -> Option<Request> {
        let rng = self.rng(sequence, session);
        let turns = self.plan.sessions.map_or(1, |sessions| sessions.turns.draw(rng.key(RngStream::Turns, 0)));
        let layout = (turn < turns).then(|| self.layout_of(rng, turn))?;
        let prompt_tokens = layout.prompt_tokens();
        let reusable_tokens = match layout.exchanges.last() {
            Some([reply, next]) => {
                carried(self.plan.history.is_real(), prompt_tokens - reply.tokens - next.tokens, reply.tokens)
            }
            None => self.plan.prefixes.map_or(0, |prefixes| prefixes.tokens.get()),
        };
        let plain = rng.request(turn, turns, layout.reply.tokens, self.plan.target.stream);
        let min_prompt_tokens = min_tokens(turn, prompt_tokens, layout.exchanges.iter().map(|[reply, _]| reply.tokens));
        Some(Request { prompt_tokens, min_prompt_tokens, reusable_tokens, class: self.class(rng).0, ..plain })
    }

    fn render(&self, request: &Request, replies: &[String]) -> Result<Prompt, BackendError> {
        let layout = self.layout_of(self.rng(request.sequence, request.session), request.turn);
        Ok(layout.render(self.plan, self.writer, replies))
    }

    fn layout(&self, request: &Request) -> Result<Vec<PromptSegment>, BackendError> {
        Ok(self
            .layout_of(self.rng(request.sequence, request.session), request.turn)
            .layout(self.plan.history.is_real()))
    }

    fn count_tokens(&self, text: &str) -> Option<u32> {
        self.writer.tokenizer()?.count(text)
    }

    fn salt(&self) -> Option<u64> {
        Some(self.salt)
    }
}
