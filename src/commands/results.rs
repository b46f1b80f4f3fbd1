//! The commands that work on stored results.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use tailmark::{
    AnyComparison, AuditSpec, CompareSpec, Comparisons, Error, ExportFormat, ExportSpec, ImportSpec, MergeSpec,
    NoiseSpec, ReportSpec,
};
use tailmark_report::{self as view, Document, ViewOptions};
use tailmark_util::file::{shown, write_text};

use super::measure::{conclude, show};
use crate::exit::{self, CliError, Outcome};
use crate::{console, reply};

pub fn noise(spec: &NoiseSpec) -> Outcome {
    let found = spec.run()?;
    let all: Vec<_> = found.each.iter().map(|it| (it.name.as_str(), &it.noise)).collect();
    let keys: Vec<_> = all.iter().flat_map(|(_, noise)| view::noise::main_keys(noise)).collect();
    console::result(spec.json, &found, || view::noise::report(&all), view::warnings(&found.warnings).focused_on(&keys));
    Ok(())
}

pub fn compare(spec: &CompareSpec) -> Outcome {
    let found = spec.run()?;
    show_comparisons(spec, &found);
    exit::conclude(&spec.verdict.decide(found.outcome()))
}

pub fn show_comparisons(spec: &CompareSpec, found: &Comparisons) {
    let all_metrics = spec.verdict.all_metrics;
    let section = |comparison: &AnyComparison| match comparison {
        AnyComparison::Runs(it) => view::comparison::result(it, all_metrics),
        AnyComparison::Sweeps { comparison, plan } => view::sweep::comparison(comparison, plan, all_metrics),
        AnyComparison::Capacities(it) => view::comparison::result(it, true),
        AnyComparison::Answers(it) => view::eval::comparison(it),
    };
    let of_runs = found.each.iter().filter_map(|it| if let AnyComparison::Runs(it) = it { Some(it) } else { None });
    let of_runs: Vec<_> = of_runs.collect();
    let mut warnings = view::warnings(&found.warnings());
    let timed = found.each.iter().filter_map(|it| match it {
        AnyComparison::Runs(it) => Some(it),
        AnyComparison::Sweeps { comparison, .. } => Some(&comparison.whole),
        AnyComparison::Capacities(_) | AnyComparison::Answers(_) => None,
    });
    let keys: Vec<_> = timed.flat_map(view::comparison::main_keys).collect();
    if !keys.is_empty() {
        warnings = warnings.focused_on(&keys);
    }
    let text = || match of_runs[..] {
        [] => Document::spaced(found.each.iter().map(section)),
        _ => view::comparison::several(&of_runs, &found.ranking, all_metrics),
    };
    console::result(spec.json, found, text, warnings);
}

pub fn audit(spec: &AuditSpec) -> Outcome {
    let audit = spec.run()?;
    let keys: Vec<_> = audit.claims.iter().map(|it| it.claim.metric.clone()).collect();
    console::result(
        spec.json,
        &audit,
        || view::audit::result(&audit),
        view::warnings(&audit.warnings).focused_on(&keys),
    );
    Ok(())
}

pub fn import(spec: &ImportSpec) -> Outcome {
    let finished = spec.run()?;
    show(&finished.result, ViewOptions::default(), 0, spec.json);
    conclude(finished)
}

pub fn export(spec: &ExportSpec) -> Outcome {
    if spec.chosen_format()? == ExportFormat::Parquet && spec.output.is_none() && io::stdout().is_terminal() {
        return Err(CliError::usage("Parquet is not text; give --output FILE.parquet"));
    }
    let exported = spec.run(io::stdout())?;
    let wrote = exported.rows.map(|rows| format!("Wrote {rows} to {}\n", shown(spec.destination())));
    console::note(Document::from(wrote) + view::warnings(&exported.warnings));
    reply::with(|reply| reply.warnings = exported.warnings);
    Ok(())
}

pub fn report(spec: &ReportSpec) -> Outcome {
    let (report, outputs) = (spec.run()?, spec.outputs()?);
    if outputs.iter().all(|(path, _)| path.is_some()) {
        console::out(report.answer().cloned());
        console::note(view::warnings(&report.warnings));
    }
    if spec.verdict.fail_on_regression.is_empty() {
        reply::with(|reply| reply.stored_outcome = Some(report.checked()));
    }
    for (path, format) in outputs {
        match path {
            Some(path) => {
                write_text(&path, &report.render(format))?;
                console::note(format!("Wrote {}\n", shown(&path)));
            }
            None => console::out(report.render(format)),
        }
    }
    exit::conclude(&report.outcome)
}

pub fn merge(spec: &MergeSpec) -> Outcome {
    let finished = spec.run()?;
    show(&finished.result, ViewOptions { noise: finished.noise.as_ref(), ..ViewOptions::default() }, 0, spec.json);
    conclude(finished)
}

tailmark::spec! {
    pub struct RecoverArgs {
        /// The result, with its NAME.raw/ beside it
        result: PathBuf = key(CommandLine, Harmless).positional().value("NAME.json");
        /// Print one JSON document, and nothing else, on standard output
        json: bool = key(CommandLine, Harmless);
    }
}

pub fn recover(args: &RecoverArgs) -> Outcome {
    let recovered = tailmark::recover(&args.result)?;
    console::note(match recovered.rebuilt_runs {
        0 => "No run was missing.\n".into(),
        1 => "The last run was rebuilt from its records.\n".into(),
        count => format!("The last {count} runs were rebuilt from their records.\n"),
    });
    show(&recovered.result, ViewOptions { noise: Some(&recovered.noise), ..ViewOptions::default() }, 0, args.json);
    recovered.unsaved.as_ref().map_or(Ok(()), |error| Err(Error::no_measurement(error)))?;
    for path in &recovered.later_results {
        console::note(format!("A later measurement left {}; run `tailmark recover` on that too.\n", shown(path)));
    }
    exit::conclude(&recovered.outcome())
}
