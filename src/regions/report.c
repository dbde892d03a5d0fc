#include "regions/report.h"

#include "regions/sink.h"

#define FORMAT_VERSION "1"

/* More regions than the first can never be open on one thread. */
enum { GAPS_MAX = 1 << 17, OTHERS_MAX = 16 };

/* Numbers that are not in a thread's "regions": one region that never ended, or some that are damaged. */
struct region_gap {
    uint32_t first, last;
    bool is_open;
};

/* Static, since a signal handler can neither allocate nor count on a large stack. */
static struct {
    struct sink sink;
    int depth;
    bool first; /* nothing has been written in the innermost object */
    struct region_replay *replay;
    int thread_count;
    int64_t open_regions;

    /* The thread being written. */
    struct replay_place start;
    int64_t region_count, number_count;
    bool has_open;
    size_t gap_count;
    struct region_gap gaps[GAPS_MAX];

    /* Regions during which other threads did most of the work, and how many threads have each. */
    struct {
        const char *name;
        int threads, last_thread;
    } others[OTHERS_MAX];
    int others_count;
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

/* The next process into the folder reads these from the start of the file. */
static void head_write(const struct report_facts *facts)
{
    const struct process_description *const process = &out.replay->process;
    key("tally");
    object_begin();
    member_text("format", FORMAT_VERSION);
    member_whole("finished_nsec", facts->finished);
    if (*process->job)
        member_text("job", process->job);
    if (process->task)
        member_whole("task", process->task);
    if (process->array_index >= 0)
        member_whole("array_index", process->array_index);
    if (process->rank >= 0)
        member_whole("rank", process->rank);
    if (process->ranks > 0)
        member_whole("ranks", process->ranks);
    member_whole("pid", process->pid);
    member_text("host", process->host);
    key("ancestry");
    sink_text(&out.sink, "\"");
    for (int i = 0; i < ANCESTRY_SIZE && process->ancestry[i]; i++) {
        sink_text(&out.sink, i ? " " : "");
        sink_whole(&out.sink, process->ancestry[i]);
    }
    sink_text(&out.sink, "\"");
    member_text("version", process->version);
    member_text("mode", process->keeps_totals ? "totals" : "instances");
    if (facts->unfinished)
        member_text("unfinished", facts->unfinished);
    object_end();
}

static void note_write(const char *before, const char *name, const char *after)
{
    sink_text(&out.sink, out.first ? "\n    \"" : ",\n    \"");
    out.first = false;
    sink_escaped(&out.sink, before);
    sink_escaped(&out.sink, name);
    sink_escaped(&out.sink, after);
    sink_text(&out.sink, "\"");
}

/* They come last, since some rest on all the regions. */
static void notes_write(void)
{
    if (out.replay->is_damaged)
        member_text("damaged", "journal");
    key("notes");
    sink_text(&out.sink, "[");
    out.first = true;
    size_t at = 0;
    for (const char *note; (note = replay_text(out.replay, RECORD_NOTE, &at));)
        note_write(note, "", "");
    /* Threads that have the same region count their own shares of the work. */
    for (int i = 0; i < out.others_count; i++)
        if (out.others[i].threads == 1)
            note_write(
                "Other threads did most of the work during '", out.others[i].name,
                "', and its counts leave them out. Set TALLY_REGION_SCOPE=process to count every thread.");
    sink_text(&out.sink, out.first ? "]" : "\n  ]");
    out.first = false;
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

static void definition_write(const struct replayed_column *column)
{
    static const struct {
        char word[16];
        enum tally_aggregation aggregation;
    } types[] = {[COLUMN_DELTA] = {"delta", TALLY_AGGREGATION_SUM},
                 [COLUMN_INSTANT] = {"instant", TALLY_AGGREGATION_LEVEL},
                 [COLUMN_AVERAGE] = {"region-average", TALLY_AGGREGATION_LEVEL},
                 [COLUMN_RATIO] = {"ratio", TALLY_AGGREGATION_RATIO}};
    const struct column_description *const facts = column->facts;
    key(column->name);
    object_begin();
    member_text("component", column->component);
    member_text("type", types[facts->type].word);
    if (*column->unit)
        member_text("units", column->unit);
    member_text("unit", column->unit);
    member_text("scope", tally_scope_name(facts->scope));
    member_text("aggregation", tally_aggregation_name(types[facts->type].aggregation));
    member_text("role", tally_role_name(tally_role_name(facts->role) ? facts->role : TALLY_ROLE_NONE));
    member_text("basis", tally_basis_name(facts->basis));
    if (facts->modes)
        modes_write(facts->modes);
    if (*column->formula)
        member_text("formula", column->formula);
    if (facts->prefix_length)
        member_text("term", column->name + facts->prefix_length);
    object_end();
}

static int column_count(void)
{
    return (int)out.replay->process.column_count;
}

/* The time is written twice, as PAPI's two clocks. The events are 0 and up. */
enum { FIGURE_CYCLES = -2, FIGURE_TIME = -1 };

static bool is_hidden(int figure)
{
    return figure >= 0 && out.replay->columns[figure].facts->is_hidden;
}

static void definitions_write(void)
{
    key("event_definitions");
    object_begin();
    for (int i = 0; i < column_count(); i++)
        if (!is_hidden(i))
            definition_write(&out.replay->columns[i]);
    object_end();
}

static int figure_cell(int figure)
{
    return figure < 0 ? 0 : 1 + figure;
}

static int64_t rounded(double number)
{
    return number > -0x1p63 && number < 0x1p63 ? (int64_t)(number + 0.5) : INT64_MAX;
}

static void figure_write(int figure, union cell cell, bool real)
{
    if (figure == FIGURE_CYCLES)
        cell.whole = rounded((double)cell.whole * out.replay->process.cycles_per_ns);
    value(cell, real);
}

/* `place` is just after the region. */
static void call_write(const struct replayed_region *region, struct replay_place place, int figure)
{
    const int cell = figure_cell(figure);
    const bool real = figure >= 0 && out.replay->columns[figure].facts->is_real;
    if (region->call->header.kind != RECORD_CALL_READ) {
        figure_write(figure, region->call->figures[cell], real);
        return;
    }
    object_begin();
    key("region_value");
    figure_write(figure, region->call->figures[cell], real);
    for (const struct read_record *read; (read = replay_read(out.replay, &place, region->record->number));) {
        if (read->figures[cell].whole != NOT_COUNTED) {
            key_numbered("read_", read->number);
            figure_write(figure, read->figures[cell], real);
        }
    }
    object_end();
}

static void total_write(const struct totals_record *region, int figure)
{
    const struct region_total *const totals = region->figures;
    const struct region_total *const total = &totals[figure_cell(figure)];
    const struct column_description *const column = figure >= 0 ? out.replay->columns[figure].facts : NULL;
    const bool mean = column && column->type != COLUMN_DELTA;
    const bool real = mean || (column && column->is_real);
    const bool estimated = !mean && total->weight != totals[0].weight && total->weight > 0;
    union cell sum = total->sum;
    if (mean) {
        sum.real /= (double)total->weight;
    } else if (estimated) {
        const double scale = (double)totals[0].weight / (double)total->weight;
        sum = real ? (union cell){.real = sum.real * scale}
                   : (union cell){.whole = rounded((double)sum.whole * scale)};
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

static bool has_ended(const struct replayed_region *region)
{
    return region->call || region->totals;
}

static bool is_counted(const struct replayed_region *region, int figure)
{
    const int cell = figure_cell(figure);
    return (region->totals ? region->totals->figures[cell].least : region->call->figures[cell]).whole !=
           NOT_COUNTED;
}

/* PAPI's script needs all regions of one name to have the same events, and takes nothing but
 * a number for a count. So the name says which counts are missing. */
static void name_write(const struct replayed_region *region)
{
    key("name");
    sink_text(&out.sink, "\"");
    sink_escaped(&out.sink, region->record->name);
    bool marked = false;
    for (int i = 0; has_ended(region) && i < column_count(); i++) {
        if (!is_hidden(i) && !is_counted(region, i)) {
            sink_text(&out.sink, marked ? ", " : " [not counted: ");
            sink_escaped(&out.sink, out.replay->columns[i].name);
            marked = true;
        }
    }
    sink_text(&out.sink, marked ? "]\"" : "\"");
}

static const struct region_gap *gap_find(uint32_t number)
{
    for (size_t low = 0, high = out.gap_count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (out.gaps[middle].last < number)
            low = middle + 1;
        else if (out.gaps[middle].first > number)
            high = middle;
        else
            return &out.gaps[middle];
    }
    return NULL;
}

/* A region that never ended holds all that began after it. Those of its children that ended are given no
 * parent, so that every parent named in "regions" is to be found there. */
static int64_t parent_of(const struct replayed_region *region)
{
    const uint32_t parent = region->record->parent;
    const struct region_gap *const gap = gap_find(parent);
    return parent >= region->record->number || (gap && (has_ended(region) || !gap->is_open))
               ? -1
               : (int64_t)parent;
}

static void region_write(const struct replayed_region *region, int64_t number, struct replay_place place)
{
    key_numbered("", number);
    object_begin();
    name_write(region);
    member_whole("parent_region_id", parent_of(region));
    if (region->totals)
        member_whole("region_count", region->totals->calls);
    for (int figure = FIGURE_CYCLES; has_ended(region) && figure < column_count(); figure++) {
        if (is_hidden(figure) || !is_counted(region, figure))
            continue;
        key(figure == FIGURE_CYCLES ? "cycles"
            : figure == FIGURE_TIME ? "real_time_nsec"
                                    : out.replay->columns[figure].name);
        if (region->totals)
            total_write(region->totals, figure);
        else
            call_write(region, place, figure);
    }
    object_end();
}

static void others_count(const char *name)
{
    for (int i = 0; i < out.others_count; i++) {
        if (out.others[i].last_thread != out.thread_count && strcmp(out.others[i].name, name) == 0) {
            out.others[i].last_thread = out.thread_count;
            out.others[i].threads++;
        }
    }
}

/* Finds the extent and the gaps of the thread at `place`, and moves on to the next thread. What it finds
 * open stays so in the report, even if the process ends it meanwhile. False at the end of the stream. */
static bool thread_survey(struct replay_place *place)
{
    out.start = *place;
    out.region_count = out.number_count = 0;
    out.gap_count = 0;
    out.has_open = false;
    struct replayed_region region;
    for (struct replay_place next = *place;
         out.gap_count + 2 <= GAPS_MAX && replay_region(out.replay, &next, &region) &&
         region.record->number >= out.number_count;
         *place = next) {
        const uint32_t number = region.record->number;
        if (number > out.number_count)
            out.gaps[out.gap_count++] = (struct region_gap){(uint32_t)out.number_count, number - 1, false};
        if (!has_ended(&region))
            out.gaps[out.gap_count++] = (struct region_gap){number, number, true};
        out.has_open |= region.is_open;
        out.number_count = number + INT64_C(1);
        out.region_count++;
        others_count(region.record->name);
    }
    return out.region_count > 0;
}

/* Writes the thread's regions that had not ended, or else those that had. */
static void regions_write(bool open)
{
    key(open ? "open_regions" : "regions");
    object_begin();
    struct replay_place place = out.start;
    struct replayed_region region;
    int64_t spare_number = out.number_count;
    for (int64_t i = 0; i < out.region_count && !out.sink.error && replay_region(out.replay, &place, &region);
         i++) {
        const uint32_t number = region.record->number;
        const bool never_ended = gap_find(number);
        if (!open && !never_ended) {
            region_write(&region, number, place);
        } else if (open && (never_ended || region.is_open)) {
            /* With totals, a region's earlier calls have its own number. */
            region_write(&(struct replayed_region){.record = region.record},
                         never_ended ? number : spare_number++, place);
            out.open_regions++;
        }
    }
    object_end();
}

static void thread_write(void)
{
    key_numbered("", out.thread_count);
    object_begin();
    if (out.has_open)
        regions_write(true);
    regions_write(false);
    if (out.thread_count++ == 0 && out.replay->lost_regions)
        member_whole("lost_regions", (int64_t)out.replay->lost_regions);
    object_end();
}

static void threads_write(void)
{
    key("threads");
    object_begin();
    for (uint32_t stream = 1; stream < out.replay->stream_count; stream++)
        for (struct replay_place place = replay_stream(out.replay, stream);
             !out.sink.error && thread_survey(&place);)
            thread_write();
    if (out.thread_count == 0 && out.replay->lost_regions && !thread_survey(&(struct replay_place){0}))
        thread_write();
    object_end();
}

static void others_list(void)
{
    size_t at = 0;
    out.others_count = 0;
    for (const char *name;
         out.others_count < OTHERS_MAX && (name = replay_text(out.replay, RECORD_OTHERS, &at));
         out.others_count++) {
        out.others[out.others_count].name = name;
        out.others[out.others_count].threads = 0;
        out.others[out.others_count].last_thread = -1;
    }
}

int region_report_write(struct region_replay *replay, const struct report_facts *facts, int fd,
                        int64_t *open_regions)
{
    out.replay = replay;
    out.sink.fd = fd;
    out.sink.error = out.depth = out.thread_count = 0;
    out.sink.used = 0;
    out.open_regions = 0;
    others_list();
    object_begin();
    member_text("papi_version", "7.2.0.0");
    head_write(facts);
    member_text("cpu_info", replay->process.cpu);
    member_whole("max_cpu_rate_mhz", replay->process.max_mhz);
    member_whole("min_cpu_rate_mhz", replay->process.min_mhz);
    definitions_write();
    threads_write();
    notes_write();
    object_end();
    sink_text(&out.sink, "\n");
    *open_regions = out.open_regions;
    return sink_flush(&out.sink);
}
