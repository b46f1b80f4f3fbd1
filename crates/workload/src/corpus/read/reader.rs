//! Passes over a file: a first look, and then its selected rows in order.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use rayon::prelude::*;
use tailmark_core::{Nanos, Warning, WarningCode};
use tailmark_util::file::FileError;

use super::cells::Cells;
use super::column_roles::ColumnRole;
use super::dialect::{Dialect, date_text};
use super::format_detect::{Layout, Record};
use super::read_stats::{Note, Tally};
use super::row::{RowBuilder, unwrap};
use super::source::{Source, unreadable};
use super::split::{MAX_ROW_BYTES, too_long};
use super::time::{DateOrder, has_order, open_order, parse_date};
use super::{CorpusSource, ReadOptions, parquet, preview, record, rounds};
use crate::corpus::write::date;
use crate::corpus::{CorpusRow, Since};

const HEAD_RECORDS: usize = 256;
const BATCH_RECORDS: usize = 2048;
const BATCH_BYTES: usize = 2 << 20;
const DAY: u64 = Nanos::from_secs(86_400).0;

pub(crate) struct Reader<'a> {
    reading: &'a ReadOptions,
    source: Source,
    layout: Layout,
    dialect: Dialect,
    is_timed: bool,
    /// Its rows are rounds, to be joined into sessions.
    has_rounds: bool,
    /// The times that are taken.
    span: Range<Nanos>,
    format: String,
    guessed: BTreeMap<ColumnRole, String>,
    remarks: Vec<String>,
    /// Those of the first records, selected or not.
    pub first_rows: Vec<CorpusRow>,
}

/// What became of one row.
enum RowOutcome<T> {
    Taken(T),
    OffRoute([Option<String>; 2]),
    OffTime,
    Noted(Note),
    Bad(String),
    /// No flag skips it.
    Refused(String),
}

impl<'a> Reader<'a> {
    pub fn open(reading: &'a ReadOptions) -> Result<Self, FileError> {
        let open = || {
            let source = Source::open(reading.fetched.as_deref().unwrap_or(Path::new(&reading.place)))?;
            let layout = Layout::of(&source, reading)?;
            let (format, span) = (layout.name().into(), Nanos::ZERO..Nanos::MAX);
            let (dialect, is_timed, has_rounds, guessed, remarks, first_rows) = Default::default();
            let mut reader = Self {
                reading,
                source,
                layout,
                dialect,
                is_timed,
                has_rounds,
                span,
                format,
                guessed,
                remarks,
                first_rows,
            };
            reader.look_at_head()?;
            reader.settle_span()?;
            Ok(reader)
        };
        open().map_err(|problem: String| reading.error(problem))
    }

    fn rows_in(&self, record: Record, notes: &mut Vec<Note>) -> Result<Vec<Option<Cells>>, String> {
        let (columns, mut rows) = (&self.reading.columns, Vec::with_capacity(1));
        record::open(record.raw, &self.layout, columns, notes)?
            .into_iter()
            .for_each(|it| unwrap(it, columns, &mut rows));
        Ok(rows)
    }

    fn look_at_head(&mut self) -> Result<(), String> {
        let (columns, mut head, mut kind) = (&self.reading.columns, Vec::new(), None);
        // What is wrong with a record is told by the pass that takes it.
        for record in batch(&mut self.layout.records(&self.source, self.reading)?, HEAD_RECORDS).0 {
            let Ok(Some(wrapped)) = record::open(record.raw, &self.layout, columns, &mut Vec::new()) else { continue };
            let mut rows = Vec::new();
            unwrap(wrapped.clone(), columns, &mut rows);
            head.extend(rows.into_iter().flatten().take(HEAD_RECORDS));
            kind = kind.or_else(|| Some(preview::kind(&wrapped, head.first()?)));
        }
        preview::check(&head, columns)?;
        match kind.flatten() {
            Some(kind) => self.format = format!("{kind}, {}", self.format),
            None => self.guessed = preview::guesses(&head, &self.layout),
        }
        let delimiter = if let Layout::Table(header) = &self.layout { Some(header.delimiter) } else { None };
        self.dialect = Dialect::of(&head, delimiter, self.reading);
        if self.dialect.order.is_none() && head.iter().filter_map(date_text).any(|text| has_order(&text)) {
            self.settle_order()?;
        }
        self.has_rounds = head.iter().any(rounds::adds_prefix);
        let mut maker = RowBuilder { dialect: &self.dialect, notes: &mut Vec::new() };
        self.first_rows = head.into_iter().filter_map(|cells| maker.sample(cells).ok()?).collect();
        let timed = self.first_rows.iter().filter(|sample| sample.time.is_some()).count();
        self.is_timed = timed > 0 && 2 * timed >= self.first_rows.len();
        self.remark_on_head();
        Ok(())
    }

