/* Counts a command's work on NVIDIA GPUs. The CUDA driver loads a library of Tally's into each of the
 * command's processes, which hands its counts to the cuda component here through shared memory. */
#pragma once

#include "collect/selection.h"
#include "components/cuda/protocol.h"

/* For one run, with all its passes. It starts as zeros, and does nothing if no cuda event is selected. */
struct gpu_command {
    struct gpu_session *session;
    int fd;
    bool lacked_cuda; /* in some pass */
};

/* Comes before the command is forked, since it sets the environment. `why_not` is NULL, or why this run
 * cannot count on GPUs; such events are then skipped if they are optional. False after a message. */
bool gpu_command_open(struct gpu_command *gpu, struct stat_selection *selection, const char *why_not,
                      bool allows_passes);
void gpu_command_close(struct gpu_command *gpu);

/* These need the sets to have been started. */
int gpu_command_passes(const struct gpu_command *gpu);
bool gpu_command_is_last_pass(const struct gpu_command *gpu);
void gpu_command_end_pass(struct gpu_command *gpu);

/* After the last pass: NULL, or why the counts are not to be believed. */
const char *gpu_command_why_missing(const struct gpu_command *gpu);
/* Whether the command gave work to a GPU that no event was for. */
bool gpu_command_missed_gpu(const struct gpu_command *gpu);

/* Whether a choice that is to be counted has a cuda event among its terms. */
bool choice_needs_gpu(const struct stat_selection *selection, uint32_t choice);
