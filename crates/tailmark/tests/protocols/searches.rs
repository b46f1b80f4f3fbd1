use std::collections::BTreeSet;

use tailmark_analysis::MetricThreshold;
use tailmark_analysis::capacity::{compare, fleet};
use tailmark_analysis::result::capacity::{
    Capacity, CapacityResult, LimitingFactor, SearchConfig, SearchEnd, StepPhase, StepVerdict,
};
use tailmark_analysis::result::{LoadAxis, OverallVerdict, ResultKind};
use tailmark_core::{ErrorKind, Failure, GateOutcome, Mix, Sessions, WarningCode};

use super::rigs::{Bench, EIGHT_SLOTS, Tamper, plan_with};
use super::*;

const SATURATION: f64 = 6.05;

fn usual() -> SearchConfig {
    SearchConfig { confirm_window: secs(300), ..SearchConfig::fixed_for(LoadAxis::Rate) }
}

fn estimating() -> SearchConfig {
    SearchConfig::default_for(LoadAxis::Rate)
}

fn bench(slo: &str, settings: &str) -> Bench {
    Bench::new(LoadAxis::Rate.at(1.0).over(&plan_with(slo)), settings)
}

fn search_on(bench: &mut Bench, recipe: SearchConfig, guards: Limits) -> CapacityResult {
    let mut search = CapacityResult::new(bench.series(ResultKind::Capacity), recipe);
    bench.drive(guards, |rig| rig.search(&mut search));
    search
}

fn search(slo: &str, recipe: SearchConfig, tamper: Tamper) -> CapacityResult {
    let mut bench = bench(slo, EIGHT_SLOTS);
    bench.tamper = tamper;
    search_on(&mut bench, recipe, Limits::default())
}

fn untouched(_: &Plan, _: &mut RequestRecord) {}

fn is_above(plan: &Plan, rate: f64) -> bool {
    plan.shape.rate().is_some_and(|own| own > rate)
}

#[track_caller]
fn assert_found(search: &CapacityResult, rates: std::ops::Range<f64>, binding: LimitingFactor) {
    let steps: Vec<_> = search.steps.iter().map(|step| (step.rate, &step.reason)).collect();
    let capacity = search.capacity.as_ref().unwrap_or_else(|| panic!("{steps:#?}"));
    assert!(capacity.confirmed && rates.contains(&capacity.rate), "{steps:#?}");
    assert_eq!((search.ending, &capacity.binding), (Some(SearchEnd::Found), &Some(binding)), "{steps:#?}");
}

#[test]
fn a_capacity_rests_on_five_windows_of_new_traffic() {
    let found = search("ttft_p99:1s", usual(), untouched);
    assert_found(&found, 3.2..5.0, LimitingFactor::Limit("ttft_p99_ms".into()));
    let capacity = found.capacity.as_ref().unwrap();
    let windows: Vec<_> = capacity.windows.iter().map(|number| &found.steps[number - 1]).collect();
    assert!(
        windows.iter().all(|step| step.phase == StepPhase::Confirm && step.run.window.unwrap().span() == secs(300))
    );
    let distinct = |of: fn(&Run) -> u64| windows.iter().map(|step| of(&step.run)).collect::<BTreeSet<_>>().len();
    assert_eq!((distinct(|run| run.salt), distinct(|run| run.metrics.get("sent_per_s").unwrap().to_bits())), (5, 5));
    assert!(capacity.goodput_low < capacity.goodput_tok_s && capacity.goodput_tok_s < capacity.goodput_high);
    assert!((capacity.goodput_tok_s.unwrap() / (32.0 * capacity.rate) - 1.0).abs() < 0.05);
    let missed = found.steps.iter().filter(|step| step.phase == StepPhase::Search && !step.passed);
    assert!(missed.clone().count() > 0 && missed.clone().any(|step| step.load_time < secs(120)));
    let is_thin = |search: &CapacityResult| search.series.warnings.iter().any(|it| it.code == WarningCode::FewSamples);
    assert!(
        !is_thin(&found)
            && is_thin(&search("ttft_p99:1s", SearchConfig { confirm_window: secs(100), ..usual() }, untouched))
    );
    assert_eq!(fleet(&found, 8.0 * capacity.rate, 0.2).unwrap().replicas, 10);
}

