//! HTTP/2's frames (RFC 9113), written and read.

use tailmark_core::Failure;

use super::broken;

/// Every peer takes this much in one frame, and we never ask for more.
pub(super) const PAYLOAD_LIMIT: usize = 16_384;
const HEADER_LENGTH: usize = 9;

pub(super) const DATA: u8 = 0;
pub(super) const HEADERS: u8 = 1;
pub(super) const RST_STREAM: u8 = 3;
pub(super) const SETTINGS: u8 = 4;
pub(super) const PUSH_PROMISE: u8 = 5;
pub(super) const PING: u8 = 6;
pub(super) const GOAWAY: u8 = 7;
pub(super) const WINDOW_UPDATE: u8 = 8;
pub(super) const CONTINUATION: u8 = 9;

pub(super) const ACK: u8 = 0x1;
pub(super) const END_STREAM: u8 = 0x1;
pub(super) const END_HEADERS: u8 = 0x4;
pub(super) const PADDED: u8 = 0x8;
pub(super) const PRIORITY: u8 = 0x20;

/// Stream numbers and windows have 31 bits.
pub(super) const LARGEST: u32 = u32::MAX >> 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Frame {
    pub kind: u8,
    pub flags: u8,
    pub stream: u32,
    pub length: usize,
}

impl Frame {
    pub fn has(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }
}

pub(super) fn write(out: &mut Vec<u8>, kind: u8, flags: u8, stream: u32, payload: &[u8]) {
    out.extend_from_slice(&(payload.len() as u32).to_be_bytes()[1..]);
    out.extend_from_slice(&[kind, flags]);
    out.extend_from_slice(&stream.to_be_bytes());
    out.extend_from_slice(payload);
}

pub(super) enum Part<'a> {
    /// Some of a DATA frame's content, handed on as it comes.
    Data(Frame, &'a [u8]),
    /// A frame's end, with its payload unless it is DATA.
    End(Frame, &'a [u8]),
}

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Header,
    PadLength,
    Data {
        left: usize,
        padding: usize,
    },
    Padding(usize),
    Payload,
}

#[derive(Default)]
pub(super) struct Parser {
    state: State,
    frame: Frame,
    /// A frame's header, and then any payload but DATA's.
    held: Vec<u8>,
}

impl Parser {
    pub fn feed(&mut self, mut bytes: &[u8], mut take: impl FnMut(Part) -> Result<(), Failure>) -> Result<(), Failure> {
        loop {
            let (frame, state) = (self.frame, self.state);
            self.state = match state {
                State::Padding(0) => {
                    take(Part::End(frame, &self.held))?;
                    self.held.clear();
                    State::Header
                }
                State::Payload if self.hold(&mut bytes, frame.length) => State::Padding(0),
                State::Data { left: 0, padding } => State::Padding(padding),
                _ if bytes.is_empty() => return Ok(()),
                State::Header if self.hold(&mut bytes, HEADER_LENGTH) => self.begin_frame()?,
                State::PadLength => {
                    let padding = usize::from(split_off(&mut bytes, 1)[0]);
                    State::Data { left: frame.length.checked_sub(1 + padding).ok_or_else(overpadded)?, padding }
                }
                State::Data { left, padding } => {
                    let content = split_off(&mut bytes, left);
                    take(Part::Data(frame, content))?;
                    State::Data { left: left - content.len(), padding }
                }
                State::Padding(left) => State::Padding(left - split_off(&mut bytes, left).len()),
                waiting @ (State::Header | State::Payload) => waiting,
            };
        }
    }

    /// True once `length` bytes are held.
    fn hold(&mut self, bytes: &mut &[u8], length: usize) -> bool {
        self.held.extend_from_slice(split_off(bytes, length - self.held.len()));
        self.held.len() == length
    }

    fn begin_frame(&mut self) -> Result<State, Failure> {
        let length = number(&self.held[..3]) as usize;
        self.frame =
            Frame { kind: self.held[3], flags: self.held[4], stream: number(&self.held[5..]) & LARGEST, length };
        self.held.clear();
        match self.frame.kind {
            _ if length > PAYLOAD_LIMIT => Err(broken("a frame is larger than was agreed")),
            DATA if !self.frame.has(PADDED) => Ok(State::Data { left: length, padding: 0 }),
            DATA if length == 0 => Err(overpadded()),
            DATA => Ok(State::PadLength),
            _ => Ok(State::Payload),
        }
    }
}

/// A HEADERS frame's payload without its padding and priority.
pub(super) fn header_fragment(frame: Frame, mut payload: &[u8]) -> Result<&[u8], Failure> {
    let padding = number(split_off(&mut payload, frame.has(PADDED).into())) as usize;
    let start = if frame.has(PRIORITY) { 5 } else { 0 };
    payload.len().checked_sub(padding).and_then(|end| payload.get(start..end)).ok_or_else(overpadded)
}

/// Up to four bytes, the most significant first.
pub(super) fn number(bytes: &[u8]) -> u32 {
    bytes.iter().fold(0, |number, byte| number << 8 | u32::from(*byte))
}

pub(super) fn split_off<'a>(bytes: &mut &'a [u8], most: usize) -> &'a [u8] {
    let (front, rest) = bytes.split_at(most.min(bytes.len()));
    *bytes = rest;
    front
}

fn overpadded() -> Failure {
    broken("a frame's padding is longer than the frame")
}
