#include "components/cuda/activity.h"

#include "components/cuda/devices.h"
#include "components/cuda/exit.h"
#include "components/cuda/libraries.h"
#include "os/failure.h"

#include <stdlib.h>

enum { BUFFER_SIZE = 1 << 20, NEWEST_KNOWN_MAJOR = 13 };

/* The other kind of record for kernels would make them run one at a time. */
static const int kinds[] = {RECORD_KERNEL, RECORD_COPY, RECORD_PEER_COPY};
enum { KINDS = sizeof kinds / sizeof *kinds };

static int users;

/* CUPTI's own thread adds to these. The last row is for all the GPUs together. */
static _Atomic uint64_t totals[CUDA_DEVICES_MAX + 1][ACTIVITIES];
static _Atomic uint64_t missing, untimed[ACTIVITIES];

static void total_add(uint32_t device, enum gpu_activity activity, uint64_t amount)
{
    if (device < CUDA_DEVICES_MAX)
        totals[device][activity] += amount;
    totals[CUDA_DEVICES_MAX][activity] += amount;
}

/* A record that CUPTI could not time has zeros. */
static void time_add(uint32_t device, enum gpu_activity activity, uint64_t start, uint64_t end)
{
    if (start == 0 || end < start)
        untimed[activity]++;
    else
        total_add(device, activity, end - start);
}

static void copy_add(const struct cupti_copy_record *copy)
{
    total_add(copy->device, ACTIVITY_BYTES, copy->bytes);
    time_add(copy->device, ACTIVITY_COPY_TIME, copy->start, copy->end);
    if (copy->direction == COPY_HOST_TO_DEVICE || copy->direction == COPY_HOST_TO_ARRAY)
        total_add(copy->device, ACTIVITY_BYTES_TO_DEVICE, copy->bytes);
    if (copy->direction == COPY_DEVICE_TO_HOST || copy->direction == COPY_ARRAY_TO_HOST)
        total_add(copy->device, ACTIVITY_BYTES_TO_HOST, copy->bytes);
}

static void record_add(const void *record)
{
    const uint32_t kind = *(const uint32_t *)record;
    if (kind == RECORD_KERNEL) {
        const struct cupti_kernel_record *const kernel = record;
        total_add(kernel->device, ACTIVITY_KERNELS, 1);
        time_add(kernel->device, ACTIVITY_KERNEL_TIME, kernel->start, kernel->end);
    } else if (kind == RECORD_COPY || kind == RECORD_PEER_COPY) {
        copy_add(record);
    }
}

static void drops_note(void *context, uint32_t stream)
{
    size_t dropped = 0;
    if (libcupti.dropped(context, stream, &dropped) != 0 || dropped > 0)
        missing++;
}

/* With no buffer, CUPTI drops records and counts them. */
static void buffer_give(uint8_t **buffer, size_t *size, size_t *most_records)
{
    *buffer = malloc(BUFFER_SIZE);
    *size = *buffer ? BUFFER_SIZE : 0;
    *most_records = 0;
}

static void buffer_take(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
    (void)size;
    void *record = NULL;
    int result = RESULT_NO_MORE;
    while (used > 0 && (result = libcupti.next_record(buffer, used, &record)) == 0)
        record_add(record);
    missing += result != RESULT_NO_MORE;
    drops_note(context, stream);
    free(buffer);
}

int activity_start(void)
{
    /* Unlike the profiler's structs, records carry no size by which to know their layout. */
    if (libcupti_release() / 100 > NEWEST_KNOWN_MAJOR)
        return fail(PAPI_ENOSUPP,
                    "CUPTI is too new: Tally does not know the activity records of CUDA %d" REMEDY
                    "update Tally, or set PAPI_CUDA_ROOT to a toolkit of CUDA %d",
                    libcupti_release() / 100, NEWEST_KNOWN_MAJOR);
    int traced = 0, result = users ? 0 : libcupti.register_buffers(buffer_give, buffer_take);
    while (!users && !result && traced < KINDS && !(result = libcupti.trace(kinds[traced])))
        traced++;
    while (result && traced > 0)
        libcupti.untrace(kinds[--traced]);
    users += !result;
    static atomic_bool is_armed;
    cuda_exit_arm(&is_armed);
    return libcupti_check(result, "trace kernels and copies");
}

void activity_stop(void)
{
    if (--users == 0 && !cuda_has_exited())
        for (int i = 0; i < KINDS; i++)
            libcupti.untrace(kinds[i]);
}

bool activity_is_on(void)
{
    return users > 0;
}

/* An ordinary flush would silently keep back a whole buffer for one unfinished record. */
void activity_flush(void)
{
    missing += libcupti.flush(FLUSH_FORCED) != 0;
    drops_note(NULL, 0);
    static atomic_bool is_armed;
    cuda_exit_arm(&is_armed);
}

void activity_lose(void)
{
    missing++;
}

uint64_t activity_total(int device, enum gpu_activity activity)
{
    return totals[device == GPU_ALL ? CUDA_DEVICES_MAX : device][activity];
}

uint64_t activity_losses(enum gpu_activity activity)
{
    return missing + untimed[activity];
}
