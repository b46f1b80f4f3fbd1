//! One non-blocking connection: dialled, perhaps tunnelled, perhaps encrypted, perhaps in HTTP/2.

use std::io::{self, BufRead, ErrorKind as Io, Write};
use std::net::SocketAddr;

use mio::net::TcpStream;
use mio::{Interest, Registry, Token};
use nix::errno::Errno;
use nix::libc::linger;
use nix::sys::socket::{setsockopt, sockopt};
use rustls::ClientConnection;
use tailmark_core::{ErrorKind, Failure, Nanos};

use super::http2::{self, Http2, IF_NOT_SPOKEN};
use super::{Connector, Stamping, Stopwatch, tls};
use crate::decode::{Http1Event, Http1Parser};

const INTEREST: Interest = Interest::READABLE.add(Interest::WRITABLE);
/// A smaller request leaves in one go, and is not worth a second wake-up.
pub(crate) const MIN_TIMED_UPLOAD: usize = 64 << 10;

/// Where reads land. A thread's connections share one.
pub(crate) struct ReadBuffer(Box<[u8]>);

impl ReadBuffer {
    pub fn new() -> Self {
        Self(vec![0; 64 << 10].into())
    }
}

/// The outcome of one read.
pub(crate) struct Read {
    /// When the kernel received the bytes, or without a stamp `returned`.
    pub at: Nanos,
    pub returned: Nanos,
    /// Whether `at` is the kernel's time for the reply's bytes, and not for a later frame that is no part of it.
    pub stamped: bool,
    pub stream: Stream,
}

#[derive(PartialEq, Eq)]
pub(crate) enum Stream {
    Empty,
    /// The read was short, so nothing is left but perhaps the close. This saves a second system call for each chunk.
    Drained,
    More,
    /// With the cause, unless it was in good order.
    Closed(Option<String>),
}

enum Stage {
    Dialing,
    Tunnelling(Http1Parser),
    Handshaking,
    /// Until the server's HTTP/2 settings have come, so that no request's time holds the wait for them.
    Greeting,
    Open,
}

pub(crate) struct Connection {
    socket: TcpStream,
    stage: Stage,
    tls: Option<Box<ClientConnection>>,
    http2: Option<Box<Http2>>,
    /// What the kernel has not taken yet.
    outbox: Vec<u8>,
    outbox_sent: usize,
    stamps_sends: bool,
}

impl Connection {
    pub fn dial(
        connector: &Connector,
        address: SocketAddr,
        registry: &Registry,
        token: Token,
    ) -> Result<Self, Failure> {
        let open = || {
            let mut socket = TcpStream::connect(address)?;
            // A refused socket fails these, and says why when it is polled.
            let _ = socket.set_nodelay(true);
            if connector.stamping.is_some() {
                let _ = Stamping::ask(&socket);
            }
            registry.register(&mut socket, token, INTEREST)?;
            Ok(socket)
        };
        let socket = open().map_err(|error| connect_failure(connector, &error))?;
        Ok(Self {
            socket,
            stage: Stage::Dialing,
            tls: None,
            http2: None,
            outbox: Vec::new(),
            outbox_sent: 0,
            stamps_sends: false,
        })
    }

    /// Asks for another event, for a socket that was left with bytes unread.
    pub fn rearm(&mut self, registry: &Registry, token: Token) -> io::Result<()> {
        registry.reregister(&mut self.socket, token, INTEREST)
    }

