//! The SBOMs of real builds, before CycloneDX's validator and osv-scanner.

use std::io::Write as _;

use super::node::{NPM, lock};
use super::*;
use crate::rig::scanners;

const CONFIG: &str = "
defaults.start_check = false

[functions]
python = { source = 'python', runtime = 'python3.12' }
node = { source = 'node', runtime = 'nodejs22.x', handler = 'index.handler' }
bundle = { source = 'bundle', runtime = 'nodejs22.x', handler = 'index.handler', build = 'esbuild' }
java = { source = 'java', runtime = 'java21' }
go = { source = 'go', runtime = 'provided.al2023' }
";

/// Gives the Go function one module, from a proxy that is a folder.
fn add_go_module(sandbox: &mut Sandbox) {
    let version = "proxy/example.com/scanned/@v/v1.2.0";
    sandbox.write(&format!("{version}.mod"), "module example.com/scanned\n");
    sandbox.write(&format!("{version}.info"), r#"{"Version":"v1.2.0"}"#);
    let file = std::fs::File::create(sandbox.path(&format!("{version}.zip"))).unwrap();
    let mut zip = zip::ZipWriter::new(file);
    zip.start_file(
        "example.com/scanned@v1.2.0/a.go",
        zip::write::SimpleFileOptions::default(),
    )
    .unwrap();
    zip.write_all(b"package scanned\nconst A = 1\n").unwrap();
    zip.finish().unwrap();
    sandbox.set(
        "GOPROXY",
        format!("file://{}", sandbox.path("proxy").display()),
    );
    sandbox.set("GOSUMDB", "off");
    run_in(sandbox, &sandbox.path("go"), &["go", "mod", "tidy"]);
}

#[test]
fn each_languages_sbom_is_valid_and_a_scanner_finds_an_advisory_through_it() {
    let mut sandbox = project(&[
        ("lambdaseal.toml", CONFIG),
        ("python/app.py", "import six\n"),
        ("python/requirements.txt", "six==1.17.0\n"),
        (
            "node/index.js",
            "exports.handler = async () => require('ms')(1);",
        ),
        ("node/package.json", r#"{"dependencies": {"ms": "2.1.3"}}"#),
        (
            "bundle/index.ts",
            "import ms from 'ms'; export const handler = async () => ms(1);",
        ),
        (
            "bundle/package.json",
            r#"{"dependencies": {"ms": "2.1.3"}, "devDependencies": {"esbuild": "0.28.2"}}"#,
        ),
        (
            "go/go.mod",
            "module example.com/shop\ngo 1.22\nrequire example.com/scanned v1.2.0\n",
        ),
        (
            "go/main.go",
            "package main\nimport \"example.com/scanned\"\nfunc main() { println(scanned.A) }\n",
        ),
    ]);
    sandbox.write(
        "java/lib/gson-2.10.jar",
        std::fs::read("/usr/share/java/gson.jar").unwrap(),
    );
    lock(&sandbox, "node", NPM);
    lock(&sandbox, "bundle", NPM);
    add_go_module(&mut sandbox);
    let artifacts = package(&sandbox);

    let advisories = [
        ["PyPI", "six", "1.17.0"],
        ["npm", "ms", "2.1.3"],
        ["Maven", "com.google.code.gson:gson", "2.10"],
        ["Go", "example.com/scanned", "1.2.0"],
    ];
    let database = scanners::database(&sandbox.outside("osv"), &advisories);
    sandbox.set_all([database, ("PATH".into(), scanners::path())]);
    let go = sandbox.tool("go", &["env", "GOVERSION"]).stdout;
    let stdlib = format!("pkg:golang/stdlib@{}", go.trim().trim_start_matches("go"));
    let mut files = Vec::new();
    for (name, ecosystem, urls) in [
        ("python", "PyPI", vec!["pkg:pypi/six@1.17.0"]),
        ("node", "npm", vec!["pkg:npm/ms@2.1.3"]),
        ("bundle", "npm", vec!["pkg:npm/ms@2.1.3"]),
        (
            "java",
            "Maven",
            vec!["pkg:maven/com.google.code.gson/gson@2.10"],
        ),
        (
            "go",
            "Go",
            vec!["pkg:golang/example.com/scanned@v1.2.0", &stdlib],
        ),
    ] {
        let zip = format!(
            "{name}/{}",
            &artifacts[name]["sha256"].as_str().unwrap()[..7]
        );
        let (run, file) = (
            sandbox.run(&["sbom", &zip]).success(),
            format!("{name}.cdx.json"),
        );
        let sbom = run.json();
        let found = sbom["components"].as_array().unwrap().iter();
        assert_eq!(
            found
                .map(|component| &component["purl"])
                .collect::<Vec<_>>(),
            urls
        );
        assert_eq!(sbom["compositions"], Value::Null, "{name}");

        sandbox.write(&file, run.stdout);
        let scan = [
            "scan",
            "source",
            "--offline",
            "--format",
            "json",
            "-L",
            &file,
        ];
        let findings = Run::of(sandbox.program("osv-scanner").args(scan))
            .exits(1)
            .json();
        let advisory = &findings["results"][0]["packages"][0]["vulnerabilities"][0];
        assert_eq!(advisory["id"], format!("TEST-{ecosystem}"), "{name}");
        files.push(file);
    }
    scanners::validate(
        &sandbox,
        &files.iter().map(String::as_str).collect::<Vec<_>>(),
    );
}
