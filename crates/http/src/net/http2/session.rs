//! The state of one HTTP/2 connection, and of its one stream.

use std::io::Write;

use tailmark_core::Failure;

use super::frame::{self, *};
use super::headers::{HeadDecoder, encode_request};
use super::{broken, not_spoken};
use crate::decode::{HEAD_LIMIT, head_too_large, speaks_tls};

pub(super) const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
/// Renewed when half is used, so that our window never paces a server's tokens.
pub(super) const OUR_WINDOW: u32 = 16 << 20;
const FIRST_WINDOW: u32 = 65_535;
/// For each request. Without a limit, a server that sends PINGs and reads nothing would fill our memory.
const MAX_ACKS: u32 = 100_000;
/// A larger buffer is freed after its request.
const KEPT_BYTES: usize = 64 << 10;
/// Shows that a reply has begun, so that a request which the server took and then failed is not sent again.
const TAKEN: &[u8] = b"HTTP/1.1 100 \r\n\r\n";
const EMPTY_TABLE: u8 = 0x20;

const ENABLE_PUSH: u8 = 2;
const INITIAL_WINDOW_SIZE: u8 = 4;

const NO_ERROR: u32 = 0;
const REFUSED_STREAM: u32 = 7;
const HTTP_1_1_REQUIRED: u32 = 13;
const ERROR_NAMES: [&str; 14] = [
    "NO_ERROR",
    "PROTOCOL_ERROR",
    "INTERNAL_ERROR",
    "FLOW_CONTROL_ERROR",
    "SETTINGS_TIMEOUT",
    "STREAM_CLOSED",
    "FRAME_SIZE_ERROR",
    "REFUSED_STREAM",
    "CANCEL",
    "COMPRESSION_ERROR",
    "CONNECT_ERROR",
    "ENHANCE_YOUR_CALM",
    "INADEQUATE_SECURITY",
    "HTTP_1_1_REQUIRED",
];

pub struct Http2 {
    parser: Parser,
    /// The server's first bytes, up to the kind of its first frame.
    opening: Vec<u8>,
    session: Session,
}

struct Session {
    scheme: &'static str,
    out: Vec<u8>,
    decoder: HeadDecoder,
    /// A HEADERS frame that awaits its CONTINUATION, and the block so far.
    unfinished_headers: Option<Frame>,
    block: Vec<u8>,
    has_settings: bool,
    /// What each new stream may send.
    stream_window: i64,
    flow: Flow,
    stream: Option<Stream>,
    next_id: u32,
    acks: u32,
    is_going_away: bool,
    /// Why the stream will never end.
    cut: Option<String>,
    trail: LastFrame,
}

struct Stream {
    id: u32,
    flow: Flow,
    /// What the windows have held back of the request's body.
    body: Vec<u8>,
    body_sent: usize,
    has_head: bool,
}

/// Flow control in both directions, of the connection or of a stream.
struct Flow {
    may_send: i64,
    received: u32,
}

/// How the frames since the last look ended.
#[derive(Clone, Copy, PartialEq, Eq)]
enum LastFrame {
    NoData,
    Data,
    ControlAfterData,
}

impl Http2 {
    pub fn new(scheme: &'static str) -> Self {
        let mut out = PREFACE.to_vec();
        let settings = [(ENABLE_PUSH, 0), (INITIAL_WINDOW_SIZE, OUR_WINDOW)];
        let settings = settings.map(|(name, value)| [&[0, name][..], &value.to_be_bytes()].concat());
        frame::write(&mut out, SETTINGS, 0, 0, &settings.concat());
        frame::write(&mut out, WINDOW_UPDATE, 0, 0, &(OUR_WINDOW - FIRST_WINDOW).to_be_bytes());
        let session = Session {
            scheme,
            out,
            decoder: HeadDecoder::new(),
            unfinished_headers: None,
            block: Vec::new(),
            has_settings: false,
            stream_window: FIRST_WINDOW.into(),
            flow: Flow { may_send: FIRST_WINDOW.into(), received: 0 },
            stream: None,
            next_id: 1,
            acks: 0,
            is_going_away: false,
            cut: None,
            trail: LastFrame::NoData,
        };
        Self { parser: Parser::default(), opening: Vec::new(), session }
    }

