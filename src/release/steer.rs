//! Moves an alias by what it is found to be, so that no one's change is overwritten.

use super::machine::ReleaseDecision;
use crate::aws::aliases::{Alias, Routing};
use crate::aws::lambda::{Lambda, short_name};
use crate::error::{Error, Result};
use crate::log::OrLog as _;

const MOST_WRITES: usize = 3;

/// One alias of one function.
#[derive(Clone, Copy)]
pub struct AliasOf<'a> {
    pub lambda: &'a Lambda,
    /// Its ARN.
    pub function: &'a str,
    pub alias: &'a str,
}

impl AliasOf<'_> {
    /// Such as `orders:live`.
    pub fn label(self) -> String {
        format!("{}:{}", short_name(self.function), self.alias)
    }

    pub async fn read(self) -> Result<Alias> {
        let found = self.lambda.alias(self.function, self.alias).await?;
        found.ok_or_else(|| {
            Error::new(format!("the alias `{}` does not exist", self.label()))
                .help("run `lambdaseal plan` and apply its id, so that Terraform makes it again")
        })
    }

    /// Does what `decide` says of the alias, and returns its routing after that.
    ///
    /// After a write that fails, the alias is read and judged again. That covers a lost reply, and a
    /// change by someone else between the read and the write.
    pub async fn steer(self, decide: impl Fn(&Routing) -> ReleaseDecision) -> Result<Routing> {
        let (mut failure, mut writes) = (None, 0);
        loop {
            let found = self.read().await?;
            let wanted = match decide(&found.routing) {
                ReleaseDecision::Leave => return Ok(found.routing),
                ReleaseDecision::Route(wanted) => wanted,
                ReleaseDecision::Yield => {
                    return Err(Error::new(format!(
                        "someone else has moved `{}` to {}",
                        self.label(),
                        found.routing
                    )));
                }
            };
            if let Some(failure) = failure.take_if(|_failure| writes == MOST_WRITES) {
                return Err(failure);
            }
            let written = self
                .lambda
                .route(self.function, self.alias, &found, &wanted)
                .await;
            if written.as_ref().or_log("move an alias").is_some() {
                return Ok(wanted);
            }
            (failure, writes) = (written.err(), writes + 1);
        }
    }
}
