//! Prints terms as `erlang:display/1` does.

use crate::NodeName;
use crate::external::Identifier;
use crate::{Atom, Bits, ExternalKind, Fun, Record, Term, View, atom, number};
use std::fmt;
use std::io::Write;

const FLOAT_DECIMALS: u16 = 6;

/// What is left to print.
enum Pending<'p> {
    Text(&'static str),
    Term(Term<'p>),
    /// The elements after a tuple's first.
    Elements(&'p [Term<'p>]),
    /// What follows a list's element.
    Tail(Term<'p>),
}

impl Term<'_> {
    /// The text that `erlang:display/1` prints. Atoms are UTF-8 and strings are Latin-1.
    pub fn display(self) -> Vec<u8> {
        self.display_up_to(usize::MAX)
    }

    /// As `display`, cut short after `limit` bytes.
    pub fn display_up_to(self, limit: usize) -> Vec<u8> {
        let mut printer = Printer { out: Vec::new(), stack: vec![Pending::Term(self)] };
        while let Some(pending) = printer.stack.pop().filter(|_| printer.out.len() < limit) {
            printer.resume(pending);
        }
        printer.out.truncate(limit);
        printer.out
    }
}

impl fmt::Debug for Term<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.display().utf8_chunks().try_for_each(|chunk| {
            f.write_str(chunk.valid())?;
            chunk.invalid().iter().try_for_each(|&latin1| write!(f, "{}", char::from(latin1)))
        })
    }
}

struct Printer<'p> {
    out: Vec<u8>,
    stack: Vec<Pending<'p>>,
}

impl<'p> Printer<'p> {
    fn resume(&mut self, pending: Pending<'p>) {
        match pending {
            Pending::Text(text) => self.text(text),
            Pending::Term(term) => self.term(term),
            Pending::Elements([]) => self.text("}"),
            Pending::Elements([next, rest @ ..]) => self.descend(",", *next, Pending::Elements(rest)),
            Pending::Tail(tail) => match tail.view() {
                View::Nil => self.text("]"),
                View::Cons(head, tail) => self.descend(",", head, Pending::Tail(tail)),
                _ => self.descend("|", tail, Pending::Text("]")),
            },
        }
    }

    fn descend(&mut self, before: &str, term: Term<'p>, after: Pending<'p>) {
        self.text(before);
        self.stack.extend([after, Pending::Term(term)]);
    }

    fn term(&mut self, term: Term<'p>) {
        match term.view() {
            View::Small(_) | View::Big(_) => {
                number::with_integer_text(term, 10, |text| self.out.extend_from_slice(text));
            }
            View::Float(value) => self.out.extend_from_slice(&number::scientific(value, FLOAT_DECIMALS)),
            View::Atom(atom) => self.atom(atom),
            View::Nil => self.text("[]"),
            View::Cons(head, tail) => match printable(term) {
                Some(bytes) => self.quoted(&bytes),
                None => self.descend("[", head, Pending::Tail(tail)),
            },
            View::Tuple([]) => self.text("{}"),
            View::Tuple([first, rest @ ..]) => self.descend("{", *first, Pending::Elements(rest)),
            View::Map(map) => {
                self.text("#");
                self.entries(map.iter(), "=>");
            }
            View::Record(Record { definition, values }) => {
                self.text("#");
                self.term(definition.module());
                self.text(":");
                self.term(definition.name());
                self.entries(definition.fields().iter().copied().zip(values.iter().copied()), "=");
            }
            View::Bits(bits) => self.bits(bits),
            View::Fun(fun) => self.fun(fun),
            View::Pid(_) | View::Port(_) | View::Reference(_) | View::External(_) => {
                Identifier::of(term).inspect(|identifier| self.identifier(identifier));
            }
        }
    }

    fn entries(&mut self, entries: impl Iterator<Item = (Term<'p>, Term<'p>)>, sign: &'static str) {
        self.text("{");
        self.stack.push(Pending::Text("}"));
        let start = self.stack.len();
        let entry = |(key, value)| {
            [Pending::Text(","), Pending::Term(key), Pending::Text(sign), Pending::Term(value)]
        };
        self.stack.extend(entries.flat_map(entry).skip(1));
        self.stack[start..].reverse();
    }

