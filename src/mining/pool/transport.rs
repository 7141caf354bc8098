//! A byte stream to a pool: TCP, through its proxy if it has one, under TLS if its URL says so.

use super::{Failure, PoolConfig, settings::Proxy};
use crate::util::{blocking_pool::BlockingPool, tls};
use anyhow::{Context, Result};
use rustls::{ClientConfig, pki_types::ServerName};
use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};
use tokio::{
    net::TcpStream,
    time::{Instant, timeout_at},
};
use tokio_rustls::{TlsConnector, client::TlsStream};
use tokio_socks::tcp::Socks5Stream;
use tokio_util::either::Either;

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub type Stream = Either<TcpStream, TlsStream<TcpStream>>;

pub async fn connect(config: &PoolConfig, port: u16) -> Result<Stream, Failure> {
    let (host, deadline) = (config.host(), Instant::now() + CONNECT_TIMEOUT);
    let broken = |error: anyhow::Error| Failure::Broken(format!("{error:#}"));
    let connecting = async {
        let tcp = match &config.proxy {
            Some(proxy) => {
                through(proxy, (host, port)).await.with_context(|| format!("the proxy {}", proxy.address))?
            }
            None => TcpStream::connect((host, port)).await?,
        };
        tcp.set_nodelay(true)?;
        Ok(tcp)
    };
    let tcp = timeout_at(deadline, connecting).await.ok().context("connecting timed out").flatten().map_err(broken)?;
    if !config.uses_tls() {
        return Ok(Either::Left(tcp));
    }
    let name = ServerName::try_from(host.to_owned()).context("TLS").map_err(broken)?;
    let connector = TlsConnector::from(Arc::new(tls_settings(config).await.map_err(broken)?));
    match timeout_at(deadline, connector.connect(name, tcp)).await {
        Ok(handshake) => handshake.map(Either::Right).map_err(|error| Failure::of_handshake(error.to_string())),
        Err(_) => Err(Failure::of_handshake("it did not answer in time".into())),
    }
}

/// Unless the pool is pinned, this reads the system's authorities from disk.
pub async fn tls_settings(config: &PoolConfig) -> Result<ClientConfig> {
    static READS: LazyLock<BlockingPool> = LazyLock::new(|| BlockingPool::with_threads(4));
    Ok(match config.tls_fingerprint {
        _ if !config.uses_tls() => tls::trusting_nobody(),
        Some(pin) => tls::client_config(Some(pin)),
        None => {
            READS.run(CONNECT_TIMEOUT, || tls::client_config(None)).await.context("reading the trusted authorities")?
        }
    }?)
}

/// The proxy resolves the name, so no lookup leaves this machine.
async fn through(proxy: &Proxy, target: (&str, u16)) -> Result<TcpStream> {
    let tcp = TcpStream::connect(&proxy.address).await?;
    let stream = match &proxy.login {
        Some((user, password)) => {
            Socks5Stream::connect_with_password_and_socket(tcp, target, user, password.expose()).await
        }
        None => Socks5Stream::connect_with_socket(tcp, target).await,
    };
    Ok(stream?.into_inner())
}
