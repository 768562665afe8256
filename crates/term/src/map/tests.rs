use crate::testing::Random;
use crate::{Heap, Map, Term};
use std::cmp::Ordering;
use std::collections::BTreeMap;

#[derive(Clone, Copy, PartialEq, Eq)]
struct Key<'p>(Term<'p>);

impl Ord for Key<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.compare_exact(other.0)
    }
}

impl PartialOrd for Key<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

type Model<'p> = BTreeMap<Key<'p>, Term<'p>>;

/// Mixed keys. Many share their whole hash: integers 2^60 apart do, and so do references
/// that differ only in their hints.
fn keys<'p>(heap: &'p Heap, random: &mut Random, count: usize) -> Vec<Term<'p>> {
    let key = |_| match random.below(4) {
        0 => Term::small(random.below(count / 8 + 1) as i64 - random.pick(&[0, 1 << 60])),
        1 => heap.term((crate::Reference::from_parts(random.below(2) as u64, random.below(5) as u64),)),
        2 => Term::small(random.below(1 << 20) as i64),
        _ => random.term(heap, 1),
    };
    (0..count).map(key).collect()
}

fn entries<'p>(model: &Model<'p>) -> Vec<(Term<'p>, Term<'p>)> {
    model.iter().map(|(key, value)| (key.0, *value)).collect()
}

fn check<'p>(heap: &'p Heap, map: Map<'p>, model: &Model<'p>) {
    assert_eq!(map.len(), model.len());
    assert_eq!(map.as_flat().is_some(), model.len() <= 32);
    let mut walked: Vec<_> = map.iter().collect();
    if model.len() > 32 {
        walked.sort_by(|a, b| a.0.compare_exact(b.0));
    }
    assert_eq!(walked, entries(model));
    // Equality is structural, so this shows that the shape does not depend on the history.
    assert_eq!(map.term(), heap.map(entries(model).into_iter().rev()).term());
}

#[test]
fn operations_agree_with_a_model() {
    for seed in 0..60 {
        let (heap, mut random) = (&Heap::new(), Random::new(seed));
        let keys = keys(heap, &mut random, [12, 60, 80, 400][seed as usize % 4]);
        let (mut map, mut model) = (heap.empty_map(), Model::new());
        for _ in 0..400 {
            let mut entry = || (random.pick(&keys), Term::small(random.below(3) as i64));
            let ((key, value), many) = (entry(), [entry(), entry(), entry(), entry()]);
            let pairs: Vec<_> = many.into_iter().flat_map(<[Term; 2]>::from).collect();
            let old = model.get(&Key(key)).copied();
            assert_eq!(map.get(key), old);
            match random.below(12) {
                0..3 => {
                    let new = map.put(heap, key, value);
                    assert_eq!(new.term().is(map.term()), old == Some(value));
                    map = new;
                    model.insert(Key(key), value);
                }
                3 => {
                    map = map.put_all(heap, &pairs);
                    model.extend(many.map(|(key, value)| (Key(key), value)));
                }
                4 => {
                    let updated = map.update(heap, key, value);
                    assert_eq!(updated.is_some(), old.is_some());
                    map = updated.unwrap_or(map);
                    model.entry(Key(key)).and_modify(|old| *old = value);
                }
                5 => {
                    let updated = map.update_all(heap, &pairs);
                    let missing =
                        many.iter().map(|entry| entry.0).find(|&key| !model.contains_key(&Key(key)));
                    assert_eq!(updated.err(), missing);
                    if let Ok(updated) = updated {
                        map = updated;
                        model.extend(many.map(|(key, value)| (Key(key), value)));
                    }
                }
                _ => {
                    let taken = map.take(heap, key);
                    assert_eq!(taken.map(|(value, _)| value), model.remove(&Key(key)));
                    map = taken.map_or(map, |(_, rest)| rest);
                }
            }
            check(heap, map, &model);
        }
    }
}

