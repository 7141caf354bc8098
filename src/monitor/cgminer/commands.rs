//! cgminer's commands, with their codes and messages.

use super::{
    records::{self, record},
    response::{Record, Response},
};
use crate::monitor::snapshot::Snapshot;

const READ_COMMANDS: &str = "version config summary pools devs edevs gpu gpucount pgacount asccount devdetails stats estats coin notify lcd check";
const WRITE_COMMANDS: &str = "addpool switchpool removepool enablepool disablepool poolpriority poolquota failover-only \
                       gpuenable gpudisable gpurestart gpuintensity gpumem gpuengine gpufan gpuvddc \
                       restart quit save zero privileged setconfig debug hotplug lockstats";

fn is_among(names: &str, command: &str) -> bool {
    names.split(' ').any(|name| name == command)
}

pub fn reply_to(command: &str, parameter: Option<&str>, snapshot: &Snapshot) -> Response {
    let Snapshot { devices, pools, .. } = snapshot;
    let each_device = |record: fn(usize, &Snapshot) -> Record| {
        Vec::from_iter((0..devices.len()).map(|index| record(index, snapshot)))
    };
    let count = |count: usize| vec![record! { "Count" => count }];
    let (code, message, name, records) = match (command, parameter) {
        ("version", _) => (22, "CGMiner versions".into(), "VERSION", vec![records::version(snapshot)]),
        ("config", _) => (33, "CGMiner config".into(), "CONFIG", vec![records::config(snapshot)]),
        ("summary", _) => (11, "Summary".into(), "SUMMARY", vec![records::summary(snapshot)]),
        ("pools", _) => {
            (7, format!("{} Pool(s)", pools.len()), "POOLS", pools.iter().enumerate().map(records::pool).collect())
        }
        ("devs" | "edevs", _) => (9, format!("{} GPU(s)", devices.len()), "DEVS", each_device(records::device)),
        ("gpu", None) => return Response::error(15, "Missing device id parameter"),
        ("gpu", Some(id)) => {
            let Some(index) = id.trim().parse().ok().filter(|&index| index < devices.len()) else {
                let last = devices.len().saturating_sub(1);
                return Response::error(1, &format!("Invalid GPU id {id} - range is 0 - {last}"));
            };
            (17, format!("GPU{index}"), "GPU", vec![records::device(index, snapshot)])
        }
        ("gpucount", _) => (20, "GPU count".into(), "GPUS", count(devices.len())),
        ("pgacount", _) => (59, "PGA count".into(), "PGAS", count(0)),
        ("asccount", _) => (104, "ASC count".into(), "ASCS", count(0)),
        ("devdetails", _) => (69, "Device Details".into(), "DEVDETAILS", each_device(records::details)),
        ("stats" | "estats", _) => (70, "CGMiner stats".into(), "STATS", records::stats(snapshot)),
        ("coin", _) => (78, "CGMiner coin".into(), "COIN", vec![records::coin(snapshot)]),
        ("notify", _) => (60, "Notify".into(), "NOTIFY", each_device(records::notify)),
        ("lcd", _) => (125, "LCD".into(), "LCD", vec![records::lcd(snapshot)]),
        ("check", None) => return Response::error(71, "Missing check cmd"),
        ("check", Some(other)) => {
            let may_use = is_among(READ_COMMANDS, other);
            let record = record! { "Exists" => records::yes_no(may_use || is_among(WRITE_COMMANDS, other)), "Access" => records::yes_no(may_use) };
            (72, "Check command".into(), "CHECK", vec![record])
        }
        _ if is_among(WRITE_COMMANDS, command) => {
            return Response::error(45, &format!("Access denied to '{command}' command"));
        }
        _ => return Response::error(14, "Invalid command"),
    };
    Response { code, message, section: Some((name, records)) }
}
