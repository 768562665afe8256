//! What terms share by reference count: the bytes of large binaries, and resources.
#![allow(unsafe_code)]

use crate::layout::{Kind, address_in, field};
use crate::{FromTerm, Heap, IntoTerm, Reference, Term, binary_memory};
use hashbrown::HashMap;
use parking_lot::Mutex;
use std::any::Any;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, LazyLock, Weak};

/// A Rust value that Erlang holds as a reference. It is dropped when the last term for it dies,
/// on any thread and maybe inside a collection, so `drop` must not wait for a process.
pub trait Resource: Any + Send + Sync {
    /// Bytes that it keeps alive, which hasten collection.
    fn weight(&self) -> usize {
        0
    }
}

pub(crate) enum Shared {
    Bytes(Vec<u8>),
    Resource { number: u64, published: AtomicBool, value: Box<dyn Resource> },
}

/// Resources whose reference has been written out, and so may come back as a number.
static PUBLISHED: LazyLock<Mutex<HashMap<u64, Weak<Shared>>>> = LazyLock::new(Mutex::default);

/// How many of them there are for each remainder of a number, so that most references need no look at the table.
fn published_like(number: u64) -> &'static AtomicU32 {
    static COUNTS: [AtomicU32; 1024] = [const { AtomicU32::new(0) }; _];
    &COUNTS[number as usize % COUNTS.len()]
}

impl Shared {
    pub fn bytes(bytes: Vec<u8>) -> Arc<Shared> {
        binary_memory::add(bytes.capacity());
        Arc::new(Shared::Bytes(bytes))
    }

    pub fn weight(&self) -> usize {
        match self {
            Shared::Bytes(bytes) => bytes.capacity(),
            Shared::Resource { value, .. } => value.weight(),
        }
    }

    #[inline]
    fn value<T: Resource>(&self) -> Option<&T> {
        match self {
            Shared::Resource { value, .. } => (&**value as &dyn Any).downcast_ref(),
            Shared::Bytes(_) => None,
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        match self {
            Shared::Bytes(bytes) => binary_memory::add(bytes.capacity().wrapping_neg()),
            Shared::Resource { number, published, .. } => {
                if *published.get_mut() {
                    PUBLISHED.lock().remove(number);
                    published_like(*number).fetch_sub(1, Relaxed);
                }
            }
        }
    }
}

/// # Safety
/// `object` must be a buffer or resource that holds its count for `'a`.
#[inline]
pub(crate) unsafe fn of<'a>(object: *const u64) -> &'a Shared {
    // SAFETY: the field came from `Arc::into_raw`.
    unsafe { &*(*object.add(field::COUNTED) as *const Shared) }
}

/// Gives a bitwise copy of a buffer or resource its own count. Only the original may append.
///
/// # Safety
/// `copy` must be such a copy, whose original is alive.
#[inline]
pub(crate) unsafe fn retain(copy: *mut u64) {
    // SAFETY: the original's count keeps the `Arc` alive.
    unsafe {
        Arc::increment_strong_count(*copy.add(field::COUNTED) as *const Shared);
        if *copy as u8 == Kind::Buffer as u8 {
            copy.add(field::BUFFER_LIMIT).write(0);
        }
    }
}

/// # Safety
/// `object` must be a buffer or resource that holds a count and is not used again.
#[inline]
pub(crate) unsafe fn release(object: *const u64) {
    // SAFETY: by the contract above.
    unsafe { Arc::decrement_strong_count(*object.add(field::COUNTED) as *const Shared) }
}

/// A binary's buffer or a resource that a heap keeps alive.
#[derive(Clone, Copy)]
pub struct Held {
    pub is_binary: bool,
    pub address: usize,
    pub bytes: usize,
    /// How many objects, on all heaps, hold it.
    pub count: usize,
}

impl Held {
    /// # Safety
    /// `object` must be a buffer or resource that holds its count.
    pub(crate) unsafe fn of(object: *const u64) -> Held {
        // SAFETY: the field came from `Arc::into_raw`, and the count is not given up.
        let shared =
            ManuallyDrop::new(unsafe { Arc::from_raw(*object.add(field::COUNTED) as *const Shared) });
        Held {
            is_binary: matches!(**shared, Shared::Bytes(_)),
            address: Arc::as_ptr(&shared) as usize,
            // A buffer that can be appended to has no length of its own.
            bytes: match &**shared {
                Shared::Bytes(bytes) if !bytes.is_empty() => bytes.len(),
                other => other.weight(),
            },
            count: Arc::strong_count(&shared),
        }
    }
}

/// A counted pointer to a resource. As a term it is a reference.
pub struct Handle<T> {
    shared: Arc<Shared>,
    number: u64,
    marker: PhantomData<T>,
}

impl<T: Resource> Handle<T> {
    pub fn new(value: T) -> Self {
        let number = Reference::unique().number();
        let shared = Shared::Resource { number, published: AtomicBool::new(false), value: Box::new(value) };
        Handle { shared: Arc::new(shared), number, marker: PhantomData }
    }

