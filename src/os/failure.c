#include "os/failure.h"

#include "os/local.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

/* Each mark's character in a format is its number here, plus 1. */
enum { MARK_CAUSE, MARK_EVENT, MARK_RESUME, MARK_REMEDY, MARK_ASIDE };

#define MARK_CHARACTERS "\1\2\3\4\5"
#define PRONOUN         "it"

struct failure_buffer {
    struct failure failure;
    char cause[FAILURE_SIZE + sizeof PRONOUN];
};

static THREAD_LOCAL int last_code;
static THREAD_LOCAL enum tally_failure_kind last_kind;
static THREAD_LOCAL const char *last_text; /* a constant with no marks, or the buffer's sentence */
static THREAD_LOCAL struct failure_buffer *buffer;

static pthread_key_t buffer_key;
static bool have_key;

static void buffer_release(void *memory)
{
    last_text = NULL;
    buffer = NULL;
    munmap(memory, sizeof *buffer);
}

__attribute__((constructor)) static void key_create(void)
{
    have_key = pthread_key_create(&buffer_key, buffer_release) == 0;
}

/* Mapped rather than allocated, since a failure may come inside a signal handler. */
static bool buffer_obtain(void)
{
    if (buffer)
        return true;
    void *const memory =
        mmap(NULL, sizeof *buffer, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return false;
    if (have_key)
        pthread_setspecific(buffer_key, memory);
    buffer = memory;
    return true;
}

static enum tally_failure_kind kind_usual(int code)
{
    switch (code) {
    case PAPI_ENOMEM:
        return TALLY_FAILURE_SHORTAGE;
    case PAPI_EPERM:
        return TALLY_FAILURE_PERMISSION;
    case PAPI_ECNFLCT:
        return TALLY_FAILURE_NO_COUNTER;
    case PAPI_ECLOST:
        return TALLY_FAILURE_COUNTS_LOST;
    case PAPI_ECMP_DISABLED:
        return TALLY_FAILURE_COMPONENT_DISABLED;
    case PAPI_ENOTPRESET:
        return TALLY_FAILURE_UNKNOWN_EVENT;
    case PAPI_ENOTRUN:
    case PAPI_EISRUN:
    case PAPI_ENOINIT:
        return TALLY_FAILURE_WRONG_STATE;
    case PAPI_ENOEVNT:
    case PAPI_ENOCNTR:
    case PAPI_ENOSUPP:
    case PAPI_ENOIMPL:
    case PAPI_ECMP:
    case PAPI_ECOMBO:
    case PAPI_EMULPASS:
        return TALLY_FAILURE_UNSUPPORTED;
    case PAPI_ESYS:
    case PAPI_EBUG:
    case PAPI_EMISC:
        return TALLY_FAILURE_SYSTEM;
    default:
        return TALLY_FAILURE_BAD_INPUT;
    }
}

int failure_restore(const struct failure *failure)
{
    const int saved = errno;
    last_code = failure->code;
    last_kind = failure->kind;
    if (buffer_obtain()) {
        buffer->failure = *failure;
        last_text = buffer->failure.sentence;
    } else {
        last_text = "out of memory, even to describe the failure";
    }
    errno = saved;
    return failure->code;
}

static bool last_is_buffered(void)
{
    return buffer && last_text == buffer->failure.sentence;
}

void failure_save(struct failure *failure)
{
    if (last_is_buffered()) {
        *failure = buffer->failure;
        return;
    }
    *failure = (struct failure){last_code, last_kind, .marks = {-1, -1, -1, -1, -1}};
    snprintf(failure->sentence, sizeof failure->sentence, "%s", failure_text());
}

static short mark_clip(int place)
{
    return (short)(place < FAILURE_SIZE ? place : FAILURE_SIZE - 1);
}

/* A mark is placed by measuring what the format makes up to there, so no argument can pose as one. */
__attribute__((format(printf, 2, 0))) static void sentence_format(struct failure *failure, const char *format,
                                                                  va_list arguments)
{
    char plain[strlen(format) + 1], *end = plain;
    memset(failure->marks, -1, sizeof failure->marks);
    for (; *format; format++) {
        if (!strchr(MARK_CHARACTERS, *format)) {
            *end++ = *format;
            continue;
        }
        *end = '\0';
        va_list copy;
        va_copy(copy, arguments);
        const int length = vsnprintf(NULL, 0, plain, copy);
        va_end(copy);
        failure->marks[*format - 1] = mark_clip(length);
    }
    *end = '\0';
    vsnprintf(failure->sentence, sizeof failure->sentence, plain, arguments);
}

__attribute__((format(printf, 3, 0))) static void record(enum tally_failure_kind kind, int code,
                                                         const char *format, va_list arguments)
{
    if (!strpbrk(format, "%" MARK_CHARACTERS)) {
        last_code = code;
        last_kind = kind;
        last_text = format;
        return;
    }
    const int saved = errno;
    struct failure failure = {.code = code, .kind = kind};
    sentence_format(&failure, format, arguments);
    errno = saved;
    failure_restore(&failure);
}

void failure_record(int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    record(kind_usual(code), code, format, arguments);
    va_end(arguments);
}

void failure_record_as(enum tally_failure_kind kind, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    record(kind, code, format, arguments);
    va_end(arguments);
}

void failure_prefix(int code, const char *format, ...)
{
    struct failure prefix, failure;
    va_list arguments;
    va_start(arguments, format);
    sentence_format(&prefix, format, arguments);
    va_end(arguments);

    failure_save(&failure);
    const int length = (int)strlen(prefix.sentence);
    memmove(failure.sentence + length, failure.sentence, FAILURE_SIZE - 1 - length);
    memcpy(failure.sentence, prefix.sentence, length);
    failure.sentence[FAILURE_SIZE - 1] = '\0';
    if (failure.marks[MARK_CAUSE] < 0)
        failure.marks[MARK_CAUSE] = 0;
    for (short *mark = failure.marks; mark < failure.marks + FAILURE_MARKS; mark++)
        if (*mark >= 0)
            *mark = mark_clip(*mark + length);
    if (prefix.marks[MARK_CAUSE] >= 0)
        failure.marks[MARK_CAUSE] = prefix.marks[MARK_CAUSE];
    failure.code = code;
    failure_restore(&failure);
}

void failure_add_remedy(int code, const char *format, ...)
{
    struct failure failure;
    failure_save(&failure);
    int length = (int)strlen(failure.sentence);
    length -= length > 0 && failure.sentence[length - 1] == '.';
    if (failure.marks[MARK_REMEDY] < 0)
        failure.marks[MARK_REMEDY] = (short)length;
    length = mark_clip(length + snprintf(failure.sentence + length, FAILURE_SIZE - length, "%s", "; "));
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(failure.sentence + length, FAILURE_SIZE - length, format, arguments);
    va_end(arguments);
    failure.code = code;
    failure_restore(&failure);
}

int fail_system(int error, const char *format, ...)
{
    /* strerror may load translations, which a signal handler must not. */
#if __GLIBC_PREREQ(2, 32)
    const char *meaning = strerrordesc_np(error);
#else
    const char *meaning = strerror(error);
#endif
    meaning = meaning ? meaning : "unknown error";
    const int code = error == ENOMEM                     ? PAPI_ENOMEM
                     : error == EACCES || error == EPERM ? PAPI_EPERM
                                                         : PAPI_ESYS;
    struct failure failure = {
        code, error_is_shortage(-error) ? TALLY_FAILURE_SHORTAGE : kind_usual(code), {0}, ""};
    va_list arguments;
    va_start(arguments, format);
    sentence_format(&failure, format, arguments);
    va_end(arguments);

    const size_t length = strlen(failure.sentence);
    snprintf(failure.sentence + length, FAILURE_SIZE - length, ": %s%s", meaning,
             error == EMFILE ? ", so no file descriptor is free" : "");
    errno = error;
    failure_restore(&failure);
    return error == EMFILE ? fail_with_remedy(code, "raise the limit with `ulimit -n` or destroy unused sets")
                           : code;
}

enum tally_failure_kind failure_kind(void)
{
    return last_kind;
}

void failure_describe(struct tally_failure *parts)
{
    parts->code = last_code;
    parts->kind = last_kind;
    parts->sentence = parts->cause = failure_text();
    parts->remedy = "";
    if (!last_is_buffered())
        return;
    const char *const text = buffer->failure.sentence;
    const short *const marks = buffer->failure.marks;
    const int start = marks[MARK_CAUSE] < 0 ? 0 : marks[MARK_CAUSE];
    const int end = marks[MARK_REMEDY] < 0 ? (int)strlen(text) : marks[MARK_REMEDY];
    const bool names_event = marks[MARK_EVENT] >= 0;
    int cut = marks[names_event ? MARK_EVENT : MARK_ASIDE], resume = marks[MARK_RESUME];
    if (cut < start || resume > end)
        cut = resume = end;
    snprintf(buffer->cause, sizeof buffer->cause, "%.*s%s%.*s", cut - start, text + start,
             names_event && cut < resume ? PRONOUN : "", end - resume, text + resume);
    parts->cause = buffer->cause;
    parts->remedy = text + end + strspn(text + end, "; ");
}

const char *failure_text(void)
{
    return last_text ? last_text : "no call has failed on this thread";
}

int failure_code(void)
{
    return last_code;
}

bool error_is_shortage(long long error)
{
    return error == -ENOMEM || error == -EMFILE || error == -ENFILE;
}

bool result_is_shortage(int result)
{
    return result == PAPI_ENOMEM || (result == PAPI_ESYS && (errno == EMFILE || errno == ENFILE));
}
