//! Shared libraries: those that Lambda has, those that a binary needs, and those that a running
//! function took from this machine.
//!
//! A function that loads `libpq.so.5` from `/usr/lib` starts here and fails on Lambda. The kernel
//! lists the files that a process has loaded, and each of those names the libraries that it needs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use nix::unistd::Pid;
use object::elf::{DT_NEEDED, DT_SONAME, FileHeader64};
use object::read::elf::{Dyn as _, FileHeader as _};
use object::{Endianness, ReadCache, ReadRef};

/// The libraries of Amazon Linux 2 and 2023 on Lambda, and of the runtimes themselves, without
/// `lib` and a version. It errs towards more, since a name too few would refuse a working function.
const ON_LAMBDA: &str = "\
    BrokenLocale acl anl archive assuan atomic attr audit awt blkid bz c cap cap-ng cidn com_err crypt \
    crypto curl db dl elf expat ffi fontconfig form formw freebl freetype gcc_s gcrypt gdbm \
    gdbm_compat gio glib gmodule gmp gmpxx gobject gpg-error gpgme gssapi_krb gssrpc gthread history \
    icudata icui18n icuio icuuc idn java jawt jli json-c jvm k5crypto keyutils krb krb5support lber ldap \
    ldap_r lua lz lzma m magic menu menuw mount mpfr mvec ncurses ncursesw nghttp node nsl nspr nss \
    nssutil p11-kit panel panelw pcre plc plds png15 popt psl pthread python readline resolv rt ruby \
    sasl selinux sepol smime sqlite ssh ssl stdc++ tasn thread_db tic tinfo unistring util uuid verto \
    xml yaml z zstd";

/// Of those, the ones that are surely on every system of Lambda's: glibc, the compiler's own libraries, and zlib.
const ON_EVERY_SYSTEM: &[&str] = &[
    "anl", "c", "dl", "gcc_s", "m", "mvec", "pthread", "resolv", "rt", "stdc++", "util", "z",
];

/// Whether Lambda may have a library, such as `libssl.so.3`, in some version.
pub fn may_be_on_lambda(library: &str) -> bool {
    let name = library.split(".so").next().unwrap_or(library);
    let Some(name) = name.strip_prefix("lib") else {
        return name.starts_with("ld-linux");
    };
    let unversioned = name.trim_end_matches(|c: char| c.is_ascii_digit() || ".-".contains(c));
    ON_LAMBDA
        .split(' ')
        .any(|known| known == name || known == unversioned)
}

/// The names in the dynamic section of a Linux binary.
pub struct Linkage {
    /// The name by which others ask for it, if it is a library.
    pub name: Option<String>,
    /// The libraries that it is linked against.
    pub needs: Vec<String>,
}

impl Linkage {
    /// None for anything but a dynamically linked binary of 64 bits.
    pub fn read<'a>(data: impl ReadRef<'a>) -> Option<Self> {
        let header = FileHeader64::<Endianness>::parse(data).ok()?;
        let endian = header.endian().ok()?;
        let sections = header.sections(endian, data).ok()?;
        let (entries, strings) = sections.dynamic(endian, data).ok()??;
        let strings = sections.strings(endian, data, strings).ok()?;
        let named = |tag| {
            let entries = entries.iter().filter(move |entry| entry.tag(endian) == tag);
            let names = entries.filter_map(|entry| entry.string(endian, strings).ok());
            names.map(|name| String::from_utf8_lossy(name).into_owned())
        };
        Some(Self {
            name: named(DT_SONAME).next(),
            needs: named(DT_NEEDED).collect(),
        })
    }
}

/// A program or a shared library that a process has loaded.
#[derive(Debug)]
struct LoadedBinary {
    /// The name by which others ask for it.
    name: String,
    needs: Vec<String>,
    /// Whether it is in the zip or its layers.
    is_shipped: bool,
}

