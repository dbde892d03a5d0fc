/* The end of the process, by exit or by SIGTERM, when the report is written. */
#pragma once

#include "regions/recorder.h"

/* Stops all recording, and returns the recorders for the report. It may run in a signal handler. */
typedef struct region_recorder *recorder_collector(void);

/* Called once the folder is settled. Takes SIGTERM, if the program has left it alone. */
void ending_arrange(recorder_collector *collector);
/* In a forked child, which has a report of its own to write. */
void ending_reset(void);
