//! The control API: JSON-RPC 2.0 over HTTP on a Unix socket, and its client.

use super::{CLIENT_TIMEOUT, MAX_CLIENTS, snapshot::Observer};
use crate::{
    platform::{
        signals,
        storage::{self, SERVICE_RUNTIME_FOLDER},
    },
    rig::{DeviceSelector, Scope},
    util::{
        background,
        blocking_pool::BlockingPool,
        server::{self, HttpResponse, http_response},
        tls,
    },
};
use anyhow::{Context, Result, anyhow, bail, ensure};
use http_body_util::{BodyExt, Limited};
use hyper::{Method, Request, body::Incoming, header::CONTENT_TYPE};
use jsonrpsee::{
    core::server::RpcModule,
    types::{ErrorCode, ErrorObject, ErrorObjectOwned, Params},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::{
    fs::{self, File, Permissions},
    io,
    os::unix::fs::{FileTypeExt, PermissionsExt},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};
use tokio::{
    net::{UnixListener, UnixSocket},
    sync::{mpsc, oneshot},
    time::timeout,
};
use tracing::{debug, info};

const MAX_REQUEST_BYTES: usize = 4096;
const BIND_TIMEOUT: Duration = Duration::from_secs(1);
/// Several times what a stop takes.
const STOP_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_COMMAND_SOCKETS: usize = 32;
const COMMAND_FAILED: i32 = -32000;

#[derive(Debug, thiserror::Error)]
#[error("another reaperd has it; give this one its own control_socket")]
struct Taken;

#[derive(Serialize, Deserialize)]
pub enum ControlCommand {
    Pause(Scope),
    Resume(Scope),
    Switch { task: Option<String>, pool: String },
    Reload,
}

/// Receives a command's result: the lines that say what was done.
pub type Answer = oneshot::Sender<Result<Vec<String>>>;
pub type Commands = mpsc::Sender<(ControlCommand, Answer)>;

/// The parameters of every method. A misspelt one is refused, since `pause` without parameters stops everything.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Parameters {
    pub device: Option<String>,
    pub task: Option<String>,
    pub pool: Option<String>,
    /// For `status`: how many seconds of each task's rate to add.
    pub history: usize,
}

impl Parameters {
    fn read(params: &Params) -> Result<Self> {
        Ok(params.as_str().filter(|&text| text != "null").map(serde_json::from_str).transpose()?.unwrap_or_default())
    }

    fn into_command(self, method: &str) -> Result<ControlCommand> {
        let Self { device, task, pool, .. } = self;
        let scope = || match (&device, &task, &pool) {
            (None, None, None) => Ok(Scope::Everything),
            (Some(device), None, None) => {
                device.parse::<DeviceSelector>().map(Scope::Device).map_err(|problem| anyhow!(problem))
            }
            (None, Some(task), None) => Ok(Scope::Task(task.clone())),
            _ => bail!("{method} takes one device or one task"),
        };
        Ok(match method {
            "pause" => ControlCommand::Pause(scope()?),
            "resume" => ControlCommand::Resume(scope()?),
            "switch" => ControlCommand::Switch { task, pool: pool.context("switch needs a pool")? },
            _ => ControlCommand::Reload,
        })
    }
}

fn socket_path_in(folder: impl AsRef<Path>) -> PathBuf {
    folder.as_ref().join("control.sock")
}

pub(super) fn default_socket_path() -> PathBuf {
    socket_path_in(storage::runtime_folder().unwrap_or(SERVICE_RUNTIME_FOLDER.into()))
}

/// A command never takes the daemon's socket, or a daemon that starts later would have none.
fn command_socket_paths() -> impl Iterator<Item = PathBuf> {
    (1..=MAX_COMMAND_SOCKETS).map(|number| default_socket_path().with_file_name(format!("command-{number}.sock")))
}

/// Serves the first socket for commands that is free, and returns its path.
pub async fn listen_for_command(observer: Observer, commands: Commands) -> Result<PathBuf> {
    let blocking = BlockingPool::with_threads(1);
    for path in command_socket_paths() {
        match listen(&path, &blocking, observer.clone(), commands.clone()).await {
            Err(error) if error.is::<Taken>() => {}
            listening => {
                tokio::spawn(listening.with_context(|| format!("no control socket at {}", path.display()))?);
                return Ok(path);
            }
        }
    }
    bail!("no control socket, because {MAX_COMMAND_SOCKETS} other commands have one")
}

/// Binds the socket, and returns the task that serves it.
pub(super) async fn listen(
    path: &Path,
    blocking: &BlockingPool,
    observer: Observer,
    commands: Commands,
) -> Result<impl Future<Output = ()> + use<>> {
    let methods = Arc::new(methods(observer, commands)?);
    let owned_path = path.to_owned();
    let (listener, lock) = blocking.run(BIND_TIMEOUT, move || bind(&owned_path)).await??;
    debug!("the control socket is {}", path.display());
    let serve = move |stream| {
        let methods = methods.clone();
        timeout(CLIENT_TIMEOUT, server::serve_http(stream, move |request| answer(methods.clone(), request)))
    };
    Ok(async move {
        let _held = lock;
        server::serve_clients(|waker| listener.poll_accept(waker), MAX_CLIENTS, serve).await;
    })
}

