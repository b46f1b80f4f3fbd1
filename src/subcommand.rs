//! One command: its name, its settings, and the function that it calls.

use std::sync::LazyLock;

use clap::{ArgMatches, Command};
use tailmark::spec::{Keys, Settings, Spec};

use crate::exit::{CliError, Outcome};
use crate::flags;

static NO_KEYS: LazyLock<Keys> = LazyLock::new(Keys::default);

/// What a command is called with.
pub struct Call<'a> {
    /// The whole command line's definition.
    pub cli: &'a Command,
    pub matches: &'a ArgMatches,
    /// What a settings file adds to the flags.
    pub of_file: &'a Settings,
}

pub struct Subcommand {
    /// As in `corpus.stats`.
    pub name: &'static str,
    pub keys: &'static Keys,
    /// Without its keys and the commands under it.
    definition: Command,
    pub run: Box<dyn Fn(&Call) -> Outcome>,
}

impl Subcommand {
    /// One that takes a spec.
    pub fn new<S: Spec + 'static>(run: fn(&S) -> Outcome) -> Self {
        Self::with_text(move |spec, _| run(spec))
    }

    /// One that needs its settings as text too.
    pub fn with_text<S: Spec>(run: impl Fn(&S, &Settings) -> Outcome + 'static) -> Self {
        let run = move |call: &Call| {
            let (spec, given) = flags::read(call.matches, call.of_file)?;
            run(&spec, &given)
        };
        Self { keys: S::keys(), ..Self::plain(run) }
    }

    /// One whose arguments are no settings, and which no file can give.
    pub fn with_args<A: clap::Args + 'static>(run: fn(&A, &Command) -> Outcome) -> Self {
        let run = move |call: &Call| run(&A::from_arg_matches(call.matches).map_err(CliError::usage)?, call.cli);
        Self::plain(run).with(A::augment_args)
    }

    /// One without arguments.
    pub fn plain(run: impl Fn(&Call) -> Outcome + 'static) -> Self {
        Self { name: "", keys: &NO_KEYS, definition: Command::default(), run: Box::new(run) }
    }

    /// One that only has others under it.
    pub fn parent() -> Self {
        Self::plain(|_| Err(CliError::usage("give a command")))
            .with(|command| command.subcommand_required(true).arg_required_else_help(true))
    }

    pub fn named(self, name: &'static str, about: &'static str) -> Self {
        Self { name, ..self }.with(|command| command.name(name.rsplit('.').next().unwrap_or(name)).about(about))
    }

    pub fn with(self, change: impl FnOnce(Command) -> Command) -> Self {
        Self { definition: change(self.definition), ..self }
    }

    /// Its help ends in `text`.
    pub fn closing(self, text: &'static str) -> Self {
        self.with(|command| command.after_help(text))
    }
}

/// `parent`, with those of `all` under it whose names begin with `prefix`.
pub fn tree(parent: Command, prefix: &str, all: &[Subcommand]) -> Command {
    let children = all.iter().filter(|it| it.name.strip_prefix(prefix).is_some_and(|rest| !rest.contains('.')));
    parent.subcommands(
        children.map(|it| tree(flags::with_keys(it.definition.clone(), it.keys), &format!("{}.", it.name), all)),
    )
}
