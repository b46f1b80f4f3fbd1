//! What a server, or the way to it, does on a bad day.

use serde_json::json;

use crate::{Request, Responder};

/// Neither text nor HTTP, and no TLS record either.
const NOISE: &[u8] = b"\xfe\x1b[2J\x00\xff\x80 noise \x07\r\n\r\n";
const DROP_BYTES: usize = 7;

/// What befalls one request. "Early" is before any byte of reply, and "midway" after two tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    ResetEarly,
    ResetMidway,
    /// The server closes its own direction, and goes on reading.
    HalfCloseEarly,
    HalfCloseMidway,
    CutInHead,
    /// A whole reply that is shorter than its stated length.
    CutInBody,
    /// The reply is sound, and the connection's next request meets a reset, as when a firewall has forgotten it.
    Stale,
    /// A sound reply, a few bytes at a time.
    Drip,
    /// A head that grows by a byte now and then.
    EndlessDrip,
    StallEarly,
    StallMidway,
    TooManyRequests,
    /// A gateway's page, and then a close.
    Unavailable,
    GarbageHead,
    GarbageChunk,
    GarbageEvent,
    /// Midway, and beneath any TLS.
    GarbageOnTheWire,
    /// After a sound reply.
    GarbageTail,
}

impl Fault {
    pub fn inject(self, request: &Request, out: &mut Responder) {
        let sound = |out: &Responder| out.rehearse(|out| out.reply(request, 0));
        match self {
            Self::ResetEarly => out.reset(),
            Self::ResetMidway => midway(out).reset(),
            Self::HalfCloseEarly => out.half_close(),
            Self::HalfCloseMidway => midway(out).half_close(),
            Self::CutInHead => out.raw("HTTP/1.1 200 OK\r\ncontent-ty").close(),
            Self::CutInBody => out.raw("HTTP/1.1 200 OK\r\ncontent-length: 500\r\n\r\n{\"choices\":").close(),
            Self::Stale => {
                out.reply(request, 0);
                out.is_stale = true;
            }
            Self::Drip => sound(out).chunks(DROP_BYTES).for_each(|drop| _ = out.sleep(1).raw(drop)),
            Self::EndlessDrip => {
                out.raw("HTTP/1.1 200 OK\r\nx-padding: ");
                while out.sleep(50).raw("x").is_open() {}
            }
            Self::StallEarly => out.stall(),
            Self::StallMidway => midway(out).stall(),
            Self::TooManyRequests => out.json(429, &json!({ "error": { "message": "too many requests" } })),
            Self::Unavailable => out.raw("HTTP/1.1 503 X\r\nconnection: close\r\n\r\nno healthy upstream").close(),
            Self::GarbageHead => out.raw(NOISE).stall(),
            Self::GarbageChunk => midway(out).raw(NOISE).stall(),
            Self::GarbageEvent => midway(out).chunk("data: {\"choices\x1b[2J\n\n").stall(),
            Self::GarbageOnTheWire => midway(out).on_the_wire(NOISE).stall(),
            Self::GarbageTail => {
                let bytes = [&sound(out)[..], NOISE].concat();
                out.raw(bytes);
            }
        }
    }
}

fn midway<'o, 'a>(out: &'o mut Responder<'a>) -> &'o mut Responder<'a> {
    out.begin_stream().tokens(2, 0)
}

/// What a new connection meets in place of the server.
#[derive(Clone, Copy, Debug)]
pub enum ConnectFault {
    /// It is taken and closed at once, as by a forwarded port whose server is gone.
    Slam,
    /// A TLS handshake that comes a byte now and then.
    Drip,
}

impl ConnectFault {
    pub(crate) fn meet(self, out: &mut Responder) {
        if let Self::Drip = self {
            // The head of a record of 16 KiB.
            out.raw([0x16, 3, 3, 0x40, 0]);
            while out.sleep(100).raw([0]).is_open() {}
        }
    }
}
