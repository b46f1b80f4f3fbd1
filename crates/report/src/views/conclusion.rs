//! A result's [`Outcome`] as a banner and as checks. The outcome decides; this chooses the words and the colour.

use tailmark_analysis::result::ResultHeader;
use tailmark_analysis::{CheckKind, Outcome, Reason};
use tailmark_core::GateOutcome;

use crate::format::{capitalized, printable};
use crate::model::{Banner, Caveat, Document, Report, Source, Tone, strong};

/// A headline, and the tone that it has if the result passed.
pub type Verdict = (Tone, String);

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

    /// The first reason that is not a comparison's gate, which has a banner of its own.
    pub fn reason(&self) -> Option<&Reason> {
        self.outcome.reasons.iter().find(|it| !matches!(it, Reason::GateFailed | Reason::GateInconclusive))
    }

    /// `passed` is the tone of a whole result that has no reason against it.
    pub fn tone(&self, passed: Tone) -> Tone {
        match self.reason() {
            Some(Reason::Running) => Tone::Caution,
            Some(reason) => GateOutcome::from(reason.status()).into(),
            None if self.partial.is_some() => passed.min(Tone::Caution),
            None => passed,
        }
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
    /// Adds a result's banner, checks and warnings. The banner's body is the result's name, `heading` and `findings`.
    pub(super) fn conclude(&mut self, source: Source, conclusion: Conclusion, verdict: Verdict, parts: [Document; 3]) {
        let ((passed, headline), [heading, findings, warnings]) = (verdict, parts);
        let is_headline = |kind: &CheckKind| {
            matches!(kind, CheckKind::ConfirmedCapacity | CheckKind::FeasibleSetting | CheckKind::TunedSetting)
        };
        self.add_checks(source.name, &conclusion.outcome, |kind| is_headline(kind).then(|| headline.clone()));
        let tone = conclusion.tone(passed);
        let body = stack![strong(source.name), ": ", heading, conclusion.partial, findings];
        self.announce(tone, source.headline(&headline), body);
        self.warn(source.owner(), warnings);
    }

    /// Adds a result's banner and its checks, and its warnings with any on how much of it was measured.
    pub(super) fn add_banner(&mut self, source: Source, conclusion: Conclusion, banner: Banner, warnings: Document) {
        let Banner { answer, overview, body } = banner;
        let is_headline = |kind: &CheckKind| matches!(kind, CheckKind::ConfirmedCapacity | CheckKind::FeasibleSetting);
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
