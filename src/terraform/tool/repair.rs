//! The commands that read a lock or edit state, for recovery alone.

use std::ffi::OsStr;

use serde_json::Value;

use super::lock::{LockFailure, StateLock};
use super::process::CommandEnd;
use super::transcript::Transcript;
use super::watchdog::PrivateDir;
use super::{SavedPlan, State, Terraform};
use crate::error::{Error, Result};
use crate::log::OrLog as _;
use crate::terraform::secrets::Secrets;
use crate::text;

/// How Terraform and OpenTofu say that there is no lock file, or no DynamoDB item.
const NO_LOCK: [&str; 3] = [
    "NoSuchKey",
    "unexpected end of JSON input",
    "no lock info found",
];

impl Terraform {
    /// Finds the lock that is held now, if any. A lock that cannot be read is an error.
    ///
    /// No command shows a lock. S3 describes it on refusing to remove it under an id that no lock
    /// has. Other backends may not compare the id, so there we try to take the lock.
    pub async fn lock(&self) -> Result<Option<StateLock>> {
        let on_s3 = self.backend()["type"] == "s3";
        let (mut said, mut ended) = if on_s3 {
            self.look("force-unlock", ["-force", "lambdaseal-only-looking"])
                .await?
        } else {
            self.try_to_lock().await?
        };
        let is_denial =
            |said: &str| said.contains("StatusCode: 403") || said.contains("AccessDenied");
        let mut free = if on_s3 {
            !is_denial(&said) && NO_LOCK.iter().any(|phrase| said.contains(phrase))
        } else {
            ended.code.is_some() && LockFailure::of(&said).is_none()
        };
        // Without s3:ListBucket, S3 denies the read of a lock file that does not exist.
        if on_s3 && is_denial(&said) && StateLock::parse(&said).is_none() && !ended.interrupted {
            tracing::debug!(
                "reading the lock was denied, so it is taken to see whether it is free"
            );
            let (tried, how) = self.try_to_lock().await?;
            // `untaint` says this of an empty state, and only once it has the lock.
            free = tried.contains("state file is empty") && !is_denial(&tried);
            (said, ended) = (format!("{said}\n{tried}"), how);
        }
        if let Some(lock) = StateLock::parse(&said) {
            return Ok(Some(lock));
        }
        if !ended.interrupted && (ended.succeeded() || free) {
            return Ok(None);
        }
        let error = Error::new(format!(
            "cannot read the state lock of `{}`",
            self.stack.name
        ));
        let error = if is_denial(&said) {
            error.detail("Access was denied, which says nothing about who holds it.")
        } else {
            error
        };
        Err(error
            .tool_output(self.mask(said.trim()), "")
            .help("check the network and this role's access to the lock, then run this again"))
    }

    /// Takes the lock and releases it, with a command that changes nothing.
    async fn try_to_lock(&self) -> Result<(String, CommandEnd)> {
        self.look("untaint", ["-allow-missing", "lambdaseal.only_looking"])
            .await
    }

    /// Runs a command for what it says on both streams, whether or not it succeeds.
    async fn look(&self, verb: &str, args: [&str; 2]) -> Result<(String, CommandEnd)> {
        let mut command = self.command([verb, "-no-color"]);
        command.args(self.early_variables(verb).await).args(args);
        let (stdout, ended) = self.capture(command).await?;
        Ok((format!("{stdout}\n{}", ended.stderr), ended))
    }

    /// Reads a file that `init` wrote into `.terraform`.
    fn data_file(&self, name: &str) -> Option<String> {
        let data_dir = std::env::var_os("TF_DATA_DIR").unwrap_or(".terraform".into());
        let file = Some(self.working_dir.join(data_dir).join(name)).filter(|file| file.exists())?;
        text::read(&file, 1_000_000).or_log("read what init wrote")
    }

    pub(super) fn backend(&self) -> Value {
        let text = self.data_file("terraform.tfstate");
        let parse =
            |text: String| serde_json::from_str(&text).or_log("read the backend's settings");
        let mut settings: Value = text.and_then(parse).unwrap_or_default();
        settings
            .get_mut("backend")
            .map(Value::take)
            .unwrap_or_default()
    }

    /// Which state this is, in words that are the same on any machine and hold no secret.
    pub fn state_location(&self) -> String {
        let backend = self.backend();
        let mut words = vec![backend["type"].as_str().unwrap_or("local")];
        words.extend(
            ["bucket", "key"]
                .iter()
                .filter_map(|name| backend["config"][name].as_str()),
        );
        let given = self.stack.workspace.clone();
        let given = given.or_else(|| {
            std::env::var("TF_WORKSPACE")
                .ok()
                .filter(|name| !name.is_empty())
        });
        let workspace = given.or_else(|| self.data_file("environment"));
        let workspace = workspace.as_deref().map_or("default", str::trim);
        format!("{} (workspace {workspace})", words.join(":"))
    }

    pub async fn unlock(&self, lock: &StateLock) -> Result<()> {
        let mut command = self.command(["force-unlock", "-no-color"]);
        command
            .args(self.early_variables("force-unlock").await)
            .args(["-force", &lock.id]);
        let Err(error) = self.output("force-unlock", command).await else {
            return Ok(());
        };
        tracing::debug!("looking whether the lock is gone all the same: {error}");
        // With a lock file and DynamoDB, it fails if either had no lock to remove.
        match self.lock().await? {
            Some(held) if held.id == lock.id => Err(error),
            _ => Ok(()),
        }
    }

    /// Writes a state to the backend. Terraform itself refuses another lineage or an older serial as well.
    pub async fn push(&self, state: &State) -> Result<()> {
        let dir = PrivateDir::new()?;
        let file = dir.join("rescued.tfstate");
        fs_err::write(&file, &state.text)?;
        self.edit("state push", [file], &self.secrets()).await
    }

    pub async fn import(&self, address: &str, id: &str, like: &SavedPlan) -> Result<()> {
        let mut args = like.inputs.clone();
        args.extend(self.variable_args().into_iter().map(Into::into));
        args.extend(["-input=false", address, id].map(Into::into));
        self.edit("import", args, &like.secrets).await
    }

    /// Drops an object from state, and leaves the cloud as it is.
    pub async fn forget(&self, address: &str) -> Result<()> {
        self.edit("state rm", [address], &self.secrets()).await
    }

    pub async fn untaint(&self, address: &str) -> Result<()> {
        self.edit("untaint", [address], &self.secrets()).await
    }

    async fn edit(
        &self,
        verb: &str,
        args: impl IntoIterator<Item = impl AsRef<OsStr>>,
        secrets: &Secrets,
    ) -> Result<()> {
        let mut command = self.command(verb.split(' '));
        command.arg("-no-color").args(self.lock_timeout());
        // An import brings all the plan's variables with it.
        if verb != "import" {
            command.args(self.early_variables(verb).await);
        }
        command.args(args);
        match self.capture(command).await? {
            (_, ended) if ended.succeeded() => Ok(()),
            (_, ended) => Err(self.failure(verb, &Transcript::default(), &ended, secrets)),
        }
    }
}
