//! Notices a card that appears while the daemon runs.
//!
//! Polling the drivers is cheap, but the OpenCL loader and most drivers cache their device list for the life of a
//! process. So when a card is expected, a child process lists the devices too. If only the child sees the card, the
//! daemon must restart to reach it.

use crate::{
    config::{Config, ConfigFile},
    opencl,
    platform::{arguments, signals},
    rig::{Device, DeviceNames, DeviceRequest, DeviceSelector, Selection},
    util::{backoff::Backoff, blocking_pool::BlockingPool},
};
use anyhow::Result;
use futures_util::future::OptionFuture;
use serde::Deserialize;
use std::{
    collections::HashSet,
    env, io,
    os::unix::process::CommandExt,
    process::{Command, Stdio},
    time::{Duration, Instant},
};
use tokio::{
    sync::{mpsc, watch},
    time::sleep,
};

const POLL_INTERVAL: Duration = Duration::from_secs(5);
/// A new process has to load the drivers, so it is asked ever more rarely.
const MAX_PROBE_INTERVAL: Duration = Duration::from_secs(300);
const TIMEOUT: Duration = Duration::from_secs(60);
const THIS_PROGRAM: &str = "/proc/self/exe";
/// Holds the number of cards at the last restart. The daemon restarts only for more, so it cannot loop.
const RESTARTED_FOR: &str = "REAPERD_RENEWED_FOR";

pub enum HotplugEvent {
    /// What this process sees for the request.
    Discovered(DeviceRequest, Selection),
    /// A new process sees more of the cards that the config names.
    NeedsRestart {
        cards: usize,
        /// The config that a restart would read, if there is a file.
        on_disk: Option<Result<Box<Config>>>,
    },
}

/// A row of `reaperd devices --json`.
#[derive(Deserialize)]
struct Listed {
    id: String,
    gpu_number: Option<usize>,
    pci: Option<String>,
}

impl Listed {
    fn is_card_of(&self, request: &DeviceRequest) -> bool {
        let Ok(id @ DeviceSelector::OpenCl { .. }) = self.id.parse() else { return false };
        let pci = self.pci.as_ref().and_then(|pci| pci.parse().ok());
        let names = DeviceNames { id, gpu_number: self.gpu_number, pci };
        request.selectors.iter().any(|&selector| names.include(selector))
    }
}

pub async fn watch_for_cards(
    file: Option<ConfigFile>,
    requests: watch::Receiver<DeviceRequest>,
    events: mpsc::Sender<HotplugEvent>,
) {
    let (drivers, others) = (BlockingPool::with_threads(1), BlockingPool::with_threads(1));
    let restarted_for = env::var(RESTARTED_FOR).ok().and_then(|cards| cards.parse().ok()).unwrap_or(0);
    let mut backoff = Backoff::new(POLL_INTERVAL, MAX_PROBE_INTERVAL);
    let mut next_probe = Instant::now();
    let mut was_seen_in_new_process = false;
    let first_files = others.run(TIMEOUT, opencl::driver_files).await.unwrap_or_default();
    let mut last_files = first_files.clone();
    loop {
        sleep(POLL_INTERVAL).await;
        let request = requests.borrow().clone();
        if request.selectors.iter().all(|&selector| selector == DeviceSelector::Cpu) {
            continue;
        }
        let own_request = request.clone();
        let probe = move || anyhow::Ok((own_request.select()?, opencl::driver_files()));
        let Ok(Ok((selection, files))) = drivers.run(TIMEOUT, probe).await else { continue };
        if files != last_files {
            backoff.reset();
            next_probe = Instant::now();
            last_files = files;
        }
        let expects_a_card = !selection.missing.is_empty() || last_files != first_files;
        let seen_here = count_in_selection(&selection);
        let _ = events.send(HotplugEvent::Discovered(request.clone(), selection)).await;

        if expects_a_card && Instant::now() >= next_probe {
            next_probe = Instant::now() + backoff.next_wait();
            if let Ok(Ok(cards)) = others.run(TIMEOUT, move || count_in_new_process(&request)).await
                && cards > seen_here.max(restarted_for)
            {
                // The card may have appeared just now, so wait one poll to see whether this process finds it too.
                if std::mem::replace(&mut was_seen_in_new_process, true) {
                    let on_disk = OptionFuture::from(file.clone().map(|file| read(file, &others))).await;
                    let _ = events.send(HotplugEvent::NeedsRestart { cards, on_disk }).await;
                } else {
                    next_probe = Instant::now();
                }
            } else {
                was_seen_in_new_process = false;
            }
        }
    }
}

async fn read(file: ConfigFile, blocking: &BlockingPool) -> Result<Box<Config>> {
    Ok(Box::new(blocking.run(TIMEOUT, move || file.load()).await??))
}

/// As in a new process, the GPUs that are left out count too, and a card that two drivers offer counts once.
fn count_in_selection(selection: &Selection) -> usize {
    let devices = selection.devices.iter().map(|selected| &selected.device).chain(&selection.left_out);
    let cards = devices.filter_map(Device::opencl).map(|info| info.pci.map_or(info.id(), |pci| pci.to_string()));
    HashSet::<_>::from_iter(cards).len()
}

fn count_in_new_process(request: &DeviceRequest) -> Result<usize> {
    let output = Command::new(THIS_PROGRAM).args(["devices", "--json"]).stderr(Stdio::null()).output()?;
    let listed: Vec<Listed> = serde_json::from_slice(&output.stdout)?;
    let named = listed.iter().filter(|row| row.is_card_of(request));
    Ok(HashSet::<_>::from_iter(named.map(|row| row.pci.as_ref().unwrap_or(&row.id))).len())
}

/// Replaces the program in this process by a fresh run of the same command line. It returns only if that fails.
pub fn restart(cards: usize) -> io::Error {
    // The real path keeps the process's name, but an upgrade may have removed that file.
    let program = env::current_exe().ok().filter(|path| path.exists()).unwrap_or(THIS_PROGRAM.into());
    signals::prepare_for_exec();
    Command::new(program).args(arguments::ORIGINAL.iter().skip(1)).env(RESTARTED_FOR, cards.to_string()).exec()
}
