//! Copying bits between byte slices.

/// Copies `len` bits, leaving the target's other bits as they are. Offsets count from a byte's top.
#[inline]
pub fn copy_bits(source: &[u8], from: usize, target: &mut [u8], to: usize, len: usize) {
    if (from | to | len).is_multiple_of(8) {
        copy_bytes(&source[from / 8..][..len / 8], &mut target[to / 8..][..len / 8]);
    } else {
        copy_unaligned(source, from, target, to, len);
    }
}

/// Short copies are two overlapping moves, which cost less than a call to `memcpy`.
#[inline(always)]
pub(super) fn copy_bytes(source: &[u8], target: &mut [u8]) {
    let len = source.len();
    let mut both_ends = |width: usize| {
        target[..width].copy_from_slice(&source[..width]);
        target[len - width..].copy_from_slice(&source[len - width..]);
    };
    match len {
        0 => {}
        1 => both_ends(1),
        2..4 => both_ends(2),
        4..8 => both_ends(4),
        8..=16 => both_ends(8),
        _ => target.copy_from_slice(source),
    }
}

fn copy_unaligned(source: &[u8], mut from: usize, target: &mut [u8], mut to: usize, len: usize) {
    let end = to + len;
    while to < end {
        if to.is_multiple_of(8) && end - to >= 8 {
            let whole = (end - to) / 8;
            let (source, target, shift) = (&source[from / 8..], &mut target[to / 8..][..whole], from % 8);
            if shift == 0 {
                target.copy_from_slice(&source[..whole]);
            } else {
                for (byte, pair) in target.iter_mut().zip(source.windows(2)) {
                    *byte = pair[0] << shift | pair[1] >> (8 - shift);
                }
            }
            (from, to) = (from + whole * 8, to + whole * 8);
        } else {
            let count = (8 - to % 8).min(8 - from % 8).min(end - to);
            let mask = (0xFF00u16 >> count) as u8 >> (to % 8);
            let moved = source[from / 8] << (from % 8) >> (to % 8);
            target[to / 8] = target[to / 8] & !mask | moved & mask;
            (from, to) = (from + count, to + count);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bit(bytes: &[u8], at: usize) -> u8 {
        bytes[at / 8] >> (7 - at % 8) & 1
    }

    #[test]
    fn copying_changes_exactly_the_bits_asked_for() {
        let source = [0xA7, 0x19, 0xE4, 0x5B, 0xC2, 0x3D];
        for (from, to, len) in (0..9).flat_map(|f| (0..9).flat_map(move |t| (0..40).map(move |l| (f, t, l))))
        {
            let mut target = [0x55; 7];
            copy_bits(&source, from, &mut target, to, len);
            for at in 0..56 {
                let inside = (to..to + len).contains(&at);
                assert_eq!(
                    bit(&target, at),
                    if inside { bit(&source, at - to + from) } else { at as u8 % 2 }
                );
            }
        }
    }
}
