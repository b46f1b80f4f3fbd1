//! How many tokens requests have: a number, a range, a distribution, or a mix of classes.

use std::fmt;
use std::str::FromStr;

use tailmark_util::text::{grouped, printable};
use tailmark_util::{ParseError, ensure};

use crate::random::{Rng, mix};
use crate::serde_as_text;

/// A distribution is cut at this many deviations from its centre (of the logarithm, for a log-normal one).
const DEVIATIONS: f64 = 3.0;
/// An exponential one is cut at this many means.
const MEANS: f64 = 7.0;
const DRAWS_FOR_A_MEAN: u64 = 20_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LengthDistribution {
    /// A draw outside these becomes the nearer one.
    least: u32,
    most: u32,
    spread: Spread,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Spread {
    Even,
    Normal { mean: u32, deviation: u32 },
    LogNormal { mean: u32, deviation: u32 },
    Exponential { mean: u32 },
}

/// The deviation of the logarithm.
fn sigma(mean: u32, deviation: u32) -> f64 {
    let cv = f64::from(deviation) / f64::from(mean);
    libm::sqrt(libm::log1p(cv * cv))
}

impl Spread {
    fn default_bounds(self) -> [u32; 2] {
        let at = |deviations: f64| match self {
            Self::Even => 1.0,
            Self::Normal { mean, deviation } => f64::from(mean) + deviations * f64::from(deviation),
            Self::LogNormal { mean, deviation } => {
                let sigma = sigma(mean, deviation);
                f64::from(mean) * libm::exp(sigma * deviations - sigma * sigma / 2.0)
            }
            Self::Exponential { mean } => f64::from(mean) * MEANS * deviations / DEVIATIONS,
        };
        [-DEVIATIONS, DEVIATIONS].map(|deviations| (at(deviations).round() as u32).clamp(1, LengthDistribution::LIMIT))
    }
}

impl LengthDistribution {
    pub const LIMIT: u32 = 10_000_000;

    pub const fn exactly(tokens: u32) -> Self {
        Self { least: tokens, most: tokens, spread: Spread::Even }
    }

    pub fn min(self) -> u32 {
        self.least
    }

    pub fn max(self) -> u32 {
        self.most
    }

    pub fn between(least: u32, most: u32) -> Self {
        let least = least.clamp(1, Self::LIMIT);
        Self { least, most: most.clamp(least, Self::LIMIT), spread: Spread::Even }
    }

    /// For a distribution, to within about 1%.
    pub fn mean(self) -> f64 {
        match self.spread {
            Spread::Even => f64::from(self.least).midpoint(f64::from(self.most)),
            _ => self.mean_of(|tokens| tokens),
        }
    }

    pub(crate) fn mean_of(self, value: impl Fn(f64) -> f64) -> f64 {
        (0..DRAWS_FOR_A_MEAN).map(|draw| value(self.draw(mix(0, draw)).into())).sum::<f64>() / DRAWS_FOR_A_MEAN as f64
    }

    /// The same for the same key, on every platform and in every release.
    pub fn draw(self, key: u64) -> u32 {
        if self.least == self.most {
            return self.least;
        }
        let mut draws = Rng::new(key);
        let tokens = match self.spread {
            Spread::Even => return self.least + draws.below(u64::from(self.most - self.least) + 1) as u32,
            Spread::Normal { mean, deviation } => f64::from(mean) + f64::from(deviation) * draws.normal(),
            Spread::LogNormal { mean, deviation } => f64::from(mean) * draws.log_normal(sigma(mean, deviation)),
            Spread::Exponential { mean } => f64::from(mean) * draws.exponential(),
        };
        (tokens.round() as u32).clamp(self.least, self.most)
    }
}

impl FromStr for LengthDistribution {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let tokens = |text: &str| text.trim().parse().ok().filter(|tokens| (1..=Self::LIMIT).contains(tokens));
        let range = |text: &str| {
            let (least, most) = text.split_once("..").or_else(|| text.split_once('-')).unwrap_or((text, text));
            Some([tokens(least)?, tokens(most)?]).filter(|[least, most]| least <= most)
        };
        let parse = || {
            let lower = text.trim().to_lowercase();
            let parts: Vec<_> = lower.split(':').collect();
            let (spread, bounds) = match parts[..] {
                [_] => (Spread::Even, &parts[..]),
                ["normal", mean, deviation, ..] => {
                    (Spread::Normal { mean: tokens(mean)?, deviation: tokens(deviation)? }, &parts[3..])
                }
                ["lognormal", mean, deviation, ..] => {
                    (Spread::LogNormal { mean: tokens(mean)?, deviation: tokens(deviation)? }, &parts[3..])
                }
                ["exponential", mean, ..] => (Spread::Exponential { mean: tokens(mean)? }, &parts[2..]),
                _ => return None,
            };
            let [least, most] = match bounds {
                [] => spread.default_bounds(),
                [bounds] if spread == Spread::Even || bounds.contains(['.', '-']) => range(bounds)?,
                _ => return None,
            };
            Some(Self { least, most, spread })
        };
        let forms = "a number, a range such as 100..500, or normal:MEAN:SD, lognormal:MEAN:SD or \
                     exponential:MEAN, each with an optional :MIN..MAX";
        parse().ok_or_else(|| format!("expected tokens from 1 to {}: {forms}", grouped(Self::LIMIT.into())).into())
    }
}

