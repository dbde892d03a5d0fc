/* Names that need no table: pmu/terms/modifiers, pmu::alias and a bare alias. */
#include "components/perf_event/names_parts.h"
#include "os/failure.h"
#include "os/file.h"
#include "os/text.h"

#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A name, taken apart. */
struct spelling {
    const char *pmu, *terms, *modifiers;
    int pmu_length, terms_length;
};

bool pmu_is_of_unit(const struct pmu *pmu, const char *unit, size_t length)
{
    const char *name = pmu->name;
    if (text_spells(unit, length, name))
        return true;
    if (!pmu->system_wide)
        return false;
    if (text_after(name, "uncore_") && !text_after(unit, "uncore_"))
        name += strlen("uncore_");
    for (size_t i = 0; i < length; i++, name++)
        if (text_lower(*name) != text_lower(unit[i]))
            return false;
    return !*name || (*name == '_' && name[1] && !name[1 + strspn(name + 1, "0123456789")]);
}

static int lane_encode(struct naming *naming, const struct pmu *pmu, const struct spelling *spelling)
{
    struct perf_lane *const lane = naming_add_lane(naming, pmu, pmu->type);
    return lane ? terms_encode(naming, lane, spelling->terms, spelling->terms_length) : PAPI_ENOEVNT;
}

static int pmu_match(const struct pmu *pmu, const struct naming *naming, const struct spelling *spelling,
                     bool needs_alias)
{
    char alias[PAPI_MAX_STR_LEN];
    if (pmu->system_wide != naming->system_wide ||
        (spelling->pmu && !pmu_is_of_unit(pmu, spelling->pmu, spelling->pmu_length)))
        return NAME_UNKNOWN;
    return needs_alias ? alias_find(pmu, spelling->terms, spelling->terms_length, alias) : PAPI_OK;
}

/* The native becomes a sum, by a formula over each box's own name. */
static int box_add(struct native *native, const struct pmu *pmu, const struct spelling *spelling)
{
    char *sum;
    if (asprintf(&sum, "%s%s{%s/%.*s/%s}", native->formula ? native->formula : "",
                 native->formula ? " + " : "", pmu->name, spelling->terms_length, spelling->terms,
                 spelling->modifiers) < 0)
        return fail_memory();
    free(native->formula);
    native->formula = sum;
    return PAPI_OK;
}

/* Types of core become lanes, and the boxes of an uncore unit a sum. Other PMUs that happen to
 * share an alias have nothing to do with each other. */
static int sibling_add(struct naming *naming, const struct pmu *first, const struct pmu *pmu,
                       const struct spelling *spelling)
{
    if (first->core && pmu->core)
        return lane_encode(naming, pmu, spelling);
    const char *const number = strrchr(first->name, '_');
    if (!number || strncmp(first->name, pmu->name, number - first->name) != 0 || first->core != pmu->core)
        return fail_as(BAD_INPUT, PAPI_ENOEVNT,
                       "both %s and %s have '%.80s'" REMEDY "name one, as in %s/%.*s/", first->name,
                       pmu->name, naming->native->name, first->name, spelling->terms_length, spelling->terms);
    const int result = naming->native->formula ? PAPI_OK : box_add(naming->native, first, spelling);
    return result == PAPI_OK ? box_add(naming->native, pmu, spelling) : result;
}

static int spelling_encode(struct naming *naming, const struct spelling *spelling, bool needs_alias)
{
    const struct pmu *first = NULL;
    int count = 0;
    for (int i = 0; i < pmu_count(); i++) {
        const struct pmu *const pmu = pmu_at(i);
        int result = pmu_match(pmu, naming, spelling, needs_alias);
        if (result == NAME_UNKNOWN)
            continue;
        if (result == PAPI_OK)
            result = first ? sibling_add(naming, first, pmu, spelling) : lane_encode(naming, pmu, spelling);
        if (result != PAPI_OK)
            return result;
        first = first ? first : pmu;
        count++;
    }
    if (!first)
        return NAME_UNKNOWN;
    if (!naming->native->description[0])
        naming_describe(naming, "The event %.*s of the PMU %s.", spelling->terms_length, spelling->terms,
                        first->name);
    if (count > 1)
        naming_describe(naming, " It is added up over %d PMUs.", count);
    return modifiers_apply(naming, spelling->modifiers, true);
}

/* With no PMU there is no format to encode by. Like any hardware event, it is known and refused. */
static int absent_read(struct naming *naming, const char *description, const struct spelling *spelling)
{
    naming_add_lane(naming, NULL, PERF_TYPE_RAW);
    naming_refuse(naming, TALLY_FAILURE_NO_PMU, NULL, "this machine has no PMU");
    naming_describe(naming, "%s", description);
    return modifiers_apply(naming, spelling->modifiers, true);
}

