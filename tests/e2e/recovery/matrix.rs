//! Each way that an apply can die, followed by `recover --yes` and the same plan again.

use super::proxy::Fate;
use super::shop;
use super::world::{LOCK_WRITE, STATE_WRITE, World, eventually, side_by_side};

const CREATE_FUNCTION: &str = "POST /2015-03-31/functions ";

#[derive(Debug)]
enum Fault {
    KilledBeforeTheFirstResource,
    KilledInACreate,
    KilledBeforeStateIsWritten,
    Cancelled,
    NetworkCut,
    StateWritesDenied,
}

/// Breaks an apply, and returns something that `recover` must then say.
fn inject(fault: &Fault, world: &World, plan: &str) -> &'static str {
    let struck = |start: &'static str, fate: Fate| {
        world.during_apply(move |head| fate.only_if(head.starts_with(start)));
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
            struck(STATE_WRITE, Fate::Stall).kill();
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
        let (world, plan) = shop::planned();
        let expected = inject(fault, &world, &plan);
        let said = shop::recover_and_check(&world, &plan);
        assert!(said.contains(expected), "no {expected:?} in\n{said}");
    });
}
