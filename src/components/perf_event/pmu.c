#include "components/perf_event/pmu.h"

#include "os/failure.h"
#include "os/file.h"
#include "os/kernel.h"
#include "os/lock.h"
#include "os/text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum knowledge { KNOW_NOTHING, KNOW_CORES, KNOW_ALL };

static struct {
    enum knowledge knowledge;
    struct pmu *folders; /* a type of NO_TYPE until one has been read */
    int folder_count;
    const struct pmu **cores, **all;
    int core_count, count;
} pmus;

#define NO_TYPE UINT32_MAX

/* Here and below, any failure but a shortage just means that the file is not there for us. */
static int pmu_read_scope(struct pmu *pmu)
{
    int count = file_read_cpus(&pmu->cpus, PMU_FOLDER "/%s/cpumask", pmu->name);
    pmu->system_wide = count > 0;
    if (count == -ENOENT)
        count = file_read_cpus(&pmu->cpus, PMU_FOLDER "/%s/cpus", pmu->name);
    pmu->cpu_count = count > 0 ? count : 0;
    return error_is_shortage(count) ? count : 0;
}

static int pmu_read_features(struct pmu *pmu)
{
    char text[64];
    ssize_t length = file_read(text, sizeof text, PMU_FOLDER "/%s/format/rdpmc", pmu->name);
    if (error_is_shortage(length))
        return (int)length;
    /* With this sysctl off, as it is by default, the control page would claim reads that never work. */
    long long allowed = 1;
    if (length > 0)
        file_read_number(&allowed, "/proc/sys/kernel/perf_user_access");
    if (allowed && strncmp(text, "config1:", 8) == 0)
        pmu->user_read = 1ULL << (strtoul(text + 8, NULL, 10) & 63);
    length = file_read(text, sizeof text, PMU_FOLDER "/%s/events/slots", pmu->name);
    pmu->slots = length > 0;
    return error_is_shortage(length) ? (int)length : 0;
}

static int pmu_read(struct pmu *pmu)
{
    long long type;
    int error = file_read_number(&type, PMU_FOLDER "/%s/type", pmu->name);
    if (!error && !(error = pmu_read_scope(pmu)))
        pmu->type = (uint32_t)type;
    return error_is_shortage(error) ? error : 0;
}

static int folders_list(void)
{
    struct file_names names;
    const int error = file_list(&names, PMU_FOLDER);
    if (error)
        return error_is_shortage(error) ? error : 0;
    pmus.folders = calloc(names.count + 1, sizeof *pmus.folders);
    pmus.cores = calloc(names.count + 1, sizeof(struct pmu *));
    pmus.all = calloc(names.count + 1, sizeof(struct pmu *));
    const bool enough = pmus.folders && pmus.cores && pmus.all;
    for (int i = 0; enough && i < names.count; i++) {
        struct pmu *const pmu = &pmus.folders[pmus.folder_count];
        pmu->type = NO_TYPE;
        if (snprintf(pmu->name, sizeof pmu->name, "%s", names.names[i]) < (int)sizeof pmu->name)
            pmus.folder_count++;
    }
    file_names_free(&names);
    return enough ? 0 : -ENOMEM;
}

static int core_append(struct pmu *pmu)
{
    const int error = pmu_read(pmu);
    if (error || pmu->type == NO_TYPE || pmu->system_wide)
        return error;
    pmu->core = true;
    pmus.cores[pmus.core_count++] = pmu;
    return pmu_read_features(pmu);
}

/* Intel's and AMD's single PMU is "cpu". The others that follow a thread from core to
 * core say in `cpus` which cores they cover. */
static int cores_read(void)
{
    int error = folders_list();
    for (int i = 0; i < pmus.folder_count; i++)
        if (strcmp(pmus.folders[i].name, "cpu") == 0)
            return core_append(&pmus.folders[i]);
    for (int i = 0; i < pmus.folder_count && !error; i++) {
        int *cpus = NULL;
        const int count = file_read_cpus(&cpus, PMU_FOLDER "/%s/cpus", pmus.folders[i].name);
        free(cpus);
        error = count > 0 ? core_append(&pmus.folders[i]) : error_is_shortage(count) ? count : 0;
    }
    return error;
}

