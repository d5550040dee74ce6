//! What `diff` takes and prints.

use serde_json::json;
use zip::write::SimpleFileOptions;

use super::{diff, files, listed, pair, stored_zip, wheel, zip, zip_with};
use crate::support::s3::{ALWAYS, BUCKET, FakeS3, Fault};
use crate::support::sandbox::Sandbox;

#[test]
fn it_lists_files_and_dependencies_and_shows_text_on_request() {
    let old = files(&[("app.py", "a\nb\n"), ("gone.py", "x\n"), ("same.py", "s\n")]);
    let new = files(&[
        ("app.py", "a\ncc\n"),
        ("logo.png", "\0"),
        ("same.py", "s\n"),
    ]);
    let sandbox = pair(
        &stored_zip(&[old, wheel("", "requests", "2.32.3")].concat()),
        &stored_zip(&[new, wheel("", "requests", "2.34.2")].concat()),
    );
    let plain = sandbox.run(&["diff", "a.zip", "b.zip"]).success().stdout;
    let with_text = sandbox
        .run(&["diff", "a.zip", "b.zip", "--text"])
        .success()
        .stdout;
    assert!(with_text.starts_with(&plain) && !plain.contains("@@"));
    insta::assert_snapshot!(with_text, @"
    A a.zip
      25 files, 811 B unzipped; zip 3.6 kB, under 1% of the limit
    B b.zip
      25 files, 811 B unzipped; zip 3.6 kB (+2 B), under 1% of the limit

    Files
    ~ app.py  5 B (+1 B)
    - gone.py  2 B
    + logo.png  1 B

    Dependencies
    ~ requests 2.32.3 → 2.34.2

    --- a/app.py
    +++ b/app.py
    @@ -1,2 +1,2 @@
     a
    -b
    +cc

    --- a/gone.py
    +++ /dev/null
    @@ -1 +0,0 @@
    -x

    logo.png: not UTF-8 text
    ");
}

#[test]
fn json_has_a_version_and_every_field() {
    let (a, b) = (zip(&files(&[("f", "1\n")])), zip(&files(&[("f", "22\n")])));
    let side = |name, zip: &[u8], unzipped| json!({"location": name, "size": zip.len(), "unzipped_size": unzipped, "files": 1});
    let expected = json!({
        "version": 1,
        "before": side("a.zip", &a, 2),
        "after": side("b.zip", &b, 3),
        "files": [{
            "path": "f",
            "change": "changed",
            "size_before": 2,
            "size_after": 3,
            "executable": null,
            "text": "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-1\n+22\n",
        }],
        "dependencies": [],
    });
    assert_eq!(diff(&a, &b, &["--text"]), expected);
}

#[test]
fn a_change_of_mode_or_of_content_alone_is_seen() {
    let with = |text, mode| {
        let options = SimpleFileOptions::default().unix_permissions(mode);
        zip_with(&files(&[("run", text)]), options)
    };
    let sandbox = pair(&with("a", 0o644), &with("a", 0o755));
    sandbox
        .run(&["diff", "a.zip", "b.zip"])
        .success()
        .says("~ run  1 B, now executable");
    assert_eq!(
        listed(&diff(&with("a", 0o644), &with("b", 0o644), &[])),
        ["changed run"]
    );
    assert_eq!(
        listed(&diff(&with("a", 0o644), &with("a", 0o664), &[])),
        [""; 0]
    );
}

#[tokio::test]
async fn zips_in_s3_are_read_by_range_and_only_in_part() {
    let s3 = FakeS3::start().await;
    let with = |text| {
        let large = ("model.bin".to_owned(), vec![7; 4_000_000]);
        stored_zip(&[files(&[("app.py", text)]), vec![large]].concat())
    };
    s3.bucket("legacy").put("any name+1.zip", with("old\n"));
    s3.put("team/orders/new.zip", with("new\n"));
    let mut sandbox = Sandbox::new();
    sandbox.set_all(s3.env());
    sandbox.set_all([("LAMBDASEAL_BUCKET", BUCKET), ("LAMBDASEAL_PREFIX", "team")]);
    let run = |key, flag| sandbox.run(&["diff", "s3://legacy/any name+1.zip", key, flag]);

    for key in ["team/orders/new.zip", "orders/new.zip"] {
        assert_eq!(
            listed(&run(key, "--json").success().json()),
            ["changed app.py"]
        );
        let calls = s3.take_calls();
        let ranges: Vec<_> = calls
            .iter()
            .filter(|call| call.method == "GET")
            .map(|get| get.header("range"))
            .collect();
        let size = with("old\n").len();
        let tail = format!("bytes={}-{}", size - 512 * 1024, size - 1);
        assert_eq!(ranges, [Some(&*tail); 2]);
    }
    run("orders/new.zip", "--text").success().says("-old\n+new");

    s3.fail("GET", "new.zip", ALWAYS, Fault::Error(403, "AccessDenied"));
    let denied = run("orders/new.zip", "--json").exits(1);
    denied.says("allow s3:GetObject").never_says("not a zip");
}

#[tokio::test]
async fn a_url_needs_no_bucket_and_a_key_needs_no_s3() {
    let s3 = FakeS3::start().await;
    let mut sandbox = Sandbox::new();
    sandbox.set_all(s3.env());
    let same = files(&[("app.py", "")]);
    s3.put("old.zip", stored_zip(&same));
    sandbox.write(".lambdaseal/store/orders/new.zip", zip(&same));
    let run = sandbox.run(&["diff", "s3://artifacts/old.zip", "orders/new.zip"]);
    run.success().says("They hold the same files.");
}

#[test]
fn the_start_of_a_hash_is_enough_if_it_is_unique() {
    let sandbox = Sandbox::new();
    for (start, file) in [("abc1", "one.py"), ("abc2", "two.py")] {
        let key = format!(".lambdaseal/store/orders/{start:0<64}.zip");
        sandbox.write(&key, zip(&files(&[(file, "x")])));
    }
    let diff = |old| sandbox.run(&["diff", old, "orders/abc2"]);
    diff("orders/abc1")
        .success()
        .says("- one.py")
        .says("+ two.py");
    diff("orders/abc").exits(2).says("several keys begin with");
    diff("orders/abd").exits(1).says("is not a file, nor a key");
}

#[test]
fn what_is_not_a_zip_is_named() {
    let whole = zip(&files(&[("app.py", "x")]));
    let sandbox = pair(&whole, &whole[..whole.len() - 10]);
    sandbox.write("empty.zip", "").write("folder/file", "text");
    for (argument, code, fault) in [
        ("b.zip", 1, "b.zip is not a zip"),
        ("empty.zip", 1, "empty.zip is not a zip"),
        ("folder", 2, "folder is not a file"),
        ("nothing.zip", 1, "`nothing.zip` is not a file, nor a key"),
        ("../nothing.zip", 1, "../nothing.zip does not exist"),
        ("s3://artifacts", 2, "names no object"),
    ] {
        let run = sandbox.run(&["diff", "a.zip", argument]);
        run.exits(code).says(fault).says("help: ");
    }
}
