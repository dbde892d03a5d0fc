/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "translate.h"

#include "decode.h"
#include "paths.h"
#include "simulation.h"

enum { BLOCK_INSTRUCTIONS_MAX = 128 }; /* Valgrind's own limit is 100 */

static struct instrument_session *session;
static ULong wanted;
static struct trace_needs needs;
static ULong unknowns;

/* One block, on its way from `in` to `out`. */
struct translation {
    const IRSB *in;
    IRSB *out;
    struct instruction instructions[BLOCK_INSTRUCTIONS_MAX];
    Int instruction_count;
    const struct instruction *current;

    Long pending[COUNTS_EXACT]; /* what the code has yet to add, should it leave here */
    struct path_block *by_path; /* or NULL */
    Long pending_deviations;

    IRExpr *trace_start; /* NULL if the block adds nothing to the trace */
    Int trace_length, trace_length_stored;
    Addr fetched_line;
    Int zeroed_vector; /* the offset of a register that the current instruction has just cleared, or 0 */
    const IRExpr *read_address; /* of the current instruction's last read */
};

void translation_configure(struct instrument_session *chosen)
{
    session = chosen;
    wanted = session->wanted;
    needs = simulation_configure(&session->geometry, wanted);
}

/* ---- Writing statements ---- */

static IRExpr *constant(ULong value)
{
    return IRExpr_Const(IRConst_U64(value));
}

static IRExpr *address_of(const void *pointer)
{
    return constant((Addr)pointer);
}

static IRExpr *evaluate(const struct translation *translation, IRExpr *expression)
{
    IRTypeEnv *const types = translation->out->tyenv;
    const IRTemp temporary = newIRTemp(types, typeOfIRExpr(types, expression));
    addStmtToIRSB(translation->out, IRStmt_WrTmp(temporary, expression));
    return IRExpr_RdTmp(temporary);
}

static IRExpr *combine(const struct translation *translation, IROp operation, IRExpr *left, IRExpr *right)
{
    return evaluate(translation, IRExpr_Binop(operation, left, right));
}

static IRExpr *word_load(const struct translation *translation, const void *word)
{
    return evaluate(translation, IRExpr_Load(Iend_LE, Ity_I64, address_of(word)));
}

static void word_add(const struct translation *translation, ULong *word, Long amount)
{
    IRExpr *const sum = combine(translation, Iop_Add64, word_load(translation, word), constant(amount));
    addStmtToIRSB(translation->out, IRStmt_Store(Iend_LE, address_of(word), sum));
}

static IRExpr *register_get(const struct translation *translation, Int offset)
{
    return evaluate(translation, IRExpr_Get(offset, Ity_I64));
}

/* `guard` is NULL for a call that is always made. */
static IRDirty *call_add(const struct translation *translation, IRExpr *guard, const HChar *name,
                         void *function, IRExpr **arguments)
{
    IRDirty *const call = unsafeIRDirty_0_N(0, name, function, arguments);
    if (guard)
        call->guard = guard;
    addStmtToIRSB(translation->out, IRStmt_Dirty(call));
    return call;
}

