//! Bundler, offline, with gems of our own making in `vendor/cache`.

use super::*;

const GEMFILE: &str = "source 'http://127.0.0.1:1'\ngem 'words'\ngem 'mine', path: '../mine'\n";
const APP: &str =
    "require 'words'\nrequire 'mine'\ndef handler(event:, context:) = \"#{WORDS} #{MINE}\"\n";

fn gemspec(name: &str, rest: &str) -> String {
    format!(
        "Gem::Specification.new {{ |s| s.name = '{name}'; s.version = '1.0'; s.summary = 'x'; s.authors = ['x']; {rest} }}"
    )
}

/// Builds a gem of these files into the function's `vendor/cache`.
fn cache_gem(sandbox: &Sandbox, name: &str, settings: &str, files: &[(&str, &str)]) {
    let dir = sandbox.outside(name);
    let spec = gemspec(name, &format!("s.files = Dir['*/*']; {settings}"));
    for (path, text) in files.iter().chain(&[("own.gemspec", spec.as_str())]) {
        std::fs::create_dir_all(dir.join(path).parent().unwrap()).unwrap();
        std::fs::write(dir.join(path), text).unwrap();
    }
    let cache = sandbox.path("api/vendor/cache");
    std::fs::create_dir_all(&cache).unwrap();
    run_in(
        sandbox,
        &dir,
        &[
            "sh",
            "-c",
            "gem build own.gemspec && mv *.gem \"$0\"",
            cache.to_str().unwrap(),
        ],
    );
}

/// Caches the gem `fast`, which must be compiled from this C.
fn cache_extension(sandbox: &Sandbox, code: &str) {
    let files = [
        ("ext/fast.c", code),
        ("ext/extconf.rb", "require 'mkmf'\ncreate_makefile('fast')"),
    ];
    cache_gem(sandbox, "fast", "s.extensions = ['ext/extconf.rb']", &files);
}

/// A function with a precompiled gem, a gem from a folder, and more lines in its Gemfile.
fn function(config: &str, more: &str) -> Sandbox {
    let mut sandbox = project(&[
        (
            "lambdaseal.toml",
            &format!("[defaults]\nruntime = 'ruby3.4'\nhandler = 'app.handler'\n{config}"),
        ),
        ("api/Gemfile", &format!("{GEMFILE}{more}")),
        ("api/app.rb", APP),
        (
            "api/.bundle/config",
            "---\nBUNDLE_PATH: \"elsewhere\"\nBUNDLE_EXAMPLE__COM: \"me:secret\"\n",
        ),
        ("mine/mine.gemspec", &gemspec("mine", "")),
        ("mine/lib/mine.rb", "MINE = 'mine'"),
    ]);
    rig::languages::add(&mut sandbox);
    for cpu in ["x86_64", "aarch64"] {
        let code = format!("WORDS = '{cpu}'");
        cache_gem(
            &sandbox,
            "words",
            &format!("s.platform = '{cpu}-linux-gnu'"),
            &[("lib/words.rb", &code)],
        );
    }
    sandbox
}

/// Writes the lock file as Bundler would, for these platforms and with these plain gems too.
fn lock(sandbox: &Sandbox, cpus: &[&str], gems: &[&str]) {
    let lines = |items: &[&str], form: &str| {
        String::from_iter(items.iter().map(|item| form.replace('*', item)))
    };
    let text = format!(
        "PATH\n  remote: ../mine\n  specs:\n    mine (1.0)\n\nGEM\n  remote: http://127.0.0.1:1/\n  specs:\n{}{}\n\
         PLATFORMS\n{}\nDEPENDENCIES\n{}  mine!\n  words\n\nBUNDLED WITH\n   2.6.9\n",
        lines(gems, "    * (1.0)\n"),
        lines(cpus, "    words (1.0-*-linux-gnu)\n"),
        lines(cpus, "  *-linux-gnu\n"),
        lines(gems, "  *\n"),
    );
    sandbox.write("api/Gemfile.lock", text);
}

