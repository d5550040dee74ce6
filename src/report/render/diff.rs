//! The difference between two values, attribute by attribute.

use std::collections::BTreeSet;

use super::align::{AlignmentStep, align, near_change};
use super::lines::{Lines, Sign};
use super::node::{Fields, Node, Text};
use super::place::{DiffPlace, PathStep, Within};
use crate::terraform::secrets::HIDDEN;

/// Shown even when unchanged, because they say which object this is.
const IDENTIFYING: [&str; 3] = ["id", "name", "function_name"];
/// A change longer than this gets a line for each side, so that neither scrolls out of view.
const ONE_LINE: usize = 72;

type Pair<'a> = (Option<&'a Node>, Option<&'a Node>);

pub fn fields(out: &mut Lines, old: &Fields, new: &Fields, place: &DiffPlace) {
    let is_block = place.within == Within::Block;
    let present = |node: &&Node| !(is_block && **node == Node::Null);
    let (mut attributes, mut blocks, mut skipped) = (Vec::new(), Vec::new(), 0);
    for key in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
        let pair = (old.get(key).filter(present), new.get(key).filter(present));
        let sides = || pair.0.into_iter().chain(pair.1);
        let is_whole = old.is_empty() || new.is_empty();
        if is_block && sides().all(Node::is_empty) && (is_whole || pair.0 == pair.1) {
            continue;
        }
        if is_block && sides().all(|n| n.blocks().is_some()) && !sides().all(Node::is_empty) {
            blocks.push((key, pair));
        } else if pair.0 != pair.1 || is_context(key, pair.0, place) {
            attributes.push((out.key(key), key, pair));
        } else {
            skipped += 1;
        }
    }
    let widths = attributes.iter().map(|(name, ..)| name.chars().count());
    let width = widths.filter(|width| *width <= 40).max().unwrap_or(0);
    let under =
        |key: &Text, within| place.below(within, |s| matches!(s, PathStep::Key(k) if k == key));
    for (name, key, pair) in attributes {
        let label = format!("{name:width$} = ");
        value(out, &label, "", pair, &under(key, place.inside()));
    }
    out.unchanged(&mut skipped, "attribute");
    for (key, pair) in blocks {
        let [old, new] = [pair.0, pair.1].map(|n| n.and_then(Node::blocks).unwrap_or_default());
        let (label, place) = (format!("{} ", out.key(key)), under(key, Within::Block));
        for step in align(old, new, likeness) {
            if matches!(step, AlignmentStep::Same(_)) && !place.show_all {
                skipped += 1;
                continue;
            }
            let (pair, mut block) = item(step, old, new, &place);
            // A list of blocks has no line of its own to carry the remark.
            let of_list = place.forcing.iter().filter(|path| path.is_empty());
            block.forcing.extend(of_list);
            value(out, &label, "", pair, &block);
        }
    }
    out.unchanged(&mut skipped, "block");
}

fn is_context(key: &Text, node: Option<&Node>, place: &DiffPlace) -> bool {
    let is_short = |node: &Node| match node {
        Node::Text(text) => !text.shown.contains('\n'),
        other => matches!(other, Node::Literal(_)),
    };
    let is_few =
        |node: &Node| matches!(node, Node::List(l) if l.len() <= 3 && l.iter().all(is_short));
    place.show_all
        || node.is_some_and(|node| match place.within {
            Within::Json => is_short(node) || is_few(node),
            _ => is_short(node) && IDENTIFYING.contains(&key.shown.as_str()),
        })
}

/// One value between `label` and `end`, over as many lines as it takes.
pub fn value(out: &mut Lines, label: &str, end: &str, pair: Pair, place: &DiffPlace) {
    match pair {
        (None, None) => {}
        (None, Some(new)) => whole(out, Sign::Added, label, end, new, place),
        (Some(old), None) => whole(out, Sign::Removed, label, end, old, place),
        (Some(old), Some(new)) if old == new => whole(out, Sign::Same, label, end, old, place),
        (Some(old), Some(new)) => changed(out, label, end, old, new, place),
    }
}

fn whole(out: &mut Lines, sign: Sign, label: &str, end: &str, node: &Node, place: &DiffPlace) {
    let remark = if sign == Sign::Same {
        ""
    } else {
        place.remark(true)
    };
    if let Some(text) = inline(out, node) {
        return out.push(sign, &format!("{label}{text}{end}{remark}"));
    }
    let mut inner = place.below(place.within, |_| false);
    inner.show_all = true;
    if let Node::Json(document, _) = node {
        let (label, end) = (format!("{label}jsonencode("), format!("){end}{remark}"));
        inner.within = Within::Json;
        return whole(out, sign, &label, &end, document, &inner);
    }
    let (open, close) = brackets(node);
    out.push(sign, &format!("{label}{open}{remark}"));
    out.indented(|out| match (node, sign) {
        (Node::Map(map), Sign::Added) => fields(out, &Fields::new(), map, &inner),
        (Node::Map(map), Sign::Removed) => fields(out, map, &Fields::new(), &inner),
        (Node::Map(map), _) => fields(out, map, map, &inner),
        (Node::List(items), _) => {
            for item in items {
                whole(out, sign, "", ",", item, &inner);
            }
        }
        (Node::Text(text), _) => out.text(sign, &text.shown),
        _ => {}
    });
    out.push(sign, &format!("{close}{end}"));
}

