//! What a volunteer sees of GIMPS work.

use crate::support::{
    eventually,
    factoring::{ENDLESS, ID, WorkFolder},
    miner::{Miner, ON_OPENCL, reaperd},
    net::{exchange, free_address},
    output_of,
    prp::{self, BARELY, SHORT},
};
use serde_json::{Value, json};
use std::{fs, net::SocketAddr};

fn metric(address: SocketAddr, name: &str) -> Option<f64> {
    let page = exchange(address, "GET /metrics HTTP/1.0\r\n\r\n");
    page.lines().find_map(|line| line.strip_prefix(&format!("reaperd_{name} "))?.parse().ok())
}

/// What `status` prints, with its wrapped lines joined.
fn status_text(miner: &Miner) -> String {
    Vec::from_iter(miner.run("status").split_whitespace()).join(" ")
}

#[test]
fn each_card_shows_its_own_test_and_the_task_shows_its_totals() {
    let (folder, metrics) = (
        WorkFolder::with(&format!("Cert={ID},1,2,10007,-1,5\nPRP={ID},1,2,100003,-1\nTest=100019\nPRP=100043\n")),
        free_address(),
    );
    fs::write(folder.path("M10007.cert"), [1; 1251]).unwrap();
    let task = folder.task().replace("'factor'", "'prp'");
    let config = format!("devices = ['opencl:0:0', 'opencl:0:1']\n{task}[monitor]\nprometheus = '{metrics}'\n{BARELY}");
    let miner = Miner::start_with(&config, |command| _ = command.env("POCL_DEVICES", "pthread pthread"));
    let (mut status, mut progress) = (Value::Null, Value::Null);
    eventually("two estimates in the progress file", || {
        status = miner.status();
        progress = serde_json::from_str(&folder.read("reaperd-progress.json")).unwrap_or_default();
        let entry = |index| &progress["assignments"][index];
        entry(1)["exponent"] == 100_019 && (0..2).all(|index| entry(index)["ms_per_iteration"].as_f64() > Some(0.0))
    });
    let fields = |entry: &Value| json!(["exponent", "stage", "aid", "errors", "checkpoint"].map(|key| &entry[key]));
    assert_eq!(fields(&progress["assignments"][0]), json!([100_003, "PRP", ID, 0, "M100003.prp"]));
    assert_eq!(fields(&progress["assignments"][1]), json!([100_019, "LL", null, 0, "M100019.ll"]));
    assert!(progress["assignments"][1]["fft_length"].as_u64() > Some(2000));

    let (queue, page) = (&status["tasks"][0]["assignments"], status_text(&miner));
    for device in status["devices"].as_array().unwrap() {
        let (id, work) = (device["id"].as_str().unwrap(), &device["assignment"]);
        assert!(work["done"].as_f64() > Some(0.0) && work["errors"] == 0, "{work}");
        assert!(
            Some(0.0) < work["seconds_left"].as_f64()
                && work["seconds_left"].as_f64() <= queue["queue_seconds_left"].as_f64()
        );
        assert!(page.contains(&format!("{id} {} {} ", work["exponent"], work["stage"].as_str().unwrap())), "{page}");
        let of_device = |name| metric(metrics, &format!("device_{name}{{device=\"{id}\"}}"));
        assert_eq!([of_device("exponent"), of_device("assignment_errors")], [work["exponent"].as_f64(), Some(0.0)]);
        assert!(of_device("progress_ratio") > Some(0.0) && of_device("remaining_seconds") > Some(0.0));
    }
    assert_ne!(status["devices"][0]["assignment"]["exponent"], status["devices"][1]["assignment"]["exponent"]);
    for name in ["queue_remaining_seconds", "disk_bytes", "credit_ghz_days_total"] {
        assert!(metric(metrics, &format!("task_{name}{{task=\"gimps\"}}")) > Some(0.0), "{name}");
    }
    assert!(
        page.contains("gimps: the queue takes ")
            && page.contains(" KiB, and the results have earned ")
            && queue["warnings"] == json!([]),
        "{page}"
    );
}

