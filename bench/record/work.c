/* work DEPTH MILLIONS: does that many steps of arithmetic under that many frames. */
#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>

static long steps;

__attribute__((noinline)) static uint64_t descend(int levels, uint64_t value)
{
    volatile char padding[256];
    padding[value % sizeof padding] = 1;
    if (levels > 1)
        return descend(levels - 1, value) + padding[value % sizeof padding];
    /* Each step waits for the last, so the time hardly depends on what else the core is doing. */
    for (long i = 0; i < steps; i++)
        value = (value ^ value >> 7) * 0x9e3779b97f4a7c15u;
    return value;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    /* Kernel time in every run, so that a profiler reads the kernel's symbols in the short ones too. */
    static char noise[2 << 20];
    if (getrandom(noise, sizeof noise, 0) < 0)
        return 1;
    steps = atol(argv[2]) * 1000000;
    return descend(atoi(argv[1]), argc) == 0;
}
