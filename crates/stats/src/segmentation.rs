//! The cheapest way to cut a series into level and sloping stretches, by least squares and a price for each.

use std::ops::Range;

/// At an end, two values make a level: the news is at the end. Elsewhere two are more often a short disturbance.
const SHORTEST_AT_AN_END: usize = 2;
pub(crate) const SHORTEST_INSIDE: usize = 3;
pub(crate) const SHORTEST_SLOPE: usize = 6;
/// A slope costs this part of what a cut does, which also has its place to choose.
const SLOPE_SHARE: f64 = 0.8;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Piece {
    pub places: Range<usize>,
    pub slopes: bool,
}

pub(crate) struct Fit {
    pub mean: f64,
    /// From one place to the next.
    pub slope: f64,
    /// The sum of the places' squared distances from their middle.
    pub spread: f64,
    pub residual: f64,
}

/// Running sums of the values, their squares, and their products with their places.
pub(crate) struct Sums {
    origin: f64,
    up_to: Vec<[f64; 3]>,
}

impl Sums {
    pub fn of(values: &[f64]) -> Self {
        let (origin, mut up_to) = (values.first().copied().unwrap_or(0.0), vec![[0.0; 3]]);
        for (place, value) in values.iter().map(|value| value - origin).enumerate() {
            let [sum, squares, moment] = up_to[place];
            up_to.push([sum + value, squares + value * value, moment + value * place as f64]);
        }
        Self { origin, up_to }
    }

    pub fn fit(&self, Piece { places, slopes }: &Piece) -> Fit {
        let (before, after, n) = (self.up_to[places.start], self.up_to[places.end], places.len() as f64);
        let (sum, squares, moment) = (after[0] - before[0], after[1] - before[1], after[2] - before[2]);
        let (middle, spread) = ((places.start + places.end - 1) as f64 / 2.0, n * (n * n - 1.0) / 12.0);
        let slope = if *slopes && spread > 0.0 { (moment - middle * sum) / spread } else { 0.0 };
        let residual = (squares - sum * sum / n - slope * slope * spread).max(0.0);
        Fit { mean: self.origin + sum / n, slope, spread, residual }
    }

    /// `price` is what a cut must save in squares.
    pub fn cheapest(&self, price: f64) -> Vec<Piece> {
        let count = self.up_to.len() - 1;
        // For each end, the least cost up to there, and the last piece on that way.
        let mut best = vec![(f64::INFINITY, Piece { places: 0..count, slopes: false }); count + 1];
        best[0].0 = 0.0;
        for end in 1..=count {
            for (start, slopes) in (0..end).flat_map(|start| [(start, false), (start, true)]) {
                let shortest = match () {
                    () if slopes => SHORTEST_SLOPE,
                    () if start == 0 || end == count => SHORTEST_AT_AN_END,
                    () => SHORTEST_INSIDE,
                };
                if end - start >= shortest {
                    let piece = Piece { places: start..end, slopes };
                    let cost =
                        best[start].0 + self.fit(&piece).residual + price * (1.0 + SLOPE_SHARE * f64::from(slopes));
                    if cost < best[end].0 {
                        best[end] = (cost, piece);
                    }
                }
            }
        }
        let earlier = |piece: &&Piece| (piece.places.start > 0).then(|| &best[piece.places.start].1);
        let mut pieces: Vec<_> = std::iter::successors(Some(&best[count].1), earlier).cloned().collect();
        pieces.reverse();
        pieces
    }
}
