//! Drawing the stacks that share a comment. The top must settle it for a reviewer, so it takes its
//! room first, and the folds share what is left.

use super::section::{CommentSection, SectionStatus};
use super::stored::{self, FILES, OUTCOME, PLAN};
use crate::markdown::cell;
use crate::name::Name;
use crate::report::code_diff::CodeRow;
use crate::report::render::comment::LIMIT;
use crate::report::render::{GAP, RUN_LINK, alert, details, fit, footer, join, label, short};
use crate::text::count;

/// At each try, the most destroys and warnings that a stack has at the top, and rows of code.
const STAGES: [(usize, usize); 7] = [(20, 1000), (10, 20), (3, 3), (1, 1), (3, 0), (1, 0), (0, 0)];
const TOP_ROOM: usize = LIMIT * 3 / 4;
/// A fold with less room than this would show nothing of use.
const SMALLEST_FOLD: usize = 400;
/// A list of stacks names this many, and counts the rest.
const MOST_NAMED: usize = 6;
const LEFT_OUT: &str = "_Some detail is left out to fit. Each run's summary has the long form._";

pub fn comment(marker: &str, sections: &[CommentSection]) -> String {
    let tries = STAGES.iter().map(|most| {
        let sections: Vec<_> = sections
            .iter()
            .map(|section| shortened(section, *most))
            .collect();
        let head = stored::head(marker, &sections);
        (format!("{head}\n{}", top(&sections)), sections, *most)
    });
    let mut tries = tries.skip_while(|(top, _, most)| top.len() > TOP_ROOM && *most != (0, 0));
    let (top, mut sections, _) = tries.next().expect("the last stage is always taken");
    for section in &mut sections {
        let note = section.outcome.iter_mut().map(|note| &mut note.text);
        for text in section.forms.iter_mut().chain(note) {
            *text = for_a_fold(text);
        }
    }

    let latest = latest(&sections);
    let commit = latest.and_then(|section| section.commit.as_deref());
    let end = footer(
        None,
        commit,
        latest.and_then(|section| section.run_url.as_deref()),
    );
    let room = LIMIT.saturating_sub(top.len() + end.len() + LEFT_OUT.len() + 4 * GAP.len());
    let (folds, is_whole) = share(&folds(&sections), room);
    let note = if is_whole { "" } else { LEFT_OUT };
    join([top, folds, note.to_owned(), end])
}

/// GitHub draws no coloured box inside a fold, so those become quotes with a title. The diffs are
/// open, so that one click on the stack shows them.
fn for_a_fold(markdown: &str) -> String {
    let lines = markdown.lines().map(|line| match line {
        "> [!CAUTION]" => "> **Caution**\n>".to_owned(),
        "> [!WARNING]" => "> **Warning**\n>".to_owned(),
        _ if line.strip_prefix("<details>") == Some(details::SUMMARY) => {
            format!("<details open>{}", details::SUMMARY)
        }
        _ => line.replace("<!--", "<! --"),
    });
    lines.collect::<Vec<_>>().join("\n").trim().to_owned()
}

fn shortened(section: &CommentSection, (most, rows): (usize, usize)) -> CommentSection {
    let mut short = section.clone();
    short.has_more |= short.dangers.len().max(short.warnings.len()) > most;
    short.has_more |= short.code.len() > rows;
    short.dangers.truncate(most);
    short.warnings.truncate(most);
    short.code.truncate(rows);
    short
}

/// A section from the newest run. Run ids grow, and so do the links that end in them.
fn latest(sections: &[CommentSection]) -> Option<&CommentSection> {
    let link = |section: &&CommentSection| section.run_url.clone().map(|url| (url.len(), url));
    sections
        .iter()
        .filter(|section| section.commit.is_some())
        .max_by_key(link)
}

/// The stacks that have a row, each with its number: destroys first, then in the config's order.
fn listed(sections: &[CommentSection]) -> Vec<(usize, &CommentSection)> {
    let all = sections.iter().enumerate();
    let mut listed: Vec<_> = all.filter(|(_, section)| !section.is_unchanged()).collect();
    listed.sort_by_key(|(_, section)| section.status.min(SectionStatus::Changes));
    listed
}

fn top(sections: &[CommentSection]) -> String {
    let dangers = by_text(sections, |section| &section.dangers);
    let dangers = dangers.map(|(stacks, text)| format!("- {stacks}: {text}\n"));
    let warnings = by_text(sections, |section| &section.warnings);
    let warnings = warnings.map(|(stacks, text)| format!("{stacks}: {text}"));
    let partial = sections.iter().filter(|section| section.has_more);
    let partial: Vec<_> = partial.map(|section| &section.label).collect();
    let more = match partial[..] {
        [] => String::new(),
        _ => format!(
            "Not every destroy, warning or function is listed here for {}.",
            names(&partial)
        ),
    };
    join([
        format!("### {}", headline(sections)),
        alert("CAUTION", &dangers.collect::<String>()),
        alert("WARNING", &join(warnings.chain([more]))),
        table(sections),
        unchanged(sections),
        code_table(sections),
    ])
}

