//! What is settled before any row is taken: the format, the dialect, whether rows make sessions, and the times to take.

use std::collections::HashSet;

use tailmark_core::Nanos;
use tailmark_util::parallel::batch;
use tailmark_util::table::Header;
use tailmark_util::time::{DateOrder, ambiguous_order, depends_on_order, parse_date};
use tailmark_util::{ParseResult, bail, ensure};

use super::Reader;
use crate::corpus::Since;
use crate::corpus::read::agents::{AgentFormat, link};
use crate::corpus::read::cells::Cells;
use crate::corpus::read::column_roles::Role;
use crate::corpus::read::dialect::{Dialect, date_text};
use crate::corpus::read::layout::{Layout, Record};
use crate::corpus::read::preview;
use crate::corpus::read::record::unwrap;
use crate::corpus::read::row_builder::RowBuilder;
use crate::corpus::write::date;

const HEAD_RECORDS: usize = 256;
const LOOKS_LIKE_TABLE: &str =
    "each line was taken as a prompt, though they look like a table; if so, give --column prompt=NAME";
const DAY: u64 = Nanos::from_secs(86_400).0;

impl Reader<'_> {
    pub(super) fn look_at_head(&mut self) -> ParseResult<()> {
        let (columns, mut head, mut kind) = (&self.options.columns, Vec::new(), None);
        // What is wrong with a record is reported by the pass that takes it.
        if !columns.iter().any(|column| column.role.is_content() && !column.name.is_empty()) {
            self.head.format =
                self.files.records(columns).map_while(Result::ok).take(2).find_map(|it| AgentFormat::of(&it.raw));
        }
        if self.head.format == Some(AgentFormat::Weka) {
            self.head.kind = self.head.format.map(AgentFormat::name);
            return Ok(());
        }
        for record in batch(&mut self.records(), HEAD_RECORDS, Record::bytes).0 {
            let Ok(Some(wrapped)) = self.cells_in(record, &mut Vec::new()) else { continue };
            let mut rows = Vec::new();
            unwrap(wrapped.clone(), columns, &mut rows);
            head.extend(rows.into_iter().flatten().take(HEAD_RECORDS));
            kind = kind.or_else(|| Some(preview::kind(&wrapped, head.first()?)));
        }
        preview::check(&head, columns)?;
        self.head.kind = self.head.format.map(AgentFormat::name).or(kind.flatten());
        if self.head.kind.is_none() {
            self.head.guessed = preview::guesses(&head, self.files.layout());
        }
        self.dialect = Dialect::of(&head, self.files.layout().delimiter(), self.options);
        if self.dialect.order.is_none() && head.iter().filter_map(date_text).any(|text| depends_on_order(&text)) {
            self.find_date_order()?;
        }
        self.find_sessions(&head);
        let in_sessions = |mut cells: Cells| {
            let link = self.link_of(&mut cells);
            link.is_ok().then_some(cells)
        };
        let head: Vec<_> = head.into_iter().filter_map(in_sessions).collect();
        let mut builder = RowBuilder { dialect: &self.dialect, notes: &mut Vec::new() };
        self.head.first_rows = head.into_iter().filter_map(|cells| builder.build(cells).ok()?).collect();
        let timed = self.head.first_rows.iter().filter(|row| row.time.is_some()).count();
        // A session's later calls may have a pause in place of a time.
        self.head.is_timed = timed > 0 && (self.head.has_sessions || 2 * timed >= self.head.first_rows.len());
        self.remark_on_head();
        Ok(())
    }

    /// A gateway gives every request a trace id, so a log has sessions only if some rows share one.
    fn find_sessions(&mut self, head: &[Cells]) {
        let is_off = self.options.columns.iter().any(|column| column.role == Role::Session && column.name.is_empty());
        self.head.has_session_ids = head.iter().any(|row| row.has(Role::Session) || row.adds_prefix());
        if is_off || !self.head.has_session_ids {
            return;
        }
        let (mut seen, mut is_shared) =
            (HashSet::new(), head.iter().any(|row| row.adds_prefix() && link::session_of(row).is_some()));
        if !is_shared {
            // An error ends the pass early. One of the file's own is reported by the pass that takes its rows.
            drop(self.survey(link::session_of, |_, session| {
                is_shared = !seen.insert(session);
                if is_shared { Err("found".into()) } else { Ok(()) }
            }));
        }
        self.head.has_sessions = is_shared;
        self.dialect.has_additions = link::are_additions(head, &self.dialect);
    }

    fn remark_on_head(&mut self) {
        self.remarks.extend(self.dialect.bare.remark.take());
        self.remarks.extend(match self.files.layout() {
            Layout::Text { looks_like_table: true } => Some(LOOKS_LIKE_TABLE.into()),
            Layout::Table(Header { has_title: true, line, .. }, _) => {
                Some(format!("the lines above the header on line {line} were taken as a title"))
            }
            _ => None,
        });
        let block_tokens = self.head.first_rows.iter().find_map(|row| Some(row.blocks.as_ref()?.tokens));
        if let Some((scale, tokens)) = self.options.selection.scale.zip(block_tokens) {
            let factor = scale.factor_with_blocks_of(tokens);
            if (factor / scale.factor() - 1.0).abs() > 0.001 {
                let scaled = (factor * f64::from(tokens)).round();
                self.remarks.push(format!("prompts are scaled by {scaled}/{tokens}, so that their blocks stay whole"));
            }
        }
    }

    /// Reads every date both ways. One day past the 12th decides for all.
    fn find_date_order(&mut self) -> ParseResult<()> {
        let orders = [DateOrder::DayFirst, DateOrder::MonthFirst];
        let (mut misfits, mut first, mut is_one_day) = ([0u64; 2], None, true);
        let both_ways = |cells: &Cells| {
            let text = date_text(cells)?;
            Some((orders.map(|order| parse_date(&text, Some(order)).ok().map(Nanos::from)), text.to_string()))
        };
        self.survey(both_ways, |number, (times, text)| {
            misfits.iter_mut().zip(times).for_each(|(misfits, time)| *misfits += u64::from(time.is_none()));
            if let [Some(one), Some(other)] = times {
                // Times of one day lie equally far apart whichever way they are read.
                let shift = one.0.wrapping_sub(other.0) / DAY;
                is_one_day &= first.get_or_insert((shift, number, text)).0 == shift;
            }
            Ok(())
        })?;
        self.dialect.order = Some(orders[usize::from(misfits[1] < misfits[0])]);
        if let Some((_, number, text)) = first.filter(|_| misfits[0] == misfits[1]) {
            if !is_one_day || matches!(self.options.selection.since, Some(Since::Date(_))) {
                bail!("{}: {}", self.files.describe(number), ambiguous_order(&text));
            }
            self.remarks.push(format!("{}. It was read day first, which changes no interval", ambiguous_order(&text)));
        }
        Ok(())
    }

    pub(super) fn find_span(&mut self) -> ParseResult<()> {
        let (since, window) = (self.options.selection.since, self.options.selection.window);
        if since.is_none() && window.is_none() {
            return Ok(());
        }
        if !self.head.is_timed && (!self.head.first_rows.is_empty() || self.head.format.is_some()) {
            bail!("has no times for --since or --window; name their column with --column time=NAME");
        }
        ensure!(!self.dialect.bare.is_assumed, "has times without a unit; --since and --window need --time-unit");
        // A file's first and last rows are those of all routes, so that a window means one time for each of them.
        let (mut first, mut last) = (Nanos::MAX, Nanos::ZERO);
        let widen = |_, time| {
            (first, last) = (first.min(time), last.max(time));
            Ok(())
        };
        self.survey(|cells| self.dialect.time(cells).ok()?, widen)?;
        let is_dated = last > Nanos::from_secs(1_000_000_000);
        let from = match since {
            Some(Since::Date(_)) if !is_dated => bail!("has times but no dates; give --since a span, as in 2h"),
            Some(Since::Date(from)) => from.max(first),
            Some(Since::Last(span)) => {
                let newest = if is_dated { format!(", of {}", date(last)) } else { String::new() };
                self.remarks.push(format!("--since counts back from the newest row{newest}, not from now"));
                (last - span).max(first)
            }
            None => first,
        };
        self.span = window.map_or(from..Nanos::MAX, |it| from + it.from..from + it.to.unwrap_or(Nanos::MAX));
        if self.span.start > last && first <= last {
            let when = if is_dated { format!(", from {} to {}", date(first), date(last)) } else { String::new() };
            bail!("has no rows in the time asked for; they span {}{when}", last - first);
        }
        Ok(())
    }
}
