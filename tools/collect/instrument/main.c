/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tally's Valgrind tool: follows the program's threads and processes, and keeps their counts in the session.
 *
 * The linker sends some of the core's own calls through the __wrap_ functions at the end. */
#include "overflows.h"
#include "paths.h"
#include "simulation.h"
#include "translate.h"

/* NOLINTBEGIN(misc-unused-parameters): the core chooses its callbacks' parameters */

struct followed_thread {
    struct instrument_thread *record;
    struct instrument_thread *created; /* by the system call that it is in, or NULL */
    bool is_in_exec;
};

static const HChar *session_path;
static struct instrument_session *session;
static ULong translated; /* the counts that the present translations take */
static struct followed_thread *threads;
static ULong unknowns_survived; /* instructions whose SIGILL the program has handled */
static bool is_instrumenting;

/* ---- The session ---- */

static void session_map(void)
{
    const Int fd = session_path ? VG_(fd_open)(session_path, VKI_O_RDWR, 0) : -1;
    if (fd >= 0) {
        const SysRes mapped = VG_(am_shared_mmap_file_float_valgrind)(VG_PGROUNDUP(sizeof *session),
                                                                      VKI_PROT_READ | VKI_PROT_WRITE, fd, 0);
        session = sr_isError(mapped) ? NULL : (struct instrument_session *)sr_Res(mapped);
        VG_(close)(fd);
    }
    /* A program may outlive `tally`, or change its user. It must still run, but it counts nothing. */
    if (!session || session->version != INSTRUMENT_VERSION)
        session = pages_allocate(sizeof *session);
}

static struct instrument_thread *record_add(const struct instrument_thread *creator)
{
    static struct instrument_thread unrecorded;
    const UInt number = __atomic_fetch_add(&session->thread_count, 1, __ATOMIC_RELAXED);
    struct instrument_thread *const record =
        number < INSTRUMENT_THREADS_MAX ? &session->threads[number] : &unrecorded;
    record->creator = creator && creator != &unrecorded ? (Int)(creator - session->threads) : -1;
    return record;
}

static void record_claim(struct instrument_thread *record)
{
    record->tid = VG_(gettid)();
    record->pid = VG_(getpid)();
    record->stage = STAGE_RUNNING;
}

static struct instrument_thread *record_of_first_thread(void)
{
    const Int pid = VG_(getpid)();
    for (UInt i = VG_MIN(session->thread_count, (UInt)INSTRUMENT_THREADS_MAX); i-- > 0;)
        if (session->threads[i].pid == pid && session->threads[i].stage == STAGE_IN_EXEC)
            return &session->threads[i];
    return record_add(NULL);
}

static void translations_discard(void)
{
    VG_(discard_translations)(VKI_PAGE_SIZE, ~(ULong)0 - 2 * VKI_PAGE_SIZE, "tally");
}

/* Each count costs time, so it is taken only from when someone asks for it. */
static void translations_refresh(void)
{
    if (session->wanted == translated || session->by_path)
        return;
    translated = session->wanted;
    translation_configure(session);
    translations_discard();
}

/* A program that goes on after a fault needs every register to be up to date at each access to memory. That
 * is slower, so it begins only when the program sets a handler. */
static void faults_prepare(UWord signal, UWord action)
{
    if ((signal != VKI_SIGSEGV && signal != VKI_SIGBUS) || !action ||
        VG_(clo_px_file_backed) == VexRegUpdAllregsAtMemAccess)
        return;
    VG_(clo_px_file_backed) = VexRegUpdAllregsAtMemAccess;
    translations_discard();
}

static void paths_save(void)
{
    static HChar folder[VKI_PATH_MAX];
    if (session->by_path)
        paths_write(VG_(strcpy)(folder, VG_(dirname)(session_path)));
}

/* ---- Turns: Valgrind runs one thread at a time ---- */

static void turn_begin(ThreadId thread, ULong blocks)
{
    static const struct shadow_state fresh = {.trace_end = trace};
    VG_(set_shadow_regs_area)(thread, 1, 0, sizeof fresh, (const UChar *)&fresh);
    overflows_limit_turn(thread, threads[thread].record->counts);
    if (session->by_path)
        paths_switch_to(thread);
}

