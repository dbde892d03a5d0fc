#include "collect/instrumentation.h"

#include "collect/geometry.h"
#include "common/alloc.h"
#include "common/executable.h"
#include "common/launch.h"
#include "common/message.h"
#include "formats/files.h"
#include "model/notes.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { STACK_MAX = 1 << 30 };

#ifdef __aarch64__
#define WIDE_VECTORS "SVE"
#define NARROW_FLAGS "-march=armv8.2-a"
#else
#define WIDE_VECTORS "AVX-512"
#define NARROW_FLAGS "-mno-avx512f"
#endif

/* NULL if it is not there. */
static const char *tool_find(void)
{
    static char *path;
    return path ? path : (path = executable_beside_tool(VALGRIND_FROM_TOOL));
}

const char *instrumentation_why_missing(void)
{
#if defined(__x86_64__) || defined(__aarch64__)
    return tool_find()
               ? NULL
               : "this Tally was built without Valgrind; install Valgrind 3.19 or later (`valgrind`, and "
                 "`valgrind-tools-devel` or `valgrind-devel` on Red Hat's systems) and build Tally again";
#else
    return "instrumentation runs only on x86-64 and arm64";
#endif
}

bool instrumentation_is_active(void)
{
    return getenv(INSTRUMENT_SESSION_VARIABLE);
}

static bool file_is_32_bit(const char *path)
{
    unsigned char start[EI_NIDENT] = {0};
    FILE *const file = fopen(path, "re");
    const bool is_elf =
        file && fread(start, sizeof start, 1, file) == 1 && memcmp(start, ELFMAG, SELFMAG) == 0;
    if (file)
        fclose(file);
    return is_elf && start[EI_CLASS] == ELFCLASS32;
}

/* Valgrind would say these things less clearly, and `tally stat` would then report counts of nothing. */
static int command_check(const char *command)
{
    char *const path = executable_find(command);
    struct stat file;
    int error = !path ? ENOENT : access(path, X_OK) != 0 ? errno : 0;
    if (!error && stat(path, &file) == 0 && !S_ISREG(file.st_mode))
        error = EACCES;
    const char *const why = error                  ? strerror(error)
                            : file_is_32_bit(path) ? "it is a 32-bit program"
                                                   : executable_why_uncounted(command);
    if (why)
        message_error("cannot run %s%s: %s", command, error ? "" : " under instrumentation", why);
    free(path);
    return !why ? 0 : error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

static bool session_create(struct instrumentation *instrumentation, const char *path)
{
    const size_t size = sizeof *instrumentation->session;
    const int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    void *mapped = MAP_FAILED;
    /* The file is sparse. Its header is allocated now, so that a full disk is an error and not a signal. */
    const sighandler_t handler = signal(SIGXFSZ, SIG_IGN);
    if (fd >= 0 && ftruncate(fd, (off_t)size) == 0 && (errno = posix_fallocate(fd, 0, 1 << 16)) == 0)
        mapped = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapped == MAP_FAILED)
        message_error("cannot make %s: %s", path, strerror(errno));
    signal(SIGXFSZ, handler);
    if (fd >= 0)
        close(fd);
    instrumentation->session = mapped == MAP_FAILED ? NULL : mapped;
    return instrumentation->session;
}

static void word_add(struct instrumentation *instrumentation, char *word)
{
    instrumentation->command = array_grow(instrumentation->command, instrumentation->tool_words, sizeof word);
    instrumentation->command[instrumentation->tool_words++] = word;
}

static void command_wrap(struct instrumentation *instrumentation, char *const *command, const char *session)
{
    static const char *const options[] = {
        "--tool=tally",
        "--quiet",
        "--command-line-only=yes",
        "--trace-children=yes",
        "--vgdb=no",
        "--sigill-diagnostics=no",
        "--max-threads=1024",
        "--fair-sched=try", /* or a thread that spins could keep the others from ever running */
#ifdef __aarch64__
        "--sim-hints=fallback-llsc", /* the counting would break a load-exclusive's reservation */
#endif
    };
    struct rlimit stack = {0};
    getrlimit(RLIMIT_STACK, &stack);
    word_add(instrumentation, xstrdup(tool_find()));
    for (size_t i = 0; i < COUNT_OF(options); i++)
        word_add(instrumentation, xstrdup(options[i]));
    word_add(instrumentation,
             xasprintf("--main-stacksize=%d", stack.rlim_cur < STACK_MAX ? (int)stack.rlim_cur : STACK_MAX));
    word_add(instrumentation, xasprintf("--session=%s", session));
    word_add(instrumentation, xstrdup("--"));
    size_t count = instrumentation->tool_words;
    do {
        instrumentation->command = array_grow(instrumentation->command, count, sizeof *command);
        instrumentation->command[count++] = *command;
    } while (*command++);
}

static void environment_set(const char *session)
{
    setenv(INSTRUMENT_SESSION_VARIABLE, session, true);
    /* The core names a library in this folder, which the tool then leaves out. Fixed, it is the same size
     * on every machine. */
    setenv("VALGRIND_LIB", "/nonexistent", true);
    /* Threads run one at a time, so one that spins while it waits only adds instructions, by chance. */
    if (!getenv("OMP_WAIT_POLICY") && !getenv("GOMP_SPINCOUNT") && !getenv("KMP_BLOCKTIME"))
        setenv("OMP_WAIT_POLICY", "passive", true);
    /* These would otherwise choose a seed, and so do different work, in each run. */
    setenv("PERL_HASH_SEED", "0", false);
    setenv("PYTHONHASHSEED", "0", false);
}

