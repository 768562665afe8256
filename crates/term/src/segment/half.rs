//! IEEE 754 floats of 16 bits.

const SIGN: u16 = 0x8000;
const INFINITY: u16 = 0x7C00;
const MIN_EXPONENT: i32 = -14;
const FRACTION_BITS: i32 = 10;

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// The nearest half, rounded once, with ties to even.
pub fn encode(value: f64) -> u16 {
    let sign = if value.is_sign_negative() { SIGN } else { 0 };
    let exponent = ((value.abs().to_bits() >> 52) as i32 - 1023).max(MIN_EXPONENT);
    if exponent > 15 {
        return sign | INFINITY;
    }
    // The leading one, and any carry out of the fraction, add to the exponent field.
    let significand = (value.abs() * power_of_two(FRACTION_BITS - exponent)).round_ties_even() as u16;
    sign | ((((exponent - MIN_EXPONENT) as u16) << FRACTION_BITS) + significand)
}

/// The value, if it is finite.
pub fn decode(half: u16) -> Option<f64> {
    let steps = ((half & INFINITY) >> FRACTION_BITS).saturating_sub(1);
    let significand = (half & !SIGN) - (steps << FRACTION_BITS);
    let magnitude = f64::from(significand) * power_of_two(i32::from(steps) + MIN_EXPONENT - FRACTION_BITS);
    (half & INFINITY != INFINITY).then_some(if half & SIGN == 0 { magnitude } else { -magnitude })
}
