//! One request at a time, waited for: the checks and look-ups that surround a run.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Instant;

use mio::{Events, Poll, Token};
use tailmark_core::{ErrorKind, Failure, Nanos, RequestRecord};

use super::connection::connect_failure;
use super::http2::IF_NOT_SPOKEN;
use super::{Connection, Connector, ReadBuffer, Stopwatch, Stream};
use crate::decode::{EVENT_LIMIT, Http1Event, Http1Parser, ResponseDecoder};

/// For each of a host's addresses.
const CONNECT_TIMEOUT: Nanos = Nanos::from_secs(4);

struct Call {
    poll: Poll,
    clock: Stopwatch,
    inbox: ReadBuffer,
}

impl Connector {
    /// The body of a 2xx answer to a request that has none.
    pub fn fetch(&self, method: &str, path: &str, timeout: Nanos) -> Result<Vec<u8>, Failure> {
        let request = format!("{}0\r\n\r\n", self.head(method, path));
        let (mut framing, mut head, mut body, mut broken) = (Http1Parser::default(), None, Vec::new(), None);
        let closed = self.call(request.as_bytes(), timeout, |mut bytes, _| {
            while let Some(piece) = framing.next(&mut bytes).unwrap_or_else(|failure| broken.replace(failure).and(None))
            {
                match piece {
                    Http1Event::Head(found) => head = Some(found),
                    Http1Event::Body(part) => body.extend_from_slice(part),
                }
            }
            if body.len() > EVENT_LIMIT {
                broken = Some(Failure::new(ErrorKind::TooLarge, "the reply exceeded the limit of 16 MiB"));
            }
            framing.has_ended() || broken.is_some()
        });
        let outcome = closed.and_then(|_| match (broken, head) {
            (Some(failure), _) => Err(failure),
            (_, Some(head)) if !head.is_success() => Err(head.refusal(&body)),
            (_, Some(_)) if framing.has_ended() || framing.ends_by_close() => Ok(body),
            _ => Err(Failure::new(ErrorKind::Disconnected, "the connection closed before the reply's end")),
        });
        outcome.map_err(|failure| Failure { message: self.tidy(&failure.message), ..failure })
    }

    /// Returns when `reply` has ended, well or badly.
    pub fn exchange(&self, request: &[u8], timeout: Nanos, reply: &mut ResponseDecoder) {
        reply.join(&self.finish_seen);
        let closed = self.call(request, timeout, |bytes, at| {
            reply.feed(bytes, at);
            reply.is_over() || reply.is_done()
        });
        match closed {
            Ok(Some(cause)) => reply.closed(Nanos::ZERO, cause),
            Ok(None) => {}
            Err(failure) => reply.fail(failure),
        }
    }

    pub fn tidy_record(&self, record: &mut RequestRecord) {
        if let tailmark_core::Outcome::Failed { error } = &mut record.outcome {
            error.message = self.tidy(&error.message);
        }
    }

    /// Feeds `sink` until it says that it has all (`None`), or the connection closes (`Some`, with any cause). Its
    /// times count from the request's write.
    pub(super) fn call(
        &self,
        request: &[u8],
        timeout: Nanos,
        mut sink: impl FnMut(&[u8], Nanos) -> bool,
    ) -> Result<Option<Option<String>>, Failure> {
        let poll = Poll::new().map_err(|error| connect_failure(self, &error))?;
        let mut call = Call { poll, clock: Stopwatch::since(Instant::now()), inbox: ReadBuffer::new() };
        let mut connection = self.connect(&mut call)?;
        // A write that fails leaves the server's answer, or its close, to be read.
        let sent = connection.send(request, &call.clock).0;
        let deadline = sent + timeout;
        loop {
            let _ = connection.flush();
            let mut has_all = false;
            let read = connection
                .read(&mut call.inbox, &call.clock, |bytes, at| has_all = has_all || sink(bytes, at - sent))?;
            match read.stream {
                _ if has_all => return Ok(None),
                Stream::Closed(cause) => return Ok(Some(cause)),
                _ if read.returned >= deadline => return Err(Failure::timeout(timeout)),
                Stream::Empty => call.wait(deadline),
                Stream::Drained | Stream::More => {}
            }
        }
    }

    fn connect(&self, call: &mut Call) -> Result<Connection, Failure> {
        let hop = self.first_hop();
        let unknown = || Failure::new(ErrorKind::Connect, format!("the name {} can't be resolved", hop.host));
        let mut addresses: Vec<SocketAddr> = match self.address.get() {
            Some(address) => vec![*address],
            None => (hop.host.as_str(), hop.port).to_socket_addrs().map_err(|_| unknown())?.collect(),
        };
        // Engines listen on IPv4 by default, and `localhost` often resolves to ::1 first.
        addresses.sort_by_key(SocketAddr::is_ipv6);
        addresses.dedup_by_key(|address| address.is_ipv6());
        let mut first_failure = None;
        for address in addresses {
            match call.open(self, address) {
                Ok(connection) => {
                    let _ = self.address.set(address);
                    return Ok(connection);
                }
                Err(failure) => first_failure = first_failure.or(Some(failure)),
            }
        }
        Err(first_failure.unwrap_or_else(unknown))
    }
}

impl Call {
    fn open(&mut self, connector: &Connector, address: SocketAddr) -> Result<Connection, Failure> {
        let deadline = self.clock.now() + CONNECT_TIMEOUT;
        let mut connection = Connection::dial(connector, address, self.poll.registry(), Token(0))?;
        while !connection.establish(connector, &mut self.inbox, &self.clock)? {
            if self.clock.now() >= deadline {
                let mut failure =
                    connect_failure(connector, &io::Error::other(format!("no answer within {CONNECT_TIMEOUT}")));
                if connection.awaits_settings() {
                    failure.message += &format!("; {IF_NOT_SPOKEN}");
                }
                return Err(failure);
            }
            self.wait(deadline);
        }
        Ok(connection)
    }

    fn wait(&mut self, deadline: Nanos) {
        // An interrupted wait is only a short one.
        let _ = self.poll.poll(&mut Events::with_capacity(1), Some((deadline - self.clock.now()).into()));
    }
}
