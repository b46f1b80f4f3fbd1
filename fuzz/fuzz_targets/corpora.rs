//! A corpus of any format, described and exported; and the same file as an eval's task.

#![no_main]

use std::path::Path;

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use tailmark::eval::{Columns, Task, TaskSource};
use tailmark_analysis::result::eval::TaskKind;
use tailmark_core::Api;
use tailmark_fuzz::{Rng, SCRATCH, assert_inert, mutate, write};
use tailmark_util::file::FileError;
use tailmark_workload::corpus::{
    ApproxTokenCounter, Corpus, CorpusRow, DateOrder, Export, FileFormat, Privacy, RawCorpus, ReadOptions, Sink,
    Strata, TimeUnit,
};

fuzz_mutator! { |data: &mut [u8], size: usize, max_size: usize, seed: u32| { mutate(data, size, max_size, seed) } }

fuzz_target!(|input: &[u8]| {
    let (path, mut rng) = (write("corpus", input), Rng::of(input));
    let mut reading = reading_of(&path);
    match rng.below(16) {
        0 => reading.container = Some(rng.pick(&[FileFormat::Json, FileFormat::Csv, FileFormat::Text])),
        1 => reading.time_unit = Some(rng.pick(&[TimeUnit::Days, TimeUnit::Millis, TimeUnit::Nanos])),
        2 => reading.date_order = Some(rng.pick(&[DateOrder::DayFirst, DateOrder::MonthFirst])),
        3 => reading.selection.scale = rng.pick(&["0.5", "3"]).parse().ok(),
        4 => reading.selection.since = rng.pick(&["1h", "2024-01-01"]).parse().ok(),
        5 => reading.selection.window = "1s..1h".parse().ok(),
        6 => reading.selection.max_turns = 1.try_into().ok(),
        7 | 8 => reading.skip_bad_lines = true,
        _ => {}
    }
    match load(&reading) {
        Ok(corpus) => {
            describe(&corpus);
            export(&reading, &corpus, &mut rng);
        }
        Err(error) => assert!(!error.problem.is_empty()),
    }
    task(&path, &mut rng);
});

fn reading_of(path: &Path) -> ReadOptions {
    ReadOptions { place: path.to_string_lossy().into(), ..ReadOptions::default() }
}

fn load(reading: &ReadOptions) -> Result<Corpus, FileError> {
    RawCorpus::load(reading)?.measure(&ApproxTokenCounter, usize::MAX)
}

fn samples(corpus: &Corpus) -> Vec<CorpusRow> {
    (0..corpus.rows().len()).map(|row| corpus.content(row).expect("a row that was taken reads back")).collect()
}

fn describe(corpus: &Corpus) {
    assert!(corpus.rows().is_sorted_by_key(|row| row.time));
    for row in 0..corpus.rows().len() {
        assert!(corpus.turns(row).iter().all(|turn| turn.reusable_tokens <= turn.prompt_tokens));
        corpus.layout(row).expect("a row that was taken has a layout");
    }
    let description =
        corpus.describe(&ApproxTokenCounter, 16.try_into().unwrap()).expect("rows that were taken are described");
    assert_eq!(description.rows, corpus.rows().len() as u64);
    assert_inert(&tailmark_report::corpus::stats(&description).terminal().replace("\x1b[", "").replace('\n', ""));
}

/// What is written reads back as the same rows, or with privacy as rows of the same number.
fn export(reading: &ReadOptions, corpus: &Corpus, rng: &mut Rng) {
    let privacy = rng.pick(&[Privacy::None, Privacy::Redacted, Privacy::Redacted, Privacy::ShapeOnly]);
    let size = (rng.below(8) == 0).then(|| 1.try_into().unwrap());
    let (how, output) =
        (Export { size, strata: size.map(|_| Strata::PromptTokens), seed: 0, privacy }, SCRATCH.join("out"));
    let Ok(exported) = how.write(reading, &ApproxTokenCounter, Sink::file(&output, reading.place.as_ref()).unwrap())
    else {
        return;
    };
    let again = match load(&reading_of(&output)) {
        // Prompts that look like lengths are asked about, whatever wrote them.
        Err(error) if error.problem.starts_with("has only numbers") => return,
        again => again.expect("an export reads back"),
    };
    let samples_in = |row: usize| if again.rows()[row].is_agent { again.turns(row).len() as u64 } else { 1 };
    assert_eq!((0..again.rows().len()).map(samples_in).sum::<u64>(), exported.samples);
    if privacy == Privacy::None && size.is_none() {
        assert_eq!(samples(&again), samples(corpus));
    }
}

fn task(path: &Path, rng: &mut Rng) {
    let kind = rng.pick(&[TaskKind::Custom, TaskKind::Custom, TaskKind::Gsm8k]);
    let origin = TaskSource::File { kind, data: path, examples: None, scoring: None, columns: Columns::default() };
    let Ok(mut task) = Task::open(&origin, 20, rng.pick(&[0, 0, 1])) else { return };
    task.setup.seeds = vec![0];
    let items = task.items().len();
    assert!(items > 0 && task.questions(rng.pick(&[Api::Chat, Api::Completions]), false).count() <= items);
}
