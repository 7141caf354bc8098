//! A found block is never lost.

use crate::support::{
    eventually,
    hashing::Algorithm::{Scrypt, Sha256d},
    miner::{Miner, ON_CPU, saved_files},
    mock_node::{Fault, MockNode},
    net::{Server, Stream, free_address},
    node::Node,
    output_of, pause,
    stratum_pool::StratumPool,
};
use base64::prelude::*;
use serde_json::{Value, json};
use std::{fs, io, net::SocketAddr, path::Path, process::Command};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

/// Passes everything on to the node under its own login, but hangs up on blocks from the user "old".
async fn relay(client: Stream, node: SocketAddr, login: String) -> io::Result<()> {
    let (mut from_client, mut to_client) = tokio::io::split(client);
    let (mut from_node, mut to_node) = TcpStream::connect(node).await?.into_split();
    let forward = async {
        let ([old, new], mut bytes, mut is_old) =
            (["old:x", "new:x"].map(|login| BASE64_STANDARD.encode(login)), vec![0; 1 << 16], false);
        loop {
            let length = from_client.read(&mut bytes).await?;
            let text = String::from_utf8_lossy(&bytes[..length]);
            is_old |= text.contains(&old);
            if length == 0 || (is_old && text.contains("submitblock")) {
                return Ok(());
            }
            to_node.write_all(text.replace(&old, &login).replace(&new, &login).as_bytes()).await?;
        }
    };
    tokio::select! {
        result = forward => result,
        result = tokio::io::copy(&mut from_node, &mut to_client) => result.map(drop),
    }
}

#[test]
fn a_block_is_saved_and_retried_across_restarts_and_reloads() {
    let (node, address, state) = (Node::start(Scrypt), free_address(), tempfile::tempdir().unwrap());
    let (rpc, (user, password)) = (node.rpc, node.login());
    let login = BASE64_STANDARD.encode(format!("{user}:{password}"));
    let _relay = Server::start(address, None, move |client| relay(client, rpc, login.clone()));
    let config = format!(
        "{ON_CPU}[[pool]]\nurl = 'http://{address}'\nalgorithm = 'scrypt'\npayout_address = '{}'\nuser = 'old'\npassword = 'x'",
        node.wallet
    );
    let start = || Miner::start_in(state.path(), &config);

    let mut first = start();
    eventually("a retry", || first.log().matches("has not reached the node").count() >= 2);
    let saved = saved_files(state.path(), "hex").remove(0);
    first.stop();
    let log = first.log();
    let (before, summary) = log.split_once("summary: ").unwrap();
    assert!(before.contains("the next start sends it from") && !summary.contains("lost 0"));
    assert_eq!(node.call("getblockcount", json!([])), 103);

    let second = start();
    second.expect_log(&format!("{} has not reached the node", saved.display()));
    fs::write(second.path("reaperd.toml"), config.replace("'old'", "'new'")).unwrap();
    second.signal(libc::SIGHUP);
    eventually("the delivery", || !saved.exists());
    assert_eq!(node.call("getblockheader", json!([saved.file_stem().unwrap().to_str()]))["height"], 104);
}

fn mine(node: &MockNode) -> Miner {
    Miner::start(&format!("{ON_CPU}{}", node.section()))
}

/// Leaves a block for `node` in the state folder, and returns its id.
fn strand_a_block(node: &MockNode, state: &Path) -> String {
    node.fail("submitblock", Fault::HangUp);
    let mut miner = Miner::start_in(state, &format!("{ON_CPU}{}", node.section()));
    let block = node.expect_submits(1);
    miner.stop();
    node.clear_faults();
    block.block_hash().to_string()
}

