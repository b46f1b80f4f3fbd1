use tailmark_analysis::eval::{Grader, lm_eval, question_terms};
use tailmark_analysis::result::eval::{ExtractionRule, Grade};
use tailmark_core::random::Rng;

use super::*;

fn grader(scoring: Scoring, expected: &str) -> Grader {
    let choices = ["red", "dark green", "blue", "green tea"].map(String::from);
    Grader::new(scoring, &[expected.into()], &choices).unwrap()
}

fn found(scoring: Scoring, reply: &str) -> Option<String> {
    grader(scoring, if scoring == Scoring::Choice { "A" } else { "0" }).grade(0, &said(reply)).found
}

#[test]
fn the_final_number_is_read_as_a_person_would() {
    let cases = [
        ("9 * 2 = 18\n#### 18", "18"),
        ("#### $1,250.00", "1250"),
        ("#### -3", "-3"),
        ("#### 17\nWait, that is wrong.\n#### 18", "18"),
        ("#### 18\n\nQuestion: And 2 + 2?\nAnswer: 4\n#### 4", "18"),
        ("#### 1. Count the cups\nThere are 9.\n#### Step 2\nSo she has 18 cups.", "18"),
        ("So it is \\(\\boxed{1{,}200}\\) for all 3 days.", "1200"),
        ("$$\\boxed{\\$70,\\!000}$$", "70000"),
        ("\\boxed{\\frac{3}{4}}", "0.75"),
        ("\\boxed{12 \\text{ cm}^2}", "12"),
        ("The answer is 18. That took 3 steps.", "18"),
        ("The answer is 18 dollars for 9 cups.", "18"),
        ("The final answer is:\n\n**42**\n\nLet me know within 2 days.", "42"),
        ("The answer is 9 * 2 = 18.", "18"),
        ("The answer is eighteen.", "18"),
        ("The answer is not 17. It comes to 18.", "18"),
        ("**Answer:** 18\n\nCheck: 18 / 2 = 9", "18"),
        ("Answer: 16 cups are filled each day.\nHalf are sold, which leaves 8.", "8"),
        ("Answer: She has 16 - 7 = 9 cups.\nShe earns 9 * 2 = $18.", "18"),
        ("She earns $18 in 7 days.", "18"),
        ("After 3 years, he is 41.", "41"),
        ("He needs 5 boxes (4.2, rounded up).", "5"),
        ("That makes **64** tiles for 2 rooms and 1 hall.", "64"),
        ("It falls to −10 degrees.", "-10"),
        ("The loss is -$5.", "-5"),
        ("What is left is 20-5", "5"),
        ("It costs 2.5 million dollars.", "2500000"),
        ("He ran 1 1/2 miles.", "1.5"),
        ("So 2 * 4 = <<2*4=9>>8.", "8"),
        ("That is 25%.", "25"),
        ("Count them all.18", "18"),
        ("<think>An example said #### 72</think>It is 18.", "18"),
        ("[THINK]An example said #### 72[/THINK]It is 18.", "18"),
        ("analysisAn example said #### 72assistantfinalIt is 18.", "18"),
        ("Let me restate it.\n\nQuestion: What do 9 cups at $2 make?\nAnswer: 9 * 2 = 18\n#### 18", "18"),
        ("She has 9 cups.\nQuestion: What does she make?\n9 * 2 = 18\n#### 18", "18"),
        ("<think>Hm.\nQuestion: 9 cups?</think>#### 18", "18"),
        ("She makes $18.\n\nQuestion: And 2 + 2?\nAnswer: 4\n#### 4", "18"),
        ("18\nQuestion: And 2 + 2?\nIt is 4.", "18"),
        ("答案是18。", "18"),
        ("To get the final answer, we multiply 9 by 2.\nShe makes $18.", "18"),
        ("To find the final answer:\n16 eggs are laid each day.\nShe makes $18.", "18"),
        ("**Final Answer**\r\n\r\n18\r\n\r\nIt took 2 steps.", "18"),
        ("Final answer - 18\nIt took 2 steps.", "18"),
        ("Answer:\n1. She has 9 eggs.\n2. She makes $18.", "18"),
        ("Final answer:\n1. She has 9 eggs.\n2. She makes $18.", "18"),
        ("The answer is 1. It took 2 steps.", "1"),
        ("The answer must be a whole number, so round 4.2 up.\nHe needs 5 boxes.", "5"),
        ("The answer is found by multiplying 9 by 2:\n9 * 2 = 18", "18"),
        ("##### 1. Count\n#### 2nd year\nShe has 18 cups.", "18"),
        ("{\"answer\": 18, \"confidence\": 0.9}", "18"),
        ("<answer>18</answer>\nIt took 3 steps.", "18"),
        ("The answer is –5.", "-5"),
        ("\\boxed{1.5 \\times 10^{3}}", "1500"),
        ("\\boxed{\\frac{-3}{4}}", "-0.75"),
        ("She makes $18 by selling 9 eggs.", "18"),
        ("It is 18, not 17.", "18"),
        ("He needs $64 to buy 16 glasses.", "64"),
        ("She has to sell 18 for 2 days.", "18"),
        ("Add 3 to get 16.", "16"),
    ];
    let misread = |(reply, number): &(&str, &str)| {
        Some(found(Scoring::Numeric, reply))
            .filter(|it| it.as_deref() != Some(number))
            .map(|it| format!("{reply}: {it:?}"))
    };
    assert_eq!(cases.iter().filter_map(misread).collect::<Vec<_>>(), [""; 0]);
    for reply in ["", "I can't tell.", "The answer is 18 or 19.", "<think>#### 18", "One of them is left out."] {
        assert_eq!(found(Scoring::Numeric, reply), None, "{reply}");
    }
}

