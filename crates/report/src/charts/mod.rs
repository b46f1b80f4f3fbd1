//! Results as plots.

pub mod bars;
pub mod dots;
pub mod forest;
pub mod history;
pub mod loads;
pub mod rows;
pub mod tails;
pub mod timeline;

use tailmark_core::{Plan, metric};

use crate::format::{capitalized, clause, is_share, join, unit};
use crate::model::Footnote;
use crate::model::plot::{Axis, Color, Form, Plot, Scale, Ticks};

/// Of a metric's values, under `label`.
fn axis_of(key: &str, label: &str, scale: Scale) -> Axis {
    let label = join([label, unit(key)].into_iter().filter(|part| !part.is_empty()), ", ");
    Axis::new(label, scale).ticked(if is_share(key) { Ticks::Percent } else { Ticks::Numbers })
}

/// From 0 to 100%.
pub fn share_axis(label: &str) -> Axis {
    Axis::new(label, Scale::Linear).ticked(Ticks::Percent).over(0.0, 1.0)
}

/// Each item with the coordinate of its row.
pub fn in_rows<T>(items: impl IntoIterator<Item = T>) -> impl Iterator<Item = (f64, T)> {
    (0..).map(f64::from).zip(items)
}

/// A metric's name as a title. A user's own metric keeps its spelling.
pub fn title_of(key: &str, footnote: Option<Footnote>) -> String {
    let label = metric::label(key);
    (if metric::meaning(key).is_some() { capitalized(&label) } else { label }) + &clause(" ", footnote, "")
}

/// Draws the SLO's limit on the metric `key`.
pub fn draw_slo(plot: &mut Plot, plan: &Plan, key: &str) {
    for limit in plan.slo.0.iter().filter(|it| it.metric.key() == key).map(|it| it.limit) {
        let tip = format!("SLO: within {limit}");
        plot.draw(Form::level(limit.millis()), Color::Bad, tip).legend(format!("SLO: {limit}"));
    }
}
