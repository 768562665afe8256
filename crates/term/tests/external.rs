//! The external format and printing, against bytes and text from OTP 27.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use purlin_term::external::{DecodeOptions, EncodeOptions, decode, encode};
use purlin_term::*;

/// The minor version and compression level, the term as displayed, and its bytes.
#[rustfmt::skip]
const VECTORS: &[(u8, u8, &str, &str)] = &[
    (2, 0, r#"[0,255,256,-1,2147483648,-2147483648,1152921504606846976,-18446744073709551616]"#, "836C00000008610061FF620000010062FFFFFFFF6E04000000008062800000006E080000000000000000106E09010000000000000000016A"),
    (2, 0, r#"{1.500000e+00,-0.000000e+00,1.000000e+100}"#, "836803463FF80000000000004680000000000000004654B249AD2594C37D"),
    (0, 0, r#"-1.500000e-07"#, "83632D312E3439393939393939393939393939393933323132652D303700000000"),
    (2, 0, r#"['',ok,'a@b',å,'aλ','\n\001\'\205']"#, "836C00000006770077026F6B77036140627702C3A5770361CEBB77050A0127C2856A"),
    (1, 0, r#"[å,'λ']"#, "836C00000002640001E57702CEBB6A"),
    (2, 0, r#"{"a\"\n\","È",[1,2],[1|2],[],{}}"#, "8368066B000461220A5C6B0001C86B000201026C00000001610161026A6800"),
    (2, 0, r#"[<<>>,<<"a\"b">>,<<1,200>>,<<1,5:3>>]"#, "836C000000046D000000006D000000036122626D0000000201C84D000000020301A06A"),
    (2, 0, r#"#{2=>#{},1.000000e+00=>[x],{k}=>"v"}"#, "83740000000361027400000000463FF00000000000006C000000017701786A680177016B6B000176"),
    (2, 0, r#"{fun lists:sort/1,#Fun<m.3.123456>}"#, "8368027177056C697374737704736F7274610170000000460100000000000000000000000000000000000000030000000177016D6103620001E24058770D6E6F6E6F6465406E6F686F737400000000000000000000000068016A"),
    (2, 0, r#"[<0.5.2>,#Port<0.5000000000>,#Ref<0.3.2.1>]"#, "836C0000000358770D6E6F6E6F6465406E6F686F737400000005000000020000000078770D6E6F6E6F6465406E6F686F7374000000012A05F200000000005A0003770D6E6F6E6F6465406E6F686F7374000000000000000100000002000000036A"),
    (2, 6, r#""aaaaaaaaaaaaaa""#, "836B000E6161616161616161616161616161"),
    (2, 6, r#""aaaaaaaaaaaaaaa""#, "835000000012789CCB66E04F4405003600062A"),
    (2, 6, r#""to be or not to be, to be or not to be""#, "835000000029789CCB66502BC957484A55C82F52C8CB2F510073741430C5000D0D0D2A"),
 ];

struct Named(&'static str, u32);

const UNNAMED: Named = Named("nonode@nohost", 0);

impl Host for Named {
    fn knows(&self, _: Atom, _: Atom, _: u8) -> bool {
        true
    }

    fn node_name(&self) -> NodeName {
        NodeName { name: Atom::builtin(self.0), creation: self.1 }
    }

    fn export(&self, module: Atom, function: Atom, arity: u8) -> Result<&'static Callee> {
        Ok(Box::leak(Box::new(Callee {
            address: 0.into(),
            module,
            function: function.into(),
            arity,
            lambda: None,
        })))
    }

    fn lambda(&self, module: Atom, lambda: Lambda, arity: u8) -> Result<&'static Callee> {
        let (function, lambda) = (Default::default(), Some(lambda));
        Ok(Box::leak(Box::new(Callee { address: 0.into(), module, function, arity, lambda })))
    }
}

fn unhex(text: &str) -> Vec<u8> {
    (0..text.len()).step_by(2).map(|at| u8::from_str_radix(&text[at..at + 2], 16).unwrap()).collect()
}

fn read<'p>(heap: &'p Heap, host: &Named, bytes: &[u8]) -> Result<Term<'p>> {
    decode(heap, host, bytes, DecodeOptions::default()).map(|(term, _)| term)
}

fn write(term: Term, host: &Named) -> Vec<u8> {
    encode(term, host, EncodeOptions::default()).unwrap()
}

#[test]
fn bytes_and_text_match_otp() {
    let heap = Heap::new();
    for &(minor_version, compression, text, hex) in VECTORS {
        let bytes = unhex(hex);
        let followed = [&bytes[..], b"more"].concat();
        let (term, used) = decode(&heap, &UNNAMED, &followed, DecodeOptions::default()).unwrap();
        assert_eq!((format!("{term:?}").as_str(), used), (text, bytes.len()));
        let options = EncodeOptions { minor_version, compression, ..Default::default() };
        assert_eq!(encode(term, &UNNAMED, options), Ok(bytes), "{text}");
    }
}

#[test]
fn every_truncation_is_refused() {
    let heap = Heap::new();
    for bytes in VECTORS.iter().map(|vector| unhex(vector.3)) {
        (0..bytes.len()).for_each(|len| assert_eq!(read(&heap, &UNNAMED, &bytes[..len]), Err(Error::Badarg)));
    }
}

#[test]
fn false_lengths_and_repeated_keys_are_refused() {
    let heap = Heap::new();
    let lengths = ["69", "6C", "6D", "6F", "74", "50"].map(|tag| format!("83{tag}FFFFFFFF6A"));
    let others = ["8374000000026A6A6A6A", "834D0000000000", "835000000000789CCB0200006B006B"];
    for hex in lengths.iter().map(String::as_str).chain(others) {
        assert_eq!(read(&heap, &UNNAMED, &unhex(hex)), Err(Error::Badarg), "{hex}");
    }
    assert!(heap.used_words() < 64);
}

#[test]
fn safe_decoding_makes_no_atom() {
    let (heap, bytes) = (Heap::new(), b"\x83w\x06unseen");
    assert!(decode(&heap, &UNNAMED, bytes, DecodeOptions { safe: true, ..Default::default() }).is_err());
    assert_eq!(Atom::existing("unseen"), None);
    assert_eq!(read(&heap, &UNNAMED, bytes).unwrap().atom_name(), Some("unseen"));
}

#[test]
fn identifiers_survive_a_trip_through_another_node() {
    struct Token(u8);
    impl Resource for Token {}
    let (heap, here, there) = (Heap::new(), Named("here@host", 7), Named("there@host", 9));
    let hinted = Reference::unique().with_hint(u64::MAX - 1);
    let own =
        heap.term((Handle::new(Token(3)), Pid((1 << 56) - 2), PortId(1 << 40), Reference::unique(), hinted));
    let abroad = read(&heap, &there, &write(own, &here)).unwrap();
    assert!(abroad.as_tuple().unwrap().iter().all(|term| term.as_external().is_some()));
    let back = read(&heap, &here, &write(abroad, &there)).unwrap();
    assert_eq!(back, own);
    assert_eq!(back.as_tuple().unwrap()[0].as_resource::<Token>().map(|token| token.0), Some(3));
}

#[test]
fn the_local_form_outlives_a_change_of_name() {
    let heap = Heap::new();
    let term = heap.term((Pid(4), 1));
    let mut bytes = encode(term, &UNNAMED, EncodeOptions { local: true, ..Default::default() }).unwrap();
    assert_eq!(read(&heap, &Named("new@host", 1), &bytes), Ok(term));
    *bytes.last_mut().unwrap() ^= 1;
    assert_eq!(read(&heap, &UNNAMED, &bytes), Err(Error::Badarg));
}

#[test]
fn depth_needs_no_native_stack() {
    let heap = Heap::new();
    let term = (0..200_000).fold(Term::NIL, |inner, _| heap.term((heap.list([heap.map([(0, inner)])]), 1)));
    assert!(read(&heap, &UNNAMED, &write(term, &UNNAMED)) == Ok(term));
    assert_eq!(term.display().len(), 200_000 * "{[#{0=>}],1}".len() + "[]".len());
}

#[test]
fn only_lists_of_up_to_65535_bytes_are_strings() {
    let heap = Heap::new();
    assert_eq!([65535, 65536].map(|len| write(heap.list(vec![7; len]), &UNNAMED)[1]), *b"kl");
}

/// Runs a program of steps that each push a term or gather some into a container.
fn build<'p>(heap: &'p Heap, steps: &[(u8, i64)]) -> Term<'p> {
    let mut stack = Vec::new();
    for &(step, seed) in steps {
        let size = seed.unsigned_abs() as usize % 80;
        let parts = if step < 3 { stack.split_off(stack.len().saturating_sub(size % 5)) } else { Vec::new() };
        stack.push(match step {
            0 => heap.tuple(&parts),
            1 => heap.list_with_tail(parts.iter().skip(1), parts.first().copied().unwrap_or(Term::NIL)),
            2 => heap.map(parts.iter().zip(parts.iter().rev())).term(),
            3 => heap.map((0..size).map(|key| ((key,), seed))).term(),
            4 => heap.term(seed >> (size % 64)),
            5 => heap.integer(seed < 0, &vec![seed as u64; size]),
            6 => heap.float(seed as f64 / 7.0),
            7 => heap.bits_from_vec(vec![seed as u8; 100], size * 9),
            _ => Atom::new(&"é".repeat(size * 3)).unwrap().into(),
        });
    }
    heap.list(stack)
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn terms_round_trip(
        steps in prop::collection::vec((0..9u8, any::<i64>()), 0..30),
        (minor_version, compression, deterministic, local) in (0..3u8, 0..2u8, any::<bool>(), any::<bool>()),
    ) {
        let heap = Heap::new();
        let term = build(&heap, &steps);
        let bytes = encode(term, &UNNAMED, EncodeOptions { minor_version, compression, deterministic, local }).unwrap();
        prop_assert_eq!(decode(&heap, &UNNAMED, &bytes, DecodeOptions::default()), Ok((term, bytes.len())));
    }

    #[test]
    fn damaged_input_is_refused_or_gives_a_sound_term(damage in prop::collection::vec((any::<usize>(), 0..132u8), 1..4)) {
        let heap = Heap::new();
        for mut bytes in VECTORS.iter().map(|vector| unhex(vector.3)) {
            let len = bytes.len();
            damage.iter().for_each(|&(at, byte)| bytes[at % len] = byte);
            if let Ok(term) = read(&heap, &UNNAMED, &bytes) {
                let again = read(&heap, &UNNAMED, &write(term, &UNNAMED)).unwrap();
                prop_assert_eq!(again.display(), term.display());
            }
        }
    }
}
