//! Sends a version its smoke event.
//!
//! The response and the function's log may hold a secret in a form that no mask knows. So they go only
//! to the run log, masked, and only after a failure.

use std::time::Duration;

use serde_json::Value;

use crate::aws::lambda::{Lambda, short_name};
use crate::aws::versions::{FunctionVersion, Reply};
use crate::error::{Error, Result};
use crate::mask::ANYWHERE;
use crate::terraform::secrets::Secrets;
use crate::{text, ui};

/// A call that Lambda does not run, as with a throttle, is made this often.
const MOST_CALLS: usize = 20;
/// Lambda gives this much of the log's end.
const LOG_BYTES: usize = 4096;
const LONGEST_RESPONSE: usize = 4096;

pub struct Smoke<'a> {
    pub lambda: &'a Lambda,
    pub function: &'a str,
    pub number: &'a str,
    pub version: &'a FunctionVersion,
    pub secrets: &'a Secrets,
    pub pause: Duration,
}

impl Smoke<'_> {
    /// Fails unless the version answers the event.
    pub async fn send(&self, event: &[u8]) -> Result<()> {
        for call in 1.. {
            match self
                .lambda
                .invoke(self.function, self.number, event, self.version.timeout)
                .await?
            {
                Reply::Later(error) if call == MOST_CALLS => return Err(error),
                Reply::Later(error) => {
                    ui::note(format!("Trying again: {}", error.one_line()));
                    tokio::time::sleep(self.pause).await;
                }
                Reply::Ran {
                    has_failed,
                    response,
                    log,
                } => {
                    let Some(fault) = fault(has_failed, &response) else {
                        break;
                    };
                    self.show(&response, &log);
                    let message = format!("its smoke event ended in {fault}");
                    return Err(
                        Error::new(message).detail("The run log has its response and its log.")
                    );
                }
            }
        }
        Ok(())
    }

    fn show(&self, response: &[u8], log: &[u8]) {
        let mut secrets = self.secrets.clone();
        let variables = self.version.variable_values.iter();
        variables
            .filter(|value| value.len() >= ANYWHERE)
            .for_each(|value| secrets.add(value));
        let mut log = log;
        // The cut may have left the end of a secret, which no mask would find.
        if log.len() >= LOG_BYTES {
            let second_line = log.iter().position(|byte| *byte == b'\n');
            log = second_line.map_or(&[], |end| &log[end + 1..]);
        }
        let [response, log] =
            [response, log].map(|bytes| secrets.scrub(&String::from_utf8_lossy(bytes)));
        let (name, response) = (
            short_name(self.function),
            text::shortened(&response, LONGEST_RESPONSE),
        );
        ui::note(format!(
            "The response of `{name}`:\n{response}\nThe end of its log:\n{log}"
        ));
    }
}

/// What is wrong with an answer. Lambda counts neither an HTTP 500 nor a failed batch as an error.
fn fault(has_failed: bool, response: &[u8]) -> Option<String> {
    let response: Value = serde_json::from_slice(response).unwrap_or_default();
    if has_failed {
        return Some("an error".into());
    }
    if let Some(status @ 500..600) = response["statusCode"].as_u64() {
        return Some(format!("the HTTP status {status}"));
    }
    let failed_items = response["batchItemFailures"].as_array()?.len();
    (failed_items > 0).then(|| text::count(failed_items, "failed item"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_answer_that_reports_a_failure_is_one() {
        let fault = |response: &str| super::fault(false, response.as_bytes());
        assert_eq!(
            fault(r#"{"statusCode": 503}"#).unwrap(),
            "the HTTP status 503"
        );
        assert_eq!(
            fault(r#"{"batchItemFailures": [{"itemIdentifier": "1"}]}"#).unwrap(),
            "1 failed item"
        );
        for fine in [
            "",
            "null",
            "[1]",
            r#""text""#,
            r#"{"statusCode": 404}"#,
            r#"{"batchItemFailures": []}"#,
        ] {
            assert_eq!(fault(fine), None);
        }
        assert!(super::fault(true, b"{}").is_some());
    }
}
