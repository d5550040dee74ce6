//! Zips as other tools write them, and ones that are damaged or too large.

use std::io::{Seek, SeekFrom, Write};

use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::{diff, files, listed, node_module, pair, stored_zip, zip, zip_with};

/// Overwrites a field of the first entry in the central directory.
fn with_field(mut zip: Vec<u8>, offset: usize, value: &[u8]) -> Vec<u8> {
    let entry = zip.windows(4).position(|at| at == b"PK\x01\x02").unwrap();
    zip[entry + offset..][..value.len()].copy_from_slice(value);
    zip
}

const FLAGS: usize = 8;
const METHOD: usize = 10;
const UNZIPPED_SIZE: usize = 24;
const DATA_OFFSET: usize = 42;
const NAME: usize = 46;

#[test]
fn the_same_files_are_the_same_whichever_tool_zipped_them() {
    let content = files(&[("lib/é.py", "x = 1\n")]);
    let options = SimpleFileOptions::default();
    let mut streamed = ZipWriter::new_stream(Vec::new());
    streamed.add_directory("lib", options).unwrap();
    streamed.start_file("lib/é.py", options).unwrap();
    streamed.write_all(b"x = 1\n").unwrap();
    streamed.set_comment("made elsewhere").unwrap();

    let changed = zip(&files(&[("lib/é.py", "x = 2\n")]));
    for other in [
        stored_zip(&content),
        zip_with(&content, options.large_file(true)),
        zip(&files(&[("lib\\é.py", "x = 1\n")])),
        zip(&files(&[("./lib/é.py", "x = 1\n")])),
        [b"#!/bin/sh\n".to_vec(), zip(&content)].concat(),
        streamed.finish().unwrap().into_inner(),
    ] {
        assert_eq!(listed(&diff(&other, &zip(&content), &[])), [""; 0]);
        let text = &diff(&other, &changed, &["--text"])["files"][0]["text"];
        assert!(
            text.as_str().unwrap().ends_with("-x = 1\n+x = 2\n"),
            "{text}"
        );
    }
}

#[test]
fn more_than_65535_entries_are_all_seen() {
    let many: Vec<_> = (0..66_000).map(|n| (n.to_string(), Vec::new())).collect();
    let many = stored_zip(&many);
    let result = diff(&many, &with_field(many.clone(), NAME, b"x"), &[]);
    assert_eq!(result["after"]["files"], 66_000);
    assert_eq!(listed(&result), ["removed 0", "added x"]);
}

#[test]
fn a_file_that_cannot_be_unpacked_is_listed_without_its_text() {
    let old = zip(&files(&[("app.py", "old")]));
    let new = zip(&files(&[("app.py", &"new\n".repeat(1000))]));
    for (offset, value) in [
        (FLAGS, &[1][..]),
        (METHOD, &[12]),
        (UNZIPPED_SIZE, &1u32.to_le_bytes()),
        (UNZIPPED_SIZE, &4_000_000_000u32.to_le_bytes()),
        (DATA_OFFSET, &1_000_000u32.to_le_bytes()),
    ] {
        let result = diff(&old, &with_field(new.clone(), offset, value), &["--text"]);
        let text = &result["files"][0]["text"];
        assert_eq!(
            text, "app.py: over 5.0 MB, or cannot be unpacked\n",
            "{offset}"
        );
    }
}

#[test]
fn the_unzipped_size_is_set_against_lambdas_limit() {
    let sized = |size: u32| {
        with_field(
            zip(&files(&[("f", "")])),
            UNZIPPED_SIZE,
            &size.to_le_bytes(),
        )
    };
    let run = pair(&sized(131_072_000), &sized(262_144_001)).run(&["diff", "a.zip", "b.zip"]);
    run.success()
        .says("50% of the limit")
        .says("over the limit");
}

#[test]
fn a_directory_past_the_limit_is_refused_unread() {
    let small = zip(&files(&[("f", "")]));
    let (entries, end) = small.split_at(small.len() - 22);
    let sandbox = pair(&small, entries);
    let mut file = std::fs::File::options()
        .write(true)
        .open(sandbox.path("b.zip"))
        .unwrap();
    file.seek(SeekFrom::Start(60_000_000)).unwrap();
    file.write_all(end).unwrap();
    let run = sandbox.run(&["diff", "a.zip", "b.zip"]);
    run.exits(1).says("too many files").says("50.0 MB");
}

#[test]
fn names_stay_text() {
    let odd = zip(&files(&[
        ("?", ""),
        ("a\n::error::x", ""),
        ("\u{1b}[2J", ""),
    ]));
    let sandbox = pair(&zip(&Vec::new()), &with_field(odd, NAME, &[0xff]));
    let run = sandbox.run(&["diff", "a.zip", "b.zip", "--text"]).success();
    run.says("+ \\xff")
        .says("+ a\\n::error::x")
        .never_says("\n::")
        .never_says("\u{1b}");
}

#[test]
fn no_damage_makes_it_panic() {
    let whole = zip(&node_module("node_modules/ms", "1.0.0")[18..].to_vec());
    let sandbox = pair(&zip(&Vec::new()), &whole);
    let mut random = fastrand::Rng::with_seed(7);
    for round in 0..60 {
        let mut damaged = whole.clone();
        for _ in 0..4 {
            damaged[random.usize(..whole.len())] = *random.choice(&[0, 1, 0x7f, 0xff]).unwrap();
        }
        sandbox.write("b.zip", damaged);
        let run = sandbox.run(&["diff", "a.zip", "b.zip", "--text", "--all-files"]);
        let clean = matches!(run.code, Some(0 | 1)) && !run.log().contains("panicked");
        assert!(clean, "round {round}: {}", run.log());
    }
}
