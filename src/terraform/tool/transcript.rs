//! What a command said, kept until its secrets are known and then shown masked.

use std::sync::LazyLock;

use regex::Regex;

use super::diagnostic::Diagnostic;
use super::events::TerraformEvent;
use super::lock::LockFailure;
use super::process::CommandEnd;
use crate::error::Error;
use crate::terraform::evaluate::ARTIFACTS_VARIABLE;
use crate::terraform::secrets::Secrets;
use crate::ui;

const EXPIRED: &str = "The AWS credentials expired while it ran. Set `plan_role` and `apply_role`, \
                       which are renewed for as long as the job runs, or ask for a longer session.";
const ERRORS_SHOWN: usize = 20;
/// Warnings that the comment gives in its own words.
const SAID_OTHERWISE: [&str; 2] = [
    "Check block assertion failed",
    "Resource targeting is in effect",
];

#[derive(Default)]
pub struct Transcript {
    pub diagnostics: Vec<Diagnostic>,
    /// Lines of stdout that are not events.
    other: Vec<String>,
    /// What provisioners printed, while it may hold secrets that only the state will know.
    held: Option<Vec<String>>,
}

impl Transcript {
    /// Keeps provisioners' output back until [`Self::print`], for an apply that makes secrets.
    pub fn holding_back() -> Self {
        Self {
            held: Some(Vec::new()),
            ..Self::default()
        }
    }

    /// Whether anything that was said could hold a secret that the apply made.
    pub fn has_free_text(&self, ended: &CommandEnd) -> bool {
        let held = self.held.iter().flatten().count();
        held + self.other.len() + self.diagnostics.len() + ended.stderr.len() > 0
    }

    /// Drops all that could hold a secret that the apply made, for when those cannot be learnt.
    pub fn withhold(&mut self, secrets: &Secrets) {
        let held = self.held.take().unwrap_or_default();
        if !held.is_empty()
            || self
                .diagnostics
                .iter()
                .any(|diagnostic| !diagnostic.detail.is_empty())
        {
            ui::note(
                "Provisioners' output and the details of errors are left out: this apply makes \
                 secrets, and the state that names them could not be read.",
            );
        }
        let cut = |diagnostic| without_values(diagnostic, secrets);
        self.diagnostics = self.diagnostics.iter().map(cut).collect();
    }

    /// Prints the line's progress, keeps the rest, and returns the event if it is one.
    pub fn take(&mut self, line: String, secrets: &Secrets) -> Option<TerraformEvent> {
        let Some(mut event) = TerraformEvent::parse(&line) else {
            // An event that was cut short may hold state or outputs.
            if !line.trim().is_empty() && !line.starts_with("{\"@") {
                self.other.push(line);
            }
            return None;
        };
        match (event.progress(), &mut self.held) {
            (Some(line), Some(held)) if event.is_provisioner_output() => held.push(line),
            (Some(line), _) => ui::note(mask(&line, secrets)),
            (None, _) => {}
        }
        self.diagnostics.extend(event.diagnostic.take());
        Some(event)
    }

    /// Prints all that was kept and that an error would not repeat.
    pub fn print(&self, ended: &CommandEnd, secrets: &Secrets) {
        let warnings = self.diagnostics.iter().filter(|found| !found.is_error());
        let held = self.held.as_deref().unwrap_or_default();
        let mut texts = vec![held.join("\n"), self.other.join("\n")];
        texts.extend(warnings.map(Diagnostic::to_string));
        if ended.succeeded() {
            texts.push(without_source(&ended.stderr));
        }
        for text in texts.iter().filter(|text| !text.trim().is_empty()) {
            ui::note(mask(text, secrets));
        }
    }

