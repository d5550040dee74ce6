//! Keys and credentials in a package.

use super::*;

fn with(settings: &str, path: &str, text: &str) -> Run {
    package(function(settings, &["app.py"]).write(&format!("api/{path}"), text))
}

fn pem(kind: &str) -> String {
    format!("-----BEGIN {kind}-----\nAAAA\n-----END {kind}-----\n")
}

#[test]
fn a_private_key_or_credentials_file_is_a_warning() {
    let key = pem("RSA PRIVATE KEY");
    for path in [
        "certs/server.pem",
        "id_ed25519",
        "service-account.json",
        ".aws/credentials",
    ] {
        with("", path, &key)
            .success()
            .says(&format!("credentials would ship in `{path}`"));
    }
    for (settings, path, text) in [
        ("skip_checks = ['secrets']", "server.pem", &key),
        ("", "certifi/cacert.pem", &pem("CERTIFICATE")),
        ("", "node_modules/a/fixture.key", &key),
    ] {
        with(settings, path, text).success().never_says("warning");
    }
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
        let run = with(settings, path, text).exits(1).never_says("SECRET");
        run.says(&format!("a registry's credentials would ship in `{path}`"));
        with(settings, path, &text.replace("SECRET", "${TOKEN}")).success();
    }
}

#[test]
fn a_name_that_only_ends_like_a_setting_is_no_credential() {
    for (path, text) in [
        ("requirements-dev.txt", "requests_auth==8.0.0"),
        ("pyproject.toml", "[tool.shop]\nreset_password = true"),
    ] {
        with("build = 'none'", path, text).success();
    }
}