static int pmu_missing(struct naming *naming, const struct spelling *spelling)
{
    char names[FAILURE_SIZE / 2] = "";
    for (int i = 0; i < pmu_count(); i++) {
        const size_t length = strlen(names);
        if (pmu_is_of_unit(pmu_at(i), spelling->pmu, spelling->pmu_length))
            return NAME_UNKNOWN; /* it is of the other kind */
        snprintf(names + length, sizeof names - length, "%s%s", length ? ", " : "", pmu_at(i)->name);
    }
    if (!naming->system_wide && pmu_core_count() == 0 &&
        (text_after(spelling->pmu, "cpu") || text_after(spelling->pmu, "armv")))
        return absent_read(naming, "An event of the CPU.", spelling);
    return fail_as(UNKNOWN_EVENT, PAPI_ENOEVNT,
                   "unknown event '%.80s': " CAUSE "this machine has no PMU named '%.*s'; it has %s",
                   naming->native->name, spelling->pmu_length, spelling->pmu, names[0] ? names : "none");
}

int sysfs_read(struct naming *naming, const char *name)
{
    const size_t length = strcspn(name, "/:");
    struct spelling spelling = {.pmu = name, .pmu_length = (int)length};
    if (length == 0 || length >= sizeof((struct pmu){0}).name)
        return NAME_UNKNOWN;
    if (strncmp(name + length, "::", 2) == 0) {
        spelling.terms = name + length + 2;
        spelling.terms_length = (int)strcspn(spelling.terms, ":");
        spelling.modifiers = spelling.terms + spelling.terms_length;
        return spelling_encode(naming, &spelling, true);
    }
    if (name[length] != '/')
        return NAME_UNKNOWN;
    spelling.terms = name + length + 1;
    spelling.terms_length = (int)strcspn(spelling.terms, "/");
    if (!spelling.terms[spelling.terms_length])
        return fail_as(BAD_INPUT, PAPI_ENOEVNT,
                       "'%.80s' lacks its closing slash, as in cpu/event=0x3c,umask=0/", name);
    spelling.modifiers = spelling.terms + spelling.terms_length + 1;
    const int result = spelling_encode(naming, &spelling, false);
    return result == NAME_UNKNOWN ? pmu_missing(naming, &spelling) : result;
}

/* An event from a file, for which no PMU that follows threads is here. */
static int without_pmu_read(struct naming *naming, const struct spelling *spelling)
{
    char name[PAPI_MAX_STR_LEN + 1];
    snprintf(name, sizeof name, "%.*s", spelling->terms_length, spelling->terms);
    const int result = files_ready();
    const struct file_event *const event = files_find(name, NULL);
    if (!event)
        return result == PAPI_OK ? NAME_UNKNOWN : result;
    if (pmu_core_count() == 0 && (!event->unit[0] || text_after(event->unit, "cpu")))
        return absent_read(naming, event->description, spelling);
    for (int i = 0; i < pmu_count(); i++)
        if (files_find(name, pmu_at(i)))
            return NAME_UNKNOWN;
    return fail(PAPI_ENOEVNT,
                "$TALLY_EVENT_FILES has " THE_EVENT " as an event of the PMU %.40s, which this machine lacks",
                name, event->unit);
}

int alias_read(struct naming *naming, const char *name)
{
    const size_t length = strcspn(name, ":");
    const struct spelling spelling = {.terms = name, .terms_length = (int)length, .modifiers = name + length};
    /* A unit mask after it, as in INST_RETIRED:ANY, makes it libpfm4's name. */
    struct naming trial = *naming;
    if (modifiers_apply(&trial, spelling.modifiers, true) != PAPI_OK)
        return NAME_UNKNOWN;
    const int result = spelling_encode(naming, &spelling, true);
    return result == NAME_UNKNOWN && !naming->system_wide ? without_pmu_read(naming, &spelling) : result;
}

int aliases_list(bool system_wide, name_visitor *visit, void *context)
{
    int result = PAPI_OK;
    for (int i = 0; i < pmu_count() && result == PAPI_OK; i++) {
        const struct pmu *const pmu = pmu_at(i);
        if (pmu->system_wide != system_wide)
            continue;
        struct file_names files;
        const int error = file_list(&files, PMU_FOLDER "/%s/events", pmu->name);
        if (error_is_shortage(error))
            return fail_system(-error, "cannot list the events of %s", pmu->name);
        for (int n = 0; n < files.count && result == PAPI_OK; n++)
            if (alias_is_event(files.names[n]))
                result = name_visit(visit, context, "%s/%s/", pmu->name, files.names[n]);
        file_names_free(&files);
    }
    return result;
}
