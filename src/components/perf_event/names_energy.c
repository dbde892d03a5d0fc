/* libpfm4's names for the kernel's power PMU, such as rapl::RAPL_ENERGY_PKG. They are read here,
 * since libpfm4 knows them only on the models that it lists. */
#include "components/perf_event/names_parts.h"
#include "os/failure.h"
#include "os/text.h"

#include <stdio.h>
#include <string.h>

static const struct domain {
    char name[6], alias[13], description[24];
} domains[] = {
    {"PKG", "energy-pkg", "the processor package"}, {"CORES", "energy-cores", "the cores"},
    {"DRAM", "energy-ram", "the memory"},           {"GPU", "energy-gpu", "the built-in GPU"},
    {"PSYS", "energy-psys", "the whole platform"},
};

static const struct domain *domain_find(const char *name, const char **modifiers)
{
    const char *rest = text_after(name, "rapl::");
    if (!rest)
        rest = text_after(name, "amd64_rapl::");
    if (!(rest = text_after(rest ? rest : name, "RAPL_ENERGY_")))
        return NULL;
    *modifiers = rest + strcspn(rest, ":");
    for (size_t i = 0; i < sizeof domains / sizeof *domains; i++)
        if (text_spells(rest, *modifiers - rest, domains[i].name))
            return &domains[i];
    return NULL;
}

int energy_read(struct naming *naming, const char *name)
{
    const char *modifiers;
    const struct domain *const domain = domain_find(name, &modifiers);
    if (!domain || !naming->system_wide)
        return NAME_UNKNOWN;
    const struct pmu *const pmu = pmu_find("power");
    if (!pmu || !pmu->system_wide)
        return fail(PAPI_ENOEVNT,
                    THE_EVENT
                    " needs the kernel's power PMU, which this machine lacks, as most virtual machines do",
                    name);
    char alias[PAPI_MAX_STR_LEN];
    int result = alias_find(pmu, domain->alias, strlen(domain->alias), alias);
    if (result == NAME_UNKNOWN)
        return fail(PAPI_ENOEVNT, "'%.80s': " CAUSE "this CPU does not report the energy of %s", name,
                    domain->description);
    if (result != PAPI_OK || (result = terms_encode(naming, naming_add_lane(naming, pmu, pmu->type), alias,
                                                    strlen(alias))) != PAPI_OK)
        return result;
    /* Programs divide the kernel's whole number themselves. */
    naming->encoding.scale = 0;
    snprintf(naming->native->units, sizeof naming->native->units, "2^-32 Joules");
    naming_describe(naming, "Energy used by %s, in units of 2^-32 joules.", domain->description);
    return modifiers_apply(naming, modifiers, false);
}

/* From Sapphire Rapids on, the kernel lists the platform's counter without looking for it. */
int energy_check(struct naming *naming, const struct pmu *pmu)
{
    static const char package[] = "energy-pkg";
    char alias[PAPI_MAX_STR_LEN];
    const int result =
        strcmp(pmu->name, "power") == 0 ? alias_find(pmu, package, strlen(package), alias) : PAPI_OK;
    if (result != NAME_UNKNOWN)
        return result;
    naming_refuse(
        naming, TALLY_FAILURE_STUCK_COUNTER, NULL,
        "the `power` PMU has no package counter, as in a virtual machine, where its others stay at 0");
    return PAPI_OK;
}