fn headline(sections: &[CommentSection]) -> String {
    let with = |all: &[SectionStatus]| {
        let found = sections
            .iter()
            .filter(|section| all.contains(&section.status));
        found.count()
    };
    let stacks = count(sections.len(), "stack");
    let mut text = match with(&[
        SectionStatus::Destroys,
        SectionStatus::Changes,
        SectionStatus::Removed,
    ]) {
        0 => format!("No changes in {stacks}"),
        changed if changed == sections.len() => format!("Changes in {stacks}"),
        changed => format!("Changes in {changed} of {stacks}"),
    };
    match with(&[SectionStatus::Failed]) {
        0 if with(&[SectionStatus::Unplanned]) == sections.len() => text = "Deploy".into(),
        0 => {}
        failed if text.starts_with("No") => {
            text = format!("{failed} of {stacks} could not be planned");
        }
        failed => text += &format!("; {failed} could not be planned"),
    }
    text
}

/// Each text once, with the names of the stacks that have it.
fn by_text<'a>(
    sections: &'a [CommentSection],
    texts: impl Fn(&'a CommentSection) -> &'a Vec<String>,
) -> impl Iterator<Item = (String, &'a String)> {
    let mut found: Vec<(Vec<&Name>, &String)> = Vec::new();
    for section in sections {
        for text in texts(section) {
            match found.iter_mut().find(|(_, known)| *known == text) {
                Some((stacks, _)) => stacks.push(&section.label),
                None => found.push((vec![&section.label], text)),
            }
        }
    }
    let found = found.into_iter();
    found.map(|(stacks, text)| (format!("**{}**", names(&stacks)), text))
}

fn names(stacks: &[&Name]) -> String {
    some_of(stacks.iter().map(|stack| label(stack)).collect())
}

fn some_of(mut items: Vec<String>) -> String {
    items.dedup();
    let more = items.split_off(items.len().min(MOST_NAMED)).len();
    let more = (more > 0).then(|| format!(" and {more} more"));
    items.join(", ") + &more.unwrap_or_default()
}

fn table(sections: &[CommentSection]) -> String {
    let commit = latest(sections).and_then(|section| section.commit.as_ref());
    let row = |(_, section): (usize, &CommentSection)| {
        let mut plan = match section.status {
            SectionStatus::Destroys | SectionStatus::Failed | SectionStatus::Removed => {
                format!("**{}**", section.tally)
            }
            SectionStatus::Changes | SectionStatus::Unchanged => section.tally.clone(),
            SectionStatus::Skipped | SectionStatus::Unplanned => "not planned".into(),
        };
        if let Some(older) = section.commit.as_ref().filter(|own| Some(*own) != commit) {
            plan += &format!(", at commit {}", short(older));
        }
        format!(
            "| {} | {plan} | {} |\n",
            label(&section.label),
            outcome(section)
        )
    };
    let rows: String = listed(sections).into_iter().map(row).collect();
    if rows.is_empty() {
        rows
    } else {
        format!("| Stack | Plan | Outcome |\n|---|---|---|\n{rows}")
    }
}

fn outcome(section: &CommentSection) -> String {
    match (&section.outcome, &section.environment) {
        (Some(note), _) if note.is_good => note.title.clone(),
        (Some(note), _) => format!("**{}**", note.title),
        (None, _) if section.status == SectionStatus::Removed => "Nothing to apply".into(),
        (None, _) if section.plan_id.is_none() => "Cannot be applied".into(),
        (None, Some(environment)) => format!("Needs approval in {}", cell(environment)),
        (None, None) => "Not applied yet".into(),
    }
}

fn unchanged(sections: &[CommentSection]) -> String {
    let with = |status: SectionStatus, words: &str| {
        let stacks = sections.iter();
        let stacks = stacks.filter(|section| section.is_unchanged() && section.status == status);
        let stacks: Vec<_> = stacks.map(|section| label(&section.label)).collect();
        (!stacks.is_empty()).then(|| format!("{words} {}.", stacks.join(", ")))
    };
    let parts = [
        with(SectionStatus::Unchanged, "**No changes:**"),
        with(
            SectionStatus::Skipped,
            "**Skipped**, with unchanged inputs:",
        ),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// One change of code, with all the functions and stacks that get it.
struct SharedCode<'a> {
    row: &'a CodeRow,
    functions: Vec<String>,
    stacks: Vec<&'a Name>,
}

/// In the order in which [`stored::head`] numbers them.
fn shared_code(sections: &[CommentSection]) -> Vec<SharedCode<'_>> {
    let mut all: Vec<SharedCode> = Vec::new();
    for section in sections {
        for row in &section.code {
            let at = all.iter().position(|known| known.row.cells == row.cells);
            let at = at.unwrap_or_else(|| {
                let (functions, stacks) = (Vec::new(), Vec::new());
                all.push(SharedCode {
                    row,
                    functions,
                    stacks,
                });
                all.len() - 1
            });
            if !all[at].functions.contains(&row.name) {
                all[at].functions.push(row.name.clone());
            }
            all[at].stacks.push(&section.label);
        }
    }
    all
}

