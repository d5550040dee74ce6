//! Every reason for which the gate refuses an apply, and its wording.

use std::fmt::{self, Display};

use jiff::Timestamp;

use super::difference::Difference;
use crate::digest::Sha256;
use crate::error::Error;
use crate::name::Name;
use crate::text;

/// A refusal lists this many things and counts the rest.
const LISTED: usize = 20;

/// Why a stage did not go on: a check said no, or the work could not be done.
#[derive(Debug)]
pub enum Stop {
    Refused(Refusal),
    Failed(Error),
}

/// It names places and never values, so it is safe to post.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    NotReviewed {
        stack: Name,
        why: Unreviewed,
    },
    ClosedUnmerged(u64),
    RecordMissing {
        id: Sha256,
        folder: String,
    },
    RecordAltered {
        id: Sha256,
        place: String,
    },
    /// The pull request's comment has moved on to another plan of the same head.
    Replaced {
        id: Sha256,
        pull: u64,
    },
    /// The record is for somewhere else. `reason` completes "plan ID is".
    Misplaced {
        id: Sha256,
        reason: String,
    },
    AlreadyApplied {
        id: Sha256,
        time: Timestamp,
    },
    /// Another plan began to apply later.
    Overtaken {
        id: Sha256,
        by: Option<Sha256>,
        pull: Option<u64>,
        time: Timestamp,
    },
    /// An earlier release made the record, in a form that this one cannot hold a plan to.
    Outdated(Sha256),
    /// The backend holds another state than the one that was reviewed or last applied.
    OtherState(Name),
    /// The reviewed zip has gone from the store, and a new build has another hash.
    CodeLost {
        name: Name,
        hash: String,
    },
    PlanFailed,
    UnknownActions(Vec<String>),
    /// The addresses that the plan destroys against the stack's `protect`.
    Protected(Vec<String>),
    /// A sentence for each of the stack's `policy` commands that did not pass the plan.
    Policy(Vec<String>),
    /// The plan is not what was reviewed. `variables` names those whose values no review had.
    Differs {
        id: Sha256,
        differences: Vec<Difference>,
        variables: Vec<String>,
    },
    /// The functions whose live code a placeholder would overwrite.
    PlaceholderOverLiveCode(Vec<String>),
    /// The function would be released in a way that no reviewed plan showed.
    OtherRelease(Name),
    /// The function's live code is no longer the one that the review saw.
    LiveCodeChanged(String),
    /// The plan has other code for a function than the stack that it promotes from runs.
    NotPromoted {
        name: Name,
        source: Name,
    },
}

/// Why no reviewed plan was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unreviewed {
    TokenMissing,
    DirectPush,
    NoComment(u64),
}

impl Stop {
    /// Parts a failure, which ends the work, from a refusal, which is one of its results.
    pub fn split<T>(result: Result<T, Self>) -> Result<Result<T, Refusal>, Error> {
        match result {
            Ok(value) => Ok(Ok(value)),
            Err(Self::Refused(refusal)) => Ok(Err(refusal)),
            Err(Self::Failed(error)) => Err(error),
        }
    }
}

impl Refusal {
    /// Whether it stands even if the checkout's plan is empty, because that is not what was asked for.
    pub fn outlasts_empty_plan(&self) -> bool {
        matches!(
            self,
            Self::Differs { .. }
                | Self::NotPromoted { .. }
                | Self::OtherState(_)
                | Self::OtherRelease(_)
        )
    }

