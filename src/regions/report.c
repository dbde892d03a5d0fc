#include "regions/report.h"

#include "regions/emitter.h"

#include <math.h>

#define FORMAT_VERSION "1"

/* More regions than the first can never be open on one thread. */
enum { GAPS_MAX = 1 << 17, OTHERS_MAX = 16 };

/* Numbers that are not in a thread's "regions": one region that never ended, or some that are damaged. */
struct region_gap {
    uint32_t first, last;
    bool is_open;
};

/* Static, as the emitter is. */
static struct {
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

/* The next process into the folder reads these from the start of the file. */
static void head_write(const struct report_facts *facts)
{
    const struct process_description *const process = &out.replay->process;
    emit_key("tally");
    emit_object();
    emit_text("format", FORMAT_VERSION);
    emit_whole("finished_nsec", facts->finished);
    if (*process->job)
        emit_text("job", process->job);
    if (process->task)
        emit_whole("task", process->task);
    if (process->array_index >= 0)
        emit_whole("array_index", process->array_index);
    if (process->rank >= 0)
        emit_whole("rank", process->rank);
    if (process->ranks > 0)
        emit_whole("ranks", process->ranks);
    emit_whole("pid", process->pid);
    emit_text("host", process->host);
    emit_key("ancestry");
    sink_text(&emitter.sink, "\"");
    for (int i = 0; i < ANCESTRY_SIZE && process->ancestry[i]; i++) {
        sink_text(&emitter.sink, i ? " " : "");
        sink_whole(&emitter.sink, process->ancestry[i]);
    }
    sink_text(&emitter.sink, "\"");
    emit_text("version", process->version);
    emit_text("mode", process->keeps_totals ? "totals" : "instances");
    if (facts->unfinished)
        emit_text("unfinished", facts->unfinished);
    emit_object_end();
}

static void note_write(const char *before, const char *name, const char *after)
{
    sink_text(&emitter.sink, emitter.first ? "\n    \"" : ",\n    \"");
    emitter.first = false;
    sink_escaped(&emitter.sink, before);
    sink_escaped(&emitter.sink, name);
    sink_escaped(&emitter.sink, after);
    sink_text(&emitter.sink, "\"");
}

/* They come last, since some rest on all the regions. */
static void notes_write(void)
{
    if (out.replay->is_damaged)
        emit_text("damaged", "journal");
    emit_key("notes");
    sink_text(&emitter.sink, "[");
    emitter.first = true;
    size_t at = 0;
    for (const char *note; (note = replay_text(out.replay, RECORD_NOTE, &at));)
        note_write(note, "", "");
    /* Threads that have the same region count their own shares of the work. */
    for (int i = 0; i < out.others_count; i++)
        if (out.others[i].threads == 1)
            note_write(
                "Other threads did most of the work during '", out.others[i].name,
                "', and its counts leave them out. Set TALLY_REGION_SCOPE=process to count every thread.");
    sink_text(&emitter.sink, emitter.first ? "]" : "\n  ]");
    emitter.first = false;
}

static void modes_write(int modes)
{
    static const struct {
        int domain;
        char word[12];
    } words[] = {{PAPI_DOM_USER, "user"}, {PAPI_DOM_KERNEL, "kernel"}, {PAPI_DOM_SUPERVISOR, "hypervisor"}};
    emit_key("modes");
    sink_text(&emitter.sink, "[");
    const char *separator = "";
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        if (modes & words[i].domain) {
            sink_text(&emitter.sink, separator);
            emit_string(words[i].word);
            separator = ",";
        }
    }
    sink_text(&emitter.sink, "]");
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
    emit_key(column->name);
    emit_object();
    emit_text("component", column->component);
    emit_text("type", types[facts->type].word);
    if (*column->unit)
        emit_text("units", column->unit);
    emit_text("unit", column->unit);
    emit_text("scope", tally_scope_name(facts->scope));
    emit_text("aggregation", tally_aggregation_name(types[facts->type].aggregation));
    emit_text("role", tally_role_name(tally_role_name(facts->role) ? facts->role : TALLY_ROLE_NONE));
    emit_text("basis", tally_basis_name(facts->basis));
    if (facts->modes)
        modes_write(facts->modes);
    if (*column->formula)
        emit_text("formula", column->formula);
    if (facts->prefix_length)
        emit_text("term", column->name + facts->prefix_length);
    emit_object_end();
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
    emit_key("event_definitions");
    emit_object();
    for (int i = 0; i < column_count(); i++)
        if (!is_hidden(i))
            definition_write(&out.replay->columns[i]);
    emit_object_end();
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
    emit_cell(cell, real);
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
    emit_object();
    emit_key("region_value");
    figure_write(figure, region->call->figures[cell], real);
    for (const struct read_record *read; (read = replay_read(out.replay, &place, region->record->number));) {
        if (read->figures[cell].whole != NOT_COUNTED) {
            emit_numbered_key("read_", read->number);
            figure_write(figure, read->figures[cell], real);
        }
    }
    emit_object_end();
}

