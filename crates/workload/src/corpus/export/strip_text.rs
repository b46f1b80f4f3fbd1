//! A row without its text.

use tailmark_core::Nanos;
use tailmark_core::random::mix;

use crate::corpus::blocks::PIECE_TOKENS;
use crate::corpus::token_lengths::RowLengths;
use crate::corpus::{Blocks, CorpusRow, Input, TokenizedTurn, Turn};

/// Ids are hashed with `secret`, or a guess at a prompt could be checked against them.
pub(super) fn shape_of(row: &CorpusRow, lengths: &RowLengths, zero: Nanos, secret: u64) -> CorpusRow {
    let mut held = 0;
    let turn = |measured: &TokenizedTurn| {
        let added = measured.prompt_tokens.saturating_sub(held).max(1);
        held = measured.prompt_tokens.saturating_add(measured.reply_tokens.unwrap_or(0));
        let (output_tokens, output_limit, think) = (measured.reply_tokens, measured.output_limit, measured.think);
        Turn { output_tokens, output_limit, think, ..Input::Tokens(added).into() }
    };
    let tokens = row.blocks.as_ref().map_or(PIECE_TOKENS, |blocks| blocks.tokens);
    let pieces = lengths.pieces.iter().take(1).flatten().take_while(|piece| piece.tokens <= tokens);
    let ids: Vec<_> = pieces.map(|piece| mix(mix(secret, piece.key), secret) >> 32).collect();
    let blocks = (!ids.is_empty()).then_some(Blocks { tokens, ids });
    CorpusRow {
        time: row.time.map(|time| time - zero),
        stream: row.stream,
        api: row.api.filter(|api| !api.generates()),
        blocks,
        turns: lengths.turns.iter().map(turn).collect(),
        ..CorpusRow::default()
    }
}