#[test]
fn the_items_own_question_is_told_from_a_further_one() {
    let prompt = "Question: 2+2?\nAnswer: 4\n\nQuestion: Tom has 3 boxes of 6 eggs. How many has he?\nAnswer:";
    let (terms, grader) =
        (question_terms(&tailmark_core::PromptBody::Text(prompt.into())), grader(Scoring::Numeric, "18"));
    for reply in [
        "We know there are 3 boxes.\nQuestion: how many eggs in all? 3*6 = 18. The answer is 18.",
        "Given: 3 boxes of 6.\n\nQuestion: how many eggs in all?\nAnswer: 18",
        "Given: 3 boxes of 6.\nQuestion: how many eggs in all?\nAnswer: 18",
        "The total is 18 eggs.\nQuestion: what is 2+2?\nAnswer: 4",
        "The total is 18 eggs.\nQuestion: how many eggs does Tom have in 4 boxes?\nAnswer: 24",
        "He has 3 * 6 = 18 eggs.\n\nQuestion: Tom has 3 boxes of 6 eggs and eats 3. How many has he?\nAnswer: He has 15.",
        "The answer is 18.\nQuestion: how many eggs in a box?\nAnswer: 6",
    ] {
        assert_eq!(
            grader.grade(0, &EvalResponse { question_terms: terms.clone(), ..said(reply) }).found.unwrap(),
            "18",
            "{reply}"
        );
    }
}

#[test]
fn reasoning_is_not_scored_and_the_rule_is_named() {
    let reply = EvalResponse { reasoning: "The example had #### 72".into(), ..said("#### 18") };
    let answer = grader(Scoring::Numeric, "18").grade(0, &reply);
    assert_eq!((answer.grade, answer.rule), (Grade::Correct, Some(ExtractionRule::Hashes)));
}

#[test]
fn a_reply_that_was_cut_off_counts_only_with_a_whole_marked_answer() {
    let grade = |text| grader(Scoring::Numeric, "18").grade(0, &EvalResponse { cut_off: true, ..said(text) }).grade;
    assert_eq!(["So far 18. Then", "#### 18", "The answer is 18"].map(grade), [Grade::CutOff; 3]);
    assert_eq!(
        ["#### 18\nTo check, 2", "\\boxed{18} and", "It is 18.\nQuestion: 5 and"].map(grade),
        [Grade::Correct; 3]
    );
}

#[test]
fn the_chosen_option_is_found() {
    let cases = [
        ("B", Some("B")),
        ("b", Some("B")),
        ("(C) blue", Some("C")),
        ("**D.** green tea", Some("D")),
        ("A leaf is not red. The answer is B.", Some("B")),
        ("A is wrong, so the correct option is (C).", Some("C")),
        ("Answer: dark green", Some("B")),
        ("\\boxed{\\text{D}}", Some("D")),
        ("I would say it is blue.", Some("C")),
        ("I pick C here.", Some("C")),
        ("A. red\nB. dark green\nC. blue", None),
        ("A is wrong. B is right.", Some("B")),
        ("Option B is incorrect. Option C fits.", Some("C")),
        ("B is incorrect.", Some("B")),
        ("{\"answer\": \"B\", \"rejected\": \"C\"}", Some("B")),
        ("<answer>A</answer>", Some("A")),
        ("Red is out, as is C.\nANSWER: $B$", Some("B")),
        ("Not C. The answer is \\(\\mathbf{A}\\).", Some("A")),
        ("Not B. \\boxed{\\textbf{(C)}\\ blue}", Some("C")),
        ("Not B. The correct answer is:\n\n**Option A** (red)", Some("A")),
        ("C不对,答案是(B)。", Some("B")),
        ("C不对。答案:B", Some("B")),
        ("Not C. <|begin_of_box|>A<|end_of_box|>", Some("A")),
        ("{\"rejected\": \"C\", \"choice\": \"A\"}", Some("A")),
        ("A - red", Some("A")),
        ("A red", Some("A")),
        ("`A`", Some("A")),
        ("I think option A fits best", Some("A")),
        ("A. red: no\nB. dark green: no\nC. blue: yes\n\n**C**", Some("C")),
        ("Question: which one?\nLet me see.\nQ: is it red?\nNo. The answer is C.", Some("C")),
        ("Answer: A, C", None),
        ("A/B", None),
        ("B or C", None),
        ("Red or blue, I think.", None),
        ("E", None),
        ("A good question!", None),
    ];
    for (reply, letter) in cases {
        assert_eq!(found(Scoring::Choice, reply).as_deref(), letter, "{reply}");
    }
}

