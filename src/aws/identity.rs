//! The job's OIDC token, with which GitHub tells AWS which workflow is calling.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use http::{StatusCode, Uri, header};
use serde::Deserialize;
use tokio::sync::Mutex;

use crate::error::{Context as _, Error, Result, causes};
use crate::log::PendingRequest;
use crate::{mask, transport};

const URL_VARIABLE: &str = "ACTIONS_ID_TOKEN_REQUEST_URL";
const TOKEN_VARIABLE: &str = "ACTIONS_ID_TOKEN_REQUEST_TOKEN";
const ATTEMPTS: u32 = 4;
const TIMEOUT: Duration = Duration::from_secs(20);

static KEPT_FROM_BUILDS: AtomicBool = AtomicBool::new(false);

/// A token and what it claims. It is a credential, so it has no `Debug`.
#[derive(Clone)]
pub struct IdToken {
    pub text: String,
    pub claims: Claims,
    /// When to ask for the next one: once a third of this one's life has passed.
    pub renew_at: Instant,
}

#[derive(Clone, Deserialize)]
pub struct Claims {
    #[serde(rename = "sub")]
    pub subject: String,
    #[serde(rename = "iss", default = "github_issuer")]
    pub issuer: String,
    iat: Option<i64>,
    exp: Option<i64>,
}

fn github_issuer() -> String {
    "https://token.actions.githubusercontent.com".to_owned()
}

/// From now on, builds are not given the means to ask for a token. For a config that has roles.
pub fn keep_from_builds() {
    KEPT_FROM_BUILDS.store(true, Ordering::SeqCst);
}

/// The variables to take out of a build's environment.
pub fn hidden_from_builds() -> &'static [&'static str] {
    if KEPT_FROM_BUILDS.load(Ordering::SeqCst) {
        &[URL_VARIABLE, TOKEN_VARIABLE]
    } else {
        &[]
    }
}

/// Returns a token with most of its life ahead. All roles with one audience share it.
pub async fn token(audience: &'static str) -> Result<IdToken> {
    static LAST: Mutex<Option<(&str, IdToken)>> = Mutex::const_new(None);
    let mut last = LAST.lock().await;
    if let Some((meant_for, token)) = &*last
        && *meant_for == audience
        && Instant::now() < token.renew_at
    {
        return Ok(token.clone());
    }
    let asked = Instant::now();
    let token = parse(request(audience).await?, asked)?;
    tracing::debug!("the job's token has the subject {}", token.claims.subject);
    *last = Some((audience, token.clone()));
    Ok(token)
}

async fn request(audience: &str) -> Result<String> {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let (Some(url), Some(bearer)) = (variable(URL_VARIABLE), variable(TOKEN_VARIABLE)) else {
        return Err(Error::new("GitHub gave this job no OIDC token").help(
            "add `id-token: write` to the job's `permissions`; a fork's pull request never gets it",
        ));
    };
    let separator = if url.contains('?') { '&' } else { '?' };
    let url = format!("{url}{separator}audience={audience}");
    let url: Uri = url
        .parse()
        .context(|| format!("{URL_VARIABLE} is no URL"))?;
    let mut attempt = 1;
    let cause = loop {
        let (cause, may_pass) = match exchange(&url, &bearer).await {
            Ok((StatusCode::OK, body)) => return value_of(&body),
            Ok((status, _)) => {
                let may_pass = status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS;
                (format!("It answered {status}."), may_pass)
            }
            Err(error) => (error.to_string(), true),
        };
        if !may_pass || attempt == ATTEMPTS {
            break cause;
        }
        tokio::time::sleep(Duration::from_millis(250 << attempt)).await;
        attempt += 1;
    };
    Err(Error::new("cannot get the job's OIDC token from GitHub")
        .detail(cause)
        .help("run this again"))
}

async fn exchange(url: &Uri, bearer: &str) -> Result<(StatusCode, String)> {
    let client = transport::to(url)?;
    let mut pending = PendingRequest::new(format!("GET {url}"));
    let request = http::Request::get(url)
        .header(header::USER_AGENT, "lambdaseal")
        .header(header::AUTHORIZATION, format!("Bearer {bearer}"));
    let exchange = async {
        let reply = client.execute(client.build_request(request, None::<&()>)?);
        let reply = reply.await?;
        let status = reply.status();
        pending.ends(status.as_u16());
        Ok((status, client.body_to_string(reply).await?))
    };
    let replied = tokio::time::timeout(TIMEOUT, exchange).await;
    let replied: Result<_, octocrab::Error> = replied.context(|| "No reply came.")?;
    // octocrab's own text ends with a backtrace.
    replied.map_err(|error| Error::new(causes(std::error::Error::source(&error).unwrap_or(&error))))
}

fn value_of(body: &str) -> Result<String> {
    #[derive(Deserialize)]
    struct Reply {
        value: String,
    }
    let reply: Reply = serde_json::from_str(body).map_err(|_| not_a_token())?;
    mask::add_credential(&reply.value);
    Ok(reply.value)
}

/// Reads a token's claims. Checking its signature is for AWS to do.
fn parse(text: String, asked: Instant) -> Result<IdToken> {
    let payload = text.split('.').nth(1).ok_or_else(not_a_token)?;
    let json = URL_SAFE_NO_PAD.decode(payload.trim_end_matches('='));
    let json = json.map_err(|_| not_a_token())?;
    let claims: Claims = serde_json::from_slice(&json).map_err(|_| not_a_token())?;
    // From the issuer's own two times where it gives both, so that our clock does not matter.
    let issued = claims.iat.unwrap_or(jiff::Timestamp::now().as_second());
    let life = claims.exp.map_or(300, |end| end.saturating_sub(issued));
    let renew_at = asked + Duration::from_secs(life.clamp(1, 900).unsigned_abs()) / 3;
    Ok(IdToken {
        text,
        claims,
        renew_at,
    })
}

/// A parser's own message might quote the token.
fn not_a_token() -> Error {
    Error::new(format!(
        "the reply from {URL_VARIABLE} is not an OIDC token"
    ))
    .help("check for a proxy that answers in GitHub's place")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_renewed_after_a_third_of_its_life_whatever_our_clock_says() {
        let claims = URL_SAFE_NO_PAD.encode(r#"{"sub":"repo:a/b:pull_request","iat":5,"exp":305}"#);
        let now = Instant::now();
        let token = parse(format!("e30.{claims}.c2ln"), now).unwrap();
        assert_eq!(token.claims.subject, "repo:a/b:pull_request");
        assert_eq!(token.renew_at - now, Duration::from_secs(100));
        assert!(parse("<html>".into(), now).is_err());
    }
}
