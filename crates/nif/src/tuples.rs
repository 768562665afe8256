//! Tuples. C has its own form of a term, so it is shown a copy of the elements.

use crate::abi::{Array, CTerm, Out};
use crate::env::Env;
use purlin_term::Term;
use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::ffi::{c_int, c_uint};

/// A call copies a tuple up to this size each time that it asks.
const SMALL_TUPLE: usize = 32;
/// How many copies a thread keeps for callers that name no environment.
const HOMELESS_COPIES: usize = 256;

/// An environment's copies, by the address of the elements, so that asking again takes no more memory.
#[derive(Default)]
pub struct Copies(BTreeMap<usize, Box<[CTerm]>>);

thread_local!(static HOMELESS: RefCell<VecDeque<Box<[CTerm]>>> = const { RefCell::new(VecDeque::new()) });

fn converted<'a>(elements: &'a [Term]) -> impl Iterator<Item = CTerm> + 'a {
    elements.iter().map(|&element| element.into())
}

impl Copies {
    fn of(&mut self, elements: &[Term]) -> *const CTerm {
        let copy = self.0.entry(elements.as_ptr().addr()).or_default();
        // Another tuple may have come to the same address, once the first was gone.
        if !converted(elements).eq(copy.iter().copied()) {
            *copy = converted(elements).collect();
        }
        copy.as_ptr()
    }
}

fn copy_for(env: Option<&Env>, elements: &[Term]) -> *const CTerm {
    match env {
        Some(env) if elements.len() <= SMALL_TUPLE && !env.is_independent() => {
            let fill = |words: &mut [u64]| {
                words.iter_mut().enumerate().for_each(|(at, word)| *word = CTerm::from(elements[at]).bits());
            };
            env.heap().scratch(elements.len(), fill).as_ptr().cast()
        }
        Some(env) => env.kept().copies.lock().of(elements),
        None => HOMELESS.with_borrow_mut(|copies| {
            copies.truncate(HOMELESS_COPIES);
            copies.push_front(converted(elements).collect());
            copies[0].as_ptr()
        }),
    }
}

#[unsafe(no_mangle)]
extern "C" fn enif_get_tuple(
    env: Option<&Env>,
    term: CTerm,
    arity: Out<c_int>,
    array: Out<*const CTerm>,
) -> c_int {
    let Some(elements) = term.get().as_tuple() else { return 0 };
    arity.set(elements.len() as c_int);
    array.give(Some(copy_for(env, elements)))
}

pub fn tuple_of(env: &Env, elements: &[CTerm]) -> CTerm {
    let mut tuple = env.heap().draft_tuple(elements.len(), Term::NIL);
    tuple.iter_mut().enumerate().for_each(|(at, place)| *place = elements[at].get());
    tuple.finish().into()
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_tuple_from_array(env: &Env, elements: Array<CTerm>, count: c_uint) -> CTerm {
    tuple_of(env, elements.first(count as usize))
}
