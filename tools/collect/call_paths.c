/* The tool counts every instruction on every path, which in a large program would make a profile too large to
 * use. So the code is given its names first, and the instructions of a source line can then share a location.
 */
#include "collect/call_paths.h"

#include "collect/instrument/paths_file.h"
#include "common/alloc.h"
#include "common/message.h"
#include "formats/pprof.h"
#include "symbols/symbols.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SEPARATE_INSTRUCTIONS_MAX = 300000 };

/* One file, mapped. */
struct paths_view {
    const struct paths_header *header;
    size_t size, execution_size;
    const struct paths_mapping *mappings;
    const struct paths_instruction *instructions;
    const struct paths_node *nodes;
    const char *executions;
    uint32_t *mapping_numbers; /* in the profile */
};

/* What a place in the code stands for. Each is a number of a location in `places`. */
struct code_meaning {
    uint32_t line;       /* where its counts go, or NONE for code with no name */
    uint32_t in_profile; /* its own number there, or NONE until it has one */
    uint32_t function;   /* the first place in the same function that is not inlined code, or else itself */
};

struct first_location {
    uint32_t mapping, key;
    uint32_t location, uses;
};

struct paths_reader {
    struct model *profile;
    const struct count_weights *weights;
    uint32_t event_count;
    struct hashset places; /* of location: all that ran, of which the profile gets those that it needs */
    struct code_meaning *meanings;
    uint64_t instructions_on_paths;
    size_t *last_samples; /* by context: 1 more than its last sample's number, or 0 */
    uint32_t last_sample_count;

    /* For the file being read. */
    const struct paths_view *view;
    uint32_t *contexts; /* by node, as are the next two */
    int32_t *threads;
    uint32_t *targets;
    uint32_t *locations; /* in `places`, by instruction */
};

/* ---- The file ---- */

static const struct paths_execution *execution_at(const struct paths_view *view, size_t index)
{
    return (const struct paths_execution *)(view->executions + index * view->execution_size);
}

static bool place_is_sound(const struct paths_view *view, struct paths_place place)
{
    return place.mapping >= PATHS_NONE && place.mapping < view->header->mapping_count;
}

/* The program shares its memory with the tool, and may have written over it. */
static bool view_is_sound(const struct paths_view *view)
{
    const struct paths_header *const header = view->header;
    bool is_sound = true;
    for (uint32_t i = 0; i < header->mapping_count; i++)
        is_sound &= !view->mappings[i].path[sizeof view->mappings->path - 1];
    for (uint32_t i = 0; i < header->instruction_count; i++)
        is_sound &= place_is_sound(view, view->instructions[i].place) &&
                    !(view->instructions[i].counts >> COUNTS_EXACT);
    for (int64_t i = 0; i < header->node_count; i++) {
        const struct paths_node *const node = &view->nodes[i];
        is_sound &= node->kind == NODE_THREAD || (node->parent >= 0 && node->parent < i);
        is_sound &= place_is_sound(view, node->site) && place_is_sound(view, node->target);
    }
    for (uint32_t i = 0; i < header->execution_count; i++) {
        const struct paths_execution *const execution = execution_at(view, i);
        is_sound &= execution->node < header->node_count && execution->instruction_count > 0 &&
                    (uint64_t)execution->first_instruction + execution->instruction_count <=
                        header->instruction_count;
    }
    return is_sound;
}

/* NULL, or what is wrong. */
static const char *view_open(struct paths_view *view, const char *path)
{
    if (strcmp(path + strlen(path) - strlen(PATHS_SUFFIX), PATHS_SUFFIX) != 0)
        return "it could not be written whole";
    struct stat status;
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    void *const bytes = fd >= 0 && fstat(fd, &status) == 0
                            ? mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0)
                            : MAP_FAILED;
    const int error = errno;
    if (fd >= 0)
        close(fd);
    if (bytes == MAP_FAILED)
        return strerror(error);
    const struct paths_header *const header = view->header = bytes;
    view->size = status.st_size;
    view->execution_size =
        sizeof(struct paths_execution) + (header->has_modelled ? COUNTS_MODELLED * sizeof(uint64_t) : 0);
    if (view->size == sizeof *header + header->mapping_count * sizeof *view->mappings +
                          header->instruction_count * sizeof *view->instructions +
                          header->node_count * sizeof *view->nodes +
                          header->execution_count * view->execution_size) {
        view->mappings = (const struct paths_mapping *)(header + 1);
        view->instructions = (const struct paths_instruction *)(view->mappings + header->mapping_count);
        view->nodes = (const struct paths_node *)(view->instructions + header->instruction_count);
        view->executions = (const char *)(view->nodes + header->node_count);
        if (view_is_sound(view))
            return NULL;
    }
    munmap(bytes, view->size);
    view->header = NULL;
    return "it is damaged";
}

