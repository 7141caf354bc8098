//! `reaperd demo`

use super::{output::seconds, pool_flags::WrongUsage};
use crate::{
    config::Config,
    daemon,
    daemon::{Limits, Origin},
    demo_pool::{DemoPool, DemoSettings},
    mining::pow::{Algorithm, Dialect},
    opencl,
    plumbing::background,
};
use anyhow::Result;
use std::{net::Ipv4Addr, path::Path, time::Duration};
use tokio::net::TcpListener;
use tracing::info;

#[derive(clap::Args)]
pub struct Args {
    /// How long to mine
    #[arg(long, value_name = "N", default_value = "30", value_parser = seconds)]
    seconds: Duration,
    /// How the miner speaks to the pool
    #[arg(long, default_value = "stratum", ignore_case = true)]
    protocol: DemoProtocol,
    /// What to mine
    #[arg(long, short, visible_alias = "algo", default_value = "rshash", ignore_case = true)]
    algorithm: Algorithm,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum DemoProtocol {
    Getwork,
    Stratum,
}

pub async fn run(Args { seconds, protocol, algorithm }: Args) -> Result<()> {
    if matches!(protocol, DemoProtocol::Getwork) && algorithm.dialect == Dialect::ProgPow {
        Err(WrongUsage(format!("{algorithm} is mined over Stratum only; leave out --protocol")))?;
    }
    let has_gpu = opencl::discover().devices.iter().any(|device| device.is_gpu);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let address = listener.local_addr()?;
    let pool = DemoPool::new(DemoSettings {
        algorithm,
        height: 1,
        difficulty: None,
        block_every: Duration::from_secs(12),
        reports: false,
    });
    background::spawn(pool.clone().serve(listener));

    info!("demo: a pool on {address} checks every share; nothing is earned, and nothing leaves this machine");
    info!("demo: {}", if has_gpu { "mining on the GPU" } else { "no GPU was found, so mining on the CPU" });
    let scheme = match protocol {
        DemoProtocol::Getwork => "http",
        DemoProtocol::Stratum => "stratum+tcp",
    };
    let device = if has_gpu { "gpu" } else { "cpu" };
    let text = format!(
        "devices = ['{device}']\n[[pool]]\nurl = '{scheme}://{address}'\nalgorithm = '{algorithm}'\nuser = 'demo'"
    );
    let result = daemon::run(
        Config::parse(Path::new("demo"), &text)?,
        Origin::Demo,
        Limits { mining: Some(seconds), ..Limits::default() },
    )
    .await;
    pool.report();
    result
}
