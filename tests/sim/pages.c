/* Control pages, sample rings, and the trap that stands in for x86's rdpmc. */
#include "state.h"

#include "os/arch/arch.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { COUNTER_WIDTH = 48 };
/* In place of the tail, in a ring that has no reader. */
#define OVERWRITTEN UINT64_MAX

void sim_page_update(struct sim_event *event)
{
    struct perf_event_mmap_page *const page = event->page;
    if (!page)
        return;
    page->lock += 2;
    page->cap_user_rdpmc = sim.user_reads && event->pmu->kind == PMU_X86;
    page->pmc_width = COUNTER_WIDTH;
    page->index = page->cap_user_rdpmc && event->state == EVENT_ACTIVE ? event->counter + 1 : 0;
    /* The register counts up to zero from minus `left`. */
    page->offset = (int64_t)(event->count + (page->index ? event->left : 0));
    page->time_enabled = event->page_enabled = event->enabled;
    page->time_running = event->running;
    page->cap_user_time = sim.user_times;
    page->time_offset = 0;
}

/* time_mult is 0, so the real time stamp counter drops out and time_offset is all the time passed. */
void sim_page_advance(struct sim_event *event)
{
    if (event->page && sim.user_times)
        event->page->time_offset = event->enabled - event->page_enabled;
}

static bool ring_write(struct perf_event_mmap_page *page, uint32_t type, const uint64_t *words, size_t count)
{
    const struct perf_event_header header = {type, PERF_RECORD_MISC_USER, 8 + 8 * count};
    if (page->data_tail != OVERWRITTEN && page->data_head + header.size - page->data_tail >= page->data_size)
        return false;
    char *const data = (char *)page + page->data_offset;
    memcpy(data + page->data_head % page->data_size, &header, 8);
    for (size_t i = 0; i < count; i++)
        memcpy(data + (page->data_head + 8 + 8 * i) % page->data_size, &words[i], 8);
    page->data_head += header.size;
    return true;
}

void sim_ring_sample(struct sim_event *event)
{
    if (!event->page || !event->data_pages)
        return;
    const uint64_t type = event->opened.attr.sample_type;
    if (type & ~(uint64_t)(PERF_SAMPLE_IP | PERF_SAMPLE_PERIOD))
        sim_abort("sample_type %#llx is not simulated", (unsigned long long)type);
    uint64_t words[2];
    size_t count = 0;
    if (type & PERF_SAMPLE_IP)
        words[count++] = (uintptr_t)sim_run_counts;
    if (type & PERF_SAMPLE_PERIOD)
        words[count++] = event->opened.attr.sample_period;
    if (event->lost && ring_write(event->page, PERF_RECORD_LOST, (uint64_t[]){event->id, event->lost}, 2))
        event->lost = 0;
    if (event->lost || !ring_write(event->page, PERF_RECORD_SAMPLE, words, count))
        event->lost++;
}

void sim_throttle(bool on)
{
    sim_lock();
    sim.throttled = on;
    for (int i = 0; i < sim.event_count; i++) {
        const struct sim_event *const event = sim.events[i];
        if (event->page && event->data_pages && event->state == EVENT_ACTIVE)
            ring_write(event->page, on ? PERF_RECORD_THROTTLE : PERF_RECORD_UNTHROTTLE,
                       (uint64_t[]){sim.now, event->id, event->id}, 3);
    }
    sim_unlock();
}

static struct {
    int skip;
    void (*call)(void);
} pending;

void sim_during_rdpmc(int skip, void (*interruption)(void))
{
    pending.skip = skip;
    pending.call = interruption;
}

#ifdef __x86_64__
static struct sigaction displaced;

static uint64_t register_read(uint32_t number)
{
    if (pending.call && pending.skip-- == 0) {
        void (*const call)(void) = pending.call;
        pending.call = NULL;
        call();
    }
    sim_lock();
    sim.calls.rdpmc++;
    uint64_t value = 0xbad0bad0bad; /* somebody else's */
    for (int i = 0; i < sim.event_count; i++) {
        const struct sim_event *const event = sim.events[i];
        if (event->opened.tid == current_tid() && event->state == EVENT_ACTIVE &&
            event->pmu->kind == PMU_X86 && event->counter == number)
            value = -event->left;
    }
    sim_unlock();
    return value & ((1ULL << COUNTER_WIDTH) - 1);
}

