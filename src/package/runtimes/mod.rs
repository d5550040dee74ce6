//! What a runtime's identifier says about its language, its version and its operating system.

mod deprecated;
mod placeholder;
mod table;
mod version;

pub use deprecated::deprecation;
pub use placeholder::Placeholder;
pub use table::{Family, HandlerLookup, RuntimeLanguage};
pub use version::MajorMinor;

use crate::config::{Architecture, Target};
use table::LANGUAGES;

/// Every identifier that Lambda has had.
pub fn known() -> impl Iterator<Item = &'static str> {
    LANGUAGES.iter().flat_map(|row| row.ids.split(' '))
}

pub fn is_known(id: &str) -> bool {
    known().any(|known| known == id)
}

pub const AL2_GLIBC: MajorMinor = MajorMinor(2, 26);
const AL2023_GLIBC: MajorMinor = MajorMinor(2, 34);

/// One version of a language on Lambda, such as `python3.13`.
#[derive(Clone, Copy, Debug)]
pub struct Runtime {
    pub family: Family,
    pub version: Option<MajorMinor>,
    /// That of Amazon Linux 2023, unless the runtime is known to be older.
    pub glibc: MajorMinor,
}

impl Runtime {
    pub fn of(target: &Target) -> Self {
        Self::parse(target.runtime.as_deref().unwrap_or_default())
    }

    pub fn parse(id: &str) -> Self {
        let found = LANGUAGES.iter().find_map(|row| {
            let rest = row
                .prefixes
                .iter()
                .find_map(|prefix| id.strip_prefix(prefix))?;
            Some((row.family, rest))
        });
        let (family, rest) = found.unwrap_or((Family::Other, id));
        let (version, first) = (MajorMinor::parse(rest), family.language().first_on_al2023);
        let old = matches!(id, "provided" | "provided.al2" | "go1.x")
            || (version.is_some_and(|version| version < first) && !id.ends_with(".al2023"));
        Self {
            family,
            version,
            glibc: if old { AL2_GLIBC } else { AL2023_GLIBC },
        }
    }

    /// The folders of a layer in which this runtime looks for a handler, each ending with `/`.
    pub fn layer_folders(self) -> Vec<String> {
        let version = self.version.unwrap_or_default();
        let lookup = self.family.language().handler.iter();
        let folders = lookup.flat_map(|lookup| lookup.layer_folders);
        let fill = |folder: &&str| {
            let folder = folder.replace("{version}", &version.to_string());
            folder.replace("{major}", &version.0.to_string())
        };
        folders.map(fill).collect()
    }

    /// The version, if the runtime is of this family: `python3.13` has none of Ruby.
    pub fn version_of(&self, family: Family) -> Option<MajorMinor> {
        if self.family == family {
            self.version
        } else {
            None
        }
    }
}

impl Family {
    /// Its row in the table.
    pub fn language(self) -> &'static RuntimeLanguage {
        let row = LANGUAGES.iter().find(|row| row.family == self);
        row.expect("each family has a row")
    }

    /// The path, without an extension, of the file that the runtime loads for a handler.
    pub fn handler_file(self, handler: &str) -> Option<String> {
        let handler = handler.trim_start_matches("/var/task/");
        let handler = handler.trim_start_matches("./");
        let file = (self.language().handler.as_ref()?.file)(handler)?;
        (!file.is_empty() && !handler.ends_with('.')).then_some(file)
    }
}

/// The path and the text of the one file in a placeholder's zip.
pub fn placeholder(target: &Target) -> (String, String) {
    let family = Runtime::of(target).family;
    let handler = target.handler.as_deref().unwrap_or_default();
    let kind = if target.is_layer {
        &Placeholder::Note
    } else {
        &family.language().placeholder
    };
    kind.file(handler, family.handler_file(handler))
}

/// The architecture as compilers and wheels spell it.
pub fn machine(architecture: Architecture) -> &'static str {
    match architecture {
        Architecture::X86_64 => "x86_64",
        Architecture::Arm64 => "aarch64",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn glibc_follows_the_operating_system() {
        let old = "python3.9 python3.11 nodejs18.x java17 java8.al2 ruby3.2 dotnet6 provided.al2";
        let new = "python3.12 python3.99 nodejs20.x java17.al2023 java21 ruby3.3 provided.al2023";
        for (ids, glibc) in [(old, MajorMinor(2, 26)), (new, MajorMinor(2, 34))] {
            for id in ids.split(' ') {
                assert_eq!(Runtime::parse(id).glibc, glibc, "{id}");
            }
        }
    }

    #[test]
    fn each_runtime_splits_a_handler_its_own_way() {
        for (family, handler, file) in [
            (Family::Python, "pkg.mod.run", Some("pkg/mod")),
            (Family::Python, "pkg/mod.run", Some("pkg/mod")),
            (Family::Python, "lambda_handler", None),
            (Family::Node, "./v1.2/app.routes.get", Some("v1.2/app")),
            (Family::Node, "app.", None),
            (Family::Ruby, "app.Shop::Api.call", Some("app")),
            (Family::Java, "com.shop.Api::handle", Some("com/shop/Api")),
            (Family::Dotnet, "Shop.Api::Shop.Fn::Run", Some("Shop.Api")),
        ] {
            assert_eq!(family.handler_file(handler).as_deref(), file, "{handler}");
        }
    }
}
