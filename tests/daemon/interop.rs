//! Servers that we did not write vouch for our shares and blocks.

use crate::support::{
    eventually,
    hashing::Algorithm::{self, Scrypt, Sha256d},
    miner::{Miner, ON_CPU, ON_OPENCL},
    node::Node,
};
use serde_json::{Value, json};
use std::fs;

fn mine_through_the_pool(algorithm: Algorithm) {
    let mut node = Node::start(algorithm);
    let (address, log) = node.start_pool();
    let name = algorithm.name();
    let miner = Miner::start(&format!(
        "{ON_OPENCL}[[pool]]\nurl = 'stratum+tcp://{address}'\nalgorithm = '{name}'\nuser = 'rig'"
    ));
    miner.expect_more("/shares/accepted", 20);
    let block = node.block(104);
    assert_eq!(block["tx"].as_array().unwrap().len(), 4);
    eventually("the pool to claim the block", || {
        fs::read_to_string(&log).unwrap().contains(block["hash"].as_str().unwrap())
    });

    let shares = &miner.settle()["shares"];
    println!("{shares}");
    assert!(shares["rejected"] == 0 && shares["hardware_errors"] == 0);
    for line in fs::read_to_string(log).unwrap().lines() {
        let error = serde_json::from_str::<Value>(line).unwrap()["error"].take();
        assert!(error.is_null() || error == "job not found", "{line}");
    }
}

fn solo_section(node: &Node, algorithm: Algorithm, payout: &str) -> String {
    let (name, cookie) = (algorithm.name(), node.cookie_file());
    format!(
        "[[pool]]\nurl = 'http://{}'\nalgorithm = '{name}'\npayout_address = '{payout}'\ncookie_file = {cookie:?}\n",
        node.rpc
    )
}

fn mine_solo(algorithm: Algorithm) {
    let node = Node::start(algorithm);
    let payout = node.call("getnewaddress", json!([]));
    if algorithm == Scrypt {
        // Spending it needs a witness, and so the block needs the commitment.
        let segwit = node.call("getnewaddress", json!(["", "bech32"]));
        let funding = node.call("sendtoaddress", json!([segwit, 2]));
        let outputs = node.call("getrawtransaction", json!([funding, true]))["vout"].take();
        let output = outputs.as_array().unwrap().iter().find(|output| output["value"] == 2.0).unwrap();
        let spend =
            node.call("createrawtransaction", json!([[{"txid": funding, "vout": output["n"]}], {&node.wallet: 1.999}]));
        node.call("sendrawtransaction", json!([node.call("signrawtransactionwithwallet", json!([spend]))["hex"]]));
        eventually("a template with the witness", || node.template()["transactions"][4].is_object());
    }
    let template = node.template();

    let miner = Miner::start(&format!("{ON_OPENCL}{}", solo_section(&node, algorithm, payout.as_str().unwrap())));
    let block = node.block(104);
    assert_eq!(block["tx"].as_array().unwrap().len(), 1 + template["transactions"].as_array().unwrap().len());
    let paid = &block["tx"][0]["vout"][0];
    assert_eq!(paid["scriptPubKey"]["addresses"][0], payout);
    assert_eq!(template["coinbasevalue"], (paid["value"].as_f64().unwrap() * 1e8).round());
    node.block(106);
    miner.expect_log("BLOCK found by opencl:0:0");
    assert_eq!(miner.settle()["shares"]["rejected"], 0);
}

#[test]
fn scrypt_shares_and_a_block_go_through_a_real_pool() {
    mine_through_the_pool(Scrypt);
}

#[test]
fn a_solo_scrypt_block_holds_transactions_and_pays_the_address() {
    mine_solo(Scrypt);
}

#[test]
fn a_solo_block_carries_the_mweb_data() {
    let node = Node::start(Scrypt);
    // MWEB begins at height 432, with a block that must peg coins in.
    node.call("generatetoaddress", json!([431 - 103, node.wallet]));
    node.call("sendtoaddress", json!([node.call("getnewaddress", json!(["", "mweb"])), 1]));
    node.call("generatetoaddress", json!([1, node.wallet]));
    assert!(node.template()["mweb"].is_string());

    let (user, password) = node.login();
    let section = solo_section(&node, Scrypt, &node.wallet).replace("cookie_file", "#");
    let _miner = Miner::start(&format!("{ON_CPU}{section}user = '{user}'\npassword = '{password}'"));
    assert!(node.block(434)["mweb"].is_object());
}

#[test]
fn the_node_refuses_a_wrong_address_before_any_hashing() {
    let node = Node::start(Scrypt);
    let miner = Miner::start(&format!("{ON_CPU}{}", solo_section(&node, Scrypt, &node.wallet[1..])));
    miner.expect_log("is not one that this node's blocks can pay");
    assert_eq!(miner.count("/hashes"), 0);
}

#[test]
#[ignore = "needs `tests/interop/install.sh --sha256d`"]
fn sha256d_works_through_a_real_pool_and_solo() {
    mine_through_the_pool(Sha256d);
    mine_solo(Sha256d);
}
