//! Code that a plain run of esbuild would break. Each handler is called from the unzipped package.

use serde_json::json;

use super::esbuild::{function, invoke};
use super::node::{NPM, lock, packages};
use super::*;

/// Packages the function with no warning, and returns its folder and its handler's answer.
#[track_caller]
fn answer(sandbox: &Sandbox, file: &str) -> (PathBuf, String) {
    let run = sandbox.run(&["package", "--json"]).success();
    let dir = unzip(
        sandbox,
        &run.never_says("warning").json()["artifacts"]["api"],
    );
    let answer = invoke(sandbox, &dir, file);
    (dir, answer)
}

/// Adds a dependency from a tarball, which installs as a published package does.
fn add_package(sandbox: &Sandbox, manifest: Value, files: &[(&str, &str)]) {
    let name = manifest["name"].as_str().unwrap();
    sandbox.write(
        &format!("../{name}/package/package.json"),
        manifest.to_string(),
    );
    for (path, text) in files {
        sandbox.write(&format!("../{name}/package/{path}"), text);
    }
    let (tarball, folder) = (format!("api/{name}.tgz"), format!("../{name}"));
    sandbox.tool("tar", &["-czf", &tarball, "-C", &folder, "package"]);
    let mut own: Value = serde_json::from_str(&sandbox.read("api/package.json")).unwrap();
    own["dependencies"][name] = format!("file:{name}.tgz").into();
    lock(
        sandbox.write("api/package.json", own.to_string()),
        "api",
        NPM,
    );
}

fn add_settings(sandbox: &Sandbox, settings: &str) {
    sandbox.write(
        "lambdaseal.toml",
        sandbox.read("lambdaseal.toml") + settings + "\n",
    );
}

#[test]
fn a_native_package_ships_beside_the_bundle() {
    let code = "import sharp from 'sharp'; import ms from 'ms';\n\
        const tile = () => sharp({ create: { width: 8, height: 8, channels: 3, background: 'teal' } });\n\
        export const handler = async () => ms((await tile().resize(4).png().toBuffer({ resolveWithObject: true })).info.width);";
    let manifest = json!({ "dependencies": { "sharp": "0.33.5", "ms": "2.1.3" } });
    let (dir, answer) = answer(&function("", manifest, code), "index.js");
    assert_eq!(answer, "4ms");
    assert!(!dir.join("node_modules/ms").exists());
}

#[test]
fn a_package_that_opens_its_own_files_ships_beside_the_bundle_unless_told_otherwise() {
    let code = "import Document from 'pdfkit';\n\
        export const handler = async () => { const receipt = new Document(); receipt.text('Paid').end();\n\
        return Buffer.concat(await receipt.toArray()).subarray(0, 4).toString(); };";
    let sandbox = function("", json!({ "dependencies": { "pdfkit": "0.15.2" } }), code);
    assert_eq!(answer(&sandbox, "index.js").1, "%PDF");

    add_settings(&sandbox, "external = ['!*']");
    let dir = unzip(&sandbox, &package(&sandbox)["api"]);
    assert!(!dir.join("node_modules").exists());
}

