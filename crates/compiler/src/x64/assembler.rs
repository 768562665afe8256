//! Encodes the x86-64 instructions that the emitter uses, each in its shortest form.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reg(pub u8);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Xmm(pub u8);

pub const RAX: Reg = Reg(0);
pub const RCX: Reg = Reg(1);
pub const RDX: Reg = Reg(2);
pub const RBX: Reg = Reg(3);
pub const RSP: Reg = Reg(4);
pub const RBP: Reg = Reg(5);
pub const RSI: Reg = Reg(6);
pub const RDI: Reg = Reg(7);
pub const XMM0: Xmm = Xmm(0);
pub const XMM1: Xmm = Xmm(1);

/// A register or memory operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rm {
    Direct(u8),
    /// The index is scaled by two to the power given.
    Memory {
        base: Reg,
        index: Option<(Reg, u8)>,
        offset: i32,
    },
}

impl From<Reg> for Rm {
    fn from(register: Reg) -> Rm {
        Rm::Direct(register.0)
    }
}

impl From<Xmm> for Rm {
    fn from(register: Xmm) -> Rm {
        Rm::Direct(register.0)
    }
}

impl Reg {
    pub const fn at(self, offset: i32) -> Rm {
        Rm::Memory { base: self, index: None, offset }
    }

