//! Seeded histories whose truth is known. With `--nocapture` these print the figures behind docs/validation.md.

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use tailmark_stats::{ChangePointModel, Difference, MeanEstimate, are_autocorrelated, unsteady};

/// As many as a result's main metrics, at their part of the level.
const METRICS: usize = 8;
const LEVEL: f64 = 0.04;
/// Between results, on logarithms.
const DEVIATION: f64 = 0.03;

#[derive(Clone, Copy, Debug)]
enum Noise {
    Normal,
    /// Student's t with three degrees.
    HeavyTails,
    /// One result in twenty is ten deviations too high.
    Outliers,
    /// Each result keeps half of the noise of the one before.
    Wandering,
}

const INDEPENDENT: [Noise; 3] = [Noise::Normal, Noise::HeavyTails, Noise::Outliers];

fn trials(default: u64) -> u64 {
    std::env::var("TAILMARK_TEST_TRIALS").map_or(default, |trials| trials.parse().unwrap())
}

fn normal(rng: &mut ChaCha8Rng) -> f64 {
    (-2.0 * (1.0 - rng.random::<f64>()).ln()).sqrt() * (std::f64::consts::TAU * rng.random::<f64>()).cos()
}

/// Independent metrics, which is the hardest case. `truth` is added to the first.
fn history(seed: u64, results: usize, noise: Noise, truth: &dyn Fn(usize) -> f64) -> Vec<Vec<f64>> {
    let rng = &mut ChaCha8Rng::seed_from_u64(seed);
    let mut metric = |metric: usize| {
        let mut draw = normal(rng);
        let value = |place: usize| {
            draw = match noise {
                Noise::Normal => normal(rng),
                Noise::HeavyTails => normal(rng) / ((0..3).map(|_| normal(rng).powi(2)).sum::<f64>() / 3.0).sqrt(),
                Noise::Outliers => normal(rng) + if rng.random_bool(0.05) { 10.0 } else { 0.0 },
                Noise::Wandering => 0.5 * draw + 0.75_f64.sqrt() * normal(rng),
            };
            5.0 + DEVIATION * draw + if metric == 0 { truth(place) } else { 0.0 }
        };
        (0..results).map(value).collect()
    };
    (0..METRICS).map(&mut metric).collect()
}

fn models(history: &[Vec<f64>]) -> Vec<ChangePointModel> {
    let series: Vec<_> = history.iter().map(|values| values.iter().copied().map(Some).collect()).collect();
    history
        .iter()
        .zip(unsteady(&series, LEVEL))
        .map(|(values, moves)| ChangePointModel::of(values, moves, 0.005))
        .collect()
}

fn rises(model: &ChangePointModel) -> Vec<Difference> {
    model.stretches.iter().filter_map(|stretch| stretch.rise).collect()
}

fn marks(model: &ChangePointModel) -> usize {
    model.steps.len() + rises(model).len()
}

/// The share of true ones, of those that have a say.
fn share(outcomes: impl Iterator<Item = Option<bool>>) -> f64 {
    MeanEstimate::of(&outcomes.flatten().map(f64::from).collect::<Vec<_>>()).map_or(f64::NAN, |sample| sample.mean)
}

/// By how much a share may miss its target by chance, once in a hundred times.
fn sampling_error(target: f64, trials: u64) -> f64 {
    2.33 * (target * (1.0 - target) / trials as f64).sqrt()
}

fn row(name: &str, shares: &[f64]) {
    println!("| {name} | {} |", shares.iter().map(|it| format!("{:.1}%", it * 100.0)).collect::<Vec<_>>().join(" | "));
}

#[test]
fn a_steady_history_is_seldom_marked_whatever_its_noise() {
    let trials = trials(150);
    let alarms = |results: usize, noise: Noise| {
        let is_marked = |seed| models(&history(seed, results, noise, &|_| 0.0)).iter().any(|it| marks(it) > 0);
        share((0..trials).map(|seed| Some(is_marked(seed))))
    };
    for results in [6, 10, 30, 100] {
        let rates = INDEPENDENT.map(|noise| alarms(results, noise));
        assert!(rates.iter().all(|rate| *rate <= LEVEL + sampling_error(LEVEL, trials)), "{results}: {rates:?}");
        row(&format!("A steady history of {results} results has any mark"), &rates);
    }
}

#[test]
fn a_machine_that_wanders_is_marked_too_often_and_distinguished_from_one_that_does_not() {
    let rates = |noise: Noise| {
        let all: Vec<_> = (0..trials(30)).map(|seed| models(&history(seed, 30, noise, &|_| 0.0))).collect();
        let marked = share(all.iter().map(|models| Some(models.iter().any(|it| marks(it) > 0))));
        [marked, share(all.iter().map(|models| Some(are_autocorrelated(models.iter()))))]
    };
    let ([marked, warned], [_, wrongly]) = (rates(Noise::Wandering), rates(Noise::Normal));
    row("30 that wander are marked; are warned of; 30 that don't are warned of", &[marked, warned, wrongly]);
    assert!(marked > 0.5 && warned > 0.7 && wrongly < 0.02);
}

