//! What is adopted, and what never is.

use super::proxy::Fate;
use super::shop;
use super::world::{STATE_WRITE, World, eventually};
use crate::rig;

#[test]
fn the_other_types_are_adopted_by_name_or_by_journalled_id() {
    let world = shop::with_functions(include_str!("other_types.tf"), &["worker"], "");
    let plan = world.plan();
    world.proxy.on(STATE_WRITE, Fate::Stall);
    let mut apply = world.start_apply(&plan);
    apply.until(|| world.proxy.has_struck());
    assert!(!apply.log().contains(": failed after"), "{}", apply.log());
    eventually(|| world.journal().matches("\"completed\"").count() == 9);
    apply.kill();

    world.proxy.restore();
    world.proxy.skip_the_wait();
    let repair = world.run(&["recover", "--yes"]).success();
    assert_eq!(
        repair.log().matches("Adopting ").count(),
        9,
        "{}",
        repair.log()
    );
    world.apply(&plan).success().never_says(": creating");
    shop::assert_no_changes(&world);
}

const MODULE: &str = r#"
resource "aws_cloudwatch_log_group" "app" {
  name = "app"
}
resource "aws_sns_topic" "generated" {
  name_prefix = "app-"
}
"#;

const ROOT: &str = r#"
provider "aws" {
  alias  = "west"
  region = "eu-west-1"
}
module "app" {
  source    = "./app"
  providers = { aws = aws.west }
}
"#;

#[test]
fn what_was_there_before_stops_the_apply_and_a_generated_name_stops_the_repair() {
    let world = World::new(&format!("{}{ROOT}", rig::PROVIDER));
    world
        .sandbox
        .write("infra/terragrunt.hcl", "")
        .write("infra/app/main.tf", MODULE);
    let west = |service: &str, call: &str| {
        world.aws.boto(&format!(
            "print(boto3.client({service:?}, region_name='eu-west-1').{call})"
        ))
    };
    let plan = world.plan();
    west("logs", "create_log_group(logGroupName='app')");
    let refusal = world
        .apply(&plan)
        .exits(3)
        .says("to = module.app.aws_cloudwatch_log_group.app");
    refusal.says("id = \"app@eu-west-1\"");
    world
        .run(&["recover", "--yes"])
        .success()
        .never_says("Adopting");
    assert_eq!(
        (
            world.aws.keys("state").len(),
            west("sns", "list_topics()['Topics']")
        ),
        (0, "[]".into())
    );
    let mut files = walkdir::WalkDir::new(world.sandbox.root())
        .into_iter()
        .flatten();
    assert!(files.all(|file| file.file_name() != "lambdaseal-probe.tf"));

    west("logs", "delete_log_group(logGroupName='app')");
    world.during_apply(|head| Fate::LoseReply.only_if(head.contains("/sns/aws4_request")));
    let mut apply = world.start_apply(&plan);
    apply.until(|| world.proxy.has_struck());
    apply.kill();
    world.proxy.restore();
    world.proxy.skip_the_wait();
    let topic = "module.app.aws_sns_topic.generated";
    world
        .run(&["recover", "--yes"])
        .exits(3)
        .says("could make a duplicate")
        .says(&format!("to = {topic}"));
    world.apply(&plan).exits(4);

    let arn = west("sns", "list_topics()['Topics'][0]['TopicArn']");
    world
        .run(&["recover", "--yes", "--import", &format!("{topic}={arn}")])
        .success();
    world.apply(&plan).success();
    assert_eq!(west("sns", "list_topics()['Topics'].__len__()"), "1");
}