#[test]
fn a_backlog_fails_a_rate_that_no_limit_would() {
    assert_found(&search("tpot_p99:1s", usual(), untouched), 0.85 * SATURATION..SATURATION, LimitingFactor::Backlog);
}

#[test]
fn failed_requests_count_against_the_slo() {
    let shed: Tamper = |plan, record| {
        if is_above(plan, 3.0) && record.id % 20 == 0 {
            record.outcome = Failure::http(429, "slow down").into();
        }
    };
    assert_found(&search("ttft_p99:5s", usual(), shed), 2.4..3.01, LimitingFactor::Errors);
}

#[test]
fn a_miss_in_confirmation_backs_off_by_at_most_a_tenth_and_starts_over() {
    let late_trouble: Tamper = |plan, record| {
        if is_above(plan, 3.0) && record.due > secs(200) && record.succeeded() {
            record.chunk_gaps[0] = secs(18);
        }
    };
    let found = search("ttft_p99:2s", usual(), late_trouble);
    assert_found(&found, 2.69..3.01, LimitingFactor::Limit("ttft_p99_ms".into()));
    let rates: Vec<_> =
        found.steps.iter().filter(|step| step.phase == StepPhase::Confirm).map(|step| step.rate).collect();
    let (misses, passes) = rates.split_at(rates.len() - 4);
    assert!(misses.windows(2).all(|pair| (0.897..0.978).contains(&(pair[1] / pair[0]))), "{rates:?}");
    assert!(passes.iter().all(|rate| Some(rate) == misses.last()) && found.capacity.unwrap().overstated > Some(0.5));
}

#[test]
fn an_slo_that_one_user_misses_is_met_by_no_load() {
    for by in [LoadAxis::Rate, LoadAxis::Concurrency] {
        let found = search("tpot_p50:10ms", SearchConfig::default_for(by), untouched);
        assert_eq!((found.ending, found.capacity), (Some(SearchEnd::NothingMeets), None));
        assert!(found.steps.len() <= 3, "{by}");
    }
}

#[test]
fn a_search_that_starts_too_high_comes_down() {
    let found = search("ttft_p99:1s", SearchConfig { start: 200.0, ..usual() }, untouched);
    assert_found(&found, 3.2..5.0, LimitingFactor::Limit("ttft_p99_ms".into()));
}

#[test]
fn a_late_client_proves_nothing_and_is_named() {
    let late: Tamper = |plan, record| record.read_lag = Nanos::from_millis(if is_above(plan, 2.0) { 50 } else { 0 });
    let found = search("ttft_p99:2s", usual(), late);
    let capacity = found.capacity.unwrap();
    assert_eq!((found.ending, capacity.confirmed), (Some(SearchEnd::ClientBound), false));
    assert!((1.5..=2.0).contains(&capacity.rate), "{}", capacity.rate);
    // The server's own limit is found where it lies under the client's.
    let later: Tamper = |plan, record| record.read_lag = secs(is_above(plan, 7.0).into());
    assert_found(&search("ttft_p99:1s", usual(), later), 3.2..5.0, LimitingFactor::Limit("ttft_p99_ms".into()));
}

#[test]
fn a_lost_server_stops_the_search_and_a_second_loss_is_a_miss() {
    let mut bench = bench("ttft_p99:2s", EIGHT_SLOTS);
    bench.tamper = |plan, record| {
        if is_above(plan, 2.5) {
            record.outcome = Failure::new(ErrorKind::Connect, "refused").into();
        }
    };
    let mut found = search_on(&mut bench, usual(), Limits::default());
    bench.drive(Limits::default(), |rig| rig.search(&mut found));
    let rulings: Vec<_> = found.steps.iter().map(|step| step.ruling).collect();
    assert_eq!(rulings, [StepVerdict::Ample, StepVerdict::ServerLost, StepVerdict::Missed]);
    assert_eq!((found.series.stopped, found.ending), (Some(StopReason::ServerLost), None));
}

