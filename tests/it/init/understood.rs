//! A function that worked before `init --migrate` works after it, or is left alone with the reason.

use std::os::unix::fs::PermissionsExt as _;

use serde_json::json;

use super::{PYTHON, archived, config, repository, zip_files};
use crate::support::sandbox::{Run, Sandbox};

fn committed(main: &str, files: &[(&str, &str)]) -> Sandbox {
    let sandbox = repository(&[&[("main.tf", main), ("api/app.py", PYTHON)], files].concat());
    sandbox.commit();
    sandbox
}

#[track_caller]
fn migrated(sandbox: &Sandbox) -> Run {
    let run = sandbox.run(&["init", "--migrate"]).success();
    run.says("Changed main.tf").never_says("was left")
}

/// Neither the Terraform nor the config takes the function on.
#[track_caller]
fn is_left_alone(sandbox: &Sandbox, reason: &str) {
    let before = sandbox.read("main.tf");
    let run = sandbox.run(&["init", "--migrate"]).success();
    run.says("was left as it is").says(reason);
    assert_eq!(sandbox.read("main.tf"), before);
    assert_eq!(config(sandbox)["functions"], json!(null));
}

fn script(name: &str, provisioner: &str) -> String {
    format!(
        "resource \"terraform_data\" \"{name}\" {{\n provisioner \"local-exec\" {{\n{provisioner}\n }}\n}}\n"
    )
}

fn module(settings: &str) -> String {
    format!(
        "module \"api\" {{\n source = \"terraform-aws-modules/lambda/aws\"\n runtime = \"python3.13\"\n \
         handler = \"app.handler\"\n {settings}\n}}\n"
    )
}

#[test]
fn whatever_is_not_known_to_be_harmless_leaves_the_function_alone() {
    let after = |provisioner: &str| {
        script("build", provisioner) + &archived("api", "depends_on = [terraform_data.build]", "")
    };
    let install = "command = \"pip install -r api/requirements.txt -t api";
    let writer = "resource \"local_file\" \"stage\" { filename = \"api/stage.json\" }\n";
    let generator = "module \"codegen\" { source = \"acme/codegen/any\" }\n";
    for (main, reason) in [
        (
            archived(
                "api",
                "",
                "source_code_hash = data.external.build.result.hash",
            ) + "data \"external\" \"build\" {}",
            "comes from `data.external.build`",
        ),
        (
            archived("api", "compression = \"none\"", ""),
            "sets `compression`",
        ),
        (
            archived("api", "excludes = var.unknown", ""),
            "the `excludes`",
        ),
        (
            archived("api", "", "code_signing_config_arn = var.signer"),
            "sets `code_signing_config_arn`",
        ),
        (
            archived("api", "", "architectures = [var.unknown]"),
            "its `architectures`",
        ),
        (
            archived("api", "", "") + writer,
            "`local_file.stage` may write",
        ),
        (
            archived("api", "depends_on = [module.codegen]", "") + generator,
            "`module.codegen` may write",
        ),
        (
            archived("api", "", "") + &script("loose", "command = \"protoc -o api/shop.pb\""),
            "`terraform_data.loose` runs `protoc",
        ),
        (after("command = \"./generate.sh\""), "runs `./generate.sh`"),
        (after("command = \"rm api/requirements.txt\""), "runs `rm"),
        (
            after(&format!("{install} --no-deps\"")),
            "runs `pip install`",
        ),
        (
            after(&format!(
                "{install}\"\nenvironment = {{ PIP_INDEX_URL = \"x\" }}"
            )),
            "cannot be followed",
        ),
        (
            after("command = \"ls\"\ninterpreter = [\"perl\", \"-e\"]"),
            "cannot be followed",
        ),
        (
            module("source_path = \"api\"\n docker_file = \"Dockerfile\""),
            "sets `docker_file`",
        ),
        (
            module("source_path = [{ path = \"api\", pip_flags = \"x\" }]"),
            "sets `pip_flags`",
        ),
        (
            module(
                "source_path = [{ path = \"api\", poetry_export_extra_args = [\"--only\", \"a\"] }]",
            ),
            "`--only`",
        ),
    ] {
        is_left_alone(&committed(&main, &[("api/requirements.txt", "")]), reason);
    }
}

