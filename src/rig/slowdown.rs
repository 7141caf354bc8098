//! Notices a card that works far more slowly than when it was tuned.

use super::device_shared::DeviceShared;
use crate::status::{DeviceState, Rate};
use parking_lot::Mutex;
use std::{
    sync::Arc,
    time::{Duration, Instant},
};
use tracing::{info, warn};

/// Another exponent, a lower power limit or a hot card can cost half of the rate.
const MIN_SHARE: f64 = 0.4;
const WINDOW: Duration = Duration::from_secs(15);

/// The rate that the device's present work has at full load. It is watched until this is dropped.
pub struct ExpectedRate(Arc<Mutex<Slowdown>>);

#[derive(Default)]
pub(super) struct Slowdown {
    expected: Option<Rate>,
    /// Since when the device has worked without a break, and its meter's count at that time.
    window: Option<(Instant, u64)>,
    is_slow: bool,
}

impl ExpectedRate {
    pub(super) fn new(shared: &DeviceShared, rate: Rate) -> Self {
        shared.slowdown.lock().expected = Some(rate);
        Self(shared.slowdown.clone())
    }
}

impl Drop for ExpectedRate {
    fn drop(&mut self) {
        self.0.lock().expected = None;
    }
}

/// What to tell the user, if `rate` is far below the stored one.
pub fn describe_slowdown(rate: Rate, stored: Rate, unit: &str) -> Option<String> {
    (rate.0 < MIN_SHARE * stored.0).then(|| {
        format!(
            "runs at {}, far below its stored rate of {}; check that no other program uses the card or fills its \
             memory, and check its clocks and power limit",
            rate.show(unit),
            stored.show(unit)
        )
    })
}

pub(super) fn watch(shared: &DeviceShared, was_suspended: bool) {
    let (mut slowdown, now) = (shared.slowdown.lock(), Instant::now());
    let is_working = matches!(shared.status.state(), DeviceState::Mining | DeviceState::Working) && !was_suspended;
    let Some(expected) = slowdown.expected.filter(|_| is_working) else {
        slowdown.window = None;
        return;
    };
    let meter = shared.status.meter.lock().read(now);
    let (began, before) = *slowdown.window.get_or_insert((now, meter.units));
    if now - began < WINDOW {
        return;
    }
    slowdown.window = None;
    let (Some(units), Some(measure)) = (meter.units.checked_sub(before), meter.measure) else { return };
    let rate = Rate(units as f64 / (now - began).as_secs_f64());
    let problem = describe_slowdown(rate, Rate(expected.0 * shared.settings.lock().load()), measure.unit);
    match (std::mem::replace(&mut slowdown.is_slow, problem.is_some()), problem) {
        (false, Some(problem)) => warn!(event = "slow", device = shared.status.id, "{} {problem}", shared.device),
        (true, None) => info!("{} is up to speed again, at {}", shared.device, rate.show(measure.unit)),
        _ => {}
    }
}
