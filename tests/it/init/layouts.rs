//! Common layouts: variable files, layers, zips that are built beforehand, and stacks that read others.

use serde_json::json;

use super::{BACKEND, PYTHON, archived, config, packaged, repository, zip_files};

fn backend(key: &str) -> String {
    BACKEND.replace("\"k\"", &format!("\"{key}\""))
}

#[test]
fn one_root_with_a_variable_file_for_each_environment_is_a_stack_for_each() {
    let main = BACKEND.to_owned() + &archived("api", "", "architectures = [var.chip]");
    let sandbox = repository(&[
        ("main.tf", &main),
        ("api/app.py", PYTHON),
        ("vars/common.tfvars", "chip = \"arm64\""),
        ("vars/dev.tfvars", ""),
        ("vars/prod.tfvars", ""),
    ]);
    sandbox.commit();
    sandbox
        .run(&["init", "--migrate", "--bucket-stack=bootstrap"])
        .success()
        .says("`prod`: check that its state is in this workspace")
        .says("workspace select -or-create prod")
        .never_says("was left");
    let written = config(&sandbox);
    assert_eq!(written["functions"]["api"]["architecture"], "arm64");
    let dev = json!({"dir": ".", "workspace": "dev", "var_files": ["vars/common.tfvars", "vars/dev.tfvars"], "merged_code": "build"});
    assert_eq!(written["stacks"]["dev"], dev);
    assert_eq!(written["stacks"]["prod"]["promote_from"], "dev");
    sandbox.run(&["init"]).success().never_says("[stacks.");
}

#[test]
fn a_function_that_an_unused_variable_file_would_change_is_left_alone() {
    let main = BACKEND.to_owned()
        + "variable \"chip\" { default = \"x86_64\" }\n"
        + &archived("api", "", "architectures = [var.chip]")
        + &archived("mail", "", "");
    for file in ["infra/prod.tfvars", "envs/prod.tfvars"] {
        let sandbox = repository(&[
            ("infra/main.tf", &main),
            ("infra/api/app.py", PYTHON),
            ("infra/mail/app.py", PYTHON),
            (file, "chip = \"arm64\""),
        ]);
        sandbox.commit();
        let run = sandbox.run(&["init", "--migrate"]).success();
        run.says(&format!("`{file}` would give it other code or settings"));
        let migrated = sandbox.read("infra/main.tf");
        assert!(
            migrated.contains("architectures = [var.chip]"),
            "{migrated}"
        );
        assert_eq!(packaged(&sandbox), ["mail"]);
    }
}

#[test]
fn a_function_has_one_name_in_all_environments_and_each_file_finds_its_own() {
    let call = |name: &str| {
        format!(
            "module \"{name}\" {{\n source = \"./m\"\n name = \"{name}-${{var.env}}\"\n dir = \"${{path.module}}/{name}\"\n}}\n"
        )
    };
    let module = archived("f", "", "function_name = var.name")
        .replace("source_dir = \"f\"", "source_dir = var.dir");
    let sandbox = repository(&[
        (
            "main.tf",
            &(BACKEND.to_owned() + &call("api") + &call("mail")),
        ),
        ("m/main.tf", &module),
        ("api/app.py", PYTHON),
        ("mail/app.py", PYTHON),
        ("vars/demo.tfvars", "env = \"demo\""),
        ("vars/dev.tfvars", "env = \"dev\""),
        ("vars/prod.tfvars", "env = \"prod\""),
        ("vars/prod.secrets.tfvars", ""),
        ("vars/prod.example.tfvars", ""),
    ]);
    sandbox.commit();
    sandbox.run(&["init", "--migrate"]).success();
    assert_eq!(packaged(&sandbox), ["api", "mail"]);
    assert!(sandbox.read("m/main.tf").contains("[basename(var.dir)]"));
    let stacks = config(&sandbox)["stacks"].take();
    let mut names: Vec<_> = stacks.as_object().unwrap().keys().collect();
    names.sort();
    assert_eq!(names, ["demo", "dev", "prod"]);
    assert_eq!(
        stacks["prod"]["var_files"],
        json!(["vars/prod.secrets.tfvars", "vars/prod.tfvars"])
    );
}

#[test]
fn each_environment_takes_its_backend_file_and_the_roles_reach_its_state() {
    let sandbox = repository(&[
        ("infra/main.tf", "terraform {\n backend \"s3\" {}\n}"),
        ("infra/envs/dev/terraform.tfvars", ""),
        (
            "infra/envs/dev/backend.hcl",
            "bucket = \"state\"\nkey = \"d\"",
        ),
        ("infra/prod.tfvars", ""),
        (
            "infra/backend-prod.tfvars",
            "bucket = \"state\"\nkey = \"p\"",
        ),
    ]);
    let run = sandbox.run(&["init", "--bucket-stack=bootstrap"]).success();
    run.never_says("is partial").never_says("workspace");
    let stacks = &config(&sandbox)["stacks"];
    assert_eq!(
        stacks["dev"]["backend_config"],
        json!(["infra/envs/dev/backend.hcl"])
    );
    assert_eq!(stacks["prod"]["var_files"], json!(["infra/prod.tfvars"]));
    let states = "{ bucket = \"state\", key = \"d\" },\n  { bucket = \"state\", key = \"p\" },";
    assert!(sandbox.read("bootstrap/terraform.tfvars").contains(states));
}

