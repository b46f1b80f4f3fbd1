//! Results on one page, as HTML, Markdown or JUnit.

mod builder;
mod files;

use tailmark_analysis::Outcome;
use tailmark_core::{GateOutcome, Warning};

use self::builder::ReportBuilder;
pub use self::files::ReportSpec;
use crate::error::{Error, refuse_if};
use crate::open::NamedResult;
use crate::spec::VerdictSpec;

crate::choices! {
    /// What a report is written as.
    pub enum ReportFormat {
        /// One self-contained page.
        Html = "html",
        /// For a pull request or a job summary.
        Markdown = "markdown" | "md",
        /// JUnit XML, for CI.
        Junit = "junit" | "xml",
    }
}

/// A finished report.
pub struct Report {
    /// That of the gate that the report was asked for, and not of those that its results were measured under.
    pub outcome: Outcome,
    /// Those of a history, which no other command shows.
    pub warnings: Vec<Warning>,
    page: tailmark_report::Report,
    inconclusive: GateOutcome,
}

impl Report {
    /// The one that its page opens with.
    pub fn answer(&self) -> Option<&tailmark_report::Answer> {
        self.page.answer()
    }

    /// What the worst of its checks came to, those stored with its results too. JUnit lists the same checks.
    pub fn checked(&self) -> Outcome {
        Outcome::of_gates([self.page.worst_check()])
    }

    /// The whole text of its file.
    pub fn render(&self, format: ReportFormat) -> String {
        match format {
            ReportFormat::Html => self.page.html(),
            ReportFormat::Markdown => self.page.markdown(),
            ReportFormat::Junit => self.page.junit(self.inconclusive),
        }
    }
}

/// Puts `results` on one page, each set against the first of its kind.
pub fn report(results: impl IntoIterator<Item = NamedResult>, verdict: &VerdictSpec) -> Result<Report, Error> {
    crate::compare::validate(verdict)?;
    let (mut builder, kinds) = (ReportBuilder::new(verdict), grouped_by(results, NamedResult::kind));
    refuse_if!(kinds.is_empty(), "a report needs at least one result");
    for (_, results) in kinds {
        builder.add(results)?;
    }
    Ok(builder.finish())
}

/// In the order in which the keys first appear.
fn grouped_by<T, K: PartialEq>(all: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<(K, Vec<T>)> {
    let mut groups: Vec<(K, Vec<T>)> = Vec::new();
    for item in all {
        let key = key(&item);
        match groups.iter_mut().find(|(known, _)| *known == key) {
            Some((_, items)) => items.push(item),
            None => groups.push((key, vec![item])),
        }
    }
    groups
}
