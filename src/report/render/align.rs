//! Lining up the old and new items of a list, or lines of a text.

use std::hash::Hash;

use similar::{Algorithm, DiffTag, capture_diff_slices};

/// The search is quadratic at worst. Past this many items, the part between the first and the last
/// difference is shown as replaced.
const MOST_TO_SEARCH: usize = 4_000;
/// How far ahead an old item looks for the new one that it became.
const REACH: usize = 20;

/// Indexes into the old and the new list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AlignmentStep {
    Same(usize),
    Removed(usize),
    Added(usize),
    Edited(usize, usize),
}

/// `likeness` is zero for two items that are better shown as one removed and one added.
pub fn align<T: Eq + Hash>(
    old: &[T],
    new: &[T],
    likeness: impl Fn(&T, &T) -> usize,
) -> Vec<AlignmentStep> {
    let equal = |(a, b): &(&T, &T)| a == b;
    let head = old.iter().zip(new).take_while(equal).count();
    let ends = old[head..].iter().rev().zip(new[head..].iter().rev());
    let tail = ends.take_while(equal).count();
    let (old_end, new_end) = (old.len() - tail, new.len() - tail);
    let (old_middle, new_middle) = (&old[head..old_end], &new[head..new_end]);
    let stretches = if old_middle.len() + new_middle.len() > MOST_TO_SEARCH {
        vec![(DiffTag::Replace, 0..old_middle.len(), 0..new_middle.len())]
    } else {
        let found = capture_diff_slices(Algorithm::Myers, old_middle, new_middle);
        found.iter().map(|op| op.as_tag_tuple()).collect()
    };

    let mut steps: Vec<AlignmentStep> = (0..head).map(AlignmentStep::Same).collect();
    for (tag, from, to) in stretches {
        let from = from.start + head..from.end + head;
        if tag == DiffTag::Equal {
            steps.extend(from.map(AlignmentStep::Same));
            continue;
        }
        let (mut next, end) = (to.start + head, to.end + head);
        for gone in from {
            let scores = (next..end).take(REACH);
            let scores = scores.map(|index| (likeness(&old[gone], &new[index]), index));
            match scores.rev().max_by_key(|(score, _)| *score) {
                Some((1.., index)) => {
                    steps.extend((next..index).map(AlignmentStep::Added));
                    steps.push(AlignmentStep::Edited(gone, index));
                    next = index + 1;
                }
                _ => steps.push(AlignmentStep::Removed(gone)),
            }
        }
        steps.extend((next..end).map(AlignmentStep::Added));
    }
    steps.extend((old_end..old.len()).map(AlignmentStep::Same));
    steps
}

/// Whether a difference lies within `context` steps of this one.
pub fn near_change(steps: &[AlignmentStep], at: usize, context: usize) -> bool {
    let around = &steps[at.saturating_sub(context)..steps.len().min(at + context + 1)];
    around
        .iter()
        .any(|step| !matches!(step, AlignmentStep::Same(_)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_steps_turn_the_old_list_into_the_new(
            old in prop::collection::vec(0u8..6, 0..12),
            new in prop::collection::vec(0u8..6, 0..12),
        ) {
            let (mut from, mut to) = (Vec::new(), Vec::new());
            for step in align(&old, &new, |a, b| usize::from(a % 2 == b % 2)) {
                let (gone, come) = match step {
                    AlignmentStep::Same(at) => (Some(old[at]), Some(old[at])),
                    AlignmentStep::Removed(at) => (Some(old[at]), None),
                    AlignmentStep::Added(at) => (None, Some(new[at])),
                    AlignmentStep::Edited(a, b) => (Some(old[a]), Some(new[b])),
                };
                from.extend(gone);
                to.extend(come);
            }
            prop_assert_eq!((from, to), (old, new));
        }
    }
}
