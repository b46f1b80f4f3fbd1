//! `env capture` and `doctor`, which look at a setup and measure nothing.

use tailmark::doctor::{self, DoctorSpec, Step};
use tailmark::{EnvCaptureSpec, Status};
use tailmark_report as view;

use crate::console;
use crate::exit::{CliError, Outcome};
use crate::signals::Signals;

pub fn capture(spec: &EnvCaptureSpec) -> Outcome {
    let capture = spec.run()?;
    console::answer(spec.json, &capture, || view::environment::result(&capture), &[]);
    Ok(())
}

pub const DOCTOR_HELP: &str = "The server gets at most 6 requests: up to 3 for one token (or the fewest it accepts), and 3 for 48 tokens.\n\n\
                        Exit codes: 0 no check failed, 1 a check failed, 2 bad usage or input, \
                        3 an essential check could not be made, 4 the server did not answer.";

pub fn doctor(spec: &DoctorSpec) -> Outcome {
    let _signals = Signals::listen();
    let found = doctor::check(spec, |step| match step {
        Step::Server { url, replies } => console::note(format!("Asking {url} for {replies} short replies\n")),
        Step::Client => console::note("Trying the load on an embedded server\n"),
    })?;
    console::note("\n");
    console::answer(spec.json, &found.report, || view::doctor::result(&found.report), &found.warnings);
    let unchecked = "the server could not be checked".to_string();
    match (found.server_error.map(CliError::from), found.failure) {
        (Some(CliError::Usage(_)), _) => Err(CliError::Usage(unchecked)),
        (Some(CliError::Ended(status, _)), _) => Err(CliError::Ended(status, unchecked)),
        (None, Some((Status::Failed, why))) => Err(CliError::Ended(Status::Failed, why)),
        (None, Some((_, why))) => Err(CliError::Ended(Status::Inconclusive, why)),
        (None, None) => Ok(()),
    }
}