#[test]
fn what_a_step_before_terraform_put_in_the_source_is_not_lost() {
    let files = [
        (".gitignore", "shared/\n*.log\n"),
        ("api/debug.log", ""),
        ("api/shared/db.py", ""),
    ];
    let sandbox = committed(&archived("api", "", ""), &files);
    is_left_alone(&sandbox, "its zip has `api/shared`, which git ignores");
    let run = migrated(&committed(&archived("api", "", ""), &files[..2]));
    run.says("  api:\n    api/debug.log\n");
}

#[test]
fn a_handler_that_no_terraform_deploys_is_not_packaged() {
    let draft = format!("import missing\n{PYTHON}");
    let sandbox = committed(&archived("api", "", ""), &[("draft/app.py", &draft)]);
    migrated(&sandbox).says("no Terraform deploys it");
    assert_eq!(super::packaged(&sandbox), ["api"]);
}

#[test]
fn a_committed_password_ships_only_if_the_team_says_so() {
    let sandbox = committed(
        &archived("api", "", ""),
        &[("api/.env", "DB_PASSWORD=k3Jq9vLw27xPz\n")],
    );
    is_left_alone(&sandbox, "has a password in `api/.env`");
    assert!(!sandbox.read("lambdaseal.toml").contains("k3Jq"));
}

#[test]
fn a_credential_in_a_command_is_not_repeated() {
    let main = script(
        "build",
        "command = \"TOKEN=hunter2 curl https://me:hunter2@example.com\"",
    ) + &archived("api", "depends_on = [terraform_data.build]", "");
    let sandbox = committed(&main, &[]);
    let run = sandbox.run(&["init", "--migrate"]).success();
    run.says("runs `curl`").never_says("hunter2");
}

#[test]
fn a_helper_that_the_old_zip_made_executable_must_be_so_in_git() {
    let chmod = script("build", "command = \"chmod +x api/tools/convert\"");
    for main in [
        archived("api", "output_file_mode = \"0755\"", ""),
        chmod + &archived("api", "depends_on = [terraform_data.build]", ""),
    ] {
        let sandbox = committed(&main, &[("api/tools/convert", "#!/bin/sh\n")]);
        is_left_alone(&sandbox, "makes `api/tools/convert` executable");

        let executable = std::fs::Permissions::from_mode(0o755);
        std::fs::set_permissions(sandbox.path("api/tools/convert"), executable).unwrap();
        std::fs::remove_file(sandbox.path("lambdaseal.toml")).unwrap();
        migrated(&sandbox);
    }
    let readable = archived("api", "output_file_mode = \"0666\"", "");
    migrated(&committed(
        &readable,
        &[("api/tools/convert", "#!/bin/sh\n")],
    ));
}

#[test]
fn what_tsc_compiles_is_not_given_to_esbuild() {
    let main = script(
        "build",
        "working_dir = \"web\"\ncommand = \"npm ci && npx tsc\"",
    ) + &archived("web", "depends_on = [terraform_data.build]", "")
        .replace("source_dir = \"web\"", "source_dir = \"web/dist\"")
        .replace("python3.13", "nodejs24.x");
    let sandbox = repository(&[
        ("main.tf", &main),
        ("web/app.ts", super::NODE),
        (
            "web/package.json",
            r#"{"devDependencies": {"esbuild": "0.25.0"}}"#,
        ),
    ]);
    sandbox.commit();
    is_left_alone(&sandbox, "runs `npx tsc`");
    assert!(!sandbox.read("lambdaseal.toml").contains("esbuild"));
}

