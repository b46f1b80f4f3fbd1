//! GitHub's Markdown, short enough for a comment on a pull request: the verdict open, and the tables folded.

use super::{FINDINGS, Grid, SIMULATED, folded_warnings, inert, is_blank, unstyled};
use crate::model::{Answer, Banner, Block, Cell, Document, Line, Report, Section, Span, Style, Tile, Tone, strong};

/// GitHub takes 65,536 characters in a comment.
const MAX_BYTES: usize = 60_000;
const CUT: &str = "The rest is left out, to fit a comment; the HTML report has it all.\n";

/// On one line. It makes no markup, link, mention, reference, emoji or formula.
fn escaped(text: &str) -> String {
    let (text, mut safe) = (inert(text), String::new());
    for (at, c) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + c.len_utf8()..]);
        let is_digit = |it: char| it.is_ascii_digit();
        let is_in_number = before.ends_with(is_digit) && after.starts_with(is_digit);
        let is_joined = after.starts_with(|next: char| !next.is_whitespace());
        let follows_www = || before.as_bytes().last_chunk().is_some_and(|it: &[u8; 3]| it.eq_ignore_ascii_case(b"www"));
        match c {
            '\n' | '\t' => safe.push(' '),
            '<' => safe += "&lt;",
            '>' => safe += "&gt;",
            '&' => safe += "&amp;",
            // These act after escapes have been read, so only a character between the parts stops them.
            ':' if is_in_number => safe.push(c),
            '@' | '#' | ':' if is_joined => safe.extend(["\\", &c.to_string(), "&#8203;"]),
            '.' if follows_www() => safe += "&#8203;.",
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '#' => safe.extend(['\\', c]),
            _ => safe.push(c),
        }
    }
    safe
}

fn spans(line: &[Span]) -> String {
    let span = |Span { style, text }: &Span| match style {
        Style::Plain | Style::Dim => escaped(text),
        _ if text.is_empty() => String::new(),
        // Asterisks would fail beside punctuation.
        Style::Strong | Style::Good | Style::Caution | Style::Bad => format!("<b>{}</b>", escaped(text)),
    };
    line.iter().map(span).collect::<String>().trim().into()
}

/// So that it can't begin a list or a rule.
fn paragraph(line: &[Span]) -> String {
    let text = spans(line);
    let (digits, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(0));
    let is_marker = if digits.is_empty() { rest.starts_with(['-', '+', '=']) } else { rest.starts_with(['.', ')']) };
    format!("{digits}{}{rest}", if is_marker { "\\" } else { "" })
}

fn row(cells: impl IntoIterator<Item = String>) -> String {
    format!("| {} |\n", cells.into_iter().collect::<Vec<_>>().join(" | "))
}

fn table(Grid { is_text, headings, rows, remark }: Grid) -> String {
    let headings = headings.unwrap_or_else(|| vec![Vec::new(); is_text.len()]);
    let alignments = is_text.iter().map(|is_text| if *is_text { ":--" } else { "--:" }.into());
    let cell = |cell: Cell| spans(&[cell.span]) + &cell.footnote.map_or(String::new(), |it| escaped(&it.to_string()));
    let rows: String = rows.into_iter().map(|cells| row(cells.into_iter().map(cell))).collect();
    let headings = row(headings.iter().map(|line| escaped(&unstyled(line))));
    format!("{headings}{}{rows}\n{}", row(alignments), remark.map(|it| it + "\n\n").unwrap_or_default())
}

fn document(document: &Document) -> String {
    let line = |line: &[Span]| if is_blank(line) { String::new() } else { paragraph(line) + "\n\n" };
    let block = |block: &Block| match block {
        Block::Answer(answer) => answer.lines().iter().map(|own| line(own)).collect(),
        Block::Line(own) => line(own),
        Block::Heading(title) => line(&[strong(title)]),
        Block::Warning(caveat) => line(&caveat.line()),
        Block::Table(own) => table(Grid::of(own)),
        Block::Plot(_) | Block::Abridged(_) => String::new(),
        Block::Code(code) => fenced(code),
        Block::Folded(inner) => section(inner, false),
    };
    document.blocks.iter().map(block).collect::<String>() + &line(&document.open_line)
}

fn fenced(code: &str) -> String {
    let longest = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(3.max(longest + 1));
    format!("{fence}\n{}\n{fence}\n\n", inert(code).trim_end())
}

fn section(Section { title, parts }: &Section, is_open: bool) -> String {
    folded(title, parts.iter().map(document).collect(), is_open)
}

fn folded(title: &str, content: String, is_open: bool) -> String {
    // Inside a line of HTML, only entities escape.
    let entity = |c: char| match c {
        '@' | '#' => format!("&#{};&#8203;", c as u32),
        c if "<>&".contains(c) || c.is_control() => format!("&#{};", c as u32),
        c => c.into(),
    };
    let (open, title) = (if is_open { " open" } else { "" }, inert(title).chars().map(entity).collect::<String>());
    if content.is_empty() {
        content
    } else {
        format!("<details{open}><summary>{title}</summary>\n\n{content}</details>\n\n")
    }
}