    fn remark_on_head(&mut self) {
        self.remarks.extend(self.dialect.bare.remark.take());
        match &self.layout {
            Layout::Text { looks_like_table: true } => self.remarks.push(
                "each line was taken as a prompt, though they look like a table; if so, give --column prompt=NAME"
                    .into(),
            ),
            Layout::Table(header) if header.has_title => {
                self.remarks.push(format!("the lines above the header on line {} were taken as a title", header.line));
            }
            _ => {}
        }
        let block_tokens = self.first_rows.iter().find_map(|sample| Some(sample.blocks.as_ref()?.tokens));
        if let Some((scale, tokens)) = self.reading.selection.scale.zip(block_tokens) {
            let factor = scale.factor_with_blocks_of(tokens);
            if (factor / scale.factor() - 1.0).abs() > 0.001 {
                let scaled = (factor * f64::from(tokens)).round();
                self.remarks.push(format!("prompts are scaled by {scaled}/{tokens}, so that their blocks stay whole"));
            }
        }
    }

    /// Reads every date both ways. One day past the 12th decides for all.
    fn settle_order(&mut self) -> Result<(), String> {
        let orders = [DateOrder::DayFirst, DateOrder::MonthFirst];
        let (mut misfits, mut first, mut is_one_day) = ([0u64; 2], None, true);
        let both_ways = |record: Record| {
            let rows = self.rows_in(record, &mut Vec::new()).unwrap_or_default();
            let read = |text: &str| (orders.map(|order| parse_date(text, Some(order)).ok()), text.to_string());
            rows.iter().flatten().filter_map(date_text).map(|text| read(&text)).collect::<Vec<_>>()
        };
        self.pass(both_ways, |number, (times, text)| {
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
            if !is_one_day || matches!(self.reading.selection.since, Some(Since::Date(_))) {
                return Err(format!("{}: {}", self.layout.place(number), open_order(&text)));
            }
            self.remarks.push(format!("{}. It was read day first, which changes no interval", open_order(&text)));
        }
        Ok(())
    }

    fn settle_span(&mut self) -> Result<(), String> {
        let (since, window) = (self.reading.selection.since, self.reading.selection.window);
        if since.is_none() && window.is_none() {
            return Ok(());
        }
        if !self.is_timed && !self.first_rows.is_empty() {
            return Err("has no times for --since or --window; if it has, name them with --column time=NAME".into());
        }
        if self.dialect.bare.is_assumed {
            return Err("has times without a unit; --since and --window need --time-unit".into());
        }
        // A file's first and last rows are those of all routes, so that a window means one time for each of them.
        let (mut first, mut last) = (Nanos::MAX, Nanos::ZERO);
        let times = |record| {
            let rows = self.rows_in(record, &mut Vec::new()).unwrap_or_default();
            rows.iter().flatten().filter_map(|cells| self.dialect.time(cells).ok()?).collect()
        };
        self.pass(times, |_, time| {
            (first, last) = (first.min(time), last.max(time));
            Ok(())
        })?;
        let is_dated = last > Nanos::from_secs(1_000_000_000);
        let from = match since {
            Some(Since::Date(_)) if !is_dated => {
                return Err("has times but no dates; give --since a span, as in 2h".into());
            }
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
            return Err(format!("has no rows in the time asked for; they span {}{when}", last - first));
        }
        Ok(())
    }

    /// Gives each selected row to `prepare` on any core, and then to `take` in the file's order.
    pub fn scan<T: Send>(
        &self,
        prepare: impl Fn(CorpusRow) -> T + Sync,
        mut take: impl FnMut(T) -> Result<(), String>,
    ) -> Result<CorpusSource, FileError> {
        let mut tally = Tally::default();
        if let Layout::Parquet(file) = &self.layout {
            let names = file.try_clone().map_err(unreadable).and_then(|it| parquet::unread(it, &self.reading.columns));
            for name in names.map_err(|problem| self.reading.error(problem))? {
                tally.note(Note::Unused(name), String::new);
            }
        }
        let settle = |number, fate| {
            let place = || self.layout.place(number);
            match fate {
                RowOutcome::Taken(item) => {
                    tally.taken += 1;
                    take(item)?;
                }
                RowOutcome::OffRoute(names) => tally.pass_over(names),
                RowOutcome::OffTime => tally.off_time += 1,
                RowOutcome::Noted(note) => tally.note(note, place),
                RowOutcome::Bad(problem) if self.reading.skip_bad_lines => {
                    tally.skip(format!("{}: {problem}", place()))
                }
                RowOutcome::Bad(problem) => {
                    return Err(format!("{}: {problem}. --skip-bad-lines leaves such rows out", place()));
                }
                RowOutcome::Refused(problem) => return Err(format!("{}: {problem}", place())),
            }
            Ok(())
        };
        // On an error the thread is left to end by itself, so that a bad first line is told at once.
        let source = self.source.clone();
        let hashing = std::thread::spawn(move || source.digests());
        self.pass(|record| self.fates(record, &prepare), settle).map_err(|problem| self.reading.error(problem))?;
        if tally.taken == 0 {
            return Err(self.reading.error(tally.why_empty()));
        }
        let digests =
            hashing.join().expect("hashing does not panic").map_err(|error| self.reading.error(unreadable(error)))?;
        let name = self.reading.name();
        let remarks = self.remarks.iter().map(|remark| Warning::new(WarningCode::CorpusRead, remark));
        let named = |warning: Warning| Warning { message: format!("{name}: {}", warning.message), ..warning };
        Ok(CorpusSource {
            warnings: tally.warnings().into_iter().chain(remarks).map(named).collect(),
            name,
            format: self.format.clone(),
            sha256: digests.sha256,
            guessed: self.guessed.clone(),
            unused: tally.unused(),
            is_time_unit_assumed: self.dialect.bare.is_assumed,
            secret: digests.secret,
        })
    }

    /// The same rows once more.
    pub fn scan_again(&self, mut take: impl FnMut(CorpusRow) -> Result<(), String>) -> Result<(), FileError> {
        let settle = |_, fate| if let RowOutcome::Taken(sample) = fate { take(sample) } else { Ok(()) };
        self.pass(|record| self.fates(record, |sample| sample), settle).map_err(|problem| self.reading.error(problem))
    }

    fn fates<T>(&self, record: Record, prepare: impl Fn(CorpusRow) -> T) -> Vec<RowOutcome<T>> {
        let (mut notes, mut fates) = (Vec::new(), Vec::with_capacity(1));
        match self.rows_in(record, &mut notes) {
            Err(problem) => return vec![RowOutcome::Bad(problem)],
            Ok(rows) => fates.extend(rows.into_iter().filter_map(|cells| {
                let Some(cells) = cells else { return Some(RowOutcome::Noted(Note::OtherSpan)) };
                let made = RowBuilder { dialect: &self.dialect, notes: &mut notes }.sample(cells).transpose()?;
                Some(made.map_or_else(RowOutcome::Bad, |sample| self.select(sample, &prepare)))
            })),
        }
        if !matches!(fates[..], [RowOutcome::Bad(_) | RowOutcome::OffRoute(_) | RowOutcome::OffTime]) {
            fates.extend(notes.into_iter().map(RowOutcome::Noted));
        }
        fates
    }

    fn select<T>(&self, mut sample: CorpusRow, prepare: impl Fn(CorpusRow) -> T) -> RowOutcome<T> {
        let selection = &self.reading.selection;
        let advice = "give all rows a time, or --column time= to do without";
        match sample.time {
            None if self.is_timed => RowOutcome::Bad(format!("has no time, unlike the first rows; {advice}")),
            Some(_) if !self.is_timed && !self.first_rows.is_empty() => {
                RowOutcome::Bad(format!("has a time, unlike the first rows; {advice}"))
            }
            _ if !selection.has_route_of(&sample) => RowOutcome::OffRoute([sample.route, sample.model]),
            Some(time) if !self.span.contains(&time) => RowOutcome::OffTime,
            _ => selection.cut(&mut sample).map_or_else(RowOutcome::Refused, |()| RowOutcome::Taken(prepare(sample))),
        }
    }

    /// While one batch is parsed, this thread hands over the one before it and reads the next.
    fn pass<T: Send>(
        &self,
        parse: impl Fn(Record) -> Vec<T> + Sync,
        mut take: impl FnMut(u64, T) -> Result<(), String>,
    ) -> Result<(), String> {
        let records = self.layout.records(&self.source, self.reading)?;
        let mut records: Box<dyn Iterator<Item = _>> = match self.has_rounds {
            true => Box::new(rounds::sessions(records, &self.layout, &self.dialect, &self.reading.columns)),
            false => records,
        };
        let (mut parsed, mut read, mut end) = (Vec::<Vec<(u64, T)>>::new(), Vec::new(), None);
        let add = |mut items: Vec<(u64, T)>, record: Record| {
            let number = record.number;
            items.extend(parse(record).into_iter().map(|item| (number, item)));
            items
        };
        while end.is_none() || !read.is_empty() || parsed.iter().any(|items| !items.is_empty()) {
            let (ready, unparsed) = (std::mem::take(&mut parsed), std::mem::take(&mut read));
            rayon::in_place_scope(|scope| {
                scope.spawn(|_| parsed = unparsed.into_par_iter().fold(Vec::new, add).collect());
                ready.into_iter().flatten().try_for_each(|(number, item)| take(number, item))?;
                if end.is_none() {
                    (read, end) = batch(&mut records, BATCH_RECORDS);
                }
                Ok::<_, String>(())
            })?;
        }
        end.unwrap_or(Ok(()))
    }
}

/// The next records, and how the file ended if it did.
fn batch(
    records: &mut impl Iterator<Item = Result<Record, String>>,
    most: usize,
) -> (Vec<Record>, Option<Result<(), String>>) {
    let (mut batch, mut bytes) = (Vec::new(), 0);
    while batch.len() < most && bytes < BATCH_BYTES {
        match records.next() {
            Some(Ok(record)) if record.bytes() > MAX_ROW_BYTES => return (batch, Some(Err(too_long(record.number)))),
            Some(Ok(record)) => {
                bytes += record.bytes();
                batch.push(record);
            }
            Some(Err(problem)) => return (batch, Some(Err(problem))),
            None => return (batch, Some(Ok(()))),
        }
    }
    (batch, None)
}
