//! JSON-RPC over HTTP, for getwork and for nodes.

use super::{
    Failure, PoolConfig, RpcMessage, USER_AGENT, rpc,
    transport::{self, CONNECT_TIMEOUT},
};
use crate::{
    platform::storage,
    util::{blocking_pool::BlockingPool, secret::Secret},
};
use anyhow::Context;
use base64::prelude::*;
use hyper::body::Bytes;
use parking_lot::Mutex;
use reqwest::{
    Client, RequestBuilder, StatusCode,
    header::{CONTENT_TYPE, HeaderMap},
};
use serde_json::Value;
use std::{io, path::Path, sync::Arc, time::Duration};
use tokio::sync::OnceCell;
use url::Url;

const MAX_REPLY_BYTES: usize = 1 << 20;
const MAX_COOKIE_BYTES: u64 = 4096;
const COOKIE_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Http {
    pub config: PoolConfig,
    client: OnceCell<Client>,
    cookie_reads: BlockingPool,
    /// The latest password and its form in a header, kept so that both stay hidden in replies.
    login: Mutex<[Secret; 2]>,
}

/// What to ask, and how long to wait for the whole answer.
pub struct Call {
    /// `None` for the pool's own URL.
    pub url: Option<Url>,
    /// `None` for a plain GET.
    pub body: Option<Bytes>,
    pub time_limit: Duration,
    pub max_reply_bytes: usize,
}

pub struct Reply<Body = RpcMessage> {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Body,
}

impl Call {
    pub fn new(method: &str, params: Value, time_limit: Duration) -> Self {
        Self::post(rpc::request(1, method, params).into(), time_limit)
    }

    pub fn post(body: Bytes, time_limit: Duration) -> Self {
        Self { url: None, body: Some(body), time_limit, max_reply_bytes: MAX_REPLY_BYTES }
    }
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok().map(str::trim)
    }
}

impl Reply<Vec<u8>> {
    /// Errors come in JSON bodies under many a status, so the body counts, unless the status says
    /// that the request was never looked at.
    pub fn parse(self) -> Result<Reply, Failure> {
        let Self { status, headers, body } = self;
        if body.starts_with(b"Work queue depth exceeded") {
            let problem = "its RPC work queue is full; raise rpcworkqueue and rpcthreads in the node's config";
            return Err(Failure::Broken(problem.into()));
        }
        let body = RpcMessage::parse(&body).map_err(|problem| {
            let problem = format!("its reply (HTTP {status}) is malformed: {problem}");
            if status.is_server_error() { Failure::Broken(problem) } else { Failure::Unintelligible(problem) }
        })?;
        if matches!(status.as_u16(), 408 | 429 | 502..) {
            let words = body.error().map_or(String::new(), |error| format!(": {}", error.message));
            return Err(Failure::Broken(format!("it cannot answer now (HTTP {status}){words}")));
        }
        Ok(Reply { status, headers, body })
    }
}

impl Http {
    pub fn new(config: &PoolConfig) -> Arc<Self> {
        Arc::new(Self {
            config: config.clone(),
            client: OnceCell::new(),
            cookie_reads: BlockingPool::with_threads(1),
            login: Mutex::default(),
        })
    }

    pub async fn call(&self, call: Call) -> Result<Reply, Failure> {
        self.exchange(call).await?.parse()
    }

