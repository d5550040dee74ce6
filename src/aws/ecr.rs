//! Looking an image up in a private ECR registry.

use aws_sdk_ecr::Client;
use aws_sdk_ecr::types::{ImageFailureCode, ImageIdentifier};

use super::{Access, AwsFailure};
use crate::error::{Error, Result};

/// Indexes too, so that the caller can say why Lambda would refuse one. ECR's reference leaves the
/// two index types out, but AWS's own client, amazon-ecr-containerd-resolver, asks for all four.
const MEDIA_TYPES: [&str; 4] = [
    "application/vnd.docker.distribution.manifest.v2+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.oci.image.index.v1+json",
];

#[derive(Clone, Debug)]
pub struct ImageManifest {
    /// With its `sha256:`.
    pub digest: String,
    pub media_type: String,
    pub body: String,
}

#[derive(Debug, PartialEq, Eq)]
struct Reference<'a> {
    account: &'a str,
    region: &'a str,
    repository: &'a str,
    tag: Option<&'a str>,
    digest: Option<&'a str>,
}

impl<'a> Reference<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let (host, path) = text.split_once('/')?;
        let (account, region) = match host.split('.').collect::<Vec<_>>()[..] {
            [account, "dkr", "ecr", region, "amazonaws", "com" | "eu", ..]
            | [account, "dkr-ecr", region, "on", ..] => (account, region),
            _ => return None,
        };
        let (path, digest) = split_off(path, '@');
        let (repository, tag) = split_off(path, ':');
        Some(Self {
            account,
            region,
            repository,
            tag: digest.is_none().then(|| tag.unwrap_or("latest")),
            digest,
        })
    }
}

fn split_off(text: &str, separator: char) -> (&str, Option<&str>) {
    let parts = text.split_once(separator);
    parts.map_or((text, None), |(head, tail)| (head, Some(tail)))
}

/// Reads an image's manifest. None if the repository or the image does not exist.
/// A digest wins over a tag beside it.
pub async fn manifest(access: &Access, reference: &str) -> Result<Option<ImageManifest>> {
    if reference
        .split('/')
        .next()
        .is_some_and(|host| host.contains("ecr-fips."))
    {
        return Err(Error::usage(format!("`{reference}` is on a FIPS endpoint"))
            .detail("Lambda takes no image from those.")
            .help("write `ecr` in place of `ecr-fips`, which names the same image"));
    }
    let image = Reference::parse(reference).ok_or_else(|| {
        Error::usage(format!("`{reference}` is not an image in private ECR"))
            .detail("Lambda runs images from no other registry.")
            .help("write it as ACCOUNT.dkr.ecr.REGION.amazonaws.com/REPOSITORY:TAG")
    })?;
    let failed = || format!("cannot look up `{reference}`");
    let id = ImageIdentifier::builder()
        .set_image_tag(image.tag.map(str::to_owned))
        .set_image_digest(image.digest.map(str::to_owned));
    let request = Client::new(&super::settings(access, Some(image.region)).await?.sdk)
        .batch_get_image()
        .registry_id(image.account)
        .repository_name(image.repository)
        .image_ids(id.build())
        .set_accepted_media_types(Some(MEDIA_TYPES.map(str::to_owned).into()));
    let reply = match request.send().await.map_err(AwsFailure::from) {
        Ok(reply) => reply,
        Err(failure) if failure.code == "RepositoryNotFoundException" => return Ok(None),
        Err(failure) => return Err(failure.explain(failed(), "ecr:BatchGetImage")),
    };
    let mut failures = reply.failures().iter();
    if let Some(failure) =
        failures.find(|failure| failure.failure_code() != Some(&ImageFailureCode::ImageNotFound))
    {
        return Err(Error::new(failed()).detail(failure.failure_reason().unwrap_or_default()));
    }
    Ok(reply.images().first().map(|image| {
        let text = |field: Option<&str>| field.unwrap_or_default().to_owned();
        ImageManifest {
            digest: text(image.image_id().and_then(|id| id.image_digest())),
            media_type: text(image.image_manifest_media_type()),
            body: text(image.image_manifest()),
        }
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reference_names_a_tag_or_a_digest() {
        let parse = |rest: &str| {
            let text = format!("111122223333.dkr.ecr.eu-west-1.amazonaws.com/{rest}");
            let image = Reference::parse(&text).unwrap();
            assert_eq!((image.account, image.region), ("111122223333", "eu-west-1"));
            format!("{} {:?} {:?}", image.repository, image.tag, image.digest)
        };
        assert_eq!(parse("a/b:v1"), r#"a/b Some("v1") None"#);
        assert_eq!(parse("a"), r#"a Some("latest") None"#);
        assert_eq!(parse("a:v1@sha256:0"), r#"a None Some("sha256:0")"#);
        assert_eq!(Reference::parse("public.ecr.aws/lambda/python:3.13"), None);
    }

    #[test]
    fn each_partition_has_its_own_host() {
        for (region, domain) in [
            ("cn-north-1", "amazonaws.com.cn"),
            ("us-gov-west-1", "amazonaws.com"),
            ("eusc-de-east-1", "amazonaws.eu"),
        ] {
            let text = format!("111122223333.dkr.ecr.{region}.{domain}/a:v1");
            assert_eq!(Reference::parse(&text).unwrap().region, region);
        }
    }
}
