//! The control API: JSON-RPC 2.0 over HTTP on a Unix socket, and its client.

use super::{CLIENT_LIFETIME, MAX_CLIENTS, snapshot::Observer};
use crate::{
    plumbing::{errand::Errands, server, storage, tls},
    rig::Scope,
};
use anyhow::{Context, Result, anyhow, bail};
use jsonrpsee::{
    RpcModule,
    server::{BatchRequestConfig, Server, ServerConfig, stop_channel},
    types::ErrorObjectOwned,
};
use serde_json::{Value, json};
use std::{
    fs,
    fs::{File, Permissions},
    os::unix::fs::{FileTypeExt, PermissionsExt},
    path::{Path, PathBuf},
    time::Duration,
};
use tokio::{
    net::{UnixListener, UnixSocket},
    sync::{mpsc, oneshot},
    time::timeout,
};
use tracing::debug;

const SERVICE_SOCKET: &str = "/run/reaperd/control.sock";
const MAX_REQUEST_BYTES: u32 = 4096;
const BIND_PATIENCE: Duration = Duration::from_secs(1);
const COMMAND_FAILED: i32 = -32000;

pub enum Command {
    Pause(Scope),
    Resume(Scope),
    Reload,
}

pub type Commands = mpsc::Sender<(Command, oneshot::Sender<Result<()>>)>;

pub(super) fn usual_socket() -> PathBuf {
    storage::runtime_folder().map_or(SERVICE_SOCKET.into(), |folder| folder.join("control.sock"))
}

/// Binds the socket, and returns the task that serves it.
pub(super) async fn listen(
    path: &Path,
    errands: &Errands,
    observer: Observer,
    commands: Commands,
) -> Result<impl Future<Output = ()> + use<>> {
    let (methods, owned_path) = (methods(observer, commands)?, path.to_owned());
    let (listener, lock) = errands.run(BIND_PATIENCE, move || bind(&owned_path)).await??;
    debug!("the control socket is {}", path.display());
    let config = ServerConfig::builder().http_only().max_request_body_size(MAX_REQUEST_BYTES);
    let config = config.set_batch_request_config(BatchRequestConfig::Disabled).build();
    let (stop, running) = stop_channel();
    let service = Server::builder().set_config(config).to_service_builder().build(methods, stop);

    let serve = move |stream| timeout(CLIENT_LIFETIME, jsonrpsee::server::serve(stream, service.clone()));
    Ok(async move {
        let _held = (lock, running);
        server::serve_clients(|waker| listener.poll_accept(waker), MAX_CLIENTS, serve).await;
    })
}

/// The lock tells a socket that a crash left behind from one that another daemon is serving.
fn bind(path: &Path) -> Result<(UnixListener, File)> {
    fs::create_dir_all(path.parent().context("it is not a file's path")?)?;
    let lock = File::create(path.with_added_extension("lock"))?;
    lock.try_lock().map_err(|_| anyhow!("another reaperd has it; give this one its own control_socket"))?;
    if fs::symlink_metadata(path).is_ok_and(|file| file.file_type().is_socket()) {
        fs::remove_file(path)?;
    }
    // Nobody can connect before `listen`, so the permissions are in place first.
    let socket = UnixSocket::new_stream()?;
    socket.bind(path)?;
    fs::set_permissions(path, Permissions::from_mode(0o660))?;
    Ok((socket.listen(MAX_CLIENTS as u32)?, lock))
}

fn methods(observer: Observer, commands: Commands) -> Result<RpcModule<Commands>> {
    let mut module = RpcModule::new(commands);
    module.register_method("status", move |_, _, _| Ok::<_, ErrorObjectOwned>(observer.snapshot()))?;
    for (name, command) in [
        ("pause", (|| Command::Pause(Scope::Everything)) as fn() -> Command),
        ("resume", || Command::Resume(Scope::Everything)),
        ("reload", || Command::Reload),
    ] {
        module.register_async_method(name, move |_, commands, _| async move {
            let (answer, answered) = oneshot::channel();
            let _ = commands.try_send((command(), answer));
            let result = answered.await.unwrap_or_else(|_| Err(anyhow!("the daemon is busy or stopping")));
            result
                .map(|()| true)
                .map_err(|error| ErrorObjectOwned::owned(COMMAND_FAILED, format!("{error:#}"), None::<()>))
        })?;
    }
    Ok(module)
}

/// Calls the daemon at `socket`, or else the user's own daemon, or else the service.
pub async fn call(socket: Option<&Path>, method: &str) -> Result<Value> {
    let is_served = |path: &PathBuf| std::os::unix::net::UnixStream::connect(path).is_ok();
    let path = socket
        .map(Into::into)
        .or_else(|| Some(usual_socket()).filter(is_served))
        .unwrap_or_else(|| SERVICE_SOCKET.into());
    let client = reqwest::Client::builder()
        .unix_socket(path.clone())
        .tls_backend_preconfigured(tls::trusting_nobody()?)
        .build()?;
    let body = json!({"jsonrpc": "2.0", "id": 1, "method": method}).to_string();
    let request =
        client.post("http://reaperd/").header("Content-Type", "application/json").body(body).timeout(CLIENT_LIFETIME);
    let response = request.send().await.map_err(|error| {
        anyhow!(
            "no daemon answers at {} ({}); start one, name its socket with --socket, or join the group reaperd",
            path.display(),
            anyhow::Error::from(error).root_cause()
        )
    })?;
    let mut reply: Value = serde_json::from_slice(&response.bytes().await?)?;
    if let Some(message) = reply["error"]["message"].as_str() {
        bail!("{message}");
    }
    Ok(reply["result"].take())
}
