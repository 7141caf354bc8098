//! Tells other processes that reaperd is using a device, so that nobody measures a busy card.
//!
//! It holds a shared lock on a file in the runtime folder, which the kernel releases however the process ends.

use super::{Device, Sensors};
use crate::platform::storage::{self, SERVICE_RUNTIME_FOLDER};
use std::{
    cell::Cell,
    fs::{File, TryLockError},
    io::ErrorKind,
    path::{Path, PathBuf},
    sync::Once,
    thread,
    time::Duration,
};
use tracing::warn;

/// A desktop alone takes less.
const MIN_BUSY_PERCENT: u32 = 25;
const SENSOR_PERIOD: Duration = Duration::from_millis(1200);

fn path(folder: &Path, device: &Device) -> PathBuf {
    folder.join(format!("{}.lock", device.pci().map_or_else(|| device.id(), |pci| pci.to_string())))
}

pub(super) struct InUseLock {
    /// `None` if the folder is not writable. The device then works without the lock.
    file: Option<File>,
    is_set: Cell<bool>,
}

impl InUseLock {
    pub fn new(device: &Device) -> Self {
        let create = |folder: PathBuf| {
            storage::create_folder(&folder).and_then(|()| storage::open_to_lock(&path(&folder, device))).ok()
        };
        Self { file: storage::runtime_folder().and_then(create), is_set: false.into() }
    }

    pub fn set(&self, is_in_use: bool) {
        if let Some(file) = self.file.as_ref().filter(|_| self.is_set.get() != is_in_use) {
            self.is_set.set(if is_in_use { file.try_lock_shared().is_ok() } else { file.unlock().is_err() });
        }
    }
}

/// Whether one of this user's daemons, or the service, has the device and has not paused it.
pub fn is_in_use(device: &Device) -> bool {
    let mut folders = storage::runtime_folder().into_iter().chain([SERVICE_RUNTIME_FOLDER.into()]);
    folders.any(|folder| match File::open(path(&folder, device)) {
        Ok(file) => matches!(file.try_lock(), Err(TryLockError::WouldBlock)),
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            static WARNING: Once = Once::new();
            let (folder, id) = (folder.display(), device.id());
            WARNING.call_once(|| warn!("cannot read {folder}, so a daemon may be using {id}; use sudo to be sure"));
            false
        }
        Err(_) => false,
    })
}

/// Says so if reaperd or, by the card's sensors, any other program is using the device.
pub fn describe_other_use(device: &Device) -> Option<String> {
    if is_in_use(device) {
        return Some(format!("a running reaperd is using {device}"));
    }
    let is_busy = |percent: &u32| *percent >= MIN_BUSY_PERCENT;
    let mut sensors = Sensors::of(device.pci()?);
    sensors.read().busy_percent.filter(is_busy)?;
    // The reading may still be that of a program which has just ended.
    thread::sleep(SENSOR_PERIOD);
    sensors.read().busy_percent.filter(is_busy).map(|percent| format!("another program keeps {device} {percent}% busy"))
}
