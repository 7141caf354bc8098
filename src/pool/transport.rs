//! A byte stream to a pool: TCP, through its proxy if it has one, under TLS if its URL says so.

use crate::{
    config::{PoolConfig, Proxy},
    tls,
};
use anyhow::{Context, Result};
use std::{sync::Arc, time::Duration};
use tokio::net::TcpStream;
use tokio_rustls::{TlsConnector, client::TlsStream};
use tokio_socks::tcp::Socks5Stream;
use tokio_util::either::Either;

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub type Stream = Either<TcpStream, TlsStream<TcpStream>>;

/// An IPv6 address comes without its brackets.
pub fn host(config: &PoolConfig) -> &str {
    config.url.host_str().unwrap_or_default().trim_matches(['[', ']'])
}

pub async fn connect(config: &PoolConfig, port: u16) -> Result<Stream> {
    let host = host(config);
    let connecting = async {
        let tcp = match &config.proxy {
            Some(proxy) => {
                through(proxy, (host, port)).await.with_context(|| format!("the proxy {}", proxy.address))?
            }
            None => TcpStream::connect((host, port)).await?,
        };
        tcp.set_nodelay(true)?;
        if !config.uses_tls() {
            return Ok(Either::Left(tcp));
        }
        let connector = TlsConnector::from(Arc::new(tls::client_config(config.tls_fingerprint)?));
        Ok(Either::Right(connector.connect(host.to_owned().try_into()?, tcp).await.context("TLS")?))
    };
    tokio::time::timeout(CONNECT_TIMEOUT, connecting).await.ok().context("connecting timed out")?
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
