//! `init --migrate`: what it rewrites, and what it leaves whole.

use std::collections::BTreeSet;

use regex::Regex;

use super::{PYTHON, repository};
use crate::support::sandbox::{Run, Sandbox};

const ARCHIVE: &str = "data \"archive_file\" \"api\" {\n  source_dir = \"api\"\n}\n\n";

fn function(settings: &str) -> String {
    format!(
        "resource \"aws_lambda_function\" \"api\" {{\n  runtime = \"python3.13\"\n  handler = \"app.handler\"\n{settings}\n}}\n"
    )
}

fn script(command: &str) -> String {
    format!(
        "resource \"null_resource\" \"build\" {{\n  provisioner \"local-exec\" {{\n    command = \"{command}\"\n  }}\n}}\n\n"
    )
}

/// A call of terraform-aws-modules/lambda.
fn module(name: &str, settings: &str) -> String {
    format!(
        "module \"{name}\" {{\n  source = \"terraform-aws-modules/lambda/aws\"\n  runtime = \"python3.13\"\n  handler = \"app.handler\"\n{settings}\n}}\n"
    )
}

fn committed(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = repository(&[files, &[("api/app.py", PYTHON)]].concat());
    sandbox.commit();
    sandbox
}

fn migrate(sandbox: &Sandbox) -> Run {
    sandbox.run(&["init", "--migrate"]).success()
}

#[test]
fn a_repository_is_rewritten_once_and_only_when_git_has_it() {
    let sandbox = Sandbox::new();
    sandbox.copy("tests/fixtures/init/shop", ".").commit();
    let (main, worker) = ("infra/prod/main.tf", "infra/modules/worker/main.tf");
    let original = sandbox.read(main);
    sandbox.write(main, format!("{original}# Not committed\n"));
    let refused = sandbox.run(&["init", "--migrate"]).exits(3);
    refused
        .says("`infra/prod/main.tf`. Nothing was written")
        .never_says(worker);
    let preview = sandbox.run(&["init", "--migrate", "--dry-run"]).success();
    preview
        .says("--- a/infra/prod/main.tf")
        .says("-data \"archive_file\" \"orders\" {");
    assert!(!sandbox.path("lambdaseal.toml").exists());

    sandbox.write(main, &original);
    migrate(&sandbox)
        .says("`aws_s3_object.refunds` leaves the state")
        .never_says("was left");
    let migrated = sandbox.read(main) + "\n# modules/worker\n" + &sandbox.read(worker);
    insta::assert_snapshot!("shop", migrated);
    let again = sandbox
        .run(&["init", "--migrate", "--json"])
        .success()
        .json();
    assert_eq!(again["changed_files"], serde_json::json!([]));
    assert_eq!(again["new_files"], serde_json::json!([]));
}

#[test]
fn what_cannot_be_done_safely_is_left_whole_with_the_reason() {
    let zipped = "  filename = data.archive_file.api.output_path";
    let plain = ARCHIVE.to_owned() + &function(zipped);
    let scripted = |command| script(command) + &function("  filename = \"api.zip\"");
    let ignoring = ARCHIVE.to_owned()
        + &function(&format!(
            "{zipped}\n  lifecycle {{ ignore_changes = [filename] }}"
        ));
    let over = "resource \"aws_lambda_function\" \"api\" { timeout = 9 }";
    let json = r#"{"resource": {"aws_lambda_function": {"api": {"filename": "${data.archive_file.api.output_path}"}}}}"#;
    for (main, other, reason) in [
        (
            ignoring,
            ("README", ""),
            "its `ignore_changes` covers its code",
        ),
        (
            scripted("cd api && make && zip ../api.zip *"),
            ("README", ""),
            "set `command` to do the same",
        ),
        (
            scripted("cp key.pem api && cd api && zip ../api.zip *"),
            ("key.pem", ""),
            "set `command` to do the same",
        ),
        (
            scripted("cd api && pip install six -t . && zip ../api.zip *"),
            ("README", ""),
            "set `command` to do the same",
        ),
        (
            function("  s3_key = var.key").replace("app.", "other."),
            ("README", ""),
            "the config has no `api` yet",
        ),
        (
            plain.clone(),
            ("override.tf", over),
            "an override file changes",
        ),
        (
            plain.clone(),
            ("broken.tf", "{"),
            "`broken.tf` cannot be read",
        ),
        (
            plain.clone(),
            ("examples/main.tf", "module \"it\" { source = \"../\" }"),
            "calls its module too",
        ),
        (
            plain.clone(),
            (
                "lambdaseal.toml",
                "[functions.api]\nsource = 'api'\nhandler = 'b.c'",
            ),
            "another handler",
        ),
        (ARCHIVE.into(), ("function.tf.json", json), "is JSON"),
        (
            function("filename = \"dummy.zip\""),
            ("dummy.zip", ""),
            "may be a dummy",
        ),
        (
            module(
                "api",
                "local_existing_package = \"dummy.zip\"\nignore_source_code_hash = true",
            ),
            ("dummy.zip", ""),
            "may be a dummy",
        ),
        (
            module("api", "source_path = \"api\""),
            (
                "more.tf",
                "output \"zip\" { value = module.api.local_filename }",
            ),
            "reads its `local_filename`",
        ),
    ] {
        let sandbox = committed(&[("main.tf", &main), other]);
        migrate(&sandbox).says(reason).never_says("Changed");
        assert_eq!(sandbox.read("main.tf"), main);
    }
}

