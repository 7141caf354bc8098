//! How others watch and steer the daemon: snapshots go out, and commands come in.

mod cgminer;
pub mod control;
mod prometheus;

use crate::{config::MonitorSettings, server, status::Stats};
use control::Commands;
use std::{net::SocketAddr, sync::Arc, time::Duration};
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
    time::timeout,
};
use tracing::{error, info, warn};

/// For each listener.
const MAX_CLIENTS: usize = 128;
const CLIENT_LIFETIME: Duration = Duration::from_secs(10);

/// Starts the listeners. One that cannot start is logged, and mining goes on without it.
pub fn start(settings: &MonitorSettings, stats: &Arc<Stats>, commands: &Commands) -> JoinSet<()> {
    let mut listeners = JoinSet::new();
    listeners.spawn(control::serve(settings.control_socket.clone(), stats.clone(), commands.clone()));
    if let Some(address) = settings.prometheus {
        listeners.spawn(listen("Prometheus metrics", address, stats.clone(), prometheus::serve));
    }
    if let Some(address) = settings.cgminer {
        listeners.spawn(listen("the cgminer API", address, stats.clone(), cgminer::serve));
    }
    listeners
}

async fn listen<Serving>(
    what: &str,
    address: SocketAddr,
    stats: Arc<Stats>,
    serve: fn(TcpStream, Arc<Stats>) -> Serving,
) where
    Serving: Future<Output: Send> + Send + 'static,
{
    let listener = match TcpListener::bind(address).await {
        Ok(listener) => listener,
        Err(problem) => return error!("cannot serve {what} on {address}: {problem}; mining goes on"),
    };
    info!("serving {what} on {}", listener.local_addr().unwrap_or(address));
    if !address.ip().is_loopback() {
        warn!("{address} is not loopback: whoever reaches it can read the pools' addresses and user names");
    }

    server::serve_clients(
        |task| listener.poll_accept(task),
        MAX_CLIENTS,
        |stream| timeout(CLIENT_LIFETIME, serve(stream, stats.clone())),
    )
    .await;
}
