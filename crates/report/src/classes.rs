//! A mix's results by class.

use tailmark_record::metric::{self, Latency, Stat};
use tailmark_record::text::percent;
use tailmark_record::{Measurement, Summary};

use crate::figure::{NONE, figure};
use crate::marks;
use crate::measurement::half_width;
use crate::paint::BOLD;
use crate::table::{Cell, Table};

/// Empty without a mix.
pub(crate) fn classes(measurement: &Measurement) -> String {
    let Some(mix) = measurement.plan.mix.as_ref().filter(|_| !measurement.summary.is_empty()) else {
        return String::new();
    };
    let latencies = [
        Latency::Ttft.at(Stat::P50),
        Latency::Ttft.at(Stat::P95),
        Latency::Tpot.at(Stat::P50),
        Latency::E2e.at(Stat::P95),
    ];
    let latencies: Vec<_> = latencies.into_iter().filter(|it| measurement.summary.contains_key(&it.key())).collect();
    let mut table = Table::new(&[0]);
    let headings = latencies.iter().map(|it| format!("{} ms", metric::label(&it.key())));
    table.styled_row(
        BOLD,
        ["class (in/out)", "share", "requests", "errors"].map(String::from).into_iter().chain(headings),
    );
    let mut signs = Vec::new();
    for (class, summary) in mix.classes().iter().zip(&measurement.classes) {
        let total = |key| figure(key, summary.get(key).map(|it: &Summary| (it.mean * it.n as f64).round()));
        let counts = [
            format!("{}/{}", class.prompt_tokens, class.output_tokens),
            percent(mix.share(class)),
            total(metric::REQUESTS),
            total(metric::ERRORS),
        ];
        let mut cells: Vec<_> = counts.map(Cell::from).into();
        for latency in &latencies {
            let with_interval = |it: &Summary| {
                figure(&latency.key(), Some(it.mean))
                    + &half_width(it).map(|half| format!(" ±{half}")).unwrap_or_default()
            };
            let sign = marks::thin(tailmark_analysis::is_thin(summary, latency.stat));
            cells.push(Cell::from(summary.get(&latency.key()).map_or(NONE.into(), with_interval)).marked(sign));
            signs.push(sign);
        }
        table.row(cells);
    }
    format!("{table}{}", marks::legend(&signs))
}
