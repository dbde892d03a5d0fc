#include "symbols/unwind.h"

#include <dwarf.h>
#include <string.h>

enum {
    WORD = 8,
    OPERAND_STACK_MAX = 16,
    FRAME_SIZE_MAX = 1 << 20, /* of a frame that is known only by its frame pointer */
    SEARCH_SIZE = 16 << 10,   /* how far to look for a frame record */
    SIGNAL_FRAME_MAX = 16 << 10,
    SEARCH_TRIALS = 8,
    CALLER_SEARCH_SIZE = 2 << 10,
    GUESSES_MAX = 2,
};

struct stack_walk {
    const struct unwind_target *target;
    struct registers registers;
    bool is_interrupted;     /* the program counter is not a return address */
    bool is_sp_rough;        /* on arm64, a frame record may lie anywhere in its frame */
    bool is_snapshot;        /* the thread has run on since */
    int guesses;             /* that this walk rests on */
    bool checks_calls;       /* the frames may be left over from calls that have returned */
    uint64_t callee_address; /* if so, where the last frame was, or 0 */
};

static bool register_get(const struct stack_walk *walk, uint64_t number, uint64_t *value)
{
    if (number >= REGISTER_COUNT || !(walk->registers.known & REGISTER_BIT(number)))
        return false;
    *value = walk->registers.values[number];
    return true;
}

/* Rules */

static bool operands_combine(uint8_t code, uint64_t *left, uint64_t right)
{
    switch (code) {
    case DW_OP_plus:
        *left += right;
        return true;
    case DW_OP_minus:
        *left -= right;
        return true;
    case DW_OP_mul:
        *left *= right;
        return true;
    case DW_OP_and:
        *left &= right;
        return true;
    case DW_OP_shl:
        *left <<= right % 64;
        return true;
    case DW_OP_ge:
        *left = (int64_t)*left >= (int64_t)right;
        return true;
    default:
        return false;
    }
}

/* Only the operations that compilers, linkers and C libraries use in unwind tables. */
static bool operations_run(const struct stack_walk *walk, const struct unwind_expression *expression,
                           uint64_t cfa, uint64_t *value)
{
    uint64_t stack[OPERAND_STACK_MAX + 1] = {0}, *top = stack;
    for (int i = 0; i < expression->number; i++) {
        const struct unwind_operation operation = expression->operations[i];
        const uint8_t code = operation.code;
        bool ok = top < stack + OPERAND_STACK_MAX;
        if (!ok)
            return false;
        if (code >= DW_OP_lit0 && code <= DW_OP_lit31) {
            *++top = code - DW_OP_lit0;
        } else if (code >= DW_OP_const1u && code <= DW_OP_consts) {
            *++top = operation.first;
        } else if (code >= DW_OP_breg0 && code <= DW_OP_breg31) {
            ok = register_get(walk, code - DW_OP_breg0, ++top);
            *top += operation.first;
        } else if (code == DW_OP_bregx) {
            ok = register_get(walk, operation.first, ++top);
            *top += operation.second;
        } else if (code == DW_OP_call_frame_cfa) {
            *++top = cfa;
        } else if (code == DW_OP_plus_uconst) {
            *top += operation.first;
        } else if (code == DW_OP_deref) {
            ok = word_load(walk->target, *top, top);
        } else {
            ok = top > stack && (code == DW_OP_drop || operands_combine(code, top - 1, *top));
            top -= ok;
        }
        if (!ok)
            return false;
    }
    *value = *top;
    return top > stack && (!expression->is_address || word_load(walk->target, *top, value));
}

static bool evaluate(const struct stack_walk *walk, const struct unwind_expression *expression, uint64_t cfa,
                     uint64_t *value)
{
    switch (expression->kind) {
    case VALUE_IN_REGISTER:
        if (!register_get(walk, expression->number, value))
            return false;
        *value += expression->offset;
        return true;
    case VALUE_SAVED_AT_CFA:
        return word_load(walk->target, cfa + expression->offset, value);
    case VALUE_COMPUTED:
        return operations_run(walk, expression, cfa, value);
    default:
        return false;
    }
}

