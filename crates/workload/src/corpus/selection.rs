//! Which rows of a corpus are taken, and how they are cut down.

use std::fmt;
use std::num::NonZeroU32;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use tailmark_core::Nanos;
use tailmark_util::time::parse_date;
use tailmark_util::{ParseError, ParseResult, bail, ensure};

use super::row::MAX_TOKENS;
use super::{CorpusRow, Input};

const DAY: Nanos = Nanos::from_secs(86_400);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Selection {
    /// A row is taken if its route or its model is one of these. Empty for all.
    pub routes: Vec<String>,
    pub since: Option<Since>,
    pub window: Option<TimeWindow>,
    pub scale: Option<Scale>,
    pub max_prompt_tokens: Option<NonZeroU32>,
    pub max_turns: Option<NonZeroU32>,
}

impl Selection {
    pub(crate) fn has_route_of(&self, row: &CorpusRow) -> bool {
        let own = || row.route.iter().chain(&row.model);
        self.routes.is_empty() || self.routes.iter().any(|route| own().any(|own| own.eq_ignore_ascii_case(route)))
    }

    pub(crate) fn admits_prompt(&self, tokens: u32) -> bool {
        self.max_prompt_tokens.is_none_or(|max| tokens <= max.get())
    }

    /// Applies the cap on turns and the scale.
    pub(crate) fn cut(&self, row: &mut CorpusRow) -> ParseResult<()> {
        row.turns.truncate(self.max_turns.map_or(usize::MAX, |max| max.get() as usize));
        self.scale.map_or(Ok(()), |scale| scale.apply(row))
    }
}

/// The flags that are set.
impl fmt::Display for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let others = [
            self.since.map(|since| format!("--since {since}")),
            self.window.map(|window| format!("--window {window}")),
            self.scale.map(|scale| format!("--scale {}", scale.0)),
            self.max_prompt_tokens.map(|max| format!("--max-prompt-tokens {max}")),
            self.max_turns.map(|max| format!("--max-turns {max}")),
        ];
        let routes = self.routes.iter().map(|route| format!("--route {route}"));
        f.write_str(&routes.chain(others.into_iter().flatten()).collect::<Vec<_>>().join(" "))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Since {
    /// Counted back from the newest row, so that a file gives the same rows on any day.
    Last(Nanos),
    Date(Nanos),
}

impl FromStr for Since {
    type Err = ParseError;

    fn from_str(text: &str) -> ParseResult<Self> {
        let has_unit = text.trim().ends_with(char::is_alphabetic);
        let last = span(text).ok().filter(|_| has_unit).map(Self::Last);
        last.or_else(|| parse_date(text.trim(), None).ok().map(|date| Self::Date(date.into())))
            .ok_or_else(|| "expected a span such as 7d or 12h, or a date such as 2025-03-01".into())
    }
}

impl fmt::Display for Since {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Last(span) => f.write_str(&exact_span(span)),
            Self::Date(date) => f.write_str(&crate::corpus::write::date(date)),
        }
    }
}

/// Offsets from the first row. The end is not included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TimeWindow {
    pub from: Nanos,
    pub to: Option<Nanos>,
}

impl FromStr for TimeWindow {
    type Err = ParseError;

    fn from_str(text: &str) -> ParseResult<Self> {
        let (from, to) = text.split_once("..").ok_or("expected FROM..TO, as in 10m..20m, ..5m or 1h..")?;
        let end = |text: &str| (!text.trim().is_empty()).then(|| span(text)).transpose();
        match (end(from)?.unwrap_or_default(), end(to)?) {
            (from, Some(to)) if to <= from => bail!("must end after it begins"),
            (from, to) => Ok(Self { from, to }),
        }
    }
}

impl fmt::Display for TimeWindow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}..{}", exact_span(self.from), self.to.map(exact_span).unwrap_or_default())
    }
}

