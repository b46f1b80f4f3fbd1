//! A client's machine that runs short, or whose clock is set.

use tailmark_mock::Fault;

use super::*;

/// Keeps the connections of the load, and so whatever the client spends on each.
fn hoarding() -> Mock {
    Mock::start(|request, out| Fault::StallMidway.inject(request, out))
}

/// Of 150 requests to a [`hoarding`] server, those past what the machine allows fail at once, and spoil the run.
#[track_caller]
fn assert_runs_short(prelude: &str, words: &str) {
    let (mut mock, desk) = (hoarding(), Desk::new());
    let child = desk.command_after(prelude, &once(&mock.url(), "--rate 500 --requests 150")).spawn().unwrap();
    wait_until(|| desk.records().len() + mock.load().len() >= 150);
    mock.crash();
    let ran = ending(child);
    let records = desk.accounted(&mock, 0);
    let unsent = records.iter().filter(|record| kind(record) == Some(ErrorKind::Client)).count();
    assert!(records.len() == 150 && unsent >= 50 && unsent + mock.load().len() >= 150, "{unsent} were not sent");
    ran.assert_refused(4, &format!("{unsent} requests could not be sent: this machine is out of {words}"));
    assert!(desk.warns("client_resources"));
}

#[test]
fn descriptors_that_run_out_during_a_run_make_it_invalid() {
    assert_runs_short("ulimit -n 100", "open files; raise `ulimit -Hn`");
}

#[test]
fn connections_that_a_server_is_about_to_close_cost_no_request_its_descriptor() {
    let mock = Mock::start(|request, out| {
        out.reply(request, 5);
        out.sleep(30).close();
    });
    let desk = Desk::new();
    let flags = "--concurrency 120 --io-threads 1 --requests 720 --prompt-tokens 20";
    desk.assert_sound(&desk.endure("ulimit -n 190", &once(&mock.url(), flags)), 720);
    assert_eq!((desk.accounted(&mock, 0).len(), mock.load().len()), (720, 720));
}

#[test]
fn the_descriptors_of_threads_are_counted_before_the_start() {
    let (mock, desk) = (healthy(), Desk::new());
    desk.endure("ulimit -n 80", &once(&mock.url(), "--io-threads 24")).assert_refused(2, "raise `ulimit -Hn`");
    assert!(mock.requests().is_empty());
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs namespaces of its own"]
fn ports_that_run_out_during_a_run_make_it_invalid() {
    isolated("echo 40000 40099 > /proc/sys/net/ipv4/ip_local_port_range", |_| {
        assert_runs_short("", "local ports; widen net.ipv4.ip_local_port_range");
    });
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs namespaces of its own"]
fn a_dial_that_reaches_itself_counts_as_refused_and_leaves_the_port_free() {
    isolated("echo 40000 40000 > /proc/sys/net/ipv4/ip_local_port_range", |_| {
        let ran = Desk::new().endure("", &once("http://127.0.0.1:40000", "--portable-clock"));
        ran.assert_refused(4, "can't connect to 127.0.0.1:40000: connection refused");
        std::net::TcpListener::bind("127.0.0.1:40000").unwrap();
    });
}

#[test]
#[cfg(target_os = "linux")]
fn steps_of_the_wall_clock_move_no_token() {
    const GAP_MS: u64 = 5;
    let (mock, desk) = (Mock::start(|request, out| out.reply(request, GAP_MS)), Desk::new());
    let (prelude, began) = (desk.preloading(include_str!("clock_steps.c")), Instant::now());
    let child = desk.command_after(&prelude, &once(&mock.url(), "--requests 320 --output-tokens 8")).spawn().unwrap();
    // Replies that wait to be read have their stamps from before a step.
    for sent in [40, 90, 140, 190, 240] {
        wait_until(|| mock.load().len() >= sent);
        signal(&child, nix::sys::signal::Signal::SIGSTOP);
        thread::sleep(Duration::from_millis(200));
        signal(&child, nix::sys::signal::Signal::SIGCONT);
    }
    let (ran, lasted) = (ending(child), began.elapsed().into());
    desk.assert_sound(&ran, 320);
    let started_at: jiff::Timestamp = desk.result()["started_at"].as_str().unwrap().parse().unwrap();
    assert!(started_at > jiff::Timestamp::now(), "the clock was not set");
    for record in desk.accounted(&mock, 0) {
        // No token can come before the server has slept for it.
        let is_in_time = |(at, tokens): (tailmark_core::Nanos, u64)| {
            (at - record.start).millis() >= (tokens * GAP_MS) as f64 - 1.0 && at <= record.end
        };
        assert!(record.chunk_times().zip(1..).all(is_in_time) && record.end <= lasted, "{record:?}");
    }
}
