//! Faults that befall single requests.

use tailmark_core::ErrorKind::{Disconnected, Protocol, RateLimited, ServerError, Timeout};
use tailmark_core::random::mix;
use tailmark_mock::Fault::{self, *};
use tailmark_mock::{Gateway, Identity, Request};

use super::*;

const PROMPT: [Fault; 14] = [
    ResetEarly,
    ResetMidway,
    HalfCloseEarly,
    HalfCloseMidway,
    CutInHead,
    CutInBody,
    Stale,
    Drip,
    TooManyRequests,
    Unavailable,
    GarbageHead,
    GarbageChunk,
    GarbageEvent,
    GarbageTail,
];
const ENDLESS: [Fault; 3] = [StallEarly, StallMidway, EndlessDrip];

/// The kind of error, and words of its message. `None` where the request succeeds all the same.
fn cause(fault: Fault) -> Option<(ErrorKind, &'static str)> {
    Some(match fault {
        Stale | Drip | GarbageTail => return None,
        ResetEarly => (Disconnected, "closed before any reply: connection reset"),
        ResetMidway => (Disconnected, "closed before the reply's end: connection reset"),
        HalfCloseEarly => (Disconnected, "closed before any reply"),
        HalfCloseMidway | CutInHead | CutInBody => (Disconnected, "closed before the reply's end"),
        StallEarly | StallMidway | EndlessDrip => (Timeout, "did not end within"),
        TooManyRequests => (RateLimited, "HTTP 429: too many requests"),
        Unavailable => (ServerError, "HTTP 503: no healthy upstream"),
        GarbageHead => (Protocol, "not HTTP/1.1"),
        GarbageChunk | GarbageOnTheWire => (Protocol, "chunked encoding is broken"),
        GarbageEvent => (Protocol, "not the API's JSON"),
    })
}

fn id_of(request: &Request) -> u64 {
    request.tag_and_id().unwrap().1.trim_start_matches('w').parse().unwrap()
}

/// Each request meets the fault of its id, also when it is sent again.
fn faulty(identity: Option<&Identity>, fault_of: impl Fn(u64) -> Option<Fault> + Send + Sync + 'static) -> Mock {
    Mock::start_as(identity, move |request, out| match fault_of(id_of(request)) {
        Some(fault) => fault.inject(request, out),
        None => out.reply(request, 0),
    })
}

/// Half of the requests meet one of the `faults`.
fn drawn(seed: u64, faults: &[Fault], id: u64) -> Option<Fault> {
    faults.get(mix(seed, id) as usize % (2 * faults.len())).copied()
}

/// Each of `count` requests reached the server, and ended as its fault has it.
#[track_caller]
fn assert_fates(desk: &Desk, mock: &Mock, count: usize, fault_of: impl Fn(u64) -> Option<Fault>) -> Vec<RequestRecord> {
    let records = desk.accounted(mock, 0);
    assert_eq!(records.len(), count);
    assert_eq!(mock.load().len(), count + records.iter().filter(|record| record.resent).count());
    for record in &records {
        let is_right = match (fault_of(record.id).and_then(cause), record.failure()) {
            (Some((kind, words)), Some(failure)) => failure.kind == kind && failure.to_string().contains(words),
            (expected, _) => expected.is_none() && record.succeeded() && record.chunk_gaps.len() == 4,
        };
        assert!(is_right, "{:?} gave {record:?}", fault_of(record.id));
    }
    records
}

#[test]
fn each_fault_costs_only_its_own_request_and_is_named_with_a_remedy() {
    for fault in PROMPT {
        let fault_of = move |id| (id % 3 == 1).then_some(fault);
        let (mock, desk) = (faulty(None, fault_of), Desk::new());
        let ran = desk.endure("", &once(&mock.url(), "--requests 9 --concurrency 1"));
        desk.assert_counts(&ran);
        let records = assert_fates(&desk, &mock, 9, fault_of);
        match cause(fault) {
            Some((kind, words)) => ran.assert_says(&["3 of 9 requests failed", words, kind.advice().unwrap()]),
            None => ran.assert_says(&["errors: none in 9 requests"]),
        }
        assert_eq!(
            records.iter().any(|it| it.resent),
            matches!(fault, ResetEarly | HalfCloseEarly | Stale),
            "{fault:?}"
        );
    }
}

#[test]
fn seeded_mixes_of_faults_are_accounted_for_under_every_shape() {
    let shapes = [
        "--concurrency 8",
        "--concurrency 12 --io-threads 3",
        "--rate 400",
        "--rate 900 --concurrency 6",
        "--gated 16",
    ];
    let identity = Identity::issued_for("127.0.0.1");
    for (seed, identity) in [None, Some(&identity)].into_iter().flat_map(|it| [it; 5]).enumerate() {
        let fault_of = move |id| drawn(seed as u64, &PROMPT, id);
        let (mock, desk) = (faulty(identity, fault_of), Desk::new());
        let flags = format!("{} --insecure --requests 120", shapes[seed % shapes.len()]);
        let ran = desk.endure("", &once(&mock.url(), &flags));
        desk.assert_counts(&ran);
        assert_fates(&desk, &mock, 120, fault_of);
        ran.assert_says(&["disconnected", "protocol", "of 120 requests failed"]);
    }
}

