//! Places labels near their points, so that none covers another label or a mark.
//!
//! Each label in turn takes the cheapest free place on rings around its point. Distance costs, and so does crossing a
//! line. One that finds no place is left out; its point still has a tooltip.

use crate::model::plot::Point;

const HEIGHT: f64 = 15.0;
/// From a point to the nearest edge of its label. Past the first, a leader line joins them.
const DISTANCES: [f64; 5] = [7.0, 17.0, 30.0, 46.0, 64.0];
/// In order of preference, with y pointing down.
const DIRECTIONS: [Point; 8] =
    [(1.0, -1.0), (-1.0, -1.0), (0.0, -1.0), (1.0, 0.0), (-1.0, 0.0), (1.0, 1.0), (-1.0, 1.0), (0.0, 1.0)];
/// As pixels of distance.
const CROSSING_COST: f64 = 16.0;

/// In pixels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rect {
    pub left: f64,
    pub top: f64,
    pub right: f64,
    pub bottom: f64,
}

impl Rect {
    /// Around two points, and `margin` beyond them.
    pub fn around(a: Point, b: Point, margin: f64) -> Self {
        let (left, right, top, bottom) = (a.0.min(b.0), a.0.max(b.0), a.1.min(b.1), a.1.max(b.1));
        Self { left: left - margin, top: top - margin, right: right + margin, bottom: bottom + margin }
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.left < other.right && other.left < self.right && self.top < other.bottom && other.top < self.bottom
    }

    fn contains(&self, other: &Self) -> bool {
        self.left <= other.left && other.right <= self.right && self.top <= other.top && other.bottom <= self.bottom
    }

    /// Whether the segment passes through it: their boxes overlap, and it has corners on both sides.
    fn is_crossed(&self, &(from, to): &(Point, Point)) -> bool {
        let is_left = |(x, y): Point| (to.0 - from.0) * (y - from.1) > (to.1 - from.1) * (x - from.0);
        let corners =
            [(self.left, self.top), (self.right, self.top), (self.left, self.bottom), (self.right, self.bottom)];
        self.overlaps(&Self::around(from, to, 0.5)) && corners.map(is_left).windows(2).any(|pair| pair[0] != pair[1])
    }

    fn nearest_to(&self, (x, y): Point) -> Point {
        (x.clamp(self.left, self.right), y.clamp(self.top, self.bottom))
    }
}

pub struct Placed {
    pub rect: Rect,
    /// From the point to the label, where they are apart.
    pub leader: Option<(Point, Point)>,
}

pub struct Placer {
    bounds: Rect,
    /// No label may cover these.
    pub marks: Vec<Rect>,
    /// A label avoids these where it can.
    pub lines: Vec<(Point, Point)>,
    placed: Vec<Placed>,
}

impl Placer {
    pub fn new(bounds: Rect) -> Self {
        Self { bounds, marks: Vec::new(), lines: Vec::new(), placed: Vec::new() }
    }

    pub fn place(&mut self, point: Point, width: f64) -> Option<&Placed> {
        let candidates = DISTANCES.iter().flat_map(|distance| DIRECTIONS.map(|direction| (*distance, direction)));
        let costed = candidates.filter_map(|(distance, direction)| {
            let candidate = candidate(point, width, distance, direction);
            let crossings = self.is_free(&candidate).then(|| self.crossings(&candidate, point))?;
            Some((distance + CROSSING_COST * crossings as f64, candidate))
        });
        let (_, best) = costed.min_by(|a, b| a.0.total_cmp(&b.0))?;
        self.placed.push(best);
        self.placed.last()
    }

    fn is_free(&self, new: &Placed) -> bool {
        let strikes = |a: &Placed, b: &Placed| a.leader.is_some_and(|leader| b.rect.is_crossed(&leader));
        self.bounds.contains(&new.rect)
            && !self.marks.iter().any(|mark| mark.overlaps(&new.rect))
            && !self.placed.iter().any(|old| old.rect.overlaps(&new.rect) || strikes(old, new) || strikes(new, old))
    }

    /// Without a leader, a label that touches another mark could be read as that mark's.
    fn crossings(&self, new: &Placed, point: Point) -> usize {
        let Rect { left, top, right, bottom } = new.rect;
        let (near, own) = (Rect::around((left, top), (right, bottom), 2.0), Rect::around(point, point, 0.5));
        let is_ambiguous = new.leader.is_none() && self.marks.iter().any(|it| it.overlaps(&near) && !it.overlaps(&own));
        usize::from(self.lines.iter().any(|line| new.rect.is_crossed(line))) + usize::from(is_ambiguous)
    }
}

fn candidate(point: Point, width: f64, distance: f64, (dx, dy): Point) -> Placed {
    // A diagonal still has to clear the box around the point's own marker.
    let reach = if dx != 0.0 && dy != 0.0 { (0.75 * distance).max(6.0) } else { distance };
    let (x, y) = (point.0 + dx * (reach + width / 2.0), point.1 + dy * (0.9 * reach + HEIGHT / 2.0));
    let rect = Rect::around((x - width / 2.0, y - HEIGHT / 2.0), (x + width / 2.0, y + HEIGHT / 2.0), 0.0);
    Placed { rect, leader: (distance > DISTANCES[0]).then(|| (point, rect.nearest_to(point))) }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BOUNDS: Rect = Rect { left: 0.0, top: 0.0, right: 300.0, bottom: 200.0 };

    fn place_all(points: &[Point], width: f64) -> Placer {
        let mut placer = Placer::new(BOUNDS);
        placer.marks.extend(points.iter().map(|point| Rect::around(*point, *point, 5.5)));
        points.iter().for_each(|point| _ = placer.place(*point, width));
        placer
    }

    #[test]
    fn in_a_crowd_no_label_covers_a_label_or_a_point() {
        for (count, spread, width) in [(8, 0.0, 20.0), (12, 30.0, 24.0), (25, 90.0, 40.0), (200, 100.0, 16.0)] {
            // A sunflower spiral, as dense as `spread` makes it.
            let point = |at: u32| {
                let (radius, angle) = (spread * (f64::from(at) / f64::from(count)).sqrt(), 2.4 * f64::from(at));
                (150.0 + radius * angle.cos(), 100.0 + radius * angle.sin())
            };
            let points: Vec<_> = (0..count).map(point).collect();
            let rects: Vec<_> = place_all(&points, width).placed.iter().map(|it| it.rect).collect();
            assert!(rects.len() >= points.len().min(20), "only {} of {count} found a place", rects.len());
            for (at, a) in rects.iter().enumerate() {
                assert!(a.left >= 0.0 && a.top >= 0.0 && a.right <= 300.0 && a.bottom <= 200.0);
                let is_apart =
                    |b: &Rect| a.right <= b.left || b.right <= a.left || a.bottom <= b.top || b.bottom <= a.top;
                assert!(rects[..at].iter().all(is_apart));
                assert!(points.iter().all(|point| is_apart(&Rect::around(*point, *point, 5.0))));
            }
        }
    }

    #[test]
    fn a_label_stays_beside_its_point_and_off_a_line() {
        let mut placer = Placer::new(BOUNDS);
        placer.lines.push(((100.0, 100.0), (200.0, 60.0)));
        let Placed { rect, leader } = placer.place((100.0, 100.0), 40.0).unwrap();
        assert!(leader.is_none() && rect.right < 100.0);
        assert!(place_all(&[(0.0, 0.0), (300.0, 200.0)], 40.0).placed.iter().all(|it| it.leader.is_none()));
        assert!(placer.place((100.0, 100.0), 400.0).is_none());
    }
}
