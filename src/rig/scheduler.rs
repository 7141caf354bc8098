//! Which of its tasks a device works for: the first that has work.

use super::{Device, Setback, Task};
use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

/// A task keeps its devices through a gap this long, such as a reconnection or the wait for a verdict.
const GRACE: Duration = Duration::from_secs(2);

/// A task, with what the rig knows about it.
pub struct Duty {
    pub task: Arc<dyn Task>,
    pub is_paused: AtomicBool,
    pub is_finished: AtomicBool,
}

impl Duty {
    pub fn new(task: Arc<dyn Task>) -> Arc<Self> {
        Arc::new(Self { task, is_paused: false.into(), is_finished: false.into() })
    }

    pub fn name(&self) -> &str {
        &self.task.status().name
    }
}

struct Place {
    duty: Arc<Duty>,
    setback: Setback,
}

#[derive(Default)]
pub struct Roster {
    /// In the config's order.
    places: Vec<Place>,
    current: Option<Arc<Duty>>,
    last_had_work: Option<Instant>,
}

impl Roster {
    pub fn set_duties(&mut self, duties: impl Iterator<Item = Arc<Duty>>) {
        let mut before = std::mem::take(&mut self.places);
        for duty in duties {
            let kept = before.extract_if(.., |place| Arc::ptr_eq(&place.duty, &duty)).next();
            self.places.push(kept.unwrap_or(Place { duty, setback: Setback::default() }));
        }
    }

    /// Those that are not finished, and that the device has not just failed at.
    fn open(&self) -> impl Iterator<Item = &Arc<Duty>> {
        let places = self.places.iter().filter(|place| !place.setback.is_waiting());
        places.map(|place| &place.duty).filter(|duty| !duty.is_finished.load(Relaxed))
    }

    pub fn is_open(&self, duty: &Arc<Duty>) -> bool {
        self.open().any(|open| Arc::ptr_eq(open, duty))
    }

    pub fn has_set_any_aside(&self) -> bool {
        self.places.iter().any(|place| place.setback.is_waiting())
    }

    /// Whether the device would work for this task, which it does not while an earlier one keeps it.
    pub fn is_free_for(&self, duty: &Arc<Duty>) -> bool {
        let place_of = |duty| self.open().position(|open| Arc::ptr_eq(open, duty));
        place_of(duty)
            .is_some_and(|place| self.current.as_ref().and_then(place_of).is_none_or(|current| place <= current))
    }

    pub fn current(&self) -> Option<Arc<Duty>> {
        self.current.clone().filter(|duty| self.is_open(duty))
    }

    /// Returns the time until the next try, or `None` if no other task is left to turn to.
    pub fn set_aside(&mut self, duty: &Arc<Duty>) -> Option<Duration> {
        self.open().find(|open| !Arc::ptr_eq(open, duty))?;
        self.places.iter_mut().find(|place| Arc::ptr_eq(&place.duty, duty)).map(|place| place.setback.fail())
    }

    /// Returns the tasks before and after, if the device moves from one to another.
    pub fn choose(&mut self, device: &Device, now: Instant) -> Option<[Arc<Duty>; 2]> {
        let open = Vec::from_iter(self.open().cloned());
        let is_paused = |index: usize| open[index].is_paused.load(Relaxed);
        let wanted = (0..open.len()).find(|&index| !is_paused(index) && open[index].task.has_work(device));
        let current = open.iter().position(|duty| self.current.as_ref().is_some_and(|own| Arc::ptr_eq(own, duty)));
        // At the start, the first task gets its chance like one that has just lost its work.
        let current = current.or(self.current.is_none().then_some(0).filter(|_| !open.is_empty()));
        let is_in_grace = now - *self.last_had_work.get_or_insert(now) < GRACE;
        let next = match (wanted, current) {
            (Some(wanted), Some(current)) if current < wanted && is_in_grace && !is_paused(current) => current,
            _ => wanted.or(current).unwrap_or(0),
        };
        if wanted == Some(next) {
            self.last_had_work = Some(now);
        }
        let next = open.get(next)?.clone();
        let before = self.current.replace(next.clone()).filter(|before| !Arc::ptr_eq(before, &next))?;
        Some([before, next])
    }
}
