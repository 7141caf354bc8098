//! Notices a card that appears while the daemon runs.
//!
//! Polling the drivers is cheap, but the OpenCL loader and most drivers cache their device list for the life of a
//! process. So when a card is expected, a child process lists the devices too. If only the child sees the card, the
//! daemon must restart to reach it.

use super::new_process::{self, Listed};
use crate::{
    config::{Config, ConfigFile},
    opencl,
    rig::{Device, DeviceNames, DeviceRequest, DeviceSelector, Selection},
    util::{backoff::Backoff, blocking_pool::BlockingPool},
};
use std::{
    collections::HashSet,
    time::{Duration, Instant},
};
use tokio::{
    sync::{mpsc, watch},
    time::sleep,
};
use tracing::{info, warn};

const POLL_INTERVAL: Duration = Duration::from_secs(5);
/// A new process has to load the drivers, so it is asked ever more rarely.
const MAX_PROBE_INTERVAL: Duration = Duration::from_secs(300);
const TIMEOUT: Duration = Duration::from_secs(60);
const NEW_CARD: &str = "a card has appeared that its driver shows only to a new process";

pub enum HotplugEvent {
    /// What this process sees for the request.
    Discovered(DeviceRequest, Selection),
    /// A new process sees this many of the cards that the config names, which is more than this one does.
    NeedsRestart(usize),
}

/// `restarted_for` is the count of the latest `NeedsRestart` before this run.
pub async fn watch_for_cards(
    file: Option<ConfigFile>,
    configs: watch::Receiver<Config>,
    restarted_for: usize,
    events: mpsc::Sender<HotplugEvent>,
) {
    let (drivers, others) = (BlockingPool::with_threads(1), BlockingPool::with_threads(1));
    let mut backoff = Backoff::new(POLL_INTERVAL, MAX_PROBE_INTERVAL);
    let mut next_probe = Instant::now();
    let mut was_seen_in_new_process = false;
    let first_files = others.run(TIMEOUT, opencl::driver_files).await.unwrap_or_default();
    let mut last_files = first_files.clone();
    loop {
        sleep(POLL_INTERVAL).await;
        let request = configs.borrow().device_request();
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
            if let Ok(cards) =
                new_process::list_devices(&others).await.map(|listed| count_in_listing(&listed, &request))
                && cards > seen_here.max(restarted_for)
            {
                // The card may have appeared just now, so wait one poll to see whether this process finds it too.
                if std::mem::replace(&mut was_seen_in_new_process, true) {
                    let in_force = configs.borrow().clone();
                    if let Err(obstacle) = new_process::check_config(file.clone(), &in_force, &others).await {
                        warn!("{NEW_CARD}, but {obstacle:#}");
                    } else {
                        info!("{NEW_CARD}, so reaperd restarts itself");
                        let _ = events.send(HotplugEvent::NeedsRestart(cards)).await;
                    }
                } else {
                    next_probe = Instant::now();
                }
            } else {
                was_seen_in_new_process = false;
            }
        }
    }
}

/// As in a new process, the GPUs that are left out count too, and a card that two drivers offer counts once.
fn count_in_selection(selection: &Selection) -> usize {
    let devices = selection.devices.iter().map(|selected| &selected.device).chain(&selection.left_out);
    let cards = devices.filter_map(Device::opencl).map(|info| info.pci.map_or(info.id(), |pci| pci.to_string()));
    HashSet::<_>::from_iter(cards).len()
}

fn count_in_listing(listed: &[Listed], request: &DeviceRequest) -> usize {
    let is_named = |row: &&Listed| {
        let Ok(id @ DeviceSelector::OpenCl { .. }) = row.id.parse() else { return false };
        let pci = row.pci.as_ref().and_then(|pci| pci.parse().ok());
        let names = DeviceNames { id, gpu_number: row.gpu_number, pci };
        request.selectors.iter().any(|&selector| names.include(selector))
    };
    HashSet::<_>::from_iter(listed.iter().filter(is_named).map(|row| row.pci.as_ref().unwrap_or(&row.id))).len()
}
