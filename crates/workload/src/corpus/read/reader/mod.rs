//! Passes over a file: a first look, and then its selected rows in order.

mod first_look;

use std::collections::BTreeMap;
use std::iter::{Repeat, Zip};
use std::ops::Range;
use std::vec::IntoIter;

use tailmark_core::{Nanos, Warning, WarningCode};
use tailmark_util::parallel::pipeline;
use tailmark_util::table::{MAX_ROW_BYTES, row_too_long};
use tailmark_util::text::decode_piece;
use tailmark_util::{FileError, ParseError, ParseResult, bail, ensure};

use super::agents::join::{self, Call};
use super::agents::link::{self, Link};
use super::agents::{AgentFormat, mlperf, weka};
use super::cells::Cells;
use super::column_roles::Role;
use super::dialect::Dialect;
use super::files::Files;
use super::layout::{Place, Raw, Record};
use super::notes::{Note, ReadStats};
use super::record::{json_text, unwrap};
use super::row_builder::RowBuilder;
use super::{CorpusSource, ReadOptions, record};
use crate::corpus::CorpusRow;
use crate::corpus::spool::{Spool, spool_error};

pub(crate) struct Reader<'a> {
    options: &'a ReadOptions,
    files: Files,
    dialect: Dialect,
    /// The times that are taken.
    span: Range<Nanos>,
    remarks: Vec<String>,
    pub head: Head,
}

/// What the first records show.
#[derive(Default)]
pub(crate) struct Head {
    /// Selected or not.
    pub first_rows: Vec<CorpusRow>,
    is_timed: bool,
    format: Option<AgentFormat>,
    /// Its first rows name sessions.
    has_session_ids: bool,
    /// Its rows are calls, to be joined into sessions.
    has_sessions: bool,
    /// A well-known layout.
    kind: Option<&'static str>,
    guessed: BTreeMap<Role, String>,
}

/// What became of one row.
enum RowOutcome<T> {
    Taken(T),
    /// With its line, which waits for the rest of its session.
    Call(Box<(Call, Vec<u8>)>),
    OffRoute([Option<String>; 2]),
    OffTime,
    Noted(Note),
    Bad(ParseError),
    /// No flag skips it.
    Refused(ParseError),
}

/// Those of one record, each with the record's place.
type Outcomes<T> = Zip<Repeat<Place>, IntoIter<RowOutcome<T>>>;

impl<'a> Reader<'a> {
    pub fn open(options: &'a ReadOptions) -> Result<Self, FileError> {
        let open = || {
            let (files, (dialect, remarks, head)) = (Files::open(options)?, Default::default());
            let mut reader = Self { options, files, dialect, span: Nanos::ZERO..Nanos::MAX, remarks, head };
            reader.look_at_head()?;
            reader.find_span().map(|()| reader)
        };
        open().map_err(|problem| options.error(problem))
    }

    fn cells_in(&self, record: Record, notes: &mut Vec<Note>) -> ParseResult<Option<Cells>> {
        let raw = match self.head.format {
            Some(format) => format.with_common_names(record.raw),
            None => record.raw,
        };
        record::open(raw, self.files.layout_at(record.place), &self.options.columns, notes)
    }

    fn rows_in(&self, record: Record, notes: &mut Vec<Note>) -> ParseResult<Vec<Option<Cells>>> {
        let (columns, mut rows) = (&self.options.columns, Vec::with_capacity(1));
        let cells = self.cells_in(record, notes)?;
        cells.into_iter().for_each(|cells| unwrap(cells, columns, &mut rows));
        Ok(rows)
    }

    fn link_of(&self, cells: &mut Cells) -> ParseResult<Option<Link>> {
        let link = if self.head.has_sessions { Link::take(cells, &self.dialect)? } else { None };
        if self.head.has_session_ids {
            link::ignore(cells);
        }
        Ok(link)
    }

