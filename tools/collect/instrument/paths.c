/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "paths.h"

#include "simulation.h"

#include <pub_tool_xarray.h>

enum { NODES_MAX = 1 << 22, DEPTH_MAX = 1000, TABLE_SLOTS_MIN = 8 };

/* A hash table of pointers. Each node has its own, so that the code that runs in it touches little memory. */
struct node_table {
    void **slots;
    UInt mask, count;
};

/* The start of each item in a node_table. */
struct table_key {
    UWord first, second;
};

struct call_node {
    struct table_key key; /* its site and its target */
    struct call_node *parent;
    struct call_node *context; /* as in the file */
    struct node_table executions, children;
    Int number, depth;
    Int distinct; /* the different functions on its path */
    Addr caller;  /* the function that has its site */
    struct paths_node saved;
};

struct block_execution {
    struct table_key key; /* its block, and 0 */
    ULong entries, deviations;
    ULong modelled[];
};

struct call_frame {
    struct call_node *context;
    Addr function;                  /* what was called, or what that has jumped to */
    Addr caller_stack;              /* the frame has ended once the stack pointer is back here */
    Addr alternate, alternate_size; /* unless it is on this other stack, where a signal's handler runs */
    bool is_handler;
};

struct call_stack {
    struct call_frame *frames, *top, *end;
};

struct path_position path_position;

static bool has_modelled, is_truncated;
static XArray *mappings, *instructions, *blocks, *nodes;
static UInt execution_count;
static struct call_stack *stacks, *stack; /* by thread, and the running thread's */
static struct block_execution *last_execution;

/* Zeroed, and never freed. */
static void *lasting_allocate(SizeT size)
{
    enum { CHUNK = 1 << 22 };
    static UChar *next;
    static SizeT left;
    if (size > left)
        next = pages_allocate(left = VG_MAX(size, (SizeT)CHUNK));
    left -= size;
    next += size;
    return next - size;
}

/* ---- Tables ---- */

/* The slot that has the key, or else the empty one where it belongs. */
static inline void **table_slot(const struct node_table *table, struct table_key key)
{
    for (UWord place = (key.first + 3 * key.second) * 0x9e3779b97f4a7c15 >> 40;; place++) {
        void **const slot = &table->slots[place & table->mask];
        const struct table_key *const found = *slot;
        if (!found || (found->first == key.first && found->second == key.second))
            return slot;
    }
}

static inline void *table_find(const struct node_table *table, struct table_key key)
{
    return table->slots ? *table_slot(table, key) : NULL;
}

static void table_grow(struct node_table *table)
{
    const struct node_table old = *table;
    table->mask = old.slots ? 2 * old.mask + 1 : TABLE_SLOTS_MIN - 1;
    table->slots = lasting_allocate((table->mask + 1) * sizeof(void *));
    for (UInt i = 0; old.slots && i <= old.mask; i++)
        if (old.slots[i])
            *table_slot(table, *(const struct table_key *)old.slots[i]) = old.slots[i];
}

static void *table_add(struct node_table *table, SizeT size, struct table_key key)
{
    struct table_key *const item = lasting_allocate(size);
    *item = key;
    if (++table->count > (table->mask + 1) / 2)
        table_grow(table);
    return *table_slot(table, key) = item;
}

static XArray *array_create(Word item_size)
{
    return VG_(newXA)(VG_(malloc), "tally.array", VG_(free), item_size);
}

void paths_start(const struct instrument_session *session)
{
    has_modelled = session->wanted & MODELLED_BITS;
    mappings = array_create(sizeof(struct paths_mapping));
    instructions = array_create(sizeof(struct paths_instruction));
    blocks = array_create(sizeof(void *));
    nodes = array_create(sizeof(void *));
    stacks = VG_(calloc)("tally.stacks", VG_N_THREADS, sizeof *stacks);
}

/* ---- Blocks ---- */

