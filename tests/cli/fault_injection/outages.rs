//! A server that goes away, and may come back.

use tailmark_mock::{ConnectFault, Identity};

use super::*;

#[test]
fn a_restart_costs_the_requests_of_its_outage_and_is_told_with_its_times() {
    let cases = [("--concurrency 4", None), ("--rate 40", Some(Identity::issued_for("127.0.0.1")))];
    side_by_side(cases, |(shape, identity)| {
        let (mut mock, desk) = (Mock::start_as(identity.as_ref(), |request, out| out.reply(request, 10)), Desk::new());
        let child = desk.command(&once(&mock.url(), &format!("{shape} --insecure --duration 10m"))).spawn().unwrap();
        wait_until(|| desk.records().len() >= 8);
        mock.crash();
        wait_until(|| desk.records().iter().any(|record| kind(record) == Some(ErrorKind::Connect)));
        mock.listen();
        wait_until(|| desk.records().iter().rev().take_while(|record| record.succeeded()).count() >= 20);
        signal(&child, nix::sys::signal::Signal::SIGINT);
        ending(child).assert_refused(130, "into the run, so the server may have restarted");
        let is_of_outage = |kind| matches!(kind, ErrorKind::Connect | ErrorKind::Disconnected);
        assert!(desk.accounted(&mock, 0).iter().filter_map(kind).all(is_of_outage) && !desk.warns("server_lost"));
    });
}

#[test]
fn a_server_that_dies_behind_a_forwarded_port_ends_the_measurement() {
    side_by_side([None, Some(Identity::issued_for("127.0.0.1"))], |identity| {
        let mock = Mock::start_as(identity.as_ref(), tailmark_mock::healthy).shutting_after(5, ConnectFault::Slam);
        let desk = Desk::new();
        let ran = desk.endure("", &once(&mock.url(), "--insecure --rate 20 --duration 10m"));
        ran.assert_refused(4, "the server stopped accepting connections");
        assert!(!ran.err.contains("speak TLS"), "{}", ran.err);
        assert_eq!(desk.accounted(&mock, 0).iter().filter(|record| record.succeeded()).count(), mock.load().len());
    });
}

#[test]
fn a_handshake_that_drips_does_not_put_off_the_run() {
    let (mock, desk) =
        (Mock::with_tls(&Identity::issued_for("127.0.0.1")).shutting_after(1, ConnectFault::Drip), Desk::new());
    let args = once(&mock.url(), "--insecure --requests 1 --timeout 2s").replace("--repeat 1", "--repeat 2");
    desk.endure("", &args).assert_refused(4, "no connection within 2 s");
    assert!(desk.accounted(&mock, 0).iter().map(kind).eq([None]));
    assert!(desk.accounted(&mock, 1).iter().map(kind).eq([Some(ErrorKind::Connect)]));
}
