//! `tailmark audit`

use tailmark::AuditSpec;

use crate::console;
use crate::exit::{Exit, Outcome};

pub fn run(spec: &AuditSpec) -> Outcome {
    let audit = spec.run()?;
    console::answer(spec.json, &audit, || tailmark_report::audit(&audit), &audit.warnings);
    Ok(Exit::Fine)
}
