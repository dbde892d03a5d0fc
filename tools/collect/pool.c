#include "collect/pool.h"

#include "common/alloc.h"
#include "common/catalog.h"
#include "common/launch.h"
#include "common/message.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FEED_NS = 4000000, STANDBY_NS = 20000000, SILENCE_MAX_NS = 2000000000 };

struct shared {
    struct machine_pool pool;
    _Atomic uint64_t feeder; /* its token, or 0 */
    _Atomic long long fed;   /* when it last did; one that was killed is replaced */
};

struct pool {
    const struct recording_settings *settings;
    int fd;
    struct shared *shared;
    uint64_t token;
    int set; /* PAPI_NULL unless we are the feeder */
    int64_t totals[RECORDING_EVENTS_MAX];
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
        if ((alone && pwrite(fd, &(struct shared){0}, sizeof(struct shared), 0) != sizeof(struct shared)) ||
            !file_lock(fd, F_OFD_SETLKW, F_RDLCK) || fstat(fd, &file) != 0) {
            close(fd);
            return -1;
        }
        /* Otherwise the last member removed it as we came. */
        if (file.st_nlink > 0 && file.st_size >= (off_t)sizeof(struct shared))
            return fd;
        close(fd);
    }
}

bool pool_join(struct pool **joined, const char *folder, struct recording_settings *settings)
{
    uint64_t hash = 0;
    bool needed = false;
    for (uint32_t i = 0; i < settings->event_count; i++) {
        needed |= settings->events[i].scope == SCOPE_MACHINE;
        for (const char *c = settings->events[i].name; *c; c++)
            hash = (hash + *c + i) * 0x100000001b3u;
    }
    *joined = NULL;
    if (!needed)
        return true;
    char host[72] = "";
    gethostname(host, sizeof host - 1);
    snprintf(settings->pool, sizeof settings->pool, "%s/.pool-%s-%016llx", folder, host,
             (unsigned long long)hash);
    const int fd = file_join(settings->pool);
    void *shared =
        fd < 0 ? MAP_FAILED : mmap(NULL, sizeof(struct shared), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (shared == MAP_FAILED) {
        message_error("cannot lock and map %s, which machine-wide events need: %s", settings->pool,
                      strerror(errno));
        return false;
    }
    struct pool *pool = *joined = xcalloc(1, sizeof *pool);
    *pool =
        (struct pool){settings, fd, shared, (uint64_t)launch_clock() << 22 | getpid(), PAPI_NULL, {0}, NULL};
    catalog_open();
    tally_define_events(settings->formulas, "-e");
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
    for (uint32_t i = 0; ok && i < pool->settings->event_count; i++)
        if (pool->settings->events[i].scope == SCOPE_MACHINE)
            ok = PAPI_add_named_event(pool->set, pool->settings->events[i].name) == PAPI_OK;
    if (!ok || PAPI_start(pool->set) != PAPI_OK)
        feeding_fail(pool);
}

static void counts_add(struct pool *pool)
{
    double readings[RECORDING_EVENTS_MAX], *reading = readings;
    if (tally_read(pool->set, NULL, readings, NULL) != PAPI_OK) {
        feeding_fail(pool);
        return;
    }
    struct machine_pool *shared = &pool->shared->pool;
    /* The next interval will likely have as many samples as the last. */
    const int64_t samples = (int64_t)atomic_exchange(&shared->samples, 0);
    for (uint32_t i = 0; i < pool->settings->event_count; i++) {
        if (pool->settings->events[i].scope != SCOPE_MACHINE)
            continue;
        const int64_t total = llround(*reading++ * pool->settings->events[i].scale);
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

char *pool_leave(struct pool *pool, double unclaimed[RECORDING_EVENTS_MAX])
{
    if (!pool)
        return NULL;
    if (pool->shared->feeder == pool->token)
        counts_add(pool);
    feeding_stop(pool);
    /* Unlocked first, or two that leave together would each think that the other stays. */
    if (file_lock(pool->fd, F_OFD_SETLK, F_UNLCK) && file_lock(pool->fd, F_OFD_SETLK, F_WRLCK)) {
        for (uint32_t i = 0; i < pool->settings->event_count; i++)
            unclaimed[i] = (double)atomic_exchange(&pool->shared->pool.events[i].unclaimed, 0);
        struct stat file;
        if (fstat(pool->fd, &file) == 0 && file.st_nlink > 0)
            unlink(pool->settings->pool);
    }
    char *problem = pool->problem;
    munmap(pool->shared, sizeof *pool->shared);
    close(pool->fd);
    free(pool);
    return problem;
}
