//! What the log and the status say about blocks and pools.

use crate::support::{
    eventually,
    hashing::Algorithm::{Rshash, Scrypt},
    miner::{Miner, ON_CPU},
    mock_node::{Fault, MockNode},
    node::Node,
    stratum_pool::StratumPool,
};
use serde_json::json;

#[test]
fn each_new_block_and_each_recovery_is_logged_once() {
    let mut pool = StratumPool::start(Rshash);
    let miner = Miner::start(&format!("{ON_CPU}{}name = 'home'", pool.section()));
    let label = format!("home (stratum+tcp://{})", pool.address);
    pool.expect_shares(1);
    for is_new_block in [true, false, true] {
        pool.send_job(is_new_block);
    }
    miner.expect_log(&format!("new block on {label}: next height 3, network difficulty "));
    pool.go_down();
    miner.expect_log(&format!("{label} is down"));
    pool.come_up();
    miner.expect_log(&format!("{label} is back after "));
    pool.send_job(false);
    pool.expect_shares(3);
    assert_eq!(["new block on", "is back"].map(|words| miner.log().matches(words).count()), [2, 1]);
}

#[test]
fn a_solo_block_is_named_as_its_node_knows_it_and_carries_the_tag() {
    let node = Node::start(Scrypt);
    let miner = Miner::start(&format!("{ON_CPU}{}\ncoinbase_tag = '/Zoë was here/'", node.section(&node.wallet)));
    let block = node.block(104);
    miner.expect_log(&format!(": {} at height 104; the node accepted it", block["hash"].as_str().unwrap()));
    assert!(block["tx"][0]["vin"][0]["coinbase"].as_str().unwrap().contains(&hex::encode("/Zoë was here/")));

    // Every second hash is a block here, and only one on each parent can count.
    miner.expect_more("/shares/accepted", 20);
    let shares = &miner.settle()["shares"];
    assert_eq!([&shares["stale"], &shares["rejected"]], [0, 0]);
}

#[test]
fn a_refused_block_gets_the_nodes_reason() {
    let node = MockNode::start();
    node.fail("submitblock", Fault::result(json!("bad-cb-amount")));
    let miner = Miner::start(&format!("{ON_CPU}{}", node.section()));
    let id = node.expect_submits(1).block_hash();
    miner.expect_log(&format!("{id} at height 101; the node rejected it: bad-cb-amount"));
}

#[test]
fn solo_mining_shows_the_networks_difficulty_and_the_time_to_expect() {
    let node = MockNode::start();
    node.state().template = json!({"bits": "1b00ffff"});
    let miner = Miner::start(&format!("{ON_CPU}{}[log]\nstatus_seconds = 1", node.section()));
    let expectation = "height 101, network difficulty 65.54k, a block is expected every ";
    miner.expect_log(expectation);
    eventually("the same in the status", || miner.run("status").contains(expectation));

    let status = miner.status();
    let hashes = status["pools"][0]["seconds_per_block"].as_f64().unwrap()
        * status["tasks"][0]["hashrate"]["last_1m"].as_f64().unwrap();
    assert!((0.5..2.0).contains(&(hashes / 2f64.powi(48))), "{hashes}");
}
