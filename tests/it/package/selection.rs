//! Which files ship, and where.

use std::io::Write;

use super::{API, chmod, link, open, package, paths, project, unzip};
use crate::support::s3::{FakeS3, sha256_hex};

#[tokio::test]
async fn a_folder_needs_no_config_credentials_or_network() {
    let mut sandbox = project("not even TOML", &["my code/app.py", "my code/notes.md"]);
    let s3 = FakeS3::start().await;
    sandbox.set_all(s3.env());
    sandbox.env.retain(|name, _| !name.contains("KEY"));
    sandbox.write(
        "../home/.aws/config",
        "[default]\ncredential_process = touch asked",
    );
    let flags = "--runtime python3.13 --handler app.run --architecture arm64 --exclude *.md";
    sandbox.write("my code/app.py", "def run(event, context): pass\n");
    let args: Vec<&str> = ["my code"].into_iter().chain(flags.split(' ')).collect();
    let artifact = &package(&sandbox, &args)["my-code"];
    assert_eq!(paths(artifact), ["app.py"]);
    assert_eq!(artifact["architecture"], "arm64");
    assert_eq!(artifact["handler"], "app.run");
    assert!(artifact["bucket"].is_null());
    assert!(s3.calls().is_empty() && !sandbox.path("asked").exists());

    let key = artifact["key"].as_str().unwrap();
    let stored = std::fs::read(sandbox.path(".lambdaseal/store").join(key)).unwrap();
    assert_eq!(key, format!("my-code/{}.zip", sha256_hex(&stored)));
    assert_eq!(artifact["size"], stored.len());
    assert_eq!(artifact["unzipped_size"], 30);
}

#[test]
fn working_files_and_secrets_are_left_out_but_ignored_files_ship() {
    let left_out = [
        ".git/config",
        ".terraform/providers/x",
        ".terragrunt-cache/x/y",
        "infra/terraform.tfstate",
        "terraform.tfstate.backup",
        "lib/__pycache__/a.pyc",
        "lib/.DS_Store",
        ".env",
        ".npmrc",
    ];
    let sandbox = project("[functions.api]\nsource = '.'", &left_out);
    sandbox
        .write(".gitignore", "dist/\n")
        .write("dist/a.js", "");
    let first = package(&sandbox, &[]);
    assert_eq!(paths(&first["api"]), ["dist/a.js"]);
    // The first run's output is now inside the source.
    assert_eq!(package(&sandbox, &[])["api"]["key"], first["api"]["key"]);
}

#[test]
fn excludes_add_to_the_defaults_and_can_bring_a_file_back() {
    let config = "[defaults]\nexclude = ['*.md', 'tests/']\n[functions.api]\nsource = 'api'\n\
                  exclude = ['!.env', '!keep.md', './top.txt']";
    let files = ".env a.md keep.md top.txt lib/top.txt lib/tests/t.py tests";
    let sandbox = project(config, &[]);
    for file in files.split(' ') {
        sandbox.write(&format!("api/{file}"), "");
    }
    let shipped = paths(&package(&sandbox, &[])["api"]);
    assert_eq!(shipped, [".env", "keep.md", "lib/top.txt", "tests"]);
}

#[test]
fn includes_go_where_they_are_sent() {
    let config = "[functions.api]\nsource = 'api/app.py'\ninclude = [
        { from = 'libs/common' }, { from = 'libs/common', to = 'a/b' },
        { from = 'libs/flat', to = '.' }, { from = 'prod.ini', to = 'app.ini' },
        { from = 'prod.ini', to = 'etc/' }, { from = 'prod.ini', to = '.' }]";
    let files = [
        "api/app.py",
        "api/other.py",
        "libs/common/c.py",
        "libs/flat/f.py",
    ];
    let sandbox = project(config, &files);
    sandbox.write("prod.ini", "x").write("libs/flat/.env", "");
    let files = unzip(&package(&sandbox, &[])["api"]);
    let expected = "a/b/c.py app.ini app.py common/c.py etc/prod.ini f.py prod.ini";
    assert!(files.keys().eq(expected.split(' ')), "{files:?}");
    assert_eq!(files["a/b/c.py"], "libs/common/c.py");
}

