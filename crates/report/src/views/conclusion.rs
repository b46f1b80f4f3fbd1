//! A result's [`Outcome`] as a banner and as checks. The outcome decides; this chooses the words.

use tailmark_analysis::result::ResultHeader;
use tailmark_analysis::{CheckKind, Outcome, Reason};

use crate::format::{capitalized, printable};
use crate::model::{Banner, Caveat, Document, Report, Source, strong};

pub struct Conclusion {
    pub outcome: Outcome,
    /// Says why, if less was measured than planned.
    pub partial: Option<Caveat>,
}

impl Conclusion {
    pub fn new(outcome: Outcome, header: Option<&ResultHeader>) -> Self {
        let why = |it: &ResultHeader| {
            Reason::of_unfinished(it).map(|why| why.to_string()).or(it.stopped.map(|stop| stop.to_string()))
        };
        Self { outcome, partial: header.filter(|it| it.partial).and_then(why).map(Caveat::Partial) }
    }
}

/// For a reason that a view has no words of its own for.
pub fn headline(reason: &Reason) -> String {
    match reason {
        Reason::Stopped(why) => format!("The measurement did not finish: {why}"),
        Reason::Running => "The measurement is still running".into(),
        Reason::Unfinished | Reason::SimSweepInterrupted => format!("The measurement did not finish: {reason}"),
        Reason::TooManyErrors(errors) => format!("Too many errors: {errors}"),
        Reason::TooManyErrorsAtBestPoint(errors) => format!("Too many errors at every point: {errors}"),
        Reason::NoLoadMeetsSlo => "No load meets this SLO".into(),
        Reason::ErrorsAtAnyLoad => "Requests fail whatever the load".into(),
        Reason::ClientBound => "The client could not push the server to its limit".into(),
        Reason::NoCapacity(_) => "No load has passed a whole window yet".into(),
        Reason::Invalid(_) => "This result is invalid".into(),
        other => capitalized(&printable(&other.to_string(), 300)),
    }
}

impl Report {
    /// Adds a result's banner and its checks, and its warnings with any on how much of it was measured.
    pub(super) fn add_banner(&mut self, source: Source, conclusion: Conclusion, banner: Banner, warnings: Document) {
        let Banner { answer, overview, body } = banner;
        let is_headline = |kind: &CheckKind| {
            matches!(kind, CheckKind::ConfirmedCapacity | CheckKind::FeasibleSetting | CheckKind::TunedSetting)
        };
        self.add_checks(source.name, &conclusion.outcome, |kind| is_headline(kind).then(|| answer.headline.clone()));
        self.banners.push(Banner {
            answer: source.answer(answer),
            overview,
            body: stack![strong(source.name), ": ", body],
        });
        self.warn(source.owner(), stack![conclusion.partial, warnings]);
    }

    /// All but a gate's, which come with its comparison. `message` may replace a check's own reason.
    pub(super) fn add_checks(&mut self, suite: &str, of: &Outcome, message: impl Fn(&CheckKind) -> Option<String>) {
        for check in of.checks.iter().filter(|check| !matches!(check.kind, CheckKind::Gate(_))) {
            let message = message(&check.kind).unwrap_or(check.reason.clone());
            self.check(suite, &check.kind.to_string(), check.outcome, &message);
        }
    }
}