static bool total_is_scaled(const struct totals_record *region, int figure)
{
    const int64_t weight = region->figures[figure_cell(figure)].weight;
    return weight != region->figures[0].weight && weight > 0;
}

/* The sum of a delta, as it would be had it been counted in every call. */
static union cell total_scaled(const struct totals_record *region, int figure)
{
    const struct region_total *const total = &region->figures[figure_cell(figure)];
    if (!total_is_scaled(region, figure))
        return total->sum;
    const double scale = (double)region->figures[0].weight / (double)total->weight;
    return figure >= 0 && out.replay->columns[figure].facts->is_real
               ? (union cell){.real = total->sum.real * scale}
               : (union cell){.whole = rounded((double)total->sum.whole * scale)};
}

static void total_write(const struct totals_record *region, int figure)
{
    const struct region_total *const total = &region->figures[figure_cell(figure)];
    const struct column_description *const column = figure >= 0 ? out.replay->columns[figure].facts : NULL;
    const bool mean = column && column->type != COLUMN_DELTA;
    const bool real = mean || (column && column->is_real);
    const union cell sum =
        mean ? (union cell){.real = total->sum.real / (double)total->weight} : total_scaled(region, figure);
    emit_object();
    emit_key("region_value");
    figure_write(figure, sum, real);
    emit_key("min");
    figure_write(figure, total->least, real);
    emit_key("max");
    figure_write(figure, total->most, real);
    if (!mean && total_is_scaled(region, figure))
        emit_whole("counted_nsec", total->weight);
    emit_object_end();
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
    emit_key("name");
    sink_text(&emitter.sink, "\"");
    sink_escaped(&emitter.sink, region->record->name);
    bool marked = false;
    for (int i = 0; has_ended(region) && i < column_count(); i++) {
        if (!is_hidden(i) && !is_counted(region, i)) {
            sink_text(&emitter.sink, marked ? ", " : " [not counted: ");
            sink_escaped(&emitter.sink, out.replay->columns[i].name);
            marked = true;
        }
    }
    sink_text(&emitter.sink, marked ? "]\"" : "\"");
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
    emit_numbered_key("", number);
    emit_object();
    name_write(region);
    emit_whole("parent_region_id", parent_of(region));
    if (region->totals)
        emit_whole("region_count", region->totals->calls);
    for (int figure = FIGURE_CYCLES; has_ended(region) && figure < column_count(); figure++) {
        if (is_hidden(figure) || !is_counted(region, figure))
            continue;
        emit_key(figure == FIGURE_CYCLES ? "cycles"
                 : figure == FIGURE_TIME ? "real_time_nsec"
                                         : out.replay->columns[figure].name);
        if (region->totals)
            total_write(region->totals, figure);
        else
            call_write(region, place, figure);
    }
    emit_object_end();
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
    emit_key(open ? "open_regions" : "regions");
    emit_object();
    struct replay_place place = out.start;
    struct replayed_region region;
    int64_t spare_number = out.number_count;
    for (int64_t i = 0;
         i < out.region_count && !emitter.sink.error && replay_region(out.replay, &place, &region); i++) {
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
    emit_object_end();
}

static void estimate_write(const struct replayed_region *region, int column)
{
    const struct column_description *const facts = out.replay->columns[column].facts;
    const int after = 1 + column_count();
    const struct estimate estimate =
        region->totals
            ? estimate_of_sum((const struct estimate_sum *)(region->totals->figures + after) + column)
            : ((const struct estimate *)(region->call->figures + after))[column];
    /* The mean of a level has no interval from the sums of its calls'. */
    const bool is_mean = region->totals && facts->type != COLUMN_DELTA;
    const double value = is_mean || !is_counted(region, column) ? NAN
                         : region->totals ? cell_value(total_scaled(region->totals, column), facts->is_real)
                                          : cell_value(region->call->figures[1 + column], facts->is_real);
    const double numbers[] = {value, estimate.share, is_mean ? NAN : estimate.low,
                              is_mean ? NAN : estimate.high};
    emit_key(out.replay->columns[column].name);
    for (int i = 0; i < 4; i++) {
        sink_text(&emitter.sink, i ? "," : "[");
        sink_real(&emitter.sink, numbers[i]);
    }
    sink_text(&emitter.sink, "]");
}

/* They are apart from the regions, where PAPI's script would take them for counts. */
static void estimates_write(void)
{
    emit_key("estimates");
    emit_object();
    struct replay_place place = out.start;
    struct replayed_region region;
    for (int64_t i = 0;
         i < out.region_count && !emitter.sink.error && replay_region(out.replay, &place, &region); i++) {
        if (gap_find(region.record->number) || !has_ended(&region))
            continue;
        emit_numbered_key("", region.record->number);
        emit_object();
        emit_whole("real_time_nsec",
                   (region.totals ? region.totals->figures[0].sum : region.call->figures[0]).whole);
        for (int column = 0; column < column_count(); column++)
            if (!is_hidden(column) && out.replay->columns[column].facts->basis == TALLY_BASIS_ESTIMATED)
                estimate_write(&region, column);
        emit_object_end();
    }
    emit_object_end();
}

static void thread_write(void)
{
    emit_numbered_key("", out.thread_count);
    emit_object();
    if (out.has_open)
        regions_write(true);
    regions_write(false);
    if (out.replay->process.is_multiplexed)
        estimates_write();
    if (out.thread_count++ == 0 && out.replay->lost_regions)
        emit_whole("lost_regions", (int64_t)out.replay->lost_regions);
    emit_object_end();
}

static void threads_write(void)
{
    emit_key("threads");
    emit_object();
    for (uint32_t stream = 1; stream < out.replay->stream_count; stream++)
        for (struct replay_place place = replay_stream(out.replay, stream);
             !emitter.sink.error && thread_survey(&place);)
            thread_write();
    if (out.thread_count == 0 && out.replay->lost_regions && !thread_survey(&(struct replay_place){0}))
        thread_write();
    emit_object_end();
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
    emitter.sink.fd = fd;
    emitter.sink.error = emitter.depth = out.thread_count = 0;
    emitter.sink.used = 0;
    out.open_regions = 0;
    others_list();
    emit_object();
    emit_text("papi_version", "7.2.0.0");
    head_write(facts);
    emit_text("cpu_info", replay->process.cpu);
    emit_whole("max_cpu_rate_mhz", replay->process.max_mhz);
    emit_whole("min_cpu_rate_mhz", replay->process.min_mhz);
    definitions_write();
    threads_write();
    notes_write();
    emit_object_end();
    sink_text(&emitter.sink, "\n");
    *open_regions = out.open_regions;
    return sink_flush(&emitter.sink);
}
