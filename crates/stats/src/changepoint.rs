//! How a series went: its levels, the steps between them, and its slopes.
//!
//! This describes. Whether there is anything to describe is for [`unsteady`](crate::unsteady) to say.

use std::ops::{Range, RangeInclusive};

use crate::segmentation::{Piece, SHORTEST_INSIDE, SHORTEST_SLOPE, Sums};
use crate::{Difference, mean, t_quantile};

/// A value counts as if it lay at most this many deviations from the median of its neighbourhood.
const REACH: f64 = 3.0;
/// One that lies further than this counts as that median, and adds nothing to the noise.
const OUTLIER_REACH: f64 = 8.0;
/// Twice the log-likelihood within which a step's true place lies 95 times in 100 (Siegmund).
const PLACE_SLACK: f64 = 7.4;
/// A step and a slope whose fits differ by less than this many variances can't be distinguished.
const RIVALRY: f64 = 8.0;
/// Beside a slope, a jump of fewer standard errors than this is only where the slope begins or ends.
const JUMP_BESIDE_A_SLOPE: f64 = 4.0;
const CLEAR_CORRELATION: f64 = 1.5;

#[derive(Clone, Debug, PartialEq)]
pub struct ChangePointModel {
    pub stretches: Vec<Regime>,
    pub steps: Vec<LevelShift>,
    /// From the level at its first place to that at its last. `None` where it has one level.
    pub net: Option<Difference>,
    /// The places of values that lie far from their stretch.
    pub outliers: Vec<usize>,
    /// The correlation of neighbours about their stretches, in standard errors of independent values.
    autocorrelation: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Regime {
    pub places: Range<usize>,
    pub mean: f64,
    /// From its first place to its last. `None` where it is level.
    pub rise: Option<Difference>,
    /// A step would fit about as well as its slope.
    pub is_ambiguous: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LevelShift {
    /// The first place after it, and where else that may be.
    pub place: usize,
    pub likely_places: RangeInclusive<usize>,
    pub size: Difference,
    /// One slope would fit about as well as the two levels.
    pub is_ambiguous: bool,
}

impl Regime {
    pub fn at(&self, place: f64) -> f64 {
        let (first, span) = (self.places.start as f64, (self.places.len() - 1) as f64);
        self.mean + self.rise.map_or(0.0, |rise| rise.estimate * ((place - first) / span - 0.5))
    }
}

impl ChangePointModel {
    /// Of at least one value. Noise is taken to be at least `min_noise`, so that ripples of no weight make no steps.
    pub fn of(values: &[f64], is_unsteady: bool, min_noise: f64) -> Self {
        let medians = running_medians(values);
        let limit = OUTLIER_REACH * noise_of(values).max(min_noise);
        let cleaned = |(value, median): (&f64, &f64)| if (value - median).abs() > limit { *median } else { *value };
        let cleaned: Vec<_> = values.iter().zip(&medians).map(cleaned).collect();
        let noise = noise_of(&cleaned).max(min_noise);
        let tame = |(value, median): (&f64, &f64)| value.clamp(median - REACH * noise, median + REACH * noise);
        let tamed: Vec<_> = cleaned.iter().zip(&medians).map(tame).collect();
        let sums = Sums::of(&tamed);
        let whole = vec![Piece { places: 0..values.len(), slopes: false }];
        let pieces = is_unsteady.then(|| cut(&sums, values.len(), noise)).flatten().unwrap_or(whole);
        let stretches: Vec<_> = pieces.iter().map(|piece| stretch(&sums, piece)).collect();
        let steps = pieces.windows(2).filter_map(|pair| step(&sums, &pair[0], &pair[1])).collect();
        let net = match &pieces[..] {
            [first, .., last] => Some(difference(&sums, [(first, 0.0), (last, (values.len() - 1) as f64)])),
            _ => stretches[0].rise,
        };
        // The noise is itself known to about half as many degrees as there are values.
        let far = noise * t_quantile(1.0 - 1e-4, values.len() as f64 / 2.0);
        let is_outlier = |stretch: &Regime, place: usize| (values[place] - stretch.at(place as f64)).abs() > far;
        let outliers = stretches.iter().flat_map(|it| it.places.clone().filter(move |place| is_outlier(it, *place)));
        // A level that was forced on a series too short to test may fit none of it.
        let outliers: Vec<_> = outliers.collect();
        let outliers = if 4 * outliers.len() > values.len() { Vec::new() } else { outliers };
        Self { autocorrelation: autocorrelation(&tamed, &stretches, noise), stretches, steps, net, outliers }
    }
}

/// The deviation of one value, from the smaller four fifths of the moves between neighbours, which steps hardly touch.
fn noise_of(values: &[f64]) -> f64 {
    /// The mean of those moves for normal values with a deviation of 1.
    const NORMAL_MOVE: f64 = 0.79;
    let mut moves: Vec<f64> = values.windows(2).map(|pair| (pair[1] - pair[0]).abs()).collect();
    moves.sort_by(f64::total_cmp);
    let smaller = &moves[..moves.len() - moves.len() / 5];
    match smaller.iter().sum::<f64>() {
        // Most values are tied, as counts of errors are.
        0.0 => (moves.iter().map(|size| size * size).sum::<f64>() / (2 * values.len()) as f64).sqrt(),
        sum => sum / smaller.len() as f64 / NORMAL_MOVE,
    }
}

fn running_medians(values: &[f64]) -> Vec<f64> {
    let median = |place: usize| {
        let room = place.min(values.len() - 1 - place);
        // An end has the neighbourhood of the value beside it.
        let (centre, radius) = if room == 0 { (place.clamp(1, values.len() - 2), 1) } else { (place, room.min(2)) };
        let mut near = values[centre - radius..=centre + radius].to_vec();
        near.sort_by(f64::total_cmp);
        near[radius]
    };
    if values.len() < 3 { values.to_vec() } else { (0..values.len()).map(median).collect() }
}

/// Something is known to be there, so the price falls until the first thing shows.
fn cut(sums: &Sums, count: usize, noise: f64) -> Option<Vec<Piece>> {
    // Schwarz's price, and more where few values leave the noise unsure.
    let price = (2.0 * (count as f64).ln() + 8.0) * (1.0 + 10.0 / count as f64) * noise * noise;
    let tries = (0..12).map(|lowered| sums.cheapest(price * 0.8_f64.powi(lowered)));
    let mut pieces = tries.into_iter().find(|pieces| pieces.len() > 1 || pieces[0].slopes)?;
    // Where the noise has grown, cuts pay that mark no change of level.
    let is_idle = |pair: &[Piece]| !pair[0].slopes && !pair[1].slopes && step(sums, &pair[0], &pair[1]).is_none();
    while let Some(at) = pieces.windows(2).position(is_idle) {
        pieces[at].places.end = pieces.remove(at + 1).places.end;
    }
    for at in 1..pieces.len() {
        if let Some(joined) = hinged(sums, &pieces[at - 1], &pieces[at]) {
            pieces[at - 1..=at].clone_from_slice(&joined);
        }
    }
    Some(pieces)
}

/// The two pieces with their border at `place`.
fn parted_at(before: &Piece, after: &Piece, place: usize) -> [Piece; 2] {
    [Piece { places: before.places.start..place, ..*before }, Piece { places: place..after.places.end, ..*after }]
}

/// A slope that begins or ends without a jump fits best a little off its true place, and with a jump. This moves the
/// border to where the two meet, if that fits nearly as well.
fn hinged(sums: &Sums, before: &Piece, after: &Piece) -> Option<[Piece; 2]> {
    let (variance, both) = pooled(sums, [before, after]);
    let places = before.places.start + SHORTEST_INSIDE..=after.places.end.saturating_sub(SHORTEST_INSIDE);
    let cost = |pair: [Piece; 2]| {
        let jump = difference(sums, pair.each_ref().map(|piece| (piece, pair[1].places.start as f64 - 0.5)));
        let is_long = |piece: &Piece| !piece.slopes || piece.places.len() >= SHORTEST_SLOPE;
        let of_jump = variance * (jump.estimate / jump.standard_error).powi(2);
        pair.iter().all(is_long).then(|| (pooled(sums, pair.each_ref()).0 * both + of_jump, pair))
    };
    let pairs = places.filter(|_| before.slopes || after.slopes).map(|place| parted_at(before, after, place));
    let near_enough =
        pairs.filter_map(cost).filter(|(cost, _)| *cost <= (both + JUMP_BESIDE_A_SLOPE.powi(2)) * variance);
    near_enough.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, pair)| pair)
}

