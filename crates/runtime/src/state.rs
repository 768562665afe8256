//! State that later crates keep in a node or subnode, found by its type.

use std::any::{Any, TypeId};
use std::sync::OnceLock;

/// A list that only grows, so reading it writes no shared memory.
#[derive(Default)]
pub(crate) struct States(OnceLock<Box<Entry>>);

struct Entry {
    id: TypeId,
    value: Box<dyn Any + Send + Sync>,
    rest: States,
}

impl States {
    #[inline]
    pub fn get<T: Default + Any + Send + Sync>(&self) -> &T {
        let id = TypeId::of::<T>();
        let mut list = self;
        loop {
            let new = || Box::new(Entry { id, value: Box::new(T::default()), rest: States::default() });
            let entry = list.0.get_or_init(new);
            if entry.id == id
                && let Some(value) = entry.value.downcast_ref()
            {
                return value;
            }
            list = &entry.rest;
        }
    }
}
