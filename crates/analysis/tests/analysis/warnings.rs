use tailmark_core::{Arrivals, CacheMode, ClientLoad, LoadModel};

use super::*;

fn changed(count: u64, change: impl Fn(RequestRecord) -> RequestRecord) -> Run {
    analyse(replies(count).into_iter().map(change))
}

#[test]
fn a_sound_run_has_no_warnings() {
    assert_eq!(analyse(replies(300)).warnings, []);
}

#[test]
fn a_percentile_with_too_few_requests_is_named() {
    let run = analyse(replies(71));
    let [warning] = &run.warnings[..] else { panic!("{:?}", run.warnings) };
    assert!(warning.message.contains("needs at least 299 for p99"));
    assert_eq!(warning.metrics, ["ttft_p99_ms", "tpot_p99_ms", "worst_gap_p99_ms", "e2e_p99_ms"]);
}

#[test]
fn lag_warns_past_a_millisecond_and_invalidates_past_its_share() {
    let late = |count, late, millis| {
        changed(count, |it| RequestRecord { read_lag: ms(if it.id < late { millis } else { 0 }), ..it })
    };
    assert!(late(100, 5, 2).valid && has(&late(100, 5, 2), WarningCode::ClientLag));
    assert!(late(100, 2, 21).valid, "fewer than three");
    assert!(late(300, 3, 21).valid, "not over 1%");
    assert!(!late(100, 3, 21).valid);
    assert!(!changed(10, |it| RequestRecord { start: it.start + ms(21), ..it }).valid, "late sends");
}

#[test]
fn a_saturated_thread_or_a_lack_of_descriptors_is_not_blamed_on_the_server() {
    let client = Some(ClientLoad { io_threads: 1, busiest_thread_cpu: 0.95, ..ClientLoad::default() });
    assert!(!analyse_with(&counted_plan(), RunEnd { client, ..RunEnd::default() }, replies(20)).valid);
    let run = changed(20, |it| if it.id == 3 { failed(it, ErrorKind::Client) } else { it });
    assert!(!run.valid && has(&run, WarningCode::ClientResources));
}

#[test]
fn only_refusals_that_last_to_the_end_mean_a_lost_server() {
    let refused = |ids: std::ops::Range<u64>| {
        changed(20, |it| if ids.contains(&it.id) { failed(it, ErrorKind::Connect) } else { it })
    };
    assert!(refused(5..15).valid);
    assert!(!refused(15..20).valid);
    let says = |ids, words| refused(ids).warnings.iter().any(|warning| warning.message.contains(words));
    assert!(says(5..15, "connections failed from 500 ms to 1.4 s into the run") && !says(15..20, "restarted"));
}

#[test]
fn lengths_that_differ_from_the_plan_warn() {
    let short = changed(5, |it| RequestRecord { asked_output_tokens: 512, output_tokens: Some(43), ..it });
    assert!(has(&short, WarningCode::ShortOutput));
    assert_metrics(&short, &[("asked_output_tokens", 2560.0), ("output_tokens", 215.0)]);
    assert!(has(&changed(5, |it| RequestRecord { asked_output_tokens: 5, ..it }), WarningCode::LongOutput));
    assert!(has(&changed(5, |it| RequestRecord { prompt_tokens: Some(101), ..it }), WarningCode::PromptLength));
}

#[test]
fn cache_hits_warn_beyond_the_template_unless_they_are_planned() {
    let cached = |tokens| replies(5).into_iter().map(move |it| RequestRecord { cached_tokens: Some(tokens), ..it });
    assert!(!has(&analyse(cached(20)), WarningCode::CacheHits));
    assert!(has(&analyse(cached(96)), WarningCode::CacheHits));
    let warm = Plan { cache: CacheMode::Warm, ..counted_plan() };
    assert!(!has(&analyse_with(&warm, RunEnd::default(), cached(96)), WarningCode::CacheHits));
}

#[test]
fn a_rate_that_was_not_reached_warns() {
    let shape = LoadModel::Open { rate: "10".parse().unwrap(), arrivals: Arrivals::Constant, cap: 1.try_into().ok() };
    let held = replies(8).into_iter().map(|it| RequestRecord { cap_wait: ms(400 * it.id), ..it });
    let run = analyse_with(&Plan { shape, ..counted_plan() }, RunEnd::default(), held);
    assert!(has(&run, WarningCode::RateShortfall));
    assert_metrics(&run, &[("sent_per_s", 2.0), ("cap_wait_mean_ms", 1400.0)]);
}

#[test]
fn a_window_that_cuts_through_a_burst_of_replies_warns_of_its_completions() {
    let bursts = || (0..32).map(|id| reply(id, id / 8 * 280));
    let ending = |millis| {
        let window = Some(tailmark_core::Window { from: ms(0), to: ms(millis) });
        analyse_with(&Plan::default(), RunEnd { window, ..RunEnd::default() }, bursts())
    };
    assert!(has(&ending(1110), WarningCode::CoarseWindow));
    assert!(!has(&ending(1120), WarningCode::CoarseWindow));
}

#[test]
fn the_worst_run_speaks_for_a_warning_that_several_have() {
    let fail = |count| move |it: RequestRecord| if it.id < count { failed(it, ErrorKind::Timeout) } else { it };
    let runs = [1, 9, 3].map(|count| analyse(replies(10).into_iter().map(fail(count))));
    let kinds = tailmark_analysis::result::worst_warnings((1..).zip(&runs));
    let (warning, numbers) = kinds.iter().find(|(warning, _)| warning.code == WarningCode::Errors).unwrap();
    assert!(warning.message.starts_with("9 of 10") && *numbers == [2, 1, 3], "{numbers:?} {}", warning.message);
}

#[test]
fn the_worst_run_is_found_in_a_result_that_stores_no_magnitudes() {
    let stored = |count: &str| {
        let warning =
            serde_json::json!({"code": "not_streamed", "message": format!("{count} of 2,000 replies came whole")});
        serde_json::from_value::<Run>(serde_json::json!({"warnings": [warning]})).unwrap()
    };
    let runs = ["15", "1,200", "25"].map(stored);
    assert_eq!(tailmark_analysis::result::worst_warnings((1..).zip(&runs))[0].1, [2, 1, 3]);
}