static bool step_by_rule(struct stack_walk *walk, const struct unwind_rule *rule)
{
    uint64_t *const values = walk->registers.values;
    uint64_t cfa, pc, fp = 0, extra = 0;
    if (walk->is_sp_rough && rule->fp.kind == VALUE_SAVED_AT_CFA && register_get(walk, REGISTER_FP, &cfa))
        cfa -= rule->fp.offset;
    else if (!evaluate(walk, &rule->cfa, 0, &cfa))
        return false;
    if (!evaluate(walk, &rule->pc, cfa, &pc) || (pc == values[REGISTER_PC] && cfa == values[REGISTER_SP]))
        return false;
    const bool has_fp = evaluate(walk, &rule->fp, cfa, &fp);
    const bool has_extra = (!IS_ARM64 || rule->is_signal_frame) && evaluate(walk, &rule->extra, cfa, &extra);
    values[REGISTER_PC] = pc & CODE_ADDRESS_MASK;
    values[REGISTER_SP] = cfa;
    values[REGISTER_FP] = fp;
    values[REGISTER_EXTRA] = extra;
    walk->registers.known = REGISTER_BIT(REGISTER_PC) | REGISTER_BIT(REGISTER_SP) |
                            (has_fp ? REGISTER_BIT(REGISTER_FP) : 0) |
                            (has_extra ? REGISTER_BIT(REGISTER_EXTRA) : 0);
    walk->is_interrupted = rule->is_signal_frame;
    walk->is_sp_rough = false;
    return true;
}

#define REGISTER_PLUS(base, bytes)                                                                           \
    {                                                                                                        \
        .kind = VALUE_IN_REGISTER, .number = (base), .offset = (bytes)                                       \
    }
#define SAVED_AT(bytes)                                                                                      \
    {                                                                                                        \
        .kind = VALUE_SAVED_AT_CFA, .offset = (bytes)                                                        \
    }

/* Code with no tables */

/* A frame record is the caller's frame pointer, and then the return address. */
static bool step_by_frame_record(struct stack_walk *walk, uint64_t record)
{
    uint64_t words[2];
    if (record % WORD != 0 || record - walk->registers.values[REGISTER_SP] >= FRAME_SIZE_MAX ||
        !bytes_load(walk->target, record, words, sizeof words) || !is_code(walk->target, words[1] - 1))
        return false;
    walk->registers.values[REGISTER_FP] = words[0];
    walk->registers.values[REGISTER_PC] = words[1] & CODE_ADDRESS_MASK;
    walk->registers.values[REGISTER_SP] = record + sizeof words;
    walk->registers.known = REGISTER_BIT(REGISTER_PC) | REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_FP);
    walk->is_interrupted = false;
    walk->is_sp_rough = IS_ARM64;
    return true;
}

#ifdef __aarch64__

static bool step_by_known_code(struct stack_walk *walk, const struct code_site *site)
{
    /* The kernel's signal frame is a siginfo and a ucontext, whose registers start this far in. */
    enum { SIGNAL_REGISTERS = 128 + 176 + 8 };
    static const struct unwind_rule leaf = {.cfa = REGISTER_PLUS(REGISTER_SP, 0),
                                            .pc = REGISTER_PLUS(REGISTER_EXTRA, 0),
                                            .fp = REGISTER_PLUS(REGISTER_FP, 0)};
    const uint32_t sigreturn_number = 0xd2801168, system_call = 0xd4000001, branch_to_x17 = 0xd61f0220;
    struct registers *const registers = &walk->registers;
    uint32_t code[4] = {0};
    if (!site->tables)
        return false;
    bytes_load(walk->target, registers->values[REGISTER_PC], code, sizeof code);
    if (code[0] == sigreturn_number && code[1] == system_call) {
        registers->known = REGISTERS_ALL;
        walk->is_interrupted = true;
        walk->is_sp_rough = false;
        return bytes_load(walk->target, registers->values[REGISTER_SP] + SIGNAL_REGISTERS, registers->values,
                          sizeof registers->values);
    }
    uint64_t link, recorded;
    struct code_site caller;
    if (site->rule || !walk->is_interrupted || !register_get(walk, REGISTER_EXTRA, &link))
        return false;
    /* A stub that calls into a library; or code that was entered from another file and has made no frame
     * record, as the vDSO's functions. */
    bool is_leaf = walk->target->site_find(walk->target->context, (link & CODE_ADDRESS_MASK) - 1, &caller) &&
                   caller.tables != site->tables &&
                   (!word_load(walk->target, registers->values[REGISTER_FP] + WORD, &recorded) ||
                    ((recorded ^ link) & CODE_ADDRESS_MASK) != 0);
    for (size_t i = 0; i < sizeof code / sizeof *code; i++)
        is_leaf |= code[i] == branch_to_x17;
    return is_leaf && step_by_rule(walk, &leaf);
}

#else

