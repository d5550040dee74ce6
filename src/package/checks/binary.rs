//! What a native binary's headers say that it needs.

use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader as _, ProgramHeader as _};
use object::{Endianness, FileKind, ReadRef};

use crate::config::Architecture;
use crate::invoke::libraries::Linkage;
use crate::package::runtimes::MajorMinor;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Binary {
    Linux {
        architecture: Architecture,
        glibc: Option<MajorMinor>,
        /// The shared libraries that it is linked against.
        needs: Vec<String>,
    },
    /// For a platform that Lambda does not have.
    Foreign(&'static str),
}

const OTHER_PROCESSOR: Binary = Binary::Foreign("another processor");

impl Binary {
    /// None for anything that is not a native binary, such as a script.
    pub fn parse<'a>(data: impl ReadRef<'a>) -> Option<Self> {
        match FileKind::parse(data).ok()? {
            FileKind::Elf64 => Self::elf(data),
            FileKind::Elf32 => Some(OTHER_PROCESSOR),
            FileKind::Pe32 | FileKind::Pe64 => Some(Self::Foreign("Windows")),
            FileKind::MachO32 | FileKind::MachO64 | FileKind::MachOFat32 | FileKind::MachOFat64 => {
                Some(Self::Foreign("macOS"))
            }
            _ => None,
        }
    }

    fn elf<'a>(data: impl ReadRef<'a>) -> Option<Self> {
        let header = FileHeader64::<Endianness>::parse(data).ok()?;
        let architecture = match header.e_machine(header.endian().ok()?) {
            elf::EM_X86_64 => Architecture::X86_64,
            elf::EM_AARCH64 => Architecture::Arm64,
            _ => return Some(OTHER_PROCESSOR),
        };
        let glibc = newest_glibc(header, data).ok().flatten();
        Some(Self::Linux {
            architecture,
            glibc,
            needs: Linkage::read(data).map_or(Vec::new(), |linkage| linkage.needs),
        })
    }
}

/// The path of the loader that a program asks for, if it is in these first bytes of its file.
pub fn loader(start: &[u8]) -> Option<&[u8]> {
    let header = FileHeader64::<Endianness>::parse(start).ok()?;
    let endian = header.endian().ok()?;
    let mut segments = header.program_headers(endian, start).ok()?.iter();
    segments.find_map(|segment| segment.interpreter(endian, start).ok().flatten())
}

fn newest_glibc<'a>(
    header: &FileHeader64<Endianness>,
    data: impl ReadRef<'a>,
) -> object::Result<Option<MajorMinor>> {
    let endian = header.endian()?;
    let sections = header.sections(endian, data)?;
    let Some((mut libraries, names)) = sections.gnu_verneed(endian, data)? else {
        return Ok(None);
    };
    let names = sections.strings(endian, data, names)?;
    let mut newest = None;
    while let Some((_, mut versions)) = libraries.next()? {
        while let Some(version) = versions.next()? {
            // The loader goes on without a weak version.
            if !version.vna_flags.get(endian).contains(elf::VER_FLG_WEAK) {
                let name = String::from_utf8_lossy(version.name(endian, names)?);
                newest = newest.max(name.strip_prefix("GLIBC_").and_then(MajorMinor::parse));
            }
        }
    }
    Ok(newest)
}