#[test]
fn a_local_package_that_opens_its_own_files_finds_them_with_or_without_include() {
    let code = "import text from 'texts'; export const handler = () => text;";
    let sandbox = function("", json!({}), code);
    let manifest = sandbox.read("api/package.json");
    let manifest = manifest.replacen('{', r#"{ "dependencies": { "texts": "file:../texts" },"#, 1);
    let text = "module.exports = require('fs').readFileSync(__dirname + '/a.txt', 'utf8');";
    sandbox.write("texts/package.json", r#"{ "name": "texts" }"#);
    sandbox
        .write("texts/index.js", text)
        .write("texts/a.txt", "hello");
    lock(sandbox.write("api/package.json", manifest), "api", NPM);
    assert_eq!(answer(&sandbox, "index.js").1, "hello");

    add_settings(&sandbox, "include = [{ from = 'texts/a.txt' }]");
    let (dir, answer) = answer(&sandbox, "index.js");
    assert_eq!((answer.as_str(), packages(&dir)), ("hello", vec![]));
}

#[test]
fn a_package_that_only_mentions_its_folder_stays_in_the_bundle() {
    let code = "import { word } from 'words'; export const handler = () => word;";
    let sandbox = function("", json!({}), code);
    let text = "// __dirname\nexports.word = ((__filename) => __filename)('import.meta');";
    add_package(
        &sandbox,
        json!({ "name": "words", "version": "1.0.0" }),
        &[("index.js", text)],
    );
    let (dir, answer) = answer(&sandbox, "index.js");
    assert_eq!((answer.as_str(), packages(&dir)), ("import.meta", vec![]));
}

#[test]
fn import_meta_works_in_commonjs_for_the_function_and_for_a_package() {
    let code = "import { createMessage } from 'openpgp';\n\
        export const handler = async () => [(await createMessage({ text: 'ping' })).getText(),\n\
        import.meta.url === `file://${process.cwd()}/index.js`, import.meta.dirname === process.cwd()].join();";
    let manifest = json!({ "dependencies": { "openpgp": "6.1.1" } });
    let sandbox = function("sourcemap = true\n", manifest, code);
    assert_eq!(answer(&sandbox, "index.js").1, "ping,true,true");

    add_settings(&sandbox, "external = ['!openpgp']\nminify = true");
    let dir = unzip(&sandbox, &package_reproducibly(&sandbox)["api"]);
    assert_eq!(invoke(&sandbox, &dir, "index.js"), "ping,true,true");
    assert!(packages(&dir).is_empty());
}

#[test]
fn a_module_that_needs_its_files_makes_the_bundle_a_module_if_it_can_be_one() {
    let code = "import { read } from 'texts'; if (require.main === module) throw 'run by hand';\n\
                export const handler = () => read();";
    let sandbox = function("", json!({}), code);
    let text = "import { readFileSync } from 'node:fs';\n\
                export const read = () => readFileSync(new URL('./a.txt', import.meta.url), 'utf8');";
    let manifest = json!({ "name": "texts", "version": "1.0.0", "type": "module" });
    add_package(
        &sandbox,
        manifest,
        &[("index.js", text), ("a.txt", "hello")],
    );
    assert_eq!(answer(&sandbox, "index.mjs").1, "hello");

    add_settings(&sandbox, "esbuild_args = ['--format=cjs']");
    let run = sandbox.run(&["package"]).success();
    run.says("`texts` may open files of its own")
        .says("`await import()`");
    let advised = "export const handler = async () => (await import('texts')).read();";
    sandbox.write("api/src/index.ts", advised);
    assert_eq!(answer(&sandbox, "index.js").1, "hello");
}

#[test]
fn a_module_gets_every_name_of_a_commonjs_package_beside_it() {
    let code = "import { open } from 'store'; import { more } from 'store/extra';\n\
                export const handler = () => open() + more;";
    let sandbox = function("", json!({ "type": "module" }), code);
    // Node's own `import` cannot find these names.
    let text =
        "Object.assign(exports, { open: () => require('fs').readFileSync(__dirname + '/a.txt') });";
    let files = [
        ("index.js", text),
        ("extra.js", "Object.assign(exports, { more: '!' });"),
        ("a.txt", "hello"),
    ];
    add_package(
        &sandbox,
        json!({ "name": "store", "version": "1.0.0" }),
        &files,
    );
    let dir = unzip(&sandbox, &package_reproducibly(&sandbox)["api"]);
    assert_eq!(invoke(&sandbox, &dir, "index.mjs"), "hello!");
}

#[test]
fn a_package_that_cannot_be_bundled_ships_with_the_peers_that_the_function_has() {
    let code = "import orm from 'orm'; import ms from 'ms';\n\
                export const handler = () => [orm.ms === ms, orm.driver()(1)].join();";
    let manifest = json!({ "dependencies": { "ms": "2.1.3", "is-number": "7.0.0" } });
    let sandbox = function("", manifest, code);
    let text = "exports.ms = require('ms'); exports.driver = (other) => other ? require('absent') : require('is-number');";
    let optional = json!({ "optional": true });
    let manifest = json!({
        "name": "orm", "version": "1.0.0", "peerDependencies": { "ms": "*" },
        "peerDependenciesMeta": { "absent": optional, "is-number": optional },
    });
    add_package(&sandbox, manifest, &[("index.js", text)]);
    assert_eq!(answer(&sandbox, "index.js").1, "true,true");
}

#[test]
fn each_user_of_a_package_beside_the_bundle_keeps_its_own_version() {
    let code = "import own from 'texts'; import others from 'old'; export const handler = () => own + others;";
    let sandbox = function("", json!({}), code);
    let text = "module.exports = require('fs').readFileSync(__dirname + '/a.txt', 'utf8');";
    let files = [("index.js", text), ("a.txt", "new, ")];
    add_package(
        &sandbox,
        json!({ "name": "texts", "version": "2.0.0" }),
        &files,
    );
    let manifest = json!({ "name": "old", "version": "1.0.0", "dependencies": { "texts": "1" }, "bundleDependencies": ["texts"] });
    let files = [
        ("index.js", "module.exports = require('texts');"),
        (
            "node_modules/texts/package.json",
            r#"{ "name": "texts", "version": "1.0.0" }"#,
        ),
        ("node_modules/texts/index.js", text),
        ("node_modules/texts/a.txt", "old"),
    ];
    add_package(&sandbox, manifest, &files);
    assert_eq!(answer(&sandbox, "index.js").1, "new, old");
}

#[test]
fn decorator_metadata_is_emitted_by_the_projects_typescript() {
    let code = "import 'reflect-metadata'; import { container, injectable } from 'tsyringe';\n\
        import { Rates, Country } from './rates';\n\
        @injectable() class Invoices { constructor(private rates: Rates) {} vat(_?: Country): string { return this.rates.vat(); } }\n\
        const invoices = container.resolve(Invoices);\n\
        export const handler = async () => invoices.vat();";
    let rates = "import { injectable } from 'tsyringe';\nexport interface Country {}\n\
        @injectable() class Table { standard = 21; }\n\
        @injectable() export class Rates { constructor(private table: Table) {}\n\
        vat() { return [this.table.standard, /rates.ts:\\d+/.exec(Error().stack!)].join(); } }";
    let mut manifest =
        json!({ "dependencies": { "reflect-metadata": "0.2.2", "tsyringe": "4.10.0" } });
    let sandbox = function("sourcemap = true\n", manifest.clone(), code);
    let options = json!({ "module": "commonjs", "experimentalDecorators": true, "emitDecoratorMetadata": true });
    sandbox.write(
        "base.json",
        json!({ "compilerOptions": options }).to_string(),
    );
    sandbox.write("api/tsconfig.json", r#"{ "extends": "../base.json" }"#);
    let run = sandbox.write("api/src/rates.ts", rates).run(&["package"]);
    run.exits(1).says("npm install --save-dev typescript");

    // A second function with the same files must find them as they were written.
    let other = sandbox
        .read("lambdaseal.toml")
        .replace("functions.api", "functions.same");
    add_settings(&sandbox, &other.replace("sourcemap = true", ""));
    for typescript in ["5.4.5", "5.8.3", "7.1.2"] {
        manifest["devDependencies"] = json!({ "esbuild": "0.25.0", "typescript": typescript });
        lock(
            sandbox.write("api/package.json", manifest.to_string()),
            "api",
            NPM,
        );
        let artifacts = if typescript == "5.8.3" {
            package_reproducibly(&sandbox)
        } else {
            package(&sandbox)
        };
        for (name, expected) in [("api", "21,rates.ts:5"), ("same", "21,")] {
            let dir = unzip(&sandbox, &artifacts[name]);
            assert_eq!(invoke(&sandbox, &dir, "index.js"), expected, "{typescript}");
        }
    }
}
