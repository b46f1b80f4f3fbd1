//! Server-sent events.

use tailmark_core::Failure;

use super::{EVENT_LIMIT, too_large};

/// Holds a typical event, so that the buffers don't grow while tokens are being timed.
const TYPICAL_EVENT_BYTES: usize = 1024;
/// An event's lines are a little longer than its data.
const FIELD_NAME_ROOM: usize = 16;

/// A failure ends the reply.
type Taken = Result<(), Failure>;

pub(super) struct Event<'a> {
    pub data: &'a [u8],
    /// It was named `error`, or came in a field of that name.
    pub is_error: bool,
}

pub(super) struct Events {
    partial_line: Vec<u8>,
    data: Vec<u8>,
    kind: Kind,
    /// A line ended with CR, so an LF next belongs to it.
    after_cr: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Data,
    Error,
    Ping,
}

impl Events {
    pub fn new() -> Self {
        let buffer = || Vec::with_capacity(TYPICAL_EVENT_BYTES);
        Self { partial_line: buffer(), data: buffer(), kind: Kind::Data, after_cr: false }
    }

    pub fn feed(&mut self, mut bytes: &[u8], each: &mut impl FnMut(Event) -> Taken) -> Taken {
        if let Some(data) = self.lone_data(bytes) {
            return each(Event { data, is_error: false });
        }
        while !bytes.is_empty() {
            if std::mem::take(&mut self.after_cr) && bytes[0] == b'\n' {
                bytes = &bytes[1..];
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', bytes);
            let part = &bytes[..end.unwrap_or(bytes.len())];
            if self.data.len() + self.partial_line.len() + part.len() > EVENT_LIMIT + FIELD_NAME_ROOM {
                return Err(too_large("an event", "16 MiB"));
            }
            let Some(end) = end else {
                self.partial_line.extend_from_slice(part);
                break;
            };
            self.after_cr = bytes[end] == b'\r';
            self.end_line(part, each)?;
            bytes = &bytes[end + 1..];
        }
        Ok(())
    }

    /// Nearly every read is one whole event of one line, which needs no copy.
    fn lone_data<'a>(&self, bytes: &'a [u8]) -> Option<&'a [u8]> {
        let is_between =
            self.partial_line.is_empty() && self.data.is_empty() && self.kind == Kind::Data && !self.after_cr;
        let line = bytes.strip_prefix(b"data:")?.strip_suffix(b"\n\n").filter(|_| is_between)?;
        let is_one_line = line.len() <= TYPICAL_EVENT_BYTES && memchr::memchr2(b'\n', b'\r', line).is_none();
        Some(line.trim_ascii()).filter(|data| is_one_line && !data.is_empty())
    }

    /// Some servers leave the line ends off their last event.
    pub fn finish(&mut self, each: &mut impl FnMut(Event) -> Taken) -> Taken {
        self.end_line(b"", each)?;
        self.end_line(b"", each)
    }

    fn end_line(&mut self, last_part: &[u8], each: &mut impl FnMut(Event) -> Taken) -> Taken {
        if self.partial_line.is_empty() {
            return self.take_line(last_part, each);
        }
        let mut line = std::mem::take(&mut self.partial_line);
        line.extend_from_slice(last_part);
        let outcome = self.take_line(&line, each);
        line.clear();
        self.partial_line = line;
        outcome
    }

    fn take_line(&mut self, line: &[u8], each: &mut impl FnMut(Event) -> Taken) -> Taken {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        if line.is_empty() {
            let (kind, data) = (std::mem::replace(&mut self.kind, Kind::Data), self.data.trim_ascii());
            let matters = kind == Kind::Error || (kind == Kind::Data && !data.is_empty());
            let outcome = if matters { each(Event { data, is_error: kind == Kind::Error }) } else { Ok(()) };
            self.data.clear();
            return outcome;
        }
        let (name, value) =
            memchr::memchr(b':', line).map_or((line, &[][..]), |colon| (&line[..colon], &line[colon + 1..]));
        match (name, value.trim_ascii()) {
            (b"event", b"error") => self.kind = Kind::Error,
            (b"event", b"ping" | b"keepalive" | b"keep-alive" | b"heartbeat") => self.kind = Kind::Ping,
            (b"data" | b"error", value) => {
                if name == b"error" {
                    self.kind = Kind::Error;
                }
                if !self.data.is_empty() {
                    self.data.push(b'\n');
                }
                self.data.extend_from_slice(value);
            }
            // Gateways write their own errors into a stream as bare JSON.
            ([b'{', ..], _) => return each(Event { data: line, is_error: false }),
            _ => {}
        }
        Ok(())
    }
}