static struct paths_place place_of(Addr address)
{
    const NSegment *const segment = VG_(am_find_nsegment)(address);
    const HChar *const path = segment ? VG_(am_get_filename)(segment) : NULL;
    if (!path)
        return (struct paths_place){PATHS_NONE, address};
    Word number = VG_(sizeXA)(mappings);
    while (number-- > 0) {
        const struct paths_mapping *const known = VG_(indexXA)(mappings, number);
        if (known->start == segment->start && known->offset == (ULong)segment->offset &&
            VG_(strcmp)(known->path, path) == 0)
            break;
    }
    if (number < 0) {
        static struct paths_mapping mapping;
        mapping =
            (struct paths_mapping){segment->start, segment->end + 1 - segment->start, segment->offset, ""};
        VG_(strncpy)(mapping.path, path, sizeof mapping.path - 1);
        number = VG_(addToXA)(mappings, &mapping);
    }
    return (struct paths_place){number, address - segment->start + segment->offset};
}

struct path_block *paths_add_block(const struct instruction *list, Int count)
{
    struct path_block *const block = lasting_allocate(sizeof *block);
    const struct paths_place start = place_of(list->address);
    block->first_instruction = VG_(sizeXA)(instructions);
    block->instruction_count = count;
    block->last_address = list[count - 1].address;
    for (const struct instruction *each = list; each < list + count; each++) {
        const struct paths_instruction saved = {
            {start.mapping, start.offset + each->address - list->address}, each->counts, each->operations};
        VG_(addToXA)(instructions, &saved);
    }
    VG_(addToXA)(blocks, &block);
    return block;
}

static inline void block_settle(struct path_block *block)
{
    if (!block->execution)
        return;
    block->execution->entries += block->entries;
    block->execution->deviations += block->deviations;
    block->entries = block->deviations = 0;
}

static SizeT modelled_size(void)
{
    return has_modelled ? COUNTS_MODELLED * sizeof(ULong) : 0;
}

void paths_enter_block(struct path_block *block)
{
    struct call_node *const node = path_position.context;
    if (block->context != node) {
        const struct table_key key = {(UWord)block, 0};
        block_settle(block);
        block->context = node;
        block->execution = table_find(&node->executions, key);
        if (UNLIKELY(!block->execution)) {
            block->execution =
                table_add(&node->executions, sizeof(struct block_execution) + modelled_size(), key);
            execution_count++;
        }
    }
    last_execution = block->execution;
}

void paths_charge_simulated(void)
{
    for (Int i = 0; has_modelled && last_execution && i < COUNTS_MODELLED; i++) {
        last_execution->modelled[i] += simulated[COUNTS_EXACT + i];
        simulated[COUNTS_EXACT + i] = 0;
    }
}

/* ---- The tree ---- */

/* Recursion would grow the tree without end. A call of a function that is already on the path goes back to
 * that node, unless that would drop a function that is nowhere else on the path. So every function's total
 * stays exact. */
static void node_fold(struct call_node *node)
{
    const Int distinct_above = node->parent->distinct;
    struct call_node *same = NULL;
    bool has_caller = false;
    node->caller = stack->top->function;
    for (struct call_node *above = node->parent; above && !(same && has_caller); above = above->parent) {
        if (!same && above->key.second == node->key.second)
            same = above;
        has_caller |= above->key.second == node->caller || above->caller == node->caller;
    }
    node->distinct = distinct_above + !same + !has_caller;
    if (same && same->distinct == node->distinct)
        node->context = same;
}

static struct call_node *node_add(struct call_node *parent, enum paths_node_kind kind, Addr site, Addr target)
{
    struct call_node *const node =
        parent ? table_add(&parent->children, sizeof *node, (struct table_key){site, target})
               : lasting_allocate(sizeof *node);
    node->parent = parent;
    node->number = (Int)VG_(addToXA)(nodes, &node);
    node->depth = parent ? parent->depth + 1 : 0;
    node->context = kind == NODE_JUMP ? parent : node;
    if (kind == NODE_CALL || kind == NODE_SIGNAL)
        node_fold(node);
    node->saved = (struct paths_node){parent ? parent->number : PATHS_NONE,
                                      node->context->number,
                                      kind,
                                      0,
                                      place_of(site),
                                      place_of(target)};
    return node;
}

