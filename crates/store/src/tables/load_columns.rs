//! The columns of a table of runs that say what load each run had.

use tailmark_analysis::result::table_load::{CONCURRENCY, OFFERED_RATE};
use tailmark_util::text::is_among;

/// Each setting of the load, with the headings that always mean it, and those that may also name a measurement.
const COLUMNS: [(&str, &str, &str); 6] = [
    (
        CONCURRENCY,
        "concurrency max_concurrency conc users num_users concurrent_users clients num_clients concurrent_requests num_concurrent_requests \
         concurrent concurrency_level parallel parallel_requests parallelism vus virtual_users",
        "batch_size connections",
    ),
    (
        OFFERED_RATE,
        "offered_rate target_rate target_qps target_rps offered_qps offered_load arrival_rate",
        "request_rate rate qps rps",
    ),
    ("input_len", "", "input_len input_length prompt_len prompt_length random_input_len isl"),
    ("output_len", "", "output_len output_length random_output_len osl max_tokens"),
    ("prompt_tokens", "", "prompt_tokens input_tokens"),
    ("output_tokens", "", "output_tokens completion_tokens"),
];

/// The setting that this column holds. `is_repeated`: each of its values stands in several rows, as a setting's do.
pub(crate) fn setting_of(name: &str, is_repeated: impl Fn() -> bool) -> Option<&'static str> {
    let has = |names| is_among(names, name);
    COLUMNS.iter().find(|(_, always, maybe)| has(always) || (has(maybe) && is_repeated())).map(|(setting, ..)| *setting)
}
