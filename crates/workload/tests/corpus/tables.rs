//! Traces and tables, as people save them.

use tailmark_workload::corpus::{DateOrder, TimeUnit};

use super::*;

fn lengths(corpus: &Corpus) -> Vec<(u32, Option<u32>)> {
    (0..corpus.rows().len())
        .map(|row| &corpus.turns(row)[0])
        .map(|turn| (turn.prompt_tokens, turn.reply_tokens))
        .collect()
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    for file in [
        "TIMESTAMP,ContextTokens,GeneratedTokens\n2023-11-16 18:17:03.9799600,4808,10\n\
         2023-11-16 18:17:05.4799600,31,8",
        "My trace;;\r\n;;\r\n Time ; Input Tokens ;OUTPUT-TOKENS\r\n\
         16.11.2023 18:17:05,5;31;8\r\n;;\r\n16.11.2023 18:17:04;4.808;10\r\n",
        "sep=|\narrived_at (s)|prompt_len|output_len|\n0,25|4808.0|10|\n1,75|31|8|\n",
        "date\ttime\tisl\tosl\n11/16/23\t11:59:59 PM\t4,808\t10\n\
         date\ttime\tisl\tosl\n11/17/23\t12:00:00.5 AM\t31\t8\n",
        "created_at,prompt_tokens,completion_tokens\n1700000000000000001,\"4,808\",10\n1700000001500000001,31,8\n",
        "time,prompt_tokens,output_tokens\n(ms),tokens,-\n10,4808,10\n1510,31,8\nTotal,4839,18\nMean,2419.5,9\n",
        "```csv\nid,time_s,prompt_tokens,output_tokens\na,0,4808,10\nb,1.5,31,8\nSum,1.5,4839,18\n```\n",
        "Timestamp,Model,Request tokens,Response tokens\n5,a,4808,10\n6,a,77,0\n6.5,b,31,8\n",
        "{\"timestamp\": 10, \"input_length\": 4808, \"output_length\": 10}\n\
         {\"timestamp\": 1510, \"input_length\": 31, \"output_length\": 8}",
    ] {
        let corpus = read(file);
        assert_eq!(
            (millis(&corpus), lengths(&corpus)),
            (vec![0.0, 1500.0], vec![(4808, Some(10)), (31, Some(8))]),
            "{file}"
        );
        assert!(!corpus.origin().is_time_unit_assumed, "{file}");
        assert_eq!(warnings(&corpus).contains("1 row of 0 tokens"), file.contains("77"));
    }
}

#[test]
fn the_unit_of_bare_times_is_given_or_said_to_be_assumed() {
    let file = "time,prompt_tokens\n0,5\n250,5\n";
    let assumed = read(file);
    assert!(assumed.origin().is_time_unit_assumed && warnings(&assumed).contains("--time-unit"));
    assert_eq!(millis(&assumed), [0.0, 250_000.0]);
    let given = read_as(file, ReadOptions { time_unit: Some(TimeUnit::Millis), ..ReadOptions::default() }).unwrap();
    assert_eq!((millis(&given), warnings(&given)), (vec![0.0, 250.0], String::new()));
}

#[test]
fn day_and_month_are_settled_by_the_whole_file_or_asked_for() {
    let open = format!("time,prompt_tokens\n{}01/03/2024 10:00,5\n", "01/02/2024 10:00,5\n".repeat(300));
    let days = |corpus: Corpus| millis(&corpus)[300] / 86_400_000.0;
    assert_refused(&open, ReadOptions::default(), "line 2: '01/02/2024 10:00' may have the day or the month first");
    assert_eq!(
        days(read_as(&open, ReadOptions { date_order: Some(DateOrder::DayFirst), ..ReadOptions::default() }).unwrap()),
        29.0
    );
    assert_eq!(days(read(format!("{open}01/13/2024 10:00,5\n"))), 1.0);
    assert!(warnings(&read("time,prompt_tokens\n01/02/2024 10:00,5\n01/02/2024 11:00,5")).contains("--date-order"));
}

#[test]
fn what_would_be_misread_is_refused_by_its_line() {
    for (file, words) in [
        ("id,prompt\n\n1,\"a\nb\"\n\n2,\"never closed\n3,c\n", "line 6: a quote opens and never closes"),
        ("id,prompt\n1,\"a\nb\"\n2,one, two\n", "line 4: 3 cells under a header of 2"),
        ("time_s,input_tokens,output_tokens\n0,4808,10\n1,48", "line 3: has 2 of the header's 3 cells"),
        ("input_tokens\n12.5\n", "line 2: prompt_tokens '12.5' is not a count"),
        ("input_tokens\n12.000\n", "may have decimals or thousands"),
        ("input,output\n512,64\n", "--column prompt_tokens=input"),
        ("time,prompt\n45246.7618,a\n45246.7619,b\n", "line 2: the time \"45246.7618\" has no unit"),
        ("time_s,prompt\n0,a\n,b\n1,c\n", "line 3: has no time"),
        ("time,prompt\n1700000000000,a\n1700000001,b\n", "line 3: the time \"1700000001\" is not in milliseconds"),
    ] {
        assert_refused(file, ReadOptions::default(), words);
    }
}

#[test]
fn only_the_last_rows_can_be_totals() {
    let corpus = read("user,prompt_tokens\nAda,5\nMax,6\nBob,7\nTotal,18\n");
    assert_eq!(lengths(&corpus), [(5, None), (6, None), (7, None)]);
    assert!(warnings(&corpus).contains("left out 1 row of totals or statistics (first on line 5)"));
    assert_eq!(read("id,prompt_tokens\np9,5\np10,6\n").rows().len(), 2);
}

#[test]
fn prose_is_not_taken_for_a_table() {
    assert_eq!(read("Say it, please\nAnswer this, question, now\nprompt\n[INST] Hello\n").rows().len(), 4);
    assert!(warnings(&read("frage,antwort\nWarum?,Darum\n")).contains("look like a table"));
}