/// Calls the handler with only the gems of a folder, as Lambda's `GEM_PATH` has them.
fn call(sandbox: &Sandbox, dir: &Path, gems: &str, first: &str) -> String {
    let script = format!("{first}; require 'app'; print handler(event: 1, context: 1)");
    let path = format!("GEM_PATH={}", dir.join(gems).display());
    run_in(
        sandbox,
        dir,
        &["env", &path, "ruby", "-I.", "-Iruby/lib", "-e", &script],
    )
}

#[test]
fn gems_are_installed_for_a_function_for_arm64_and_for_a_layer() {
    let config = "[functions.api]\nsource = 'api'\n[functions.arm]\nsource = 'api'\narchitecture = 'arm64'\n\
                  [layers.all]\nsource = 'api'\n";
    let sandbox = function(config, "gem 'checks', group: :test\n");
    cache_gem(&sandbox, "checks", "", &[("lib/checks.rb", "")]);
    lock(&sandbox, &["aarch64", "x86_64"], &["checks"]);
    let artifacts = package_reproducibly(&sandbox);

    let dir = unzip(&sandbox, &artifacts["api"]);
    let files = contents(&dir);
    for first in [
        "",
        "require 'bundler/setup'",
        "require 'bundler'; Bundler.require",
    ] {
        assert_eq!(
            call(&sandbox, &dir, "vendor/bundle/ruby/3.4.0", first),
            "x86_64 mine"
        );
    }
    assert!(
        contents(&dir) == files,
        "Bundler wrote where Lambda would not let it"
    );
    assert!(
        !files
            .keys()
            .any(|path| path.contains("checks") || path.contains("cache")),
        "{:?}",
        files.keys()
    );
    assert!(!String::from_utf8_lossy(&files[".bundle/config"]).contains("secret"));
    let arm = contents(&unzip(&sandbox, &artifacts["arm"]));
    assert_eq!(
        arm["vendor/bundle/ruby/3.4.0/gems/words-1.0-aarch64-linux-gnu/lib/words.rb"],
        b"WORDS = 'aarch64'"
    );
    let layer = unzip(&sandbox, &artifacts["all"]);
    assert_eq!(call(&sandbox, &layer, "ruby/gems/3.4.0", ""), "x86_64 mine");
}

#[test]
fn a_gem_from_a_folder_needs_no_setting_and_no_lock_file() {
    for folder in ["../gems/slug", "gems/slug"] {
        let mut sandbox = project(&[
            (
                "lambdaseal.toml",
                "[functions.api]\nsource = 'api'\nruntime = 'ruby3.4'\nhandler = 'app.handler'",
            ),
            ("api/Gemfile", &format!("gem 'slug', path: '{folder}'")),
            ("api/app.rb", "require 'slug'\ndef handler(**) = SLUG"),
            (&format!("api/{folder}/slug.gemspec"), &gemspec("slug", "")),
            (&format!("api/{folder}/lib/slug.rb"), "SLUG = 'a-b'"),
            (&format!("api/{folder}/.env.production"), "A=1"),
        ]);
        rig::languages::add(&mut sandbox);
        let dir = unzip(&sandbox, &package(&sandbox)["api"]);
        for first in ["", "require 'bundler/setup'"] {
            assert_eq!(
                call(&sandbox, &dir, "vendor/bundle/ruby/3.4.0", first),
                "a-b"
            );
        }
        assert!(!contents(&dir).keys().any(|path| path.contains(".env")));
    }
}

