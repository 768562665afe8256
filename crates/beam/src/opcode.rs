//! The instruction set, with each instruction's operands.

use crate::validate::Kind;

macro_rules! opcodes {
    ($($(#[$doc:meta])* $variant:ident = $number:literal, $name:literal, [$($kind:ident),*];)*) => {
        /// The instructions that some release loads. Each variant lists its operands in order.
        ///
        /// - *src* and named values: an x or y register, atom, nil, integer or literal.
        /// - *dst* and *context*: an x or y register.
        /// - *fail* and *label*: a non-zero `Label` of the same function. *Fail?* may be 0, for "raise"
        ///   or "cannot fail".
        /// - Arities, sizes, units, indices, *live* (the x registers in use), *import*, *lambda* and
        ///   *flags*: `Unsigned`. In *flags*, 2 is little-endian, 4 signed and 16 native-endian.
        /// - Tuple sizes and indices are capped at [`TUPLE_LIMIT`](crate::TUPLE_LIMIT), except in `update_record`.
        /// - *flag list*: `Nil`, or a `Literal` that should be a list of atoms such as `little`, `signed`
        ///   and `native`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum Opcode {
            $($(#[$doc])* $variant = $number,)*
        }

        static OPCODES: [Option<Opcode>; 256] = {
            let mut table = [None; 256];
            $(table[$number] = Some(Opcode::$variant);)*
            table
        };

        static SIGNATURES: [&[Kind]; 256] = {
            let mut table: [&[Kind]; 256] = [&[]; 256];
            $(table[$number] = &[$(Kind::$kind),*];)*
            table
        };

        impl Opcode {
            /// The name in BEAM assembly.
            pub fn name(self) -> &'static str {
                match self {
                    $(Opcode::$variant => $name,)*
                }
            }
        }
    };
}

impl Opcode {
    /// The instruction with this number in a file.
    #[inline]
    pub fn from_number(number: u8) -> Option<Opcode> {
        OPCODES[usize::from(number)]
    }

    /// Whether control never passes to the next instruction.
    #[inline]
    pub fn is_terminator(self) -> bool {
        use Opcode::*;
        matches!(
            self,
            FuncInfo
                | Return
                | Jump
                | SelectVal
                | SelectTupleArity
                | CallLast
                | CallOnly
                | CallExtLast
                | CallExtOnly
                | ApplyLast
                | Wait
                | LoopRecEnd
                | Badmatch
                | Badrecord
                | IfEnd
                | CaseEnd
                | TryCaseEnd
                | Raise
        )
    }

    /// Whether its `Unsigned` operands are tuple sizes or indices that come straight from the source.
    pub(crate) fn measures_tuples(self) -> bool {
        use Opcode::*;
        matches!(self, TestArity | IsTaggedTuple | SelectTupleArity | GetTupleElement | SetTupleElement)
    }

    #[inline]
    pub(crate) fn signature(self) -> &'static [Kind] {
        SIGNATURES[self as usize]
    }
}

opcodes! {
    /// Label number, as `Unsigned`.
    Label = 1, "label", [Define];
    /// Module, function, arity. Raises `function_clause`.
    FuncInfo = 2, "func_info", [Atom, Atom, Arity];
    /// Ends the module. Never part of a decoded function.
    IntCodeEnd = 3, "int_code_end", [];
    /// Arity, entry label.
    Call = 4, "call", [Arity, Callee];
    /// Arity, entry label, frame size.
    CallLast = 5, "call_last", [Arity, Callee, Slots];
    /// Arity, entry label.
    CallOnly = 6, "call_only", [Arity, Callee];
    /// Arity, import.
    CallExt = 7, "call_ext", [Arity, Import];
    /// Arity, import, frame size.
    CallExtLast = 8, "call_ext_last", [Arity, Import, Slots];
    /// Import, dst.
    Bif0 = 9, "bif0", [Bif0, Register];
    /// Fail?, import, src, dst.
    Bif1 = 10, "bif1", [Fail, Bif1, Source, Register];
    /// Fail?, import, src, src, dst.
    Bif2 = 11, "bif2", [Fail, Bif2, Source, Source, Register];
    /// Frame size, live.
    Allocate = 12, "allocate", [Slots, Live];
    /// Frame size, heap words, live.
    AllocateHeap = 13, "allocate_heap", [Slots, Count, Live];
    /// Heap words, live.
    TestHeap = 16, "test_heap", [Count, Live];
    /// Frame size.
    Deallocate = 18, "deallocate", [Slots];
    /// Returns x0.
    Return = 19, "return", [];
    /// Sends x1 to x0; the result is in x0.
    Send = 20, "send", [];
    /// Takes the current message out of the mailbox.
    RemoveMessage = 21, "remove_message", [];
    /// Ends a receive that timed out.
    Timeout = 22, "timeout", [];
    /// Label for when no message is left, dst (always x0).
    LoopRec = 23, "loop_rec", [Jump, X0];
    /// Label of the `loop_rec`. Moves to the next message.
    LoopRecEnd = 24, "loop_rec_end", [Jump];
    /// Label to go to when a message arrives.
    Wait = 25, "wait", [Jump];
    /// Label to go to when a message arrives, timeout src. Falls through on timeout.
    WaitTimeout = 26, "wait_timeout", [Jump, Source];
    /// Fail, src, src.
    IsLt = 39, "is_lt", [Jump, Source, Source];
    /// Fail, src, src.
    IsGe = 40, "is_ge", [Jump, Source, Source];
    /// Fail, src, src.
    IsEq = 41, "is_eq", [Jump, Source, Source];
    /// Fail, src, src.
    IsNe = 42, "is_ne", [Jump, Source, Source];
    /// Fail, src, src.
    IsEqExact = 43, "is_eq_exact", [Jump, Source, Source];
    /// Fail, src, src.
    IsNeExact = 44, "is_ne_exact", [Jump, Source, Source];
    /// Fail, src.
    IsInteger = 45, "is_integer", [Jump, Source];
    /// Fail, src.
    IsFloat = 46, "is_float", [Jump, Source];
    /// Fail, src.
    IsNumber = 47, "is_number", [Jump, Source];
    /// Fail, src.
    IsAtom = 48, "is_atom", [Jump, Source];
    /// Fail, src.
    IsPid = 49, "is_pid", [Jump, Source];
    /// Fail, src.
    IsReference = 50, "is_reference", [Jump, Source];
    /// Fail, src.
    IsPort = 51, "is_port", [Jump, Source];
    /// Fail, src.
    IsNil = 52, "is_nil", [Jump, Source];
    /// Fail, src.
    IsBinary = 53, "is_binary", [Jump, Source];
    /// Fail, src.
    IsList = 55, "is_list", [Jump, Source];
    /// Fail, src.
    IsNonemptyList = 56, "is_nonempty_list", [Jump, Source];
    /// Fail, src.
    IsTuple = 57, "is_tuple", [Jump, Source];
    /// Fail, tuple, size.
    TestArity = 58, "test_arity", [Jump, Source, Size];
    /// Src, default label, list of (constant, label). A constant may be a big integer or a float literal.
    SelectVal = 59, "select_val", [Source, Jump, ValueCases];
    /// Tuple, default label, list of (size, label).
    SelectTupleArity = 60, "select_tuple_arity", [Source, Jump, SizeCases];
    /// Label.
    Jump = 61, "jump", [Jump];
    /// Y register, label of the `catch_end`.
    Catch = 62, "catch", [Y, Jump];
    /// Y register. The value of the `catch` is in x0.
    CatchEnd = 63, "catch_end", [Y];
    /// Src, dst.
    Move = 64, "move", [Source, Register];
    /// Cons, head dst, tail dst.
    GetList = 65, "get_list", [Source, Register, Register];
    /// Tuple, index from 0, dst.
    GetTupleElement = 66, "get_tuple_element", [Source, Size, Register];
    /// Value, tuple, index from 0. Mutates the tuple.
    SetTupleElement = 67, "set_tuple_element", [Source, Source, Size];
    /// Head, tail, dst.
    PutList = 69, "put_list", [Source, Source, Register];
    /// Src.
    Badmatch = 72, "badmatch", [Source];
    /// Raises `if_clause`.
    IfEnd = 73, "if_end", [];
    /// Src. Raises `case_clause`.
    CaseEnd = 74, "case_end", [Source];
    /// Arity. The fun is in the x register after the arguments.
    CallFun = 75, "call_fun", [Arity];
    /// Fail, src.
    IsFunction = 77, "is_function", [Jump, Source];
    /// Arity, import.
    CallExtOnly = 78, "call_ext_only", [Arity, Import];
    /// Fail?, size src, unit, flags, src. Written by OTP 24.
    BsPutInteger = 89, "bs_put_integer", [Fail, Source, Unit, Flags, Source];
    /// Fail?, size src or `all`, unit, flags, src. Written by OTP 24.
    BsPutBinary = 90, "bs_put_binary", [Fail, Source, Unit, Flags, Source];
    /// Fail?, size src, unit, flags, src. Written by OTP 24.
    BsPutFloat = 91, "bs_put_float", [Fail, Source, Unit, Flags, Source];
    /// Length in bytes, string offset. Written by OTP 24.
    BsPutString = 92, "bs_put_string", [Count, ByteString];
    /// Src and float register, or float register and dst.
    Fmove = 96, "fmove", [FloatFrom, FloatTo];
    /// Number src, float register.
    Fconv = 97, "fconv", [Source, Fr];
    /// Label 0, two float registers, float dst.
    Fadd = 98, "fadd", [NoLabel, Fr, Fr, Fr];
    /// Label 0, two float registers, float dst.
    Fsub = 99, "fsub", [NoLabel, Fr, Fr, Fr];
    /// Label 0, two float registers, float dst.
    Fmul = 100, "fmul", [NoLabel, Fr, Fr, Fr];
    /// Label 0, two float registers, float dst.
    Fdiv = 101, "fdiv", [NoLabel, Fr, Fr, Fr];
    /// Label 0, float register, float dst.
    Fnegate = 102, "fnegate", [NoLabel, Fr, Fr];
    /// Y register, label of the `try_case`.
    Try = 104, "try", [Y, Jump];
    /// Y register.
    TryEnd = 105, "try_end", [Y];
    /// Y register. Leaves class, reason and raw stack trace in x0, x1 and x2.
    TryCase = 106, "try_case", [Y];
    /// Src. Raises `try_clause`.
    TryCaseEnd = 107, "try_case_end", [Source];
    /// Raw stack trace (which holds the class), reason.
    Raise = 108, "raise", [Source, Source];
    /// Fail?, bytes (`Unsigned` or src), extra heap words, live, flags, dst. Written by OTP 24.
    BsInit2 = 109, "bs_init2", [Fail, SizeOrSource, Count, Live, Flags, Register];
    /// Fail?, a, b, unit, dst: a + b * unit. Written by OTP 24.
    BsAdd = 111, "bs_add", [Fail, Source, Source, Unit, Register];
    /// Arity. Module and function are in the two x registers after the arguments.
    Apply = 112, "apply", [Arity];
    /// Arity, frame size.
    ApplyLast = 113, "apply_last", [Arity, Slots];
    /// Fail, src.
    IsBoolean = 114, "is_boolean", [Jump, Source];
    /// Fail, src, arity src.
    IsFunction2 = 115, "is_function2", [Jump, Source, Source];
    /// Fail, context, live, size src, unit, flags, dst.
    BsGetInteger2 = 117, "bs_get_integer2", [Jump, Register, Live, Source, Unit, Flags, Register];
    /// Fail, context, live, size src, unit, flags, dst.
    BsGetFloat2 = 118, "bs_get_float2", [Jump, Register, Live, Source, Unit, Flags, Register];
    /// Fail, context, live, size src or `all`, unit, flags, dst.
    BsGetBinary2 = 119, "bs_get_binary2", [Jump, Register, Live, Source, Unit, Flags, Register];
    /// Fail, context, size src or `all`, unit, flags.
    BsSkipBits2 = 120, "bs_skip_bits2", [Jump, Register, Source, Unit, Flags];
    /// Fail, context, exact bits left.
    BsTestTail2 = 121, "bs_test_tail2", [Jump, Register, Size];
    /// Fail?, live, import, src, dst.
    GcBif1 = 124, "gc_bif1", [Fail, Live, Bif1, Source, Register];
    /// Fail?, live, import, src, src, dst.
    GcBif2 = 125, "gc_bif2", [Fail, Live, Bif2, Source, Source, Register];
    /// Fail, src.
    IsBitstr = 129, "is_bitstr", [Jump, Source];
    /// Fail, context, non-zero unit that must divide the bits left.
    BsTestUnit = 131, "bs_test_unit", [Jump, Register, Divisor];
    /// Fail, context, length in bits, string offset.
    BsMatchString = 132, "bs_match_string", [Jump, Register, Count, BitString];
    /// Turns the size hint in x0 into an empty binary to append to, in x0.
    BsInitWritable = 133, "bs_init_writable", [];
    /// Fail?, added bits src, extra heap words, live, unit, binary, flags, dst. Written by OTP 24.
    BsAppend = 134, "bs_append", [Fail, Source, Count, Live, Unit, Source, Flags, Register];
    /// Fail?, added bits src, unit, binary, flags, dst. Written by OTP 24.
    BsPrivateAppend = 135, "bs_private_append", [Fail, Source, Unit, Source, Flags, Register];
    /// Slots to drop from y0 up, slots that remain.
    Trim = 136, "trim", [Slots, Slots];
    /// Fail?, bits (`Unsigned` or src), extra heap words, live, flags, dst. Written by OTP 24.
    BsInitBits = 137, "bs_init_bits", [Fail, SizeOrSource, Count, Live, Flags, Register];
    /// Fail, context, live, flags, dst.
    BsGetUtf8 = 138, "bs_get_utf8", [Jump, Register, Live, Flags, Register];
    /// Fail, context, live, flags.
    BsSkipUtf8 = 139, "bs_skip_utf8", [Jump, Register, Live, Flags];
    /// Fail, context, live, flags, dst.
    BsGetUtf16 = 140, "bs_get_utf16", [Jump, Register, Live, Flags, Register];
    /// Fail, context, live, flags.
    BsSkipUtf16 = 141, "bs_skip_utf16", [Jump, Register, Live, Flags];
    /// Fail, context, live, flags, dst.
    BsGetUtf32 = 142, "bs_get_utf32", [Jump, Register, Live, Flags, Register];
    /// Fail, context, live, flags.
    BsSkipUtf32 = 143, "bs_skip_utf32", [Jump, Register, Live, Flags];
    /// Fail? (unused), src, dst for the size in bytes. Written by OTP 24.
    BsUtf8Size = 144, "bs_utf8_size", [Fail, Source, Register];
    /// Fail?, flags, src. Written by OTP 24.
    BsPutUtf8 = 145, "bs_put_utf8", [Fail, Flags, Source];
    /// Fail? (unused), src, dst for the size in bytes. Written by OTP 24.
    BsUtf16Size = 146, "bs_utf16_size", [Fail, Source, Register];
    /// Fail?, flags, src. Written by OTP 24.
    BsPutUtf16 = 147, "bs_put_utf16", [Fail, Flags, Source];
    /// Fail?, flags, src. Written by OTP 24.
    BsPutUtf32 = 148, "bs_put_utf32", [Fail, Flags, Source];
    /// Marks the module's `on_load` function. Does nothing when run.
    OnLoad = 149, "on_load", [];
    /// Fail?, live, import, src, src, src, dst.
    GcBif3 = 152, "gc_bif3", [Fail, Live, Bif3, Source, Source, Source, Register];
    /// Operand for [`Module::location`](crate::Module::location).
    Line = 153, "line", [Line];
    /// Fail? (unused), map, dst, live, list of (key src, value src).
    PutMapAssoc = 154, "put_map_assoc", [Fail, Source, Register, Live, Pairs];
    /// Fail?, map, dst, live, list of (key src, value src).
    PutMapExact = 155, "put_map_exact", [Fail, Source, Register, Live, Pairs];
    /// Fail, src.
    IsMap = 156, "is_map", [Jump, Source];
    /// Fail, map, list of key srcs.
    HasMapFields = 157, "has_map_fields", [Jump, Source, Sources];
    /// Fail, map, list of (key src, dst).
    GetMapElements = 158, "get_map_elements", [Jump, Source, Lookups];
    /// Fail, src, size, atom in the first element.
    IsTaggedTuple = 159, "is_tagged_tuple", [Jump, Source, Size, Atom];
    /// Turns the raw stack trace in x0 into a list in x0.
    BuildStacktrace = 160, "build_stacktrace", [];
    /// Raises class x0, reason x1, raw stack trace x2. For a bad class, falls through with `badarg` in x0.
    RawRaise = 161, "raw_raise", [];
    /// Cons, dst.
    GetHd = 162, "get_hd", [Source, Register];
    /// Cons, dst.
    GetTl = 163, "get_tl", [Source, Register];
    /// Dst, non-empty list of srcs.
    PutTuple2 = 164, "put_tuple2", [Register, Sources];
    /// Context, dst, live.
    BsGetTail = 165, "bs_get_tail", [Register, Register, Live];
    /// Fail?, bitstring or context, live, dst.
    BsStartMatch3 = 166, "bs_start_match3", [Fail, Source, Live, Register];
    /// Context, dst, live.
    BsGetPosition = 167, "bs_get_position", [Register, Register, Live];
    /// Context, position register.
    BsSetPosition = 168, "bs_set_position", [Register, Register];
    /// Register, register.
    Swap = 169, "swap", [Register, Register];
    /// Fail or the atom `no_fail` or `resume` (src is a context), live, src, dst.
    BsStartMatch4 = 170, "bs_start_match4", [MatchFail, Live, Source, Register];
    /// Lambda, dst, list of srcs for the free variables.
    MakeFun3 = 171, "make_fun3", [Lambda, Register, Environment];
    /// List of y registers to set to nil.
    InitYregs = 172, "init_yregs", [YRegisters];
    /// Marker, reference.
    RecvMarkerBind = 173, "recv_marker_bind", [Register, Register];
    /// Reference.
    RecvMarkerClear = 174, "recv_marker_clear", [Register];
    /// Dst for the marker.
    RecvMarkerReserve = 175, "recv_marker_reserve", [Register];
    /// Reference.
    RecvMarkerUse = 176, "recv_marker_use", [Register];
    /// Fail?, extra heap words, live, unit, dst, non-empty list of segments.
    ///
    /// A segment is six operands: type atom, segment number for errors, unit, flag list, src, size src.
    /// The types are `integer`, `float`, `binary`, `utf8`, `utf16`, `utf32`, `string`, and, only first,
    /// `append` and `private_append`. The size may be the atom `all`, and is `undefined` for the UTF types.
    /// For `string`, src is an `Unsigned` string offset and size an `Integer` of bytes.
    BsCreateBin = 177, "bs_create_bin", [Fail, Count, Live, Unit, Register, Segments];
    /// Hint, arity, fun src. The hint is the atom `unsafe`, the atom `safe` (a fun of that arity), or
    /// the `Unsigned` index of the fun's lambda.
    CallFun2 = 178, "call_fun2", [FunHint, Arity, Source];
    /// Marks a function that a NIF may replace. Does nothing when run.
    NifStart = 179, "nif_start", [];
    /// Src.
    Badrecord = 180, "badrecord", [Source];
    /// Hint atom (`copy`, `reuse` or `inplace`), tuple size, tuple, dst, list of (index from 1, src).
    UpdateRecord = 181, "update_record", [UpdateHint, Count, Source, Register, Updates];
    /// Fail?, context, list of commands. Each is an atom and then its operands:
    ///
    /// - `ensure_at_least`: bits, non-zero unit that must divide the bits beyond those
    /// - `ensure_exactly`: bits
    /// - `integer`, `binary`: live, flag list, `Unsigned` size, unit, dst
    /// - `get_tail`: live, unit, dst (does not advance)
    /// - `skip`: bits
    /// - `=:=`: nil, bits (at most 64), `Unsigned` big-endian value
    BsMatch = 182, "bs_match", [Fail, Register, Commands];
    /// Line operand, coverage index. Does nothing when run.
    ExecutableLine = 183, "executable_line", [Line, Count];
    /// Kind atom, line operand, index into the debug information, live. Acts as `line`.
    DebugLine = 184, "debug_line", [Atom, Line, Count, Live];
    /// Fail?, import, src, src, src, dst.
    Bif3 = 185, "bif3", [Fail, Bif3, Source, Source, Source, Register];
    /// Fail, src.
    IsAnyNativeRecord = 186, "is_any_native_record", [Jump, Source];
    /// Fail, native record, module atom, name atom.
    IsNativeRecord = 187, "is_native_record", [Jump, Source, Atom, Atom];
    /// Fail, native record, list of (field atom, dst).
    GetRecordElements = 188, "get_record_elements", [Jump, Source, FieldTargets];
    /// Fail?, id, native record to update or nil to create one, dst, live, list of (field atom, src).
    ///
    /// An *id* is the name of one of the module's records, a literal `{Module, Name}`, or `'_'` for any.
    PutRecord = 189, "put_record", [Fail, Constant, Source, Register, Live, FieldValues];
    /// Fail, native record, the atom `external` (it must be exported) or `auto_local` (or else this module's).
    IsRecordAccessible = 190, "is_record_accessible", [Jump, Source, AccessHint];
    /// Fail?, src, id, field atom, dst.
    GetRecordField = 191, "get_record_field", [Fail, Source, Constant, Atom, Register];
}
