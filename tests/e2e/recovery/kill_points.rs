//! Applies that are killed at seeded random points. `kill-points` runs this.

use std::sync::Mutex;

use super::proxy::Fate;
use super::shop;
use super::world::{JOURNAL_WRITE, LOCK_WRITE, PERSIST_INTERVAL, UNLOCK, side_by_side};

/// More than a whole apply makes. A point past its end falls on the request that unlocks.
const REQUESTS: usize = 70;
const POINTS_AT_ONCE: usize = 6;

/// A kill at one of Terraform's requests, counted from the one that takes the lock.
#[derive(Debug)]
struct KillPoint {
    request: usize,
    fate: Fate,
}

#[test]
#[ignore = "each point costs a CPU-minute; run tests/e2e/recovery/kill-points"]
fn a_kill_at_a_random_point_is_repaired() {
    let setting = |name| std::env::var(name).map_or(1, |text| text.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(setting("KILL_SEED"));
    let point = |_| KillPoint {
        request: random.usize(..REQUESTS),
        fate: [Fate::Stall, Fate::LoseReply][random.usize(..2)],
    };
    let points: Vec<_> = (0..setting("KILL_POINTS")).map(point).collect();
    let (queue, failed) = (Mutex::new(points.iter()), Mutex::new(Vec::new()));
    let next = || queue.lock().unwrap().next();
    let workers: Vec<_> = (0..POINTS_AT_ONCE).collect();
    side_by_side(&workers, |_| {
        while let Some(point) = next() {
            if std::panic::catch_unwind(|| kill_at(point)).is_err() {
                failed.lock().unwrap().push(point);
            }
        }
    });
    let failed = failed.into_inner().unwrap();
    assert!(failed.is_empty(), "not recovered: {failed:?}");
}

fn kill_at(point: &KillPoint) {
    let (mut world, plan) = shop::planned();
    world.sandbox.env.remove(PERSIST_INTERVAL);
    let (wanted, fate, mut count) = (point.request, point.fate, 0);
    world.during_apply(move |head| {
        if head.starts_with(JOURNAL_WRITE) || (count == 0 && !head.starts_with(LOCK_WRITE)) {
            return Fate::Pass;
        }
        count += 1;
        fate.only_if(count > wanted || head.starts_with(UNLOCK))
    });
    let mut apply = world.start_apply(&plan);
    apply.until(|| world.proxy.has_struck());
    let created = apply.kill().log().matches(": created in").count();
    let repair = shop::recover_and_check(&world, &plan);
    let (adopted, unlocked) = (
        repair.matches("Adopting ").count(),
        repair.contains("Removed lock"),
    );
    println!("recovered from {point:?}: created {created}, adopted {adopted}, unlocked {unlocked}");
}