#[test]
fn an_included_file_keeps_its_name_though_it_is_a_link_or_a_command_makes_it() {
    let config = "[functions.api]\nsource = 'api'
        command = 'echo built > ../tool && cp app.py \"$LAMBDASEAL_OUT\"'
        include = [{ from = 'tool', to = 'bin/' }, { from = 'app.ini', to = '.' },
                   { from = 'libs', to = 'lib/' }]";
    let sandbox = project(config, &["api/app.py", "prod.ini", "libs/a.py"]);
    link(&sandbox, "app.ini", "prod.ini");
    // The second run finds what the first one built.
    for _ in 0..2 {
        let paths = paths(&package(&sandbox, &[])["api"]);
        assert_eq!(paths, ["app.ini", "app.py", "bin/tool", "lib/a.py"]);
    }
}

#[test]
fn links_are_followed_and_their_siblings_kept() {
    let files = [
        "api/a.py",
        "api/m.py",
        "api/z.py",
        "libs/x.py",
        "libs/y/y.py",
    ];
    let sandbox = project(&format!("{API}exclude = ['gone/']"), &files);
    link(&sandbox, "api/b", "../libs");
    link(&sandbox, "api/c", "b/y");
    link(&sandbox, "api/n.py", "../libs/x.py");
    link(&sandbox, "api/gone", "nowhere");
    let files = unzip(&package(&sandbox, &[])["api"]);
    let expected = "a.py b/x.py b/y/y.py c/y.py m.py n.py z.py";
    assert!(files.keys().eq(expected.split(' ')), "{files:?}");
    assert_eq!(files["n.py"], "libs/x.py");
}

#[test]
fn entries_have_one_date_two_modes_and_no_extra_fields() {
    let sandbox = project(API, &["api/bootstrap", "api/run", "api/a/é 日本.txt"]);
    sandbox.write("api/a.empty", "");
    chmod(&sandbox, "api/run", 0o700);
    chmod(&sandbox, "api/a.empty", 0o600);
    let mut zip = open(&package(&sandbox, &[])["api"]);
    let expected = [
        ("a.empty", 0o644),
        ("a/é 日本.txt", 0o644),
        ("bootstrap", 0o755),
        ("run", 0o755),
    ];
    assert_eq!(zip.len(), expected.len());
    for (index, (path, mode)) in expected.into_iter().enumerate() {
        let file = zip.by_index(index).unwrap();
        assert_eq!(file.name().unwrap(), path);
        assert_eq!(file.unix_mode(), Some(0o100_000 | mode), "{path}");
        assert_eq!(
            file.last_modified().unwrap().to_string(),
            "1980-01-01 00:00:00"
        );
        assert_eq!(file.extra_data_fields().count(), 0);
        assert_eq!(file.compression(), zip::CompressionMethod::Stored);
    }
}

#[test]
fn a_ready_made_archive_is_stored_byte_for_byte() {
    let mut jar = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    let options = zip::write::SimpleFileOptions::default();
    jar.start_file("Main.class", options).unwrap();
    jar.write_all(b"code").unwrap();
    let jar = jar.finish().unwrap().into_inner();
    let config = "[defaults]\nexclude = ['*.class']\n[functions.api]\nsource = 'out/api.jar'";
    let sandbox = project(config, &[]);
    sandbox.write("out/api.jar", &jar);
    let artifact = &package(&sandbox, &[])["api"];
    assert_eq!(artifact["sha256"], sha256_hex(&jar));
    assert_eq!(artifact["unzipped_size"], 4);
    assert_eq!(
        std::fs::read(artifact["path"].as_str().unwrap()).unwrap(),
        jar
    );
}

#[test]
fn only_builds_what_it_names() {
    let config = format!("{API}[functions.broken]\nsource = 'missing'");
    let sandbox = project(&config, &["api/app.py"]);
    let artifacts = package(&sandbox, &["--only", "api"]);
    assert!(artifacts.as_object().unwrap().keys().eq(["api"]));
    let run = sandbox.run(&["package", "--only", "apii"]);
    run.exits(2).says("did you mean `api`?");
}
