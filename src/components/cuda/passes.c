#include "components/cuda/passes.h"

#include "components/cuda/devices.h"
#include "components/cuda/libraries.h"
#include "os/failure.h"

#include <stdio.h>
#include <string.h>

#define PASSES_REMEDY "count them in separate runs, as `tally stat --passes` does"

enum { CLASH_SIZE = 400, ALL_EVENTS = -1 };

/* 1 if the term fits in one pass beside those of `pass` on its GPU, or beside just the event `only`. */
static int pass_has_room(const struct pass_plan *plan, int pass, int only, const struct gpu_term *term,
                         const struct chip_identity *chip)
{
    const char *names[GPU_TERMS_MAX + 1];
    int count = 0;
    for (int i = 0; i < plan->count; i++)
        if (plan->events[i].pass == pass && plan_term(plan, i)->device == term->device &&
            (only == ALL_EVENTS || only == i))
            names[count++] = plan_term(plan, i)->metric;
    names[count++] = term->metric;
    const int passes = count == 1 ? 1 : gpu_config_passes(chip, names, count);
    return passes == PAPI_EMULPASS ? 0 : passes < 0 ? passes : passes <= 1;
}

static void name_append(char names[CLASH_SIZE], const char *name)
{
    const size_t used = strlen(names);
    if (used + strlen(name) + sizeof ", , ..." <= CLASH_SIZE)
        snprintf(names + used, CLASH_SIZE - used, "%s%s", used ? ", " : "", name);
    else if (!strstr(names, "..."))
        snprintf(names + used, CLASH_SIZE - used, ", ...");
}

/* Names those that it clashes with on their own, or else all those that together leave it no room. */
static int clash_fail(const struct pass_plan *plan, const struct gpu_term *term,
                      const struct chip_identity *chip)
{
    char each[CLASH_SIZE] = "", all[CLASH_SIZE] = "";
    for (int i = 0; i < plan->count; i++) {
        if (plan_term(plan, i)->device != term->device)
            continue;
        name_append(all, plan_term(plan, i)->metric);
        if (pass_has_room(plan, 0, i, term, chip) == 0)
            name_append(each, plan_term(plan, i)->metric);
    }
    return fail(PAPI_EMULPASS, "%s cannot be counted in the same pass as %s%s on the %s" REMEDY PASSES_REMEDY,
                term->metric, *each ? "" : "all of ", *each ? each : all, chip->name);
}

/* A list tries each form of a metric in turn, and asking CUPTI takes milliseconds. */
static int passes_alone(const struct gpu_term *term, const struct chip_identity *chip)
{
    static struct gpu_term last_single;
    const char *const name = term->metric, *const stat = strrchr(name, '.');
    if (last_single.device == term->device && strlen(last_single.metric) == strlen(name) &&
        strncmp(last_single.metric, name, stat - name) == 0 && strlen(stat) == strlen(".sum"))
        return 1;
    const int passes = gpu_config_passes(chip, &name, 1);
    if (passes == 1 && chip->availability)
        last_single = *term;
    return passes;
}

static int metric_check(const struct cuda_event *event, const struct chip_identity **chip)
{
    const struct gpu_term *const term = &event->term;
    const int result = device_probe(term->device, NULL, chip);
    const int passes = result == PAPI_OK ? passes_alone(term, *chip) : result;
    if (passes < 0)
        return passes;
    if (passes > 1)
        return fail(PAPI_EMULPASS,
                    THE_EVENT
                    " alone needs %d passes on the %s" REMEDY
                    "`tally list --gpu %s` shows each metric's passes, and Nsight Compute can replay "
                    "kernels",
                    term->metric, passes, (*chip)->name, (*chip)->name);
    if (event->refusal)
        return fail(PAPI_ENOSUPP, "%.*s" REMEDY "%s", (int)strcspn(event->refusal, ";"), event->refusal,
                    strchr(event->refusal, ';') + 2);
    return PAPI_OK;
}

int plan_add(struct pass_plan *plan, const struct native *native, bool allows_passes)
{
    const struct cuda_event *const event = native->encoding;
    const struct gpu_term *const term = &event->term;
    if (plan->count == GPU_TERMS_MAX)
        return fail(PAPI_ECOUNT, "a set holds at most %d cuda events", GPU_TERMS_MAX);
    const struct chip_identity *chip = NULL;
    int result = term->activity ? PAPI_OK : metric_check(event, &chip);
    if (result != PAPI_OK)
        return result;
    if (!allows_passes && plan->count > 0 && !plan_term(plan, 0)->activity != !term->activity)
        return fail(
            PAPI_EMULPASS,
            "%s cannot be counted in the same pass as %s, since tracing adds instructions to kernels and "
            "the counters slow them" REMEDY PASSES_REMEDY,
            term->metric, plan_term(plan, 0)->metric);
    int pass = term->activity ? PASS_OF_TRACING : 0;
    while (!term->activity && (result = pass_has_room(plan, pass, ALL_EVENTS, term, chip)) == 0) {
        if (!allows_passes)
            return clash_fail(plan, term, chip);
        pass++;
    }
    if (result < 0)
        return result;
    plan->events[plan->count++] = (struct pass_member){native, pass};
    return PAPI_OK;
}

void plan_publish(const struct pass_plan *plan, struct gpu_session *session)
{
    int counter_passes = 0;
    bool traces = false;
    for (int i = 0; i < plan->count; i++) {
        traces |= plan->events[i].pass == PASS_OF_TRACING;
        if (plan->events[i].pass >= counter_passes)
            counter_passes = plan->events[i].pass + 1;
    }
    for (int i = 0; i < plan->count; i++) {
        struct gpu_channel *const channel = &session->channels[i];
        channel->term = *plan_term(plan, i);
        channel->pass = channel->term.activity ? counter_passes : plan->events[i].pass;
        if (channel->term.device != GPU_ALL)
            memcpy(channel->uuid, device_uuid(channel->term.device), GPU_UUID_SIZE);
    }
    session->channel_count = plan->count;
    session->pass_count = counter_passes + traces;
    snprintf(session->cupti_path, sizeof session->cupti_path, "%s", libcupti_path());
}
