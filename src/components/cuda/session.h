/* The way to the memory that `tally stat` shares with a command's processes. */
#pragma once

#include "components/cuda/protocol.h"

/* Maps the session that the environment names. NULL if there is none, or it is another release's. */
struct gpu_session *gpu_session_map(void);
void gpu_session_unmap(struct gpu_session *session);