    pub const fn indexed(self, index: Reg, shift: u8, offset: i32) -> Rm {
        Rm::Memory { base: self, index: Some((index, shift)), offset }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Width {
    Byte,
    Word,
    Dword,
    Qword,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Alu {
    Add = 0,
    Or = 1,
    And = 4,
    Sub = 5,
    Xor = 6,
    Cmp = 7,
}

#[derive(Clone, Copy)]
pub enum Shift {
    RotateLeft = 0,
    RotateRight = 1,
    Left = 4,
    Right = 5,
    RightSigned = 7,
}

/// Instructions on one operand; the last three also use `RAX` and `RDX`.
#[derive(Clone, Copy)]
pub enum Unary {
    Negate = 3,
    WideMultiply = 5,
    DivideUnsigned = 6,
    Divide = 7,
}

/// Prefix and opcode of an SSE instruction.
#[derive(Clone, Copy)]
pub struct Sse(Option<u8>, u8);

impl Sse {
    pub const LOAD: Sse = Sse(Some(0xF2), 0x10);
    pub const STORE: Sse = Sse(Some(0xF2), 0x11);
    pub const COPY: Sse = Sse(None, 0x28);
    pub const LOAD_PAIR: Sse = Sse(None, 0x10);
    pub const STORE_PAIR: Sse = Sse(None, 0x11);
    pub const XOR: Sse = Sse(None, 0x57);
    pub const COMPARE: Sse = Sse(Some(0x66), 0x2E);
    pub const ROOT: Sse = Sse(Some(0xF2), 0x51);
    pub const ADD: Sse = Sse(Some(0xF2), 0x58);
    pub const MULTIPLY: Sse = Sse(Some(0xF2), 0x59);
    pub const SUBTRACT: Sse = Sse(Some(0xF2), 0x5C);
    pub const DIVIDE: Sse = Sse(Some(0xF2), 0x5E);
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum If {
    Overflow = 0,
    Below = 2,
    NotBelow = 3,
    Equal = 4,
    NotEqual = 5,
    Above = 7,
    Negative = 8,
    Unordered = 10,
    Less = 12,
    NotLess = 13,
    Greater = 15,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(u32);

/// A forward jump of at most 127 bytes, to be given to `land`.
#[must_use]
pub struct Hop(usize);

#[derive(Default)]
pub struct Assembler {
    code: Vec<u8>,
    labels: Vec<Option<u32>>,
    aliases: Vec<(Label, Label)>,
    /// Four bytes to set to a label's distance from an origin.
    fixups: Vec<(u32, Label, u32)>,
    relocations: Vec<(u32, usize)>,
    /// The end of the last long conditional jump, unless something else leads there.
    reversible: u32,
}

impl Assembler {
    pub fn with_capacity(bytes: usize) -> Self {
        Assembler { code: Vec::with_capacity(bytes), ..Assembler::default() }
    }

    pub fn offset(&self) -> u32 {
        self.code.len() as u32
    }

    pub fn label(&mut self) -> Label {
        self.labels.push(None);
        Label(self.labels.len() as u32 - 1)
    }

    pub fn bind(&mut self, label: Label) {
        self.labels[label.0 as usize] = Some(self.offset());
        self.reversible = 0;
    }

    /// Makes the unbound `label` stand for `other`.
    pub fn alias(&mut self, label: Label, other: Label) {
        self.aliases.push((label, other));
    }

    pub fn here(&mut self) -> Label {
        let label = self.label();
        self.bind(label);
        label
    }

    pub fn offset_of(&self, label: Label) -> Option<u32> {
        self.labels[label.0 as usize]
    }

    /// The code, and the displacements that depend on where it is placed.
    pub fn finish(mut self) -> (Vec<u8>, Vec<(u32, usize)>) {
        for &(label, other) in &self.aliases {
            self.labels[label.0 as usize] = self.labels[other.0 as usize];
        }
        for &(at, label, origin) in &self.fixups {
            let target = self.labels[label.0 as usize].expect("every label that is used gets bound");
            self.code[at as usize..][..4].copy_from_slice(&target.wrapping_sub(origin).to_le_bytes());
        }
        (self.code, self.relocations)
    }

    fn bytes(&mut self, bytes: &[u8]) {
        self.code.extend_from_slice(bytes);
    }

    #[inline]
    fn encode(&mut self, width: Width, opcode: &[u8], reg: u8, rm: Rm) {
        let (base, index) = match rm {
            Rm::Direct(register) => (register, 0),
            Rm::Memory { base, index, .. } => (base.0, index.map_or(0, |(index, _)| index.0)),
        };
        if width == Width::Word {
            self.code.push(0x66);
        }
        let rex = u8::from(width == Width::Qword) << 3 | reg >> 3 << 2 | index >> 3 << 1 | base >> 3;
        // Without a prefix, byte registers 4 to 7 are the high halves of the first four.
        if rex != 0 || width == Width::Byte && matches!(rm, Rm::Direct(4..)) {
            self.code.push(0x40 | rex);
        }
        opcode.iter().for_each(|&byte| self.code.push(byte));
        let (reg, base) = ((reg & 7) << 3, base & 7);
        let Rm::Memory { index, offset, .. } = rm else { return self.code.push(0xC0 | reg | base) };
        let short = i8::try_from(offset).is_ok();
        let mode = if offset == 0 && base != 5 { 0 } else { [0x80, 0x40][usize::from(short)] };
        match index {
            Some((index, shift)) => self.bytes(&[mode | reg | 4, shift << 6 | (index.0 & 7) << 3 | base]),
            None if base == 4 => self.bytes(&[mode | reg | 4, 0x24]),
            None => self.code.push(mode | reg | base),
        }
        match mode {
            0x40 => self.code.push(offset as u8),
            0x80 => self.bytes(&offset.to_le_bytes()),
            _ => {}
        }
    }

    pub fn mov(&mut self, to: Reg, from: impl Into<Rm>) {
        let from = from.into();
        if from != to.into() {
            self.encode(Width::Qword, &[0x8B], to.0, from);
        }
    }

    /// Loads with zero extension.
    pub fn load(&mut self, width: Width, to: Reg, from: impl Into<Rm>) {
        match width {
            Width::Byte => self.encode(width, &[0x0F, 0xB6], to.0, from.into()),
            Width::Word => self.encode(Width::Dword, &[0x0F, 0xB7], to.0, from.into()),
            _ => self.encode(width, &[0x8B], to.0, from.into()),
        }
    }

    pub fn load_signed_dword(&mut self, to: Reg, from: Rm) {
        self.encode(Width::Qword, &[0x63], to.0, from);
    }

    pub fn store(&mut self, to: Rm, from: Reg) {
        self.encode(Width::Qword, &[0x89], from.0, to);
    }

    /// `from` is one of the first four registers.
    pub fn store_byte(&mut self, to: Rm, from: Reg) {
        self.encode(Width::Byte, &[0x88], from.0, to);
    }

    /// Leaves the flags alone.
    pub fn mov_constant(&mut self, to: Reg, value: u64) {
        if let Ok(value) = u32::try_from(value) {
            self.plus_register(false, &[0xB8], to);
            self.bytes(&value.to_le_bytes());
        } else if let Ok(value) = i32::try_from(value as i64) {
            self.store_constant(to.into(), value);
        } else {
            self.plus_register(true, &[0xB8], to);
            self.bytes(&value.to_le_bytes());
        }
    }

    pub fn store_constant(&mut self, to: Rm, value: i32) {
        self.encode(Width::Qword, &[0xC7], 0, to);
        self.bytes(&value.to_le_bytes());
    }

    /// An instruction whose last opcode byte holds the register.
    fn plus_register(&mut self, wide: bool, opcode: &[u8], register: Reg) {
        if wide || register.0 >= 8 {
            self.code.push(0x40 | u8::from(wide) << 3 | register.0 >> 3);
        }
        self.bytes(opcode);
        self.code.last_mut().into_iter().for_each(|last| *last += register.0 & 7);
    }

    pub fn lea(&mut self, width: Width, to: Reg, address: Rm) {
        self.encode(width, &[0x8D], to.0, address);
    }

    pub fn lea_label(&mut self, to: Reg, label: Label) {
        self.bytes(&[0x48 | to.0 >> 3 << 2, 0x8D, (to.0 & 7) << 3 | 5]);
        self.displacement(label, self.offset() + 4);
    }

    /// `width` is `Dword` or `Qword`.
    pub fn alu(&mut self, op: Alu, width: Width, to: Reg, from: impl Into<Rm>) {
        self.encode(width, &[(op as u8) << 3 | 3], to.0, from.into());
    }

    pub fn alu_memory(&mut self, op: Alu, to: Rm, from: Reg) {
        self.encode(Width::Qword, &[(op as u8) << 3 | 1], from.0, to);
    }

    pub fn alu_constant(&mut self, op: Alu, width: Width, to: impl Into<Rm>, value: i32) {
        let (opcode, size) = match width {
            Width::Byte => (0x80, 1),
            _ if i8::try_from(value).is_ok() => (0x83, 1),
            Width::Word => (0x81, 2),
            _ => (0x81, 4),
        };
        self.encode(width, &[opcode], op as u8, to.into());
        self.bytes(&value.to_le_bytes()[..size]);
    }

    /// With four bytes for the constant, however small it is.
    pub fn long_alu_constant(&mut self, op: Alu, width: Width, to: Reg, value: i32) {
        self.encode(width, &[0x81], op as u8, to.into());
        self.bytes(&value.to_le_bytes());
    }

    pub fn test_byte(&mut self, operand: impl Into<Rm>, mask: u8) {
        match operand.into() {
            Rm::Direct(0) => self.code.push(0xA8),
            operand => self.encode(Width::Byte, &[0xF6], 0, operand),
        }
        self.code.push(mask);
    }

    /// Sets the flags by the register's value.
    pub fn test(&mut self, register: Reg) {
        self.encode(Width::Qword, &[0x85], register.0, register.into());
    }

    pub fn shift(&mut self, op: Shift, register: Reg, count: u32) {
        if count != 0 {
            self.encode(Width::Qword, &[0xC1], op as u8, register.into());
            self.code.push(count as u8);
        }
    }

    pub fn shift_by_cl(&mut self, op: Shift, register: Reg) {
        self.encode(Width::Qword, &[0xD3], op as u8, register.into());
    }

    pub fn unary(&mut self, op: Unary, operand: Reg) {
        self.encode(Width::Qword, &[0xF7], op as u8, operand.into());
    }

    pub fn multiply(&mut self, to: Reg, by: Reg) {
        self.encode(Width::Qword, &[0x0F, 0xAF], to.0, by.into());
    }

    pub fn multiply_constant(&mut self, to: Reg, from: Reg, by: i32) {
        self.encode(Width::Qword, &[0x69], to.0, from.into());
        self.bytes(&by.to_le_bytes());
    }

    /// Fills `RDX` with the sign of `RAX`.
    pub fn extend_sign(&mut self) {
        self.bytes(&[0x48, 0x99]);
    }

    pub fn swap_bytes(&mut self, register: Reg) {
        self.plus_register(true, &[0x0F, 0xC8], register);
    }

    pub fn mov_if(&mut self, condition: If, to: Reg, from: Reg) {
        self.encode(Width::Qword, &[0x0F, 0x40 | condition as u8], to.0, from.into());
    }

    pub fn push(&mut self, register: Reg) {
        self.plus_register(false, &[0x50], register);
    }

    pub fn pop(&mut self, register: Reg) {
        self.plus_register(false, &[0x58], register);
    }

    pub fn sse(&mut self, Sse(prefix, opcode): Sse, register: Xmm, operand: impl Into<Rm>) {
        self.code.extend(prefix);
        self.encode(Width::Dword, &[0x0F, opcode], register.0, operand.into());
    }

    pub fn bits_to_float(&mut self, to: Xmm, from: Reg) {
        self.code.push(0x66);
        self.encode(Width::Qword, &[0x0F, 0x6E], to.0, from.into());
    }

    pub fn float_to_bits(&mut self, to: Reg, from: Xmm) {
        self.code.push(0x66);
        self.encode(Width::Qword, &[0x0F, 0x7E], from.0, to.into());
    }

    pub fn integer_to_float(&mut self, to: Xmm, from: Reg) {
        // Clearing first breaks the dependency on the register's old value.
        self.sse(Sse::XOR, to, to);
        self.code.push(0xF2);
        self.encode(Width::Qword, &[0x0F, 0x2A], to.0, from.into());
    }

    /// Four bytes that give `label`'s distance from the offset `origin`.
    pub fn displacement(&mut self, label: Label, origin: u32) {
        self.fixups.push((self.offset(), label, origin));
        self.bytes(&[0; 4]);
    }

    fn branch(&mut self, short: u8, long: &[u8], label: Label) {
        let back = self.offset_of(label).map(|target| i64::from(target) - i64::from(self.offset()) - 2);
        match back.and_then(|distance| i8::try_from(distance).ok()) {
            Some(distance) => self.bytes(&[short, distance as u8]),
            None => self.long_branch(long, label),
        }
    }

    fn long_branch(&mut self, opcode: &[u8], label: Label) {
        self.bytes(opcode);
        self.displacement(label, self.offset() + 4);
    }

    pub fn jump(&mut self, label: Label) {
        self.branch(0xEB, &[0xE9], label);
    }

    pub fn jump_if(&mut self, condition: If, label: Label) {
        self.branch(0x70 | condition as u8, &[0x0F, 0x80 | condition as u8], label);
        self.reversible = self.offset();
    }

    /// If the last instruction is a conditional jump to the unbound `from`, makes it go to `to` when it would
    /// not have been taken.
    pub fn reverse(&mut self, from: Label, to: Label) -> bool {
        let end = self.offset();
        match self.fixups.last_mut() {
            Some((at, label, _)) if self.reversible == end && *at + 4 == end && *label == from => *label = to,
            _ => return false,
        }
        self.code[end as usize - 5] ^= 1;
        true
    }

    /// A harmless instruction. Returns the offset and the byte that make it a jump.
    pub fn dormant_jump(&mut self, label: Label) -> (u32, u8) {
        // `test eax, imm32`
        self.long_branch(&[0xA9], label);
        (self.offset() - 5, 0xE9)
    }

    /// Pads so that `bytes`, which start after `skipped` more, lie in one aligned word.
    pub fn keep_in_word(&mut self, skipped: u32, bytes: u32) {
        let within_word = (self.offset() + skipped) % 8;
        self.nops(if within_word + bytes > 8 { 8 - within_word } else { 0 });
    }

    pub fn hop_if(&mut self, condition: If) -> Hop {
        self.bytes(&[0x70 | condition as u8, 0]);
        Hop(self.code.len())
    }

    pub fn hop(&mut self) -> Hop {
        self.bytes(&[0xEB, 0]);
        Hop(self.code.len())
    }

    pub fn land(&mut self, Hop(from): Hop) {
        self.code[from - 1] = i8::try_from(self.code.len() - from).expect("a hop is short") as u8;
        self.reversible = 0;
    }

    /// A five-byte call or jump to a label.
    pub fn go(&mut self, is_call: bool, label: Label) {
        self.long_branch(&[0xE9 - u8::from(is_call)], label);
    }

    /// A five-byte call or jump to an address.
    pub fn go_far(&mut self, is_call: bool, address: usize) {
        self.bytes(&[0xE9 - u8::from(is_call), 0, 0, 0, 0]);
        self.relocations.push((self.offset() - 4, address));
    }

    pub fn go_indirect(&mut self, is_call: bool, target: impl Into<Rm>) {
        self.encode(Width::Dword, &[0xFF], if is_call { 2 } else { 4 }, target.into());
    }

    pub fn ret(&mut self) {
        self.code.push(0xC3);
    }

    pub fn trap(&mut self) {
        self.bytes(&[0x0F, 0x0B]);
    }

    pub fn nops(&mut self, mut bytes: u32) {
        const NOPS: [&[u8]; 5] =
            [&[0x90], &[0x66, 0x90], &[0x0F, 0x1F, 0], &[0x0F, 0x1F, 0x40, 0], &[0x0F, 0x1F, 0x44, 0, 0]];
        while bytes > 0 {
            let nop = NOPS[bytes.min(5) as usize - 1];
            self.bytes(nop);
            bytes -= nop.len() as u32;
        }
    }
}

#[test]
fn awkward_operands_decode_as_meant() {
    let mut a = Assembler::default();
    a.mov(Reg(12), Reg(12).at(0));
    a.mov(RAX, Reg(13).at(0));
    a.store(RSP.at(1024), Reg(9));
    a.test_byte(RSI, 7);
    a.load(Width::Byte, RAX, RDI);
    a.alu_constant(Alu::Cmp, Width::Word, RBP.indexed(Reg(12), 3, -5), 0x126);
    a.mov_constant(Reg(8), u64::MAX);
    a.sse(Sse::ADD, Xmm(15), Xmm(2));
    a.swap_bytes(Reg(10));
    let listing = super::disassemble(&a.finish().0, 0);
    let instructions: Vec<_> =
        listing.lines().filter_map(|line| line.split_once("  ")).map(|(_, text)| text).collect();
    let expected = [
        "mov r12,[r12]",
        "mov rax,[r13]",
        "mov [rsp+0x400],r9",
        "test sil,0x7",
        "movzx eax,dil",
        "cmp word ptr [rbp+r12*8-0x5],0x126",
        "mov r8,0xffffffffffffffff",
        "addsd xmm15,xmm2",
        "bswap r10",
    ];
    assert_eq!(instructions, expected);
}
