//! The order in which arms take their turns.

use tailmark_core::random::{Rng, mix};

use super::config::Stage;

/// One turn of one job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    /// From 0.
    pub round: u32,
    /// Its index among the stage's jobs.
    pub job: usize,
}

/// Round by round, and within one load by load, so that paired runs are close in time.
pub fn schedule(stage: &Stage, seed: u64) -> Vec<Slot> {
    let mut slots = Vec::new();
    for round in 0..stage.jobs.iter().map(|job| job.plan.repeat.get()).max().unwrap_or(0) {
        let mut first = 0;
        for load in stage.jobs.chunk_by(|a, b| a.setting == b.setting) {
            let order = turns(load.len(), round, mix(seed, first as u64));
            slots.extend(order.into_iter().map(|place| Slot { round, job: first + place }));
            first += load.len();
        }
    }
    slots.retain(|slot| slot.round < stage.jobs[slot.job].plan.repeat.get());
    slots
}

/// Every second round is the one before reversed, which cancels a steady drift. Each such pair begins one arm further
/// on, so that all arms hold every place equally often before the order is shuffled anew.
fn turns(arms: usize, round: u32, seed: u64) -> Vec<usize> {
    let pair = round as usize / 2;
    let (mut order, mut draws): (Vec<_>, _) = ((0..arms).collect(), Rng::new(mix(seed, (pair / arms) as u64)));
    (1..arms).rev().for_each(|last| order.swap(last, draws.below(last as u64 + 1) as usize));
    order.rotate_left(pair % arms);
    if round % 2 == 1 {
        order.reverse();
    }
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_arm_is_earlier_on_average_or_holds_a_place_more_often() {
        for (arms, seed) in (1..7).flat_map(|arms| (0..5).map(move |seed| (arms, seed))) {
            let rounds: Vec<_> = (0..2 * arms as u32).map(|round| turns(arms, round, seed)).collect();
            for arm in 0..arms {
                let places: Vec<_> =
                    rounds.iter().map(|order| order.iter().position(|it| *it == arm).unwrap()).collect();
                assert!(places.chunks(2).all(|pair| pair[0] + pair[1] == arms - 1));
                assert!((0..arms).all(|place| places.iter().filter(|it| **it == place).count() == 2));
            }
        }
        assert!((0..20).any(|seed| turns(2, 0, seed) != turns(2, 0, 0)));
    }
}
