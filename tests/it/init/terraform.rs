//! Functions that Terraform declares, and the roots that hold them.

use serde_json::json;

use super::{BACKEND, NODE, PYTHON, config, packaged, repository};
use crate::support::sandbox::Sandbox;

fn shop() -> Sandbox {
    let sandbox = repository(&[("infra/prod/backend.tf", BACKEND)]);
    sandbox.copy("tests/fixtures/init/shop", ".");
    sandbox
}

fn function(label: &str, settings: &str) -> String {
    format!(
        "resource \"aws_lambda_function\" \"{label}\" {{\n  runtime = \"python3.13\"\n  \
         handler = \"app.handler\"\n{settings}\n}}\n"
    )
}

#[test]
fn an_existing_repository_gets_a_config_that_packages_and_the_lines_to_change() {
    let sandbox = shop();
    let run = sandbox.run(&["init"]).success();
    insta::assert_snapshot!("report", run.stdout);
    insta::assert_snapshot!("config", sandbox.read("lambdaseal.toml"));
    assert_eq!(
        packaged(&sandbox),
        ["mailer", "orders", "refunds", "shared", "thumbnails"]
    );
}

#[test]
fn terraform_reads_the_same_however_it_was_saved() {
    let dry_run = |sandbox: &Sandbox| sandbox.run(&["init", "--dry-run"]).success().log();
    let sandbox = shop();
    let expected = dry_run(&sandbox);
    let text = format!(
        "\u{feff}{}",
        sandbox.read("infra/prod/main.tf").replace('\n', "\r\n")
    );
    let utf16 = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [text.into_bytes(), utf16] {
        assert_eq!(
            dry_run(sandbox.write("infra/prod/main.tf", saved)),
            expected
        );
    }
}

#[test]
fn for_each_gives_a_function_for_each_key() {
    let main = r#"
        variable "runtime" { default = "python3.9" }
        locals {
          all = { a = { dir = "one" }, b = { dir = "two", arch = "arm64" } }
        }
        data "archive_file" "code" {
          for_each   = local.all
          source_dir = "${path.module}/src/${each.value.dir}"
        }
        resource "aws_lambda_function" "this" {
          for_each      = local.all
          runtime       = var.runtime
          handler       = "app.handler"
          architectures = [lookup(each.value, "arch", "x86_64")]
          filename      = data.archive_file.code[each.key].output_path
        }"#;
    let sandbox = repository(&[
        ("main.tf", main),
        ("terraform.tfvars", "runtime = \"python3.12\""),
        ("src/one/app.py", PYTHON),
        ("src/two/app.py", PYTHON),
    ]);
    sandbox
        .run(&["init"])
        .success()
        .says("var.lambda_artifacts[each.key].key");
    let expected = json!({
        "a": {"source": "src/one", "runtime": "python3.12", "handler": "app.handler"},
        "b": {"source": "src/two", "runtime": "python3.12", "handler": "app.handler", "architecture": "arm64"},
    });
    assert_eq!(config(&sandbox)["functions"], expected);
}

#[test]
fn for_each_may_be_a_for_expression() {
    let main = r#"
        locals {
          all = [{ name = "a", on = true }, { name = "b", on = false }]
          on  = { for one in local.all : one.name => "src/${one.name}" if one.on }
        }
        module "function" {
          source      = "terraform-aws-modules/lambda/aws"
          for_each    = toset([for name, folder in local.on : name])
          runtime     = "python3.12"
          handler     = "app.handler"
          source_path = local.on[each.key]
        }"#;
    let sandbox = repository(&[("main.tf", main), ("src/a/app.py", PYTHON)]);
    sandbox.run(&["init"]).success().never_says("No Terraform");
    let expected =
        json!({"a": {"source": "src/a", "runtime": "python3.12", "handler": "app.handler"}});
    assert_eq!(config(&sandbox)["functions"], expected);
}

