#include "collect/cpus.h"

#include "common/alloc.h"
#include "common/message.h"
#include "os/text.h"

#include <errno.h>
#include <fcntl.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* NULL if `text` lists no CPUs. */
static int *list_parse(const char *text, int *count)
{
    if ((*count = text_to_cpus(text, NULL)) <= 0)
        return NULL;
    int *const numbers = xcalloc(*count, sizeof *numbers);
    text_to_cpus(text, numbers);
    return numbers;
}

static bool list_has(const int *numbers, int count, int cpu)
{
    while (count > 0 && numbers[count - 1] != cpu)
        count--;
    return count > 0;
}

static bool online_read(struct counted_cpus *cpus)
{
    FILE *const file = fopen("/sys/devices/system/cpu/online", "re");
    char *line = NULL;
    if (file && getline(&line, &(size_t){0}, file) > 0)
        cpus->numbers = list_parse(text_trim(line), &cpus->count);
    if (file)
        fclose(file);
    free(line);
    return cpus->numbers || !message_error("cannot read the list of CPUs in /sys/devices/system/cpu/online");
}

/* Narrows the online CPUs to those in `list`, each once however often it is named. */
static bool list_choose(struct counted_cpus *cpus, const char *list)
{
    int count, kept = 0;
    int *const chosen = list_parse(list, &count);
    if (!chosen)
        return !usage_error("-C takes a list of CPUs such as 0-3,8, not '%s'", list);
    bool ok = true;
    for (int i = 0; ok && i < count; i++)
        ok = list_has(cpus->numbers, cpus->count, chosen[i]) ||
             !message_error("this machine has no CPU %d online", chosen[i]);
    for (int i = 0; ok && i < cpus->count; i++)
        if (list_has(chosen, count, cpus->numbers[i]))
            cpus->numbers[kept++] = cpus->numbers[i];
    cpus->count = kept;
    free(chosen);
    return ok;
}

/* The perf_event controller is in the unified hierarchy, unless it is mounted by itself. */
static char *cgroups_root(void)
{
    FILE *const mounts = setmntent("/proc/mounts", "re");
    char *root = NULL;
    for (const struct mntent *mount; mounts && (mount = getmntent(mounts));) {
        const bool is_own = strcmp(mount->mnt_type, "cgroup") == 0 && hasmntopt(mount, "perf_event");
        if (is_own || (!root && strcmp(mount->mnt_type, "cgroup2") == 0)) {
            free(root);
            root = xstrdup(mount->mnt_dir);
        }
    }
    if (mounts)
        endmntent(mounts);
    return root;
}

static bool cgroup_open(struct counted_cpus *cpus, const char *name)
{
    char *const root = cgroups_root();
    if (!root)
        return !message_error("-G needs control groups, and none with perf_event is mounted");
    char *const path = strncmp(name, root, strlen(root)) == 0
                           ? xstrdup(name)
                           : xasprintf("%s/%s", root, name + strspn(name, "/"));
    const char *const below = path + strlen(root);
    cpus->includes_idle = !below[strspn(below, "/")];
    cpus->cgroup_folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (cpus->cgroup_folder >= 0)
        cpus->cgroup = name;
    else
        message_error("cannot open the control group %s: %s%s", path, strerror(errno),
                      strchr(name, ',') ? "; -G takes one group, for every event" : "");
    free(path);
    free(root);
    return cpus->cgroup;
}

bool cpus_open(struct counted_cpus *cpus, const char *list, const char *cgroup)
{
    *cpus = (struct counted_cpus){.includes_idle = true};
    if (!online_read(cpus) || (list && !list_choose(cpus, list)))
        return false;
    const char *const kind = !list ? "every CPU" : cpus->count > 1 ? "CPUs " : "CPU ";
    cpus->description = cgroup ? xasprintf("control group %s on %s%s", cgroup, kind, list ? list : "")
                               : xasprintf("%s%s", kind, list ? list : "");
    return !cgroup || cgroup_open(cpus, cgroup);
}

void cpus_close(struct counted_cpus *cpus)
{
    if (cpus->cgroup)
        close(cpus->cgroup_folder);
    free(cpus->numbers);
    free(cpus->description);
}
