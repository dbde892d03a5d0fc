#include "collect/geometry.h"

#include "common/alloc.h"
#include "common/catalog.h"
#include "common/message.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LINE = CACHES, PAGE, PARTS };
enum { LINE_MIN = 32, LINE_MAX_BYTES = 4096, ENTRIES_MAX = 1 << 26, WAYS_MAX = 4096 };

static const char *const names[PARTS] = {"l1i", "l1d", "l2", "l3", "itlb", "dtlb", "line", "page"};

/* In bytes, except that a TLB's size is in entries. */
struct part_size {
    uint64_t size, ways;
};

static bool host_read(struct part_size parts[PARTS])
{
    catalog_open();
    const PAPI_hw_info_t *const hardware = PAPI_get_hardware_info();
    bool is_known = false;
    for (int level = 0; hardware && level < hardware->mem_hierarchy.levels && level < 3; level++) {
        for (int i = 0; i < PAPI_MH_MAX_LEVELS; i++) {
            const PAPI_mh_cache_info_t *const cache = &hardware->mem_hierarchy.level[level].cache[i];
            if (cache->size <= 0 || cache->associativity <= 0 || cache->line_size <= 0)
                continue;
            const bool is_code = PAPI_MH_CACHE_TYPE(cache->type) == PAPI_MH_TYPE_INST;
            const int part = level > 0 ? CACHE_L1D + level : is_code ? CACHE_L1I : CACHE_L1D;
            parts[part] = (struct part_size){cache->size, cache->associativity};
            if (part == CACHE_L1D)
                parts[LINE].size = cache->line_size;
            is_known = true;
        }
    }
    return is_known || !message_error("this machine does not say what caches it has; give them, as in %s",
                                      "--caches l1d=48K/12,l2=2M/16");
}

/* 0 if there is no number, or it is absurd. */
static uint64_t size_parse(char **text)
{
    static const char suffixes[] = "KMG";
    const uint64_t number = isdigit((unsigned char)**text) ? strtoull(*text, text, 10) : 0;
    const char *const suffix = **text ? strchr(suffixes, toupper((unsigned char)**text)) : NULL;
    *text += suffix != NULL;
    return number > UINT32_MAX ? 0 : number << (suffix ? 10 * (suffix - suffixes + 1) : 0);
}

static bool item_parse(char *item, struct part_size parts[PARTS])
{
    if (strcmp(item, "host") == 0)
        return host_read(parts);
    for (int part = 0; part < PARTS; part++) {
        const size_t length = strlen(names[part]);
        if (strncasecmp(item, names[part], length) != 0 || item[length] != '=')
            continue;
        char *rest = item + length + 1;
        parts[part].size = size_parse(&rest);
        if (part < CACHES && *rest == '/' && *++rest)
            parts[part].ways = size_parse(&rest);
        if (!*rest && rest[-1] != '/' && parts[part].size && (part >= CACHES || parts[part].ways))
            return true;
    }
    return !usage_error("--caches cannot take '%s'; it takes `host`, or any of " GEOMETRY_DEFAULT, item);
}

static bool list_parse(const char *text, struct part_size parts[PARTS])
{
    char *const copy = xstrdup(text), *rest = copy;
    bool ok = true;
    while (ok && rest)
        ok = item_parse(strsep(&rest, ","), parts);
    free(copy);
    return ok;
}

bool geometry_parse(const char *text, struct instrument_geometry *geometry)
{
    struct part_size parts[PARTS] = {{0}};
    if (!list_parse(GEOMETRY_DEFAULT, parts) || (text && !list_parse(text, parts)))
        return false;
    const uint64_t line = parts[LINE].size, page = parts[PAGE].size;
    if (line & (line - 1) || page & (page - 1) || line < LINE_MIN || line > LINE_MAX_BYTES || page < line)
        return !usage_error(
            "--caches needs a line of %d to %d bytes and a page no smaller, both powers of two", LINE_MIN,
            LINE_MAX_BYTES);
    geometry->line_bits = __builtin_ctzll(line);
    geometry->page_bits = __builtin_ctzll(page);
    for (int part = 0; part < CACHES; part++) {
        const uint64_t unit = part < CACHE_ITLB ? line : 1, ways = parts[part].ways;
        if (ways > WAYS_MAX || parts[part].size / unit > ENTRIES_MAX)
            return !usage_error("--caches gives %s more than %d ways or %d entries", names[part], WAYS_MAX,
                                ENTRIES_MAX);
        if (parts[part].size % (unit * ways))
            return !usage_error("--caches gives %s a size that does not divide into %d equal ways",
                                names[part], (int)ways);
        geometry->caches[part].sets = parts[part].size / (unit * ways);
        geometry->caches[part].ways = ways;
    }
    return true;
}

static void size_print(FILE *out, int part, uint64_t size, bool is_bytes)
{
    const char *suffix = " KMG";
    for (; is_bytes && size % 1024 == 0 && suffix[1]; suffix++)
        size /= 1024;
    fprintf(out, "%s%s=%llu%.*s", part ? "," : "", names[part], (unsigned long long)size, *suffix != ' ',
            suffix);
}

char *geometry_print(const struct instrument_geometry *geometry)
{
    char *text;
    size_t length;
    FILE *const out = must_have(open_memstream(&text, &length));
    for (int part = 0; part < CACHES; part++) {
        const uint64_t entries = (uint64_t)geometry->caches[part].sets * geometry->caches[part].ways;
        size_print(out, part, part < CACHE_ITLB ? entries << geometry->line_bits : entries,
                   part < CACHE_ITLB);
        fprintf(out, "/%u", geometry->caches[part].ways);
    }
    size_print(out, LINE, UINT64_C(1) << geometry->line_bits, true);
    size_print(out, PAGE, UINT64_C(1) << geometry->page_bits, true);
    fclose(out);
    return must_have(text);
}
