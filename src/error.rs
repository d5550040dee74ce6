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
}

/// Boxed, so that a `Result` stays small on the path that succeeds.
#[derive(Clone, Debug)]
pub struct Error(Box<Report>);

#[derive(Clone, Debug)]
pub struct Report {
    pub exit: Exit,
    pub message: String,
    pub details: Vec<String>,
    pub help: Option<String>,
    pub location: Option<Location>,
    /// Failures that this one sums up, such as one for each function.
    pub parts: Vec<Error>,
}

/// Where in a user's file the fault is, for an annotation.
#[derive(Clone, Debug)]
pub struct Location {
    pub file: PathBuf,
    pub line: usize,
}

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self(Box::new(Report {
            exit: Exit::Failed,
            message: message.into(),
            details: Vec::new(),
            help: None,
            location: None,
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
        self.0.details.push(detail.into());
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
        let cause = std::mem::replace(&mut self.0.message, message.into());
        self.0.details.insert(0, cause);
        self
    }

    pub fn exit(&self) -> Exit {
        self.0.exit
    }

    pub fn report(&self) -> &Report {
        &self.0
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)?;
        for line in self.0.details.iter().flat_map(|detail| detail.lines()) {
            write!(f, "\n  {line}")?;
        }
        match &self.0.help {
            Some(help) => write!(f, "\nhelp: {help}"),
            None => Ok(()),
        }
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
