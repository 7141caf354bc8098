//! How soon the daemon may restart again for the same card. A restart stops every card for some seconds.

use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, time::Duration};

const FIRST_GAP: Duration = Duration::from_secs(20 * 60);
const MAX_GAP: Duration = Duration::from_secs(4 * 3600);

/// Each card has its own, so that a dead card does not delay the recovery of another. All times count from the
/// daemon's first start.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RestartGaps(BTreeMap<String, Gap>);

#[derive(Clone, Serialize, Deserialize)]
struct Gap {
    length: Duration,
    end: Duration,
    has_hung_within: bool,
}

impl RestartGaps {
    /// Notes that the card is hung now, and returns how long its restart must wait.
    pub fn note_hang(&mut self, card: &str, now: Duration) -> Duration {
        let Some(gap) = self.0.get_mut(card) else { return Duration::ZERO };
        gap.has_hung_within |= now < gap.end;
        gap.end.saturating_sub(now)
    }

    /// The gap doubles unless the card has lasted through the one before.
    pub fn note_restart(&mut self, card: &str, now: Duration) {
        let last = self.0.get(card).filter(|gap| gap.has_hung_within);
        let length = last.map_or(FIRST_GAP, |gap| (2 * gap.length).min(MAX_GAP));
        self.0.insert(card.into(), Gap { length, end: now + length, has_hung_within: false });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The minutes of the restarts, for a card that hangs after each of these numbers of minutes in turn.
    fn restarts(gaps: &mut RestartGaps, card: &str, lifetimes: &[u64]) -> Vec<u64> {
        let mut now = Duration::ZERO;
        let mut restart = |lifetime: &u64| {
            now += Duration::from_secs(60 * lifetime);
            now += gaps.note_hang(card, now);
            gaps.note_restart(card, now);
            now.as_secs() / 60
        };
        lifetimes.iter().map(&mut restart).collect()
    }

    #[test]
    fn the_gaps_grow_for_a_dead_card_alone_and_shrink_once_it_lasts() {
        let mut gaps = RestartGaps::default();
        assert_eq!(restarts(&mut gaps, "dead", &[1; 7]), [1, 21, 61, 141, 301, 541, 781]);
        assert_eq!(restarts(&mut gaps, "other", &[5, 30, 1, 1, 100, 1]), [5, 35, 55, 95, 195, 215]);
    }
}
