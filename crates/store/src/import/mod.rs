//! The results of other benchmark tools, recognised by their content.

mod aiperf;
mod failures;
mod guidellm;
mod json;
mod vllm;

use tailmark_analysis::result::{ImportedRun, Metrics};
use tailmark_core::{Api, BenchTool, ImportDetail, Phase, RequestRecord, Warning, WarningCode, metric};
use tailmark_util::text::{counted, grouped, printable};
use tailmark_util::{ParseError, ParseResult, bail, redact};

pub(crate) use self::aiperf::join_aiperf;
use self::json::{Document, Object};

/// Counts must stay exact, and their sums whole numbers.
const MAX_VALUE: f64 = 1e15;
const MAX_TEXT_CHARS: usize = 300;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Layout {
    /// vLLM's, which SGLang's descends from.
    Serving(BenchTool),
    Guidellm,
    AiperfSummary,
    AiperfRecord,
}

impl Layout {
    fn of(object: &Object) -> Option<Self> {
        let has = |keys: &[&str]| keys.iter().all(|key| object.has(key));
        match () {
            () if has(&["format", "environment"]) => None,
            () if has(&["duration", "completed", "total_input_tokens"]) => {
                let is_sglang = object.has("total_output_tokens_retokenized");
                Some(Self::Serving(if is_sglang { BenchTool::Sglang } else { BenchTool::Vllm }))
            }
            () if guidellm::is_report(object) => Some(Self::Guidellm),
            () if aiperf::is_summary(object) => Some(Self::AiperfSummary),
            () => aiperf::is_record(object).then_some(Self::AiperfRecord),
        }
    }
}

/// The runs in `text`, which is the content of `file`. `None` if it is no result of a tool that is known here.
pub fn parse_foreign(text: &str, file: &str) -> Option<ParseResult<Vec<ImportedRun>>> {
    let text = text.trim_start().starts_with(['{', '[']).then(|| json::with_plain_numbers(text))?;
    let mut documents = json::documents(&text);
    let first = documents.next()?.ok()?;
    let layout = Layout::of(&first.1)?;
    Some(read_documents(layout, [Ok(first)].into_iter().chain(documents)).map(|mut runs| {
        let has_parts = runs.len() > 1;
        for (part, run) in (1..).zip(&mut runs) {
            (run.origin.file, run.origin.part) = (printable(file, 200), has_parts.then_some(part));
            describe(run);
        }
        runs
    }))
}

/// What is wrong with a file's first object, where that leaves it open whose file it is.
pub(crate) fn first_damage(text: &str) -> Option<ParseError> {
    let text = text.trim_start().starts_with('{').then(|| json::with_plain_numbers(text))?;
    json::documents(&text).next()?.err()
}

fn read_documents<'a>(
    layout: Layout,
    documents: impl Iterator<Item = ParseResult<Document<'a>>>,
) -> ParseResult<Vec<ImportedRun>> {
    let (mut runs, mut requests) = (Vec::new(), aiperf::Requests::default());
    for document in documents {
        let (line, object) = document?;
        let is_unlike = Layout::of(&object) != Some(layout);
        let outcome = match layout {
            _ if is_unlike => Err("has another format than the file's first result; keep one format per file".into()),
            Layout::Serving(tool) => vllm::read(&object, tool).map(|run| runs.push(run)),
            Layout::Guidellm => guidellm::read(&object).map(|more| runs.extend(more)),
            Layout::AiperfSummary => aiperf::read_summary(&object).map(|run| runs.push(run)),
            Layout::AiperfRecord => requests.add(&object),
        };
        outcome.map_err(|problem| ParseError::at(line, problem))?;
    }
    runs.extend(requests.finish());
    let is_too_large = |(_, value): &(&str, f64)| value.abs() >= MAX_VALUE;
    if let Some((key, _)) = runs.iter().flat_map(|run| run.stated.iter()).find(is_too_large) {
        bail!("its {} exceeds the limit of 1e15", printable(key, 60));
    }
    Ok(runs)
}

