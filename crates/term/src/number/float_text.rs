//! Floats as text.

use super::text::{sign_len, with_word_text};
use smallvec::SmallVec;

type Text = SmallVec<[u8; 32]>;

/// From here on, a float no longer holds every integer.
const EXACT_INTEGERS: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
/// With this many zeros after the point, an exponent is always shorter.
const PLAIN_ZEROS: isize = 4;
/// The most decimals that fit in a word.
const WORD_DECIMALS: u16 = 18;

/// The length of the float that `text` starts with: `[+-]D+[.,]D+`, then maybe `[eE][+-]D+`.
pub fn float_prefix(text: &[u8]) -> Option<usize> {
    let digits_from = |at: usize| {
        let count = text[at..].iter().take_while(|symbol| symbol.is_ascii_digit()).count();
        (count > 0).then_some(at + count)
    };
    let signed_from = |at: usize| digits_from(at + sign_len(&text[at..]));
    let point = signed_from(0).filter(|&at| matches!(text.get(at), Some(b'.' | b',')))?;
    let end = digits_from(point + 1)?;
    let exponent = matches!(text.get(end), Some(b'e' | b'E')).then(|| signed_from(end + 1));
    Some(exponent.flatten().unwrap_or(end))
}

/// The float that is all of `text`, unless it is too large.
pub fn parse_float(text: &[u8]) -> Option<f64> {
    let text = str::from_utf8(text).ok().filter(|_| float_prefix(text) == Some(text.len()))?;
    let value: f64 = text.parse().or_else(|_| text.replace(',', ".").parse()).ok()?;
    value.is_finite().then_some(value)
}

/// The float as C's `%.*e` prints it: the exponent has a sign and at least two digits.
pub fn scientific(value: f64, decimals: u16) -> Text {
    if let Some(text) = scientific_of_moderate(value, decimals.into()) {
        return text;
    }
    let mut text = format!("{value:.*e}", decimals.into());
    let mut exponent = text.rfind('e').map_or(0, |at| at + 1);
    if !text[exponent..].starts_with('-') {
        text.insert(exponent, '+');
    }
    exponent += 1;
    if text.len() - exponent < 2 {
        text.insert(exponent, '0');
    }
    text.into_bytes().into()
}

/// As `scientific`, if the value fits in 128 bits of fixed point. Past 17 digits `format!` needs bignums.
fn scientific_of_moderate(value: f64, decimals: usize) -> Option<Text> {
    const POINT: u32 = 124;
    let magnitude = Some(value.abs()).filter(|magnitude| (1e-20..1e18).contains(magnitude))?;
    // Scaling by a power of two is exact, and leaves no bit behind the point.
    let mut fraction = (magnitude.fract() * (1u128 << POINT) as f64) as u128;
    let mut digits = Text::new();
    if magnitude >= 1.0 {
        write_integer(&mut digits, magnitude as i64);
    }
    let mut exponent = digits.len() as i64 - 1;
    while digits.len() < decimals + 2 {
        let digit = ((fraction * 10) >> POINT) as u8;
        fraction = fraction * 10 % (1 << POINT);
        if digit == 0 && digits.is_empty() { exponent -= 1 } else { digits.push(b'0' + digit) }
    }
    let (kept, dropped) = digits.split_at_mut(decimals + 1);
    let is_past_half = fraction > 0 || dropped[1..].iter().any(|&digit| digit != b'0');
    if dropped[0] > b'5' || dropped[0] == b'5' && (is_past_half || kept[decimals] % 2 == 1) {
        let raised = kept.iter().rposition(|&digit| digit != b'9')?;
        kept[raised] += 1;
        kept[raised + 1..].fill(b'0');
    }
    let mut text = Text::from_slice(&b"-"[..(value < 0.0).into()]);
    text.extend_from_slice(&[kept[0], b'.'][..1 + usize::from(decimals > 0)]);
    text.extend_from_slice(&kept[1..]);
    let (sign, size) = (if exponent < 0 { b'-' } else { b'+' }, exponent.unsigned_abs() as u8);
    text.extend_from_slice(&[b'e', sign, b'0' + size / 10, b'0' + size % 10]);
    Some(text)
}

/// The float with `decimals` digits after the point.
pub fn fixed(value: f64, decimals: u16) -> Text {
    let (magnitude, width) = (value.abs(), usize::from(decimals));
    if magnitude > EXACT_INTEGERS || decimals > WORD_DECIMALS {
        return format!("{value:.width$}").into_bytes().into();
    }
    // As on BEAM, the fraction is scaled as a float, and halves round away from zero.
    let scale = 10u64.pow(decimals.into());
    let scaled = (magnitude.fract() * scale as f64).round() as u64;
    let (whole, fraction) = (magnitude as u64 + scaled / scale, scaled % scale);
    let mut text = Text::from_slice(&b"-"[..value.is_sign_negative().into()]);
    write_integer(&mut text, whole as i64);
    if decimals > 0 {
        // The point takes the place of the one that keeps the fraction's leading zeros.
        let point = text.len();
        write_integer(&mut text, (scale + fraction) as i64);
        text[point] = b'.';
    }
    text
}

fn write_integer(text: &mut Text, value: i64) {
    with_word_text(value < 0, value.unsigned_abs(), 10, |digits| text.extend_from_slice(digits));
}

/// The fewest characters that read back as the finite `value`.
pub fn shortest(value: f64) -> Text {
    let mut buffer = ryu::Buffer::new();
    let plain = buffer.format_finite(value);
    // In this range `ryu` writes no exponent, and one would be shorter only for a run of zeros.
    if (0.1..1e15).contains(&value.abs()) && !plain.ends_with("00.0") {
        return Text::from_slice(plain.as_bytes());
    }
    let mut text = Text::from_slice(&b"-"[..value.is_sign_negative().into()]);
    let (digits, point) = significant_digits(plain.trim_start_matches('-'));
    let start = text.len();
    if value.abs() < EXACT_INTEGERS && point > -PLAIN_ZEROS {
        write_with_point(&mut text, &digits, point);
        // An exponent saves nothing when the point falls among the digits.
        if (0..=digits.len() as isize).contains(&point) {
            return text;
        }
    }
    let mut other = SmallVec::from_slice(&text[..start]);
    write_with_point(&mut other, &digits, 1);
    other.push(b'e');
    write_integer(&mut other, point as i64 - 1);
    if text.len() > start && text.len() <= other.len() { text } else { other }
}

/// The significant digits, and how many of them stand before the point.
fn significant_digits(text: &str) -> (Text, isize) {
    let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let mut digits: SmallVec<_> =
        whole.bytes().chain(fraction.bytes()).skip_while(|&digit| digit == b'0').collect();
    let point = digits.len() as isize - fraction.len() as isize + exponent.parse().unwrap_or(0);
    let Some(last) = digits.iter().rposition(|&digit| digit != b'0') else { return (digits, 0) };
    digits.truncate(last + 1);
    (digits, point)
}

/// Writes the digits with a point after `point` of them, and at least one digit on each side.
fn write_with_point(text: &mut Text, digits: &[u8], point: isize) {
    let digit = |at: isize| usize::try_from(at).ok().and_then(|at| digits.get(at).copied()).unwrap_or(b'0');
    text.extend((0.min(point - 1)..point).map(digit));
    text.push(b'.');
    text.extend((point..(digits.len() as isize).max(point + 1)).map(digit));
}
