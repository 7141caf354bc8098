//! JSON-RPC over HTTP, for getwork and for nodes.

use super::{
    USER_AGENT,
    link::Failure,
    rpc::{self, Envelope},
    transport::CONNECT_TIMEOUT,
};
use crate::{config::PoolConfig, storage, tls};
use anyhow::Context;
use reqwest::{
    Client, RequestBuilder, StatusCode,
    header::{CONTENT_TYPE, HeaderMap},
};
use serde_json::Value;
use std::time::Duration;
use url::Url;

const MAX_COOKIE_BYTES: u64 = 4096;

#[derive(Clone)]
pub struct Http {
    client: Client,
    config: PoolConfig,
    max_reply_bytes: usize,
}

/// What to ask, and how long to wait for the whole answer.
pub struct Call {
    /// `None` for the pool's own URL.
    pub url: Option<Url>,
    /// Method and parameters, or `None` for a plain GET.
    pub rpc: Option<(&'static str, Value)>,
    pub patience: Duration,
}

pub struct Reply {
    pub headers: HeaderMap,
    pub body: Envelope,
}

impl Call {
    pub fn new(method: &'static str, params: Value, patience: Duration) -> Self {
        Self { url: None, rpc: Some((method, params)), patience }
    }
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok().map(str::trim)
    }
}

impl Http {
    pub fn new(config: &PoolConfig, max_reply_bytes: usize) -> Result<Self, Failure> {
        let build = || -> anyhow::Result<Client> {
            // Neither a redirect nor the environment may send the login to a host that the config does not name.
            let mut builder = Client::builder()
                .redirect(reqwest::redirect::Policy::none())
                .no_proxy()
                .user_agent(USER_AGENT)
                .http1_title_case_headers()
                .connect_timeout(CONNECT_TIMEOUT)
                .tls_backend_preconfigured(if config.uses_tls() {
                    tls::client_config(config.tls_fingerprint)
                } else {
                    tls::trusting_nobody()
                }?);
            if let Some(proxy) = &config.proxy {
                let mut socks = reqwest::Proxy::all(format!("socks5h://{}", proxy.address))?;
                if let Some((user, password)) = &proxy.login {
                    socks = socks.basic_auth(user, password.expose());
                }
                builder = builder.proxy(socks);
            }
            Ok(builder.build()?)
        };
        let client = build().map_err(|error| Failure::Broken(format!("{error:#}")))?;
        Ok(Self { client, config: config.clone(), max_reply_bytes })
    }

    /// Errors come in JSON bodies under any status, so the body counts, not the status.
    pub async fn call(self, call: Call) -> Result<Reply, Failure> {
        let broken = |error: reqwest::Error| match error.is_timeout() {
            true => Failure::Broken("it did not answer in time".into()),
            false => Failure::Broken(anyhow::Error::from(error.without_url()).root_cause().to_string()),
        };
        let request = self.request(call).map_err(|error| Failure::Broken(format!("{error:#}")))?;
        let mut response = request.send().await.map_err(broken)?;
        let status = response.status();
        if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            return Err(Failure::Refused(format!("it refused the login (HTTP {status}); check user and password")));
        }
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(broken)? {
            if body.len() + chunk.len() > self.max_reply_bytes {
                return Err(Failure::Broken(format!("its reply is over {} bytes long", self.max_reply_bytes)));
            }
            body.extend(chunk);
        }
        let malformed = |problem| Failure::Broken(format!("its reply (HTTP {status}) is malformed: {problem}"));
        Ok(Reply { body: Envelope::parse(&body).map_err(malformed)?, headers: response.headers().clone() })
    }

    fn request(&self, call: Call) -> anyhow::Result<RequestBuilder> {
        let url = call.url.unwrap_or_else(|| self.config.url.clone());
        let request = match call.rpc {
            // Some pools refuse the type if a charset follows it.
            Some((method, params)) => {
                self.client.post(url).header(CONTENT_TYPE, "application/json").body(rpc::request(1, method, params))
            }
            None => self.client.get(url),
        };
        let request = request.header("X-Mining-Extensions", "longpoll midstate rollntime").timeout(call.patience);
        let Some(path) = &self.config.cookie_file else {
            return Ok(request.basic_auth(&self.config.user, Some(self.config.password.expose())));
        };
        // Read each time, because the node writes a new one at every start.
        let cookie =
            storage::read_text(path, MAX_COOKIE_BYTES).with_context(|| format!("cannot read {}", path.display()))?;
        let (user, password) = cookie.trim().split_once(':').context("cookie_file does not hold user:password")?;
        Ok(request.basic_auth(user, Some(password)))
    }
}
