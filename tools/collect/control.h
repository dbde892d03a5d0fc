/* perf's control protocol, by which another program turns counting on and off. It writes a line such as
 * "enable" or "disable", and may wait for "ack". */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct control {
    bool is_open;
    int commands, acknowledgements; /* descriptors, or -1 */
    char line[64];
    size_t length;
};

enum control_command { CONTROL_NONE, CONTROL_ENABLE, CONTROL_DISABLE };

/* `text` is "fifo:CONTROL[,ACK]" or "fd:N[,N]". False after a message. */
bool control_open(struct control *control, const char *text);

/* The next command, without waiting. At the end of the input, `commands` becomes -1. */
enum control_command control_next(struct control *control);
void control_acknowledge(const struct control *control);