static void trap_handle(int signal, siginfo_t *info, void *context)
{
    greg_t *const registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    if (info->si_code != SI_KERNEL || memcmp((const void *)registers[REG_RIP], "\x0f\x33", 2) != 0) {
        sigaction(signal, &displaced, NULL); /* a real fault, which now repeats */
        return;
    }
    const uint64_t value = register_read((uint32_t)registers[REG_RCX]);
    registers[REG_RAX] = (uint32_t)value;
    registers[REG_RDX] = (greg_t)(value >> 32);
    registers[REG_RIP] += 2;
}

/* Repeated at each mapping, since cmocka puts its own handler back between tests. */
static void trap_install(void)
{
    struct sigaction old;
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = trap_handle, .sa_flags = SA_SIGINFO | SA_NODEFER},
              &old);
    if (old.sa_sigaction != trap_handle)
        displaced = old;
}

bool sim_user_reads(bool times)
{
    trap_install();
    const long before = sim.calls.rdpmc;
    arch_counter(0);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    sim.user_reads = sim.calls.rdpmc > before;
    sim.user_times = sim.user_reads && times;
    sim.calls.rdpmc = before;
    return sim.user_reads;
}
#else
static void trap_install(void)
{
}

bool sim_user_reads(bool times)
{
    (void)times;
    return false;
}
#endif

void sim_map_error(int error)
{
    sim.map_error = error;
}

static int event_map(struct sim_event *event, size_t data_pages, struct perf_event_mmap_page **page)
{
    if (!event)
        return -EBADF;
    if ((event->opened.attr.inherit && event->opened.cpu == -1) || data_pages & (data_pages - 1))
        return -EINVAL;
    if (event->page) /* the kernel would share the first mapping, if the sizes agreed */
        return -EINVAL;
    if (sim.map_error)
        return -sim.map_error;
    const size_t size = getpagesize();
    void *const address =
        mmap(NULL, (1 + data_pages) * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (address == MAP_FAILED)
        return -errno;
    madvise(address, (1 + data_pages) * size, MADV_DONTFORK);
    *page = event->page = address;
    event->data_pages = data_pages;
    event->page->cap_bit0_is_deprecated = 1;
    event->page->data_offset = size;
    event->page->data_size = data_pages * size;
    sim_page_update(event);
    sim.mappings++;
    if (sim.user_reads)
        trap_install();
    return 0;
}

int kernel_perf_map(int fd, size_t data_pages, struct perf_event_mmap_page **page)
{
    const int error = sim_enter(&sim.calls.map);
    return (int)sim_leave(error ? error : event_map(sim_event_find(fd), data_pages, page));
}

/* Under sim_tick, faults come only when the kernel is called, so a ring would never show them. */
int kernel_perf_map_overwriting(int fd, struct perf_event_mmap_page **page)
{
    const int error = sim.last_tick ? -EPERM : kernel_perf_map(fd, 1, page);
    if (!error)
        (*page)->data_tail = OVERWRITTEN;
    return error;
}

/* No simulated event outlives its descriptor, so only the page is left to clear. */
void kernel_perf_blank(struct perf_event_mmap_page *page)
{
    memset(page, 0, sizeof *page);
}

void kernel_perf_unmap(struct perf_event_mmap_page *page, size_t data_pages)
{
    sim_enter(&sim.calls.unmap);
    for (int i = 0; i < sim.event_count; i++)
        if (sim.events[i]->page == page)
            sim.events[i]->page = NULL;
    if (sim.mappings-- == 0)
        sim_abort("unmapping %p, which this process has not mapped", (void *)page);
    munmap(page, (1 + data_pages) * getpagesize());
    sim_unlock();
}