static void turn_end(ThreadId thread, ULong blocks)
{
    struct shadow_state state;
    uint64_t *const counts = threads[thread].record->counts;
    VG_(get_shadow_regs_area)(thread, (UChar *)&state, 1, 0, sizeof state);
    simulation_run(state.trace_end);
    if (session->by_path)
        paths_charge_simulated();
    const bool is_counted = !overflows_in_handler(thread);
    for (ULong bits = is_counted ? translated : 0; bits; bits &= bits - 1) {
        const Int count = __builtin_ctzll(bits);
        counts[count] += count < COUNTS_EXACT ? state.counts[count] : simulated[count];
    }
    for (Int count = COUNTS_EXACT; count < COUNTS; count++)
        simulated[count] = 0;
    if (is_counted)
        overflows_check(thread, counts);
    translations_refresh();
}

/* ---- Threads and processes ---- */

static void thread_create(ThreadId creator, ThreadId thread)
{
    if (creator == VG_INVALID_THREADID)
        threads[thread] = (struct followed_thread){.record = record_of_first_thread()};
    else
        threads[thread] = (struct followed_thread){.record = threads[creator].created =
                                                       record_add(threads[creator].record)};
}

static void thread_begin(ThreadId thread)
{
    static bool has_begun;
    record_claim(threads[thread].record);
    /* The core grows the first thread's stack at a fault, which stops a traced program and surprises its
     * tracer. */
    if (!has_begun)
        VG_(extend_stack)(thread, VG_(get_SP)(thread) - VG_(thread_get_stack_size)(thread) / 2);
    has_begun = true;
}

static void thread_forget(ThreadId thread)
{
    threads[thread].record = NULL;
    overflows_end_thread(thread);
    simulation_end_thread(thread);
    if (session->by_path)
        paths_end_thread(thread);
}

static void thread_end(ThreadId thread)
{
    if (threads[thread].record)
        threads[thread].record->stage = STAGE_ENDED;
    thread_forget(thread);
}

static void fork_begin(ThreadId thread)
{
    threads[thread].created = record_add(threads[thread].record);
}

static void fork_end_in_child(ThreadId thread)
{
    for (ThreadId other = 0; other < VG_N_THREADS; other++)
        if (other != thread && threads[other].record)
            thread_forget(other);
    threads[thread] = (struct followed_thread){.record = threads[thread].created};
    record_claim(threads[thread].record);
    overflows_end_thread(thread);
    if (session->by_path)
        paths_after_fork(thread);
}

enum { MAY_EXECUTE = 1, MAY_WRITE = 2 };

static bool path_allows(UWord path, UWord use)
{
    return !sr_isError(VG_(do_syscall)(__NR_faccessat, VKI_AT_FDCWD, path, use, 0, 0, 0, 0, 0));
}

/* A search of the PATH tries many files that are not there. */
static bool exec_may_succeed(UInt number, const UWord *arguments)
{
    return number == __NR_execveat || (number == __NR_execve && path_allows(arguments[0], MAY_EXECUTE));
}

/* Valgrind cannot run a program that gains privileges, or a 32-bit one. */
static bool program_can_be_followed(const HChar *path)
{
    Bool is_privileged = False;
    VG_(check_executable)(&is_privileged, path, False);
    UChar start[5] = {0};
    const Int fd = VG_(fd_open)(path, VKI_O_RDONLY | VKI_O_NONBLOCK, 0);
    if (fd >= 0) {
        VG_(read)(fd, start, sizeof start);
        VG_(close)(fd);
    }
    return !is_privileged && VG_(memcmp)(start, "\177ELF\1", sizeof start) != 0;
}

static void syscall_begin(ThreadId thread, UInt number, UWord *arguments, UInt argument_count)
{
    /* Some handlers only print a backtrace, and raise the signal again. */
    if (number == __NR_tgkill && arguments[2] == VKI_SIGILL)
        unknowns_survived = 0;
    if (!exec_may_succeed(number, arguments))
        return;
    /* One that is not followed runs by itself, and `tally` says so, since its record stays in the exec. */
    VG_(clo_trace_children) = number != __NR_execve || program_can_be_followed((const HChar *)arguments[0]);
    threads[thread].record->stage = STAGE_IN_EXEC;
    threads[thread].is_in_exec = true;
    paths_save();
}

