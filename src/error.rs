//! The one error type: what could not be done, why, and what to do next.

use std::fmt::{self, Display};
use std::path::PathBuf;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The process's exit code, which scripts rely on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Failed = 1,
    Usage = 2,
    /// A safety check said no.
    Refused = 3,
    /// Drift or an unfinished apply was found.
    Unsettled = 4,
    /// Terraform's apply succeeded, and a release's checks did not.
    Unhealthy = 5,
}

/// What could not be done, why, and what to do next. Displaying it gives the form for the log, and
/// [`Error::posted`] the form for a comment.
// Boxed, so that a `Result` stays small on the path that succeeds.
#[derive(Clone, Debug)]
pub struct Error(Box<ErrorReport>);

/// The parts of an [`Error`].
#[derive(Clone, Debug)]
pub struct ErrorReport {
    pub exit: Exit,
    pub message: String,
    pub details: Vec<ErrorDetail>,
    pub help: Option<String>,
    pub location: Option<Location>,
    /// AWS knew who was calling and said no.
    pub is_denial: bool,
    /// Failures that this one sums up, such as one for each function.
    pub parts: Vec<Error>,
}

/// One cause of an error, or a statement of what has already changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ErrorDetail {
    pub text: String,
    /// What a comment shows in its place, if the text may hold a secret that no mask knows.
    stand_in: Option<String>,
}

/// Where in a user's file the fault is, for an annotation.
#[derive(Clone, Debug)]
pub struct Location {
    pub file: PathBuf,
    pub line: usize,
}

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self(Box::new(ErrorReport {
            exit: Exit::Failed,
            message: message.into(),
            details: Vec::new(),
            help: None,
            location: None,
            is_denial: false,
            parts: Vec::new(),
        }))
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(message).with_exit(Exit::Usage)
    }

    pub fn refused(message: impl Into<String>) -> Self {
        Self::new(message).with_exit(Exit::Refused)
    }

    pub fn unsettled(message: impl Into<String>) -> Self {
        Self::new(message).with_exit(Exit::Unsettled)
    }

    /// Succeeds if there are no errors. Several keep their exit code only if they agree on it.
    pub fn gather(mut errors: Vec<Self>, summary: impl FnOnce(usize) -> String) -> Result<()> {
        if errors.len() <= 1 {
            return errors.pop().map_or(Ok(()), Err);
        }
        let mut all = Self::new(summary(errors.len()));
        if errors.iter().all(|error| error.exit() == errors[0].exit()) {
            all.0.exit = errors[0].exit();
        }
        all.0.parts = errors;
        Err(all)
    }

    pub fn with_exit(mut self, exit: Exit) -> Self {
        self.0.exit = exit;
        self
    }

    /// Adds a cause, or a statement of what has already changed.
    pub fn detail(mut self, detail: impl Into<String>) -> Self {
        let (text, stand_in) = (detail.into(), None);
        self.0.details.push(ErrorDetail { text, stand_in });
        self
    }

    /// Adds what another program printed. Only the log shows it; a comment shows `stand_in`, which
    /// may be empty, and points to the log.
    pub fn tool_output(mut self, text: impl Into<String>, stand_in: impl Into<String>) -> Self {
        let (text, stand_in) = (text.into(), stand_in.into());
        let stand_in = (stand_in != text).then_some(stand_in);
        self.0.details.push(ErrorDetail { text, stand_in });
        self
    }

    /// Adds another error as a detail, after some words that lead to it. Unlike formatting that
    /// error into a string, this keeps its tool output out of comments.
    pub fn caused_by(self, lead: &str, cause: &Self) -> Self {
        self.tool_output(
            format!("{lead} {cause}"),
            format!("{lead} {}", cause.posted()),
        )
    }

    pub fn denial(mut self, is_denial: bool) -> Self {
        self.0.is_denial = is_denial;
        self
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    pub fn at(mut self, file: impl Into<PathBuf>, line: usize) -> Self {
        let file = file.into();
        self.0.location = Some(Location { file, line });
        self
    }

    /// Puts a new headline on top; the old one becomes the first detail.
    pub fn within(mut self, message: impl Into<String>) -> Self {
        let text = std::mem::replace(&mut self.0.message, message.into());
        let stand_in = None;
        self.0.details.insert(0, ErrorDetail { text, stand_in });
        self
    }

    pub fn exit(&self) -> Exit {
        self.0.exit
    }

    pub fn report(&self) -> &ErrorReport {
        &self.0
    }

    /// The text for a comment, an issue or a summary: without what other programs printed.
    pub fn posted(&self) -> String {
        self.text(true)
    }

    /// The headline and the first cause, for a line of progress.
    pub fn one_line(&self) -> String {
        let cause = self
            .0
            .details
            .first()
            .and_then(|detail| detail.text.lines().next());
        let cause = cause.map(|cause| format!(": {cause}")).unwrap_or_default();
        format!("{}{cause}", self.0.message)
    }

    /// Whether the log shows more than [`Self::posted`] does.
    pub fn has_more_in_log(&self) -> bool {
        let mut details = self.0.details.iter();
        details.any(|detail| detail.stand_in.is_some())
    }

    fn text(&self, is_posted: bool) -> String {
        let mut text = self.0.message.clone();
        for detail in &self.0.details {
            let stand_in = if is_posted {
                detail.stand_in.as_ref()
            } else {
                None
            };
            let lines = stand_in.unwrap_or(&detail.text).lines();
            text.extend(lines.flat_map(|line| ["\n  ", line]));
        }
        text.extend(self.0.help.iter().flat_map(|help| ["\nhelp: ", help]));
        text
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text(false))
    }
}

/// Meant for `fs_err`, whose errors already name the operation and the path.
impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::new(causes(&error))
    }
}

pub trait Context<T> {
    /// Turns a library's error into ours, under a headline that says what could not be done.
    fn context<M: Into<String>>(self, message: impl FnOnce() -> M) -> Result<T>;
}

impl<T, E: std::error::Error> Context<T> for Result<T, E> {
    fn context<M: Into<String>>(self, message: impl FnOnce() -> M) -> Result<T> {
        self.map_err(|error| Error::new(message()).detail(causes(&error)))
    }
}

/// An error and its sources on one line, without the repeats that wrappers add.
pub fn causes(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    for source in std::iter::successors(error.source(), |error| error.source()) {
        let cause = source.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tools_output_is_never_posted_even_inside_another_error() {
        let inner = Error::new("plan failed").tool_output("Error: bad hunter2", "Error: bad");
        let outer = Error::new("refused").caused_by("Besides,", &inner);
        let outer = outer.within("not applied").help("retry");
        assert!(outer.to_string().contains("hunter2") && outer.has_more_in_log());
        assert_eq!(
            outer.posted(),
            "not applied\n  refused\n  Besides, plan failed\n    Error: bad\nhelp: retry"
        );
    }
}