    /// Gives each selected row to `prepare` on any core, and then to `take` in the file's order.
    pub fn scan<T: Send>(
        &self,
        prepare: impl Fn(CorpusRow) -> T + Sync,
        mut take: impl FnMut(T) -> ParseResult<()>,
    ) -> ParseResult<CorpusSource> {
        let mut stats = ReadStats::default();
        for name in self.files.layout().unread(&self.options.columns)? {
            stats.note(Note::Unused(name), String::new);
        }
        let settle = |(number, outcome)| {
            let place = || self.files.describe(number);
            match outcome {
                RowOutcome::Taken(item) => {
                    stats.taken += 1;
                    take(item)?;
                }
                RowOutcome::Call(_) => {}
                RowOutcome::OffRoute(names) => stats.pass_over(names),
                RowOutcome::OffTime => stats.off_time += 1,
                RowOutcome::Noted(note) => stats.note(note, place),
                RowOutcome::Bad(_) if self.options.skip_bad_lines => stats.skip(place()),
                RowOutcome::Bad(problem) => bail!("{}: {problem}. --skip-bad-lines leaves such rows out", place()),
                RowOutcome::Refused(problem) => bail!("{}: {problem}", place()),
            }
            Ok(())
        };
        // On an error the thread is left to end by itself, so that a bad first line is reported at once.
        let hashing = std::thread::spawn(self.files.digests());
        self.pass(prepare, settle, |problem| problem)?;
        ensure!(stats.taken > 0, "{}", stats.why_empty());
        let (sha256, secret) = hashing.join().expect("hashing does not panic")?;
        let name = self.options.name();
        let remarks = self.remarks.iter().map(|remark| Warning::new(WarningCode::CorpusRead, remark));
        let named = |warning: Warning| Warning { message: format!("{name}: {}", warning.message), ..warning };
        Ok(CorpusSource {
            warnings: stats.warnings().into_iter().chain(remarks).map(named).collect(),
            name,
            format: Vec::from_iter(self.head.kind.into_iter().chain([self.files.layout().name()])).join(", "),
            sha256,
            guessed: self.head.guessed.clone(),
            unused: stats.unused(),
            is_time_unit_assumed: self.dialect.bare.is_assumed,
            secret,
        })
    }

    /// The same rows once more.
    pub fn scan_again(&self, mut take: impl FnMut(CorpusRow) -> Result<(), FileError>) -> Result<(), FileError> {
        let settle = |(_, outcome)| if let RowOutcome::Taken(row) = outcome { take(row) } else { Ok(()) };
        self.pass(|row| row, settle, |problem| self.options.error(problem))
    }

    /// Gives `settle` what became of each row. Sessions that are joined from calls come last, for a call may be anywhere.
    fn pass<T: Send, E>(
        &self,
        prepare: impl Fn(CorpusRow) -> T + Sync,
        mut settle: impl FnMut((Place, RowOutcome<T>)) -> Result<(), E>,
        error: impl Fn(ParseError) -> E,
    ) -> Result<(), E> {
        let (mut calls, mut spool) = (Vec::new(), Spool::default());
        let hold_calls = |(place, outcome)| {
            let RowOutcome::Call(call) = outcome else { return settle((place, outcome)) };
            let content = spool.append(&call.1).map_err(|it| error(spool_error(it)))?;
            calls.push(Call { content, ..call.0 });
            Ok(())
        };
        let records = self.records().map(|record| record.map_err(&error));
        pipeline(records, Record::bytes, |record| self.outcomes(record, &prepare), hold_calls)?;
        spool.flush().map_err(|it| error(spool_error(it)))?;
        let outcomes = |calls: &[Call]| {
            let mut notes = Vec::new();
            let outcomes = match join::join(calls, &spool, &mut notes) {
                Ok(rows) => rows.into_iter().map(|row| self.select(row, &prepare)).collect(),
                Err(problem) => vec![RowOutcome::Refused(problem)],
            };
            with_notes(calls[0].place, outcomes, notes)
        };
        let bytes = |calls: &&[Call]| calls.iter().map(|call| call.content.len()).sum();
        pipeline(join::sessions(&mut calls).into_iter().map(Ok), bytes, outcomes, settle)
    }

