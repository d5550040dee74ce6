//! Hands a stack's role to Terraform as a token file that is kept fresh.
//!
//! Terraform's AWS SDK assumes the role with that file, and again whenever its credentials are
//! about to expire. So an apply may run for longer than any one set of credentials lasts.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tokio::process::Command;
use tokio::task::JoinHandle;

use super::watchdog::PrivateDir;
use crate::aws::{Access, AssumedRole};
use crate::error::{Error, Result};
use crate::ui;

/// Each of these would win over the role.
const OTHER_CREDENTIALS: [&str; 8] = [
    "AWS_ACCESS_KEY",
    "AWS_ACCESS_KEY_ID",
    "AWS_DEFAULT_PROFILE",
    "AWS_PROFILE",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SECRET_KEY",
    "AWS_SECURITY_TOKEN",
    "AWS_SESSION_TOKEN",
];
const RETRY: Duration = Duration::from_secs(5);

/// The token file of one running command. It is removed when this is dropped.
pub struct TokenFile {
    renewing: JoinHandle<()>,
    _dir: PrivateDir,
}

impl TokenFile {
    /// Makes the command use the role. None, and no change, for the usual credentials.
    pub async fn give(access: &Access, command: &mut Command) -> Result<Option<Self>> {
        let Access::Role(role) = access else {
            return Ok(None);
        };
        // Our own refusal says more than Terraform's would.
        access.check().await.map_err(Error::from)?;
        let dir = PrivateDir::new()?;
        let file = dir.join("token");
        let renew_at = write(role, &file).await?;
        for name in OTHER_CREDENTIALS {
            command.env_remove(name);
        }
        command
            .env("AWS_ROLE_ARN", role.arn())
            .env("AWS_ROLE_SESSION_NAME", role.session_name())
            .env("AWS_WEB_IDENTITY_TOKEN_FILE", &file);
        Ok(Some(Self {
            renewing: tokio::spawn(keep_fresh(role.clone(), file, renew_at)),
            _dir: dir,
        }))
    }
}

impl Drop for TokenFile {
    fn drop(&mut self) {
        self.renewing.abort();
    }
}

async fn keep_fresh(role: AssumedRole, file: PathBuf, mut renew_at: Instant) {
    loop {
        tokio::time::sleep_until(renew_at.into()).await;
        renew_at = write(&role, &file).await.unwrap_or_else(|error| {
            ui::note(format!("Still trying to renew Terraform's token: {error}"));
            Instant::now() + RETRY
        });
    }
}

/// Replaces the file in one step, so that no reader sees half a token. Returns when to do it again.
async fn write(role: &AssumedRole, file: &Path) -> Result<Instant> {
    let token = role.token().await?;
    let next = file.with_extension("next");
    fs_err::write(&next, token.text)?;
    fs_err::rename(next, file)?;
    Ok(token.renew_at)
}
