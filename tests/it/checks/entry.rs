//! The handler and bootstrap checks.

use super::*;

fn handler(runtime: &str, handler: &str, files: &[&str]) -> Run {
    package(&function(
        &format!("runtime = '{runtime}'\nhandler = '{handler}'"),
        files,
    ))
}

#[test]
fn a_zip_of_only_empty_files_gets_a_warning() {
    let sandbox = function("", &[]);
    sandbox.write("api/__init__.py", "");
    package(&sandbox).success().says("every file is empty");
    sandbox.write("api/app.py", "code");
    assert!(!package(&sandbox).success().stderr.contains("is empty"));
}

#[test]
fn a_handler_is_found_where_its_runtime_looks() {
    for (runtime, name, file) in [
        ("python3.13", "pkg.app.run", "pkg/app.py"),
        ("python3.13", "pkg/app.run", "pkg/app/__init__.py"),
        (
            "python3.13",
            "app.run",
            "app.cpython-313-x86_64-linux-gnu.so",
        ),
        ("nodejs22.x", "dist/app.routes.get", "dist/app.mjs"),
        (
            "nodejs22.x",
            "wrapper.handler",
            "node_modules/wrapper/package.json",
        ),
        ("ruby3.3", "app.Shop::Api.call", "app.rb"),
        ("java21", "com.shop.Api::handle", "com/shop/Api.class"),
        ("java21", "com.shop.Api", "lib/shop.jar"),
        ("dotnet10", "Shop.Api::Shop.Function::Run", "Shop.Api.dll"),
    ] {
        handler(runtime, name, &[file])
            .success()
            .never_says("warning");
        handler(runtime, name, &["other.txt"])
            .exits(1)
            .says("which is not in the zip");
    }
}

#[test]
fn a_missing_handler_suggests_the_nearest_file_and_stores_nothing() {
    for (files, nearest) in [
        (&["handlers.py", "util.py"], "`handlers.py`"),
        (&["handlers.py", "src/handler.py"], "`src/handler.py`"),
        (&["main.py", "lib/x.py"], "`main.py`"),
    ] {
        let sandbox = function("runtime = 'python3.13'\nhandler = 'handler.run'", files);
        package(&sandbox)
            .exits(1)
            .says("needs `handler.py`")
            .says(nearest);
        assert!(!sandbox.path(".lambdaseal/store/api").exists());
    }
    for (files, help) in [
        (&["app.ts"][..], "compile the TypeScript in `app.ts`"),
        (
            &["jest.config.js", "src/app.mts"],
            "compile the TypeScript in `src/app.mts`",
        ),
        (
            &["dist/app.js", "src/app.ts"],
            "the nearest file is `dist/app.js`",
        ),
    ] {
        handler("nodejs22.x", "app.run", files).exits(1).says(help);
    }
    handler("python3.13", "app", &["app.py"])
        .exits(1)
        .says("form `module.function`");
}

#[test]
fn a_layer_may_hold_the_handler_or_bootstrap() {
    for (runtime, file, check) in [
        ("python3.13", "wrap.py", "handler"),
        ("provided.al2023", "bootstrap", "bootstrap"),
    ] {
        let settings = format!("runtime = '{runtime}'\nhandler = 'wrap.run'\n");
        let alone = package(&function(&settings, &["notes.txt"]));
        alone.exits(1).says(&format!("failed the {check} check"));
        package(&function(
            &format!("{settings}skip_checks = ['{check}']"),
            &["notes.txt"],
        ))
        .success();

        let layer =
            format!("layers = ['base']\n[layers.base]\nsource = 'base'\nruntime = '{runtime}'");
        let sandbox = function(&format!("{settings}{layer}"), &["notes.txt"]);
        sandbox.write(&format!("base/{file}"), "#!/bin/sh");
        package(&sandbox).success().never_says("warning");
        sandbox.run(&["package", "--only", "api"]).success();
    }
}

#[test]
fn a_bootstrap_in_a_folder_is_pointed_out() {
    let run = package(&function("runtime = 'provided.al2023'", &["out/bootstrap"]));
    run.exits(1).says("move `out/bootstrap` to the top");
}

#[test]
fn a_java_handler_that_no_jar_holds_gets_a_warning() {
    let run = |handler: &str| {
        let sandbox = function(
            &format!("runtime = 'java21'\nhandler = '{handler}'\nstart_check = false"),
            &["lib/README"],
        );
        let mut jar =
            zip::ZipWriter::new(std::fs::File::create(sandbox.path("api/lib/a.jar")).unwrap());
        jar.start_file("shop/Api.class", zip::write::SimpleFileOptions::default())
            .unwrap();
        jar.finish().unwrap();
        package(&sandbox).success()
    };
    run("shop.Api::handle").never_says("warning");
    run("shop.Apy::handle").says("needs `shop/Apy.class`, which is not in the zip");
}
