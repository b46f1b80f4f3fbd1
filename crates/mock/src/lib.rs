//! A scripted HTTP server on loopback, for tests. A script writes a reply byte by byte, as well or as badly as it likes.

mod fault;
mod gateway;
mod responder;
mod tls;

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::thread;

pub use fault::{ConnectFault, Fault};
pub use gateway::Gateway;
pub use responder::{Responder, delta, usage};
use serde_json::{Value, json};
pub use tls::Identity;

pub const MODEL: &str = "mock";
/// What the mock's chat template adds to a prompt's words.
pub const TEMPLATE_TOKENS: u64 = 5;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Value,
}

impl Request {
    pub fn prompt(&self) -> &str {
        self.body["messages"][0]["content"].as_str().or(self.body["prompt"].as_str()).unwrap_or("")
    }

    pub fn prompt_tokens(&self) -> u64 {
        self.prompt().split_whitespace().count() as u64 + TEMPLATE_TOKENS
    }

    pub fn max_tokens(&self) -> u64 {
        self.body["max_tokens"].as_u64().or(self.body["max_completion_tokens"].as_u64()).unwrap_or(0)
    }

    /// Its run's tag, and its own id in that run's records, with a `w` before it in the warm-up.
    pub fn tag_and_id(&self) -> Option<(&str, &str)> {
        self.headers.get("x-request-id")?.rsplit_once('-')
    }

    /// Part of a measurement, and no check before one.
    pub fn is_load(&self) -> bool {
        self.max_tokens() > 1
    }
}

type Script = dyn Fn(&Request, &mut Responder) + Send + Sync;

#[derive(Default)]
struct Seen {
    requests: Mutex<Vec<Request>>,
    load: AtomicUsize,
    connections: Mutex<Vec<Weak<TcpStream>>>,
    stopped: AtomicBool,
    /// With the number of load requests after which it holds.
    door: OnceLock<(ConnectFault, usize)>,
}

impl Seen {
    fn door(&self) -> Option<ConnectFault> {
        self.door.get().filter(|(_, after)| self.load.load(SeqCst) >= *after).map(|(door, _)| *door)
    }
}

/// Takes connections until it is dropped.
pub struct Mock {
    address: SocketAddr,
    script: Arc<Script>,
    tls: Option<Arc<rustls::ServerConfig>>,
    seen: Arc<Seen>,
    acceptor: Option<thread::JoinHandle<()>>,
}

impl Mock {
    /// Lists one model and passes its checks. `script` answers the load.
    pub fn start(script: impl Fn(&Request, &mut Responder) + Send + Sync + 'static) -> Self {
        Self::start_as(None, script)
    }

    /// The same, over TLS if it has an `identity`.
    pub fn start_as(
        identity: Option<&Identity>,
        script: impl Fn(&Request, &mut Responder) + Send + Sync + 'static,
    ) -> Self {
        Self::new(
            identity,
            move |request, out| if request.is_load() { script(request, out) } else { healthy(request, out) },
        )
    }

    /// `script` answers everything.
    pub fn raw(script: impl Fn(&Request, &mut Responder) + Send + Sync + 'static) -> Self {
        Self::new(None, script)
    }

    pub fn with_tls(identity: &Identity) -> Self {
        Self::new(Some(identity), healthy)
    }

    fn new(identity: Option<&Identity>, script: impl Fn(&Request, &mut Responder) + Send + Sync + 'static) -> Self {
        let (address, tls) = ((Ipv4Addr::LOCALHOST, 0).into(), identity.map(|identity| identity.server_config(&[])));
        let mut mock = Self { address, script: Arc::new(script), tls, seen: Arc::default(), acceptor: None };
        mock.listen();
        mock
    }

