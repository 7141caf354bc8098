//! `/metrics`, in Prometheus's text format.

use super::snapshot::{DeviceSnapshot, Observer, Snapshot};
use crate::{
    mining::shares::{Outcome, PoolSnapshot, PoolState, Tally},
    status::{DeviceState, TaskState},
    util::{server, server::http_response},
};
use hyper::Method;
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, prometheus_text},
    metrics::{
        MetricType,
        MetricType::{Counter, Gauge},
    },
    registry::Registry,
};
use std::fmt;
use tokio::net::TcpStream;

pub async fn serve(stream: TcpStream, observer: Observer) {
    let answer = |request: hyper::Request<_>| {
        std::future::ready(match (request.method(), request.uri().path()) {
            (&Method::GET, "/metrics") => {
                http_response(200, &[("Content-Type", prometheus_text::CONTENT_TYPE)], render(observer.snapshot()))
            }
            _ => http_response(404, &[], "Only GET /metrics is served.\n".into()),
        })
    };
    server::serve_http(stream, answer).await;
}

fn render(snapshot: Snapshot) -> String {
    let (mut registry, mut page) = (Registry::with_prefix("reaperd"), String::new());
    registry.register_collector(Box::new(Metrics(snapshot)));
    // Writing to a string cannot fail.
    let _ = prometheus_text::encode(&mut page, &registry);
    page
}

