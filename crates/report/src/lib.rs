//! Draws results for the terminal, and as a [`Report`]. It formats what analysis decided, and decides nothing.
//!
//! The terminal's text comes back with ANSI styles, which the caller's stream strips where they are not wanted.

mod document;
mod footnotes;
mod format_number;
mod page;
mod table;
mod terminal;

pub use page::{Report, Runs};
pub use terminal::audit::audit;
pub use terminal::capacity::{search, search_forecast, search_start, search_warnings, step_line};
pub use terminal::capture::capture;
pub use terminal::comparison::{comparison, ranking};
pub use terminal::corpus::corpus;
pub use terminal::doctor::checkup;
pub use terminal::drift::{drift, prompts_line};
pub use terminal::eval::{eval, reach, task_line};
pub use terminal::eval_comparison::{answer_comparison, asking_forecast, asking_line, respondent};
pub use terminal::experiment::{experiment, experiment_warnings};
pub use terminal::experiment_progress::{boot_lines, itinerary, refusal_line, result_line, stage_line, turn_line};
pub use terminal::export::export;
pub use terminal::fit::fit;
pub use terminal::imported::imported;
pub use terminal::measurement::measurement;
pub use terminal::noise::{modes, noise};
pub use terminal::plan::{forecast, heading};
pub use terminal::progress::{progress_line, run_line};
pub use terminal::sim_sweep::{sim_sweep, sim_sweep_warnings};
pub use terminal::sweep::{sweep, sweep_forecast, sweep_start, sweep_warnings};
pub use terminal::sweep_comparison::sweep_comparison;
pub use terminal::telemetry::diagnosis;
pub use terminal::warnings::{run_warnings, warning_lines};

mod paint {
    use anstyle::{AnsiColor, Style};

    pub const BOLD: Style = Style::new().bold();
    pub const DIM: Style = Style::new().dimmed();
    pub const GOOD: Style = AnsiColor::Green.on_default().bold();
    pub const CAUTION: Style = AnsiColor::Yellow.on_default().bold();
    pub const BAD: Style = AnsiColor::Red.on_default().bold();

    pub fn paint(style: Style, text: impl std::fmt::Display) -> String {
        format!("{style}{text}{style:#}")
    }
}