/// As other flags take them, and also in days or weeks.
fn span(text: &str) -> ParseResult<Nanos> {
    let text = text.trim().to_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let days = match unit {
        "d" | "day" | "days" => 1.0,
        "w" | "week" | "weeks" => 7.0,
        _ => return text.parse(),
    };
    let number = number.trim().parse::<f64>().ok().filter(|number| (0.0..=1e4).contains(number));
    number.map(|number| Nanos::from_secs_f64(number * days * DAY.secs())).ok_or("expected a span such as 7d".into())
}

fn exact_span(span: Nanos) -> String {
    let units = [(DAY.0, "d"), (DAY.0 / 24, "h"), (DAY.0 / 1440, "m")];
    let whole = units.into_iter().find(|(size, _)| !span.is_zero() && span.0.is_multiple_of(*size));
    whole.map_or_else(|| format!("{}s", span.secs()), |(size, unit)| format!("{}{unit}", span.0 / size))
}

/// A factor on the lengths of rows without text.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scale(f64);

impl Scale {
    pub fn factor(self) -> f64 {
        self.0
    }

    /// Blocks stay whole, so their prompts shrink by what the blocks do, or they would share less than they did.
    pub(crate) fn factor_with_blocks_of(self, tokens: u32) -> f64 {
        f64::from(scaled(tokens, self.0)) / f64::from(tokens)
    }

    fn apply(self, row: &mut CorpusRow) -> ParseResult<()> {
        let mut on_prompts = self.0;
        if let Some(blocks) = &mut row.blocks {
            on_prompts = self.factor_with_blocks_of(blocks.tokens);
            blocks.tokens = scaled(blocks.tokens, self.0);
        }
        // Each prompt with its reply, before and after.
        let mut held = Vec::<[u32; 2]>::new();
        for (at, turn) in row.turns.iter_mut().enumerate() {
            let [was_held, is_held] = held.get(turn.base_turn(at)).copied().unwrap_or_default();
            let Input::Tokens(tokens) = &mut turn.input else {
                let advice = "leave it out, or scale what `tailmark corpus export --shape-only` makes";
                bail!("--scale applies only to rows without text, and this one has text; {advice}");
            };
            let whole = turn.base.map_or(was_held, |base| base.keep).saturating_add(*tokens);
            let prompt = match &mut turn.base {
                Some(base) => {
                    base.keep = ((f64::from(base.keep) * on_prompts).round() as u32).min(is_held);
                    *tokens = scaled(whole, on_prompts).saturating_sub(base.keep);
                    base.keep + *tokens
                }
                None => {
                    *tokens = scaled(*tokens, on_prompts);
                    is_held.saturating_add(*tokens)
                }
            };
            let was_held = whole.saturating_add(turn.output_tokens.unwrap_or(0));
            turn.output_tokens = turn.output_tokens.map(|tokens| scaled(tokens, self.0));
            turn.output_limit = turn.output_limit.map(|tokens| scaled(tokens, self.0));
            let longest = turn.output_tokens.unwrap_or(0).max(*tokens).max(turn.base.map_or(0, |base| base.keep));
            ensure!(longest <= MAX_TOKENS, "--scale takes it past the limit of 100,000,000 tokens");
            held.push([was_held, prompt.saturating_add(turn.output_tokens.unwrap_or(0))]);
        }
        if let (Some(blocks), Input::Tokens(tokens)) = (&mut row.blocks, &row.turns[0].input) {
            blocks.ids.truncate(tokens.div_ceil(blocks.tokens) as usize);
        }
        Ok(())
    }
}

fn scaled(tokens: u32, factor: f64) -> u32 {
    ((f64::from(tokens) * factor).round() as u32).max(1)
}

impl FromStr for Scale {
    type Err = ParseError;

    fn from_str(text: &str) -> ParseResult<Self> {
        let (over, under) = text.split_once('/').unwrap_or((text, "1"));
        let number = |text: &str| text.trim().parse::<f64>().ok();
        let factor = number(over).zip(number(under)).map(|(over, under)| over / under);
        let factor = factor.filter(|factor| (1e-6..=1000.0).contains(factor));
        Ok(Self(factor.ok_or("expected a factor from 0.000001 to 1000, such as 0.02 or 1/32")?))
    }
}