#[test]
fn the_registry_module_is_switched_to_an_existing_package() {
    let main = r#"
        module "api" {
          source      = "terraform-aws-modules/lambda/aws"
          runtime     = "nodejs22.x"
          handler     = "index.handler"
          source_path = ["api", { path = "lib", prefix_in_zip = "lib" }]
          store_on_s3 = true
        }
        module "scripted" {
          source      = "terraform-aws-modules/lambda/aws"
          source_path = [{ path = "lib", commands = ["make", ":zip"] }, "api"]
        }
        module "alias" {
          source = "terraform-aws-modules/lambda/aws//modules/alias"
        }"#;
    let sandbox = repository(&[
        ("main.tf", main),
        ("api/index.mjs", NODE),
        ("lib/a.mjs", ""),
    ]);
    let result = sandbox
        .run(&["init", "--json"])
        .success()
        .says("`scripted` cannot be packaged yet")
        .json();
    let edits = result["wiring"]["edits"].as_array().unwrap();
    assert_eq!(edits.len(), 2);
    assert_eq!(
        edits[0]["remove"],
        json!(["source_path", "store_on_s3", "runtime", "handler"])
    );
    assert_eq!(edits[0]["add"][0], json!(["create_package", "false"]));
    assert_eq!(edits[0]["add"][1][0], "s3_existing_package");
    assert_eq!(
        config(&sandbox)["functions"]["api"]["include"],
        json!([{"from": "lib", "to": "lib/"}])
    );
    assert_eq!(packaged(&sandbox), ["api"]);
}

#[test]
fn code_that_cannot_be_traced_is_neither_guessed_nor_given_a_placeholder() {
    let main = function("billing", "s3_key = var.key") + &function("audit_log", "s3_key = var.key");
    let sandbox = repository(&[("infra/main.tf", &main), ("src/audit-log/app.py", PYTHON)]);
    sandbox
        .run(&["init"])
        .success()
        .says("`billing` cannot be packaged yet");
    assert!(
        sandbox
            .read("lambdaseal.toml")
            .contains("\n# [functions.billing]\n")
    );
    assert_eq!(
        config(&sandbox)["functions"]["audit_log"]["source"],
        "src/audit-log"
    );
    assert_eq!(packaged(&sandbox), ["audit_log"]);
}

#[test]
fn only_the_blocks_that_package_code_are_named() {
    let main = r#"
        resource "terraform_data" "install" {
          provisioner "local-exec" { command = "pip install -t out -r ../api/requirements.txt" }
        }
        resource "null_resource" "migrate" {
          provisioner "local-exec" { command = "./migrate.sh" }
        }
        resource "aws_s3_object" "settings" { key = "settings.json" }
        data "archive_file" "zip" {
          source_dir = "out"
          depends_on = [terraform_data.install]
        }
        locals { zip = data.archive_file.zip.output_path }
        "#;
    let settings = "filename = local.zip\n\
        depends_on = [null_resource.migrate, aws_s3_object.settings, terraform_data.install]\n\
        lifecycle { ignore_changes = [source_code_hash] }";
    let sandbox = repository(&[
        (
            "infra/main.tf",
            &format!("{main}{}", function("backend", settings)),
        ),
        (".gitignore", "out/"),
        ("infra/out/app.py", PYTHON),
        ("api/app.py", PYTHON),
        ("api/requirements.txt", ""),
    ]);
    let run = sandbox.run(&["init"]).success();
    let run = run
        .says("replaces data.archive_file.zip")
        .says("replaces terraform_data.install");
    let run = run
        .says("Take `terraform_data.install` out of `depends_on`")
        .says("`ignore_changes`");
    run.never_says("null_resource.migrate")
        .never_says("aws_s3_object.settings");
    assert_eq!(config(&sandbox)["functions"]["backend"]["source"], "api");
}

#[test]
fn a_script_beside_an_archive_is_pointed_out() {
    let main = r#"
        resource "null_resource" "assets" {
          provisioner "local-exec" { command = "make build" }
        }
        data "archive_file" "zip" {
          source_dir = "api"
          depends_on = [null_resource.assets]
        }
        "#;
    let main = main.to_owned() + &function("api", "filename = data.archive_file.zip.output_path");
    let sandbox = repository(&[("main.tf", &main), ("api/app.py", PYTHON)]);
    sandbox
        .run(&["init"])
        .success()
        .says("runs `make build` in a way that no builder repeats: set `command`");
}

