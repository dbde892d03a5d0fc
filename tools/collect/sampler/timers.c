#include "collect/sampler/timers.h"

#include "collect/sampler/sampler.h"
#include "collect/sampler/system_call.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <threads.h>
#include <ucontext.h>
#include <unistd.h>

/* glibc keeps this signal for its set*id calls. It lets no program block, catch or wait for it, and its own
 * handler ignores one that comes from a timer. */
enum { TICK_SIGNAL = 33 };

/* The calling thread's clocks: user and system time, user time alone, and the scheduler's exact count. */
enum { CLOCK_PROFILE = -4, CLOCK_USER = -3, CLOCK_EXACT = -2 };

enum {
    THREADS_MAX = 4096,
    /* The program's own handlers run there too, if they ask for an alternate stack and it has set none. */
    ALTERNATE_STACK_SIZE = 1 << 20,
    STACK_SIZE_UNDER_LIMIT = 128 << 10, /* on the address space */
    GUARD_SIZE = 64 << 10,
    ROOT_FRAMES_SIZE = 512, /* what the C library has on a thread's stack above our first frame */
    HANDLER_WAIT_ROUNDS = 1000,
};

struct thread_timer {
    atomic_bool is_taken;
    atomic_int id; /* the kernel's, plus 1; or 0 */
    char *stack;   /* kept for the next thread */
    uintptr_t stack_top;
    int32_t tid;
    int64_t user, system; /* at the last tick */
    /* What a new thread is to run: one of the two functions. */
    void *(*posix_start)(void *);
    thrd_start_t iso_start;
    void *argument;
};

