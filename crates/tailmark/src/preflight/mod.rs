//! Finds out, with a few small requests, whether and how a server can be measured.

mod answers;
mod check;
mod context;
mod corpus;
mod limit;
mod model;
mod request_fields;

use std::path::Path;

use serde_json::{Map, Value};
use tailmark_analysis::result::RunResult;
use tailmark_core::{
    Backend, Budget, Environment, Nanos, Plan, RequestSource, ServerInfo, Target, TimestampSource, Warning, WarningCode,
};
use tailmark_host::system::ProvenanceInputs;
use tailmark_http::{Client, Model};
use tailmark_util::text::printable;
use tailmark_workload::corpus::{Corpus, RawCorpus, TokenCounter};
use tailmark_workload::{CorpusRequests, Hub, PromptGenerator, SyntheticRequests, Tokenizer, TokenizerError};

pub(crate) use self::answers::{OptionalFields, check_respondent};
use self::check::Checks;
pub(crate) use self::context::lockstep;
use self::request_fields::Dialect;
use crate::error::Error;
use crate::event::Cancel;
use crate::limits::{Carryover, SharedCarryover};

#[derive(Debug, thiserror::Error)]
enum NoTokenizer {
    #[error(transparent)]
    Unreadable(#[from] TokenizerError),
    #[error("'{0}' is not a name on the model hub")]
    NotOnHub(String),
}

/// What the user asked for beside the plan.
pub struct Preflight<'a> {
    /// How long the server may take to get ready.
    pub wait: Nanos,
    /// No check outlasts this time on the client's clock.
    pub max_time: Nanos,
    /// A folder or a name on the hub, in place of the model's own.
    pub tokenizer: Option<&'a str>,
    /// Where tokenizers are fetched.
    pub hub: &'a Hub,
    /// The user's own fields for each request. A null removes one of the default ones.
    pub extra_body: &'a Map<String, Value>,
    /// The text of the checks follows from it.
    pub salt: u64,
}

/// All that a protocol needs beside its backend.
pub struct PreparedRun {
    /// Completed from the server and the corpus.
    pub plan: Plan,
    /// Writes prompts of the lengths that the server counts.
    pub writer: PromptGenerator,
    /// With its tokens counted.
    pub corpus: Option<Corpus>,
    /// Without the client's machine.
    pub environment: Environment,
    /// Of the checks.
    pub warnings: Vec<Warning>,
    /// With what the checks spent.
    pub budget: Budget,
    /// What one run learns of the server for the next.
    pub carryover: SharedCarryover,
}

/// What is to be sent, before any server has had its say.
pub struct UnresolvedPlan {
    /// Its model may still be unknown.
    pub plan: Plan,
    /// Of its corpus.
    pub rows: Option<RawCorpus>,
}

impl UnresolvedPlan {
    /// Names the corpus in the plan.
    pub fn new(mut plan: Plan, rows: Option<RawCorpus>) -> Self {
        if let Some((usage, origin)) = plan.corpus.as_mut().zip(rows.as_ref().map(RawCorpus::origin)) {
            (usage.name, usage.format, usage.sha256) =
                (origin.name.clone(), origin.format.clone(), origin.sha256.clone());
        }
        Self { plan, rows }
    }
}

impl From<Plan> for UnresolvedPlan {
    fn from(plan: Plan) -> Self {
        Self { plan, rows: None }
    }
}

