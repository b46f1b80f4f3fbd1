//! The targets of `tune`, on a few seeded searches.

use tailmark_analysis::result::tune::TODAY;
use tailmark_core::Nanos;
use tailmark_validation::tune::{Problem, Session, Truth};

const MAX_TIME: Nanos = Nanos::from_secs(2 * 3600);

#[test]
fn the_winner_is_near_the_best_and_its_interval_covers_its_gain() {
    let problem = Problem::random(2);
    let mut truth = Truth::new(&problem, 3000);
    let mut session = Session::new(&problem, 0, MAX_TIME);
    let best = session.tune().best.unwrap();
    let (today, own) = (truth.capacity(TODAY, 2.0), truth.capacity(best.setting, best.capacity));
    assert!(best.confirmed && session.search.elapsed <= MAX_TIME, "{best:?}");
    // So short a run pins the truth only to a few per cent.
    assert!(own > 0.93 * truth.best(), "{own} of {}", truth.best());
    assert!((best.low.unwrap()..best.high.unwrap()).contains(&(own / today - 1.0)), "{own} over {today}: {best:?}");
}

#[test]
fn a_gain_is_claimed_where_one_switch_has_it_and_not_where_all_settings_are_alike() {
    let claims = |speedup: f64| {
        let problem = Problem::random(3).flat(speedup);
        (0..3).filter(|seed| Session::new(&problem, *seed, MAX_TIME).tune().best.unwrap().confirmed).count()
    };
    assert_eq!([claims(0.0), claims(0.15)], [0, 3]);
}
