/* Text for a descriptor, written without stdio or the heap, so that a signal handler may do it. */
#pragma once

#include "os/write.h"

#include <stddef.h>
#include <stdint.h>

struct sink {
    int fd;
    int error; /* errno of the first write that failed; later text is dropped */
    size_t used;
    char buffer[1 << 16];
};

void sink_bytes(struct sink *sink, const char *bytes, size_t length);
void sink_text(struct sink *sink, const char *text);
void sink_whole(struct sink *sink, int64_t value);
/* To 15 digits, as JSON spells it in every locale; null unless it is finite. */
void sink_real(struct sink *sink, double value);
/* The inside of a JSON string. A byte that is not UTF-8 becomes the text \xNN. */
void sink_escaped(struct sink *sink, const char *text);
/* Returns `error`. */
int sink_flush(struct sink *sink);

/* One line on stderr, after "Tally: ". Format only strings and integers. */
__attribute__((cold, format(printf, 1, 2))) void say(const char *format, ...);
