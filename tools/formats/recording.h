/* The files through which `tally record` and the sampler talk.
 *
 * `tally record` makes a folder and writes its settings there. Each program that runs keeps
 * its calling-context trees in a journal beside them: a file that it maps, so that nothing
 * needs writing however the program ends. `tally record` turns journals into profiles. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define RECORDING_VARIABLE "TALLY_RECORDING" /* holds the folder's absolute path */
#define RECORDING_PREFIX   ".recording-"
#define RECORDING_SETTINGS "settings"
#define RECORDING_PROGRAMS "programs" /* what was passed to exec, each with its terminator */
#define JOURNAL_SUFFIX     ".journal" /* after HOST-PID-BIRTH.N, where N counts the process's execs */
#define JOURNAL_MAGIC      "TALLYJNL"

enum { RECORDING_VERSION = 1, RECORDING_EVENTS_MAX = 16 };

/* Who reads an event: each thread for itself, or `tally record` for them all. */
enum event_scope { SCOPE_THREAD, SCOPE_MACHINE };

struct recording_event {
    char name[256];
    char unit[67];
    /* The library's facts, as tally.h numbers them. Release 0.1 left these zero. */
    struct {
        uint8_t are_known, scope, role, basis, modes;
    } facts;
    int32_t threshold; /* 0: by proxy */
    int32_t scope;
    double scale; /* from the library's unit to `unit` */
};

struct recording_settings {
    uint32_t version;
    uint32_t event_count;
    struct recording_event events[RECORDING_EVENTS_MAX];
    char definitions[4096]; /* the file of user-defined events, or empty */
    char formulas[8192];    /* definitions from the command line */
    char pool[4096];        /* the file that holds a machine_pool, or empty */
};

/* Machine-wide counts that no sample has been charged for. One `tally record` on each host
 * adds to it, and the samples of all processes take from it, so each count is charged once. */
struct machine_pool {
    _Atomic uint64_t samples; /* since the last addition */
    struct {
        _Atomic int64_t unclaimed;
        _Atomic int64_t share; /* the most that one sample takes, so that the first does not take all */
    } events[RECORDING_EVENTS_MAX];
};

/* A journal is this header, then entries. They refer to earlier entries by offset. */
struct journal_header {
    char magic[8];
    uint32_t version;
    uint32_t event_count;
    _Atomic uint64_t used; /* bytes, up to the end of the last whole entry */
    _Atomic int64_t lost, throttled;
    int64_t started; /* nanoseconds since 1970 */
    int32_t pid, rank;
    char host[72];
    char command[64];
    char problem[512]; /* the first thing that went wrong, or empty */
    struct recording_event events[RECORDING_EVENTS_MAX];
};

enum { ENTRY_IMAGE = 1, ENTRY_NODE };

struct journal_entry {
    uint32_t kind;
    uint32_t size; /* a multiple of 8 */
};

/* An executable mapping. */
struct journal_image {
    struct journal_entry entry;
    uint64_t start, size, offset;
    int64_t file_size, file_time; /* identify a file that has no build id */
    uint32_t previous;            /* the image before this one */
    uint32_t build_id_size;
    uint8_t build_id[64];
    char path[];
};

/* Frames that stand for no code. */
enum journal_mark {
    MARK_INCOMPLETE, /* the callers could not be found */
    MARK_TOO_DEEP,   /* the callers were past the limit on depth */
    MARK_UNSAMPLED,  /* counts by proxy that no sample came after */
    MARK_COUNT
};

/* A call path. One with no parent is a thread, and `offset` is its id, or 0 for several. */
struct journal_node {
    struct journal_entry entry;
    uint32_t parent;
    uint32_t image;      /* 0 if `offset` is a journal_mark */
    uint64_t offset;     /* in the image's file */
    uint32_t children;   /* the root of a digital search tree of the children, */
    uint32_t sibling[2]; /* and this node's branches in its parent's */
    uint32_t unused;
    double values[]; /* samples, then each event */
};