#[test]
fn unsent_results_an_empty_queue_skipped_lines_and_leftovers_are_named_until_they_are_cured() {
    let (folder, metrics) = (WorkFolder::with("Pminus1=1,2,10007,-1,5,9\nPRP=1,2,10039,+1\n"), free_address());
    let result = |program: &str, worktype: &str, day: &str| {
        json!({"worktype": worktype, "program": {"name": program}, "timestamp": format!("{day} 00:00:00")}).to_string()
            + "\n"
    };
    let [sent, unsent] = ["2026-01-01", "2026-01-02"].map(|day| result("reaperd", "PRP-3", day));
    let others = [
        result("prpll", "LL", "2026-01-01"),
        result("reaperd", "TF", "2026-01-01"),
        result("reaperd", "LL", "2999-01-01"),
    ];
    folder.write("results-0.txt", &format!("{sent}{unsent}{}rubbish", others.concat()));
    folder.write("results.txt", &result("reaperd", "Cert", "2026-01-01"));
    folder.write("results_sent-0.txt", &sent.replace('\n', "\r\n"));
    ["M10009.prp", "ll-10037", "2026", "M10039.prp", "Worktodo.txt"]
        .iter()
        .for_each(|name| fs::create_dir(folder.path(name)).unwrap());
    let task = folder.task().replace("'factor'", "'prp'");
    let miner = Miner::start(&format!("{ON_OPENCL}{task}[monitor]\nprometheus = '{metrics}'\n{BARELY}"));
    miner.expect_log(
        "AutoPrimeNet has not sent 2 results that are over a day old; add the word reaperd to RESULT_PATTERN",
    );
    miner.expect_log("Worktodo.txt is ignored");
    let counts = || {
        ["unsent_results", "queue_empty", "skipped_lines", "leftovers"]
            .map(|name| metric(metrics, &format!("task_{name}{{task=\"gimps\"}}")))
    };
    miner.status();
    eventually("the metrics", || counts() == [2.0, 1.0, 2.0, 2.0].map(Some));
    let page = status_text(&miner);
    for words in
        ["has not sent 2 results", "the queue is empty", "2 lines are skipped", "the work in M10009.prp, ll-10037;"]
    {
        assert!(page.contains(words), "{page}");
    }

    // Without AutoPrimeNet, results are submitted by hand.
    fs::remove_file(folder.path("results_sent-0.txt")).unwrap();
    ["ll-10037", "M10039.prp"].iter().for_each(|name| fs::remove_dir(folder.path(name)).unwrap());
    folder.write("worktodo.txt", &format!("{}Test=10009\n", prp::ENDLESS));
    eventually("the cure", || counts() == [Some(0.0); 4]);
    assert_eq!(miner.status()["tasks"][0]["assignments"]["warnings"], json!([]));
}

#[test]
fn both_commands_can_be_watched_and_paused_and_leave_the_daemon_its_socket() {
    let folder = WorkFolder::with(&format!("{}Factor={ENDLESS}\n", prp::ENDLESS));
    let mut first = prp::start(&folder, BARELY, |_| {});
    first.expect_log("run/command-1.sock`");
    eventually("the test", || status_text(&first).contains("opencl:0:0 100003 PRP "));
    let second =
        folder.start_with("max_load_percent = 10", |command| _ = command.env("RUNTIME_DIRECTORY", first.path("run")));
    second.expect_log("run/command-2.sock`");
    eventually("the search", || first.run("status --socket run/command-2.sock").contains("136279841  TF"));
    eventually("some iterations", || first.command_status()["devices"][0]["assignment"]["done"].as_f64() > Some(0.0));
    first.run("pause");
    eventually("the pause", || first.command_status()["devices"][0]["state"] == "paused");
    assert!(first.refusal("reload").contains("no daemon") && !first.path("run/control.sock").exists());

    first.stop();
    let progress: Value = serde_json::from_str(&folder.read("reaperd-progress.json")).unwrap();
    let test = &progress["assignments"][0];
    assert!(
        test["exponent"] == 100_003 && test["done"].as_f64() > Some(0.0) && test["seconds_left"].is_null(),
        "{test}"
    );
}

#[test]
fn init_writes_a_config_that_does_both_kinds_of_work_in_the_folder() {
    let (folder, elsewhere) = (WorkFolder::with(&format!("{SHORT}Factor=100069,0,30\n")), tempfile::tempdir().unwrap());
    let config = elsewhere.path().join("reaperd.toml");
    output_of(reaperd(&folder.path("")).args(["init", "--gimps", ".", "-d", "opencl:0:0"]).arg(&config));
    let miner = Miner::start(&fs::read_to_string(config).unwrap());
    eventually("both results", || folder.results().len() == 1 && prp::results(&folder).len() == 1);
    assert_eq!(miner.status()["pools"], json!([]));
}
