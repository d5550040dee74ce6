//! State that Terraform could not save.

use std::os::unix::fs::PermissionsExt as _;

use serde_json::json;

use super::proxy::Fate;
use super::world::{STATE_WRITE, World};

const SECRET: &str = "correct-horse-battery";

fn stack(version: u32) -> String {
    format!(
        "variable \"password\" {{\n  sensitive = true\n}}\n\
         resource \"terraform_data\" \"v{version}\" {{\n  input = var.password\n}}\n"
    )
}

#[test]
fn state_that_cannot_be_uploaded_stays_private_and_only_newer_state_is_pushed() {
    let mut world = World::new(&stack(1));
    world.sandbox.set("TF_VAR_password", SECRET);
    world.apply(&world.plan()).success();
    let first = world.state();

    world.sandbox.write("infra/main.tf", stack(2));
    let plan = world.plan();
    world.sandbox.set("LAMBDASEAL_LEASE_SECONDS", "10");
    world.proxy.rule(|head| {
        Fate::Deny.only_if(head.starts_with(STATE_WRITE) || head.contains("errored.tfstate"))
    });
    let apply = world.apply(&plan).exits(1);
    apply
        .says("could NOT be saved or rescued")
        .never_says(SECRET);
    let errored = world.sandbox.path("infra/errored.tfstate");
    assert_eq!(
        errored.metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );

    world.proxy.restore();
    world
        .run(&["recover"])
        .exits(4)
        .says("the rescued state has it")
        .never_says(SECRET);
    world
        .run(&["recover", "--yes"])
        .success()
        .says("Pushed the rescued state");
    assert!(!errored.exists());
    assert_eq!(world.state()["resources"][0]["name"], "v2");
    world.apply(&plan).success();
    assert!(!world.journal().contains(SECRET));

    let current = world.state();
    let mut foreign = first.clone();
    (foreign["lineage"], foreign["serial"]) = (json!("another"), json!(999));
    world
        .sandbox
        .write("infra/errored.tfstate", foreign.to_string());
    world.sandbox.write("infra/main.tf", stack(3));
    world
        .apply(&world.plan())
        .exits(4)
        .says("state that was never saved");
    world
        .run(&["recover", "--yes"])
        .exits(3)
        .says("another lineage");
    world
        .run(&["recover", "--yes", "--discard-rescued-state"])
        .success();
    world
        .sandbox
        .write("infra/errored.tfstate", first.to_string());
    world
        .run(&["recover", "--yes"])
        .success()
        .says("is not pushed");
    assert_eq!(world.state(), current);
}
