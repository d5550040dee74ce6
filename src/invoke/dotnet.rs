//! Checks that a .NET handler's class and method exist, by reading the assembly's metadata.
//!
//! The format is in ECMA-335, partition II, sections 22 and 24.

use std::path::Path;

use object::pe::{ImageNtHeaders32, ImageNtHeaders64};
use object::read::pe::{ImageNtHeaders, PeFile};

use super::StartVerdict;
use crate::log::OrLog as _;

const UNSUPPORTED: &str = "running .NET is not supported";

/// `handler` is `Assembly::Namespace.Class::Method`, or an executable assembly alone.
pub fn check(handler: &str, task: &Path) -> StartVerdict {
    let parts: Vec<&str> = handler.split("::").map(str::trim).collect();
    let assembly = parts[0].trim_end_matches(".dll");
    let file = [format!("{assembly}.dll"), assembly.to_owned()].map(|name| task.join(name));
    let Some(file) = file.iter().find(|file| file.is_file()) else {
        return StartVerdict::fails(format!("`{assembly}.dll` is not in the zip"));
    };
    let [_, class, method] = parts[..] else {
        return StartVerdict::not_proved(format!("its assembly is there; {UNSUPPORTED}"));
    };
    let bytes = fs_err::read(file).or_log("read the assembly");
    let Some(types) = bytes.and_then(|bytes| types(&bytes)) else {
        return StartVerdict::not_proved(format!(
            "its assembly's metadata cannot be read; {UNSUPPORTED}"
        ));
    };
    // The table of types lists a nested class, `Outer+Inner`, by its last name alone.
    let name = class.rsplit('+').next().unwrap_or(class);
    let found: Vec<&Type> = types
        .iter()
        .filter(|defined| defined.name == name)
        .collect();
    if found.is_empty() {
        StartVerdict::fails(format!("`{assembly}.dll` has no class `{class}`"))
    } else if found
        .iter()
        .any(|defined| defined.methods.iter().any(|its| its == method))
    {
        StartVerdict::not_proved(format!("its class and method are there; {UNSUPPORTED}"))
    } else if found.iter().any(|defined| defined.inherits) {
        StartVerdict::not_proved(format!(
            "its class is there, and may inherit the method; {UNSUPPORTED}"
        ))
    } else {
        StartVerdict::fails(format!("the class `{class}` has no method `{method}`"))
    }
}

struct Type {
    /// With its namespace.
    name: String,
    methods: Vec<String>,
    /// Whether it has a base class other than `System.Object`.
    inherits: bool,
}

/// Reads little-endian numbers from the front of a slice.
struct AssemblyReader<'a>(&'a [u8]);

impl AssemblyReader<'_> {
    fn number(&mut self, width: usize) -> Option<usize> {
        let bytes = self.0.split_off(..width)?.iter().rev();
        Some(bytes.fold(0, |number, byte| number << 8 | usize::from(*byte)))
    }

    /// Reads a table whose columns have these widths.
    fn rows<const N: usize>(
        &mut self,
        count: usize,
        widths: [usize; N],
    ) -> Option<Vec<[usize; N]>> {
        let mut row = || {
            Vec::try_into(
                widths
                    .iter()
                    .map(|&w| self.number(w))
                    .collect::<Option<_>>()?,
            )
            .ok()
        };
        (0..count).map(|_| row()).collect()
    }
}

fn text_at(bytes: &[u8], offset: usize) -> Option<&str> {
    let text = std::ffi::CStr::from_bytes_until_nul(bytes.get(offset..)?);
    text.ok()?.to_str().ok()
}

/// The metadata, which a portable executable's CLI header points to.
fn metadata<Headers: ImageNtHeaders>(bytes: &[u8]) -> Option<&[u8]> {
    let file = PeFile::<Headers>::parse(bytes).ok()?;
    let sections = file.section_table();
    let directory = file.data_directory(object::pe::IMAGE_DIRECTORY_ENTRY_COM_DESCRIPTOR)?;
    let header = directory.data(bytes, &sections).ok()?;
    let address = AssemblyReader(header.get(8..)?).number(4)?;
    sections.pe_data_at(bytes, address as u32)
}

