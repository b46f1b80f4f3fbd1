//! `tailmark env`

use std::path::PathBuf;

use tailmark_core::{EnvCapture, Environment};
use tailmark_host::Shell;
use tailmark_host::system::ProvenanceInputs;
use tailmark_http::{Client, ConnectionConfig, Endpoint, Header, Model, Threads};
use tailmark_store::files::OutputKind;
use tailmark_util::file::write_json;
use tailmark_util::text::printable;

use super::saving::reserve;
use crate::console;
use crate::exit::{CliError, Exit, Outcome};
use crate::flags::NoteFlags;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Record the server, its machine and this one, without secrets; nothing is generated
    Capture(CaptureArgs),
}

#[derive(clap::Args)]
pub struct CaptureArgs {
    /// The server, with or without /v1
    #[arg(long)]
    url: Option<String>,
    /// The model [default: the server's only model]
    #[arg(long, value_name = "NAME", requires = "url")]
    model: Option<String>,
    /// The environment variable that holds the API key
    #[arg(long, value_name = "NAME", requires = "url")]
    api_key_env: Option<String>,
    /// One more header, as in 'X-Team: search'
    #[arg(long = "header", short = 'H', value_name = "NAME: VALUE", requires = "url")]
    headers: Vec<String>,
    /// Also trust the certificates in this PEM file
    #[arg(long, value_name = "FILE", requires = "url")]
    ca_file: Option<PathBuf>,
    /// Trust any certificate
    #[arg(long, requires = "url")]
    insecure: bool,
    /// Speak HTTP/2
    #[arg(long, requires = "url")]
    http2: bool,
    /// What runs a command on the server's machine, as in 'ssh gpu-box' or 'docker exec vllm'
    #[arg(long, value_name = "PREFIX")]
    on: Option<String>,
    /// The server's container image, whose digest is looked up on its machine
    #[arg(long, value_name = "NAME")]
    image: Option<String>,
    /// Record this file's SHA-256
    #[arg(long, value_name = "FILE")]
    corpus: Option<PathBuf>,
    #[command(flatten)]
    notes: NoteFlags,
    /// Also write the JSON to this file
    #[arg(long, short, value_name = "FILE", help_heading = "Outcome")]
    output: Option<PathBuf>,
    /// Print one JSON document, and nothing else, on standard output
    #[arg(long, help_heading = "Outcome")]
    json: bool,
}

pub fn run(Command::Capture(args): &Command) -> Outcome {
    let notes = args.notes.notes()?;
    let output = args.output.as_deref().map(|path| reserve(Some(path), OutputKind::Capture)).transpose()?;
    let corpus = args.corpus.as_deref().map(tailmark_host::system::hash_file).transpose()?;
    let (mut environment, mut url, mut model) = (Environment::default(), None, None);
    if let Some(mut client) = args.client()? {
        let found = args.model(&client)?;
        environment.server = client.identify(&found).clone();
        (environment.clock, environment.proxy) = (client.clock(), client.proxy());
        (url, model) = (Some(client.endpoint().to_string()), Some(found.id));
    }
    let on = args.on.as_deref().map(Shell::through);
    let (image, on) = (args.image.as_deref(), on.as_ref());
    let survey =
        ProvenanceInputs { url: url.as_deref(), model: model.as_deref(), notes: &notes, launch: None, on, image };
    survey.fill(&mut environment).map_err(|error| CliError::usage(format!("--on: {error}")))?;
    let capture = EnvCapture { captured_at: jiff::Timestamp::now(), url, environment, corpus };
    output.iter().try_for_each(|output| write_json(output.path(), &capture))?;
    console::answer(args.json, &capture, || tailmark_report::capture(&capture), &[]);
    Ok(Exit::Fine)
}

impl CaptureArgs {
    fn client(&self) -> Result<Option<Client>, CliError> {
        let Some(url) = &self.url else { return Ok(None) };
        let endpoint: Endpoint = url.parse().map_err(|why| CliError::usage(format!("--url: {why}")))?;
        let key = self.api_key_env.iter().map(|name| match std::env::var(name) {
            Ok(key) if !key.trim().is_empty() => Header::bearer(&key).map_err(|why| format!("the API key: {why}")),
            _ => Err("--api-key-env takes a variable's name, and that variable is not set or is empty".into()),
        });
        let own = self.headers.iter().map(|header| header.parse().map_err(|why| format!("--header: {why}")));
        let access = ConnectionConfig {
            headers: key.chain(own).collect::<Result<_, _>>().map_err(CliError::usage)?,
            ca_file: self.ca_file.clone(),
            insecure: self.insecure,
            http2: self.http2,
            ..ConnectionConfig::to(endpoint)
        };
        Ok(Some(Client::new(access, Threads::AsNeeded)?))
    }

    fn model(&self, client: &Client) -> Result<Model, CliError> {
        let at = client.endpoint();
        let mut models = client.models().map_err(|failure| match failure.status {
            Some(401 | 403) => {
                CliError::usage(format!("{at} refused ({failure}); name a key's variable with --api-key-env"))
            }
            _ => CliError::no_measurement(format!("{at} did not list its models: {failure}; check --url")),
        })?;
        let names: Vec<_> = models.iter().take(12).map(|model| format!("'{}'", printable(&model.id, 100))).collect();
        models.retain(|it| self.model.as_ref().is_none_or(|wanted| it.id == *wanted || it.aliases.contains(wanted)));
        let several = || CliError::usage(format!("{at} serves [{}]; name one with --model", names.join(", ")));
        models.pop().filter(|_| models.is_empty()).ok_or_else(several)
    }
}