/// The libraries that these processes have from this machine and that Lambda may lack.
pub(super) fn borrowed(processes: &[Pid], is_shipped: impl Fn(&Path) -> bool) -> Vec<String> {
    let files: BTreeSet<_> = processes.iter().flat_map(|pid| code_of(*pid)).collect();
    let loaded: Vec<_> = files
        .iter()
        .filter_map(|file| read(file, is_shipped(file)))
        .collect();
    borrowed_among(&loaded)
}

/// A library is borrowed if a shipped binary needs it, or if no binary does, since then the code
/// opened it by name, as with `ctypes`. The rest belong to the interpreter, and Lambda has its own.
fn borrowed_among(loaded: &[LoadedBinary]) -> Vec<String> {
    let mut names = BTreeSet::new();
    for library in loaded.iter().filter(|file| !file.is_shipped) {
        let users = || {
            loaded
                .iter()
                .filter(|file| file.needs.contains(&library.name))
        };
        let is_for_the_function = users().next().is_none() || users().any(|file| file.is_shipped);
        if is_for_the_function && may_be_absent(&library.name) {
            names.insert(library.name.clone());
        }
    }
    names.into_iter().collect()
}

/// False for what every system has, and for programs and an interpreter's own modules.
fn may_be_absent(file_name: &str) -> bool {
    let stem = file_name.split_once(".so").map(|(stem, _)| stem);
    let name = stem.and_then(|stem| stem.strip_prefix("lib"));
    // glibc opens its `libnss_*` by name, to look up a user or a host.
    name.is_some_and(|name| !ON_EVERY_SYSTEM.contains(&name) && !name.starts_with("nss_"))
}

/// The files that a process runs code from. There are none once it has ended, or without `/proc`.
fn code_of(process: Pid) -> Vec<PathBuf> {
    let maps = std::fs::read(format!("/proc/{process}/maps")).unwrap_or_default();
    let path_of = |line: &str| {
        let is_code = line.split(' ').nth(1)?.contains('x');
        is_code.then_some(PathBuf::from(&line[line.find('/')?..]))
    };
    let maps = String::from_utf8_lossy(&maps);
    maps.lines().filter_map(path_of).collect()
}

/// None if the file is gone, or is no dynamically linked binary.
fn read(path: &Path, is_shipped: bool) -> Option<LoadedBinary> {
    let linkage = Linkage::read(&ReadCache::new(std::fs::File::open(path).ok()?))?;
    let file_name = path.file_name()?.to_string_lossy().into_owned();
    Some(LoadedBinary {
        name: linkage.name.unwrap_or(file_name),
        needs: linkage.needs,
        is_shipped,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_library_is_known_whatever_its_version() {
        let present = "libc.so.6 libstdc++.so.6 libbz2.so.1 libpython3.13.so.1.0 libglib-2.0.so.0 \
                       libgssapi_krb5.so.2 libsqlite3.so.0 ld-linux-aarch64.so.1";
        assert!(present.split(' ').all(may_be_on_lambda));
        let absent = "libodbc.so.2 libpq.so.5 libGL.so.1 libgomp.so.1 libpng16.so.16 libX11.so.6";
        assert!(!absent.split(' ').any(may_be_on_lambda));
    }

    #[test]
    fn a_library_is_borrowed_if_shipped_code_needs_it_or_opens_it() {
        let loaded = [
            ("python3.13", "libc.so.6", false),
            ("_ssl.so", "libssl.so.3", false),
            ("libssl.so.3", "libc.so.6", false),
            ("libc.so.6", "", false),
            ("libnss_files.so.2", "", false),
            ("libstdc++.so.6", "", false),
            (
                "_gdal.so",
                "libexpat.so.1 libstdc++.so.6 libproj.so.25",
                true,
            ),
            ("libproj.so.25", "", true),
            ("libexpat.so.1", "", false),
            ("libpq.so.5", "libldap.so.2", false),
            ("libldap.so.2", "", false),
        ];
        let loaded = loaded.map(|(name, needs, is_shipped)| LoadedBinary {
            name: name.to_owned(),
            needs: needs.split_whitespace().map(str::to_owned).collect(),
            is_shipped,
        });
        assert_eq!(borrowed_among(&loaded), ["libexpat.so.1", "libpq.so.5"]);
    }
}