    /// After a [`Self::crash`], on the same port.
    pub fn listen(&mut self) {
        let listener = TcpListener::bind(self.address).unwrap();
        self.address = listener.local_addr().unwrap();
        self.seen.stopped.store(false, SeqCst);
        let (script, seen, tls) = (self.script.clone(), self.seen.clone(), self.tls.clone());
        self.acceptor = Some(thread::spawn(move || {
            for socket in listener.incoming().flatten().take_while(|_| !seen.stopped.load(SeqCst)).map(Arc::new) {
                seen.connections.lock().unwrap().push(Arc::downgrade(&socket));
                let _ = socket.set_nodelay(true);
                let (script, seen, tls) = (script.clone(), seen.clone(), tls.clone());
                thread::spawn(move || match (seen.door(), tls) {
                    (Some(door), _) => door.meet(&mut Responder::new(&mut &*socket, &socket)),
                    (None, Some(config)) => serve(tls::accept(config, &socket), &socket, &*script, &seen),
                    (None, None) => serve(&*socket, &socket, &*script, &seen),
                });
            }
        }));
    }

    /// Refuses new connections, and cuts those that are open.
    pub fn crash(&mut self) {
        self.stop_listening();
        for socket in self.seen.connections.lock().unwrap().iter().filter_map(Weak::upgrade) {
            let _ = socket.shutdown(Shutdown::Both);
        }
    }

    fn stop_listening(&mut self) {
        self.seen.stopped.store(true, SeqCst);
        if let Some(acceptor) = self.acceptor.take() {
            // A connection ends its wait.
            let _ = TcpStream::connect(self.address).map(|_| acceptor.join());
        }
    }

    /// Once it has taken so many load `requests` it takes no more, and new connections meet the `door`.
    pub fn shutting_after(self, requests: usize, door: ConnectFault) -> Self {
        self.seen.door.set((door, requests)).expect("a mock has one door");
        self
    }

    pub fn url(&self) -> String {
        format!("http{}://{}", if self.tls.is_some() { "s" } else { "" }, self.address)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.seen.requests.lock().unwrap().clone()
    }

    pub fn load(&self) -> Vec<Request> {
        self.requests().into_iter().filter(Request::is_load).collect()
    }

    pub fn connections(&self) -> usize {
        self.seen.connections.lock().unwrap().len()
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.stop_listening();
    }
}

/// What a well-behaved server answers.
pub fn healthy(request: &Request, out: &mut Responder) {
    let route = request.path.split('?').next().unwrap_or("");
    match request.method.as_str() {
        "GET" if route.ends_with("/v1/models") => out.json(200, &json!({ "data": [{ "id": MODEL }] })),
        "POST" if route.ends_with("completions") => out.reply(request, 0),
        _ => out.json(404, &json!({ "error": "no such route" })),
    }
}

fn serve(socket: impl Read + Write, wire: &TcpStream, script: &Script, seen: &Seen) {
    let (mut reader, mut is_stale) = (BufReader::new(socket), false);
    while let Some(request) = read_request(&mut reader).filter(|_| !seen.stopped.load(SeqCst) && seen.door().is_none())
    {
        seen.requests.lock().unwrap().push(request.clone());
        seen.load.fetch_add(request.is_load().into(), SeqCst);
        let mut out = Responder::new(reader.get_mut(), wire);
        if is_stale {
            out.reset()
        } else {
            script(&request, &mut out)
        }
        is_stale = out.is_stale;
        if !out.is_open() {
            break;
        }
    }
}

fn read_request(reader: &mut impl BufRead) -> Option<Request> {
    let mut lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let first = lines.next()?;
    let (method, rest) = first.split_once(' ')?;
    let header = |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_string()));
    let headers: BTreeMap<_, _> = lines.filter_map(header).collect();
    let mut body = vec![0; headers.get("content-length").map_or(Some(0), |length| length.parse().ok())?];
    reader.read_exact(&mut body).ok()?;
    let (path, body) = (rest.split(' ').next()?.into(), serde_json::from_slice(&body).unwrap_or_default());
    Some(Request { method: method.into(), path, headers, body })
}
