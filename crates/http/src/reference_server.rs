//! A streaming chat server on loopback that knows when each request arrived and each token left, so that the client's
//! own times can be held against the truth.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{self, ErrorKind, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use mio::net::{TcpListener, TcpStream};
use mio::{Events, Interest, Poll, Token, Waker};
use nix::sys::socket::{Backlog, listen};
use nix::time::{ClockId, clock_gettime};
use slab::Slab;
use tailmark_core::Nanos;

use crate::net::{Stamping, Stopwatch, Timer};

const STOP: Token = Token(usize::MAX - 1);
const TIMER: Token = Token(usize::MAX - 2);
const LISTENER: Token = Token(usize::MAX - 3);
const MAX_HEADERS: usize = 32;
const MAX_REQUEST_BYTES: usize = 256 << 20;
/// Between two looks at the sockets.
const MAX_WRITES: usize = 32;
const NOT_FOUND: &str = "HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n";
const HEAD: &str = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n";

/// What every reply is like.
#[derive(Clone, Copy)]
pub struct ResponseShape {
    pub tokens: u32,
    /// Before each token, the first too.
    pub gap: Nanos,
}

/// One whole reply, as it really went.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TrueTimings {
    /// The number that ends the request's `x-request-id`.
    pub id: u64,
    /// From the request's arrival to just before each token's write.
    pub sent: Vec<Nanos>,
}

pub struct ReferenceLog {
    pub replies: Vec<TrueTimings>,
    /// What the server's own thread used.
    pub cpu: Nanos,
}

/// Serves until it is asked for its log, or dropped.
pub struct ReferenceServer {
    address: SocketAddr,
    stop: Waker,
    thread: Option<JoinHandle<io::Result<ReferenceLog>>>,
}