fn code_table(sections: &[CommentSection]) -> String {
    let rows = shared_code(sections).into_iter().map(|code| {
        let (functions, stacks) = (some_of(code.functions), names(&code.stacks));
        format!("| {functions} | {stacks} | {} |\n", code.row.cells)
    });
    match rows.collect::<String>() {
        rows if rows.is_empty() => rows,
        rows => {
            format!("| Function | Stacks | Package | Size | Code |\n|---|---|---|---|---|\n{rows}")
        }
    }
}

/// A part of the comment that can be drawn in more or less room.
enum Fold<'a> {
    Files(usize, &'a CodeRow),
    Stack(usize, &'a CommentSection),
}

fn folds(sections: &[CommentSection]) -> Vec<Fold<'_>> {
    let code = shared_code(sections).into_iter().enumerate();
    let files = code.filter(|(_, code)| !code.row.files.is_empty());
    let files = files.map(|(number, code)| Fold::Files(number, code.row));
    let stacks = listed(sections).into_iter();
    let stacks = stacks.map(|(number, section)| Fold::Stack(number, section));
    files.chain(stacks).collect()
}

impl Fold<'_> {
    /// The fold with at most this many bytes of its own text.
    fn draw(&self, bytes: usize) -> String {
        match *self {
            Self::Files(number, row) => {
                stored::tagged(FILES, number, &fit::markdown(&row.files, bytes))
            }
            Self::Stack(number, section) => stack_fold(number, section, bytes),
        }
    }

    /// Where not all folds have room, the lowest are drawn.
    fn rank(&self) -> SectionStatus {
        match self {
            Self::Stack(_, one) if one.outcome.as_ref().is_some_and(|note| !note.is_good) => {
                SectionStatus::Destroys
            }
            Self::Stack(_, one) => one.status,
            Self::Files(..) => SectionStatus::Skipped,
        }
    }
}

fn stack_fold(number: usize, section: &CommentSection, bytes: usize) -> String {
    let link = |url: &Option<String>| url.as_ref().map(|url| format!(" · {RUN_LINK}{url})"));
    let (mut blocks, mut bytes) = (Vec::new(), bytes);
    if let Some(note) = &section.outcome {
        let text = fit::markdown(&note.text, bytes * 2 / 3);
        bytes = bytes.saturating_sub(text.len());
        let link = link(&note.run_url).unwrap_or_default();
        blocks.push(format!("**{}**{link}", note.title));
        blocks.push(stored::tagged(OUTCOME, number, &text));
    }
    blocks.push(stored::tagged(PLAN, number, &section.text_within(bytes)));
    if let Some(id) = section.displayed_id() {
        let link = link(&section.run_url).unwrap_or_default();
        blocks.push(format!("<sub>plan `{}`{link}</sub>", short(&id)));
    }
    let has_failed = section.status == SectionStatus::Failed;
    let is_bad = section.outcome.as_ref().map_or(has_failed, |n| !n.is_good);
    let open = if is_bad { " open" } else { "" };
    let mut title = format!("<b>{}</b>", section.label);
    title.extend((!section.tally.is_empty()).then(|| format!(": {}", section.tally)));
    let body = join(blocks);
    format!("<details{open}><summary>{title}</summary>\n\n{body}\n\n</details>")
}

/// Draws the folds with one limit on each, as high as the room allows, so that a long plan cannot
/// crowd out the short ones. The flag says whether all is shown.
fn share(folds: &[Fold], room: usize) -> (String, bool) {
    let cost = |fold: &Fold, bytes| fold.draw(bytes).len() + GAP.len();
    let mut by_rank: Vec<_> = (0..folds.len()).collect();
    by_rank.sort_by_key(|at| folds[*at].rank());
    let mut used = 0;
    let fitting = by_rank.into_iter().take_while(|at| {
        used += cost(&folds[*at], SMALLEST_FOLD);
        used <= room
    });
    let mut kept: Vec<_> = fitting.collect();
    kept.sort_unstable();

    let fits = |bytes| {
        kept.iter()
            .map(|at| cost(&folds[*at], bytes))
            .sum::<usize>()
            <= room
    };
    let (mut low, mut high) = (SMALLEST_FOLD, 2 * LIMIT);
    while low < high {
        let middle = (low + high).div_ceil(2);
        if fits(middle) {
            low = middle;
        } else {
            high = middle - 1;
        }
    }
    let drawn = join(kept.iter().map(|at| folds[*at].draw(low)));
    (drawn, kept.len() == folds.len() && low == 2 * LIMIT)
}
