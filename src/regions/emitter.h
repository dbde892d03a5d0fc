/* Lays out JSON as PAPI does, for one document at a time. Its state is static, since a signal handler can
 * neither allocate nor count on a large stack. */
#pragma once

#include "regions/column.h"
#include "regions/sink.h"

extern __attribute__((visibility("hidden"))) struct emitter {
    struct sink sink;
    int depth;
    bool first; /* nothing has been written in the innermost object */
} emitter;

/* A member's key, which its value must follow. */
void emit_key(const char *name);
void emit_numbered_key(const char *prefix, int64_t number);

void emit_object(void);
void emit_object_end(void);
void emit_cell(union cell cell, bool real);
void emit_string(const char *text);

/* Whole members. */
void emit_whole(const char *name, int64_t number);
void emit_text(const char *name, const char *text);
