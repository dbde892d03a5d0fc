#include "regions/timeline.h"

#include "os/clock.h"
#include "os/file.h"
#include "os/launcher.h"
#include "os/tid.h"

#include <stdio.h>
#include <sys/shm.h>
#include <unistd.h>

static struct region_timeline *timeline;

/* /proc gives a segment's id as its inode. */
static struct region_timeline *timeline_of(pid_t process)
{
    char command[32], *maps;
    if (file_read(command, sizeof command, "/proc/%d/comm", process) < 0 || !strstr(command, "tally") ||
        file_load(&maps, 1 << 20, "/proc/%d/maps", process) < 0)
        return NULL;
    struct region_timeline *found = NULL;
    for (char *rest = maps, *line; !found && (line = strsep(&rest, "\n"));) {
        int id;
        struct shmid_ds status;
        // NOLINTNEXTLINE(cert-err34-c): the kernel wrote the number
        if (!strstr(line, " /SYSV") || sscanf(line, "%*s %*s %*s %*s %d", &id) != 1 ||
            shmctl(id, IPC_STAT, &status) != 0 || status.shm_segsz != sizeof *found)
            continue;
        struct region_timeline *const attached = shmat(id, NULL, 0);
        if ((intptr_t)attached != -1 && attached->magic == TIMELINE_MAGIC)
            found = attached;
        else if ((intptr_t)attached != -1)
            shmdt(attached);
    }
    free(maps);
    return found;
}

static void timeline_find(void)
{
    static bool has_looked;
    if (has_looked)
        return;
    has_looked = true;
    int64_t ancestry[ANCESTRY_SIZE];
    launcher_ancestry(ancestry);
    for (int i = 1; !timeline && i < ANCESTRY_SIZE && ancestry[i]; i++)
        timeline = timeline_of(ancestry_pid(ancestry[i]));
}

void timeline_start(struct timeline_writer *writer, bool whole_process)
{
    *writer = (struct timeline_writer){.path_count = 1};
    timeline_find();
    if (!timeline || !hash_index_reset(&writer->index, TIMELINE_PATHS))
        return;
    const pid_t self = current_tid();
    unsigned number = 0;
    while (number < TIMELINE_LANES &&
           !atomic_compare_exchange_strong(&timeline->owners[number].tid, &(int){0}, self))
        number++;
    if (number == TIMELINE_LANES) {
        timeline->refusals++;
        return;
    }
    for (unsigned count = timeline->lane_count;
         count <= number && !atomic_compare_exchange_weak(&timeline->lane_count, &count, number + 1);)
        continue;
    writer->lane = &timeline->lanes[number];
    /* Its page faults are taken now, outside the regions. */
    memset(writer->lane, 0, sizeof *writer->lane);
    timeline->owners[number].whole_process = whole_process ? getpid() : 0;
    timeline->owners[number].started = clock_real_ns();
}

void timeline_stop(struct timeline_writer *writer)
{
    free(writer->index.slots);
    *writer = (struct timeline_writer){0};
}

static void step_add(struct timeline_writer *writer, uint16_t path)
{
    struct timeline_lane *const lane = writer->lane;
    writer->path = path;
    atomic_store_explicit(&lane->steps[writer->step_count % TIMELINE_STEPS],
                          (uint64_t)clock_real_ns() << TIMELINE_PATH_BITS | path, memory_order_relaxed);
    atomic_store_explicit(&lane->step_count, ++writer->step_count, memory_order_release);
}

struct path_key {
    const struct timeline_writer *writer;
    const char *name;
    size_t length;
};

static bool path_matches(uint32_t number, const void *wanted)
{
    const struct path_key *const key = wanted;
    const struct timeline_path *const path = &key->writer->lane->paths[number];
    return path->parent == key->writer->path && strncmp(path->name, key->name, key->length) == 0 &&
           !path->name[key->length];
}

void timeline_enter(struct timeline_writer *writer, const char *name)
{
    if (writer->unlisted) {
        writer->unlisted++;
        return;
    }
    struct timeline_path *const paths = writer->lane->paths;
    size_t length = strnlen(name, sizeof paths->name - 1);
    while (length > 0 && (name[length] & 0xc0) == 0x80) /* not in the middle of a character */
        length--;
    uint32_t *const slot =
        hash_index_slot(&writer->index, hash_add_bytes(writer->path * 0xc2b2ae3d27d4eb4f, name, length),
                        path_matches, &(struct path_key){writer, name, length});
    if (!*slot && writer->path_count == TIMELINE_PATHS) {
        if (!timeline->refusals)
            timeline->refusals++;
        writer->unlisted++;
        return;
    }
    if (!*slot) {
        *slot = writer->path_count++;
        paths[*slot].parent = writer->path;
        memcpy(paths[*slot].name, name, length);
    }
    step_add(writer, (uint16_t)*slot);
}

/* In a forked child, the regions that the parent began end at path 0. */
void timeline_leave(struct timeline_writer *writer)
{
    if (writer->unlisted)
        writer->unlisted--;
    else
        step_add(writer, writer->lane->paths[writer->path].parent % TIMELINE_PATHS);
}
