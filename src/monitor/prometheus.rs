//! `/metrics`, in Prometheus's text format.

use super::snapshot::Snapshot;
use crate::{
    mining::shares::{Outcome, PoolState, Tally},
    status::{DeviceState, TaskState},
};
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, prometheus_text},
    metrics::MetricType::{self, Counter, Gauge},
    registry::Registry,
};
use std::fmt;

pub const CONTENT_TYPE: &str = prometheus_text::CONTENT_TYPE;

pub fn render(snapshot: Snapshot) -> String {
    let (mut registry, mut page) = (Registry::with_prefix("reaperd"), String::new());
    registry.register_collector(Box::new(Metrics(snapshot)));
    // Writing to a string cannot fail.
    let _ = prometheus_text::encode(&mut page, &registry);
    page
}

type Labels = Vec<(&'static str, String)>;
/// A metric's name, help text, type and samples.
type Family = (&'static str, &'static str, MetricType, Vec<(Labels, f64)>);

#[derive(Debug)]
struct Metrics(Snapshot);

impl Collector for Metrics {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        for (name, help, kind, samples) in
            [overall, of_tasks, of_devices, of_pools].into_iter().flat_map(|families| families(&self.0))
        {
            let mut family = encoder.encode_descriptor(name, help, None, kind)?;
            for (labels, value) in samples {
                let mut sample = family.encode_family(&labels)?;
                match kind {
                    Counter => sample.encode_counter::<Labels, _, f64>(&value, None)?,
                    _ => sample.encode_gauge(&value)?,
                }
            }
        }
        Ok(())
    }
}

fn overall(snapshot: &Snapshot) -> Vec<Family> {
    let daemon = Series::new([snapshot], |_| Labels::new());
    vec![
        daemon.info("build_info", "The release.", |s| vec![("version", s.version.clone())]),
        daemon.gauge("uptime_seconds", "Time since the start.", |s| s.uptime_seconds),
        daemon.counter("restarts", "How often it has restarted itself.", |s| u64::from(s.restarts)),
        daemon.gauge("power_watts", "The power of all cards that report theirs.", |s| s.watts),
        daemon.float_counter("energy_joules", "The energy that those cards have used.", |s| 3600.0 * s.watt_hours),
        daemon.shares("shares", |s| s.shares),
        daemon.counter("blocks", "Accepted shares that met the network target.", |s| s.shares.blocks),
    ]
}

fn of_tasks(snapshot: &Snapshot) -> Vec<Family> {
    let tasks = Series::new(&snapshot.tasks, |t| vec![("task", t.name.clone())]);
    let queues = tasks.part(|t| t.assignments.as_ref());
    // Rates are labelled with their algorithm, so that a query can keep different kinds apart.
    let speeds = tasks.part(|t| t.speed.algorithm.is_some().then_some(&t.speed));
    let speeds =
        speeds.with(|s| vec![("algorithm", s.algorithm.clone().unwrap_or_default()), ("unit", s.unit.clone())]);
    vec![
        tasks.info("task_info", "The kind of each task.", |t| vec![("kind", t.kind.clone())]),
        tasks.flag("task_working", "1 while a device works for it.", |t| t.state == TaskState::Working),
        tasks.flag("task_paused", "1 while it is paused.", |t| t.state == TaskState::Paused),
        speeds.gauge("task_rate", "The rate of the task over the last 10 s.", |s| s.rate.last_10s.0),
        speeds.gauge("task_implied_rate", "The rate that accepted shares stand for.", |s| s.implied_hashrate.0),
        tasks.shares("task_shares", |t| t.shares),
        tasks.gauge(
            "task_best_difficulty",
            "The difficulty of the best accepted share of the algorithm that the task mines.",
            |t| t.shares.best_difficulty.0,
        ),
        tasks.gauge("task_progress_ratio", "How near it is to its end.", |t| Some(t.progress?.done)),
        tasks.gauge("task_remaining_seconds", "The estimated time to that end.", |t| t.progress?.seconds_left),
        queues.gauge("task_queued_assignments", "Assignments after the present one.", |q| q.queued as f64),
        queues.counter("task_results", "Assignments that it has finished.", |q| q.results),
        queues.counter("task_factors", "Factors in those results.", |q| q.factors),
        queues.counter("task_probable_primes", "Probable primes whose files are in the task's folder.", |q| {
            q.probable_primes
        }),
        queues
            .float_counter("task_credit_ghz_days", "The credit for its results, estimated for tests.", |q| q.ghz_days),
        queues.gauge("task_queue_remaining_seconds", "The estimated time for all its work.", |q| q.queue_seconds_left),
        queues.gauge("task_disk_bytes", "The size of all that is in its folder.", |q| q.disk_bytes as f64),
        queues.flag("task_queue_empty", "1 while its folder has no work for any task.", |q| q.queue_empty),
        queues.gauge("task_skipped_lines", "Lines that no task can take.", |q| q.skipped_lines as f64),
        queues.gauge("task_leftovers", "Checkpoints whose exponent has no line.", |q| q.leftovers as f64),
        queues.gauge("task_unsent_results", "Results that AutoPrimeNet has not sent after a day.", |q| {
            q.unsent_results as f64
        }),
        queues.flag("task_files_ok", "0 while it cannot use its files.", |q| q.problem.is_none()),
    ]
}

