//! A page as a file. All text passes through [`inert`] and then its format's own escaping.

mod html;
mod junit;
mod markdown;

use crate::paint::{BAD, BOLD, CAUTION, DIM, GOOD};
use crate::table::{Cell, Table};

const SIMULATED: &str = "These figures come from a simulated server, in whole or in part.";

/// Without the characters that act on a terminal, reorder text, or have no place in XML. Lines stay.
pub(super) fn inert(text: &str) -> String {
    let acts = |c: char| tailmark_util::text::acts(c) || matches!(c, '\u{fffe}' | '\u{ffff}');
    text.chars()
        .filter(|c| *c != '\r')
        .map(|c| if acts(c) && !matches!(c, '\n' | '\t') { '\u{fffd}' } else { c })
        .collect()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum TextStyle {
    Plain,
    Strong,
    Dim,
    Good,
    Caution,
    Bad,
}

type Line = Vec<(TextStyle, String)>;

/// Reads back the styles that the terminal's text was painted in.
fn lines(painted: &str) -> Vec<Line> {
    let known = [
        (GOOD, TextStyle::Good),
        (CAUTION, TextStyle::Caution),
        (BAD, TextStyle::Bad),
        (BOLD, TextStyle::Strong),
        (DIM, TextStyle::Dim),
    ];
    let mut codes: Vec<_> = known.iter().map(|(style, stress)| (style.to_string(), *stress)).collect();
    codes.push((format!("{BOLD:#}"), TextStyle::Plain));
    let (mut lines, mut stress, mut rest) = (vec![Line::new()], TextStyle::Plain, painted);
    while let Some(first) = rest.chars().next() {
        if let Some((code, next)) = codes.iter().find(|(code, _)| rest.starts_with(code)) {
            (stress, rest) = (*next, &rest[code.len()..]);
        } else if first == '\n' {
            lines.push(Line::new());
            rest = &rest[1..];
        } else {
            let end = rest[first.len_utf8()..].find(['\x1b', '\n']).map_or(rest.len(), |at| at + first.len_utf8());
            lines.last_mut().into_iter().for_each(|line| line.push((stress, inert(&rest[..end]))));
            rest = &rest[end..];
        }
    }
    lines.retain(|line| line.iter().any(|(_, text)| !text.trim().is_empty()));
    lines
}

fn plain(painted: &str) -> String {
    let line = |line: Line| line.into_iter().map(|(_, text)| text).collect::<String>();
    lines(painted).into_iter().map(line).collect::<Vec<_>>().join("\n")
}

/// A table as a page shows it: with one row of headings, and without the columns that only indent it.
struct Grid {
    /// Whether each column holds text, and not numbers.
    is_text: Vec<bool>,
    headings: Option<Vec<Line>>,
    /// Each cell with its footnote's sign.
    rows: Vec<Vec<(Line, Option<char>)>>,
    left_out: usize,
}

impl Grid {
    fn of(table: &Table) -> Self {
        let (columns, (headings, body)) = (table.columns(), table.headings_and_body());
        let line = |cell: Option<&Cell>| cell.map_or_else(Line::new, |cell| lines(&cell.painted()).concat());
        let heading = |(at, _): &(usize, bool)| {
            let parts: Vec<_> = headings.iter().map(|row| line(row.get(*at))).filter(|part| !part.is_empty()).collect();
            parts.join(&(TextStyle::Plain, " ".into()))
        };
        let row = |row: &Vec<Cell>| {
            columns.iter().map(|(at, _)| (line(row.get(*at)), row.get(*at).and_then(Cell::mark))).collect()
        };
        // The last rows often sum up the others.
        let left_out = body.len().saturating_sub(super::MAX_ROWS + 1);
        let (first, last) = body.split_at(if left_out > 0 { super::MAX_ROWS - 9 } else { body.len() });
        let gap = (left_out > 0).then(|| vec![Cell::from("…")]);
        Self {
            is_text: columns.iter().map(|(_, is_text)| *is_text).collect(),
            headings: (!headings.is_empty()).then(|| columns.iter().map(heading).collect()),
            rows: first.iter().chain(&gap).chain(&last[left_out..]).map(row).collect(),
            left_out,
        }
    }

    fn remark(&self) -> Option<String> {
        let rows = tailmark_util::text::counted(self.left_out as u64, "row");
        (self.left_out > 0).then(|| format!("{rows} left out; the result has them all."))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::paint::paint;

    #[test]
    fn own_styles_are_read_and_any_other_sequence_is_disarmed() {
        let painted = format!("{} a\x1b[2Jb\n\n{}", paint(BAD, "no"), paint(DIM, "c\nd"));
        let span = |stress, text: &str| (stress, text.to_string());
        let first =
            vec![span(TextStyle::Bad, "no"), span(TextStyle::Plain, " a"), span(TextStyle::Plain, "\u{fffd}[2Jb")];
        assert_eq!(lines(&painted), [first, vec![span(TextStyle::Dim, "c")], vec![span(TextStyle::Dim, "d")]]);
    }
}
