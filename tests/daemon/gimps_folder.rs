//! A folder that AutoPrimeNet keeps filled, with a numbered work file for each worker.

use crate::support::{
    eventually,
    factoring::{ID, WorkFolder, divisors, exponents, factors_of},
    miner::{Miner, ON_OPENCL, without_privileges},
    pause,
    prp::{self, SHORT, Wide, known, modulus},
};
use std::{
    fs::{self, File},
    io::Write,
    os::unix::fs::PermissionsExt,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
};

fn without_factors() -> impl Iterator<Item = u64> {
    exponents().filter(|&exponent| divisors(exponent, 0, 30).is_empty())
}

#[test]
fn each_result_goes_beside_its_line_and_a_locked_file_holds_up_no_other() {
    let folder = WorkFolder::with("");
    fs::remove_file(folder.path("worktodo.txt")).unwrap();
    folder.write("worktodo-0.txt", "Test=10007\n");
    folder.write("worktodo-0.txt.lck", "");
    folder.write("worktodo-12.add", &format!("PRP={ID},1,2,10007,-1,60,0,3,5\n"));
    let mut run = prp::start(&folder, "", |_| {});
    run.expect_log("M10007 is done");
    run.expect_log("worktodo-0.txt.lck to go");
    prp::assert_right(&folder, &folder.results_in("results-12.txt")[0]);
    assert!(folder.read("results-12.txt").contains(ID) && !run.log().contains("Lucas-Lehmer"));

    fs::remove_file(folder.path("worktodo-0.txt.lck")).unwrap();
    assert_eq!((run.exit_code(), &folder.results_in("results-0.txt")[0]["worktype"]), (0, &"LL".into()));
    let files = ["proof", "reaperd.lock", "results-0.txt", "results-12.txt", "worktodo-0.txt", "worktodo-12.txt"];
    assert_eq!(folder.files(), files);
}

#[test]
fn a_factor_is_reported_whatever_is_wrong_with_the_files_of_other_workers() {
    let folder = WorkFolder::with("");
    for (name, text) in [
        ("worktodo-0.txt", "Factor=100003,0,30\n"),
        ("worktodo-1.txt", ""),
        ("worktodo-1.txt.lck", ""),
        ("results-1.txt", ""),
    ] {
        folder.write(name, text);
    }
    fs::set_permissions(folder.path("results-1.txt"), fs::Permissions::from_mode(0o444)).unwrap();
    folder.start_with("", without_privileges).expect_log("is done: 1 factor");
    assert_eq!(factors_of(&folder.results_in("results-0.txt")[0]), ["6400193"]);
}

#[test]
fn the_work_files_take_turns() {
    let (folder, exponents) = (WorkFolder::with(""), Vec::from_iter(without_factors().take(6)));
    for number in 0..2 {
        let lines = exponents.iter().skip(number).step_by(2).map(|exponent| format!("Factor={exponent},0,30\n"));
        folder.write(&format!("worktodo-{number}.txt"), &String::from_iter(lines));
    }
    let mut run = folder.start();
    assert_eq!(run.exit_code(), 0);
    let log = run.log();
    assert!(exponents.iter().map(|exponent| log.find(&format!("starting M{exponent}")).unwrap()).is_sorted(), "{log}");
}

#[test]
fn two_tasks_share_a_folder_without_a_warning_and_sign_their_results() {
    let folder = WorkFolder::with(&format!("{SHORT}Factor=100069,0,30\n"));
    let miner = Miner::start(&format!("{ON_OPENCL}{}", folder.both_tasks("user = 'login'\ncomputer = 'attic'\n")));
    eventually("both results", || folder.read("worktodo.txt").is_empty());
    for result in [&folder.results()[0], &prp::results(&folder)[0]] {
        assert_eq!([&result["user"], &result["computer"]], ["login", "attic"]);
    }
    assert!(!miner.log().contains("WARN") && !miner.log().contains("ERROR"));
}

/// Does what AutoPrimeNet does to the files.
struct AutoPrimeNet<'a> {
    folder: &'a WorkFolder,
    random: fastrand::Rng,
}

impl AutoPrimeNet<'_> {
    fn with_lock(&mut self, name: &str, work: impl FnOnce(&WorkFolder)) {
        let lock = self.folder.path(&format!("{name}.lck"));
        eventually("a lock", || File::create_new(&lock).is_ok());
        work(self.folder);
        // It talks to the server meanwhile.
        pause(self.random.f64().powi(4) * 0.5);
        fs::remove_file(lock).unwrap();
    }

    fn add(&mut self, worker: usize, line: &str) {
        let way = self.random.u8(..3);
        let name = format!("worktodo-{worker}.{}", if way == 0 { "add" } else { "txt" });
        self.with_lock(&name, |folder| match way {
            0 | 1 => {
                writeln!(File::options().append(true).create(true).open(folder.path(&name)).unwrap(), "{line}").unwrap()
            }
            _ => folder.write(&name, &format!("{}{line}\n", folder.read(&name))),
        });
    }

    /// Writes a work file anew, and sends the new results.
    fn check_in(&mut self, worker: usize) {
        let [work, results, sent] = ["worktodo", "results", "results_sent"].map(|stem| format!("{stem}-{worker}.txt"));
        self.with_lock(&work, |folder| folder.write(&work, &folder.read(&work)));
        self.with_lock(&results, |folder| folder.write(&sent, &folder.read(&results)));
    }
}

