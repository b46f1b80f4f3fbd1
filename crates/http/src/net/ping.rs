//! How far away a server is, and what its clock says.

use std::net::SocketAddr;
use std::time::{Duration, Instant, SystemTime};

use tailmark_core::{ClockOffset, ErrorKind, Failure, Nanos};

use super::{ConnectionConfig, Connector};
use crate::decode::HEAD_LIMIT;

const TIMEOUT: Nanos = Nanos::from_secs(3);
const MAX_HEADERS: usize = 256;
const TICK_POLL: Duration = Duration::from_millis(10);

/// One request for the list of models, on a new connection. Any answer serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ping {
    /// From the request's write to the first byte of its answer.
    pub round_trip: Nanos,
    /// With the connection's opening, and to the end of the answer's head.
    pub whole: Nanos,
    /// On this machine's clock.
    pub ended: SystemTime,
    /// The answer's `Date` header.
    pub date: Option<SystemTime>,
}

pub struct Pings {
    /// Of the proxy, where there is one.
    pub address: Option<SocketAddr>,
    /// At least one.
    pub answers: Vec<Ping>,
}

impl Pings {
    /// Sends `count`, one after the other; fewer to a slow server, and none after a failure.
    pub fn send(config: ConnectionConfig, count: usize) -> Result<Self, Failure> {
        let connector = Connector::new(config).map_err(|error| Failure::new(ErrorKind::Client, error.0))?;
        let began = Instant::now();
        let tidy = |failure: Failure| Failure { message: connector.tidy(&failure.message), ..failure };
        let first = connector.ping(TIMEOUT).map_err(tidy)?;
        let more =
            (1..count).take_while(|_| began.elapsed() < TIMEOUT.into()).map_while(|_| connector.ping(TIMEOUT).ok());
        let answers = [first].into_iter().chain(more).collect();
        Ok(Self { address: connector.address.get().copied(), answers })
    }
}

/// How far this machine's clock is ahead of the server's, whose `Date` is watched until it ticks. `None` for a server
/// without one, or where that takes over `timeout`.
pub fn lead_over_server(config: ConnectionConfig, timeout: Nanos) -> Option<ClockOffset> {
    let (connector, began) = (Connector::new(config).ok()?, Instant::now());
    let ping = || connector.ping(timeout - began.elapsed().into()).ok().and_then(|ping| Some((ping, ping.date?)));
    let secs = |time: SystemTime| time.duration_since(SystemTime::UNIX_EPOCH).ok().map(|it| it.as_secs_f64());
    let (mut before, date_before) = ping()?;
    while Nanos::from(began.elapsed()) < timeout {
        std::thread::sleep(TICK_POLL);
        let (after, date) = ping()?;
        if date != date_before {
            let (from, to, date) = (secs(before.ended)? - before.whole.secs(), secs(after.ended)?, secs(date)?);
            let lead = ClockOffset { ahead_s: from.midpoint(to) - date, within_s: (to - from) / 2.0 };
            // Any other step is from one replica's clock to another's.
            return (date - secs(date_before)? == 1.0).then_some(lead);
        }
        before = after;
    }
    None
}

impl Connector {
    fn ping(&self, timeout: Nanos) -> Result<Ping, Failure> {
        let request = format!("{}0\r\n\r\n", self.head("GET", &self.endpoint.api_path("/models")));
        let (began, mut head, mut first_byte, mut dated) = (Instant::now(), Vec::new(), None, None);
        self.call(request.as_bytes(), timeout, |bytes, at| {
            first_byte.get_or_insert(at);
            head.extend_from_slice(bytes);
            let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
            let mut response = httparse::Response::new(&mut headers);
            match response.parse(&head) {
                Ok(httparse::Status::Partial) => return head.len() > HEAD_LIMIT,
                Ok(httparse::Status::Complete(_)) => dated = Some(date_in(response.headers)),
                Err(_) => {}
            }
            true
        })?;
        let (round_trip, date) =
            first_byte.zip(dated).ok_or_else(|| Failure::new(ErrorKind::Protocol, "there was no answer in HTTP"))?;
        Ok(Ping { round_trip, whole: began.elapsed().into(), ended: SystemTime::now(), date })
    }
}

fn date_in(headers: &[httparse::Header]) -> Option<SystemTime> {
    let header = headers.iter().find(|header| header.name.eq_ignore_ascii_case("date"))?;
    httpdate::parse_http_date(str::from_utf8(header.value).ok()?.trim()).ok()
}
