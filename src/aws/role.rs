//! A stack's role: assumed with the job's OIDC token, and assumed again before it expires.

use std::fmt;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant, SystemTime};

use aws_config::Region;
use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, future};
use serde_json::json;
use tokio::sync::Mutex;

use super::AwsFailure;
use super::identity::{self, Claims, IdToken};
use crate::config::Stack;
use crate::error::{Error, Result};
use crate::memo::Memo;
use crate::{mask, ui};

/// Credentials are renewed when half of their life has passed, and at least this often.
const LONGEST_USE: Duration = Duration::from_secs(30 * 60);
/// After a renewal fails, the old credentials serve for this long before the next try.
const RETRY_RENEWAL: Duration = Duration::from_secs(10);
/// How often STS is asked while it cannot check tokens. The SDK does not try that again.
const ATTEMPTS: u32 = 4;

/// Whose credentials a call to AWS uses. Cheap to clone.
#[derive(Clone, Default)]
pub enum Access {
    /// The standard chain: the environment, a profile, the machine's role.
    #[default]
    Usual,
    Role(AssumedRole),
}

impl Access {
    /// Chooses the stack's role if it has one and this is a workflow. Makes no request.
    pub fn of(stack: &Stack) -> Self {
        match &stack.role {
            Some(arn) if ui::in_actions() => {
                Self::Role(AssumedRole::new(arn, &stack.storage.region))
            }
            Some(arn) => {
                tracing::debug!("this is no workflow, so the usual credentials stand in for {arn}");
                Self::Usual
            }
            None => Self::Usual,
        }
    }

    /// Assumes the role now, if there is one, so that a refusal comes before any work.
    pub async fn check(&self) -> Result<(), RoleFailure> {
        match self {
            Self::Usual => Ok(()),
            Self::Role(role) => role.credentials().await.map(drop),
        }
    }
}

/// Why a role could not be assumed.
#[derive(Clone, Debug)]
pub enum RoleFailure {
    /// It does not trust this job, which may well be on purpose.
    Untrusted(Error),
    Other(Error),
}

impl From<RoleFailure> for Error {
    fn from(failure: RoleFailure) -> Self {
        let (RoleFailure::Untrusted(error) | RoleFailure::Other(error)) = failure;
        error
    }
}

/// A role and its current credentials, which all its users in this process share.
#[derive(Clone)]
pub struct AssumedRole(Arc<Shared>);

struct Shared {
    arn: String,
    /// Where to ask STS if no region is set otherwise.
    region: Option<String>,
    session: Mutex<Session>,
}

enum Session {
    NotAssumed,
    Assumed {
        credentials: Credentials,
        renew_at: Instant,
    },
    /// Kept, so that twenty stacks with one role ask once.
    Untrusted(Error),
}

impl AssumedRole {
    fn new(arn: &str, region: &Option<String>) -> Self {
        static ROLES: LazyLock<Memo<String, AssumedRole>> = LazyLock::new(Memo::default);
        ROLES.get_now(arn.to_owned(), || {
            Self(Arc::new(Shared {
                arn: arn.to_owned(),
                region: region.clone(),
                session: Mutex::new(Session::NotAssumed),
            }))
        })
    }

    pub fn arn(&self) -> &str {
        &self.0.arn
    }

    /// The name under which CloudTrail lists this run's calls.
    pub fn session_name(&self) -> String {
        let run = std::env::var("GITHUB_RUN_ID").unwrap_or_default();
        let digits = run.chars().filter(char::is_ascii_digit).take(40);
        format!("lambdaseal-{}", String::from_iter(digits))
    }

    /// Returns a current OIDC token that is meant for this role's partition.
    pub async fn token(&self) -> Result<IdToken> {
        identity::token(Partition::of(self.arn()).audience).await
    }

    async fn credentials(&self) -> Result<Credentials, RoleFailure> {
        let mut session = self.0.session.lock().await;
        let old = match &*session {
            Session::NotAssumed => None,
            Session::Untrusted(error) => return Err(RoleFailure::Untrusted(error.clone())),
            Session::Assumed {
                credentials,
                renew_at,
            } if Instant::now() < *renew_at => return Ok(credentials.clone()),
            Session::Assumed { credentials, .. } => Some(credentials.clone()),
        };
        let life = |credentials: &Credentials| {
            let end = credentials.expiry()?;
            end.duration_since(SystemTime::now()).ok()
        };
        let (credentials, pause) = match (Box::pin(self.assume()).await, old) {
            (Ok(new), _) => {
                let half = life(&new).unwrap_or_default() / 2;
                (new, half.min(LONGEST_USE))
            }
            (Err(failure), Some(old)) if let Some(left) = life(&old) => {
                tracing::debug!("keeping the old credentials: {}", Error::from(failure));
                (old, left.min(RETRY_RENEWAL))
            }
            (Err(RoleFailure::Untrusted(error)), None) => {
                *session = Session::Untrusted(error.clone());
                return Err(RoleFailure::Untrusted(error));
            }
            (Err(failure), _) => return Err(failure),
        };
        *session = Session::Assumed {
            credentials: credentials.clone(),
            renew_at: Instant::now() + pause,
        };
        Ok(credentials)
    }