impl PreparedRun {
    /// For the simulator in virtual time, which needs no text, and for a forecast.
    pub fn without_checks(
        unresolved: impl Into<UnresolvedPlan>,
        tokenizer: Option<&Tokenizer>,
        server: ServerInfo,
        budget: Budget,
    ) -> Result<Self, Error> {
        let (UnresolvedPlan { mut plan, rows }, mut warnings) = (unresolved.into(), Vec::new());
        let corpus = rows.map(|rows| corpus::measure(&mut plan, rows, tokenizer, &mut warnings)).transpose()?;
        warnings.extend(context::fit(&plan, corpus.as_ref(), server.context_tokens)?);
        warnings.extend(lockstep(&plan, false));
        if tokenizer.is_none() && plan.corpus.as_ref().is_some_and(|corpus| corpus.has_text) {
            let message = "the corpus's tokens are estimated from its characters; --tokenizer counts them";
            warnings.push(Warning::new(WarningCode::NoTokenizer, message));
        }
        let environment = Environment { server, clock: TimestampSource::Virtual, ..Environment::default() };
        let writer = PromptGenerator::new(None, plan.target.api);
        Ok(Self { plan, writer, corpus, environment, warnings, budget, carryover: SharedCarryover::default() })
    }

    /// A result with no runs yet, which records this machine and the user's `notes`.
    pub fn begin(&self, salt: u64, notes: &[(String, String)]) -> RunResult {
        let environment = with_provenance(self.environment.clone(), &self.plan.target, notes);
        let mut result = RunResult::new(self.plan.clone(), salt, environment, jiff::Timestamp::now());
        result.warnings = self.warnings.clone();
        result
    }

    /// The requests of run `index`, from 0, of `plan`, which may differ from the checked one in its load.
    pub fn requests<'a>(&'a self, plan: &'a Plan, index: u32, salt: u64) -> Box<dyn RequestSource + 'a> {
        let (writer, seed) = (&self.writer, plan.seed_of_run(index));
        match plan.corpus.as_ref().zip(self.corpus.as_ref()) {
            Some((usage, corpus)) => Box::new(CorpusRequests::new(plan, usage, corpus, writer, index, salt)),
            None => Box::new(SyntheticRequests { plan, writer, seed, salt }),
        }
    }
}

/// With this machine, and the user's `notes`. A command that it names already stays.
pub(crate) fn with_provenance(
    mut environment: Environment,
    target: &Target,
    notes: &[(String, String)],
) -> Environment {
    let (url, model, command) = (target.url.as_deref(), Some(&*target.model), environment.command.take());
    // Only another machine can fail to answer, and none is asked.
    let _ = ProvenanceInputs { url, model, notes, ..ProvenanceInputs::default() }.fill(&mut environment);
    Environment { command: command.or(environment.command), ..environment }
}

