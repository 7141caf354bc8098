//! The status page and its JSON.

use crate::support::{
    browser::Browser,
    driver::FaultyDriver,
    eventually,
    hashing::Algorithm::Sha256d,
    miner::{Miner, ON_CPU},
    net::{exchange, free_address, http_body},
    stratum_pool::{StratumPool, Verdicts},
};
use serde_json::{Value, json};
use std::{
    io::Write,
    net::{SocketAddr, TcpStream},
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    thread,
    time::Instant,
};

const MARKUP: &str = "<img src=x onerror=alert(1)><b>bold</b>";
const PATHS: [&str; 7] = ["/", "/page.css", "/page.js", "/sections.js", "/status.json", "/history.json", "/metrics"];

fn request(path: &str, host: &str) -> String {
    format!("GET {path} HTTP/1.1\r\nHost: {host}\r\n\r\n")
}

fn start(address: &str) -> (Miner, StratumPool) {
    let pool = StratumPool::low_difficulty(Sha256d);
    let miner = Miner::start(&format!("{ON_CPU}{}[monitor]\nprometheus = '{address}'", pool.section()));
    pool.expect_shares(3);
    (miner, pool)
}

#[test]
fn in_a_browser_the_page_shows_the_rig_at_both_widths_and_says_when_it_is_silent() {
    let refusal = json!({"error": [24, format!("{MARKUP} MARKER {}", "long".repeat(60)), null]});
    let (refusing, pool) = (StratumPool::with(Sha256d, |rules| rules.login = refusal), StratumPool::start(Sha256d));
    let (address, driver) = (free_address(), FaultyDriver::new("nvml\n64\n88"));
    let config = format!(
        "devices = ['opencl:0:0', 'gpu:7']\n{}password = 'MARKER'\n{}[gpu]\nmax_load_percent = 10\n[monitor]\nprometheus = {}",
        refusing.section(),
        pool.section(),
        address.port()
    );
    let mut miner = Miner::start_with(&config, |command| driver.install(command));
    pool.expect_shares(3);
    let browser = Browser::start();
    browser.open(&format!("http://{address}/"));
    browser.expect_text("main: sha256d");

    let mut backgrounds = Vec::new();
    for (width, scheme) in [(390, "dark"), (1280, "light")] {
        browser.set_screen(width, scheme);
        let text = browser.text();
        let in_order = [
            "gpu:7 is missing",
            MARKUP,
            "310 W",
            "Wh",
            "Cards",
            "H/s",
            "64 °C",
            "88 °C",
            "Pools",
            "active",
            "best minute",
        ];
        let rest = in_order.iter().try_fold(text.as_str(), |rest, part| Some(rest.split_once(part)?.1));
        assert!(rest.is_some() && !text.contains("NaN") && !text.contains("undefined"), "{text}");
        assert_eq!(
            browser.evaluate("[innerWidth, document.documentElement.scrollWidth <= innerWidth]"),
            json!([width, true])
        );
        let tops = browser.evaluate("[...document.querySelectorAll('#cards article')].map((card) => card.offsetTop)");
        assert_eq!(tops[0] == tops[1], width == 1280, "the cards stand side by side only on a wide screen");
        assert!(
            browser.evaluate("document.querySelector('polygon').getBoundingClientRect().height").as_f64() > Some(100.0)
        );
        backgrounds.push(browser.evaluate("parseInt(getComputedStyle(document.body).backgroundColor.slice(4))"));
    }
    assert!(backgrounds[0].as_u64() < Some(50) && backgrounds[1].as_u64() > Some(200));
    assert_eq!(browser.evaluate("document.querySelectorAll('img, b, form, button, input').length"), 0);
    assert_eq!(
        browser.evaluate("performance.getEntriesByType('resource').every(({name}) => name.startsWith(origin))"),
        true
    );
    assert_eq!(browser.console(), json!([]));
    for reply in PATHS.map(|path| exchange(address, &request(path, "localhost"))) {
        assert!(reply.contains(" 200 ") && !reply.contains("MARKER"), "{reply}");
    }

    // A frozen daemon still takes connections.
    miner.signal(libc::SIGSTOP);
    browser.expect_text("reaperd does not answer. The figures below are from ");
    miner.signal(libc::SIGCONT);
    eventually("the notice to go", || !browser.text().contains("does not answer"));
    miner.stop();
    browser.expect_text("reaperd does not answer");
}