    async fn assume(&self) -> Result<Credentials, RoleFailure> {
        let arn = self.arn();
        let failed = |error: Error| RoleFailure::Other(error.within(headline(arn)));
        let token = self.token().await.map_err(failed)?;
        let settings = super::settings(&Access::Usual, self.0.region.as_deref()).await;
        let sdk = settings.map_err(failed)?.sdk;
        let region = sdk.region().cloned();
        let region = region.unwrap_or(Region::from_static(Partition::of(arn).region));
        let config = aws_sdk_sts::config::Builder::from(&sdk).region(region);
        let request = aws_sdk_sts::Client::from_conf(config.build())
            .assume_role_with_web_identity()
            .role_arn(arn)
            .role_session_name(self.session_name())
            .web_identity_token(&token.text);
        let mut attempt = 1;
        let reply = loop {
            match request.clone().send().await.map_err(AwsFailure::from) {
                Err(failure) if is_unchecked(&failure) && attempt < ATTEMPTS => {
                    tracing::debug!("asking for {arn} again: {}", failure.cause);
                    tokio::time::sleep(Duration::from_millis(125 << attempt)).await;
                    attempt += 1;
                }
                reply => break reply.map_err(|failure| refusal(arn, &token.claims, &failure))?,
            }
        };
        let given = reply.credentials;
        let given = given.ok_or_else(|| failed(Error::new("STS gave no credentials.")))?;
        for part in [
            &given.access_key_id,
            &given.secret_access_key,
            &given.session_token,
        ] {
            mask::add_credential(part);
        }
        tracing::debug!("assumed {arn} until {}", given.expiration);
        Ok(Credentials::new(
            given.access_key_id,
            given.secret_access_key,
            Some(given.session_token),
            SystemTime::try_from(given.expiration).ok(),
            "lambdaseal",
        ))
    }
}

impl fmt::Debug for AssumedRole {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.arn())
    }
}

impl ProvideCredentials for AssumedRole {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        let failed = |failure| CredentialsError::provider_error(Error::from(failure).to_string());
        future::ProvideCredentials::new(async move { self.credentials().await.map_err(failed) })
    }
}

/// What differs between AWS's partitions.
struct Partition {
    audience: &'static str,
    /// One that has STS.
    region: &'static str,
}

impl Partition {
    fn of(arn: &str) -> Self {
        let (audience, region) = match arn.split(':').nth(1) {
            Some("aws-cn") => ("sts.amazonaws.com.cn", "cn-north-1"),
            Some("aws-us-gov") => ("sts.amazonaws.com", "us-gov-west-1"),
            Some("aws-eusc") => ("sts.amazonaws.com", "eusc-de-east-1"),
            _ => ("sts.amazonaws.com", "us-east-1"),
        };
        Self { audience, region }
    }
}

fn headline(arn: &str) -> String {
    format!("cannot assume the role {arn}")
}

/// Whether STS could not check the token, as when it cannot fetch GitHub's keys. That has the code
/// of an account with no provider for the token, so only the message tells them apart.
fn is_unchecked(failure: &AwsFailure) -> bool {
    let signs = ["No OpenIDConnect provider", "Incorrect token audience"];
    let has_no_provider = signs.iter().any(|sign| failure.cause.contains(sign));
    failure.code == "InvalidIdentityToken" && !has_no_provider
}

/// Explains why STS said no, with what would make it say yes.
fn refusal(arn: &str, claims: &Claims, failure: &AwsFailure) -> RoleFailure {
    if is_unchecked(failure) {
        let help = "run this again; if it keeps failing, check the account's OIDC provider";
        return RoleFailure::Other(Error::new(headline(arn)).detail(&failure.cause).help(help));
    }
    let has_no_provider = failure.code == "InvalidIdentityToken";
    if !failure.is_denied() && !has_no_provider {
        return RoleFailure::Other(failure.explain(headline(arn), "sts:AssumeRoleWithWebIdentity"));
    }
    let mut error = Error::new(headline(arn))
        .detail(&failure.cause)
        .detail(format!(
            "The job's token has the subject `{}`.",
            claims.subject
        ))
        .detail("This trust policy would accept it:")
        .detail(trust_policy(arn, claims));
    if has_no_provider {
        let issuer = &claims.issuer;
        error = error.detail(format!(
            "The account also needs an OIDC provider for {issuer}."
        ));
    }
    RoleFailure::Untrusted(error.help(
        "check that the role exists, and trust this subject only if such runs should have the role",
    ))
}

fn trust_policy(arn: &str, claims: &Claims) -> String {
    let issuer = claims.issuer.trim_start_matches("https://");
    let account = arn.split(':').take(5).collect::<Vec<_>>().join(":");
    let policy = json!({
        "Version": "2012-10-17",
        "Statement": [{
            "Effect": "Allow",
            "Principal": {"Federated": format!("{account}:oidc-provider/{issuer}")},
            "Action": "sts:AssumeRoleWithWebIdentity",
            "Condition": {"StringEquals": {
                format!("{issuer}:aud"): Partition::of(arn).audience,
                format!("{issuer}:sub"): claims.subject,
            }},
        }],
    });
    format!("{policy:#}")
}
