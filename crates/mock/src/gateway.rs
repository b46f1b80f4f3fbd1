//! A gateway that speaks only HTTP/2, by the `h2` crate, in front of a mock.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use bytes::Bytes;
use h2::server::SendResponse;
use h2::{Reason, RecvStream};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::oneshot;
use tokio_rustls::TlsAcceptor;

use crate::{Identity, Mock};

/// Takes connections until it is dropped.
pub struct Gateway {
    url: String,
    connections: Arc<AtomicUsize>,
    _alive: oneshot::Sender<()>,
}

impl Gateway {
    /// Each connection is sent away, in good order, after `max_streams`.
    pub fn before(mock: &Mock, identity: Option<&Identity>, max_streams: usize) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http{}://{}", if identity.is_some() { "s" } else { "" }, listener.local_addr().unwrap());
        let tls = identity.map(|identity| TlsAcceptor::from(identity.server_config(&[b"h2"])));
        let (behind, connections) = (mock.address, Arc::<AtomicUsize>::default());
        let (counter, (alive, dropped)) = (connections.clone(), oneshot::channel());
        let accept = async move {
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            while let Ok((socket, _)) = listener.accept().await {
                counter.fetch_add(1, SeqCst);
                socket.set_nodelay(true).unwrap();
                let tls = tls.clone();
                tokio::spawn(async move {
                    match tls {
                        Some(tls) => serve(tls.accept(socket).await.ok()?, behind, max_streams).await,
                        None => serve(socket, behind, max_streams).await,
                    }
                });
            }
        };
        thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
            runtime.spawn(accept);
            runtime.block_on(dropped)
        });
        Self { url, connections, _alive: alive }
    }

    pub fn url(&self) -> String {
        self.url.clone()
    }

    pub fn connections(&self) -> usize {
        self.connections.load(SeqCst)
    }
}

async fn serve(socket: impl AsyncRead + AsyncWrite + Unpin, behind: SocketAddr, max_streams: usize) -> Option<()> {
    let mut builder = h2::server::Builder::new();
    let handshake =
        builder.max_concurrent_streams(1).header_table_size(0).initial_window_size(20_000).handshake(socket);
    let mut connection = handshake.await.ok()?;
    for served in 1.. {
        let (request, respond) = connection.accept().await?.ok()?;
        tokio::spawn(forward(request, respond, behind));
        if served == max_streams {
            connection.graceful_shutdown();
        }
    }
    Some(())
}

async fn forward(
    request: http::Request<RecvStream>,
    mut respond: SendResponse<Bytes>,
    behind: SocketAddr,
) -> Option<()> {
    let (head, mut body) = request.into_parts();
    let start =
        format!("{} {} HTTP/1.1\r\nhost: {}\r\n", head.method, head.uri.path_and_query()?, head.uri.authority()?);
    let lines = head.headers.iter().map(|(name, value)| format!("{name}: {}\r\n", value.to_str().unwrap()));
    let mut bytes = format!("{start}{}\r\n", lines.collect::<String>()).into_bytes();
    while let Some(part) = body.data().await {
        let part = part.ok()?;
        body.flow_control().release_capacity(part.len()).ok()?;
        bytes.extend(part);
    }
    thread::spawn(move || {
        if relay(&bytes, behind, &mut respond).is_err() {
            respond.send_reset(Reason::INTERNAL_ERROR);
        }
    });
    Some(())
}

/// Each of the mock's chunks becomes a DATA frame, and a stream ends with trailers.
fn relay(
    request: &[u8],
    behind: SocketAddr,
    respond: &mut SendResponse<Bytes>,
) -> Result<(), Box<dyn std::error::Error>> {
    let mut socket = TcpStream::connect(behind)?;
    socket.write_all(request)?;
    let mut reader = BufReader::new(socket);
    let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let status = head.first().and_then(|line| line.split(' ').nth(1)).ok_or("no reply")?;
    let response = http::Response::builder().status(status).header("server", "a gateway").body(())?;
    let mut stream = respond.send_response(response, false)?;
    if let Some(length) = head.iter().find_map(|line| line.strip_prefix("content-length: ")) {
        return Ok(stream.send_data(take(&mut reader, length.parse()?)?, true)?);
    }
    loop {
        let mut size = String::new();
        reader.read_line(&mut size)?;
        let size = usize::from_str_radix(size.trim(), 16)?;
        if size == 0 {
            return Ok(stream.send_trailers([(http::header::ETAG, 1.into())].into_iter().collect())?);
        }
        stream.send_data(take(&mut reader, size + 2)?.slice(..size), false)?;
    }
}

fn take(reader: &mut impl Read, length: usize) -> io::Result<Bytes> {
    let mut bytes = vec![0; length];
    reader.read_exact(&mut bytes).map(|()| bytes.into())
}
