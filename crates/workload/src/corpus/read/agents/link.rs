//! What a row of a log says of its place in a session.

use std::collections::HashMap;

use serde_json::Value;
use tailmark_core::Nanos;
use tailmark_util::ParseResult;
use tailmark_util::json::plain_text;

use crate::corpus::blocks::hash;
use crate::corpus::read::cells::Cells;
use crate::corpus::read::column_roles::Role;
use crate::corpus::read::dialect::Dialect;

const ROLES: [Role; 5] = [Role::Session, Role::Id, Role::Parent, Role::End, Role::Round];

#[derive(Clone, Copy)]
pub(in crate::corpus::read) struct Link {
    pub session: u64,
    pub id: Option<u64>,
    /// A call, or a span that holds calls.
    pub parent: Option<u64>,
    pub round: Option<u32>,
    pub end: Option<Nanos>,
    pub latency: Option<Nanos>,
    pub pause_before: Option<Nanos>,
    pub pause_after: Option<Nanos>,
    /// The tokens of its prompt that the call before it had.
    pub prefix: Option<u32>,
    /// Its row is only what its turn adds to the history.
    pub is_addition: bool,
}

fn id_of(cells: &Cells, role: Role) -> Option<u64> {
    let id = cells.get(role).map(|(_, id)| id).filter(|id| id.is_string() || id.is_number())?;
    Some(plain_text(id)).filter(|id| !id.trim().is_empty()).map(|id| hash(id.trim()))
}

/// A row that holds a whole conversation is no call of one. TraceLab's older tables call a session's id `id`.
pub(in crate::corpus::read) fn session_of(cells: &Cells) -> Option<u64> {
    let is_conversation = cells.get(Role::Turns).is_some_and(|(_, turns)| turns.is_array())
        || cells.name(Role::Messages).is_some_and(|name| !["messages", ""].contains(&name));
    id_of(cells, Role::Session)
        .or_else(|| id_of(cells, Role::Id).filter(|_| cells.adds_prefix()))
        .filter(|_| !is_conversation)
}

/// For a row that is a request by itself. Its id was looked at, so it is not named as unused.
pub(in crate::corpus::read) fn ignore(cells: &mut Cells) {
    if cells.has(Role::Session) {
        ROLES.into_iter().for_each(|role| drop(cells.take(role)));
    }
}

/// In AIPerf's input files, a row of a session is what its turn adds. Other tools use the same names for whole prompts,
/// which shows in that each holds the one before.
pub(in crate::corpus::read) fn are_additions(head: &[Cells], dialect: &Dialect) -> bool {
    let is_aiperf = |row: &Cells| match row.name(Role::Prompt) {
        None => {
            row.name(Role::PromptTokens) == Some("input_length") && !row.keys().any(|key| key.role < Role::PromptTokens)
        }
        name => name == Some("text_input"),
    };
    let mut last = HashMap::new();
    let pairs: Vec<_> = head.iter().filter_map(|row| Some((last.insert(session_of(row)?, row)?, row))).collect();
    let first_id = |row: &Cells| {
        row.ids.as_ref().and_then(|ids| ids.first().copied()).or_else(|| row.get(Role::Blocks)?.1[0].as_u64())
    };
    let count = |row: &Cells| dialect.count(&row.get(Role::PromptTokens)?.1).ok()?;
    let holds = |(before, row): &&(&Cells, &Cells)| match [before, row].map(|row| row.get(Role::Prompt)?.1.as_str()) {
        [Some(before), Some(text)] => text.starts_with(before),
        _ if first_id(row).is_some() => first_id(row) == first_id(before),
        _ => !row.has(Role::Think) && count(row) > count(before),
    };
    head.iter().all(is_aiperf) && 4 * pairs.iter().filter(holds).count() < (3 * pairs.len()).max(1)
}

impl Link {
    /// Leaves in `cells` a request with its whole prompt.
    pub fn take(cells: &mut Cells, dialect: &Dialect) -> ParseResult<Option<Self>> {
        let Some(session) = session_of(cells) else { return Ok(None) };
        let pause = |role| cells.get(role).filter(|(_, pause)| pause != "").map(|it| dialect.pause(it)).transpose();
        let count = |role| cells.get(role).map_or(Ok(None), |(_, count)| dialect.count(count));
        // Logs differ in the unit of a bare latency.
        let has_unit = cells.get(Role::Latency).is_some_and(|(key, _)| key.unit.is_some());
        let link = Self {
            session,
            id: id_of(cells, Role::Id),
            parent: id_of(cells, Role::Parent),
            round: count(Role::Round).ok().flatten(),
            end: dialect.time(&cells.as_time(Role::End)).map_err(|problem| format!("its end: {problem}"))?,
            latency: if has_unit { pause(Role::Latency)? } else { None },
            pause_before: pause(Role::Think)?,
            pause_after: pause(Role::Wait)?,
            prefix: if cells.adds_prefix() { Some(count(Role::PrefixTokens)?.unwrap_or(0)) } else { None },
            is_addition: dialect.has_additions,
        };
        if let Some((prefix, new)) = link.prefix.zip(count(Role::PromptTokens).ok().flatten()) {
            [Role::PrefixTokens, Role::PromptTokens].into_iter().for_each(|role| drop(cells.take(role)));
            cells.put(Role::PromptTokens, Value::from(prefix + new));
        }
        let used = ROLES.into_iter().chain([Role::Think, Role::Wait]).chain(has_unit.then_some(Role::Latency));
        used.for_each(|role| drop(cells.take(role)));
        Ok(Some(link))
    }
}
