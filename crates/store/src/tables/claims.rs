//! Claims about changes, as CSV or TOML.

use std::collections::BTreeMap;

use tailmark_analysis::result::{Claim, ClaimVerdict};
use tailmark_util::table::{
    DecimalSeparator, Line, RawNumber, Sheet, is_missing, is_summary_row, is_total_label, is_unit, is_units_row,
    name_of,
};
use tailmark_util::text::{printable, signed_percent};
use tailmark_util::{ParseError, ParseResult, bail, ensure};
use toml::{Spanned, Value};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Field {
    Name,
    Metric,
    Baseline,
    Current,
    Change,
    /// A change under a heading that says that it is in per cent.
    ChangePercent,
    Limit,
    Runs,
    Conclusion,
}

fn field_of(heading: &str) -> Option<Field> {
    let name = name_of(heading);
    Some(match name.trim_start_matches("claimed_").trim_end_matches("_value").trim_start_matches("value_") {
        "name" | "claim" | "id" | "label" | "title" | "description" | "experiment" => Field::Name,
        "metric" => Field::Metric,
        "baseline" | "base" | "before" | "old" | "a" | "from" | "control" => Field::Baseline,
        "current" | "after" | "new" | "b" | "to" | "candidate" | "treatment" => Field::Current,
        "change" | "delta" | "claimed" => Field::Change,
        "change_pct" | "delta_pct" | "pct_change" | "change_percent" | "delta_percent" => Field::ChangePercent,
        "limit" | "threshold" => Field::Limit,
        "runs" | "repeats" => Field::Runs,
        "conclusion" | "concluded" | "verdict" | "outcome" | "result" | "decision" => Field::Conclusion,
        _ => return None,
    })
}

const ROUNDING: f64 = 0.02;

type Fields = BTreeMap<Field, String>;

pub fn parse_claims(text: &str) -> ParseResult<Vec<Claim>> {
    let claims =
        if text.lines().any(|line| line.trim_start().starts_with("[[")) { from_toml(text)? } else { from_csv(text)? };
    if claims.is_empty() { Err("holds no claims".into()) } else { Ok(claims) }
}

fn from_csv(text: &str) -> ParseResult<Vec<Claim>> {
    let sheet = Sheet::parse(text)?;
    let at = sheet.lines.iter().position(|line| line.filled().any(|cell| field_of(cell) == Some(Field::Metric)));
    let at = at.ok_or("has neither [[claim]] tables nor a header row such as metric,baseline,current,conclusion")?;
    let header = &sheet.lines[at];
    let body = &sheet.lines[at + 1..];
    let units = body.first().filter(|line| is_units_row(line.cells.iter().map(String::as_str)));
    let metric_column = header.cells.iter().position(|heading| field_of(heading) == Some(Field::Metric));
    let is_claim = |line: &&Line| {
        // A metric may be called p95.
        let metric = metric_column.map_or("", |column| line.cell(column));
        let is_summary = is_summary_row(line.filled()) && (is_missing(metric) || is_total_label(metric));
        line.cells != header.cells
            && !is_summary
            && !line.cell(0).starts_with("# ")
            && (line.filled().count() > 1 || line.cell(0).contains('_'))
    };
    let rows = || body.iter().skip(units.iter().count()).filter(is_claim);
    let notation = DecimalSeparator::of(rows().flat_map(|line| line.filled()), sheet.delimiter);
    let field = |(column, cell): (usize, &String)| {
        let (field, unit) = (field_of(header.cell(column))?, units.map_or("", |line| line.cell(column)));
        let is_bare = (Field::Baseline..=Field::Limit).contains(&field) && cell.ends_with(|c: char| c.is_ascii_digit());
        let unit = if is_bare && is_unit(unit) { unit.trim_matches(['(', ')', '[', ']']) } else { "" };
        Some((field, format!("{cell}{unit}")))
    };
    let claim = |line: &Line| {
        line.fit(header)?;
        let fields = line.cells.iter().enumerate().filter(|(_, cell)| !is_missing(cell)).filter_map(field).collect();
        claim_of(&fields, line.number, notation).map_err(|why| line.error(why))
    };
    rows().map(claim).collect()
}

