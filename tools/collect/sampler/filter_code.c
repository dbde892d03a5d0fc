#include "collect/sampler/filter_code.h"

#include "collect/sampler/system_call.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    PART_SIZE = 512 << 10,
    PAGE_SIZE_MAX = 64 << 10,
    MARGIN = 128,      /* that a search may look at on each side of a part */
    NUMBER_REACH = 64, /* how far before its call a number may be loaded */
    OPTION_REACH = 48, /* and how far from that its first argument */
};

enum {
    SIGN_CALL = 1,   /* a system call instruction */
    SIGN_NUMBER = 2, /* the number of seccomp or prctl, as an operand */
    SIGN_ALLOW = 4,  /* the statement with which a filter allows a call */
    SIGNS_ALL = 7,
};

/* The first place from `at` on that has these two bytes; or one at or past `end`. */
static const uint8_t *pair_find(const uint8_t *at, const uint8_t *end, uint8_t first, uint8_t second)
{
    typedef uint8_t bytes __attribute__((vector_size(16)));
    typedef uint64_t words __attribute__((vector_size(16)));
    for (; at < end; at += sizeof(bytes)) {
        bytes here, next;
        memcpy(&here, at, sizeof here);
        memcpy(&next, at + 1, sizeof next);
        const words matches = (words)((here == first) & (next == second));
        if (matches[0] | matches[1])
            return at + (matches[0] ? __builtin_ctzll(matches[0]) : 64 + __builtin_ctzll(matches[1])) / 8;
    }
    return at;
}

#define FOR_EACH_PAIR(at, first, second)                                                                     \
    for (const uint8_t *at = start; (at = pair_find(at, end, first, second)) < end; at++) /* NOLINT */

/* BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW), which ends in these two bytes. */
static bool is_allow_statement(const uint8_t *last_two)
{
    return memcmp(last_two - 6, "\6\0\0\0\0\0", 6) == 0;
}

#ifdef __x86_64__

enum { NUMBER_REGISTER = 0, FIRST_ARGUMENT = 7 }; /* rax and rdi */

/* Most such bytes in code are part of the distance in a call, a jump or an address. */
static bool is_in_distance(const uint8_t *at)
{
    for (const uint8_t *distance = at - 2; distance <= at; distance++) {
        const uint8_t before = distance[-1];
        const bool takes_distance = before == 0xe8 || before == 0xe9 || (before & 0xc7) == 0x05 ||
                                    ((before & 0xf0) == 0x80 && distance[-2] == 0x0f);
        if (takes_distance && (uint8_t)(distance[3] + 4) < 8)
            return true;
    }
    return false;
}

/* The register that a `mov` gives this operand to, if that is `value`; or -1. */
static int register_given(const uint8_t *operand, uint32_t value)
{
    const bool is_move =
        (operand[-1] & 0xf8) == 0xb8 || (operand[-2] == 0xc7 && (operand[-1] & 0xf8) == 0xc0);
    return is_move && memcmp(operand, &value, sizeof value) == 0 ? operand[-1] & 7 : -1;
}

#else

enum { NUMBER_REGISTER = 8, FIRST_ARGUMENT = 0 };

static uint32_t instruction_at(const uint8_t *at)
{
    uint32_t instruction;
    memcpy(&instruction, at, sizeof instruction);
    return instruction;
}

/* The register that a `movz` gives `value` to, or -1. */
static int register_given(const uint8_t *at, uint32_t value)
{
    const uint32_t instruction = instruction_at(at);
    return (instruction & 0x7fffffe0) == (0x52800000 | value << 5) ? (int)(instruction & 31) : -1;
}

#endif

static bool is_option_near(const uint8_t *at)
{
    for (const uint8_t *near = at - OPTION_REACH; near < at + OPTION_REACH; near++)
        if (register_given(near, PR_SET_SECCOMP) >= 0)
            return true;
    return false;
}

/* Strict mode needs no statements, so asking prctl for a filter says as much as one. */
static int number_signs(const uint8_t *at)
{
    const int target = register_given(at, SYS_prctl);
    if ((target == NUMBER_REGISTER || target == FIRST_ARGUMENT) && is_option_near(at))
        return SIGN_NUMBER | SIGN_ALLOW;
    return target >= 0 || register_given(at, SYS_seccomp) >= 0 ? SIGN_NUMBER : 0;
}

/* For a system call instruction. A call of seccomp itself needs no other sign. */
static int call_signs(const uint8_t *at)
{
    for (const uint8_t *before = at - NUMBER_REACH; before < at; before++)
        if (register_given(before, SYS_seccomp) == NUMBER_REGISTER)
            return SIGNS_ALL;
    return SIGN_CALL;
}

