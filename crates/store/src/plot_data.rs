//! Raw records, brought to a page.

use tailmark_analysis::plot_data::{PlotData, PlotDataBuilder, RunTimelineBuilder};
use tailmark_analysis::{RunEntry, RunSet};
use tailmark_core::metric::{Latency, Stat};
use tailmark_util::file::FileError;

use crate::files::read_samples;
use crate::records::{cores_for_each, for_each_run, read_run_records_on};

fn tail(trial: &RunEntry) -> f64 {
    let p99 = |latency: Latency| trial.run.metrics.get(&latency.at(Stat::P99).key());
    p99(Latency::Ttft).or(p99(Latency::E2e)).unwrap_or(0.0)
}

/// Its scene is the run of this number, or else that with the slowest tail.
pub fn portray(side: &RunSet, scene_run: Option<usize>) -> Result<PlotData, FileError> {
    let slowest = side.counted().max_by(|(_, a), (_, b)| tail(a).total_cmp(&tail(b)));
    let chosen = scene_run.or(slowest.map(|(number, _)| number)).unwrap_or(1);
    let read = |number: usize| {
        let (trial, mut sketch) = (&side.trials[number - 1], PlotDataBuilder::default());
        let mut draft = (number == chosen).then(RunTimelineBuilder::default);
        read_run_records_on(cores_for_each(side), side, number, |record| {
            sketch.add(&record);
            draft.iter_mut().for_each(|draft| draft.add(&record));
        })?;
        if let Some((draft, path)) = draft.as_mut().zip(trial.records.as_ref()) {
            read_samples(path, |sample| draft.add_sample(sample));
        }
        Ok((sketch, draft.and_then(|draft| draft.finish(number, trial.run.window))))
    };
    let (mut sketches, mut scene) = (Vec::new(), None);
    for (number, (sketch, own_scene)) in for_each_run(side, read)? {
        sketches.push((number, sketch));
        scene = scene.or(own_scene);
    }
    // A run that does not count still shows what went wrong in it.
    if (1..=side.trials.len()).contains(&chosen) && side.counted().all(|(number, _)| number != chosen) {
        scene = read(chosen)?.1;
    }
    Ok(PlotData::of(sketches, scene))
}
