//! How far the headers of one template have been searched. It only moves forward.

use super::{Template, TimeRule};
use std::{ops::Range, time::Duration};

const NONCES: u64 = 1 << 32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Position {
    pub variant: u64,
    pub time: u64,
}

#[derive(Default)]
pub struct Cursor {
    current: Option<Position>,
    next_nonce: u64,
    /// Variants from this one on were never used, at any time.
    unused_variant: u64,
    /// No header had a later time than this.
    latest_time: u64,
    /// Once every variant has been used, they are gone through again at ever later times.
    second_pass: Option<Position>,
}

impl Cursor {
    /// Up to `count` nonces that were never handed out, or `None` if the template allows no more now.
    pub fn take(&mut self, template: &Template, age: Duration, count: u32) -> Option<(Position, Range<u64>)> {
        let times = template.times(age);
        let keeps_current = self.current.is_some_and(|current| {
            let behind_clock = template.time_rule == TimeRule::FollowClock && current.time < *times.end();
            let allowed = times.contains(&current.time) && current.variant < template.variants();
            allowed && self.next_nonce < NONCES && !(behind_clock && self.unused_variant < template.variants())
        });
        if !keeps_current {
            let next = self.following(template, age)?;
            if next.variant >= self.unused_variant {
                // A pass under way would come to this variant again, perhaps at the same time.
                (self.unused_variant, self.second_pass) = (next.variant + 1, None);
            } else {
                self.second_pass = Some(next);
            }
            self.latest_time = self.latest_time.max(next.time);
            (self.current, self.next_nonce) = (Some(next), 0);
        }
        let nonces = self.next_nonce..NONCES.min(self.next_nonce + u64::from(count));
        self.next_nonce = nonces.end;
        Some((self.current?, nonces))
    }

    /// True once a good part of the last header is gone.
    pub fn is_running_out(&self, template: &Template, age: Duration) -> bool {
        self.next_nonce >= NONCES / 4 && self.following(template, age).is_none()
    }

    fn following(&self, template: &Template, age: Duration) -> Option<Position> {
        let times = template.times(age);
        if self.unused_variant < template.variants() {
            let follows_clock = template.time_rule == TimeRule::FollowClock;
            let time = if follows_clock { *times.end() } else { *times.start() };
            return Some(Position { variant: self.unused_variant, time });
        }
        if let Some(Position { variant, time }) = self.second_pass
            && time == self.latest_time
            && times.contains(&time)
            && variant + 1 < self.unused_variant.min(template.variants())
        {
            return Some(Position { variant: variant + 1, time });
        }
        let time = self.latest_time.checked_add(1)?.max(*times.start());
        times.contains(&time).then_some(Position { variant: 0, time })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        pow::{Algorithm, Header},
        testing::seeded,
        work::Extranonce,
    };
    use proptest::prelude::*;
    use std::collections::HashMap;

    fn template(time: u64, version_mask: u32, time_rule: TimeRule) -> Template {
        let header = Header::zeroed(Algorithm::Sha256d).with_time(time);
        Template { header, extranonce: Extranonce::None, version_mask, time_rule }
    }

    #[test]
    fn the_last_nonce_is_handed_out_and_then_nothing() {
        let (mut cursor, job) = (Cursor::default(), template(7, 0, TimeRule::Fixed));
        let mut take = || cursor.take(&job, Duration::ZERO, u32::MAX).map(|taken| taken.1);
        assert_eq!(take(), Some(0..NONCES - 1));
        assert_eq!(take(), Some(NONCES - 1..NONCES));
        assert_eq!(take(), None);
        assert!(cursor.is_running_out(&job, Duration::ZERO));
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

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn no_nonce_repeats_however_a_job_is_sent_again(
            steps in prop::collection::vec((0..6u64, 0..3usize, 0..3u32, 0..4u64, 1..=u32::MAX), 1..200)
        ) {
            let mut cursor = Cursor::default();
            let mut scanned_to = HashMap::new();
            for (time, rule, mask_bits, age, count) in steps {
                let rule = [TimeRule::Fixed, TimeRule::FollowClock, TimeRule::WhenNeeded { ahead: 2 }][rule];
                let (job, age) = (template(time, (1 << mask_bits) - 1, rule), Duration::from_secs(age));
                if let Some((position, nonces)) = cursor.take(&job, age, count) {
                    prop_assert!(job.times(age).contains(&position.time) && position.variant < job.variants());
                    let before = scanned_to.insert((position.variant, position.time), nonces.end);
                    prop_assert_eq!(before.unwrap_or(0), nonces.start);
                    prop_assert!(!nonces.is_empty() && nonces.end <= NONCES);
                }
            }
        }
    }
}