fn from_toml(text: &str) -> ParseResult<Vec<Claim>> {
    let line_ends: Vec<usize> = text.match_indices('\n').map(|(at, _)| at).collect();
    let line_of = |offset: usize| line_ends.partition_point(|end| *end < offset) as u64 + 1;
    let tables: BTreeMap<String, Vec<Spanned<toml::Table>>> = toml::from_str(text).map_err(|error| {
        let line = line_of(error.span().map_or(0, |span| span.start));
        ParseError::at(line, format!("{}; each claim is a [[claim]] table", error.message()))
    })?;
    let notation = DecimalSeparator::of([].into_iter(), Some(b','));
    let claim = |table: &Spanned<toml::Table>| {
        let field = |(key, value): (&String, &Value)| {
            let known = "name, metric, baseline, current, change, limit, runs and conclusion";
            let field =
                field_of(key).ok_or_else(|| format!("a claim has no key '{}', only {known}", printable(key, 40)))?;
            Ok((field, value.as_str().map_or_else(|| value.to_string(), String::from)))
        };
        let line = line_of(table.span().start);
        let fields = table.get_ref().iter().map(field).collect::<ParseResult<_>>();
        fields.and_then(|fields| claim_of(&fields, line, notation)).map_err(|why| ParseError::at(line, why))
    };
    tables.values().flatten().map(claim).collect()
}

fn claim_of(fields: &Fields, line: u64, notation: DecimalSeparator) -> ParseResult<Claim> {
    let is_hundreds = |field| fields.get(&field).is_some_and(|cell| matches!(cell.parse(), Ok(100..1000)));
    let beside_hundreds = is_hundreds(Field::Baseline) || is_hundreds(Field::Current);
    let number = |field| {
        let read = |cell: &String| {
            let written = RawNumber::read(cell).ok_or_else(|| format!("'{}' is not a number", printable(cell, 40)))?;
            ParseResult::Ok((notation.value(&written, beside_hundreds)?, written.unit))
        };
        fields.get(&field).map(read).transpose()
    };
    let share = |field| match number(field)? {
        None => Ok(None),
        Some((value, unit)) if unit == "%" || field == Field::ChangePercent => Ok(Some(value / 100.0)),
        Some((factor, unit)) if unit == "x" || unit == "×" => Ok(Some(factor - 1.0)),
        Some((value, unit)) if unit.is_empty() && value.abs() < 1.0 => Ok(Some(value)),
        Some((value, _)) => bail!("'{}' is not a share; write {value}% or a fraction", printable(&fields[&field], 40)),
    };
    let claimed = || ParseResult::Ok(share(Field::Change)?.or(share(Field::ChangePercent)?));
    let change = match (number(Field::Baseline)?, number(Field::Current)?) {
        (Some((_, before)), Some((_, after))) if before != after => bail!("the two values have different units"),
        (Some((before, _)), Some((after, _))) if before > 0.0 => after / before - 1.0,
        (Some(_), Some(_)) => bail!("a baseline must be above 0, since changes are relative to it"),
        _ => claimed()?.ok_or("a claim needs a baseline and a current value, or a change")?,
    };
    // People quote a gain without its sign, or over the other value, but no more loosely than that.
    let is_near = |own: f64, claimed: f64| (own.abs() - claimed.abs()).abs() <= ROUNDING * (1.0 + own.abs());
    let fits = |claimed| is_near(change, claimed) || is_near(change / (1.0 + change), claimed);
    if let Some(claimed) = claimed().ok().flatten().filter(|claimed| !fits(*claimed)) {
        bail!("its values differ by {}, and its change says {}", signed_percent(change), signed_percent(claimed));
    }
    ensure!(change > -1.0 && change.is_finite(), "a change must be above -100%");
    let runs = number(Field::Runs).ok().map(|runs| runs.map_or(1.0, |(count, _)| count));
    let runs = runs.filter(|runs| runs.fract() == 0.0 && (1.0..=u32::MAX.into()).contains(runs)).map(|runs| runs as _);
    let concluded = fields.get(&Field::Conclusion).map(|words| printable(words, 80)).unwrap_or_default();
    Ok(Claim {
        line,
        name: fields.get(&Field::Name).map(|name| printable(name, 80)).unwrap_or_default(),
        metric: name_of(fields.get(&Field::Metric).ok_or("a claim needs a metric")?),
        change,
        limit: share(Field::Limit)?.map(f64::abs),
        runs: runs.ok_or("runs must be a whole number from 1")?,
        conclusion: conclusion_of(&concluded),
        concluded,
    })
}

fn conclusion_of(words: &str) -> ClaimVerdict {
    let name = name_of(words);
    let begins = |stems: &str| stems.split(' ').any(|stem| name.starts_with(stem));
    match name.as_str() {
        _ if name.ends_with("_free") || begins("lossless no_regress") => ClaimVerdict::Pass,
        "no" | "false" => ClaimVerdict::Fail,
        _ if begins("fail refut reject worse regress slower loss lost miss") => ClaimVerdict::Fail,
        _ if begins("pass ok yes true confirm accept better improv faster win ship") => ClaimVerdict::Pass,
        _ => ClaimVerdict::Other,
    }
}
