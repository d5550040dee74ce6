//! Keys and credentials in a package.

use super::*;

/// Packages a function in which this file is committed.
fn committed(settings: &str, path: &str, text: &str) -> Run {
    let sandbox = checkout(settings, &[(path, text)]);
    sandbox.commit();
    package(&sandbox)
}

/// Made here, so that no scanner takes this file for a leak.
fn key() -> String {
    format!(
        "-----BEGIN RSA PRIVATE KEY-----\n{}\n",
        "q7Rw2LpZ".repeat(8)
    )
}

/// A committed function, and then these files beside its code.
fn checkout(settings: &str, untracked: &[(&str, &str)]) -> Sandbox {
    let sandbox = function(settings, &["app.py"]);
    sandbox.commit();
    for (path, text) in untracked {
        sandbox.write(&format!("api/{path}"), text);
    }
    sandbox
}

#[test]
fn what_earlier_steps_leave_in_the_checkout_stays_behind() {
    let key = key();
    let aws = format!("export AWS_SECRET_ACCESS_KEY={}\n", "q7Rw2LpZ".repeat(5));
    let left = [
        (".env.staging", "STAGE=staging"),
        (".envrc", "dotenv"),
        ("gha-creds-0a1b.json", "{}"),
        ("deploy", key.as_str()),
        ("tests/real.pem", &key),
        ("session.sh", &aws),
        (".bundle/config", "BUNDLE_GEMS__ACME__IO: \"ci:horse\""),
    ];
    for settings in [
        "",
        "skip_checks = ['secrets']",
        "exclude = ['!.env.*', '!*.pem', '!tests/']",
        "command = 'cp -R . \"$LAMBDASEAL_OUT\"'",
        "command = 'cp app.py \"$LAMBDASEAL_OUT\"; cp deploy \"$LAMBDASEAL_OUT/renamed\"'",
    ] {
        let sandbox = checkout(settings, &left);
        let run = package(&sandbox).success();
        let run = run
            .says("left out for holding credentials")
            .never_says("q7Rw");
        assert!(zipped(&run, "api").keys().eq(["app.py"]), "{settings}");
    }
    let included = checkout("include = [{ from = 'lib' }]", &[]);
    included.write("lib/a.py", "code").write("lib/id_rsa", &key);
    assert_eq!(paths(&included, "api"), ["app.py", "lib/a.py"]);
}

#[test]
fn each_setting_in_the_advice_settles_a_file() {
    let files = [("certs/a b.pem", &*key())];
    let log = package(&checkout("", &files)).success().stderr;
    let quoted: Vec<&str> = log
        .split('`')
        .filter(|part| part.contains("/certs"))
        .collect();
    for (pattern, ships) in [(quoted[0], false), (quoted[1], true)] {
        let sandbox = checkout(&format!("exclude = [{pattern}]"), &files);
        let run = package(&sandbox).success().never_says("warning");
        assert_eq!(zipped(&run, "api").contains_key(files[0].0), ships);
    }
}

#[test]
fn a_file_that_the_function_needs_is_never_dropped_in_silence() {
    let opened = [("client.pem", &*key()), ("app.py", "open('client.pem')")];
    package(&checkout("", &opened))
        .exits(1)
        .says("the code names `client.pem`");
    package(&checkout("exclude = ['!client.pem']", &opened)).success();

    let generated = format!("KEY = {:?}", key());
    package(&checkout(
        "skip_checks = ['secrets']",
        &[("settings.py", &generated)],
    ))
    .exits(1)
    .says("a private key would ship in `settings.py`");

    let local = [("local_settings.py", "DB_PASSWORD = 'q7Rw2LpZ9d'")];
    package(&checkout("", &local))
        .exits(1)
        .says("a password would ship in `local_settings.py`");
    package(&checkout("exclude = ['/local_settings.py']", &local)).success();

    let sandbox = checkout("", &[(".env", "STAGE=prod")]);
    package(&sandbox).success().never_says("warning");
    sandbox.commit();
    package(&sandbox).success().says("`\"!/.env\"` to ship it");
}

