#include "collect/gpu_command.h"

#include "common/alloc.h"
#include "common/executable.h"
#include "common/message.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define INJECTION_VARIABLE "CUDA_INJECTION64_PATH"

bool choice_needs_gpu(const struct stat_selection *selection, uint32_t choice)
{
    struct tally_event_facts facts = {.size = sizeof facts};
    if (*selection_metric(selection, choice)->why_missing || selection->choices[choice].code == PAPI_NULL ||
        tally_event_facts(PAPI_NULL, selection->choices[choice].code, &facts) != PAPI_OK)
        return false;
    bool needs_gpu = false;
    for (int i = 0; i < facts.term_count; i++)
        needs_gpu |= PAPI_get_event_component(facts.terms[i]) == PAPI_get_component_index("cuda");
    return needs_gpu;
}

static bool session_create(struct gpu_command *gpu, const char *library, bool allows_passes)
{
    void *memory = MAP_FAILED;
    gpu->fd = memfd_create("tally-cuda", MFD_CLOEXEC);
    if (gpu->fd >= 0 && ftruncate(gpu->fd, sizeof *gpu->session) == 0)
        memory = mmap(NULL, sizeof *gpu->session, PROT_READ | PROT_WRITE, MAP_SHARED, gpu->fd, 0);
    if (memory == MAP_FAILED) {
        message_error("cannot make the memory for the GPU's counts: %s", strerror(errno));
        if (gpu->fd >= 0)
            close(gpu->fd);
        return false;
    }
    gpu->session = memory;
    gpu->session->version = GPU_SESSION_VERSION;
    gpu->session->tool_pid = getpid();
    gpu->session->allows_passes = allows_passes;
    /* Unlike a descriptor, a name still serves after a launcher has closed what it inherited. */
    char *const path = xasprintf("/proc/%d/fd/%d", getpid(), gpu->fd);
    setenv(GPU_SESSION_VARIABLE, path, 1);
    setenv(INJECTION_VARIABLE, library, 1);
    free(path);
    return true;
}

bool gpu_command_open(struct gpu_command *gpu, struct stat_selection *selection, const char *why_not,
                      bool allows_passes)
{
    const char *const other_tool = getenv(INJECTION_VARIABLE);
    char *library = NULL;
    bool is_needed = false, ok = true;
    for (uint32_t i = 0; ok && i < selection->count; i++) {
        if (!choice_needs_gpu(selection, i))
            continue;
        if (!why_not && other_tool && *other_tool)
            why_not = "another tool has set " INJECTION_VARIABLE ", and CUDA loads only one; run without it";
        if (!why_not && !library && !(library = executable_beside_tool(INJECTION_FROM_TOOL)))
            why_not = "libtally-cuda.so is missing from beside libpapi; install Tally again";
        is_needed = !why_not;
        if (why_not && selection->choices[i].is_optional)
            selection_skip(selection, i, why_not);
        else if (why_not)
            ok = !message_error("cannot count %s: %s", selection_metric(selection, i)->name, why_not);
    }
    ok = ok && (!is_needed || session_create(gpu, library, allows_passes));
    free(library);
    return ok;
}

void gpu_command_close(struct gpu_command *gpu)
{
    if (gpu->session) {
        unsetenv(GPU_SESSION_VARIABLE);
        unsetenv(INJECTION_VARIABLE);
        munmap(gpu->session, sizeof *gpu->session);
        close(gpu->fd);
    }
    *gpu = (struct gpu_command){0};
}

int gpu_command_passes(const struct gpu_command *gpu)
{
    return gpu->session ? gpu->session->pass_count : 0;
}

bool gpu_command_is_last_pass(const struct gpu_command *gpu)
{
    return !gpu->session || gpu->session->pass + 1 >= gpu->session->pass_count;
}

void gpu_command_end_pass(struct gpu_command *gpu)
{
    gpu->lacked_cuda |= atomic_exchange(&gpu->session->processes, 0) == 0;
    gpu->session->pass++;
}

const char *gpu_command_why_missing(const struct gpu_command *gpu)
{
    static char failure[GPU_FAILURE_SIZE];
    const struct gpu_session *const session = gpu->session;
    if (gpu_command_passes(gpu) == 0)
        return NULL;
    if (session->has_failed)
        return memcpy(failure, session->failure, sizeof failure - 1);
    if (session->unsettled > 0)
        return "a process that used the GPU was killed, left through _exit or exec, or is still running, and "
               "its "
               "counts come only at exit; have each end through exit, or use regions";
    if (gpu->lacked_cuda || session->processes == 0)
        return "no process of the command started CUDA with Tally's library; if one uses a GPU, run `tally "
               "stat` "
               "inside any launcher, container or change of user or environment";
    return NULL;
}

bool gpu_command_missed_gpu(const struct gpu_command *gpu)
{
    bool names_gpus = false;
    for (int i = 0; gpu->session && i < gpu->session->channel_count && i < GPU_TERMS_MAX; i++)
        names_gpus |= gpu->session->channels[i].term.device != GPU_ALL;
    return names_gpus && gpu->session->used_other_gpu;
}
