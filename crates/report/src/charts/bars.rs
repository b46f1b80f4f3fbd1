//! One metric as a bar for each row, with its interval and its value in words.

use tailmark_analysis::result::Summary;

use super::{axis_of, in_rows};
use crate::format::{clause, estimate, rounded, when};
use crate::model::plot::{Axis, Color, Form, Plot, Scale, Size, Weight};

pub struct Bar {
    pub name: String,
    pub summary: Summary,
    pub color: Color,
    /// Follows the value.
    pub remark: Option<String>,
}

/// `key` is a metric with the unit of the bars.
pub fn bars(title: impl Into<String>, key: &str, rows: &[Bar]) -> Plot {
    let names = Axis::rows(rows.iter().map(|row| row.name.clone()));
    let mut plot = Plot::new(title, Size::Full, axis_of(key, "", Scale::FromZero), names);
    for (row, Bar { name, summary, color, remark }) in in_rows(rows) {
        let tip = format!("{name}: {}", estimate(key, summary));
        plot.draw(Form::Bar((0.0, row), (summary.mean, row), Weight::Heavy), *color, tip);
        if let Some((low, high)) = summary.low.zip(summary.high) {
            plot.draw(Form::Whisker((low.max(0.0), row), (high, row)), Color::Ink, "");
        }
        let ink = if matches!(color, Color::Series(_) | Color::Faint) { Color::Ink } else { *color };
        plot.draw(Form::Aside(row, rounded(key, summary.mean) + &clause(", ", remark.as_ref(), "")), ink, "");
    }
    let has_intervals = rows.iter().any(|row| row.summary.low.is_some());
    plot.captioned(when(has_intervals, "Each bar is the mean of the runs, with its 95% CI."))
}
