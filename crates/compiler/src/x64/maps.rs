//! Reading and updating flat maps by immediate keys. All else is slow.

use super::branches::is_immediate;
use super::objects::arity_of;
use super::*;
use crate::{KEY_HINTS, NATIVE_REGISTERS};
use purlin_beam::Kinds;
use purlin_term::layout::*;

/// The value whose index is in `RCX`, of the flat map that `map`, which has this tag, points at.
const fn value_in(map: Reg, tag: u64) -> Rm {
    map.indexed(RCX, 3, 16 - tag as i32)
}

/// Sets the flags to equal if the key whose index is in `RCX` is `key`. The keys are in `RAX`.
fn test_key(a: &mut Assembler, key: Result<i32, Reg>) {
    let candidate = RAX.indexed(RCX, 3, 8 - TAG_TUPLE as i32);
    match key {
        Ok(key) => a.alu_constant(Alu::Cmp, Qword, candidate, key),
        Err(key) => a.alu_memory(Alu::Cmp, candidate, key),
    }
}

/// Leaves the index of `key` in `RCX`. The keys are in `RAX`.
fn search(a: &mut Assembler, key: Result<i32, Reg>, missing: Label) {
    a.load(Dword, RCX, arity_of(RAX));
    let next = a.here();
    a.alu_constant(Alu::Sub, Dword, RCX, 1);
    a.jump_if(If::Below, missing);
    test_key(a, key);
    a.jump_if(If::NotEqual, next);
}

/// Loads a map's keys to `RAX`. A trie has its size, which is no pointer, in their place.
fn load_keys(a: &mut Assembler, map: Reg, trie: Label) {
    a.mov(RAX, field_of(map, TAG_MAP, 1));
    a.test_byte(RAX, POINTER_BIT as u8);
    a.jump_if(If::Equal, trie);
}

impl<'a, 'm> Emitter<'a, 'm> {
    /// As `search`, but for a constant it first tries the index at which this instruction last found it.
    /// Uses `RDX` if the key is not short.
    fn find_key(&mut self, site: &Site, key: Source, missing: Label) {
        let Some(key) = short(key) else {
            let key = self.register(key, RDX);
            return search(&mut self.a, Err(key), missing);
        };
        let position = self.function.positions[site.position as usize];
        let identity = (self.environment.module_token(position.function.unit) as u64
            ^ u64::from(position.line) << 32
            ^ key as u64)
            .wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let hint = CONTEXT.at(self.layout.key_hints + (identity >> (64 - KEY_HINTS.ilog2())) as i32);
        let found = self.a.label();
        let elsewhere = self.later(move |this| {
            search(&mut this.a, Ok(key), missing);
            this.a.store_byte(hint, RCX);
            this.a.jump(found);
        });
        self.a.load(Byte, RCX, hint);
        self.a.alu(Alu::Cmp, Dword, RCX, arity_of(RAX));
        self.a.jump_if(If::NotBelow, elsewhere);
        test_key(&mut self.a, Ok(key));
        self.a.jump_if(If::NotEqual, elsewhere);
        self.a.bind(found);
    }

    pub(super) fn map_get(&mut self, site: &Rc<Site>, key_first: bool) {
        let (map_at, key_at) = (usize::from(key_first), usize::from(!key_first));
        let (key, known_key) = site.operands[key_at];
        let sure = is_immediate((key, known_key));
        if !sure && (short(key).is_some() || known_key.is(Kinds::BITSTRING | Kinds::TUPLE | Kinds::CONS)) {
            return self.native_with_result(site);
        }
        let slow = self.slow_path(site);
        if !sure {
            let key = self.register(key, RDX);
            self.a.test_byte(key, POINTER_BIT as u8);
            self.a.jump_if(If::NotEqual, slow);
        }
        let map = self.register(site.source(map_at), RAX);
        if !site.known(map_at).is(Kinds::MAP) {
            require_tag(&mut self.a, map, TAG_MAP, RCX, slow);
        }
        load_keys(&mut self.a, map, slow);
        self.find_key(site, key, site.fail.unwrap_or(slow));
        let map = self.register(site.source(map_at), RAX);
        self.a.mov(site.target(), value_in(map, TAG_MAP));
    }

    /// The copy is made above the heap's top, so giving up leaves nothing behind. If no value changes, the
    /// map stays shared.
    pub(super) fn map_replace(&mut self, site: &Rc<Site>) {
        let (slow, map) = (self.slow_path(site), self.register(site.source(0), RDX));
        require_tag(&mut self.a, map, TAG_MAP, RAX, slow);
        load_keys(&mut self.a, map, slow);
        self.a.load(Dword, RCX, arity_of(RAX));
        self.a.alu_constant(Alu::Add, Dword, RCX, 1);
        let next = self.a.here();
        self.a.sse(Sse::LOAD, XMM0, map.indexed(RCX, 3, -(TAG_MAP as i32)));
        self.a.sse(Sse::STORE, XMM0, HEAP.indexed(RCX, 3, 0));
        self.a.alu_constant(Alu::Sub, Dword, RCX, 1);
        self.a.jump_if(If::NotBelow, next);
        let changes = CONTEXT.at(self.layout.scratch);
        self.a.store_constant(changes, 0);
        for &[(key, _), (value, _)] in site.operands[NATIVE_REGISTERS..].as_chunks().0 {
            self.find_key(site, key, slow);
            self.load(RDX, value);
            self.a.alu(Alu::Xor, Qword, RDX, value_in(HEAP, 0));
            self.a.alu_memory(Alu::Xor, value_in(HEAP, 0), RDX);
            self.a.alu_memory(Alu::Or, changes, RDX);
        }
        let (source, target, done) = (site.source(0), site.target(), site.done);
        let unchanged = self.later(move |this| {
            this.load(target, source);
            this.a.jump(done);
        });
        self.a.jump_if(If::Equal, unchanged);
        self.a.load(Dword, RCX, arity_of(RAX));
        self.a.lea(Qword, site.target(), HEAP.at(TAG_MAP as i32));
        self.a.lea(Qword, HEAP, value_in(HEAP, 0));
    }
}