fn changed(out: &mut Lines, label: &str, end: &str, old: &Node, new: &Node, place: &DiffPlace) {
    let nest = |out: &mut Lines, like: &Node, remark: &str, inside: &dyn Fn(&mut Lines)| {
        let (open, close) = brackets(like);
        // Left uncoloured, so that the lines which do change stand out.
        let sign = if remark.is_empty() {
            Sign::Same
        } else {
            Sign::Changed
        };
        out.push(sign, &format!("{label}{open}{remark}"));
        out.indented(inside);
        out.push(Sign::Same, &format!("{close}{end}"));
    };
    let remark = place.remark(true);
    match (old, new) {
        (Node::Map(a), Node::Map(b)) => {
            nest(out, new, place.remark(false), &|out| {
                fields(out, a, b, place)
            });
        }
        (Node::List(a), Node::List(b)) => {
            nest(out, new, place.remark(false), &|out| list(out, a, b, place));
        }
        (Node::Json(a, _), Node::Json(b, _)) if a == b => {
            let text = "jsonencode(…) # only its formatting changes";
            out.push(Sign::Changed, &format!("{label}{text}{remark}"));
        }
        (Node::Json(a, _), Node::Json(b, _)) => {
            let (label, end) = (format!("{label}jsonencode("), format!("){end}{remark}"));
            changed(
                out,
                &label,
                &end,
                a,
                b,
                &place.below(Within::Json, |_| false),
            );
        }
        (Node::Text(a), Node::Text(b)) if is_multiline(a) || is_multiline(b) => {
            nest(out, new, remark, &|out| out.text_diff(a, b));
        }
        _ => {
            let sides = match (old, new) {
                (Node::Text(a), Node::Text(b)) => out.quoted_pair(&a.shown, &b.shown).map(Some),
                (_, Node::Unknown) => [
                    inline(out, old).or_else(|| Some(elided(old))),
                    inline(out, new),
                ],
                _ => [inline(out, old), inline(out, new)],
            };
            match sides {
                [Some(a), Some(b)] if a == b => {
                    out.push(Sign::Changed, &format!("{label}{a}{end}{remark}"));
                }
                [Some(a), Some(b)] if a.len() + b.len() <= ONE_LINE || *new == Node::Unknown => {
                    out.push(Sign::Changed, &format!("{label}{a} -> {b}{end}{remark}"));
                }
                [Some(a), Some(b)] => {
                    out.push(Sign::Removed, &format!("{label}{a}{end}"));
                    out.push(Sign::Added, &format!("{label}{b}{end}{remark}"));
                }
                _ => {
                    let unmarked = place.below(place.within, |_| false);
                    whole(out, Sign::Removed, label, end, old, &unmarked);
                    whole(out, Sign::Added, label, end, new, place);
                }
            }
        }
    }
}

fn list(out: &mut Lines, old: &[Node], new: &[Node], place: &DiffPlace) {
    let steps = align(old, new, |old, new| match (old, new) {
        (Node::Text(a), Node::Text(b)) => out.differ_out_of_view(&a.shown, &b.shown).into(),
        _ => likeness(old, new),
    });
    let mut skipped = 0;
    for (at, step) in steps.iter().enumerate() {
        if let AlignmentStep::Same(index) = *step
            && !(near_change(&steps, at, 1) && inline(out, &old[index]).is_some())
        {
            skipped += 1;
            continue;
        }
        out.unchanged(&mut skipped, "element");
        let (pair, place) = item(*step, old, new, place);
        value(out, "", ",", pair, &place);
    }
    out.unchanged(&mut skipped, "element");
}

fn item<'n, 'p>(
    step: AlignmentStep,
    old: &'n [Node],
    new: &'n [Node],
    list: &DiffPlace<'p>,
) -> (Pair<'n>, DiffPlace<'p>) {
    let (pair, index) = match step {
        AlignmentStep::Same(at) => ((old.get(at), old.get(at)), at),
        AlignmentStep::Removed(at) => ((old.get(at), None), at),
        AlignmentStep::Added(at) => ((None, new.get(at)), at),
        AlignmentStep::Edited(from, to) => ((old.get(from), new.get(to)), to),
    };
    let place = list.below(list.within, |step| *step == PathStep::Index(index));
    (pair, place)
}

/// Objects are shown as edited, each paired with the one that has the most fields in common.
fn likeness(old: &Node, new: &Node) -> usize {
    let (Node::Map(old), Node::Map(new)) = (old, new) else {
        return 0;
    };
    1 + old.iter().filter(|(k, v)| new.get(k) == Some(v)).count()
}

/// The value on one line, if it takes no more.
fn inline(out: &Lines, node: &Node) -> Option<String> {
    Some(match node {
        Node::Unknown => "(known after apply)".into(),
        Node::Hidden(_) => HIDDEN.into(),
        Node::Null => "null".into(),
        Node::Literal(text) => super::fit::text(text, ONE_LINE).into_owned(),
        Node::Text(text) if !is_multiline(text) => out.quoted(&text.shown),
        Node::List(items) if items.is_empty() => "[]".into(),
        Node::Map(fields) if fields.is_empty() => "{}".into(),
        _ => return None,
    })
}

/// An old value says little beside one that is unknown, and in full it would read as a removal.
fn elided(node: &Node) -> String {
    let shape = match node {
        Node::Json(..) => "jsonencode(…)",
        Node::List(_) => "[…]",
        Node::Text(_) => "\"…\"",
        _ => "{…}",
    };
    shape.to_owned()
}

fn is_multiline(text: &Text) -> bool {
    text.shown.trim_end().contains('\n')
}

fn brackets(node: &Node) -> (&'static str, &'static str) {
    match node {
        Node::List(_) => ("[", "]"),
        Node::Text(_) => ("<<-EOT", "EOT"),
        _ => ("{", "}"),
    }
}