    fn text(&mut self, text: &str) {
        self.out.extend_from_slice(text.as_bytes());
    }

    /// Makes `write!` work on the printer, with no result: writing to a vector cannot fail.
    fn write_fmt(&mut self, text: fmt::Arguments) {
        _ = self.out.write_fmt(text);
    }

    fn atom(&mut self, atom: Atom) {
        let name = atom.name();
        let lower = |char| matches!(char, 'a'..='z' | 'ß'..='ö' | 'ø'..='ÿ');
        let plain = |char| lower(char) || matches!(char, '0'..='9' | '_' | 'A'..='Z' | 'À'..='Ö' | 'Ø'..='Þ');
        if name.starts_with(lower) && name.chars().all(plain) {
            return self.text(name);
        }
        self.text("'");
        for char in name.chars() {
            match char {
                '\'' | '\\' => write!(self, "\\{char}"),
                '\x08' => self.text("\\b"),
                '\t' => self.text("\\t"),
                '\n' => self.text("\\n"),
                '\x0B' => self.text("\\v"),
                '\x0C' => self.text("\\f"),
                '\r' => self.text("\\r"),
                '\0'..' ' | '\u{80}'..'\u{A0}' => write!(self, "\\{:03o}", u32::from(char)),
                _ => write!(self, "{char}"),
            }
        }
        self.text("'");
    }

    fn quoted(&mut self, bytes: &[u8]) {
        self.text("\"");
        for &byte in bytes {
            match byte {
                b'\n' => self.text("\\n"),
                b'"' => self.text("\\\""),
                _ => self.out.push(byte),
            }
        }
        self.text("\"");
    }

    fn bits(&mut self, bits: Bits) {
        let (bytes, odd_bits) = (bits.bytes(), bits.bit_len() % 8);
        self.text("<<");
        if let [whole @ .., last] = &*bytes {
            if odd_bits == 0 && bytes.iter().all(|byte| (b' '..=b'~').contains(byte)) {
                self.quoted(&bytes);
            } else {
                whole.iter().for_each(|byte| write!(self, "{byte},"));
                match odd_bits {
                    0 => write!(self, "{last}"),
                    _ => write!(self, "{}:{odd_bits}", last >> (8 - odd_bits)),
                }
            }
        }
        self.text(">>");
    }

    fn fun(&mut self, Fun { callee, .. }: Fun) {
        if let Some(lambda) = callee.lambda {
            return write!(self, "#Fun<{}.{}.{}>", callee.module, lambda.index, lambda.old_uniq);
        }
        self.text("fun ");
        self.atom(callee.module);
        self.text(":");
        self.atom(callee.name());
        write!(self, "/{}", callee.arity);
    }

    fn identifier(&mut self, identifier: &Identifier) {
        // Another node is shown as the index of its name.
        let named = identifier
            .node
            .filter(|node| ![NodeName::current().name, atom!("nonode@nohost")].contains(&node.name));
        let node = named.map_or(0, |node| node.name.index());
        let number = identifier.pair(0);
        match identifier.kind {
            ExternalKind::Pid => write!(self, "<{node}.{}.{}>", number as u32, number >> 32),
            ExternalKind::Port => write!(self, "#Port<{node}.{number}>"),
            ExternalKind::Reference => {
                write!(self, "#Ref<{node}");
                identifier.numbers.iter().rev().for_each(|number| write!(self, ".{number}"));
                self.text(">");
            }
        }
    }
}

/// The bytes of a proper list of Latin-1 characters that holds no control character but white space.
fn printable(list: Term) -> Option<Vec<u8>> {
    let mut elements = list.elements();
    let visible = |byte: &u8| matches!(byte, b'\t' | b'\n' | b'\r' | b' '..=b'~' | 0xA0..);
    let bytes = elements.by_ref().map(|head| head.decode().ok().filter(visible)).collect::<Option<_>>()?;
    elements.rest().is_nil().then_some(bytes)
}