#[test]
fn quick_is_unconfirmed_and_a_resumed_search_repeats_nothing() {
    let mut bench = bench("ttft_p99:1s", EIGHT_SLOTS);
    let mut found = search_on(&mut bench, SearchConfig { confirm_repeats: 0, ..usual() }, Limits::default());
    let is_labelled =
        |search: &CapacityResult| search.series.warnings.iter().any(|it| it.code == WarningCode::Unconfirmed);
    assert!(!found.capacity.as_ref().unwrap().confirmed && is_labelled(&found));
    let searched = found.steps.clone();
    found.recipe = usual();
    let max_time = bench.spans.last().map(|(_, ended)| *ended + secs(500));
    bench.drive(Limits { max_time, ..Limits::default() }, |rig| rig.search(&mut found));
    assert!(found.series.partial && found.steps.last().unwrap().ruling == StepVerdict::Cut && is_labelled(&found));
    bench.drive(Limits::default(), |rig| rig.search(&mut found));
    assert_found(&found, 3.2..5.0, LimitingFactor::Limit("ttft_p99_ms".into()));
    assert_eq!((&found.steps[..searched.len()], is_labelled(&found)), (&searched[..], false));
    assert!(found.steps[searched.len()..].iter().all(|step| step.phase == StepPhase::Confirm));
}

#[test]
fn by_concurrency_finds_the_slots_and_a_ceiling_is_no_limit() {
    let recipe = SearchConfig { confirm_window: secs(60), ..SearchConfig::default_for(LoadAxis::Concurrency) };
    let users = |recipe| {
        let found = search("ttft_p95:500ms", recipe, untouched);
        (found.capacity.unwrap().concurrency, found.ending.unwrap())
    };
    assert_eq!(users(recipe), (Some(n(8)), SearchEnd::Found));
    assert_eq!(users(SearchConfig { most: 5.0, ..recipe }), (Some(n(5)), SearchEnd::Ceiling));
}

#[test]
fn sessions_that_outlast_the_windows_are_measured_on_a_full_server() {
    let sessions = Some(Sessions { turns: "4".parse().unwrap(), turn_tokens: "16".parse().unwrap() });
    let plan = Plan { sessions, think: "4m".parse().ok(), ..LoadAxis::Rate.at(1.0).over(&plan_with("ttft_p99:2s")) };
    let found = search_on(&mut Bench::new(plan, EIGHT_SLOTS), usual(), Limits::default());
    assert!(found.steps.last().unwrap().run.window.unwrap().from > secs(720));
    assert!((0.9..SATURATION / 4.0).contains(&found.capacity.unwrap().rate));
}

#[test]
fn a_pass_on_a_server_that_had_not_filled_is_tried_again() {
    let plan =
        Plan { output_tokens: "2000".parse().unwrap(), ..LoadAxis::Rate.at(1.0).over(&plan_with("ttft_p99:2s")) };
    let recipe = SearchConfig { most: 1.0, confirm_repeats: 0, ..usual() };
    let found = search_on(&mut Bench::new(plan, "step_ms=40"), recipe, Limits::default());
    assert_eq!(found.steps.iter().map(|step| step.ruling).collect::<Vec<_>>(), [StepVerdict::Cut, StepVerdict::Met]);
    assert!(found.steps[1].run.window.unwrap().from > secs(80));
}

#[test]
fn a_server_that_fails_for_good_is_lost_and_no_miss() {
    let dies: Tamper = |plan, record| {
        if plan.length == RunLength::Time(secs(300)) && record.end > secs(100) {
            record.outcome = Failure::http(503, "no upstream").into();
        }
    };
    let found = search("ttft_p99:1s", usual(), dies);
    assert_eq!(
        (found.series.stopped, found.steps.last().unwrap().ruling),
        (Some(StopReason::ServerLost), StepVerdict::ServerLost)
    );
}

