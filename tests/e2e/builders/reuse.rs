//! Builds that take their dependencies from an earlier zip. Each must give the full build's bytes.

use std::io::Write as _;

use serde_json::json;

use super::node::{NPM, lock};
use super::*;
use crate::rig::Repository;

const CONFIG: &str = "
bucket = 'artifacts'
stacks.prod.dir = 'infra'
defaults.start_check = false

[functions.js]
source = 'js'
runtime = 'nodejs22.x'
handler = 'index.handler'

[functions.py]
source = 'py'
runtime = 'python3.12'
handler = 'app.handler'
bytecode = true

[functions.ts]
source = 'ts'
runtime = 'nodejs22.x'
handler = 'index.handler'
";
const STACK: &str = "variable \"lambda_artifacts\" {}\n\
    resource \"terraform_data\" \"keys\" { input = [for code in var.lambda_artifacts : code.key] }\n";
const JS: &str = "exports.handler = () => require('ms')(require('words').minute);\n";
const TS: &str = "import ms from 'ms';\nexport const handler = (): string => ms(60000);\n";

/// A Node function with a local package, a Python one with bytecode, and a bundle, all applied.
async fn deployed() -> Repository {
    let files = project(&[
        ("lambdaseal.toml", CONFIG),
        ("infra/main.tf", STACK),
        ("js/index.js", JS),
        ("js/.npmrc", "fund=false\n"),
        (
            "words/package.json",
            r#"{"name": "words", "version": "1.0.0"}"#,
        ),
        ("words/index.js", "exports.minute = 60000;\n"),
        ("py/app.py", "import six\ndef handler(*_): return 1\n"),
        ("py/helper.py", "VALUE = 1\n"),
        ("py/requirements.txt", "six==1.17.0\n"),
        ("ts/index.ts", TS),
    ]);
    let js = json!({"dependencies": {"ms": "2.1.3", "words": "file:../words"}});
    let ts = json!({"dependencies": {"ms": "2.1.3"}, "devDependencies": {"esbuild": "0.28.2"}});
    for (folder, manifest) in [("js", js), ("ts", ts)] {
        files.write(&format!("{folder}/package.json"), manifest.to_string());
        lock(&files, folder, NPM);
    }
    shipped(&files).await
}

async fn shipped(files: &Sandbox) -> Repository {
    let repo = Repository::new().await;
    repo.ship(|tree| {
        for (path, bytes) in contents(&files.root()) {
            tree.write(&path, bytes);
        }
        tree.write("infra/backend.tf", repo.backend("prod"));
    });
    repo
}

/// The hash of a function's zip, and whether an installer ran for it.
#[track_caller]
fn build(job: &Sandbox, name: &str, flags: &[&str]) -> (String, bool) {
    let run = job.run(&[&["package", "--only", name, "--json", "--verbose"], flags].concat());
    let run = run.success();
    let hash = run.json()["artifacts"][name]["sha256"].to_string();
    (hash, has_installed(&run))
}

fn has_installed(run: &Run) -> bool {
    let install = regex::Regex::new(r"running `.*(npm ci|pip (install|sync))").unwrap();
    install.is_match(&run.stderr)
}

fn append(job: &Sandbox, path: &str, text: &str) {
    let file = std::fs::File::options()
        .append(true)
        .create(true)
        .open(job.path(path));
    file.unwrap().write_all(text.as_bytes()).unwrap();
}

fn replace(job: &Sandbox, path: &str, old: &str, new: &str) {
    assert!(job.read(path).contains(old), "{path} has no {old}");
    job.write(path, job.read(path).replace(old, new));
}

fn set(job: &Sandbox, name: &str, setting: &str) {
    let table = format!("[functions.{name}]\n");
    replace(
        job,
        "lambdaseal.toml",
        &table,
        &format!("{table}{setting}\n"),
    );
}

fn relock(job: &Sandbox, folder: &str) {
    replace(job, &format!("{folder}/package.json"), "2.1.3", "2.1.2");
    lock(job, folder, NPM);
}

fn override_by_file(job: &mut Sandbox) {
    let file = job.write("pins.txt", "six==1.14.0").path("pins.txt");
    job.set("UV_OVERRIDE", file.display());
}

