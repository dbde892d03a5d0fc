/* A program whose files each have their own static `helper`, with a known number of page faults. */
#pragma once

#include "../burn.h"

#include <sys/mman.h>
#include <unistd.h>

#define INLINED __attribute__((always_inline)) static inline

void one(void);
void two(void);

INLINED void pages_touch(size_t count)
{
    const size_t page = sysconf(_SC_PAGESIZE);
    char *memory = mmap(NULL, count * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, count * page, MADV_NOHUGEPAGE);
    for (size_t i = 0; memory != MAP_FAILED && i < count; i++) {
        ((volatile char *)memory)[i * page] = 1;
        /* Samples that leave the program no time would be throttled. */
        for (int j = 0; j < 200000; j++)
            __asm__ volatile("");
        if (i % 32 == 0)
            recorder_await(0);
    }
}