#[test]
fn a_rate_limit_that_one_tireless_user_hits_is_searched_under() {
    let limited: Tamper = |plan, record| {
        if plan.shape.rate().is_none_or(|rate| rate > 0.5) && record.id % 2 == 0 {
            record.outcome = Failure::http(429, "slow down").into();
        }
    };
    assert_found(&search("ttft_p95:2s", usual(), limited), 0.3..0.51, LimitingFactor::Errors);
}

#[test]
fn capacities_are_told_apart_only_when_both_are_confirmed() {
    let of = |settings, recipe| search_on(&mut bench("ttft_p99:1s", settings), recipe, Limits::default());
    let (base, gate) =
        (of(EIGHT_SLOTS, usual()), [MetricThreshold::for_capacity(&"capacity:-30%".parse().unwrap()).unwrap()]);
    let against = |current: CapacityResult| {
        let comparison = compare(("a", &base), ("b", &current), 0.02, 0.0, &gate);
        (comparison.outcome, comparison.gate.unwrap())
    };
    let (halved, quick) = ("max_num_seqs=4,step_ms=40", SearchConfig { confirm_repeats: 0, ..usual() });
    assert_eq!(against(of(halved, usual())), (OverallVerdict::Worse, GateOutcome::Fail));
    assert_eq!(against(of(halved, quick)), (OverallVerdict::Inconclusive, GateOutcome::Inconclusive));
    assert_eq!(
        against(of("max_num_seqs=8,step_ms=40,jitter_seed=1", usual())),
        (OverallVerdict::Inconclusive, GateOutcome::Pass)
    );
}

#[test]
fn a_burst_in_the_first_seconds_is_no_backlog() {
    let batching = "step_ms=25,decode_us_per_seq=600,prefill_us_per_token=60";
    let recipe = SearchConfig { start: 9.0, most: 9.0, search_window: secs(10), confirm_repeats: 0, ..usual() };
    for seed in 0..300 {
        let plan = Plan { seed, ..LoadAxis::Rate.at(9.0).over(&plan_with("ttft_p99:20s")) };
        let found = search_on(&mut Bench::new(plan, batching), recipe, Limits::default());
        assert!(found.steps[0].load_time > secs(15), "seed {seed}: {}", found.steps[0].reason);
    }
}

#[test]
fn one_narrow_miss_is_overruled_by_a_pass_above_it() {
    let fluke: Tamper = |plan, record| {
        if plan.shape.rate() == Some(1.0) && record.succeeded() {
            record.chunk_gaps[0] = Nanos::from_millis(1050);
        }
    };
    assert_found(&search("ttft_p99:1s", usual(), fluke), 3.2..5.0, LimitingFactor::Limit("ttft_p99_ms".into()));
}

#[test]
fn one_stall_in_the_search_does_not_set_the_capacity() {
    let stall: Tamper = |plan, record| {
        if plan.shape.rate() == Some(3.0) && record.succeeded() {
            record.chunk_gaps[0] = secs(30);
        }
    };
    assert_found(
        &search("ttft_p99:5s", usual(), stall),
        0.8 * SATURATION..SATURATION,
        LimitingFactor::Limit("ttft_p99_ms".into()),
    );
}

#[test]
fn a_batch_has_a_backlog_only_at_a_rate_that_it_cannot_serve() {
    // It serves at most 27 req/s of these.
    let mix: Mix = "60:300/150,30:1500/250,10:4000/400".parse().unwrap();
    let backlogs = |rate: f64, seeds: u64| {
        let recipe = SearchConfig { start: rate, most: rate, search_window: secs(60), confirm_repeats: 0, ..usual() };
        let has_backlog = |seed: &u64| {
            let ([prompt_tokens, output_tokens], open) =
                (mix.spans(), LoadAxis::Rate.at(rate).over(&plan_with("tpot_p99:5s")));
            let plan = Plan { seed: *seed, mix: Some(mix.clone()), prompt_tokens, output_tokens, ..open };
            let guards = Limits { max_time: Some(secs(120)), ..Limits::default() };
            search_on(&mut Bench::new(plan, "step_ms=4.7"), recipe, guards).steps[0].binding
                == Some(LimitingFactor::Backlog)
        };
        (0..seeds).filter(has_backlog).count()
    };
    assert_eq!((backlogs(21.0, 30), backlogs(35.0, 5)), (0, 5));
}

