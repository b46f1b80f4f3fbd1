//! An axis fitted to its values: its range, its ticks, and where a value falls.

use tailmark_util::text::{grouped, significant};

use crate::model::plot::{Axis, Scale, Ticks};

/// Values that span this factor get a logarithmic scale, where the axis leaves the choice.
const WIDE: f64 = 25.0;
const WIDE_FOR_NEAR: f64 = 3.0;
/// The least range of a [`Scale::Near`], as a share of its values. With less, noise alone would fill the plot.
const MIN_NEAR_RANGE: f64 = 0.02;
const PADDING: f64 = 0.05;
/// By so many times the range of the other marks, an interval may stretch an axis.
const MAX_STRETCH: f64 = 2.0;
const MAX_LOG_STRETCH: f64 = 0.15;
/// Past it, differences would overflow.
const LARGEST: f64 = 1e150;

pub(super) struct AxisScale {
    pub is_log: bool,
    /// In logarithms where it is logarithmic. The first is at the axis's start.
    ends: (f64, f64),
}

fn extent(values: impl Iterator<Item = f64>) -> Option<(f64, f64)> {
    values.map(|value| (value, value)).reduce(|(low, high), (value, _)| (value.min(low), value.max(high)))
}

impl AxisScale {
    /// `loose` are the ends of intervals.
    pub fn fit(axis: &Axis, firm: &[f64], loose: &[f64]) -> Self {
        let usable = |values: &[f64]| values.iter().copied().filter(|value| value.abs() < LARGEST).collect::<Vec<_>>();
        let (firm, loose) = (usable(firm), usable(loose));
        let (min, max) = extent(firm.iter().copied()).unwrap_or((0.0, 1.0));
        let is_log = match &axis.scale {
            Scale::Rows(names) => return Self { is_log: false, ends: (names.len() as f64 - 0.5, -0.5) },
            Scale::Log => min > 0.0,
            Scale::Fitting => min > 0.0 && max / min > WIDE,
            Scale::Near => min > 0.0 && max / min > WIDE_FOR_NEAR,
            Scale::Linear | Scale::FromZero => false,
        };
        let warp = |value: f64| if is_log { value.max(0f64.next_up()).log10() } else { value };
        if let Some((from, to)) = axis.range.filter(|(from, to)| from < to) {
            return Self { is_log, ends: (warp(from), warp(to)) };
        }
        let from_zero = !is_log && min >= 0.0 && !matches!(axis.scale, Scale::Linear | Scale::Near);
        let (low, high) = (if from_zero { 0.0 } else { warp(min) }, warp(max));
        let stretch = match () {
            () if is_log || from_zero => MAX_LOG_STRETCH * (high - low),
            () if high > low => MAX_STRETCH * (high - low),
            () => LARGEST,
        };
        let reached = loose.iter().map(|value| warp(*value).clamp(low - stretch, high + stretch));
        let (low, high) = extent(reached.chain([low, high])).unwrap_or((low, high));
        let is_flat = high - low <= 1e-9 * high.abs();
        let padding = match is_flat {
            true if is_log => 0.3,
            true if high == 0.0 => 1.0,
            true => PADDING * high.abs(),
            false if !is_log && matches!(axis.scale, Scale::Near) => {
                (PADDING * (high - low)).max((MIN_NEAR_RANGE * low.abs() - (high - low)) / 2.0)
            }
            false => PADDING * (high - low),
        };
        Self { is_log, ends: (if from_zero { 0.0 } else { low - padding }, high + padding) }
    }

    /// From 0 at the axis's start to 1 at its end, and beyond.
    pub fn share(&self, value: f64) -> f64 {
        let value = if self.is_log && !value.is_nan() { value.max(0.0).log10() } else { value };
        (value - self.ends.0) / (self.ends.1 - self.ends.0)
    }

    /// About `wanted` of them.
    pub fn ticks(&self, axis: &Axis, wanted: f64) -> Vec<(f64, String)> {
        let values =
            if self.is_log { self.decades(wanted) } else { self.steps(wanted, matches!(axis.ticks, Ticks::Whole)) };
        let signed = |value: f64| format!("{}{}", if value > 0.0 { "+" } else { "" }, short(100.0 * value));
        let named = |name: &dyn Fn(f64) -> String| values.iter().map(|value| (*value, name(*value))).collect();
        let all: Vec<_> = match (&axis.scale, &axis.ticks) {
            (Scale::Rows(names), _) => (0..).map(f64::from).zip(names.iter().cloned()).collect(),
            (_, Ticks::Named(ticks)) => ticks.clone(),
            (_, Ticks::Numbers | Ticks::Whole) => named(&short),
            (_, Ticks::Percent) => named(&|value| short(100.0 * value) + "%"),
            (_, Ticks::SignedPercent) => named(&|value| signed(value) + "%"),
            (_, Ticks::SignedPoints) => named(&signed),
        };
        all.into_iter().filter(|(value, _)| (-1e-9..=1.0 + 1e-9).contains(&self.share(*value))).collect()
    }

