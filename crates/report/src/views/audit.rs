//! Claims against the noise.

use tailmark_analysis::result::{Audit, ClaimResolution, ClaimTally, ScoredClaim};
use tailmark_core::metric;

use super::common::more;
use crate::format::{clause, counted, list, or_dash, percent, printable, signed_percent};
use crate::model::{Answer, Document, Table, Tone, bad, caution, dim, good};

const MAX_MAIN_ROWS: usize = 15;

/// How many claims the benchmark could not have resolved, and each claim's score.
pub fn result(audit: &Audit) -> Document {
    let mut doubtful_first = Vec::from_iter(&audit.claims);
    if doubtful_first.len() > MAX_MAIN_ROWS {
        doubtful_first.sort_by_key(|it| (it.score != ClaimResolution::Inside, it.score != ClaimResolution::Marginal));
    }
    let brief = table(doubtful_first.into_iter().take(MAX_MAIN_ROWS), 24) + more(audit.claims.len(), MAX_MAIN_ROWS);
    stack![answer(audit), brief.abridging([table(audit.claims.iter(), 200)])]
}

fn answer(audit: &Audit) -> Answer {
    let count = |score| audit.claims.iter().filter(|it| it.score == score).count();
    let (inside, claims) = (count(ClaimResolution::Inside), counted(audit.claims.len(), "claim"));
    let part = |tally: ClaimTally, one: &str, many: &str| {
        let noun = if tally.claims == 1 { one } else { many };
        (tally.claims > 0).then(|| format!("{} of {} {noun}", tally.unresolved, tally.claims))
    };
    let parts = [
        part(audit.passes, "claimed pass", "claimed passes"),
        part(audit.failures, "claimed failure", "claimed failures"),
        part(audit.others, "other claim", "other claims"),
    ];
    let answer = match inside {
        0 => Answer::new(Tone::Good, format!("Of {claims}, none lies inside the noise.")),
        _ => Answer::new(
            Tone::Bad,
            format!("{inside} of {claims} {} inside the noise.", if inside == 1 { "lies" } else { "lie" }),
        )
        .note(list(parts).map(|parts| format!("This benchmark could not have resolved {parts}."))),
    };
    let marginal = Some(count(ClaimResolution::Marginal)).filter(|count| *count > 0);
    answer.note(marginal.map(|count| format!("Outside it by less than a factor of two: {}.", counted(count, "claim"))))
}

/// The user's own words are cut to `max_chars`.
fn table<'a>(claims: impl Iterator<Item = &'a ScoredClaim>, max_chars: usize) -> Document {
    let rows = claims.map(|scored| {
        let claim = &scored.claim;
        cells![
            if claim.name.is_empty() { format!("line {}", claim.line) } else { printable(&claim.name, max_chars) },
            metric::label(&claim.metric),
            signed_percent(claim.change) + &clause(" (limit ", claim.limit.map(percent), ")"),
            format!("±{}", percent(scored.band)),
            or_dash(scored.ratio.map(|ratio| format!("{ratio:.1}×"))),
            printable(&claim.concluded, max_chars / 2),
            match scored.score {
                ClaimResolution::Inside => bad("inside the noise"),
                ClaimResolution::Marginal => caution("marginal"),
                ClaimResolution::Clear => good("clear"),
            }
        ]
    });
    let heading = ["claim", "metric", "change", "noise band", "ratio", "concluded", "score"];
    stack![
        Table::new([0, 1, 5, 6]).heading(heading).rows(rows),
        dim("noise band: how far apart two measurements of an unchanged server fall, 95 times in 100\n")
    ]
}