fn fail_one_in(every: u64, record: &mut RequestRecord, failure: Failure) {
    if tailmark_core::random::mix(record.due.0, record.id).is_multiple_of(every) {
        record.outcome = failure.into();
    }
}

#[test]
fn errors_that_load_does_not_cause_end_the_search() {
    let cases: [(Tamper, usize); 7] = [
        (|_, record| fail_one_in(1, record, Failure::http(400, "the cause")), 2),
        (|_, record| fail_one_in(5, record, Failure::http(400, "the cause")), 4),
        (|_, record| fail_one_in(30, record, Failure::http(400, "the cause")), 8),
        (|_, record| fail_one_in(10, record, Failure::http(500, "the cause")), 4),
        (|_, record| fail_one_in(10, record, Failure::new(ErrorKind::Empty, "the cause")), 4),
        (|_, record| fail_one_in(8, record, Failure::http(503, "the cause")), 12),
        (|_, record| fail_one_in(1, record, Failure::http(429, "the cause")), 10),
    ];
    for (case, (tamper, max_steps)) in cases.into_iter().enumerate() {
        let found = search("ttft_p99:2s", usual(), tamper);
        let steps: Vec<_> = found.steps.iter().map(|step| (step.level(), &step.reason)).collect();
        assert_eq!((found.ending, &found.capacity), (Some(SearchEnd::Errors), &None), "{case}: {steps:#?}");
        assert!(steps.len() <= max_steps && steps.last().unwrap().1.contains("the cause"), "{case}: {steps:#?}");
    }
    let by_users = search("ttft_p99:2s", SearchConfig::default_for(LoadAxis::Concurrency), cases[1].0);
    assert!(by_users.ending == Some(SearchEnd::Errors) && by_users.steps.len() <= 4);
    // A median would hide them, but a fifth is past the limit on errors.
    assert_eq!(search("ttft_p50:2s", usual(), cases[1].0).ending, Some(SearchEnd::Errors));
}

#[test]
fn errors_of_any_kind_that_come_with_load_are_misses() {
    fn under_load(plan: &Plan, record: &mut RequestRecord, failure: Failure) {
        if is_above(plan, 2.0) {
            fail_one_in(10, record, failure);
        }
    }
    let cases: [Tamper; 3] = [
        |plan, record| under_load(plan, record, Failure::http(400, "no room in the context")),
        |plan, record| under_load(plan, record, Failure::http(503, "busy")),
        |plan, record| under_load(plan, record, Failure::timeout(secs(5))),
    ];
    for tamper in cases {
        assert_found(&search("ttft_p99:5s", usual(), tamper), 1.6..2.01, LimitingFactor::Errors);
    }
}

#[test]
fn errors_that_the_slo_allows_do_not_end_the_search() {
    let found = search("ttft_p95:1s", usual(), |_, record| fail_one_in(100, record, Failure::http(400, "too long")));
    assert_found(&found, 3.8..5.5, LimitingFactor::Limit("ttft_p95_ms".into()));
}

