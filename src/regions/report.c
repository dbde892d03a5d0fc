#include "regions/report.h"

#include "os/clock.h"
#include "os/failure.h"
#include "regions/folder.h"
#include "regions/notes.h"
#include "regions/settings.h"
#include "regions/sink.h"
#include "regions/totals.h"

#include <errno.h>
#include <sys/utsname.h>
#include <unistd.h>

#define FORMAT_VERSION "1"

/* A stretch of a journal in memory. */
struct window {
    uint64_t start, end;
    _Alignas(struct record) char bytes[RECORD_MAX];
};

/* Static, since a signal handler can neither allocate nor count on a large stack. */
static struct {
    struct sink sink;
    int depth;
    bool first; /* nothing has been written in the innermost object */
    int thread_count;
    const struct region_journal *journal;
    uint64_t end; /* of the part of it that is written */
    int read_error;
    struct window regions, reads;
} out;

static void indent(void)
{
    sink_bytes(&out.sink, "\n                    ", 1 + 2 * out.depth);
}

static void key_begin(void)
{
    if (!out.first)
        sink_text(&out.sink, ",");
    out.first = false;
    indent();
    sink_text(&out.sink, "\"");
}

static void key(const char *name)
{
    key_begin();
    sink_escaped(&out.sink, name);
    sink_text(&out.sink, "\":");
}

static void key_numbered(const char *prefix, int64_t number)
{
    key_begin();
    sink_text(&out.sink, prefix);
    sink_whole(&out.sink, number);
    sink_text(&out.sink, "\":");
}

static void object_begin(void)
{
    sink_text(&out.sink, "{");
    out.depth++;
    out.first = true;
}

static void object_end(void)
{
    out.depth--;
    out.first = false;
    indent();
    sink_text(&out.sink, "}");
}

/* PAPI quotes its whole numbers. Its script would fail on a quoted fraction. */
static void value(union cell cell, bool real)
{
    if (real) {
        sink_real(&out.sink, cell.real);
        return;
    }
    sink_text(&out.sink, "\"");
    sink_whole(&out.sink, cell.whole);
    sink_text(&out.sink, "\"");
}

static void member_whole(const char *name, int64_t number)
{
    key(name);
    value((union cell){.whole = number}, false);
}

static void text_write(const char *text)
{
    sink_text(&out.sink, "\"");
    sink_escaped(&out.sink, text);
    sink_text(&out.sink, "\"");
}

static void member_text(const char *name, const char *text)
{
    key(name);
    text_write(text);
}

/* The next process into the folder reads these from the file's first few hundred bytes. */
static void head_write(const char *signal_name)
{
    const struct job *const job = folder_job();
    key("tally");
    object_begin();
    member_text("format", FORMAT_VERSION);
    member_whole("finished_nsec", clock_ns(CLOCK_REALTIME));
    if (*job->run)
        member_text("job", job->run);
    if (job->task)
        member_whole("task", job->task);
    if (job->array_index >= 0)
        member_whole("array_index", job->array_index);
    if (job->rank >= 0)
        member_whole("rank", job->rank);
    if (job->size > 0)
        member_whole("ranks", job->size);
    member_whole("pid", getpid());
    struct utsname system;
    if (uname(&system) == 0)
        member_text("host", system.nodename);
    member_text("version", TALLY_VERSION);
    member_text("mode", region_settings.totals ? "totals" : "instances");
    if (signal_name)
        member_text("ended_by", signal_name);
    object_end();
}

static void notes_write(void)
{
    key("notes");
    sink_text(&out.sink, "[");
    const char *separator = "";
    for (const char *note = NULL; (note = note_next(note)); separator = ",") {
        sink_text(&out.sink, separator);
        sink_text(&out.sink, "\n    ");
        text_write(note);
    }
    sink_text(&out.sink, *separator ? "\n  ]" : "]");
}

static void modes_write(int modes)
{
    static const struct {
        int domain;
        char word[12];
    } words[] = {{PAPI_DOM_USER, "user"}, {PAPI_DOM_KERNEL, "kernel"}, {PAPI_DOM_SUPERVISOR, "hypervisor"}};
    key("modes");
    sink_text(&out.sink, "[");
    const char *separator = "";
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        if (modes & words[i].domain) {
            sink_text(&out.sink, separator);
            text_write(words[i].word);
            separator = ",";
        }
    }
    sink_text(&out.sink, "]");
}