static bool step_by_known_code(struct stack_walk *walk, const struct code_site *site)
{
    static const struct unwind_rule leaf = {
        .cfa = REGISTER_PLUS(REGISTER_SP, WORD), .pc = SAVED_AT(-WORD), .fp = REGISTER_PLUS(REGISTER_FP, 0)};
    uint64_t top, callee;
    /* A function that has pushed nothing, as hand-written string functions and stubs. */
    return !site->rule && walk->is_interrupted &&
           word_load(walk->target, walk->registers.values[REGISTER_SP], &top) &&
           follows_call(walk->target, top, &callee) && step_by_rule(walk, &leaf);
}

#endif

const struct unwind_rule *unwind_generated_rule(const uint8_t code[UNWIND_SHAPE_SIZE])
{
    /* Python's trampolines on x86-64 are `sub $8, %rsp; call *%rcx; add $8, %rsp; ret`. */
    static const uint8_t trampoline_end[UNWIND_SHAPE_SIZE] = {0x48, 0x83, 0xc4, 0x08, 0xc3};
    static const struct unwind_rule trampoline = {.cfa = REGISTER_PLUS(REGISTER_SP, 2 * WORD),
                                                  .pc = SAVED_AT(-WORD),
                                                  .fp = REGISTER_PLUS(REGISTER_FP, 0)};
    return !IS_ARM64 && memcmp(code, trampoline_end, sizeof trampoline_end) == 0 ? &trampoline : NULL;
}

/* Walking */

enum walk_end { WALK_AT_ROOT, WALK_TOO_DEEP, WALK_LACKS_TABLES, WALK_LOST };

static enum walk_end frames_add(struct stack_walk *walk, struct call_path *path);

/* A blocked thread's frame pointer is not known, so its frame record is looked for on the stack. Variables
 * may hold old records, so a guess stands only if it follows a call and leads to the thread's root. */
static enum walk_end frames_add_by_record(const struct stack_walk *walk, const struct code_site *site,
                                          struct call_path *path)
{
    const uint64_t into = !IS_ARM64 && site->rule && site->tables
                              ? unwind_tables_function_offset(site->tables, site->offset)
                              : 0;
    const uint64_t function = walk->registers.values[REGISTER_PC] - !walk->is_interrupted - into;
    const uint64_t first =
        walk->registers.values[REGISTER_SP] + (into ? variables_size(walk->target, function, into) : 0);
    const size_t depth = path->depth;
    /* First only calls that name this function, then any. */
    for (int is_strict = into != 0; is_strict >= 0; is_strict--) {
        uint64_t address, callee;
        int trials = 0;
        for (uint64_t record = first; record < first + SEARCH_SIZE && trials < SEARCH_TRIALS &&
                                      word_load(walk->target, record + WORD, &address);
             record += WORD) {
            struct stack_walk trial = *walk;
            trial.guesses = GUESSES_MAX;
            if (!follows_call(walk->target, address & CODE_ADDRESS_MASK, &callee) ||
                (is_strict && callee != function))
                continue;
            trials++;
            const enum walk_end end =
                step_by_frame_record(&trial, record) ? frames_add(&trial, path) : WALK_LOST;
            if (end < (is_strict ? WALK_LOST : WALK_LACKS_TABLES))
                return end;
            path->depth = depth;
        }
    }
    return WALK_LOST;
}

/* On x86-64, a library with neither tables nor frame pointers, as musl usually is. The stack is searched for
 * the call that entered it: one from a file that has tables, to a stub or through a pointer. */
static enum walk_end frames_add_by_caller(const struct stack_walk *walk, const struct code_site *site,
                                          struct call_path *path)
{
    const uint64_t sp = walk->registers.values[REGISTER_SP];
    const size_t depth = path->depth;
    uint64_t fp, address, callee;
    const uint64_t size =
        register_get(walk, REGISTER_FP, &fp) && fp - sp < CALLER_SEARCH_SIZE ? fp - sp : CALLER_SEARCH_SIZE;
    int trials = 0;
    for (uint64_t slot = sp;
         slot < sp + size && trials < SEARCH_TRIALS && word_load(walk->target, slot, &address);
         slot += WORD) {
        struct code_site caller;
        if (!walk->target->site_find(walk->target->context, address - 1, &caller) || !caller.rule ||
            caller.tables == site->tables || !follows_call(walk->target, address, &callee) ||
            (callee && !caller.rule->is_outermost && !is_stub(walk->target, callee)))
            continue;
        struct stack_walk trial = {.target = walk->target, .guesses = walk->guesses + 1};
        trial.registers.values[REGISTER_PC] = address;
        trial.registers.values[REGISTER_SP] = slot + WORD;
        trial.registers.known = REGISTER_BIT(REGISTER_PC) | REGISTER_BIT(REGISTER_SP);
        trials++;
        const enum walk_end end = frames_add(&trial, path);
        if (end != WALK_LOST)
            return end;
        path->depth = depth;
    }
    return WALK_LOST;
}

