//! Puts a registry at a distance, and counts what passes.

use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use http_body_util::BodyExt;
use hyper::{Method, Request, Response, body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use reqwest::{Body, Client};
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinHandle,
    time::sleep,
};

use crate::{Result, registry};

const PER_REQUEST: Duration = Duration::from_millis(40);
const PER_CONNECTION: Duration = Duration::from_millis(80);

#[derive(Clone, Copy, Default)]
pub struct Traffic {
    pub requests: u64,
    pub manifest_gets: u64,
    /// Of blobs alone.
    pub bytes: u64,
}

struct Relay {
    registry: SocketAddr,
    client: Client,
    requests: AtomicU64,
    manifest_gets: AtomicU64,
    bytes: AtomicU64,
}

pub struct Proxy {
    pub address: SocketAddr,
    relay: Arc<Relay>,
    accepting: JoinHandle<()>,
}

impl Proxy {
    pub async fn start(registry: SocketAddr) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let address = listener.local_addr()?;
        let [requests, manifest_gets, bytes] = [0; 3].map(AtomicU64::new);
        let relay = Arc::new(Relay { registry, client: registry::client()?, requests, manifest_gets, bytes });
        let shared = Arc::clone(&relay);
        let accepting = tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(Arc::clone(&shared).serve(socket));
            }
        });
        Ok(Self { address, relay, accepting })
    }

    /// What has passed since the last call.
    pub fn take_traffic(&self) -> Traffic {
        let Relay { requests, manifest_gets, bytes, .. } = &*self.relay;
        let [requests, manifest_gets, bytes] =
            [requests, manifest_gets, bytes].map(|count| count.swap(0, Relaxed));
        Traffic { requests, manifest_gets, bytes }
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.accepting.abort();
    }
}

impl Relay {
    async fn serve(self: Arc<Self>, socket: TcpStream) {
        let _ = socket.set_nodelay(true);
        sleep(PER_CONNECTION).await;
        let service = service_fn(|request| Arc::clone(&self).forward(request));
        // crane and skopeo try TLS first, which ends here.
        let _ = http1::Builder::new().serve_connection(TokioIo::new(socket), service).await;
    }

    /// `Host` is passed on, so the registry's `Location`s lead back to the proxy.
    async fn forward(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<Body>> {
        let (head, body) = request.into_parts();
        let is_blob = head.uri.path().contains("/blobs/");
        self.requests.fetch_add(1, Relaxed);
        self.manifest_gets.fetch_add(
            (head.method == Method::GET && head.uri.path().contains("/manifests/")).into(),
            Relaxed,
        );
        sleep(PER_REQUEST).await;
        let onward = self.client.request(head.method, format!("http://{}{}", self.registry, head.uri));
        let reply = onward.headers(head.headers).body(self.counted(Body::wrap(body), is_blob)).send().await?;
        let is_blob = is_blob && reply.status().is_success();
        Ok(Response::from(reply).map(|body| self.counted(body, is_blob)))
    }

    fn counted(self: &Arc<Self>, body: Body, is_blob: bool) -> Body {
        if !is_blob {
            return body;
        }
        let relay = Arc::clone(self);
        Body::wrap(body.map_frame(move |frame| {
            relay.bytes.fetch_add(frame.data_ref().map_or(0, |data| data.len() as u64), Relaxed);
            frame
        }))
    }
}