impl Preflight<'_> {
    /// Completes the plan's target. An empty model name asks for the server's only model.
    pub fn run(
        &self,
        client: &mut Client,
        plan: impl Into<UnresolvedPlan>,
        budget: Budget,
    ) -> Result<PreparedRun, Error> {
        self.run_unless(&Cancel::default(), client, plan.into(), budget)
    }

    pub(crate) fn run_unless(
        &self,
        cancel: &Cancel,
        client: &mut Client,
        unresolved: UnresolvedPlan,
        mut budget: Budget,
    ) -> Result<PreparedRun, Error> {
        let UnresolvedPlan { mut plan, rows } = unresolved;
        let takes_any = plan.corpus.as_ref().is_some_and(|corpus| corpus.own_model);
        let found = model::find(client, &plan.target.model, takes_any, self.wait, cancel)?;
        let server = client.identify(&found.model).clone();
        let mut warnings: Vec<_> = found.warning.into_iter().collect();
        plan.target.model = found.model.id.clone();
        // A corpus is counted first, so that one that won't do costs no request.
        let opened = rows.is_some().then(|| self.open_tokenizer(client, &found.model));
        let tokenizer = opened.iter().flatten().map(|(_, tokenizer)| tokenizer).next();
        let corpus = rows.map(|rows| corpus::measure(&mut plan, rows, tokenizer, &mut warnings)).transpose()?;
        warnings.extend(context::fit(&plan, corpus.as_ref(), server.context_tokens)?);
        warnings.extend(lockstep(&plan, false));
        warnings.extend(model::check_the_rest(client, &plan.target, &server, self.wait, cancel)?);
        let has_images = plan.images.is_some() || corpus.iter().flat_map(Corpus::rows).any(|row| row.has_images);
        if has_images && (budget.max_tokens.is_some() || budget.max_cost.is_some()) {
            let message = "image tokens are unknown until the first reply, so earlier requests may exceed --max-total-tokens \
                 or --max-cost; leave room for them";
            warnings.push(Warning::new(WarningCode::LooseGuard, message));
        }
        let dialect = Dialect::new(&server, client.endpoint(), self.extra_body, &mut plan);

        let timeout = found.timeout.min(plan.timeout).min(self.max_time - client.elapsed());
        let replies = context::reply_lengths(&plan, corpus.as_ref());
        let mut checks = Checks::new(client, dialect, &mut budget, self.salt, timeout, *replies.end(), cancel);
        // Before the tokenizer, so that a wrong key never waits for a download.
        let plain = PromptGenerator::new(None, plan.target.api);
        let first = checks.first(&mut plan.target, &plain, &mut warnings).map_err(|failed| failed.error)?;
        warnings.extend(checks.short_replies(&plan.target, &plain, &replies)?);
        let opened = opened.unwrap_or_else(|| self.open_tokenizer(client, &found.model));
        let lack = opened.as_ref().err().map(ToString::to_string);
        let (tokenizer_name, tokenizer) = opened.ok().unzip();
        let mut writer = PromptGenerator::new(tokenizer, plan.target.api);
        let is_counted = checks.calibrate(&plan, &mut writer, &plain, first);
        checks.learn_excess(&plan.target, &plain, *replies.end());
        cancel.check()?;
        if let Some(why) = writer.tokenizer().and_then(TokenCounter::template_fault).filter(|_| !is_counted) {
            let message = format!("{why}, and the server counts no tokens, so prompts are longer than reported");
            warnings.push(Warning::new(WarningCode::EstimatedTokens, message));
        }
        if let Some(why) = lack {
            let outcome = match is_counted {
                _ if plan.corpus.as_ref().is_some_and(|corpus| corpus.has_text) => {
                    "and those of recorded replies are estimated from the corpus's characters"
                }
                true => "follow the server's own counts",
                false => "are estimated at one token a word",
            };
            let message =
                format!("no tokenizer ({why}), so prompt lengths {outcome}; --tokenizer takes a folder or hub name");
            warnings.push(Warning::new(WarningCode::NoTokenizer, message));
        }
        if let Some(proxy) = client.proxy() {
            let why = "which may delay or bunch tokens; --proxy none connects directly";
            let message = format!("requests go through the proxy {proxy}, {why}");
            warnings.push(Warning::new(WarningCode::Proxy, message));
        }
        let environment = Environment {
            server,
            clock: client.clock(),
            tokenizer: tokenizer_name,
            template_tokens: writer.calibration().tokens_of(0),
            proxy: client.proxy(),
            ..Environment::default()
        };
        let carryover = SharedCarryover::default();
        carryover.extend(Carryover { excess: budget.excess, ..Carryover::default() });
        Ok(PreparedRun { plan, writer, corpus, environment, warnings, budget, carryover })
    }

    /// With its name, or why there is none.
    fn open_tokenizer(&self, client: &Client, model: &Model) -> Result<(String, Tokenizer), NoTokenizer> {
        let is_here =
            |source: &&str| client.endpoint().is_local() && Path::new(source).join("tokenizer.json").is_file();
        if let Some(place) = self.tokenizer.or(model.source.as_deref().filter(is_here)) {
            return Ok((printable(place, 200), Tokenizer::open(place, self.hub)?));
        }
        for name in model.source.iter().chain([&model.id]) {
            match Tokenizer::from_hub(name, self.hub) {
                Err(TokenizerError::NoSuchPlace(_)) => {}
                outcome => return Ok((name.clone(), outcome?)),
            }
        }
        Err(NoTokenizer::NotOnHub(printable(&model.id, 100)))
    }
}
