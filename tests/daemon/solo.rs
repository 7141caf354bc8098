//! A found block is never lost.

use crate::support::{
    eventually,
    hashing::Algorithm::Scrypt,
    miner::{Miner, ON_CPU},
    net::{Server, Stream, free_address},
    node::Node,
};
use serde_json::json;
use std::{
    fs, io,
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

/// Passes everything on to the node, but hangs up on blocks while `drops_blocks` is set.
async fn relay(client: Stream, node: SocketAddr, drops_blocks: Arc<AtomicBool>) -> io::Result<()> {
    let (mut from_client, mut to_client) = tokio::io::split(client);
    let (mut from_node, mut to_node) = TcpStream::connect(node).await?.into_split();
    let forward = async {
        let mut request = Vec::with_capacity(1 << 16);
        while from_client.read_buf(&mut request).await? > 0 {
            if drops_blocks.load(Relaxed) && String::from_utf8_lossy(&request).contains("submitblock") {
                break;
            }
            to_node.write_all(&request).await?;
            request.clear();
        }
        Ok(())
    };
    tokio::select! {
        result = forward => result,
        result = tokio::io::copy(&mut from_node, &mut to_client) => result.map(drop),
    }
}

#[test]
fn a_block_is_saved_retried_and_delivered_after_a_crash() {
    let (node, address, state) = (Node::start(Scrypt), free_address(), tempfile::tempdir().unwrap());
    let drops_blocks = Arc::new(AtomicBool::new(true));
    let (rpc, flag) = (node.rpc, drops_blocks.clone());
    let _relay = Server::start(address, None, move |client| relay(client, rpc, flag.clone()));
    let (payout, cookie) = (&node.wallet, node.cookie_file());
    let config = format!(
        "{ON_CPU}[[pool]]\nurl = 'http://{address}'\nalgorithm = 'scrypt'\npayout_address = '{payout}'\ncookie_file = {cookie:?}"
    );
    let start = || Miner::start_with(&config, |command| _ = command.env("STATE_DIRECTORY", state.path()));

    let crashing = start();
    eventually("a retry", || crashing.log().matches("has not reached the node").count() >= 2);
    drop(crashing);
    let folder = state.path().join(format!("blocks/127.0.0.1-{}", address.port()));
    let files = fs::read_dir(folder).unwrap().map(|file| file.unwrap().path());
    let saved = files.into_iter().find(|path| path.extension().is_some_and(|ending| ending == "hex")).unwrap();
    assert_eq!(node.call("getblockcount", json!([])), 103);

    drops_blocks.store(false, Relaxed);
    let _miner = start();
    eventually("the delivery", || !saved.exists());
    assert_eq!(node.call("getblockheader", json!([saved.file_stem().unwrap().to_str()]))["height"], 104);
}