fn of_devices(snapshot: &Snapshot) -> Vec<Family> {
    let devices = Series::new(&snapshot.devices, |d| vec![("device", d.id.clone())]);
    let enabled = devices.part(|d| Some(&d.condition.state).filter(|&&state| state != DeviceState::Disabled));
    let (speeds, sensors) = (devices.part(|d| Some(&d.speed)), devices.part(|d| Some(&d.condition.reading)));
    let work = devices.part(|d| d.assignment.as_ref());
    vec![
        devices.info("device_info", "Name and PCI address.", |d| {
            vec![("name", d.name.clone()), ("pci", d.pci.clone().unwrap_or_default())]
        }),
        devices.info("device_task_info", "The task and algorithm that its rate is for.", |d| {
            let (task, algorithm) = (d.condition.task.clone(), d.speed.algorithm.clone());
            vec![("task", task.unwrap_or_default()), ("algorithm", algorithm.unwrap_or_default())]
        }),
        enabled.flag("device_up", "0 while unsuited, quarantined, hung or missing.", |state| state.is_up()),
        devices.flag("device_working", "1 while it does any work.", |d| d.condition.state.is_busy()),
        devices.flag("device_mining", "1 while it mines.", |d| d.condition.state == DeviceState::Mining),
        speeds.counter("device_hashes", "Nonces scanned with its present algorithm.", |s| s.hashes),
        speeds.gauge("device_hashes_per_second", "The rate over the last 10 s.", |s| s.hashrate.last_10s.0),
        speeds.gauge("device_rate", "The rate over the last 10 s, in the unit of its task.", |s| s.rate.last_10s.0),
        devices.shares("device_shares", |d| d.shares),
        devices.counter("device_failed_checks", "Checks failed while working.", |d| d.condition.checks_failed),
        work.gauge("device_exponent", "The exponent of its assignment.", |w| f64::from(w.exponent)),
        work.gauge("device_progress_ratio", "How near its assignment is to the end.", |w| w.progress.done),
        work.gauge("device_remaining_seconds", "The estimated time to that end.", |w| w.progress.seconds_left),
        work.gauge("device_assignment_errors", "Checks failed during its assignment.", |w| f64::from(w.errors)),
        sensors.gauge("device_temperature_celsius", "Temperature.", |r| Some(r.celsius?.0)),
        sensors.gauge("device_memory_temperature_celsius", "Memory temperature.", |r| Some(r.memory_celsius?.0)),
        sensors.gauge("device_junction_temperature_celsius", "Junction temperature.", |r| Some(r.junction_celsius?.0)),
        sensors.gauge("device_power_watts", "Power draw.", |r| r.watts),
        sensors.gauge("device_fan_ratio", "Fan speed.", |r| Some(f64::from(r.fan_percent?) / 100.0)),
        sensors.gauge("device_core_clock_hertz", "Core clock.", |r| Some(1e6 * f64::from(r.core_mhz?))),
        sensors.gauge("device_memory_clock_hertz", "Memory clock.", |r| Some(1e6 * f64::from(r.memory_mhz?))),
        devices
            .gauge("device_hashes_per_joule", "The hashes that the card does for each joule.", |d| d.hashes_per_joule),
    ]
}

