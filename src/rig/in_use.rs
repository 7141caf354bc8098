//! Tells other processes that reaperd is using a device, so that `tune` does not measure a busy card.
//!
//! It holds a shared lock on a file in the runtime folder, which the kernel releases however the process ends.

use super::Device;
use crate::platform::storage::{self, SERVICE_RUNTIME_FOLDER};
use std::{
    cell::Cell,
    fs::{File, TryLockError},
    io::ErrorKind,
    path::{Path, PathBuf},
};
use tracing::warn;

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
            warn!("cannot read {}, so a daemon may be using {}; use sudo to be sure", folder.display(), device.id());
            false
        }
        Err(_) => false,
    })
}