struct DiagnosedRun {
    name: &'static str,
    results: usize,
    truth: fn(usize) -> f64,
    /// The places of its steps, and its number of slopes.
    steps: &'static [usize],
    slopes: usize,
    /// Of being marked at all, under each independent noise.
    least_power: [f64; 3],
}

fn from(place: usize, first: usize, share: f64) -> f64 {
    if place >= first { share.ln_1p() } else { 0.0 }
}

fn over(place: usize, first: usize, last: usize, share: f64) -> f64 {
    share.ln_1p() * place.saturating_sub(first) as f64 / (last - first) as f64
}

#[rustfmt::skip]
const CASES: [DiagnosedRun; 10] = [
    DiagnosedRun { name: "+10% from the 16th of 30", results: 30, truth: |at| from(at, 15, 0.1), steps: &[15], slopes: 0, least_power: [0.98, 0.9, 0.85] },
    DiagnosedRun { name: "+5% from the 16th of 30", results: 30, truth: |at| from(at, 15, 0.05), steps: &[15], slopes: 0, least_power: [0.65, 0.3, 0.4] },
    DiagnosedRun { name: "+20% from the 6th of 10", results: 10, truth: |at| from(at, 5, 0.2), steps: &[5], slopes: 0, least_power: [0.85, 0.6, 0.45] },
    DiagnosedRun { name: "+20% in the last 3 of 30", results: 30, truth: |at| from(at, 27, 0.2), steps: &[27], slopes: 0, least_power: [0.98, 0.8, 0.2] },
    DiagnosedRun { name: "+20% in the last 2 of 30", results: 30, truth: |at| from(at, 28, 0.2), steps: &[28], slopes: 0, least_power: [0.95, 0.4, 0.0] },
    DiagnosedRun { name: "+20% for 5 of 30, then undone", results: 30, truth: |at| from(at, 12, 0.2) - from(at, 17, 0.2), steps: &[12, 17], slopes: 0, least_power: [0.98, 0.75, 0.1] },
    DiagnosedRun { name: "+20% twice in 30", results: 30, truth: |at| from(at, 10, 0.2) + from(at, 20, 0.2), steps: &[10, 20], slopes: 0, least_power: [0.98, 0.98, 0.98] },
    DiagnosedRun { name: "A creep of 15% over 30", results: 30, truth: |at| over(at, 0, 29, 0.15), steps: &[], slopes: 1, least_power: [0.98, 0.85, 0.85] },
    DiagnosedRun { name: "A creep of 10% over 60", results: 60, truth: |at| over(at, 0, 59, 0.1), steps: &[], slopes: 1, least_power: [0.98, 0.85, 0.9] },
    DiagnosedRun { name: "30 level, then 30% over 30", results: 60, truth: |at| over(at, 30, 59, 0.3), steps: &[], slopes: 1, least_power: [0.98, 0.98, 0.98] },
];

#[test]
fn steps_and_trends_are_found_distinguished_and_sized() {
    let trials = trials(12);
    let (mut others, mut sizes, mut places) = (Vec::new(), Vec::new(), Vec::new());
    for case in CASES {
        let mut shares = Vec::new();
        for (noise, target) in INDEPENDENT.into_iter().zip(case.least_power) {
            let all: Vec<_> =
                (0..trials).map(|seed| models(&history(seed, case.results, noise, &case.truth))).collect();
            others.extend(all.iter().map(|models| Some(models[1..].iter().any(|it| marks(it) > 0))));
            let has_form =
                |model: &ChangePointModel| model.steps.len() == case.steps.len() && rises(model).len() == case.slopes;
            let power = share(all.iter().map(|models| Some(marks(&models[0]) > 0)));
            assert!(power >= target - sampling_error(target, trials), "{} under {noise:?}: {power}", case.name);
            shares.extend([power, share(all.iter().map(|models| Some(has_form(&models[0]))))]);
            for model in all.iter().map(|models| &models[0]).filter(|model| has_form(model)) {
                let change = |from: usize, to: usize| (case.truth)(to) - (case.truth)(from);
                for (step, place) in model.steps.iter().zip(case.steps) {
                    sizes.push(Some(step.size.interval(0.95).holds(change(place - 1, *place))));
                    places.push(Some(step.likely_places.contains(place)));
                }
                sizes.extend(model.stretches.iter().map(|stretch| {
                    Some(stretch.rise?.interval(0.95).holds(change(stretch.places.start, stretch.places.end - 1)))
                }));
            }
        }
        row(case.name, &shares);
    }
    let [others, sizes, places] = [others, sizes, places].map(|outcomes| share(outcomes.into_iter()));
    row("Another metric is marked; the interval holds the size; the range holds the place", &[others, sizes, places]);
    assert!(others <= 0.07 && sizes >= 0.88 && places >= 0.92, "{others} {sizes} {places}");
}

