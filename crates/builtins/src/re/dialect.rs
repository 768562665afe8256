//! Makes PCRE2 read a pattern as PCRE 8, the library of OTP 27, does.
//!
//! PCRE 8 takes as literals several things that PCRE2 refuses or gives a meaning: an unknown escape, `\x`
//! with no digits, a hyphen after a set such as `\w` in a class, and `{,n}` or a quantifier with blanks.

use memchr::memmem;

/// A pattern for PCRE2.
#[derive(Default)]
pub struct Translation {
    pub pattern: Vec<u8>,
    /// Where each change ends in `pattern`, and in the source.
    changes: Vec<(usize, usize)>,
}

impl Translation {
    /// `utf_with_tables` says that subjects are UTF-8 and that `\w` means Latin-1's letters.
    pub fn new(source: &[u8], utf_with_tables: bool) -> Translation {
        let source = &source[..memchr::memchr(0, source).unwrap_or(source.len())];
        let mut translation = Translation::default();
        let (mut at, mut in_class, mut after_set, mut groups) = (0, false, false, 0);
        while at < source.len() {
            let rest = &source[at..];
            let len = token_len(rest, in_class).min(rest.len());
            let token = &rest[..len];
            let literal = match *token {
                [b'\\', b'x'] if !rest.get(2).is_some_and(u8::is_ascii_hexdigit) => Some(0),
                [b'\\', letter] if b"FIJMOTYijmqy".contains(&letter) => Some(letter),
                [b'\\', letter] if in_class && b"ABCGKRXZgkz".contains(&letter) => Some(letter),
                // With that many groups before it, it is a reference to one.
                [b'\\', digit @ (b'8' | b'9')] if !in_class && !refers_back(&rest[1..], groups) => {
                    Some(digit)
                }
                [b'\\', b'c', 0x7F] => Some(b'?'),
                [b'-'] if after_set => Some(b'-'),
                [b'{'] if !in_class && is_loose_quantifier(&rest[1..]) => Some(b'{'),
                _ => None,
            };
            after_set = in_class
                && match token {
                    [b'\\', letter, ..] => b"DHPSVWdhpsvw".contains(letter),
                    _ => token.starts_with(b"[:"),
                };
            in_class = if in_class { token != b"]" } else { token[0] == b'[' };
            groups += usize::from(!in_class && token == b"(" && opens_group(&rest[1..]));
            at += len;
            match literal {
                Some(byte) => translation.push_changed(format!("\\x{byte:02X}").as_bytes(), at),
                // In UTF-8, PCRE2 would not start a match of a bare `\w` at a letter beyond ASCII.
                None if utf_with_tables && !in_class && token == b"\\w" => {
                    translation.push_changed(b"[\\w]", at)
                }
                None => translation.pattern.extend(token),
            }
        }
        translation
    }

    /// For a release that has PCRE2 itself.
    pub fn unchanged(source: &[u8]) -> Translation {
        Translation { pattern: source.to_vec(), changes: Vec::new() }
    }

    fn push_changed(&mut self, text: &[u8], source_end: usize) {
        self.pattern.extend(text);
        self.changes.push((self.pattern.len(), source_end));
    }

    /// The position in the source that `offset` in the pattern came from.
    pub fn source_offset(&self, offset: usize) -> usize {
        let last = self.changes.iter().rfind(|(end, _)| *end <= offset);
        last.map_or(offset, |(end, source_end)| offset - end + source_end)
    }
}

/// The length of the run at the start of `rest` that is kept or changed as one.
fn token_len(rest: &[u8], in_class: bool) -> usize {
    let through = |end: &[u8]| memmem::find(&rest[2..], end).map_or(rest.len(), |at| 2 + at + end.len());
    match rest {
        [b'\\', b'Q', ..] => through(b"\\E"),
        [b'\\', b'p' | b'P' | b'x' | b'o', b'{', ..] => through(b"}"),
        [b'\\', b'c' | b'p' | b'P', ..] => 3,
        [b'\\', ..] => 2,
        [b'[', b':', name @ ..] if in_class => {
            let len =
                name.iter().take_while(|byte| byte.is_ascii_alphabetic() || b"^<>".contains(byte)).count();
            if name[len..].starts_with(b":]") { len + 4 } else { 1 }
        }
        _ if in_class => 1,
        [b'(', b'?', b'#', ..] => through(b")"),
        [b'[', b'^', b']', ..] => 3,
        [b'[', b'^' | b']', ..] => 2,
        _ => 1,
    }
}

/// Whether the number that `digits` starts with is that of one of the first `groups`.
fn refers_back(digits: &[u8], groups: usize) -> bool {
    let digits = digits.iter().take_while(|byte| byte.is_ascii_digit());
    digits.fold(0usize, |number, digit| number.saturating_mul(10).saturating_add((digit - b'0').into()))
        <= groups
}

/// Whether what follows a parenthesis makes it capture.
fn opens_group(rest: &[u8]) -> bool {
    match rest {
        [b'?', b'<', b'=' | b'!', ..] => false,
        [b'?', b'<' | b'\'', ..] | [b'?', b'P', b'<', ..] => true,
        _ => !matches!(rest, [b'?' | b'*', ..]),
    }
}

/// Whether what follows a brace is a quantifier only to PCRE2.
fn is_loose_quantifier(rest: &[u8]) -> bool {
    let len = rest.iter().take_while(|byte| byte.is_ascii_digit() || b", \t".contains(byte)).count();
    rest.get(len) == Some(&b'}') && (rest[0] == b',' || rest[..len].iter().any(u8::is_ascii_whitespace))
}

/// PCRE 8's words for a PCRE2 compile error, where they differ. Programs match on them.
pub fn message(code: i32) -> Option<&'static str> {
    Some(match code - 100 {
        9 => "nothing to repeat",
        14 => "missing )",
        18 => "missing ) after comment",
        19 => "parentheses are too deeply nested (stack check)",
        22 => "unmatched parentheses",
        24 => "malformed number or name after (?(",
        25 => "lookbehind assertion is not fixed length",
        27 => "conditional group contains more than two branches",
        28 => "assertion expected after (?( or (?(?C)",
        34 => "character value in \\x{} or \\o{} is too large",
        37 => "PCRE does not support \\L, \\l, \\N{name}, \\U, or \\u",
        42 => "syntax error in subpattern name (missing terminator)",
        43 => "two named subpatterns have the same name",
        44 => "group name must start with a non-digit",
        47 => "unknown property name after \\P or \\p",
        54 => "DEFINE group contains more than one branch",
        74 => "setting UTF is disabled by the application",
        78 => "digits missing in \\x{} or \\o{}",
        _ if code < 0 => "invalid UTF-8 string",
        _ => return None,
    })
}
