//! Finds out, with a few small requests, whether and how a server can be measured.

mod check;
mod dialect;
mod model;

use std::path::Path;

use serde_json::{Map, Value};
use tailmark_load::{Client, Model};
use tailmark_record::text::{grouped, printable};
use tailmark_record::{
    Backend, Budget, Environment, ErrorKind, Failure, Mix, Nanos, Plan, ServerInfo, Warning, WarningCode,
};
use tailmark_workload::{Hub, Tokenizer, TokenizerError, Writer};

use self::check::Checks;
use self::dialect::Dialect;

#[derive(Debug, thiserror::Error)]
pub enum PreflightError {
    /// The server answered, and something in the command must change.
    #[error("{0}")]
    Usage(String),
    #[error("{0}")]
    Unavailable(String),
}

/// What the user asked for beside the plan.
pub struct Preflight<'a> {
    /// How long the server may take to get ready.
    pub wait: Nanos,
    /// No check outlasts this time on the client's clock.
    pub max_time: Nanos,
    pub tokenizer: Option<&'a str>,
    pub hub: &'a Hub,
    /// The user's own fields for each request. A null removes one of the usual ones.
    pub extra_body: &'a Map<String, Value>,
    pub salt: u64,
}

/// All that a protocol needs beside its backend.
pub struct Ready {
    pub plan: Plan,
    pub writer: Writer,
    /// Without the client's machine.
    pub environment: Environment,
    pub warnings: Vec<Warning>,
    pub budget: Budget,
}

impl Ready {
    /// For the simulator in virtual time, which needs no text.
    pub fn without_checks(plan: Plan, server: ServerInfo, budget: Budget) -> Result<Self, PreflightError> {
        let warnings = fit_context(&plan, &server)?.into_iter().collect();
        let environment = Environment { server, clock: tailmark_record::Clock::Virtual, ..Environment::default() };
        Ok(Self { writer: Writer::new(None, plan.target.api), plan, environment, warnings, budget })
    }
}

impl Preflight<'_> {
    /// Completes the plan's target. An empty model name asks for the server's only model.
    pub fn run(&self, client: &mut Client, mut plan: Plan, mut budget: Budget) -> Result<Ready, PreflightError> {
        let found = model::find(client, &plan.target.model, self.wait)?;
        let server = client.identify(&found.model).clone();
        let mut warnings: Vec<_> = found.warning.into_iter().chain(fit_context(&plan, &server)?).collect();
        plan.target.model = found.model.id.clone();
        let dialect = Dialect::new(server.engine, client.endpoint(), self.extra_body, &mut plan.target);

        let patience = found.patience.min(plan.timeout).min(self.max_time - client.elapsed());
        let mut checks = Checks::new(client, dialect, &mut budget, self.salt, patience);
        // Before the tokenizer, so that a wrong key never waits for a download.
        let plain = Writer::new(None, plan.target.api);
        let first = checks.first(&mut plan.target, &plain, &mut warnings)?;
        let (tokenizer_name, tokenizer, lack) = match self.open_tokenizer(client, &found.model) {
            Ok((name, tokenizer)) => (Some(name), Some(tokenizer), None),
            Err(why) => (None, None, Some(why)),
        };
        let mut writer = Writer::new(tokenizer, plan.target.api);
        let is_counted = checks.calibrate(&plan, &mut writer, &plain, first);
        if let Some(why) = lack {
            let outcome = if is_counted { "follow the server's own counts" } else { "are guessed at a token a word" };
            let message =
                format!("no tokenizer ({why}), so prompt lengths {outcome}; --tokenizer takes a folder or hub name");
            warnings.push(Warning::new(WarningCode::NoTokenizer, message));
        }
        if let Some(proxy) = client.proxy() {
            let message = format!(
                "requests go through the proxy {proxy}, which may delay or bunch tokens; --proxy none goes direct"
            );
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
        Ok(Ready { plan, writer, environment, warnings, budget })
    }

    /// With its name, or why there is none.
    fn open_tokenizer(&self, client: &Client, model: &Model) -> Result<(String, Tokenizer), String> {
        let is_here =
            |source: &&str| client.endpoint().is_local() && Path::new(source).join("tokenizer.json").is_file();
        if let Some(place) = self.tokenizer.or(model.source.as_deref().filter(is_here)) {
            let tokenizer = Tokenizer::open(place, self.hub).map_err(|error| error.to_string())?;
            return Ok((printable(place, 200), tokenizer));
        }
        for name in model.source.iter().chain([&model.id]) {
            match Tokenizer::from_hub(name, self.hub) {
                Err(TokenizerError::NoSuchPlace(_)) => {}
                outcome => {
                    return outcome.map(|tokenizer| (name.clone(), tokenizer)).map_err(|error| error.to_string());
                }
            }
        }
        Err(format!("'{}' is no name on the model hub", printable(&model.id, 100)))
    }
}

fn fit_context(plan: &Plan, server: &ServerInfo) -> Result<Option<Warning>, PreflightError> {
    let Some(context) = server.context_tokens else { return Ok(None) };
    let usual = (plan.prompt_tokens.most(), plan.output_tokens.most());
    let classes = plan.mix.iter().flat_map(Mix::classes).map(|it| (it.prompt_tokens.most(), it.output_tokens.most()));
    let (prompt, output) = classes.max_by_key(|(prompt, output)| prompt + output).unwrap_or(usual);
    let (output, holds) = (if plan.target.api.generates() { output } else { 0 }, grouped(context.into()));
    if plan.prompt_tokens.most() + u32::from(plan.target.api.generates()) > context {
        let message = format!(
            "prompts of {} tokens leave no room in the server's context of {holds}; ask for shorter ones",
            plan.prompt_tokens
        );
        return Err(PreflightError::Usage(message));
    }
    let message = format!(
        "{prompt} tokens in and {output} out pass the server's context of {holds}, so replies will be cut or refused; ask for fewer"
    );
    Ok((prompt + output > context).then(|| Warning::new(WarningCode::PastContext, message)))
}

/// What a failure of `doing` something means for the user.
fn explain(client: &Client, doing: &str, failure: &Failure, otherwise: &str) -> PreflightError {
    let tell = |advice: &str| format!("{doing} at {} failed ({}): {failure}{advice}", client.endpoint(), failure.kind);
    match (failure.kind, failure.status) {
        (ErrorKind::Connect, _) => PreflightError::Unavailable(format!(
            "{failure}; check --url and that the server is running, or give it time to start with --wait 5m"
        )),
        (ErrorKind::Tls | ErrorKind::Client, _) => {
            PreflightError::Unavailable(format!("{}: {failure}", client.endpoint()))
        }
        (_, Some(401 | 403)) => {
            PreflightError::Usage(tell("; name the variable that holds a valid key with --api-key-env"))
        }
        (_, Some(503)) => {
            PreflightError::Unavailable(tell("; if the server is still loading, give it time with --wait 5m"))
        }
        (ErrorKind::Rejected | ErrorKind::Protocol, _) => PreflightError::Usage(tell(&format!("; {otherwise}"))),
        _ => PreflightError::Unavailable(tell("")),
    }
}