#[test]
fn a_block_that_something_else_needs_stays_with_the_steps_before_it() {
    let archive = "data \"archive_file\" \"api\" {\n  source_dir = \"api\"\n  depends_on = [null_resource.build]\n}\n\n";
    let main = script("pip install -r api/requirements.txt -t api")
        + archive
        + &function("  filename = data.archive_file.api.output_path");
    for (other, reason, stays) in [
        (
            (
                "more.tf",
                "output \"size\" { value = data.archive_file.api.output_size }",
            ),
            "`output.size` uses it",
            archive,
        ),
        (
            (
                "more.tf",
                "resource \"x\" \"y\" { depends_on = [null_resource.build] }",
            ),
            "`x.y` uses it",
            "",
        ),
        (
            (".terraform-version", "1.5.7"),
            "has no `removed` block",
            "",
        ),
    ] {
        let sandbox = committed(&[("main.tf", &main), ("api/requirements.txt", ""), other]);
        migrate(&sandbox).says(reason);
        let migrated = sandbox.read("main.tf");
        assert!(
            migrated.starts_with(
                &(script("pip install -r api/requirements.txt -t api") + stays + "resource")
            ),
            "{migrated}"
        );
        assert!(migrated.contains("var.lambda_artifacts[\"api\"].key"));
    }
}

#[test]
fn a_module_that_only_packages_is_no_function_and_goes_once_nothing_needs_its_zip() {
    let package = module("zip", "create_function = false\nsource_path = \"api\"");
    let user = module(
        "orders",
        "create_package = false\nlocal_existing_package = module.zip.local_filename",
    );
    let main = package.clone() + &user + &module("off", "create = false");
    for (other, stays) in [
        ("", false),
        ("output \"zip\" { value = module.zip.local_filename }", true),
    ] {
        let files = [
            ("main.tf", main.as_str()),
            ("more.tf", other),
            ("api/requirements.txt", "six"),
        ];
        let sandbox = committed(&files);
        migrate(&sandbox)
            .never_says("was left")
            .says("packaging helpers");
        let table =
            serde_json::json!({"source": "api", "runtime": "python3.13", "handler": "app.handler"});
        assert_eq!(
            super::config(&sandbox)["functions"],
            serde_json::json!({"orders": table})
        );
        let migrated = sandbox.read("main.tf");
        assert!(migrated.contains("var.lambda_artifacts[\"orders\"].key"));
        assert_eq!(migrated.contains(&package), stays, "{migrated}");
    }
}

#[test]
fn a_script_is_not_taken_for_a_modules_packaging_because_it_runs_aws() {
    let unrelated = script("aws s3 sync site s3://site");
    let main = unrelated.clone() + &module("api", "source_path = \"api\"");
    let sandbox = committed(&[("main.tf", &main)]);
    migrate(&sandbox).says("Changed main.tf");
    assert!(sandbox.read("main.tf").starts_with(&unrelated));
}

#[test]
fn a_local_that_only_the_old_packaging_read_goes_with_it() {
    let locals = "locals {\n  zip = \"api.zip\"\n  hash = filebase64sha256(local.zip)\n  spare = 1\n  name = \"api\"\n}\n\n";
    let settings =
        "  function_name = local.name\n  filename = local.zip\n  source_code_hash = local.hash";
    let sandbox = committed(&[("main.tf", &(locals.to_owned() + &function(settings)))]);
    migrate(&sandbox).never_says("was left");
    let migrated = sandbox.read("main.tf");
    assert!(
        migrated.starts_with("locals {\n  spare = 1\n  name = \"api\"\n}\n"),
        "{migrated}"
    );
}

