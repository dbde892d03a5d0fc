/* libtally-cuda.so, which the CUDA driver loads into each process of a command that `tally stat` counts. It
 * counts what the session asks for, and adds that to the session at exit. No failure of its own reaches the
 * program. */
#include "components/cuda/collection.h"
#include "components/cuda/devices.h"
#include "components/cuda/libraries.h"
#include "components/cuda/session.h"
#include "os/failure.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static struct gpu_session *session;
static struct gpu_run *_Atomic run;

/* This pass's terms that are on GPUs which this process sees, and each one's channel in the session. */
static struct gpu_term terms[GPU_TERMS_MAX];
static int channels[GPU_TERMS_MAX], term_count;

static void failure_publish(void)
{
    if (!atomic_exchange(&session->has_failed, true))
        snprintf(session->failure, sizeof session->failure, "%s", failure_text());
}

static bool is_on(const struct gpu_channel *channel, int device)
{
    return channel->term.device == GPU_ALL || memcmp(channel->uuid, device_uuid(device), GPU_UUID_SIZE) == 0;
}

static void terms_choose(void)
{
    for (int i = 0; i < session->channel_count; i++) {
        const struct gpu_channel *const channel = &session->channels[i];
        int device = 0;
        while (device < devices_count() && !is_on(channel, device))
            device++;
        if (channel->pass != session->pass || device == devices_count())
            continue;
        terms[term_count] = channel->term;
        terms[term_count].device = channel->term.device == GPU_ALL ? GPU_ALL : device;
        channels[term_count++] = i;
    }
}

static void counts_publish(void)
{
    struct gpu_run *const ending = run;
    long double values[GPU_TERMS_MAX];
    if (!ending)
        return;
    const int result = collection_stop(ending, values);
    if (result != PAPI_OK)
        failure_publish();
    for (int i = 0; result == PAPI_OK && i < term_count; i++) {
        _Atomic uint64_t *const total = &session->totals[channels[i]];
        uint64_t before = *total;
        while (!atomic_compare_exchange_weak(total, &before, gpu_total_add(&terms[i], before, values[i])))
            continue;
    }
    session->unsettled--;
}

static void on_work(int device)
{
    bool is_named = false;
    for (int i = 0; i < session->channel_count; i++)
        is_named |= session->channels[i].term.device != GPU_ALL && is_on(&session->channels[i], device);
    if (!is_named)
        session->used_other_gpu = true;
    if (run || session->has_failed)
        return;
    terms_choose();
    struct gpu_run *started;
    if (collection_start_held(terms, term_count, &started) != PAPI_OK) {
        failure_publish();
        return;
    }
    run = started;
    session->unsettled++;
}

static int injection_begin(void)
{
    static const struct injection_hooks hooks = {on_work, failure_publish, counts_publish};
    bool traces = false;
    for (int i = 0; i < session->channel_count; i++)
        traces |= session->channels[i].pass == session->pass && session->channels[i].term.activity;
    int result = libcuda_load();
    if (result == PAPI_OK && (result = libcupti_open_within_driver(session->cupti_path)) == PAPI_OK)
        result = collection_inject(traces, &hooks);
    return result;
}

/* The driver calls this from cuInit, which must not be called again from here. */
__attribute__((visibility("default"))) int InitializeInjection(void);

int InitializeInjection(void)
{
    const int saved = errno;
    if (!session && (session = gpu_session_map()) && session->tool_pid != getpid()) {
        session->processes++;
        if (injection_begin() != PAPI_OK)
            failure_publish();
    }
    errno = saved;
    return 1;
}
