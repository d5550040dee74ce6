//! Matches the items of a fresh list with reviewed shapes, in any order.
//!
//! A set is ordered by its values, so its items move once they are known. Trying every item against
//! every shape would be quadratic. So items are indexed by their known parts, and equal shapes and
//! interchangeable items are each counted as one.

use std::collections::{BTreeMap, HashMap, VecDeque};

use super::{Digest, Partial, Salt, Shape};

/// Whether each shape can have an item of its own that it admits.
pub fn admits_in_any_order(shapes: &[Shape], items: &[Partial<'_>], salt: &Salt) -> bool {
    matches(shapes, items, salt, &mut 0)
}

/// `work` counts the pairs that are looked at.
fn matches(shapes: &[Shape], items: &[Partial<'_>], salt: &Salt, work: &mut usize) -> bool {
    if shapes.len() != items.len() {
        return false;
    }
    let mut counts = HashMap::<&Shape, usize>::new();
    for shape in shapes {
        *counts.entry(shape).or_default() += 1;
    }
    let (shapes, needs): (Vec<&Shape>, Vec<usize>) = counts.into_iter().unzip();
    let mut index = ItemIndex::default();
    let wanted: Vec<Vec<ItemFact>> = shapes
        .iter()
        .map(|shape| index.facts_of(shape, ROOT))
        .collect();
    for (number, item) in items.iter().enumerate() {
        index.add(number, *item, ROOT, salt);
    }
    let mut admitted_by = vec![Vec::new(); items.len()];
    for (number, (shape, facts)) in shapes.iter().zip(&wanted).enumerate() {
        for item in index.items_with(facts, work) {
            if shape.admits(items[item], salt) {
                admitted_by[item].push(number);
            }
        }
    }
    Assignment::new(admitted_by, shapes.len()).fills(&needs, work)
}

/// A place inside an item. All the items of an inner list share one, as their order is free.
type PlaceInItem = usize;
const ROOT: PlaceInItem = 0;

/// That an item has a place, or has a known value there.
type ItemFact = (PlaceInItem, Option<Digest>);

#[derive(Default)]
struct ItemIndex {
    /// Each place that a shape has, by its parent and its key.
    places: HashMap<(PlaceInItem, Option<Digest>), PlaceInItem>,
    /// The items, in order, for each fact that a shape asks for.
    items: HashMap<ItemFact, Vec<usize>>,
}

impl ItemIndex {
    /// What must be true of any item that the shape admits.
    fn facts_of(&mut self, shape: &Shape, place: PlaceInItem) -> Vec<ItemFact> {
        let (value, children) = match shape {
            Shape::Unknown => (None, Vec::new()),
            Shape::Known(digest) => (Some(*digest), Vec::new()),
            Shape::List(items) => (None, items.iter().map(|item| (None, item)).collect()),
            Shape::Map(fields) => {
                let field = |(key, field): (&Digest, _)| (Some(*key), field);
                (None, fields.iter().map(field).collect())
            }
        };
        let mut facts = vec![(place, value)];
        self.items.entry(facts[0]).or_default();
        for (key, child) in children {
            let unused = self.places.len() + 1;
            let inner = *self.places.entry((place, key)).or_insert(unused);
            facts.extend(self.facts_of(child, inner));
        }
        facts
    }

    fn add(&mut self, number: usize, part: Partial<'_>, place: PlaceInItem, salt: &Salt) {
        let value = part.is_known().then(|| Some(salt.value(part.value)));
        for value in value.into_iter().chain([None]) {
            let items = self.items.get_mut(&(place, value));
            if let Some(items) = items.filter(|items| items.last() != Some(&number)) {
                items.push(number);
            }
        }
        let items = part.items().into_iter().flatten().map(|item| (None, item));
        let fields = part.fields().into_iter().flatten();
        for (key, child) in items.chain(fields.map(|(key, field)| (Some(salt.text(key)), field))) {
            if let Some(&inner) = self.places.get(&(place, key)) {
                self.add(number, child, inner, salt);
            }
        }
    }

    /// Starts from the rarest fact.
    fn items_with(&self, facts: &[ItemFact], work: &mut usize) -> Vec<usize> {
        let mut lists: Vec<&Vec<usize>> = facts.iter().map(|fact| &self.items[fact]).collect();
        lists.sort_by_key(|items| items.len());
        *work += lists[0].len();
        let has_all = |item: &&usize| lists.iter().all(|list| list.binary_search(item).is_ok());
        lists[0].iter().filter(has_all).copied().collect()
    }
}

/// Hands out items to shapes. A group is the items that the same shapes admit.
struct Assignment {
    /// For each shape, the groups that it admits.
    groups: Vec<Vec<usize>>,
    /// For each shape, how many of its first groups are known to have nothing left.
    exhausted: Vec<usize>,
    /// For each group, how many items nobody has.
    free: Vec<usize>,
    /// For each group, how many items each shape has.
    held: Vec<BTreeMap<usize, usize>>,
}

impl Assignment {
    fn new(admitted_by: Vec<Vec<usize>>, shapes: usize) -> Self {
        let mut sizes = HashMap::<Vec<usize>, usize>::new();
        for shapes in admitted_by {
            *sizes.entry(shapes).or_default() += 1;
        }
        let mut groups = vec![Vec::new(); shapes];
        for (group, shapes) in sizes.keys().enumerate() {
            shapes.iter().for_each(|&shape| groups[shape].push(group));
        }
        Self {
            groups,
            exhausted: vec![0; shapes],
            held: vec![BTreeMap::new(); sizes.len()],
            free: sizes.into_values().collect(),
        }
    }

    /// The strictest shapes choose first, so that few have to give way later.
    fn fills(mut self, needs: &[usize], work: &mut usize) -> bool {
        let mut order: Vec<usize> = (0..needs.len()).collect();
        order.sort_by_key(|&shape| self.groups[shape].len());
        order.into_iter().all(|shape| {
            let mut need = needs[shape];
            while need > 0 {
                let Some(chain) = self.chain_to_free_items(shape, work) else {
                    return false;
                };
                need -= self.shift(&chain, need);
            }
            true
        })
    }

    /// Pairs of a shape and the group that it takes from. The first takes free items, and thereby
    /// can give up some of the group that the second takes, and so on up to `start`.
    fn chain_to_free_items(
        &mut self,
        start: usize,
        work: &mut usize,
    ) -> Option<Vec<(usize, usize)>> {
        let mut asked_by = HashMap::from([(start, None)]);
        let mut queue = VecDeque::from([start]);
        while let Some(shape) = queue.pop_front() {
            let rest = &self.groups[shape][self.exhausted[shape]..];
            let empty = rest
                .iter()
                .take_while(|&&other| self.free[other] == 0)
                .count();
            *work += empty + 1;
            self.exhausted[shape] += empty;
            if let Some(&group) = rest.get(empty) {
                let chain =
                    std::iter::successors(Some((shape, group)), |(asker, _)| asked_by[asker]);
                return Some(chain.collect());
            }
            for &group in &self.groups[shape] {
                for &holder in self.held[group].keys() {
                    *work += 1;
                    asked_by.entry(holder).or_insert_with(|| {
                        queue.push_back(holder);
                        Some((shape, group))
                    });
                }
            }
        }
        None
    }

    /// Moves as many items along a chain as it allows, up to `most`, and returns how many.
    fn shift(&mut self, chain: &[(usize, usize)], most: usize) -> usize {
        let given_up = || chain.windows(2).map(|pair| (pair[0].0, pair[1].1));
        let limits = given_up().map(|(shape, group)| self.held[group][&shape]);
        let amount = limits.fold(most.min(self.free[chain[0].1]), usize::min);
        self.free[chain[0].1] -= amount;
        for &(shape, group) in chain {
            *self.held[group].entry(shape).or_default() += amount;
        }
        for (shape, group) in given_up() {
            let left = self.held[group][&shape] - amount;
            match left {
                0 => self.held[group].remove(&shape),
                _ => self.held[group].insert(shape, left),
            };
        }
        amount
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// A reviewed item's value and mask, and what it turns out to be.
    type Item = (Value, Value, Value);

    fn shapes(items: &[Item], salt: &Salt) -> Vec<Shape> {
        let shape = |(value, unknown, _): &Item| Shape::of(Partial { value, unknown }, salt);
        items.iter().map(shape).collect()
    }

    #[test]
    fn the_work_grows_with_the_length_of_the_list_and_not_with_its_square() {
        type NthItem = fn(usize) -> Item;
        let lists: [(&str, NthItem); 5] = [
            ("each has a name", |n| {
                (
                    json!({"name": n}),
                    json!({"id": true}),
                    json!({"name": n, "id": n}),
                )
            }),
            ("the name is in an inner list", |n| {
                (json!([n, null]), json!([false, true]), json!(["id", n]))
            }),
            ("each has keys of its own", |n| {
                let key = n.to_string();
                (json!({}), json!({&key: true}), json!({key: 1}))
            }),
            ("all are unknown", |n| (json!(null), json!(true), json!(n))),
            ("loose ones admit the items of strict ones", |n| {
                match n % 2 {
                    0 => (json!(null), json!(true), json!({"name": n + 1, "id": 0})),
                    _ => (
                        json!({"name": n}),
                        json!({"id": true}),
                        json!({"name": n, "id": 1}),
                    ),
                }
            }),
        ];
        let (salt, length) = (Salt::random().unwrap(), 8_000);
        for (kind, item) in lists {
            let items: Vec<Item> = (0..length).map(item).collect();
            let fresh: Vec<_> = items
                .iter()
                .rev()
                .map(|(.., value)| Partial::known(value))
                .collect();
            let mut work = 0;
            assert!(
                matches(&shapes(&items, &salt), &fresh, &salt, &mut work),
                "{kind}"
            );
            assert!(work < 5 * length, "{kind}: {work}");
        }
    }

    #[test]
    fn it_agrees_with_trying_every_order() {
        fn by_trial(shapes: &[Shape], items: &[Partial<'_>], salt: &Salt) -> bool {
            let Some((first, others)) = shapes.split_first() else {
                return true;
            };
            (0..items.len()).any(|at| {
                let rest = [&items[..at], &items[at + 1..]].concat();
                first.admits(items[at], salt) && by_trial(others, &rest, salt)
            })
        }
        let (salt, mut random) = (Salt::random().unwrap(), fastrand::Rng::with_seed(7));
        let mut verdicts = [0; 2];
        for _ in 0..600 {
            let mut item = |_| {
                let unknown = json!({"a": random.bool(), "b": random.bool(), "c": random.bool()});
                let mut value =
                    || json!({"a": random.bool(), "b": random.bool(), "c": random.bool()});
                (value(), unknown, value())
            };
            let items: Vec<Item> = (0..6).map(&mut item).collect();
            let fresh: Vec<_> = items
                .iter()
                .map(|(.., value)| Partial::known(value))
                .collect();
            let shapes = shapes(&items, &salt);
            let verdict = admits_in_any_order(&shapes, &fresh, &salt);
            assert_eq!(verdict, by_trial(&shapes, &fresh, &salt), "{items:?}");
            verdicts[usize::from(verdict)] += 1;
        }
        assert!(verdicts.iter().all(|&count| count > 50), "{verdicts:?}");
    }
}
