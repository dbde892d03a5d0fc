#include "collect/ring_record.h"

#include <string.h>
#include <time.h>

/* The DWARF number of each register that is asked for, in the order of asm/perf_regs.h. */
#ifdef __aarch64__
#define REGISTER_MASK       REGISTERS_ALL
#define DWARF_NUMBER(index) (index)
#else
#define REGISTER_MASK       0xff01ff /* all but the flags and the segments */
static const uint8_t dwarf_numbers[REGISTER_COUNT] = {0, 3, 2,  1,  4,  5,  6,  7, 16,
                                                      8, 9, 10, 11, 12, 13, 14, 15};
#define DWARF_NUMBER(index) dwarf_numbers[index]
#endif

/* Begins a sample, and ends every other record. */
struct record_origin {
    uint32_t pid, tid;
    uint64_t time, id;
};

#define ORIGIN (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID)

struct mmap2_record {
    uint32_t pid, tid;
    uint64_t start, size, offset;
    uint32_t major, minor;
    uint64_t inode, generation;
    uint32_t protection, flags;
    char path[];
};

struct task_record {
    uint32_t pid, parent_pid, tid, parent_tid;
};

struct comm_record {
    uint32_t pid, tid;
    char name[];
};

static void origin_ask(struct perf_event_attr *attr)
{
    attr->size = sizeof *attr;
    attr->sample_type = ORIGIN;
    attr->sample_id_all = true;
    attr->use_clockid = true;
    attr->clockid = CLOCK_MONOTONIC;
}

void ring_record_ask_samples(struct perf_event_attr *attr, uint32_t stack_size)
{
    origin_ask(attr);
    attr->sample_type |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr->exclude_callchain_user = true;
    attr->exclude_callchain_kernel = attr->exclude_kernel;
    attr->sample_regs_user = REGISTER_MASK;
    attr->sample_stack_user = stack_size;
}

void ring_record_ask_history(struct perf_event_attr *attr)
{
    origin_ask(attr);
    attr->type = PERF_TYPE_SOFTWARE;
    attr->config = PERF_COUNT_SW_DUMMY;
    attr->exclude_kernel = attr->exclude_hv = true;
    attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = attr->context_switch = true;
}

static size_t origin_offset(const struct perf_event_header *header)
{
    return header->type == PERF_RECORD_SAMPLE ? sizeof *header : header->size - sizeof(struct record_origin);
}

size_t ring_record_time_offset(const struct perf_event_header *header)
{
    return origin_offset(header) + offsetof(struct record_origin, time);
}

static void stack_read(const uint64_t *word, struct stack_copy *stack)
{
    size_t depth = *word++;
    const uint64_t *frames = word;
    word += depth;
    for (; depth > 0 && *frames >= PERF_CONTEXT_MAX; depth--)
        frames++;
    *stack = (struct stack_copy){.kernel_frames = frames, .kernel_depth = depth};
    const uint64_t abi = *word++;
    if (abi == PERF_SAMPLE_REGS_ABI_NONE)
        return;
    for (int i = 0; i < REGISTER_COUNT; i++)
        stack->registers.values[DWARF_NUMBER(i)] = *word++;
    stack->registers.known = REGISTERS_ALL;
    const uint64_t room = *word++;
    stack->bytes = (const uint8_t *)word;
    stack->size = room ? word[room / sizeof *word] : 0;
}

bool ring_record_read(const struct perf_event_header *record, bool is_history,
                      struct observation *observation, uint64_t *id)
{
    const struct record_origin *origin = (const void *)((const char *)record + origin_offset(record));
    const void *body = record + 1;
    observation->time = (int64_t)origin->time;
    observation->pid = (int32_t)origin->pid;
    observation->tid = (int32_t)origin->tid;
    *id = origin->id;
    switch (record->type) {
    case PERF_RECORD_SAMPLE:
        observation->kind = OBSERVED_SAMPLE;
        observation->in_kernel = (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER;
        stack_read((const uint64_t *)(origin + 1), &observation->stack);
        return true;
    case PERF_RECORD_SWITCH:
        observation->kind = !(record->misc & PERF_RECORD_MISC_SWITCH_OUT)        ? OBSERVED_SWITCH_IN
                            : record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? OBSERVED_PREEMPTION
                                                                                 : OBSERVED_BLOCK;
        return true;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT: {
        const struct task_record *task = body;
        observation->kind = record->type == PERF_RECORD_FORK ? OBSERVED_FORK : OBSERVED_EXIT;
        observation->pid = (int32_t)task->pid;
        observation->tid = (int32_t)task->tid;
        observation->parent_tid = (int32_t)task->parent_tid;
        return true;
    }
    case PERF_RECORD_COMM: {
        const struct comm_record *comm = body;
        observation->kind = record->misc & PERF_RECORD_MISC_COMM_EXEC ? OBSERVED_EXEC : OBSERVED_RENAME;
        observation->tid = (int32_t)comm->tid;
        observation->name = comm->name;
        return true;
    }
    case PERF_RECORD_MMAP2: {
        const struct mmap2_record *map = body;
        observation->kind = OBSERVED_MAPPING;
        observation->mapping =
            (struct mapped_file){map->start, map->size, map->offset, map->inode, map->path};
        return true;
    }
    case PERF_RECORD_LOST:
        observation->kind = is_history ? OBSERVED_LOST_HISTORY : OBSERVED_LOST_SAMPLES;
        observation->lost = ((const uint64_t *)body)[1];
        return true;
    case PERF_RECORD_THROTTLE:
        observation->kind = OBSERVED_THROTTLE;
        return true;
    default:
        return false;
    }
}
