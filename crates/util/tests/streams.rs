//! JSON Lines, the parsing pipeline, locks and atomic writes.

use std::fs;
use std::io::{self, Write};

use tailmark_util::file::{SHARED, replace};
use tailmark_util::jsonl::{Appender, lines};
use tailmark_util::lock::Lock;
use tailmark_util::parallel::pipeline;
use tailmark_util::{ParseError, json};

#[test]
fn a_resumed_log_keeps_a_torn_line_apart_from_the_next() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("log.jsonl");
    fs::write(&path, "[1]\n[2").unwrap();
    assert!(Appender::create(path.clone()).is_err());
    let mut log = Appender::resume(path.clone()).unwrap();
    log.append(&[3]);
    log.flush().unwrap();
    assert_eq!(fs::read_to_string(&path).unwrap(), "[1]\n[2\n[3]\n");
}

#[test]
fn lines_keep_their_numbers_and_say_whether_they_ended() {
    let read = |text: &'static str| {
        let all = lines(text.as_bytes(), 8, |line| ParseError::at(line, "long"));
        all.map(|line| line.map(|it| (it.number, it.bytes, it.is_whole))).collect::<Result<Vec<_>, _>>()
    };
    assert_eq!(read("\u{feff}a\r\n\n b"), Ok(vec![(1, b"a".to_vec(), true), (3, b"b".to_vec(), false)]));
    assert_eq!(read("a\n123456789\n"), Err(ParseError::at(2, "long")));
}

#[test]
fn a_pipeline_hands_over_all_that_came_before_an_error_in_order() {
    let (items, mut taken) = ((0..10_000).map(Ok).chain([Err("broken"), Ok(0)]), Vec::new());
    let take = |output| {
        taken.push(output);
        Ok(())
    };
    assert_eq!(pipeline(items, |_| 1, |item| [2 * item, 2 * item + 1], take), Err("broken"));
    assert!(taken.into_iter().eq(0..20_000));
}

#[test]
fn a_lock_has_one_holder_and_leaves_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let lock = Lock::take(&folder.path().join("a.json")).unwrap();
    assert!(Lock::take(&folder.path().join("a")).is_err());
    drop(lock);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
fn a_write_that_fails_leaves_the_old_file_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("report");
    fs::write(&path, "old").unwrap();
    let outcome = replace(&path, SHARED, |file| file.write_all(b"new").and(Err::<(), _>(io::Error::other("full"))));
    assert!(outcome.is_err());
    assert_eq!((fs::read(&path).unwrap(), fs::read_dir(&folder).unwrap().count()), (b"old".to_vec(), 1));
}

#[test]
fn nan_and_infinity_become_null_outside_strings_only() {
    assert_eq!(json::repaired(r#"["NaN", NaN, -Infinity, 1.0]"#, |_, _| None), r#"["NaN", null, null, 1.0]"#);
}
