//! `reaperd demo`

use super::{output::seconds, pool_flags::WrongUsage};
use crate::{
    config::Config,
    daemon::{self, Limits, Origin},
    demo_pool::{self, DemoPool, DemoSettings},
    mining::pow::Algorithm,
    opencl,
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
    /// What to mine; with --protocol stratum2 the default is sha256d
    #[arg(
        long,
        short,
        visible_alias = "algo",
        default_value = "rshash",
        default_value_if("protocol", "stratum2", "sha256d"),
        ignore_case = true
    )]
    algorithm: Algorithm,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum DemoProtocol {
    Getwork,
    Stratum,
    Stratum2,
}

pub async fn run(Args { seconds, protocol, algorithm }: Args) -> Result<()> {
    if matches!(protocol, DemoProtocol::Getwork) && algorithm.dialect.getwork().is_none() {
        Err(WrongUsage(format!("{algorithm} is mined over Stratum only; leave out --protocol")))?;
    }
    if matches!(protocol, DemoProtocol::Stratum2) && !algorithm.has_stratum2 {
        Err(WrongUsage(format!("Stratum V2 does not cover {algorithm}; add --algorithm sha256d")))?;
    }
    let has_gpu = opencl::discover().devices.iter().any(|info| info.is_gpu && info.left_out.is_none());
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let address = listener.local_addr()?;
    let pool = DemoPool::new(DemoSettings {
        algorithm,
        height: 1,
        difficulty: None,
        block_every: Duration::from_secs(12),
        reports: false,
    });
    tokio::spawn(pool.clone().serve(listener));

    info!("demo: a pool on {address} checks every share; nothing is earned, and nothing leaves this machine");
    info!("demo: {}", if has_gpu { "mining on the GPU" } else { "no GPU was found, so reaperd is mining on the CPU" });
    let url = match protocol {
        DemoProtocol::Getwork => format!("http://{address}"),
        DemoProtocol::Stratum => format!("stratum+tcp://{address}"),
        DemoProtocol::Stratum2 => demo_pool::stratum2_url(address),
    };
    let device = if has_gpu { "gpu" } else { "cpu" };
    let text = format!("devices = ['{device}']\n[[pool]]\nurl = '{url}'\nalgorithm = '{algorithm}'\nuser = 'demo'");
    let limits = Limits { mining: Some(seconds), ..Limits::default() };
    let result = daemon::run(Config::parse(Path::new("demo"), &text)?, Origin::Demo, limits).await;
    pool.report();
    result
}
