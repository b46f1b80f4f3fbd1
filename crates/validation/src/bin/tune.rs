//! Answers `bench/tune.py`, a line for each line: it runs `tune`'s search, and measures settings for its rivals.
//!
//! | Line | Answer |
//! |---|---|
//! | `problem NUMBER [SPEEDUP]` | The problem; with a speedup, all its other keys do nothing |
//! | `begin SEED SECONDS` | Starts the clock of a search that has so long |
//! | `tune` | The gain that `tune` finds, and the true one |
//! | `race SECONDS` | When `tune` first tries, and first leads with, a setting near the best |
//! | `start SETTING` | Whether its server started |
//! | `window` | The setting's capacity per GPU so far, and whether that is final |
//! | `stop` | The time |
//! | `gain SETTING` | Its true gain over today's setting |
//! | `near SETTING` | Whether it is within 3% of the best |

use std::io::Lines;

use serde_json::{Value, json};
use tailmark_analysis::result::tune::{TODAY, Trial};
use tailmark_analysis::tune::Crossing;
use tailmark_core::Nanos;
use tailmark_validation::tune::{Problem, Session, Truth};

const REQUESTS_OF_TRUTH: u64 = 30_000;

type Input = Lines<std::io::StdinLock<'static>>;

fn read(input: &mut Input) -> Option<(String, Vec<f64>)> {
    let line = input.next()?.ok()?;
    let mut words = line.split_whitespace();
    Some((words.next()?.into(), words.map(|word| word.parse().ok()).collect::<Option<_>>()?))
}

fn main() {
    let mut input = std::io::stdin().lines();
    let mut next = read(&mut input).map(|(_, numbers)| numbers);
    while let Some([number, speedup @ ..]) = next.as_deref() {
        let problem = Problem::random(*number as u64);
        next = match speedup {
            [] => serve(&problem, true, &mut input),
            [speedup, ..] => serve(&problem.flat(*speedup), false, &mut input),
        };
    }
}

/// Returns the numbers of the next problem.
fn serve(problem: &Problem, has_best: bool, input: &mut Input) -> Option<Vec<f64>> {
    let (mut truth, grid) = (Truth::new(problem, REQUESTS_OF_TRUTH), problem.search());
    let keys: Vec<_> =
        grid.grid.iter().map(|it| json!({"key": it.key, "values": it.values, "numbers": it.numbers()})).collect();
    let (today, best) = (truth.capacity(TODAY, 8.0), has_best.then(|| truth.best()));
    let (slo, Problem { start_s, start_noise, .. }) = (problem.slo(), problem);
    println!(
        "{}",
        json!({"keys": keys, "slo": slo, "start_s": start_s, "noise": start_noise, "today": today, "best": best})
    );
    let (mut session, mut gpus) = (Session::new(problem, 0, Nanos::ZERO), 1.0);
    loop {
        let (word, numbers) = read(input)?;
        let answer = match (word.as_str(), &numbers[..]) {
            ("problem", _) => return Some(numbers),
            ("begin", [seed, seconds]) => {
                session = Session::new(problem, *seed as u64, Nanos::from_secs_f64(*seconds));
                Value::Null
            }
            ("tune", []) => tune(&mut session, &mut truth, has_best),
            ("race", [limit]) => {
                json!(session.race(&mut truth, Nanos::from_secs_f64(*limit)).map(|it| it.map(Nanos::secs)))
            }
            ("start", [setting]) => {
                gpus = grid.gpus_of(*setting as usize).into();
                session.start_plain(*setting as usize).into()
            }
            ("window", []) => {
                let so_far = |trial: &Trial| {
                    let is_probe = trial.windows.last().is_some_and(|window| window.is_probe);
                    Crossing::of(trial.windows.iter().filter(|window| window.is_probe == is_probe))
                };
                match session.window().and_then(so_far) {
                    Some(found) => json!([found.at.exp() / gpus, false]),
                    None => json!([session.stop(true).unwrap_or(0.0) / gpus, true]),
                }
            }
            ("stop", []) => {
                session.stop(false);
                session.search.elapsed.secs().into()
            }
            ("gain", [setting]) => (truth.capacity(*setting as usize, 1.15 * today) / today - 1.0).into(),
            ("near", [setting]) => truth.is_near_best(*setting as usize).into(),
            _ => return None,
        };
        println!("{answer}");
    }
}

fn tune(session: &mut Session, truth: &mut Truth, has_best: bool) -> Value {
    let found = session.tune();
    let today = truth.capacity(TODAY, 8.0);
    let challenger = found.challenger.map(|it| {
        let capacity = truth.capacity(it.setting, today * (1.0 + it.gain.unwrap_or(0.0)));
        json!({"gain": it.gain, "low": it.low, "high": it.high, "confirmed": it.confirmed, "truth": capacity / today - 1.0,
            "capacity": it.capacity / f64::from(it.gpus) / capacity})
    });
    let named = found.best.filter(|_| has_best).map(|best| truth.capacity(best.setting, today) / truth.best());
    let (starts, elapsed_s) = (session.search.trials.len(), session.search.elapsed.secs());
    json!({"challenger": challenger, "named": named, "starts": starts, "elapsed_s": elapsed_s})
}
