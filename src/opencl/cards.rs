//! Works out which devices are the same card, numbers the cards, and decides which of them `"gpu"` leaves out.

use super::DeviceInfo;

pub fn identify(devices: &mut [DeviceInfo]) {
    forget_shared_addresses(devices);
    number_gpus(devices);
    let reasons = Vec::from_iter(devices.iter().map(|info| reason_to_leave_out(info, devices)));
    for (info, reason) in devices.iter_mut().zip(reasons).filter(|(info, _)| info.is_gpu) {
        info.left_out = reason;
    }
}

fn number_gpus(devices: &mut [DeviceInfo]) {
    let mut cards = Vec::new();
    for info in devices.iter_mut().filter(|info| info.is_gpu) {
        let known = cards.iter().position(|&pci| info.pci.is_some() && pci == info.pci);
        info.gpu_number = known.or(Some(cards.len()));
        cards.extend(known.is_none().then_some(info.pci));
    }
}

/// One driver lists each card once, so an address that it gives twice does not say which card is meant.
fn forget_shared_addresses(devices: &mut [DeviceInfo]) {
    let addresses = Vec::from_iter(devices.iter().map(|info| (info.platform_index, info.pci)));
    for info in devices {
        if addresses.iter().filter(|&&address| address == (info.platform_index, info.pci)).count() > 1 {
            info.pci = None;
        }
    }
}

fn reason_to_leave_out(info: &DeviceInfo, all: &[DeviceInfo]) -> Option<String> {
    let is_card = |other: &DeviceInfo| other.is_gpu && !other.is_integrated && other.outdated_driver().is_none();
    if info.outdated_driver().is_some() {
        info.outdated_driver()
    } else if info.is_integrated && all.iter().any(|other| is_card(other) && !is_duplicate(other, all)) {
        Some("it is an integrated GPU, which is slow and works in the host's memory".into())
    } else {
        is_duplicate(info, all).then(|| "the vendor's own driver offers the same card".into())
    }
}

/// Without addresses there is no telling which card is which. The vendor's driver is then taken to offer them all, if
/// it lists as many.
fn is_duplicate(info: &DeviceInfo, all: &[DeviceInfo]) -> bool {
    let is_alike = |other: &&DeviceInfo| (other.vendor, other.is_integrated) == (info.vendor, info.is_integrated);
    let of_its_vendor = || all.iter().filter(|other| other.is_gpu).filter(is_alike);
    let is_preferred =
        |other: &&DeviceInfo| other.is_gpu && other.has_vendor_driver && other.outdated_driver().is_none();
    match info.pci {
        _ if info.has_vendor_driver => false,
        Some(_) => all.iter().filter(is_preferred).any(|other| other.pci == info.pci),
        None => {
            of_its_vendor().filter(is_preferred).count()
                >= of_its_vendor().filter(|other| other.platform_index == info.platform_index).count()
        }
    }
}