#[test]
fn building_and_merging_let_the_last_win() {
    for seed in 0..500 {
        let (heap, mut random) = (&Heap::new(), Random::new(seed));
        let count = random.pick(&[5, 45, 300]);
        let keys = keys(heap, &mut random, count);
        let [left, right] = [0, 1000].map(|from| {
            let len = random.pick(&[0, 3, 20, 40, 200]);
            (from..from + len).map(|value| (random.pick(&keys), Term::small(value))).collect::<Vec<_>>()
        });
        let model = left.iter().chain(&right).map(|&(key, value)| (Key(key), value)).collect();
        let (base, added) = (heap.map(left), heap.map(right));
        check(heap, base.merge(heap, added), &model);
        let sharing_nodes = added.iter().fold(base, |map, (key, value)| map.put(heap, key, value));
        check(heap, base.merge(heap, sharing_nodes), &model);
    }
}

#[test]
fn updates_share_the_keys() {
    let heap = &Heap::new();
    let map = heap.map([(1, 1), (2, 2), (3, 3)]);
    let same_keys = |other: Map| other.as_flat().unwrap().0.is(map.as_flat().unwrap().0);
    assert!(same_keys(map.put_all(heap, &[3, 0, 1, 0].map(Term::small))));
    assert!(same_keys(map.merge(heap, heap.map([(2, 0)]))));
    assert!(map.put_all(heap, &[3, 3, 1, 1].map(Term::small)).term().is(map.term()));
}

#[test]
fn iteration_resumes_from_any_hash() {
    let (heap, mut random) = (&Heap::new(), Random::new(1));
    let keys = keys(heap, &mut random, 600);
    let map = heap.map(keys[..400].iter().map(|key| (key, 0)));
    let rank = super::trie::rank;
    for hash in keys.iter().map(|key| key.hash()).chain([0, u64::MAX]) {
        let mut visited = Vec::new();
        _ = map.visit_from(hash, |entry| {
            visited.push(entry);
            std::ops::ControlFlow::<()>::Continue(())
        });
        let mut entries = map.iter();
        let one_by_one = std::iter::from_fn(|| entries.next());
        assert!(one_by_one.filter(|(key, _)| rank(key.hash()) >= rank(hash)).eq(visited));
    }
}

#[test]
fn integer_keys_iterate_as_on_beam() {
    let heap = &Heap::new();
    let order: Vec<_> =
        heap.map((1..=40).map(|key| (key, 0))).iter().filter_map(|(key, _)| key.as_small()).collect();
    let on_beam = [
        18, 4, 34, 12, 19, 29, 13, 2, 7, 38, 31, 8, 10, 23, 9, 15, 35, 36, 32, 1, 25, 28, 20, 6, 11, 17, 24,
        37, 40, 14, 33, 3, 16, 30, 21, 5, 27, 26, 22, 39,
    ];
    assert_eq!(order, on_beam);
}

#[test]
fn maps_order_by_size_then_keys_then_values() {
    for seed in 0..300 {
        let (heap, mut random) = (&Heap::new(), Random::new(seed));
        let base = heap.map((0..random.pick(&[3, 50])).map(|key| (key, 1)));
        let [a, b] = [(); 2].map(|()| {
            (0..3).fold(base, |map, _| {
                let (key, value) =
                    (random.below(base.len()), random.pick(&[heap.term(1.0), heap.term(0), heap.term(2)]));
                let rest = map.take(heap, heap.term(key)).map_or(map, |(_, rest)| rest);
                rest.put(
                    heap,
                    if random.below(8) == 0 { heap.term(key as f64) } else { heap.term(key) },
                    value,
                )
            })
        });
        let [(a_keys, a_values), (b_keys, b_values)] = [a, b].map(|map| {
            let model: Model = map.iter().map(|(key, value)| (Key(key), value)).collect();
            (heap.term((model.len(), heap.list(model.keys().map(|key| key.0)))), heap.list(model.values()))
        });
        let keys = a_keys.compare_exact(b_keys);
        assert_eq!(a.term().compare(b.term()), keys.then(a_values.compare(b_values)));
        assert_eq!(a.term().compare_exact(b.term()), keys.then(a_values.compare_exact(b_values)));
    }
}