static void syscall_end(ThreadId thread, UInt number, UWord *arguments, UInt argument_count, SysRes result)
{
    struct followed_thread *const followed = &threads[thread];
    /* The creator may attach a set to the new thread before that has run. */
    if (followed->created && sr_isError(result))
        followed->created->stage = STAGE_ENDED;
    else if (followed->created)
        followed->created->tid = (Int)sr_Res(result);
    /* An exec has failed, and the counts until then have been saved. */
    if (followed->is_in_exec && session->by_path)
        paths_clear();
    if (followed->is_in_exec)
        followed->record->stage = STAGE_RUNNING;
    if (number == __NR_rt_sigaction)
        faults_prepare(arguments[0], arguments[1]);
    followed->created = NULL;
    followed->is_in_exec = false;
    translations_refresh();
}

static void handler_begin(ThreadId thread, Int signal, Bool on_alternate_stack)
{
    if (signal == VKI_SIGILL)
        unknowns_survived = translation_unknowns();
    overflows_enter_handler(thread, signal);
    if (session->by_path)
        paths_enter_handler(thread, on_alternate_stack);
}

static void handler_end(ThreadId thread, Int signal)
{
    overflows_leave_handler(thread);
    if (session->by_path)
        paths_leave_handler(thread);
}

static Bool request_handle(ThreadId thread, UWord *arguments, UWord *result)
{
    *result = 1;
    switch (arguments[0]) {
    case REQUEST_SESSION:
        *result = (UWord)session;
        return True;
    case REQUEST_READ:
        VG_(memcpy)((void *)arguments[1], threads[thread].record->counts, sizeof threads->record->counts);
        *result = (UWord)threads[thread].record;
        return True;
    case REQUEST_OVERFLOW:
        *result = overflows_add(thread, (const struct instrument_overflow *)arguments[1]);
        return True;
    case REQUEST_NO_OVERFLOWS:
        overflows_remove((const void *)arguments[1]);
        return True;
    default:
        return False;
    }
}

/* ---- Starting and ending ---- */

/* The core puts a library of its own first in LD_PRELOAD. This tool needs nothing from it, and to load it
 * would add to the counts. */
static void preload_remove(void)
{
    HChar *const list = VG_(getenv)("LD_PRELOAD");
    const HChar *rest = list ? VG_(strstr)(list, "/vgpreload_core-") : NULL;
    if (!rest)
        return;
    rest = VG_(strstr)(rest, ".so") + sizeof ".so" - 1;
    rest += *rest == ':';
    VG_(memmove)(list, rest, VG_(strlen)(rest) + 1);
}

static void tool_start(void)
{
    session_map();
    preload_remove();
    threads = VG_(calloc)("tally.threads", VG_N_THREADS, sizeof *threads);
    translated = session->wanted;
    translation_configure(session);
    if (session->by_path)
        paths_start(session);
}

static void tool_end(Int status)
{
    if (translation_unknowns() > unknowns_survived)
        session->unknown.was_fatal = true;
    paths_save();
}

/* The work was done before the optimiser ran. */
static IRSB *block_pass(VgCallbackClosure *closure, IRSB *block, const VexGuestLayout *layout,
                        const VexGuestExtents *extents, const VexArchInfo *host, IRType guest_word,
                        IRType host_word)
{
    tl_assert2(is_instrumenting,
               "this Valgrind was built with link-time optimisation, which Tally cannot use");
    return block;
}

static Bool option_parse(const HChar *option)
{
    return VG_STR_CLO(option, "--session", session_path);
}

static void usage_print(void)
{
    VG_(printf)("    --session=FILE    where the counts go; `tally instrument` makes it\n");
}

