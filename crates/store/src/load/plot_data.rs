//! The data for a page's charts, from raw records.

use tailmark_analysis::plot_data::{PlotData, PlotDataBuilder, RunTimelineBuilder};
use tailmark_analysis::{RunEntry, RunSet};
use tailmark_core::metric::{Latency, Stat};
use tailmark_util::FileError;

use super::records::{for_each_run, read_run_records};
use crate::files::read_samples;

fn tail(entry: &RunEntry) -> f64 {
    let p99 = |latency: Latency| entry.run.metrics.get(&latency.at(Stat::P99).key());
    p99(Latency::Ttft).or(p99(Latency::E2e)).unwrap_or(0.0)
}

/// The timeline is that of `timeline_run`, or else of the run with the slowest tail.
pub fn plot_data(set: &RunSet, timeline_run: Option<usize>) -> Result<PlotData, FileError> {
    let slowest = set.counted().max_by(|(_, a), (_, b)| tail(a).total_cmp(&tail(b)));
    let chosen = timeline_run.or(slowest.map(|(number, _)| number)).unwrap_or(1);
    let read = |number: usize| {
        let (entry, mut builder) = (&set.entries[number - 1], PlotDataBuilder::default());
        let mut draft = (number == chosen).then(RunTimelineBuilder::default);
        read_run_records(set, number, |record| {
            builder.add(&record);
            draft.iter_mut().for_each(|draft| draft.add(&record));
        })?;
        if let Some((draft, path)) = draft.as_mut().zip(entry.records.as_ref()) {
            read_samples(path, |sample| draft.add_sample(sample));
        }
        Ok((builder, draft.and_then(|draft| draft.finish(number, entry.run.window))))
    };
    let (mut builders, mut timeline) = (Vec::new(), None);
    for (number, (builder, own_timeline)) in for_each_run(set, read)? {
        builders.push((number, builder));
        timeline = timeline.or(own_timeline);
    }
    // A run that does not count still shows what went wrong in it.
    if (1..=set.entries.len()).contains(&chosen) && set.counted().all(|(number, _)| number != chosen) {
        timeline = read(chosen)?.1;
    }
    Ok(PlotData::of(builders, timeline))
}
