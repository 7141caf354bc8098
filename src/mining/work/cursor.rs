//! Which nonces have been handed out, so that none is handed out twice.
//!
//! Pools send old jobs again: after a reconnection, under a new id, or with a later or an earlier time.
//! So progress is kept for each pair of a template's fingerprint and a time, and not for each job.
//!
//! Memory is bounded, so old entries are forgotten. That is harmless where there is an
//! extranonce, because each entry starts at a value that no earlier one has reached.

use crate::mining::pow::{Template, TimeRule};
use std::{collections::HashMap, mem, ops::Range, time::Duration};

const NONCES: u64 = 1 << 32;
/// At least this many of the latest entries are remembered, and at most twice as many.
const REMEMBERED_ENTRIES: usize = 50_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Position {
    pub variant: u64,
    pub time: u64,
}

#[derive(Clone, Copy)]
struct Progress {
    first_extranonce: u64,
    variants_done: u64,
    next_nonce: u64,
}

#[derive(Default)]
pub struct Cursor {
    /// By fingerprint and time. When it is full, it takes the place of `older`.
    recent: HashMap<(u64, u64), Progress>,
    older: HashMap<(u64, u64), Progress>,
    /// It grows with each header that is begun.
    next_extranonce: u64,
    fingerprint: u64,
    /// The current template is used up at all times before this one.
    open_time: u64,
    is_running_out: bool,
}

impl Cursor {
    pub fn starting_at(extranonce: u64) -> Self {
        Self { next_extranonce: extranonce, ..Self::default() }
    }

    /// Says which template the following calls are about.
    pub fn select_template(&mut self, fingerprint: u64) {
        (self.fingerprint, self.open_time) = (fingerprint, 0);
    }

    /// Up to `count` nonces that were never handed out, or `None` if the template allows no more now.
    pub fn take(&mut self, template: &Template, age: Duration, count: u32) -> Option<(Position, Range<u64>)> {
        let (earliest, latest) = template.times(age).into_inner();
        let first_time =
            if template.time_rule == TimeRule::FollowClock { latest } else { earliest.max(self.open_time) };
        let mut by_time = (first_time..=latest).map(|time| (time, self.progress(time)));
        let (time, mut progress) = by_time.find(|(_, progress)| progress.variants_done < template.variants())?;

        let variant = template.shifted(progress.variants_done, progress.first_extranonce);
        let nonces = progress.next_nonce..NONCES.min(progress.next_nonce + u64::from(count));
        let is_last_header = time == latest && progress.variants_done + 1 == template.variants();
        self.is_running_out = is_last_header && nonces.end >= NONCES / 4;
        self.next_extranonce += u64::from(nonces.start == 0);
        self.open_time = time;
        progress.variants_done += nonces.end / NONCES;
        progress.next_nonce = nonces.end % NONCES;
        self.remember(time, progress);
        Some((Position { variant, time }, nonces))
    }

    /// True once a good part of the last header is gone.
    pub fn is_running_out(&self) -> bool {
        self.is_running_out
    }

    fn progress(&self, time: u64) -> Progress {
        let key = (self.fingerprint, time);
        let new = Progress { first_extranonce: self.next_extranonce, variants_done: 0, next_nonce: 0 };
        self.recent.get(&key).or_else(|| self.older.get(&key)).copied().unwrap_or(new)
    }

    fn remember(&mut self, time: u64, progress: Progress) {
        self.recent.insert((self.fingerprint, time), progress);
        if self.recent.len() >= REMEMBERED_ENTRIES {
            self.older = mem::take(&mut self.recent);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        mining::pow::{Extranonce, Header},
        testing::{SHA256D, seeded},
    };
    use proptest::prelude::*;

    fn template(time: u64, version_mask: u32, time_rule: TimeRule) -> Template {
        let header = Header::zeroed(SHA256D).with_time(time);
        Template { header, extranonce: Extranonce::None, version_mask, time_rule }
    }

    #[test]
    fn the_last_nonce_is_handed_out_and_then_nothing() {
        let (mut cursor, job) = (Cursor::default(), template(7, 0, TimeRule::Fixed));
        let mut take = || cursor.take(&job, Duration::ZERO, u32::MAX).map(|taken| taken.1);
        assert_eq!(take(), Some(0..NONCES - 1));
        assert_eq!(take(), Some(NONCES - 1..NONCES));
        assert_eq!(take(), None);
        assert!(cursor.is_running_out());
    }

    #[test]
    fn time_rolls_after_the_variants_and_waits_for_the_clock() {
        let (mut cursor, job) = (Cursor::default(), template(7, 1, TimeRule::WhenNeeded { ahead: 1 }));
        let mut next_header = |age| {
            let (position, _) = cursor.take(&job, Duration::from_secs(age), 1)?;
            cursor.take(&job, Duration::from_secs(age), u32::MAX);
            Some((position.variant, position.time))
        };
        let headers = [0, 0, 0, 0, 0, 1].map(&mut next_header);
        assert_eq!(headers, [Some((0, 7)), Some((1, 7)), Some((0, 8)), Some((1, 8)), None, Some((0, 9))]);
    }

    #[test]
    fn a_job_that_was_forgotten_gets_another_extranonce() {
        let mut cursor = Cursor::default();
        let job = Template { extranonce: Extranonce::InHeader { size: 4 }, ..template(7, 0, TimeRule::Fixed) };
        let mut take = |fingerprint| {
            cursor.select_template(fingerprint);
            cursor.take(&job, Duration::ZERO, 10).unwrap()
        };
        let first = take(0);
        (1..=2 * REMEMBERED_ENTRIES as u64).for_each(|other| _ = take(other));
        let again = take(0);
        assert!(again.1 == first.1 && again.0 != first.0);
        assert!(cursor.recent.len() + cursor.older.len() <= 2 * REMEMBERED_ENTRIES);
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn no_nonce_repeats_or_is_withheld_however_a_job_is_sent_again(
            steps in prop::collection::vec((0..6u64, 0..3usize, 0..3u32, 0..4u64, 1..=u32::MAX), 1..200)
        ) {
            let mut cursor = Cursor::default();
            let mut scanned_to = HashMap::new();
            for (time, rule, mask_bits, age, count) in steps {
                let rule = [TimeRule::Fixed, TimeRule::FollowClock, TimeRule::WhenNeeded { ahead: 2 }][rule];
                let (job, age) = (template(time, (1 << mask_bits) - 1, rule), Duration::from_secs(age));
                cursor.select_template(job.fingerprint());
                let Some((position, nonces)) = cursor.take(&job, age, count) else {
                    let is_used_up = |variant| scanned_to.get(&(variant, *job.times(age).end())) == Some(&NONCES);
                    prop_assert!((0..job.variants()).all(is_used_up));
                    continue;
                };
                prop_assert!(job.times(age).contains(&position.time) && position.variant < job.variants());
                let before = scanned_to.insert((position.variant, position.time), nonces.end);
                prop_assert_eq!(before.unwrap_or(0), nonces.start);
                prop_assert!(!nonces.is_empty() && nonces.end <= NONCES);
            }
        }
    }
}
