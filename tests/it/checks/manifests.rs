//! Which manifests are installed, those that are not, and the `manifest` key.

use super::*;

fn hash(run: &Run) -> String {
    run.json()["artifacts"]["api"]["sha256"]
        .as_str()
        .unwrap()
        .to_owned()
}

const POM: &str = "<project><artifactId>api</artifactId></project>";

fn with_files(settings: &str, files: &[(&str, &str)]) -> Sandbox {
    let mut sandbox = function(settings, &["notes.txt"]);
    for (path, text) in files {
        sandbox.write(path, text);
    }
    sandbox.write(".git", "");
    only_tools(&mut sandbox, &[]);
    sandbox
}

#[test]
fn a_manifest_means_its_builder_unless_build_is_none() {
    let cases = [
        ("python3.12", "Pipfile", "[packages]\nidna = '==3.10'", "uv"),
        ("python3.13", "setup.py", "setup(install_requires=x)", "uv"),
        (
            "python3.13",
            "setup.cfg",
            "[options]\ninstall_requires = six",
            "uv",
        ),
        ("python3.13", "pylock.toml", "lock-version = '1.0'", "uv"),
        ("ruby3.4", "Gemfile", "gem 'rack'", "ruby"),
        ("ruby3.4", "gems.rb", "gemspec", "ruby"),
        ("java21", "pom.xml", POM, "mvn"),
        ("java21", "build.gradle.kts", "", "gradle"),
        ("dotnet10", "Api.csproj", "<Project/>", "dotnet"),
        ("provided.al2023", "Api.csproj", "<Project/>", "dotnet"),
    ];
    for (runtime, name, text, tool) in cases {
        let project = |more: &str| {
            let files = [
                (&*format!("api/{name}"), text),
                ("api/pyproject.toml", "[tool.ruff]"),
                ("api/bootstrap", "#!/bin/sh"),
                ("api/lib/api.jar", ""),
            ];
            with_files(&format!("runtime = '{runtime}'\n{more}"), &files)
        };
        for more in ["", "skip_checks = ['handler', 'bootstrap', 'manifest']"] {
            package(&project(more))
                .exits(1)
                .says(&format!("`{tool}` is not on PATH"));
        }
        let sandbox = project("build = 'none'");
        let as_it_is = package(&sandbox).success().never_says("warning");
        assert!(zipped(&as_it_is, "api").contains_key(name));
    }
}

#[test]
fn a_handler_in_typescript_is_bundled_whatever_else_the_function_has() {
    let files = [
        (
            "api/package.json",
            r#"{ "devDependencies": { "esbuild": "0.25.0" } }"#,
        ),
        ("api/app.ts", "export const handler = () => 1"),
        ("shared/data.txt", "text"),
    ];
    for more in [
        "include = [{ from = 'shared' }]",
        "skip_checks = ['handler']",
        "layers = ['shared']\n[layers.shared]\nsource = 'shared'",
    ] {
        let settings = format!("runtime = 'nodejs22.x'\nhandler = 'app.handler'\n{more}");
        package(&with_files(&settings, &files))
            .exits(1)
            .says("`npm` is not on PATH");
    }
}

#[test]
fn a_sources_only_list_must_be_installed_or_declined() {
    let run = |more: &str| {
        let files = [("api/requirements-prod.txt", "six==1.17.0\nboto3")];
        package(&with_files(
            &format!("runtime = 'python3.13'\n{more}"),
            &files,
        ))
    };
    let setting = "manifest = \"api/requirements-prod.txt\"";
    run("")
        .exits(1)
        .says("so the zip lacks six\n")
        .says(setting);
    run(setting).exits(1).says("`uv` is not on PATH");
    let [declined, unchecked] = ["build = 'none'", "skip_checks = ['manifest']"]
        .map(|more| hash(&run(more).success().never_says("warning")));
    assert_eq!(declined, unchecked);
}