impl fmt::Display for LengthDistribution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.spread {
            Spread::Even if self.least == self.most => return write!(f, "{}", self.least),
            Spread::Even => {}
            Spread::Normal { mean, deviation } => write!(f, "normal:{mean}:{deviation}:")?,
            Spread::LogNormal { mean, deviation } => write!(f, "lognormal:{mean}:{deviation}:")?,
            Spread::Exponential { mean } => write!(f, "exponential:{mean}:")?,
        }
        write!(f, "{}..{}", self.least, self.most)
    }
}
serde_as_text!(LengthDistribution);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RequestClass {
    pub weight: f64,
    pub prompt_tokens: LengthDistribution,
    pub output_tokens: LengthDistribution,
}

/// Classes of request, at least one, each drawn in proportion to its weight.
#[derive(Clone, Debug, PartialEq)]
pub struct Mix(Vec<RequestClass>);

impl Mix {
    const MAX_CLASSES: usize = 64;

    pub fn classes(&self) -> &[RequestClass] {
        &self.0
    }

    pub fn share(&self, class: &RequestClass) -> f64 {
        class.weight / self.0.iter().map(|class| class.weight).sum::<f64>()
    }

    /// A class with its place, the same for the same key.
    pub fn draw(&self, key: u64) -> (u8, &RequestClass) {
        let place = Rng::new(key).weighted(self.0.iter().map(|class| class.weight));
        (place as u8, &self.0[place])
    }

    /// The ranges that hold every prompt, and every reply.
    pub fn spans(&self) -> [LengthDistribution; 2] {
        let join = |a: LengthDistribution, b: LengthDistribution| {
            LengthDistribution::between(a.least.min(b.least), a.most.max(b.most))
        };
        let first = [self.0[0].prompt_tokens, self.0[0].output_tokens];
        self.0.iter().fold(first, |[prompt, output], class| {
            [join(prompt, class.prompt_tokens), join(output, class.output_tokens)]
        })
    }

    pub(crate) fn means(&self) -> (f64, f64) {
        let mean = |of: fn(&RequestClass) -> LengthDistribution| {
            self.0.iter().map(|class| self.share(class) * of(class).mean()).sum()
        };
        (mean(|class| class.prompt_tokens), mean(|class| class.output_tokens))
    }
}

impl FromStr for RequestClass {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let shown = printable(text, 60);
        let parts = text.split_once(':').and_then(|(weight, lengths)| {
            let weight =
                weight.trim().trim_end_matches('%').parse().ok().filter(|weight| *weight > 0.0 && *weight <= 1e9)?;
            Some((weight, lengths.split_once('/')?))
        });
        let (weight, (prompt, output)) =
            parts.ok_or_else(|| format!("'{shown}' is not WEIGHT:PROMPT/OUTPUT, as in 70:200/100"))?;
        let lengths = |text: &str| text.parse().map_err(|why| format!("'{shown}': {why}"));
        Ok(Self { weight, prompt_tokens: lengths(prompt)?, output_tokens: lengths(output)? })
    }
}

impl FromStr for Mix {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let classes: Vec<RequestClass> = text.split(',').map(str::parse).collect::<Result<_, _>>()?;
        ensure!(classes.len() <= Self::MAX_CLASSES, "a mix has at most {} classes", Self::MAX_CLASSES);
        Ok(Self(classes))
    }
}

impl fmt::Display for Mix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let classes: Vec<_> =
            self.0.iter().map(|it| format!("{}:{}/{}", it.weight, it.prompt_tokens, it.output_tokens)).collect();
        f.write_str(&classes.join(","))
    }
}
serde_as_text!(Mix);

#[cfg(test)]
mod tests {
    use super::*;

    fn drawn(text: &str) -> Vec<f64> {
        let lengths: LengthDistribution = text.parse().unwrap();
        assert_eq!(lengths.to_string().parse(), Ok(lengths));
        (0..40_000).map(|draw| lengths.draw(mix(1, draw)).into()).collect()
    }

    #[test]
    fn each_spread_has_its_mean_and_deviation() {
        let cases = [
            ("100..500", 300.0, 115.8),
            ("normal:1000:200", 1000.0, 200.0),
            ("LogNormal:800:400", 800.0, 400.0),
            ("exponential:200", 200.0, 200.0),
        ];
        for (text, mean, deviation) in cases {
            let tokens = drawn(text);
            let seen = tokens.iter().sum::<f64>() / tokens.len() as f64;
            let spread = (tokens.iter().map(|one| (one - seen).powi(2)).sum::<f64>() / tokens.len() as f64).sqrt();
            assert!(
                (seen / mean - 1.0).abs() < 0.015 && (spread / deviation - 1.0).abs() < 0.04,
                "{text}: {seen} {spread}"
            );
        }
        assert!(drawn("normal:10:100:5..50").iter().all(|tokens| (5.0..=50.0).contains(tokens)));
    }

    #[test]
    fn what_is_no_length_or_mix_is_refused() {
        for text in
            ["", "0", "5..1", "1e3", "normal:100", "normal:100:0", "normal:100:10:50", "zipf:1", "exponential:5:1..2:3"]
        {
            assert!(text.parse::<LengthDistribution>().is_err(), "{text}");
        }
        for text in ["", "200/100", "0:200/100", "nan:200/100", "70:200", "70:200/0", "70:200/100,"] {
            assert!(text.parse::<Mix>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_mix_spans_its_classes_and_reads_back() {
        let mix: Mix = "70%:200/100,20:normal:1000:100/300,10:6000/500..700".parse().unwrap();
        assert_eq!(mix.spans().map(|span| span.to_string()), ["200..6000", "100..700"]);
        assert!((mix.means().1 - 190.0).abs() < 1e-9);
        assert_eq!(mix.to_string().parse(), Ok(mix));
    }
}