#[test]
fn a_letter_inside_an_options_text_names_no_option() {
    let choices = ["vitamin C", "E. coli", "tea", "green tea", "salt"].map(String::from);
    let grader = Grader::new(Scoring::Choice, &["A".into()], &choices).unwrap();
    for (reply, letter) in [("It is vitamin C.", "A"), ("The answer is E. coli", "B"), ("Surely green tea.", "D")] {
        assert_eq!(grader.grade(0, &said(reply)).found.as_deref(), Some(letter), "{reply}");
    }
}

#[test]
fn text_is_matched_whole_or_in_part() {
    let cases = [
        (Scoring::Exact, "New York", " \"new  york.\"\n", Grade::Correct),
        (Scoring::Exact, "Bogota\u{301}", "Bogotá", Grade::Correct),
        (Scoring::Numeric, "１２", "12", Grade::Correct),
        (Scoring::Exact, "York", "New York", Grade::Wrong),
        (Scoring::Exact, "York", " ", Grade::Unparsable),
        (Scoring::Contains, "Lima", "It is LIMA, of course.", Grade::Correct),
        (Scoring::Contains, "Lima", "The climate is dry.", Grade::Wrong),
        (Scoring::Contains, "4", "It is 4.5 or 14.", Grade::Wrong),
        (Scoring::Contains, "4", "It is 4. Surely.", Grade::Correct),
        (Scoring::Contains, "да", "Никогда", Grade::Wrong),
        (Scoring::Contains, "東京", "首都は東京です", Grade::Correct),
        (Scoring::Regex, r"^\d{4}-\d\d$", "2031-07\n", Grade::Correct),
        (Scoring::Regex, r"^\d{4}-\d\d$", "In 2031-07", Grade::Wrong),
    ];
    for (scoring, expected, reply, grade) in cases {
        assert_eq!(grader(scoring, expected).grade(0, &said(reply)).grade, grade, "{reply}");
    }
    assert_eq!(grader(Scoring::Exact, "a").grade(0, &failed()).grade, Grade::Failed);
}

#[test]
fn the_harness_keeps_its_quirks() {
    let cases = [
        ("#### 1,800.", [true, true]),
        ("#### 1800.00", [false, false]),
        ("#### $1800", [false, true]),
        ("#### 1800\n#### 5", [true, false]),
        ("It is 1800. Well...", [false, false]),
    ];
    for (reply, scores) in cases {
        assert_eq!([lm_eval::strict, lm_eval::flexible].map(|rule| rule(reply, "1800")), scores, "{reply}");
    }
}

#[test]
fn no_text_makes_a_grader_panic_and_a_last_marked_answer_always_holds() {
    let pieces: Vec<_> =
        "####|\\boxed{|}|answer is|Answer:|A:|**|(|)|1|2,000|.|-|/|0|e9|é|語|\n| |or|=|<<|>>|B|\\frac{1}{0}"
            .split('|')
            .collect();
    let mut draws = Rng::new(1);
    let graders =
        [(Scoring::Numeric, "77"), (Scoring::Choice, "A"), (Scoring::Contains, "é")].map(|(by, it)| grader(by, it));
    for _ in 0..2000 {
        let noise: String = (0..draws.below(200)).map(|_| pieces[draws.below(pieces.len() as u64) as usize]).collect();
        let reply = EvalResponse { cut_off: draws.below(2) == 0, ..said(&noise) };
        assert!(graders.iter().all(|grader| grader.grade(0, &reply).grade != Grade::Failed));
        assert!(graders[0].grade(0, &said(&format!("{noise}\n#### 77"))).is_correct(), "{noise}");
    }
}
