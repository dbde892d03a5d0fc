#include "collect/cpus.h"

#include "common/alloc.h"
#include "common/message.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CPUS_MAX = 16384 };

static bool list_parse(const char *text, bool chosen[CPUS_MAX])
{
    for (char *end; isdigit((unsigned char)*text); text = end + 1) {
        const long first = strtol(text, &end, 10);
        const long last = *end == '-' && isdigit((unsigned char)end[1]) ? strtol(end + 1, &end, 10) : first;
        if (last < first || last >= CPUS_MAX)
            return false;
        for (long cpu = first; cpu <= last; cpu++)
            chosen[cpu] = true;
        if (*end != ',')
            return !*end || *end == '\n';
    }
    return false;
}

static bool online_read(bool online[CPUS_MAX])
{
    FILE *const file = fopen("/sys/devices/system/cpu/online", "re");
    char *line = NULL;
    const bool ok = (file && getline(&line, &(size_t){0}, file) > 0 && list_parse(line, online)) ||
                    !message_error("cannot read the list of CPUs in /sys/devices/system/cpu/online");
    if (file)
        fclose(file);
    free(line);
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
    bool online[CPUS_MAX] = {0}, chosen[CPUS_MAX] = {0};
    *cpus = (struct counted_cpus){.includes_idle = true};
    if (list && !list_parse(list, chosen))
        return !usage_error("-C takes a list of CPUs such as 0-3,8, not '%s'", list);
    if (!online_read(online))
        return false;
    for (int cpu = 0; cpu < CPUS_MAX; cpu++) {
        if (chosen[cpu] && !online[cpu])
            return !message_error("this machine has no CPU %d online", cpu);
        if (list ? chosen[cpu] : online[cpu]) {
            cpus->numbers = array_grow(cpus->numbers, cpus->count, sizeof *cpus->numbers);
            cpus->numbers[cpus->count++] = cpu;
        }
    }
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