static void folder_remove(struct instrumentation *instrumentation)
{
    struct file_list files = {0};
    files_list(&files, instrumentation->folder, "", "");
    for (size_t i = 0; i < files.count; i++)
        unlink(files.paths[i]);
    file_list_free(&files);
    rmdir(instrumentation->folder);
    free(instrumentation->folder);
}

/* The command may change its directory, so the path is absolute. NULL after a message. */
static char *folder_create(void)
{
    const char *const parent = getenv("TMPDIR");
    char *const name = xasprintf("%s/tally-XXXXXX", parent && *parent ? parent : "/tmp");
    char *const folder = mkdtemp(name) ? realpath(name, NULL) : NULL;
    if (!folder)
        message_error("cannot make a folder in %s: %s", parent && *parent ? parent : "/tmp", strerror(errno));
    free(name);
    return folder;
}

int instrumentation_open(struct instrumentation *instrumentation, char *const *command, const char *caches)
{
    struct instrument_geometry geometry;
    *instrumentation = (struct instrumentation){0};
    if (!geometry_parse(caches, &geometry))
        return EXIT_USAGE;
    if (instrumentation_why_missing())
        return message_error("%s", instrumentation_why_missing());
    if (instrumentation_is_active())
        return message_error("this already runs under instrumentation, which cannot be nested");
    const int status = command_check(command[0]);
    if (status != 0 || !(instrumentation->folder = folder_create()))
        return status ? status : EXIT_FAILURE;
    launch_hold_signals();
    char *const path = xasprintf("%s/session", instrumentation->folder);
    if (session_create(instrumentation, path)) {
        instrumentation->session->version = INSTRUMENT_VERSION;
        instrumentation->session->geometry = geometry;
        command_wrap(instrumentation, command, path);
        environment_set(path);
    } else {
        folder_remove(instrumentation);
    }
    free(path);
    return instrumentation->session ? 0 : EXIT_FAILURE;
}

int instrumentation_run(const struct instrumentation *instrumentation, int *ending)
{
    struct launch launch = {0};
    const int status =
        launch_hold(&launch, instrumentation->command, NULL) ? launch_release(&launch) : EXIT_FAILURE;
    if (status == 0 && launch_wait(&launch, LAUNCH_FOREVER))
        *ending = launch.status;
    return status;
}

static uint32_t threads_count(const struct instrument_session *session, enum instrument_stage stage)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < session->thread_count && i < INSTRUMENT_THREADS_MAX; i++)
        count += session->threads[i].stage == stage;
    return count;
}

void instrumentation_mark(const struct instrumentation *instrumentation, struct model *model)
{
    const struct instrument_session *const session = instrumentation->session;
    if (!instrumentation_is_active())
        return;
    model_note(model, "Counted by instrumentation, in user mode only.");
    model_mark_instrumented(model);
    if (!session)
        return;
    char **const argv = model->target.argv;
    for (int i = 0; argv && (i == 0 || argv[i - 1]); i++)
        argv[i] = argv[i + instrumentation->tool_words];
    if (session->wanted & COUNT_BITS(COUNT_L1_MISSES, COUNT_CONDITIONAL_MISSES - COUNT_L1_MISSES)) {
        char *const caches = geometry_print(&session->geometry);
        model_note(model, "The modelled caches are %s.", caches);
        free(caches);
    }
    const uint32_t lost = threads_count(session, STAGE_IN_EXEC);
    if (lost)
        model_note(model,
                   "%u of the programs that the command ran could not be followed, and are not counted.",
                   lost);
    if (session->unknown.was_fatal)
        model_note(model, "A process was ended by an instruction that Valgrind cannot run.");
}

static void unknown_explain(const struct instrument_unknown *unknown)
{
    char *const file =
        *unknown->file ? xstrndup(unknown->file, sizeof unknown->file) : xstrdup("generated code");
    const uint8_t *const bytes = unknown->bytes;
    if (unknown->is_wide_vector)
        message_error("%s uses " WIDE_VECTORS ", which Valgrind cannot run; compile it with " NARROW_FLAGS,
                      file);
    else
        message_error("%s has an instruction that Valgrind cannot run (its bytes start %02x %02x %02x %02x); "
                      "compile it for an older CPU, without -march=native",
                      file, bytes[0], bytes[1], bytes[2], bytes[3]);
    free(file);
}

void instrumentation_close(struct instrumentation *instrumentation, int ending)
{
    if (!instrumentation->session)
        return;
    const struct instrument_unknown *const unknown = &instrumentation->session->unknown;
    if (unknown->was_fatal || (ending != 0 && unknown->is_set))
        unknown_explain(unknown);
    munmap(instrumentation->session, sizeof *instrumentation->session);
    folder_remove(instrumentation);
    for (int i = 0; i < instrumentation->tool_words; i++)
        free(instrumentation->command[i]);
    free(instrumentation->command);
    *instrumentation = (struct instrumentation){0};
}
