//! PCRE2's character tables for ISO 8859-1, which OTP's patterns assume.

const FLIPPED: usize = 256;
const CLASSES: usize = 512;
const TYPES: usize = CLASSES + 10 * 32;

/// Lower case, flipped case, a bitmap for each POSIX class, and type flags.
pub static LATIN1: [u8; TYPES + 256] = {
    let mut tables = [0; TYPES + 256];
    let mut code = 0;
    while code < 256 {
        let byte = code as u8;
        let upper = is_upper(byte);
        let lower = is_upper(byte ^ 0x20) || matches!(byte, 0xAA | 0xB5 | 0xBA | 0xDF | 0xFF);
        let (letter, digit, space) = (upper || lower, byte.is_ascii_digit(), matches!(byte, 9..=13 | b' '));
        let word = letter || digit || byte == b'_';
        let control = matches!(byte, ..0x20 | 0x7F..0xA0);
        let graph = !control && byte != b' ';
        let punctuation = graph && !letter && !digit;

        tables[code] = if upper { byte ^ 0x20 } else { byte };
        tables[FLIPPED + code] = if upper || is_upper(byte ^ 0x20) { byte ^ 0x20 } else { byte };
        let classes = [
            space,
            byte.is_ascii_hexdigit(),
            digit,
            upper,
            lower,
            word,
            graph,
            !control,
            punctuation,
            control,
        ];
        let mut class = 0;
        while class < classes.len() {
            tables[CLASSES + class * 32 + code / 8] |= (classes[class] as u8) << (code % 8);
            class += 1;
        }
        tables[TYPES + code] =
            space as u8 | (letter as u8) << 1 | (lower as u8) << 2 | (digit as u8) << 3 | (word as u8) << 4;
        code += 1;
    }
    tables
};

const fn is_upper(byte: u8) -> bool {
    matches!(byte, b'A'..=b'Z' | 0xC0..=0xD6 | 0xD8..=0xDE)
}
