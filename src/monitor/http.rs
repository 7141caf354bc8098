//! The read-only HTTP port: the page, the status as JSON, and the metrics.

use super::{
    problems::{self, Problem},
    prometheus,
    snapshot::{Observer, Snapshot},
};
use crate::{
    platform,
    status::history::STEP_SECONDS,
    util::{
        is_loopback_host,
        server::{self, HttpResponse, http_response},
    },
};
use hyper::{
    Method, Request,
    body::{Bytes, Incoming},
    header::{HOST, HeaderValue},
    http::uri::Authority,
};
use serde::Serialize;
use serde_json::json;
use std::{net::SocketAddr, sync::Arc, time::Duration};
use tokio::{
    net::TcpStream,
    sync::Mutex,
    time::{Interval, MissedTickBehavior, interval},
};

/// All clients together get one answer in this time, since they share a thread with the pools' connections.
const ANSWER_INTERVAL: Duration = Duration::from_millis(20);
const JSON: &str = "application/json";
const TEXT: &str = "text/plain; charset=utf-8";
/// The browser loads nothing from elsewhere, and runs no script that a text might smuggle in.
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; \
                              base-uri 'none'; form-action 'none'";

pub struct HttpPort {
    observer: Observer,
    is_on_loopback: bool,
    /// Clients get their turns in the order in which they asked.
    turns: Mutex<Interval>,
}

#[derive(Serialize)]
struct Status {
    #[serde(flatten)]
    snapshot: Snapshot,
    host: String,
    problems: Vec<Problem>,
}

impl HttpPort {
    pub fn new(observer: Observer, address: SocketAddr) -> Arc<Self> {
        let mut turns = interval(ANSWER_INTERVAL);
        turns.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Arc::new(Self { observer, is_on_loopback: address.ip().to_canonical().is_loopback(), turns: turns.into() })
    }

    pub async fn serve(self: Arc<Self>, stream: TcpStream) {
        server::serve_http(stream, |request| self.answer(request)).await;
    }

    async fn answer(&self, request: Request<Incoming>) -> HttpResponse {
        self.turns.lock().await.tick().await;
        let is_a_read = matches!(*request.method(), Method::GET | Method::HEAD);
        // Any web site can point a name of its own at loopback, and so read this port through a visitor's browser.
        let (status, (kind, body)) = if self.is_on_loopback && !request.headers().get_all(HOST).iter().all(is_loopback)
        {
            (
                403,
                (TEXT, "This port is on loopback, and serves only the hosts localhost, 127.0.0.1 and [::1].\n".into()),
            )
        } else if let Some(content) = is_a_read.then(|| self.content(request.uri().path())).flatten() {
            (200, content)
        } else {
            (404, (TEXT, "Only GET /, /status.json, /history.json and /metrics are served.\n".into()))
        };
        let headers = [
            ("Content-Type", kind),
            ("Content-Security-Policy", CONTENT_POLICY),
            ("X-Content-Type-Options", "nosniff"),
            ("Cache-Control", "no-store"),
            // A client that never reads then holds only one response.
            ("Connection", "close"),
        ];
        http_response(status, &headers, body)
    }

    /// The content's type, and the content.
    fn content(&self, path: &str) -> Option<(&'static str, Bytes)> {
        const SCRIPT: &str = "text/javascript; charset=utf-8";
        Some(match path {
            "/" => ("text/html; charset=utf-8", include_str!("page/index.html").into()),
            "/page.css" => ("text/css; charset=utf-8", include_str!("page/page.css").into()),
            "/page.js" => (SCRIPT, include_str!("page/page.js").into()),
            "/sections.js" => (SCRIPT, include_str!("page/sections.js").into()),
            "/status.json" => {
                let snapshot = self.observer.snapshot();
                let status = Status { host: platform::host_name(), problems: problems::of(&snapshot), snapshot };
                (JSON, serde_json::to_vec(&status).ok()?.into())
            }
            "/history.json" => {
                let series = self.observer.rig.history.lock().rates();
                (JSON, json!({"step_seconds": STEP_SECONDS, "series": series}).to_string().into())
            }
            "/metrics" => (prometheus::CONTENT_TYPE, prometheus::render(self.observer.snapshot()).into()),
            _ => return None,
        })
    }
}

/// Any port will do, because a tunnel may have another.
fn is_loopback(host: &HeaderValue) -> bool {
    Authority::try_from(host.as_bytes()).is_ok_and(|authority| is_loopback_host(authority.host()))
}
