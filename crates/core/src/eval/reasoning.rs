//! Reasoning that a server without a reasoning parser leaves inside the content.

/// Special tokens. A chat template may hold the opening one, so the closing one alone ends the reasoning too.
const TOKENS: [(&str, &str); 8] = [
    ("<think>", "</think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<seed:think>", "</seed:think>"),
    ("<mm:think>", "</mm:think>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|channel>thought", "<channel|>"),
];
/// An answer may hold these as well, so they count only at its beginning.
const TAGS: [(&str, &str); 3] =
    [("<thinking>", "</thinking>"), ("<thought>", "</thought>"), ("<reasoning>", "</reasoning>")];
/// What some models put around the answer that follows.
const ANSWER_TOKENS: [(&str, &str); 3] = [
    ("<|START_RESPONSE|>", "<|END_RESPONSE|>"),
    ("<|START_TEXT|>", "<|END_TEXT|>"),
    ("<|begin_of_solution|>", "<|end_of_solution|>"),
];

/// The reasoning and the answer of a reply. `sent_apart` is the reasoning that came in a field of its own.
pub fn split_reasoning<'a>(sent_apart: &'a str, content: &'a str) -> (&'a str, &'a str) {
    let closed = || TOKENS.iter().find_map(|(_, close)| content.split_once(close)).filter(|_| sent_apart.is_empty());
    let (inline, answer) = harmony(content).or_else(|| opened(content)).or_else(closed).unwrap_or(("", content));
    let answer = enclosed(answer, &ANSWER_TOKENS).map_or(answer, |(inside, _)| inside);
    (if sent_apart.is_empty() { inline } else { sent_apart }, answer)
}

/// What the pair that `text` begins with holds, and what follows it.
fn enclosed<'a>(text: &'a str, pairs: &[(&str, &str)]) -> Option<(&'a str, &'a str)> {
    pairs.iter().find_map(|(open, close)| {
        let inside = text.trim_start().strip_prefix(open)?;
        Some(inside.split_once(close).unwrap_or((inside, "")))
    })
}

/// One block of reasoning, or several in a row.
fn opened(content: &str) -> Option<(&str, &str)> {
    let block = |text| enclosed(text, &TOKENS).or_else(|| enclosed(text, &TAGS));
    let first = block(content)?;
    let (last, answer) = std::iter::successors(Some(first), |(_, rest)| block(rest)).last()?;
    let offset = |part: &str| part.as_ptr().addr() - content.as_ptr().addr();
    Some((&content[offset(first.0)..offset(last) + last.len()], answer))
}

/// The channels of gpt-oss, of which only `final` is the answer.
fn harmony(content: &str) -> Option<(&str, &str)> {
    fn message(text: &str) -> &str {
        let body = text.split_once("<|message|>").map_or("", |(_, body)| body);
        let end = ["<|end|>", "<|return|>", "<|call|>"].iter().filter_map(|token| body.find(token)).min();
        &body[..end.unwrap_or(body.len())]
    }
    let text = content.trim_start();
    if let Some((before, last)) = text.split_once("<|channel|>final") {
        let unopened = before.split("<|end|>").next().filter(|_| !before.contains("<|message|>"));
        return Some((unopened.unwrap_or(message(before)).trim_start_matches("<|start|>assistant"), message(last)));
    }
    if text.trim_start_matches("<|start|>assistant").starts_with("<|channel|>") {
        return Some((message(text), ""));
    }
    // With its special tokens skipped, a channel's name runs into the text.
    let after = |channel| text.strip_prefix(channel).filter(|rest| rest.starts_with(char::is_uppercase));
    match text.split_once("assistantfinal") {
        Some((reasoning, answer)) => Some((reasoning.strip_prefix("analysis").unwrap_or(reasoning), answer)),
        None => after("analysis").map(|reasoning| (reasoning, "")).or(after("final").map(|answer| ("", answer))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Rng;

    #[test]
    fn every_form_of_inline_reasoning_is_split_off() {
        let forms = [
            "<think>So 7.</think>18",
            "So 7.</think>18",
            "\n[THINK]So 7.[/THINK]18",
            "◁think▷So 7.◁/think▷18",
            "<thought>So 7.</thought>18",
            "<|START_THINKING|>So 7.<|END_THINKING|><|START_RESPONSE|>18<|END_RESPONSE|>",
            "<|channel|>analysis<|message|>So 7.<|end|><|start|>assistant<|channel|>final<|message|>18<|return|>",
            "So 7.<|end|><|start|>assistant<|channel|>final <|constrain|>json<|message|>18",
            "analysisSo 7.assistantfinal18",
        ];
        for form in forms {
            assert_eq!(split_reasoning("", form), ("So 7.", "18"), "{form}");
        }
        for unended in ["<think>So 7.", "[THINK]So 7.", "<|channel|>analysis<|message|>So 7.", "analysisSo 7."] {
            assert_eq!(split_reasoning("", unended), ("So 7.", ""), "{unended}");
        }
        assert_eq!(split_reasoning("", "<think>a</think>\n<think>b</think>18").1, "18");
        assert_eq!(split_reasoning("So 7.", "<think>So 7.</think>18"), ("So 7.", "18"));
    }

    #[test]
    fn an_answer_that_only_resembles_reasoning_is_whole() {
        for answer in ["analysis of it gives 18", "finally 18", "Write <thinking>a</thinking> first."] {
            assert_eq!(split_reasoning("", answer), ("", answer));
        }
        assert_eq!(split_reasoning("So 7.", "It ends in </think>."), ("So 7.", "It ends in </think>."));
    }

    #[test]
    fn both_parts_of_any_text_are_parts_of_it() {
        let pieces = ["<think>", "</think>", "[THINK]", "<|channel|>", "final", "<|message|>", "<|end|>", "é", " "];
        let mut draws = Rng::new(1);
        for _ in 0..2000 {
            let text: String = (0..draws.below(9)).map(|_| pieces[draws.below(9) as usize]).collect();
            let (reasoning, answer) = split_reasoning("", &text);
            assert!(text.contains(reasoning) && text.ends_with(answer) || text.contains("<|channel|>"), "{text}");
        }
    }
}