#[test]
fn a_manifest_for_development_or_for_a_layer_needs_no_tool() {
    let python = "runtime = 'python3.13'";
    let with_layer = format!("{python}\nlayers = ['deps']\n[layers.deps]\nsource = 'deps'");
    for (settings, file) in [
        (
            "runtime = 'ruby3.4'",
            ("api/Gemfile", "gem 'rspec', group: :test"),
        ),
        (python, ("api/requirements-dev.txt", "pytest")),
        (python, ("api/setup.cfg", "[flake8]\nx = 1")),
        (
            python,
            ("api/setup.py", "def handler(event, context): pass"),
        ),
        (python, ("api/Pipfile", "[dev-packages]\npytest = '*'")),
        (&with_layer, ("api/requirements-layer.txt", "PyYAML")),
    ] {
        let files = [file, ("deps/python/pyyaml-6.0.dist-info/RECORD", "x")];
        let sandbox = with_files(settings, &files);
        let run = package(&sandbox).success();
        assert!(zipped(&run.never_says("warning"), "api").contains_key(&file.0[4..]));
    }
}

#[test]
fn a_manifest_above_the_source_counts_only_if_the_code_imports_from_it() {
    for (runtime, manifest, text, file, import) in [
        (
            "python3.13",
            "requirements.txt",
            "boto3\nsix",
            "api/app.py",
            "import boto3\nfrom X import y",
        ),
        (
            "nodejs22.x",
            "package.json",
            r#"{"dependencies": {"six": "1"}}"#,
            "api/app.js",
            "require('X/y')",
        ),
    ] {
        let run = |name| {
            package(&with_files(
                &format!("runtime = '{runtime}'"),
                &[(manifest, text), (file, &import.replace('X', name))],
            ))
        };
        run("own").success().never_says("warning");
        run("six")
            .success()
            .says(&format!("lacks six; set `manifest = \"{manifest}\"`"));
    }
}

#[test]
fn a_manifest_beside_a_handler_in_a_subfolder_gets_a_warning() {
    for (runtime, code, manifest) in [
        (
            "python3.13",
            ("api/src/app.py", "import six"),
            ("api/src/requirements.txt", "six"),
        ),
        (
            "python3.13",
            ("api/src/app.py", "import six"),
            ("api/src/setup.cfg", "[options]\rinstall-requires =\r six\r"),
        ),
        (
            "nodejs22.x",
            ("api/src/app.js", "require('six')"),
            (
                "api/src/package.json",
                r#"{ "dependencies": { "six": "1" } }"#,
            ),
        ),
    ] {
        let settings = format!("runtime = '{runtime}'\nhandler = 'src/app.handler'");
        let run = package(&with_files(&settings, &[code, manifest])).success();
        run.says(&format!("lacks six; set `manifest = \"{}\"`", manifest.0));
    }
}

#[test]
fn a_manifest_that_cannot_be_used_is_refused_with_the_reason() {
    let files = [
        ("api/env.yml", "a: b"),
        ("api/x.mod", ""),
        ("api/pom.xml", "<project>"),
        ("api/A.csproj", ""),
        ("api/B.csproj", ""),
    ];
    for (settings, code, said) in [
        (
            "runtime = 'python3.13'\nmanifest = 'env.yml'",
            2,
            "from the config file's folder",
        ),
        (
            "runtime = 'python3.13'\nmanifest = 'api/env.yml'",
            2,
            "export it as a requirements file",
        ),
        (
            "manifest = 'api/env.yml'\nbuild = 'none'",
            2,
            "remove one of them",
        ),
        ("manifest = 'api/x.mod'", 2, "name the builder in `build`"),
        (
            "manifest = 'api/x.mod'\nbuild = 'go'",
            2,
            "is not named `go.mod`",
        ),
        ("build = 'maven'", 1, "pom.xml` is not valid XML"),
        ("build = 'dotnet'", 2, "A.csproj\n  B.csproj"),
        (
            "build = 'none'\n[layers.l]\nsource = 'api'\nbuild = 'dotnet'",
            2,
            "does not look for assemblies in a layer",
        ),
    ] {
        package(&with_files(settings, &files))
            .exits(code)
            .says(said);
    }
}