    /// Whether the server's settings have come.
    pub fn is_open(&self) -> bool {
        self.session.has_settings
    }

    /// Frames that are ready to be written.
    pub fn outgoing(&self) -> &[u8] {
        &self.session.out
    }

    pub fn clear_outgoing(&mut self) {
        self.session.out.clear();
        self.session.out.shrink_to(KEPT_BYTES);
    }

    /// `Some` once the connection is of no more use, with the cause if a request was lost.
    pub fn ending(&self) -> Option<Option<String>> {
        let Session { cut, is_going_away, stream, .. } = &self.session;
        (cut.is_some() || (*is_going_away && stream.is_none())).then(|| cut.clone())
    }

    /// Whether, since the last call, a frame that is no part of the reply came after one that is.
    pub fn take_trailing_control(&mut self) -> bool {
        std::mem::replace(&mut self.session.trail, LastFrame::NoData) == LastFrame::ControlAfterData
    }

    /// Frames an HTTP/1.1 request, as far as the server's windows allow. The rest follows as they open.
    pub fn request(&mut self, request: &[u8]) {
        let session = &mut self.session;
        let id = session.next_id;
        (session.next_id, session.acks) = (id + 2, 0);
        session.is_going_away |= session.next_id > LARGEST;
        // With a table of no size, no setting of the server's can ask for a smaller one.
        let mut block = if id == 1 { vec![EMPTY_TABLE] } else { Vec::new() };
        let body = encode_request(request, session.scheme, &mut block);
        let (mut block, mut kind) = (&block[..], HEADERS);
        while !block.is_empty() {
            let fragment = split_off(&mut block, PAYLOAD_LIMIT);
            let flags = flag(END_STREAM, kind == HEADERS && body.is_empty()) | flag(END_HEADERS, block.is_empty());
            frame::write(&mut session.out, kind, flags, id, fragment);
            kind = CONTINUATION;
        }
        let mut flow = Flow { may_send: session.stream_window, received: 0 };
        let sent = write_data(&mut session.out, id, body, [&mut session.flow, &mut flow]);
        session.stream = Some(Stream { id, flow, body: body[sent..].into(), body_sent: 0, has_head: false });
    }

    /// Takes what the server sent, and hands `sink` the response as HTTP/1.1.
    pub fn feed(&mut self, bytes: &[u8], mut sink: impl FnMut(&[u8])) -> Result<(), Failure> {
        if !self.is_open() {
            self.opening.extend(bytes.iter().take(4 - self.opening.len()));
            match self.opening[..] {
                [0x15 | 0x16, ..] => return Err(speaks_tls()),
                [] | [0] | [0, _] | [0, _, _] | [0, _, _, SETTINGS | GOAWAY] => {}
                _ => return Err(not_spoken()),
            }
        }
        let session = &mut self.session;
        let outcome = self.parser.feed(bytes, |part| match part {
            _ if session.cut.is_some() => Ok(()),
            Part::Data(frame, content) => session.take_data(frame, content, &mut sink),
            Part::End(frame, payload) => session.take_frame(frame, payload, &mut sink),
        });
        if outcome.is_err() {
            session.mark_taken(&mut sink);
        }
        outcome
    }
}

impl Session {
    fn stream(&mut self, id: u32) -> Option<&mut Stream> {
        self.stream.as_mut().filter(|stream| stream.id == id)
    }

    fn take_data(&mut self, frame: Frame, content: &[u8], sink: &mut impl FnMut(&[u8])) -> Result<(), Failure> {
        if !self.stream(frame.stream).is_some_and(|stream| stream.has_head) {
            return Err(broken("DATA came outside a reply"));
        }
        self.trail = LastFrame::Data;
        let mut size_line = *b"0000\r\n";
        write!(&mut size_line[..4], "{:04x}", content.len()).expect("a frame's length has four digits");
        [&size_line[..], content, b"\r\n"].into_iter().for_each(sink);
        Ok(())
    }

