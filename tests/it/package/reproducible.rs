//! The same files give the same bytes.

use std::time::{Duration, UNIX_EPOCH};

use super::{API, chmod, package, project};
use crate::support::sandbox::{Run, Sandbox, binary};

/// Another value here would redeploy every function of every user.
const GOLDEN: &str = "b9bb08eab5cd0da0e584d4cd43398dfe49719244089007cbbcfecab05650e738";

#[test]
fn the_golden_hash_holds_across_time_umask_order_place_and_zone() {
    let table: String = (0..40_000).map(|n| format!("{},", n * n % 977)).collect();
    let mut files = [
        (
            "app.py",
            "def run(event, context):\n    return event\n",
            0o666,
        ),
        ("bin/tool", "#!/bin/sh\n", 0o777),
        ("data/table.csv", &table, 0o666),
        ("data.empty", "", 0o666),
        ("Zoë/日本.txt", "こんにちは", 0o666),
    ];
    for (place, umask, seconds, zone) in [
        ("a", 0o022, 0, "UTC"),
        (
            "some other/place",
            0o077,
            1_900_000_001,
            "Pacific/Kiritimati",
        ),
        ("c", 0o002, 86_399, "America/Los_Angeles"),
    ] {
        let mut sandbox = Sandbox::new();
        files.rotate_left(2);
        for (name, text, mode) in files {
            let path = format!("{place}/{name}");
            sandbox.write(&path, text);
            chmod(&sandbox, &path, mode & !umask);
            let file = std::fs::File::open(sandbox.path(&path)).unwrap();
            file.set_modified(UNIX_EPOCH + Duration::from_secs(seconds))
                .unwrap();
        }
        let script = format!("umask {umask:o}; exec \"$0\" package \"$1\" --name api --json");
        let mut shell = sandbox.set("TZ", zone).program("sh");
        let run = Run::of(shell.args(["-c", &script]).arg(binary()).arg(place));
        assert_eq!(run.success().json()["artifacts"]["api"]["sha256"], GOLDEN);
    }
}

#[test]
fn a_reproducible_build_passes_the_check_and_is_stored() {
    let config = format!(
        "{API}command = 'cp app.py \"$LAMBDASEAL_OUT\"'\n\
         [functions.plain]\nsource = 'plain'\n[functions.later]\nplaceholder = true"
    );
    let sandbox = project(&config, &["api/app.py", "plain/app.py"]);
    let target = sandbox.path("api/app.py");
    super::link(&sandbox, "plain/absolute.py", target.to_str().unwrap());
    sandbox.commit();
    let checked = package(&sandbox, &["--check-reproducible"]);
    assert_eq!(checked["api"]["uploaded"], true);
    assert_eq!(package(&sandbox, &[])["api"]["key"], checked["api"]["key"]);
}

#[test]
fn the_check_names_the_files_that_differ() {
    let sandbox = project(&format!("{API}command = 'sh build.sh'"), &["api/same.py"]);
    let script = "cp same.py \"$LAMBDASEAL_OUT\"; pwd -P > \"$LAMBDASEAL_OUT/where.txt\"\n\
                  touch \"$LAMBDASEAL_OUT/pid-$$\"";
    sandbox.write("api/build.sh", script);
    let run = sandbox.run(&["package", "--check-reproducible"]).exits(3);
    let run = run.says("`api` is not reproducible").never_says("same.py");
    run.says("`where.txt` has other content")
        .says("is in only one");
    assert!(!sandbox.path(".lambdaseal/store").exists());
}