    fn steps(&self, wanted: f64, is_whole: bool) -> Vec<f64> {
        let (low, high) = self.ends;
        let rough = ((high - low).abs() / wanted).max(if is_whole { 1.0 } else { f64::MIN_POSITIVE });
        let decade = 10f64.powf(rough.log10().floor());
        let step =
            [1.0, 2.0, 5.0].map(|it| it * decade).into_iter().find(|it| *it >= 0.8 * rough).unwrap_or(10.0 * decade);
        (0..=2 * wanted as u32).map(|at| ((low / step).ceil() + f64::from(at)) * step + 0.0).collect()
    }

    fn decades(&self, wanted: f64) -> Vec<f64> {
        let (low, high) = self.ends;
        let factors: &[f64] = match wanted / (high - low) {
            6.0.. => &[1.0, 1.5, 2.0, 3.0, 5.0, 7.0],
            2.2.. => &[1.0, 2.0, 5.0],
            1.4.. => &[1.0, 3.0],
            _ => &[1.0],
        };
        let stride = ((high - low) / (1.5 * wanted)).ceil().max(1.0) as usize;
        let powers = (low.floor() as i32..=high.ceil() as i32).step_by(stride);
        powers.flat_map(|power| factors.iter().map(move |factor| factor * 10f64.powi(power))).collect()
    }
}

/// Without floating-point rounding errors.
fn short(value: f64) -> String {
    let (size, sign) = (significant(value.abs(), 10), if value < 0.0 { "−" } else { "" });
    match size {
        0.0 => "0".into(),
        1e-6..1e12 if size.fract() != 0.0 => format!("{sign}{size}"),
        1e-6..1e12 => format!("{sign}{}", grouped(size as u64)),
        _ => format!("{sign}{size:e}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(scale: Scale, firm: &[f64], loose: &[f64]) -> Vec<String> {
        let axis = Axis::new("", scale);
        AxisScale::fit(&axis, firm, loose).ticks(&axis, 5.0).into_iter().map(|(_, label)| label).collect()
    }

    #[test]
    fn ticks_are_round_and_cover_the_values() {
        assert_eq!(labels(Scale::Linear, &[0.1, 0.5], &[]), ["0.1", "0.2", "0.3", "0.4", "0.5"]);
        assert_eq!(labels(Scale::Fitting, &[900.0, 4100.0], &[]), ["0", "1,000", "2,000", "3,000", "4,000"]);
        assert_eq!(labels(Scale::Fitting, &[10.0, 24_000.0], &[-5.0]), ["10", "100", "1,000", "10,000"]);
    }

    #[test]
    fn near_values_are_spread_out_but_noise_is_not() {
        assert_eq!(labels(Scale::Near, &[100.0, 140.0], &[]), ["100", "110", "120", "130", "140"]);
        assert_eq!(labels(Scale::Near, &[100.0, 100.1], &[]), ["99.5", "100", "100.5", "101"]);
        let used = |costs: &[f64]| {
            let fitted = AxisScale::fit(&Axis::new("", Scale::Near), costs, &[]);
            fitted.share(costs[1]) - fitted.share(costs[0])
        };
        assert!(used(&[0.50, 0.515]) > 0.9 && used(&[0.5, 1.0, 8.0]) > 0.2);
    }

    #[test]
    fn any_values_find_a_place() {
        let odd = [
            &[][..],
            &[0.0],
            &[7.0, 7.0],
            &[-1e300, f64::NAN, 3.0],
            &[1e-320, 2e-320],
            &[1e149, -1e149],
            &[1.0, 1.0 + 1e-15],
        ];
        for (values, scale) in
            odd.iter().flat_map(|it| [Scale::Linear, Scale::Log, Scale::Fitting, Scale::Near].map(|scale| (it, scale)))
        {
            let axis = Axis::new("", scale);
            let fitted = AxisScale::fit(&axis, values, &[f64::INFINITY]);
            let inside = |value: &f64| (0.0..=1.0).contains(&fitted.share(*value));
            assert!(values.iter().filter(|value| value.abs() < LARGEST).all(inside), "{values:?}");
            assert!(fitted.ticks(&axis, 5.0).len() < 20);
        }
    }
}
