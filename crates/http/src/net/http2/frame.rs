//! Follows the boundaries of the server's frames, which `h2` does not show and a read's timestamp depends on.

use tailmark_core::Failure;

use super::{broken, not_spoken};
use crate::decode::speaks_tls;

pub(super) const DATA: u8 = 0;
pub(super) const HEADERS: u8 = 1;
pub(super) const SETTINGS: u8 = 4;
pub(super) const PING: u8 = 6;
pub(super) const GOAWAY: u8 = 7;
pub(super) const CONTINUATION: u8 = 9;
const HEADER_LENGTH: usize = 9;
/// For each request. Without a limit, a server that sends PINGs and reads nothing would fill our memory.
const MAX_ACKS: u32 = 100_000;

#[derive(Default)]
pub(super) struct FrameScanner {
    header: [u8; HEADER_LENGTH],
    /// The bytes of the present frame that have come.
    seen: usize,
    pub has_settings: bool,
    pub acks: u32,
    /// Since the last look: whether a DATA frame ended, and whether a control frame then came last.
    has_data: bool,
    ends_in_control: bool,
}

impl FrameScanner {
    pub fn scan(&mut self, mut bytes: &[u8]) -> Result<(), Failure> {
        while !bytes.is_empty() {
            if self.seen < HEADER_LENGTH {
                (self.header[self.seen], self.seen, bytes) = (bytes[0], self.seen + 1, &bytes[1..]);
                match self.header[..self.seen] {
                    _ if self.has_settings => {}
                    [0x15 | 0x16] => return Err(speaks_tls()),
                    [0] | [0, _] | [0, _, _] | [0, _, _, SETTINGS | GOAWAY, ..] => {}
                    _ => return Err(not_spoken()),
                }
            }
            if self.seen >= HEADER_LENGTH {
                let [high, middle, low, kind, ..] = self.header;
                let length = HEADER_LENGTH + u32::from_be_bytes([0, high, middle, low]) as usize;
                let skipped = bytes.len().min(length - self.seen);
                (self.seen, bytes) = ((self.seen + skipped) % length, &bytes[skipped..]);
                if self.seen == 0 {
                    self.has_settings |= kind == SETTINGS;
                    self.acks += u32::from(matches!(kind, SETTINGS | PING));
                    self.has_data |= kind == DATA;
                    self.ends_in_control = !matches!(kind, DATA | HEADERS | CONTINUATION);
                }
            }
        }
        if self.acks > MAX_ACKS { Err(broken("it floods the connection with PING or SETTINGS")) } else { Ok(()) }
    }

    /// Whether, since the last call, DATA was followed by a control frame or by part of any frame.
    pub fn take_trailing_control(&mut self) -> bool {
        std::mem::take(&mut self.has_data) && (self.ends_in_control || self.seen > 0)
    }
}
