use std::collections::BTreeMap;
use std::io::{Cursor, Read};
use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use zip::CompressionMethod as Method;

use super::*;
use crate::package::files::Files;

fn entries(files: &BTreeMap<String, Vec<u8>>) -> Vec<ZipEntry> {
    let entry = |(path, bytes): (&String, &Vec<u8>)| {
        ZipEntry::new(path.clone(), Arc::new(Blob::in_memory(bytes.clone())))
    };
    files.iter().map(entry).collect()
}

fn zip(entries: &[ZipEntry], threads: usize, budget: u64) -> Vec<u8> {
    let archiver = Archiver {
        threads,
        spool: Spool::new(std::env::temp_dir(), budget),
        turn: Mutex::new(()),
    };
    let mut bytes = Vec::new();
    let hash = archiver.write(entries, &mut bytes, &ProgressBar::hidden());
    assert_eq!(hash.unwrap(), Sha256::of(&bytes));
    bytes
}

/// Reads with another zip crate and another inflater, which also check each CRC.
fn unzip(bytes: &[u8]) -> BTreeMap<String, Vec<u8>> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).unwrap();
    let files = (0..archive.len()).map(|index| {
        let mut file = archive.by_index(index).unwrap();
        let mut content = Vec::new();
        file.read_to_end(&mut content).unwrap();
        (file.name().unwrap().into_owned(), content)
    });
    files.collect()
}

/// Text with repeats at many distances, then noise. It owes nothing to a crate's generator.
fn sample(length: usize, noise: usize) -> Vec<u8> {
    let mut state = length as u64;
    let numbers = std::iter::repeat_with(move || {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        state >> 33
    });
    let words = numbers.map(|n| format!("word{} ", n % (n % 900 + 1)));
    let text = words.flat_map(String::into_bytes).take(length);
    text.chain(numbers.map(|n| n as u8).take(noise)).collect()
}

#[test]
fn the_golden_hash_holds_at_any_thread_count_and_memory_budget() {
    let sizes = [
        (0, 0),
        (30, 0),
        (0, 5_000),
        (32_767, 0),
        (32_768, 0),
        (700_000, 70_000),
    ];
    let sizes = sizes.into_iter().chain((1..40).map(|n| (n * 811, n)));
    let files = sizes.map(|(text, noise)| (format!("é/{text}-{noise}"), sample(text, noise)));
    let files: BTreeMap<_, _> = files.collect();
    for (threads, budget) in [(1, MEMORY_BUDGET), (2, 0), (7, 100_000)] {
        assert_eq!(
            Sha256::of(zip(&entries(&files), threads, budget)).to_string(),
            "1f5cf5e47abe3d242039a7f1ab07d3a38357d28e770a58ba6508e7e670912403",
            "other bytes would redeploy every function of every user"
        );
    }
}

#[test]
fn a_gzip_file_is_stored_whatever_its_name() {
    let with = |start: &[u8]| [start, &sample(9_000, 0)].concat();
    let files = [("a.gz", with(b"\x1f\x8b")), ("b", with(b"\x1f\x8b\x08"))];
    let files = files.map(|(name, bytes)| (name.to_owned(), bytes)).into();
    let bytes = zip(&entries(&files), 1, MEMORY_BUDGET);
    assert_eq!(unzip(&bytes), files);
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).unwrap();
    let methods = [0, 1].map(|index| archive.by_index(index).unwrap().compression());
    assert_eq!(methods, [Method::Deflated, Method::Stored]);
}

#[test]
fn the_count_of_entries_may_pass_sixteen_bits() {
    for count in [65_535, 65_537] {
        let files = (0..count).map(|n| (format!("{n:05}"), Vec::new()));
        let bytes = zip(&entries(&files.collect()), 2, MEMORY_BUDGET);
        let archive = zip::ZipArchive::new(Cursor::new(bytes)).unwrap();
        assert_eq!(archive.len(), count);
    }
}

#[test]
fn a_shared_file_is_read_and_compressed_once() {
    let dir = tempfile::tempdir().unwrap();
    let root = dir.path().canonicalize().unwrap();
    std::fs::write(root.join("shared.py"), sample(9_000, 0)).unwrap();
    let files = Files::new(root.clone());
    let [first, second] = ["*.md", "*.txt"].map(|exclude| {
        let files = files.list(&root, &[exclude.into()]).unwrap();
        let to = String::new();
        Vec::from_iter(crate::package::contents::ZipPart { files, to }.entries())
    });
    let bytes = zip(&first, 1, MEMORY_BUDGET);
    std::fs::remove_file(root.join("shared.py")).unwrap();
    assert_eq!(zip(&second, 1, MEMORY_BUDGET), bytes);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(1980),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn random_trees_round_trip(
        shapes in prop::collection::btree_map(
            "([a-cé日 ]{1,3}/){0,3}[a-zA-Z0-9_🦀'#-]{1,12}\\.x",
            (prop_oneof![0..80usize, 0..60_000usize], prop_oneof![Just(0), 0..9_000usize]),
            1..24,
        ),
        threads in 1..5usize,
        budget in 0..200_000u64,
    ) {
        let files = shapes.into_iter().map(|(path, (text, noise))| (path, sample(text, noise)));
        let files: BTreeMap<_, _> = files.collect();
        prop_assert_eq!(unzip(&zip(&entries(&files), threads, budget)), files);
    }
}