#[test]
fn a_mix_behind_a_gateway_that_speaks_http2_is_accounted_for() {
    const PASSED_ON: [Fault; 7] =
        [ResetEarly, ResetMidway, HalfCloseMidway, CutInBody, Drip, TooManyRequests, GarbageEvent];
    let (mock, desk) = (faulty(None, |id| drawn(1, &PASSED_ON, id)), Desk::new());
    let gateway = Gateway::before(&mock, Some(&Identity::issued_for("127.0.0.1")), 5);
    let ran = desk.endure("", &once(&gateway.url(), "--http2 --insecure --requests 120"));
    desk.assert_counts(&ran);
    let records = desk.accounted(&mock, 0);
    assert_eq!((records.len(), mock.load().len()), (120, 120));
    for record in records {
        assert_eq!(kind(&record), drawn(1, &PASSED_ON, record.id).and_then(cause).map(|it| it.0), "{record:?}");
    }
    ran.assert_says(&["the server reset the stream"]);
}

#[test]
fn stalls_and_endless_drips_end_at_the_timeout_and_hold_up_no_other_request() {
    side_by_side([None, Some(Identity::issued_for("127.0.0.1"))], |identity| {
        let fault_of = |id| drawn(2, &ENDLESS, id);
        let (mock, desk) = (faulty(identity.as_ref(), fault_of), Desk::new());
        let ran = desk.endure("", &once(&mock.url(), "--insecure --rate 100 --requests 40 --timeout 3s"));
        desk.assert_counts(&ran);
        let records = assert_fates(&desk, &mock, 40, fault_of);
        assert!(records.iter().all(|record| record.succeeded() || (record.end - record.start).secs() == 3.0));
        ran.assert_says(&["did not end within 3 s", "raise --timeout"]);
    });
}

#[test]
fn an_interrupt_ends_a_stall_and_its_requests_stay_as_unfinished() {
    let (mock, desk) = (faulty(None, |id| (id >= 10).then_some(ENDLESS[id as usize % 3])), Desk::new());
    let child = desk.command(&once(&mock.url(), "--concurrency 4 --requests 100")).spawn().unwrap();
    wait_until(|| mock.load().len() == 14);
    signal(&child, nix::sys::signal::Signal::SIGINT);
    ending(child).assert_refused(130, "4 unfinished requests");
    assert_eq!(desk.accounted(&mock, 0).len(), 14);
}

#[test]
fn garbage_in_a_tls_stream_is_not_taken_for_a_server_without_tls() {
    let mock = faulty(Some(&Identity::issued_for("127.0.0.1")), |id| (id == 2).then_some(GarbageOnTheWire));
    let desk = Desk::new();
    let ran = desk.endure("", &once(&mock.url(), "--insecure --concurrency 1 --requests 5"));
    desk.assert_counts(&ran);
    assert!(desk.accounted(&mock, 0).iter().map(RequestRecord::succeeded).eq([true, true, false, true, true]));
    assert!(ran.err.contains("TLS failed") && !ran.err.contains("use http://"), "{}", ran.err);
}

#[test]
fn a_flood_of_refusals_is_counted_whole_and_never_retried() {
    for fault in [TooManyRequests, Unavailable] {
        let fault_of = move |id| (20..980).contains(&id).then_some(fault);
        let (mock, desk) = (faulty(None, fault_of), Desk::new());
        let ran = desk.endure("", &once(&mock.url(), "--concurrency 40 --requests 1000 --prompt-tokens 20"));
        desk.assert_counts(&ran);
        assert!(!assert_fates(&desk, &mock, 1000, fault_of).iter().any(|record| record.resent));
        ran.assert_says(&["960 of 1,000 requests failed", cause(fault).unwrap().1]);
    }
}

#[test]
fn a_limit_on_errors_ends_a_flood() {
    let (mock, desk) = (faulty(None, |id| (id >= 20).then_some(TooManyRequests)), Desk::new());
    let ran = desk.endure("", &once(&mock.url(), "--duration 10m --prompt-tokens 20 --max-error-rate 20%"));
    ran.assert_refused(4, "--max-error-rate was exceeded");
    ran.assert_says(&["HTTP 429"]);
    let mut ended = desk.accounted(&mock, 0).into_iter().filter(|record| record.outcome != Outcome::Unfinished);
    assert!(ended.all(|record| kind(&record) == (record.id >= 20).then_some(RateLimited)));
}

#[test]
fn a_fault_of_the_warm_up_alone_is_named_too() {
    let mock = Mock::start(|request, out| match request.tag_and_id() {
        Some((_, "w1")) => Unavailable.inject(request, out),
        _ => out.reply(request, 0),
    });
    let desk = Desk::new();
    let ran = desk.endure("", &once(&mock.url(), "--requests 4").replace("--warmup 0", "--warmup 3"));
    desk.assert_counts(&ran);
    assert_eq!((desk.accounted(&mock, 0).len(), desk.metric("errors")), (7, 0.0));
    ran.assert_says(&["1 request of the warm-up or the drain failed", "HTTP 503: no healthy upstream"]);
}

#[test]
fn a_fault_of_the_checks_is_named_and_no_load_follows() {
    let fatal = PROMPT.into_iter().chain(ENDLESS).filter_map(|fault| Some((fault, cause(fault)?)));
    side_by_side(fatal, |(fault, (kind, words))| {
        let mock = Mock::raw(move |request, out| match request.method.as_str() {
            "POST" => fault.inject(request, out),
            _ => tailmark_mock::healthy(request, out),
        });
        let (desk, flags) = (Desk::new(), if kind == Timeout { "--timeout 1s" } else { "" });
        desk.endure("", &once(&mock.url(), flags)).assert_refused(if kind == Protocol { 2 } else { 4 }, words);
        assert!(mock.load().is_empty() && !desk.path("r.json").exists());
    });
}
