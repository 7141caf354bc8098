//! Servers that we did not write vouch for our shares and blocks.

use crate::support::{
    eventually,
    hashing::Algorithm::{self, Scrypt, Sha256d},
    miner::{Miner, ON_CPU, ON_OPENCL},
    node::Node,
    pause,
};
use serde_json::{Value, json};
use std::{
    fs,
    time::{Duration, Instant},
};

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

    let miner = Miner::start(&format!("{ON_OPENCL}{}", node.section(payout.as_str().unwrap())));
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
    let section = node.section(&node.wallet).replace("cookie_file", "#");
    let _miner = Miner::start(&format!("{ON_CPU}{section}user = '{user}'\npassword = '{password}'"));
    assert!(node.block(434)["mweb"].is_object());
}

#[test]
fn blocks_before_segwit_have_no_witness() {
    let node = Node::start_with(Scrypt, "-segwitheight=1000");
    assert!(node.template()["default_witness_commitment"].is_string());
    let miner = Miner::start(&format!("{ON_CPU}{}", node.section(&node.wallet)));
    miner.expect_more("/shares/accepted", 3);
    assert_eq!(miner.settle()["shares"]["rejected"], 0);
    assert_eq!(node.block(104)["tx"].as_array().unwrap().len(), 4);
}

/// The node has four RPC threads. The time limit is a promise to users and not a speed.
#[test]
fn idle_rigs_hold_no_thread_of_the_node_and_notice_new_blocks() {
    let node = Node::start(Scrypt);
    let mine = || {
        let miner = Miner::start(&format!("{ON_CPU}{}[log]\nlevel = 'debug'", node.section(&node.wallet)));
        miner.expect_more("/shares/accepted", 1);
        miner.settle();
        miner
    };
    let rigs = [(); 6].map(|()| mine());
    // The last rig started after the others had paused, so its template is not due for a refresh.
    let jobs = || rigs[5].log().matches(": job ").count();
    let mut delays = [(); 9].map(|()| {
        pause(0.2 + fastrand::f64() / 10.0);
        let (before, asked) = (jobs(), Instant::now());
        node.call("generatetoaddress", json!([1, node.wallet]));
        eventually("the new block", || jobs() > before);
        asked.elapsed()
    });
    delays.sort();
    println!("new blocks were noticed after {delays:?}");
    assert!(delays[4] < Duration::from_millis(250));
}

#[test]
fn mistakes_at_a_real_node_are_named() {
    let node = Node::start(Scrypt);
    let (section, (_, cookie)) = (node.section(&node.wallet), node.login());
    let without_address = section.replace("payout_address", "#");
    for (section, named) in [
        (without_address.clone(), "for a node add payout_address"),
        (section.replace("scrypt", "sha256d"), "it is a Litecoin node, so set algorithm = \"scrypt\""),
        (
            without_address.replace("http:", "stratum+tcp:").replace("cookie_file", "user = 'rig' #"),
            "a node or a getwork pool needs http://",
        ),
        (section.replace("http:", "https:"), "it does not seem to speak TLS on this port"),
    ] {
        let miner = Miner::start(&format!("{ON_CPU}{section}"));
        miner.expect_log(named);
        assert!(!miner.log().contains(&cookie));
    }
}

#[test]
fn the_node_refuses_a_wrong_address_before_any_hashing() {
    let node = Node::start(Scrypt);
    let miner = Miner::start(&format!("{ON_CPU}{}", node.section(&node.wallet[1..])));
    miner.expect_log("is not one that this node's blocks can pay");
    assert_eq!(miner.count("/tasks/0/hashes"), 0);
}

#[test]
#[ignore = "needs `tests/interop/install.sh --sha256d`"]
fn sha256d_works_through_a_real_pool_and_solo() {
    mine_through_the_pool(Sha256d);
    mine_solo(Sha256d);
}
