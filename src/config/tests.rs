use super::*;
use crate::{
    rig::params::{Choices, GROUP_SIZE, KERNEL},
    testing::{RSHASH, seeded},
};
use proptest::prelude::*;
use std::fs;

const CLEAN: &str = r#"devices = ["gpu"]
[[pool]]
url = "stratum+tcp://127.0.0.1:8555"
algorithm = "rshash"
user = "rig"
password = "MARKER"
"#;

fn load(text: impl AsRef<[u8]>) -> Result<Config, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("reaperd.toml");
    fs::write(&path, text).unwrap();
    fs::write(folder.path().join("secret"), "MARKER\r\n").unwrap();
    Config::load(&path).map_err(|error| error.to_string())
}

#[test]
fn the_example_is_valid_and_names_only_loopback() {
    let example = include_str!("../../config/reaperd.toml");
    let config = load(example).unwrap();
    assert_eq!(config.tasks[0].pools()[0].algorithm, RSHASH);
    assert!(!example.contains("cookie_file"), "the service's user cannot read a node's cookie");
    for (_, rest) in example.lines().filter_map(|line| line.split_once("= \"")?.1.split_once("://")) {
        assert!(rest.starts_with("127.0.0.1:"), "{rest}");
    }
}

#[test]
fn every_key_is_documented() {
    let manual = include_str!("../../docs/configuration.md");
    for key in SCHEMA.keys.iter().skip(1).flat_map(|(_, keys)| keys) {
        assert!(manual.contains(&format!("`{key}`")), "{key}");
    }
}

#[test]
fn files_as_people_save_them_mean_the_same() {
    for variant in [
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace("rshash", "RSHash"),
        CLEAN.replace("8555", "8555/"),
        CLEAN.replace("\"stratum+tcp", "\" Stratum+TCP"),
        CLEAN.replace("[\"gpu\"]", "\"GPU\""),
        CLEAN.replace("devices = [\"gpu\"]", ""),
        CLEAN.replace("password = \"MARKER\"", "password_file = \"secret\""),
        CLEAN.replace("user = \"rig\"\npassword = \"MARKER\"", "").replace("//", "//rig:MARK%45R@"),
    ] {
        assert_eq!(load(&variant), load(CLEAN), "{variant}");
    }
    assert!(!format!("{:?}", load(CLEAN).unwrap()).contains("MARKER"));
}

