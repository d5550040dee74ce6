//! Files that cannot work: LFS pointers, empty submodules, and programs that cannot start.

use super::*;

const PROVIDED: &str = "runtime = 'provided.al2023'";

fn pointer() -> String {
    format!(
        "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 41000000\n",
        "ab".repeat(32)
    )
}

/// Adds a line to the config's last table.
fn set(sandbox: &Sandbox, line: &str) {
    sandbox.write(
        "lambdaseal.toml",
        format!("{}\n{line}\n", sandbox.read("lambdaseal.toml")),
    );
}

fn make_executable(sandbox: &Sandbox, path: &str) {
    std::fs::set_permissions(sandbox.path(path), std::fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn an_lfs_pointer_is_refused_also_if_a_build_copied_it() {
    for settings in ["", "command = 'cp model.onnx \"$LAMBDASEAL_OUT\"'"] {
        let sandbox = function(settings, &["app.py"]);
        sandbox.write("api/model.onnx", pointer()).commit();
        let run = package(&sandbox).exits(1).says("failed the lfs check");
        run.says("the content of `model.onnx`").says("`lfs: true`");
        set(&sandbox, "skip_checks = ['lfs']");
        package(&sandbox).success();
    }
}

#[test]
fn a_pointer_that_a_package_was_published_with_is_only_a_warning() {
    let sandbox = function("", &["app.js"]);
    sandbox.write("api/node_modules/a/test.png", pointer());
    package(&sandbox)
        .success()
        .says("warning")
        .says("`node_modules/a/test.png`");
}

#[test]
fn an_empty_submodule_is_refused_until_it_is_checked_out() {
    let library = function("", &["lib.py"]);
    library.commit();
    let git = |sandbox: &Sandbox, words: &[&str]| {
        sandbox.tool(
            "git",
            &[&["-c", "protocol.file.allow=always", "submodule"], words].concat(),
        );
    };
    for (place, settings, said) in [
        ("api/vendor/lib", "", "failed the submodules check"),
        (
            "libs/lib",
            "include = [{ from = 'libs' }]",
            "failed the submodules check",
        ),
        (
            "lib",
            "include = [{ from = 'lib/api' }]",
            "lib` is not checked out",
        ),
    ] {
        let sandbox = function(settings, &["app.py"]);
        sandbox.write("libs/other.py", "").commit();
        git(&sandbox, &["add", library.root().to_str().unwrap(), place]);
        sandbox.commit();
        git(&sandbox, &["deinit", "--all"]);
        package(&sandbox)
            .exits(1)
            .says(said)
            .says("git submodule update --init --recursive");
        git(&sandbox, &["update", "--init", "--recursive"]);
        assert!(
            paths(&sandbox, "api")
                .iter()
                .any(|path| path.ends_with("lib.py"))
        );
    }
}

#[test]
fn an_empty_submodule_that_does_not_ship_stops_nothing() {
    for (settings, warns) in [
        ("exclude = ['/docs/']", false),
        ("skip_checks = ['submodules']", false),
        ("command = 'cp app.py \"$LAMBDASEAL_OUT\"'", true),
    ] {
        let sandbox = function(settings, &["app.py"]);
        sandbox.write(
            ".gitmodules",
            "[submodule \"a\"]\n\tpath = api/docs/theme\n[submodule \"b\"]\n\tpath = other\n",
        );
        for dir in ["api/docs/theme", "other"] {
            std::fs::create_dir_all(sandbox.path(dir)).unwrap();
        }
        assert_eq!(
            package(&sandbox).success().log().contains("api/docs/theme"),
            warns
        );
    }
}

#[test]
fn a_bootstrap_that_linux_cannot_start_is_refused_by_name() {
    for (text, why) in [
        ("#!/bin/sh\r\necho started\r\n", "its lines end with CRLF"),
        ("\u{feff}#!/bin/sh\n", "it begins with a byte-order mark"),
        (
            "echo started\n",
            "it is neither a Linux program nor a script",
        ),
        (
            "#!/home/me/venv/bin/python\n",
            "Lambda has no `/home/me/venv/bin/python`",
        ),
    ] {
        let sandbox = function(PROVIDED, &[]);
        sandbox.write("api/bootstrap", text);
        let run = package(&sandbox)
            .exits(1)
            .says("failed the executable check");
        run.says(&format!("`bootstrap` cannot start: {why}"));
        set(&sandbox, "skip_checks = ['executable']");
        package(&sandbox).success();
    }
    let sandbox = function(PROVIDED, &[]);
    sandbox.write("api/bootstrap", "#!/usr/bin/env bash\necho '\r'\n");
    package(&sandbox).success().never_says("warning");
}

#[test]
fn a_program_that_needs_musls_loader_is_refused() {
    let sandbox = function(PROVIDED, &["notes.txt"]);
    sandbox.write("main.c", "void _start(void) {}");
    let link = [
        "main.c",
        "-nostdlib",
        "-pie",
        "-fPIE",
        "-o",
        "api/bootstrap",
        "-Wl,--dynamic-linker=/lib/ld-musl-x86_64.so.1",
    ];
    sandbox.tool("cc", &link);
    package(&sandbox).exits(1).says("needs the loader of musl");
    sandbox.tool(
        "cc",
        &["main.c", "-nostdlib", "-static", "-o", "api/bootstrap"],
    );
    package(&sandbox).never_says("executable check");
}

#[test]
fn an_extension_must_be_executable_and_a_layers_program_should_be() {
    let sandbox = function("[layers.tools]\nsource = 'tools'", &["app.py"]);
    sandbox.write("tools/extensions/agent", "#!/bin/sh\n");
    sandbox
        .write("tools/bin/tool", "#!/bin/sh\n")
        .write("tools/bin/README", "text");
    let run = package(&sandbox)
        .exits(1)
        .says("`extensions/agent` cannot start: it is not executable");
    run.says("warning: `tools`: `bin/tool` cannot start")
        .never_says("README");
    make_executable(&sandbox, "tools/extensions/agent");
    make_executable(&sandbox, "tools/bin/tool");
    package(&sandbox).success().never_says("warning");
}

#[test]
fn a_ready_made_zip_gets_advice_that_does_not_need_exclude() {
    let sandbox = Sandbox::new();
    let mut zip = zip::ZipWriter::new(std::fs::File::create(sandbox.path("api.zip")).unwrap());
    for (name, text) in [
        ("bootstrap", "#!/bin/sh\n"),
        (".env", "DB_PASSWORD=correcthorse"),
    ] {
        zip.start_file(
            name,
            zip::write::SimpleFileOptions::default().unix_permissions(0o644),
        )
        .unwrap();
        std::io::Write::write_all(&mut zip, text.as_bytes()).unwrap();
    }
    zip.finish().unwrap();
    let run = sandbox
        .run(&["package", "api.zip", "--runtime", "provided.al2023"])
        .exits(1);
    run.says("before you zip it")
        .says("leave it out when you build the zip")
        .never_says("`exclude`");
}

#[test]
fn a_handler_compiled_for_a_later_runtime_is_refused() {
    let config = br#"{"runtimeOptions": {"framework": {"version": "10.0.0"}}}"#;
    for (old, new, handler, file, bytes, said) in [
        (
            "java17",
            "java21",
            "Api",
            "Api.class",
            &b"\xca\xfe\xba\xbe\0\0\0\x41"[..],
            "Java 21, and the runtime has 17",
        ),
        (
            "dotnet8",
            "dotnet10",
            "Api",
            "Api.runtimeconfig.json",
            config,
            ".NET 10, and the runtime has 8",
        ),
    ] {
        let run = |runtime| {
            let sandbox = function(
                &format!("runtime = '{runtime}'\nhandler = '{handler}'"),
                &["Api.dll"],
            );
            package(sandbox.write(&format!("api/{file}"), bytes))
        };
        run(old).exits(1).says(said);
        run(new).success();
    }
}

#[test]
fn go1x_is_refused_unless_the_handlers_program_is_there() {
    let run = |runtime: &str, program: &str| {
        let sandbox = function(&format!("runtime = '{runtime}'\nhandler = 'worker'"), &[]);
        package(sandbox.write(&format!("api/{program}"), "#!/bin/sh\n"))
    };
    run("go1.x", "bootstrap")
        .exits(1)
        .says("set `runtime = \"provided.al2023\"`");
    run("provided.al2023", "bootstrap").success();
    run("go1.x", "worker").success();
}

#[test]
fn leftovers_are_left_out_unless_committed_installed_or_asked_for() {
    let sandbox = function(
        "exclude = ['!.nox']",
        &["app.py", "docs/htmlcov/index.html"],
    );
    sandbox.commit();
    for file in [
        ".aws-sam/a",
        ".tox/a",
        ".nox/a",
        "htmlcov/a",
        "sub/.tox/a",
        ".coverage",
        "node_modules/a/.nyc_output/a",
        "node_modules/a/.env",
    ] {
        sandbox.write(&format!("api/{file}"), "x");
    }
    assert_eq!(
        paths(&sandbox, "api"),
        [
            ".nox/a",
            "app.py",
            "docs/htmlcov/index.html",
            "node_modules/a/.nyc_output/a"
        ]
    );
}

#[test]
fn a_size_that_links_make_is_put_down_to_them() {
    let sandbox = function("", &["app.py"]);
    let file = std::fs::File::create(sandbox.path("api/model.1.0")).unwrap();
    file.set_len(90_000_000).unwrap();
    for link in ["api/model", "api/model.1"] {
        std::os::unix::fs::symlink("model.1.0", sandbox.path(link)).unwrap();
    }
    let run = package(&sandbox)
        .exits(1)
        .says("With each file once, it would be 90.0 MB.");
    run.says("`model` is there 3 times, also as `model.1`.")
        .says("add the others to `exclude`");
    set(&sandbox, "exclude = ['/model.*']");
    assert_eq!(paths(&sandbox, "api"), ["app.py", "model"]);
}
