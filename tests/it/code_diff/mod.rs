//! `diff`, and the code section of a comment. The zips here are made by another library.

mod command;
mod comment;
mod dependencies;
mod odd_zips;
mod sbom;

use std::io::{Cursor, Write};

use serde_json::Value;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::support::sandbox::Sandbox;

type Files = Vec<(String, Vec<u8>)>;

fn files(texts: &[(&str, &str)]) -> Files {
    let owned = |&(path, text): &(&str, &str)| (path.to_owned(), text.into());
    texts.iter().map(owned).collect()
}

fn zip(files: &Files) -> Vec<u8> {
    zip_with(files, SimpleFileOptions::default())
}

fn stored_zip(files: &Files) -> Vec<u8> {
    let options = SimpleFileOptions::default();
    zip_with(files, options.compression_method(CompressionMethod::Stored))
}

fn zip_with(files: &Files, options: SimpleFileOptions) -> Vec<u8> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    for (path, content) in files {
        writer.start_file(path, options).unwrap();
        writer.write_all(content).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

/// A sandbox that holds `a.zip` and `b.zip`.
fn pair(a: &[u8], b: &[u8]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("a.zip", a).write("b.zip", b);
    sandbox
}

fn diff(a: &[u8], b: &[u8], flags: &[&str]) -> Value {
    let args = [&["diff", "a.zip", "b.zip", "--json"], flags].concat();
    pair(a, b).run(&args).success().json()
}

/// Such as `changed app.py`.
fn listed(diff: &Value) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let line = |file: &Value| format!("{} {}", text(&file["change"]), text(&file["path"]));
    diff["files"].as_array().unwrap().iter().map(line).collect()
}

/// A wheel as pip installs it, with twenty modules in a folder of another name.
fn wheel(root: &str, name: &str, version: &str) -> Files {
    let info = format!("{name}-{version}.dist-info");
    let mut paths: Vec<String> = (0..20).map(|n| format!("{name}_lib/m{n}.py")).collect();
    paths.push(format!("{info}/METADATA"));
    let record: String = paths
        .iter()
        .map(|p| format!("{p},sha256=x,1\r\n"))
        .collect();
    let contents = paths.into_iter().map(|path| (path, version.to_owned()));
    let all = contents.chain([(format!("{info}/RECORD"), record)]);
    all.map(|(path, text)| (format!("{root}{path}"), text.into()))
        .collect()
}

fn node_module(folder: &str, version: &str) -> Files {
    let manifest = serde_json::json!({"version": version}).to_string();
    let modules = (0..20).map(|n| (format!("{folder}/lib/m{n}.js"), version.into()));
    modules
        .chain([(format!("{folder}/package.json"), manifest.into())])
        .collect()
}
