//! One sweep against another, point by point.

use tailmark_core::{GateCheck, GateOutcome, Warning, WarningCode};
use tailmark_util::text::counted;

use super::compare_sets;
use super::compared_sets::ComparedSets;
use super::options::CompareOptions;
use crate::RunSet;
use crate::result::sweep::{Curve, Point, PointComparison, Saturation, Sweep, SweepComparison, SweepKey};
use crate::result::{Comparison, OverallVerdict, worst_warnings};

/// Each with its name. `None` where they have no point in common at which the baseline has a valid run.
pub fn compare(baseline: (&str, &Sweep), current: (&str, &Sweep), options: &CompareOptions) -> Option<SweepComparison> {
    // Where no lengths were swept, the caller has decided whether they may differ.
    let is_plain = baseline.1.curves.is_empty() && current.1.curves.is_empty();
    let is_same = |a: SweepKey, b: SweepKey| a.level == b.level && (is_plain || a.sizes == b.sizes);
    let measured = baseline.1.points.iter().filter(|point| !point.summary.is_empty());
    let partner = |point: &Point| current.1.points.iter().find(|other| is_same(other.place, point.place));
    let pairs: Vec<_> = measured.clone().filter_map(|point| Some((point, partner(point)?))).collect();
    let options = CompareOptions { rivals: options.rivals * pairs.len(), ..options.clone() };
    let set = |(name, sweep): (&str, &Sweep), point: &Point| RunSet::of(name, &sweep.measurement_at(point));
    let judge = |(before, after): &(&Point, &Point)| {
        let sets = [set(baseline, before), set(current, after)];
        let comparison = compare_sets(&ComparedSets::new(&sets[0], &sets[1], &options), &options, pairs.len());
        PointComparison { place: before.place, comparison }
    };
    let points: Vec<_> = pairs.iter().map(judge).collect();

    let knee = baseline.1.saturation.knee.map_or(f64::MAX, |knee| knee.low);
    let main = points.iter().rfind(|point| point.place.level.size() <= knee).or(points.first())?;
    let mut whole = Comparison { outcome: outcome(&points), ..main.comparison.clone() };
    whole.gate_checks = gate_checks(&points, baseline.1);
    whole.warnings.clear();
    // A sweep's first points are meant to be gentle.
    let is_gentle =
        |point: &PointComparison| point.comparison.warnings.iter().any(|it| it.code == WarningCode::GentleLoad);
    let applies = |warning: &&Warning| warning.code != WarningCode::GentleLoad || points.iter().all(is_gentle);
    // Of each kind, the one that quotes the worst run is kept. Runs are numbered by their point and their sweep.
    let of_points = pairs.iter().flat_map(|(before, after)| [&before.runs, &after.runs]).enumerate();
    let worst = worst_warnings(of_points.flat_map(|(number, runs)| runs.iter().map(move |run| (number, run))));
    let is_lesser = |(point, warning): &(usize, &Warning)| {
        let is_source =
            |number: usize| number / 2 == *point && warning.has_subject([baseline.0, current.0][number % 2]);
        worst.iter().any(|(own, numbers)| own.code == warning.code && !is_source(numbers[0]))
    };
    let all =
        points.iter().enumerate().flat_map(|(at, point)| point.comparison.warnings.iter().map(move |it| (at, it)));
    let mut warnings: Vec<_> = all.filter(|(_, warning)| applies(warning)).collect();
    warnings.sort_by_key(is_lesser);
    for (_, warning) in warnings {
        if whole.warnings.iter().all(|known| known.code != warning.code) {
            whole.warnings.push(warning.clone());
        }
    }
    let (missing, extra) = (measured.count() - pairs.len(), current.1.points.len().saturating_sub(pairs.len()));
    if missing + extra > 0 {
        let points = counted((missing + extra) as u64, "point");
        let message = format!(
            "only one sweep has {points}, which can't be compared; list the same points for both, as in 1,2,4,8"
        );
        whole.warnings.push(Warning::new(WarningCode::UnmatchedPoints, message));
    }
    if missing > 0 && !options.gate.is_empty() {
        let reason =
            format!("this sweep lacks {} of the baseline, where it may be worse", counted(missing as u64, "point"));
        whole.gate_checks.push(GateCheck::new("points", None, GateOutcome::Inconclusive, reason));
    }
    whole.gate = GateCheck::worst(&whole.gate_checks);
    let curve = |(points, shape): (&[Point], &Saturation)| Curve { sizes: points[0].place.sizes, saturation: *shape };
    let [baseline_curves, current_curves] = [baseline.1, current.1].map(|it| it.by_curve().map(curve).collect());
    Some(SweepComparison { whole, at: main.place, points, baseline_curves, current_curves })
}

fn outcome(points: &[PointComparison]) -> OverallVerdict {
    let any =
        |wanted| points.iter().any(|point| [wanted, OverallVerdict::TradeOff].contains(&point.comparison.outcome));
    let is_same = points.iter().all(|point| point.comparison.outcome == OverallVerdict::Same);
    OverallVerdict::of(any(OverallVerdict::Better), any(OverallVerdict::Worse), is_same)
}

/// For each limit, the point that fared worst.
fn gate_checks(points: &[PointComparison], baseline: &Sweep) -> Vec<GateCheck> {
    let mut worst: Vec<GateCheck> = Vec::new();
    for PointComparison { place, comparison } in points {
        let (level, sizes) = (place.level.in_words(&baseline.series.plan), place.sizes);
        let lengths = format!(" of {}/{} tokens", sizes.prompt_tokens, sizes.output_tokens);
        let lengths = if baseline.curves.is_empty() { "" } else { &lengths };
        for check in &comparison.gate_checks {
            let check = GateCheck { reason: format!("at {level}{lengths}, {}", check.reason), ..check.clone() };
            match worst.iter_mut().find(|known| known.metric == check.metric) {
                Some(known) if check.outcome > known.outcome => *known = check,
                Some(_) => {}
                None => worst.push(check),
            }
        }
    }
    for check in worst.iter_mut().filter(|check| check.outcome == GateOutcome::Pass && points.len() > 1) {
        check.reason = format!("inside the limit at all {} points", points.len());
    }
    worst
}
