//! `tailmark env`

use tailmark::EnvCaptureSpec;

use crate::console;
use crate::exit::{Exit, Outcome};

pub fn run(spec: &EnvCaptureSpec) -> Outcome {
    let capture = spec.run()?;
    console::answer(spec.json, &capture, || tailmark_report::capture(&capture), &[]);
    Ok(Exit::Fine)
}
