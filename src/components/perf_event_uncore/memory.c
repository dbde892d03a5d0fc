#include "components/perf_event_uncore/memory.h"

#include "components/perf_event/pmu.h"
#include "os/cpu.h"
#include "os/failure.h"
#include "os/file.h"

#include <stdio.h>
#include <string.h>

enum { READS, WRITES, DIRECTIONS };
enum { SAPPHIRE_RAPIDS = 0x8f };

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

/* A Xeon Max's high-bandwidth memory has a PMU of its own, which older kernels know only by its number
 * in the CPU's table of units. Its events have no aliases, and each is one 32-byte transfer. */
static const struct controller hbm_controllers[] = {
    {"uncore_hbm_0/type", {"32 * {uncore_hbm/event=5,umask=0xcf/}", "32 * {uncore_hbm/event=5,umask=0xf0/}"}},
    {"uncore_type_14_0/type",
     {"32 * {uncore_type_14/event=5,umask=0xcf/}", "32 * {uncore_type_14/event=5,umask=0xf0/}"}},
};

/* Sets `*formula` to that of the first controller that is here, if any is. */
static int formula_find(const struct controller *list, size_t count, int direction, const char **formula)
{
    for (const struct controller *controller = list; controller < list + count; controller++) {
        char text[128];
        const ssize_t length = file_read(text, sizeof text, PMU_FOLDER "/%s", controller->sign);
        if (error_is_shortage(length))
            return fail_system((int)-length, "cannot read " PMU_FOLDER "/%s", controller->sign);
        if (length > 0) {
            *formula = controller->formulas[direction];
            break;
        }
    }
    return PAPI_OK;
}

/* Unit 14 is something else on other models. */
static bool may_have_hbm(void)
{
    struct cpu_identity cpu;
    return cpu_identify(-1, &cpu) && strcmp(cpu.vendor, "GenuineIntel") == 0 && cpu.family == 6 &&
           cpu.model == SAPPHIRE_RAPIDS;
}

int memory_resolve(struct native *native)
{
    int direction = READS;
    while (direction < DIRECTIONS && strcasecmp(native->name, names[direction]) != 0)
        direction++;
    if (direction == DIRECTIONS)
        return NAME_UNKNOWN;
    const char *ddr = "", *hbm = "";
    int result = formula_find(controllers, sizeof controllers / sizeof *controllers, direction, &ddr);
    if (result == PAPI_OK && may_have_hbm())
        result =
            formula_find(hbm_controllers, sizeof hbm_controllers / sizeof *hbm_controllers, direction, &hbm);
    if (result != PAPI_OK)
        return result;
    if (!*ddr && !*hbm)
        return fail(PAPI_ENOEVNT,
                    THE_EVENT
                    " needs the PMU of an Intel or AMD memory controller, and the kernel lists none" REMEDY
                    "`tally list uncore` shows what it has",
                    names[direction]);
    if (asprintf(&native->formula, "%s%s%s", ddr, *ddr && *hbm ? " + " : "", hbm) < 0)
        native->formula = NULL;
    snprintf(native->units, sizeof native->units, "bytes");
    snprintf(native->description, sizeof native->description,
             "Bytes %s main memory%s, by every program on the machine.",
             direction == READS ? "read from" : "written to", *hbm ? ", HBM included" : "");
    return native->formula ? PAPI_OK : fail_memory();
}

int memory_list(name_visitor *visit, void *context)
{
    int status = PAPI_OK;
    for (int direction = READS; direction < DIRECTIONS && status == PAPI_OK; direction++)
        status = visit(names[direction], context);
    return status;
}
