use super::*;

fn expected(content: impl AsRef<[u8]>) -> (Scoring, Vec<String>) {
    let task = task_of(content, None, 0).unwrap();
    (task.setup.scoring, task.items().map(|item| item.expected.join("|")).collect())
}

#[test]
fn files_read_alike_however_they_were_saved() {
    let utf16: Vec<u8> = "\u{feff}question\tanswer\r\nHalf of 3, é?\t1.5\r\nTwo?\t2\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let forms = [
        "question,answer\n\"Half of 3, é?\",1.5\nTwo?,2\n".as_bytes(),
        "\u{feff}My quiz;\r\n\r\nQuestion;Expected Answer\r\nHalf of 3, é?;1,5\r\n;\r\nTwo?;2\r\n".as_bytes(),
        "{\"prompt\": \"Half of 3, é?\", \"target\": 1.5}\n\n{\"prompt\": \"Two?\", \"target\": \"So 2.\\n#### 2\"}"
            .as_bytes(),
        "[{\"input\": \"Half of 3, é?\", \"label\": \"1.5\"},\n {\"input\": \"Two?\", \"label\": 2}]".as_bytes(),
        &utf16,
    ];
    let keys = |form| task_of(form, None, 0).unwrap().items().map(|item| item.key.clone()).collect::<Vec<_>>();
    for form in forms {
        assert_eq!(expected(form), (Scoring::Numeric, vec!["1.5".into(), "2".into()]));
        assert_eq!(keys(form), keys(forms[0]));
    }
}

#[test]
fn options_are_named_by_letter_text_or_number() {
    for answers in [["b", "(A)"], ["Green", "red"], ["1", "0"], ["2", "1"]] {
        let file = format!("question,A,B,answer\nGrass?,red,green,{}\nBlood?,red,green,{}\n", answers[0], answers[1]);
        assert_eq!(expected(file), (Scoring::Choice, vec!["B".into(), "A".into()]));
    }
    // A number in JSON is a place, even where an option reads the same.
    let row = |question, answer| {
        format!("{{\"question\": \"{question}\", \"choices\": [\"1\", \"0\"], \"answer\": {answer}}}\n")
    };
    assert_eq!(expected(row("x", "0") + &row("y", "1")).1, ["A", "B"]);
    assert_eq!(expected(row("x", "\"0\"") + &row("y", "\"1\"")).1, ["B", "A"]);
}

#[test]
fn the_layouts_of_public_multiple_choice_sets_are_read() {
    let files = [
        r#"{"question": "Grass?", "choices": {"text": ["red", "green"], "label": ["1", "2"]}, "answerKey": "2"}"#,
        r#"{"question": {"stem": "Grass?", "choices": [{"label": "A", "text": "red"}, {"label": "B", "text": "green"}]}, "answerKey": "B"}"#,
        r#"{"question": "Grass?", "options": {"A": "red", "B": "green"}, "answer": "green", "answer_idx": "B"}"#,
        r#"{"question": "Grass?", "options": ["A)red", "B)green"], "correct": "B"}"#,
        r#"{"question": "Grass?", "options": ["(A) red", "(B) green"], "answer": "(B) green"}"#,
        r#"{"ctx": "Grass?", "endings": ["red", "green"], "label": "Option B"}"#,
        r#"{"sentence": "Grass?", "option1": "red", "option2": "green", "answer": "2"}"#,
        r#"{"question": "Grass?", "mc1_targets": {"choices": ["green", "red"], "labels": [1, 0]}}"#,
        r#"{"input": "Grass?", "target_scores": {"green": 1, "red": 0}}"#,
        "Question,Correct Answer,Incorrect Answer 1\nGrass?,green,red",
        "question,option_a,option_b,answer\nGrass?,red,green,B",
        "question,choices,answer\nGrass?,\"['red', 'green']\",B",
        "question,choices,answer\nGrass?,['red' 'green'],B",
    ];
    for file in files {
        let task = task_of(file, None, 0).unwrap_or_else(|why| panic!("{file}: {why}"));
        let item = task.items().next().unwrap();
        let right = usize::from(item.expected[0].as_bytes()[0] - b'A');
        assert_eq!((task.setup.scoring, item.choices.len()), (Scoring::Choice, 2), "{file}");
        assert_eq!([&item.choices[right], &item.choices[1 - right]], ["green", "red"], "{file}");
    }
    let inline = r#"{"input": "Grass?\nOptions:\n(A) red\n(B) green", "target": "(B)"}"#;
    assert_eq!(expected(inline), (Scoring::Choice, vec!["B".into()]));
}