fn freedom(piece: &Piece) -> f64 {
    piece.places.len() as f64 - 1.0 - f64::from(piece.slopes)
}

fn stretch(sums: &Sums, piece: &Piece) -> Regime {
    let (fit, span, freedom) = (sums.fit(piece), (piece.places.len() - 1) as f64, freedom(piece));
    let standard_error = (fit.residual / freedom / fit.spread).sqrt() * span;
    let rise = piece.slopes.then_some(Difference { estimate: fit.slope * span, standard_error, freedom });
    let is_ambiguous = piece.slopes && fits_both(sums, piece.places.clone());
    Regime { places: piece.places.clone(), mean: fit.mean, rise, is_ambiguous }
}

/// The variance about two pieces, and its degrees of freedom.
fn pooled(sums: &Sums, pieces: [&Piece; 2]) -> (f64, f64) {
    let both = pieces.into_iter().map(freedom).sum::<f64>();
    (pieces.iter().map(|piece| sums.fit(piece).residual).sum::<f64>() / both, both)
}

/// From one piece to another, each at a place at one of its ends.
fn difference(sums: &Sums, ends: [(&Piece, f64); 2]) -> Difference {
    let (variance, both) = pooled(sums, ends.map(|(piece, _)| piece));
    let [(from, from_variance), (to, to_variance)] = ends.map(|(piece, place)| {
        let (fit, n) = (sums.fit(piece), piece.places.len() as f64);
        let leverage = 1.0 / n + if piece.slopes { n * n / 4.0 / fit.spread } else { 0.0 };
        (stretch(sums, piece).at(place), leverage * variance.max(fit.residual / freedom(piece)))
    });
    Difference { estimate: to - from, standard_error: (from_variance + to_variance).sqrt(), freedom: both }
}