/// The function that an edit is to, whether its build must install nothing, and the edit.
type Edit = (&'static str, bool, fn(&mut Sandbox, u32));

#[rustfmt::skip]
const EDITS: [Edit; 24] = [
    ("js", true, |job, n| append(job, "js/index.js", &format!("// {n}\n"))),
    ("js", true, |job, n| append(job, &format!("js/new{n}.js"), "")),
    ("js", false, |job, n| append(job, "words/index.js", &format!("// {n}\n"))),
    ("js", false, |job, n| append(job, &format!("words/new{n}.js"), "")),
    ("js", false, |job, _| relock(job, "js")),
    ("js", false, |job, _| append(job, "js/.npmrc", "omit=optional\n")),
    ("js", false, |job, _| set(job, "js", "exclude = ['*.md']")),
    ("js", false, |job, _| set(job, "js", "architecture = 'arm64'")),
    ("js", false, |job, _| { job.set("NPM_CONFIG_OMIT", "peer"); }),
    ("py", true, |job, n| append(job, "py/app.py", &format!("N = {n}\n"))),
    ("py", true, |job, n| append(job, &format!("py/new{n}.py"), "")),
    ("py", true, |job, _| std::fs::remove_file(job.path("py/helper.py")).unwrap()),
    ("py", false, |job, _| replace(job, "py/requirements.txt", "1.17.0", "1.16.0")),
    ("py", false, |job, _| append(job, "py/requirements.txt", "idna==3.10\n")),
    ("py", false, |job, _| set(job, "py", "exclude = ['*.dist-info/']")),
    ("py", false, |job, _| replace(job, "lambdaseal.toml", "bytecode = true", "")),
    ("py", false, |job, _| set(job, "py", "architecture = 'arm64'")),
    ("py", false, |job, _| append(job, "py/uv.toml", "override-dependencies = [\n  'six==1.15.0',\n]\n")),
    ("py", false, |job, _| override_by_file(job)),
    ("ts", true, |job, n| append(job, "ts/index.ts", &format!("console.log({n});\n"))),
    ("ts", true, |job, _| set(job, "ts", "sourcemap = true")),
    ("ts", false, |job, _| relock(job, "ts")),
    ("ts", false, |job, _| set(job, "ts", "external = ['ms']")),
    ("ts", false, |job, _| append(job, "ts/tsconfig.json", r#"{"compilerOptions": {"strict": true}}"#)),
];

#[tokio::test]
async fn after_an_edit_to_any_file_or_setting_the_reused_build_is_the_full_one() {
    let repo = deployed().await;
    let seed = std::env::var("REUSE_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(seed);
    // Each edit alone, and then some pairs.
    let mut rounds: Vec<Vec<usize>> = (0..EDITS.len()).map(|edit| vec![edit]).collect();
    for name in ["js", "py", "ts"] {
        let own = (0..EDITS.len()).filter(|edit| EDITS[*edit].0 == name);
        rounds.push(random.choose_multiple(own, 2));
    }
    for round in rounds {
        let (mut job, name) = (repo.manual_job(), EDITS[round[0]].0);
        for edit in &round {
            EDITS[*edit].2(&mut job, random.u32(..));
        }
        let (reused, has_installed) = build(&job, name, &[]);
        let full = build(&job, name, &["--all"]);
        assert_eq!((reused, true), full, "seed {seed}, edits {round:?}");
        if round.iter().all(|edit| EDITS[*edit].1) {
            assert!(!has_installed, "seed {seed}, edits {round:?}");
        }
    }
}

#[tokio::test]
async fn only_an_applied_zip_that_has_its_hash_gives_dependencies() {
    let repo = deployed().await;
    let upgrade = |tree: &Sandbox| replace(tree, "py/requirements.txt", "1.17.0", "1.16.0");
    let pull = repo.review(upgrade);
    let edited = || {
        let job = repo.manual_job();
        job.write("py/requirements.txt", "six==1.16.0\n");
        append(&job, "py/app.py", "N = 1\n");
        build(&job, "py", &[])
    };
    let (full, has_installed) = edited();
    assert!(has_installed);
    repo.apply(&repo.merge(pull)).success();
    assert_eq!(edited(), (full.clone(), false));

    let keys = &repo.inputs("prod")["keys"];
    let [other, live] = [0, 1].map(|place| keys[place].as_str().unwrap());
    repo.aws
        .put("artifacts", live, repo.aws.get("artifacts", other));
    assert_eq!(edited(), (full, true));

    repo.ship(|tree| _ = tree.write("py/requirements.txt", "six\n"));
    let job = repo.manual_job();
    append(&job, "py/app.py", "N = 2\n");
    assert!(build(&job, "py", &[]).1, "an unpinned package was reused");
}

#[tokio::test]
async fn a_later_push_that_leaves_a_function_alone_installs_nothing() {
    let repo = deployed().await;
    repo.ship(|tree| {
        tree.write(
            "lambdaseal.toml",
            format!("skip_unchanged = true\n{CONFIG}"),
        );
    });
    let pull = repo.open(|tree| replace(tree, "py/requirements.txt", "1.17.0", "1.16.0"));
    let plan = || repo.pull_job(pull).run(&["plan", "--verbose"]).success();
    assert!(has_installed(&plan()));
    repo.push_to(pull, |tree| append(tree, "js/index.js", "// Words.\n"));
    assert!(!has_installed(&plan()));

    // A setting that a later push takes out again must leave no trace in the zip.
    repo.push_to(pull, |tree| append(tree, "ts/.npmrc", "omit=peer\n"));
    repo.push_to(pull, |tree| {
        append(tree, "ts/index.ts", "console.log(1);\n")
    });
    assert!(has_installed(&plan()));
    repo.push_to(pull, |tree| {
        std::fs::remove_file(tree.path("ts/.npmrc")).unwrap()
    });
    plan().never_says("`ts` is not built: the pull request's last plan");
    repo.apply(&repo.merge(pull)).success();
    let key = repo.inputs("prod")["keys"][1].as_str().unwrap().to_owned();
    assert!(repo.file_in_zip(&key, "six.py").unwrap().contains("1.16.0"));
}

#[tokio::test]
async fn each_member_of_a_workspace_keeps_its_own_dependencies_and_sees_a_stale_lock() {
    let function = |name| {
        format!(
            "functions.{name} = {{ source = '{name}', runtime = 'nodejs22.x', handler = 'index.handler', start_check = false }}\n"
        )
    };
    let config = format!(
        "bucket = 'artifacts'\nstacks.prod.dir = 'infra'\n{}{}",
        function("a"),
        function("b")
    );
    let files = project(&[
        ("lambdaseal.toml", &config),
        ("infra/main.tf", STACK),
        ("package.json", "{}"),
        ("pnpm-workspace.yaml", "packages: [a, b]"),
    ]);
    let members = [("a", "2.1.2"), ("b", "2.1.3")];
    for (name, version) in members {
        files.write(&format!("{name}/index.js"), "exports.handler = () => 1;\n");
        let manifest = json!({"dependencies": {"ms": version}});
        files.write(&format!("{name}/package.json"), manifest.to_string());
    }
    lock(&files, ".", node::PNPM);
    for (name, version) in members {
        replace(&files, &format!("{name}/package.json"), version, "^2.1.0");
        replace(
            &files,
            "pnpm-lock.yaml",
            &format!("specifier: {version}"),
            "specifier: ^2.1.0",
        );
    }
    let repo = shipped(&files).await;
    let job = repo.manual_job();
    for (name, _) in members {
        append(&job, &format!("{name}/index.js"), "// Words.\n");
        assert_eq!(
            build(&job, name, &[]),
            (build(&job, name, &["--all"]).0, false)
        );
    }
    replace(&job, "b/package.json", "^2.1.0", "^1.0.0");
    job.run(&["package", "--only", "a"])
        .exits(1)
        .says("OUTDATED_LOCKFILE");
}

#[test]
fn invoke_installs_once_and_runs_each_edit() {
    let sandbox = node::function(json!({"dependencies": {"ms": "2.1.3"}}));
    replace(&sandbox, "lambdaseal.toml", "nodejs22.x", "nodejs24.x");
    lock(&sandbox, "api", NPM);
    let call = |code: &str| {
        sandbox.write(
            "api/index.js",
            format!("exports.handler = async () => {code};"),
        );
        let run = sandbox.run(&["invoke", "api", "--verbose"]).success();
        (run.json(), has_installed(&run))
    };
    let version = "require('ms/package.json').version";
    sandbox.write("api/old.txt", "");
    assert_eq!(call(version), (json!("2.1.3"), true));
    assert_eq!(call("require('ms')(60000)"), (json!("1m"), false));
    std::fs::remove_file(sandbox.path("api/old.txt")).unwrap();
    assert_eq!(
        call("require('fs').existsSync('old.txt')"),
        (json!(false), false)
    );
    relock(&sandbox, "api");
    assert_eq!(call(version), (json!("2.1.2"), true));
}

#[test]
fn a_package_json_past_the_limit_is_refused() {
    let sandbox = node::function(json!({"files": vec![0; 2_100_000]}));
    let run = sandbox.run(&["package"]).exits(1);
    run.says("package.json").says("4.0 MB");
}