#define CALL(translation, guard, function, arguments)                                                        \
    call_add(translation, guard, #function, function, arguments)

/* ---- The trace ---- */

/* On arm64, Valgrind cannot pass the registers' address to a call that is not always made. */
static void trace_drain(void)
{
    const ThreadId thread = VG_(get_running_tid)();
    const ULong *end;
    VG_(get_shadow_regs_area)(thread, (UChar *)&end, 1, offsetof(struct shadow_state, trace_end), sizeof end);
    simulation_run(end);
    end = trace;
    VG_(set_shadow_regs_area)(thread, 1, offsetof(struct shadow_state, trace_end), sizeof end, (UChar *)&end);
    if (session->by_path)
        paths_charge_simulated();
}

/* By call path the trace never outlives a block, so that each miss is charged to the right one. */
static void trace_begin(struct translation *translation)
{
    IRExpr *const is_full = session->by_path
                                ? NULL
                                : combine(translation, Iop_CmpLT64U, address_of(trace + TRACE_BATCH),
                                          register_get(translation, SHADOW_OFFSET(trace_end)));
    IRDirty *const call = CALL(translation, is_full, trace_drain, mkIRExprVec_0());
    call->nFxState = 1;
    VG_(memset)(call->fxState, 0, sizeof call->fxState);
    call->fxState[0].fx = Ifx_Modify;
    call->fxState[0].offset = SHADOW_OFFSET(trace_end);
    call->fxState[0].size = sizeof(ULong *);
    translation->trace_start = register_get(translation, SHADOW_OFFSET(trace_end));
}

static IRExpr *trace_position(const struct translation *translation)
{
    return combine(translation, Iop_Add64, translation->trace_start,
                   constant(translation->trace_length * sizeof *trace));
}

static void trace_append(struct translation *translation, IRExpr *entry)
{
    addStmtToIRSB(translation->out, IRStmt_Store(Iend_LE, trace_position(translation), entry));
    translation->trace_length++;
    tl_assert(translation->trace_length < TRACE_BLOCK_MAX);
}

static void trace_append_tagged(struct translation *translation, IRExpr *address, ULong tag)
{
    if (HAS_TAGGED_POINTERS)
        address = combine(translation, Iop_And64, address, constant(TRACE_ADDRESS_BITS));
    trace_append(translation, combine(translation, Iop_Or64, address, constant(tag)));
}

static void trace_access(struct translation *translation, enum trace_kind kind, IRExpr *address, Int size)
{
    for (Int done = 0; done < size; done += ACCESS_BYTES_MAX)
        trace_append_tagged(translation,
                            done ? combine(translation, Iop_Add64, address, constant(done)) : address,
                            trace_tag(kind, VG_MIN(size - done, ACCESS_BYTES_MAX)));
}

/* A block fetches each of its lines once. */
static void trace_fetch(struct translation *translation)
{
    const struct instruction *const instruction = translation->current;
    const UInt bits = session->geometry.line_bits;
    const Addr first = instruction->address >> bits,
               last = (instruction->address + instruction->length - 1) >> bits;
    if (first != last && first != translation->fetched_line)
        trace_access(translation, TRACE_FETCH, constant(instruction->address), (Int)instruction->length);
    else if (last != translation->fetched_line)
        trace_access(translation, TRACE_FETCH, constant(last << bits), 1);
    translation->fetched_line = last;
}

/* ---- Memory ---- */

struct memory_use {
    IRExpr *address; /* NULL if there is none */
    IRExpr *guard;   /* NULL if it always happens */
    Int size;
    bool reads, writes;
};

static Int size_of_value(const IRSB *block, const IRExpr *value)
{
    return sizeofIRType(typeOfIRExpr(block->tyenv, value));
}

static struct memory_use memory_use_of(const IRSB *block, const IRStmt *statement)
{
    switch (statement->tag) {
    case Ist_WrTmp: {
        const IRExpr *const value = statement->Ist.WrTmp.data;
        if (value->tag != Iex_Load)
            break;
        return (struct memory_use){value->Iex.Load.addr, NULL, sizeofIRType(value->Iex.Load.ty), true, false};
    }
    case Ist_Store:
        return (struct memory_use){statement->Ist.Store.addr, NULL,
                                   size_of_value(block, statement->Ist.Store.data), false, true};
    case Ist_LoadG: {
        const IRLoadG *const load = statement->Ist.LoadG.details;
        IRType widened, loaded;
        typeOfIRLoadGOp(load->cvt, &widened, &loaded);
        return (struct memory_use){load->addr, load->guard, sizeofIRType(loaded), true, false};
    }
    case Ist_StoreG: {
        const IRStoreG *const store = statement->Ist.StoreG.details;
        return (struct memory_use){store->addr, store->guard, size_of_value(block, store->data), false, true};
    }
    case Ist_CAS: {
        const IRCAS *const swap = statement->Ist.CAS.details;
        return (struct memory_use){swap->addr, NULL,
                                   size_of_value(block, swap->dataLo) * (swap->dataHi ? 2 : 1), true, true};
    }
    case Ist_LLSC: {
        const IRExpr *const stored = statement->Ist.LLSC.storedata;
        const Int size = stored ? size_of_value(block, stored)
                                : sizeofIRType(typeOfIRTemp(block->tyenv, statement->Ist.LLSC.result));
        return (struct memory_use){statement->Ist.LLSC.addr, NULL, size, !stored, stored};
    }
    case Ist_Dirty: {
        const IRDirty *const call = statement->Ist.Dirty.details;
        if (call->mFx == Ifx_None)
            break;
        return (struct memory_use){call->mAddr, call->guard, call->mSize, call->mFx != Ifx_Write,
                                   call->mFx != Ifx_Read};
    }
    default:
        break;
    }
    return (struct memory_use){0};
}

/* An instruction that changes a place in memory makes one access, which is a read. */
static void memory_trace(struct translation *translation, struct memory_use use)
{
    const struct instruction *const instruction = translation->current;
    const IRExpr *const read = translation->read_address;
    if (instruction->touches_no_memory ||
        (read && (instruction->operand_bytes || eqIRAtom(read, use.address))))
        return;
    if (use.reads)
        translation->read_address = use.address;
    /* A lane that is masked off goes to the first line, which is in no program and nearly always hits. */
    if (use.guard)
        use.address = evaluate(translation, IRExpr_ITE(use.guard, use.address, constant(0)));
    trace_access(translation, use.reads ? TRACE_READ : TRACE_WRITE, use.address,
                 instruction->operand_bytes ? (Int)instruction->operand_bytes : use.size);
}

/* ---- Counts ---- */

static void instructions_decode(struct translation *translation)
{
    struct instruction *instruction = NULL;
    for (Int i = 0; i < translation->in->stmts_used; i++) {
        const IRStmt *const statement = translation->in->stmts[i];
        if (statement->tag == Ist_IMark) {
            tl_assert(translation->instruction_count < BLOCK_INSTRUCTIONS_MAX);
            instruction = &translation->instructions[translation->instruction_count++];
            *instruction = (struct instruction){.address = statement->Ist.IMark.addr,
                                                .length = statement->Ist.IMark.len};
            if (instruction->length > 0)
                instruction_decode(instruction);
        } else if (instruction && !instruction->touches_no_memory) {
            const struct memory_use use = memory_use_of(translation->in, statement);
            instruction->counts |= (ULong)(use.reads && !instruction->reads_no_memory) << COUNT_LOADS |
                                   (ULong)use.writes << COUNT_STORES;
        }
    }
}

static void pending_add(struct translation *translation, ULong counts, Long times)
{
    for (counts &= wanted; counts; counts &= counts - 1) {
        const Int count = __builtin_ctzll(counts);
        translation->pending[count] +=
            count >= COUNT_FP_OPERATIONS ? times * translation->current->operations : times;
    }
}

/* Most instructions go on to the next, and are counted. The two that deviate are a conditional branch that
 * is taken, and an instruction such as `rep movsb` that starts over, which a CPU counts only when it ends. */
static void deviation_add(struct translation *translation, const IRConst *target, Long times)
{
    const struct instruction *const instruction = translation->current;
    if (!target || target->Ico.U64 == instruction->address + instruction->length)
        return;
    if (instruction->counts & COUNT_BIT(COUNT_CONDITIONAL)) {
        pending_add(translation, COUNT_BIT(COUNT_TAKEN), times);
        translation->pending_deviations += wanted & COUNT_BIT(COUNT_TAKEN) ? times : 0;
    } else if (target->Ico.U64 == instruction->address && !(instruction->counts & BRANCH_BITS)) {
        pending_add(translation, instruction->counts, -times);
        translation->pending_deviations += times;
    }
}

static void pending_write(struct translation *translation)
{
    for (Int count = 0; count < COUNTS_EXACT; count++) {
        const Int offset = SHADOW_OFFSET(counts) + count * (Int)sizeof(ULong);
        if (translation->pending[count] && !translation->by_path)
            addStmtToIRSB(
                translation->out,
                IRStmt_Put(offset, combine(translation, Iop_Add64, register_get(translation, offset),
                                           constant(translation->pending[count]))));
        translation->pending[count] = 0;
    }
    if (translation->pending_deviations && translation->by_path)
        word_add(translation, &translation->by_path->deviations, translation->pending_deviations);
    translation->pending_deviations = 0;
    if (translation->trace_length > translation->trace_length_stored)
        addStmtToIRSB(translation->out, IRStmt_Put(SHADOW_OFFSET(trace_end), trace_position(translation)));
    translation->trace_length_stored = translation->trace_length;
}

/* The counts are written as if the exit were taken, and put right after it. That needs no test of its own. */
static void exit_translate(struct translation *translation, IRStmt *exit)
{
    const struct instruction *const instruction = translation->current;
    const IRConst *const target = exit->Ist.Exit.dst;
    if (needs.conditional && instruction->counts & COUNT_BIT(COUNT_CONDITIONAL)) {
        const bool is_inverted = target->Ico.U64 == instruction->address + instruction->length;
        const ULong entry = trace_tag(TRACE_CONDITIONAL, 1) | instruction->address << 1 | is_inverted;
        IRExpr *const exits = evaluate(translation, IRExpr_Unop(Iop_1Uto64, exit->Ist.Exit.guard));
        trace_append(translation, combine(translation, Iop_Xor64, exits, constant(entry)));
    }
    deviation_add(translation, target, 1);
    pending_write(translation);
    addStmtToIRSB(translation->out, exit);
    deviation_add(translation, target, -1);
}

/* ---- Call paths ---- */

static void path_begin(struct translation *translation)
{
    struct path_block *const block = translation->by_path =
        paths_add_block(translation->instructions, translation->instruction_count);
    IRExpr *const has_moved = wanted & MODELLED_BITS
                                  ? NULL
                                  : combine(translation, Iop_CmpNE64, word_load(translation, &block->context),
                                            word_load(translation, &path_position.context));
    CALL(translation, has_moved, paths_enter_block, mkIRExprVec_1(address_of(block)));
    word_add(translation, &block->entries, 1);
}

static void path_end(const struct translation *translation)
{
    const ULong counts = translation->current->counts;
    IRExpr *const stack = register_get(translation, STACK_POINTER_OFFSET);
    IRExpr **const arguments = mkIRExprVec_3(address_of(translation->by_path), stack, translation->in->next);
    if (counts & COUNT_BITS(COUNT_CALLS, 2))
        CALL(translation, NULL, paths_call, arguments);
    else if (counts & COUNT_BIT(COUNT_RETURNS))
        CALL(translation, NULL, paths_return, mkIRExprVec_1(stack));
    else if (counts & COUNT_BITS(COUNT_JUMPS, 2))
        CALL(translation,
             combine(translation, Iop_CmpLE64U, word_load(translation, &path_position.entry_stack), stack),
             paths_jump, arguments);
}

/* ---- The block ---- */

/* `tally` explains it if the program then fails. Some programs try an instruction to see if it works. */
static void unknown_note(Addr address)
{
    struct instrument_unknown *const unknown = &session->unknown;
    const enum unknown_kind kind = instruction_classify_unknown((const UChar *)address);
    if (kind == UNKNOWN_ON_PURPOSE || unknown->was_fatal)
        return;
    const HChar *const file = VG_(am_get_filename)(VG_(am_find_nsegment)(address));
    VG_(strncpy)(unknown->file, file ? file : "", sizeof unknown->file - 1);
    VG_(memcpy)(unknown->bytes, (const void *)address, sizeof unknown->bytes);
    unknown->is_wide_vector = kind == UNKNOWN_WIDE_VECTOR;
    unknown->is_set = true;
    unknowns++;
}

ULong translation_unknowns(void)
{
    return unknowns;
}

static void block_end(struct translation *translation)
{
    const IRSB *const in = translation->in;
    const struct instruction *const last = translation->current;
    if (needs.indirect &&
        last->counts & (COUNT_BIT(COUNT_INDIRECT_JUMPS) | COUNT_BIT(COUNT_INDIRECT_CALLS))) {
        trace_append_tagged(translation, constant(last->address), trace_tag(TRACE_INDIRECT, 1));
        trace_append_tagged(translation, in->next, trace_tag(TRACE_TARGET, 1));
    }
    if (in->jumpkind == Ijk_Boring && in->next->tag == Iex_Const)
        deviation_add(translation, in->next->Iex.Const.con, 1);
    pending_write(translation);
    if (translation->by_path)
        path_end(translation);
    if (in->jumpkind == Ijk_NoDecode)
        CALL(translation, NULL, unknown_note, mkIRExprVec_1(constant(last->address)));
}

/* Valgrind loads a scalar by clearing a vector register and then writing its low end. The real CPU stalls
 * when it next reads that register whole, which can double a numerical loop's time. One write does the same.
 */
static IRStmt *scalar_write_widen(struct translation *translation, IRStmt *statement)
{
    if (statement->tag != Ist_Put)
        return statement;
    IRExpr *const value = statement->Ist.Put.data;
    const Int offset = statement->Ist.Put.offset, zeroed = translation->zeroed_vector;
    const IRType type = typeOfIRExpr(translation->in->tyenv, value);
    const bool is_zero = type == Ity_V128 && value->tag == Iex_Const && value->Iex.Const.con->Ico.V128 == 0;
    translation->zeroed_vector = is_zero ? offset : 0;
    if (!zeroed || offset != zeroed || (type != Ity_I64 && type != Ity_I32) || !WIDENS_SCALARS)
        return statement;
    return IRStmt_Put(
        offset, evaluate(translation, IRExpr_Unop(type == Ity_I64 ? Iop_64UtoV128 : Iop_32UtoV128, value)));
}

static void instruction_begin(struct translation *translation)
{
    const bool is_first = !translation->current;
    translation->current = is_first ? translation->instructions : translation->current + 1;
    translation->read_address = NULL;
    translation->zeroed_vector = 0;
    if (is_first && wanted & MODELLED_BITS)
        trace_begin(translation);
    if (is_first && session->by_path)
        path_begin(translation);
    pending_add(translation, translation->current->counts, 1);
    if (needs.fetches && translation->current->length > 0)
        trace_fetch(translation);
}

IRSB *translation_instrument(IRSB *block)
{
    static struct translation translation;
    translation = (struct translation){.in = block, .out = deepCopyIRSBExceptStmts(block)};
    instructions_decode(&translation);
    for (Int i = 0; i < block->stmts_used; i++) {
        IRStmt *const statement = block->stmts[i];
        /* This exit, as after FLDCW, only offers a warning that is not shown, and would cut the block short.
         */
        if (statement->tag == Ist_Exit && statement->Ist.Exit.jk == Ijk_EmWarn)
            continue;
        /* The other exits raise signals. */
        if (statement->tag == Ist_Exit && statement->Ist.Exit.jk == Ijk_Boring && translation.current) {
            exit_translate(&translation, statement);
            continue;
        }
        addStmtToIRSB(translation.out, scalar_write_widen(&translation, statement));
        const struct memory_use use = memory_use_of(block, statement);
        if (statement->tag == Ist_IMark)
            instruction_begin(&translation);
        else if (use.address && needs.data && translation.current)
            memory_trace(&translation, use);
    }
    if (translation.current)
        block_end(&translation);
    return translation.out;
}