    fn take_frame(&mut self, frame: Frame, payload: &[u8], sink: &mut impl FnMut(&[u8])) -> Result<(), Failure> {
        let continued = self.unfinished_headers.take();
        if continued.map(|headers| headers.stream) != (frame.kind == CONTINUATION).then_some(frame.stream) {
            return Err(broken("a CONTINUATION frame is missing or out of place"));
        }
        if self.trail == LastFrame::Data && !matches!(frame.kind, DATA | HEADERS | CONTINUATION) {
            self.trail = LastFrame::ControlAfterData;
        }
        match (frame.kind, payload.len()) {
            (DATA, _) => self.end_data(frame, sink)?,
            (HEADERS, _) => self.take_fragment(frame, frame, header_fragment(frame, payload)?, sink)?,
            (CONTINUATION, _) => self.take_fragment(continued.unwrap_or(frame), frame, payload, sink)?,
            (SETTINGS | PING, _) if frame.has(ACK) => {}
            (SETTINGS, length) if length % 6 == 0 => self.take_settings(payload)?,
            (PING, 8) => self.acknowledge(PING, payload)?,
            (WINDOW_UPDATE, 4) => {
                let flow = if frame.stream == 0 {
                    Some(&mut self.flow)
                } else {
                    self.stream(frame.stream).map(|it| &mut it.flow)
                };
                flow.map_or(Ok(()), |flow| flow.widen((number(payload) & LARGEST).into()))?;
            }
            (RST_STREAM, 4) if self.stream(frame.stream).is_some() => {
                let code = number(payload);
                self.cut_short("the server reset the stream", code, code != REFUSED_STREAM, sink)?;
            }
            (RST_STREAM, 4) => {}
            (GOAWAY, 8..) => {
                let (last_taken, code) = (number(&payload[..4]) & LARGEST, number(&payload[4..8]));
                let is_taken = self.stream.as_ref().is_none_or(|stream| stream.id <= last_taken);
                self.is_going_away = true;
                if code != NO_ERROR || !is_taken {
                    self.cut_short("the server sent GOAWAY", code, is_taken, sink)?;
                }
            }
            (PUSH_PROMISE, _) => return Err(broken("it pushed a stream, though server push was disabled")),
            (SETTINGS | PING | WINDOW_UPDATE | RST_STREAM | GOAWAY, _) => {
                return Err(broken("a frame has the wrong length for its kind"));
            }
            _ => {}
        }
        if let Some(Stream { id, flow, body, body_sent, .. }) = &mut self.stream {
            *body_sent += write_data(&mut self.out, *id, &body[*body_sent..], [&mut self.flow, flow]);
        }
        Ok(())
    }

    fn end_data(&mut self, frame: Frame, sink: &mut impl FnMut(&[u8])) -> Result<(), Failure> {
        self.flow.receive(frame.length, 0, &mut self.out);
        match self.stream.as_mut().filter(|stream| stream.id == frame.stream && stream.has_head) {
            Some(_) if frame.has(END_STREAM) => self.end_stream(sink),
            Some(stream) => stream.flow.receive(frame.length, stream.id, &mut self.out),
            None => return Err(broken("DATA came outside a reply")),
        }
        Ok(())
    }