/// jsonrpsee's own server brings HTTP/2 and WebSockets along, which would lengthen every build for nothing.
async fn answer(methods: Arc<RpcModule<Commands>>, request: Request<Incoming>) -> HttpResponse {
    let (head, body) = request.into_parts();
    let kind = head.headers.get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or_default();
    if head.method != Method::POST {
        return http_response(405, &[], "Only POST is served.\n");
    } else if !kind.to_lowercase().starts_with("application/json") {
        return http_response(415, &[], "Only application/json is served.\n");
    }
    let Ok(body) = Limited::new(body, MAX_REQUEST_BYTES).collect().await else {
        return http_response(413, &[], format!("A request may have {MAX_REQUEST_BYTES} bytes.\n"));
    };
    let reply = match methods.raw_json_request(&String::from_utf8_lossy(&body.to_bytes()), 1).await {
        Ok((reply, _)) => reply.to_string(),
        Err(error) => {
            let code = if error.is_data() { ErrorCode::InvalidRequest } else { ErrorCode::ParseError };
            json!({"jsonrpc": "2.0", "id": null, "error": ErrorObject::from(code)}).to_string()
        }
    };
    http_response(200, &[("Content-Type", "application/json")], reply)
}

/// The lock tells a socket that a crash left behind from one that another daemon is serving.
fn bind(path: &Path) -> Result<(UnixListener, File)> {
    storage::create_folder(path.parent().context("it is not a file's path")?)?;
    let lock = storage::open_to_lock(&path.with_added_extension("lock"))?;
    lock.try_lock().map_err(|_| Taken)?;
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
    let failed = |error: anyhow::Error| ErrorObjectOwned::owned(COMMAND_FAILED, format!("{error:#}"), None::<()>);
    let mut module = RpcModule::new(commands);
    module.register_method("status", move |params, _, _| {
        Parameters::read(&params).map(|wanted| json!(observer.snapshot_with_history(wanted.history))).map_err(failed)
    })?;
    module.register_method("stop", move |params, _, _| stop_this_process(Parameters::read(&params)).map_err(failed))?;
    for method in ["pause", "resume", "switch", "reload"] {
        module.register_async_method(method, move |params, commands, _| async move {
            execute(method, Parameters::read(&params), &commands).await.map_err(failed)
        })?;
    }
    Ok(module)
}

fn stop_this_process(parameters: Result<Parameters>) -> Result<Vec<String>> {
    let Parameters { device: None, task: None, pool: None, .. } = parameters? else {
        bail!("stop ends the whole process; use pause for one device or task");
    };
    info!("stopping, as asked");
    signals::request_stop();
    Ok(Vec::new())
}

async fn execute(method: &str, parameters: Result<Parameters>, commands: &Commands) -> Result<Vec<String>> {
    let (answer, answered) = oneshot::channel();
    let _ = commands.try_send((parameters?.into_command(method)?, answer));
    answered.await.map_err(|_| anyhow!("the daemon is busy or stopping"))?
}

fn is_served(path: &Path) -> bool {
    std::os::unix::net::UnixStream::connect(path).is_ok()
}

/// The socket of the user's own daemon, or else of the service, or else of a command.
fn first_served() -> Option<PathBuf> {
    let daemons = [default_socket_path(), socket_path_in(SERVICE_RUNTIME_FOLDER)];
    daemons.into_iter().chain(command_socket_paths()).find(|path| is_served(path))
}

/// Asks the daemon to stop, and waits until it has.
pub async fn stop(socket: Option<&Path>) -> Result<()> {
    let path = socket.map(PathBuf::from).or_else(first_served);
    call(path.as_deref(), "stop", Parameters::default()).await?;
    let has_stopped = || !path.as_deref().is_some_and(is_served);
    ensure!(
        background::wait_until(STOP_TIMEOUT, has_stopped).await,
        "the daemon has not stopped within {} s; its log may say why",
        STOP_TIMEOUT.as_secs()
    );
    Ok(())
}

/// Calls the daemon at `socket`, or else the first that answers.
pub async fn call(socket: Option<&Path>, method: &str, parameters: Parameters) -> Result<Value> {
    let path = socket.map(Into::into).or_else(first_served).unwrap_or(socket_path_in(SERVICE_RUNTIME_FOLDER));
    let client = reqwest::Client::builder()
        .unix_socket(path.clone())
        .tls_backend_preconfigured(tls::trusting_nobody()?)
        .build()?;
    let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": parameters}).to_string();
    let request =
        client.post("http://reaperd/").header("Content-Type", "application/json").body(body).timeout(CLIENT_TIMEOUT);
    let response = request.send().await.map_err(|error| {
        let error = anyhow::Error::from(error);
        let cause = error.root_cause();
        let fix = match cause.downcast_ref::<io::Error>().map(io::Error::kind) {
            Some(io::ErrorKind::PermissionDenied) => "use sudo, or join the group reaperd",
            _ => "start one, or name its socket with --socket",
        };
        let own = default_socket_path();
        let others = if socket.is_none() && own != path { format!("{} or at ", own.display()) } else { String::new() };
        anyhow!("no daemon answers at {others}{} ({cause}); {fix}", path.display())
    })?;
    let mut reply: Value = serde_json::from_slice(&response.bytes().await?)?;
    if let Some(message) = reply["error"]["message"].as_str() {
        bail!("{message}");
    }
    Ok(reply["result"].take())
}