static int others_read(void)
{
    int error = 0;
    pmus.count = 0;
    for (struct pmu *pmu = pmus.folders; pmu < pmus.folders + pmus.folder_count && !error; pmu++) {
        if (pmu->type == NO_TYPE)
            error = pmu_read(pmu);
        if (pmu->type != NO_TYPE)
            pmus.all[pmus.count++] = pmu;
    }
    return error;
}

static int pmus_learn(enum knowledge wanted)
{
    lock_take(LOCK_CATALOG);
    int error = 0;
    if (pmus.knowledge == KNOW_NOTHING) {
        if ((error = cores_read()))
            pmus_forget();
        else
            pmus.knowledge = KNOW_CORES;
    }
    if (!error && pmus.knowledge < wanted && !(error = others_read()))
        pmus.knowledge = KNOW_ALL;
    lock_release(LOCK_CATALOG);
    return error ? fail_system(-error, "cannot read " PMU_FOLDER) : PAPI_OK;
}

int pmu_cores_ready(void)
{
    return pmus_learn(KNOW_CORES);
}

int pmus_ready(void)
{
    return pmus_learn(KNOW_ALL);
}

int pmu_count(void)
{
    return pmus_ready() == PAPI_OK ? pmus.count : 0;
}

const struct pmu *pmu_at(int index)
{
    return index >= 0 && index < pmu_count() ? pmus.all[index] : NULL;
}

const struct pmu *pmu_find(const char *name)
{
    for (int i = 0, count = pmu_count(); i < count; i++)
        if (strcmp(pmus.all[i]->name, name) == 0)
            return pmus.all[i];
    return NULL;
}

const struct pmu *pmu_of_type(uint32_t type)
{
    for (int i = 0, count = pmu_count(); i < count; i++)
        if (pmus.all[i]->type == type)
            return pmus.all[i];
    return NULL;
}

int pmu_core_count(void)
{
    return pmu_cores_ready() == PAPI_OK ? pmus.core_count : 0;
}

const struct pmu *pmu_core_at(int index)
{
    return index >= 0 && index < pmu_core_count() ? pmus.cores[index] : NULL;
}

bool pmu_covers(const struct pmu *pmu, int cpu)
{
    for (int i = 0; i < pmu->cpu_count; i++)
        if (pmu->cpus[i] == cpu)
            return true;
    return pmu->cpu_count == 0;
}

struct pmu_findings *pmu_findings(const struct pmu *pmu)
{
    return &pmus.folders[pmu - pmus.folders].findings;
}

bool pmu_takes_extended_type(const struct pmu *pmu)
{
    const struct perf_event_attr attr = {
        .size = sizeof attr,
        .type = PERF_TYPE_HARDWARE,
        .config = (uint64_t)pmu->type << 32 | PERF_COUNT_HW_CPU_CYCLES,
        .disabled = 1,
        .exclude_kernel = 1,
    };
    const int fd = kernel_perf_open(&attr, 0, -1, -1);
    if (fd >= 0)
        kernel_perf_close(fd);
    return fd != -ENOENT && fd != -EINVAL;
}

struct perf_lane pmu_instructions(const struct pmu *pmu)
{
    enum { ARM_INST_RETIRED = 0x08 };
    if (pmu_core_count() < 2)
        return (struct perf_lane){
            .type = PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_INSTRUCTIONS, .pmu = pmu};
    if (text_after(pmu->name, "armv"))
        return (struct perf_lane){.type = pmu->type, .config = ARM_INST_RETIRED, .pmu = pmu};
    return (struct perf_lane){.type = PERF_TYPE_HARDWARE,
                              .config = (uint64_t)pmu->type << 32 | PERF_COUNT_HW_INSTRUCTIONS,
                              .pmu = pmu};
}

void pmus_forget(void)
{
    lock_take(LOCK_CATALOG);
    for (int i = 0; i < pmus.folder_count; i++)
        free(pmus.folders[i].cpus);
    free(pmus.folders);
    free(pmus.cores);
    free(pmus.all);
    memset(&pmus, 0, sizeof pmus);
    lock_release(LOCK_CATALOG);
}
