//! `lambdaseal.toml` and function lists, seen through `package`.

mod function_list;

use serde_json::Value;

use crate::support::s3::FakeS3;
use crate::support::sandbox::{Run, Sandbox, binary};

const API: &str = "[functions.api]\nsource = 'api'\n";

fn project(config: impl AsRef<[u8]>) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("lambdaseal.toml", config);
    sandbox.write("api/app.py", "def run(event, context): pass\n");
    sandbox
}

#[track_caller]
fn artifacts(sandbox: &Sandbox) -> Value {
    sandbox.run(&["package", "--json"]).success();
    let tfvars = sandbox.read(".lambdaseal/artifacts.tfvars.json");
    tfvars.parse::<Value>().unwrap()["lambda_artifacts"].take()
}

#[test]
fn the_file_is_found_from_below_but_not_from_another_repository() {
    let sandbox = project(API);
    sandbox.commit();
    sandbox
        .write("infra/prod/main.tf", "")
        .write("vendor/x/.git", "");
    let package_in = |dir: &str, args: &[&str]| {
        let mut command = sandbox.program(binary());
        Run::of(
            command
                .current_dir(sandbox.path(dir))
                .arg("package")
                .args(args),
        )
    };
    package_in("infra/prod", &[]).success();
    assert!(sandbox.path(".lambdaseal/store/api").is_dir());
    package_in("vendor/x", &[])
        .exits(2)
        .says("nothing to package");
    package_in("vendor/x", &["--config", "../.."]).success();
    package_in(".", &["--config", "no.toml"])
        .exits(2)
        .says("no config file");
}

#[test]
fn the_file_is_read_however_it_was_saved() {
    let text = format!("# Zoë's\n{API}handler = '''\napp.run'''\n");
    let expected = artifacts(&project(&text));
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let backslashes = text.replace("'api'", r"'.\api\'");
    for saved in [windows.into_bytes(), utf16, backslashes.into_bytes()] {
        assert_eq!(artifacts(&project(saved)), expected);
    }
}

#[test]
fn defaults_fill_what_a_function_leaves_out() {
    let config = format!(
        "[defaults]\nruntime = 'python3.13'\narchitecture = 'arm64'\nhandler = 'app.run'\n{API}\
         [functions.old]\nsource = 'api'\nruntime = 'python3.11'\narchitecture = 'amd64'\n\
         [layers.deps]\nsource = 'api'"
    );
    let all = artifacts(&project(config));
    let settings = |name: &str| {
        ["runtime", "architecture", "handler"].map(|key| all[name][key].as_str().unwrap_or("-"))
    };
    assert_eq!(settings("api"), ["python3.13", "arm64", "app.run"]);
    assert_eq!(settings("old"), ["python3.11", "x86_64", "app.run"]);
    assert_eq!(settings("deps"), ["python3.13", "arm64", "-"]);
}

#[tokio::test]
async fn a_flag_beats_the_environment_which_beats_the_file() {
    let s3 = FakeS3::start().await;
    let mut sandbox = project(format!("bucket = 's3://file/a/'\n{API}"));
    sandbox.set_all(s3.env());
    sandbox
        .set("LAMBDASEAL_BUCKET", "")
        .run(&["package"])
        .success();
    sandbox
        .set("LAMBDASEAL_BUCKET", "env")
        .run(&["package"])
        .success();
    sandbox
        .run(&["package", "--bucket", "s3://flag/b"])
        .success();
    for (bucket, prefix) in [("file", "a/api/"), ("env", "a/api/"), ("flag", "b/api/")] {
        assert_eq!(s3.bucket(bucket).keys(prefix).len(), 1, "{bucket}");
    }
}

#[test]
fn a_mistake_is_named_with_its_line_and_a_remedy() {
    let stack =
        |name: &str, after: &str| format!("[stacks.{name}]\ndir = '.'\nafter = ['{after}']\n");
    let cases = [
        (format!("\nbuckt = 'a'\n{API}"), 2, "did you mean `bucket`?"),
        (
            format!("{API}\nexcludes = []"),
            4,
            "did you mean `exclude`?",
        ),
        (format!("{API}zzz = 1"), 3, "use one of `source`"),
        (
            "[function.api]\nsource = 'api'".into(),
            1,
            "did you mean `functions`?",
        ),
        (
            format!("{API}architecture = 'arm'"),
            3,
            "did you mean `arm64`?",
        ),
        (format!("{API}exclude = 'tests'"), 3, "expected a list"),
        (format!("{API}bucket = 'a'"), 3, "above the first `[table]`"),
        ("source = 'api'".into(), 1, "under a `[functions.NAME]`"),
        (
            format!("{API}include = [{{ from = '' }}]"),
            3,
            "`from` is empty",
        ),
        (
            format!("{API}include = [{{ from = './' }}]"),
            3,
            "no name of its own",
        ),
        (
            format!("{API}include = [{{ from = 'a/..' }}]"),
            3,
            "no name of its own",
        ),
        (
            format!("{API}handler = app.run"),
            3,
            "cannot read the config",
        ),
        (
            format!("{API}placeholder = true"),
            3,
            "both `source` and `placeholder`",
        ),
        (
            format!("{API}[functions.b]\nhandler = 'x'"),
            3,
            "`b` has no code",
        ),
        (
            format!("{API}[functions.'a/b']\nsource = 'api'"),
            3,
            "such as `a-b`",
        ),
        (
            format!("{API}include = [{{ from = 'a', to = '../b' }}]"),
            3,
            "outside the zip",
        ),
        (
            format!("{API}layers = ['dep']\n[layers.deps]\nsource = 'api'"),
            3,
            "mean `deps`?",
        ),
        (
            format!("{API}[layers.api]\nsource = 'api'"),
            3,
            "both a function and a layer",
        ),
        (
            format!("{API}[layers.l]\nsource = 'api'\nhandler = 'x'"),
            5,
            "cannot have `handler`",
        ),
        (
            format!("[defaults]\nsource = 'api'\n{API}"),
            2,
            "cannot have a default",
        ),
        (
            format!("bucket = 'https://a.example'\n{API}"),
            1,
            "is not an S3 bucket",
        ),
        (
            format!("\nprefix = '../a'\n{API}"),
            2,
            "not safe as a prefix",
        ),
        (
            format!("\nexpected_bucket_owner = 12\n{API}"),
            2,
            "12-digit",
        ),
        (
            format!("{API}[stacks.a]\ntool = 'tofu'"),
            3,
            "missing key `dir`",
        ),
        (
            format!("{API}{}", stack("a", "b")),
            5,
            "there is no stack `b`",
        ),
        (
            format!("{API}{}{}", stack("a", "b"), stack("b", "a")),
            5,
            "`a` is after `b` is after `a`",
        ),
    ];
    for (config, line, message) in cases {
        let run = project(config).in_actions().run(&["package"]).exits(2);
        let annotation = format!("::error file=lambdaseal.toml,line={line}::");
        run.says(&annotation).says(message).says("help: ");
    }
}

#[test]
fn a_huge_file_is_refused() {
    let run = project(vec![b'#'; 4_000_001]).run(&["package"]);
    run.exits(2).says("over the limit of 4.0 MB");
}
