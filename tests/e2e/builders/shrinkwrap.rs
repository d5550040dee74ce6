//! A project that is locked by `npm-shrinkwrap.json`, which npm 12 no longer reads.

use serde_json::json;

use super::node::{NPM, NPM_10, NPM_12, function, lock, with_tool};

#[test]
fn each_npm_installs_the_versions_of_a_shrinkwrap() {
    let hashes = [NPM_10, NPM_12].map(|(tool, _)| {
        let sandbox = with_tool(function(json!({"dependencies": {"ms": "2.1.1"}})), tool);
        lock(&sandbox, "api", NPM);
        // The range allows a newer version than the one that is locked.
        let locked = sandbox.read("api/package-lock.json");
        std::fs::remove_file(sandbox.path("api/package-lock.json")).unwrap();
        sandbox
            .write(
                "api/npm-shrinkwrap.json",
                locked.replace(r#""ms": "2.1.1""#, r#""ms": "^2.1.1""#),
            )
            .write("api/package.json", r#"{"dependencies": {"ms": "^2.1.1"}}"#)
            .write(
                "api/index.js",
                "exports.handler = () => require('ms/package.json').version",
            );
        let built = sandbox.run(&["package", "--json"]).success().json();
        let zip = built["artifacts"]["api"]["path"].as_str().unwrap();
        let installed = sandbox.tool("unzip", &["-p", zip, "node_modules/ms/package.json"]);
        assert_eq!(installed.json()["version"], "2.1.1", "{tool}");
        assert!(sandbox.path("api/npm-shrinkwrap.json").exists());
        built["artifacts"]["api"]["sha256"].clone()
    });
    assert_eq!(hashes[0], hashes[1]);
}