fn of_pools(snapshot: &Snapshot) -> Vec<Family> {
    let pools = Series::new(&snapshot.pools, |p| {
        vec![("pool", p.url.clone()), ("priority", p.priority.to_string()), ("task", p.task.clone())]
    });
    let networks = pools.part(|p| p.chain.as_ref()?.network_difficulty.as_ref());
    vec![
        pools.info("pool_info", "Name and algorithm.", |p| {
            vec![("name", p.name.clone().unwrap_or_default()), ("algorithm", p.algorithm.clone())]
        }),
        pools.flag("pool_active", "1 while it is mined.", |p| p.state == PoolState::Active),
        pools.flag("pool_alive", "Whether it gave work when last tried. Absent until then.", |p| p.alive),
        pools.gauge("pool_difficulty", "The share difficulty of the latest job.", |p| Some(p.difficulty?.0)),
        networks.gauge("pool_network_difficulty", "The network difficulty of the latest job.", |d| d.0),
        pools.gauge("pool_expected_block_seconds", "The average time to a solo block.", |p| p.seconds_per_block),
        pools.counter("pool_failures", "Connections that failed.", |p| p.failures),
        pools.shares("pool_shares", |p| p.shares),
    ]
}

/// Labelled items, each of which gives one sample to a metric. An item whose value is `None` gives none.
struct Series<'a, T>(Vec<(Labels, &'a T)>);

impl<'a, T> Series<'a, T> {
    fn new(items: impl IntoIterator<Item = &'a T>, labels: fn(&T) -> Labels) -> Self {
        Self(items.into_iter().map(|item| (labels(item), item)).collect())
    }

    /// One field of each item that has it, under the item's labels.
    fn part<U>(&self, field: fn(&'a T) -> Option<&'a U>) -> Series<'a, U> {
        Series(self.0.iter().filter_map(|(labels, item)| Some((labels.clone(), field(item)?))).collect())
    }

    fn with(&self, more_labels: fn(&T) -> Labels) -> Self {
        Self(self.0.iter().map(|(labels, item)| ([labels.clone(), more_labels(item)].concat(), *item)).collect())
    }

    fn samples(&self, value: impl Fn(&T) -> Option<f64>) -> Vec<(Labels, f64)> {
        self.0.iter().filter_map(|(labels, item)| Some((labels.clone(), value(item)?))).collect()
    }

    fn gauge<V: Into<Option<f64>>>(&self, name: &'static str, help: &'static str, value: fn(&T) -> V) -> Family {
        (name, help, Gauge, self.samples(|item| value(item).into()))
    }

    fn flag<V: Into<Option<bool>>>(&self, name: &'static str, help: &'static str, value: fn(&T) -> V) -> Family {
        (name, help, Gauge, self.samples(|item| value(item).into().map(f64::from)))
    }

    fn counter<V: Into<Option<u64>>>(&self, name: &'static str, help: &'static str, value: fn(&T) -> V) -> Family {
        (name, help, Counter, self.samples(|item| Some(value(item).into()? as f64)))
    }

    fn float_counter(&self, name: &'static str, help: &'static str, value: fn(&T) -> f64) -> Family {
        (name, help, Counter, self.samples(|item| Some(value(item))))
    }

    fn info(&self, name: &'static str, help: &'static str, details: fn(&T) -> Labels) -> Family {
        self.with(details).gauge(name, help, |_| 1.0)
    }

    fn shares(&self, name: &'static str, tally: fn(&T) -> Tally) -> Family {
        let samples = self.0.iter().flat_map(|(labels, item)| {
            let labels = |outcome: Outcome| [labels.clone(), vec![("outcome", outcome.name())]].concat();
            Outcome::ALL.map(|outcome| (labels(outcome), tally(item).of(outcome) as f64))
        });
        (name, "Finds by how they ended.", Counter, samples.collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::monitor::snapshot::DeviceSnapshot;

    #[test]
    fn a_name_cannot_break_out_of_its_label() {
        let device = DeviceSnapshot { id: "cpu".into(), name: "a\"} 1\nb\\".into(), ..Default::default() };
        let page = render(Snapshot { devices: vec![device], ..Default::default() });
        assert!(page.contains(r#"reaperd_device_info{device="cpu",name="a\"} 1\nb\\",pci=""} 1"#), "{page}");
    }
}