#[test]
fn only_a_verdict_on_the_block_ends_its_delivery() {
    let node = MockNode::start();
    node.fail("submitblock", Fault::error(503, -32603, "busy"));
    let miner = mine(&node);
    let block = node.expect_submits(1);
    for fault in [
        Fault::error(429, -22, "slow down"),
        Fault::error(500, -25, "the disk is full"),
        Fault::error(404, -32601, "Method not found"),
        Fault::Reply(503, r#"{"result":null,"error":null}"#.into()),
        Fault::Reply(500, r#"{"result":"oops"}"#.into()),
        Fault::result(json!("prev-blk-not-found")),
        Fault::HangUpAfterwards,
    ] {
        node.fail("submitblock", fault);
        assert_eq!(node.expect_submits(1), block);
        assert!(saved_files(&miner.path("state"), "rejected").is_empty());
    }
    node.clear_faults();
    let file = saved_files(&miner.path("state"), "hex")
        .into_iter()
        .find(|file| file.ends_with(format!("{}.hex", block.block_hash())));
    eventually("the delivery", || file.as_ref().is_none_or(|file| !file.exists()));
    let shares = &miner.settle()["shares"];
    assert!(shares["rejected"] == 0 && shares["lost"] == 0 && shares["accepted"] == node.state().received.len());
}

#[test]
fn a_refused_block_is_kept_but_refused_ones_do_not_pile_up() {
    for fault in [Fault::result(json!("bad-cb-amount")), Fault::error(500, -22, "Block decode failed")] {
        let node = MockNode::start();
        node.fail("submitblock", fault);
        let miner = Miner::start(&format!("{ON_CPU}{}reject_limit = 10", node.section()));
        miner.expect_log("it rejected 10 shares in a row");
        miner.settle();
        eventually("eight files", || saved_files(&miner.path("state"), "rejected").len() == 8);
        assert!(saved_files(&miner.path("state"), "hex").is_empty());
    }
}

#[test]
fn a_saved_block_goes_to_its_own_node_even_as_a_backup() {
    let (port, state) = (MockNode::start(), tempfile::tempdir().unwrap());
    let (own, other) = (port.beside("/a"), port.beside("/b"));
    own.state().template = json!({"workid": "w\"1"});
    let id = strand_a_block(&own, state.path());

    let miner = Miner::start_in(state.path(), &format!("{ON_CPU}{}", other.section()));
    other.expect_submits(2);
    miner.expect_log("holds a block for a node that no pool entry names");
    miner.reload_with(&[ON_CPU, &other.section(), &own.section()].concat());
    eventually("the delivery", || own.has_received(&id));
    assert_eq!(own.state().submits.last().unwrap()[1], json!({"workid": "w\"1"}));
    assert_eq!(miner.status()["pools"][1]["state"], "unchecked");
    let state = other.state();
    assert_eq!(state.submits.len(), state.received.len(), "it got only its own blocks");
}

#[test]
fn a_block_in_a_folder_that_two_nodes_shared_goes_to_the_one_that_knows_its_parent() {
    let (port, state) = (MockNode::start(), tempfile::tempdir().unwrap());
    let (own, other, pool) = (port.beside("/a"), port.beside("/b"), StratumPool::start(Sha256d));
    let id = strand_a_block(&own, state.path());
    let folder = saved_files(state.path(), "hex").remove(0).with_file_name("");
    fs::rename(folder, state.path().join(format!("blocks/127.0.0.1-{}", port.address.port()))).unwrap();

    own.fail("*", Fault::HangUp);
    let config = [ON_CPU, &pool.section(), &other.section()].concat();
    let miner = Miner::start_in(state.path(), &config);
    miner.expect_log("it may be for another node on that port");
    miner.reload_with(&(config + &own.section()));
    own.clear_faults();
    eventually("the delivery", || own.has_received(&id) && saved_files(state.path(), "hex").is_empty());
    assert_eq!(other.state().submits, [Value::Null; 0]);
}

#[test]
fn a_save_that_fails_is_tried_again_and_never_claimed() {
    for is_repaired in [true, false] {
        let (node, folder) = (MockNode::start(), tempfile::tempdir().unwrap());
        // Not even root can make a folder inside a file.
        let state = folder.path().join("state");
        fs::write(&state, "").unwrap();
        node.fail("submitblock", Fault::HangUp);
        let mut miner = Miner::start_in(&state, &format!("{ON_CPU}{}", node.section()));
        miner.expect_log("cannot save the block");
        let id = node.expect_submits(1).block_hash();
        if is_repaired {
            fs::remove_file(&state).unwrap();
            eventually("the file", || {
                saved_files(&state, "hex").iter().any(|file| file.ends_with(format!("{id}.hex")))
            });
        }
        miner.stop();
        assert_eq!(miner.log().contains("the next start sends it"), is_repaired);
        assert_eq!(miner.log().contains(&format!("the block {id} is lost")), !is_repaired);
    }
}

#[test]
fn a_node_that_takes_no_block_gets_one_for_each_height_and_a_backup_is_mined() {
    let (node, backup, state) = (MockNode::start(), StratumPool::start(Sha256d), tempfile::tempdir().unwrap());
    node.state().template = json!({"bits": "207fffff"});
    node.fail("submitblock", Fault::HangUp);
    let start = || Miner::start_in(state.path(), &[ON_CPU, &node.section(), &backup.section()].concat());
    for _ in 0..2 {
        let mut miner = start();
        backup.expect_shares(10);
        assert!(miner.status()["pools"][0]["last_error"].as_str().unwrap().contains("has yet to take the block"));
        miner.stop();
        assert_eq!(saved_files(state.path(), "hex").len(), 1);
    }

    let miner = start();
    eventually("the limit", || {
        node.state().add_foreign_block();
        pause(0.2);
        miner.log().contains("it has yet to take our blocks of 16 heights")
    });
    pause(1.0);
    assert_eq!(saved_files(state.path(), "hex").len(), 16);
    node.clear_faults();
    miner.expect_more("/pools/0/shares/accepted", 3);
}

#[test]
fn a_node_that_stalls_over_a_block_gives_way_before_any_fetch_has_failed() {
    let (node, backup) = (MockNode::start(), StratumPool::start(Sha256d));
    let miner = Miner::start(&[ON_CPU, &node.section(), &backup.section()].concat());
    miner.expect_more("/shares/accepted", 1);
    miner.settle();
    node.fail("*", Fault::Stall);
    output_of(miner.command().arg("resume"));
    backup.expect_shares(1);
    miner.expect_log("it has yet to take the block");
}

#[test]
fn a_pipe_among_the_saved_blocks_or_as_the_cookie_stops_nothing() {
    let (node, state) = (MockNode::start(), tempfile::tempdir().unwrap());
    let id = strand_a_block(&node, state.path());
    let pipe = saved_files(state.path(), "hex").remove(0).with_file_name("0.hex");
    output_of(Command::new("mkfifo").arg(&pipe));
    fs::write(state.path().join(format!("blocks/127.0.0.1-{}", node.address.port())), "not a folder").unwrap();
    let with_cookie = format!("{}cookie_file = {pipe:?}\n", node.section());
    let mut miner = Miner::start_in(state.path(), &[ON_CPU, &with_cookie, &node.section()].concat());
    miner.expect_more("/pools/1/shares/accepted", 2);
    assert!(node.has_received(&id));
    miner.expect_log("0.hex, so a saved block may be waiting there: it is not a plain file");
    miner.expect_log("0.hex cannot be read: it is not a plain file");
    miner.stop();
}
