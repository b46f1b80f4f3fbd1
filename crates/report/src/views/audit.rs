//! Claims against the noise.

use tailmark_analysis::result::{Audit, ClaimResolution, ClaimTally};
use tailmark_core::metric;

use crate::format::{clause, or_dash, percent, signed_percent};
use crate::model::{Document, Table, bad, caution, dim, good};

/// Each claim with its score, and how many the benchmark could not have resolved.
pub fn result(audit: &Audit) -> Document {
    let rows = audit.claims.iter().map(|scored| {
        let claim = &scored.claim;
        cells![
            if claim.name.is_empty() { format!("line {}", claim.line) } else { claim.name.clone() },
            metric::label(&claim.metric),
            signed_percent(claim.change) + &clause(" (limit ", claim.limit.map(percent), ")"),
            format!("±{}", percent(scored.band)),
            or_dash(scored.ratio.map(|ratio| format!("{ratio:.1}×"))),
            &claim.concluded,
            match scored.score {
                ClaimResolution::Inside => bad("inside the noise"),
                ClaimResolution::Marginal => caution("clear by less than 2×"),
                ClaimResolution::Clear => good("clear"),
            }
        ]
    });
    let heading = ["claim", "metric", "change", "noise band", "ratio", "concluded", "score"];
    let part = |tally: ClaimTally, one: &str, many: &str| {
        format!("{} of {} {}", tally.unresolved, tally.claims, if tally.claims == 1 { one } else { many })
    };
    text!(
        "{}{}\n\nThis benchmark could not have resolved {} and {}{}.\n",
        Table::new([0, 1, 5, 6]).heading(heading).rows(rows),
        dim("noise band: how far apart two measurements of one unchanged server fall, 95 times in 100"),
        part(audit.passes, "pass", "passes"),
        part(audit.failures, "failure", "failures"),
        (audit.others.claims > 0).then(|| text!(", and {}", part(audit.others, "other claim", "other claims")))
    )
}
