//! `tailmark compare`

use tailmark::{AnyComparison, CompareSpec};

use crate::console;
use crate::exit::{self, Outcome};

pub fn run(spec: &CompareSpec) -> Outcome {
    let (found, all_metrics) = (spec.run()?, spec.verdict.all_metrics);
    let section = |comparison: &AnyComparison| match comparison {
        AnyComparison::Runs(it) => tailmark_report::comparison(it, all_metrics),
        AnyComparison::Sweeps { comparison, plan } => tailmark_report::sweep_comparison(comparison, plan, all_metrics),
        AnyComparison::Capacities(it) => tailmark_report::comparison(it, true),
        AnyComparison::Answers(it) => tailmark_report::answer_comparison(it),
    };
    let ranking = (!found.ranking.is_empty()).then(|| tailmark_report::ranking(&found.ranking));
    let text = || found.each.iter().map(section).chain(ranking).collect::<Vec<_>>().join("\n");
    console::answer(spec.json, &found, text, &found.warnings());
    exit::conclude(&spec.verdict.decide(found.outcome()))
}
