//! The light caches of the process, which all devices, the verifier and both algorithms share.
//!
//! The two most recently used always stay, so a late find of the previous epoch is verified at once.

use super::light_cache::LightCache;
use crate::{mining::pow::DatasetKey, util::background};
use parking_lot::Mutex;
use std::{
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

const ALWAYS_KEPT: usize = 2;
/// A cache that was used this recently stays too, since tasks may mine several chains.
const IN_USE_FOR: Duration = Duration::from_secs(5);
const MAX_KEPT: usize = 8;
const MAX_BUILDS: usize = 2;
/// The next epoch's cache is made this many periods ahead: half an hour or so on either chain.
const PERIODS_AHEAD: u32 = 10;

type Shared = Arc<OnceLock<Arc<LightCache>>>;

static LIGHT_CACHES: Mutex<LightCaches> = Mutex::new(LightCaches(Vec::new()));

/// The most recently used comes first.
struct LightCaches(Vec<Kept>);

struct Kept {
    epoch: u32,
    last_used: Instant,
    cache: Shared,
}

/// Builds the light cache if need be, which takes seconds.
pub fn get(epoch: u32) -> Arc<LightCache> {
    let shared = LIGHT_CACHES.lock().touch(epoch, Instant::now());
    build_once(&shared, epoch)
}

/// Starts to build this epoch's light cache in the background, and near the epoch's end the next one's. Returns whether
/// this epoch's is ready.
pub fn request_light_cache(dataset: DatasetKey) -> bool {
    let is_ready = request(dataset.epoch);
    if is_ready {
        request(dataset.later(PERIODS_AHEAD).epoch);
    }
    is_ready
}

fn request(epoch: u32) -> bool {
    let mut caches = LIGHT_CACHES.lock();
    let is_new = caches.0.iter().all(|kept| kept.epoch != epoch);
    if is_new && caches.0.iter().filter(|kept| kept.cache.get().is_none()).count() >= MAX_BUILDS {
        return false;
    }
    let shared = caches.touch(epoch, Instant::now());
    let is_ready = shared.get().is_some();
    if is_new && background::thread("epoch-cache", move || drop(build_once(&shared, epoch))).is_err() {
        caches.0.retain(|kept| kept.epoch != epoch);
    }
    is_ready
}

fn build_once(shared: &Shared, epoch: u32) -> Arc<LightCache> {
    let build = || {
        let (began, cache) = (Instant::now(), LightCache::build(epoch));
        tracing::debug!("the cache of epoch {epoch} was built in {:.1} s", began.elapsed().as_secs_f64());
        Arc::new(cache)
    };
    shared.get_or_init(build).clone()
}

impl LightCaches {
    fn touch(&mut self, epoch: u32, now: Instant) -> Shared {
        let known = self.0.extract_if(.., |kept| kept.epoch == epoch).next();
        let cache = known.map(|kept| kept.cache).unwrap_or_default();
        self.0.insert(0, Kept { epoch, last_used: now, cache: cache.clone() });
        let mut rank = 0;
        self.0.retain(|kept| {
            rank += 1;
            let is_in_use = now - kept.last_used < IN_USE_FOR && rank <= MAX_KEPT;
            rank <= ALWAYS_KEPT || is_in_use || kept.cache.get().is_none()
        });
        cache
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_epoch_before_stays_for_late_finds_and_memory_is_bounded() {
        let (mut caches, start, any) = (LightCaches(Vec::new()), Instant::now(), get(0));
        let mut kept_after = |epoch, seconds| {
            caches.touch(epoch, start + Duration::from_secs(seconds)).get_or_init(|| any.clone());
            Vec::from_iter(caches.0.iter().map(|kept| kept.epoch))
        };
        kept_after(625, 0);
        assert_eq!(kept_after(626, 1000), [626, 625]);
        assert_eq!(kept_after(627, 2000), [627, 626]);
        // Three chains are mined at once.
        kept_after(650, 2000);
        assert_eq!(kept_after(3, 2001), [3, 650, 627]);
        assert_eq!((10..99).map(|epoch| kept_after(epoch, 2002).len()).max(), Some(MAX_KEPT));
    }
}