#[test]
fn an_extension_is_compiled_to_the_same_bytes_and_only_for_this_processor() {
    let sandbox = function("[functions.api]\nsource = 'api'\n", "gem 'fast'\n");
    cache_extension(
        &sandbox,
        "#include <ruby.h>\nvoid Init_fast(void) { rb_define_global_const(\"FAST\", INT2FIX(7)); }",
    );
    lock(&sandbox, &["aarch64", "x86_64"], &["fast"]);
    let dir = unzip(&sandbox, &package_reproducibly(&sandbox)["api"]);
    assert_eq!(
        call(
            &sandbox,
            &dir,
            "vendor/bundle/ruby/3.4.0",
            "require 'fast'; print FAST"
        ),
        "7x86_64 mine"
    );

    let config = sandbox.read("lambdaseal.toml");
    sandbox.write("lambdaseal.toml", format!("{config}architecture = 'arm64'"));
    let run = sandbox.run(&["package"]).exits(1);
    run.says("fast-1.0 has native code")
        .says("help: build on an arm64 Linux runner");
}

#[test]
fn each_refusal_of_a_bundle_has_a_remedy_that_works() {
    let sandbox = function("[functions.api]\nsource = 'api'\n", "");
    let refused = |help: &str| drop(sandbox.run(&["package"]).exits(1).says(help));
    lock(&sandbox, &["aarch64"], &[]);
    refused("help: run `bundle lock --add-platform x86_64-linux`");
    lock(&sandbox, &["aarch64", "x86_64"], &["gone"]);
    cache_gem(&sandbox, "gone", "", &[("lib/gone.rb", "")]);
    refused("help: run `bundle lock`");
    run_in(
        &sandbox,
        &sandbox.path("api"),
        &["bundle", "lock", "--local"],
    );
    package(&sandbox);

    let config = sandbox.read("lambdaseal.toml");
    sandbox.write("lambdaseal.toml", config.replace("3.4", "3.3"));
    refused("`ruby-version: \"3.3\"`");
}

#[test]
fn a_gem_that_cannot_be_fetched_or_compiled_has_a_remedy_that_works() {
    // `vendor/cache` has one gem, and never gets the one for tests.
    let more = "gem 'fast'\ngem 'checks', group: :test\n";
    let mut sandbox = function("[functions.api]\nsource = 'api'\n", more);
    lock(&sandbox, &["x86_64"], &["checks", "fast"]);
    let run = sandbox.run(&["package"]).exits(1);
    run.says("help: give this machine access to the gem server");

    cache_extension(&sandbox, "#include <library.h>\nvoid Init_fast(void) {}");
    let run = sandbox.run(&["package"]).exits(1).says("library.h");
    run.says("help: install a C compiler, `make` and the libraries");

    let headers = sandbox.write("headers/library.h", "").path("headers");
    sandbox.set("CPATH", headers.display());
    package(&sandbox);
}

#[test]
fn a_gemfile_under_another_name_serves_bundler_setup_and_has_gems_from_git() {
    let sandbox = function(
        "[functions.api]\nsource = 'api'\nmanifest = 'deps/prod.gemfile'\n",
        "",
    );
    let repository = sandbox.outside("far");
    std::fs::create_dir_all(repository.join("lib")).unwrap();
    std::fs::write(repository.join("far.gemspec"), gemspec("far", "")).unwrap();
    std::fs::write(repository.join("lib/far.rb"), "FAR = 'far'").unwrap();
    let commit = "git init -q && git add -A && git -c user.name=test -c user.email=test@example.com commit -qm far";
    run_in(&sandbox, &repository, &["sh", "-c", commit]);
    std::fs::remove_file(sandbox.path("api/Gemfile")).unwrap();
    std::fs::remove_dir_all(sandbox.path("api/.bundle")).unwrap();
    sandbox.write(
        "deps/prod.gemfile",
        format!("gem 'far', git: '{}'\n", repository.display()),
    );
    sandbox.write(
        "api/app.rb",
        "require 'far'\ndef handler(event:, context:) = FAR\n",
    );

    let run = sandbox
        .run(&["package", "--json"])
        .success()
        .says("Run `bundle lock`");
    let dir = unzip(&sandbox, &run.json()["artifacts"]["api"]);
    for first in ["", "require 'bundler/setup'"] {
        assert_eq!(
            call(&sandbox, &dir, "vendor/bundle/ruby/3.4.0", first),
            "far"
        );
    }
}
