//! A found block is never lost.

use crate::support::{
    eventually,
    hashing::Algorithm::Scrypt,
    miner::{Miner, ON_CPU},
    net::{Server, Stream, free_address},
    node::Node,
};
use base64::prelude::*;
use serde_json::json;
use std::{
    fs, io,
    net::SocketAddr,
    path::{Path, PathBuf},
};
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

fn saved_block(state: &Path) -> PathBuf {
    let folder = fs::read_dir(state.join("blocks")).unwrap().next().unwrap().unwrap().path();
    let mut files = fs::read_dir(folder).unwrap().map(|file| file.unwrap().path());
    files.find(|path| path.extension().is_some_and(|ending| ending == "hex")).unwrap()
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
    let start = || Miner::start_with(&config, |command| _ = command.env("STATE_DIRECTORY", state.path()));

    let mut first = start();
    eventually("a retry", || first.log().matches("has not reached the node").count() >= 2);
    let saved = saved_block(state.path());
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