#[test]
fn a_stack_comes_after_those_whose_state_it_reads() {
    let reads = |key: &str| {
        format!(
            "data \"terraform_remote_state\" \"it\" {{\n backend = \"s3\"\n \
             config = {{ bucket = \"state\", key = {key} }}\n}}\n"
        )
    };
    let call = "module \"app\" {\n source = \"../modules/app\"\n network = \"network\"\n}\n";
    let sandbox = repository(&[
        ("dev/main.tf", &(backend("dev") + &reads("\"elsewhere\""))),
        ("staging/main.tf", &(backend("staging") + call)),
        ("modules/app/main.tf", &reads("\"${var.network}.tfstate\"")),
        (
            "network/main.tf",
            &(backend("network.tfstate") + &reads("\"zone\"")),
        ),
        (
            "zone/main.tf",
            &(backend("zone") + &reads("\"network.tfstate\"")),
        ),
    ]);
    sandbox.run(&["init"]).success();
    let stacks = &config(&sandbox)["stacks"];
    assert_eq!(stacks["staging"]["after"], json!(["network", "dev"]));
    assert_eq!(stacks["network"]["after"], json!(["zone"]));
    // One reads a state that no stack has, and the other would close a circle.
    assert_eq!(
        [&stacks["dev"]["after"], &stacks["zone"]["after"]],
        [&json!(null); 2]
    );
}

#[test]
fn a_unit_takes_its_module_its_dependencies_and_its_state_from_the_files_that_it_includes() {
    let root = "remote_state {\n backend = \"s3\"\n config = { bucket = \"state\", key = \"${path_relative_to_include()}.tfstate\" }\n}\n";
    let shared = "terraform { source = \"${get_repo_root()}/module\" }\n\
                  dependency \"network\" { config_path = \"../network\" }\ninputs = { code = \"${get_repo_root()}/api\" }\n";
    let include = |name: &str| {
        format!("include \"{name}\" {{ path = find_in_parent_folders(\"{name}.hcl\") }}\n")
    };
    let module = archived("api", "", "").replace("source_dir = \"api\"", "source_dir = var.code");
    let sandbox = repository(&[
        ("live/root.hcl", root),
        ("live/shared.hcl", shared),
        (
            "live/app/terragrunt.hcl",
            &(include("root") + &include("shared")),
        ),
        ("live/network/terragrunt.hcl", &include("root")),
        ("module/main.tf", &module),
        ("api/app.py", PYTHON),
    ]);
    sandbox.run(&["init", "--bucket-stack=bootstrap"]).success();
    assert_eq!(
        config(&sandbox)["stacks"]["app"]["after"],
        json!(["network"])
    );
    assert_eq!(config(&sandbox)["functions"]["api"]["source"], "api");
    assert!(
        sandbox
            .read("bootstrap/terraform.tfvars")
            .contains("key = \"app.tfstate\"")
    );
}

#[test]
fn a_terragrunt_stack_is_refused_by_name_and_its_catalogue_is_no_stack() {
    let sandbox = repository(&[
        (
            "live/terragrunt.stack.hcl",
            "unit \"api\" {\n source = \"../catalog/units/api\"\n path = \"api\"\n}\n",
        ),
        (
            "catalog/units/api/terragrunt.hcl",
            "terraform { source = \"../../code\" }",
        ),
        ("catalog/code/main.tf", ""),
    ]);
    let named = "stack of `live/terragrunt.stack.hcl` is not supported";
    sandbox.run(&["init"]).exits(2).says(named);
    assert!(!sandbox.path("lambdaseal.toml").exists());

    let stacks = || sandbox.run(&["init", "--dry-run", "--json"]).success();
    sandbox.write("dns/terragrunt.hcl", "");
    assert_eq!(stacks().says(named).json()["stacks"], json!(["dns"]));
    sandbox.write("live/api/terragrunt.hcl", "inputs = values.all");
    sandbox.write("live/api/terragrunt.values.hcl", "");
    assert_eq!(
        stacks().never_says(named).json()["stacks"],
        json!(["api", "dns"])
    );
}