#[test]
fn the_json_is_the_status_with_its_problems() {
    let address = free_address();
    let (miner, mut pool) = start(&address.to_string());
    let get = |path| serde_json::from_str::<Value>(http_body(&exchange(address, &request(path, "localhost")))).unwrap();
    assert_eq!(get("/status.json")["problems"], json!([]));
    let status = miner.settle();
    assert_eq!([&get("/status.json")["shares"], &get("/status.json")["pools"]], [&status["shares"], &status["pools"]]);
    pool.go_down();
    eventually("the outage", || get("/status.json")["problems"].as_array().unwrap().len() == 3);
    let problems = get("/status.json")["problems"].take();
    assert_eq!(problems[0], json!({"severity": "error", "text": "No pool has work for the task main"}));
    assert_eq!(problems[1], json!({"severity": "warning", "text": "The task main is paused"}));
    assert!(problems[2]["text"].as_str().unwrap().contains(&format!("{} is down: ", pool.address)));
}

#[test]
fn a_few_rejected_shares_are_a_problem_with_their_reason() {
    let verdicts = Verdicts::Scripted(vec![json!({"result": null, "error": [23, "wrong coin", null]}); 1000]);
    let (pool, address) = (StratumPool::with(Sha256d, |rules| rules.verdicts = verdicts), free_address());
    let _miner = Miner::start(&format!("{ON_CPU}{}[monitor]\nprometheus = '{address}'", pool.section()));
    let mut reply = String::new();
    eventually("the warning", || {
        reply = exchange(address, &request("/status.json", "localhost"));
        reply.contains("have earned nothing")
    });
    assert!(reply.split_once("have earned nothing; a recent reason: ").unwrap().1.contains("wrong coin"), "{reply}");
}

#[test]
fn on_loopback_a_foreign_host_is_refused() {
    let address = free_address();
    let _rig = start(&address.to_string());
    for host in ["localhost", "LocalHost:8080", "127.0.0.1:1", "[::1]:9772"] {
        assert!(exchange(address, &request("/status.json", host)).contains(" 200 "), "{host}");
    }
    for host in
        ["rig.invalid", "localhost.rig.invalid", "127.0.0.1.rig.invalid:1", "localhost@rig.invalid", "10.0.0.1", ""]
    {
        for reply in PATHS.map(|path| exchange(address, &request(path, host))) {
            assert!(
                reply.contains(" 403 ") && http_body(&reply).starts_with("This port is on loopback"),
                "{host}: {reply}"
            );
        }
    }
}

#[test]
fn a_port_that_the_config_opens_to_the_network_serves_any_host() {
    let address = free_address();
    let (miner, _pool) = start(&format!("0.0.0.0:{}", address.port()));
    assert!(exchange(address, &request("/", "rig.invalid")).contains(" 200 "));
    miner.expect_log("is not loopback");
}

fn ask_and_never_read(address: SocketAddr) -> TcpStream {
    let mut client = TcpStream::connect(address).unwrap();
    let _ = client.write_all(request("/status.json", "localhost").repeat(1000).as_bytes());
    client
}

#[test]
fn a_hundred_clients_are_rationed_and_take_little_memory() {
    let address = free_address();
    let (miner, pool) = start(&address.to_string());
    let (before, began) = (miner.peak_kilobytes(), Instant::now());
    let (answers, is_done) = (AtomicUsize::new(0), AtomicBool::new(false));
    thread::scope(|scope| {
        let _deaf = Vec::from_iter((0..30).map(|_| ask_and_never_read(address)));
        for path in PATHS.repeat(10) {
            let (answers, is_done) = (&answers, &is_done);
            scope.spawn(move || {
                while !is_done.load(Relaxed) && began.elapsed().as_secs() < 240 {
                    answers.fetch_add(exchange(address, &request(path, "localhost")).contains(" 200 ").into(), Relaxed);
                }
            });
        }
        pool.expect_shares(20);
        eventually("300 answers", || answers.load(Relaxed) >= 300);
        is_done.store(true, Relaxed);
    });
    assert!(answers.into_inner() as f64 <= 55.0 * began.elapsed().as_secs_f64());
    assert!(miner.peak_kilobytes() - before < 20_000);
}
