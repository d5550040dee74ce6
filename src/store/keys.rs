//! The shape of keys.

use crate::digest::Sha256;
use crate::error::{Error, Result};
use crate::name::Name;

const MAX_BYTES: usize = 1024;

pub fn artifact(prefix: &str, name: &Name, sha256: &Sha256) -> String {
    format!("{prefix}{name}/{sha256}.zip")
}

pub fn parse_artifact(prefix: &str, key: &str) -> Option<(Name, Sha256)> {
    let path = key.strip_prefix(prefix)?.strip_suffix(".zip")?;
    let (name, hex) = path.split_once('/')?;
    let (name, sha256) = (Name::new(name).ok()?, Sha256::from_hex(hex)?);
    (artifact(prefix, &name, &sha256) == key).then_some((name, sha256))
}

/// Refuses what S3 would, in the local store too.
pub fn check(key: &str) -> Result<()> {
    if key.len() <= MAX_BYTES {
        return Ok(());
    }
    let start: String = key.chars().take(60).collect();
    Err(Error::usage(format!("the key `{start}…` is too long"))
        .detail(format!(
            "It has {} bytes; S3 allows {MAX_BYTES}.",
            key.len()
        ))
        .help("use a shorter prefix"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_own_keys_parse() {
        let (name, hash) = (Name::new("orders").unwrap(), Sha256::of("zip"));
        let key = artifact("team/", &name, &hash);
        assert_eq!(parse_artifact("team/", &key), Some((name, hash)));
        for other in [
            format!("orders/{hash}.zip"),
            format!("team/{hash}.zip"),
            format!("team/a/orders/{hash}.zip"),
            format!("team/_plans/{hash}.zip"),
            format!("team/orders/{hash}.zip.bak"),
            format!("team/orders/{}.zip", hash.to_string().to_uppercase()),
            "team/orders/v1.zip".to_owned(),
        ] {
            assert_eq!(parse_artifact("team/", &other), None, "{other}");
        }
    }
}