/* ---- Names ---- */

static uint32_t mapping_add(struct model *model, const struct paths_mapping *saved)
{
    struct stat file = {0};
    stat(saved->path, &file);
    const struct mapping mapping = {.path = model_name(model, saved->path),
                                    .file_size = file.st_size,
                                    .file_time = file.st_mtim.tv_sec * 1000000000LL + file.st_mtim.tv_nsec,
                                    .offset = saved->offset,
                                    .start = saved->start,
                                    .size = saved->size};
    return hashset_add(&model->mappings, &mapping);
}

static uint32_t place_locate(struct paths_reader *reader, const struct paths_view *view,
                             struct paths_place place)
{
    const uint32_t mapping = place.mapping == PATHS_NONE ? NONE : view->mapping_numbers[place.mapping];
    return hashset_add(&reader->places, &(struct location){place.offset, mapping, NONE, NONE});
}

static const struct location *place_at(const struct paths_reader *reader, uint32_t number)
{
    return (const struct location *)reader->places.items + number;
}

static void places_gather(struct paths_reader *reader, struct paths_view *view)
{
    view->mapping_numbers = xcalloc(view->header->mapping_count + 1, sizeof *view->mapping_numbers);
    for (uint32_t i = 0; i < view->header->mapping_count; i++)
        view->mapping_numbers[i] = mapping_add(reader->profile, &view->mappings[i]);
    for (uint32_t i = 0; i < view->header->instruction_count; i++)
        place_locate(reader, view, view->instructions[i].place);
    for (uint32_t i = 0; i < view->header->node_count; i++) {
        place_locate(reader, view, view->nodes[i].site);
        place_locate(reader, view, view->nodes[i].target);
    }
    for (uint32_t i = 0; i < view->header->execution_count; i++)
        reader->instructions_on_paths +=
            execution_at(view, i)->entries ? execution_at(view, i)->instruction_count : 0;
}

static name_t outermost_function(const struct model *model, uint32_t frame)
{
    while (frame_at(model, frame)->outer != NONE)
        frame = frame_at(model, frame)->outer;
    return frame_at(model, frame)->function;
}

static struct first_location *first_note(struct hashset *firsts, uint32_t mapping, uint32_t key,
                                         uint32_t location)
{
    const uint32_t number = hashset_add(firsts, &(struct first_location){mapping, key, location, 0});
    return (struct first_location *)firsts->items + number;
}

/* Their frames stay in the profile. */
static void places_name(struct paths_reader *reader)
{
    const struct hashset own = reader->profile->locations;
    reader->profile->locations = reader->places;
    profile_symbolize(reader->profile);
    reader->places = reader->profile->locations;
    reader->profile->locations = own;
}

static void meanings_find(struct paths_reader *reader)
{
    const struct model *const profile = reader->profile;
    struct hashset lines = HASHSET_OF(struct first_location, location), functions = lines;
    for (uint32_t i = 0; i < reader->places.count; i++) {
        const struct location *const location = place_at(reader, i);
        first_note(&lines, location->mapping, location->frame, i)->uses++;
        if (frame_at(profile, location->frame)->outer == NONE)
            first_note(&functions, location->mapping, frame_at(profile, location->frame)->function, i);
    }
    const bool is_by_line = reader->instructions_on_paths > SEPARATE_INSTRUCTIONS_MAX;
    if (is_by_line)
        model_note(reader->profile,
                   "The program is large, so each line's counts are on one of its instructions.");
    reader->meanings = xcalloc(reader->places.count + 1, sizeof *reader->meanings);
    for (uint32_t i = 0; i < reader->places.count; i++) {
        const struct location *const location = place_at(reader, i);
        const struct frame *const frame = frame_at(profile, location->frame);
        const struct first_location *const line = first_note(&lines, location->mapping, location->frame, i);
        const bool has_name = frame->symbol || frame->file || line->uses > 1;
        reader->meanings[i] = (struct code_meaning){
            !has_name    ? NONE
            : is_by_line ? line->location
                         : i,
            NONE,
            first_note(&functions, location->mapping, outermost_function(profile, location->frame), i)
                ->location};
    }
    hashset_free(&lines);
    hashset_free(&functions);
}

