//! Arithmetic against `i128` and `dashu`, and numbers as text.

use dashu_int::{IBig, Sign, UBig};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use purlin_term::number::*;
use purlin_term::{Error, Heap, Result, Term};

/// Mostly short integers, whose digits often make carries and borrows run on.
fn integer() -> impl Strategy<Value = IBig> {
    let edge = (0..64u32, -1..=1i64).prop_map(|(bit, offset)| (1u64 << bit).wrapping_add_signed(offset));
    let digit = prop_oneof![Just(0), Just(u64::MAX), edge, any::<u64>()].boxed();
    let digits = |most| prop::collection::vec(digit.clone(), 0..=most);
    (any::<bool>(), prop_oneof![3 => digits(3), 1 => digits(30)])
        .prop_map(|(negative, digits)| IBig::from_parts(Sign::from(negative), UBig::from_words(&digits)))
}

fn term<'p>(heap: &'p Heap, value: IBig) -> Term<'p> {
    let (sign, magnitude) = value.into_parts();
    heap.integer(sign == Sign::Negative, magnitude.as_words())
}

proptest! {
    #![proptest_config(Config { cases: 10_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn operators_agree_with_dashu(x in integer(), y in integer(), count in 0..300usize) {
        let heap = &Heap::new();
        let ok = |value| Ok(term(heap, value));
        let (a, b) = (term(heap, x.clone()), term(heap, y.clone()));
        prop_assert_eq!(add(heap, a, b), ok(&x + &y));
        prop_assert_eq!(subtract(heap, a, b), ok(&x - &y));
        prop_assert_eq!(multiply(heap, a, b), ok(&x * &y));
        prop_assert_eq!(multiply(heap, a, a), ok(&x * &x));
        prop_assert_eq!(div(heap, a, b), if y.is_zero() { Err(Error::Badarith) } else { ok(&x / &y) });
        prop_assert_eq!(rem(heap, a, b), if y.is_zero() { Err(Error::Badarith) } else { ok(&x % &y) });
        prop_assert_eq!(band(heap, a, b), ok(&x & &y));
        prop_assert_eq!(bor(heap, a, b), ok(&x | &y));
        prop_assert_eq!(bxor(heap, a, b), ok(&x ^ &y));
        prop_assert_eq!(bnot(heap, a), ok(!&x));
        prop_assert_eq!(negate(heap, a), ok(-&x));
        prop_assert_eq!(abs(heap, a), ok(&x * x.signum()));
        let (up, down) = (Term::small(count as i64), Term::small(-(count as i64)));
        prop_assert_eq!([bsl(heap, a, up), bsr(heap, a, down)], [ok(&x << count); 2]);
        let floor = if x < IBig::ZERO { !(!&x >> count) } else { &x >> count };
        prop_assert_eq!([bsr(heap, a, up), bsl(heap, a, down)], [ok(floor); 2]);
    }

    #[test]
    fn word_products_and_quotients_agree_with_i128(x: i64, y: i64) {
        let heap = &Heap::new();
        let product = i128::from(x) * i128::from(y);
        prop_assert_eq!(multiply(heap, heap.term(x), heap.term(y)), Ok(heap.term(product)));
        prop_assert_eq!(div(heap, heap.term(product), heap.term(y | 1)), Ok(heap.term(product / i128::from(y | 1))));
    }

    #[test]
    fn integers_round_trip_as_text(x in integer(), radix in 2..=36u32) {
        let heap = &Heap::new();
        let text = with_integer_text(term(heap, x.clone()), radix, <[u8]>::to_vec).unwrap();
        prop_assert_eq!(str::from_utf8(&text).unwrap(), x.in_radix(radix as _).to_string().to_uppercase());
        prop_assert_eq!(parse_integer(heap, &text, radix), Ok(term(heap, x)));
    }

    #[test]
    fn floats_round_trip(value in any::<u64>().prop_map(f64::from_bits).prop_filter("finite", |x| x.is_finite())) {
        prop_assert_eq!(to_float(from_float(&Heap::new(), value)), Some(value.trunc()));
        prop_assert_eq!(parse_float(&shortest(value)), Some(value));
        prop_assert_eq!(parse_float(&scientific(value, 20)), Some(value));
    }

    #[test]
    fn scientific_digits_are_rounded_exactly(mantissa: i64, shift in 0..64, exponent in -130..20, decimals in 0..40usize) {
        let value = (mantissa >> shift) as f64 * 2f64.powi(exponent);
        let parts = |text: &str| text.split_once('e').map(|(digits, power)| (digits.to_owned(), power.parse::<i32>()));
        let text = scientific(value, decimals as u16);
        prop_assert_eq!(parts(str::from_utf8(&text).unwrap()), parts(&format!("{value:.decimals$e}")));
    }
}

#[test]
fn integers_stop_at_the_size_limit() {
    let heap = &Heap::new();
    let [one, two] = [1, 2].map(Term::small);
    let top = bsl(heap, one, heap.term(MAX_DIGITS * 64 - 1)).unwrap();
    let error = |result: Result<Term>| result.err();
    assert_eq!([add(heap, top, one), multiply(heap, top, one)].map(error), [None; 2]);
    let too_long = [add(heap, top, top), multiply(heap, top, two), bsl(heap, top, one), bsl(heap, one, top)];
    assert_eq!(too_long.map(error), [Some(Error::SystemLimit); 4]);
    assert_eq!(bsl(heap, Term::small(0), top), Ok(Term::small(0)));
    assert_eq!(bsr(heap, Term::small(-5), top), Ok(Term::small(-1)));
}

#[test]
fn floats_mix_with_integers_and_stay_finite() {
    let heap = &Heap::new();
    let (half, huge) = (heap.float(0.5), bsl(heap, Term::small(1), Term::small(1024)).unwrap());
    assert_eq!(add(heap, Term::small(1), half), Ok(heap.float(1.5)));
    assert_eq!(abs(heap, heap.float(-0.0)), Ok(heap.float(0.0)));
    let failures = [
        divide(heap, half, Term::small(0)),
        divide(heap, heap.float(f64::MAX), half),
        multiply(heap, huge, half),
        band(heap, half, huge),
        add(heap, half, Term::NIL),
    ];
    assert_eq!(failures, [Err(Error::Badarith); 5]);
}

#[test]
fn floats_print_as_on_otp() {
    let short =
        ["0.0", "-0.0", "100.0", "1.0e3", "0.0001", "1.2e-4", "9007199254740991.0", "9.007199254740992e15"];
    short.iter().for_each(|text| assert_eq!(*shortest(text.parse().unwrap()), *text.as_bytes()));
    assert_eq!([fixed(2.5, 0), fixed(-0.2, 0), fixed(0.9999, 2)].join(&b' '), b"3 -0 1.00");
    assert_eq!(
        [scientific(2.5, 0), scientific(9.96, 1), scientific(1e-100, 2)].join(&b' '),
        b"2e+00 1.0e+01 1.00e-100"
    );
}
