//! Prints the table of docs/statistics.md. The one argument is the number of trials for each figure.

use std::process::ExitCode;
use std::thread;

use tailmark_calibration::{Shape, Target, studies};

fn main() -> ExitCode {
    let Ok(trials @ 1..) = std::env::args().nth(1).map_or(Ok(20_000), |trials| trials.parse()) else {
        eprintln!("usage: tailmark-calibration [TRIALS]");
        return ExitCode::from(2);
    };
    println!(
        "| Event | Target | Normal | Log-normal | Two modes | Naive rule | Its rate (normal) |\n|---|---|---|---|---|---|---|"
    );
    for study in &studies() {
        let rates = thread::scope(|scope| {
            let start =
                |shape: Shape| study.targets[shape as usize].map(|_| scope.spawn(move || study.rates(shape, trials)));
            Shape::ALL.map(start).map(|thread| thread.map(|thread| thread.join().expect("no study panics")))
        });
        let shown = |rates: Option<[f64; 2]>, rule: usize| {
            rates.map(|rates| format!("{:.1}%", rates[rule] * 100.0)).unwrap_or_default()
        };
        let target = match study.targets[0] {
            Some(Target::AtMost(share)) => format!("≤ {:.0}%", share * 100.0),
            Some(Target::AtLeast(share)) => format!("≥ {:.0}%", share * 100.0),
            _ => String::new(),
        };
        let own = rates.map(|rates| shown(rates, 0)).join(" | ");
        println!("| {} | {target} | {own} | {} | {} |", study.event, study.naive_rule, shown(rates[0], 1));
    }
    ExitCode::SUCCESS
}
