//! In each case `@` marks what is edited, and a line `--- NAME` begins a file. The stack is `live/app`.

use super::*;
use crate::name::Name;

fn traced(
    files: &str,
    edit: &str,
    settings: impl Fn(&mut Stack, &mut TraceEnvironment, &str),
) -> Trace {
    let checkout = tempfile::tempdir().unwrap();
    let root = checkout.path().canonicalize().unwrap();
    let text = format!("live/app/main.tf\n{}", files.replace('@', edit));
    for file in text.split("--- ") {
        let (name, text) = file.split_once('\n').unwrap();
        std::fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
        std::fs::write(root.join(name), text).unwrap();
    }
    let name = Name::new("app").unwrap();
    let mut stack = Stack::new(name, root.join("live/app"), Default::default());
    let mut environment = TraceEnvironment::new();
    settings(&mut stack, &mut environment, edit);
    trace_in(&root, &stack, &environment)
}

/// The kinds of input that the edit changes. The same files in another checkout must change none.
fn changed(files: &str, settings: impl Fn(&mut Stack, &mut TraceEnvironment, &str)) -> String {
    let [first, again, edited] = ["1", "1", "2"].map(|edit| traced(files, edit, &settings));
    assert_eq!(first.untraced, None, "{files}");
    assert_eq!(first.digests, again.digests, "{files}");
    let kinds: BTreeSet<_> = first.digests.keys().chain(edited.digests.keys()).collect();
    let differs = |kind: &&String| first.digests.get(*kind) != edited.digests.get(*kind);
    kinds
        .into_iter()
        .filter(differs)
        .cloned()
        .collect::<Vec<_>>()
        .join(", ")
}

fn plain(_: &mut Stack, _: &mut TraceEnvironment, _: &str) {}

fn resource(value: &str, rest: &str) -> String {
    format!("resource \"t\" \"a\" {{\n x = {value}\n}}\n{rest}")
}

/// Forty locals, each of which is `step` with the one before it in the place of `LAST`.
fn doubled(first: &str, step: &str) -> String {
    let local = |number: usize| {
        let value = step.replace("LAST", &format!("local.v{number}"));
        format!("v{} = {value}\n", number + 1)
    };
    let locals: String = (0..40).map(local).collect();
    format!("locals {{\nv0 = {first}\n{locals}}}")
}

fn modules_that_double() -> String {
    let calls = |number: usize| {
        let call = |name| format!("module \"{name}\" {{ source = \"../m{}\" }}\n", number + 1);
        call("a") + &call("b") + &format!("--- live/m{}/main.tf\n", number + 1)
    };
    (0..20).map(calls).collect()
}

fn unit(text: &str) -> String {
    format!("--- live/app/terragrunt.hcl\n{text}")
}

