//! Claims against the noise.

use tailmark_analysis::result::{Audit, ClaimResolution, ClaimTally};
use tailmark_core::metric;
use tailmark_util::text::{percent, signed_percent};

use crate::format_number::NONE;
use crate::paint::{BAD, BOLD, CAUTION, DIM, GOOD, paint};
use crate::table::{Cell, Table};

pub fn audit(audit: &Audit) -> String {
    let mut table = Table::new(&[0, 1, 5, 6]);
    table.styled_row(BOLD, ["claim", "metric", "change", "noise band", "ratio", "concluded", "score"]);
    for scored in &audit.claims {
        let claim = &scored.claim;
        let score = match scored.score {
            ClaimResolution::Inside => Cell::styled(BAD, "inside the noise"),
            ClaimResolution::Marginal => Cell::styled(CAUTION, "clear by less than 2×"),
            ClaimResolution::Clear => Cell::styled(GOOD, "clear"),
        };
        let limit = claim.limit.map(|limit| format!(" (limit {})", percent(limit))).unwrap_or_default();
        let cells = [
            if claim.name.is_empty() { format!("line {}", claim.line) } else { claim.name.clone() },
            metric::label(&claim.metric),
            signed_percent(claim.change) + &limit,
            format!("±{}", percent(scored.band)),
            scored.ratio.map_or(NONE.into(), |ratio| format!("{ratio:.1}×")),
            claim.concluded.clone(),
        ];
        table.row(cells.map(Cell::from).into_iter().chain([score]));
    }
    let part = |tally: ClaimTally, one: &str, many: &str| {
        format!("{} of {} {}", tally.unresolved, tally.claims, if tally.claims == 1 { one } else { many })
    };
    let others = if audit.others.claims > 0 {
        format!(", and {}", part(audit.others, "other claim", "other claims"))
    } else {
        String::new()
    };
    format!(
        "{table}{}\n\nThis benchmark could not have resolved {} and {}{others}.\n",
        paint(DIM, "noise band: how far apart two measurements of one unchanged server fall, 95 times in 100"),
        part(audit.passes, "pass", "passes"),
        part(audit.failures, "failure", "failures")
    )
}
