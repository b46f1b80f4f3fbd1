//! Prints the figures behind docs/validation.md on a published H200 scenario, which does not say whether it scheduled ahead.

use tailmark_validation::h200::{ROWS, fit};

fn main() {
    for plans_ahead in [true, false] {
        let profile = fit(3000, plans_ahead);
        eprintln!("{}", profile.to_toml());
        println!("async_scheduling = {plans_ahead}");
        for row in ROWS {
            let cell = |(published, own): (f64, f64)| match published.is_nan() {
                true => format!("{own:.1}"),
                false => format!("{published} → {own:.1} ({:+.0}%)", 100.0 * (own / published - 1.0)),
            };
            let cells: Vec<_> = row.published.into_iter().zip(row.simulate(&profile, 20_000)).map(cell).collect();
            println!("| {}{} | {} |", row.name, if row.is_fitted { " (fitted)" } else { "" }, cells.join(" | "));
        }
    }
}
