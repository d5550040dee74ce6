//! Bucket settings, from the forms in which people type them.

use std::collections::BTreeMap;

use super::{ConfigMistake, Storage, given};
use crate::error::{Error, Result};

/// What the flags, the file or one stack say about the bucket.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct StorageSettings {
    /// The S3 bucket, as a name or s3://bucket/prefix/ [default: a local store]
    #[arg(long)]
    pub bucket: Option<String>,
    /// A folder in the bucket for everything that is stored
    #[arg(long, help_heading = "Bucket settings")]
    pub prefix: Option<String>,
    /// The bucket's region
    #[arg(long, help_heading = "Bucket settings")]
    pub region: Option<String>,
    /// The KMS key that encrypts what is stored
    #[arg(long, value_name = "KEY", help_heading = "Bucket settings")]
    pub kms_key_id: Option<String>,
    /// The account that must own the bucket
    #[arg(long, value_name = "ACCOUNT", help_heading = "Bucket settings")]
    pub expected_bucket_owner: Option<String>,
    #[arg(skip)]
    pub regional_buckets: BTreeMap<String, String>,
}

impl StorageSettings {
    /// `base`, with whatever is set here in its place.
    pub(super) fn over(&self, base: Storage) -> Result<Storage, ConfigMistake> {
        let located = given(&self.bucket).map(split_bucket).transpose();
        let (bucket, in_url) = located.map_err(|error| ("bucket", error))?.unzip();
        let stated = self.prefix.as_deref().map(folder).transpose();
        let stated = stated.map_err(|error| ("prefix", error))?;
        let prefix = match (in_url.filter(|prefix| !prefix.is_empty()), stated) {
            (Some(one), Some(other)) if one != other && !other.is_empty() => {
                let error = Error::usage(format!("the prefix is both `{one}` and `{other}`"))
                    .help("give it in the bucket's URL or as `prefix`");
                return Err(("prefix", error));
            }
            (one, other) => one.or(other),
        };
        let owner = given(&self.expected_bucket_owner).map(account).transpose();
        let owner = owner.map_err(|error| ("expected_bucket_owner", error))?;
        let mut regional_buckets = base.regional_buckets;
        for (name, text) in &self.regional_buckets {
            let (name, bucket) =
                regional(name, text).map_err(|error| ("regional_buckets", error))?;
            regional_buckets.insert(name, bucket);
        }
        Ok(Storage {
            regional_buckets,
            bucket: bucket.or(base.bucket),
            prefix: prefix.unwrap_or(base.prefix),
            region: given(&self.region).map(Into::into).or(base.region),
            kms_key_id: given(&self.kms_key_id).map(Into::into).or(base.kms_key_id),
            expected_bucket_owner: owner.or(base.expected_bucket_owner),
        })
    }

    /// A stack's storage. Another bucket is in another account or region, so the project's
    /// region, key, owner and regional buckets do not carry over to it.
    pub(super) fn for_stack(&self, project: &Storage) -> Result<Storage, ConfigMistake> {
        let inherited = self.over(project.clone())?;
        if inherited.bucket == project.bucket {
            return Ok(inherited);
        }
        self.over(Storage {
            prefix: project.prefix.clone(),
            ..Storage::default()
        })
    }
}

/// A region's name, such as `us-east-1`.
pub(super) fn region(text: &str) -> Result<String> {
    let parts: Vec<&str> = text.trim().split('-').collect();
    let is_word = |part: &&str| !part.is_empty() && part.bytes().all(|c| c.is_ascii_lowercase());
    match parts.split_last() {
        Some((number, words @ [_, _, ..]))
            if number.parse::<u8>().is_ok() && words.iter().all(is_word) =>
        {
            Ok(text.trim().to_owned())
        }
        _ => Err(Error::usage(format!("`{text}` is not a region"))
            .help("write its code, such as `us-east-1`")),
    }
}

