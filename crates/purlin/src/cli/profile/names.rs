//! The names of frames, as each language writes them.

use purlin_runtime::Place;

/// The text of a frame. What the folded format or XML cannot hold is written as Erlang's `\x{3B}`.
pub fn shown(place: Place) -> String {
    let name = match place {
        Place::Function { module, function, arity, .. } => function_name(module, function, arity),
        Place::Runtime(work) => format!("[{}]", in_words(work)),
    };
    let mut shown = String::with_capacity(name.len());
    for (at, character) in name.char_indices() {
        // A line of folded stacks is trimmed, and may be a comment.
        let is_bad_start = at == 0 && (character == '#' || character.is_whitespace());
        if character == ';' || is_bad_start || !is_visible(character) {
            shown += &format!("\\x{{{:X}}}", u32::from(character));
        } else {
            shown.push(character);
        }
    }
    shown
}

/// Whether it can stand in one line of XML.
pub fn is_visible(character: char) -> bool {
    !character.is_control() && !matches!(character, '\u{FFFE}' | '\u{FFFF}')
}

fn function_name(module: &str, function: &str, arity: u8) -> String {
    let elixir = module.strip_prefix("Elixir.");
    let named = |function: &str, arity: u8| match (elixir, function.strip_prefix("MACRO-")) {
        // A macro's first argument is its caller's environment.
        (Some(module), Some(name)) if arity > 0 => format!("{module}.{name}/{}", arity - 1),
        (Some(module), _) => format!("{module}.{function}/{arity}"),
        (None, _) => format!("{module}:{function}/{arity}"),
    };
    let Some((parent, parent_arity, kind, number)) = generated(function) else {
        return named(function, arity);
    };
    let kind = match kind {
        "fun" if elixir.is_some() => "fn",
        "lc$^" | "lbc$^" | "mc$^" | "zlc$^" => "comprehension",
        // The compiler has written out a function of `lists` here.
        _ if kind.starts_with("lists^") => "loop",
        other => other.trim_end_matches("$^"),
    };
    // After a space, the number would be read as a count of samples.
    format!("{} {kind}#{number}", named(parent, parent_arity))
}

/// The parts of a name that the compiler has made, such as `-map/2-fun-0-` or `-map/2-lc$^1/1-0-`.
fn generated(function: &str) -> Option<(&str, u8, &str, u32)> {
    let (rest, number) = function.strip_prefix('-')?.strip_suffix('-')?.rsplit_once('-')?;
    let (parent, kind) = rest.rsplit_once('-')?;
    let (parent, arity) = parent.rsplit_once('/')?;
    // A named fun has its name and arity as its kind.
    let kind = kind.split_inclusive("$^").next()?;
    Some((parent, arity.parse().ok()?, kind.split('/').next()?, number.parse().ok()?))
}

/// `MapPut` as `map put`.
fn in_words(work: &str) -> String {
    let spaced = |letter: char| letter.is_uppercase().then_some(' ').into_iter().chain(letter.to_lowercase());
    work.chars().flat_map(spaced).skip_while(|&letter| letter == ' ').collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_read_as_in_their_language() {
        for (module, function, expected) in [
            ("lists", "foldl", "lists:foldl/3"),
            ("Elixir.Enum", "reduce", "Enum.reduce/3"),
            ("Elixir.Kernel", "MACRO-if", "Kernel.if/2"),
            ("Elixir.My.App", "-run/1-fun-2-", "My.App.run/1 fn#2"),
            ("Elixir.Enum", "-reduce/3-lists^foldl/2-0-", "Enum.reduce/3 loop#0"),
            ("shop", "-a-b/1-fun-0-", "shop:a-b/1 fun#0"),
            ("shop", "-total/1-lc$^1/1-0-", "shop:total/1 comprehension#0"),
            ("shop", "-total/1-Loop/2-1-", "shop:total/1 Loop#1"),
            ("shop", "-odd-", "shop:-odd-/3"),
            ("# a;b", "<é>\n", "\\x{23} a\\x{3B}b:<é>\\x{A}/3"),
        ] {
            assert_eq!(shown(Place::Function { module, function, arity: 3, is_native: false }), expected);
        }
        assert_eq!(shown(Place::Runtime("MapPutAll")), "[map put all]");
    }
}