/* The facts are those of the figures in the file, which "=instant" or "=delta" may have changed. */
static void definition_write(const struct column *column)
{
    static const struct {
        char word[16];
        enum tally_aggregation aggregation;
    } types[] = {[COLUMN_DELTA] = {"delta", TALLY_AGGREGATION_SUM},
                 [COLUMN_INSTANT] = {"instant", TALLY_AGGREGATION_LEVEL},
                 [COLUMN_AVERAGE] = {"region-average", TALLY_AGGREGATION_LEVEL},
                 [COLUMN_RATIO] = {"ratio", TALLY_AGGREGATION_RATIO}};
    const enum tally_aggregation aggregation = types[column->type].aggregation;
    const bool keeps_role = column->gauge == (aggregation == TALLY_AGGREGATION_LEVEL);
    key(column->name);
    object_begin();
    member_text("component", column->component);
    member_text("type", types[column->type].word);
    if (*column->unit)
        member_text("units", column->unit);
    member_text("unit", column->unit);
    member_text("scope", tally_scope_name(column->scope));
    member_text("aggregation", tally_aggregation_name(aggregation));
    member_text("role", tally_role_name(keeps_role ? column->role : TALLY_ROLE_NONE));
    member_text("basis", tally_basis_name(column->basis));
    if (column->modes)
        modes_write(column->modes);
    if (column->formula)
        member_text("formula", column->formula);
    if (column->event != column->name)
        member_text("term", column->event);
    object_end();
}

static void definitions_write(void)
{
    const struct selection *const events = &region_settings.events;
    key("event_definitions");
    object_begin();
    for (int i = 0; i < events->column_count; i++)
        if (!events->columns[i].hidden)
            definition_write(&events->columns[i]);
    object_end();
}

void report_begin(int fd, const char *signal_name)
{
    out.sink.fd = fd;
    out.sink.error = out.depth = out.thread_count = 0;
    out.sink.used = 0;
    object_begin();
    member_text("papi_version", "7.2.0.0");
    head_write(signal_name);
    notes_write();
    member_text("cpu_info", region_settings.cpu);
    member_whole("max_cpu_rate_mhz", region_settings.max_mhz);
    member_whole("min_cpu_rate_mhz", region_settings.min_mhz);
    definitions_write();
    key("threads");
    object_begin();
}

int report_finish(void)
{
    object_end();
    object_end();
    sink_text(&out.sink, "\n");
    return sink_flush(&out.sink);
}

static const struct record *window_record(const struct window *window, uint64_t position)
{
    if (position < window->start || position + sizeof(struct record) > window->end)
        return NULL;
    const struct record *const record = (const void *)(window->bytes + (position - window->start));
    const bool sound = record->size == journal_record_size(out.journal, record->name_length);
    return sound && position + record->size <= window->end ? record : NULL;
}

/* NULL at the end, or after a failure. On a miss it reads `ahead` bytes, enough for the record. */
static const struct record *record_fetch(struct window *window, uint64_t position, size_t ahead)
{
    if (position >= out.end || out.sink.error)
        return NULL;
    const struct record *record = window_record(window, position);
    if (record)
        return record;
    const uint64_t rest = out.end - position;
    const size_t length = rest < ahead ? rest : ahead;
    const int error = journal_fetch(out.journal, position, window->bytes, length);
    window->start = position;
    window->end = error ? position : position + length;
    record = window_record(window, position);
    const bool cut = !error && out.end < out.journal->end && window->end == out.end;
    if (!record && !cut)
        out.read_error = error ? error : EIO;
    return record;
}

/* The time is written twice, as PAPI's two clocks. The events are 0 and up. */
enum { FIGURE_CYCLES = -2, FIGURE_TIME = -1 };

static int figure_cell(int figure)
{
    return figure < 0 ? 0 : 1 + figure;
}

static void figure_write(int figure, union cell cell, bool real)
{
    if (figure == FIGURE_CYCLES)
        cell.whole = (int64_t)((double)cell.whole * region_settings.cycles_per_ns + 0.5);
    value(cell, real);
}

static void instance_write(const struct record *region, int figure)
{
    const int cell = figure_cell(figure);
    const bool real = figure >= 0 && region_settings.events.columns[figure].real;
    if (!region->link) {
        figure_write(figure, region->cells[cell], real);
        return;
    }
    object_begin();
    key("region_value");
    figure_write(figure, region->cells[cell], real);
    const struct record *read = region;
    const size_t ahead = 4096 + journal_record_size(out.journal, 0);
    for (int64_t count = 1; read->link && (read = record_fetch(&out.reads, read->link, ahead)); count++) {
        if (read->cells[cell].whole != NOT_COUNTED) {
            key_numbered("read_", count);
            figure_write(figure, read->cells[cell], real);
        }
    }
    object_end();
}

