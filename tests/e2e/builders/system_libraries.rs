//! Binaries that are linked against libraries which Lambda does not have.

use super::*;

const CONFIG: &str = "[functions.api]\nsource = 'api'\nruntime = 'python3.12'\n";

/// Compiles a shared library whose function `answer` returns 7, linked against `needs` if it is given.
pub fn compile(sandbox: &Sandbox, path: &str, needs: Option<&str>) {
    sandbox
        .write("answer.c", "int answer(void) { return 7; }")
        .write(path, "");
    let name = format!(
        "-Wl,--no-as-needed,-soname,{}",
        path.rsplit('/').next().unwrap()
    );
    let mut args = vec!["-shared", "-fPIC", &name, "-o", path, "answer.c"];
    args.extend(needs);
    sandbox.tool("cc", &args);
}

#[test]
fn a_wheel_that_needs_a_system_library_is_refused_by_name() {
    let sandbox = project(&[
        ("lambdaseal.toml", CONFIG),
        ("api/app.py", "import pyodbc"),
        ("api/requirements.txt", "pyodbc==5.2.0"),
    ]);
    let run = sandbox.run(&["package"]).exits(1);
    run.says("`pyodbc.cpython-312")
        .says("needs `libodbc.so.2`, which Lambda does not have");
}

#[test]
fn a_library_that_is_missing_further_down_counts_until_a_layer_brings_it() {
    let sandbox = project(&[("lambdaseal.toml", CONFIG)]);
    compile(&sandbox, "tools/lib/libGL.so.1", None);
    compile(
        &sandbox,
        "api/cv.libs/libQt.so.5",
        Some("tools/lib/libGL.so.1"),
    );
    compile(
        &sandbox,
        "api/cv/cv.abi3.so",
        Some("api/cv.libs/libQt.so.5"),
    );
    let run = sandbox.run(&["package"]).exits(1);
    run.says("`cv/cv.abi3.so` needs `libGL.so.1`");

    let layer = "layers = ['tools']\n[layers.tools]\nsource = 'tools'";
    sandbox.write("lambdaseal.toml", format!("{CONFIG}{layer}"));
    let run = sandbox
        .run(&["package", "--json"])
        .success()
        .never_says("warning");
    let [task, opt] = ["api", "tools"].map(|name| unzip(&sandbox, &run.json()["artifacts"][name]));
    let path = format!("LD_LIBRARY_PATH={}/lib:cv.libs", opt.display());
    let call = "import ctypes; print(ctypes.CDLL('cv/cv.abi3.so').answer())";
    assert_eq!(
        run_in(&sandbox, &task, &["env", &path, "python3.12", "-c", call]),
        "7"
    );
}