#[test]
fn committed_settings_stay_and_every_file_that_goes_is_named() {
    let code = format!("{PYTHON}SPEC = 'spec/openapi.json'\n");
    let sandbox = committed(
        &archived("api", "excludes = [\"notes.md\"]", ""),
        &[
            (".gitignore", "*.local\n.venv/\n"),
            ("api/app.py", &code),
            ("api/.env", "CURRENCY=EUR\n"),
            ("api/.env.local", "CURRENCY=USD\n"),
            ("api/.venv/bin/python", ""),
            ("api/dev.tfvars", ""),
            ("api/notes.md", ""),
            ("api/spec/openapi.json", "{}"),
            ("api/tests/test_app.py", ""),
        ],
    );
    let lost = [
        "api/.env.local",
        "api/.venv/",
        "api/dev.tfvars",
        "api/tests/test_app.py",
    ];
    let preview = sandbox.run(&["init", "--migrate", "--dry-run", "--json"]);
    assert_eq!(preview.success().json()["lost_files"], json!({"api": lost}));
    migrated(&sandbox).says(&format!("  api:\n    {}\n", lost.join("\n    ")));
    assert_eq!(
        zip_files(&sandbox, "api"),
        [".env", "app.py", "spec/openapi.json"]
    );
}

#[test]
fn the_groups_and_extras_of_an_export_are_installed() {
    let main = module(
        r#"source_path = ["api", { path = "pyproject.toml", poetry_install = true,
             poetry_export_extra_args = ["--with", "api,db", "--extras=fast", "--without-hashes"] }]"#,
    );
    let project = "[project]\nname = 'shop'\nversion = '1'\n[project.optional-dependencies]\nfast = []\n\
                   [dependency-groups]\napi = []\ndb = []\n";
    let sandbox = committed(&main, &[("pyproject.toml", project)]);
    migrated(&sandbox);
    let table = &config(&sandbox)["functions"]["api"];
    assert_eq!(table["groups"], json!(["api", "db"]));
    assert_eq!(table["extras"], json!(["fast"]));
}

#[test]
fn a_function_that_loads_code_from_elsewhere_packages_with_no_edit() {
    let imports = format!("import limits\n{PYTHON}");
    let with_path = |path: &str| {
        let settings = format!(
            "environment {{\n variables = {{ PYTHONPATH = {path}, KEY = \"hunter2\" }}\n}}"
        );
        let files = [("api/app.py", imports.as_str()), ("api/lib/limits.py", "")];
        let sandbox = committed(&archived("api", "", &settings), &files);
        migrated(&sandbox);
        sandbox.run(&["package"]).success();
        config(&sandbox)["functions"]["api"].clone()
    };
    let known = with_path("\"/var/task/lib\"");
    assert_eq!(known["env"], json!({"PYTHONPATH": "/var/task/lib"}));
    assert_eq!(known["start_check"], json!(null));
    assert_eq!(with_path("var.unknown")["start_check"], false);

    let layer = "layers = [\"arn:aws:lambda:eu-west-1:444455556666:layer:Monitor:1\"]";
    let wrapped = archived("api", "", layer).replace("app.handler", "monitor_wrapper.handler");
    let sandbox = committed(&wrapped, &[]);
    migrated(&sandbox);
    assert_eq!(zip_files(&sandbox, "api"), ["app.py"]);
}

#[test]
fn the_runtime_the_handler_and_the_architecture_come_from_the_artifact() {
    let main = archived("api", "", "");
    let sandbox = committed(&main, &[]);
    migrated(&sandbox);
    let after = sandbox.read("main.tf");
    for line in [
        "runtime = var.lambda_artifacts[\"api\"].runtime\n",
        "handler = var.lambda_artifacts[\"api\"].handler\n",
        "= [var.lambda_artifacts[\"api\"].architecture]\n",
    ] {
        assert!(after.contains(line), "{after}");
    }

    for other in ["runtime = 'python3.14'", "architecture = 'arm64'"] {
        let table = format!("[functions.api]\nsource = 'api'\nhandler = 'app.handler'\n{other}");
        let sandbox = committed(&main, &[("lambdaseal.toml", &table)]);
        let run = sandbox.run(&["init", "--migrate"]).success();
        run.says("another runtime or architecture");
        assert_eq!(sandbox.read("main.tf"), main);
    }
}

