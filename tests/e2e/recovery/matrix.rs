//! Each way that an apply can die, followed by `recover --yes` and the same plan again.

use super::proxy::Fate;
use super::shop;
use super::world::{JOURNAL_WRITE, LOCK_WRITE, STATE_WRITE, World, eventually, side_by_side};

const CREATE_FUNCTION: &str = "POST /2015-03-31/functions ";
const UNLOCK: &str = "DELETE /state/prod.tflock";

#[derive(Debug)]
enum Fault {
    KilledBeforeTheFirstResource,
    KilledInACreate,
    KilledBeforeStateIsWritten,
    Cancelled,
    NetworkCut,
    StateWritesDenied,
}

/// Like [`super::proxy::Proxy::rule`], from the moment that the apply has written its intent.
fn during_apply(world: &World, mut rule: impl FnMut(&str) -> Fate + Send + 'static) {
    let mut begun = false;
    world.proxy.rule(move |head| {
        begun |= head.starts_with(JOURNAL_WRITE);
        if begun { rule(head) } else { Fate::Pass }
    });
}

/// Breaks an apply, and returns something that `recover` must then say.
fn inject(fault: &Fault, world: &World, plan: &str) -> &'static str {
    let struck = |start: &'static str, fate| {
        during_apply(world, move |head| {
            if head.starts_with(start) {
                fate
            } else {
                Fate::Pass
            }
        });
        let mut apply = world.start_apply(plan);
        apply.until(|| world.proxy.has_struck());
        apply
    };
    match fault {
        Fault::KilledBeforeTheFirstResource => {
            struck(LOCK_WRITE, Fate::LoseReply).kill();
            "Removed lock"
        }
        Fault::KilledInACreate => {
            struck(CREATE_FUNCTION, Fate::LoseReply).kill();
            world.proxy.restore();
            let diagnosis = world.run(&["recover"]).exits(4);
            diagnosis
                .says("in the cloud but not in state: id shop")
                .says("not started");
            assert!(world.is_locked());
            "Adopting aws_lambda_function.shop["
        }
        Fault::KilledBeforeStateIsWritten => {
            let apply = struck(STATE_WRITE, Fate::Stall);
            apply.kill();
            "Adopting aws_lambda_permission.events"
        }
        Fault::Cancelled => {
            struck(CREATE_FUNCTION, Fate::LoseReply)
                .cancel()
                .exits(1)
                .says("It was interrupted");
            assert!(!world.is_locked());
            assert!(world.state().to_string().contains("aws_iam_role"));
            "Adopting aws_lambda_function.shop["
        }
        Fault::NetworkCut => {
            let mut cut = false;
            world.proxy.rule(move |head| match cut {
                true => Fate::Drop,
                false => {
                    cut = head.starts_with(CREATE_FUNCTION);
                    Fate::Pass
                }
            });
            let mut apply = world.start_apply(plan);
            eventually(|| apply.has_ended() || apply.log().contains("Killing Terraform"));
            world.proxy.restore();
            apply.end().exits(1).says("lost its lease");
            "Removed lock"
        }
        Fault::StateWritesDenied => {
            let ended = struck(STATE_WRITE, Fate::Deny).end().exits(1);
            ended
                .says("It was rescued to s3://artifacts/_runs/prod/")
                .never_says("\"lineage\"");
            assert!(!world.sandbox.path("infra/errored.tfstate").exists());
            world.apply(plan).exits(4);
            "Pushed the rescued state"
        }
    }
}

#[test]
fn every_fault_is_repaired_and_the_reviewed_plan_finishes() {
    let faults = [
        Fault::KilledBeforeTheFirstResource,
        Fault::KilledInACreate,
        Fault::KilledBeforeStateIsWritten,
        Fault::Cancelled,
        Fault::NetworkCut,
        Fault::StateWritesDenied,
    ];
    side_by_side(&faults, |fault| {
        let world = shop::world();
        let plan = world.plan();
        let expected = inject(fault, &world, &plan);
        let said = shop::recover_and_check(&world, &plan);
        assert!(said.contains(expected), "no {expected:?} in\n{said}");
    });
}

/// A kill at one of Terraform's requests, counted from the one that takes the lock.
#[derive(Debug)]
struct KillPoint {
    request: usize,
    fate: Fate,
}

/// About as many as a whole apply makes. A later point falls on the request that unlocks.
const REQUESTS: usize = 70;
const POINTS_AT_ONCE: usize = 5;

/// `tests/e2e/recovery/kill-points` runs this with many more points.
#[test]
fn a_kill_at_a_random_point_is_repaired() {
    let setting = |name| std::env::var(name).map_or(1, |text| text.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(setting("KILL_SEED"));
    let point = |_| KillPoint {
        request: random.usize(..REQUESTS),
        fate: if random.bool() {
            Fate::Stall
        } else {
            Fate::LoseReply
        },
    };
    let points: Vec<_> = (0..setting("KILL_POINTS")).map(point).collect();
    let queue = std::sync::Mutex::new(points.iter());
    let workers: Vec<_> = (0..POINTS_AT_ONCE).collect();
    side_by_side(&workers, |_| {
        while let Some(point) = { queue.lock().unwrap().next() } {
            kill_at(point);
        }
    });
}

fn kill_at(point: &KillPoint) {
    let world = shop::world();
    let plan = world.plan();
    let (wanted, fate, mut count) = (point.request, point.fate, 0);
    during_apply(&world, move |head| {
        if head.starts_with(JOURNAL_WRITE) || (count == 0 && !head.starts_with(LOCK_WRITE)) {
            return Fate::Pass;
        }
        count += 1;
        if count > wanted || head.starts_with(UNLOCK) {
            fate
        } else {
            Fate::Pass
        }
    });
    let mut apply = world.start_apply(&plan);
    apply.until(|| world.proxy.has_struck());
    let created = apply.kill().log().matches(": created in").count();
    let adopted = shop::recover_and_check(&world, &plan)
        .matches("Adopting ")
        .count();
    println!("recovered from {point:?}: {created} of 9 had been created, {adopted} were adopted");
}
