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

/// The listeners. One that cannot start is logged, and mining goes on without it.
#[derive(Default)]
pub struct Monitors {
    control: JoinSet<()>,
    network: JoinSet<()>,
    settings: Option<MonitorSettings>,
}

impl Monitors {
    /// The control socket is left alone unless its own key changed.
    pub async fn configure(&mut self, settings: &MonitorSettings, stats: &Arc<Stats>, commands: &Commands) {
        let before = self.settings.replace(settings.clone());
        if before.as_ref().is_none_or(|before| before.control_socket != settings.control_socket) {
            self.control.shutdown().await;
            self.control.spawn(control::serve(settings.control_socket.clone(), stats.clone(), commands.clone()));
        }
        if before.as_ref() != Some(settings) {
            self.network.shutdown().await;
            if let Some(address) = settings.prometheus {
                self.network.spawn(listen("Prometheus metrics", address, stats.clone(), prometheus::serve));
            }
            if let Some(address) = settings.cgminer {
                self.network.spawn(listen("the cgminer API", address, stats.clone(), cgminer::serve));
            }
        }
    }
}

async fn listen<Serving>(
    what: &str,
    address: SocketAddr,
    stats: Arc<Stats>,
    serve: fn(TcpStream, Arc<Stats>) -> Serving,
) where
    Serving: Future + Send + 'static,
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
