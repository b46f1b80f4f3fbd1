//! Records a server, its machine and this one, without sending any load.

use std::path::PathBuf;

use tailmark_core::{EnvCapture, Environment};
use tailmark_host::Shell;
use tailmark_host::system::{ProvenanceInputs, hash_file};
use tailmark_http::{Client, ConnectionConfig, Endpoint, Header, Model, Threads};
use tailmark_store::files::OutputKind;
use tailmark_util::file::write_json;
use tailmark_util::text::printable;

use crate::error::Error;
use crate::output::reserve;
use crate::spec::{NoteSpec, Spec};

crate::spec! {
    /// What to record of a server and its machine.
    pub struct EnvCaptureSpec {
        /// The server, with or without /v1
        url: Option<String> = key(Own, RoutesKey);
        /// The model [default: the server's only model]
        model: Option<String> = key(Own, Harmless).value("NAME").requires(&["url"]);
        /// The environment variable that holds the API key
        api_key_env: Option<String> = key(Own, ChoosesKey).value("NAME").requires(&["url"]).of_host();
        /// An extra header, as in 'X-Team: search'
        header: Vec<String> = key(Own, Harmless).short('H').value("NAME: VALUE").requires(&["url"])
            .table_joint(": ").secret().of_host();
        /// Also trust the certificates in this PEM file
        ca_file: Option<PathBuf> = key(Own, RoutesKey).value("FILE").requires(&["url"]);
        /// Trust any certificate
        insecure: bool = key(Own, RoutesKey).requires(&["url"]);
        /// Use HTTP/2
        http2: bool = key(Own, Harmless).requires(&["url"]);
        /// A command prefix that reaches the server's machine, as in 'ssh gpu-box' or 'docker exec vllm'
        on: Option<String> = key(Own, StartsProgram).value("PREFIX");
        /// The server's container image, whose digest is looked up on its machine
        image: Option<String> = key(Own, Harmless).value("NAME");
        /// Record this file's SHA-256
        corpus: Option<PathBuf> = key(Own, Harmless).value("FILE");
        notes: NoteSpec;
        /// Also write the JSON to this file
        output: Option<PathBuf> = key(CommandLine, Harmless).short('o').value("FILE").heading("Outcome");
        /// Print one JSON document, and nothing else, on standard output
        json: bool = key(CommandLine, Harmless).heading("Outcome");
    }
}

impl EnvCaptureSpec {
    /// Asks the server and the machines, and writes the output file if there is one.
    pub fn run(&self) -> Result<EnvCapture, Error> {
        self.validate()?;
        let notes = self.notes.notes()?;
        let output = self.output.as_deref().map(|path| reserve(Some(path), OutputKind::Capture)).transpose()?;
        let corpus = self.corpus.as_deref().map(hash_file).transpose()?;
        let (mut environment, mut url, mut model) = (Environment::default(), None, None);
        if let Some(mut client) = self.url.as_deref().map(|url| self.client(url)).transpose()? {
            let found = self.find_model(&client)?;
            environment.server = client.identify(&found).clone();
            (environment.clock, environment.proxy) = (client.clock(), client.proxy());
            (url, model) = (Some(client.endpoint().to_string()), Some(found.id));
        }
        let on = self.on.as_deref().map(Shell::through);
        let (image, on) = (self.image.as_deref(), on.as_ref());
        let inputs =
            ProvenanceInputs { url: url.as_deref(), model: model.as_deref(), notes: &notes, launch: None, on, image };
        inputs.fill(&mut environment).map_err(|error| Error::usage(format!("--on: {error}")))?;
        let capture = EnvCapture { captured_at: jiff::Timestamp::now(), url, environment, corpus };
        output.iter().try_for_each(|output| write_json(output.path(), &capture))?;
        Ok(capture)
    }

    fn client(&self, url: &str) -> Result<Client, Error> {
        let endpoint: Endpoint = url.parse().map_err(|why| Error::usage(format!("--url: {why}")))?;
        let key = self.api_key_env.iter().map(|name| match std::env::var(name) {
            Ok(key) if !key.trim().is_empty() => Header::bearer(&key).map_err(|why| format!("the API key: {why}")),
            _ => Err("--api-key-env takes a variable's name, and that variable is not set or is empty".into()),
        });
        let own = self.header.iter().map(|header| header.parse().map_err(|why| format!("--header: {why}")));
        let config = ConnectionConfig {
            headers: key.chain(own).collect::<Result<_, _>>().map_err(Error::Usage)?,
            ca_file: self.ca_file.clone(),
            insecure: self.insecure,
            http2: self.http2,
            ..ConnectionConfig::to(endpoint)
        };
        Ok(Client::new(config, Threads::AsNeeded)?)
    }

    fn find_model(&self, client: &Client) -> Result<Model, Error> {
        let at = client.endpoint();
        let mut models = client.models().map_err(|failure| match failure.status {
            Some(401 | 403) => {
                Error::usage(format!("{at} refused ({failure}); name a key's variable with --api-key-env"))
            }
            _ => Error::no_measurement(format!("{at} did not list its models: {failure}; check --url")),
        })?;
        let names: Vec<_> = models.iter().take(12).map(|model| format!("'{}'", printable(&model.id, 100))).collect();
        models.retain(|it| self.model.as_ref().is_none_or(|wanted| it.id == *wanted || it.aliases.contains(wanted)));
        let several = || Error::usage(format!("{at} serves [{}]; name one with --model", names.join(", ")));
        models.pop().filter(|_| models.is_empty()).ok_or_else(several)
    }
}
