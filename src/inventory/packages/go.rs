//! Go modules, by the build information that the linker leaves in a program, even a stripped one.

use super::package::Ecosystem;
use crate::error::Result;
use crate::inventory::{Archive, Inventory};

const ELF: &[u8] = b"\x7fELF";
const MAGIC: &[u8] = b"\xff Go buildinf:";
const HEADER_BYTES: usize = 32;
/// The bit of the header's flags which says that the two strings follow it, as since Go 1.18.
const INLINE_STRINGS: u8 = 2;
/// The list of modules has this many bytes of marker at each end.
const MARKER_BYTES: usize = 16;
/// The version of a module that was built from a local folder.
const LOCAL: &str = "(devel)";

/// Lists the modules of each Go program, and notes each other program, such as one in Rust.
pub fn list(archive: &Archive, inventory: &mut Inventory) -> Result<()> {
    for (path, file) in &archive.files {
        let name = path.rsplit('/').next().unwrap_or(path);
        let may_be_program = name == "bootstrap" || (file.executable && !name.contains('.'));
        // A package's own helper is covered by that package's name and version.
        if !may_be_program || path.contains("node_modules/") {
            continue;
        }
        match archive.read_large(path)? {
            None => inventory.add_gap(format!("`{path}` cannot be read.")),
            Some(bytes) if !bytes.starts_with(ELF) => {}
            Some(bytes) => match build_information(&bytes) {
                Some((go, modules)) => add(inventory, go, modules),
                None => inventory.add_gap(format!(
                    "`{path}` is a program that does not list its packages."
                )),
            },
        }
    }
    Ok(())
}

/// The version of Go, such as `go1.26.3`, and the list of modules.
fn build_information(program: &[u8]) -> Option<(&str, &str)> {
    // A program that reads build information has the magic bytes among its constants too.
    memchr::memmem::find_iter(program, MAGIC).find_map(|start| {
        let (header, rest) = program[start..].split_at_checked(HEADER_BYTES)?;
        if start % 16 != 0 || header[MAGIC.len() + 1] & INLINE_STRINGS == 0 {
            return None;
        }
        let (go, rest) = string(rest)?;
        let (modules, _) = string(rest)?;
        let modules = modules.get(MARKER_BYTES..modules.len().checked_sub(MARKER_BYTES)?)?;
        Some((str::from_utf8(go).ok()?, str::from_utf8(modules).ok()?))
    })
}

/// A string that follows its length, which takes seven bits of each byte, and what comes after it.
fn string(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let last = bytes.iter().take(4).position(|byte| byte & 0x80 == 0)?;
    let digits = bytes[..=last].iter().rev();
    let length = digits.fold(0, |length, byte| (length << 7) | usize::from(byte & 0x7f));
    bytes[last + 1..].split_at_checked(length)
}

fn add(inventory: &mut Inventory, go: &str, modules: &str) {
    // Experiments may follow the number, as in `go1.26.3 X:greenteagc`.
    let number = go
        .strip_prefix("go")
        .and_then(|rest| rest.split([' ', '-']).next());
    inventory.add(Ecosystem::Go, "stdlib", number);
    let mut found: Vec<(&str, Option<&str>)> = Vec::new();
    for line in modules.lines() {
        match line.split('\t').collect::<Vec<_>>()[..] {
            ["mod", _, LOCAL, ..] => {}
            ["dep", path, LOCAL, ..] => found.push((path, None)),
            ["mod" | "dep", path, version, ..] => found.push((path, Some(version))),
            // A `replace` directive: this was built in place of the module on the line before.
            ["=>", path, version, ..] => {
                if let Some(last) = found.last_mut() {
                    let is_local = version == LOCAL || version.is_empty();
                    *last = if is_local {
                        (last.0, None)
                    } else {
                        (path, Some(version))
                    };
                }
            }
            _ => {}
        }
    }
    for (path, version) in found {
        inventory.add(Ecosystem::Go, path, version);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replaced_module_is_listed_as_what_was_built() {
        let modules = "path\tx.io/app\nmod\tx.io/app\t(devel)\t\n\
                       dep\tx.io/a\tv1.0.0\th1:a\n\
                       dep\tx.io/b\tv1.0.0\n=>\tx.io/fork\tv1.2.0\th1:b\n\n\
                       dep\tx.io/c\tv1.0.0\n=>\t../c\t(devel)\t\n\nbuild\tGOOS=linux\n";
        let mut inventory = Inventory::default();
        add(&mut inventory, "go1.26.3 X:greenteagc", modules);
        let found = inventory.dependencies.iter();
        let found: Vec<_> = found
            .map(|module| (&*module.name, module.version.as_deref()))
            .collect();
        let expected = [
            ("stdlib", Some("1.26.3")),
            ("x.io/a", Some("v1.0.0")),
            ("x.io/c", None),
            ("x.io/fork", Some("v1.2.0")),
        ];
        assert_eq!(found, expected);
    }

    #[test]
    fn information_that_is_cut_short_is_none() {
        let modules = [&[0xf9; 16][..], &[b'm'; 200], &[0xf9; 16]].concat();
        let program = [MAGIC, &[8, 2], &[0; 16], b"\x03go1", &[0xe8, 1], &modules].concat();
        assert_eq!(
            build_information(&program),
            Some(("go1", &*"m".repeat(200)))
        );
        for length in 0..program.len() {
            assert_eq!(build_information(&program[..length]), None);
        }
    }
}
