//! Most events of a stream differ from the one before in their text alone, and those need no parser.

use super::Text;

/// Longer events are parsed each time.
const MAX_BYTES: usize = 448;

/// An event that said nothing beside one piece of text, without that text.
#[derive(Default)]
pub(super) struct ChunkTemplate {
    /// Empty while there is none.
    bytes: Vec<u8>,
    /// Where the text goes.
    hole: usize,
    is_reasoning: bool,
}

impl ChunkTemplate {
    pub fn new() -> Self {
        Self { bytes: Vec::with_capacity(MAX_BYTES), hole: 0, is_reasoning: false }
    }

    /// `piece` is borrowed from `event`.
    pub fn learn(&mut self, event: &str, piece: Text) {
        let (Text::Reasoning(text) | Text::Answer(text)) = piece else { return };
        let hole = text.as_ptr().addr().wrapping_sub(event.as_ptr().addr());
        let around = event.split_at_checked(hole).and_then(|(before, rest)| Some((before, rest.get(text.len()..)?)));
        if let Some((before, after)) = around
            && before.ends_with('"')
            && after.starts_with('"')
            && before.len() + after.len() <= MAX_BYTES
        {
            self.bytes.clear();
            self.bytes.extend_from_slice(before.as_bytes());
            self.bytes.extend_from_slice(after.as_bytes());
            (self.hole, self.is_reasoning) = (hole, matches!(piece, Text::Reasoning(_)));
        }
    }

    /// The text of an event that fits. One with an escape is left to the parser.
    pub fn text_of<'a>(&self, event: &'a [u8]) -> Option<Text<'a>> {
        let (before, after) = Some(self.bytes.split_at(self.hole)).filter(|_| self.hole > 0)?;
        let text = event.strip_prefix(before)?.strip_suffix(after)?;
        let is_plain = !text.is_empty() && text.iter().all(|byte| !matches!(byte, ..b' ' | b'"' | b'\\'));
        let text = str::from_utf8(text).ok().filter(|_| is_plain)?;
        Some(if self.is_reasoning { Text::Reasoning(text) } else { Text::Answer(text) })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use tailmark_core::Api;

    use super::*;
    use crate::api;

    const SHAPES: [(Api, &str); 5] = [
        (Api::Chat, r#"{"id":"c","choices":[{"delta":{"content":"@"},"finish_reason":null}]}"#),
        (Api::Chat, r#"{"choices":[{"delta":{"reasoning_content":"@"}}]}"#),
        (Api::Completions, r#"{"choices":[{"text":"@"}]}"#),
        (Api::Responses, r#"{"type":"response.output_text.delta","delta":"@"}"#),
        (Api::Messages, r#"{"type":"content_block_delta","delta":{"type":"text_delta","text":"@"}}"#),
    ];

    /// `None` unless the event holds one piece and says nothing else.
    fn parsed(api: Api, event: &str) -> Option<Text<'_>> {
        let mut pieces = Vec::new();
        let reading = (api::wire(api).read)(event, &mut |piece| pieces.push(piece)).ok()?;
        pieces.pop().filter(|_| pieces.is_empty() && reading.says_nothing())
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(2000) })]

        #[test]
        fn an_event_that_fits_reads_as_the_parser_would(
            (api, shape) in prop::sample::select(&SHAPES[..]),
            text in r#"([a é🦀{},:]|["\\\n\t]|"\},"finish_reason":"abort","x":\{"y":"){0,4}"#,
        ) {
            let (mut template, first, next) = (ChunkTemplate::new(), shape.replace('@', "so"), shape.replace('@', &text));
            prop_assert_eq!(template.text_of(first.as_bytes()), None);
            template.learn(&first, parsed(api, &first).unwrap());
            let is_plain = !text.is_empty() && !text.contains(['"', '\\', '\n', '\t']);
            prop_assert_eq!(template.text_of(next.as_bytes()), parsed(api, &next).filter(|_| is_plain));
        }
    }
}