#[test]
fn a_right_option_that_the_file_puts_first_is_asked_in_every_place() {
    let rows: String = (0..200).map(|n| format!("q{n},yes,no,maybe,never\n")).collect();
    let (_, letters) = expected(format!("question,correct_answer,distractor1,distractor2,distractor3\n{rows}"));
    for letter in ["A", "B", "C", "D"] {
        assert!((30..70).contains(&letters.iter().filter(|it| *it == letter).count()), "{letter}");
    }
}

#[test]
fn no_part_of_a_question_is_dropped() {
    let keys = |file| task_of(file, None, 0).unwrap().items().map(|item| item.key.clone()).collect::<Vec<_>>();
    let whole = keys("question,answer\n\"Add.\n1 and 2\",3\nAdd none.,0\n");
    assert_eq!(keys("instruction,input,output\nAdd.,1 and 2,3\nAdd none.,,0\n"), whole);
    assert_eq!(keys("passage,question,answer\nAdd.,1 and 2,3\n,Add none.,0\n"), whole);
}

#[test]
fn units_and_totals_are_no_questions() {
    for file in
        ["question,answer\n,-\nMean,4\nb?,5\nTotal,9\n", "id,question,answer\n,,count\n1,a?,4\n2,b?,5\nSum,,9\n"]
    {
        assert_eq!(expected(file), (Scoring::Numeric, vec!["4".into(), "5".into()]), "{file}");
    }
    assert_eq!(expected("question,A,B,answer\na?,x,y,0.0\nb?,x,y,1.0\n").1, ["A", "B"]);
}

#[test]
fn a_repeated_question_counts_once() {
    let task = task_of("question,answer\nx,a\ny,b\nx,a\n", None, 0).unwrap();
    assert_eq!((task.items().len(), task.warnings.len()), (2, 1));
}

#[test]
fn bad_files_are_refused_with_the_line_and_the_cause() {
    let cases = [
        ("question,answer\nx,1\ny,\n", None, "line 3: has no answer"),
        ("ask,reply\nx,1\n", None, "--question-column"),
        ("question,answer\nx,1\ny,many\n", Some(Scoring::Numeric), "line 3: the answer 'many' is not a number"),
        ("question,answer\nx,(\n", Some(Scoring::Regex), "line 2: the answer '(' is not a regular expression"),
        ("question,answer\nx,1\nx,2\n", None, "line 3: repeats the question of line 2"),
        ("question;answer\nx;1,234\n", None, "decimals or thousands"),
        ("question,A,B,C,answer\nx,p,q,r,1\n", None, "from 0 or from 1"),
        ("question,answer\nx, y,1\n", None, "line 2: 3 cells"),
        ("{\"question\": \"x\", \"answer\": 1}\n{\"question\": \n", None, "line 2"),
        ("question,answer,output\nx,a,p\ny,,q\n", None, "line 3: has no answer"),
        ("question,answer\nx,1\ny,n/a\nz,3\n", None, "line 3: the answer 'n/a' is not a number"),
        ("question,A,B,answer\nx,p,q,A\ny,,,q1\nz,p,q,B\n", None, "line 3: the answer 'q1' is not an option's letter"),
        ("question,A,B,C,answer\nx,p,,r,A\n", None, "line 2: lacks option B"),
        ("", None, "is empty"),
    ];
    for (content, scoring, words) in cases {
        let refusal = task_of(content, scoring, 0).err().unwrap_or_default();
        assert!(refusal.contains(words), "{content}: {refusal}");
    }
    assert!(task_of("question,answer\nx,1\ny,2\n", None, 2).err().unwrap().contains("too few rows"));
}

#[test]
fn passages_are_read_in_any_form_and_other_cells_are_named() {
    let read = |row: &str| {
        let task = task_of(format!("{{\"question\": \"Is 12 even?\", \"answer\": \"yes\", {row}}}"), None, 0).unwrap();
        (task.items().next().unwrap().key.clone(), task.warnings.len())
    };
    let (with_passage, bare) = (read(r#""context": "2""#), read(r#""context": "N/A""#));
    assert!(with_passage.0 != bare.0 && with_passage.1 == 0);
    for row in [r#""passages": [{"text": "2"}]"#, r#""passages": {"passage_text": ["2"]}"#, r#""context": "['2']""#] {
        assert_eq!(read(row), with_passage, "{row}");
    }
    assert_eq!(read(r#""context": {"source": "web"}"#), (bare.0, 1));
}