#[test]
fn a_run_that_is_killed_or_runs_out_of_room_changes_nothing_and_the_next_one_finishes() {
    // A limit on a file's size stands for a full disk. Its signal kills unless it is ignored.
    let padding = format!("# {}\n", "-".repeat(100_000));
    for trap in ["", "trap '' XFSZ;"] {
        let main = archived("api", "", "");
        let sandbox = committed(&main, &[("variables.tf", &padding)]);
        let mut limited = sandbox.program("bash");
        let command = format!("{trap} ulimit -c 0 -f 50; \"$0\" init --migrate; test $? -ne 0");
        limited
            .args(["-c", &command])
            .arg(crate::support::sandbox::binary());
        let run = Run::of(&mut limited).success();
        assert_eq!(run.log().contains("Nothing was changed"), !trap.is_empty());
        assert_eq!(
            [sandbox.read("main.tf"), sandbox.read("variables.tf")],
            [main, padding.clone()]
        );
        assert!(!sandbox.path("lambdaseal.toml").exists());

        migrated(&sandbox);
        assert!(
            sandbox
                .read("variables.tf")
                .contains("variable \"lambda_artifacts\"")
        );
        let status = sandbox.tool("git", &["status", "--porcelain", "--untracked-files"]);
        status
            .never_says("lambdaseal-new")
            .never_says("lambdaseal-init");
    }
}

#[test]
fn the_next_run_puts_in_place_what_a_killed_one_had_left() {
    let sandbox = committed(&archived("api", "", ""), &[("variables.tf", "")]);
    migrated(&sandbox);
    // As if it had died just before its last rename.
    let whole = sandbox.read("variables.tf");
    let journal = json!([{"path": "variables.tf", "replaces": crate::support::s3::sha256_hex("")}]);
    sandbox
        .write(".variables.tf.lambdaseal-new", &whole)
        .write("variables.tf", "")
        .write(".lambdaseal-init.json", journal.to_string());

    sandbox
        .run(&["init", "--dry-run"])
        .exits(3)
        .says("was cut short");
    sandbox
        .run(&["init", "--migrate"])
        .success()
        .says("`variables.tf` got what it had left");
    assert_eq!(sandbox.read("variables.tf"), whole);
    assert!(!sandbox.path(".lambdaseal-init.json").exists());
}

#[test]
fn a_function_in_another_region_gets_a_bucket_there() {
    let providers = "provider \"aws\" { region = \"eu-west-1\" }\n\
                     provider \"aws\" {\n alias = \"edge\"\n region = \"us-east-1\"\n}\n";
    let call = "module \"inner\" {\n source = \"./inner\"\n providers = { aws = aws.edge }\n}\n";
    let inner = archived("api", "", "");
    for main in [
        archived("api", "", "provider = aws.edge"),
        archived("api", "", "region = \"us-east-1\""),
        module("source_path = \"api\"\n providers = { aws = aws.edge }"),
        call.to_owned(),
    ] {
        let files = [("inner/main.tf", inner.as_str())];
        let sandbox = committed(
            &format!("{providers}{main}"),
            &files[..usize::from(main == call)],
        );
        let flags = [
            "init",
            "--migrate",
            "--bucket=acme",
            "--bucket-stack=bootstrap",
        ];
        sandbox.run(&flags).success().never_says("was left");
        let config = config(&sandbox);
        assert_eq!(config["functions"]["api"]["region"], "us-east-1");
        assert_eq!(
            config["regional_buckets"],
            json!({"us-east-1": "acme-us-east-1"})
        );
        let values = sandbox.read("bootstrap/terraform.tfvars");
        assert!(
            values.contains("regional_buckets = { us-east-1 = \"acme-us-east-1\" }"),
            "{values}"
        );
    }
    let edge = format!("{providers}{}", archived("api", "", "provider = aws.edge"));
    migrated(&committed(&edge, &[])).says("needs the bucket `lambdaseal-");
    let without_region = "[functions.api]\nsource = 'api'\n[stacks.main]\ndir = '.'";
    let sandbox = committed(&edge, &[("lambdaseal.toml", without_region)]);
    sandbox
        .run(&["init", "--migrate"])
        .says("it is in us-east-1");
    assert_eq!(sandbox.read("main.tf"), edge);
    let same = archived("api", "", "region = \"eu-west-1\"");
    migrated(&committed(&format!("{providers}{same}"), &[]));
}

