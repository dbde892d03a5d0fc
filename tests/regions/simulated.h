/* For scenes on the simulated kernel. */
#pragma once

#include "scene.h"

#include "sim/sim.h"

/* One call of a region, with those counts. */
static inline void work(const char *name, uint64_t instructions, uint64_t cycles)
{
    begin(name);
    sim_run(1000000, SIM_HW(INSTRUCTIONS, instructions), SIM_HW(CPU_CYCLES, cycles));
    end(name);
}
