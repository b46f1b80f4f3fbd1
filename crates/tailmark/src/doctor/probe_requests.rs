//! The few requests that show how a server streams, counts and stops.

use std::num::NonZeroU32;

use tailmark_analysis::result::ProbeTraffic;
use tailmark_core::{
    Api, Backend, BackendError, Budget, LengthDistribution, LoadModel, Observer, Plan, Prompt, PromptBody,
    PromptSegment, Request, RequestRecord, RequestSource, RequestStream, RunInput, RunLength, StopReason, Target, Tick,
};
use tailmark_workload::{PromptGenerator, SyntheticRequests};

/// Asked of each reply.
const TOKENS: u32 = 48;
/// Left to itself, a model passes the limit on the first and the last, and stops far short of it on the second.
pub const PROMPTS: [&str; 3] = [
    "Count from 1 to 60, with commas between the numbers: 1, 2, 3,",
    "Reply with the one word OK, and nothing else.",
    "Count down from 60 to 1, with commas between the numbers: 60, 59, 58,",
];
const PROMPT_TOKENS: u32 = 32;
/// In an API that takes them.
const DOCUMENTS: u32 = 2;

pub fn plan(api: Api) -> Plan {
    Plan {
        target: Target { documents: NonZeroU32::new(DOCUMENTS).filter(|_| api.takes_documents()), ..Target::default() },
        prompt_tokens: LengthDistribution::exactly(PROMPT_TOKENS),
        output_tokens: LengthDistribution::exactly(TOKENS),
        shape: LoadModel::Closed { concurrency: NonZeroU32::MIN },
        warmup: RunLength::Requests(0),
        length: RunLength::Requests(PROMPTS.len() as u64),
        ..Plan::default()
    }
}

/// `plan` is [`plan`], as the server's checks have completed it, and `budget` holds what those spent.
pub fn ask(
    backend: &mut dyn Backend,
    plan: &Plan,
    writer: &PromptGenerator,
    budget: Budget,
) -> Result<(Vec<RequestRecord>, ProbeTraffic), BackendError> {
    let (source, mut kept) =
        (ProbeRequests(SyntheticRequests { plan, writer, seed: 0, salt: 0 }), RecordCollector::default());
    let spent = backend.run(&RunInput { plan, index: 0, tag: "tailmark-doctor", budget }, &source, &mut kept)?.spent;
    let requests = kept.0.len() as u32;
    Ok((kept.0, ProbeTraffic { requests, prompt_tokens: spent.prompt_tokens, output_tokens: spent.output_tokens }))
}

struct ProbeRequests<'a>(SyntheticRequests<'a>);

impl RequestSource for ProbeRequests<'_> {
    fn request(&self, sequence: RequestStream, session: u64, turn: u32) -> Option<Request> {
        self.0.request(sequence, session, turn)
    }

    fn render(&self, request: &Request, _: &[String]) -> Result<Prompt, BackendError> {
        let wording = PromptBody::Text(PROMPTS[request.session as usize % PROMPTS.len()].into());
        Ok(Prompt { wording, fields: <_>::default(), tokens: None })
    }

    fn layout(&self, request: &Request) -> Result<Vec<PromptSegment>, BackendError> {
        self.0.layout(request)
    }

    fn count_tokens(&self, text: &str) -> Option<u32> {
        self.0.count_tokens(text)
    }
}

/// Keeps a run's records, and ends it at the first failure: after one, the rest would only cost time or money.
#[derive(Default)]
pub struct RecordCollector(pub Vec<RequestRecord>);

impl Observer for RecordCollector {
    fn record(&mut self, record: RequestRecord) {
        self.0.push(record);
    }

    fn tick(&mut self, _: Tick) -> Option<StopReason> {
        self.0.iter().any(|record| record.failure().is_some()).then_some(StopReason::MaxErrorRate)
    }
}
