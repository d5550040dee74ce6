//! Terraform's state lock, as its error messages describe it.

use jiff::Timestamp;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StateLock {
    pub id: String,
    pub operation: String,
    /// `user@host`.
    pub who: String,
    /// By the holder's clock.
    pub created: Option<Timestamp>,
}

impl StateLock {
    /// Reads the `Lock Info:` block of an error.
    pub fn parse(text: &str) -> Option<Self> {
        let block = text.split_once("Lock Info:")?.1;
        let field = |name: &str| {
            let mut values = block.lines().map(|line| line.trim().strip_prefix(name));
            values.find_map(|value| value).unwrap_or_default().trim()
        };
        let created = field("Created:").split(' ').take(3).collect::<Vec<_>>();
        let lock = Self {
            id: field("ID:").to_owned(),
            operation: field("Operation:").to_owned(),
            who: field("Who:").to_owned(),
            created: Timestamp::strptime("%Y-%m-%d %H:%M:%S%.f %z", created.join(" ")).ok(),
        };
        (!lock.id.is_empty()).then_some(lock)
    }

    pub fn describe(&self) -> String {
        let operation = self.operation.trim_start_matches("OperationType");
        let since = self.created.map_or(String::new(), |at| {
            format!(" since {}", at.strftime("%F %T UTC"))
        });
        let Self { who, id, .. } = self;
        format!(
            "{who} has held lock {id}{since}, for `{}`",
            operation.to_lowercase()
        )
    }
}

/// Why a lock could not be taken. Terraform gives every cause the same headline.
#[derive(Debug, PartialEq, Eq)]
pub enum LockFailure {
    Held(Option<StateLock>),
    Denied,
    Unreachable,
}

impl LockFailure {
    pub fn of(text: &str) -> Option<Self> {
        // Plain output is wrapped, so a phrase may span lines.
        let flat = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| flat.contains(phrase));
        if !says(&["Error acquiring the state lock", "failed to lock s3 state"]) {
            return None;
        }
        let lost_race = says(&["PreconditionFailed", "ConditionalCheckFailed"]);
        // After a denied write Terraform still prints any lock that it can read.
        Some(
            if !lost_race && says(&["StatusCode: 403", "AccessDenied"]) {
                Self::Denied
            } else if lost_race || says(&["Lock Info:"]) {
                Self::Held(StateLock::parse(text))
            } else {
                Self::Unreachable
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const INFO: &str = "\nLock Info:\n  ID:        3f-a1\n  Path:      b/k\n  \
        Operation: OperationTypeApply\n  Who:       runner@vm\n  Version:   1.15.5\n  \
        Created:   2025-10-25 21:03:39.126542529 +0000 UTC\n  Info:      \n";

    fn failure(cause: &str) -> Option<LockFailure> {
        LockFailure::of(&format!("Error acquiring the state lock\n{cause}"))
    }

    #[test]
    fn contention_names_the_holder() {
        let lock = StateLock {
            id: "3f-a1".into(),
            operation: "OperationTypeApply".into(),
            who: "runner@vm".into(),
            created: "2025-10-25T21:03:39.126542529Z".parse().ok(),
        };
        let held = failure(&format!("StatusCode: 412, PreconditionFailed{INFO}"));
        assert_eq!(held, Some(LockFailure::Held(Some(lock))));
    }

    #[test]
    fn a_403_or_a_dead_network_is_not_contention() {
        let denied = "PutObject, https response error StatusCode:\n403, api error Forbidden";
        assert_eq!(failure(denied), Some(LockFailure::Denied));
        assert_eq!(
            failure(&format!("{denied}{INFO}")),
            Some(LockFailure::Denied)
        );
        assert_eq!(
            failure("connection refused"),
            Some(LockFailure::Unreachable)
        );
        assert_eq!(LockFailure::of("StatusCode: 403"), None);
    }
}
