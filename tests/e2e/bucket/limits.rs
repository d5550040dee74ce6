//! The example's policies for many stacks, against IAM's quotas and the policy simulator.

use serde_json::{Value, json};

use crate::contracts::iam_allows;
use crate::rig;

const READ_BACK: &str = r#"
import json
iam, found = boto3.client("iam"), {}
for role in ["plan", "apply", "prune"]:
    name = {"RoleName": "lambdaseal-" + role}
    attached = iam.list_attached_role_policies(**name)["AttachedPolicies"]
    versions = [iam.get_policy_version(PolicyArn=one["PolicyArn"], VersionId="v1") for one in attached]
    found[role] = {
        "inline": iam.get_role_policy(PolicyName="lambdaseal", **name)["PolicyDocument"],
        "managed": [version["PolicyVersion"]["Document"] for version in versions],
    }
print(json.dumps(found))
"#;

fn states(count: usize) -> Value {
    let state = |number| {
        let key = format!("services/service-{number:03}/terraform.tfstate");
        json!({"bucket": "acme-terraform-state", "key": key, "dynamodb_table": "locks"})
    };
    (0..count).map(state).collect()
}

#[test]
fn the_policies_for_a_hundred_stacks_fit_iams_quotas_and_allow_only_their_states() {
    let moto = rig::moto();
    let mut sandbox = moto.sandbox();
    // The provider reads a bucket's tags from ACCOUNT.HOST, a name that only a proxy can serve.
    sandbox.set("HTTP_PROXY", moto.endpoint());
    sandbox
        .copy("examples/bucket", ".")
        .write("provider.tf", rig::PROVIDER);
    let with_stacks = |count| {
        let values =
            json!({"bucket": "artifacts", "repository": "acme/shop", "state": states(count)});
        sandbox.write("terraform.tfvars.json", values.to_string());
    };
    with_stacks(100);
    sandbox.tool("terraform", &["init"]);
    let apply = [
        "apply",
        "-auto-approve",
        "-target=aws_iam_role_policy.lambdaseal",
        "-target=aws_iam_role_policy_attachment.state",
    ];
    sandbox.tool("terraform", &apply);
    let roles: Value = serde_json::from_str(&moto.boto(READ_BACK)).unwrap();
    for role in roles.as_object().unwrap().values() {
        let managed = role["managed"].as_array().unwrap();
        assert!(role["inline"].to_string().len() <= 10_240);
        assert!(
            managed
                .iter()
                .all(|policy| policy.to_string().len() <= 6_144)
        );
        // Of the ten that a role may have, `init` uses one more.
        assert!(managed.len() < 10);
    }

    let last = "services/service-099/terraform.tfstate";
    let cases = [
        ("plan", "GetObject", last.to_owned(), true),
        ("plan", "PutObject", last.to_owned(), false),
        ("prune", "GetObject", format!("env:/blue/{last}"), true),
        ("apply", "PutObject", last.replace("099", "000"), true),
        ("apply", "DeleteObject", format!("{last}.tflock"), true),
        ("apply", "DeleteObject", last.to_owned(), false),
        ("apply", "GetObject", last.replace("099", "100"), false),
    ];
    let simulations = cases.clone().map(|(role, action, key, _)| {
        let managed = roles[role]["managed"].as_array().unwrap().iter();
        let policies = managed.chain([&roles[role]["inline"]]);
        let policies: Vec<Value> = policies
            .map(|policy| json!({"name": "policy", "policy": policy}))
            .collect();
        let resource = format!("arn:aws:s3:::acme-terraform-state/{key}");
        json!({"identityPolicies": policies, "request": {
            "principal": format!("arn:aws:iam::123456789012:role/lambdaseal-{role}"),
            "action": format!("s3:{action}"),
            "resource": {"accountId": "123456789012", "resource": resource},
            "contextVariables": {},
        }})
    });
    assert_eq!(iam_allows(&simulations), cases.map(|(.., allowed)| allowed));

    with_stacks(400);
    let mut plan = sandbox.program("terraform");
    plan.args(["plan", "-no-color", "-refresh=false", apply[3]]);
    crate::support::sandbox::Run::of(&mut plan)
        .exits(1)
        .says("The states need more policies");
}
