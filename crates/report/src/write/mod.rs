//! The writers, which only format. All text passes through [`inert`], and then its format's own escaping.

mod axis;
mod blocks;
mod first_screen;
mod html;
mod junit;
mod markdown;
mod svg;
mod terminal;

use crate::model::{Cell, Line, MAX_ROWS, Span, Table};

const SIMULATED: &str = "These results come from a simulated server, in whole or in part.";
/// The title of the first answer's prose.
const FINDINGS: &str = "What was measured and found";

/// Without the characters that act on a terminal, reorder text, or have no place in XML. Line breaks stay.
fn inert(text: &str) -> String {
    let acts = |c: char| tailmark_util::text::acts(c) || matches!(c, '\u{fffe}' | '\u{ffff}');
    let replaced = |c| if acts(c) && !matches!(c, '\n' | '\t') { '\u{fffd}' } else { c };
    text.chars().filter(|c| *c != '\r').map(replaced).collect()
}

/// For the warnings that don't stand open.
fn folded_warnings(open: &[Line], minor: &[Line]) -> String {
    tailmark_util::text::counted(minor.len() as u64, if open.is_empty() { "minor warning" } else { "more warning" })
}

fn unstyled(line: &[Span]) -> String {
    line.iter().map(|span| inert(&span.text)).collect()
}

fn is_blank(line: &[Span]) -> bool {
    line.iter().all(|span| span.text.trim().is_empty())
}

/// A table as a page shows it: with one row of headings, no empty column, and a limit on its rows.
struct Grid {
    /// Whether each column holds text, and not numbers.
    is_text: Vec<bool>,
    headings: Option<Vec<Line>>,
    rows: Vec<Vec<Cell>>,
    /// Says how many rows were left out.
    remark: Option<String>,
}

impl Grid {
    fn of(table: &Table) -> Self {
        let cell = |row: &Vec<Cell>, column: &usize| row.get(*column).cloned().unwrap_or_default();
        let is_used = |column: &usize| table.all_rows().any(|row| !cell(row, column).span.text.is_empty());
        let columns: Vec<_> = (0..table.width()).filter(is_used).collect();
        let heading = |column| {
            let spans = table.headings.iter().map(|row| vec![cell(row, column).span]);
            spans.filter(|span| !is_blank(span)).collect::<Vec<_>>().join(&Span::from(" "))
        };
        // The last rows often sum up the others.
        let left_out = table.body.len().saturating_sub(MAX_ROWS + 1);
        let (first, last) = table.body.split_at(if left_out > 0 { MAX_ROWS - 9 } else { table.body.len() });
        let gap = (left_out > 0).then(|| cells!["…"]);
        let rows = first.iter().chain(&gap).chain(&last[left_out..]);
        let missing = tailmark_util::text::counted(left_out as u64, "row");
        Self {
            is_text: columns.iter().map(|column| table.text_columns.contains(column)).collect(),
            headings: (!table.headings.is_empty()).then(|| columns.iter().map(heading).collect()),
            rows: rows.map(|row| columns.iter().map(|column| cell(row, column)).collect()).collect(),
            remark: (left_out > 0).then(|| format!("{missing} left out; the result has them all.")),
        }
    }
}

#[cfg(test)]
mod tests {
    use tailmark_core::GateOutcome;

    use crate::model::{Answer, Report, Table, Tone, bad};

    #[test]
    fn outside_text_becomes_no_style_and_no_markup() {
        let outside = "\x1b[1m<i>*a*";
        let document = || text!("{} {outside}\n{}", bad("no"), Table::new([0]).rows([outside]));
        let shown = "\u{fffd}[1m<i>*a*";
        assert_eq!(document().terminal(), format!("\x1b[1m\x1b[31mno\x1b[0m {shown}\n{shown}\n"));
        let mut report = Report::default();
        report.announce(Answer::new(Tone::Bad, outside), document());
        report.check(outside, outside, GateOutcome::Fail, outside);
        assert!(report.html().contains("<strong class=\"bad\">no</strong> \u{fffd}[1m&lt;i&gt;*a*</p>"));
        assert!(report.markdown().contains("<b>no</b> \u{fffd}\\[1m&lt;i&gt;\\*a\\*\n"));
        for text in [report.html(), report.markdown(), report.junit(GateOutcome::Fail)] {
            assert!(!text.contains('\x1b') && !text.contains("<i>"));
        }
    }
}
