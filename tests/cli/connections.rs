use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Barrier};

use super::*;

/// Answers only when `count` requests are in flight at once.
fn needing_at_once(count: usize) -> Mock {
    let barrier = Barrier::new(count);
    Mock::start(move |request, out| {
        barrier.wait();
        out.reply(request, 0);
    })
}

#[test]
fn no_shape_has_a_hidden_cap_and_a_low_soft_limit_is_raised() {
    for shape in ["--concurrency 300", "--rate 2000", "--gated 300 --io-threads 3", "--concurrency 300 --io-threads 2"]
    {
        let (mock, desk) = (needing_at_once(300), Desk::new());
        let args = once(&mock.url(), &format!("{shape} --requests 300 --timeout 60s"));
        desk.assert_sound(&desk.command_after("ulimit -Sn 128", &args).output().unwrap().into(), 300);
    }
}

#[test]
fn a_hard_limit_on_descriptors_is_refused_before_the_start() {
    let (mock, desk) = (healthy(), Desk::new());
    let ran: Ran =
        desk.command_after("ulimit -n 128", &once(&mock.url(), "--concurrency 2000")).output().unwrap().into();
    ran.assert_refused(2, "ulimit");
    assert!(mock.requests().is_empty());
}

#[test]
fn a_cap_is_kept_on_any_number_of_threads() {
    for shape in ["--concurrency 3", "--concurrency 3 --rate 500", "--gated 3"] {
        let (now, most) = (AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
        let seen = most.clone();
        let mock = Mock::start(move |request, out| {
            seen.fetch_max(now.fetch_add(1, SeqCst) + 1, SeqCst);
            out.begin_stream().tokens(4, 2);
            now.fetch_sub(1, SeqCst);
            out.finish(request, 4);
        });
        let desk = Desk::new();
        desk.assert_sound(&desk.once(&mock.url(), &format!("{shape} --requests 40 --io-threads 4")), 40);
        assert!(most.load(SeqCst) <= 3 && mock.load().len() == 40, "{shape}");
    }
}

#[test]
fn connections_are_reused() {
    let (mock, desk) = (healthy(), Desk::new());
    desk.assert_sound(&desk.once(&mock.url(), "--concurrency 2 --requests 100"), 100);
    assert!(mock.connections() < 20, "{}", mock.connections());
}

#[test]
fn a_server_that_closes_after_every_stream_shows_no_errors() {
    for (shape, linger_millis) in [("--concurrency 4", 0), ("--concurrency 4", 5), ("--rate 200", 0), ("--gated 4", 1)]
    {
        let mock = Mock::start(move |request, out| {
            out.reply(request, 1);
            out.sleep(linger_millis).close();
        });
        let desk = Desk::new();
        desk.assert_sound(&desk.once(&mock.url(), &format!("{shape} --requests 60")), 60);
        assert_eq!(mock.load().len(), 60, "none was served twice");
    }
}

#[test]
fn a_request_is_sent_again_only_once_and_only_from_a_reused_connection() {
    let served = AtomicUsize::new(0);
    let mock = Mock::start(
        move |request, out| if served.fetch_add(1, SeqCst) == 0 { out.reply(request, 0) } else { out.close() },
    );
    let desk = Desk::new();
    desk.once(&mock.url(), "--concurrency 1 --requests 3");
    let outcomes: Vec<_> = desk.records().iter().map(|record| (record.succeeded(), record.resent)).collect();
    assert_eq!(outcomes, [(true, false), (false, true), (false, false)]);
    assert_eq!((mock.load().len(), desk.metric("resent")), (4, 1.0));
}

#[test]
fn a_prompt_larger_than_the_sockets_buffer_arrives_whole() {
    let (mock, desk) = (healthy(), Desk::new());
    desk.assert_sound(&desk.once(&mock.url(), "--requests 2 --concurrency 1 --prompt-tokens 2000000"), 2);
    assert_eq!(desk.metric("prompt_tokens"), 4e6);
}

#[test]
fn a_server_that_dies_ends_the_measurement_as_invalid() {
    let (mock, desk) = (Mock::start(|request, out| out.reply(request, 5)), Desk::new());
    let child = desk.command(&once(&mock.url(), "--duration 10m")).spawn().unwrap();
    wait_until(|| mock.load().len() > 20);
    drop(mock);
    Ran::from(child.wait_with_output().unwrap()).assert_refused(4, "stopped accepting connections");
    assert_eq!(desk.result()["stopped"], "server_lost");
}

#[test]
fn a_spare_connection_that_hangs_in_its_handshake_holds_up_no_request() {
    let mock = Mock::with_tls(&tailmark_mock::Identity::issued_for("127.0.0.1"));
    // The list of models and two checks come first.
    let proxy = crate::tls_and_proxy::tunnel(&mock, |connection| connection == 3);
    let desk = Desk::new();
    let flags = format!("--insecure --proxy {proxy} --concurrency 1 --requests 4 --timeout 5s");
    desk.assert_sound(&desk.once("https://llm.invalid", &flags), 4);
}
