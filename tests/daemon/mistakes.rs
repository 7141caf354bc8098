//! A mistake in a pool's entry that shows only once it connects is named, with the key to change.

use crate::support::{
    getwork_pool::GetworkPool,
    hashing::Algorithm::{Rshash, Scrypt, Sha256d},
    miner::{Miner, ON_CPU},
    mock_node::{Fault, MockNode},
    net::free_address,
    stratum_pool::{StratumPool, Verdicts},
};
use bitcoin::{Network, consensus::encode::serialize_hex, constants::genesis_block};
use serde_json::json;
use std::{
    net::{TcpListener, TcpStream},
    os::fd::AsRawFd,
};

#[track_caller]
fn expect_advice(section: &str, advice: &str) -> String {
    let miner = Miner::start(&format!("{ON_CPU}{section}"));
    miner.expect_log(advice);
    miner.log()
}

#[test]
fn a_wrong_scheme_is_named_and_tls_is_never_advised_away() {
    let (stratum, getwork) = (StratumPool::start(Sha256d), GetworkPool::with(Sha256d, |_| {}));
    expect_advice(
        &stratum.section().replace("stratum+tcp:", "http:"),
        "check url: a Stratum port needs stratum+tcp://",
    );
    expect_advice(&getwork.section().replace("http:", "stratum+tcp:"), "it answers in HTTP, not in Stratum; check url");
    for section in [stratum.section(), getwork.section()] {
        let secure = section.replace("stratum+tcp:", "stratum+ssl:").replace("http:", "https:");
        let log = expect_advice(&format!("{secure}tls_fingerprint = '{}'", "ab".repeat(32)), "TLS port");
        assert!(
            log.contains("it does not seem to speak TLS") && !log.contains("stratum+tcp") && !log.contains("http:")
        );
    }
}

#[test]
fn a_wrong_algorithm_is_named() {
    let [rshash, scrypt] = [Rshash, Scrypt].map(StratumPool::start);
    expect_advice(&rshash.section().replace("rshash", "scrypt"), "set algorithm = \"rshash\"");
    expect_advice(&scrypt.section().replace("scrypt", "rshash"), "set algorithm = \"sha256d\" or \"scrypt\"");

    let refusals = vec![json!({"error": [23, "Low difficulty share"]}); 1000];
    let unmoved = StratumPool::with(Sha256d, |rules| rules.verdicts = Verdicts::Scripted(refusals));
    let log = expect_advice(&unmoved.section(), "it has accepted none, so check that algorithm = \"sha256d\"");
    assert!(log.contains("it rejects a hash that the CPU confirms; check that algorithm"));

    let node = MockNode::start();
    expect_advice(&node.section().replace("payout_address", "#").replace("sha256d", "rshash"), "so change algorithm");
    node.fail("getblockheader", Fault::result(serialize_hex(&genesis_block(Network::Bitcoin).header).into()));
    expect_advice(&node.section().replace("sha256d", "scrypt"), "was mined with sha256d; check algorithm");
}

#[test]
fn a_nodes_refusals_are_told_apart() {
    let node = MockNode::start();
    for (status, body, advice) in [
        (401, "", "check user and password"),
        (403, "", "change its allow list, which for a node is rpcallowip"),
        (503, "Work queue depth exceeded", "raise rpcworkqueue"),
        (301, "", "write its new address as url"),
    ] {
        node.fail("*", Fault::Reply(status, body.into()));
        assert_eq!(expect_advice(&node.section(), advice).contains("password"), status == 401);
    }
}

#[test]
fn a_host_that_takes_no_connection_is_not_blamed_on_the_scheme() {
    // With its queue full, a listener lets further attempts go unanswered, as a firewall does.
    let listener = TcpListener::bind(free_address()).unwrap();
    // SAFETY: the descriptor is that of our own socket.
    assert_eq!(unsafe { libc::listen(listener.as_raw_fd(), 0) }, 0);
    let address = listener.local_addr().unwrap();
    let _queued = TcpStream::connect(address).unwrap();
    let section = format!("[[pool]]\nurl = 'http://{address}'\nalgorithm = 'scrypt'\nuser = 'rig'");
    assert!(!expect_advice(&section, "connecting timed out; check url's host and port").contains("Stratum"));
}