#[test]
fn committed_credentials_stop_the_build_unless_they_are_meant() {
    for (path, text) in [
        ("server.pem", &*key()),
        (".env.production", "DB_PASSWORD=correcthorse"),
    ] {
        for settings in ["", "command = 'cp -R . \"$LAMBDASEAL_OUT\"'"] {
            committed(settings, path, text)
                .exits(1)
                .says(&format!("would ship in `{path}`"))
                .never_says("horse");
        }
    }
    for (settings, path, text) in [
        ("exclude = ['!server.pem']", "server.pem", &*key()),
        ("skip_checks = ['secrets']", "server.pem", &key()),
        ("", "tests/fixture.pem", &key()),
        ("", ".env.production", "LOG_LEVEL=info"),
    ] {
        let sandbox = checkout(settings, &[(path, text)]);
        sandbox.commit();
        let run = package(&sandbox).success().never_says("warning");
        assert!(zipped(&run, "api").contains_key(path));
    }
}

#[test]
fn a_copy_of_a_committed_file_counts_as_committed_whatever_other_copies_lie_around() {
    let settings =
        "command = 'mkdir -p a z; for to in a z \"$LAMBDASEAL_OUT\"; do cp m/* \"$to\"; done'";
    let sandbox = checkout(settings, &[("m/prod.env", "LOG_LEVEL=info")]);
    sandbox.commit();
    assert_eq!(paths(&sandbox, "api"), ["prod.env"]);
}

#[test]
fn a_published_packages_own_keys_ship_and_a_local_packages_do_not() {
    let key = key();
    let sandbox = checkout(
        "",
        &[
            ("node_modules/a/fixture.key", &key),
            ("moto/ca.key", &key),
            ("moto-5.dist-info/RECORD", "moto/ca.key,sha256=0,1"),
            ("ours/ca.key", &key),
            ("ours-1.dist-info/RECORD", "ours/ca.key,sha256=0,1"),
            ("ours-1.dist-info/direct_url.json", r#"{"dir_info": {}}"#),
            ("../linked/ca.key", &key),
        ],
    );
    sandbox.tool("ln", &["-s", "../../linked", "api/node_modules/linked"]);
    let mut keys = paths(&sandbox, "api");
    keys.retain(|path| path.ends_with(".key"));
    assert_eq!(keys, ["moto/ca.key", "node_modules/a/fixture.key"]);
}

#[test]
fn a_ready_made_zip_with_a_key_is_refused() {
    use std::io::Write as _;

    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    zip.start_file("conf/deploy", zip::write::SimpleFileOptions::default())
        .unwrap();
    zip.write_all(key().as_bytes()).unwrap();
    let sandbox = Sandbox::new();
    sandbox.write("api.zip", zip.finish().unwrap().into_inner());
    let run = sandbox.run(&["package", "api.zip"]).exits(1);
    run.says("credentials would ship in `conf/deploy`");
    sandbox
        .run(&["package", "api.zip", "--skip-check", "secrets"])
        .success();
}

#[test]
fn a_registrys_credentials_never_ship() {
    let settings = "build = 'none'\nexclude = ['!.npmrc']";
    for (path, text) in [
        (
            "requirements.txt",
            "--index-url https://ci:SECRET@example.com/simple",
        ),
        (
            "package.json",
            r#"{ "dependencies": { "a": "git+https://x:SECRET@example.com/a.git" } }"#,
        ),
        (".npmrc", "//example.com/:_authToken=SECRET"),
        (".npmrc", "fund=false\r\n_auth = SECRET"),
        ("requirements/dev.txt", "-i https://ci:SECRET$1@example.com"),
    ] {
        let run = committed(settings, path, text)
            .exits(1)
            .never_says("SECRET");
        run.says(&format!("a registry's credentials would ship in `{path}`"));
        committed(settings, path, &text.replace("SECRET", "${TOKEN}")).success();
    }
}

#[test]
fn a_name_that_only_ends_like_a_setting_is_no_credential() {
    for (path, text) in [
        ("requirements-dev.txt", "requests_auth==8.0.0"),
        ("pyproject.toml", "[tool.shop]\nreset_password = true"),
    ] {
        committed("build = 'none'", path, text).success();
    }
}
