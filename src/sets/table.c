#include "sets/table.h"

#include "os/failure.h"
#include "os/lock.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Clients index arrays by handle, so handles stay small; but one is reused only after this
 * many others were freed, so that a stale one is nearly always caught. */
enum { QUARANTINE = 256 };

/* The limit, and a flag that is 1 except in a child that has not noticed its fork. */
static atomic_uint plain_words[2] = {0, 1};
struct set_table table;

static unsigned issued;
static struct free_list {
    int first, last, count;
} freed[2]; /* the program's, and the library's own */

/* A bit for each handle that the program has had, even before a shutdown. It may still hold the number. */
static uint32_t given[TABLE_CHUNK * TABLE_CHUNKS / 32];

static bool was_given(int handle)
{
    return given[handle / 32] >> handle % 32 & 1;
}

/* Not an initializer, which would put all the table in the library's file. */
__attribute__((constructor(101))) static void table_begin(void)
{
    table.limit = plain_words;
}

/* GCC loads an atomic pointer plainly when it is subscripted. */
static atomic_uint *words(void)
{
    return atomic_load(&table.limit);
}

static struct eventset *set_at(unsigned index)
{
    return &table.chunks[index / TABLE_CHUNK][index % TABLE_CHUNK];
}

/* If this fails, only forks that bypass pthread_atfork go unnoticed. */
static void limit_protect(void)
{
    atomic_uint *const page =
        mmap(NULL, sizeof plain_words, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return;
    madvise(page, sizeof plain_words, MADV_WIPEONFORK);
    page[1] = 1;
    table.limit = page;
}

static int table_grow(struct eventset **set)
{
    const unsigned index = issued;
    if (index == TABLE_CHUNK * TABLE_CHUNKS)
        return fail(PAPI_ECOUNT, "the limit is %d event sets" REMEDY "destroy those that are not in use",
                    TABLE_CHUNK * TABLE_CHUNKS);
    struct eventset **const chunk = &table.chunks[index / TABLE_CHUNK];
    if (!*chunk) {
        *chunk = aligned_alloc(_Alignof(struct eventset), TABLE_CHUNK * sizeof **chunk);
        if (!*chunk)
            return fail_memory();
        memset(*chunk, 0, TABLE_CHUNK * sizeof **chunk);
        for (int i = 0; i < TABLE_CHUNK; i++)
            (*chunk)[i].handle = (int)index + i;
    }
    if (index == 0 && words() == plain_words)
        limit_protect();
    *set = set_at(index);
    words()[0] = index + 1;
    issued = index + 1;
    return PAPI_OK;
}

void table_release(struct eventset *set)
{
    lock_take(LOCK_SETS);
    struct free_list *const list = &freed[!was_given(set->handle)];
    if ((unsigned)set->handle < issued) {
        if (list->count++ == 0)
            list->first = set->handle;
        else
            set_at(list->last)->next_free = set->handle;
        list->last = set->handle;
    }
    lock_release(LOCK_SETS);
}

int table_claim(struct eventset **set, bool is_private)
{
    int status = PAPI_OK;
    lock_take(LOCK_SETS);
    struct free_list *const list = &freed[is_private];
    if (list->count > QUARANTINE) {
        *set = set_at(list->first);
        list->first = (*set)->next_free;
        list->count--;
    } else {
        /* Pass over any that a shutdown had to abandon. */
        while ((status = table_grow(set)) == PAPI_OK &&
               (((*set)->state & STATE_IN_USE) || (is_private && was_given((*set)->handle))))
            if (!((*set)->state & STATE_IN_USE))
                table_release(*set);
    }
    if (status == PAPI_OK && !is_private)
        given[(*set)->handle / 32] |= UINT32_C(1) << (*set)->handle % 32;
    lock_release(LOCK_SETS);
    return status;
}

void table_reset(void)
{
    lock_take(LOCK_SETS);
    issued = 0;
    words()[0] = 0;
    freed[0].count = freed[1].count = 0;
    lock_release(LOCK_SETS);
}

bool table_is_wiped(void)
{
    return words()[1] == 0;
}

void table_revive(void)
{
    words()[0] = issued;
    words()[1] = 1;
}
