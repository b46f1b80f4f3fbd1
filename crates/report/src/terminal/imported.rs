//! Runs that other tools measured.

use tailmark_analysis::result::{Noise, RunResult};
use tailmark_core::ImportSource;
use tailmark_core::metric::{self, Latency, Stat};
use tailmark_util::text::{counted, printable};

use crate::format_number::{NONE, column, figure};
use crate::paint::{BAD, BOLD, CAUTION, DIM, paint};
use crate::table::{Cell, Table};

/// Where each run came from, and then its figures: as for any result where the runs are repeats.
pub fn imported(measurement: &RunResult, noise: &Noise) -> String {
    let is_mixed = measurement.summary.is_empty() && !measurement.counted_runs().is_empty();
    let figures = if is_mixed { runs(measurement) } else { crate::measurement(measurement, noise) };
    format!("{}\n{figures}", sources(measurement))
}

/// The server and the load, by as much as the file says of them.
pub(crate) fn heading(measurement: &RunResult, origin: &ImportSource) -> String {
    let simulated = if measurement.simulated { paint(CAUTION, "SIMULATED ") } else { String::new() };
    let model = origin.model.as_ref().map_or("an unnamed model".into(), |name| paint(BOLD, printable(name, 200)));
    let place = origin.url.as_ref().map(|url| format!(" at {}", printable(url, 200))).unwrap_or_default();
    let streamed = origin.stream.map_or("", |is_streamed| if is_streamed { "streamed " } else { "unstreamed " });
    let api = origin.api.map(|api| format!("{streamed}{api}, ")).unwrap_or_default();
    let means = origin.mean_prompt_tokens.zip(origin.mean_output_tokens);
    let lengths = means.map(|(prompt, output)| format!("{prompt:.0} tokens in and {output:.0} out on average, "));
    format!(
        "{simulated}{model}{place}, measured by {}\n{api}{}{}; {} of {}\n",
        origin.tool,
        lengths.unwrap_or_default(),
        printable(&measurement.plan.load(), 200),
        counted(measurement.runs.len() as u64, "run"),
        counted(origin.requests, "request")
    )
}

fn sources(measurement: &RunResult) -> String {
    let mut table = Table::new(&[0, 1, 2, 3, 4]);
    table.styled_row(BOLD, ["run", "file", "tool", "figures", "load"]);
    for (number, origin) in (1..).zip(measurement.runs.iter().flat_map(|run| &run.origin)) {
        let name = origin.name();
        let version = origin.version.as_ref().map(|it| format!(" {}", printable(it, 40))).unwrap_or_default();
        table.row([
            format!("{number}"),
            printable(name.rsplit('/').next().unwrap_or(&name), 60),
            format!("{}{version}", origin.tool),
            if origin.has_records() { "recomputed" } else { "as stated" }.into(),
            origin.load().map_or(NONE.into(), |load| printable(&load, 60)),
        ]);
    }
    table.to_string()
}

fn runs(measurement: &RunResult) -> String {
    let latencies = [
        Latency::Ttft.at(Stat::P50),
        Latency::Ttft.at(Stat::P99),
        Latency::Tpot.at(Stat::P50),
        Latency::E2e.at(Stat::P50),
    ];
    let keys = [metric::REQUESTS, metric::ERRORS, metric::THROUGHPUT]
        .map(String::from)
        .into_iter()
        .chain(latencies.map(|it| it.key()));
    let keys: Vec<_> = keys.filter(|key| measurement.runs.iter().any(|run| run.metrics.get(key).is_some())).collect();
    let mut table = Table::new(&[0]);
    for (line, (style, own)) in
        [(BOLD, ["run", "prompt", "reply"]), (DIM, ["", "tokens", "tokens"])].into_iter().enumerate()
    {
        table.styled_row(
            style,
            own.map(String::from).into_iter().chain(keys.iter().map(|key| column(key)[line].clone())),
        );
    }
    for (number, run) in (1..).zip(&measurement.runs) {
        let means = run.origin.iter().flat_map(|origin| [origin.mean_prompt_tokens, origin.mean_output_tokens]);
        let means = means.map(|mean| figure(metric::MEAN_PROMPT_TOKENS, mean.map(f64::round)));
        let figures = keys.iter().map(|key| figure(key, run.metrics.get(key)));
        let cells = [format!("{number}")].into_iter().chain(means).chain(figures).map(Cell::from);
        table.row(cells.chain((!run.valid).then(|| Cell::styled(BAD, "invalid"))));
    }
    let simulated = if measurement.simulated { paint(CAUTION, "Some runs are SIMULATED\n") } else { String::new() };
    format!("{table}{simulated}")
}
