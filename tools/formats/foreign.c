#include "formats/foreign.h"

#include "common/alloc.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#define PERF_STAT "the output of `perf stat`; count with `tally stat --json` instead"
#define VALGRIND  "from Callgrind or Cachegrind; open it in KCachegrind, or use `tally record --instrument`"

/* Each start is written without its white space. */
static const struct {
    const char *start, *what;
} formats[] = {
    {"PERFILE2", "a recording of perf's; open it with `perf report`, or use `tally record`"},
    {"#startedon", PERF_STAT},
    {"Performancecounterstats", PERF_STAT},
    {"{\"counter-value\"", "in the layout of `perf stat -j`; count with `tally stat --json` instead"},
    {"{\"interval\"", "in the layout of `perf stat -j`; count with `tally stat --json` instead"},
    {"#callgrindformat", VALGRIND},
    {"version:1creator:", VALGRIND},
    {"desc:", VALGRIND},
    {"gmon", "a profile of gprof's; open it with `gprof`"},
    {"HPCRUN-", "a measurement of HPCToolkit's; open it with `hpcprof`"},
    {"__rec=", "a file of Caliper's; open it with `cali-query`"},
    {"{\"traceEvents\"", "a trace; open it in Perfetto"},
    {"{\"displayTimeUnit\"", "a trace; open it in Perfetto"},
    {"{\"meta\"", "a profile for the Firefox Profiler; open it there"},
    {"{\"nodes\"", "a profile of V8's; open it in Chromium's developer tools"},
    {"{\"$schema\":\"https://www.speedscope", "a profile for speedscope; open it there"},
    {"{\"context\"", "the output of Google Benchmark; compare it with that project's compare.py"},
    {"{\"results\"", "the output of hyperfine; count with `tally stat -r 10 --json` instead"},
    {"event,value,unit,", "Tally's CSV, which is for other programs; Tally reads `tally stat --json`"},
    {"Countsfor", "Tally's table, which is for people; Tally reads `tally stat --json`"},
    {"<!doctypehtml", "a web page; open it in a browser"},
    {"<!DOCTYPEhtml", "a web page; open it in a browser"},
    {"\177ELF", "a program; to measure it, use `tally record` or `tally stat`"},
};

static bool starts_with(const char *head, size_t length, const char *start)
{
    for (size_t i = 0; *start && i < length; i++)
        if (!isspace((unsigned char)head[i]) && head[i] != *start++)
            return false;
    return !*start;
}

/* Its first line, or nothing if that holds a byte that text does not. */
static size_t text_line_size(const char *head, size_t length)
{
    size_t size = 0;
    while (size < length && (head[size] == '\t' || (unsigned char)head[size] >= ' '))
        size++;
    return size == length || head[size] == '\n' ? size : 0;
}

/* Rows with no heading are known by their shape. */
static const char *line_format(const char *line, size_t size)
{
    size_t digits = 0;
    while (digits < size && isdigit((unsigned char)line[size - 1 - digits]))
        digits++;
    if (size == 0 || strchr("{[\"", line[strspn(line, " \t")]))
        return NULL;
    if (digits > 0 && digits + 1 < size && line[size - 1 - digits] == ' ' && memchr(line, ';', size))
        return "a list of folded stacks; draw it with flamegraph.pl, or give Tally the profile that it came "
               "from";
    const bool starts_with_count = strchr("0123456789<", line[strspn(line, " ")]);
    return starts_with_count && (memmem(line, size, ",,", 2) || memmem(line, size, ";;", 2) ||
                                 memmem(line, size, "msec", 4))
               ? "in the layout of `perf stat -x`; count with `tally stat --json` instead"
               : NULL;
}

const char *foreign_format(const char *head, size_t length)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (starts_with(head, length, formats[i].start))
            return formats[i].what;
    if (length > 0 && isdigit((unsigned char)*head) && memmem(head, length, " templated_functions", 20))
        return "a profile of TAU's; open it in ParaProf";
    /* Python's marshal format: a dictionary whose first key is a tuple of three. */
    if (length > 2 && (head[1] & 0x7f) == ')' && head[2] == 3 && (unsigned char)*head == 0xfb)
        return "a profile of Python's cProfile; open it with `python -m pstats`";
    return line_format(head, text_line_size(head, length));
}
