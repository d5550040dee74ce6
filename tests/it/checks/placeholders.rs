//! Placeholders, whose bytes may never change.

use super::*;

/// The run, and the path of the placeholder's one file.
fn placeholder(name: &str, settings: &str) -> (Run, String) {
    let sandbox = Sandbox::new();
    let config = format!("[functions.{name}]\nplaceholder = true\n{settings}");
    let run = package(sandbox.write("lambdaseal.toml", config)).success();
    let path = zipped(&run, name).into_keys().collect();
    (run, path)
}

fn hash(run: &Run) -> String {
    let artifacts = run.json()["artifacts"].take();
    let artifact = artifacts.as_object().unwrap().values().next().unwrap();
    artifact["sha256"].as_str().unwrap().to_owned()
}

/// A new hash here would send a placeholder over the live code of every user who has one.
#[test]
fn the_hashes_are_fixed() {
    let mut found = String::new();
    for (runtime, handler) in [
        ("python3.13", "app.run"),
        ("nodejs22.x", "src/app.run"),
        ("ruby3.3", "app.Shop::Api.call"),
        ("java21", "com.shop.Api"),
        ("provided.al2023", "any"),
    ] {
        let (run, path) = placeholder(
            "api",
            &format!("runtime = '{runtime}'\nhandler = '{handler}'"),
        );
        found += &format!("{} {path}\n", hash(&run.never_says("warning")));
    }
    assert_eq!(found, GOLDEN);
}

const GOLDEN: &str = "\
5b43f9f892ddd6390ecd8bce510abf729fb09aa6ed237ba4833f464060bf9d1d app.py
121a855d556921b862cf04cf401cd408efc1e210aeef5675b2bc59b1449e76b3 src/app.js
e7a2ea16434c9f56c8315e1c829c9d0a944a8333c91d29e885d65b8c051f4566 app.rb
6b54b280a0964035622df2070e0d7c4a0b68ddebafaa8adab5dd4273ca9f3fbe PLACEHOLDER.txt
9eb43956e97745dec42ebc134943023e2204f651e3874b0bff612482fce2f568 bootstrap
";

#[test]
fn the_name_version_architecture_and_function_do_not_change_the_bytes() {
    for (old, new) in [("python3.9", "python3.14"), ("nodejs18.x", "nodejs24.x")] {
        let (one, _) = placeholder("one", &format!("runtime = '{old}'\nhandler = 'app.a'"));
        let settings = format!("runtime = '{new}'\nhandler = 'app.b'\narchitecture = 'arm64'");
        assert_eq!(hash(&one), hash(&placeholder("two", &settings).0));
    }
}

#[test]
fn a_handler_that_names_no_file_in_the_zip_is_only_a_warning() {
    for (runtime, handler, file) in [
        ("python3.9", "lambda_handler", "lambda_function.py"),
        ("nodejs22.x", "../../app.run", "index.js"),
        ("nodejs22.x", "/opt/nodejs/wrap.run", "index.js"),
    ] {
        let (run, path) = placeholder(
            "api",
            &format!("runtime = '{runtime}'\nhandler = '{handler}'"),
        );
        assert_eq!(path, file);
        run.says(&format!("warning: `api`: the handler `{handler}`"));
    }
}
