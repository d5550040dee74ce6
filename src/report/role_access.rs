//! Naming the stacks that a job leaves alone because their roles do not trust it.

use crate::deploy::role_access::{LeftOut, Reason};
use crate::error::Result;
use crate::github::summary;
use crate::ui;

pub fn left_out(stacks: &[LeftOut]) -> Result<()> {
    for LeftOut { stack, reason } in stacks {
        let why = match reason {
            Reason::Untrusted(error) => {
                let _group = ui::group(format!("{stack}: why it is out of reach"));
                ui::note(error);
                "its role does not trust this job".to_owned()
            }
            Reason::After(earlier) => format!("it comes after `{earlier}`, which was left out"),
        };
        let sentence = format!("`{stack}` was left out: {why}.");
        ui::warn(&sentence);
        summary::append(&sentence)?;
    }
    Ok(())
}
