//! Why a request failed, and what to tell the user.

use http::StatusCode;

use crate::error::Error;

pub type GitHubResult<T> = Result<T, GitHubFailure>;

pub enum GitHubFailure {
    /// GitHub said no, and changed nothing.
    Rejected {
        status: StatusCode,
        message: String,
    },
    /// No reply, or a server error: a write may or may not have happened.
    Unknown(String),
    Other(Error),
}

impl GitHubFailure {
    pub fn is(&self, code: u16) -> bool {
        matches!(self, Self::Rejected { status, .. } if *status == code)
    }

    /// Tells a token that was not given a permission from every other 403, such as a locked
    /// conversation, an archived repository or an IP allow list.
    pub fn lacks_permission(&self) -> bool {
        self.is(403) && self.says("Resource not accessible by")
    }

    pub fn says(&self, text: &str) -> bool {
        matches!(self, Self::Rejected { message, .. } if message.contains(text))
    }

    /// The error for a failure to do `task`, which takes `permission` in a workflow.
    pub fn explain(self, task: &str, permission: &str) -> Error {
        let lacks_permission = self.lacks_permission();
        let error = match self {
            Self::Other(error) => error,
            Self::Unknown(cause) => Error::new(cause)
                .help("check GITHUB_API_URL, the network and GitHub's status, then run this again"),
            Self::Rejected { status, message } => {
                let error = Error::new(answered(status, &message));
                match status.as_u16() {
                    403 if lacks_permission => {
                        error.help(format!("add `{permission}` to the job's `permissions`"))
                    }
                    401 => error.help("give GITHUB_TOKEN a token that is valid and has not expired"),
                    404 => error.help(format!(
                        "check the number and GITHUB_REPOSITORY, and that the token has `{permission}`"
                    )),
                    300..=399 => error.help("set GITHUB_REPOSITORY to the repository's present name"),
                    _ => error.help("deal with what GitHub names, then run this again"),
                }
            }
        };
        error.within(format!("cannot {task}"))
    }
}

impl From<Error> for GitHubFailure {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

pub fn answered(status: StatusCode, message: &str) -> String {
    match message {
        "" => format!("GitHub answered {status}."),
        _ => format!("GitHub answered {status}: {message}"),
    }
}