/// One of the metadata's streams, such as `#Strings`.
fn stream<'a>(metadata: &'a [u8], wanted: &str) -> Option<&'a [u8]> {
    let version_length = AssemblyReader(metadata.get(12..)?).number(4)?;
    let mut reader = AssemblyReader(metadata.get(16 + version_length + 2..)?);
    for _ in 0..reader.number(2)? {
        let (offset, size) = (reader.number(4)?, reader.number(4)?);
        let name = text_at(reader.0, 0)?;
        if name == wanted {
            return metadata.get(offset..offset + size);
        }
        reader.0.split_off(..(name.len() + 1).next_multiple_of(4))?;
    }
    None
}

// The numbers of the tables that are read, or whose sizes decide the width of a column.
const MODULE: usize = 0x00;
const TYPE_REF: usize = 0x01;
const TYPE_DEF: usize = 0x02;
const FIELD: usize = 0x04;
const METHOD_DEF: usize = 0x06;
const PARAM: usize = 0x08;
const MODULE_REF: usize = 0x1a;
const TYPE_SPEC: usize = 0x1b;
const ASSEMBLY_REF: usize = 0x23;

/// The types that an assembly defines. None if it is not one, or is damaged.
fn types(bytes: &[u8]) -> Option<Vec<Type>> {
    let metadata =
        metadata::<ImageNtHeaders32>(bytes).or_else(|| metadata::<ImageNtHeaders64>(bytes))?;
    let strings = stream(metadata, "#Strings")?;
    let mut reader = AssemblyReader(stream(metadata, "#~")?);
    let [_, large_heaps, _, present, _] = reader.rows(1, [6, 1, 1, 8, 8])?[0];
    let count = |table: usize| {
        if present >> table & 1 == 1 {
            reader.number(4)
        } else {
            Some(0)
        }
    };
    let counts: Vec<usize> = (0..64).map(count).collect::<Option<_>>()?;

    let [string, guid, blob] = [1, 2, 4].map(|bit| if large_heaps & bit == 0 { 2 } else { 4 });
    // An index into any of several tables spends two bits on saying which.
    let index = |tables: &[usize]| {
        let bits = if tables.len() > 1 { 14 } else { 16 };
        if tables.iter().all(|&table| counts[table] < 1 << bits) {
            2
        } else {
            4
        }
    };
    let scope = index(&[MODULE, MODULE_REF, ASSEMBLY_REF, TYPE_REF]);
    let base = index(&[TYPE_DEF, TYPE_REF, TYPE_SPEC]);
    let [field, method, param] = [FIELD, METHOD_DEF, PARAM].map(|table| index(&[table]));
    reader.rows(counts[MODULE], [2, string, guid, guid, guid])?;
    let references = reader.rows(counts[TYPE_REF], [scope, string, string])?;
    let definitions = reader.rows(counts[TYPE_DEF], [4, string, string, base, field, method])?;
    reader.rows(counts[FIELD], [2, string, blob])?;
    let methods = reader.rows(counts[METHOD_DEF], [4, 2, 2, string, blob, param])?;

    let full_name = |name, namespace| {
        let name = format!(
            "{}.{}",
            text_at(strings, namespace)?,
            text_at(strings, name)?
        );
        Some(name.trim_start_matches('.').to_owned())
    };
    // Rows count from 1, and a type's methods run up to the next type's first.
    let ends = definitions
        .iter()
        .skip(1)
        .map(|row| row[5])
        .chain([methods.len() + 1]);
    let describe = |(&[_, name, namespace, base, _, first], end): (&[usize; 6], usize)| {
        let own = methods
            .get(first.checked_sub(1)?..end.checked_sub(1)?)?
            .iter();
        let own = own.map(|row| text_at(strings, row[3]).map(str::to_owned));
        let referenced = if base & 3 == 1 {
            references.get((base >> 2).wrapping_sub(1))
        } else {
            None
        };
        let parent = referenced.and_then(|&[_, name, namespace]| full_name(name, namespace));
        Some(Type {
            name: full_name(name, namespace)?,
            methods: own.collect::<Option<_>>()?,
            inherits: parent.as_deref() != Some("System.Object"),
        })
    };
    definitions.iter().zip(ends).map(describe).collect()
}
