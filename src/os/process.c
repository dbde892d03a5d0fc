#include "os/process.h"

#include "os/array.h"
#include "os/file.h"

#include <errno.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static void range_cover(vptr_t *start, vptr_t *end, uintptr_t low, uintptr_t high)
{
    if (low == high)
        return;
    if (!*start || low < (uintptr_t)*start)
        *start = (vptr_t)low;
    if (high > (uintptr_t)*end)
        *end = (vptr_t)high;
}

/* Code is given in whole pages, as it is mapped: callers size their histograms by it. */
static void segments_read(const struct dl_phdr_info *object, PAPI_address_map_t *map)
{
    const uintptr_t page = getpagesize();
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *const segment = &object->dlpi_phdr[i];
        const uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        const uintptr_t filled = start + segment->p_filesz, end = start + segment->p_memsz;
        if (segment->p_type != PT_LOAD)
            continue;
        if (segment->p_flags & PF_X) {
            range_cover(&map->text_start, &map->text_end, start & -page, (end + page - 1) & -page);
        } else if (segment->p_flags & PF_W) {
            range_cover(&map->data_start, &map->data_end, start, filled);
            range_cover(&map->bss_start, &map->bss_end, filled, end);
        }
    }
}

/* The loader lists the program first. */
static int executable_visit(struct dl_phdr_info *object, size_t size, void *map)
{
    (void)size;
    segments_read(object, map);
    return 1;
}

static void path_resolve(const char *path, char name[PAPI_HUGE_STR_LEN])
{
    char real[PATH_MAX];
    snprintf(name, PAPI_HUGE_STR_LEN, "%s", realpath(path, real) ? real : path);
}

void process_executable(PAPI_exe_info_t *executable)
{
    memset(executable, 0, sizeof *executable);
    const char *const started_as = (const char *)getauxval(AT_EXECFN);
    if (readlink("/proc/self/exe", executable->fullname, sizeof executable->fullname - 1) < 0 && started_as)
        path_resolve(started_as, executable->fullname);
    const char *const name = basename(executable->fullname);
    memcpy(executable->address_info.name, name, strlen(name));
    dl_iterate_phdr(executable_visit, &executable->address_info);
}

struct library_walk {
    PAPI_shlib_info_t *libraries;
    bool past_program;
};

static int library_visit(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct library_walk *const walk = context;
    PAPI_shlib_info_t *const libraries = walk->libraries;
    const bool is_program = !walk->past_program;
    walk->past_program = true;
    PAPI_address_map_t map = {0};
    segments_read(object, &map);
    /* The vDSO has no file, and a library of data alone has nothing to profile. */
    if (is_program || !map.text_start || (uintptr_t)map.text_start == getauxval(AT_SYSINFO_EHDR))
        return 0;
    PAPI_address_map_t *const maps = array_extend(libraries->map, libraries->count, sizeof map);
    if (!maps)
        return -ENOMEM;
    libraries->map = maps;
    path_resolve(object->dlpi_name, map.name);
    libraries->map[libraries->count++] = map;
    return 0;
}

int process_libraries(PAPI_shlib_info_t *libraries)
{
    *libraries = (PAPI_shlib_info_t){0};
    const int error = dl_iterate_phdr(library_visit, &(struct library_walk){.libraries = libraries});
    if (error) {
        free(libraries->map);
        *libraries = (PAPI_shlib_info_t){0};
    }
    return error;
}

/* `key` starts with a line break, so that the program's own name cannot imitate it. */
static long long status_field(const char *status, const char *key, bool *missing)
{
    const char *const line = strstr(status, key);
    *missing |= !line;
    return line ? strtoll(line + strlen(key), NULL, 10) : 0;
}

int process_memory(PAPI_dmem_info_t *memory)
{
    /* The process's own file has no memory lines once its first thread has exited. */
    char *status;
    const ssize_t length = file_load(&status, 1 << 20, "/proc/thread-self/status");
    if (length < 0)
        return (int)length;
    bool missing = false;
    const PAPI_dmem_info_t found = {
        .peak = status_field(status, "\nVmPeak:", &missing),
        .size = status_field(status, "\nVmSize:", &missing),
        .resident = status_field(status, "\nVmRSS:", &missing),
        .high_water_mark = status_field(status, "\nVmHWM:", &missing),
        .shared =
            status_field(status, "\nRssFile:", &missing) + status_field(status, "\nRssShmem:", &missing),
        .text = status_field(status, "\nVmExe:", &missing),
        .library = status_field(status, "\nVmLib:", &missing),
        .heap = status_field(status, "\nVmData:", &missing),
        .locked = status_field(status, "\nVmLck:", &missing),
        .stack = status_field(status, "\nVmStk:", &missing),
        .pagesize = getpagesize(),
        .pte = status_field(status, "\nVmPTE:", &missing),
    };
    free(status);
    if (missing)
        return -ENODATA;
    *memory = found;
    return 0;
}
