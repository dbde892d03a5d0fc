#include "os/cycles.h"

#include "os/arch/arch.h"
#include "os/clock.h"
#include "os/file.h"

#include <stdatomic.h>

enum { CALIBRATION_NS = 500000, FALLBACK_KHZ = 1000000 };

struct instant {
    int64_t ns;
    uint64_t ticks;
};

/* The tightest of a few tries, so that a preemption cannot come between the two clocks. */
static struct instant instant_now(void)
{
    struct instant best = {0};
    uint64_t narrowest = UINT64_MAX;
    for (int i = 0; i < 8; i++) {
        const uint64_t before = arch_ticks();
        const int64_t ns = clock_ns(CLOCK_MONOTONIC_RAW);
        const uint64_t width = arch_ticks() - before;
        if (width < narrowest) {
            narrowest = width;
            best = (struct instant){ns, before + width / 2};
        }
    }
    return best;
}

static long long khz_find(void)
{
    if (arch_ticks()) {
        const struct instant from = instant_now();
        while (clock_ns(CLOCK_MONOTONIC_RAW) < from.ns + CALIBRATION_NS)
            continue;
        const struct instant to = instant_now();
        return (long long)((double)(to.ticks - from.ticks) * 1e6 / (double)(to.ns - from.ns));
    }
    long long rate;
    if (file_read_number(&rate, "/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq") == 0 && rate > 0)
        return rate;
    if (file_read_number(&rate, "/sys/devices/system/cpu/cpu0/acpi_cppc/nominal_freq") == 0 && rate > 0)
        return rate * 1000;
    return FALLBACK_KHZ;
}

/* No lock, since timers are read in signal handlers; the first answer stands. */
static long long clock_khz(void)
{
    static atomic_llong known;
    long long khz = atomic_load_explicit(&known, memory_order_relaxed);
    if (khz)
        return khz;
    const long long found = khz_find();
    return atomic_compare_exchange_strong(&known, &khz, found) ? found : khz;
}

double clock_mhz(void)
{
    return (double)clock_khz() / 1000;
}

int64_t clock_cycles_of(int64_t ns)
{
    const long long khz = clock_khz();
    return ns / 1000000 * khz + ns % 1000000 * khz / 1000000;
}

int64_t clock_cycles(void)
{
    const uint64_t ticks = arch_ticks();
    return ticks ? (int64_t)ticks : clock_cycles_of(clock_real_ns());
}
