//! Prints the figures behind docs/validation.md. The arguments are the number of trials for each figure, and the first row.

use std::process::ExitCode;

use tailmark_validation::{Shape, Target, scenarios};

fn main() -> ExitCode {
    let number = |place, default| std::env::args().nth(place).map_or(Ok(default), |number| number.parse());
    let (Ok(trials @ 1..), Ok(first @ 1..)) = (number(1, 20_000), number(2, 1)) else {
        eprintln!("usage: tailmark-calibration [TRIALS [FIRST_ROW]]");
        return ExitCode::from(2);
    };
    println!(
        "| Event | Target | Normal | Log-normal | Two modes | Naive rule | Its rate |\n|---|---|---|---|---|---|---|"
    );
    for scenario in scenarios().iter().skip(first as usize - 1) {
        let rates = Shape::ALL
            .map(|shape| scenario.targets[shape as usize].map(|_| scenario.rates(shape, scenario.trials(trials))));
        let shown = |rates: Option<[f64; 2]>, rule: usize| {
            rates.map(|rates| format!("{:.1}%", rates[rule] * 100.0)).unwrap_or_default()
        };
        let target = match scenario.targets.into_iter().flatten().next() {
            Some(Target::AtMost(share)) => format!("≤ {:.0}%", share * 100.0),
            Some(Target::AtLeast(share)) => format!("≥ {:.0}%", share * 100.0),
            _ => String::new(),
        };
        let own = rates.map(|rates| shown(rates, 0)).join(" | ");
        println!(
            "| {} | {target} | {own} | {} | {} |",
            scenario.event,
            scenario.naive_rule,
            shown(rates[0].or(rates[1]), 1)
        );
    }
    ExitCode::SUCCESS
}
