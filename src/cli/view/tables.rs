//! The rows that `status` and `top` share.

use super::table::{Cell, ScreenLine, Tone, table};
use crate::{
    mining::shares::{Outcome, PoolSnapshot, PoolState, ShareRecord, Tally},
    monitor::snapshot::{DeviceSnapshot, Snapshot, TaskSnapshot},
    status::{AssignmentProgress, DeviceState, HeatSensor, Reading, TaskState},
    util::text,
};
use jiff::{Timestamp, tz::TimeZone};

fn shown(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn best(tally: &Tally) -> Cell {
    ("Best", shown(Some(tally.best_difficulty).filter(|best| best.0 > 0.0)))
}

/// Empty if there is only one task, which hides the column.
fn task_of(snapshot: &Snapshot, name: Option<&String>) -> Cell {
    ("Task", shown(name.filter(|_| snapshot.tasks.len() > 1)))
}

pub fn heading(snapshot @ Snapshot { version, uptime_seconds, restarts, shares, .. }: &Snapshot) -> [ScreenLine; 2] {
    let parts = [
        Some(format!("reaperd {version}, up {}", text::seconds(*uptime_seconds))),
        (*restarts > 0).then(|| format!("restarts {restarts}")),
        Some(format!("blocks found {}", shares.blocks)),
        snapshot.energy_note(),
    ];
    let title = Vec::from_iter(parts.into_iter().flatten()).join(", ");
    [ScreenLine::new(title, Tone::Plain), ScreenLine::new(format!("Shares: {shares}"), Tone::Plain)]
}

pub fn tasks(snapshot: &Snapshot, width: usize) -> Vec<ScreenLine> {
    let row = |TaskSnapshot { name, state, speed, shares, .. }: &TaskSnapshot| {
        let cells = vec![
            ("Task", name.clone()),
            ("State", state.to_string()),
            ("Algorithm", shown(speed.algorithm.as_ref())),
            ("Rate", speed.current()),
            ("15 min", speed.rate.last_15m.show(&speed.unit)),
            ("By shares", shown(speed.counts_hashes().then(|| speed.implied_hashrate.show(&speed.unit)))),
            best(shares),
        ];
        (cells, if *state == TaskState::Working { Tone::Plain } else { Tone::Warning })
    };
    table(snapshot.tasks.iter().map(row), width)
}

/// `last` gives the columns that differ between the two commands.
pub fn devices(snapshot: &Snapshot, width: usize, last: fn(&DeviceSnapshot) -> Vec<Cell>) -> Vec<ScreenLine> {
    let row = |device: &DeviceSnapshot| {
        let DeviceSnapshot { id, condition, speed, shares, .. } = device;
        let cells = vec![
            ("Device", id.clone()),
            task_of(snapshot, condition.task.as_ref()),
            ("State", condition.state.to_string()),
            ("Rate", speed.current()),
            ("Acc/Rej/HW", format!("{}/{}/{}", shares.accepted, shares.rejected, shares.hardware_errors)),
        ];
        let tone = match condition.state {
            state if state.is_busy() => Tone::Plain,
            state if state.is_up() || state == DeviceState::Disabled => Tone::Warning,
            _ => Tone::Bad,
        };
        ([cells, last(device)].concat(), tone)
    };
    table(snapshot.devices.iter().map(row), width)
}

pub fn best_and_name(device: &DeviceSnapshot) -> Vec<Cell> {
    vec![best(&device.shares), ("Name", device.name.clone())]
}

pub fn reading_and_name(device: &DeviceSnapshot) -> Vec<Cell> {
    let reading = device.condition.reading;
    let degrees = |sensor| reading.temperature(sensor).map(|celsius| format!("{:.0}", celsius.0));
    let all = HeatSensor::ALL.map(degrees).map(|degrees| degrees.unwrap_or("-".into())).join("/");
    let temperatures = reading.temperatures().map(|_| format!("{} °C", all.trim_end_matches("/-")));
    vec![("Core/Mem/Junc", shown(temperatures)), power(&reading), ("Name", device.name.clone())]
}

fn power(reading: &Reading) -> Cell {
    ("Power", shown(reading.watts.map(|watts| format!("{watts:.0} W"))))
}

/// Only the cards that do GIMPS work.
pub fn assignments(snapshot: &Snapshot, width: usize) -> Vec<ScreenLine> {
    let row = |device: &DeviceSnapshot| {
        let AssignmentProgress { exponent, stage, progress, errors } = device.assignment?;
        let cells = vec![
            ("Device", device.id.clone()),
            ("Exponent", exponent.to_string()),
            ("Stage", text::name_of(&stage)),
            ("Done", progress.percent()),
            ("Time left", shown(progress.seconds_left.map(text::seconds))),
            ("Errors", errors.to_string()),
        ];
        Some((cells, if errors > 0 { Tone::Warning } else { Tone::Plain }))
    };
    table(snapshot.devices.iter().filter_map(row), width)
}

/// Only the cards that report anything.
pub fn sensors(snapshot: &Snapshot, width: usize) -> Vec<ScreenLine> {
    let row = |device: &DeviceSnapshot| {
        let reading = device.condition.reading;
        let megahertz = |clock: Option<u32>| shown(clock.map(|clock| format!("{clock} MHz")));
        let cells = vec![
            ("Device", device.id.clone()),
            ("PCI", shown(device.pci.as_ref())),
            ("Temp", shown(reading.celsius)),
            ("Mem temp", shown(reading.memory_celsius)),
            ("Junction", shown(reading.junction_celsius)),
            power(&reading),
            ("Fan", shown(reading.fan())),
            ("Core", megahertz(reading.core_mhz)),
            ("Memory", megahertz(reading.memory_mhz)),
            ("Efficiency", shown(device.hashes_per_joule.map(|efficiency| text::metric(efficiency, "H/J")))),
        ];
        (cells, Tone::Plain)
    };
    table(snapshot.devices.iter().filter(|device| device.pci.is_some()).map(row), width)
}

/// The pool's name, or else its host and port.
pub fn short_name(pool: &PoolSnapshot) -> &str {
    pool.name.as_deref().unwrap_or(pool.url.rsplit("://").next().unwrap_or_default())
}

pub fn pools(snapshot: &Snapshot, width: usize) -> Vec<ScreenLine> {
    let row = |pool: &PoolSnapshot| {
        let Tally { accepted, rejected, stale, .. } = pool.shares;
        let cells = vec![
            ("#", (pool.priority + 1).to_string()),
            ("Pool", short_name(pool).into()),
            task_of(snapshot, Some(&pool.task)),
            ("State", pool.state.to_string()),
            ("Algorithm", pool.algorithm.clone()),
            ("Diff", shown(pool.difficulty)),
            ("Acc/Rej/Stale", format!("{accepted}/{rejected}/{stale}")),
        ];
        (cells, if pool.state == PoolState::Down { Tone::Bad } else { Tone::Plain })
    };
    table(snapshot.pools.iter().map(row), width)
}

/// What does not fit into a table: progress, switches, the expected time to a solo block, and the last failures.
pub fn notes(snapshot: &Snapshot, failed: fn(&PoolSnapshot) -> bool) -> Vec<ScreenLine> {
    let queues = || snapshot.tasks.iter().filter_map(|task| Some((task, task.assignments.as_ref()?)));
    let progress = snapshot.tasks.iter().filter_map(|task| {
        let parts = [task.progress_note(), task.assignments.as_ref().map(ToString::to_string)];
        let note = parts.into_iter().flatten().reduce(|progress, counts| format!("{progress}; {counts}"))?;
        Some(format!("{}: {note}", task.name))
    });
    let totals = queues().map(|(task, queue)| format!("{}: {}", task.name, queue.totals()));
    let problems = queues().flat_map(|(task, queue)| {
        let warnings = queue.warnings.iter().map(|warning| (warning, Tone::Warning));
        let all = queue.problem.iter().map(|problem| (problem, Tone::Bad)).chain(warnings);
        all.map(|(text, tone)| ScreenLine::new(format!("{}: {text}", task.name), tone))
    });
    let mined = snapshot.pools.iter().filter(|pool| pool.state == PoolState::Active);
    let solo_notes = mined.filter_map(|pool| Some(format!("{}: {}", short_name(pool), pool.solo_summary()?)));
    let failures = snapshot.pools.iter().filter(|pool| failed(pool)).filter_map(|pool| {
        let (name, error) = (short_name(pool), pool.last_error.as_ref()?);
        Some(ScreenLine::new(format!("{name}, latest failure (number {}): {error}", pool.failures), Tone::Bad))
    });
    let switched = snapshot.pools.iter().filter(|pool| pool.switched_to);
    let switches = switched.map(|pool| format!("{} comes first, because of a switch.", short_name(pool)));
    let notes = progress.chain(totals).chain(switches).chain(solo_notes).map(|note| ScreenLine::new(note, Tone::Plain));
    let of_devices = snapshot.device_problems().map(|problem| ScreenLine::new(problem, Tone::Bad));
    notes.chain(of_devices).chain(problems).chain(failures).collect()
}

pub fn shares(snapshot: &Snapshot, width: usize) -> Vec<ScreenLine> {
    let row = |share: &ShareRecord| {
        let time = Timestamp::from_second(share.time as i64).unwrap_or_default().to_zoned_datetime(TimeZone::system());
        let remark = share.reason.as_deref().or(share.block.then_some("a block")).map(|remark| format!(": {remark}"));
        let cells = vec![
            ("Share at", time.strftime("%T").to_string()),
            ("Device", share.device.clone()),
            task_of(snapshot, Some(&share.task)),
            ("Reached", share.hash_difficulty.to_string()),
            ("Latency", shown(share.latency_ms.map(|ms| format!("{ms:.0} ms")))),
            ("Outcome", share.outcome.name().replace('_', " ") + &shown(remark)),
        ];
        let tone = match share.outcome {
            Outcome::Accepted => Tone::Good,
            Outcome::Stale => Tone::Warning,
            _ => Tone::Bad,
        };
        (cells, tone)
    };
    table(snapshot.recent_shares.iter().map(row), width)
}
