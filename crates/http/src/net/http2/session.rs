//! The state of one HTTP/2 connection, and of its one stream.

use std::io::{self, Write};
use std::pin::{Pin, pin};
use std::task::Poll::{Pending, Ready};
use std::task::{Context, Waker};

use bytes::Bytes;
use h2::client::{Builder, Connection, ResponseFuture, SendRequest};
use h2::{Reason, RecvStream};
use tailmark_core::Failure;

use super::frame::FrameScanner;
use super::headers::{parse_request, response_head};
use super::pipe::Pipe;
use super::{broken, not_spoken};
use crate::decode::HEAD_LIMIT;

/// So large that our window never paces a server's tokens.
pub(super) const OUR_WINDOW: u32 = 16 << 20;
/// Shows that a reply has begun, so that a request which the server took and then failed is not sent again.
const TAKEN: &[u8] = b"HTTP/1.1 100 \r\n\r\n";

pub struct Http2 {
    scheme: &'static str,
    pipe: Pipe,
    frames: FrameScanner,
    connection: Connection<Pipe>,
    sender: SendRequest<Bytes>,
    stream: Option<Stream>,
    /// A handle on the request's body, until `h2` has framed it all and dropped its own.
    unsent_body: Option<Bytes>,
    is_going_away: bool,
    /// Why the stream will never end.
    cut: Option<String>,
}

enum Stream {
    AwaitingHead(ResponseFuture),
    Body(RecvStream),
}

/// Nothing needs waking: all that can change follows a read or a request.
fn context() -> Context<'static> {
    Context::from_waker(Waker::noop())
}

impl Http2 {
    pub fn new(scheme: &'static str) -> Self {
        let (pipe, mut builder) = (Pipe::new(), Builder::new());
        builder.enable_push(false).max_header_list_size(HEAD_LIMIT as u32);
        builder.initial_window_size(OUR_WINDOW).initial_connection_window_size(OUR_WINDOW);
        let Ready(Ok((sender, mut connection))) = pin!(builder.handshake(pipe.clone())).poll(&mut context()) else {
            unreachable!("the handshake only writes, and the pipe takes any write");
        };
        // This writes our settings.
        let _ = Pin::new(&mut connection).poll(&mut context());
        let frames = FrameScanner::default();
        Self {
            scheme,
            pipe,
            frames,
            connection,
            sender,
            stream: None,
            unsent_body: None,
            is_going_away: false,
            cut: None,
        }
    }

    /// Whether the server's settings have come.
    pub fn is_open(&self) -> bool {
        self.frames.has_settings
    }

    /// Frames that are ready to be written. Without any, it allocates nothing.
    pub fn take_outgoing(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.pipe.lock().outgoing)
    }

    /// `Some` once the connection is of no more use, with the cause if a request was lost.
    pub fn ending(&self) -> Option<Option<String>> {
        (self.cut.is_some() || (self.is_going_away && self.stream.is_none())).then(|| self.cut.clone())
    }

    /// Whether the last read's timestamp may be that of bytes which came after its part of the reply.
    pub fn take_trailing_control(&mut self) -> bool {
        self.frames.take_trailing_control()
    }

    /// Frames an HTTP/1.1 request, as far as the server's windows allow. The rest follows as they open.
    pub fn request(&mut self, request: &[u8]) -> io::Result<()> {
        self.frames.acks = 0;
        let mut send = || -> Result<_, Box<dyn std::error::Error + Send + Sync>> {
            let (head, body) = parse_request(request, self.scheme)?;
            let (response, mut upload) = self.sender.send_request(head, body.is_empty())?;
            if !body.is_empty() {
                upload.send_data(self.unsent_body.insert(Bytes::copy_from_slice(body)).clone(), true)?;
            }
            Ok(response)
        };
        let response = send().inspect_err(|error| self.cut = Some(error.to_string())).map_err(io::Error::other)?;
        self.stream = Some(Stream::AwaitingHead(response));
        let _ = Pin::new(&mut self.connection).poll(&mut context());
        Ok(())
    }

    /// Takes what the server sent, and hands `sink` the response as HTTP/1.1.
    pub fn feed(&mut self, bytes: &[u8], mut sink: impl FnMut(&[u8])) -> Result<(), Failure> {
        let outcome = self.frames.scan(bytes).and_then(|()| self.advance(bytes, &mut sink));
        if outcome.is_err() {
            self.mark_taken(&mut sink);
        }
        outcome
    }

    fn advance(&mut self, bytes: &[u8], sink: &mut impl FnMut(&[u8])) -> Result<(), Failure> {
        self.pipe.lock().incoming.extend(bytes);
        let closed = Pin::new(&mut self.connection).poll(&mut context());
        self.unsent_body.take_if(|body| body.is_unique());
        // A GOAWAY fails only the streams that the server did not take.
        let (error, is_taken) = match (self.relay(sink), closed, self.sender.poll_ready(&mut context())) {
            (Err(error), ..) => {
                let is_taken = error.is_reset() && error.reason() != Some(Reason::REFUSED_STREAM);
                (error, is_taken)
            }
            (_, Ready(Err(error)), _) | (_, _, Ready(Err(error))) if error.reason() != Some(Reason::NO_ERROR) => {
                (error, true)
            }
            (_, closed, ready) => {
                self.is_going_away |= closed.is_ready() || matches!(ready, Ready(Err(_)));
                return Ok(());
            }
        };
        match error.reason() {
            Some(Reason::HTTP_1_1_REQUIRED) => return Err(not_spoken()),
            Some(reason) if error.is_remote() => {
                let what = if error.is_reset() { "reset the stream" } else { "sent GOAWAY" };
                self.cut = Some(format!("the server {what} ({reason:?})"));
            }
            _ => return Err(broken(error)),
        }
        if is_taken {
            self.mark_taken(sink);
        }
        Ok(())
    }

    /// Hands on all that has come of the response.
    fn relay(&mut self, sink: &mut impl FnMut(&[u8])) -> Result<(), h2::Error> {
        if let Some(Stream::AwaitingHead(response)) = &mut self.stream {
            while let Ready(Some(Ok(_))) = response.poll_informational(&mut context()) {
                sink(TAKEN);
            }
            let Ready(response) = Pin::new(response).poll(&mut context())? else { return Ok(()) };
            let (head, body) = response.into_parts();
            if head.status == http::StatusCode::HTTP_VERSION_NOT_SUPPORTED {
                return Err(Reason::HTTP_1_1_REQUIRED.into());
            }
            sink(&response_head(&head));
            self.stream = Some(Stream::Body(body));
        }
        while let Some(Stream::Body(body)) = &mut self.stream {
            match body.poll_data(&mut context())? {
                Pending => break,
                Ready(Some(data)) if data.is_empty() => {}
                Ready(Some(data)) => {
                    let mut size_line = *b"0000\r\n";
                    write!(&mut size_line[..4], "{:04x}", data.len()).expect("a frame's length has four digits");
                    [&size_line[..], &data, b"\r\n"].into_iter().for_each(&mut *sink);
                    body.flow_control().release_capacity(data.len())?;
                }
                Ready(None) => {
                    // A reply that ends before its request has leaves the stream open at the server.
                    self.is_going_away |= self.unsent_body.is_some();
                    self.stream = None;
                    sink(b"0\r\n\r\n");
                }
            }
        }
        Ok(())
    }

    fn mark_taken(&self, sink: &mut impl FnMut(&[u8])) {
        if matches!(self.stream, Some(Stream::AwaitingHead(_))) {
            sink(TAKEN);
        }
    }
}