#[test]
fn npm_run_is_replaced_only_if_its_script_does_no_more_than_bundle() {
    let settings = "  filename = \"web/dist/api.zip\"\n  depends_on = [null_resource.build]";
    let main = script("cd web && npm ci && npm run build")
        + &function(settings)
            .replace("python3.13", "nodejs22.x")
            .replace("app.", "index.");
    let bundle = "esbuild src/index.ts --bundle --platform=node --outfile=dist/index.js";
    for (scripts, is_replaced) in [
        (
            serde_json::json!({"prebuild": "rm -rf dist", "build": bundle}),
            true,
        ),
        (
            serde_json::json!({"build": format!("{bundle} --define:LIVE=true")}),
            false,
        ),
        (
            serde_json::json!({"build": bundle, "postbuild": "cp mail.html dist"}),
            false,
        ),
        (serde_json::json!({"build": "npm run build"}), false),
        (serde_json::json!({}), false),
    ] {
        let manifest =
            serde_json::json!({"scripts": scripts, "devDependencies": {"esbuild": "0.25.0"}});
        let sandbox = committed(&[
            ("main.tf", &main),
            ("web/package.json", &manifest.to_string()),
            ("web/mail.html", ""),
            ("web/src/index.ts", super::NODE),
        ]);
        migrate(&sandbox);
        assert_eq!(sandbox.read("main.tf") != main, is_replaced, "{scripts}");
    }
}

#[test]
fn a_terragrunt_unit_passes_the_artifacts_or_merges_them_into_its_list() {
    let list = "terraform {\n  source = \"tfr:///terraform-aws-modules/lambda/aws//wrappers?version=8.8.1\"\n}\n\
        inputs = {\n  items = { for one in local.all : \"x-${one.function_name}\" => one }\n}\n";
    let module = ARCHIVE.replace("\"api\"\n", "\"${path.module}/../api\"\n")
        + &function("  filename = data.archive_file.api.output_path");
    let sandbox = committed(&[
        ("live/list/terragrunt.hcl", list),
        (
            "live/bare/terragrunt.hcl",
            "terraform {\n  source = \"../../module\"\n}\n",
        ),
        (
            "live/short/terragrunt.hcl",
            "terraform {\n  source = \"../../module\"\n}\ninputs = { a = 1, b = 2 }\n",
        ),
        ("module/main.tf", &module),
        (
            "all.yaml",
            "- {function_name: later, runtime: python3.13, handler: app.handler}",
        ),
    ]);
    migrate(&sandbox).never_says("was left");
    let read = |file| {
        format!("jsondecode(file(\"${{get_terragrunt_dir()}}/../../.lambdaseal/{file}.json\"))")
    };
    let merged = format!(
        "=> merge(one, lookup({}, one.function_name, {{}})) }}",
        read("module-inputs")
    );
    assert!(sandbox.read("live/list/terragrunt.hcl").contains(&merged));
    let passed = format!(
        "\n  lambda_artifacts = {}.lambda_artifacts\n}}\n",
        read("artifacts.tfvars")
    );
    assert!(
        sandbox
            .read("live/bare/terragrunt.hcl")
            .ends_with(&format!("inputs = {{{passed}"))
    );
    assert!(
        sandbox
            .read("live/short/terragrunt.hcl")
            .ends_with(&format!("{{\n  a = 1, b = 2{passed}"))
    );
    migrate(&sandbox).never_says("Changed");
}

