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
e6480943c2486f31e2b5f403bd87a641f28580347328c34446ff6461a91d2c8c app.py
63ad16e6d56a2214325aa3a79393a5d7372f564296061bdc099d5f6d85593426 src/app.js
2ef7de1c3b2d28abb12768c468fd1f9623a1507f4a3fcb547ca5ecc700552d13 app.rb
1110f79aad593bb38e77dea75fb213ca91d55e51bf13c41406388b65e6883df7 PLACEHOLDER.txt
24048ea928e937bb88916c123c2b5a3b5785b8ba5765fbeaf07d102f6a577721 bootstrap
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
