//! Stratum V2's reference pool judges our shares. Only its templates are made up.

use crate::support::{
    eventually,
    hashing::Algorithm::Sha256d,
    in_project,
    miner::{Miner, ON_CPU_AT_FULL_LOAD, ON_OPENCL, Process},
    net::{Server, free_address},
    pool::section,
    stratum2_pool::{
        chain::{Chain, EASY_BITS, HARD_BITS},
        url_for,
        wire::{self, Action, SECRET_KEY, authority_key, frame_of},
    },
};
use common_messages_sv2::SetupConnectionSuccess;
use parsers_sv2::{AnyMessageOwned as Message, TemplateDistributionOwned as Distribution};
use std::{
    fs::{self, File},
    net::SocketAddr,
    path::PathBuf,
    process::Command,
    sync::{Arc, Mutex},
};
use tempfile::TempDir;
use template_distribution_sv2::SubmitSolutionOwned;
use tokio::sync::mpsc;

/// It stands in for a node.
struct Provider {
    chain: Chain,
    pool: Option<mpsc::UnboundedSender<Action>>,
    solutions: Vec<SubmitSolutionOwned>,
}

impl Provider {
    fn start(address: SocketAddr) -> (Arc<Mutex<Self>>, Server) {
        let provider = Arc::new(Mutex::new(Self { chain: Chain::new(), pool: None, solutions: Vec::new() }));
        let shared = provider.clone();
        let server = Server::start(address, None, move |stream| {
            let ((sender, actions), provider) = (mpsc::unbounded_channel(), shared.clone());
            provider.lock().unwrap().pool = Some(sender);
            wire::serve(stream, (SECRET_KEY, 0), actions, move |message| provider.lock().unwrap().answer(message))
        });
        (provider, server)
    }

    fn answer(&mut self, message: Message) {
        match message {
            Message::Common(_) => self.send(SetupConnectionSuccess { used_version: 2, flags: 0 }.into()),
            Message::TemplateDistribution(Distribution::SubmitSolution(solution)) => self.solutions.push(solution),
            _ => self.announce_block(),
        }
    }

    fn send(&self, message: Message) {
        assert!(self.pool.as_ref().unwrap().send(Action::Frame(frame_of(message))).is_ok());
    }

    fn announce_block(&self) {
        self.send(Message::TemplateDistribution(Distribution::NewTemplate(self.chain.first_template.clone())));
        self.send(Message::TemplateDistribution(Distribution::SetNewPrevHash(self.chain.tip.clone())));
    }
}

fn pool_config(address: SocketAddr, provider: SocketAddr, shares_per_minute: u32) -> String {
    format!(
        "authority_public_key = '{}'\nauthority_secret_key = '{}'\ncert_validity_sec = 3600\nlisten_address = '{address}'\n\
         coinbase_reward_script = 'raw(51)'\npool_signature = 'test'\nshares_per_minute = {shares_per_minute}.0\nshare_batch_size = 3\n\
         [template_provider_type.Sv2Tp]\naddress = '{provider}'\n",
        authority_key(&SECRET_KEY),
        bitcoin::base58::encode_check(&SECRET_KEY)
    )
}

struct ReferencePool {
    address: SocketAddr,
    provider: Arc<Mutex<Provider>>,
    log: PathBuf,
    _running: (Process, Server, TempDir),
}

fn start_pool(shares_per_minute: u32) -> ReferencePool {
    let (folder, address, provider_address) = (tempfile::tempdir().unwrap(), free_address(), free_address());
    let (provider, server) = Provider::start(provider_address);
    let [config, log] = ["pool.toml", "log"].map(|name| folder.path().join(name));
    fs::write(&config, pool_config(address, provider_address, shares_per_minute)).unwrap();
    let mut command = Command::new(in_project("tests/interop/vendor/bin/pool_sv2"));
    command.arg("-c").arg(config).env("RUST_LOG", "info").stdout(File::create(&log).unwrap());
    let pool = Process(command.spawn().expect("tests/interop/install.sh --stratum2 builds the pool"));

    ReferencePool { address, provider, log, _running: (pool, server, folder) }
}

fn mine_at_the_reference_pool(channel: &str) {
    let ReferencePool { address, provider, log, _running } = start_pool(6);
    let keys = format!("channel = '{channel}'\nsuggest_difficulty = {}", 32.0 * Sha256d.easy());
    let miner = Miner::start(&format!("{ON_OPENCL}{}{keys}", section(&url_for(address), "sha256d")));
    miner.expect_more("/shares/accepted", 30);
    let jobs = miner.count("/pools/0/jobs");
    let update = provider.lock().unwrap().chain.update();
    provider.lock().unwrap().send(Message::TemplateDistribution(Distribution::NewTemplate(update)));
    eventually("a second job", || miner.count("/pools/0/jobs") > jobs);
    miner.expect_more("/shares/accepted", 30);
    let mut accepted = Vec::new();
    for (blocks, bits) in [(1, HARD_BITS), (2, EASY_BITS)] {
        accepted.push(miner.count("/shares/accepted"));
        provider.lock().unwrap().chain.advance(bits);
        provider.lock().unwrap().announce_block();
        eventually("the new block", || miner.count("/pools/0/new_blocks") == blocks);
        miner.expect_more("/shares/accepted", if bits == HARD_BITS { 30 } else { 3 });
    }
    eventually("a block", || !provider.lock().unwrap().solutions.is_empty());
    let shares = miner.settle()["shares"].take();
    eventually("every block", || shares["blocks"] == provider.lock().unwrap().solutions.len());
    let Provider { chain, solutions, .. } = &*provider.lock().unwrap();
    miner.expect_log(&chain.verify(&solutions[0]).to_string());

    let log = fs::read_to_string(log).unwrap();
    let refusals = Vec::from_iter(log.lines().filter(|line| line.contains("SubmitSharesError")));
    println!(
        "{channel}: {accepted:?} accepted before each new block, {} blocks, {} refusals; {shares}",
        solutions.len(),
        refusals.len()
    );
    assert!(log.contains(if channel == "standard" { "SubmitSharesStandard" } else { "SubmitSharesExtended" }));
    assert!(refusals.iter().all(|line| line.contains("stale-share")), "{refusals:?}");
    assert_eq!([&shares["rejected"], &shares["lost"], &shares["hardware_errors"]], [0; 3]);
}

#[test]
#[ignore = "needs the pool from tests/interop/install.sh --stratum2"]
fn it_takes_shares_and_a_block_on_an_extended_channel() {
    mine_at_the_reference_pool("extended");
}

#[test]
#[ignore = "needs the pool from tests/interop/install.sh --stratum2"]
fn it_takes_shares_and_a_block_on_a_standard_channel() {
    mine_at_the_reference_pool("standard");
}

#[test]
#[ignore = "needs the pool from tests/interop/install.sh --stratum2"]
fn a_slow_miner_gets_a_fitting_target_though_no_second_job_comes() {
    let pool = start_pool(120);
    let miner = Miner::start(&format!("{ON_CPU_AT_FULL_LOAD}{}", section(&url_for(pool.address), "sha256d")));
    miner.expect_log("so the channel is opened again");
    miner.expect_more("/shares/accepted", 9);
    assert_eq!([miner.count("/shares/rejected"), miner.count("/pools/0/jobs")], [0, 2]);
}