#[test]
fn stacks_share_a_function_only_when_it_is_the_same() {
    let call = |runtime: &str| {
        format!(
            "{BACKEND}module \"app\" {{\n source = \"../../shared\"\n runtime = \"{runtime}\"\n}}"
        )
    };
    let module = "resource \"aws_lambda_function\" \"api\" {\n runtime = var.runtime\n filename = \"${path.module}/api.zip\"\n}";
    let sandbox = repository(&[
        ("envs/test/main.tf", &call("java21")),
        ("envs/prod/main.tf", &call("java21")),
        ("shared/main.tf", module),
        ("shared/api.zip", ""),
    ]);
    let found = |sandbox: &Sandbox| {
        sandbox
            .run(&["init", "--dry-run", "--json"])
            .success()
            .json()
    };
    assert_eq!(found(&sandbox)["stacks"], json!(["test", "prod"]));
    assert_eq!(found(&sandbox)["functions"], json!(["api"]));

    sandbox.write("envs/test/main.tf", call("java25"));
    assert_eq!(found(&sandbox)["functions"], json!(["api", "api-2"]));
    let advice = &found(&sandbox)["wiring"]["edits"][0]["advice"];
    assert_eq!(advice, &json!(["For NAME, pass in one of `api`, `api-2`."]));
}

#[test]
fn images_keep_their_tag() {
    let image = "111122223333.dkr.ecr.eu-west-1.amazonaws.com/renderer:v12";
    let main =
        format!("resource \"aws_lambda_function\" \"renderer\" {{\n image_uri = \"{image}\"\n}}");
    let sandbox = repository(&[("main.tf", &main)]);
    sandbox
        .run(&["init"])
        .success()
        .says("image_uri = var.lambda_artifacts[\"renderer\"].image_uri");
    assert_eq!(
        config(&sandbox)["functions"],
        json!({"renderer": {"image": image}})
    );
}

#[test]
fn roots_are_told_from_modules_and_their_gaps_are_named() {
    let sandbox = repository(&[
        ("infra/local/main.tf", "provider \"aws\" {}"),
        (
            "infra/partial/main.tf",
            "terraform {\n backend \"s3\" {}\n}",
        ),
        ("infra/partial/vars/prod.tfvars", ""),
        ("infra/open/main.tofu", BACKEND),
        ("infra/modules/unused/main.tf", ""),
        ("examples/demo/main.tf", ""),
        ("infra/local/.terraform/modules/x/main.tf", BACKEND),
    ]);
    let run = sandbox.run(&["init"]).success();
    run.says("`infra/local` has no remote backend")
        .says("`infra/partial` is partial");
    let expected = json!({
        "local": {"dir": "infra/local"},
        "open": {"dir": "infra/open", "tool": "tofu"},
        "partial": {"dir": "infra/partial"},
    });
    assert_eq!(config(&sandbox)["stacks"], expected);
    assert!(
        sandbox
            .read("lambdaseal.toml")
            .contains("# var_files = [\"infra/partial/vars/prod.tfvars\"]")
    );
}

#[test]
fn broken_circular_and_huge_terraform_is_survived() {
    let circular = "locals {\n a = [local.b, local.b]\n b = [local.a, local.a]\n}\n\
        module \"a\" { source = \"./m\" }\n";
    let itself: String = (0..9)
        .map(|n| format!("module \"m{n}\" {{ source = \"./\" }}\n"))
        .collect();
    let sandbox = repository(&[
        (
            "main.tf",
            &format!("{circular}{}", function("api", "filename = local.a")),
        ),
        ("m/main.tf", &itself),
        ("broken.tf", "\nresource \"x\" {"),
        ("deep.tf", &format!("a = {}", "[".repeat(100_000))),
        ("huge.tf", &" ".repeat(2_000_001)),
        ("generated.tf.json", "{"),
    ]);
    let run = sandbox
        .run(&["init"])
        .success()
        .says("`broken.tf` was skipped: line 2");
    let run = run
        .says("`deep.tf` was skipped")
        .says("over the limit of 2.0 MB");
    run.says("`generated.tf.json` was skipped")
        .says("`api` cannot be packaged yet");
}

#[test]
fn a_function_with_a_layer_that_the_config_lacks_is_not_started() {
    let layered = function(
        "orders",
        "  layers = [\"arn:aws:lambda:us-east-1:123456789012:layer:tools:7\"]",
    );
    let blocks = layered + &function("mailer", "");
    let sandbox = repository(&[
        ("infra/backend.tf", BACKEND),
        ("infra/main.tf", &blocks),
        ("orders/app.py", PYTHON),
        ("mailer/app.py", PYTHON),
    ]);
    sandbox.run(&["init"]).success();
    let written = config(&sandbox);
    assert_eq!(written["functions"]["orders"]["start_check"], false);
    assert_eq!(written["functions"]["mailer"]["source"], "mailer");
    assert!(written["functions"]["mailer"].get("start_check").is_none());
}
