//! Runs that other tools measured.

use tailmark_analysis::result::{Noise, RunResult};
use tailmark_core::ImportSource;
use tailmark_core::metric::Latency::{E2e, Tpot, Ttft};
use tailmark_core::metric::{self, Stat};

use crate::format::{clause, counted, headings, or_dash, printable, value};
use crate::model::{Answer, Document, Table, Tone, bad, caution, strong};
use crate::views::common::simulated;

/// The runs' metrics, as for any result if they are repeats, and where each run came from.
pub fn imported(result: &RunResult, noise: &Noise) -> Document {
    let rows = (1..).zip(result.runs.iter().flat_map(|run| &run.origin)).map(|(number, origin): (usize, _)| {
        let name = origin.name();
        cells![
            number.to_string(),
            printable(name.rsplit('/').next().unwrap_or(&name), 60),
            format!("{}{}", origin.tool, clause(" ", origin.version.as_ref().map(|it| printable(it, 40)), "")),
            if origin.has_records() { "recomputed" } else { "as stated" },
            or_dash(origin.load().map(|load| printable(&load, 60)))
        ]
    });
    let sources = Table::new(0..5).heading(["run", "file", "tool", "metrics", "load"]).rows(rows);
    let is_mixed = result.summary.is_empty() && !result.counted_runs().is_empty();
    if !is_mixed {
        return super::result(result, noise) + Document::detail(parts![sources]);
    }
    let headline =
        format!("The {} are of different settings, so they have no mean.", counted(result.runs.len(), "run"));
    let answer = Answer::new(Tone::Neutral, headline).note("Other commands take one of them as FILE:N.".to_string());
    stack![answer, "\n", runs(result), Document::detail(parts![sources])]
}

/// The server and the load, by as much as the file says of them.
pub fn heading(result: &RunResult, origin: &ImportSource) -> Document {
    let streamed = origin.stream.map_or("", |is_streamed| if is_streamed { "streamed " } else { "unstreamed " });
    let means = origin.mean_prompt_tokens.zip(origin.mean_output_tokens);
    text!(
        "{}{}{}, measured by {}\n{}{}{}; {} of {}\n",
        simulated(result.simulated),
        origin.model.as_ref().map_or("an unnamed model".into(), |name| strong(printable(name, 200))),
        origin.url.as_ref().map(|url| format!(" at {}", printable(url, 200))),
        origin.tool.to_string(),
        clause(streamed, origin.api, ", "),
        means.map(|(prompt, output)| format!("{prompt:.0} tokens in and {output:.0} out on average, ")),
        printable(&result.plan.load(), 200),
        counted(result.runs.len(), "run"),
        counted(origin.requests, "request")
    )
}

fn runs(result: &RunResult) -> Document {
    let mut keys = [metric::REQUESTS, metric::ERRORS, metric::THROUGHPUT].map(String::from).to_vec();
    keys.extend([Ttft.at(Stat::P50), Ttft.at(Stat::P99), Tpot.at(Stat::P50), E2e.at(Stat::P50)].map(|it| it.key()));
    keys.retain(|key| result.runs.iter().any(|run| run.metrics.get(key).is_some()));
    let rows = (1..).zip(&result.runs).map(|(number, run): (usize, _)| {
        let means = run.origin.iter().flat_map(|origin| [origin.mean_prompt_tokens, origin.mean_output_tokens]);
        let means = means.map(|mean| value(metric::MEAN_PROMPT_TOKENS, mean.map(f64::round)));
        let values = keys.iter().map(|key| value(key, run.metrics.get(key)));
        cells![number.to_string(), means, values, (!run.valid).then(|| bad("invalid"))]
    });
    let (names, units) = headings(&keys);
    let table = Table::new([0]).heading(cells!["run", "prompt", "reply", names]);
    let table = table.subheading(cells!["", "tokens", "tokens", units]).rows(rows);
    stack![table, result.simulated.then(|| caution("Some runs are SIMULATED\n"))]
}
