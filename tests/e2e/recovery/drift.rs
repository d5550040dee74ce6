//! Drift: found, filed once, put back only by plan id, and closed.

use serde_json::json;

use super::proxy::Fate;
use super::shop;
use super::world::{SLOW, World};
use crate::rig;
use crate::support::github::FakeGitHub;

const FUNCTIONS: &str = r#"
variable "lambda_artifacts" {
  type = any
}
resource "aws_lambda_function" "all" {
  for_each      = var.lambda_artifacts
  function_name = each.key
  role          = "arn:aws:iam::123456789012:role/app"
  runtime       = each.value.runtime
  handler       = each.value.handler
  s3_bucket     = each.value.bucket
  s3_key        = each.value.key
}
output "code" {
  value = { for name, function in aws_lambda_function.all : name => function.code_sha256 }
}
"#;

const PLACEHOLDER: &str = "[functions.legacy]\nplaceholder = true\nruntime = \"python3.13\"\nhandler = \"main.handler\"\n";

fn hot_fix(world: &World, function: &str) {
    world.aws.boto(&format!(
        "import io, zipfile\ncode = io.BytesIO()\n\
         with zipfile.ZipFile(code, 'w') as z: z.writestr('main.py', 'hot fix')\n\
         boto3.client('lambda').update_function_code(FunctionName={function:?}, ZipFile=code.getvalue())"
    ));
}

fn on_schedule(world: &mut World) -> FakeGitHub {
    let github = rig::block_on(FakeGitHub::start());
    let sha = world.sandbox.commit();
    github.on_schedule(&mut world.sandbox, &sha);
    github
}

/// The id in the command that the open issue offers.
fn offered(github: &FakeGitHub) -> String {
    let issue = github
        .issues()
        .into_iter()
        .find(|issue| issue.open)
        .unwrap();
    issue.body.split_once("apply --plan-id ").unwrap().1[..64].to_owned()
}

#[test]
fn console_changes_are_filed_once_and_put_back_by_plan_id() {
    let mut world = shop::with_functions(FUNCTIONS, &["orders"], PLACEHOLDER);
    let trust = r#"{"Version":"2012-10-17","Statement":[]}"#;
    world.aws.boto(&format!(
        "boto3.client('iam').create_role(RoleName='app', AssumeRolePolicyDocument={trust:?})"
    ));
    let github = on_schedule(&mut world);
    world.apply(&world.plan()).success();
    let drift = |code| {
        world
            .run(&["drift", "--recover", "--json"])
            .exits(code)
            .json()["stacks"]["prod"]
            .take()
    };
    let open_issues = || {
        github
            .issues()
            .iter()
            .map(|issue| issue.open)
            .collect::<Vec<_>>()
    };

    hot_fix(&world, "legacy");
    hot_fix(&world, "orders");
    let (theirs, ours) = (
        world.aws.live_code("legacy"),
        Some(shop::stored_code(&world, "orders")),
    );
    let found = drift(4);
    assert_eq!(
        found["changed_code"].as_array().unwrap().len(),
        1,
        "{found}"
    );
    assert_eq!(
        (&found["changed_outside"], &found["never_applied"]),
        (&json!([]), &json!([]))
    );
    let writes = github.writes().len();
    assert_eq!((drift(4), github.writes().len()), (found, writes));
    assert_ne!(world.aws.live_code("orders"), ours);
    world.apply(&offered(&github)).success();
    assert_eq!(
        (world.aws.live_code("orders"), world.aws.live_code("legacy")),
        (ours, theirs)
    );

    assert_eq!(
        (&drift(0)["clean"], open_issues()),
        (&json!(true), vec![false])
    );

    let memory = |call: &str| {
        world.aws.boto(&format!(
            "print(boto3.client('lambda').{call}['MemorySize'])"
        ))
    };
    memory("update_function_configuration(FunctionName='orders', MemorySize=512)");
    let found = drift(4);
    assert_eq!(
        found["changed_outside"],
        json!(["aws_lambda_function.all[\"orders\"]"])
    );
    assert_eq!(
        (&found["changed_code"], open_issues()),
        (&json!([]), vec![false, true])
    );
    assert!(github.issues()[1].body.contains("memory_size"));
    world.apply(&offered(&github)).success();
    assert_eq!(
        memory("get_function_configuration(FunctionName='orders')"),
        "128"
    );
    assert_eq!(
        (&drift(0)["clean"], open_issues()),
        (&json!(true), vec![false, false])
    );

    let keys = world.aws.keys("artifacts");
    let key = keys.iter().find(|key| key.starts_with("orders/")).unwrap();
    rig::block_on(
        world
            .aws
            .s3()
            .delete_object()
            .bucket("artifacts")
            .key(key)
            .send(),
    )
    .unwrap();
    world.sandbox.write(
        "orders/main.py",
        "def handler(event, context):\n    return 2\n",
    );
    let found = drift(4);
    assert_eq!(
        found["missing_keys"],
        json!([format!("s3://artifacts/{key}")])
    );
    assert_eq!(
        found["never_applied"],
        json!(["aws_lambda_function.all[\"orders\"]"])
    );
}

#[test]
fn a_schedule_finishes_a_dead_apply_and_reports_errors_apart() {
    let mut world = World::new(SLOW).with_short_lease();
    world.proxy.skip_the_wait();
    let github = on_schedule(&mut world);
    let plan = world.plan();
    world.start_slow_apply(&plan).kill();
    world.let_slow_finish();
    github.complete_runs();
    world.run(&["drift"]).exits(4).says("Unfinished apply");
    assert_eq!(github.issues()[0].title, "prod has an unfinished apply");
    assert!(world.is_locked());

    world
        .run(&["drift", "--recover"])
        .success()
        .says("Recovered and finished");
    assert_eq!(world.state()["resources"].as_array().unwrap().len(), 2);
    assert!(!github.issues()[0].open && !world.is_locked());

    world
        .proxy
        .rule(|head| Fate::Deny.only_if(head.contains(".tflock")));
    world
        .sandbox
        .write("infra/more.tf", "resource \"terraform_data\" \"more\" {}");
    world
        .run(&["drift", "--recover"])
        .exits(4)
        .says("Merged but never applied");
    let writes = github.writes().len();
    github.rerun(&mut world.sandbox);
    world.run(&["drift"]).exits(4);
    assert_eq!(github.writes().len(), writes);
    assert!(!world.proxy.has_struck());

    world.sandbox.write("infra/more.tf", "resource {");
    world.run(&["drift"]).exits(1).says("could not be checked");
    assert_eq!(github.issues().len(), 2);
    assert!(github.issues()[1].body.contains("### Error"));
}
