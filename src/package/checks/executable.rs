//! Files that Lambda must start or load, and cannot.

use std::path::Path;

use super::binary::{self, Binary};
use super::{BlobOrigin, CheckedFile, CheckedFileReader, Warning, ZipFault, entry};
use crate::config::Target;
use crate::error::Result;
use crate::log::OrLog as _;
use crate::package::runtimes::{Family, MajorMinor, Runtime};

/// Enough for a script's first line, and for the headers in which a program names its loader.
const START_LENGTH: u64 = 4096;

/// The folders in which Lambda has programs, and those of the function and its layers.
const PROGRAM_FOLDERS: &[&str] = &[
    "/bin",
    "/usr/bin",
    "/sbin",
    "/usr/sbin",
    "/var/lang",
    "/var/runtime",
    "/var/task",
    "/opt",
];

pub fn check(
    target: &Target,
    files: &[CheckedFile],
    reader: &mut CheckedFileReader,
) -> Result<Vec<ZipFault>> {
    let runtime = Runtime::of(target);
    let mut faults = Vec::new();
    let script = entry::script(target, files, reader).map(|file| file.path);
    for file in files {
        let folder = &file.path[..file.path.len() - file.name().len()];
        let is_started = match folder {
            _ if script == Some(file.path) => true,
            "" => file.path == "bootstrap" && runtime.family == Family::Provided,
            // Lambda starts every file there.
            "extensions/" => target.is_layer,
            _ => false,
        };
        // A layer's `bin` is on the function's `PATH`, which may or may not use it.
        let is_on_path = target.is_layer && folder == "bin/";
        if is_started || is_on_path {
            let start = reader.start(file, START_LENGTH)?;
            let is_program = start.starts_with(b"#!") || start.starts_with(b"\x7fELF");
            let is_binary = reader
                .binary(file)?
                .is_some_and(|binary| matches!(binary, Binary::Foreign(_)));
            // The `native` check speaks of a binary for another system.
            if (is_started || is_program) && !is_binary {
                // A function can give a script to its interpreter, or run a copy from `/tmp`.
                let may_work = !is_started && foreign_loader(&start).is_none();
                let fault = program(file, &start);
                faults.extend(
                    fault.map(|fault| fault.only_warns_if(may_work, Warning::LayerProgram)),
                );
            }
        }
    }
    faults.extend(too_new(target, runtime, files, reader)?);
    Ok(faults)
}

/// Why Linux could not start a file that begins with these bytes.
fn program(file: &CheckedFile, start: &[u8]) -> Option<ZipFault> {
    let fault = |why: &str, help: &str| {
        Some(ZipFault::fatal(
            format!("`{}` cannot start: {why}", file.path),
            help,
        ))
    };
    let first_line = start.split(|byte| *byte == b'\n').next().unwrap_or(start);
    if let Some(line) = first_line.strip_prefix(b"#!") {
        if line.ends_with(b"\r") {
            let help = format!(
                "save it with LF line endings, and keep them with the line `{} text eol=lf` in `.gitattributes`",
                file.name()
            );
            return fault(
                "its lines end with CRLF, so Linux looks for an interpreter whose name ends with CR",
                &help,
            );
        }
        let line = String::from_utf8_lossy(line);
        let interpreter = Path::new(line.split_whitespace().next().unwrap_or("/"));
        if interpreter.is_absolute()
            && !PROGRAM_FOLDERS
                .iter()
                .any(|folder| interpreter.starts_with(folder))
        {
            let why = format!(
                "Lambda has no `{}`, which its first line names",
                interpreter.display()
            );
            return fault(
                &why,
                "name one that Lambda has, as in `#!/bin/sh` or `#!/usr/bin/env python3`",
            );
        }
    } else if start.starts_with(b"\xef\xbb\xbf") || start.starts_with(b"\xff\xfe") {
        return fault(
            "it begins with a byte-order mark",
            "save it as UTF-8 without one",
        );
    } else if !start.starts_with(b"\x7fELF") {
        return fault(
            "it is neither a Linux program nor a script that begins with `#!`",
            "begin a script with a line such as `#!/bin/sh`, and keep other files elsewhere",
        );
    } else if let Some(loader) = foreign_loader(start) {
        return fault(
            &format!("it needs the loader of {loader}, which Lambda does not have"),
            "link it statically, or build it on a system with glibc",
        );
    }
    match file.origin {
        _ if file.executable => None,
        BlobOrigin::Zip(_) => fault(
            "it is not executable",
            "run `chmod +x` on it before you zip it, or point `source` at its folder",
        ),
        _ => fault(
            "it is not executable",
            "run `chmod +x` on it and commit that; on Windows, use `git add --chmod=+x`",
        ),
    }
}

/// The system for whose loader a program was linked, if that is not an ordinary glibc's.
fn foreign_loader(start: &[u8]) -> Option<&'static str> {
    let signs: [(&[u8], _); 2] = [(b"/lib/ld-musl-", "musl"), (b"/nix/store/", "Nix")];
    let loader = binary::loader(start)?;
    signs
        .iter()
        .find(|(sign, _)| loader.starts_with(sign))
        .map(|(_, name)| *name)
}

/// A handler that was compiled for a later version of Java or .NET than the runtime has.
fn too_new(
    target: &Target,
    runtime: Runtime,
    files: &[CheckedFile],
    reader: &mut CheckedFileReader,
) -> Result<Option<ZipFault>> {
    let module = target
        .handler
        .as_deref()
        .and_then(|handler| runtime.family.handler_file(handler));
    let (Some(module), Some(MajorMinor(has, _))) = (module, runtime.version) else {
        return Ok(None);
    };
    let (language, path, help) = match runtime.family {
        Family::Java => (
            "Java",
            format!("{module}.class"),
            format!(
                "compile with `release` {has}, as `maven.compiler.release` or Gradle's `options.release` sets it"
            ),
        ),
        Family::Dotnet => (
            ".NET",
            format!("{module}.runtimeconfig.json"),
            format!("set `TargetFramework` to `net{has}.0`"),
        ),
        _ => return Ok(None),
    };
    let Some(file) = files.iter().find(|file| file.path == path) else {
        return Ok(None);
    };
    let needs = match reader.start(file, START_LENGTH)?[..] {
        // Java 8 writes version 52.
        [0xca, 0xfe, 0xba, 0xbe, _, _, high, low, ..] => {
            u32::from(u16::from_be_bytes([high, low])).checked_sub(44)
        }
        _ => framework(&reader.text(file)?),
    };
    Ok(needs.filter(|needs| *needs > has).map(|needs| {
        let what =
            format!("the handler is compiled for {language} {needs}, and the runtime has {has}");
        ZipFault::fatal(what, format!("{help}, or choose a newer `runtime`"))
    }))
}

/// The major version of .NET that a `runtimeconfig.json` asks the machine for.
fn framework(text: &str) -> Option<u32> {
    let config: serde_json::Value =
        serde_json::from_str(text).or_log("read a runtimeconfig.json")?;
    let options = &config["runtimeOptions"];
    let version = options["framework"]["version"]
        .as_str()
        .or(options["frameworks"][0]["version"].as_str());
    MajorMinor::parse(version?).map(|version| version.0)
}