#[test]
fn an_edit_to_any_file_of_the_plan_changes_the_digest_of_its_kind() {
    let module = "the module `modules/inner`";
    let call = "module \"a\" { source = \"../../modules/outer\" }
        --- modules/outer/main.tf\nmodule \"b\" { source = \"../inner\" }\n--- modules/inner/main.tf\n";
    for (files, expected) in [
        (resource("@", ""), FOLDER),
        (resource(r#""${basename(path.cwd)}-${t.b.id}""#, ""), ""),
        ("--- live/app/scripts/deep/run.sh\n@".into(), FOLDER),
        ("--- live/app/.terraform.lock.hcl\n@".into(), FOLDER),
        ("--- live/app/remote.tfstate.tf\n# @".into(), FOLDER),
        (resource(r#""${path.root}/../../k8s/*.yaml""#, "--- k8s/a.yaml\n@"), READ_FILE),
        (resource(r#""../../k8s/*.yaml""#, "--- k8s/a.md\n@"), ""),
        (resource(r#""file://../../charts""#, "--- charts/a/Chart.yaml\n@"), READ_FILE),
        (format!("{call}# @"), module),
        (format!("{call}locals {{ a = file(\"${{path.module}}/../../f\") }}\n--- f\n@"), READ_FILE),
        (resource(r#"templatefile("../t", {})"#, "--- live/t\n${file(\"../../f\")}\n--- f\n@"), READ_FILE),
        (resource(r#"fileset("../../d", "*")"#, "--- d/@\n"), READ_FILE),
        (resource(r#"[for n in fileset("..", "d/*") : file("../${n}")]"#, "--- live/d/a\n@"), READ_FILE),
        (resource(r#"fileexists("../../f1")"#, "--- f@\n"), READ_FILE),
        (resource(r#""${path.root}/../../site""#, "--- site/css/a.css\n@"), READ_FILE),
        (
            resource(
                r#"file("../../${var.env}.json")"#,
                "variable \"env\" { default = \"dev\" }\n--- live/app/a.auto.tfvars\nenv = \"prod\"
                 --- live/app/terraform.tfvars\nenv = \"test\"\n--- prod.json\n@",
            ),
            READ_FILE,
        ),
        (
            "module \"a\" {\n source = \"a/b/c\"\n version = \"1.0.0\"\n code = [{ path = \"../../src\" }]\n}
             output \"o\" { value = module.a.arn }\n--- src/app.py\n@".into(),
            READ_FILE,
        ),
        ("--- live/other/main.tf\n@\n--- README.md\n@\n--- modules/unused/main.tf\n@".into(), ""),
        ("--- live/app/.terraform/a\n@\n--- live/app/terraform.tfstate.backup\n@".into(), ""),
        (resource(r#"file("../../.lambdaseal/module-inputs.json")"#, "--- .lambdaseal/module-inputs.json\n@"), ""),
    ] {
        assert_eq!(changed(&files, plain), expected, "{files}");
    }
}

#[test]
fn so_does_an_edit_to_its_settings_or_to_what_they_name() {
    type Settings = fn(&mut Stack, &mut TraceEnvironment, &str);
    let files = "variable \"v\" {}\n--- live/v.tfvars\nv = @\n--- live/policies/deep/a.json\n@";
    let cases: [(Settings, &str); 9] = [
        (
            |stack, _, edit| stack.workspace = Some(edit.into()),
            SETTINGS,
        ),
        (|stack, _, edit| stack.lock_timeout = Some(edit.into()), ""),
        (
            |stack, _, _| stack.var_files = vec![absolute(&stack.dir, "../v.tfvars")],
            VARIABLE_FILE,
        ),
        (
            |stack, _, _| stack.plan_args = vec!["-var-file=../v.tfvars".into()],
            VARIABLE_FILE,
        ),
        (
            |stack, _, _| stack.init_args = vec!["-backend-config=../v.tfvars".into()],
            BACKEND_FILE,
        ),
        (
            |stack, _, _| stack.watch = vec![absolute(&stack.dir, "../policies")],
            WATCHED,
        ),
        (
            |stack, _, _| stack.watch = vec![absolute(&stack.dir, "../**/*.json")],
            WATCHED,
        ),
        (
            |_, all, edit| drop(all.insert("TF_VAR_v".into(), edit.into())),
            ENVIRONMENT,
        ),
        (
            |_, all, edit| drop(all.insert("TF_VAR_undeclared".into(), edit.into())),
            "",
        ),
    ];
    for (number, (settings, expected)) in cases.into_iter().enumerate() {
        assert_eq!(changed(files, settings), expected, "case {number}");
    }
}

#[test]
fn a_unit_depends_on_what_it_includes_and_reads() {
    let include =
        "include \"root\" { path = find_in_parent_folders(\"root.hcl\") }\n--- root.hcl\n";
    let read = "locals { env = read_terragrunt_config(find_in_parent_folders(\"env.hcl\")) }\n";
    let source = "terraform { source = \"${get_repo_root()}/modules//app\" }\n";
    for (text, expected) in [
        (format!("{include}# @"), TERRAGRUNT_FILE),
        (format!("{include}{read}--- live/env.hcl\n# @"), TERRAGRUNT_FILE),
        (format!("{include}{source}--- modules/app/main.tf\n# @"), "the module `modules/app`"),
        (
            format!("{read}inputs = {{ a = file(\"../${{local.env.locals.name}}\") }}
                     --- env.hcl\nlocals {{ name = \"f\" }}\n--- live/f\n@"),
            READ_FILE,
        ),
        (
            format!("{source}inputs = {{ p = \"${{get_terragrunt_dir()}}/..\" }}\n--- live/f\n@
                     --- modules/app/main.tf\nvariable \"p\" {{}}\nlocals {{ a = file(\"${{var.p}}/f\") }}"),
            READ_FILE,
        ),
        (
            "terraform {\n extra_arguments \"a\" { optional_var_files = [\"${get_repo_root()}/v\"] }\n}
             --- v\n@".into(),
            READ_FILE,
        ),
        ("inputs = { a = get_env(\"EDIT\", \"\") }".into(), ENVIRONMENT),
        ("dependency \"net\" { config_path = \"../net\" }\n--- live/net/terragrunt.hcl\n# @".into(), ""),
    ] {
        let set = |_: &mut Stack, all: &mut TraceEnvironment, edit: &str| drop(all.insert("EDIT".into(), edit.into()));
        assert_eq!(changed(&unit(&text), set), expected, "{text}");
    }
    let trace = traced(
        &unit("dependency \"net\" { config_path = \"../net\" }"),
        "",
        plain,
    );
    assert!(trace.dependencies[0].ends_with("live/net"));
}

#[test]
fn what_cannot_be_followed_is_untraced_with_its_reason() {
    for (files, reason) in [
        (
            resource("file(t.b.path)", ""),
            "`file` is given a computed path",
        ),
        (
            resource(r#"file("/etc/hostname")"#, ""),
            "outside the repository",
        ),
        (
            resource(r#""${path.module}/${t.b.name}""#, ""),
            "`t.a` is given a computed path",
        ),
        (
            resource(r#""../${t.b.name}""#, ""),
            "`t.a` is given a computed path",
        ),
        (resource("timestamp()", ""), "it calls `timestamp`"),
        (
            "data \"local_file\" \"a\" { filename = t.b.path }".into(),
            "computed path",
        ),
        (
            "data \"external\" \"a\" {}".into(),
            "`data.external.a` can change by itself",
        ),
        (
            "module \"a\" { source = \"github.com/a/b\" }".into(),
            "`module.a` is not pinned",
        ),
        (
            "module \"a\" { source = var.where }".into(),
            "`module.a` is not pinned",
        ),
        (
            "module \"a\" { source = \"../gone\" }".into(),
            "`live/gone` cannot be read",
        ),
        ("module \"a\" { source = \"./\" }".into(), "calls itself"),
        (
            "module \"a\" { source = \"./\" }\nmodule \"b\" { source = \"./\" }".into(),
            "calls itself",
        ),
        (modules_that_double(), "too many modules"),
        (doubled(r#""text""#, r#""${LAST}${LAST}""#), "too large"),
        (doubled("[1]", "concat(LAST, LAST)"), "too large"),
        (doubled("[1]", "[LAST, LAST]"), "too large"),
        (doubled("{}", "{ a = LAST, b = LAST }"), "too large"),
        (
            doubled(r#""aa""#, r#"replace(LAST, "a", LAST)"#),
            "too large",
        ),
        (doubled(r#""a""#, "join(LAST, [LAST, LAST])"), "too large"),
        ("??".into(), "cannot read `live/app/main.tf`: line 1"),
        (
            unit("inputs = { a = run_cmd(\"date\") }"),
            "it calls `run_cmd`",
        ),
        (unit("terraform {\n before_hook \"a\" {}\n}"), "hook"),
        (
            unit("terraform { source = \"github.com/a/b?ref=main\" }"),
            "not pinned",
        ),
        (
            unit("include { path = get_aws_account_id() }"),
            "`include` is computed",
        ),
        (
            unit("locals { a = read_terragrunt_config(\"terragrunt.hcl\") }"),
            "too",
        ),
        (
            unit("generate \"a\" { contents = \"module \\\"a\\\" {}\" }"),
            "`generate.a` writes more",
        ),
        (
            unit(
                "locals {\n a = <<E\nmodule \"a\" {}\nE\n}\ngenerate \"a\" { contents = local.a }",
            ),
            "what `generate.a` writes is computed",
        ),
    ] {
        let untraced = traced(&files, "", plain).untraced.unwrap_or_default();
        assert!(untraced.contains(reason), "{files}: {untraced}");
    }
    let misspelt = |stack: &mut Stack, _: &mut TraceEnvironment, _: &str| {
        stack.watch = vec![stack.dir.join("polices")]
    };
    let untraced = traced("", "", misspelt).untraced.unwrap();
    assert_eq!(
        untraced,
        "`live/app/polices` in its `watch` matches no file"
    );
}

#[test]
fn artifacts_are_named_only_if_every_use_is_by_a_known_name() {
    let call = "module \"m\" {\n source = \"./m\"\n for_each = toset([\"a\", \"b\"])\n name = each.key
        all = var.lambda_artifacts\n}\n--- live/app/m/main.tf\nvariable \"name\" {}\nvariable \"all\" { type = map(any) }\n";
    let handoff = "jsondecode(file(\"${get_repo_root()}/.lambdaseal/module-inputs.json\"))";
    let remote =
        "terraform { source = \"tfr:///terraform-aws-modules/lambda/aws?version=8.0.0\" }\n";
    for (files, expected) in [
        (resource("0", ""), Some("")),
        (resource("timestamp()", "??"), Some("")),
        (
            resource("[var.lambda_artifacts.a.key, timestamp()]", ""),
            Some("a"),
        ),
        (
            format!("{call}{}", resource("var.all[var.name].key", "")),
            Some("a b"),
        ),
        (
            unit(&format!(
                "{remote}inputs = merge({handoff}[\"a\"], {{ n = 1 }})"
            )),
            Some("a"),
        ),
        (
            unit(&format!("{remote}inputs = {{ all = {handoff} }}")),
            None,
        ),
        (format!("{call}{}", resource("length(var.all)", "")), None),
        (resource("var.lambda_artifacts[t.b.name]", ""), None),
        (resource("0\n for_each = var.lambda_artifacts", ""), None),
        (resource("var.lambda_artifacts.a", "??"), None),
        ("output \"o\" { value = var.lambda_artifacts }".into(), None),
    ] {
        let named =
            |names: &str| ArtifactUse::Named(names.split_whitespace().map(Into::into).collect());
        let expected = expected.map_or(ArtifactUse::Any, named);
        assert_eq!(traced(&files, "", plain).artifacts, expected, "{files}");
    }
}

#[test]
fn the_settings_have_one_form_in_every_checkout() {
    let root = Path::new("/checkout");
    let name = Name::new("app").unwrap();
    let mut stack = Stack::new(name, root.join("live/app"), Default::default());
    stack.tool = Some(Tool::Tofu);
    stack.var_files = vec![root.join("prod.tfvars")];
    stack.vars.insert("size".into(), String::new());
    stack.lock_timeout = Some("5m".into());
    assert_eq!(
        settings::text(&stack, root),
        r#"{"dir":"/live/app","merged_code":"refuse","name":"app","tool":"tofu","var_files":["/prod.tfvars"],"vars":{"size":""}}"#
    );
}

/// If one of these changes, every stack with that kind of input is planned once for nothing.
#[test]
fn the_digest_of_each_kind_of_input_never_changes() {
    let files = resource(
        r#"file("../../f")"#,
        "module \"m\" { source = \"../../m\" }\n",
    ) + "--- f\ntext\n--- m/main.tf\n--- root.hcl\n"
        + &unit(
            "include { path = \"../../root.hcl\" }\ninputs = { a = get_env(\"SET\"), b = get_env(\"UNSET\", \"\") }",
        );
    let trace = traced(&files, "", |_, environment, _| {
        environment.insert("SET".into(), "a \"value\"".into());
    });
    assert_eq!(trace.untraced, None);
    let digests = trace.digests.iter();
    let digests: Vec<String> = digests
        .map(|(kind, digest)| format!("{} {kind}", digest.short()))
        .collect();
    assert_eq!(
        digests,
        [
            "a9bf399 a Terragrunt file",
            "364c437 a file that it reads",
            "6b9638f an environment variable",
            "3189d3b its folder",
            "c69628c its settings",
            "08d33db the module `m`"
        ]
    );
}