#[test]
fn the_maven_wrapper_runs_in_a_copy_that_has_only_the_modules_in_use() {
    let module = |name: &str, rest: &str| {
        format!("<project><parent/><artifactId>{name}</artifactId>{rest}</project>")
    };
    let root = "<project><packaging>pom</packaging><modules><module>api</module><module>a</module><module>b</module></modules>\
                <dependencyManagement><artifactId>b</artifactId></dependencyManagement></project>";
    let mut sandbox = with_files(
        "runtime = 'java21'\nbuild = 'maven'",
        &[
            ("pom.xml", root),
            (
                "mvnw",
                "/usr/bin/find . -type f | /usr/bin/sort >&2; exit 1",
            ),
            ("infra/main.tf", ""),
            (
                "api/pom.xml",
                &module(
                    "api",
                    "<dependency><artifactId>a</artifactId><version>[1,2)</version></dependency>",
                ),
            ),
            ("a/pom.xml", &module("a", "")),
            ("a/src/A.java", ""),
            ("b/pom.xml", &module("b", "")),
            ("b/src/B.java", ""),
        ],
    );
    sandbox.set("LC_ALL", "C");
    let copied =
        "./a/pom.xml ./a/src/A.java ./api/notes.txt ./api/pom.xml ./b/pom.xml ./mvnw ./pom.xml";
    let run = package(&sandbox)
        .exits(1)
        .says(&copied.replace(' ', "\n  "));
    run.says("list it in `inputs`")
        .says("can change between plan and apply: a.");

    sandbox.write(
        "lambdaseal.toml",
        sandbox.read("lambdaseal.toml") + "inputs = ['infra']",
    );
    package(&sandbox).exits(1).says("./infra/main.tf");

    // What the real wrapper prints without its settings, and when its download fails.
    for said in [
        "cannot open .mvn/wrapper/maven-wrapper.properties: No such file",
        "wget: Failed to fetch http://127.0.0.1:1/apache-maven-bin.zip",
    ] {
        let run = package(sandbox.write("mvnw", format!("echo {said} >&2; exit 1")));
        run.exits(1)
            .says("help: commit the files in `.mvn/wrapper`");
    }
}

#[test]
fn a_dotnet_program_for_an_os_only_runtime_is_self_contained_and_named_bootstrap() {
    let mut sandbox = with_files(
        "runtime = 'provided.al2023'",
        &[("api/Api.csproj", "<Project/>")],
    );
    let dotnet =
        r##"all=$*; while [ "$1" != --output ]; do shift; done; echo "#!/bin/sh $all" > "$2/Api""##;
    only_tools(&mut sandbox, &[("dotnet", dotnet)]);
    assert!(
        zipped(&package(&sandbox).success(), "api")["bootstrap"].contains("--self-contained=true")
    );
}

#[test]
fn a_second_manifest_gets_advice_that_keeps_the_first_installed() {
    let files = [
        ("api/requirements.txt", "idna==3.10"),
        ("api/Pipfile", "[packages]\nsix = '*'"),
        ("api/app.py", "import six"),
    ];
    let run = |more: &str| {
        let mut sandbox = with_files(&format!("runtime = 'python3.13'\n{more}"), &files);
        only_tools(&mut sandbox, &[("uv", "")]);
        package(&sandbox).success()
    };
    let setting = "manifest = \"api/requirements.txt\"";
    run("").says("lacks six").says(setting).never_says("none");
    run(setting).never_says("warning");
}

#[test]
fn a_reactor_whose_modules_lack_the_handler_is_refused() {
    let root = "<project><packaging>pom</packaging><modules><module>a</module></modules></project>";
    let files = [
        ("api/pom.xml", root),
        ("api/a/pom.xml", POM),
        ("api/a/src/main/kotlin/shop/Api.kt", ""),
    ];
    let run = |handler| {
        package(&with_files(
            &format!("runtime = 'java21'\nhandler = '{handler}'"),
            &files,
        ))
    };
    run("shop.Apy").exits(2).says("only lists modules");
    run("shop.Api").exits(1).says("`mvn` is not on PATH");
}
