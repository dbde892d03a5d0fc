#include "components/perf_event_uncore/memory.h"

#include "components/perf_event/pmu.h"
#include "os/failure.h"
#include "os/file.h"

#include <stdio.h>
#include <string.h>

enum { READS, WRITES, DIRECTIONS };

static const char names[DIRECTIONS][24] = {"MEMORY_READ_BYTES", "MEMORY_WRITE_BYTES"};

/* The first whose sign is in sysfs is used. A PMU's name without its number stands for the sum
 * of its boxes. Intel's events come scaled to MiB; each of AMD's is one 64-byte transfer. */
static const struct controller {
    char sign[56];
    char formulas[DIRECTIONS][104];
} controllers[] = {
    {"uncore_imc_0/events/cas_count_read",
     {"1048576 * {uncore_imc/cas_count_read/}", "1048576 * {uncore_imc/cas_count_write/}"}},
    {"uncore_imc_0/events/cas_count_read_sch0",
     {"1048576 * ({uncore_imc/cas_count_read_sch0/} + {uncore_imc/cas_count_read_sch1/})",
      "1048576 * ({uncore_imc/cas_count_write_sch0/} + {uncore_imc/cas_count_write_sch1/})"}},
    {"uncore_imc/events/data_reads",
     {"1048576 * {uncore_imc/data_reads/}", "1048576 * {uncore_imc/data_writes/}"}},
    {"uncore_imc_free_running_0/events/data_read",
     {"1048576 * {uncore_imc_free_running/data_read/}", "1048576 * {uncore_imc_free_running/data_write/}"}},
    {"amd_umc_0/format/rdwrmask",
     {"64 * {amd_umc/event=0x0a,rdwrmask=1/}", "64 * {amd_umc/event=0x0a,rdwrmask=2/}"}},
};

static const struct controller *controller_find(void)
{
    char text[128];
    for (size_t i = 0; i < sizeof controllers / sizeof *controllers; i++)
        if (file_read(text, sizeof text, PMU_FOLDER "/%s", controllers[i].sign) > 0)
            return &controllers[i];
    return NULL;
}

int memory_resolve(struct native *native)
{
    int direction = READS;
    while (direction < DIRECTIONS && strcasecmp(native->name, names[direction]) != 0)
        direction++;
    if (direction == DIRECTIONS)
        return NAME_UNKNOWN;
    const struct controller *const controller = controller_find();
    if (!controller)
        return fail(PAPI_ENOEVNT,
                    THE_EVENT
                    " needs the PMU of an Intel or AMD memory controller, and the kernel lists none" REMEDY
                    "`tally list uncore` shows what it has",
                    names[direction]);
    native->formula = strdup(controller->formulas[direction]);
    snprintf(native->units, sizeof native->units, "bytes");
    snprintf(native->description, sizeof native->description,
             "Bytes %s main memory, by every program on the machine.",
             direction == READS ? "read from" : "written to");
    return native->formula ? PAPI_OK : fail_memory();
}

int memory_list(name_visitor *visit, void *context)
{
    int status = PAPI_OK;
    for (int direction = READS; direction < DIRECTIONS && status == PAPI_OK; direction++)
        status = visit(names[direction], context);
    return status;
}
