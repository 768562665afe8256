use super::position::hashed;
use super::*;
use fastrand::Rng;
use purlin_term::{Atom, Heap, Pid, Term, atom};

const ORDERED: Keys = Keys { index: 0, ordered: true };
const HASHED: Keys = Keys { index: 0, ordered: false };

/// Terms that often share a prefix, or are equal without being the same.
fn random_term<'h>(heap: &'h Heap, rng: &mut Rng, depth: u32, wildcards: bool) -> Term<'h> {
    let parts = |rng: &mut Rng| -> Vec<_> {
        (0..rng.usize(0..4)).map(|_| random_term(heap, rng, depth - 1, wildcards)).collect()
    };
    let power = |rng: &mut Rng| (1i128 << rng.choice([0, 8, 16, 60, 63, 64]).unwrap()) * rng.i128(-1..=1);
    match rng.u32(0..if depth == 0 { 8 } else { 13 }) {
        0 => heap.term(rng.i64(-3..3)),
        1 => heap.term(power(rng) + rng.i128(-1..=1)),
        2 => heap.float(f64::from(rng.i32(-6..6)) / 2.0),
        3 => heap.float(power(rng) as f64),
        4 => {
            let names =
                ["", "a", "a\0", "a\0b", "ab", "a_name_longer_than_a_position", "a_name_longer_than_all"];
            Atom::new(rng.choice(names).unwrap()).unwrap().into()
        }
        5 => {
            let bytes: Vec<u8> = (0..20).map(|_| rng.choice([0, 0, 1, 128, 255]).unwrap()).collect();
            let len = rng.choice([0, 1, 8, 9, 16, 24, 112, 129, 160]).unwrap();
            heap.sub_bits(heap.binary(&bytes).as_bits().unwrap().slice(0, len).unwrap())
        }
        6 => Pid(rng.u64(0..3)).into(),
        7 if wildcards => atom!("_").into(),
        7 => Term::NIL,
        8 => heap.list(parts(rng)),
        9 => heap.list_with_tail(parts(rng), Term::small(1)),
        _ => heap.tuple(&parts(rng)),
    }
}

#[test]
fn positions_keep_term_order() {
    let (heap, mut rng) = (Heap::new(), Rng::with_seed(1));
    let probes: Vec<_> = (0..900).map(|_| ORDERED.probe(random_term(&heap, &mut rng, 3, false))).collect();
    for a in &probes {
        for b in &probes {
            let order = a.position.cmp(&b.position).then_with(|| b.settle(|| a.key));
            assert_eq!(order, a.key.compare(b.key), "{:032x} and {:032x}", a.position, b.position);
        }
    }
}

/// `pattern` with a random term for each wildcard.
fn instance<'h>(heap: &'h Heap, rng: &mut Rng, pattern: Term<'h>) -> Term<'h> {
    if pattern == atom!("_") {
        random_term(heap, rng, 1, false)
    } else if let Some((head, tail)) = pattern.as_cons() {
        heap.cons(instance(heap, rng, head), instance(heap, rng, tail))
    } else if let Some(elements) = pattern.as_tuple() {
        heap.tuple(&elements.iter().map(|&element| instance(heap, rng, element)).collect::<Vec<_>>())
    } else {
        pattern
    }
}

#[test]
fn cuts_around_a_pattern_hold_its_matches() {
    let (heap, mut rng) = (Heap::new(), Rng::with_seed(2));
    for _ in 0..20_000 {
        let pattern = random_term(&heap, &mut rng, 3, true);
        let probe = ORDERED.probe(instance(&heap, &mut rng, pattern));
        let passed = Cut::around(pattern).map(|cut| cut.follows(ORDERED, probe.position, || probe.key));
        assert_eq!(passed, [false, true]);
    }
}

#[test]
fn cuts_around_a_long_prefix_hold_nothing_else() {
    let heap = Heap::new();
    let key = |group: i32, last| heap.term((atom!(a_name_longer_than_a_position), group, last));
    let cuts = Cut::around(key(2, atom!("_")));
    for (group, expected) in [(1, [true, true]), (2, [false, true]), (3, [false, false])] {
        let probe = ORDERED.probe(key(group, atom!(x)));
        assert_eq!(cuts.map(|cut| cut.follows(ORDERED, probe.position, || probe.key)), expected);
    }
}

fn value(row: &Row) -> i64 {
    row.elements()[1].as_small().unwrap()
}

fn values(store: &Store, from: Cut, reverse: bool) -> Vec<i64> {
    let mut found = Vec::new();
    store.visit::<()>(from, reverse, |_, row| {
        found.push(value(row));
        ControlFlow::Continue(())
    });
    found
}

