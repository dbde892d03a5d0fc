#include "events/preset_machine.h"

#include "components/perf_event/pmu.h"
#include "components/perf_event/refusal.h"
#include "events/preset_meanings.h"
#include "os/failure.h"
#include "os/file.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* What is known of the cores behind one PMU. A table that does not exist has no name. */
struct core_type {
    const struct pmu *pmu;
    struct cpu_identity cpu;
    struct preset_table hybrid; /* the whole CPU's, if it has several types of core */
    struct preset_table model;
    struct preset_table architecture;
    uint32_t architectural_events;
};

/* Kept because CPUID traps in a virtual machine, at microseconds a call. */
static struct core_type core_types[PRESET_CORES_MAX];
static int core_type_count;

/* -1 if the PMU is absent, or serves every CPU. */
static int first_cpu(const struct pmu *pmu)
{
    return pmu && pmu->cpu_count > 0 ? pmu->cpus[0] : -1;
}

/* A file that could not be read for want of memory or descriptors says nothing about the CPU. */
static int check_shortage(long result, const char *what)
{
    if (error_is_shortage(result))
        return fail_system((int)-result, "cannot read %s", what);
    return PAPI_OK;
}

/* PAPI_ENOEVNT if the PMU does not list the event in sysfs. */
static int check_listed(const struct pmu *pmu, const char *name)
{
    char alias[PAPI_MAX_STR_LEN], text[PAPI_MAX_STR_LEN];
    snprintf(alias, sizeof alias, "%s", name);
    for (char *letter = alias; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    const ssize_t length = file_read(text, sizeof text, PMU_FOLDER "/%s/events/%s", pmu->name, alias);
    const int result = check_shortage(length, "the PMU's list of events");
    if (result != PAPI_OK || length > 0)
        return result;
    return fail(PAPI_ENOEVNT, "the PMU %s does not report %s", pmu->name, name);
}

static void find_model(struct core_type *type)
{
    struct preset_table table;
    struct preset_core cores[PRESET_CORES_MAX];
    if (!preset_table_of_cpu(&type->cpu, &table))
        return;
    const int count = preset_table_cores(&table, cores);
    if (count == 0)
        type->model = table;
    else
        type->hybrid = table;
    /* A hybrid CPU behind one plain PMU gets no table: its cores read the same code differently. */
    for (int i = 0; i < count; i++)
        if (strcmp(cores[i].pmu, type->pmu->name) == 0)
            type->model = cores[i].table;
}

/* An Arm core whose MIDR cannot be read still reports its events. */
static bool may_be_arm(const struct core_type *type)
{
    return type->cpu.architecture == CPU_ARM || type->cpu.architecture == CPU_UNKNOWN;
}

static int core_type_identify(const struct pmu *pmu, struct core_type *type)
{
    *type = (struct core_type){.pmu = pmu};
    int result = check_shortage(cpu_read_identity(first_cpu(pmu), &type->cpu), "the CPU's identity");
    if (result != PAPI_OK)
        return result;
    find_model(type);
    if (strcmp(type->cpu.vendor, "GenuineIntel") == 0) {
        type->architectural_events = cpu_architectural_events();
        if (type->architectural_events)
            preset_table_find("intel-architectural", &type->architecture);
    } else if (may_be_arm(type)) {
        /* Only PMUv3 has this name. Apple's cores have a PMU of their own design. */
        result = check_listed(pmu, "cpu_cycles");
        if (result == PAPI_OK)
            preset_table_find("arm-common", &type->architecture);
    }
    return result == PAPI_ENOEVNT ? PAPI_OK : result;
}

/* In the order of their CPUs, which puts P-cores first. */
static int core_types_compare(const void *left, const void *right)
{
    return first_cpu(((const struct core_type *)left)->pmu) -
           first_cpu(((const struct core_type *)right)->pmu);
}

static int core_types_load(int count)
{
    if (core_type_count == count)
        return PAPI_OK;
    for (int i = 0; i < count; i++) {
        const int result = core_type_identify(pmu_core_at(i), &core_types[i]);
        if (result != PAPI_OK)
            return result;
    }
    qsort(core_types, count, sizeof *core_types, core_types_compare);
    core_type_count = count;
    return PAPI_OK;
}

void presets_shutdown(void)
{
    core_type_count = 0;
}

bool preset_cpu_matches(const char *name)
{
    if (strcasecmp(name, "perf") == 0)
        return true;
    /* With no PMU there is still a CPU, whose software events a file may define. */
    const int count = pmu_core_count();
    for (int i = 0; i < count || i == 0; i++) {
        const struct pmu *pmu = i < count ? pmu_core_at(i) : NULL;
        struct cpu_identity cpu;
        struct preset_table table;
        if (cpu_identify(first_cpu(pmu), &cpu) && preset_table_of_cpu(&cpu, &table) &&
            preset_table_names_cpu(&table, &cpu, name))
            return true;
    }
    return false;
}

/* ---- Whether an event will count here ---- */

/* An Arm PMU says which events of these two ranges it has, and Linux lists those in sysfs. */
static bool is_arm_common(const struct core_type *type, const struct preset_term *term)
{
    const unsigned long number = strtoul(term->fields + strlen("event="), NULL, 0);
    return may_be_arm(type) && (number & ~0x403fUL) == 0;
}

static int check_cache_level(int level)
{
    long long found = 0;
    const int error = file_read_number(&found, "/sys/devices/system/cpu/cpu0/cache/index%d/level", level);
    const int result = check_shortage(error, "the list of caches");
    if (result != PAPI_OK || found == level)
        return result;
    return fail(PAPI_ENOEVNT, "the kernel lists no level %d cache", level);
}

static int check_vector_length(int bits)
{
    long long bytes = 0;
    const int error = file_read_number(&bytes, "/proc/sys/abi/sve_default_vector_length");
    /* The file is missing when SVE is off, and then the event rightly counts nothing. */
    if (error < 0 || bytes * 8 == bits)
        return check_shortage(error, "the SVE vector length");
    return fail(PAPI_ENOEVNT, "its formula is for %d-bit SVE vectors, and the default here is %lld", bits,
                bytes * 8);
}

static int check_need(const struct core_type *type, const struct preset_term *term, const char *need)
{
    const char *colon = strchr(need, ':');
    const int wanted = colon ? (int)strtol(colon + 1, NULL, 10) : 0;
    if (strncmp(need, "cache:", 6) == 0)
        return check_cache_level(wanted);
    if (strncmp(need, "sve:", 4) == 0)
        return check_vector_length(wanted);
    if (strncmp(need, "cpuid:", 6) == 0)
        return type->architectural_events >> wanted & 1
                   ? PAPI_OK
                   : fail(PAPI_ENOEVNT, "CPUID does not report %s", term->name);
    const int result = check_listed(type->pmu, need);
    if (result == PAPI_ENOEVNT)
        return fail(PAPI_ENOEVNT, "%s, so %s would count nothing", failure_text(), term->name);
    return result;
}

static int check_term(const struct core_type *type, const struct preset_term *term)
{
    int result = is_arm_common(type, term) ? check_listed(type->pmu, term->name) : PAPI_OK;
    char needs[PRESET_WORD_SIZE], *rest;
    memcpy(needs, term->needs, sizeof needs);
    for (char *need = strtok_r(needs, ",", &rest); need && result == PAPI_OK;
         need = strtok_r(NULL, ",", &rest))
        result = check_need(type, term, need);
    return result;
}

static int check_rule(const struct core_type *type, const struct preset_rule *rule)
{
    int result = PAPI_OK;
    for (int i = 0; i < rule->term_count && result == PAPI_OK; i++)
        result = check_term(type, &rule->terms[i]);
    return result;
}

/* ---- Choosing a rule ---- */

/* Beside PAPI_OK and the failures: this source has nothing to say of the preset. */
enum { UNMENTIONED = 1 };

/* The table's first rule whose events `type` has, or its first of all if `type` is NULL. */
static int choose_in_table(const struct preset_table *table, const struct core_type *type, int index,
                           struct preset_part *part)
{
    if (!table->name)
        return UNMENTIONED;
    part->core.table = *table;
    int result = UNMENTIONED;
    for (int choice = 0; result == UNMENTIONED || result == PAPI_ENOEVNT; choice++) {
        switch (preset_table_rule(table, preset_meaning(index)->name, choice, &part->rule)) {
        case PRESET_ABSENT:
            return result;
        case PRESET_OMITTED:
            return fail(PAPI_ENOEVNT, "the %s table leaves it out. %s", table->name, part->rule.note);
        case PRESET_MALFORMED:
            return fail(PAPI_ENOEVNT, "its formula in the %s table is malformed", table->name);
        case PRESET_DEFINED:
            result = type ? check_rule(type, &part->rule) : PAPI_OK;
        }
    }
    return result;
}

static int choose_generic(int index, struct preset_part *part)
{
    static const struct {
        int index;
        char name[16];
    } generics[] = {
        {PAPI_TOT_CYC_idx, "CYCLES"},       {PAPI_TOT_INS_idx, "INSTRUCTIONS"}, {PAPI_BR_INS_idx, "BRANCHES"},
        {PAPI_BR_MSP_idx, "BRANCH-MISSES"}, {PAPI_REF_CYC_idx, "REF-CYCLES"},
    };
    for (size_t i = 0; i < sizeof generics / sizeof *generics; i++) {
        if (generics[i].index != index)
            continue;
        struct preset_term *term = &part->rule.terms[0];
        *term = (struct preset_term){.weight = 1};
        snprintf(term->name, sizeof term->name, "perf::%s", generics[i].name);
        snprintf(term->generic, sizeof term->generic, "%s", generics[i].name);
        snprintf(part->rule.note, sizeof part->rule.note, "%s",
                 index == PAPI_BR_MSP_idx ? "Counts every kind of branch." : "");
        part->rule.term_count = 1;
        return PAPI_OK;
    }
    return UNMENTIONED;
}

static int refuse_absent(const struct preset_table *table)
{
    return fail(PAPI_ENOEVNT, "the %s table has no event that measures it", table->name);
}

static int refuse_unknown_model(const struct core_type *type)
{
    if (type->hybrid.name)
        return fail(PAPI_ENOEVNT,
                    "the PMU %s does not tell this hybrid CPU's types of core apart" REMEDY
                    "that takes a newer kernel, outside a virtual machine",
                    type->pmu->name);
    return fail(PAPI_ENOEVNT,
                "there is no preset table for this CPU (%s, family 0x%x, model 0x%x)" REMEDY
                "give the vendor's event as %s/event=0x../ instead",
                type->cpu.vendor[0] ? type->cpu.vendor : "unidentified", type->cpu.family, type->cpu.model,
                type->pmu->name);
}

/* Each source is asked only about presets that the one before does not mention. */
static int choose_for_core(const struct core_type *type, int index, struct preset_part *part)
{
    snprintf(part->core.pmu, sizeof part->core.pmu, "%s", type->pmu->name);
    part->source = SOURCE_MODEL;
    int result = choose_in_table(&type->model, type, index, part);
    if (result == UNMENTIONED) {
        part->source = SOURCE_ARCHITECTURE;
        result = choose_in_table(&type->architecture, type, index, part);
    }
    if (result == UNMENTIONED) {
        part->source = SOURCE_KERNEL;
        result = choose_generic(index, part);
    }
    if (result == UNMENTIONED)
        return type->model.name ? refuse_absent(&type->model) : refuse_unknown_model(type);
    return result;
}

/* Puts the preset's name before the reason. `pmu` is for a CPU with several types of core. */
static int refuse(int index, const char *pmu)
{
    const char *name = preset_meaning(index)->name;
    if (pmu)
        return fail_within(PAPI_ENOEVNT,
                           "%s is unavailable: " CAUSE "each type of core must count it, and on %s ", name,
                           pmu);
    return fail_within(PAPI_ENOEVNT, "%s is unavailable: ", name);
}

/* Adds to a refusal the formula that counts the preset on the one type of core that can. */
static int refuse_with_formula(int index, const struct preset_part *part)
{
    char formula[PAPI_2MAX_STR_LEN * 2] = "";
    for (int i = 0; i < part->rule.term_count; i++) {
        const struct preset_term *term = &part->rule.terms[i];
        const size_t used = strlen(formula);
        char weight[16] = "";
        if (abs(term->weight) != 1)
            snprintf(weight, sizeof weight, "%d*", abs(term->weight));
        const char *sign = term->weight < 0 ? "-" : i > 0 ? "+" : "";
        if (!term->fields[0] ||
            (size_t)snprintf(formula + used, sizeof formula - used, "%s%s{%s/%s/}", sign, weight,
                             part->core.pmu, term->fields) >= sizeof formula - used)
            return PAPI_ENOEVNT;
    }
    return fail_with_remedy(PAPI_ENOEVNT,
                            "to count it on %s alone, pin the program to the CPUs in " PMU_FOLDER
                            "/%s/cpus and define the event `%s=%s`",
                            part->core.pmu, part->core.pmu, preset_meaning(index)->name + strlen("PAPI_"),
                            formula);
}

int preset_machine_parts(int index, struct preset_part parts[PRESET_CORES_MAX])
{
    int result = pmu_cores_ready();
    if (result != PAPI_OK)
        return result;
    const int count = pmu_core_count();
    if (count == 0)
        return refusal_no_pmu(preset_meaning(index)->name);
    if (count > PRESET_CORES_MAX)
        return fail(PAPI_ENOEVNT,
                    "%s is unavailable: " CAUSE "this CPU has %d types of core, and presets span %d",
                    preset_meaning(index)->name, count, PRESET_CORES_MAX);
    result = core_types_load(count);
    if (result != PAPI_OK)
        return result;
    if (choose_in_table(&core_types[0].hybrid, NULL, index, parts) == PAPI_ENOEVNT)
        return refuse(index, NULL);
    for (int i = 0; i < count; i++) {
        result = choose_for_core(&core_types[i], index, &parts[i]);
        if (result == PAPI_ENOEVNT) {
            refuse(index, count > 1 ? core_types[i].pmu->name : NULL);
            return i > 0 ? refuse_with_formula(index, &parts[0]) : PAPI_ENOEVNT;
        }
        if (result != PAPI_OK)
            return result;
    }
    return count;
}

int preset_model_parts(const struct preset_table *table, int index,
                       struct preset_part parts[PRESET_CORES_MAX])
{
    struct preset_core cores[PRESET_CORES_MAX] = {{.table = *table}};
    const int hybrid_count = preset_table_cores(table, cores);
    const int count = hybrid_count ? hybrid_count : 1;
    if (hybrid_count && choose_in_table(table, NULL, index, parts) == PAPI_ENOEVNT)
        return refuse(index, NULL);
    for (int i = 0; i < count; i++) {
        parts[i].core = cores[i];
        parts[i].source = SOURCE_MODEL;
        const int result = choose_in_table(&cores[i].table, NULL, index, &parts[i]);
        if (result == UNMENTIONED)
            refuse_absent(&cores[i].table);
        if (result != PAPI_OK) {
            refuse(index, hybrid_count ? cores[i].pmu : NULL);
            return i > 0 ? refuse_with_formula(index, &parts[0]) : PAPI_ENOEVNT;
        }
    }
    return count;
}
