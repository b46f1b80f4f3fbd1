use tailmark_core::eval::EvalRequest;
use tailmark_core::{Api, PromptBody};

use super::*;

fn text(question: EvalRequest) -> String {
    match question.prompt.wording {
        PromptBody::Text(text) => text,
        PromptBody::Messages(_) => panic!("a plain question is plain text"),
    }
}

#[test]
fn a_seed_picks_the_examples_and_an_item_is_never_its_own() {
    let rows: String = (0..12).map(|n| format!("q{n}?,\"so {n}\n#### {n}\"\n")).collect();
    let mut task = task_of(format!("question,answer\n{rows}"), None, 3).unwrap();
    task.setup.seeds = vec![0, 1];
    let prompts: Vec<_> = task.questions(Api::Chat, true).map(text).collect();
    assert_eq!(prompts, task.questions(Api::Completions, false).map(text).collect::<Vec<_>>());
    for (at, prompt) in prompts.iter().enumerate() {
        let mut parts: Vec<_> = prompt.split("\n\n").collect();
        assert_eq!(parts.pop().unwrap(), format!("Question: q{}?\nAnswer:", at % 12));
        let shown = |n: &usize| parts.contains(&&*format!("Question: q{n}?\nAnswer: so {n}\n#### {n}"));
        assert_eq!((parts.len(), (0..12).filter(shown).count(), shown(&(at % 12))), (3, 3, false));
    }
    assert!((0..12).all(|at| prompts[at] != prompts[at + 12]));
}

#[test]
fn only_a_model_that_continues_the_prompt_is_stopped_at_the_next_question() {
    let mut task = task_of("question,answer\nx,1\ny,2\n", None, 1).unwrap();
    for kind in [TaskKind::Custom, TaskKind::Gsm8k] {
        task.setup.task = kind;
        let stops = |api| task.stops(api).iter().any(|stop| stop.contains("Question:"));
        assert_eq!([Api::Completions, Api::Chat, Api::Messages].map(stops), [true, false, false]);
    }
}

#[test]
fn retrieval_hides_one_code_at_the_depth_of_its_group() {
    let mut task = Task::open(&TaskSource::Retrieval { prompt_tokens: 3000 }, 50, 0).unwrap();
    task.setup.seeds = vec![0];
    for (at, (item, prompt)) in task.items().zip(task.questions(Api::Chat, false).map(text)).enumerate() {
        let locker = prompt.rsplit_once("What is the code of ").unwrap().1.split('?').next().unwrap();
        let depth = prompt.find(&format!("The code of {locker} is {}.", item.expected[0])).unwrap() as f64
            / prompt.len() as f64;
        assert_eq!([prompt.matches(locker).count(), prompt.matches(&item.expected[0]).count()], [2, 1]);
        assert!((depth - (at % 5) as f64 / 5.0 - 0.1).abs() < 0.115 && prompt.len().abs_diff(12_000) < 120);
    }
}