/// Grows and drains a store, and compares it with a sorted vector. Positions keep only the bits in `mask`.
fn check_against_model(keys: Keys, stripes: usize, mask: u128) {
    let (heap, mut rng) = (Heap::new(), Rng::with_seed(3));
    let candidates: Vec<Probe> = (0..2000)
        .map(|n| {
            let key = if n % 2 == 0 { Term::small(n) } else { random_term(&heap, &mut rng, 3, false) };
            let mut probe = keys.probe(key);
            probe.position &= mask;
            probe
        })
        .collect();
    let store = Store::new(keys, stripes);
    let mut model: Vec<(Probe, i64)> = Vec::new();
    for step in 0..40_000 {
        let probe = *rng.choice(&candidates).unwrap();
        let place = model.binary_search_by(|(other, _)| {
            other.position.cmp(&probe.position).then_with(|| keys.compare(other.key, probe.key))
        });
        let expected = place.ok().map(|at| model[at].1);
        let mut stripe: Writer = store.lock(probe.position);
        assert_eq!(stripe.get(&probe).map(value), expected);
        let old = if rng.u32(0..100) < [90, 2, 60, 30][step as usize / 10_000] {
            match place {
                Ok(at) => model[at].1 = step,
                Err(at) => model.insert(at, (probe, step)),
            }
            stripe.replace(&probe, Row::new(heap.term((probe.key, step))))
        } else {
            let _ = place.map(|at| model.remove(at));
            stripe.remove(&probe)
        };
        assert_eq!(old.as_ref().map(value), expected);
        drop(stripe);
        if step % 3001 == 0 && keys.ordered {
            store.spread();
        }
        if step % 101 == 0 {
            let all: Vec<i64> = model.iter().map(|entry| entry.1).collect();
            let at = place.unwrap_or_else(|at| at);
            assert_eq!(store.objects(), all.len());
            assert_eq!(values(&store, Cut::FIRST, false), all);
            assert_eq!(values(&store, probe.cut(false), false), all[at..]);
            if keys.ordered {
                assert!(values(&store, Cut::LAST, true).iter().eq(all.iter().rev()));
                assert!(values(&store, probe.cut(false), true).iter().eq(all[..at].iter().rev()));
            }
        }
    }
    let full = store.bytes();
    for (probe, _) in &model {
        assert!(store.lock::<Writer>(probe.position).remove(probe).is_some());
    }
    assert!(store.bytes() < full / 8, "{} of {full} bytes are left", store.bytes());
}

#[test]
fn hashed_stores_agree_with_a_model() {
    check_against_model(HASHED, 1, u128::MAX);
    check_against_model(HASHED, 8, u128::MAX);
}

#[test]
fn colliding_hashes_agree_with_a_model() {
    check_against_model(HASHED, 2, hashed(0xF000_0000_0000_0001));
}

#[test]
fn ordered_stores_agree_with_a_model() {
    check_against_model(ORDERED, 1, u128::MAX);
    check_against_model(ORDERED, 8, u128::MAX);
}

#[test]
fn counters_survive_spreading_on_other_threads() {
    let store = Store::new(ORDERED, 8);
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                let heap = Heap::new();
                for n in 0..20_000 {
                    let probe = ORDERED.probe(Term::small(n / 4));
                    let mut stripe: Writer = store.lock(probe.position);
                    if stripe.update(&probe, |row| row.overwrite(1, Term::small(value(row) + 1))).is_none() {
                        stripe.replace(&probe, Row::new(heap.term((probe.key, 1))));
                    }
                    drop(stripe);
                    if n % 500 == 0 {
                        store.spread();
                    }
                }
            });
        }
    });
    assert_eq!(values(&store, Cut::FIRST, false), [12; 5000]);
    assert!(store.read_all().iter().filter(|stripe| stripe.objects() > 0).count() > 4);
}

#[test]
fn a_bag_keeps_insertion_order_and_its_counts() {
    let heap = Heap::new();
    let (mut stripe, probe) = (Stripe::new(HASHED, 0), HASHED.probe(Term::OK));
    for (n, distinct) in [(1, true), (2, true), (1, true), (3, true), (1, false)] {
        stripe.append(&probe, Row::new(heap.term((Term::OK, n))), distinct);
    }
    let held = |stripe: &Stripe| stripe.get(&probe).unwrap().iter().map(value).collect::<Vec<_>>();
    assert_eq!(held(&stripe), [1, 2, 3, 1]);
    stripe.edit(&probe, |row| if value(row) == 1 { Edit::Delete } else { Edit::Keep });
    assert_eq!((held(&stripe), stripe.objects()), (vec![2, 3], 2));
    let before = stripe.bytes();
    assert_eq!(stripe.remove(&probe).unwrap().bytes(), before - stripe.bytes());
}
