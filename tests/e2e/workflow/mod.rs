//! The order verification example as its users meet it: through its workflows, and as a release.

mod act;
mod deploy;
mod own_steps;
mod release;

use crate::rig;
use crate::support::sandbox::{Run, binary, project_root};

const EXAMPLE: &str = "examples/order-verification";
const FUNCTION: &str = "order-verification";
const ARTIFACTS: &str = "artifacts";
const STATE: &str = "state";

fn aws_with_buckets() -> rig::Aws {
    let aws = rig::moto();
    aws.create_bucket(ARTIFACTS);
    aws.create_bucket(STATE);
    aws
}

#[test]
fn a_plan_saved_in_one_checkout_applies_in_another_that_has_no_code() {
    let aws = aws_with_buckets();
    let (planner, applier) = (aws.sandbox(), aws.sandbox());
    for checkout in [&planner, &applier] {
        checkout.copy(EXAMPLE, ".");
        let backend = format!("-backend-config=bucket={STATE}");
        checkout.tool("terraform", &["init", &backend]);
    }
    std::fs::remove_dir_all(applier.path("lambda_code")).unwrap();

    let packaged = planner.run(&["package", "--bucket", ARTIFACTS, "--json"]);
    let artifact = &packaged.success().json()["artifacts"]["order_verification"];
    let tfvars = "-var-file=.lambdaseal/artifacts.tfvars.json";
    planner.tool("terraform", &["plan", tfvars, "-out=tfplan"]);
    std::fs::copy(planner.path("tfplan"), applier.path("tfplan")).unwrap();
    drop(planner);

    applier.tool("terraform", &["apply", "tfplan"]);
    let live = aws.live_code(FUNCTION).unwrap();
    assert_eq!(artifact["source_code_hash"], live);
}

#[test]
fn the_action_installs_its_pinned_uv_when_the_runner_has_none() {
    let mut sandbox = rig::sandbox();
    // A PATH with what the action needs, and no uv.
    let bin = sandbox.outside("bin");
    std::fs::create_dir(&bin).unwrap();
    for name in ["bash", "dirname", "ln", "python3"] {
        let real = which::which_in(name, Some(&sandbox.env["PATH"]), "/").unwrap();
        std::os::unix::fs::symlink(real, bin.join(name)).unwrap();
    }
    sandbox.set("PATH", bin.display());
    sandbox.copy(EXAMPLE, ".");
    sandbox.write("lambda_code/requirements.txt", "six==1.16.0\n");
    sandbox.run(&["package"]).exits(1).says("uv");

    sandbox.in_actions();
    sandbox.set("LAMBDASEAL_BINARY", binary().display());
    sandbox.set("RUNNER_TEMP", sandbox.outside("temp").display());
    sandbox.set_all([("RUNNER_OS", "Linux"), ("LAMBDASEAL_JSON", "true")]);
    for input in ["COMMAND", "DIRECTORY", "TOKEN", "DEFAULT_TOKEN"] {
        sandbox.set(format!("ACTION_{input}"), "");
    }
    let packaged = Run::of(&mut sandbox.program(project_root().join("action/run"))).success();
    let zip = &packaged.json()["artifacts"]["order_verification"]["path"];
    let zip = std::fs::File::open(sandbox.path(zip.as_str().unwrap())).unwrap();
    assert!(zip::ZipArchive::new(zip).unwrap().by_name("six.py").is_ok());
}