type Labels = Vec<(&'static str, String)>;
type Samples = Vec<(Labels, f64)>;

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

/// A metric's name, its help, its type and its values.
type Family = (&'static str, &'static str, MetricType, Samples);

fn overall(Snapshot { version, uptime_seconds, shares, .. }: &Snapshot) -> Vec<Family> {
    let one = |value: f64| vec![(Labels::new(), value)];
    vec![
        ("build_info", "The release.", Gauge, vec![(vec![("version", version.clone())], 1.0)]),
        ("uptime_seconds", "Time since the start.", Gauge, one(*uptime_seconds)),
        ("shares", "Finds by how they ended.", Counter, by_outcome(&[(vec![], shares)], |tally| *tally)),
        ("blocks", "Accepted shares that met the network target.", Counter, one(shares.blocks as f64)),
    ]
}

/// A rate carries its algorithm, so that a query can keep different kinds apart.
fn of_tasks(snapshot: &Snapshot) -> Vec<Family> {
    let tasks = Vec::from_iter(snapshot.tasks.iter().map(|task| (vec![("task", task.name.clone())], task)));
    let measured = Vec::from_iter(tasks.iter().filter_map(|(labels, task)| {
        let measure = vec![("algorithm", task.speed.algorithm.clone()?), ("unit", task.speed.unit.clone())];
        Some(([labels.clone(), measure].concat(), *task))
    }));
    vec![
        ("task_info", "The kind of each task.", Gauge, info(&tasks, |t| vec![("kind", t.kind.clone())])),
        (
            "task_working",
            "1 while a device works for it.",
            Gauge,
            each(&tasks, |t| Some((t.state == TaskState::Working).into())),
        ),
        ("task_paused", "1 while it is paused.", Gauge, each(&tasks, |t| Some((t.state == TaskState::Paused).into()))),
        (
            "task_rate",
            "The rate of the task over the last 10 s.",
            Gauge,
            each(&measured, |t| Some(t.speed.rate.last_10s.0)),
        ),
        (
            "task_implied_rate",
            "The rate that accepted shares stand for.",
            Gauge,
            each(&measured, |t| Some(t.speed.implied_hashrate.0)),
        ),
        ("task_shares", "Finds by how they ended.", Counter, by_outcome(&tasks, |t| t.shares)),
        (
            "task_best_difficulty",
            "The difficulty of the best accepted share of the algorithm that the task mines.",
            Gauge,
            each(&tasks, |t| Some(t.shares.best_difficulty.0)),
        ),
        ("task_progress_ratio", "How near it is to its end.", Gauge, each(&tasks, |t| Some(t.progress?.done))),
        (
            "task_remaining_seconds",
            "The estimated time to that end.",
            Gauge,
            each(&tasks, |t| t.progress?.seconds_left),
        ),
        (
            "task_queued_assignments",
            "Assignments after the present one.",
            Gauge,
            each(&tasks, |t| Some(t.assignments.as_ref()?.queued as f64)),
        ),
        (
            "task_results",
            "Assignments that it has finished.",
            Counter,
            each(&tasks, |t| Some(t.assignments.as_ref()?.results as f64)),
        ),
        (
            "task_factors",
            "Factors in those results.",
            Counter,
            each(&tasks, |t| Some(t.assignments.as_ref()?.factors as f64)),
        ),
        (
            "task_probable_primes",
            "Probable primes whose files are in the task's folder.",
            Counter,
            each(&tasks, |t| Some(t.assignments.as_ref()?.probable_primes? as f64)),
        ),
        (
            "task_files_ok",
            "0 while it cannot use its files.",
            Gauge,
            each(&tasks, |t| Some(t.assignments.as_ref()?.problem.is_none().into())),
        ),
    ]
}

fn of_devices(snapshot: &Snapshot) -> Vec<Family> {
    let devices = Vec::from_iter(snapshot.devices.iter().map(|device| (vec![("device", device.id.clone())], device)));
    let device = |value: fn(&DeviceSnapshot) -> Option<f64>| each(&devices, value);
    let about = |d: &DeviceSnapshot| vec![("name", d.name.clone()), ("pci", d.pci.clone().unwrap_or_default())];
    let work = |d: &DeviceSnapshot| {
        vec![
            ("task", d.condition.task.clone().unwrap_or_default()),
            ("algorithm", d.speed.algorithm.clone().unwrap_or_default()),
        ]
    };
    let is_up =
        |d: &DeviceSnapshot| (d.condition.state != DeviceState::Disabled).then(|| d.condition.state.is_up().into());
    vec![
        ("device_info", "Name and PCI address.", Gauge, info(&devices, about)),
        ("device_task_info", "The task and algorithm that its rate is for.", Gauge, info(&devices, work)),
        ("device_up", "0 while unsuited, quarantined, hung or missing.", Gauge, device(is_up)),
        ("device_working", "1 while it does any work.", Gauge, device(|d| Some(d.condition.state.is_busy().into()))),
        (
            "device_mining",
            "1 while it mines.",
            Gauge,
            device(|d| Some((d.condition.state == DeviceState::Mining).into())),
        ),
        (
            "device_hashes",
            "Nonces scanned with its present algorithm.",
            Counter,
            device(|d| Some(d.speed.hashes as f64)),
        ),
        (
            "device_hashes_per_second",
            "The rate over the last 10 s.",
            Gauge,
            device(|d| Some(d.speed.hashrate.last_10s.0)),
        ),
        (
            "device_rate",
            "The rate over the last 10 s, in the unit of its task.",
            Gauge,
            device(|d| Some(d.speed.rate.last_10s.0)),
        ),
        ("device_shares", "Finds by how they ended.", Counter, by_outcome(&devices, |d| d.shares)),
        (
            "device_failed_checks",
            "Checks failed while working.",
            Counter,
            device(|d| Some(d.condition.checks_failed as f64)),
        ),
        ("device_temperature_celsius", "Temperature.", Gauge, device(|d| Some(d.condition.reading.celsius?.0))),
        ("device_power_watts", "Power draw.", Gauge, device(|d| d.condition.reading.watts)),
        (
            "device_fan_ratio",
            "Fan speed.",
            Gauge,
            device(|d| Some(f64::from(d.condition.reading.fan_percent?) / 100.0)),
        ),
        (
            "device_core_clock_hertz",
            "Core clock.",
            Gauge,
            device(|d| Some(1e6 * f64::from(d.condition.reading.core_mhz?))),
        ),
        (
            "device_memory_clock_hertz",
            "Memory clock.",
            Gauge,
            device(|d| Some(1e6 * f64::from(d.condition.reading.memory_mhz?))),
        ),
        (
            "device_hashes_per_joule",
            "The hashes that the card does for each joule.",
            Gauge,
            device(|d| d.hashes_per_joule),
        ),
    ]
}

fn of_pools(snapshot: &Snapshot) -> Vec<Family> {
    let labels = |p: &PoolSnapshot| {
        vec![("pool", p.url.clone()), ("priority", p.priority.to_string()), ("task", p.task.clone())]
    };
    let pools = Vec::from_iter(snapshot.pools.iter().map(|pool| (labels(pool), pool)));
    let pool = |value: fn(&PoolSnapshot) -> Option<f64>| each(&pools, value);
    let about =
        |p: &PoolSnapshot| vec![("name", p.name.clone().unwrap_or_default()), ("algorithm", p.algorithm.clone())];
    vec![
        ("pool_info", "Name and algorithm.", Gauge, info(&pools, about)),
        ("pool_active", "1 while it is mined.", Gauge, pool(|p| Some((p.state == PoolState::Active).into()))),
        (
            "pool_alive",
            "Whether it gave work when last tried. Absent until then.",
            Gauge,
            pool(|p| p.alive.map(f64::from)),
        ),
        ("pool_difficulty", "The share difficulty of the latest job.", Gauge, pool(|p| Some(p.difficulty?.0))),
        (
            "pool_network_difficulty",
            "The network difficulty of the latest job.",
            Gauge,
            pool(|p| Some(p.chain.as_ref()?.network_difficulty?.0)),
        ),
        ("pool_expected_block_seconds", "The average time to a solo block.", Gauge, pool(|p| p.seconds_per_block)),
        ("pool_failures", "Connections that failed.", Counter, pool(|p| Some(p.failures as f64))),
        ("pool_shares", "Finds by how they ended.", Counter, by_outcome(&pools, |p| p.shares)),
    ]
}

fn info<T>(things: &[(Labels, &T)], details: fn(&T) -> Labels) -> Samples {
    things.iter().map(|(labels, thing)| ([labels.clone(), details(thing)].concat(), 1.0)).collect()
}

fn each<T>(things: &[(Labels, &T)], value: fn(&T) -> Option<f64>) -> Samples {
    things.iter().filter_map(|(labels, thing)| Some((labels.clone(), value(thing)?))).collect()
}

fn by_outcome<T>(things: &[(Labels, &T)], tally: fn(&T) -> Tally) -> Samples {
    let counts = |(labels, thing): &(Labels, &T)| {
        Outcome::ALL.map(|outcome| {
            ([labels.clone(), vec![("outcome", outcome.name().into())]].concat(), tally(thing).of(outcome) as f64)
        })
    };
    things.iter().flat_map(counts).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_break_out_of_its_label() {
        let device = DeviceSnapshot { id: "cpu".into(), name: "a\"} 1\nb\\".into(), ..Default::default() };
        let page = render(Snapshot { devices: vec![device], ..Default::default() });
        assert!(page.contains(r#"reaperd_device_info{device="cpu",name="a\"} 1\nb\\",pci=""} 1"#), "{page}");
    }
}
