//! `tailmark compare`

use tailmark::{AnyComparison, CompareSpec};
use tailmark_report::{self as view, Document};

use crate::console;
use crate::exit::{self, Outcome};

pub fn run(spec: &CompareSpec) -> Outcome {
    let (found, all_metrics) = (spec.run()?, spec.verdict.all_metrics);
    let section = |comparison: &AnyComparison| match comparison {
        AnyComparison::Runs(it) => view::comparison::result(it, all_metrics),
        AnyComparison::Sweeps { comparison, plan } => view::sweep::comparison(comparison, plan, all_metrics),
        AnyComparison::Capacities(it) => view::comparison::result(it, true),
        AnyComparison::Answers(it) => view::eval::comparison(it),
    };

    let text = || Document::spaced(found.each.iter().map(section).chain([view::comparison::ranking(&found.ranking)]));
    console::answer(spec.json, &found, text, &found.warnings());
    exit::conclude(&spec.verdict.decide(found.outcome()))
}
