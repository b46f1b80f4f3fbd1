//! The engine behind an OpenAI-style HTTP API, in real time.

mod api;
mod driver;
mod metrics;
mod reply;

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::oneshot;

use self::api::Api;
use crate::Profile;

const BACKLOG: u32 = 16_384;

/// Serves until it is dropped.
pub struct Server {
    address: SocketAddr,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Server {
    /// Port 0 takes any free one.
    pub fn start(profile: Profile, host: &str, port: u16) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let address = (host, port).to_socket_addrs()?.min_by_key(SocketAddr::is_ipv6).ok_or(io::ErrorKind::NotFound)?;
        let listener = runtime.block_on(async {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            socket.listen(BACKLOG)
        })?;
        let address = listener.local_addr()?;
        let api = Arc::new(Api::start(profile)?);
        let (stop, stopped) = oneshot::channel();
        let thread = thread::Builder::new().name("sim-http".into()).spawn(move || {
            runtime.spawn(accept(listener, api));
            let _ = runtime.block_on(stopped);
        })?;
        Ok(Self { address, running: Some((stop, thread)) })
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

async fn accept(listener: TcpListener, api: Arc<Api>) {
    loop {
        let Ok((socket, _)) = listener.accept().await else {
            // Out of descriptors, until some connection closes.
            tokio::time::sleep(Duration::from_millis(10)).await;
            continue;
        };
        let _ = socket.set_nodelay(true);
        let api = api.clone();
        let service = service_fn(move |request| api.clone().answer(request));
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service));
    }
}