    pub fn error(&self) -> Error {
        let refused = Error::refused;
        match self {
            Self::NotReviewed { stack, why } => {
                refused(format!("no plan of `{stack}` was reviewed")).detail(why.to_string())
            }
            Self::ClosedUnmerged(pull) => {
                refused(format!("#{pull} was closed without being merged"))
            }
            Self::RecordMissing { id, folder } => refused(format!(
                "the record of plan {} is not in `{folder}`",
                id.short()
            )),
            Self::RecordAltered { id, place } => {
                refused(format!("the record of plan {} was altered", id.short()))
                    .detail(format!("`{place}` no longer has the hash in its name."))
                    .help("find out who wrote to it, delete it, and plan again")
            }
            Self::Replaced { id, pull } => refused(format!(
                "plan {} is no longer the one on #{pull}",
                id.short()
            ))
            .detail("A later plan replaced it, or failed."),
            Self::Misplaced { id, reason } => refused(format!("plan {} is {reason}", id.short())),
            Self::AlreadyApplied { id, time } => {
                refused(format!("plan {} has been applied already", id.short()))
                    .detail(format!("An apply that covered it ended at {time:.0}."))
            }
            Self::Overtaken { id, by, pull, time } => {
                let later = match (pull, by) {
                    (Some(number), _) => format!("#{number}"),
                    (None, Some(plan)) => format!("plan {}", plan.short()),
                    (None, None) => "a later commit".to_owned(),
                };
                refused(format!(
                    "plan {} is out of date, because {later} was deployed after it was made",
                    id.short()
                ))
                .detail(format!("That deploy began at {time:.0}."))
            }
            Self::Outdated(id) => refused(format!(
                "plan {} was made by an earlier release",
                id.short()
            ))
            .detail(
                "Its record does not tell its own changes in a way that this release can check.",
            ),
            Self::OtherState(stack) => refused(format!(
                "this run's backend is for another state than that of `{stack}`"
            ))
            .detail("The state's lineage is not the one that was reviewed, or last applied.")
            .help("check the job's backend settings and workspace"),
            Self::CodeLost { name, hash } => refused(format!(
                "the reviewed code of `{name}` has gone from the store"
            ))
            .detail(format!("Building it again does not give {hash}.")),
            Self::PlanFailed => Error::refused("the plan failed, so it cannot be applied")
                .help("mend what Terraform reported, and plan again"),
            Self::UnknownActions(actions) => {
                let headline = "the plan has an action that this release does not know";
                listing(headline, actions, String::clone).help("upgrade lambdaseal")
            }
            Self::Protected(addresses) => {
                let headline = "the plan destroys what the stack protects";
                listing(headline, addresses, |address| format!("`{address}`"))
                    .help("if that is meant, take the pattern out of the stack's `protect` and plan again")
            }
            Self::Policy(failures) => {
                listing("the plan fails the stack's policy", failures, String::clone)
                    .help("read what the policy printed in the run log, mend that, and plan again")
            }
            Self::Differs {
                id,
                differences,
                variables,
            } => {
                let id = id.short();
                let error = if differences.iter().all(Difference::is_omission) {
                    let headline =
                        format!("the plan lacks changes that were reviewed in plan {id}");
                    listing(&headline, differences, Difference::to_string).help(
                        "the reviewed plan still counts in a job that has its commit, variables and plan arguments",
                    )
                } else {
                    let headline = format!("the plan differs from plan {id}, which was reviewed");
                    listing(&headline, differences, Difference::to_string)
                };
                with_variables(error, variables)
            }
            Self::PlaceholderOverLiveCode(functions) => {
                let headline = "the plan would send a placeholder over live code";
                listing(headline, functions, |function| {
                    format!("`{function}` runs other code.")
                })
                .help(
                    "give the function a `source`, or undo the change to its placeholder; \
                     to overwrite the code anyway, add `--overwrite-with-placeholder`",
                )
            }
            Self::NotPromoted { name, source } => refused(format!(
                "`{source}` does not run the code of `{name}` that this plan deploys"
            ))
            .detail(format!("This stack takes only what `{source}` runs.")),
            Self::OtherRelease(name) => refused(format!(
                "the release of `{name}` is not the one that was reviewed"
            ))
            .detail("Its `release` table, its smoke event or its pin has changed since the plan."),
            Self::LiveCodeChanged(function) => refused(format!(
                "the code of `{function}` has changed again since the plan"
            )),
        }
    }
}

fn with_variables(error: Error, names: &[String]) -> Error {
    match names[..names.len().min(LISTED)].join("`, `").as_str() {
        "" => error,
        names => error.detail(format!(
            "These variables differ from the review: `{names}`."
        )),
    }
}

fn listing<T>(headline: &str, items: &[T], line: impl Fn(&T) -> String) -> Error {
    let rest = items.len().saturating_sub(LISTED);
    let rest = (rest > 0).then(|| format!("And {}.", text::count(rest, "other")));
    let lines = items.iter().take(LISTED).map(line).chain(rest);
    lines.fold(Error::refused(headline), Error::detail)
}

/// The headline alone.
impl Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.error().report().message)
    }
}

impl Display for Unreviewed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TokenMissing => f.write_str(
                "Finding its pull request needs `GITHUB_TOKEN` and `GITHUB_REPOSITORY`.",
            ),
            Self::DirectPush => f.write_str("No merged pull request has this commit."),
            Self::NoComment(pull) => {
                write!(
                    f,
                    "#{pull} has no comment by this token's user that shows a plan."
                )
            }
        }
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        refusal.error()
    }
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<Stop> for Error {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Refused(refusal) => refusal.error(),
            Stop::Failed(error) => error,
        }
    }
}
