//! Mesa's rusticl hides its cards, and their FP64, until a variable asks for them. This names the variable.

use super::{DeviceInfo, PciAddress};
use std::{collections::BTreeSet, fs, path::Path};

pub const FP64_HINT: &str = " under rusticl; if the card has it, set RUSTICL_FEATURES=fp64";
const RENDER_NODES: &str = "/sys/class/drm";
/// Each driver of the Linux kernel, and Mesa's driver for the same cards.
const MESA_DRIVERS: [(&str, &str); 4] =
    [("amdgpu", "radeonsi"), ("i915", "iris"), ("xe", "iris"), ("nouveau", "nouveau")];

pub fn is_platform(name: &str) -> bool {
    name.starts_with("rusticl")
}

pub fn hidden_card(platforms: &[String], devices: &[DeviceInfo]) -> Option<String> {
    platforms.iter().find(|platform| is_platform(platform))?;
    let working = Vec::from_iter(devices.iter().filter(|info| info.is_gpu && info.outdated_driver().is_none()));
    let addresses: Option<Vec<_>> = working.iter().map(|info| info.pci).collect();
    let drivers = drivers_of_other_cards(RENDER_NODES.as_ref(), &addresses?);
    let value = match Vec::from_iter(drivers).join(",") {
        drivers if !drivers.is_empty() => drivers,
        _ if working.is_empty() => "radeonsi for an AMD card, or RUSTICL_ENABLE=iris for an Intel card".into(),
        _ => return None,
    };
    Some(format!("Mesa's rusticl is installed, and shows a card only if you set RUSTICL_ENABLE={value}"))
}

/// Mesa's drivers for the cards that the kernel knows, apart from the `listed` ones.
fn drivers_of_other_cards(nodes: &Path, listed: &[PciAddress]) -> BTreeSet<&'static str> {
    let last_part = |link: &Path| Some(fs::read_link(link).ok()?.file_name()?.to_str()?.to_owned());
    let driver_of = |node: fs::DirEntry| {
        let card = node.path().join("device");
        let (address, module) = (last_part(&card)?.parse().ok()?, last_part(&card.join("driver"))?);
        let (_, driver) = MESA_DRIVERS.iter().find(|(known, _)| *known == module)?;
        (!listed.contains(&address)).then_some(*driver)
    };
    fs::read_dir(nodes).into_iter().flatten().flatten().filter_map(driver_of).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::unix::fs::symlink;

    #[test]
    fn only_the_drivers_of_unlisted_cards_are_named() {
        let sys = tempfile::tempdir().unwrap();
        for (node, address, module) in [("renderD128", "0000:03:00.0", "amdgpu"), ("renderD129", "0000:04:00.0", "xe")]
        {
            let (node, card) = (sys.path().join("drm").join(node), sys.path().join(address));
            [&node, &card].into_iter().for_each(|folder| fs::create_dir_all(folder).unwrap());
            symlink(&card, node.join("device")).unwrap();
            symlink(format!("../drivers/{module}"), card.join("driver")).unwrap();
        }
        let named = |listed: &[PciAddress]| Vec::from_iter(drivers_of_other_cards(&sys.path().join("drm"), listed));
        assert_eq!(named(&[]), ["iris", "radeonsi"]);
        assert_eq!(named(&["03:00.0".parse().unwrap()]), ["iris"]);
    }
}
