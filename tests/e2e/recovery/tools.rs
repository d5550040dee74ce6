//! Cancellation and recovery with each tool, and each kind of lock.

use nix::sys::signal::Signal;

use super::world::{SLOW, World, eventually, side_by_side};
use crate::rig;

#[derive(Debug)]
enum Setup {
    Terragrunt,
    DynamoDb,
    TofuInAWorkspaceWithBothLocks,
    LocalStateAndStore,
}

const LOCK_TABLE: &str = r#"
boto3.client("dynamodb").create_table(TableName="locks", BillingMode="PAY_PER_REQUEST",
    KeySchema=[{"AttributeName": "LockID", "KeyType": "HASH"}],
    AttributeDefinitions=[{"AttributeName": "LockID", "AttributeType": "S"}])
"#;

fn world(setup: &Setup) -> World {
    let mut world = World::new(SLOW);
    world.proxy.skip_the_wait();
    let with_table = |world: &World, lock_file: &str| {
        world.aws.boto(LOCK_TABLE);
        let settings = format!("dynamodb_table = \"locks\"\n{lock_file}");
        let backend = rig::backend("state", "prod").replace("use_lockfile   = true", &settings);
        world.sandbox.write("infra/backend.tf", backend);
    };
    match setup {
        Setup::Terragrunt => drop(world.sandbox.write("infra/terragrunt.hcl", "")),
        Setup::DynamoDb => with_table(&world, ""),
        Setup::TofuInAWorkspaceWithBothLocks => {
            with_table(&world, "use_lockfile = true");
            world
                .sandbox
                .set("LAMBDASEAL_TOOL", "tofu")
                .set("LAMBDASEAL_WORKSPACE", "blue");
        }
        Setup::LocalStateAndStore => {
            world = world.with_short_lease();
            world.sandbox.write("infra/backend.tf", "");
            world
                .sandbox
                .write("lambdaseal.toml", "[stacks.prod]\ndir = \"infra\"\n");
        }
    }
    world
}

#[test]
fn a_kill_and_then_a_cancel_are_each_recovered() {
    let setups = [
        Setup::Terragrunt,
        Setup::DynamoDb,
        Setup::TofuInAWorkspaceWithBothLocks,
        Setup::LocalStateAndStore,
    ];
    side_by_side(&setups, |setup| {
        let world = world(setup);
        let plan = world.plan();
        world.start_slow_apply(&plan).kill();
        eventually(|| !world.slow_is_running());
        world.apply(&plan).exits(4);
        let repair = world.run(&["recover", "--yes"]).success();
        let has_lasting_lock = !matches!(setup, Setup::LocalStateAndStore);
        assert_eq!(
            repair.log().contains("Removed lock"),
            has_lasting_lock,
            "{}",
            repair.log()
        );

        std::fs::remove_file(world.sandbox.outside("pids")).unwrap();
        let apply = world.start_slow_apply(&plan);
        apply.signal(Signal::SIGINT);
        apply.signal(Signal::SIGTERM);
        apply.end().exits(1).says("It was interrupted");
        let diagnosis = world
            .run(&["recover"])
            .exits(4)
            .says("The state is not locked");
        diagnosis.says("  tainted: the next apply destroys it");

        let mistyped = ["recover", "--yes", "--untaint", "terraform_data.slwo"];
        world.run(&mistyped).exits(2).says("is not in state");
        let keep = ["recover", "--yes", "--untaint", "terraform_data.slow"];
        world
            .run(&keep)
            .success()
            .says("Backed up the state")
            .says("  done")
            .never_says("  tainted");
        world.run(&keep).success();
        world
            .apply(&plan)
            .success()
            .never_says("terraform_data.slow: creating");
    });
}