struct kernel_sigaction {
    void (*handler)(int, siginfo_t *, void *);
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

/* The table is made for the second thread, since each mapping is a noticeable part of a short program's life.
 */
static struct thread_timer first_timer, *_Atomic other_timers;
static atomic_int timers_used, handlers_running;
static __thread struct thread_timer *own_timer __attribute__((tls_model("initial-exec")));
static pthread_key_t exit_key;
static struct kernel_sigaction libc_action;
static int32_t process_id;
static int64_t program_start;
static size_t stack_size;
static atomic_long unloads;
static char command[16];

static struct {
    __typeof__(&pthread_create) pthread_create;
    __typeof__(&thrd_create) thrd_create;
} libc;

static struct thread_timer *timer_at(int place)
{
    return place == 0 ? &first_timer : &other_timers[place - 1];
}

static int64_t clock_read(int clock)
{
    struct timespec now = {0};
    CALL(SYS_clock_gettime, clock, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* Ticks */

static void registers_copy(const ucontext_t *context, uint64_t registers[REGISTER_COUNT])
{
#ifdef __x86_64__
    static const int8_t places[REGISTER_COUNT] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                                  REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                                  REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    for (int i = 0; i < REGISTER_COUNT; i++)
        registers[i] = context->uc_mcontext.gregs[places[i]];
#else
    for (int i = 0; i < REGISTER_SP; i++)
        registers[i] = context->uc_mcontext.regs[i];
    registers[REGISTER_SP] = context->uc_mcontext.sp;
    registers[REGISTER_PC] = context->uc_mcontext.pc;
#endif
}

/* A coroutine's stack may end anywhere, so the kernel does the copying, and stops where memory does. */
static void stack_copy(const struct thread_timer *timer, struct mailbox_slot *slot)
{
    const uintptr_t sp = slot->tick.registers[REGISTER_SP];
    const size_t size =
        timer->stack_top - sp < sizeof slot->stack ? timer->stack_top - sp : sizeof slot->stack;
    const struct iovec to = {slot->stack, size}, from = {(void *)sp, size};
    const long copied = CALL(SYS_process_vm_readv, timer->tid, &to, 1, &from, 1);
    slot->tick.stack_size = copied > 0 ? copied : 0;
}

static void timer_remove(struct thread_timer *timer)
{
    const int id = atomic_exchange(&timer->id, 0);
    if (id)
        CALL(SYS_timer_delete, id - 1);
}

static void tick_send(struct thread_timer *timer, const ucontext_t *context)
{
    struct mailbox *const mailbox = sampler.mailbox;
    const int64_t user = clock_read(CLOCK_USER), system = clock_read(CLOCK_PROFILE) - user;
    const int64_t more_user = user - timer->user, more_system = system - timer->system;
    timer->user = user;
    timer->system = system;
    const bool in_kernel = mailbox->may_tick_in_kernel && more_system > more_user;
    if (user + system > YOUNG_THREAD_TIME && !(in_kernel ? mailbox->wants_kernel : mailbox->wants_user)) {
        if (!mailbox->wants_kernel && !mailbox->wants_user)
            timer_remove(timer);
        return;
    }
    for (uint32_t i = 0; i < mailbox->slot_count; i++) {
        if (!atomic_compare_exchange_strong(&mailbox->states[i], &(unsigned char){SLOT_FREE}, SLOT_CLAIMED))
            continue;
        struct mailbox_tick *const tick = &mailbox->slots[i].tick;
        /* First, so that a sample which falls in this handler comes after the tick. */
        tick->time = clock_read(CLOCK_MONOTONIC);
        tick->pid = process_id;
        tick->tid = timer->tid;
        tick->user = more_user;
        tick->system = mailbox->may_tick_in_kernel ? more_system : 0;
        tick->total = clock_read(CLOCK_EXACT);
        tick->program = program_start;
        tick->unloads = unloads;
        for (size_t c = 0; c < sizeof command; c++)
            tick->command[c] = command[c];
        registers_copy(context, tick->registers);
        stack_copy(timer, &mailbox->slots[i]);
        mailbox->states[i] = SLOT_FULL;
        return;
    }
}

static void on_tick(int number, siginfo_t *info, void *context)
{
    if (info->si_code != SI_TIMER) {
        if (libc_action.flags & SA_SIGINFO)
            libc_action.handler(number, info, context);
        return;
    }
    handlers_running++;
    if (own_timer && sampler_is_active())
        tick_send(own_timer, context);
    else if (own_timer)
        timer_remove(own_timer);
    handlers_running--;
}

#ifdef __x86_64__
/* Where a handler returns to. Unwinders know it by its instructions, and debuggers by its name. */
#define FLAG_RESTORER 0x04000000
__attribute__((visibility("hidden"))) void __restore_rt(void);
__asm__(".pushsection .text\n"
        "nop\n"
        "__restore_rt: movq $15, %rax\n"
        "syscall\n"
        ".popsection");
#else
#define FLAG_RESTORER 0
#define __restore_rt  NULL
#endif

/* The C library puts its own handler in place when the program makes its first thread. */
static bool handler_install(void)
{
    /* Every signal is blocked, so that none of the program's handlers runs on top of ours. */
    const struct kernel_sigaction ours = {on_tick, SA_SIGINFO | SA_ONSTACK | SA_RESTART | FLAG_RESTORER,
                                          __restore_rt, UINT64_MAX};
    struct kernel_sigaction there = {0};
    if (CALL(SYS_rt_sigaction, TICK_SIGNAL, NULL, &there, sizeof ours.mask) != 0)
        return false;
    if (there.handler == on_tick)
        return true;
    libc_action = there;
    return CALL(SYS_rt_sigaction, TICK_SIGNAL, &ours, NULL, sizeof ours.mask) == 0;
}

/* Timers */

/* It is due at once and ever after, so it fires at each tick of the kernel's that finds the thread running.
 */
static void timer_arm(struct thread_timer *timer)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TICK_SIGNAL};
    const struct itimerspec always = {{0, 1000}, {0, 1000}};
    int id = 0;
    event._sigev_un._tid = timer->tid = (int32_t)CALL(SYS_gettid);
    if (timer->id || !sampler_is_active() || !handler_install() ||
        CALL(SYS_timer_create, sampler.mailbox->may_tick_in_kernel ? CLOCK_PROFILE : CLOCK_USER, &event,
             &id) != 0)
        return;
    timer->id = id + 1;
    CALL(SYS_timer_settime, id, 0, &always, NULL);
}

static bool stack_install(struct thread_timer *timer)
{
    if (!timer->stack) {
        const long start = CALL(SYS_mmap, NULL, GUARD_SIZE + stack_size, PROT_NONE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1);
        if (start < 0 || CALL(SYS_mprotect, start + GUARD_SIZE, stack_size, PROT_READ | PROT_WRITE) != 0)
            return false;
        timer->stack = (char *)start + GUARD_SIZE;
    }
    const stack_t ours = {.ss_sp = timer->stack, .ss_size = stack_size};
    return CALL(SYS_sigaltstack, &ours, NULL) == 0;
}

/* A thread has ticks only while its alternate stack is ours. The program's own may be small, or freed. */
static void timer_resume(struct thread_timer *timer)
{
    stack_t there = {0};
    if (!sampler_is_active() || CALL(SYS_sigaltstack, NULL, &there) != 0 ||
        !(there.ss_flags & SS_DISABLE ? stack_install(timer) : there.ss_sp == timer->stack))
        return;
    timer->user = clock_read(CLOCK_USER);
    timer->system = clock_read(CLOCK_PROFILE) - timer->user;
    timer_arm(timer);
}

static bool other_timers_make(void)
{
    const size_t size = THREADS_MAX * sizeof(struct thread_timer);
    const long made = CALL(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (made > 0 && !atomic_compare_exchange_strong(&other_timers, &(struct thread_timer *){NULL},
                                                    (struct thread_timer *)made))
        CALL(SYS_munmap, made, size);
    return made > 0;
}

static struct thread_timer *timer_claim(void)
{
    for (int i = 0; sampler_is_active() && i < THREADS_MAX && (i == 0 || other_timers || other_timers_make());
         i++) {
        struct thread_timer *const timer = timer_at(i);
        if (timer->is_taken || atomic_exchange(&timer->is_taken, true))
            continue;
        for (int used = timers_used; used <= i && !atomic_compare_exchange_weak(&timers_used, &used, i + 1);)
            ;
        return timer;
    }
    return NULL;
}

static void thread_begin(struct thread_timer *timer, uintptr_t stack_top)
{
    own_timer = timer;
    timer->stack_top = stack_top;
    pthread_setspecific(exit_key, timer);
    timer_resume(timer);
}

/* A child of vfork or of a bare clone has our memory, and none of our timers. */
static bool is_own_process(void)
{
    return sampler.mailbox && !sampler.has_stopped && CALL(SYS_getpid) == process_id;
}

static void thread_end(void *argument)
{
    struct thread_timer *const timer = argument;
    stack_t there = {0};
    if (!is_own_process())
        return;
    timer_remove(timer);
    own_timer = NULL;
    CALL(SYS_sigaltstack, NULL, &there);
    if (there.ss_sp != timer->stack || CALL(SYS_sigaltstack, &(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0)
        timer->is_taken = false;
}

static void after_fork(void)
{
    if (sampler.has_stopped)
        return;
    sampler.is_forked = true;
    process_id = (int32_t)CALL(SYS_getpid);
    handlers_running = 0;
    for (int i = 0; i < timers_used; i++) {
        timer_at(i)->id = 0;
        timer_at(i)->is_taken = timer_at(i) == own_timer;
    }
    /* In a new namespace, the recorder knows processes by other ids. */
    sampler.has_stopped = CALL(SYS_getppid) == 0;
    if (own_timer)
        timer_resume(own_timer);
}

void timers_start(void)
{
    if (process_id || !sampler_is_active())
        return;
    process_id = (int32_t)CALL(SYS_getpid);
    stack_size = limit_of(RLIMIT_AS) == RLIM_INFINITY ? ALTERNATE_STACK_SIZE : STACK_SIZE_UNDER_LIMIT;
    program_start = clock_read(CLOCK_MONOTONIC);
    CALL(SYS_prctl, PR_GET_NAME, command);
    /* The kernel puts the random bytes above the first thread's frames. */
    if (pthread_key_create(&exit_key, thread_end) == 0 && pthread_atfork(NULL, NULL, after_fork) == 0 &&
        (own_timer = timer_claim()))
        thread_begin(own_timer, getauxval(AT_RANDOM));
    else
        sampler.has_stopped = true;
}

/* The program's calls */

/* Found now, since dlsym would clear an error that the program has yet to fetch. */
__attribute__((constructor)) static void libc_threads_find(void)
{
    if (libc.thrd_create)
        return;
    libc.pthread_create = NEXT(pthread_create);
    libc.thrd_create = NEXT(thrd_create);
}

static void *posix_thread_run(void *argument)
{
    struct thread_timer *const timer = argument;
    thread_begin(timer, (uintptr_t)__builtin_frame_address(0) + ROOT_FRAMES_SIZE);
    return timer->posix_start(timer->argument);
}

static int iso_thread_run(void *argument)
{
    struct thread_timer *const timer = argument;
    thread_begin(timer, (uintptr_t)__builtin_frame_address(0) + ROOT_FRAMES_SIZE);
    return timer->iso_start(timer->argument);
}

INTERPOSED int pthread_create(pthread_t *newthread, const pthread_attr_t *attr,
                              void *(*start_routine)(void *), void *arg)
{
    libc_threads_find();
    timers_start();
    struct thread_timer *const timer = timer_claim();
    if (!timer)
        return libc.pthread_create(newthread, attr, start_routine, arg);
    timer->posix_start = start_routine;
    timer->argument = arg;
    const int result = libc.pthread_create(newthread, attr, posix_thread_run, timer);
    if (result != 0)
        timer->is_taken = false;
    return result;
}

INTERPOSED int thrd_create(thrd_t *thr, thrd_start_t func, void *arg)
{
    libc_threads_find();
    timers_start();
    struct thread_timer *const timer = timer_claim();
    if (!timer)
        return libc.thrd_create(thr, func, arg);
    timer->iso_start = func;
    timer->argument = arg;
    const int result = libc.thrd_create(thr, iso_thread_run, timer);
    if (result != thrd_success)
        timer->is_taken = false;
    return result;
}

/* Another library may take this one's addresses. */
INTERPOSED int dlclose(void *handle)
{
    const int result = NEXT(dlclose)(handle);
    unloads++;
    return result;
}

static void timers_stop(void)
{
    const bool has_timers = is_own_process();
    sampler.has_stopped = true;
    for (int i = 0; has_timers && i < timers_used; i++)
        timer_remove(timer_at(i));
    for (int i = 0; has_timers && handlers_running && i < HANDLER_WAIT_ROUNDS; i++)
        CALL(SYS_nanosleep, &(struct timespec){.tv_nsec = 100000}, NULL);
}

void timers_stop_for_filter(void)
{
    if (sampler.mailbox)
        sampler.mailbox->has_met_filter = true;
    timers_stop();
}

/* To lock all of its memory, a program would have to lock ours too. Other threads' stacks must stay, and so
 * must the head of the mailbox. */
static void memory_give_up(void)
{
    if (!is_own_process() || limit_of(RLIMIT_MEMLOCK) == RLIM_INFINITY || CALL(SYS_geteuid) == 0)
        return;
    timers_stop();
    if (handlers_running)
        return;
    const uintptr_t page = getauxval(AT_PAGESZ),
                    start = ((uintptr_t)sampler.mailbox->slots + page - 1) & -page;
    CALL(SYS_munmap, start, (uintptr_t)(sampler.mailbox->slots + sampler.mailbox->slot_count) - start);
    stack_t there = {0};
    CALL(SYS_sigaltstack, NULL, &there);
    if (own_timer && own_timer->stack && there.ss_sp == own_timer->stack &&
        CALL(SYS_sigaltstack, &(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0)
        CALL(SYS_munmap, own_timer->stack - GUARD_SIZE, GUARD_SIZE + stack_size);
}

bool timers_before_call(long number, long first)
{
    if (number == SYS_prctl ? (int)first == PR_SET_SECCOMP
                            : number == SYS_seccomp && (unsigned)first <= SECCOMP_SET_MODE_FILTER)
        timers_stop_for_filter();
    if (number == SYS_mlockall)
        memory_give_up();
    const bool pauses = number == SYS_sigaltstack && first && is_own_process() && own_timer;
    if (pauses)
        timer_remove(own_timer);
    return pauses;
}

void timers_after_call(void)
{
    timer_resume(own_timer);
}
