/* Work to be counted under instrumentation: subject WORK ROUNDS. */
#include "check/loops.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline, used))

static volatile long sink;
static jmp_buf escape;

static int longs_compare(const void *left, const void *right)
{
    return (*(const long *)left > *(const long *)right) - (*(const long *)left < *(const long *)right);
}

/* Ordinary compiled code, with branches that are hard to predict and more data than the first caches hold. */
static void sort(long count)
{
    long *const numbers = calloc(count, sizeof *numbers);
    unsigned long state = 1;
    for (long i = 0; numbers && i < count; i++)
        numbers[i] = (long)((state = state * 6364136223846793005UL + 1) >> 8);
    if (numbers)
        qsort(numbers, count, sizeof *numbers, longs_compare);
    free(numbers);
}

/* Reads each line of a megabyte, into a register that nothing uses. */
static void walk(long rounds)
{
    static volatile char bytes[1 << 20] __attribute__((aligned(64)));
    for (long round = 0; round < rounds; round++)
        for (size_t i = 0; i < sizeof bytes; i += 128)
            (void)bytes[i], (void)bytes[i + 64];
}

/* Valgrind makes many steps of the first, uses memory for the second, and leaves the block at the third. */
static void emulated(long rounds)
{
#ifdef __x86_64__
    static char from[100], to[100];
    static const short words[] = {0xc7f, 0x37f};
    while (rounds-- > 0) {
        char *source = from, *target = to;
        long count = sizeof from;
        __asm__ volatile("rep movsb; bt %2, %2; fldcw %3; fldcw %4"
                         : "+S"(source), "+D"(target), "+c"(count)
                         : "m"(words[0]), "m"(words[1])
                         : "memory", "cc");
    }
#else
    (void)rounds;
#endif
}

static void wide_vectors(long rounds)
{
    (void)rounds;
#ifdef __x86_64__
    __asm__ volatile(".byte 0x62, 0xf1, 0xfd, 0x48, 0x58, 0xc0"); /* vaddpd on zmm0 */
#else
    __asm__ volatile(".inst 0x65c00000"); /* fadd on z0 */
#endif
}

static void on_illegal(int signal)
{
    longjmp(escape, signal);
}

/* As a library does to learn what the CPU has. */
static void wide_vectors_try(long rounds)
{
    sigaction(SIGILL, &(struct sigaction){.sa_handler = on_illegal}, NULL);
    if (!setjmp(escape))
        wide_vectors(rounds);
}

FUNCTION static void leaf(long rounds)
{
    loop_instructions(rounds);
    sink++;
}

FUNCTION static void tail_caller(long rounds)
{
    leaf(rounds);
}

FUNCTION static void twice_recursive(long depth)
{
    for (int i = 0; depth > 0 && i < sink % 1 + 1; i++) {
        void (*volatile const again)(long) = twice_recursive;
        again(depth - 1);
        again(depth - 1);
    }
    sink++;
}

FUNCTION static void jumps_out(void)
{
    if (sink >= 0)
        longjmp(escape, 1);
}

FUNCTION static void on_signal(int signal)
{
    leaf(signal == SIGUSR1 ? 1000 : 1);
    sink++;
}

FUNCTION static void paths(long rounds)
{
    for (volatile int i = 0; i < 7; i++)
        tail_caller(rounds);
    twice_recursive(15);
    if (!setjmp(escape))
        jumps_out();
    loop_memory(1000);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    raise(SIGUSR1);
    sink++;
}

static void *thread_run(void *rounds)
{
    loop_instructions(*(long *)rounds);
    return NULL;
}

static void threads(long rounds)
{
    pthread_t started[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&started[i], NULL, thread_run, &rounds);
    for (int i = 0; i < 3; i++)
        pthread_join(started[i], NULL);
}

static void page_open(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)context;
    mprotect(info->si_addr, 1, PROT_READ | PROT_WRITE);
}

/* Goes on after a fault on each page, as garbage collectors do. */
static void faults(long pages)
{
    const long size = getpagesize();
    volatile char *const memory = mmap(NULL, pages * size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = page_open, .sa_flags = SA_SIGINFO}, NULL);
    for (long i = 0; i < pages; i++)
        memory[i * size] = (char)(3 * i + 1);
    for (long i = 0; i < pages; i++)
        if (memory[i * size] != (char)(3 * i + 1))
            exit(1);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(long);
    } works[] = {{"instructions", loop_instructions},
                 {"calls", loop_calls},
                 {"fused", loop_fused},
                 {"sort", sort},
                 {"walk", walk},
                 {"emulated", emulated},
                 {"wide", wide_vectors},
                 {"tries-wide", wide_vectors_try},
                 {"paths", paths},
                 {"threads", threads},
                 {"faults", faults}};
    for (size_t i = 0; argc == 3 && i < sizeof works / sizeof *works; i++) {
        if (strcmp(argv[1], works[i].name) == 0) {
            works[i].run(strtol(argv[2], NULL, 10));
            return 0;
        }
    }
    return 2;
}