    fn take_fragment(
        &mut self,
        headers: Frame,
        latest: Frame,
        fragment: &[u8],
        sink: &mut impl FnMut(&[u8]),
    ) -> Result<(), Failure> {
        self.block.extend_from_slice(fragment);
        if self.block.len() > HEAD_LIMIT {
            return Err(head_too_large());
        }
        if !latest.has(END_HEADERS) {
            self.unfinished_headers = Some(headers);
            return Ok(());
        }
        let fields = self.decoder.decode(&std::mem::take(&mut self.block))?;
        let stream = self.stream(headers.stream).ok_or_else(|| broken("HEADERS came outside a reply"))?;
        match (stream.has_head, fields.status(), headers.has(END_STREAM)) {
            (false, Some(505), _) => return Err(not_spoken()),
            (false, Some(100..200), false) => sink(TAKEN),
            (false, Some(status @ 200..), _) => {
                stream.has_head = true;
                sink(&fields.into_head(status));
            }
            (true, None, true) => {}
            _ => return Err(broken("a reply's HEADERS are out of order, or lack a status")),
        }
        if headers.has(END_STREAM) {
            self.end_stream(sink);
        }
        Ok(())
    }

    fn end_stream(&mut self, sink: &mut impl FnMut(&[u8])) {
        // A reply that ends before its request has leaves the stream open at the server.
        self.is_going_away |= self.stream.take().is_some_and(|stream| stream.body_sent < stream.body.len());
        sink(b"0\r\n\r\n");
    }

    /// The others bound what we never use: a table, larger frames, several streams.
    fn take_settings(&mut self, settings: &[u8]) -> Result<(), Failure> {
        for setting in settings.chunks(6).filter(|setting| setting[..2] == [0, INITIAL_WINDOW_SIZE]) {
            let window = i64::from(number(&setting[2..]));
            let change = window - std::mem::replace(&mut self.stream_window, window);
            self.stream.iter_mut().try_for_each(|stream| stream.flow.widen(change))?;
        }
        self.has_settings = true;
        self.acknowledge(SETTINGS, &[])
    }

    fn acknowledge(&mut self, kind: u8, payload: &[u8]) -> Result<(), Failure> {
        self.acks += 1;
        frame::write(&mut self.out, kind, ACK, 0, payload);
        if self.acks > MAX_ACKS { Err(broken("it floods the connection with PING or SETTINGS")) } else { Ok(()) }
    }

    fn cut_short(
        &mut self,
        what: &str,
        code: u32,
        is_taken: bool,
        sink: &mut impl FnMut(&[u8]),
    ) -> Result<(), Failure> {
        if code == HTTP_1_1_REQUIRED {
            return Err(not_spoken());
        }
        if is_taken {
            self.mark_taken(sink);
        }
        self.cut = Some(format!("{what} ({})", ERROR_NAMES.get(code as usize).unwrap_or(&"an unknown error")));
        Ok(())
    }

    fn mark_taken(&self, sink: &mut impl FnMut(&[u8])) {
        if self.stream.as_ref().is_some_and(|stream| !stream.has_head) {
            sink(TAKEN);
        }
    }
}

impl Flow {
    fn widen(&mut self, by: i64) -> Result<(), Failure> {
        self.may_send += by;
        if self.may_send > LARGEST.into() { Err(broken("a window grew past 2 GiB")) } else { Ok(()) }
    }

    fn receive(&mut self, length: usize, stream: u32, out: &mut Vec<u8>) {
        self.received += length as u32;
        if self.received >= OUR_WINDOW / 2 {
            frame::write(out, WINDOW_UPDATE, 0, stream, &std::mem::take(&mut self.received).to_be_bytes());
        }
    }
}

/// Frames as much of a body's `rest` as both windows allow, and gives its length.
fn write_data(out: &mut Vec<u8>, stream: u32, rest: &[u8], flows: [&mut Flow; 2]) -> usize {
    let length = flows[0].may_send.min(flows[1].may_send).clamp(0, rest.len() as i64) as usize;
    flows.into_iter().for_each(|flow| flow.may_send -= length as i64);
    let mut allowed = &rest[..length];
    while !allowed.is_empty() {
        let content = split_off(&mut allowed, PAYLOAD_LIMIT);
        frame::write(out, DATA, flag(END_STREAM, allowed.is_empty() && length == rest.len()), stream, content);
    }
    length
}

fn flag(flag: u8, is_set: bool) -> u8 {
    if is_set { flag } else { 0 }
}
