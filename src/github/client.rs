//! Requests to GitHub's API, with timeouts, retries and paging.
//!
//! octocrab carries them. Its typed calls are not used: they retry a POST blindly, lose the
//! headers of an error, and reject a reply that lacks any of dozens of fields.

use std::sync::atomic::AtomicBool;
use std::time::Duration;

use http::{HeaderMap, Method, StatusCode, Uri, header};
use octocrab::Octocrab;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::failure::{GitHubFailure, GitHubResult, answered};
use super::pulls::Lookups;
use super::{WorkflowContext, retry};
use crate::error::{Context as _, Error, Result, causes};
use crate::log::PendingRequest;
use crate::{transport, ui};

const USER_AGENT: &str = concat!("lambdaseal/", env!("CARGO_PKG_VERSION"));

/// The one version that every Enterprise Server release has.
const API_VERSION: &str = "2022-11-28";

const TIMEOUT_VARIABLE: &str = "LAMBDASEAL_GITHUB_TIMEOUT_SECONDS";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// Far more than any real list has; it ends a chain of links that goes round in a circle.
const MAX_PAGES: usize = 1000;

pub struct Client {
    transport: Octocrab,
    authorization: http::HeaderValue,
    timeout: Duration,
    repository_url: String,
    pub(super) api_url: String,
    pub(super) graphql_url: String,
    pub(super) login: OnceCell<String>,
    /// Whether the token is a workflow's or an app's, which `GET /user` refuses.
    pub(super) is_installation: bool,
    pub(super) lookups: Lookups,
    /// Whether GitHub has said that the token may not set statuses.
    pub(super) statuses_denied: AtomicBool,
}

pub(super) struct GitHubReply {
    pub(super) status: StatusCode,
    headers: HeaderMap,
    body: String,
}

impl Client {
    /// None without a token or a repository. Makes no request.
    pub fn new(context: &WorkflowContext) -> Result<Option<Self>> {
        let (Some(token), Some(repository)) = (&context.token, &context.repository) else {
            return Ok(None);
        };
        let api = check_url("GITHUB_API_URL", &context.api_url)?;
        check_url("GITHUB_GRAPHQL_URL", &context.graphql_url)?;
        let mut authorization = http::HeaderValue::try_from(format!("Bearer {}", token.expose()))
            .map_err(|_| {
            Error::usage("GITHUB_TOKEN holds a character that no token has")
                .help("check the secret for a line break")
        })?;
        authorization.set_sensitive(true);
        Ok(Some(Self {
            transport: transport::to(&api)?,
            authorization,
            timeout: timeout()?,
            repository_url: format!("{}/repos/{repository}", context.api_url),
            api_url: context.api_url.clone(),
            graphql_url: context.graphql_url.clone(),
            login: OnceCell::new(),
            is_installation: token.expose().starts_with("ghs_"),
            lookups: Lookups::new(context.pushed_commits.clone()),
            statuses_denied: AtomicBool::new(false),
        }))
    }

    /// The URL of a path under the repository.
    pub(super) fn url(&self, path: &str) -> String {
        format!("{}/{path}", self.repository_url)
    }

    pub(super) async fn get<T: DeserializeOwned>(&self, url: &str) -> GitHubResult<T> {
        self.send(Method::GET, url, None).await?.json()
    }

    /// Every page of a list. `filter` is a query, or empty.
    pub(super) async fn list<T: DeserializeOwned>(
        &self,
        url: &str,
        filter: &str,
    ) -> GitHubResult<Vec<T>> {
        let pages: Vec<Vec<T>> = self.pages(url, filter).await?;
        Ok(pages.into_iter().flatten().collect())
    }

    /// Each page of a reply, in order. There is always a first.
    pub(super) async fn pages<T: DeserializeOwned>(
        &self,
        url: &str,
        filter: &str,
    ) -> GitHubResult<Vec<T>> {
        let mut all = Vec::new();
        let mut query = format!("per_page=100&{filter}");
        for _ in 0..MAX_PAGES {
            let page = format!("{url}?{}", query.trim_end_matches('&'));
            let reply = self.send(Method::GET, &page, None).await?;
            all.push(reply.json()?);
            match next_query(&reply.headers) {
                Some(next) => query = next.to_owned(),
                None => return Ok(all),
            }
        }
        Err(Error::new(format!("The list has more than {MAX_PAGES} pages.")).into())
    }

    /// Sends a request that is safe to repeat.
    pub(super) async fn send(
        &self,
        method: Method,
        url: &str,
        body: Option<&Value>,
    ) -> GitHubResult<GitHubReply> {
        let mut failures = 0;
        loop {
            match self.send_once(method.clone(), url, body).await {
                Err(GitHubFailure::Unknown(cause)) if failures + 1 < retry::ATTEMPTS => {
                    tracing::debug!("trying again: {cause}");
                    failures += 1;
                    tokio::time::sleep(retry::backoff(failures)).await;
                }
                outcome => return outcome,
            }
        }
    }

