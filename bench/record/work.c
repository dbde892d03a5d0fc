/* work DEPTH: does a fixed amount of arithmetic under that many frames. */
#include <stdint.h>
#include <stdlib.h>

__attribute__((noinline)) static uint64_t descend(int levels, uint64_t value)
{
    volatile char padding[256];
    padding[value % sizeof padding] = 1;
    if (levels > 1)
        return descend(levels - 1, value) + padding[value % sizeof padding];
    /* Each step waits for the last, so the time hardly depends on what else the core is doing. */
    for (long i = 0; i < 2000000000; i++)
        value = (value ^ value >> 7) * 0x9e3779b97f4a7c15u;
    return value;
}

int main(int argc, char **argv)
{
    return argc != 2 || descend(atoi(argv[1]), argc) == 0;
}
