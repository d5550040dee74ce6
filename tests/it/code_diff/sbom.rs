//! `sbom`, on zips that other tools could have made.

use serde_json::json;

use super::*;

fn sbom(content: &Files) -> Value {
    let sandbox = Sandbox::new();
    sandbox.write("a.zip", zip(content));
    sandbox.run(&["sbom", "a.zip"]).success().json()
}

/// Each package's URL, or else its name and what is unknown of it.
fn packages(sbom: &Value) -> Vec<String> {
    let describe = |component: &Value| match component["purl"].as_str() {
        Some(purl) => purl.to_owned(),
        None => format!(
            "{} lacks its {}",
            component["name"], component["properties"][0]["value"]
        )
        .replace('"', ""),
    };
    sbom["components"]
        .as_array()
        .unwrap()
        .iter()
        .map(describe)
        .collect()
}

fn jar(path: &str, artifacts: &[(&str, &str, &str)]) -> Files {
    let mut inside = files(&[("A.class", "")]);
    for (group, artifact, version) in artifacts {
        let properties =
            format!("#Maven\r\nversion={version}\r\ngroupId={group}\r\nartifactId={artifact}\r\n");
        inside.push((
            format!("META-INF/maven/{group}/{artifact}/pom.properties"),
            properties.into(),
        ));
    }
    vec![(path.to_owned(), zip(&inside))]
}

#[test]
fn each_ecosystems_packages_get_their_urls_and_the_text_never_varies() {
    let deps = json!({"runtimeTarget": {"name": "net"}, "targets": {"net": {"Newtonsoft.Json/13.0.3": {}}}});
    let content = [
        wheel("python/", "Zope_Interface", "7.0+local"),
        node_module("node_modules/@scope/a", "1.0.0"),
        node_module("node_modules/b/node_modules/@scope/a", "2.0.0"),
        jar(
            "lib/app-1.jar",
            &[("org.shop", "app", "1"), ("org.log", "shaded", "2.14")],
        ),
        files(&[
            ("six-1.16.0-py3.12.egg-info/PKG-INFO", ""),
            (
                "node_modules/alias/package.json",
                r#"{"name": "real", "version": "3.0.0"}"#,
            ),
            ("bundled-dependencies.json", r#"{"ms": ["2.1.3"]}"#),
            ("Api.deps.json", &deps.to_string()),
            ("vendor/bundle/ruby/3.4.0/gems/rack-3.1.8/lib/rack.rb", ""),
        ]),
    ];
    let document = sbom(&content.concat());
    let expected = [
        "pkg:pypi/six@1.16.0",
        "pkg:pypi/zope-interface@7.0%2Blocal",
        "pkg:npm/%40scope/a@1.0.0",
        "pkg:npm/%40scope/a@2.0.0",
        "pkg:npm/ms@2.1.3",
        "pkg:npm/real@3.0.0",
        "pkg:maven/org.log/shaded@2.14",
        "pkg:maven/org.shop/app@1",
        "pkg:nuget/Newtonsoft.Json@13.0.3",
        "pkg:gem/rack@3.1.8",
    ];
    assert_eq!(packages(&document), expected);
    assert_eq!(document["dependencies"][0]["dependsOn"], json!(expected));
    assert_eq!(document["compositions"], Value::Null);
    assert_eq!(document, sbom(&content.concat()));
}

#[test]
fn a_package_that_lacks_a_part_of_its_url_is_listed_without_one() {
    let content = [
        jar("lib/okio-3.6.0.jar", &[]),
        files(&[
            ("node_modules/broken/package.json", "{"),
            ("bundled-dependencies.json", r#"{"local": ["unknown"]}"#),
            (
                "vendor/bundle/ruby/3.4.0/bundler/gems/my-gem-0123abc/lib/a.rb",
                "",
            ),
        ]),
    ];
    let document = sbom(&content.concat());
    let expected = [
        "broken lacks its version",
        "local lacks its version",
        "okio lacks its group",
        "my-gem lacks its version",
    ];
    assert_eq!(packages(&document), expected);
    assert_eq!(document["compositions"][0]["aggregate"], "unknown");
}

#[test]
fn what_cannot_be_seen_is_unknown_and_never_none() {
    let bundle = "x".repeat(100_000);
    let beside_a_package = |file| [wheel("", "six", "1"), files(&[file])].concat();
    for (content, reason) in [
        (files(&[("app.py", "")]), "No package names itself"),
        (
            beside_a_package(("index.js", &*bundle)),
            "`index.js` may be a bundle",
        ),
        (
            beside_a_package(("bootstrap", "\x7fELF")),
            "`bootstrap` is a program",
        ),
        (
            beside_a_package(("lib/a-1.jar", "no zip")),
            "`lib/a-1.jar` cannot be read",
        ),
    ] {
        let document = sbom(&content);
        let property = &document["metadata"]["component"]["properties"][0];
        assert_eq!(property["name"], "lambdaseal:unknown");
        assert!(
            property["value"].as_str().unwrap().starts_with(reason),
            "{property}"
        );
        assert_eq!(document["compositions"][0]["aggregate"], "unknown");
        assert_ne!(document["dependencies"][0]["dependsOn"], json!([]));
    }
}

#[test]
fn what_is_no_zip_or_has_no_history_gives_no_document() {
    let sandbox = Sandbox::new();
    sandbox.write("a.zip", "text");
    sandbox
        .run(&["sbom", "a.zip"])
        .exits(1)
        .says("is not a zip")
        .never_says("CycloneDX");
    sandbox
        .run(&["sbom"])
        .exits(1)
        .says("has no apply in its history")
        .never_says("CycloneDX");
    sandbox.run(&["sbom", "a.zip", "--stack", "prod"]).exits(2);
    sandbox
        .run(&["status", "--package", "six"])
        .success()
        .says("Unknown for default:");
}
