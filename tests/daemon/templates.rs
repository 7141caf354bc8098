//! Templates as other chains' nodes give them. No block is built that its node must refuse.

use crate::support::{
    miner::{Miner, ON_CPU},
    mock_node::{Fault, MockNode},
};
use serde_json::json;
use std::time::Duration;

fn mine(prepare: impl FnOnce(&MockNode)) -> (Miner, MockNode) {
    let node = MockNode::start();
    prepare(&node);
    (Miner::start(&format!("{ON_CPU}{}", node.section())), node)
}

fn expect_refusal(named: &str, prepare: impl FnOnce(&MockNode)) {
    let (miner, node) = mine(prepare);
    miner.expect_log(named);
    assert!(miner.count("/tasks/0/hashes") == 0 && node.state().submits.is_empty());
}

#[test]
fn a_chain_that_cannot_be_mined_is_refused_by_name() {
    for (template, named) in [
        (json!({"masternode": {"script": "51", "amount": 5}}), "it demands payments to others (masternode)"),
        (json!({"rules": ["!signet"], "signet_challenge": "0000ae"}), "signet_challenge needs a signature"),
        (json!({"coinbasevalue": null}), "coinbasevalue is missing"),
    ] {
        expect_refusal(named, |node| node.state().template = template);
    }
    expect_refusal("it would refuse our blocks (bad-cb-payee)", |node| {
        node.state().proposal_verdict = Some("bad-cb-payee")
    });
}

#[test]
fn what_a_node_lacks_is_named() {
    let unknown = || Fault::error(404, -32601, "Method not found");
    for (method, fault, named) in [
        ("validateaddress", unknown(), "it lacks validateaddress"),
        ("validateaddress", Fault::result(json!({"isvalid": true})), "validateaddress lacks scriptPubKey"),
        ("getblocktemplate", unknown(), "it lacks getblocktemplate"),
    ] {
        expect_refusal(named, |node| node.fail(method, fault));
    }
    // Our own blocks move the chain while the late answer is on its way.
    for delay in [Duration::ZERO, Duration::from_secs(3)] {
        let (miner, _node) = mine(|node| {
            node.fail("getbestblockhash", unknown());
            node.state().delays.insert("getbestblockhash", delay);
        });
        miner.expect_log("it lacks getbestblockhash");
        miner.expect_more("/shares/accepted", 3);
    }
    let (miner, _node) = mine(|node| node.fail("submitblock", unknown()));
    miner.expect_log("it lacks submitblock");
}

#[test]
fn a_target_that_is_easier_than_the_bits_brings_no_false_block() {
    let (miner, _node) = mine(|node| node.state().template = json!({"target": "7f".repeat(32)}));
    miner.expect_more("/found", 3);
    assert_eq!(miner.settle()["shares"]["rejected"], 0);
}

#[test]
fn an_open_signet_is_mined_with_its_coinbaseaux_and_workid() {
    let commitment = format!("6a24aa21a9ed{:064x}", 1);
    let (_miner, node) = mine(|node| {
        node.state().template = json!({
            "rules": ["!segwit", "!signet"], "signet_challenge": "51", "default_witness_commitment": commitment,
            "coinbaseaux": {"flags": hex::encode("/mark/")}, "workid": "w7", "masternode": [],
        })
    });
    let coinbase = node.expect_submits(1).txdata.remove(0);
    assert!(coinbase.input[0].script_sig.as_bytes().windows(6).any(|part| part == b"/mark/"));
    assert_eq!(coinbase.output[1].script_pubkey.to_hex_string(), commitment);
    assert_eq!(node.state().submits[0][1], json!({"workid": "w7"}));
}

#[test]
fn a_padded_template_takes_less_than_ten_times_its_size() {
    pad_a_template(4);
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_the_largest_template_takes_less_than_ten_times_its_size() {
    pad_a_template(31);
}

fn pad_a_template(mebibytes: u64) {
    let (miner, node) = mine(|_| {});
    miner.expect_more("/shares/accepted", 1);
    let (before, padding) = (miner.peak_kilobytes(), r#"{"":0},"#.repeat((mebibytes << 20) as usize / 7));
    node.state().padding = format!(r#""padding":[{padding}0],"#);
    miner.expect_more("/shares/accepted", 4);
    node.state().padding = format!(r#""rules":[{padding}0],"#);
    miner.expect_log("rules: it holds over 1024 values");
    println!("the peak rose from {before} to {} kB", miner.peak_kilobytes());
    assert!(miner.peak_kilobytes() < before + 10 * mebibytes * 1024);
}
