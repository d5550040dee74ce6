//! What a runtime's identifier says about its language, its version and its operating system.

use std::fmt::{self, Display};

use crate::config::{Architecture, Target};

/// Every identifier that Lambda has had. Others are treated like the newest of their family.
pub const KNOWN: &str = "\
    python2.7 python3.6 python3.7 python3.8 python3.9 python3.10 python3.11 python3.12 python3.13 \
    python3.14 python3.15 nodejs10.x nodejs12.x nodejs14.x nodejs16.x nodejs18.x nodejs20.x \
    nodejs22.x nodejs24.x nodejs26.x java8 java8.al2 java8.al2023 java11 java11.al2023 java17 \
    java17.al2023 java21 java25 dotnetcore3.1 dotnet6 dotnet8 dotnet10 ruby2.7 ruby3.2 ruby3.3 \
    ruby3.4 ruby4.0 go1.x provided provided.al2 provided.al2023";

pub fn is_known(id: &str) -> bool {
    KNOWN.split(' ').any(|known| known == id)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Family {
    Python,
    Node,
    Ruby,
    Java,
    Dotnet,
    /// An OS-only runtime, which starts `bootstrap`.
    Provided,
    #[default]
    Other,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32);

impl Version {
    /// Reads the first two numbers of `3.13`, `22.x` or `2.2.5`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.split('.').map(|number| number.parse().ok());
        Some(Self(
            numbers.next()??,
            numbers.next().flatten().unwrap_or(0),
        ))
    }
}

impl Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

pub const AL2_GLIBC: Version = Version(2, 26);
const AL2023_GLIBC: Version = Version(2, 34);

#[derive(Clone, Copy, Debug)]
pub struct Runtime {
    pub family: Family,
    pub version: Option<Version>,
    /// That of Amazon Linux 2023, unless the runtime is known to be older.
    pub glibc: Version,
}

impl Runtime {
    pub fn of(target: &Target) -> Self {
        Self::parse(target.runtime.as_deref().unwrap_or_default())
    }

    fn parse(id: &str) -> Self {
        // Each family, with its first version on Amazon Linux 2023.
        let families = [
            ("python", Family::Python, Version(3, 12)),
            ("nodejs", Family::Node, Version(20, 0)),
            ("ruby", Family::Ruby, Version(3, 3)),
            ("java", Family::Java, Version(21, 0)),
            ("dotnetcore", Family::Dotnet, Version(8, 0)),
            ("dotnet", Family::Dotnet, Version(8, 0)),
            ("provided", Family::Provided, Version(0, 0)),
        ];
        let found = families.into_iter().find(|row| id.starts_with(row.0));
        let (prefix, family, first) = found.unwrap_or_default();
        let version = Version::parse(&id[prefix.len()..]);
        let old = matches!(id, "provided" | "provided.al2" | "go1.x")
            || (version.is_some_and(|version| version < first) && !id.ends_with(".al2023"));
        Self {
            family,
            version,
            glibc: if old { AL2_GLIBC } else { AL2023_GLIBC },
        }
    }
}

impl Family {
    /// The path, without an extension, of the file that the runtime loads for a handler.
    pub fn handler_file(self, handler: &str) -> Option<String> {
        let handler = handler.trim_start_matches("/var/task/");
        let handler = handler.trim_start_matches("./");
        let file = match self {
            Self::Python => handler.rsplit_once('.')?.0.replace('.', "/"),
            Self::Node | Self::Ruby => {
                let name = handler.rfind('/').map_or(0, |slash| slash + 1);
                handler[..name + handler[name..].find('.')?].to_owned()
            }
            Self::Java => handler.split("::").next()?.replace('.', "/"),
            Self::Dotnet => handler.split("::").next()?.to_owned(),
            Self::Provided | Self::Other => return None,
        };
        (!file.is_empty() && !handler.ends_with('.')).then_some(file)
    }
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
        for (ids, glibc) in [(old, Version(2, 26)), (new, Version(2, 34))] {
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
