//! Keys and credentials that are about to ship. Only files with a telling name are read.

use super::{Fault, File, Reader, Warning, leave_out, listed};
use crate::config::Target;
use crate::error::Result;
use crate::package::builders::credentials;

enum Suspect {
    /// If it has a private key in it.
    Key,
    Credentials,
    /// If it has a registry's password in it.
    Manifest,
}

fn suspect(file: &File) -> Option<Suspect> {
    let name = file.name();
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    let suspect = match (stem, extension) {
        (_, "pem" | "key" | "p8") | ("id_rsa" | "id_dsa" | "id_ecdsa" | "id_ed25519", "") => {
            Suspect::Key
        }
        (_, "p12" | "pfx" | "tfstate") | ("credentials", "") => Suspect::Credentials,
        ("", "env" | "netrc" | "pypirc" | "git-credentials") => Suspect::Credentials,
        (".env", "local" | "prod" | "production") => Suspect::Credentials,
        ("", "npmrc")
        | (".yarnrc", "yml")
        | ("pip", "conf")
        | ("Pipfile" | "Gemfile", "" | "lock") => Suspect::Manifest,
        ("package" | "package-lock" | "npm-shrinkwrap", "json") | ("pnpm-lock", "yaml") => {
            Suspect::Manifest
        }
        ("pyproject" | "uv" | "pylock", "toml") | ("uv" | "poetry" | "yarn", "lock") => {
            Suspect::Manifest
        }
        (_, "txt" | "in") if file.path.contains("requirements") || stem.contains("constraints") => {
            Suspect::Manifest
        }
        ("setup", "py" | "cfg") if file.path == name => Suspect::Manifest,
        // A cloud service account's key.
        (_, "json") if file.size < 10_000 && file.path.matches('/').count() < 2 => Suspect::Key,
        _ => return None,
    };
    // Published packages carry keys for their own tests.
    let published = ["node_modules/", "/gems/", "/test/", "/tests/"]
        .iter()
        .any(|folder| file.path.contains(folder));
    (!published).then_some(suspect)
}

pub fn check(target: &Target, files: &[File], reader: &mut Reader) -> Result<Vec<Fault>> {
    let (mut private, mut registry) = (Vec::new(), Vec::new());
    for file in files.iter().filter(|file| file.size > 0) {
        match suspect(file) {
            Some(Suspect::Credentials) => private.push(file.path),
            Some(Suspect::Key) if reader.text(file)?.contains("PRIVATE KEY-----") => {
                private.push(file.path)
            }
            Some(Suspect::Manifest) if credentials::are_in(&reader.text(file)?) => {
                registry.push(file.path)
            }
            _ => {}
        }
    }
    let private = listed(private).map(|paths| {
        let what = format!("a private key or credentials would ship in {paths}");
        Fault::warning(Warning::CredentialsLeftOut, what, leave_out(target))
    });
    let registry = listed(registry).map(|paths| {
        let what = format!("a registry's credentials would ship in {paths}");
        Fault::fatal(
            what,
            format!(
                "take them from an environment variable, or {}",
                leave_out(target)
            ),
        )
    });
    Ok(private.into_iter().chain(registry).collect())
}