    pub fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.diagnostics.iter().filter(|found| found.is_error())
    }

    /// The warnings as a comment may show them, each once and on one line.
    pub fn warnings(&self, secrets: &Secrets) -> Vec<String> {
        let all = self.diagnostics.iter().filter(|found| !found.is_error());
        let mut warnings: Vec<String> = Vec::new();
        for warning in all.filter(|found| !SAID_OTHERWISE.contains(&found.summary.as_str())) {
            let text = mask(&without_values(warning, secrets).to_string(), secrets);
            let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
            warnings.push(lines.collect::<Vec<_>>().join(" · "));
        }
        // Terraform's own order changes from run to run.
        warnings.sort();
        warnings.dedup();
        warnings
    }

    /// Makes the error for a failed command: masked, and with the reasons in full only for the log.
    pub fn failure(&self, headline: String, ended: &CommandEnd, secrets: &Secrets) -> Error {
        let mut errors: Vec<_> = self.errors().cloned().collect();
        let mut reasons = listed(&errors);
        if errors.is_empty() {
            reasons = without_source(&ended.stderr);
            errors = Diagnostic::errors_in(&ended.stderr);
        }
        let posted = errors
            .iter()
            .map(|diagnostic| without_values(diagnostic, secrets));
        let posted = mask(&listed(&posted.collect::<Vec<_>>()), secrets);
        let reasons = mask(reasons.trim(), secrets);
        let error = Error::new(headline);
        let error = match (ended.interrupted, ended.code) {
            (true, _) => error.detail("It was interrupted."),
            (false, None) => error.detail("A signal killed it; it may have run out of memory."),
            (false, Some(code)) if reasons.is_empty() => {
                error.detail(format!("It exited with code {code} and gave no reason."))
            }
            (false, Some(_)) => error,
        };
        let mut missing: Vec<_> = errors
            .iter()
            .filter_map(Diagnostic::missing_artifact)
            .collect();
        missing.sort();
        missing.dedup();
        let mut error = explain(error, reasons, posted);
        for name in missing.iter().take(ERRORS_SHOWN) {
            let name = mask(name.as_str(), secrets);
            error = error
                .detail(format!("Terraform looks up `{name}` in `{ARTIFACTS_VARIABLE}`, which has no such function or layer."))
                .help(format!("add `[functions.{name}]` or `[layers.{name}]` to the config, or correct the name in Terraform"));
        }
        error
    }
}

fn without_values(diagnostic: &Diagnostic, secrets: &Secrets) -> Diagnostic {
    diagnostic.without_values(&secrets.scrub(&diagnostic.summary))
}

fn listed(errors: &[Diagnostic]) -> String {
    let shown = errors.iter().take(ERRORS_SHOWN).map(Diagnostic::to_string);
    let rest = errors.len().checked_sub(ERRORS_SHOWN).filter(|n| *n > 0);
    let all = shown.chain(rest.map(|rest| format!("... and {rest} more.")));
    all.collect::<Vec<_>>().join("\n\n")
}

/// Adds the reasons, with advice for those that Terraform words badly.
fn explain(error: Error, reasons: String, posted: String) -> Error {
    if reasons.contains("ExpiredToken") {
        return error
            .tool_output(reasons, posted)
            .detail(EXPIRED)
            .help("run this again with new credentials");
    }
    match LockFailure::of(&reasons) {
        Some(LockFailure::Held(lock)) => {
            let error = error.detail("Error acquiring the state lock: another run holds it.");
            let error = match lock {
                Some(lock) => error.detail(format!("{}.", lock.describe())),
                None => error.tool_output(reasons, ""),
            };
            error.help("wait and run this again; if that run is dead, run `lambdaseal recover`")
        }
        Some(LockFailure::Denied) => error
            .detail("Access to the state lock was denied. This is not a wait for another run.")
            .tool_output(reasons, posted)
            .help("let this role get, put and delete the `.tflock` object, or the DynamoDB item"),
        Some(LockFailure::Unreachable) => error
            .detail("The state lock could not be written, and nothing says that a run holds it.")
            .tool_output(reasons, posted)
            .help("check the network and the backend's settings, then run this again"),
        None => error.tool_output(reasons, posted),
    }
}

/// Drops the numbered source lines that plain diagnostics quote.
fn without_source(stderr: &str) -> String {
    static QUOTED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^ +\d+: .*\n?").expect("a valid pattern"));
    QUOTED.replace_all(stderr, "").into_owned()
}

/// Hides the secrets in a tool's text, and the login of any URL.
pub fn mask(text: &str, secrets: &Secrets) -> String {
    crate::mask::hide_logins(&secrets.scrub(text)).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_holds_no_secret_source_line_or_login() {
        let mut secrets = Secrets::default();
        secrets.add("hunter2-hunter2");
        let ended = CommandEnd {
            code: Some(1),
            interrupted: false,
            stderr: "Error: bad hunter2-hunter2\n  on a.tfvars line 3:\n   3: key = \"quoted\"\n\
                     from git::https://me:token@example.com/m.git, postgres://me:token@db/state"
                .into(),
        };
        let error = Transcript::default().failure("failed".into(), &ended, &secrets);
        let text = error.to_string();
        assert!(text.contains("on a.tfvars line 3") && text.contains("example.com/m.git"));
        for hidden in ["hunter2", "quoted", "token"] {
            assert!(!text.contains(hidden), "{text}");
        }
    }
}
