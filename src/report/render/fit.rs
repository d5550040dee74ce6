//! Cutting text to a size without breaking what is around it.

pub use crate::text::shortened as text;

const CUT: &str = "\n_Cut short to fit._";

/// As many whole lines as fit, with any open code block and fold closed. Inline code never spans
/// lines, so what was text stays text.
pub fn markdown(markdown: &str, bytes: usize) -> String {
    if markdown.len() <= bytes {
        return markdown.to_owned();
    }
    let mut kept = String::new();
    let mut open = Open::default();
    for line in markdown.lines() {
        let next = open.after(line);
        if kept.len() + line.len() + 1 + next.closing().len() + CUT.len() > bytes {
            break;
        }
        kept.extend([line, "\n"]);
        open = next;
    }
    kept + &open.closing() + CUT
}

#[derive(Clone, Copy, Default)]
struct Open<'a> {
    /// The opening line up to the end of its backticks, which is also the line that closes it.
    fence: Option<&'a str>,
    folds: usize,
}

impl<'a> Open<'a> {
    fn after(mut self, line: &'a str) -> Self {
        let info = line.trim_start_matches(['>', ' ']).trim_start_matches('`');
        let fence = &line[..line.len() - info.len()];
        match self.fence {
            Some(open) if open == line => self.fence = None,
            Some(_) => {}
            None if fence.ends_with("```") && !info.contains('`') => self.fence = Some(fence),
            None if line.starts_with("<details") => self.folds += 1,
            None if line.starts_with("</details>") => self.folds = self.folds.saturating_sub(1),
            None => {}
        }
        self
    }

    fn closing(self) -> String {
        let fence = self.fence.map(|fence| format!("{fence}\n"));
        fence.unwrap_or_default() + &"\n</details>\n".repeat(self.folds)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_closes_the_fence_that_is_open() {
        let quoted = format!("> ````text\n> ```\n{}> ````\n", "> line\n".repeat(20));
        assert_eq!(
            markdown(&quoted, 55),
            "> ````text\n> ```\n> line\n> ````\n\n_Cut short to fit._"
        );
        assert_eq!(text("ééé", 2), "éé… (1 more character)");
    }
}
