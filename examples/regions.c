/* Marks the phases of a small solver. `tally report` then shows each one's time and counts.
 *
 *     cc -O2 regions.c $(pkg-config --cflags --libs papi) && ./a.out && tally report papi_hl_output */
#include <papi.h>
#include <stdio.h>

enum { CELLS = 1 << 20, STEPS = 20 };

static double heat[2][CELLS];

int main(void)
{
    PAPI_hl_region_begin("set up");
    for (int i = 0; i < CELLS; i++)
        heat[0][i] = i % 100;
    PAPI_hl_region_end("set up");

    PAPI_hl_region_begin("solve");
    for (int step = 0; step < STEPS; step++) {
        const double *from = heat[step % 2];
        double *to = heat[1 - step % 2];
        PAPI_hl_region_begin("stencil");
        for (int i = 1; i < CELLS - 1; i++)
            to[i] = (from[i - 1] + from[i] + from[i + 1]) / 3;
        PAPI_hl_region_end("stencil");
    }
    printf("The middle cell is at %.2f.\n", heat[0][CELLS / 2]);
    return PAPI_hl_region_end("solve") != PAPI_OK;
}