static struct call_node *node_obtain(enum paths_node_kind kind, Addr site, Addr target)
{
    struct call_node *const parent = path_position.context;
    struct call_node *node = table_find(&parent->children, (struct table_key){site, target});
    if (LIKELY(node))
        return node;
    if (parent->saved.kind == NODE_TOO_DEEP)
        return parent;
    if (kind == NODE_JUMP || (parent->depth < DEPTH_MAX && VG_(sizeXA)(nodes) < NODES_MAX))
        return node_add(parent, kind, site, target);
    is_truncated = true;
    node = table_find(&parent->children, (struct table_key){site, 1});
    return node ? node : node_add(parent, NODE_TOO_DEEP, site, 1);
}

/* The node for the branch that ends `block`. */
static inline struct call_node *branch_follow(struct path_block *block, enum paths_node_kind kind,
                                              Addr target)
{
    struct call_node *node = block->last_call;
    if (!node || node->parent != path_position.context || node->key.second != target)
        node = block->last_call = node_obtain(kind, block->last_address, target);
    node->saved.calls++;
    return node;
}

/* ---- The stack ---- */

static inline void position_update(void)
{
    path_position.context = stack->top->context;
    path_position.entry_stack = stack->top->caller_stack - RETURN_ADDRESS_BYTES;
}

/* Going by the stack pointer also ends the frames that a longjmp or an exception has left. */
static inline void frames_end(Addr pointer)
{
    while (stack->top->caller_stack <= pointer &&
           pointer - stack->top->alternate >= stack->top->alternate_size)
        stack->top--;
    position_update();
}

static void stack_grow(void)
{
    const SizeT used = stack->end - stack->frames, size = used ? 2 * used : 64;
    stack->frames = VG_(realloc)("tally.frames", stack->frames, size * sizeof *stack->frames);
    stack->top = stack->frames + used;
    stack->end = stack->frames + size;
}

static inline struct call_frame *frame_begin(struct call_node *node, Addr function, Addr caller_stack)
{
    struct call_frame *frame = ++stack->top;
    if (UNLIKELY(frame == stack->end)) {
        stack_grow();
        frame = stack->top;
    }
    /* Field by field: a compiler builds a whole frame elsewhere and copies it, which stalls the CPU. */
    frame->context = path_position.context = node->context;
    frame->function = function;
    frame->caller_stack = caller_stack;
    frame->alternate_size = 0;
    frame->is_handler = false;
    path_position.entry_stack = caller_stack - RETURN_ADDRESS_BYTES;
    return frame;
}

void paths_call(struct path_block *block, Addr pointer, Addr target)
{
    const Addr caller_stack = pointer + RETURN_ADDRESS_BYTES;
    if (UNLIKELY(stack->top->caller_stack <= caller_stack))
        frames_end(caller_stack);
    frame_begin(branch_follow(block, NODE_CALL, target), target, caller_stack);
}

void paths_return(Addr pointer)
{
    frames_end(pointer);
}

void paths_jump(struct path_block *block, Addr pointer, Addr target)
{
    if (pointer == path_position.entry_stack) {
        branch_follow(block, NODE_JUMP, target);
        stack->top->function = target;
    } else {
        frames_end(pointer);
    }
}

void paths_switch_to(ThreadId thread)
{
    stack = &stacks[thread];
    if (!stack->frames) {
        struct call_node *const root = node_add(NULL, NODE_THREAD, 0, 0);
        root->saved.calls = VG_(gettid)();
        stack_grow();
        *stack->top = (struct call_frame){.context = root, .caller_stack = ~(Addr)0};
    }
    position_update();
}

void paths_end_thread(ThreadId thread)
{
    VG_(free)(stacks[thread].frames);
    stacks[thread] = (struct call_stack){0};
}

void paths_enter_handler(ThreadId thread, bool on_alternate_stack)
{
    paths_switch_to(thread);
    struct call_frame *const frame =
        frame_begin(node_obtain(NODE_SIGNAL, VG_(get_IP)(thread), 0), 0, VG_(get_SP)(thread));
    frame->alternate = VG_(thread_get_altstack_min)(thread);
    frame->alternate_size = on_alternate_stack ? VG_(thread_get_altstack_size)(thread) : 0;
    frame->is_handler = true;
}

void paths_leave_handler(ThreadId thread)
{
    for (struct call_frame *frame = stacks[thread].top; frame > stacks[thread].frames; frame--)
        if (frame->is_handler) {
            stacks[thread].top = frame - 1;
            break;
        }
}

/* ---- The file ---- */

