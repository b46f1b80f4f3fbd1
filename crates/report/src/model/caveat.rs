//! Warnings, and the footnotes that tie them to values. Both stay typed until they are written.

use std::fmt;

use tailmark_analysis::result::Run;
use tailmark_core::{Severity, Warning, WarningCode};
use tailmark_util::text::printable;

use super::span::{Line, Span, bad, caution, dim};

/// How many warnings are shown without being asked for.
const MAX_OPEN: usize = 3;

/// Something to know before trusting a result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Caveat {
    /// `place` names the runs or steps that have it.
    Warning { code: WarningCode, severity: Severity, metrics: Vec<String>, message: String, place: Option<String> },
    /// Why less was measured than planned.
    Partial(String),
    /// How the input was read.
    Remark(String),
}

impl Caveat {
    pub fn new(warning: &Warning, place: Option<String>) -> Self {
        let Warning { code, message, metrics, .. } = warning.clone();
        Self::Warning { code, severity: warning.severity(), metrics, message, place }
    }

    /// Splits `items` into those to show, which are the worst few that could change a conclusion, and the others.
    /// A code is shown once.
    pub fn rank<T>(items: impl IntoIterator<Item = T>, caveat: impl Fn(&T) -> &Self) -> (Vec<T>, Vec<T>) {
        let mut items = Vec::from_iter(items);
        items.sort_by_key(|item| caveat(item).severity());
        let (mut open, mut rest) = (Vec::new(), Vec::new());
        for item in items {
            let own = caveat(&item);
            let is_repeat = own.code().is_some() && open.iter().any(|other| caveat(other).code() == own.code());
            let is_open = open.len() < MAX_OPEN && own.severity() != Severity::Minor && !is_repeat;
            if is_open { &mut open } else { &mut rest }.push(item);
        }
        (open, rest)
    }

    pub fn severity(&self) -> Severity {
        match self {
            Self::Warning { severity, .. } => *severity,
            Self::Partial(_) => Severity::Major,
            Self::Remark(_) => Severity::Uncertainty,
        }
    }

    fn code(&self) -> Option<WarningCode> {
        match self {
            Self::Warning { code, .. } => Some(*code),
            Self::Partial(_) | Self::Remark(_) => None,
        }
    }

    /// Makes it minor if it concerns only other metrics than `keys`.
    pub(super) fn focus_on(&mut self, keys: &[String]) {
        if let Self::Warning { severity, metrics, .. } = self
            && *severity > Severity::Major
            && !metrics.is_empty()
            && !metrics.iter().any(|metric| keys.contains(metric))
        {
            *severity = Severity::Minor;
        }
    }

    pub fn line(&self) -> Line {
        match self {
            Self::Warning { code, message, place, .. } => {
                let label = if code.invalidates() { bad("invalid") } else { caution("warning") };
                let place = place.as_ref().map(|place| format!(" ({place})")).unwrap_or_default();
                vec![label, format!("{place}: {}", printable(message, 1000)).into()]
            }
            Self::Partial(why) => {
                vec![caution("Partial:"), format!(" less was measured than planned, because {why}.").into()]
            }
            Self::Remark(remark) => vec![printable(remark, 2000).into()],
        }
    }
}

/// A sign beside a value. The more serious sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Footnote {
    Warned,
    FewSamples,
}

impl Footnote {
    /// For the metric `key`, if any of the warnings concerns it.
    pub fn of<'a>(warnings: impl IntoIterator<Item = &'a Warning>, key: &str) -> Option<Self> {
        let concerns =
            |it: &&Warning| it.severity() != Severity::Minor && it.metrics.iter().any(|metric| metric == key);
        let concerning = warnings.into_iter().filter(concerns);
        // Tables show modes themselves.
        let codes = concerning.map(|warning| warning.code).filter(|code| *code != WarningCode::Modes);
        codes.map(|code| if code == WarningCode::FewSamples { Self::FewSamples } else { Self::Warned }).min()
    }

    pub fn of_runs<'a>(runs: impl IntoIterator<Item = &'a Run>, key: &str) -> Option<Self> {
        let of_run = |run: &Run| Self::of(&run.warnings, key).or(run.is_too_short_for(key).then_some(Self::FewSamples));
        runs.into_iter().filter_map(of_run).min()
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Warned => "see the warnings",
            Self::FewSamples => "rests on too few requests",
        }
    }

    /// Explains the signs that were used, if any were.
    pub fn legend(used: impl IntoIterator<Item = Option<Self>>) -> Option<Span> {
        let used: Vec<_> = used.into_iter().flatten().collect();
        let signs = [Self::FewSamples, Self::Warned].into_iter().filter(|sign| used.contains(sign));
        let notes = signs.map(|sign| format!("{sign} {}", sign.meaning()));
        notes.reduce(|all, next| format!("{all}   {next}")).map(|line| dim(line + "\n"))
    }
}

impl fmt::Display for Footnote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Warned { "†" } else { "*" })
    }
}

#[cfg(test)]
mod tests {
    use WarningCode::*;

    use super::*;

    #[test]
    fn the_three_worst_kinds_that_could_change_the_conclusion_are_shown() {
        let warn = |code| Warning::new(code, "");
        let all = [
            warn(ClientLag).minor_if(true),
            warn(Modes).about(["itl_p99_ms"]),
            warn(OneRun),
            warn(Trend).about(["ttft_p95_ms"]),
            warn(Errors),
            warn(Errors),
            warn(ServerLost),
        ];
        let shown = |warnings: &[Warning]| {
            let mut caveats: Vec<_> = warnings.iter().map(|it| Caveat::new(it, None)).collect();
            caveats.iter_mut().for_each(|it| it.focus_on(&["ttft_p95_ms".into()]));
            let (open, rest) = Caveat::rank(caveats, |it| it);
            (open.iter().filter_map(Caveat::code).collect::<Vec<_>>(), rest.len())
        };
        assert_eq!(shown(&all), (vec![ServerLost, Errors, Trend], 4));
        assert_eq!(shown(&all[..3]), (vec![OneRun], 2));
    }
}
