#include "unwind.h"

#include "arch.h"
#include "modules.h"
#include "peek.h"
#include "rules.h"

/* From the linker and the loader. */
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char __etext[] __attribute__((visibility("hidden")));
extern void *__libc_stack_end;

struct walk {
    uintptr_t registers[REGISTER_COUNT];
    uint64_t known;    /* a bit for each register */
    struct stack live; /* sure to be readable */
    struct peeker peeker;
};

static bool load(struct walk *walk, uintptr_t address, uintptr_t *value)
{
    if (address % sizeof *value != 0)
        return false;
    if (address < walk->live.low || address >= walk->live.high)
        return peek(&walk->peeker, address, value, sizeof *value);
    *value = *(const uintptr_t *)address;
    return true;
}

static bool evaluate(struct walk *walk, struct source source, uintptr_t *value)
{
    if (source.loads == SOURCE_LOST || !(walk->known >> source.base & 1))
        return false;
    *value = walk->registers[source.base] + source.first;
    if (source.loads > 0 && !load(walk, *value, value))
        return false;
    *value += source.second;
    return source.loads < 2 || load(walk, *value, value);
}

static bool step(struct walk *walk, const struct source sources[FOLLOW_COUNT])
{
    uintptr_t values[FOLLOW_COUNT] = {0};
    uint64_t known = 0;
    for (int i = 0; i < FOLLOW_COUNT; i++)
        if (evaluate(walk, sources[i], &values[i]))
            known |= (uint64_t)1 << followed_registers[i];
        else if (i == FOLLOW_PC || i == FOLLOW_SP)
            return false;
    values[FOLLOW_PC] &= CODE_ADDRESS_MASK;
    if (values[FOLLOW_PC] == walk->registers[REGISTER_PC] &&
        values[FOLLOW_SP] == walk->registers[REGISTER_SP])
        return false;
    for (int i = 0; i < FOLLOW_COUNT; i++)
        walk->registers[followed_registers[i]] = values[i];
    walk->known = known;
    return true;
}

/* Code with no tables, such as a JIT's, usually keeps a chain of frame pointers. */
static bool step_by_frame_pointer(struct walk *walk)
{
    static const struct source chain[FOLLOW_COUNT] = {
        [FOLLOW_PC] = {.base = REGISTER_FP, .first = 8, .loads = 1},
        [FOLLOW_SP] = {.base = REGISTER_FP, .first = 16},
        [FOLLOW_FP] = {.base = REGISTER_FP, .loads = 1},
        [FOLLOW_SPARE] = {.loads = SOURCE_LOST},
    };
    enum { FRAME_SIZE_MAX = 64 << 10 };
    return walk->registers[REGISTER_FP] - walk->registers[REGISTER_SP] < FRAME_SIZE_MAX && step(walk, chain);
}

#ifdef __aarch64__

/* Linkers write no tables for the stubs that call into a library. */
static bool in_stub(struct walk *walk)
{
    const uint32_t branch_to_x17 = 0xd61f0220;
    uint32_t code[4] = {0};
    peek(&walk->peeker, walk->registers[REGISTER_PC], code, sizeof code);
    for (size_t i = 0; i < sizeof code / sizeof *code; i++)
        if (code[i] == branch_to_x17)
            return true;
    return false;
}

/* Entered from another file, with no frame record made yet: the vDSO's functions, as a rule. */
static bool in_leaf(struct walk *walk, uint32_t image)
{
    uintptr_t recorded;
    struct rule caller;
    return rule_find((walk->registers[REGISTER_SPARE] & CODE_ADDRESS_MASK) - 1, false, &caller) &&
           caller.image != image &&
           (!load(walk, walk->registers[REGISTER_FP] + 8, &recorded) ||
            ((recorded ^ walk->registers[REGISTER_SPARE]) & CODE_ADDRESS_MASK) != 0);
}

static bool step_by_link_register(struct walk *walk, uint32_t image)
{
    static const struct source link[FOLLOW_COUNT] = {
        [FOLLOW_PC] = {.base = REGISTER_SPARE},
        [FOLLOW_SP] = {.base = REGISTER_SP},
        [FOLLOW_FP] = {.base = REGISTER_FP},
        [FOLLOW_SPARE] = {.loads = SOURCE_LOST},
    };
    return (in_stub(walk) || in_leaf(walk, image)) && step(walk, link);
}

#else
#define step_by_link_register(walk, image) false
#endif

static bool in_sampler(uintptr_t address)
{
    return address >= (uintptr_t)__ehdr_start && address < (uintptr_t)__etext;
}

/* The loader's entry point has no tables, but it runs on the stack pointer that the kernel gave. */
static bool in_loader_entry(const struct walk *walk)
{
    return (uintptr_t)__libc_stack_end - walk->registers[REGISTER_SP] < 16;
}

size_t unwind(const ucontext_t *context, struct stack stack, struct frame frames[UNWIND_DEPTH_MAX + 1])
{
    struct walk walk = {.known = UINT64_MAX};
    arch_registers(context, walk.registers);
    const uintptr_t sp = walk.registers[REGISTER_SP];
    if (sp >= stack.low + RED_ZONE && sp < stack.high)
        walk.live = (struct stack){sp - RED_ZONE, stack.high};

    size_t depth = 0;
    enum journal_mark mark = MARK_INCOMPLETE;
    bool interrupted = true, guessed = false, going = modules_refresh();
    for (size_t steps = 0; going; steps++) {
        if (steps == UNWIND_DEPTH_MAX) {
            mark = MARK_TOO_DEEP;
            break;
        }
        /* A return address may be the start of the next line, or of the next function. */
        const uintptr_t address = walk.registers[REGISTER_PC] - !interrupted;
        struct rule rule;
        if (!rule_find(address, !guessed, &rule))
            break;
        if (!in_sampler(address))
            frames[depth++] = (struct frame){rule.offset, rule.image};
        if (depth > 0 && (rule.kind == RULE_OUTERMOST || in_loader_entry(&walk)))
            return depth;
        guessed |= rule.kind == RULE_UNKNOWN;
        if (rule.kind == RULE_UNKNOWN)
            going = (interrupted && step_by_link_register(&walk, rule.image)) || step_by_frame_pointer(&walk);
        else
            going = rule.kind != RULE_OUTERMOST && step(&walk, rule.sources);
        interrupted = rule.kind == RULE_SIGNAL;
    }
    frames[depth] = (struct frame){.offset = mark};
    return depth + 1;
}