impl ReferenceServer {
    pub fn start(pace: ResponseShape) -> io::Result<Self> {
        let (poll, mut listener) = (Poll::new()?, TcpListener::bind((Ipv4Addr::LOCALHOST, 0).into())?);
        listen(&listener, Backlog::MAXCONN)?;
        poll.registry().register(&mut listener, LISTENER, Interest::READABLE)?;
        // Accepted sockets inherit this, so even a request that comes before the accept is stamped.
        let _ = Stamping::ask(&listener);
        let (address, stop) = (listener.local_addr()?, Waker::new(poll.registry(), STOP)?);
        let server = Server {
            timer: Timer::new(poll.registry(), TIMER)?,
            clock: Stopwatch::since(Instant::now()),
            token: event(r#"[{"index":0,"delta":{"content":" the"},"logprobs":null,"finish_reason":null}]"#),
            ending: ending(pace.tokens),
            buffer: vec![0; 64 << 10],
            peers: Slab::new(),
            due: BinaryHeap::new(),
            replies: Vec::new(),
            poll,
            listener,
            pace,
        };
        let thread = thread::Builder::new().name("reference".into()).spawn(|| server.serve())?;
        Ok(Self { address, stop, thread: Some(thread) })
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn finish(mut self) -> io::Result<ReferenceLog> {
        self.stop.wake()?;
        let outcome = self.thread.take().and_then(|thread| thread.join().ok());
        outcome.unwrap_or_else(|| Err(io::Error::other("its thread failed")))
    }
}

impl Drop for ReferenceServer {
    fn drop(&mut self) {
        let _ = self.stop.wake();
    }
}

fn chunk(data: &str) -> String {
    format!("{:x}\r\ndata: {data}\n\n\r\n", data.len() + "data: \n\n".len())
}

/// With the fields that engines send, so that it costs the client as much to read.
fn event(choices: &str) -> String {
    let id = "0".repeat(32);
    chunk(&format!(
        r#"{{"id":"chatcmpl-{id}","object":"chat.completion.chunk","created":1700000000,"model":"reference","choices":{choices}}}"#
    ))
}

fn ending(tokens: u32) -> String {
    let finish = event(r#"[{"index":0,"delta":{},"finish_reason":"length"}]"#);
    let usage = event(&format!(r#"[],"usage":{{"prompt_tokens":1,"completion_tokens":{tokens}}}"#));
    format!("{finish}{usage}{}0\r\n\r\n", chunk("[DONE]"))
}

struct Peer {
    socket: TcpStream,
    request: Vec<u8>,
    /// When its request arrived, and what has been sent.
    reply: Option<(Nanos, TrueTimings)>,
}

struct Server {
    poll: Poll,
    timer: Timer,
    clock: Stopwatch,
    listener: TcpListener,
    pace: ResponseShape,
    token: String,
    ending: String,
    buffer: Vec<u8>,
    peers: Slab<Peer>,
    /// A peer with a reply under way is here once, and is not removed until it has left.
    due: BinaryHeap<Reverse<(Nanos, usize)>>,
    replies: Vec<TrueTimings>,
}

impl Server {
    fn serve(mut self) -> io::Result<ReferenceLog> {
        let mut events = Events::with_capacity(256);
        loop {
            let (next, now) = (self.write_due(), self.clock.checked_now());
            let timeout = next.map(|next| self.timer.wake_by(next, now)).transpose()?.and_then(|(timeout, _)| timeout);
            match self.poll.poll(&mut events, timeout) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                outcome => outcome?,
            }
            for event in &events {
                match event.token() {
                    STOP => {
                        let cpu = Duration::from(clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID)?).into();
                        return Ok(ReferenceLog { replies: self.replies, cpu });
                    }
                    TIMER => {}
                    LISTENER => self.accept()?,
                    Token(key) => self.read(key),
                }
            }
        }
    }

    fn accept(&mut self) -> io::Result<()> {
        loop {
            let mut socket = match self.listener.accept() {
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => continue,
                outcome => outcome?.0,
            };
            // A socket that its client has already left fails this, and then its read.
            let _ = socket.set_nodelay(true);
            self.poll.registry().register(&mut socket, Token(self.peers.vacant_key()), Interest::READABLE)?;
            self.peers.insert(Peer { socket, request: Vec::new(), reply: None });
        }
    }

    fn read(&mut self, key: usize) {
        let Some(peer) = self.peers.get_mut(key).filter(|peer| peer.reply.is_none()) else { return };
        loop {
            let (length, stamp) = match Stamping::receive(&peer.socket, &mut self.buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => return,
                Ok(read) if read.0 > 0 && peer.request.len() < MAX_REQUEST_BYTES => read,
                _ => break,
            };
            let now = self.clock.now();
            let arrived = stamp.and_then(|stamp| self.clock.place(stamp, now)).unwrap_or(now);
            peer.request.extend_from_slice(&self.buffer[..length]);
            let Some(id) = whole_request(&peer.request) else { continue };
            peer.request.clear();
            if peer.socket.write_all(id.map_or(NOT_FOUND, |_| HEAD).as_bytes()).is_err() {
                break;
            }
            if let Some(id) = id {
                peer.reply = Some((arrived, TrueTimings { id, sent: Vec::with_capacity(self.pace.tokens as usize) }));
                return self.due.push(Reverse((arrived + self.pace.gap, key)));
            }
        }
        self.peers.remove(key);
    }

    /// Gives the time of the next write.
    fn write_due(&mut self) -> Option<Nanos> {
        for _ in 0..MAX_WRITES {
            let Reverse((time, key)) = *self.due.peek()?;
            if time > self.clock.now() {
                return Some(time);
            }
            self.due.pop();
            self.write_next(key, time);
        }
        Some(Nanos::ZERO)
    }

    /// The ending comes a gap after the last token, so that it never shares that token's read.
    fn write_next(&mut self, key: usize, due: Nanos) {
        let peer = &mut self.peers[key];
        let Some((arrived, mut truth)) = peer.reply.take() else { return };
        let is_ending = truth.sent.len() == self.pace.tokens as usize;
        let now = self.clock.now();
        if peer.socket.write_all(if is_ending { &self.ending } else { &self.token }.as_bytes()).is_err() {
            self.peers.remove(key);
        } else if is_ending {
            self.replies.push(truth);
        } else {
            truth.sent.push(now - arrived);
            peer.reply = Some((arrived, truth));
            // After a stall of its own it does not catch up in a burst, which the client could not separate.
            let next = (due + self.pace.gap).max(now + Nanos(self.pace.gap.0 / 2));
            self.due.push(Reverse((next, key)));
        }
    }
}

/// `None` while more is to come; then the id of a request of the load, or `None` for any other.
fn whole_request(bytes: &[u8]) -> Option<Option<u64>> {
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    let httparse::Status::Complete(head) = request.parse(bytes).ok()? else { return None };
    let value = |name| str::from_utf8(request.headers.iter().find(|header| header.name == name)?.value).ok();
    let body = value("content-length").and_then(|length| length.parse().ok()).unwrap_or(0);
    (bytes.len() - head >= body).then(|| value("x-request-id")?.rsplit('-').next()?.parse().ok())
}
