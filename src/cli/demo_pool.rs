//! `reaperd demo-pool`

use super::{
    output::{positive, seconds},
    pool_flags::WrongUsage,
};
use crate::{
    demo_pool::{self, DemoPool, DemoSettings},
    mining::pow::{Algorithm, DatasetKey, Difficulty},
    platform::signals,
};
use anyhow::{Context, Result};
use std::time::Duration;
use tokio::net::TcpListener;

#[derive(clap::Args)]
pub struct Args {
    /// Address and port, which serve every protocol
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8555")]
    listen: String,
    /// The algorithm of the pool's jobs
    #[arg(long, short, visible_alias = "algo", default_value = "rshash", ignore_case = true)]
    algorithm: Algorithm,
    /// A fixed share difficulty [default: about one share per second]
    #[arg(long, value_name = "D", value_parser = |text: &str| positive(text).map(Difficulty))]
    difficulty: Option<Difficulty>,
    /// The first block's height, which for kawpow, firopow and autolykos2 sets the size of the DAG or table
    #[arg(long, value_name = "H", default_value = "1")]
    height: u32,
    /// Time between blocks
    #[arg(long, value_name = "N", default_value = "30", value_parser = seconds)]
    block_seconds: Duration,
}

pub async fn run(Args { listen, algorithm, difficulty, height, block_seconds }: Args) -> Result<()> {
    DatasetKey::at(algorithm, height).map_err(|error| WrongUsage(error.to_string()))?;
    let listener = TcpListener::bind(&listen).await.with_context(|| format!("cannot listen on {listen}"))?;
    let address = listener.local_addr()?;
    let getwork = algorithm.dialect.getwork().map_or(String::new(), |_| format!("http://{address} and "));
    tracing::info!("demo pool for {algorithm} at {getwork}stratum+tcp://{address}; any login works");
    if algorithm.has_stratum2 {
        tracing::info!("Stratum V2 is on the same port, as {}", demo_pool::stratum2_url(address));
    }
    let pool = DemoPool::new(DemoSettings { algorithm, height, difficulty, block_every: block_seconds, reports: true });
    tokio::select! {
        () = pool.clone().serve(listener) => {}
        _ = signals::next() => pool.report(),
    }
    Ok(())
}