#[test]
fn each_assignment_gives_one_result_beside_autoprimenet_on_two_devices_with_kills() {
    run_beside_autoprimenet(12, 6);
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_each_assignment_gives_one_result_beside_autoprimenet_through_a_hundred_kills() {
    run_beside_autoprimenet(120, 100);
}

fn run_beside_autoprimenet(count: usize, min_kills: usize) {
    let (folder, mut random) = (WorkFolder::with(""), fastrand::Rng::with_seed(29));
    fs::remove_file(folder.path("worktodo.txt")).unwrap();
    let start = Wide::from(3).pow_mod(Wide::ONE << 100, modulus());
    fs::write(folder.path("M10007.cert"), &start.as_le_bytes()[..1251]).unwrap();
    let mut work = vec![
        ("PRP", "1,2,10007,-1,60,0".into()),
        ("DoubleCheck", "10007,60,1".into()),
        ("Cert", "1,2,10007,-1,500".into()),
        ("PRP", known("cofactor", 10_169)["line"].as_str().unwrap().replace("PRP=N/A,", "")),
    ];
    work.extend(exponents().take(count - work.len()).map(|exponent| ("Factor", format!("{exponent},0,30"))));
    random.shuffle(&mut work);
    let id = |index: usize| format!("{index:032X}");
    let config =
        format!("devices = ['opencl:0:0', 'opencl:0:1']\n{}[gpu]\nmax_load_percent = 50", folder.both_tasks(""));
    let start = || Miner::start_with(&config, |command| _ = command.env("POCL_DEVICES", "pthread pthread"));
    let sent = || [0, 1].map(|worker| folder.results_in(&format!("results_sent-{worker}.txt")));
    let is_idle = || {
        folder
            .files()
            .iter()
            .all(|name| !name.starts_with('M') && (!name.starts_with("worktodo") || folder.read(name).is_empty()))
    };

    let (has_added_all, mut kills) = (AtomicBool::new(false), 0);
    thread::scope(|scope| {
        let client = scope.spawn(|| {
            let mut client = AutoPrimeNet { folder: &folder, random: fastrand::Rng::with_seed(1) };
            for (index, (kind, fields)) in work.iter().enumerate() {
                client.add(index % 2, &format!("{kind}={},{fields}", id(index)));
                client.check_in(index / 2 % 2);
                pause(0.5);
            }
            has_added_all.store(true, Relaxed);
            eventually("every result", || {
                (0..2).for_each(|worker| client.check_in(worker));
                pause(0.3);
                sent().concat().len() >= count
            });
        });
        while kills < min_kills || !has_added_all.load(Relaxed) {
            let miner = start();
            let sign = random.choice(["starting ", "self-test", " is done"]).unwrap();
            eventually(sign, || miner.log().contains(sign) || (miner.log().contains("opencl:0:1") && is_idle()));
            pause(random.f64().powi(2));
            kills += 1;
        }
        let mut miner = start();
        client.join().unwrap();
        eventually("an empty folder", is_idle);
        miner.stop();
    });

    for (index, (kind, fields)) in work.iter().enumerate() {
        let results = folder.results_in(&format!("results-{}.txt", index % 2));
        let [result] = Vec::from_iter(results.iter().filter(|result| result["aid"] == id(index)))[..] else {
            panic!("{kind}={fields} has not exactly one result");
        };
        let exponent = result["exponent"].as_u64().unwrap();
        match *kind {
            "Factor" => {
                // The other device may have found a factor past the level that ends the range.
                let [due, all] =
                    [result["bithi"].as_u64().unwrap() as u32, 30].map(|bithi| divisors(exponent, 0, bithi));
                let found = factors_of(result);
                assert!(found.starts_with(&due) && found.iter().all(|factor| all.contains(factor)), "{result}");
                assert_eq!(found.is_empty(), all.is_empty());
            }
            "Cert" => assert_eq!(result["sha3-hash"], known("cert", exponent)["sha3-hash"]),
            "DoubleCheck" => assert_eq!(result["res64"], known("ll", exponent)["res64"]),
            _ if exponent == 10_007 => prp::assert_right(&folder, result),
            _ => assert!(result["status"] == "P" && result["res64"] == known("cofactor", exponent)["res64"]),
        }
    }
    assert_eq!([0, 1].map(|worker| folder.read(&format!("results-{worker}.txt")).lines().count()), [count / 2; 2]);
}
