//! Downloads from a link that AWS has signed. The link is a credential, so no message has it.

use std::time::Duration;

use http::Uri;
use http_body_util::{BodyExt as _, Limited};

use super::AwsSettings;
use crate::error::{Context as _, Error, Result};
use crate::transport;

const FAILED: &str = "cannot download the code from Lambda";
/// A link to a function's code lasts this long.
const LONGEST_DOWNLOAD: Duration = Duration::from_secs(600);

/// Fetches at most `limit` bytes.
pub async fn presigned(settings: &AwsSettings, link: &str, limit: u64) -> Result<Vec<u8>> {
    let link: Uri = link.parse().context(|| FAILED)?;
    // An emulator may make up a link to AWS, which a run that is pointed elsewhere must not follow.
    if settings.has_custom_s3_endpoint() && !is_at(&link, settings.sdk.endpoint_url()) {
        return Err(Error::new(FAILED).detail("Its link leads away from the configured endpoint."));
    }
    let download = tokio::time::timeout(LONGEST_DOWNLOAD, get(link, limit));
    download.await.context(|| FAILED)?
}

fn is_at(link: &Uri, endpoint: Option<&str>) -> bool {
    let endpoint = endpoint.and_then(|endpoint| endpoint.parse::<Uri>().ok());
    endpoint.is_some_and(|endpoint| endpoint.authority() == link.authority())
}

async fn get(link: Uri, limit: u64) -> Result<Vec<u8>> {
    let reply = transport::to(&link)?._get(link).await.context(|| FAILED)?;
    if !reply.status().is_success() {
        return Err(Error::new(FAILED).detail(format!("The answer was {}.", reply.status())));
    }
    let limit = usize::try_from(limit).unwrap_or(usize::MAX);
    let body = Limited::new(reply.into_body(), limit).collect().await;
    let body = body.map_err(|error| Error::new(FAILED).detail(error.to_string()))?;
    Ok(body.to_bytes().into())
}

#[cfg(test)]
mod tests {
    use wiremock::matchers::query_param;
    use wiremock::{Mock, MockServer, ResponseTemplate};

    use super::*;

    #[tokio::test]
    async fn a_link_is_followed_only_at_the_configured_endpoint_and_within_the_limit() {
        let (server, other) = (MockServer::start().await, MockServer::start().await);
        let zip = ResponseTemplate::new(200).set_body_string("zip");
        let signed = Mock::given(query_param("X-Amz-Signature", "abc"));
        signed.respond_with(zip).mount(&server).await;
        let settings = AwsSettings {
            sdk: aws_config::SdkConfig::builder()
                .endpoint_url(server.uri())
                .build(),
            attempts: 1,
            timeout: LONGEST_DOWNLOAD,
        };
        let link = |server: &MockServer, signature| {
            format!("{}/code?X-Amz-Signature={signature}", server.uri())
        };

        assert_eq!(
            presigned(&settings, &link(&server, "abc"), 3)
                .await
                .unwrap(),
            b"zip"
        );
        for (link, limit) in [
            (link(&server, "abc"), 2),
            (link(&server, "old"), 3),
            (link(&other, "abc"), 3),
        ] {
            let error = presigned(&settings, &link, limit).await.unwrap_err();
            assert!(!error.posted().contains("Signature"));
        }
        assert!(other.received_requests().await.unwrap().is_empty());
    }
}
