#include "classic.h"

#include "common/spread.h"

const char classic_help[] = "Usage: papi_clockres\n"
                            "Show each timer's latency, which is the mean step between two calls, and its\n"
                            "resolution, which is the mean of the steps that are not zero. A \"<\" means\n"
                            "that the timer moved at every call, so its resolution is finer.\n";

enum { CALLS = 100000 };

static void timer_print(const char *name, long long (*timer)(void), long long *readings)
{
    for (int i = 0; i <= CALLS; i++)
        readings[i] = timer();
    struct spread steps = {0}, moves = {0};
    for (int i = 0; i < CALLS; i++) {
        double step = (double)(readings[i + 1] - readings[i]);
        spread_add(&steps, step, (struct track){0});
        if (step != 0)
            spread_add(&moves, step, (struct track){0});
    }
    printf("%s: min %.3f  max %.3f\n", name, steps.least, steps.most);
    printf("                   average %.3f std %.3f\n", steps.mean, spread_deviation(&steps));
    printf("%s : %7.3f   %c%7.3f\n", name, steps.mean, moves.count == CALLS ? '<' : ' ', moves.mean);
}

int classic_main(int argc, char **argv)
{
    classic_refuse_arguments(argc, argv);
    long long *readings = xcalloc(CALLS + 1, sizeof *readings);
    memset(readings, 1, CALLS * sizeof *readings); /* so that no page fault is timed */
    puts("Timer latency and resolution.");
    classic_print_rule('-');
    timer_print("PAPI_get_real_cyc", PAPI_get_real_cyc, readings);
    timer_print("PAPI_get_real_usec", PAPI_get_real_usec, readings);
    timer_print("PAPI_get_virt_cyc", PAPI_get_virt_cyc, readings);
    timer_print("PAPI_get_virt_usec", PAPI_get_virt_usec, readings);
    free(readings);
    return EXIT_SUCCESS;
}