#[test]
fn a_mistake_gets_line_key_and_fix_but_no_password() {
    let password = "password = \"MARKER\"";
    for (right, wrong, message) in [
        ("password", "pasword", ":6: pasword: unknown key here; did you mean \"password\"?"),
        ("stratum+tcp://", "stratum+ssl:/rig:MARKER@", ":3: url: it is not a URL; write scheme://host:port"),
        ("stratum+tcp://", "https//rig:MARKER@", ":3: url: it is not a URL"),
        (
            "stratum+tcp",
            "stratum2+tcp",
            ":3: url: Stratum V2 covers only \"sha256d\"; for rshash, use a stratum+tcp://",
        ),
        (password, "[gpu.scrypt]\nsieve_kib = 1", ":7: sieve_kib: unknown key here; move it under a [gpu] line"),
        (password, "[scrypt]", ":6: scrypt: unknown key here; write it as [gpu.scrypt]"),
        ("stratum+tcp", "stratum2+ssl", ":3: url: Stratum V2 has encryption of its own"),
        (password, "channel = 'standard'", ":6: channel: it needs a stratum2+tcp:// url"),
        (password, "allow_unauthenticated = true", ":6: allow_unauthenticated: it needs a stratum2+tcp:// url"),
        (password, "tls = true", ":6: tls: unknown key here; the scheme in url chooses TLS: write stratum+ssl://"),
        ("[\"gpu\"]", "[0, 1]", ":1: devices: a number names no device; write names in quotes, such as [\"gpu:0\""),
        (CLEAN, "kernel reaper.cl\npass MARKER\nmine solidcoin", "convert it with `reaperd import`"),
        (CLEAN, r#"{"pools": [{"pass": "MARKER"}]}"#, "this is JSON, as cgminer"),
        ("stratum+tcp://", "stratun+tcp://rig:MARKER@", "did you mean \"stratum+tcp\"?"),
        ("//", "//rig:12/MARKER@", ":3: url: it has an @ after the host"),
        ("//", "//rig:p@MARKER#word@", ":3: url: it has an @ after the host"),
        (password, "[monitor]\nprometheus = '0'", ":7: prometheus: expected a port from 1 to 65535"),
        (password, "[monitor]\nprometheus = true", ":7: prometheus: expected a port from 1 to 65535"),
        (password, "[monitor]\nprometheus = 4028\ncgminer = '4028'", ":8: cgminer: prometheus has this port"),
        ("8555", "70000", ":3: url: the port must be a number from 1 to 65535"),
        (":8555", "", ":3: url: the port is missing"),
        ("rshash", "sha256", ":4: algorithm: \"sha256\" is unknown; did you mean \"sha256d\"?"),
        ("user = \"rig\"", "", ":2: user: missing from this pool"),
        ("[[pool]]", "[pool]", ":2: pool: expected [[pool]], with double brackets"),
        ("[[pool]]", "", ":3: url: unknown key here; move it under a [[pool]] line"),
        ("\"gpu\"", "\"cuda\"", ":1: devices: \"cuda\" is not a device"),
        ("\"gpu\"", "", ":1: devices: the list is empty"),
        (password, "devices = [\"cpu\"]", ":6: devices: unknown key here; move it to the top"),
        (password, "password = MARKER", ":6: password: not valid TOML"),
        (password, "password = \"MARKER", ":6: password: not valid TOML"),
        (password, "password = “MARKER”", "use straight quotes"),
        (password, "password = \"\\MARKER\"", "'single quotes'"),
        (password, "MARKER", ":6: not valid TOML"),
        (password, "password = 1234", ":6: password: expected text in quotes"),
        (password, "password_file = \"MARKER\"", ":6: password_file: the file cannot be read"),
        (password, "password = \"MARKER\"\npassword_file = \"secret\"", ":7: password_file: password is set as well"),
        (password, "proxy = \"http://a:MARKER@127.0.0.1:1\"", ":6: proxy: the scheme \"http\" is unknown"),
        (password, &format!("tls_fingerprint = \"{}\"", "ab".repeat(32)), "it needs a stratum+ssl://"),
        (password, "[cpu]\nthreads = 0", ":7: threads: expected a whole number from 1 to 1024"),
        (password, "[monitor]\ncgminer = 70000", ":7: cgminer: expected a whole number from 1 to 65535"),
        (password, "[log]\nfile = './reaperd.toml'", ":7: file: it names this config"),
        (password, "[log]\nfile = 'a'\nshare_log = 'a'", ":7: file: share_log names this file too"),
        (password, "[gpu]\nresume_celsius = 95", ":7: resume_celsius: it must be below"),
        (password, "[gpu]\nresume_memory_celsius = 100", ":7: resume_memory_celsius: it must be below pause_memory_"),
        (password, "[[task]]\nname = 'b'\n[[pool]]", ":6: pool: this task has none; write [[task.pool]]"),
        (CLEAN, "[[task]]", ":1: pool: no pool is named; add a [[task.pool]] section"),
        (CLEAN, "[[task]]\n[task.pool]", ":2: pool: expected [[task.pool]], with double brackets"),
        (
            CLEAN,
            "[[task]]\n[[task.pool]]\ndevices = []",
            ":3: devices: unknown key here; move it up, directly under the [[task]]",
        ),
        ("devices = [\"gpu\"]", "[[devices]]", "the section for one card is written [[device]]"),
        (password, "[[device]]\nid = 0", ":7: id: a number names no device"),
        (password, "[cpu]\npriority = 19", ":7: priority: expected text in quotes, one of: normal, low, idle"),
        (password, "[task]", ":6: task: expected [[task]], with double brackets"),
        (password, "[[task]]\nkind = 'mien'", ":7: kind: \"mien\" is unknown; did you mean \"mine\"?"),
        (password, "[[task]]\nname = 'cpu'", ":7: name: it is also a device's name"),
        (password, "[[task]]\nname = \"a\\nb\"", ":7: name: use 1 to 32 letters"),
        (password, "[[task]]\nurl = 'a'", ":7: url: unknown key here; move it under a [[task.pool]] line"),
        ("[[pool]]", "[[task.pool]]", ":2: task: expected a [[task]] line above [[task.pool]]"),
        (password, "name = '2'", ":6: name: `reaperd switch` would take it for the pool's number"),
        (password, "enabled = false", "every pool has enabled = false"),
        (password, "coinbase_tag = 'a'", ":6: coinbase_tag: it needs payout_address"),
        (password, "[[device]]\nenabled = false", ":6: id: missing from this device"),
        (password, "[[device]]\nid = 'gpu'", ":7: id: it must name one device"),
        (
            password,
            "[[device]]\nid = '1:0.0'\n[[device]]\nid = '0000:01:00.0'",
            ":9: id: an earlier [[device]] has this id",
        ),
        (password, "[[device]]\nid = 'gpu:0'\nlookup_gap = 0", ":8: lookup_gap: expected a whole number from 1 to 16"),
        (password, "[gpu]\nmax_load_percent = 0", ":7: max_load_percent: expected a whole number from 1 to 100"),
        (password, "[cpu]\npriority = 'high'", ":7: priority: \"high\" is unknown; use one of: normal, low, idle"),
        (CLEAN, "", "reaperd.toml: no pool is named"),
    ] {
        let error = load(CLEAN.replace(right, wrong)).unwrap_err();
        assert!(error.contains(message) && !error.contains("MARKER"), "{wrong}: {error}");
    }
    assert!(load(b"d\0e\0").unwrap_err().contains("save it as UTF-8"));
    assert!(load("é".repeat(1 << 20)).unwrap_err().contains("over 1048576 bytes"));
}

#[test]
fn tasks_keep_the_files_order_and_inherit_the_devices() {
    let task = |keys: &str| {
        format!("[[task]]\n{keys}\n{}", CLEAN.split_once('\n').unwrap().1.replace("[[pool]]", "[[task.pool]]"))
    };
    let text = CLEAN.replace("\"gpu\"]\n", &format!("'cpu']\n{}", task("name = 'main'\ndevices = ['gpu:1']")))
        + &task("kind = 'mine'");
    let tasks = load(&text).unwrap().tasks.into_iter().map(|task| format!("{} on {}", task.name, task.devices[0]));
    assert_eq!(Vec::from_iter(tasks), ["main on gpu:1", "main2 on cpu", "task2 on cpu"]);
    assert!(load(text + &task("name = 'main'")).unwrap_err().contains("an earlier task has this name"));
}

#[test]
fn a_device_section_starts_from_the_gpu_section() {
    let sections = "[gpu]\nlaunch_ms = 9\nresume_celsius = 85\n[[device]]\nid = 'gpu:0'\npause_celsius = 80\n[[device]]\nid = 'gpu:1'";
    let own = load(format!("{CLEAN}{sections}")).unwrap().rig.per_device;
    let limits = own.iter().map(|(_, own)| (own.launch.as_millis(), own.heat_limits.0[0]));
    let limits = limits.map(|(launch, core)| (launch, core.pause_at.0, core.resume_at.0));
    assert_eq!(Vec::from_iter(limits), [(9, 80.0, 70.0), (9, 90.0, 85.0)]);
}

#[test]
fn everything_that_the_example_shows_is_valid() {
    let example = include_str!("../../config/reaperd.toml");
    let lines =
        example.lines().map(|line| line.strip_prefix('#').filter(|rest| !rest.starts_with(' ')).unwrap_or(line));
    let config = load(Vec::from_iter(lines).join("\n")).unwrap();
    assert_eq!((config.tasks.len(), config.tasks[0].pools().len(), config.rig.per_device.len()), (3, 4, 1));
}

#[test]
fn a_factor_task_needs_a_folder_and_a_card_and_no_pool() {
    let task = "[[task]]\nkind = 'Factor'\n";
    let config = load(format!("devices = ['cpu', 'gpu']\n{task}folder = 'gimps'")).unwrap();
    assert_eq!(config.tasks[0].devices, [DeviceSelector::AllGpus]);
    assert!(
        config.tasks[0].gimps_work().is_some_and(|work| work.folder.ends_with("gimps") && work.folder.is_absolute())
    );
    for (text, cause) in [
        (task.into(), "folder: missing from this task"),
        (format!("{task}folder = 'a'\ndevices = ['gpu', 'cpu']"), "needs an OpenCL device"),
        (format!("devices = ['cpu']\n{task}folder = 'a'"), "needs an OpenCL device"),
        (format!("{task}folder = 'a'\n[[task.pool]]"), "a factor task has none"),
        (format!("{task}folder = 'a'\nproof_power = 8"), "only a task with kind = \"prp\""),
        ("[[task]]\nkind = 'prp'\nfolder = 'a'\nproof_power = 13".into(), "12"),
        ("[[task]]\nkind = 'prp'\nfolder = 'a'\nstop_after_factor = false".into(), "finds factors"),
        (format!("{task}folder = 'a'\ncomputer = 'PRPLL'"), "those of another program"),
        (format!("{task}folder = 'a'\nuser = 'x\"mfaktc'"), "without a quotation mark"),
        (format!("{task}folder = 'a'\ncomputer = '${{HOSTNAME}}'"), "write it out"),
        ("[[task]]\nuser = 'a'".into(), "write it under [[task.pool]]"),
        ("[[task]]\nfolder = 'a'".into(), "add kind = \"factor\""),
    ] {
        let refusal = load(text).unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn a_reload_names_every_key_that_changes() {
    let node = CLEAN.replace("stratum+tcp", "https").replace("rshash", "scrypt") + "payout_address = 'a'\n";
    let stratum = CLEAN.replace("rshash", "scrypt");
    let pin = format!("tls_fingerprint = '{}'", "ab".repeat(32));
    let of_nodes = [
        "coinbase_tag = 'b'",
        &pin,
        "proxy = '127.0.0.1:1'",
        "name = 'b'",
        "reject_limit = 1",
        "submit_timeout_seconds = 1",
    ];
    let of_pools = ["suggest_difficulty = 1", "version_rolling = true", "idle_timeout_seconds = 1"];
    let of_sections = [
        "[gpu]\npad_layout = 'local'",
        "[gpu]\nhang_seconds = 1",
        "[gpu]\nresume_celsius = 1",
        "[gpu]\nresume_junction_celsius = 1",
        "[cpu]\nmax_load_percent = 1",
        "[cpu]\nthreads = 1",
        "[failover]\nreturn_after_seconds = 1",
        "[failover]\ncool_down_seconds = 1",
        "[log]\nlevel = 'warn'",
        "[log]\nformat = 'json'",
        "[log]\nstatus_seconds = 1",
        "[monitor]\nprometheus = 1",
        "[monitor]\ncgminer = 1",
    ];
    for (before, additions) in [(&node, &of_nodes[..]), (&stratum, &of_pools), (&stratum, &of_sections)] {
        for addition in additions {
            let key = addition.lines().last().unwrap().split(' ').next().unwrap();
            let said = changes::between(&load(before).unwrap(), &load(format!("{before}{addition}")).unwrap());
            assert!(said.len() == 1 && said[0].ends_with(&format!(": {key} changed")), "{addition}: {said:?}");
        }
    }
    let pool_of = |text: &str| text.split_once('\n').unwrap().1.to_owned();
    let [one, other] =
        [[&node, &stratum], [&stratum, &node]].map(|texts| load(texts.map(|text| pool_of(text)).concat()).unwrap());
    assert_eq!(
        changes::between(&one, &other),
        ["the pool order is now stratum+tcp://127.0.0.1:8555, https://127.0.0.1:8555"]
    );
}

#[test]
fn a_workloads_own_choice_wins_in_its_section_and_a_devices_choice_wins_over_all() {
    let gpu = "[gpu]\nwork_group_size = 64\nkernel = 'plain'\n[gpu.scrypt]\nwork_group_size = 96\nkernel = 'fast'";
    let device = "[[device]]\nid = 'gpu:1'\nkernel = 'plain'\n[device.factor]\nwork_group_size = 32";
    let (rig, params) = (load(format!("{CLEAN}{gpu}\n{device}")).unwrap().rig, &[&KERNEL, &GROUP_SIZE]);
    let chosen = |all: &Choices| ["scrypt", "factor"].map(|name| all.for_workload(name, params).describe(params));
    assert_eq!(chosen(&rig.gpu.choices), ["fast kernel, groups of 96", "plain kernel, groups of 64"]);
    assert_eq!(chosen(&rig.per_device[0].1.choices), ["plain kernel, groups of 96", "plain kernel, groups of 32"]);
}

#[test]
fn urls_may_be_spelt_as_for_other_miners() {
    let scheme_of = |start: &str, keys: &str| {
        load(CLEAN.replace("stratum+tcp://", start).replace("rshash", "scrypt") + keys)
            .map(|config| config.tasks[0].pools()[0].shown_url())
    };
    let pin = format!("tls_fingerprint = '{}'", "ab".repeat(32));
    for (starts, keys, ours) in [
        (&["", "stratum://", "TCP://", "stratum1+tcp://", "rig:MARKER@"][..], "", "stratum+tcp"),
        (&["ssl://", "stratums://", "stratum+tcps://"], "", "stratum+ssl"),
        (&["tls://", "stratum+tls://"], "", "stratum+tls"),
        (&["getwork://", "daemon+http://"], "", "http"),
        (&[""], "payout_address = 'a'", "http"),
        (&[""], &pin, "stratum+ssl"),
    ] {
        for start in starts {
            assert_eq!(scheme_of(start, keys).unwrap(), format!("{ours}://127.0.0.1:8555"));
        }
    }
    for typo in
        ["stratum+sls", "stratum+tsl", "stratum-ssl", "stratum+tcpss", "stratum+secure", "htps", "httpss", "wss"]
    {
        let error = scheme_of(&format!("{typo}://"), "").unwrap_err();
        let advice = error.split_once("is unknown; ").unwrap().1.replace("https", "TLS");
        assert!(!advice.contains("stratum+tcp") && !advice.contains("http"), "{error}");
    }
}

#[test]
fn a_config_in_utf16_means_the_same() {
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        fs::write(&path, Vec::from_iter(format!("\u{feff}{CLEAN}").encode_utf16().flat_map(to_bytes))).unwrap();
        assert_eq!(Config::load(&path).unwrap(), Config::parse(&path, CLEAN).unwrap());
    }
}

#[test]
fn a_placeholder_login_is_refused_for_a_pool_that_would_be_mined() {
    for (url, more, is_refused) in [
        ("pool.invalid:1", "", true),
        ("http://192.0.2.1:1", "", true),
        ("pool.invalid:1", "enabled = false", false),
        ("http://node.invalid:1", "payout_address = 'a'", false),
        ("127.0.0.2:1", "", false),
        ("[::1]:1", "", false),
        ("LocalHost:1", "", false),
    ] {
        let text = format!("{CLEAN}[[pool]]\nurl = '{url}'\nalgorithm = 'scrypt'\nuser = 'ADDRESS.rig'\n{more}");
        match Config::parse(Path::new(""), &text) {
            Ok(_) => assert!(!is_refused, "{url}"),
            Err(error) => assert!(is_refused && error.problem.starts_with("user: it is a placeholder"), "{url}"),
        }
    }
}

#[test]
fn check_refuses_what_the_daemon_would_only_log() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("reaperd.toml");
    let solo = |address| {
        format!("{}payout_address = '{address}'\n", CLEAN.replace("stratum+tcp", "http").replace("rshash", "scrypt"))
    };
    for (text, problem) in [
        (solo("your address"), Some(":7: payout_address: it is a placeholder")),
        (solo("<ADDRESS>"), Some(":7: payout_address: it is a placeholder")),
        (CLEAN.replace("\"rig\"", "'${HOSTNAM}'"), Some(":5: user: the pool would get this as it stands")),
        (solo("bchreg:qq0") + "[log]\nshare_log = 'shares.csv'", None),
        (format!("{CLEAN}[log]\nshare_log = 'absent/shares.csv'"), Some("absent does not exist; create it")),
        (format!("{CLEAN}[log]\nshare_log = '.'"), Some(":8: share_log: it is a folder")),
    ] {
        fs::write(&path, &text).unwrap();
        assert!(Config::load(&path).is_ok());
        match Config::check_strictly(&path) {
            Ok(()) => assert_eq!(problem, None),
            Err(error) => assert!(problem.is_some_and(|problem| error.to_string().contains(problem)), "{error}"),
        }
    }
}

proptest! {
    #![proptest_config(seeded())]
    #[test]
    fn no_typo_panics_or_shows_the_password(at in 0..CLEAN.len(), cut in 0..3usize, typed in "[ -~é\n]{0,2}") {
        let text = format!("{}{typed}{}", &CLEAN[..at], CLEAN.get(at + cut..).unwrap_or_default());
        if let Err(error) = Config::parse(Path::new("reaperd.toml"), &text) {
            prop_assert!(!error.to_string().contains("MARKER"), "{}", error);
        }
    }
}

#[test]
fn a_stratum2_pool_needs_its_key_or_an_explicit_waiver() {
    const KEY: &str = "9bXiEd8boQVhq7WddEcERUL5tyyJVFYdU8th3HfbNXK3Yw6GRXh";
    let entry =
        |url: &str, more: &str| load(format!("[[pool]]\nurl = '{url}'\nalgorithm = 'sha256d'\n{more}\nuser = 'a:b'"));
    let (keyless, keyed) = ("stratum2+tcp://pool:1", format!("stratum2+tcp://pool:1/{KEY}"));
    let settings = |url: &str, more| entry(url, more).unwrap().tasks[0].pools()[0].stratum2().unwrap();
    for url in [format!("{keyed}/"), format!(" {keyed} "), keyed.replace("stratum2+tcp", "SV2")] {
        assert_eq!(settings(&url, "password = 'x'").authority.unwrap().to_string(), KEY);
    }
    assert_eq!(settings(keyless, "allow_unauthenticated = true").authority, None);

    for (url, more, message) in [
        (keyless, "", ":2: url: the pool's authority key is missing"),
        (keyless, "allow_unauthenticated = false", ":2: url: the pool's authority key is missing"),
        (&keyed, "allow_unauthenticated = true", ":4: allow_unauthenticated: url has an authority key"),
        (&format!("{keyless}?{KEY}"), "", ":2: url: the pool's authority key is missing"),
        (&keyed[..keyed.len() - 1], "", "has a wrong checksum"),
        (&keyed.replace("oQ", "0Q"), "", "has a character that Base58 lacks"),
        (&keyed.replace(":1", ""), "", "the port is missing"),
        (&keyed, "channel = 'group'", ":4: channel: \"group\" is unknown"),
    ] {
        let error = entry(url, more).unwrap_err();
        assert!(error.contains(message) && !error.contains(&KEY[..9]), "{error}");
    }
    let long = load(format!("[[pool]]\nurl = '{keyed}'\nalgorithm = 'sha256d'\nuser = '{}'", "é".repeat(128)));
    assert!(long.unwrap_err().contains(":4: user: Stratum V2 has room for 255 bytes"));
}
