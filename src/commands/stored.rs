//! `tailmark list` and `tailmark show`

use tailmark::{ListSpec, ShowSpec, view_of};
use tailmark_report::{self as view, ViewOptions};
use tailmark_util::file::shown;

use crate::exit::Outcome;
use crate::{console, reply};

pub fn list(spec: &ListSpec) -> Outcome {
    let listing = spec.run()?;
    let folder = if spec.folder.as_os_str() == "." { "this folder".into() } else { shown(&spec.folder) };
    console::answer(spec.json, &listing, || view::listing::result(&folder, &listing), &listing.warnings);
    Ok(())
}

/// Its exit code says that the result could be read, whatever that came to.
pub fn show(spec: &ShowSpec) -> Outcome {
    let (result, noise) = spec.run()?;
    let (view, options) = (view_of(&result), ViewOptions { all_metrics: spec.all_metrics, noise: noise.as_ref() });
    console::result(spec.json, &result, || view.text(options), view.warnings(0));
    reply::with(|reply| reply.stored_outcome = Some(result.outcome()));
    Ok(())
}