    /// Takes the opening as far as it goes without waiting. True once a request may be sent.
    pub fn establish(
        &mut self,
        connector: &Connector,
        inbox: &mut ReadBuffer,
        clock: &Stopwatch,
    ) -> Result<bool, Failure> {
        let failed = |error: io::Error| connect_failure(connector, &error);
        loop {
            self.flush().map_err(failed)?;
            match &mut self.stage {
                Stage::Open => return Ok(true),
                Stage::Dialing => {
                    self.socket.take_error().and_then(|error| error.map_or(Ok(()), Err)).map_err(failed)?;
                    match self.socket.peer_addr() {
                        Err(error) if error.kind() == Io::NotConnected => return Ok(false),
                        outcome => outcome.and_then(|peer| self.refuse_self(peer)).map_err(failed)?,
                    }
                    match connector.tunnel_request() {
                        Some(request) => {
                            (self.outbox, self.stage) = (request.into(), Stage::Tunnelling(<_>::default()))
                        }
                        None => self.start_tls(connector)?,
                    }
                }
                Stage::Tunnelling(framing) => {
                    let length = match io::Read::read(&mut self.socket, &mut inbox.0) {
                        Ok(0) => return Err(failed(Io::UnexpectedEof.into())),
                        Err(error) if error.kind() == Io::WouldBlock => return Ok(false),
                        outcome => outcome.map_err(failed)?,
                    };
                    let mut rest = &inbox.0[..length];
                    match framing.next(&mut rest)? {
                        Some(Http1Event::Head(head)) if head.is_success() => {
                            self.start_tls(connector)?;
                            // Without TLS the server may speak first, and its settings come with the proxy's answer.
                            if let (Some(http2), None) = (&mut self.http2, &self.tls) {
                                http2.feed(rest, |_| {})?;
                            }
                        }
                        Some(Http1Event::Head(head)) => {
                            let message = format!("the proxy refused a tunnel with HTTP {}", head.status);
                            return Err(Failure::new(ErrorKind::Connect, message));
                        }
                        _ => {}
                    }
                }
                Stage::Handshaking if self.tls.as_ref().is_some_and(|tls| tls.is_handshaking()) => {
                    match self.read(inbox, clock, |_, _| {})?.stream {
                        Stream::Empty => return Ok(false),
                        Stream::Closed(cause) => {
                            let hint = "does the server speak TLS?";
                            return Err(closed_early(connector, "during the TLS handshake", cause, hint));
                        }
                        Stream::Drained | Stream::More => {}
                    }
                }
                Stage::Handshaking if self.http2.is_some() => {
                    if self.tls.as_ref().is_some_and(|tls| tls.alpn_protocol() != Some(http2::ALPN)) {
                        return Err(http2::not_spoken());
                    }
                    self.stage = Stage::Greeting;
                    self.send_frames().map_err(failed)?;
                }
                Stage::Greeting if self.http2.as_ref().is_some_and(|http2| !http2.is_open()) => {
                    match self.read(inbox, clock, |_, _| {})?.stream {
                        Stream::Empty => return Ok(false),
                        Stream::Closed(cause) => {
                            return Err(closed_early(connector, "as HTTP/2 began", cause, IF_NOT_SPOKEN));
                        }
                        Stream::Drained | Stream::More => {}
                    }
                }
                Stage::Handshaking | Stage::Greeting => self.stage = Stage::Open,
            }
        }
    }

    /// A dial to a port of this machine on which nothing listens may be given that very port, and then reaches itself.
    fn refuse_self(&self, peer: SocketAddr) -> io::Result<()> {
        if self.socket.local_addr()? != peer {
            return Ok(());
        }
        // A close in good order would keep the port from the server for a minute.
        let _ = setsockopt(&self.socket, sockopt::Linger, &linger { l_onoff: 1, l_linger: 0 });
        Err(Errno::ECONNREFUSED.into())
    }

    pub(super) fn awaits_settings(&self) -> bool {
        matches!(self.stage, Stage::Greeting)
    }

    fn start_tls(&mut self, connector: &Connector) -> Result<(), Failure> {
        self.tls = connector.tls_session()?.map(Box::new);
        self.tls.iter_mut().for_each(|tls| tls.set_buffer_limit(None));
        self.http2 =
            connector.http2.then(|| Box::new(Http2::new(if connector.endpoint.tls { "https" } else { "http" })));
        self.stage = Stage::Handshaking;
        Ok(())
    }

    /// Starts to send an HTTP/1.1 request, and gives the time of the write: after any framing and encrypting, and
    /// just before the system call.
    pub fn send(&mut self, bytes: &[u8], clock: &Stopwatch) -> (Nanos, io::Result<()>) {
        if bytes.len() >= MIN_TIMED_UPLOAD && !self.stamps_sends {
            self.stamps_sends = Stamping::ask_for_sends(&self.socket).is_ok();
        }
        let queued = match (&mut self.http2, &mut self.tls) {
            (Some(http2), _) => {
                http2.request(bytes);
                self.queue_frames()
            }
            (None, Some(tls)) => tls.writer().write_all(bytes),
            (None, None) => {
                let at = clock.now();
                return (at, write_some(&self.socket, bytes).map(|sent| self.outbox.extend_from_slice(&bytes[sent..])));
            }
        };
        (clock.now(), queued.and_then(|()| self.flush()))
    }

    /// Takes the kernel's stamps of sent bytes, and gives the newest.
    pub fn last_send_stamp(&self) -> Option<Nanos> {
        std::iter::from_fn(|| self.stamps_sends.then(|| Stamping::next_send(&self.socket))?).last()
    }

    fn queue_frames(&mut self) -> io::Result<()> {
        let Some(http2) = &mut self.http2 else { return Ok(()) };
        match &mut self.tls {
            Some(tls) => tls.writer().write_all(http2.outgoing())?,
            None => self.outbox.extend_from_slice(http2.outgoing()),
        }
        http2.clear_outgoing();
        Ok(())
    }

    fn send_frames(&mut self) -> io::Result<()> {
        self.queue_frames().and_then(|()| self.flush())
    }

    pub fn is_sending(&self) -> bool {
        !self.outbox.is_empty() || self.tls.as_ref().is_some_and(|tls| tls.wants_write())
    }

    /// Sends on as far as the kernel takes it.
    pub fn flush(&mut self) -> io::Result<()> {
        if !self.outbox.is_empty() {
            self.outbox_sent += write_some(&self.socket, &self.outbox[self.outbox_sent..])?;
            if self.outbox_sent == self.outbox.len() {
                (self.outbox, self.outbox_sent) = (Vec::new(), 0);
            }
        }
        while let Some(tls) = self.tls.as_mut().filter(|tls| tls.wants_write()) {
            match tls.write_tls(&mut self.socket) {
                Err(error) if error.kind() == Io::WouldBlock => break,
                outcome => outcome?,
            };
        }
        Ok(())
    }