    pub async fn exchange(&self, call: Call) -> Result<Reply<Vec<u8>>, Failure> {
        let limit = call.max_reply_bytes;
        let request = self.request(call).await.map_err(|error| Failure::Broken(format!("{error:#}")))?;
        let mut response = request.send().await.map_err(|error| self.explain(error))?;
        let status = response.status();
        if let Some(problem) = self.refusal(status) {
            return Err(Failure::Refused(problem));
        }
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| Failure::Broken(cause(error)))? {
            if body.len() + chunk.len() > limit {
                return Err(Failure::Broken(format!("its reply is over {limit} bytes long")));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(Reply { status, headers: response.headers().clone(), body })
    }

    fn explain(&self, error: reqwest::Error) -> Failure {
        let (is_connecting, is_timeout) = (error.is_connect(), error.is_timeout());
        match cause(error) {
            _ if is_connecting && is_timeout => Failure::Broken(format!(
                "connecting timed out; check url's host and {}, and any firewall",
                if self.config.uses_tls() { "TLS port" } else { "port" }
            )),
            cause if !is_connecting => Failure::Unintelligible(format!("it gave no HTTP reply ({cause})")),
            cause if self.config.uses_tls() => Failure::of_handshake(cause),
            cause => Failure::Broken(cause),
        }
    }

    fn refusal(&self, status: StatusCode) -> Option<String> {
        let keys = if self.config.cookie_file.is_some() { "cookie_file" } else { "user and password" };
        Some(match status {
            StatusCode::UNAUTHORIZED => format!("it refused the login (HTTP {status}); check {keys}"),
            StatusCode::FORBIDDEN => format!(
                "it does not let this machine or this call in (HTTP {status}); change its allow list, which for \
                 a node is rpcallowip or rpcwhitelist"
            ),
            _ if status.is_redirection() => format!("it redirects (HTTP {status}); write its new address as url"),
            _ => return None,
        })
    }

    async fn request(&self, call: Call) -> anyhow::Result<RequestBuilder> {
        let client = self.client.get_or_try_init(|| self.build_client()).await?;
        let url = call.url.unwrap_or_else(|| self.config.url.clone());
        let request = match call.body {
            // Some pools refuse the type if a charset follows it.
            Some(body) => client.post(url).header(CONTENT_TYPE, "application/json").body(body),
            None => client.get(url),
        };
        let (user, password) = match &self.config.cookie_file {
            Some(path) => self.read_cookie(path).await?,
            None => (self.config.user.clone(), self.config.password.expose().into()),
        };
        let (mut login, basic) = (self.login.lock(), BASE64_STANDARD_NO_PAD.encode(format!("{user}:{password}")));
        if login[1].expose() != basic {
            *login = [&password, &basic].map(Secret::new);
        }
        let request = request.header("X-Mining-Extensions", "longpoll midstate rollntime").timeout(call.time_limit);
        Ok(request.basic_auth(user, Some(password)))
    }

    async fn build_client(&self) -> anyhow::Result<Client> {
        // Neither a redirect nor the environment may send the login to a host that the config does not name.
        let mut builder = Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .no_proxy()
            .user_agent(USER_AGENT)
            .http1_title_case_headers()
            // Shorter than a fetch may take, so that the error tells which of the two ran out.
            .connect_timeout(CONNECT_TIMEOUT.mul_f64(0.9))
            .tls_backend_preconfigured(transport::tls_settings(&self.config).await?);
        if let Some(proxy) = &self.config.proxy {
            let mut socks = reqwest::Proxy::all(format!("socks5h://{}", proxy.address))?;
            if let Some((user, password)) = &proxy.login {
                socks = socks.basic_auth(user, password.expose());
            }
            builder = builder.proxy(socks);
        }
        Ok(builder.build()?)
    }

    /// Read each time, because the node writes a new one at every start.
    async fn read_cookie(&self, path: &Path) -> anyhow::Result<(String, String)> {
        let owned_path = path.to_owned();
        let reading =
            self.cookie_reads.run(COOKIE_TIMEOUT, move || storage::read_plain_file(&owned_path, MAX_COOKIE_BYTES));
        let cookie = reading.await.flatten().map_err(|error| {
            let advice = match error.kind() {
                io::ErrorKind::PermissionDenied => "; give the node an rpcauth line, and set user and password instead",
                io::ErrorKind::NotFound => "; is the node running?",
                _ => "",
            };
            anyhow::anyhow!("cookie_file {} cannot be read: {error}{advice}", path.display())
        })?;
        let (user, password) = cookie.trim().split_once(':').context("cookie_file does not hold user:password")?;
        Ok((user.into(), password.into()))
    }
}

fn cause(error: reqwest::Error) -> String {
    match error.is_timeout() {
        true => "it did not answer in time".into(),
        false => anyhow::Error::from(error.without_url()).root_cause().to_string(),
    }
}
