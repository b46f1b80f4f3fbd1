//! `tailmark demo`: it finds a bottleneck in a simulated server, removes it, and shows what that gained.

use std::path::PathBuf;

use tailmark::spec::{RunSpec, Settings, Spec};
use tailmark::{CompareSpec, Error, ReportFormat, ReportSpec, Runner};
use tailmark_report::{self as view, Style, text};
use tailmark_util::file::{shown, write_text};

use super::results::show_comparisons;
use crate::exit::{CliError, Outcome};
use crate::subcommand::Call;
use crate::{console, flags, progress};

const REPORT: &str = "tailmark-demo.html";
const LOAD: &str = "--concurrency 16 --slo ttft_p95:200ms";

pub fn run(call: &Call) -> Outcome {
    let no_folder = |error| Error::no_measurement(format!("the demo has no temporary folder: {error}"));
    let (folder, start) = (tempfile::tempdir().map_err(no_folder)?, std::env::current_dir().map_err(no_folder)?);
    std::env::set_current_dir(&folder).map_err(no_folder)?;
    let page = story(call);
    std::env::set_current_dir(start).map_err(no_folder)?;
    let page = page?;
    let write = |path: PathBuf| write_text(&path, &page).map(|()| path);
    let elsewhere = || std::env::temp_dir().join(format!("{}-{REPORT}", std::process::id()));
    let path = write(REPORT.into()).or_else(|_| write(elsewhere()))?;
    console::out(format!("\nWrote {}, a report to open in a browser.\n", shown(&path)));
    console::out("To measure a real server: tailmark run --url http://localhost:8000\n");
    Ok(())
}

/// Works in the current folder, and returns the page.
fn story(call: &Call) -> Result<String, CliError> {
    let events = progress::events();
    let measure = |sequences: u32, file: &str| -> Result<_, CliError> {
        let line = format!("run --sim --set max_num_seqs={sequences} {LOAD} -o {file}");
        let finished = Runner::new(echoed::<RunSpec>(call, &line)?).cancel_with(events.cancel_handle()).finish()?;
        if events.is_cancelled() {
            Err(Error::Interrupted("the demo was interrupted".into()).into())
        } else {
            Ok(finished)
        }
    };
    console::out("Users of a SIMULATED chat server wait too long for their first token. Why?\n\n");
    let before = measure(8, "before.json")?;
    console::out(view::run::result(&before.result, &before.noise.unwrap_or_default()));
    console::out("\nRaise that limit, measure again, and compare:\n\n");
    measure(16, "after.json")?;
    let compare: CompareSpec = echoed(call, "compare before.json after.json")?;
    show_comparisons(&compare, &compare.run()?);
    let mut report: ReportSpec = parsed(call, "report before.json after.json")?;
    report.title = Some("Raising max_num_seqs from 8 to 16".into());
    Ok(report.run()?.render(ReportFormat::Html))
}

/// Shows a command line as a user would type it.
fn echoed<S: Spec>(call: &Call, line: &str) -> Result<S, CliError> {
    console::out(text!("{}\n", Style::Dim.of(format!("$ tailmark {line}"))));
    parsed(call, line)
}

fn parsed<S: Spec>(call: &Call, line: &str) -> Result<S, CliError> {
    let matches = call.cli.clone().get_matches_from(["tailmark"].into_iter().chain(line.split(' ')));
    let (_, own) = matches.subcommand().expect("each line names a command");
    Ok(flags::read(own, &Settings::default())?.0)
}