    /// Reads once, and hands `sink` the reply's HTTP/1.1 bytes with their time.
    pub fn read(
        &mut self,
        inbox: &mut ReadBuffer,
        clock: &Stopwatch,
        mut sink: impl FnMut(&[u8], Nanos),
    ) -> Result<Read, Failure> {
        let outcome = Stamping::receive(&self.socket, &mut inbox.0);
        let returned = clock.now();
        let stamp = outcome.as_ref().ok().and_then(|(_, stamp)| *stamp);
        let stamp = stamp.and_then(|stamp| clock.place(stamp, returned));
        let at = stamp.unwrap_or(returned);
        let mut stream = match outcome {
            Ok((0, _)) => Stream::Closed(None),
            Ok((length, _)) => {
                let is_http2 = self.http2.is_some();
                let mut take = |plain: &[u8]| match &mut self.http2 {
                    Some(http2) => http2.feed(plain, |part| sink(part, at)),
                    None => {
                        sink(plain, at);
                        Ok(())
                    }
                };
                let closed = match &mut self.tls {
                    Some(tls) => decrypt(tls, &inbox.0[..length], is_http2, take)?,
                    None => take(&inbox.0[..length]).map(|()| false)?,
                };
                match closed {
                    true => Stream::Closed(None),
                    false if length == inbox.0.len() => Stream::More,
                    false => Stream::Drained,
                }
            }
            Err(error) if error.kind() == Io::WouldBlock => Stream::Empty,
            Err(error) if error.kind() == Io::Interrupted => Stream::More,
            Err(error) => Stream::Closed(Some(error.kind().to_string())),
        };
        let mut stamped = stamp.is_some();
        if let Some(http2) = self.http2.as_mut().filter(|_| !matches!(self.stage, Stage::Handshaking)) {
            stamped &= !http2.take_trailing_control();
            if let Some(cause) = http2.ending() {
                stream = Stream::Closed(cause);
            } else if !http2.outgoing().is_empty() {
                // A write that fails leaves the close to be read.
                let _ = self.send_frames();
            }
        }
        Ok(Read { at, returned, stamped, stream })
    }
}

/// Whether the server has closed the session.
fn decrypt(
    tls: &mut ClientConnection,
    mut bytes: &[u8],
    is_http2: bool,
    mut sink: impl FnMut(&[u8]) -> Result<(), Failure>,
) -> Result<bool, Failure> {
    while !bytes.is_empty() {
        tls.read_tls(&mut bytes).map_err(|error| Failure::new(ErrorKind::Tls, format!("TLS failed: {error}")))?;
        let state = tls.process_new_packets().map_err(|error| tls::failure(&error, is_http2, tls.is_handshaking()));
        let closed = state?.peer_has_closed();
        let mut reader = tls.reader();
        while let Ok(plain @ [_, ..]) = reader.fill_buf() {
            let length = plain.len();
            sink(plain)?;
            reader.consume(length);
        }
        if closed {
            return Ok(true);
        }
    }
    Ok(false)
}

fn write_some(mut socket: &TcpStream, bytes: &[u8]) -> io::Result<usize> {
    let mut sent = 0;
    while sent < bytes.len() {
        match socket.write(&bytes[sent..]) {
            Ok(length) => sent += length,
            Err(error) if error.kind() == Io::WouldBlock => break,
            Err(error) if error.kind() == Io::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(sent)
}

/// The `hint` is for a server that has never yet completed an opening.
fn closed_early(connector: &Connector, when: &str, cause: Option<String>, hint: &str) -> Failure {
    let cause = cause.map(|cause| format!(" ({cause})")).unwrap_or_default();
    let hint = if connector.address.get().is_none() { format!("; {hint}") } else { String::new() };
    Failure::new(ErrorKind::Connect, format!("the connection closed {when}{cause}{hint}"))
}

pub(super) fn connect_failure(connector: &Connector, error: &io::Error) -> Failure {
    let advice = match error.raw_os_error().map(Errno::from_raw) {
        Some(Errno::EMFILE | Errno::ENFILE) => Some("out of open files; raise `ulimit -Hn`, or lower the load"),
        Some(Errno::EADDRNOTAVAIL) => Some("out of local ports; widen net.ipv4.ip_local_port_range, or lower the load"),
        Some(Errno::ENOMEM | Errno::ENOBUFS | Errno::ENOSPC) => Some("out of memory for sockets; lower the load"),
        _ => None,
    };
    if let Some(advice) = advice {
        return Failure::new(ErrorKind::Client, format!("this machine is {advice}"));
    }
    let hop = if connector.proxy().is_some() { "the proxy " } else { "" };
    let cause = error.to_string();
    let cause = cause.split(" (os error").next().unwrap_or("").to_lowercase();
    let address = connector.first_hop().host_and_port();
    Failure::new(ErrorKind::Connect, format!("can't connect to {hop}{address}: {cause}"))
}
