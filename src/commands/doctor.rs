//! `tailmark doctor`

use tailmark::doctor::{self, DoctorSpec, Step};
use tailmark_report as view;

use crate::console;
use crate::exit::{CliError, Exit, Outcome};
use crate::signals::Signals;

pub const HELP: &str = "The server is asked for at most 6 replies: up to 3 of one token, or the fewest it takes, and 3 of 48 tokens.\n\n\
                        Exit codes: 0 no check failed, 1 a check failed, 2 bad usage or input, \
                        3 an essential check could not be made, 4 the server did not answer.";

pub fn run(spec: &DoctorSpec) -> Outcome {
    let _signals = Signals::listen();
    let found = doctor::check(spec, |step| match step {
        Step::Server { url, replies } => console::note(format!("Asking {url} for {replies} short replies\n")),
        Step::Client => console::note("Trying the load on an embedded server\n"),
    })?;
    console::note("\n");
    console::answer(spec.json, &found.report, || view::doctor::result(&found.report), &found.warnings);
    match (found.server_error, found.failure) {
        (Some(error), _) => Err(CliError::from(error).exit.because("the server could not be checked")),
        (None, Some((tailmark_analysis::Status::Failed, why))) => Err(Exit::Failed.because(why)),
        (None, Some((_, why))) => Err(Exit::Inconclusive.because(why)),
        (None, None) => Ok(()),
    }
}
