//! What the seed decides of a session, whatever its content.

use tailmark_core::random::{Rng, mix};
use tailmark_core::{Arrivals, LoadModel, Nanos, Plan, Request, RequestStream};

/// Each has its own stream, so that changing one flag leaves the other draws as they were. Their order is fixed.
#[derive(Clone, Copy)]
pub(crate) enum RngStream {
    PromptLength,
    OutputLength,
    Arrival,
    Text,
    Prefix,
    Class,
    Turns,
    Think,
    HangUp,
    Model,
    Reply,
    Image,
}

#[derive(Clone, Copy)]
pub(crate) struct SessionRng<'a> {
    pub plan: &'a Plan,
    pub seed: u64,
    pub sequence: RequestStream,
    pub session: u64,
}

impl SessionRng<'_> {
    pub fn key(self, purpose: RngStream, turn: u32) -> u64 {
        let key = mix(mix(mix(self.seed, self.sequence as u64), self.session), purpose as u64);
        if turn == 0 { key } else { mix(key, turn.into()) }
    }

    /// A turn of a session of `turns`, with all that needs no content. Its prompt is empty.
    pub fn request(self, turn: u32, turns: u32, output_tokens: u32, stream: bool) -> Request {
        let Self { plan, sequence, session, .. } = self;
        let (models, replicas) = (&plan.target.models, plan.target.replicas.len() as u64);
        let model = || Rng::new(self.key(RngStream::Model, 0)).weighted(models.iter().map(|model| model.weight));
        let think = plan.think.filter(|_| turn > 0).map(|think| think.draw(self.key(RngStream::Think, turn)));
        let output_tokens = if plan.target.api.generates() { output_tokens } else { 0 };
        Request {
            id: Request::id_for(plan, sequence, session, turn),
            sequence,
            session,
            turn,
            turns,
            prompt_tokens: 0,
            min_prompt_tokens: None,
            reusable_tokens: 0,
            output_tokens,
            may_end_early: false,
            stream,
            hangs_up_after: self.hang_up(turn, output_tokens).filter(|_| stream),
            gap: self.gap(),
            think: think.unwrap_or_default(),
            keeps_reply: turn + 1 < turns && plan.history.is_real(),
            class: None,
            model: (!models.is_empty()).then(|| model() as u16),
            replica: (replicas > 0).then(|| (session % replicas) as u8),
        }
    }

    fn hang_up(self, turn: u32, output_tokens: u32) -> Option<u32> {
        let share = self.plan.hang_up.filter(|_| output_tokens > 1)?;
        let mut rng = Rng::new(self.key(RngStream::HangUp, turn));
        (rng.uniform() < share).then(|| 1 + rng.below((output_tokens - 1).into()) as u32)
    }

    fn gap(self) -> Nanos {
        let LoadModel::Open { rate, arrivals, .. } = self.plan.shape else { return Nanos::ZERO };
        let rng = || Rng::new(self.key(RngStream::Arrival, 0));
        let means = match arrivals {
            Arrivals::Constant | Arrivals::Recorded(_) => 1.0,
            Arrivals::Poisson => rng().exponential(),
            Arrivals::Gamma(shape) => rng().gamma(shape) / shape,
        };
        // Rounding up keeps a constant rate from fitting one arrival too many into its window.
        Nanos((means / rate.per_second() * 1e9 - 1e-6).ceil() as u64)
    }
}