#[test]
fn a_functions_layers_are_listed_wherever_terraform_passes_them() {
    let root = r#"
        data "archive_file" "layer" {
          for_each   = toset(["common", "spare"])
          source_dir = "layers/${each.key}"
        }
        resource "aws_lambda_layer_version" "this" {
          for_each            = toset(["common", "spare"])
          compatible_runtimes = ["python3.13"]
          filename            = data.archive_file.layer[each.key].output_path
        }
        module "tools" {
          source              = "terraform-aws-modules/lambda/aws"
          create_layer        = true
          compatible_runtimes = ["python3.13"]
          source_path         = "layers/tools"
        }
        module "inner" {
          source = "./inner"
          layers = [aws_lambda_layer_version.this["common"].arn, module.tools.lambda_layer_arn]
        }"#;
    let inner = "variable \"layers\" { type = list(string) }\n".to_owned()
        + &archived("api", "", "layers = var.layers");
    let sandbox = repository(&[
        ("main.tf", root),
        ("inner/main.tf", &inner),
        ("api/app.py", &format!("import common, tools\n{PYTHON}")),
        ("layers/common/python/common.py", "A = 1"),
        ("layers/spare/python/spare.py", "A = 1"),
        ("layers/tools/python/tools.py", "A = 1"),
    ]);
    sandbox.run(&["init"]).success();
    let api = &config(&sandbox)["functions"]["api"];
    assert_eq!(api["layers"], json!(["common", "tools"]));
    assert_eq!(api["start_check"], json!(null));
    assert_eq!(packaged(&sandbox), ["api", "common", "spare", "tools"]);
}

#[test]
fn a_layer_that_a_script_installs_is_built_from_its_manifest() {
    let main = r#"
        resource "terraform_data" "install" {
          provisioner "local-exec" { command = "pip install -r requirements.txt -t build/python --only-binary=:all:" }
        }
        data "archive_file" "deps" {
          source_dir = "build"
          depends_on = [terraform_data.install]
        }
        resource "aws_lambda_layer_version" "deps" {
          compatible_runtimes = ["python3.13"]
          filename            = data.archive_file.deps.output_path
        }"#;
    let sandbox = repository(&[("main.tf", main), ("requirements.txt", "six==1.17.0")]);
    sandbox.run(&["init"]).success();
    let expected = json!({"source": "requirements.txt", "manifest": "requirements.txt", "runtime": "python3.13"});
    assert_eq!(config(&sandbox)["layers"]["deps"], expected);
}

#[test]
fn zips_that_are_named_after_their_folders_are_traced_with_the_manifest_beside_them() {
    let function = |label: &str, zip: &str| {
        format!(
            "variable \"{label}\" {{ default = \"../dist/{zip}.zip\" }}\n\
             resource \"aws_lambda_function\" \"{label}\" {{\n runtime = \"python3.13\"\n \
             handler = \"app.handler\"\n filename = var.{label}\n}}\n"
        )
    };
    let main = function("first", "list-orders") + &function("second", "refunds");
    let sandbox = repository(&[
        ("infra/main.tf", &main),
        ("lambdas/list_orders/app.py", PYTHON),
        ("lambdas/refunds/app.py", "handler = print"),
        ("lambdas/requirements.txt", "six==1.17.0"),
    ]);
    sandbox.run(&["init"]).success().never_says("No Terraform");
    for (name, folder) in [("first", "list_orders"), ("second", "refunds")] {
        let table = &config(&sandbox)["functions"][name];
        assert_eq!(table["source"], format!("lambdas/{folder}"));
        assert_eq!(table["manifest"], "lambdas/requirements.txt");
    }
}

#[test]
fn a_zip_that_was_built_beforehand_must_have_no_more_than_its_source() {
    let main = "resource \"aws_lambda_function\" \"api\" {\n runtime = \"python3.13\"\n \
                handler = \"app.handler\"\n filename = \"api.zip\"\n}\n";
    let sandbox = repository(&[
        ("main.tf", main),
        (".gitignore", "*.zip"),
        ("api/app.py", PYTHON),
    ]);
    let mut zip = zip::ZipWriter::new(std::fs::File::create(sandbox.path("api.zip")).unwrap());
    for name in ["app.py", "shared/db.py"] {
        zip.start_file(
            name,
            zip::write::SimpleFileOptions::default()
                .compression_method(zip::CompressionMethod::Stored),
        )
        .unwrap();
    }
    zip.finish().unwrap();
    sandbox
        .run(&["init"])
        .success()
        .says("its zip has `shared/`, which its source lacks");
}

#[test]
fn an_archive_is_followed_through_a_modules_variable_an_index_and_a_count() {
    let root = r#"
        locals { files = ["code/mail.py", "code/tax.py"] }
        data "archive_file" "all" {
          count       = length(local.files)
          source_file = element(local.files, count.index)
        }
        resource "aws_lambda_function" "counted" {
          count         = length(local.files)
          function_name = split(".", basename(local.files[count.index]))[0]
          filename      = data.archive_file.all[count.index].output_path
        }
        module "second" {
          source = "./inner"
          zip    = data.archive_file.all[1].output_path
        }"#;
    let inner = "resource \"aws_lambda_function\" \"this\" { filename = var.zip }";
    let sandbox = repository(&[
        ("main.tf", root),
        ("inner/main.tf", inner),
        ("code/mail.py", "A = 1"),
        ("code/tax.py", "A = 2"),
    ]);
    sandbox.commit();
    let run = sandbox.run(&["init", "--migrate"]).success();
    run.never_says("was left")
        .says("`data.archive_file.all` (main.tf:3) was kept");
    for (name, file) in [("mail", "mail.py"), ("tax", "tax.py"), ("second", "tax.py")] {
        assert_eq!(zip_files(&sandbox, name), [file]);
    }
}