/// Sets what follows from the run's requests, or else from its totals.
fn describe(run: &mut ImportedRun) {
    let ImportedRun { origin, stated, records, .. } = run;
    if origin.detail == ImportDetail::Summary {
        let completed = stated.get(ImportedRun::COMPLETED).filter(|count| *count > 0.0);
        let mean = |key| Some(stated.get(key).filter(|total| *total > 0.0)? / completed?);
        origin.requests = stated.get(metric::REQUESTS).or(completed).unwrap_or(0.0) as u64;
        origin.mean_prompt_tokens = mean(metric::PROMPT_TOKENS);
        origin.mean_output_tokens = mean(metric::OUTPUT_TOKENS);
        let is_whole = completed == Some(origin.requests as f64);
        origin.total_prompt_tokens = stated.get(metric::PROMPT_TOKENS).filter(|_| is_whole).map(|total| total as u64);
        return;
    }
    let measured = || records.iter().filter(|record| record.phase == Phase::Measured);
    let mean = |tokens: fn(&RequestRecord) -> Option<u32>| {
        let counts = measured().filter_map(tokens);
        let (sum, count) = counts.fold((0.0, 0.0), |(sum, count), tokens| (sum + f64::from(tokens), count + 1.0));
        (count > 0.0).then(|| sum / count)
    };
    origin.requests = measured().count() as u64;
    (origin.mean_prompt_tokens, origin.mean_output_tokens) =
        (mean(|record| record.prompt_tokens), mean(|record| record.output_tokens.filter(|_| record.succeeded())));
    origin.total_prompt_tokens = measured().map(|record| record.prompt_tokens.map(u64::from)).sum();
}

fn state_counts(stated: &mut Metrics, completed: f64, requests: Option<f64>, errors: Option<f64>) {
    stated.set(ImportedRun::COMPLETED, completed);
    stated.set(metric::REQUESTS, requests);
    stated.set(metric::ERRORS, errors);
    stated.set(metric::ERROR_RATE, errors.zip(requests).map(|(errors, requests)| errors / requests));
}

/// Text from a file, fit to be stored and shown.
fn clean(text: &str) -> String {
    // A secret is known by what stands around it, so more is searched than is kept.
    let head: String = text.trim().chars().take(8 * MAX_TEXT_CHARS).collect();
    printable(&redact::hide(&head, &[]), MAX_TEXT_CHARS)
}

/// A request whose counts are known only by what came back.
fn counted_record(id: u64, prompt_tokens: Option<u32>, output_tokens: Option<u32>) -> RequestRecord {
    RequestRecord {
        id,
        prompt_tokens,
        output_tokens,
        planned_prompt_tokens: prompt_tokens.unwrap_or(0),
        asked_output_tokens: output_tokens.unwrap_or(0),
        may_end_early: true,
        ..RequestRecord::default()
    }
}

/// The API that a tool's name for a backend, an endpoint or a path means.
fn api_of(name: &str) -> Option<Api> {
    let has = |word| name.contains(word);
    match name {
        _ if has("embedding") => Some(Api::Embeddings),
        _ if has("chat") => Some(Api::Chat),
        _ if has("responses") => Some(Api::Responses),
        _ if has("completions") => Some(Api::Completions),
        "vllm" | "openai" | "sglang-oai" | "lmdeploy" => Some(Api::Completions),
        _ => name.parse().ok().or_else(|| Api::ALL.iter().copied().find(|api| api.capabilities().vllm_backend == name)),
    }
}

/// For a file that holds a sample of its requests, which would give other percentiles than all of them.
fn only_some_requests(held: u64, all: u64, advice: &str) -> Option<Warning> {
    let share = format!("only {} of the run's {}", grouped(held), counted(all, "request"));
    let message = format!("{share} are in the file, so its metrics could not be checked; {advice}");
    (held > 0).then(|| Warning::new(WarningCode::SummaryOnly, message))
}
