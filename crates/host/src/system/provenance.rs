//! Fills in what a result says of where it came from. Nothing here reaches the server over HTTP.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::OnceLock;

use tailmark_core::{Deployment, Engine, Environment, ServerInfo};
use tailmark_util::redact;
use tailmark_util::shell::flat_words;
use tailmark_util::text::printable;

use crate::process::is_tailmark;
use crate::system::machine::this_machine;
use crate::system::processes::Process;
use crate::system::{image, machine};
use crate::{ProbeError, Shell};

/// The beginnings of the variables that change how an engine runs.
const RELEVANT: [&str; 22] = [
    "CUDA_",
    "NVIDIA_",
    "NCCL_",
    "VLLM_",
    "SGLANG_",
    "SGL_",
    "TRTLLM_",
    "LLAMA_ARG_",
    "GGML_",
    "OLLAMA_NUM_PARALLEL",
    "OLLAMA_CONTEXT_LENGTH",
    "OLLAMA_FLASH_ATTENTION",
    "OLLAMA_KV_CACHE_TYPE",
    "OMP_",
    "MKL_",
    "KMP_",
    "PYTORCH_",
    "TORCH",
    "TRITON_",
    "FLASHINFER_",
    "HIP_",
    "ROCR_",
];
/// With one of these, a port or a command of this machine may lead to another.
const FORWARDERS: [&str; 14] = [
    "ssh",
    "sshd",
    "sshd-session",
    "autossh",
    "socat",
    "kubectl",
    "oc",
    "helm",
    "sky",
    "srun",
    "sbatch",
    "gcloud",
    "cloudflared",
    "session-manager-plugin",
];
const MAX_CHARS: usize = 16_384;

static ARGUMENTS: OnceLock<Vec<String>> = OnceLock::new();

/// Has results record these in place of the process's own arguments, which a file of settings has added to.
pub fn record_arguments(arguments: Vec<String>) {
    ARGUMENTS.get_or_init(|| arguments);
}

/// tailmark's own command line, without its secrets. The arguments of a program that uses the library are not tailmark's.
pub fn own_command() -> String {
    let own = || {
        std::env::args_os().skip(1).filter(|_| is_tailmark()).map(|word| word.to_string_lossy().into_owned()).collect()
    };
    let arguments = ARGUMENTS.get().cloned().unwrap_or_else(own);
    truncated(&redact::arguments(["tailmark".into()].into_iter().chain(arguments)).text)
}

/// How tailmark started the server.
#[derive(Clone, Copy)]
pub struct LaunchInfo<'a> {
    pub command: &'a str,
    /// Beside tailmark's own variables.
    pub env: &'a BTreeMap<String, String>,
}

/// What the caller knows. Any of it may hold secrets, which are not recorded.
#[derive(Clone, Copy, Default)]
pub struct ProvenanceInputs<'a> {
    /// `None` for the simulator in virtual time, and where there is no server.
    pub url: Option<&'a str>,
    pub model: Option<&'a str>,
    pub notes: &'a [(String, String)],
    pub launch: Option<LaunchInfo<'a>>,
    /// Leads to the server's machine.
    pub on: Option<&'a Shell>,
    /// By default, the one that `launch` names.
    pub image: Option<&'a str>,
}

impl ProvenanceInputs<'_> {
    /// Completes an environment that has the server's own description, while the server runs.
    ///
    /// It fails only if `on` can't be asked, and has then filled in all the rest.
    pub fn fill(&self, environment: &mut Environment) -> Result<(), ProbeError> {
        let here = Shell::here();
        environment.tailmark = env!("CARGO_PKG_VERSION").into();
        environment.command = Some(own_command());
        environment.notes = recorded(self.notes.iter().cloned());
        environment.variables = recorded(relevant(own_variables()));
        environment.client = machine(&here).unwrap_or_else(|_| this_machine());

        let port = self.url.and_then(loopback_port);
        let listener = port.filter(|_| self.on.is_none_or(Shell::is_here)).and_then(Process::listening_on);
        let listening = listener.as_ref().map(Process::arguments).unwrap_or_default();
        let launched = self.launch.map(|launch| flat_words(launch.command)).unwrap_or_default();
        let is_forwarded = launched.iter().chain(listening.first()).any(|word| FORWARDERS.contains(&program(word)));
        let host = self.on.or((port.is_some() && !is_forwarded).then_some(&here));

        let (command, variables) = match (self.launch, listener) {
            (Some(LaunchInfo { command, env }), _) => {
                let inherits = host.is_some_and(Shell::is_here) && !image::starts_container(&launched);
                let variables = relevant(own_variables().filter(|_| inherits)).chain(env.clone());
                (Some(redact::command(command).text), recorded(variables))
            }
            (None, Some(listener)) if !is_forwarded && is_engine(&listening, environment.server.engine) => {
                (Some(redact::arguments(&listening).text), recorded(relevant(listener.variables())))
            }
            _ => (None, BTreeMap::new()),
        };
        let image_host = host.or(self.url.is_none().then_some(&here));
        environment.deployment = Deployment {
            machine: None,
            revision: revision(&environment.server, &flat_words(command.as_deref().unwrap_or("")), self.model),
            model: self.model.map(|model| truncated(&redact::url(model).text)),
            image: self.image.or(image::named_in(&launched)).map(|name| image::identify(name, image_host)),
            command: command.as_deref().map(truncated),
            variables,
        };
        let of_host = |host: &Shell| if host.is_here() { Ok(environment.client.clone()) } else { machine(host) };
        environment.deployment.machine = host.map(of_host).transpose()?;
        Ok(())
    }
}