static struct {
    Int fd, used;
    bool has_failed;
    UChar bytes[1 << 16];
} output;

static void output_flush(void)
{
    output.has_failed |= VG_(write)(output.fd, output.bytes, output.used) != output.used;
    output.used = 0;
}

static void output_add(const void *item, SizeT size)
{
    if (output.used + size > sizeof output.bytes)
        output_flush();
    VG_(memcpy)(output.bytes + output.used, item, size);
    output.used += (Int)size;
}

static struct call_node *node_at(Word number)
{
    return *(struct call_node **)VG_(indexXA)(nodes, number);
}

static void executions_visit(void (*visit)(const struct call_node *, struct block_execution *))
{
    for (Word i = 0; i < VG_(sizeXA)(blocks); i++)
        block_settle(*(struct path_block **)VG_(indexXA)(blocks, i));
    for (Word i = 0; i < VG_(sizeXA)(nodes); i++) {
        const struct call_node *const node = node_at(i);
        for (UInt slot = 0; node->executions.slots && slot <= node->executions.mask; slot++)
            if (node->executions.slots[slot])
                visit(node, node->executions.slots[slot]);
    }
}

static void execution_write(const struct call_node *node, struct block_execution *execution)
{
    const struct path_block *const block = (const struct path_block *)execution->key.first;
    const struct paths_execution saved = {
        node->number,       block->first_instruction, block->instruction_count, 0,
        execution->entries, execution->deviations};
    output_add(&saved, sizeof saved);
    output_add(execution->modelled, modelled_size());
}

static void execution_clear(const struct call_node *node, struct block_execution *execution)
{
    (void)node;
    execution->entries = execution->deviations = 0;
    VG_(memset)(execution->modelled, 0, modelled_size());
}

void paths_clear(void)
{
    executions_visit(execution_clear);
    for (Word i = 0; i < VG_(sizeXA)(nodes); i++)
        if (node_at(i)->saved.kind != NODE_THREAD)
            node_at(i)->saved.calls = 0;
}

static void contents_write(void)
{
    struct paths_header header = {.pid = VG_(getpid)(),
                                  .has_modelled = has_modelled,
                                  .is_truncated = is_truncated,
                                  .mapping_count = VG_(sizeXA)(mappings),
                                  .instruction_count = VG_(sizeXA)(instructions),
                                  .node_count = VG_(sizeXA)(nodes),
                                  .execution_count = execution_count};
    VG_(strncpy)(header.command, VG_(basename)(VG_(args_the_exename)), sizeof header.command - 1);
    output_add(&header, sizeof header);
    for (UInt i = 0; i < header.mapping_count; i++)
        output_add(VG_(indexXA)(mappings, i), sizeof(struct paths_mapping));
    for (UInt i = 0; i < header.instruction_count; i++)
        output_add(VG_(indexXA)(instructions, i), sizeof(struct paths_instruction));
    for (UInt i = 0; i < header.node_count; i++)
        output_add(&node_at(i)->saved, sizeof(struct paths_node));
    executions_visit(execution_write);
    output_flush();
}

/* The file gets its suffix once it is whole. `tally` reports any that has none. */
void paths_write(const HChar *folder)
{
    static HChar partial[VKI_PATH_MAX], whole[VKI_PATH_MAX];
    struct vg_stat status;
    Int number = 0;
    do {
        VG_(snprintf)(partial, sizeof partial, "%s/" PATHS_PREFIX "%d-%d", folder, VG_(getpid)(), number++);
        VG_(snprintf)(whole, sizeof whole, "%s" PATHS_SUFFIX, partial);
    } while (!sr_isError(VG_(stat)(whole, &status)));
    output.fd = VG_(fd_open)(partial, VKI_O_WRONLY | VKI_O_CREAT | VKI_O_TRUNC, 0600);
    if (output.fd < 0) {
        VG_(umsg)("tally: cannot create %s, so this process is missing from the profile\n", partial);
        return;
    }
    output.has_failed = false;
    contents_write();
    VG_(close)(output.fd);
    if (!output.has_failed)
        VG_(rename)(partial, whole);
}

void paths_after_fork(ThreadId thread)
{
    paths_clear();
    paths_switch_to(thread);
    stack->frames->context->saved.calls = VG_(gettid)();
}
