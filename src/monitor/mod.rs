//! The daemon's listeners: the `control` socket, the `http` port and the `cgminer` API. All three report from one
//! `snapshot`, and only `control` takes commands. [`Monitors`] starts them, and moves them on a reload.

mod cgminer;
pub mod control;
mod http;
mod problems;
mod prometheus;
pub mod snapshot;

use crate::{
    config::MonitorSettings,
    util::{blocking_pool::BlockingPool, server},
};
use anyhow::{Context, Result};
use control::Commands;
use futures_util::FutureExt;
use http::HttpPort;
use snapshot::Observer;
use std::{net::SocketAddr, path::PathBuf, time::Duration};
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
    time::timeout,
};
use tracing::{info, warn};

/// The limit applies to each listener.
const MAX_CLIENTS: usize = 128;
const CLIENT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_STUCK_BINDS: usize = 16;

/// A listener's address and its async task, which ends when this is dropped.
type Listener<Address> = Option<(Address, JoinSet<()>)>;

pub struct Monitors {
    observer: Observer,
    commands: Commands,
    blocking: BlockingPool,
    control: Listener<PathBuf>,
    http: Listener<SocketAddr>,
    cgminer: Listener<SocketAddr>,
}

impl Monitors {
    pub fn new(observer: Observer, commands: Commands) -> Self {
        let blocking = BlockingPool::with_threads(MAX_STUCK_BINDS);
        Self { observer, commands, blocking, control: None, http: None, cgminer: None }
    }

    /// Starts or moves each listener whose address has changed, and returns the errors.
    pub async fn configure(&mut self, settings: &MonitorSettings) -> Vec<anyhow::Error> {
        let observer = &self.observer.clone();
        // Ports are freed first, since a new address may overlap an old one.
        for (listener, wanted) in [(&mut self.http, settings.prometheus), (&mut self.cgminer, settings.cgminer)] {
            if let Some((_, mut serving)) = listener.take_if(|(address, _)| Some(*address) != wanted) {
                serving.shutdown().await;
            }
        }
        let http = |address| {
            let port = HttpPort::new(observer.clone(), address);
            move |stream| port.clone().serve(stream)
        };
        let cgminer = |_| {
            let observer = observer.clone();
            move |stream| cgminer::serve(stream, observer.clone())
        };
        let results = [
            self.move_control(settings.control_socket.clone().unwrap_or_else(control::default_socket_path)).await,
            listen(&mut self.http, "Prometheus metrics and the status page", settings.prometheus, http).await,
            listen(&mut self.cgminer, "the cgminer API", settings.cgminer, cgminer).await,
        ];
        results.into_iter().filter_map(Result::err).collect()
    }

    /// The old socket stays unless the new one works, so that a corrected config can be reloaded through it.
    async fn move_control(&mut self, path: PathBuf) -> Result<()> {
        if self.control.as_ref().is_none_or(|(served, _)| *served != path) {
            let serving = control::listen(&path, &self.blocking, self.observer.clone(), self.commands.clone())
                .await
                .with_context(|| format!("no control socket at {}", path.display()))?;
            self.control = Some((path, JoinSet::from_iter([serving.boxed()])));
        }
        Ok(())
    }
}

/// `server_at` makes the function that serves one client.
async fn listen<Serve, Serving>(
    running: &mut Listener<SocketAddr>,
    what: &str,
    address: Option<SocketAddr>,
    server_at: impl FnOnce(SocketAddr) -> Serve,
) -> Result<()>
where
    Serve: Fn(TcpStream) -> Serving + Send + 'static,
    Serving: Future + Send + 'static,
{
    let Some(address) = address.filter(|_| running.is_none()) else { return Ok(()) };
    let listener = TcpListener::bind(address).await.with_context(|| format!("cannot serve {what} on {address}"))?;
    info!("serving {what} on {address}");
    if !address.ip().is_loopback() {
        warn!("{address} is not loopback: whoever reaches it can read the pools' addresses and user names");
    }

    let serve = server_at(address);
    let serve = move |stream| timeout(CLIENT_TIMEOUT, serve(stream));
    let serving = server::serve_clients(move |waker| listener.poll_accept(waker), MAX_CLIENTS, serve);
    *running = Some((address, JoinSet::from_iter([serving.boxed()])));
    Ok(())
}