static void total_write(const struct record *region, int figure)
{
    const struct region_total *const totals = (const struct region_total *)region->cells;
    const struct region_total *const total = &totals[figure_cell(figure)];
    const struct column *const column = figure >= 0 ? &region_settings.events.columns[figure] : NULL;
    const bool mean = column && column->type != COLUMN_DELTA;
    const bool real = mean || (column && column->real);
    const bool estimated = !mean && total->weight != totals[0].weight && total->weight > 0;
    union cell sum = total->sum;
    if (mean) {
        sum.real /= (double)total->weight;
    } else if (estimated) {
        const double scale = (double)totals[0].weight / (double)total->weight;
        sum = real ? (union cell){.real = sum.real * scale}
                   : (union cell){.whole = (int64_t)((double)sum.whole * scale + 0.5)};
    }
    object_begin();
    key("region_value");
    figure_write(figure, sum, real);
    key("min");
    figure_write(figure, total->least, real);
    key("max");
    figure_write(figure, total->most, real);
    if (estimated)
        member_whole("counted_nsec", total->weight);
    object_end();
}

static bool is_hidden(int figure)
{
    return figure >= 0 && region_settings.events.columns[figure].hidden;
}

static bool is_counted(const struct record *region, int figure)
{
    const int cell = figure_cell(figure);
    if (region_settings.totals)
        return ((const struct region_total *)region->cells)[cell].least.whole != NOT_COUNTED;
    return region->cells[cell].whole != NOT_COUNTED;
}

/* PAPI's script needs all regions of one name to have the same events, and takes nothing but
 * a number for a count. So the name says which counts are missing. */
static void name_write(const struct record *region)
{
    key("name");
    sink_text(&out.sink, "\"");
    sink_escaped(&out.sink, record_name(out.journal, region));
    bool marked = false;
    for (int i = 0; region->calls && i < region_settings.events.column_count; i++) {
        if (!is_hidden(i) && !is_counted(region, i)) {
            sink_text(&out.sink, marked ? ", " : " [not counted: ");
            sink_escaped(&out.sink, region_settings.events.columns[i].name);
            marked = true;
        }
    }
    sink_text(&out.sink, marked ? "]\"" : "\"");
}

static void region_write(const struct record *region, int64_t number, int64_t parent)
{
    key_numbered("", number);
    object_begin();
    name_write(region);
    member_whole("parent_region_id", parent);
    if (region->calls && region_settings.totals)
        member_whole("region_count", (int64_t)region->calls);
    for (int figure = FIGURE_CYCLES; region->calls && figure < region_settings.events.column_count;
         figure++) {
        if (is_hidden(figure) || !is_counted(region, figure))
            continue;
        key(figure == FIGURE_CYCLES ? "cycles"
            : figure == FIGURE_TIME ? "real_time_nsec"
                                    : region_settings.events.columns[figure].name);
        if (region_settings.totals)
            total_write(region, figure);
        else
            instance_write(region, figure);
    }
    object_end();
}

/* Writes the regions that ended, or those that did not, and returns how many. One that did not
 * end holds all that began after it. Its children are given no parent, so that every parent
 * named in "regions" is to be found there. */
static int64_t regions_write(bool ended)
{
    int64_t number = 0, written = 0, last_open = -1;
    const struct record *record;
    for (uint64_t at = 0; (record = record_fetch(&out.regions, at, RECORD_MAX)); at += record->size) {
        if (record->is_read)
            continue;
        if ((record->calls > 0) == ended) {
            if (!ended && !written) {
                key("open_regions");
                object_begin();
            }
            region_write(record, number, ended && record->parent == last_open ? -1 : record->parent);
            written++;
        }
        if (!record->calls)
            last_open = number;
        number++;
    }
    if (!ended && written)
        object_end();
    return written;
}

void report_add_thread(const struct region_journal *journal, int64_t lost, uint64_t limit,
                       struct omissions *omissions)
{
    out.journal = journal;
    out.end = limit < journal->end ? limit : journal->end;
    out.regions.end = out.reads.end = 0;
    out.read_error = 0;
    key_numbered("", out.thread_count++);
    object_begin();
    const int64_t open = regions_write(false);
    key("regions");
    object_begin();
    const int64_t ended = regions_write(true);
    object_end();
    if (out.read_error) {
        fail_system(out.read_error, "cannot read back the regions that were kept on disk");
        say("%s; the report lacks some", failure_text());
    }
    const int64_t unwritten =
        out.read_error || limit < journal->end ? journal->region_count - open - ended : 0;
    lost += unwritten;
    if (lost)
        member_whole("lost_regions", lost);
    object_end();
    omissions->open += open;
    omissions->cut += unwritten;
}
