//! Finds the commands in pages of Markdown. The binary's own tests use it too.

use tailmark_util::shell::words;

/// The fenced blocks in these languages.
pub fn blocks(page: &str, languages: &[&str]) -> Vec<String> {
    let fenced = page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    fenced.filter(|(language, _)| languages.contains(language)).map(|(_, text)| text.into()).collect()
}

/// The code in running text.
pub fn spans(page: &str) -> Vec<String> {
    let prose = page.split("```").step_by(2);
    prose.flat_map(|text| text.split('`').skip(1).step_by(2)).map(|span| span.replace('\n', " ")).collect()
}

/// The block whose first line names it as the page's file of settings.
pub fn settings(page: &str) -> Option<String> {
    blocks(page, &["toml"]).into_iter().find(|block| block.starts_with("# tailmark.toml"))
}

/// The words of each call of tailmark, without comments and redirections.
pub fn calls(script: &str) -> Vec<Vec<String>> {
    let lines = script.lines().map(|line| line.split(" # ").next().unwrap_or_default());
    let lines = lines.filter(|line| !line.trim_start().starts_with('#')).map(|line| match line.split_once("<(") {
        Some((_, inner)) => inner.trim_end_matches(')'),
        None => line,
    });
    let all = words(&lines.collect::<Vec<_>>().join("\n"));
    let commands = all.split(|word| word.is_operator).map(|command| {
        let texts = command.iter().map(|word| word.text.clone());
        let texts = texts.skip_while(|it| ["-", "run:", "do", "then", "if"].contains(&&**it) || it.contains('='));
        texts.take_while(|it| !it.starts_with(['<', '>']) && !it.starts_with("2>")).collect::<Vec<_>>()
    });
    commands.filter(|words| words.len() > 1 && words[0] == "tailmark").collect()
}