    /// The reference that its terms compare equal to.
    pub fn reference(&self) -> Reference {
        Reference::from_parts(self.number, 0)
    }
}

/// A pointer to a resource that does not keep it alive.
pub struct WeakHandle<T> {
    shared: Weak<Shared>,
    number: u64,
    marker: PhantomData<T>,
}

impl<T: Resource> Handle<T> {
    pub fn downgrade(&self) -> WeakHandle<T> {
        WeakHandle { shared: Arc::downgrade(&self.shared), number: self.number, marker: PhantomData }
    }

    /// What a slice names as its owner when the resource holds its bytes.
    pub(crate) fn into_buffer(self, heap: &Heap) -> Term<'_> {
        heap.counted(Kind::Buffer, self.shared, [0, 0])
    }
}

impl<T> WeakHandle<T> {
    /// The resource, unless it has been dropped.
    pub fn upgrade(&self) -> Option<Handle<T>> {
        Some(Handle { shared: self.shared.upgrade()?, number: self.number, marker: PhantomData })
    }

    /// The reference that the resource's terms compare equal to.
    pub fn reference(&self) -> Reference {
        Reference::from_parts(self.number, 0)
    }

    /// Takes back a handle that was given to `mem::forget`.
    ///
    /// # Safety
    /// There must be such a handle, which no other call has taken back.
    pub unsafe fn reclaim(&self) -> Handle<T> {
        // SAFETY: the forgotten handle's count is still held.
        let shared = unsafe { Arc::from_raw(self.shared.as_ptr()) };
        Handle { shared, number: self.number, marker: PhantomData }
    }
}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        Handle { shared: self.shared.clone(), number: self.number, marker: PhantomData }
    }
}

impl<T: Resource> Deref for Handle<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        match &*self.shared {
            // SAFETY: a handle is made only for a resource of type `T`.
            Shared::Resource { value, .. } => unsafe { &*(&raw const **value).cast::<T>() },
            Shared::Bytes(_) => unreachable!("a handle holds a resource"),
        }
    }
}

impl<'p, T: Resource> IntoTerm<'p> for Handle<T> {
    fn into_term(self, heap: &'p Heap) -> Term<'p> {
        heap.counted(Kind::Resource, self.shared, [self.number])
    }
}

impl<'p, T: Resource> FromTerm<'p> for Handle<T> {
    fn from_term(term: Term<'p>) -> Option<Self> {
        term.as_resource::<T>()?;
        Some(Handle {
            shared: term.shared_arc()?,
            number: term.as_reference()?.number(),
            marker: PhantomData,
        })
    }
}

impl<'p> Term<'p> {
    #[inline]
    pub(crate) fn shared(self) -> Option<&'p Shared> {
        let counted = matches!(self.boxed_kind(), Some(Kind::Resource | Kind::Buffer));
        // SAFETY: the object holds its count while the term is valid.
        counted.then(|| unsafe { of(address_in(self.bits())) })
    }

    fn shared_arc(self) -> Option<Arc<Shared>> {
        self.shared()?;
        let pointer = *self.words().first()? as *const Shared;
        // SAFETY: the pointer came from `Arc::into_raw`, and the new count is taken first.
        unsafe {
            Arc::increment_strong_count(pointer);
            Some(Arc::from_raw(pointer))
        }
    }

    /// The resource that this reference stands for, if it is a `T`.
    #[inline]
    pub fn as_resource<T: Resource>(self) -> Option<&'p T> {
        self.shared()?.value()
    }

    /// Lets `Heap::revive` find this reference's resource. Call it when writing a reference out.
    pub fn publish(self) {
        if let Some(shared) = self.shared_arc()
            && let Shared::Resource { number, published, .. } = &*shared
        {
            PUBLISHED.lock().entry(*number).or_insert_with(|| {
                published_like(*number).fetch_add(1, Relaxed);
                Arc::downgrade(&shared)
            });
            published.store(true, Relaxed);
        }
    }
}

impl Heap {
    /// The term for a reference that was read back in, with its resource if that is still alive.
    pub fn revive(&self, reference: Reference) -> Term<'_> {
        let number = reference.number();
        if reference.hint() == 0
            && published_like(number).load(Relaxed) > 0
            && let Some(shared) = { PUBLISHED.lock().get(&number).and_then(Weak::upgrade) }
        {
            return self.counted(Kind::Resource, shared, [number]);
        }
        self.term(reference)
    }
}
