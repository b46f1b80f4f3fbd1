//! Values in commands, against a real `sh`.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use tailmark_util::shell::placeholders::fill_command;
use tailmark_util::shell::quote;

/// Each prints the value between `A` and `B`.
const PRINTS: [&str; 14] = [
    "printf '[%s]' A{v}B",
    "printf '[A%sB]' {v}",
    "printf '[A%sB]' \"{v}\"",
    "printf '[A%sB]' '{v}' 2>&1",
    "printf '[%s]' \"A\"'{v}'B # {v}",
    "printf '[A%sB]' \\{v}",
    "printf '[%s]' \"A$unset{v}B\"",
    "printf '[%s]' A$unset{v}B",
    "x={v}; printf '[%s]' \"A${x}B\"",
    "printf '[%s]' \"A${unset:-{v}}B\"",
    "# it's a comment\n: \"'\" '\"' \\' $((1 + (2))) && printf '[%s]' 'A{v}B'",
    "cat <<END\n[A{v}B]\nEND\n",
    "cat <<'END'\n[A{v}B]\nEND\n",
    ": <<END\nit's\nEND\nprintf '[%s]' A{v}B",
];
const VALUES: &str = r#"([-'"\\ \n\t;&|<>()$`{}*?~#=!aé]|\$\(touch RAN\)|`touch RAN`|; touch RAN|\{v\}){0,8}"#;

fn escaped(text: &str, special: &str) -> String {
    special.chars().fold(text.into(), |text, c| text.replace(c, &format!("\\{c}")))
}

/// A command that prints what `script` does.
fn wrapped(script: &str, way: usize, depth: usize) -> String {
    let in_double_quotes = format!("\"{}\"", escaped(script, "\\$`\""));
    match way {
        0 => format!("sh -c {}", quote(script)),
        1 => format!("env A=1 /bin/sh -ec {in_double_quotes}"),
        2 => format!("./ssh -p 22 host {}", quote(script)),
        3 => format!("./ssh -p 22 host : \\; {in_double_quotes}"),
        4 => format!("printf %s \"$( {script}\n)\""),
        5 => format!("y=`{}\n`; printf %s \"$y\"", escaped(script, "\\$`")),
        6 => format!("sh <<'END{depth}'\n{script}\nEND{depth}\n"),
        7 => format!("if true; then A=1 eval {in_double_quotes}; fi"),
        8 => format!("sh -c -e -o noglob -- {}", quote(script)),
        9 => format!("(trap {} EXIT)", quote(script)),
        10 => format!("(trap -- {} EXIT)", quote(script)),
        11 => format!("case x in x) 2> /dev/null eval {in_double_quotes};; esac"),
        12 => format!("f{depth}() {{ eval {}; }}; f{depth}", quote(script)),
        _ => format!("eval {}", quote(script)),
    }
}

#[test]
fn a_value_arrives_as_it_is_however_it_is_quoted() {
    let folder = tempfile::tempdir().unwrap();
    // As the real one does, it joins the words after the host, and gives them to a shell.
    std::fs::write(folder.path().join("ssh"), "#!/bin/sh\nshift 3; exec sh -c \"$*\"").unwrap();
    std::fs::set_permissions(folder.path().join("ssh"), std::fs::Permissions::from_mode(0o755)).unwrap();
    let config = Config { cases: 600, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let cases = (prop::sample::select(&PRINTS[..]), prop::collection::vec(0..14usize, 0..3), VALUES);
    let outcome = TestRunner::new(config).run(&cases, |(print, ways, value)| {
        let template = ways.iter().enumerate().fold(print.to_string(), |it, (depth, way)| wrapped(&it, *way, depth));
        let command = fill_command(&template, |_| value.clone());
        let output = Command::new("/bin/sh").args(["-c", &command]).current_dir(&folder).output().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        prop_assert_eq!(printed.trim_end(), format!("[A{value}B]"), "{}", command);
        prop_assert!(!folder.path().join("RAN").exists(), "{}", command);
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn plain_values_and_whole_scripts_stay_as_they_are_written() {
    let cases = [
        ("docker run --name t-{v} -p 127.0.0.1:{v}:80", "8", "docker run --name t-8 -p 127.0.0.1:8:80"),
        ("ssh -L {v}:h:1 {v} 'exec x --n {v}'", "0.9", "ssh -L 0.9:h:1 0.9 'exec x --n 0.9'"),
        ("x $(({v} * 2))", "8", "x $((8 * 2))"),
        ("ssh -i {v} h x > {v}", "a b", "ssh -i 'a b' h x > 'a b'"),
        ("rsync -e ssh from {v}", "a b", "rsync -e ssh from 'a b'"),
        ("ssh h '{v}'", "cd a; x", "ssh h 'cd a; x'"),
        ("sh -c 'x \"$1\"' sh {v}", "a b", "sh -c 'x \"$1\"' sh 'a b'"),
    ];
    for (template, value, command) in cases {
        assert_eq!(fill_command(template, |_| value.into()), command);
    }
}
