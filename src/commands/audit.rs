//! `tailmark audit`

use tailmark::AuditSpec;
use tailmark_report as view;

use crate::console;
use crate::exit::Outcome;

pub fn run(spec: &AuditSpec) -> Outcome {
    let audit = spec.run()?;
    console::answer(spec.json, &audit, || view::audit::result(&audit), &audit.warnings);
    Ok(())
}