#[test]
fn an_estimate_has_an_interval_and_one_long_window_confirms_a_rate_under_it() {
    let found = search("ttft_p99:1s,tpot_p99:60ms", estimating(), untouched);
    assert_found(&found, 3.85..4.3, LimitingFactor::Limit("ttft_p99_ms".into()));
    let (capacity, last) = (found.capacity.as_ref().unwrap(), found.steps.last().unwrap());
    let [low, estimate, high] = [capacity.low, capacity.estimate, capacity.high].map(Option::unwrap);
    assert!(low < estimate && capacity.rate < estimate && estimate < high && high < 1.09 * low, "{capacity:?}");
    assert!(last.passed && last.rate >= capacity.rate && last.run.window.unwrap().span() == secs(600));
    assert!((capacity.goodput_tok_s.unwrap() / (32.0 * capacity.rate) - 1.0).abs() < 0.02);

    let sharper = search("ttft_p99:1s", SearchConfig { precision: Some(0.025), ..estimating() }, untouched);
    let Capacity { low: Some(low), high: Some(high), .. } = sharper.capacity.clone().unwrap() else { panic!() };
    assert!(high < 1.052 * low && sharper.load_time() > found.load_time(), "{low} to {high}");
}

#[test]
fn every_kind_of_limit_is_estimated() {
    // Each range reaches from 8% under to 1% over the rate at which a run of 100,000 requests just holds the limit.
    for (slo, truth) in [("ttft_mean:300ms", 4.9), ("e2e_p50:1500ms", 5.2)] {
        let capacity = search(slo, estimating(), untouched).capacity.unwrap();
        assert!((0.92 * truth..1.01 * truth).contains(&capacity.rate), "{slo}: {capacity:?}");
    }
    let backlog = search("tpot_p99:1s", estimating(), untouched);
    assert_found(&backlog, 0.92 * SATURATION..SATURATION, LimitingFactor::Backlog);
}

#[test]
fn trouble_that_only_a_long_window_shows_overrules_the_estimate() {
    let late_trouble: Tamper = |plan, record| {
        if is_above(plan, 3.0) && record.due > secs(200) && record.succeeded() {
            record.chunk_gaps[0] = secs(18);
        }
    };
    let found = search("ttft_p99:2s", SearchConfig { max_stretch: None, ..estimating() }, late_trouble);
    assert_found(&found, 2.5..3.01, LimitingFactor::Limit("ttft_p99_ms".into()));
    let capacity = found.capacity.unwrap();
    assert!(capacity.low < Some(3.0) && (3.0..3.6).contains(&capacity.high.unwrap()), "{capacity:?}");
}

#[test]
fn an_estimate_survives_a_stall_and_finds_a_wall_of_errors() {
    let stall: Tamper = |plan, record| {
        if plan.shape.rate() == Some(3.0) && record.succeeded() {
            record.chunk_gaps[0] = secs(30);
        }
    };
    let ttft = LimitingFactor::Limit("ttft_p99_ms".into());
    assert_found(&search("ttft_p99:5s", estimating(), stall), 0.88 * SATURATION..SATURATION, ttft);
    let shed: Tamper = |plan, record| {
        if is_above(plan, 3.0) && record.id % 20 == 0 {
            record.outcome = Failure::http(429, "slow down").into();
        }
    };
    assert_found(&search("ttft_p99:5s", estimating(), shed), 2.6..3.01, LimitingFactor::Errors);
}

#[test]
fn a_stored_search_goes_on_to_the_same_end() {
    let (whole, mut bench) = (search("ttft_p99:1s", estimating(), untouched), bench("ttft_p99:1s", EIGHT_SLOTS));
    let quick = search_on(&mut bench, SearchConfig { confirm_repeats: 0, ..estimating() }, Limits::default());
    assert!(quick.capacity.as_ref().is_some_and(|it| !it.confirmed && it.estimate.is_some()));
    let stored: CapacityResult = serde_json::from_str(&serde_json::to_string(&quick).unwrap()).unwrap();
    let mut resumed = CapacityResult { recipe: estimating(), ..stored };
    bench.drive(Limits::default(), |rig| rig.search(&mut resumed));
    let ending = |it: CapacityResult| it.capacity.map(|capacity| (capacity.rate, capacity.estimate, it.steps.len()));
    assert_eq!(ending(resumed), ending(whole));
}