/// One entry of `regional_buckets`.
fn regional(name: &str, text: &str) -> Result<(String, String)> {
    let (bucket, prefix) = split_bucket(text.trim())?;
    if !prefix.is_empty() {
        return Err(
            Error::usage(format!("the regional bucket `{text}` has a prefix"))
                .help("give its name alone: it uses the `prefix` of the main bucket"),
        );
    }
    Ok((region(name)?, bucket))
}

/// A bucket and a prefix, from a name, an `s3://` URL or an ARN.
fn split_bucket(text: &str) -> Result<(String, String)> {
    let path = match (text.split_once("://"), text.split_once(":s3:::")) {
        (Some((scheme, path)), _) if scheme.eq_ignore_ascii_case("s3") => path,
        (None, Some((_, path))) => path,
        _ => text,
    };
    let (bucket, prefix) = path.split_once('/').unwrap_or((path, ""));
    // Old buckets in us-east-1 may have capitals and underscores.
    let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '.' | '_');
    let starts_well = bucket.starts_with(|c: char| c.is_ascii_alphanumeric());
    if !starts_well || !bucket.chars().all(allowed) || bucket.len() > 255 {
        return Err(Error::usage(format!("`{text}` is not an S3 bucket"))
            .help("give its name, such as `acme-artifacts`, or `s3://acme-artifacts/prefix/`"));
    }
    Ok((bucket.to_owned(), folder(prefix)?))
}

/// A prefix that is empty or ends with `/`, and cannot lead out of a local store.
fn folder(text: &str) -> Result<String> {
    let parts = text.trim().split('/');
    let parts = parts.filter(|part| !matches!(*part, "" | "."));
    let prefix: String = parts.map(|part| format!("{part}/")).collect();
    let allowed = |c: char| c.is_ascii_alphanumeric() || "/-_.=@!*'()".contains(c);
    if prefix.split('/').any(|part| part == "..") || !prefix.chars().all(allowed) {
        return Err(
            Error::usage(format!("`{}` is not safe as a prefix", text.escape_debug()))
                .help("use letters, digits, `-`, `_`, `.` and `/`, such as `lambda/prod/`"),
        );
    }
    Ok(prefix)
}

/// The console shows an account id with dashes.
fn account(text: &str) -> Result<String> {
    let id = text.replace('-', "");
    if id.len() == 12 && id.bytes().all(|byte| byte.is_ascii_digit()) {
        return Ok(id);
    }
    Err(Error::usage(format!("`{text}` cannot own a bucket"))
        .help("give the 12-digit id of the AWS account"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_is_read_however_it_is_typed() {
        for (typed, prefix) in [
            ("acme", ""),
            ("s3://acme", ""),
            ("S3://acme/", ""),
            ("s3://acme/a//b", "a/b/"),
            ("acme/a/", "a/"),
            ("arn:aws-cn:s3:::acme", ""),
        ] {
            assert_eq!(split_bucket(typed).unwrap(), ("acme".into(), prefix.into()));
        }
        for typed in ["s3://", "https://acme.s3.amazonaws.com", "a b", "a/../b"] {
            assert!(split_bucket(typed).is_err(), "{typed}");
        }
    }

    #[test]
    fn another_bucket_inherits_only_the_prefix() {
        let project = Storage {
            bucket: Some("main".into()),
            prefix: "code/".into(),
            region: Some("eu-west-1".into()),
            kms_key_id: Some("alias/main".into()),
            expected_bucket_owner: Some("111122223333".into()),
            regional_buckets: [("us-east-1".into(), "edge".into())].into(),
        };
        let with = |bucket: &str| StorageSettings {
            bucket: Some(bucket.into()),
            ..StorageSettings::default()
        };
        let other = Storage {
            bucket: Some("other".into()),
            prefix: "code/".into(),
            ..Storage::default()
        };
        assert_eq!(with("other").for_stack(&project).unwrap(), other);
        assert_eq!(with("s3://main/").for_stack(&project).unwrap(), project);
    }
}