#ifdef __x86_64__

/* Unoptimised code stores each field by itself, starting with `movw $6`. */
static bool is_allow_in_parts(const uint8_t *last_two)
{
    enum { REACH = 40, ADDRESS_MAX = 6 };
    for (const uint8_t *at = last_two - REACH; !last_two[-1] && !last_two[-2] && at < last_two; at++)
        if (at[0] == 0x66 && at[1] == 0xc7 && memmem(at + 2, ADDRESS_MAX + 2, "\6", 2))
            return true;
    return false;
}

static int calls_find(const uint8_t *start, const uint8_t *end)
{
    int signs = 0;
    FOR_EACH_PAIR (at, 0x0f, 0x05)
        signs |= is_in_distance(at) ? 0 : call_signs(at);
    return signs;
}

static int operands_find(const uint8_t *start, const uint8_t *end)
{
    int signs = 0;
    FOR_EACH_PAIR (at, SYS_seccomp & 0xff, SYS_seccomp >> 8)
        signs |= number_signs(at);
    FOR_EACH_PAIR (at, SYS_prctl, 0)
        signs |= number_signs(at);
    FOR_EACH_PAIR (at, 0xff, 0x7f)
        signs |= is_allow_statement(at) || is_allow_in_parts(at) ? SIGN_ALLOW : 0;
    return signs;
}

#else

static int calls_find(const uint8_t *start, const uint8_t *end)
{
    const uint32_t svc = 0xd4000001;
    int signs = 0;
    for (const uint8_t *at = start; at < end; at += sizeof svc)
        signs |= instruction_at(at) == svc ? call_signs(at) : 0;
    return signs;
}

static int operands_find(const uint8_t *start, const uint8_t *end)
{
    int signs = 0;
    for (const uint8_t *at = start; at < end; at += sizeof(uint32_t)) {
        const uint32_t instruction = instruction_at(at);
        signs |= number_signs(at);
        /* movz or movk of 0x7fff, shifted by 16 or 48 bits */
        signs |= (instruction & 0x5fbfffe0) == 0x52afffe0 ? SIGN_ALLOW : 0;
    }
    return signs;
}

#endif

static int allow_find(const uint8_t *start, const uint8_t *end)
{
    FOR_EACH_PAIR (at, 0xff, 0x7f)
        if (is_allow_statement(at))
            return SIGN_ALLOW;
    return 0;
}

/* The file is mapped a part at a time. Touching the code where it is would add to the program's size, and
 * reading it would add to the program's I/O. Its first and last bytes are headers, and are left out. */
static int segment_search(int fd, const ElfW(Phdr) * segment, int (*find)(const uint8_t *, const uint8_t *))
{
    const int64_t end =
        MIN((int64_t)(segment->p_offset + segment->p_filesz), CALL(SYS_lseek, fd, 0, SEEK_END) - MARGIN);
    int signs = 0;
    for (int64_t from = MAX(segment->p_offset, MARGIN); from < end; from += PART_SIZE) {
        const int64_t to = MIN(from + PART_SIZE, end),
                      first = (from - MARGIN) / PAGE_SIZE_MAX * PAGE_SIZE_MAX;
        const long bytes =
            CALL(SYS_mmap, NULL, to + MARGIN - first, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, first);
        if (bytes < 0)
            break;
        signs |= find((const uint8_t *)bytes + (from - first), (const uint8_t *)bytes + (to - first));
        CALL(SYS_munmap, bytes, to + MARGIN - first);
    }
    return signs;
}

bool code_may_install_filter(int fd, const ElfW(Phdr) * segments, size_t count)
{
    int signs = 0;
    for (size_t i = 0; i < count; i++)
        if (segments[i].p_type == PT_LOAD && segments[i].p_flags & PF_X)
            signs |= segment_search(fd, &segments[i], calls_find);
    /* Most code has no such instruction, and is read only once. */
    for (size_t i = 0; signs && signs != SIGNS_ALL && i < count; i++)
        if (segments[i].p_type == PT_LOAD && segments[i].p_flags & PF_X)
            signs |= segment_search(fd, &segments[i], operands_find);
    for (size_t i = 0; signs == (SIGN_CALL | SIGN_NUMBER) && i < count; i++)
        if (segments[i].p_type == PT_LOAD)
            signs |= segment_search(fd, &segments[i], allow_find);
    return signs == SIGNS_ALL;
}
