//! `tailmark completions`

use clap::Command;
use clap_complete::Shell;

use crate::console;
use crate::exit::Outcome;

#[derive(clap::Args)]
pub struct Args {
    /// The shell
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn run(args: &Args, whole: &Command) -> Outcome {
    // clap_complete would offer hidden commands too.
    let mut offered = Command::new(whole.get_name().to_string())
        .version(env!("CARGO_PKG_VERSION"))
        .args(whole.get_arguments())
        .subcommands(whole.get_subcommands().filter(|command| !command.is_hide_set()));
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut offered, whole.get_name(), &mut script);
    console::out(&*String::from_utf8_lossy(&script));
    Ok(())
}
