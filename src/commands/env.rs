//! `tailmark env`

use tailmark::EnvCaptureSpec;
use tailmark_report as view;

use crate::console;
use crate::exit::Outcome;

pub fn run(spec: &EnvCaptureSpec) -> Outcome {
    let capture = spec.run()?;
    console::answer(spec.json, &capture, || view::environment::capture(&capture), &[]);
    Ok(())
}