/// `None` where the two meet, within their noise.
fn step(sums: &Sums, before: &Piece, after: &Piece) -> Option<LevelShift> {
    let (place, (variance, both)) = (after.places.start, pooled(sums, [before, after]));
    let size = difference(sums, [before, after].map(|piece| (piece, place as f64 - 0.5)));
    let needed = if before.slopes || after.slopes { JUMP_BESIDE_A_SLOPE } else { t_quantile(0.975, both) };
    let fits = |at: &usize| {
        let pieces = parted_at(before, after, *at);
        *at == place || pieces.iter().map(|it| sums.fit(it).residual).sum::<f64>() <= (both + PLACE_SLACK) * variance
    };
    let places = before.places.start + 1..after.places.end;
    let likely_places = places.clone().find(fits)?..=places.rev().find(fits)?;
    let is_ambiguous = !before.slopes && !after.slopes && fits_both(sums, before.places.start..after.places.end);
    let is_step = size.estimate.abs() > needed * size.standard_error;
    is_step.then_some(LevelShift { place, likely_places, size, is_ambiguous })
}

/// Whether one step and one slope fit these places about equally.
fn fits_both(sums: &Sums, places: Range<usize>) -> bool {
    let residual = |places, slopes| sums.fit(&Piece { places, slopes }).residual;
    let with_step = |at| residual(places.start..at, false) + residual(at..places.end, false);
    let (of_step, of_line) =
        (places.clone().skip(1).map(with_step).fold(f64::MAX, f64::min), residual(places.clone(), true));
    (of_step - of_line).abs() < RIVALRY * of_step.min(of_line) / (places.len() - 2) as f64
}

fn autocorrelation(values: &[f64], stretches: &[Regime], noise: f64) -> f64 {
    let offsets = stretches.iter().flat_map(|it| it.places.clone().map(|place| values[place] - it.at(place as f64)));
    let (offsets, n): (Vec<_>, _) = (offsets.collect(), values.len() as f64);
    let squares = offsets.iter().map(|offset| offset * offset).sum::<f64>().max(n * noise * noise / 2.0);
    let products: f64 = offsets.windows(2).map(|pair| pair[0] * pair[1]).sum();
    // Each mean that was fitted takes about 1/n from it.
    if squares > 0.0 { (products / squares + stretches.len() as f64 / n) * n.sqrt() } else { 0.0 }
}

/// Whether neighbours are correlated, which [`unsteady`](crate::unsteady) assumes they are not.
pub fn are_autocorrelated<'a>(models: impl Iterator<Item = &'a ChangePointModel>) -> bool {
    let autocorrelations = models.map(|model| model.autocorrelation).filter(|it| *it != 0.0);
    mean(autocorrelations).is_some_and(|mean| mean > CLEAR_CORRELATION)
}
