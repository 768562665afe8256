//! Equality, order and hashing must agree with each other.

use super::*;
use crate::testing::Random;
use crate::{Atom, Handle, Heap, Resource};

#[test]
fn orders_are_total_and_agree_with_equality() {
    let (heap, mut random) = (&Heap::new(), Random::new(1));
    let terms = [random.terms(heap, 0, 250), random.terms(heap, 2, 250)].concat();
    for exact in [true, false] {
        let order = |a: Term, b: Term| if exact { a.compare_exact(b) } else { a.compare(b) };
        let mut sorted = terms.clone();
        sorted.sort_by(|a, b| order(*a, *b));
        let classes = sorted.chunk_by(|a, b| order(*a, *b).is_eq()).zip(0..);
        let ranked: Vec<_> =
            classes.flat_map(|(class, rank)| class.iter().map(move |&term| (term, rank))).collect();
        for (&(a, a_rank), &(b, b_rank)) in ranked.iter().flat_map(|a| ranked.iter().map(move |b| (a, b))) {
            let expected = usize::cmp(&a_rank, &b_rank);
            assert_eq!(order(a, b), expected, "{a:?} {b:?}");
            assert_eq!(walk_with_tries(a, b, exact), expected, "{a:?} {b:?}");
            assert_eq!(if exact { a == b } else { a.equals(b) }, expected.is_eq(), "{a:?} {b:?}");
        }
    }
}

fn assert_same(a: Term, b: Term) {
    assert!(a == b && a.compare(b).is_eq() && a.compare_exact(b).is_eq());
    let hashes = |term: Term| (term.hash(), term.hash_transient(), term.phash2().value, term.phash().value);
    assert_eq!(hashes(a), hashes(b));
}

#[test]
fn representation_does_not_show() {
    for seed in 0..3000 {
        let heap = &Heap::new();
        let [a, b] = [0, seed].map(|form| Random::new(seed).in_form(form).term(heap, 3));
        assert_same(a, b);
        assert_same(a, heap.copy_shared(b, true));
    }
}

#[test]
fn a_resource_equals_its_reference() {
    struct Nothing;
    impl Resource for Nothing {}
    let (heap, handle) = (&Heap::new(), Handle::new(Nothing));
    let (plain, resource) = (heap.term(handle.reference()), heap.term(handle));
    assert_same(plain, resource);
    assert_same(heap.term((resource, 1)), heap.term((plain, 1)));
    assert!(heap.map([(resource, 1)]).get(plain).is_some());
}

#[test]
fn hashes_spread_over_their_low_bits() {
    let heap = &Heap::new();
    let families: [fn(&Heap, usize) -> Term; 4] = [
        |heap, n| heap.term(n << 20),
        |heap, n| heap.term((n / 64, n % 64)),
        |heap, n| heap.binary(format!("key{n}").as_bytes()),
        |heap, n| heap.string(&n.to_string()),
    ];
    for (family, hash) in families
        .iter()
        .flat_map(|family| [(family, Term::hash as fn(_) -> _), (family, Term::hash_transient)])
    {
        let mut buckets = [0; 256];
        (0..4096).for_each(|n| buckets[hash(family(heap, n)) as usize % 256] += 1);
        assert!(buckets.iter().all(|count| (2..40).contains(count)), "{buckets:?}");
    }
}

#[test]
fn integers_and_floats_compare_without_rounding() {
    let heap = &Heap::new();
    for (bits, sign) in [53, 59, 60, 63, 64, 116, 126].into_iter().flat_map(|bits| [(bits, 1), (bits, -1)]) {
        let float = heap.float(sign as f64 * 2f64.powi(bits));
        for offset in [-1, 0, 1i128] {
            let integer = heap.term(sign * (1i128 << bits) + offset);
            assert_eq!(integer.compare(float), offset.cmp(&0));
            assert_eq!(integer.compare_exact(float), Less);
        }
    }
    assert_eq!(heap.integer(false, &[1; 17]).compare(heap.float(f64::MAX)), Greater);
    assert_eq!(heap.term(0).compare(heap.float(-0.5)), Greater);
    let (negative, positive) = (heap.float(-0.0), heap.float(0.0));
    assert!(negative.equals(positive) && negative != positive && negative.compare_exact(positive).is_lt());
}

#[test]
fn a_million_levels_do_not_overflow_the_stack() {
    let heap = &Heap::new();
    let large = heap.map((0..40).map(|key| (key, 0)));
    let [a, b, c] = [1, 1, 2].map(|leaf| {
        (0..1_000_000).fold(Term::small(leaf), |inner, level| match level % 30 {
            0 => large.put(heap, Term::OK, inner).term(),
            1..5 => heap.map([(0, inner), (1, Term::NIL)]).term(),
            5..15 => heap.cons(inner, Term::NIL),
            _ => heap.term((inner, Atom::OK)),
        })
    });
    assert_same(a, b);
    assert!(a != c && a.compare(c).is_lt() && a.hash() != c.hash());
}

#[test]
fn portable_hashes_are_those_of_beam() {
    let heap = &Heap::new();
    let (a, b) = (Atom::builtin("a"), Atom::builtin("b"));
    let cases = [
        (heap.term(0), 3175731469, 0),
        (heap.term(-1), 1117813597, 1680185269),
        (heap.term(1 << 27), 2562491755, 2147483672),
        (heap.term(-1i128 << 100), 3614518472, 1113160528),
        (heap.term(1.5), 2023646235, 1073217536),
        (heap.term(-0.0), 423528920, 0),
        (Term::NIL, 3468870702, 1),
        (Atom::builtin("é€").into(), 1014476, 1014476),
        (heap.term((a, Term::NIL)), 475258904, 4027749774),
        (heap.string("hello"), 753008767, 2340352115),
        (heap.list_with_tail([Term::small(1), a.into()], Term::small(2)), 564464107, 4275755086),
        (heap.map([(a, Term::small(1)), (b, heap.empty_map().term())]).term(), 1575658502, 1844099113),
        (heap.map((1..=40).map(|key| (key, Atom::builtin("x")))).term(), 2429047655, 2697488266),
        (heap.binary(b"twenty-three bytes long"), 933650759, 893263746),
        (heap.bits_from_vec(vec![1, 0b1011_1111], 11), 3124325374, 435939696),
    ];
    for (term, phash2, phash) in cases {
        assert_eq!((term.phash2().value, term.phash().value), (phash2, phash), "{term:?}");
    }
}
