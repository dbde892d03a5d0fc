#include "symbols/jit.h"

#include "common/alloc.h"
#include "symbols/demangle.h"
#include "symbols/elf_file.h"
#include "symbols/jit_files.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#define SECOND   1000000000LL
#define SEVERAL  (NONE - 1)
#define NO_NAMES "[generated code]"

enum { DESCRIPTORS_MAX = 64 };

struct jit_process {
    int32_t pid;
    int32_t own_pid; /* in its own namespace */
    uid_t user;
    int tmp;                  /* its /tmp, or -1 if that is ours */
    char *jitdump;            /* or NULL */
    int64_t started, watched; /* in nanoseconds since 1970 */
};

static struct hashset watched = {.item_size = sizeof(struct jit_process), .key_size = sizeof(int32_t)};

bool path_is_generated(const char *path)
{
    static const char *const starts[] = {"[anon",  "//anon",  "/anon_hugepage", "[heap]",
                                         "[stack", "/memfd:", "/dev/zero",      "/SYSV"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (strncmp(path, starts[i], strlen(starts[i])) == 0)
            return true;
    return false;
}

static int64_t clock_now(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

static FILE *proc_open(int32_t pid, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return fopen(path, "re");
}

static void process_examine(struct jit_process *process)
{
    char line[1024];
    FILE *file = proc_open(process->pid, "status");
    while (file && fgets(line, sizeof line, file)) {
        /* The last user is the one that files are made as, and the last id is the innermost namespace's. */
        const char *const last = strrchr(line, '\t');
        if (last && strncmp(line, "Uid:", 4) == 0)
            process->user = (uid_t)strtoul(last, NULL, 10);
        else if (last && strncmp(line, "NSpid:", 6) == 0)
            process->own_pid = (int32_t)strtol(last, NULL, 10);
    }
    if (file)
        fclose(file);
    enum { FIELDS_FROM_NAME_TO_START = 20 };
    file = proc_open(process->pid, "stat");
    const char *field = file && fgets(line, sizeof line, file) ? strrchr(line, ')') : NULL;
    for (int i = 0; field && i < FIELDS_FROM_NAME_TO_START; i++)
        field = strchr(field + 1, ' ');
    if (field)
        process->started = clock_now(CLOCK_REALTIME) - clock_now(CLOCK_BOOTTIME) +
                           strtoll(field, NULL, 10) * (SECOND / sysconf(_SC_CLK_TCK));
    if (file)
        fclose(file);
}

/* A descriptor keeps a container's /tmp within reach after its last process has ended. */
static int tmp_hold(int32_t pid, int otherwise)
{
    static struct {
        struct stat status;
        int fd;
    } held[DESCRIPTORS_MAX];
    static size_t count;
    char path[64];
    struct stat theirs, ours;
    snprintf(path, sizeof path, "/proc/%d/root/tmp", pid);
    if (stat(path, &theirs) != 0)
        return otherwise;
    if (stat("/tmp", &ours) == 0 && ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino)
        return -1;
    for (size_t i = 0; i < count; i++)
        if (held[i].status.st_dev == theirs.st_dev && held[i].status.st_ino == theirs.st_ino)
            return held[i].fd;
    if (count == DESCRIPTORS_MAX || (held[count].fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
        return otherwise;
    held[count].status = theirs;
    return held[count++].fd;
}

static struct jit_process process_unknown(int32_t pid)
{
    return (struct jit_process){pid, pid, geteuid(), .tmp = -1};
}

void jit_watch(int32_t pid, const char *path)
{
    const bool is_jitdump = fnmatch("*/jit-[0-9]*.dump", path, 0) == 0;
    if (!is_jitdump && !path_is_generated(path))
        return;
    const struct jit_process unknown = process_unknown(pid);
    const uint32_t number = hashset_add(&watched, &unknown);
    struct jit_process *const process = (struct jit_process *)watched.items + number;
    if (is_jitdump) {
        free(process->jitdump);
        process->jitdump = xstrdup(path);
    }
    /* A runtime maps code thousands of times. Still, its id may pass to another process. */
    const int64_t now = clock_now(CLOCK_REALTIME);
    if (now - process->watched < SECOND)
        return;
    process->watched = now;
    process_examine(process);
    process->tmp = tmp_hold(pid, process->tmp);
}

typedef const char *jit_file_reader(FILE *file, struct jit_lookup *lookup);

/* Anyone may make a file in /tmp, and an earlier process with the same id may have left one. */
static const char *file_distrust(int fd, const struct jit_process *process)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return "is not a regular file";
    if (status.st_uid != process->user && status.st_uid != geteuid() && status.st_uid != 0)
        return "belongs to another user";
    return stat_time(&status) < process->started - SECOND ? "is older than the process" : NULL;
}

/* Frees `path`. Returns whether the file exists. If it is of no use, `problem` gets a phrase to free. */
static bool file_use(char *path, jit_file_reader *read, const struct jit_process *process,
                     struct jit_lookup *lookup, char **problem)
{
    const bool is_in_their_tmp = process->tmp >= 0 && strncmp(path, "/tmp/", 5) == 0;
    const int fd = openat(is_in_their_tmp ? process->tmp : AT_FDCWD, is_in_their_tmp ? path + 5 : path,
                          O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    const bool exists = fd >= 0 || errno != ENOENT;
    const char *why = fd >= 0          ? file_distrust(fd, process)
                      : errno == ELOOP ? "is a symbolic link"
                      : exists         ? "cannot be read"
                                       : NULL;
    if (fd >= 0) {
        FILE *const file = must_have(fdopen(fd, "r"));
        why = why ? why : read(file, lookup);
        fclose(file);
    }
    if (why && !*problem)
        *problem = xasprintf("lacks names, since %s %s", path, why);
    free(path);
    return exists;
}

/* Returns what to say of the addresses that are left with no name, to free. */
static char *names_look_up(struct jit_lookup *lookup, const struct process *process)
{
    const char *const host = text_of(lookup->model, process->host);
    const uint32_t number = hashset_find(&watched, &process->pid);
    struct jit_process known =
        number == NONE ? process_unknown(process->pid) : ((struct jit_process *)watched.items)[number];
    known.started = known.started ? known.started : lookup->model->started;
    struct utsname here;
    if (number == NONE && (process->pid <= 0 || uname(&here) != 0 || strcmp(here.nodename, host) != 0))
        return xstrdup("has no names, since they were not saved on the host where it ran");

    /* A jitdump is read second since it has lines too. Unless it was seen, it is where Python or V8 put it.
     */
    char *problem = NULL;
    bool any =
        file_use(xasprintf("/tmp/perf-%d.map", known.own_pid), perf_map_read, &known, lookup, &problem);
    const size_t count = lookup->count;
    struct jit_lookup dump = {lookup->model, xcalloc(count, sizeof *dump.addresses), count};
    for (size_t i = 0; i < count; i++)
        dump.addresses[i] = (struct jit_address){.address = lookup->addresses[i].address,
                                                 .location = lookup->addresses[i].location};
    any |=
        known.jitdump
            ? file_use(xstrdup(known.jitdump), jitdump_read, &known, &dump, &problem)
            : file_use(xasprintf("/tmp/jit-%d.dump", known.own_pid), jitdump_read, &known, &dump, &problem) ||
                  file_use(xasprintf("jit-%d.dump", known.own_pid), jitdump_read, &known, &dump, &problem);
    for (size_t i = 0; i < count; i++)
        if (dump.addresses[i].name)
            lookup->addresses[i] = dump.addresses[i];
    free(dump.addresses);
    const char *const command = text_of(lookup->model, process->command);
    return problem ? problem
           : any   ? xasprintf("lacks some names, which %s left out of its perf map or jitdump", command)
                   : xasprintf(
                         "has no names, since %s wrote no /tmp/perf-PID.map and no jitdump; 'Generated code' "
                           "in tally(1) says how to ask for one",
                         command);
}

static void frames_give(struct jit_lookup *lookup, const char *why_unnamed)
{
    struct model *const model = lookup->model;
    for (const struct jit_address *found = lookup->addresses; found < lookup->addresses + lookup->count;
         found++) {
        struct location *const location = location_at(model, found->location);
        struct mapping *const mapping = mapping_at(model, location->mapping);
        struct frame frame = {.file = found->file, .line = found->line, .outer = NONE};
        if (found->name)
            frame_name(model, &frame, text_of(model, found->name));
        else
            frame.function = model_name(model, NO_NAMES);
        if (found->was_reused)
            mapping->problem = model_name(
                model, "took the place of earlier code in memory, and samples there go to the last name");
        else if (!found->name && !mapping->problem)
            mapping->problem = model_name(model, why_unnamed);
        location->frame = hashset_add(&model->frames, &frame);
    }
}

static void owner_add(const struct model *model, uint32_t *owner, uint32_t process)
{
    if (*owner == NONE || process == SEVERAL)
        *owner = process;
    else if (*owner != SEVERAL && process != NONE &&
             (model->processes[*owner].pid != model->processes[process].pid ||
              model->processes[*owner].host != model->processes[process].host))
        *owner = SEVERAL;
}

/* For each location, the process whose samples pass through it, or NONE, or SEVERAL. */
static uint32_t *owners_find(const struct model *model)
{
    uint32_t *const of_context = xcalloc(model->contexts.count + 1, sizeof *of_context);
    uint32_t *const owners = xcalloc(model->locations.count, sizeof *owners);
    memset(of_context, 0xff, model->contexts.count * sizeof *of_context);
    memset(owners, 0xff, model->locations.count * sizeof *owners);
    for (size_t i = 0; i < model->sample_count; i++)
        owner_add(model, &of_context[model->samples[i].context], model->samples[i].track.process);
    for (uint32_t i = model->contexts.count; i-- > 0;) {
        const struct context *const context = context_at(model, i);
        owner_add(model, &owners[context->location], of_context[i]);
        if (context->parent != NONE)
            owner_add(model, &of_context[context->parent], of_context[i]);
    }
    free(of_context);
    return owners;
}

static int by_owner_then_address(const void *a, const void *b, void *context)
{
    const struct jit_address *x = a, *y = b;
    const uint32_t *const owners = context;
    if (owners[x->location] != owners[y->location])
        return owners[x->location] < owners[y->location] ? -1 : 1;
    return (x->address > y->address) - (x->address < y->address);
}

void jit_symbolize(struct model *model)
{
    struct jit_address *addresses = NULL;
    size_t count = 0;
    for (uint32_t i = 0; i < model->locations.count; i++) {
        const struct location *const location = location_at(model, i);
        const struct mapping *const mapping = location->frame == NONE && location->mapping != NONE
                                                  ? mapping_at(model, location->mapping)
                                                  : NULL;
        if (!mapping || !path_is_generated(text_of(model, mapping->path)))
            continue;
        addresses = array_grow(addresses, count, sizeof *addresses);
        addresses[count++] =
            (struct jit_address){location->offset - mapping->offset + mapping->start, .location = i};
    }
    if (!count)
        return;
    uint32_t *const owners = owners_find(model);
    qsort_r(addresses, count, sizeof *addresses, by_owner_then_address, owners);
    for (size_t first = 0, end = 0; first < count; first = end) {
        const uint32_t owner = owners[addresses[first].location];
        while (end < count && owners[addresses[end].location] == owner)
            end++;
        struct jit_lookup lookup = {model, addresses + first, end - first};
        char *const why = owner < SEVERAL ? names_look_up(&lookup, &model->processes[owner]) : NULL;
        frames_give(&lookup, why             ? why
                             : owner == NONE ? ""
                                             : "lacks names where several processes used one address");
        free(why);
    }
    free(owners);
    free(addresses);
}
