//! The order of terms that hold hash tries, which asks questions of its own and so needs a richer stack.

use super::{Opened, open};
use crate::{Map, Term};
use std::cmp::Ordering::{self, Equal, Greater, Less};

/// Two terms, and whether to compare them exactly.
type Question<'p> = (Term<'p>, Term<'p>, bool);

enum Frame<'p> {
    Pair(Question<'p>),
    Fields(&'p [Term<'p>], &'p [Term<'p>], bool),
    Search(Box<Search<'p>>),
}

#[cold]
pub(super) fn walk_with_tries<'p>(a: Term<'p>, b: Term<'p>, exact: bool) -> Ordering {
    let mut stack = vec![Frame::Pair((a, b, exact))];
    let mut answer = Equal;
    while let Some(frame) = stack.pop() {
        let (a, b, exact) = match frame {
            Frame::Search(mut search) => match search.resume(answer) {
                Some(question) => {
                    stack.push(Frame::Search(search));
                    question
                }
                None => {
                    answer = search.best.map_or(Equal, |(_, order)| order);
                    continue;
                }
            },
            _ if answer.is_ne() => continue,
            Frame::Pair(question) => question,
            Frame::Fields([a, a_rest @ ..], [b, b_rest @ ..], exact) => {
                if !a_rest.is_empty() {
                    stack.push(Frame::Fields(a_rest, b_rest, exact));
                }
                (*a, *b, exact)
            }
            Frame::Fields(..) => continue,
        };
        answer = Equal;
        if a.is(b) {
            continue;
        }
        if let (Some(a), Some(b)) = (a.as_cons(), b.as_cons()) {
            stack.extend([Frame::Pair((a.1, b.1, exact)), Frame::Pair((a.0, b.0, exact))]);
            continue;
        }
        match open(a, b, exact) {
            Opened::Settled(order) => answer = order,
            Opened::Fields(a, b) => stack.push(Frame::Fields(a, b, exact)),
            Opened::FlatMaps(a, b) => {
                stack.extend([Frame::Fields(&a[1..], &b[1..], exact), Frame::Pair((a[0], b[0], true))]);
            }
            Opened::Tries(a, b) => stack.push(Frame::Search(Box::new(Search::new(a, b, exact)))),
        }
    }
    answer
}

/// Orders two tries without sorting them, by finding the least key at which they differ.
struct Search<'p> {
    /// Keys not yet looked at, each with its two values.
    candidates: Vec<[Term<'p>; 3]>,
    /// The least key so far whose values differ, and their order.
    best: Option<(Term<'p>, Ordering)>,
    asked: Asked<'p>,
    exact: bool,
}

#[derive(Clone, Copy)]
enum Asked<'p> {
    Nothing,
    /// Whether this candidate's key is below the best.
    Key([Term<'p>; 3]),
    /// The order of this key's values.
    Values(Term<'p>),
}

impl<'p> Search<'p> {
    fn new(a: Map<'p>, b: Map<'p>, exact: bool) -> Self {
        let same_keys = a.iter().zip(b.iter()).all(|((a, _), (b, _))| a == b);
        let candidates = if same_keys {
            let entries = a.iter().zip(b.iter()).map(|((key, a), (_, b))| [key, a, b]);
            entries.filter(|[_, a, b]| !a.is(*b)).collect()
        } else {
            // Keys come before values: the map with the least key that the other lacks is the lesser.
            let only_in = |map: Map<'p>, other: Map<'p>, order: Ordering| {
                let lacking = map.iter().filter(move |(key, _)| other.get(*key).is_none());
                lacking.map(move |(key, _)| [key, Term::small(order as i64), Term::small(0)])
            };
            only_in(a, b, Less).chain(only_in(b, a, Greater)).collect()
        };
        Search { candidates, best: None, asked: Asked::Nothing, exact }
    }

    /// Takes the answer to the last question, and asks the next.
    fn resume(&mut self, answer: Ordering) -> Option<Question<'p>> {
        match self.asked {
            Asked::Key(candidate) if answer.is_lt() => return Some(self.ask_values(candidate)),
            Asked::Values(key) if answer.is_ne() => self.best = Some((key, answer)),
            _ => {}
        }
        let candidate = self.candidates.pop()?;
        let Some((best, _)) = self.best else { return Some(self.ask_values(candidate)) };
        self.asked = Asked::Key(candidate);
        Some((candidate[0], best, true))
    }

    fn ask_values(&mut self, [key, a, b]: [Term<'p>; 3]) -> Question<'p> {
        self.asked = Asked::Values(key);
        (a, b, self.exact)
    }
}
