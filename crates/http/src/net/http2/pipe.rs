//! The buffers that stand in for a socket under `h2`, so that the connection makes every read and write itself.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

/// Holds any usual read, so that the buffer does not grow while tokens are being timed.
const TYPICAL_READ_BYTES: usize = 1024;

pub(super) struct Buffers {
    pub incoming: VecDeque<u8>,
    pub outgoing: Vec<u8>,
}

#[derive(Clone)]
pub(super) struct Pipe(Arc<Mutex<Buffers>>);

impl Pipe {
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(Buffers {
            incoming: VecDeque::with_capacity(TYPICAL_READ_BYTES),
            outgoing: Vec::new(),
        })))
    }

    pub fn lock(&self) -> MutexGuard<'_, Buffers> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl AsyncRead for Pipe {
    fn poll_read(self: Pin<&mut Self>, _: &mut Context, into: &mut ReadBuf) -> Poll<io::Result<()>> {
        let incoming = &mut self.lock().incoming;
        match incoming.len().min(into.remaining()) {
            0 => Poll::Pending,
            length => Poll::Ready(incoming.read(into.initialize_unfilled_to(length)).map(|read| into.advance(read))),
        }
    }
}

impl AsyncWrite for Pipe {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.lock().outgoing.extend_from_slice(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