/* Code with no name goes under the address that was called, which is as near as there is to its function. */
static uint32_t line_in_node(struct paths_reader *reader, uint32_t location, uint32_t node)
{
    if (reader->meanings[location].line != NONE)
        return reader->meanings[location].line;
    const uint32_t entry = reader->targets[node];
    const bool is_alike = reader->view->nodes[node].kind == NODE_CALL &&
                          reader->meanings[entry].line == NONE &&
                          place_at(reader, entry)->mapping == place_at(reader, location)->mapping;
    return is_alike ? entry : location;
}

/* ---- Samples ---- */

static uint32_t context_in_node(struct paths_reader *reader, uint32_t node, uint32_t location)
{
    const struct location *const named = place_at(reader, location);
    uint32_t *const number = &reader->meanings[location].in_profile;
    if (*number == NONE)
        *number = hashset_add(&reader->profile->locations, named);
    return model_context(reader->profile, reader->contexts[node], *number);
}

/* Adds the values to the sample, and zeroes them. */
static void values_charge(struct paths_reader *reader, uint32_t node, uint32_t location, double *values)
{
    struct model *const profile = reader->profile;
    bool is_any = false;
    for (uint32_t i = 0; i < profile->metric_count; i++)
        is_any |= values[i] != 0;
    if (!is_any)
        return;
    const struct sample sample = {.context = context_in_node(reader, node, location),
                                  .track = {profile->process_count - 1, reader->threads[node]}};
    for (; reader->last_sample_count <= sample.context; reader->last_sample_count++) {
        reader->last_samples = array_grow(reader->last_samples, reader->last_sample_count, sizeof(size_t));
        reader->last_samples[reader->last_sample_count] = 0;
    }
    size_t *const last = &reader->last_samples[sample.context];
    if (*last && memcmp(&profile->samples[*last - 1].track, &sample.track, sizeof sample.track) == 0) {
        for (uint32_t i = 0; i < profile->metric_count; i++)
            profile->values[(*last - 1) * profile->metric_count + i] += values[i];
    } else {
        model_add_sample(profile, sample, values);
        *last = profile->sample_count;
    }
    memset(values, 0, profile->metric_count * sizeof *values);
}

static void node_read(struct paths_reader *reader, uint32_t number)
{
    const struct paths_node *const node = &reader->view->nodes[number];
    const uint32_t target = reader->targets[number] = place_locate(reader, reader->view, node->target);
    reader->contexts[number] = NONE;
    reader->threads[number] =
        node->kind == NODE_THREAD ? (int32_t)node->calls : reader->threads[node->parent];
    if (node->kind == NODE_THREAD)
        return;
    const uint32_t site = line_in_node(reader, place_locate(reader, reader->view, node->site), node->parent);
    double values[PROFILE_EVENTS_MAX] = {0};
    values[reader->event_count] = (double)node->calls;
    if (node->kind == NODE_JUMP) {
        const uint32_t function = reader->meanings[line_in_node(reader, target, node->parent)].function;
        if (function != reader->meanings[site].function)
            values_charge(reader, node->parent, function, values);
        return;
    }
    if (node->context >= 0 && (uint32_t)node->context < number)
        reader->contexts[number] = reader->contexts[node->context];
    else
        reader->contexts[number] = context_in_node(reader, node->parent, site);
    if (node->kind == NODE_TOO_DEEP)
        reader->contexts[number] =
            model_named_context(reader->profile, reader->contexts[number], NAME_TOO_DEEP);
    else if (node->kind == NODE_CALL)
        values_charge(reader, number, reader->meanings[target].function, values);
}

static void count_add(const struct paths_reader *reader, double *values, int count, uint64_t times)
{
    for (uint32_t i = 0; i < reader->event_count; i++)
        values[i] += reader->weights[i].of[count] * (double)times;
}

/* The simulation counts by block. Its first instruction takes the fetches, the first to touch memory the
 * data accesses, and the last the branches. */
static uint32_t modelled_place(const struct paths_instruction *block, uint32_t length, int count)
{
    if (count >= COUNT_CONDITIONAL_MISSES)
        return length - 1;
    const bool is_data =
        count == COUNT_DTLB_MISSES ||
        (count < COUNT_ITLB_MISSES && (count - COUNT_ACCESSES) % ACCESS_KINDS != ACCESS_FETCH);
    uint32_t place = 0;
    while (is_data && place < length - 1 && !(block[place].counts & COUNT_BITS(COUNT_LOADS, 2)))
        place++;
    return place;
}

