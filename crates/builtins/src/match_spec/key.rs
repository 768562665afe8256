//! What a specification's source tells about the keys of the objects that it matches.

use super::{is_wildcard, variable};
use purlin_term::{Term, View, atom};
use smallvec::{SmallVec, smallvec};

/// Whether `pattern` matches only itself.
pub fn is_ground(pattern: Term) -> bool {
    let mut pending: SmallVec<[Term; 16]> = smallvec![pattern];
    while let Some(part) = pending.pop() {
        match part.view() {
            View::Tuple(elements) => pending.extend_from_slice(elements),
            View::Cons(head, tail) => pending.extend([tail, head]),
            _ if part.is_map() || is_wildcard(part) => return false,
            _ => {}
        }
    }
    true
}

/// Whether a clause plainly gives an object with the key of the one that it matched.
pub fn keeps_key(clause: Term, key_index: usize) -> bool {
    let check = || {
        let [head, _, body] = clause.as_array()?;
        let (result, _) = body.as_cons().filter(|(_, rest)| rest.is_nil())?;
        if result == atom!("$_") {
            return Some(true);
        }
        let (object, quoted) = unquote(result)?;
        let (old, new) = (*head.as_tuple()?.get(key_index)?, *object.as_tuple()?.get(key_index)?);
        let own_element = new.decode().ok() == Some((atom!(element), key_index + 1, atom!("$_")));
        Some((own_element && !quoted) || rebuilds(old, new, quoted))
    };
    check() == Some(true)
}

/// What `{{...}}` or `{const, Term}` stands for, and whether it was the latter.
fn unquote(expression: Term<'_>) -> Option<(Term<'_>, bool)> {
    match *expression.as_tuple()? {
        [tuple] if tuple.is_tuple() => Some((tuple, false)),
        [form, term] if form == atom!(const) => Some((term, true)),
        _ => None,
    }
}

/// Whether `expression` always gives the term that `pattern` matched.
fn rebuilds<'a>(pattern: Term<'a>, expression: Term<'a>, quoted: bool) -> bool {
    let mut pending = vec![(pattern, expression, quoted)];
    while let Some((pattern, mut expression, mut quoted)) = pending.pop() {
        if expression.is_tuple() && !quoted {
            let Some(unquoted) = unquote(expression) else { return false };
            (expression, quoted) = unquoted;
        }
        match (pattern.view(), expression.view()) {
            (View::Tuple(patterns), View::Tuple(parts)) if patterns.len() == parts.len() => {
                pending.extend(patterns.iter().zip(parts).map(|(&pattern, &part)| (pattern, part, quoted)));
            }
            (View::Cons(head_pattern, tail_pattern), View::Cons(head, tail)) => {
                pending.extend([(head_pattern, head, quoted), (tail_pattern, tail, quoted)]);
            }
            _ => {
                let special = matches!(pattern.atom_name(), Some("_" | "$_" | "$$")) || pattern.is_map();
                if special || pattern != expression || (quoted && variable(pattern).is_some()) {
                    return false;
                }
            }
        }
    }
    true
}
