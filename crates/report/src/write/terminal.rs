//! A document as text with ANSI styles, which the caller's stream strips where they are not wanted.

use anstyle::AnsiColor;
use unicode_width::UnicodeWidthStr;

use super::inert;
use crate::format::counted;
use crate::model::{Answer, Block, Caveat, Document, Span, Style, Table, dim, strong};

const MAX_ANSWER_LINES: usize = 3;
/// Of one warning, and of all that are shown.
const MAX_WARNING_LINES: (usize, usize) = (3, 7);
const HANGING_INDENT: &str = "  ";

impl Document {
    /// All of the text, for `--verbose`. Plots are left out.
    pub fn terminal(&self) -> String {
        self.blocks.iter().map(block).collect::<String>() + &spans(&self.open_line)
    }

    /// The text without its details, with answers and warnings wrapped at `width`. The warnings come last, and only
    /// the worst few are spelled out.
    pub fn brief(&self, width: usize) -> String {
        self.short_text(width, false)
    }

    /// Other lines than those of an abridged part may be a file's text, which must stay as it is.
    fn short_text(&self, width: usize, wraps_lines: bool) -> String {
        let (mut text, mut overflow, mut caveats) = (String::new(), String::new(), Vec::new());
        for own in &self.blocks {
            match own {
                Block::Warning(caveat) => caveats.push(caveat),
                Block::Folded(_) => {}
                Block::Abridged(short) => text += &(short.short_text(width, true) + &std::mem::take(&mut overflow)),
                Block::Line(line) if line.is_empty() && text.ends_with("\n\n") => {}
                Block::Line(line) if wraps_lines => text += &(wrapped(line, width).join("\n") + "\n"),
                Block::Answer(answer) => {
                    let [opening, rest] = short_answer(answer, width);
                    (text, overflow) = (text + &opening, overflow + &rest);
                }
                Block::Line(_) | Block::Heading(_) | Block::Table(_) | Block::Plot(_) | Block::Code(_) => {
                    text += &block(own);
                }
            }
        }
        text + &overflow + &worst_warnings(caveats, width) + &spans(&self.open_line)
    }
}

/// The headline with the notes that fit the answer's lines, and the notes that wrapping pushed out, which follow the table.
fn short_answer(answer: &Answer, width: usize) -> [String; 2] {
    let (mut parts, mut used) = ([String::new(), String::new()], 0);
    for (index, line) in answer.lines().iter().take(MAX_ANSWER_LINES).enumerate() {
        let own = wrapped(line, width);
        used += own.len();
        parts[usize::from(index > 0 && used > MAX_ANSWER_LINES)] += &(own.join("\n") + "\n");
    }
    parts
}

fn worst_warnings(caveats: Vec<&Caveat>, width: usize) -> String {
    let (all, (max_each, max_together)) = (caveats.len(), MAX_WARNING_LINES);
    let (mut lines, mut shown, mut is_cut) = (Vec::new(), 0, false);
    for caveat in Caveat::rank(caveats, |it| it).0 {
        let mut own = wrapped(&caveat.line(), width);
        if own.len() > max_each {
            own = wrapped(&caveat.line(), width - 1);
            own.truncate(max_each);
            own[max_each - 1].push('…');
            is_cut = true;
        }
        if lines.len() + own.len() > max_together {
            break;
        }
        lines.extend(own);
        shown += 1;
    }
    let rest = match (all - shown, shown) {
        (0, _) => is_cut.then(|| "--verbose shows the warnings in full.".into()),
        (hidden, 0) => Some(format!("--verbose shows {}.", counted(hidden, "minor warning"))),
        (hidden, _) => Some(format!("--verbose shows {}.", counted(hidden, "more warning"))),
    };
    lines.into_iter().chain(rest.map(|rest| span(&dim(rest)))).map(|line| line + "\n").collect()
}

/// Words stay whole, so that a path or a flag can be copied.
fn wrapped(line: &[Span], width: usize) -> Vec<String> {
    let options = textwrap::Options::new(width)
        .subsequent_indent(HANGING_INDENT)
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(&spans(line), options).into_iter().map(String::from).collect()
}

fn block(block: &Block) -> String {
    match block {
        Block::Answer(answer) => answer.lines().iter().map(|line| spans(line) + "\n").collect(),
        Block::Line(line) => spans(line) + "\n",
        Block::Heading(title) => span(&strong(title)) + "\n",
        Block::Warning(caveat) => spans(&caveat.line()) + "\n",
        Block::Table(own) => table(own),
        Block::Plot(_) | Block::Abridged(_) => String::new(),
        Block::Code(code) => inert(code) + "\n",
        Block::Folded(section) => section.parts.iter().map(|part| format!("\n{}", part.terminal())).collect(),
    }
}

fn spans(spans: &[Span]) -> String {
    spans.iter().map(span).collect()
}

fn span(Span { style, text }: &Span) -> String {
    let style = match style {
        Style::Plain => anstyle::Style::new(),
        Style::Strong => anstyle::Style::new().bold(),
        Style::Dim => anstyle::Style::new().dimmed(),
        Style::Good => AnsiColor::Green.on_default().bold(),
        Style::Caution => AnsiColor::Yellow.on_default().bold(),
        Style::Bad => AnsiColor::Red.on_default().bold(),
    };
    if text.is_empty() { String::new() } else { format!("{style}{}{style:#}", inert(text).replace('\n', " ")) }
}

fn table(table: &Table) -> String {
    let mut widths = vec![0; table.width()];
    for (column, cell) in table.all_rows().flat_map(|row| row.iter().enumerate()) {
        widths[column] = widths[column].max(cell.span.text.width());
    }
    let mut text = String::new();
    for row in table.all_rows() {
        let mut line = "  ".repeat(table.indent);
        for (column, cell) in row.iter().enumerate() {
            let (shown, padding) = (span(&cell.span), " ".repeat(widths[column] - cell.span.text.width()));
            line += &if table.text_columns.contains(&column) { shown + &padding } else { padding + &shown };
            line += &cell.footnote.map_or("  ".into(), |sign| format!("{sign} "));
        }
        text = text + line.trim_end() + "\n";
    }
    text
}
