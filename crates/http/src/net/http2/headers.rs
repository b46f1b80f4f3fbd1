//! Heads between their HTTP/1.1 text and HTTP/2's header blocks.

use std::io::Write;

use loona_hpack::Decoder;
use loona_hpack::encoder::encode_integer_into;
use memchr::memmem;
use tailmark_core::Failure;

use super::broken;
use crate::decode::{HEAD_LIMIT, head_too_large};

/// They concern one HTTP/1.1 connection, and HTTP/2 forbids them.
const HOP_BY_HOP: [&str; 6] = ["connection", "keep-alive", "proxy-connection", "te", "transfer-encoding", "upgrade"];
/// The size that HPACK's table has unless a setting changes it.
const TABLE_BYTES: usize = 4096;

fn is_hop_by_hop(name: &[u8]) -> bool {
    HOP_BY_HOP.iter().any(|other| name.eq_ignore_ascii_case(other.as_bytes()))
}

/// Adds the head of one of our own requests to `block`, and gives its body.
pub(super) fn encode_request<'a>(request: &'a [u8], scheme: &str, block: &mut Vec<u8>) -> &'a [u8] {
    let (head, body) =
        memmem::find(request, b"\r\n\r\n").map_or((request, &[][..]), |at| (&request[..at], &request[at + 4..]));
    let head = String::from_utf8_lossy(head);
    let mut lines = head.lines();
    let start = lines.next().unwrap_or("").split(' ');
    let fields = lines.filter_map(|line| line.split_once(": "));
    let is_host = |(name, _): &(&str, &str)| name.eq_ignore_ascii_case("host");
    let authority = fields.clone().find(is_host).map(|(_, host)| (":authority", host));
    let pseudo = [":method", ":path"].into_iter().zip(start).chain([(":scheme", scheme)]).chain(authority);
    for (name, value) in pseudo.chain(fields.filter(|field| !is_host(field) && !is_hop_by_hop(field.0.as_bytes()))) {
        // Plain literals, which no table keeps: each request then costs the same, and no key lingers in a gateway.
        block.push(0x10);
        encode_length(name, block);
        block.extend(name.bytes().map(|byte| byte.to_ascii_lowercase()));
        encode_length(value, block);
        block.extend_from_slice(value.as_bytes());
    }
    body
}

fn encode_length(text: &str, block: &mut Vec<u8>) {
    encode_integer_into(text.len(), 7, 0, block).expect("memory takes any write");
}

/// Every block of a connection must pass through it, since each may change the table.
pub(super) struct HeadDecoder(Decoder<'static>);

pub(super) struct Fields {
    /// Trailers have none.
    status: Option<u16>,
    lines: Vec<u8>,
}

impl HeadDecoder {
    pub fn new() -> Self {
        let mut decoder = Decoder::new();
        decoder.set_max_allowed_table_size(TABLE_BYTES);
        Self(decoder)
    }

    pub fn decode(&mut self, block: &[u8]) -> Result<Fields, Failure> {
        let (mut status, mut lines, mut is_malformed) = (None, Vec::new(), false);
        let outcome = self.0.decode_with_cb(block, |name, value| match &*name {
            b":status" => status = str::from_utf8(&value).ok().and_then(|code| code.parse().ok()),
            // A small block can name a long entry of the table many times.
            _ if lines.len() > HEAD_LIMIT => {}
            name if is_hop_by_hop(name) || name == b"content-length" => {}
            name => {
                is_malformed |= name.iter().any(|byte| !byte.is_ascii_graphic() || *byte == b':');
                is_malformed |= value.iter().any(|byte| b"\r\n\0".contains(byte));
                [name, b": ", &value, b"\r\n"].iter().for_each(|part| lines.extend_from_slice(part));
            }
        });
        match outcome {
            Err(error) => Err(broken(format_args!("its headers can't be decoded ({error})"))),
            Ok(()) if is_malformed => Err(broken("a header contains a forbidden character")),
            Ok(()) if lines.len() > HEAD_LIMIT => Err(head_too_large()),
            Ok(()) => Ok(Fields { status: status.filter(|code| (100..1000).contains(code)), lines }),
        }
    }
}

impl Fields {
    pub fn status(&self) -> Option<u16> {
        self.status
    }

    /// As the head of a chunked HTTP/1.1 response.
    pub fn into_head(self, status: u16) -> Vec<u8> {
        // These end with their head in HTTP/1.1, when the stream here may still be open.
        let close = if matches!(status, 204 | 304) { "connection: close\r\n" } else { "" };
        let mut head = Vec::with_capacity(self.lines.len() + 80);
        write!(head, "HTTP/1.1 {status} \r\ntransfer-encoding: chunked\r\n{close}").expect("memory takes any write");
        head.extend(self.lines.into_iter().chain(*b"\r\n"));
        head
    }
}