fn answer(Answer { tone, label, headline, notes }: &Answer) -> String {
    let sign = match tone {
        Tone::Bad => "❌",
        Tone::Caution => "⚠️",
        Tone::Good => "✅",
        Tone::Neutral => "ℹ️",
    };
    let notes: String = notes.iter().map(|note| paragraph(&[note.into()]) + "\n\n").collect();
    format!("### {sign} {}{}\n\n{notes}", label.map(|it| format!("{it}: ")).unwrap_or_default(), escaped(headline))
}

/// Those that have a value.
fn tiles(tiles: &[Tile]) -> String {
    let line = |Tile { label, value, notes, .. }: &Tile| {
        let notes = if notes.is_empty() { String::new() } else { format!(" ({})", notes.join("; ")) };
        Some(format!("- {}\n", paragraph(&[format!("{label}: ").into(), strong(value.as_ref()?), notes.into()])))
    };
    tiles.iter().filter_map(line).reduce(|all, next| all + &next).map(|list| list + "\n").unwrap_or_default()
}

fn warnings(open: &[Line], minor: &[Line]) -> [String; 2] {
    let quoted = open.iter().map(|line| format!("> {}\n\n", paragraph(line))).collect();
    [quoted, folded(&folded_warnings(open, minor), minor.iter().map(|line| paragraph(line) + "\n\n").collect(), false)]
}

impl Report {
    /// All that a reader needs: the first answer, what it is about, and its tiles.
    fn opening(&self, Banner { answer: first, overview, .. }: &Banner) -> String {
        let given = self.title.as_ref().map(|title| format!("## {}\n\n", escaped(title)));
        let own = self.title.is_none().then(|| self.page_title().to_string());
        let subject = own.iter().chain(&overview.subject).cloned().collect::<Vec<_>>().join(" · ");
        let subject = (!subject.is_empty()).then(|| paragraph(&[subject.into()]) + "\n\n");
        let simulated = self.simulated.then(|| format!("**SIMULATED.** {SIMULATED}\n\n"));
        [given, Some(answer(first) + &tiles(&overview.tiles)), subject, simulated].into_iter().flatten().collect()
    }

    /// The report as Markdown, cut to the size of a comment.
    pub fn markdown(&self) -> String {
        let (banners, [open, minor]) = (self.sorted_banners(), self.warning_lines());
        let [open, minor] = warnings(&open, &minor);
        let further = |it: &&Banner| {
            answer(&it.answer) + &folded("Details", tiles(&it.overview.tiles) + &document(&it.body), false)
        };
        let mut evidence = self.evidence.iter().skip_while(|it| section(it, true).is_empty());
        let first = evidence.next().map(|it| section(it, true));
        let pieces = (banners.first().map(|it| self.opening(it)).into_iter())
            .chain([open])
            .chain(banners.iter().skip(1).map(further))
            .chain(first)
            .chain([minor])
            .chain(banners.first().map(|it| folded(FINDINGS, document(&it.body), false)))
            .chain(evidence.chain(&self.provenance).map(|it| section(it, false)));
        let mut text = String::new();
        for piece in pieces {
            if text.len() + piece.len() > MAX_BYTES {
                return text + "\n" + CUT;
            }
            text += &piece;
        }
        text.trim_end().to_string() + "\n"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_makes_no_markup() {
        assert_eq!(escaped("a|b <i> [x](y) `c`\n*"), r"a\|b &lt;i&gt; \[x\](y) \`c\` \*");
        assert_eq!(escaped("@team #1 http://a WWW.b: 5"), r"\@&#8203;team \#&#8203;1 http\:&#8203;//a WWW&#8203;.b: 5");
        let starts = ["- a", "12. a", "3 runs", "==="].map(|text| paragraph(&[text.into()]));
        assert_eq!(starts, [r"\- a", r"12\. a", "3 runs", r"\==="]);
        assert_eq!(fenced("a\n````\nb"), "`````\na\n````\nb\n`````\n\n");
    }

    #[test]
    fn a_long_page_is_cut_between_its_parts_and_says_so() {
        let mut page = Report::default();
        page.announce(Answer::new(Tone::Bad, "It fails"), "why\n");
        page.add_remark("Mind this");
        let mut crowded = Report { warnings: page.warnings.clone(), ..Report::default() };
        (0..100).for_each(|_| crowded.announce(Answer::new(Tone::Good, "It passes"), "word ".repeat(200)));
        assert!(crowded.markdown().contains("> Mind this") && crowded.markdown().ends_with(CUT));
        (0..100).for_each(|_| page.show("More", ["word ".repeat(200).into()]));
        let text = page.markdown();
        assert!(
            text.len() < 65_536
                && text.starts_with("### ❌ It fails")
                && text.ends_with(&format!("</details>\n\n\n{CUT}"))
        );
    }
}
