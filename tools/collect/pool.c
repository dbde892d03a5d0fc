#include "collect/pool.h"

#include "common/alloc.h"
#include "common/catalog.h"
#include "common/launch.h"
#include "common/message.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FEED_NS = 4000000, STANDBY_NS = 20000000, SILENCE_MAX_NS = 2000000000 };

struct pool_file {
    _Atomic uint64_t samples; /* since the last addition */
    struct {
        _Atomic int64_t unclaimed;
        _Atomic int64_t share; /* the most that one sample takes, so that the first does not take all */
    } events[PLAN_EVENTS_MAX];
    _Atomic uint64_t feeder; /* its token, or 0 */
    _Atomic long long fed;   /* when it last did; one that was killed is replaced */
};

struct pool {
    const struct event_plan *plan;
    char *path;
    int fd;
    struct pool_file *shared;
    uint64_t token;
    int set; /* PAPI_NULL unless we are the feeder */
    int64_t totals[PLAN_EVENTS_MAX];
    char *problem;
};

static bool file_lock(int fd, int command, short type)
{
    return TEMP_FAILURE_RETRY(fcntl(fd, command, &(struct flock){.l_type = type})) == 0;
}

/* Members hold a shared lock, so whoever gets it exclusively is alone. */
static int file_join(const char *path)
{
    for (;;) {
        const int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
        if (fd < 0)
            return -1;
        struct stat file;
        const bool alone = file_lock(fd, F_OFD_SETLK, F_WRLCK);
        if ((alone &&
             pwrite(fd, &(struct pool_file){0}, sizeof(struct pool_file), 0) != sizeof(struct pool_file)) ||
            !file_lock(fd, F_OFD_SETLKW, F_RDLCK) || fstat(fd, &file) != 0) {
            close(fd);
            return -1;
        }
        /* Otherwise the last member removed it as we came. */
        if (file.st_nlink > 0 && file.st_size >= (off_t)sizeof(struct pool_file))
            return fd;
        close(fd);
    }
}

bool pool_join(struct pool **joined, const char *folder, const struct event_plan *plan)
{
    uint64_t hash = 0;
    bool needed = false;
    for (uint32_t i = 0; i < plan->count; i++) {
        needed |= plan->events[i].method == METHOD_POOL;
        for (const char *c = plan->events[i].name; *c; c++)
            hash = (hash + *c + i) * 0x100000001b3u;
    }
    *joined = NULL;
    if (!needed)
        return true;
    char host[72] = "";
    gethostname(host, sizeof host - 1);
    char *path = xasprintf("%s/.pool-%s-%016llx", folder, host, (unsigned long long)hash);
    const int fd = file_join(path);
    void *shared =
        fd < 0 ? MAP_FAILED : mmap(NULL, sizeof(struct pool_file), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (shared == MAP_FAILED) {
        message_error("cannot lock and map %s, which machine-wide events need: %s", path, strerror(errno));
        free(path);
        return false;
    }
    struct pool *pool = *joined = xcalloc(1, sizeof *pool);
    *pool = (struct pool){plan,      path, fd,  shared, (uint64_t)launch_clock() << 22 | getpid(),
                          PAPI_NULL, {0},  NULL};
    plan_library_open(plan);
    return true;
}

static void feeding_stop(struct pool *pool)
{
    uint64_t token = pool->token;
    if (pool->set != PAPI_NULL)
        trial_set_free(pool->set);
    pool->set = PAPI_NULL;
    atomic_compare_exchange_strong(&pool->shared->feeder, &token, 0);
}

static void feeding_fail(struct pool *pool)
{
    pool->problem = xasprintf("machine-wide counts are missing: %s", tally_last_error());
    feeding_stop(pool);
}

static void feeding_start(struct pool *pool)
{
    bool ok = true;
    pool->set = trial_set_new();
    memset(pool->totals, 0, sizeof pool->totals);
    for (uint32_t i = 0; ok && i < pool->plan->count; i++)
        if (pool->plan->events[i].method == METHOD_POOL)
            ok = PAPI_add_named_event(pool->set, pool->plan->events[i].name) == PAPI_OK;
    if (!ok || PAPI_start(pool->set) != PAPI_OK)
        feeding_fail(pool);
}

static void counts_add(struct pool *pool)
{
    double readings[PLAN_EVENTS_MAX], *reading = readings;
    if (tally_read(pool->set, NULL, readings, NULL) != PAPI_OK) {
        feeding_fail(pool);
        return;
    }
    struct pool_file *shared = pool->shared;
    /* The next interval will likely have as many samples as the last. */
    const int64_t samples = (int64_t)atomic_exchange(&shared->samples, 0);
    for (uint32_t i = 0; i < pool->plan->count; i++) {
        if (pool->plan->events[i].method != METHOD_POOL)
            continue;
        const int64_t total = llround(*reading++ * pool->plan->events[i].scale);
        const int64_t change = total - pool->totals[i];
        const int64_t unclaimed = atomic_fetch_add(&shared->events[i].unclaimed, change) + change;
        shared->events[i].share = unclaimed <= 0 ? 0
                                  : samples      ? (unclaimed + samples - 1) / samples
                                                 : unclaimed;
        pool->totals[i] = total;
    }
}

long long pool_feed(struct pool *pool)
{
    if (!pool || pool->problem)
        return LAUNCH_FOREVER;
    const long long now = launch_clock();
    uint64_t feeder = pool->shared->feeder;
    if (feeder == pool->token) {
        pool->shared->fed = now;
        counts_add(pool);
        return now + FEED_NS;
    }
    feeding_stop(pool);
    if (feeder && now - pool->shared->fed < SILENCE_MAX_NS)
        return now + STANDBY_NS;
    pool->shared->fed = now;
    if (atomic_compare_exchange_strong(&pool->shared->feeder, &feeder, pool->token))
        feeding_start(pool);
    return now + FEED_NS;
}

void pool_take(struct pool *pool, double values[PLAN_EVENTS_MAX])
{
    if (!pool)
        return;
    struct pool_file *shared = pool->shared;
    shared->samples++;
    for (uint32_t i = 0; i < pool->plan->count; i++) {
        if (pool->plan->events[i].method != METHOD_POOL)
            continue;
        int64_t there = shared->events[i].unclaimed, taken;
        do {
            const int64_t share = shared->events[i].share;
            taken = there < share ? there : share;
        } while (!atomic_compare_exchange_weak(&shared->events[i].unclaimed, &there, there - taken));
        values[i] = (double)taken;
    }
}

char *pool_leave(struct pool *pool, double unclaimed[PLAN_EVENTS_MAX])
{
    if (!pool)
        return NULL;
    if (pool->shared->feeder == pool->token)
        counts_add(pool);
    feeding_stop(pool);
    /* Unlocked first, or two that leave together would each think that the other stays. */
    if (file_lock(pool->fd, F_OFD_SETLK, F_UNLCK) && file_lock(pool->fd, F_OFD_SETLK, F_WRLCK)) {
        for (uint32_t i = 0; i < pool->plan->count; i++)
            unclaimed[i] += (double)atomic_exchange(&pool->shared->events[i].unclaimed, 0);
        struct stat file;
        if (fstat(pool->fd, &file) == 0 && file.st_nlink > 0)
            unlink(pool->path);
    }
    char *problem = pool->problem;
    munmap(pool->shared, sizeof *pool->shared);
    close(pool->fd);
    free(pool->path);
    free(pool);
    return problem;
}
