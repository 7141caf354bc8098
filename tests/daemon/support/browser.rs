//! Headless Chromium, driven over WebDriver.

use super::{eventually, miner::Process, net::free_address};
use serde_json::{Value, json};
use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpStream},
    os::unix::process::CommandExt,
    process::{Command, Stdio},
};
use tempfile::TempDir;

pub struct Browser {
    driver: Process,
    address: SocketAddr,
    session: String,
    _files: TempDir,
}

impl Browser {
    pub fn start() -> Self {
        let (address, files) = (free_address(), tempfile::tempdir().unwrap());
        let mut command = Command::new("chromedriver");
        command.arg(format!("--port={}", address.port())).env("TMPDIR", files.path()).process_group(0);
        let driver =
            command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().expect("tests/run installs chromedriver");
        let mut browser = Self { driver: Process(driver), address, session: String::new(), _files: files };
        eventually("chromedriver", || TcpStream::connect(address).is_ok());
        let mut flags = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--disable-background-networking",
            "--disable-component-update",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        // Chromium's sandbox does not start for root.
        flags.extend(nix::unistd::geteuid().is_root().then_some("--no-sandbox"));
        let wanted = json!({"goog:chromeOptions": {"args": flags}, "goog:loggingPrefs": {"browser": "ALL"}});
        let session = browser.call("", json!({"capabilities": {"alwaysMatch": wanted}}));
        browser.session = format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    #[track_caller]
    fn call(&self, path: &str, body: Value) -> Value {
        let (mut stream, body) = (TcpStream::connect(self.address).unwrap(), body.to_string());
        let head = format!("POST /session{}{path} HTTP/1.1\r\nHost: {}", self.session, self.address);
        stream.write_all(format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes()).unwrap();
        let mut reader = BufReader::new(stream);
        let head = Vec::from_iter(reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()));
        let length =
            head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length:")?.trim().parse().ok());
        let mut reply: Value = serde_json::from_reader(reader.take(length.unwrap())).unwrap();
        assert!(head[0].contains(" 200 "), "{reply}");
        reply["value"].take()
    }

    pub fn open(&self, url: &str) {
        self.call("/url", json!({"url": url}));
    }

    /// `scheme` is "light" or "dark".
    pub fn set_screen(&self, width: u32, scheme: &str) {
        let size = json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": width < 600});
        let media = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        for (command, params) in [("Emulation.setDeviceMetricsOverride", size), ("Emulation.setEmulatedMedia", media)] {
            self.call("/goog/cdp/execute", json!({"cmd": command, "params": params}));
        }
    }

    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        self.call("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    /// The text that a reader sees.
    pub fn text(&self) -> String {
        self.evaluate("document.body.innerText").as_str().unwrap().into()
    }

    #[track_caller]
    pub fn expect_text(&self, words: &str) {
        eventually(&format!("the page to say: {words}"), || self.text().contains(words));
    }

    /// What the console has shown since the last call.
    pub fn console(&self) -> Value {
        self.call("/se/log", json!({"type": "browser"}))
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // SAFETY: `killpg` has no preconditions, and the group is that of our own child.
        unsafe { libc::killpg(self.driver.0.id() as i32, libc::SIGKILL) };
    }
}
