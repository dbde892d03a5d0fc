#include "regions/emitter.h"

struct emitter emitter;

static void indent(void)
{
    sink_bytes(&emitter.sink, "\n                    ", 1 + 2 * emitter.depth);
}

static void key_begin(void)
{
    if (!emitter.first)
        sink_text(&emitter.sink, ",");
    emitter.first = false;
    indent();
    sink_text(&emitter.sink, "\"");
}

void emit_key(const char *name)
{
    key_begin();
    sink_escaped(&emitter.sink, name);
    sink_text(&emitter.sink, "\":");
}

void emit_numbered_key(const char *prefix, int64_t number)
{
    key_begin();
    sink_text(&emitter.sink, prefix);
    sink_whole(&emitter.sink, number);
    sink_text(&emitter.sink, "\":");
}

void emit_object(void)
{
    sink_text(&emitter.sink, "{");
    emitter.depth++;
    emitter.first = true;
}

void emit_object_end(void)
{
    emitter.depth--;
    emitter.first = false;
    indent();
    sink_text(&emitter.sink, "}");
}

/* PAPI quotes its whole numbers. Its script would fail on a quoted fraction. */
void emit_cell(union cell cell, bool real)
{
    if (real) {
        sink_real(&emitter.sink, cell.real);
        return;
    }
    sink_text(&emitter.sink, "\"");
    sink_whole(&emitter.sink, cell.whole);
    sink_text(&emitter.sink, "\"");
}

void emit_whole(const char *name, int64_t number)
{
    emit_key(name);
    emit_cell((union cell){.whole = number}, false);
}

void emit_string(const char *text)
{
    sink_text(&emitter.sink, "\"");
    sink_escaped(&emitter.sink, text);
    sink_text(&emitter.sink, "\"");
}

void emit_text(const char *name, const char *text)
{
    emit_key(name);
    emit_string(text);
}