#[test]
fn a_trend_that_is_taken_for_a_step_mostly_says_that_it_may_be_one() {
    let model =
        |seed| ChangePointModel::of(&history(seed, 30, Noise::Normal, &|at| over(at, 0, 29, 0.08))[0], true, 0.005);
    let mistaken: Vec<_> = (0..300).map(model).filter(|model| model.steps.len() == 1 && marks(model) == 1).collect();
    assert!(mistaken.len() > 10 && share(mistaken.iter().map(|model| Some(model.steps[0].is_ambiguous))) > 0.8);
}

#[test]
fn where_a_trend_begins_is_no_step_unless_it_jumps_there() {
    let with_steps = |jump: f64| {
        let truth = |at| over(at, 100, 199, 0.3) + from(at, 100, jump);
        (0..30)
            .filter(|seed| {
                !ChangePointModel::of(&history(*seed, 200, Noise::Normal, &truth)[0], true, 0.005).steps.is_empty()
            })
            .count()
    };
    assert!(with_steps(0.0) <= 1 && with_steps(0.1) >= 29, "{} {}", with_steps(0.0), with_steps(0.1));
}

#[test]
fn one_outlying_result_is_no_change_wherever_it_stands() {
    let is_taken_for_what_it_is = |seed: u64| {
        let outlier = [0, 9, 19][seed as usize % 3];
        let model = &models(&history(seed, 20, Noise::Normal, &|at| if at == outlier { 3.0 } else { 0.0 }))[0];
        marks(model) == 0 && model.outliers == [outlier] && (model.stretches[0].mean - 5.0).abs() < DEVIATION
    };
    assert!((0..60).filter(|seed| is_taken_for_what_it_is(*seed)).count() >= 57);
}

#[test]
fn one_slow_result_does_not_hide_a_step() {
    // A third of the default noise, and a step of +8% half way or in the last third.
    let found = |results: usize, step: usize, place: usize, slow: f64| {
        let is_found = |seed| {
            let mut series = history(seed, results, Noise::Normal, &|_| 0.0);
            for (at, value) in series[0].iter_mut().enumerate() {
                *value = *value / 3.0 + from(at, step, 0.08) + if at == place { slow.ln_1p() } else { 0.0 };
            }
            let model = &models(&series)[0];
            Some(model.net.is_some_and(|net| net.interval(0.95).low > 0.02))
        };
        share((0..trials(25)).map(is_found))
    };
    for (results, step) in [(12, 6), (14, 10), (20, 16)] {
        let rates = [(0, 0.0), (0, 0.08), (0, 0.4), (2, 0.4)].map(|(place, slow)| found(results, step, place, slow));
        row(&format!("+8% from place {step} of {results}: plain; first +8%; first +40%; third +40%"), &rates);
        assert!(rates.iter().all(|rate| *rate >= 0.8), "{results}: {rates:?}");
    }
}

#[test]
fn a_level_that_many_histories_share_still_finds_a_plain_step() {
    let series = history(1, 30, Noise::Normal, &|at| from(at, 15, 0.2))[0].iter().copied().map(Some).collect();
    assert_eq!(unsteady(&[series], LEVEL / 135.0), [true]);
}

#[test]
fn series_without_noise_values_or_length_give_exact_answers() {
    let step: Vec<f64> = (0..12).map(|at| if at < 7 { 0.0 } else { 0.25 }).collect();
    let line: Vec<f64> = (0..12).map(|at| at as f64 / 11.0).collect();
    let found = models(&[step, line, vec![0.1; 12]]);
    let step = &found[0].steps[0];
    assert_eq!((marks(&found[0]), step.likely_places.clone(), step.size.estimate), (1, 7..=7, 0.25));
    assert!(marks(&found[1]) == 1 && (rises(&found[1])[0].estimate - 1.0).abs() < 1e-9);
    assert!(!step.is_ambiguous && !found[1].stretches[0].is_ambiguous);
    assert_eq!(
        found.iter().map(|it| it.net.map(|net| (net.estimate * 100.0).round())).collect::<Vec<_>>(),
        [Some(25.0), Some(100.0), None]
    );
    assert_eq!((marks(&found[2]), found[2].stretches[0].mean), (0, 0.1));
    for results in 1..5 {
        assert_eq!(marks(&models(&[(0..results).map(f64::from).collect()])[0]), 0);
    }
    let patchy = (0..24).map(|at| (at % 2 == 0).then_some(f64::from(at / 12))).collect();
    assert_eq!(unsteady(&[patchy, vec![None; 24]], LEVEL), [true, false]);
    assert!(unsteady(&[], LEVEL).is_empty());
}
