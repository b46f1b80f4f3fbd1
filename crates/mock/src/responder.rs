//! Writes one reply.

use std::io::{self, Write};
use std::net::{Shutdown, TcpStream};
use std::time::Duration;

use nix::libc::linger;
use nix::sys::socket::{setsockopt, sockopt};
use serde_json::{Value, json};

use crate::Request;

pub struct Responder<'a> {
    socket: &'a mut dyn Write,
    /// Beneath any TLS.
    wire: &'a TcpStream,
    is_open: bool,
    /// The next request on this connection is to meet a reset.
    pub(crate) is_stale: bool,
}

/// A chat chunk with this delta.
pub fn delta(delta: Value, finish_reason: Option<&str>) -> Value {
    json!({ "id": "c", "choices": [{ "index": 0, "delta": delta, "finish_reason": finish_reason }] })
}

pub fn usage(prompt_tokens: u64, completion_tokens: u64) -> Value {
    json!({ "choices": [], "usage": { "prompt_tokens": prompt_tokens, "completion_tokens": completion_tokens } })
}

impl<'a> Responder<'a> {
    pub(crate) fn new(socket: &'a mut dyn Write, wire: &'a TcpStream) -> Self {
        Self { socket, wire, is_open: true, is_stale: false }
    }

    /// False once the client has gone, or the script has closed.
    pub fn is_open(&self) -> bool {
        self.is_open
    }

    /// Closes the connection when the script returns.
    pub fn close(&mut self) {
        self.is_open = false;
    }

    /// Closes with a reset.
    pub(crate) fn reset(&mut self) {
        let _ = setsockopt(self.wire, sockopt::Linger, &linger { l_onoff: 1, l_linger: 0 });
        self.close();
    }

    /// Closes the server's direction only.
    pub(crate) fn half_close(&mut self) {
        let _ = self.wire.shutdown(Shutdown::Write);
        self.stall();
    }

    /// Says no more until the client leaves.
    pub(crate) fn stall(&mut self) {
        let _ = io::copy(&mut self.wire, &mut io::sink());
        self.close();
    }

    /// Writes past any TLS.
    pub(crate) fn on_the_wire(&mut self, bytes: &[u8]) -> &mut Self {
        self.is_open &= self.wire.write_all(bytes).is_ok();
        self
    }

    /// What `script` would have written.
    pub(crate) fn rehearse(&self, script: impl FnOnce(&mut Responder)) -> Vec<u8> {
        let mut bytes = Vec::new();
        script(&mut Responder::new(&mut bytes, self.wire));
        bytes
    }

    pub fn raw(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.is_open &= self.socket.write_all(bytes.as_ref()).and_then(|()| self.socket.flush()).is_ok();
        self
    }

    pub fn sleep(&mut self, millis: u64) -> &mut Self {
        std::thread::sleep(Duration::from_millis(millis));
        self
    }

    pub fn json(&mut self, status: u16, body: &Value) {
        let body = body.to_string();
        self.raw(format!(
            "HTTP/1.1 {status} X\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        ));
    }

    pub fn begin_stream(&mut self) -> &mut Self {
        self.raw("HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n")
    }

    pub fn chunk(&mut self, text: &str) -> &mut Self {
        self.raw(format!("{:x}\r\n{text}\r\n", text.len()))
    }

    pub fn event(&mut self, data: &Value) -> &mut Self {
        self.chunk(&format!("data: {data}\n\n"))
    }

    /// Each comes `gap_millis` after the one before.
    pub fn tokens(&mut self, count: u64, gap_millis: u64) -> &mut Self {
        for _ in 0..count {
            self.sleep(gap_millis).event(&delta(json!({ "content": " the" }), None));
        }
        self
    }

    pub fn end_stream(&mut self) -> &mut Self {
        self.raw("e\r\ndata: [DONE]\n\n\r\n0\r\n\r\n")
    }

    /// The rest of a sound stream that has had `tokens`.
    pub fn finish(&mut self, request: &Request, tokens: u64) -> &mut Self {
        self.event(&delta(json!({}), Some("length"))).event(&usage(request.prompt_tokens(), tokens)).end_stream()
    }

    /// A sound reply of the length asked for, streamed if that was asked for.
    pub fn reply(&mut self, request: &Request, gap_millis: u64) {
        let tokens = request.max_tokens();
        if request.body["stream"] == true {
            self.begin_stream().tokens(tokens, gap_millis).finish(request, tokens);
        } else {
            let mut whole = usage(request.prompt_tokens(), tokens);
            whole["choices"] =
                json!([{ "message": { "content": " the".repeat(tokens as usize) }, "finish_reason": "length" }]);
            self.sleep(tokens * gap_millis).json(200, &whole);
        }
    }
}
