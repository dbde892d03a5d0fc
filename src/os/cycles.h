/* The cycle clock: a steady count of nominal CPU cycles, and its rate. */
#pragma once

#include <stdint.h>

int64_t clock_cycles(void);
double clock_mhz(void);
int64_t clock_cycles_of(int64_t ns);
