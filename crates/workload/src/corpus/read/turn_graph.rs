//! The keys of tailmark's own format that tie a model call to the calls before it.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use tailmark_util::{ParseResult, ensure};

use crate::corpus::row::{MAX_DEPENDENCIES, MAX_TOKENS};
use crate::corpus::{Base, Input, Turn};

type Object = Map<String, Value>;

/// The call numbered `at`, from 0. `rest` reads the keys that any turn has.
pub(super) fn read(
    at: usize,
    mut object: Object,
    rest: impl FnOnce(Object) -> ParseResult<Option<Turn>>,
) -> ParseResult<Option<Turn>> {
    let after: Option<Vec<u32>> = take(&mut object, "after", "a list of the numbers of earlier calls")?;
    let base: Option<Base> = take(&mut object, "base", r#"like {"turn": 0, "keep": 100}"#)?;
    let agent = take(&mut object, "agent", "a number")?.unwrap_or(0);
    let fields = take(&mut object, "fields", "an object")?;
    let mut earlier = after.iter().flatten().chain(base.as_ref().map(|base| &base.turn));
    ensure!(earlier.all(|turn| (*turn as usize) < at), "'after' and 'base' must name earlier calls, counted from 0");
    let fits = after.as_ref().is_none_or(|after| (1..=MAX_DEPENDENCIES).contains(&after.len()));
    ensure!(fits, "'after' must name from 1 to {MAX_DEPENDENCIES} calls");
    let Some(turn) = rest(object)? else { return Ok(None) };
    let mut turn = Turn { base, agent, fields, ..turn };
    after.into_iter().for_each(|after| turn.wait_for(at, after));
    Ok(Some(turn))
}

fn take<T: DeserializeOwned>(object: &mut Object, name: &str, expected: &str) -> ParseResult<Option<T>> {
    let value = object.shift_remove(name).unwrap_or_default();
    serde_json::from_value(value).map_err(|_| format!("'{name}' is not {expected}").into())
}

/// That calls of lengths keep only what their bases have.
pub(super) fn check(turns: &[Turn]) -> ParseResult<()> {
    let mut held = Vec::new();
    for (at, turn) in turns.iter().enumerate() {
        let Input::Tokens(added) = turn.input else { break };
        let (has, number) = (held.get(turn.base_turn(at)).copied().unwrap_or(0u32), at + 1);
        let keep = turn.base.map_or(has, |base| base.keep);
        ensure!(keep <= has, "turn {number}: keeps {keep} tokens of a base that has {has}");
        let prompt = keep.saturating_add(added);
        ensure!((1..=MAX_TOKENS).contains(&prompt), "turn {number}: its prompt must have from 1 to 100,000,000 tokens");
        held.push(prompt.saturating_add(turn.output_tokens.unwrap_or(0)));
    }
    Ok(())
}
