//! The shop with each of the settings that change how a run goes.

use std::ops::Deref;

use super::shop;
use crate::rig::Repository;
use crate::support::sandbox::{Run, Sandbox};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Plain,
    Skipping,
    Environment,
    EnvironmentAndSkipping,
}

impl Kind {
    /// Gives its settings to a config whose stack is in `"infra"`.
    pub fn configure(self, config: &str) -> String {
        let mut config = config.to_owned();
        if matches!(self, Self::Skipping | Self::EnvironmentAndSkipping) {
            config.insert_str(0, "skip_unchanged = true\n");
        }
        if matches!(self, Self::Environment | Self::EnvironmentAndSkipping) {
            config = config.replace("\"infra\"", "\"infra\"\nenvironment = 'live'");
        }
        config
    }
}

/// Makes a test of each sequence on a plain stack, with skipping, and in an environment.
macro_rules! on_each_kind {
    ($($sequence:ident),* $(,)?) => {$(
        mod $sequence {
            use crate::team::kinds::Kind;

            #[tokio::test]
            async fn on_a_plain_stack() {
                super::$sequence(Kind::Plain).await;
            }

            #[tokio::test]
            async fn with_skipping() {
                super::$sequence(Kind::Skipping).await;
            }

            #[tokio::test]
            async fn in_an_environment() {
                super::$sequence(Kind::Environment).await;
            }
        }
    )*};
}
pub(crate) use on_each_kind;

pub struct Shop {
    pub repo: Repository,
    pub config: String,
}

impl Deref for Shop {
    type Target = Repository;

    fn deref(&self) -> &Repository {
        &self.repo
    }
}

impl Shop {
    pub async fn deployed(kind: Kind) -> Self {
        Self::in_repository(Repository::new().await, kind)
    }

    pub fn in_repository(repo: Repository, kind: Kind) -> Self {
        let config = kind.configure(shop::CONFIG);
        let shop = Self { repo, config };
        shop.release(|tree| {
            shop::write(&shop, tree, ".");
            tree.write("lambdaseal.toml", &shop.config);
        });
        shop
    }

    #[track_caller]
    pub fn release(&self, change: impl FnOnce(&Sandbox)) -> u64 {
        let pr = self.review(change);
        self.deploy(pr);
        pr
    }

    /// Merges a pull request, and does what the generated workflow does then.
    #[track_caller]
    pub fn deploy(&self, pr: u64) {
        let sha = self.merge(pr);
        if self.config.contains("environment") {
            plan_and_apply(self, &["--stack", "prod"]);
        } else {
            self.apply(&sha).success();
        }
    }

    pub fn roll_back(&self, names: &[&str]) -> Run {
        let args = [&["rollback", "--yes"], names].concat();
        self.manual_job().run(&args)
    }
}

/// Plans main, and applies that plan by its id if it has changes.
#[track_caller]
pub fn plan_and_apply(repo: &Repository, flags: &[&str]) {
    let job = repo.manual_job();
    job.run(&[&["plan"], flags].concat()).success();
    let outputs = job.outputs();
    if outputs["has-changes"] == "true" {
        job.run(&["apply", "--plan-id", &outputs["plan-id"]])
            .success();
    }
}
