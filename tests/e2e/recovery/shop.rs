//! The stack of the fault matrix, and what must be true of it after any recovery.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use super::world::World;
use crate::rig;
use crate::support::s3::sha256_base64;

const FUNCTIONS: [&str; 2] = ["orders", "refunds"];

const INVENTORY: &str = r#"
import json
iam, fn = boto3.client("iam"), boto3.client("lambda")
names = lambda items, key: print(*sorted(item[key] for item in items))
names(iam.list_roles()["Roles"], "RoleName")
names(iam.list_policies(Scope="Local")["Policies"], "PolicyName")
names(iam.list_attached_role_policies(RoleName="shop")["AttachedPolicies"], "PolicyName")
names(boto3.client("logs").describe_log_groups()["logGroups"], "logGroupName")
print(*(url.split("/")[-1] for url in boto3.client("sqs").list_queues()["QueueUrls"]))
names(fn.list_functions()["Functions"], "FunctionName")
names(fn.list_aliases(FunctionName="orders")["Aliases"], "Name")
names(json.loads(fn.get_policy(FunctionName="orders")["Policy"])["Statement"], "Sid")
"#;

/// A world with the AWS provider and a Python function of each name.
pub fn with_functions(resources: &str, functions: &[&str], more_config: &str) -> World {
    let world = World::new(&format!("{}{resources}", rig::PROVIDER));
    let mut config = more_config.to_owned();
    for name in functions {
        let code = format!("def handler(event, context):\n    return {name:?}\n");
        world.sandbox.write(&format!("{name}/main.py"), code);
        config += &format!(
            "[functions.{name}]\nsource = {name:?}\nruntime = \"python3.13\"\nhandler = \"main.handler\"\n"
        );
    }
    world.configure(&config);
    world
}

/// The stack, and the id of the plan that creates it. One plan serves every test.
pub fn planned() -> (World, String) {
    static PLAN: OnceLock<(String, BTreeMap<String, Vec<u8>>)> = OnceLock::new();
    let world = with_functions(include_str!("shop.tf"), &FUNCTIONS, "");
    let (id, objects) = PLAN.get_or_init(|| {
        let id = world.plan();
        let object = |key: String| (key.clone(), world.aws.get("artifacts", &key));
        (
            id,
            world
                .aws
                .keys("artifacts")
                .into_iter()
                .map(object)
                .collect(),
        )
    });
    for (key, bytes) in objects {
        world.aws.put("artifacts", key, bytes.clone());
    }
    (world, id.clone())
}

/// The `CodeSha256` of the one zip that is stored for a function.
pub fn stored_code(world: &World, function: &str) -> String {
    let keys = world.aws.keys("artifacts");
    let key = keys
        .iter()
        .find(|key| key.starts_with(&format!("{function}/")));
    sha256_base64(world.aws.get("artifacts", key.unwrap()))
}

pub fn assert_no_changes(world: &World) {
    assert!(!world.is_locked());
    let artifacts = "-var-file=../.lambdaseal/artifacts.tfvars.json";
    world
        .terraform(&["plan", "-no-color", "-detailed-exitcode", artifacts])
        .success();
}

/// Repairs and finishes a plan, then checks the cloud itself. Returns what `recover` said.
pub fn recover_and_check(world: &World, plan: &str) -> String {
    world.proxy.restore();
    world.proxy.skip_the_wait();
    let repair = world.run(&["recover", "--yes"]).success();
    assert!(!world.is_locked());
    world.apply(plan).success();
    assert_no_changes(world);
    let expected =
        "shop\nshop-logs\nshop-logs\n/aws/lambda/orders\norders\norders refunds\nlive\nevents";
    assert_eq!(world.aws.boto(INVENTORY), expected);
    for function in FUNCTIONS {
        assert_eq!(
            world.aws.live_code(function),
            Some(stored_code(world, function))
        );
    }
    repair.log()
}
