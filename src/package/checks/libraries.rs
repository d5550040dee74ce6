//! Binaries that are linked against a shared library which neither the zip nor Lambda has.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::native::{Found, Role, package};
use super::{Fault, File, Layer, Warning};
use crate::config::Target;
use crate::package::runtimes::{Family, Runtime};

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

/// Only for tracing, and left alone by .NET where it does not load.
const NEVER_NEEDED: &str = "libcoreclrtraceptprovider.so";

fn is_on_lambda(library: &str) -> bool {
    let name = library.split(".so").next().unwrap_or(library);
    let Some(name) = name.strip_prefix("lib") else {
        return name.starts_with("ld-linux");
    };
    let unversioned = name.trim_end_matches(|c: char| c.is_ascii_digit() || ".-".contains(c));
    ON_LAMBDA
        .split(' ')
        .any(|known| known == name || known == unversioned)
}

/// `binaries` has, for each binary, its builds for all platforms.
pub fn check(
    target: &Target,
    files: &[File],
    layers: &[Layer],
    binaries: &[&[Found]],
) -> Vec<Fault> {
    let fitting = || {
        binaries
            .iter()
            .copied()
            .flatten()
            .filter(|found| found.fits())
    };
    if fitting().all(|found| found.needs.iter().all(|library| is_on_lambda(library))) {
        return Vec::new();
    }
    let all = layers.iter().flat_map(|layer| layer.files).chain(files);
    let shipped: HashSet<&str> = all.map(File::name).collect();
    let by_name: BTreeMap<&str, &Found> =
        fitting().map(|found| (name(found.path), found)).collect();

    // Each package's binaries, with the library that each lacks.
    let mut packages = BTreeMap::<_, Vec<(&Found, Option<&str>)>>::new();
    for builds in binaries {
        let builds = builds
            .iter()
            .filter(|found| found.fits() && name(found.path) != NEVER_NEEDED);
        let judged = builds.map(|found| (found, lacks(found, &shipped, &by_name)));
        if let Some(best) = judged.min_by_key(|(_, lacking)| *lacking) {
            packages.entry(package(best.0.path)).or_default().push(best);
        }
    }
    // The function, or another layer, may bring what a layer lacks.
    let is_all_known = !target.is_layer && layers.len() >= target.layers.len();
    let (mut certain, mut doubtful) = (None, None);
    for binaries in packages.values() {
        let Some((found, Some(library))) = binaries.iter().find(|(_, lacking)| lacking.is_some())
        else {
            continue;
        };
        let slot = if is_all_known && cannot_do_without(target, binaries) {
            &mut certain
        } else {
            &mut doubtful
        };
        slot.get_or_insert(Fault::fatal(
            format!(
                "`{}` needs `{library}`, which Lambda does not have",
                found.path
            ),
            "use a build that brings its libraries, such as `psycopg2-binary` or \
             `opencv-python-headless`, or put the library in `lib/` of the zip or of a layer. If a \
             layer that the config does not list has it, turn this check off",
        ));
    }
    let doubtful = doubtful.map(|fault| fault.only_warns_if(true, Warning::MissingLibrary));
    certain.or(doubtful).into_iter().collect()
}

/// Whether none of the binaries through which a package is used can load. Where only some cannot,
/// those are most likely optional, as numba's for TBB is.
fn cannot_do_without(target: &Target, binaries: &[(&Found, Option<&str>)]) -> bool {
    let is_entry = |found: &Found| match found.role {
        Role::Module => true,
        Role::Program => !found.path.starts_with("bin/"),
        // A gem's extension and a library for `ctypes` have plain names. Those in `.libs` and in
        // `lib/` are there for other binaries.
        Role::Library => {
            matches!(Runtime::of(target).family, Family::Python | Family::Ruby)
                && found.path.contains('/')
                && !found.path.starts_with("lib/")
                && !found.path.contains(".libs/")
                && binaries
                    .iter()
                    .all(|(other, _)| other.role == Role::Library)
        }
    };
    let mut entries = binaries
        .iter()
        .filter(|(found, _)| is_entry(found))
        .peekable();
    entries.peek().is_some() && entries.all(|(_, lacking)| lacking.is_some())
}

/// A library that a binary needs, directly or through shipped ones, and that is nowhere.
fn lacks<'a>(
    binary: &'a Found,
    shipped: &HashSet<&str>,
    by_name: &BTreeMap<&str, &'a Found>,
) -> Option<&'a str> {
    let (mut queue, mut seen) = (vec![binary], BTreeSet::new());
    while let Some(binary) = queue.pop() {
        for library in binary.needs.iter().map(|library| name(library)) {
            if !shipped.contains(library) && !is_on_lambda(library) {
                return Some(library);
            }
            if seen.insert(library) {
                queue.extend(by_name.get(library));
            }
        }
    }
    None
}

fn name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_library_is_known_whatever_its_version() {
        let present = "libc.so.6 libstdc++.so.6 libbz2.so.1 libpython3.13.so.1.0 libglib-2.0.so.0 \
                       libgssapi_krb5.so.2 libsqlite3.so.0 ld-linux-aarch64.so.1";
        assert!(present.split(' ').all(super::is_on_lambda));
        let absent = "libodbc.so.2 libpq.so.5 libGL.so.1 libgomp.so.1 libpng16.so.16 libX11.so.6";
        assert!(!absent.split(' ').any(super::is_on_lambda));
    }
}