static enum walk_end frames_add(struct stack_walk *walk, struct call_path *path)
{
    const uint64_t *const values = walk->registers.values;
    struct code_site site;
    uint64_t last_sp = values[REGISTER_SP];
    /* A return address may be the start of the next line, or of the next function. */
    while (
        walk->target->site_find(walk->target->context, values[REGISTER_PC] - !walk->is_interrupted, &site)) {
        if (path->depth == UNWIND_DEPTH_MAX)
            return WALK_TOO_DEEP;
        if (walk->callee_address && !call_leads_to(walk->target, values[REGISTER_PC], walk->callee_address))
            return WALK_LOST;
        walk->callee_address = walk->checks_calls ? values[REGISTER_PC] - !walk->is_interrupted : 0;
        path->locations[path->depth++] = site.location;
        /* A handler ran on an alternate stack. The one that it interrupted was not copied, and has changed.
         */
        if (walk->is_snapshot && walk->is_interrupted && values[REGISTER_SP] - last_sp > SIGNAL_FRAME_MAX)
            return WALK_LOST;
        last_sp = values[REGISTER_SP];
        if (site.rule && site.rule->is_outermost)
            return WALK_AT_ROOT;
        if ((!site.rule || site.rule->is_signal_frame) && step_by_known_code(walk, &site))
            continue;
        if (site.rule && step_by_rule(walk, site.rule))
            continue;
        enum walk_end end;
        if (!IS_ARM64 && !site.rule && site.tables && walk->guesses == 0 &&
            (end = frames_add_by_caller(walk, &site, path)) != WALK_LOST)
            return end;
        uint64_t fp;
        const bool has_fp = register_get(walk, REGISTER_FP, &fp);
        if (has_fp && step_by_frame_record(walk, fp))
            continue;
        if (!has_fp && walk->guesses < GUESSES_MAX &&
            (end = frames_add_by_record(walk, &site, path)) != WALK_LOST)
            return end;
        /* A thread's first function clears the frame pointer. */
        return site.rule                                                    ? WALK_LOST
               : has_fp && fp == 0 && path->depth > 1 && walk->guesses == 0 ? WALK_AT_ROOT
                                                                            : WALK_LACKS_TABLES;
    }
    /* A goroutine, or a coroutine, may start with no return address. */
    return walk->guesses == 0 && path->depth > 1 && values[REGISTER_PC] == 0 ? WALK_AT_ROOT : WALK_LOST;
}

void unwind(const struct unwind_target *target, const struct registers *registers, struct call_path *path)
{
    struct stack_walk walk = {.target = target,
                              .registers = *registers,
                              .is_interrupted = true,
                              .is_snapshot = registers->known == REGISTERS_ALL};
    path->depth = 0;
    const enum walk_end end = frames_add(&walk, path);
    path->end = end == WALK_AT_ROOT ? PATH_WHOLE : end == WALK_TOO_DEEP ? PATH_TOO_DEEP : PATH_INCOMPLETE;
}

/* Returns the highest slot under `high` whose return address leads from a system call to the root, or 0. */
static uint64_t system_call_find(const struct unwind_target *target, enum wanted_call wanted, uint64_t low,
                                 uint64_t high, struct call_path *path)
{
    for (uint64_t slot = high / WORD * WORD; !IS_ARM64 && (slot -= WORD) >= low;) {
        struct stack_walk walk = {.target = target, .is_interrupted = true, .checks_calls = true};
        uint64_t address, function;
        if (!word_load(target, slot, &address) || !follows_call(target, address, &function) || !function ||
            !(function = system_call_function(target, wanted, function)))
            continue;
        walk.registers.values[REGISTER_PC] = function;
        walk.registers.values[REGISTER_SP] = slot;
        walk.registers.known = REGISTER_BIT(REGISTER_PC) | REGISTER_BIT(REGISTER_SP);
        path->depth = 0;
        path->end = PATH_WHOLE;
        if (frames_add(&walk, path) == WALK_AT_ROOT)
            return slot;
    }
    return 0;
}

/* The frames of a call that has returned can still lead to the root, through a call by pointer. Then there is
 * no telling which of two paths is the live one. */
bool unwind_system_call(const struct unwind_target *target, enum wanted_call wanted, uint64_t low,
                        uint64_t high, struct call_path *path)
{
    const uint64_t slot = system_call_find(target, wanted, low, high, path);
    return slot && !system_call_find(target, wanted, low, slot, path) &&
           system_call_find(target, wanted, slot, slot + WORD, path);
}
