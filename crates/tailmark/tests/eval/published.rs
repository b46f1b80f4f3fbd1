//! GSM8K's published model solutions, with their authors' labels, in `TAILMARK_TEST_DATA`.

use serde_json::Value;
use tailmark_analysis::eval::Grader;

use super::*;

fn data(file: &str) -> std::path::PathBuf {
    Path::new(&std::env::var("TAILMARK_TEST_DATA").unwrap()).join("data/gsm8k").join(file)
}

/// With `as_written`, the solutions keep their last line, which states the answer.
fn agreement(as_written: bool) -> f64 {
    let task = open(TaskKind::Gsm8k, &data("test.jsonl"), None, 0).unwrap();
    let (mut agreed, mut all) = (0, 0);
    for (line, item) in
        std::fs::read_to_string(data("example_model_solutions.jsonl")).unwrap().lines().zip(task.items())
    {
        let (row, grader) =
            (serde_json::from_str::<Value>(line).unwrap(), Grader::new(Scoring::Numeric, &item.expected, &[]).unwrap());
        for model in row.as_object().unwrap().values().filter(|it| it.is_object()) {
            let solution = model["solution"].as_str().unwrap();
            let solution = if as_written { solution } else { solution.split("\nA:").next().unwrap() };
            agreed += u32::from(model["is_correct"] == grader.grade(0, &said(solution)).is_correct());
            all += 1;
        }
    }
    println!("as written {as_written}: {agreed} of {all} agree");
    assert!(all >= 1000);
    f64::from(agreed) / f64::from(all)
}

#[test]
#[ignore = "needs public data"]
fn published_labels_agree_with_the_extraction() {
    assert!(agreement(true) >= 0.99);
    assert!(agreement(false) >= 0.98);
}

#[test]
#[ignore = "needs public data"]
fn published_reference_answers_are_all_right() {
    let task = open(TaskKind::Gsm8k, &data("test.jsonl"), None, 0).unwrap();
    assert_eq!(task.items().len(), 1319);
    for (line, item) in std::fs::read_to_string(data("test.jsonl")).unwrap().lines().zip(task.items()) {
        let reply = said(serde_json::from_str::<Value>(line).unwrap()["answer"].as_str().unwrap());
        assert!(
            Grader::new(Scoring::Numeric, &item.expected, &[]).unwrap().grade(0, &reply).is_correct(),
            "{}",
            item.id
        );
    }
}
