//! The folded diffs. A plan that does not fit loses detail in stages: long diffs are cut, then
//! diffs give way to their headlines, then headlines to counts. Destroys and replacements take their
//! room first.

use super::item::PlanItem;
use super::{Medium, wording};
use crate::markdown::fenced;
use crate::text::count;

/// The most lines of one diff, at each try.
const LENGTHS: [usize; 3] = [usize::MAX, 100, 30];
/// Room for the fold, the count of what was left out and the note that says so.
const FRAME: usize = 700;
pub const LEFT_OUT: &str = "_Some detail is left out to fit.";
pub const SUMMARY: &str = "<summary>Terraform changes</summary>";

pub fn folded(items: &[PlanItem], medium: Medium, bytes: usize) -> String {
    if items.is_empty() {
        return String::new();
    }
    let long_form = "The run's summary has the long form.";
    let (width, advice) = match medium {
        Medium::Comment { .. } => (Some(1_000), long_form),
        Medium::Issue { .. } => (None, long_form),
        Medium::Summary { .. } => (Some(20_000), "The run log has the whole plan."),
        Medium::Log => (Some(usize::MAX), ""),
    };
    let mut room = Room(bytes.saturating_sub(FRAME));
    let (dangers, others) = items.split_at(items.partition_point(PlanItem::is_danger));
    let mut whole = room;
    let (text, is_whole) = match shrink(items, width, &mut whole) {
        all @ (_, true) => all,
        // Up to three quarters, so that the rest can at least be named.
        _ => {
            let kept = if others.is_empty() { 0 } else { room.0 / 4 };
            room.0 -= kept;
            let (first, _) = shrink(dangers, width, &mut room);
            room.0 += kept;
            (first + &shrink(others, width, &mut room).0, false)
        }
    };
    let diff = fenced("diff", &text);
    let fold = format!("<details>{SUMMARY}\n\n{diff}\n</details>");
    if width.is_none() {
        format!("{fold}\n\n_Values are left out, since any may be a secret. {advice}_")
    } else if is_whole {
        fold
    } else {
        format!("{fold}\n\n{LEFT_OUT} {advice}_")
    }
}

/// Whether a rendered plan lacks any part of a diff. Text that only looks cut counts too.
pub fn is_cut_short(markdown: &str) -> bool {
    [LEFT_OUT, " more character"]
        .iter()
        .any(|sign| markdown.contains(sign))
}

/// `width` is the most characters shown of one string. Without one, no value is shown.
fn shrink(items: &[PlanItem], width: Option<usize>, room: &mut Room) -> (String, bool) {
    let headlines = items.iter().map(wording::headline);
    let headlines: Vec<String> = headlines.take_while(|line| room.take(line)).collect();
    if headlines.len() < items.len() {
        let rest = wording::remainder(items[headlines.len()..].iter());
        return (
            format!("{}\n# … and {rest}\n\n", headlines.join("\n")),
            false,
        );
    }

    let mut diffs: Vec<Vec<String>> = Vec::new();
    let mut shown: Vec<String> = Vec::new();
    let mut is_whole = true;
    let for_diffs = *room;
    for length in LENGTHS {
        *room = for_diffs;
        shown.clear();
        for (index, item) in items.iter().enumerate() {
            if index == diffs.len() {
                diffs.push(width.map_or_else(|| item.changed_paths(), |width| item.diff(width)));
            }
            let text = cut(&diffs[index], length);
            if !room.take(&text) {
                break;
            }
            shown.push(text);
        }
        if shown.len() == items.len() {
            break;
        }
        is_whole = false;
    }
    let blocks = headlines.iter().enumerate().map(|(index, headline)| {
        match shown.get(index).map(String::as_str) {
            Some("") => format!("{headline}\n\n"),
            Some(diff) => format!("{headline}\n{diff}\n\n"),
            None => format!("{headline}\n"),
        }
    });
    (blocks.collect(), is_whole)
}

fn cut(lines: &[String], length: usize) -> String {
    match lines.split_at_checked(length) {
        Some((kept, rest @ [_, _, ..])) => {
            let rest = count(rest.len(), "more line");
            format!("{}\n      # … {rest}", kept.join("\n"))
        }
        _ => lines.join("\n"),
    }
}

#[derive(Clone, Copy)]
struct Room(usize);

impl Room {
    /// Counts the text as it will be once escaped, and the longer fence that it may need.
    fn take(&mut self, text: &str) -> bool {
        let cost = fenced("", text).len() + (text.len() - text.trim_end().len());
        let left = self.0.checked_sub(cost);
        self.0 = left.unwrap_or(self.0);
        left.is_some()
    }
}