static void tool_describe(void)
{
    VG_(details_name)("Tally");
    VG_(details_version)(TALLY_VERSION);
    VG_(details_description)("counts events without hardware counters");
    VG_(details_copyright_author)("By Tally's authors, under the GNU GPL.");
    VG_(details_bug_reports_to)("Tally's maintainers");
    VG_(details_avg_translation_sizeB)(300);
    VG_(basic_tool_funcs)(tool_start, block_pass, tool_end);
    VG_(needs_command_line_options)(option_parse, usage_print, usage_print);
    VG_(needs_client_requests)(request_handle);
    VG_(needs_syscall_wrapper)(syscall_begin, syscall_end);
    VG_(track_start_client_code)(turn_begin);
    VG_(track_stop_client_code)(turn_end);
    VG_(track_pre_thread_ll_create)(thread_create);
    VG_(track_pre_thread_first_insn)(thread_begin);
    VG_(track_pre_thread_ll_exit)(thread_end);
    VG_(track_pre_deliver_signal)(handler_begin);
    VG_(track_post_deliver_signal)(handler_end);
    VG_(atfork)(fork_begin, NULL, fork_end_in_child);
    /* Chasing joins blocks across branches, and may run instructions that the program would skip. */
    VG_(clo_vex_control).guest_chase = False;
    VG_(clo_vex_control).iropt_register_updates_default = VexRegUpdAllregsAtMemAccess;
    VG_(clo_px_file_backed) = VexRegUpdUnwindregsAtMemAccess;
}

VG_DETERMINE_INTERFACE_VERSION(tool_describe)

/* ---- The core's calls ---- */

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker chooses these names */
typedef IRSB *block_optimiser(IRSB *, void *, void *, VexRegisterUpdates, Addr, VexArch);
block_optimiser __wrap_do_iropt_BB, __real_do_iropt_BB;
HChar *__wrap_vgPlain_getenv(const HChar *name), *__real_vgPlain_getenv(const HChar *name);
ULong __wrap_vgPlain_di_notify_mmap(Addr address, Bool allows_own_files, Int fd);
void __wrap_sanityCheckIRSB(const IRSB *block, const HChar *stage, Bool is_flat, IRType word);
IRSB *__wrap_cprop_BB(IRSB *block);
void __wrap_do_deadcode_BB(IRSB *block);

/* A tool is given each block after the optimiser, which has dropped loads that a CPU would do. Going before
 * it keeps them, and has the counting optimised too. */
IRSB *__wrap_do_iropt_BB(IRSB *block, void *specialise, void *needs_precision, VexRegisterUpdates updates,
                         Addr address, VexArch architecture)
{
    is_instrumenting = true;
    return __real_do_iropt_BB(translation_instrument(block), specialise, needs_precision, updates, address,
                              architecture);
}

/* The core checks the types in each block four times over, which is a fifth of its time to translate. */
void __wrap_sanityCheckIRSB(const IRSB *block, const HChar *stage, Bool is_flat, IRType word)
{
}

/* With these two the core tidies what a tool has added. The optimiser has already seen this one's. */
IRSB *__wrap_cprop_BB(IRSB *block)
{
    return block;
}

void __wrap_do_deadcode_BB(IRSB *block)
{
}

/* The core runs its launcher at each exec. The tool is its own, so Valgrind need not be installed.
 * The core also gives up if it cannot write to $TMPDIR, which the program itself may never need. */
HChar *__wrap_vgPlain_getenv(const HChar *name)
{
    static HChar path[VKI_PATH_MAX];
    HChar *const value = __real_vgPlain_getenv(name);
    if (VG_(strcmp)(name, "TMPDIR") == 0 && !path_allows((UWord)value, MAY_WRITE))
        return NULL;
    if (VG_(strcmp)(name, "VALGRIND_LAUNCHER") != 0)
        return value;
    return VG_(readlink)("/proc/self/exe", path, sizeof path - 1) > 0 ? path : NULL;
}

/* The core would read the debug information of every file, which takes most of its time to start, and it
 * gives up on a program whose DWARF is newer than itself. `tally` reads that later, and only if it must. */
ULong __wrap_vgPlain_di_notify_mmap(Addr address, Bool allows_own_files, Int fd)
{
    return 0;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
/* NOLINTEND(misc-unused-parameters) */