/// A module's blocks, each with whether the migration may touch it.
fn random_module(random: &mut fastrand::Rng) -> Vec<(String, bool)> {
    let mut blocks = vec![(
        "resource \"queue\" \"q\" {   odd   =  [ 1,2 ] } // as it was".to_owned(),
        false,
    )];
    for n in 0..random.usize(1..4) {
        let (archive, script) = (
            format!("data.archive_file.f{n}"),
            format!("terraform_data.f{n}"),
        );
        let mut awaited = vec!["queue.q".to_owned(); random.usize(0..2)];
        let mut more = String::new();
        if random.bool() {
            let command = "pip install -r api/requirements.txt -t api";
            blocks.push((format!("resource \"terraform_data\" \"f{n}\" {{\n provisioner \"local-exec\" {{ command = \"{command}\" }}\n}}"), true));
            more = format!(" depends_on = [{script}]\n");
            awaited.push(script);
        }
        blocks.push((
            format!(
                "# Zips f{n}\ndata \"archive_file\" \"f{n}\" {{\n source_dir = \"api\"\n{more}}}"
            ),
            true,
        ));
        let code = match random.usize(0..3) {
            0 => format!("filename = {archive}.output_path # the zip"),
            1 => {
                blocks.push((
                    format!(
                        "locals {{\n zip{n} = {archive}.output_path\n{}}}",
                        ["", " x = 1\n"][random.usize(0..2)].replace('x', &format!("x{n}"))
                    ),
                    true,
                ));
                format!(
                    "filename = local.zip{n}\n\tsource_code_hash = filebase64sha256(\n local.zip{n}\n)"
                )
            }
            _ => {
                blocks.push((
                    format!(
                        "resource \"aws_s3_object\" \"f{n}\" {{ source = {archive}.output_path }}"
                    ),
                    true,
                ));
                awaited.push(format!("aws_s3_object.f{n}"));
                format!("s3_key = aws_s3_object.f{n}.key")
            }
        };
        random.shuffle(&mut awaited);
        let awaited = awaited.join([", ", ",\n  "][random.usize(0..2)]);
        blocks.push((format!("resource \"aws_lambda_function\" \"f{n}\" {{\n\thandler = \"app.handler\"\n\t{code}\n\tdepends_on = [{awaited}]\n}}"), true));
        blocks.push(match random.usize(0..3) {
            0 => (
                format!("output \"o{n}\" {{ value = \"é ${{{archive}.output_base64sha256}}\" }}"),
                true,
            ),
            1 => (
                format!("output \"o{n}\" {{ value = {archive}.output_size }}"),
                false,
            ),
            _ => (
                format!("/* {n} */ output \"o{n}\" {{\n  value = <<-X\n    }} # text\n  X\n}}"),
                false,
            ),
        });
    }
    random.shuffle(&mut blocks);
    blocks
}

#[test]
fn any_module_still_parses_has_no_dangling_reference_and_keeps_its_other_bytes() {
    let reference =
        Regex::new(r"\b(data\.archive_file|terraform_data|aws_s3_object|queue|local|var)\.\w+")
            .unwrap();
    let managed = Regex::new(r#"resource "(\w+)" "(\w+)""#).unwrap();
    for seed in 0..60 {
        let mut random = fastrand::Rng::with_seed(seed);
        let blocks = random_module(&mut random);
        let line_end = ["\n", "\r\n"][random.usize(0..2)];
        let start = ["# The shop\n\n", "\u{feff}# The shop\n\n"][random.usize(0..2)];
        let texts: Vec<_> = blocks.iter().map(|(text, _)| text.as_str()).collect();
        let text = format!(
            "{start}{}{}",
            texts.join("\n\n"),
            ["", "\n"][random.usize(0..2)]
        );
        let sandbox = committed(&[
            ("main.tf", &text.replace('\n', line_end)),
            ("api/requirements.txt", ""),
        ]);
        migrate(&sandbox).never_says("was left");

        let saved = sandbox.read("main.tf");
        let result = saved.replace(line_end, "\n");
        let context = format!("seed {seed}:\n{text}\n=====\n{result}");
        assert_eq!(result.replace('\n', line_end), saved, "{context}");
        assert!(
            !result.contains("filename") && !result.contains('\r'),
            "{context}"
        );
        let mut rest = result.strip_prefix(start).expect(&context);
        for (untouched, _) in blocks.iter().filter(|(_, may_change)| !may_change) {
            rest = rest.split_once(untouched).expect(&context).1;
        }

        let body: hcl_edit::structure::Body = result
            .trim_start_matches('\u{feff}')
            .parse()
            .expect(&context);
        let (mut declared, mut used) = (BTreeSet::new(), BTreeSet::new());
        for block in body.blocks().filter(|block| !block.has_ident("removed")) {
            let labels = Vec::from_iter(block.labels.iter().map(|label| label.as_str())).join(".");
            match block.ident.as_str() {
                "locals" => declared.extend(
                    block
                        .body
                        .attributes()
                        .map(|one| format!("local.{}", one.key.as_str())),
                ),
                "variable" => assert!(declared.insert(format!("var.{labels}")), "{context}"),
                "data" => drop(declared.insert(format!("data.{labels}"))),
                _ => drop(declared.insert(labels)),
            }
            used.extend(
                reference
                    .find_iter(&block.body.to_string())
                    .map(|found| found.as_str().to_owned()),
            );
        }
        assert!(
            used.is_subset(&declared),
            "{:?} in {context}",
            used.difference(&declared)
        );
        for found in managed.captures_iter(&text) {
            let address = format!("{}.{}", &found[1], &found[2]);
            assert!(
                declared.contains(&address) != result.contains(&format!("from = {address}\n")),
                "{context}"
            );
        }
    }
}