const MONITOR: &str = "layers = [\"arn:aws:lambda:eu-west-1:444455556666:layer:Monitor:1\"]";

#[test]
fn a_list_under_another_name_is_installed_if_it_is_the_only_one() {
    let (main, prod) = (
        archived("api", "", ""),
        ("api/requirements/prod.txt", "six==1.17.0"),
    );
    let sandbox = committed(&main, &[prod, ("api/requirements/dev.txt", "pytest")]);
    migrated(&sandbox);
    assert_eq!(config(&sandbox)["functions"]["api"]["manifest"], prod.0);

    let sandbox = committed(&main, &[prod, ("api/requirements/worker.txt", "idna")]);
    is_left_alone(&sandbox, "set `manifest` to the list");
}

#[test]
fn committed_packages_are_not_installed_again_whatever_the_manifest() {
    let python = archived("api", "", "");
    let ruby = python.replace("python3.13", "ruby3.3");
    let gem = "api/vendor/bundle/ruby/3.3.0/specifications/rack-3.1.0.gemspec";
    for (main, manifest, installed) in [
        (
            &python,
            ("api/Pipfile", "[packages]\nsix = '*'"),
            "api/six-1.dist-info/RECORD",
        ),
        (&ruby, ("api/Gemfile", "gem 'rack'"), gem),
    ] {
        let handler = ("api/app.rb", "def handler(event:, context:) = 1");
        let sandbox = committed(main, &[handler, manifest, (installed, "")]);
        migrated(&sandbox);
        assert_eq!(config(&sandbox)["functions"]["api"]["build"], "none");
        assert!(zip_files(&sandbox, "api").contains(&installed["api/".len()..].to_owned()));
    }
}

#[test]
fn a_vendors_layer_is_not_trusted_to_have_the_packages_of_a_manifest() {
    let main = archived("api", "", MONITOR);
    for manifest in [
        ("api/requirements.txt", "six==1.17.0"),
        ("api/Pipfile", "[packages]\nsix = '*'"),
    ] {
        let sandbox = committed(&main, &[manifest]);
        is_left_alone(&sandbox, "its layers may lack those packages");
    }
    let sandbox = committed(&main, &[("api/requirements.txt", "boto3\nmonitor==2")]);
    migrated(&sandbox);
    assert_eq!(zip_files(&sandbox, "api"), ["app.py", "requirements.txt"]);
}

#[test]
fn a_layer_of_nothing_but_committed_packages_is_migrated() {
    let main = "data \"archive_file\" \"deps\" {\n source_dir = \"deps\"\n}\n\
                resource \"aws_lambda_layer_version\" \"deps\" {\n \
                compatible_runtimes = [\"python3.13\"]\n filename = data.archive_file.deps.output_path\n}\n";
    let module = "python/lib/python3.13/site-packages/six.py";
    let sandbox = committed(main, &[(&format!("deps/{module}"), "VERSION = 1")]);
    migrated(&sandbox);
    assert_eq!(zip_files(&sandbox, "deps"), [module]);
}