/// Where the server behind a URL runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ServerLocation {
    /// On another machine, or behind a tunnel to one.
    Elsewhere,
    /// On a port of this machine, with the process that listens there where it can be seen.
    Here(Option<u32>),
}

pub fn server_location(url: &str) -> ServerLocation {
    let forwards = |it: &Process| it.arguments().first().is_some_and(|word| FORWARDERS.contains(&program(word)));
    match loopback_port(url).map(Process::listening_on) {
        None => ServerLocation::Elsewhere,
        Some(Some(listener)) if forwards(&listener) => ServerLocation::Elsewhere,
        Some(listener) => ServerLocation::Here(listener.map(|listener| listener.pid.as_raw() as u32)),
    }
}

fn truncated(text: &str) -> String {
    text.chars().take(MAX_CHARS).collect()
}

fn own_variables() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os().map(|(name, value)| (name.to_string_lossy().into(), value.to_string_lossy().into()))
}

fn relevant(variables: impl Iterator<Item = (String, String)>) -> impl Iterator<Item = (String, String)> {
    variables.filter(|(name, _)| RELEVANT.iter().any(|start| name.starts_with(start)))
}

fn recorded(pairs: impl Iterator<Item = (String, String)>) -> BTreeMap<String, String> {
    pairs.map(|(name, value)| (truncated(&name), truncated(&redact::variable(&name, &value).text))).collect()
}

fn program(word: &str) -> &str {
    word.split([' ', ':']).next().and_then(|path| path.rsplit('/').next()).unwrap_or(word)
}

/// The listener may be a gateway, whose command is not the engine's.
fn is_engine(arguments: &[String], engine: Engine) -> bool {
    let Some(name) = engine.capabilities().program else { return false };
    // A process that has renamed itself has lost its arguments.
    arguments.len() > 1 && arguments.iter().take(3).any(|word| program(word).starts_with(name))
}

fn loopback_port(url: &str) -> Option<u16> {
    let (scheme, rest) = url.split_once("://").unwrap_or(("http", url));
    let address = rest.split(['/', '?']).next()?.rsplit('@').next()?;
    let default = if scheme == "https" { "443" } else { "80" };
    let (host, port) = address.rsplit_once(':').filter(|_| !address.ends_with(']')).unwrap_or((address, default));
    let is_loopback = |address: IpAddr| address.is_loopback() || address.is_unspecified();
    (host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(is_loopback)).then(|| port.parse().ok())?
}

/// The commit in a path of the model hub's cache, or else the revision that was asked for.
fn revision(server: &ServerInfo, command: &[String], model: Option<&str>) -> Option<String> {
    let setting = |names: &[&str]| names.iter().find_map(|name| server.settings.get(*name)).map(String::as_str);
    let flag = |names: &[&str]| {
        command.iter().enumerate().find_map(|(at, word)| match word.split_once('=') {
            Some((name, value)) => names.contains(&name).then_some(value),
            None => command.get(at + 1).filter(|_| names.contains(&word.as_str())).map(String::as_str),
        })
    };
    let paths =
        [setting(&["model_config.model", "model_path"]), flag(&["serve", "--model", "--model-path", "-m"]), model];
    let commit = paths.into_iter().flatten().find_map(|path| path.split_once("/snapshots/")?.1.get(..40));
    let commit = commit.filter(|hex| hex.bytes().all(|byte| byte.is_ascii_hexdigit()));
    commit.or(setting(&["model_config.revision", "revision"])).or(flag(&["--revision"])).map(|it| printable(it, 200))
}