    fn outcomes<T>(&self, record: Record, prepare: impl Fn(CorpusRow) -> T) -> Outcomes<T> {
        let (place, mut notes, mut outcomes) = (record.place, Vec::new(), Vec::with_capacity(1));
        if let (Some(AgentFormat::Weka), Raw::Json(bytes)) = (self.head.format, &record.raw) {
            let session =
                weka::session(json_text(&decode_piece(bytes)), self.options.block_tokens.map(Into::into), &mut notes);
            outcomes.extend(
                session.transpose().map(|made| made.map_or_else(RowOutcome::Bad, |row| self.select(row, &prepare))),
            );
            return with_notes(place, outcomes, notes);
        }
        match self.rows_in(record, &mut notes) {
            Err(problem) => outcomes.push(RowOutcome::Bad(problem)),
            Ok(rows) => outcomes.extend(rows.into_iter().filter_map(|cells| {
                let Some(cells) = cells else { return Some(RowOutcome::Noted(Note::OtherSpan)) };
                self.outcome(cells, place, &prepare, &mut notes)
                    .unwrap_or_else(|problem| Some(RowOutcome::Bad(problem)))
            })),
        }
        with_notes(place, outcomes, notes)
    }

    fn outcome<T>(
        &self,
        mut cells: Cells,
        place: Place,
        prepare: impl Fn(CorpusRow) -> T,
        notes: &mut Vec<Note>,
    ) -> ParseResult<Option<RowOutcome<T>>> {
        let link = self.link_of(&mut cells)?;
        let Some(row) = RowBuilder { dialect: &self.dialect, notes }.build(cells)? else { return Ok(None) };
        Ok(Some(match link.filter(|_| row.turns.len() == 1) {
            Some(link) if self.options.selection.has_route_of(&row) => {
                let call = Call { link, place, time: row.time, has_text: row.has_text(), content: <_>::default() };
                RowOutcome::Call((call, row.to_line()).into())
            }
            Some(_) => RowOutcome::OffRoute([row.route, row.model]),
            None => self.select(row, prepare),
        }))
    }

    fn select<T>(&self, mut row: CorpusRow, prepare: impl Fn(CorpusRow) -> T) -> RowOutcome<T> {
        let selection = &self.options.selection;
        let advice = "give all rows a time, or --column time= to do without";
        let unlike = |has| RowOutcome::Bad(format!("has {has}, unlike the first rows; {advice}").into());
        match row.time {
            None if self.head.is_timed => unlike("no time"),
            Some(_) if !self.head.is_timed && !self.head.first_rows.is_empty() => unlike("a time"),
            _ if !selection.has_route_of(&row) => RowOutcome::OffRoute([row.route, row.model]),
            Some(time) if !self.span.contains(&time) => RowOutcome::OffTime,
            _ => selection.cut(&mut row).map_or_else(RowOutcome::Refused, |()| RowOutcome::Taken(prepare(row))),
        }
    }

    /// Hands over what `read` finds in each row, selected or not, with its record's place. Bad rows are passed over.
    fn survey<T: Send>(
        &self,
        read: impl Fn(&Cells) -> Option<T> + Sync,
        mut take: impl FnMut(Place, T) -> ParseResult<()>,
    ) -> ParseResult<()> {
        let parse = |record: Record| {
            let (place, rows) = (record.place, self.rows_in(record, &mut Vec::new()).unwrap_or_default());
            rows.iter().flatten().filter_map(&read).map(|found| (place, found)).collect::<Vec<_>>()
        };
        pipeline(self.records(), Record::bytes, parse, |(place, found)| take(place, found))
    }

    fn records(&self) -> impl Iterator<Item = ParseResult<Record>> {
        let mut records: Box<dyn Iterator<Item = _>> = Box::new(self.files.records(&self.options.columns));
        if self.head.format == Some(AgentFormat::Mlperf) {
            records = Box::new(mlperf::conversations(records));
        }
        let check = |record: Record| {
            if record.bytes() > MAX_ROW_BYTES { Err(row_too_long(record.place.number)) } else { Ok(record) }
        };
        records.map(move |record| record.and_then(check))
    }
}

/// Nothing is said of a row that is left out.
fn with_notes<T>(place: Place, mut outcomes: Vec<RowOutcome<T>>, notes: Vec<Note>) -> Outcomes<T> {
    if !matches!(outcomes[..], [RowOutcome::Bad(_) | RowOutcome::OffRoute(_) | RowOutcome::OffTime]) {
        outcomes.extend(notes.into_iter().map(RowOutcome::Noted));
    }
    std::iter::repeat(place).zip(outcomes)
}