    /// Repeats a request only after a rate limit, which proves that it had no effect.
    pub(super) async fn send_once(
        &self,
        method: Method,
        url: &str,
        body: Option<&Value>,
    ) -> GitHubResult<GitHubReply> {
        let mut waited = Duration::ZERO;
        let mut attempt = 0;
        loop {
            attempt += 1;
            let (status, reply) = self.exchange(method.clone(), url, body).await?;
            if status.is_success() {
                return Ok(reply);
            }
            let message = reply.message();
            if status.is_server_error() || status == StatusCode::REQUEST_TIMEOUT {
                return Err(GitHubFailure::Unknown(answered(status, &message)));
            }
            let now = jiff::Timestamp::now();
            let Some(wait) = retry::rate_limit(status, &reply.headers, &message, attempt, now)
            else {
                return Err(GitHubFailure::Rejected { status, message });
            };
            waited += wait;
            let seconds = wait.as_secs();
            if waited > retry::LONGEST_WAIT || attempt == retry::ATTEMPTS {
                let error = Error::new(format!("The rate limit lifts in {seconds} s."))
                    .detail(answered(status, &message))
                    .help("run this again then, or use a token with a higher limit");
                return Err(error.into());
            }
            ui::note(format!("Waiting {seconds} s for GitHub's rate limit"));
            tokio::time::sleep(wait).await;
        }
    }

    async fn exchange(
        &self,
        method: Method,
        url: &str,
        body: Option<&Value>,
    ) -> GitHubResult<(StatusCode, GitHubReply)> {
        let mut pending = PendingRequest::new(format!("{method} {url}"));
        let request = http::Request::builder()
            .method(method)
            .uri(url)
            .header(header::USER_AGENT, USER_AGENT)
            .header("x-github-api-version", API_VERSION)
            .header(header::ACCEPT, "application/vnd.github+json")
            .header(header::AUTHORIZATION, &self.authorization);
        let exchange = async {
            let request = self.transport.build_request(request, body)?;
            let response = self.transport.execute(request).await?;
            let (status, headers) = (response.status(), response.headers().clone());
            pending.ends(status.as_u16());
            let body = self.transport.body_to_string(response).await?;
            Ok((
                status,
                GitHubReply {
                    status,
                    headers,
                    body,
                },
            ))
        };
        let api = &self.api_url;
        match tokio::time::timeout(self.timeout, exchange).await {
            Ok(Ok(answer)) => Ok(answer),
            Ok(Err(error)) => Err(match transport_fault(&error) {
                fault if fault.contains("invalid peer certificate") => {
                    Error::new(format!("{api} is not trusted: {fault}"))
                        .help("name your certificate authority's bundle in SSL_CERT_FILE")
                        .into()
                }
                fault => GitHubFailure::Unknown(format!("No reply from {api}: {fault}")),
            }),
            Err(_) => {
                let seconds = self.timeout.as_secs();
                Err(GitHubFailure::Unknown(format!(
                    "No reply from {api} in {seconds} s."
                )))
            }
        }
    }
}

impl GitHubReply {
    pub(super) fn json<T: DeserializeOwned>(&self) -> GitHubResult<T> {
        let parsed = serde_json::from_str(&self.body).context(|| "The reply is not GitHub's.");
        Ok(parsed.map_err(|error| error.help("check GITHUB_API_URL"))?)
    }

    /// GitHub's own words for an error. A proxy's HTML page gives none.
    fn message(&self) -> String {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Body {
            message: String,
            errors: Vec<Value>,
        }
        let body: Body = serde_json::from_str(&self.body).unwrap_or_default();
        let errors = body.errors.iter();
        let reasons = errors.filter_map(|error| error["message"].as_str().or(error.as_str()));
        reasons.fold(body.message.clone(), |text, reason| {
            format!("{text}: {reason}")
        })
    }
}

/// The query of the next page's link. The rest is dropped, so no link can send the token elsewhere.
fn next_query(headers: &HeaderMap) -> Option<&str> {
    let values = headers.get_all(header::LINK).into_iter();
    let links = values.flat_map(|value| value.to_str().unwrap_or_default().split('<'));
    let (url, _) = links
        .filter_map(|link| link.split_once('>'))
        .find(|(_, parameters)| parameters.contains("rel=\"next\""))?;
    Some(url.split_once('?').map_or("", |(_, query)| query))
}

/// Says why a request got no reply. octocrab's own text ends with a backtrace; the cause is in its
/// source.
fn transport_fault(error: &octocrab::Error) -> String {
    causes(std::error::Error::source(error).unwrap_or(error))
}

fn check_url(variable: &str, url: &str) -> Result<Uri> {
    match url.parse::<Uri>() {
        Ok(uri) if matches!(uri.scheme_str(), Some("http" | "https")) => Ok(uri),
        _ => Err(
            Error::usage(format!("{variable} is `{url}`, which is not a URL"))
                .help("write it in full, such as `https://github.example.com/api/v3`"),
        ),
    }
}

fn timeout() -> Result<Duration> {
    let Some(text) = super::variable(TIMEOUT_VARIABLE) else {
        return Ok(DEFAULT_TIMEOUT);
    };
    match text.parse() {
        Ok(seconds @ 1..) => Ok(Duration::from_secs(seconds)),
        _ => Err(Error::usage(format!("{TIMEOUT_VARIABLE} is `{text}`"))
            .help("give a whole number of seconds, 1 or more")),
    }
}
