//! A placeholder loads like any function, and fails when it is invoked.

use super::*;

#[test]
fn each_placeholder_loads_and_then_fails_with_its_reason() {
    for (runtime, handler, command) in [
        (
            "python3.12",
            "pkg.app.run",
            [
                "python3.12",
                "-c",
                "from pkg.app import run; print('loaded'); run({}, None)",
            ],
        ),
        (
            "nodejs22.x",
            "src/app.routes.get",
            [
                "node",
                "-e",
                "Promise.resolve(require('./src/app')).then((app) => { console.log('loaded'); return app.routes.get({}) })",
            ],
        ),
        (
            "nodejs24.x",
            "app.run",
            [
                "node",
                "-e",
                "import('./app.js').then(({ default: app }) => { console.log('loaded'); return typeof app === 'object' && app.run({}) })",
            ],
        ),
        (
            "provided.al2023",
            "any",
            ["sh", "-c", "echo loaded; ./bootstrap"],
        ),
    ] {
        let config = format!(
            "[functions.api]\nplaceholder = true\nruntime = '{runtime}'\nhandler = '{handler}'\n"
        );
        let sandbox = project(&[("lambdaseal.toml", &config)]);
        let mut program = sandbox.program(command[0]);
        program.current_dir(unzip(&sandbox, &package(&sandbox)["api"]));
        let run = Run::of(program.args(&command[1..])).exits(1);
        assert_eq!(run.stdout, "loaded\n");
        run.says("This is a lambdaseal placeholder");
    }
}
