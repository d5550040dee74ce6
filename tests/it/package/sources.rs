//! The digest by which `apply` knows that the reviewed artifact was built from the merged code.

use super::{API, chmod, package, project, read_json};
use crate::support::sandbox::Sandbox;

#[track_caller]
fn digest(sandbox: &Sandbox) -> String {
    package(sandbox, &[]);
    let manifest = read_json(sandbox, ".lambdaseal/manifest.json");
    manifest["artifacts"]["api"]["sources"]
        .as_str()
        .unwrap()
        .into()
}

#[test]
fn it_is_the_same_in_another_checkout_unless_a_file_that_was_left_there_ships() {
    let [one, other] = [(); 2].map(|()| project(API, &["api/app.py"]));
    other.commit();
    other
        .write("api/.coverage", "")
        .write("api/.env.production", "DB_PASSWORD=hunter2hunter2\n")
        .write("README.md", "");
    assert_eq!(digest(&one), digest(&other));

    other.write(".gitignore", "shared.py");
    let copied = digest(other.write("api/shared.py", "LIMIT = 1"));
    assert_ne!(copied, digest(&one));
    assert_ne!(copied, digest(other.write("api/shared.py", "LIMIT = 2")));
}

#[test]
fn it_follows_content_names_modes_and_settings() {
    let sandbox = project(API, &["api/app.py", "libs/util.py"]);
    let mut seen = vec![digest(&sandbox)];
    seen.push(digest(sandbox.write("api/app.py", "edited")));
    seen.push(digest(sandbox.write("api/empty.py", "")));
    chmod(&sandbox, "api/app.py", 0o755);
    seen.push(digest(&sandbox));
    for setting in [
        "runtime = 'python3.12'",
        "architecture = 'arm64'",
        "handler = 'app.run'\nskip_checks = ['handler']",
        "build = 'none'",
        "install_scripts = true",
        "include = [{ from = 'libs', to = 'a' }]",
        "include = [{ from = 'libs', to = 'b' }]",
    ] {
        sandbox.write("lambdaseal.toml", format!("{API}{setting}"));
        seen.push(digest(&sandbox));
    }
    seen.push(digest(sandbox.write("libs/util.py", "edited")));
    let distinct: std::collections::BTreeSet<_> = seen.iter().collect();
    assert_eq!(distinct.len(), seen.len(), "{seen:#?}");
}

#[test]
fn a_commands_output_does_not_count_but_its_input_does() {
    let config = format!("{API}command = 'sh build.sh'\ninclude = [{{ from = 'api/made' }}]");
    let sandbox = project(&config, &["api/app.ts"]);
    let script = "mkdir -p made; echo $$ | tee log > made/id; cp app.ts \"$LAMBDASEAL_OUT\"";
    sandbox.write("api/build.sh", script).commit();
    let first = digest(&sandbox);
    assert_eq!(digest(&sandbox), first);
    assert_ne!(digest(sandbox.write("api/app.ts", "edited")), first);
}

#[test]
fn without_git_ignored_files_and_usual_output_folders_do_not_count() {
    let sandbox = project(&format!("{API}command = 'sh build.sh'"), &["api/app.ts"]);
    let script = "mkdir -p dist; echo $$ | tee a.log > dist/id; cp app.ts \"$LAMBDASEAL_OUT\"";
    sandbox
        .write("api/build.sh", script)
        .write(".gitignore", "*.log");
    let first = digest(&sandbox);
    assert_eq!(digest(&sandbox), first);
    assert_ne!(digest(sandbox.write("api/app.ts", "edited")), first);
}

#[test]
fn what_a_command_reads_elsewhere_counts_once_it_is_named() {
    let config = format!("{API}command = 'cp ../libs/* \"$LAMBDASEAL_OUT\"'\n");
    let sandbox = project(&config, &["api/app.py", "libs/util.py"]);
    let unnamed = digest(&sandbox);
    assert_eq!(digest(sandbox.write("libs/util.py", "edited")), unnamed);

    sandbox.write("lambdaseal.toml", format!("{config}inputs = ['libs']"));
    let named = digest(&sandbox);
    assert_ne!(digest(sandbox.write("libs/util.py", "again")), named);

    sandbox.write("lambdaseal.toml", format!("{config}inputs = ['lib']"));
    let run = sandbox.run(&["package"]).exits(1);
    run.says("one of its `inputs`").says("did you mean `libs`?");
}