static void execution_read(struct paths_reader *reader, const struct paths_execution *execution)
{
    const struct paths_instruction *const block = reader->view->instructions + execution->first_instruction;
    const uint32_t *const locations = reader->locations + execution->first_instruction;
    const uint32_t length = execution->instruction_count, node = execution->node;
    double values[PROFILE_EVENTS_MAX] = {0};
    for (uint32_t i = 0, line = line_in_node(reader, locations[0], node); i < length; i++) {
        uint64_t times = execution->entries;
        if (i == length - 1 && block[i].counts & COUNT_BIT(COUNT_CONDITIONAL))
            count_add(reader, values, COUNT_TAKEN, execution->deviations);
        else if (i == length - 1)
            times -= execution->deviations;
        for (uint64_t bits = block[i].counts; bits; bits &= bits - 1) {
            const int count = __builtin_ctzll(bits);
            count_add(reader, values, count,
                      count >= COUNT_FP_OPERATIONS ? times * block[i].operations : times);
        }
        const uint32_t next = i + 1 < length ? line_in_node(reader, locations[i + 1], node) : NONE;
        if (next != line)
            values_charge(reader, node, line, values);
        line = next;
    }
    const uint64_t *const modelled = (const uint64_t *)(execution + 1);
    for (int i = 0; reader->view->header->has_modelled && i < COUNTS_MODELLED; i++) {
        if (!modelled[i])
            continue;
        count_add(reader, values, COUNTS_EXACT + i, modelled[i]);
        const uint32_t location = locations[modelled_place(block, length, COUNTS_EXACT + i)];
        values_charge(reader, node, line_in_node(reader, location, node), values);
    }
}

static void view_read(struct paths_reader *reader, const struct paths_view *view, struct process process)
{
    const struct paths_header *const header = view->header;
    struct model *const profile = reader->profile;
    char *const command = xstrndup(header->command, sizeof header->command);
    process.command = model_name(profile, command);
    process.pid = header->pid;
    free(command);
    /* A process has a file for each program that it ran, and takes the last one's name. */
    if (profile->process_count > 0 && profile->processes[profile->process_count - 1].pid == process.pid)
        profile->processes[profile->process_count - 1] = process;
    else
        model_add_process(profile, &process);
    if (header->is_truncated)
        model_note(profile,
                   "There were too many call paths to keep apart. The rest are under " NAME_TOO_DEEP ".");

    reader->view = view;
    reader->contexts = xcalloc(header->node_count + 1, sizeof *reader->contexts);
    reader->threads = xcalloc(header->node_count + 1, sizeof *reader->threads);
    reader->targets = xcalloc(header->node_count + 1, sizeof *reader->targets);
    reader->locations = xcalloc(header->instruction_count + 1, sizeof *reader->locations);
    for (uint32_t i = 0; i < header->instruction_count; i++)
        reader->locations[i] = place_locate(reader, view, view->instructions[i].place);
    for (uint32_t i = 0; i < header->node_count; i++)
        node_read(reader, i);
    for (uint32_t i = 0; i < header->execution_count; i++)
        if (execution_at(view, i)->entries)
            execution_read(reader, execution_at(view, i));
    free(reader->contexts);
    free(reader->threads);
    free(reader->targets);
    free(reader->locations);
}

bool call_paths_read(struct model *profile, const struct file_list *files,
                     const struct count_weights *weights, const struct process *like)
{
    struct paths_reader reader = {.profile = profile,
                                  .weights = weights,
                                  .event_count = profile->metric_count - 1,
                                  .places = HASHSET_OF(struct location, frame)};
    struct paths_view *const views = xcalloc(files->count + 1, sizeof *views);
    bool is_whole = true;
    for (size_t i = 0; i < files->count; i++) {
        const char *const problem = view_open(&views[i], files->paths[i]);
        if (problem)
            is_whole = !message_error("cannot read the counts in %s: %s", files->paths[i], problem);
        else
            places_gather(&reader, &views[i]);
    }
    places_name(&reader);
    meanings_find(&reader);
    for (struct paths_view *view = views; view < views + files->count; view++) {
        if (!view->header)
            continue;
        view_read(&reader, view, *like);
        munmap((void *)view->header, view->size);
        free(view->mapping_numbers);
    }
    hashset_free(&reader.places);
    free(reader.last_samples);
    free(reader.meanings);
    free(views);
    return is_whole;
}
