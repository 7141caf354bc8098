//! Where a card sits on the PCI bus.

use serde::{Deserialize, Serialize};
use std::{fmt, fs, path::Path, str::FromStr};

/// The kernel has a folder here for each address.
pub const PCI_DEVICES: &str = "/sys/bus/pci/devices";

/// Domain, bus, device and function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PciAddress(pub(super) [u32; 4]);

impl PciAddress {
    /// For a driver that gives bus, device and function only. The domain is that of the vendor's card
    /// in that place under `devices`. With several such cards there is no telling which one this is.
    pub(super) fn without_domain([bus, device, function]: [u32; 3], vendor: u64, devices: &Path) -> Option<Self> {
        let mut candidates = fs::read_dir(devices).into_iter().flatten().flatten().filter_map(|card| {
            let address: Self = card.file_name().to_str()?.parse().ok()?;
            let has_vendor =
                || fs::read_to_string(card.path().join("vendor")).is_ok_and(|id| id.trim() == format!("{vendor:#06x}"));
            (address.0[1..] == [bus, device, function] && has_vendor()).then_some(address)
        });
        let first = candidates.next().unwrap_or(Self([0, bus, device, function]));
        candidates.next().is_none().then_some(first)
    }
}

impl FromStr for PciAddress {
    type Err = ();

    /// As `lspci` or `nvidia-smi` prints it, with or without the domain.
    fn from_str(text: &str) -> Result<Self, ()> {
        let (slot, function) = text.split_once('.').ok_or(())?;
        let fields = slot.split(':').chain([function]).map(|field| u32::from_str_radix(field, 16));
        match fields.collect::<Result<Vec<_>, _>>().map_err(drop)?[..] {
            [bus, device, function] => Ok(Self([0, bus, device, function])),
            [domain, bus, device, function] => Ok(Self([domain, bus, device, function])),
            _ => Err(()),
        }
    }
}

impl fmt::Display for PciAddress {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [domain, bus, device, function] = self.0;
        write!(f, "{domain:04x}:{bus:02x}:{device:02x}.{function:x}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_domain_is_looked_up_and_never_guessed() {
        let devices = tempfile::tempdir().unwrap();
        let found_beside = |address: &str, vendor: &str| {
            fs::create_dir(devices.path().join(address)).unwrap();
            fs::write(devices.path().join(address).join("vendor"), vendor).unwrap();
            PciAddress::without_domain([3, 0, 0], 0x1002, devices.path()).map(|address| address.to_string())
        };
        assert_eq!(found_beside("0002:03:00.0", "0x8086\n").unwrap(), "0000:03:00.0");
        assert_eq!(found_beside("0001:03:00.0", "0x1002\n").unwrap(), "0001:03:00.0");
        assert_eq!(found_beside("0000:03:00.0", "0x1002\n"), None);
    }

    #[test]
    fn pci_addresses_are_read_as_tools_print_them() {
        for text in ["0a:00.1", "0000:0a:00.1", "00000000:0A:00.1"] {
            assert_eq!(text.parse::<PciAddress>().unwrap().to_string(), "0000:0a:00.1");
        }
        for text in ["0a:00", "00.1", "x:00.1", "1:2:3:4.5"] {
            assert!(text.parse::<PciAddress>().is_err());
        }
    }
}
