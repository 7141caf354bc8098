//! `/metrics`, in Prometheus's text format.

use super::snapshot::{DeviceSnapshot, Observer, Snapshot};
use crate::{
    mining::shares::{Outcome, PoolSnapshot, PoolState, Tally},
    plumbing::{server, server::http_response},
    status::DeviceState,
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
        for (name, help, kind, samples) in self.families() {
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

impl Metrics {
    fn families(&self) -> Vec<(&'static str, &'static str, MetricType, Samples)> {
        let Snapshot { version, uptime_seconds, speed, shares, devices, pools, .. } = &self.0;
        let devices: Vec<_> = devices.iter().map(|device| (vec![("device", device.id.clone())], device)).collect();
        let pool_labels =
            |index: usize, pool: &PoolSnapshot| vec![("pool", pool.url.clone()), ("priority", index.to_string())];
        let pools: Vec<_> = pools.iter().enumerate().map(|(index, pool)| (pool_labels(index, pool), pool)).collect();

        let device = |value: fn(&DeviceSnapshot) -> Option<f64>| each(&devices, value);
        let pool = |value: fn(&PoolSnapshot) -> Option<f64>| each(&pools, value);
        let about = |(labels, device): &(Labels, &DeviceSnapshot)| {
            let details = vec![("name", device.name.clone()), ("pci", device.pci.clone().unwrap_or_default())];
            ([labels.clone(), details].concat(), 1.0)
        };
        vec![
            ("build_info", "The release.", Gauge, vec![(vec![("version", version.clone())], 1.0)]),
            ("uptime_seconds", "Time since the start.", Gauge, vec![(vec![], *uptime_seconds)]),
            (
                "implied_hashes_per_second",
                "The rate that accepted shares stand for.",
                Gauge,
                vec![(vec![], speed.implied_hashrate.0)],
            ),
            ("shares", "Finds by how they ended.", Counter, by_outcome(&[(vec![], shares)], |tally| *tally)),
            ("blocks", "Accepted shares that met the network target.", Counter, vec![(vec![], shares.blocks as f64)]),
            ("device_info", "Name and PCI address.", Gauge, devices.iter().map(about).collect()),
            (
                "device_up",
                "0 while unsuited, quarantined, hung or missing.",
                Gauge,
                device(|d| Some(d.condition.state.is_up().into())),
            ),
            (
                "device_mining",
                "1 while hashing.",
                Gauge,
                device(|d| Some((d.condition.state == DeviceState::Working).into())),
            ),
            ("device_hashes", "Nonces scanned.", Counter, device(|d| Some(d.hashes as f64))),
            ("device_hashes_per_second", "Over the last 10 s.", Gauge, device(|d| Some(d.speed.hashrate.last_10s.0))),
            ("device_shares", "Finds by how they ended.", Counter, by_outcome(&devices, |d| d.shares)),
            (
                "device_failed_checks",
                "Checks failed while mining.",
                Counter,
                device(|d| Some(d.condition.checks_failed as f64)),
            ),
            (
                "device_temperature_celsius",
                "Temperature.",
                Gauge,
                device(|d| d.condition.reading.celsius.map(|celsius| celsius.0)),
            ),
            ("device_power_watts", "Power draw.", Gauge, device(|d| d.condition.reading.watts)),
            ("pool_active", "1 while it is mined.", Gauge, pool(|p| Some((p.state == PoolState::Active).into()))),
            ("pool_difficulty", "Of its latest job.", Gauge, pool(|p| Some(p.difficulty?.0))),
            ("pool_failures", "Connections that failed.", Counter, pool(|p| Some(p.failures as f64))),
            ("pool_shares", "Finds by how they ended.", Counter, by_outcome(&pools, |p| p.shares)),
        ]
    }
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
