//! How others watch and steer the daemon: snapshots go out, and commands come in.

mod cgminer;
pub mod control;
mod prometheus;

use crate::{
    config::MonitorSettings,
    plumbing::{errand::Errands, server},
    status::Stats,
};
use anyhow::{Context, Result};
use control::Commands;
use std::{net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
    time::timeout,
};
use tracing::{info, warn};

/// For each listener.
const MAX_CLIENTS: usize = 128;
const CLIENT_LIFETIME: Duration = Duration::from_secs(10);
const STUCK_BINDS: usize = 16;

/// Where it listens, and its task, which ends when this is dropped.
type Listener<Place> = Option<(Place, JoinSet<()>)>;

pub struct Monitors {
    stats: Arc<Stats>,
    commands: Commands,
    errands: Errands,
    control: Listener<PathBuf>,
    prometheus: Listener<SocketAddr>,
    cgminer: Listener<SocketAddr>,
}

impl Monitors {
    pub fn new(stats: Arc<Stats>, commands: Commands) -> Self {
        let errands = Errands::with_seats(STUCK_BINDS);
        Self { stats, commands, errands, control: None, prometheus: None, cgminer: None }
    }

    /// Starts each listener that is not yet where it belongs, and returns why any could not.
    pub async fn configure(&mut self, settings: &MonitorSettings) -> Vec<anyhow::Error> {
        let stats = &self.stats.clone();
        // Ports are freed first, since a new address may overlap an old one.
        for (listener, wanted) in [(&mut self.prometheus, settings.prometheus), (&mut self.cgminer, settings.cgminer)] {
            if let Some((_, mut task)) = listener.take_if(|(address, _)| Some(*address) != wanted) {
                task.shutdown().await;
            }
        }
        let results = [
            self.move_control(settings.control_socket.clone().unwrap_or_else(control::usual_socket)).await,
            listen(&mut self.prometheus, "Prometheus metrics", settings.prometheus, stats, prometheus::serve).await,
            listen(&mut self.cgminer, "the cgminer API", settings.cgminer, stats, cgminer::serve).await,
        ];
        results.into_iter().filter_map(Result::err).collect()
    }

    /// The old socket stays unless the new one works, so that the mistake can be mended through it.
    async fn move_control(&mut self, path: PathBuf) -> Result<()> {
        if self.control.as_ref().is_none_or(|(served, _)| *served != path) {
            let serving = control::listen(&path, &self.errands, self.stats.clone(), self.commands.clone())
                .await
                .with_context(|| format!("no control socket at {}", path.display()))?;
            self.control = Some((path, JoinSet::from_iter([serving])));
        }
        Ok(())
    }
}

async fn listen<Serving>(
    running: &mut Listener<SocketAddr>,
    what: &str,
    address: Option<SocketAddr>,
    stats: &Arc<Stats>,
    serve: fn(TcpStream, Arc<Stats>) -> Serving,
) -> Result<()>
where
    Serving: Future + Send + 'static,
{
    let Some(address) = address.filter(|_| running.is_none()) else { return Ok(()) };
    let listener = TcpListener::bind(address).await.with_context(|| format!("cannot serve {what} on {address}"))?;
    info!("serving {what} on {address}");
    if !address.ip().is_loopback() {
        warn!("{address} is not loopback: whoever reaches it can read the pools' addresses and user names");
    }

    let stats = stats.clone();
    let serve = move |stream| timeout(CLIENT_LIFETIME, serve(stream, stats.clone()));
    let serving = server::serve_clients(move |task| listener.poll_accept(task), MAX_CLIENTS, serve);
    *running = Some((address, JoinSet::from_iter([serving])));
    Ok(())
}
