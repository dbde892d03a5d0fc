/* Software-defined events: a library names its own counts, and PAPI programs read them as
 * "sde:::LIBRARY::EVENT". Link with -lsde; libpapi need not be in the process.
 *
 * Every function may be called from any thread. Results are SDE_OK or an SDE_E* code, and with
 * PAPI_VERBOSE set in the environment a failure says why on stderr. A NULL handle makes a call
 * do nothing and succeed. */
#ifndef PAPI_SDE_LIB_H
#define PAPI_SDE_LIB_H

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define PAPI_SDE_VERSION_NUMBER(major, minor) (((major) << 16) | (minor))
#define PAPI_SDE_VERSION                      PAPI_SDE_VERSION_NUMBER(1, 0)

/* A mode is one of the first two with one of the second two. */
#define PAPI_SDE_RO      0x00
#define PAPI_SDE_RW      0x01 /* PAPI_write stores into the counter */
#define PAPI_SDE_DELTA   0x00 /* a read gives the change since PAPI_start */
#define PAPI_SDE_INSTANT 0x10 /* a read gives the present value */

/* Add this to the mode if a PAPI_SDE_int is unsigned. It is Tally's own, and PAPI's libsde ignores it. */
#define TALLY_SDE_UNSIGNED 0x100

/* Types. A read gives the last two as the bits of a double. */
#define PAPI_SDE_long_long 0x0
#define PAPI_SDE_int       0x1
#define PAPI_SDE_double    0x2
#define PAPI_SDE_float     0x3

/* How a group combines its members. */
#define PAPI_SDE_SUM 0x0
#define PAPI_SDE_MAX 0x1
#define PAPI_SDE_MIN 0x2

/* These equal the PAPI codes of the same names. */
#define SDE_OK      0
#define SDE_EINVAL  (-1)
#define SDE_ENOMEM  (-2)
#define SDE_ECMP    (-4)
#define SDE_ENOEVNT (-7)
#define SDE_EMISC   (-14)

/* Other names for functions and members below. */
#define register_fp_counter           register_counter_cb
#define destroy_counter               unregister_counter
#define destroy_counting_set          unregister_counter
#define papi_sde_register_fp_counter  papi_sde_register_counter_cb
#define papi_sde_destroy_counter      papi_sde_unregister_counter
#define papi_sde_destroy_counting_set papi_sde_unregister_counter

/* Views of a long long. A read gives even a float counter as a double; the first is for the result
 * of a float's callback. */
#define GET_FLOAT_SDE(value)                  (*(float *)&(value))
#define GET_DOUBLE_SDE(value)                 (*(double *)&(value))
#define GET_SDE_RECORDER_ADDRESS(value, type) ((type *)(value))

#ifdef __cplusplus
extern "C" {
#endif
#ifdef __GNUC__
#pragma GCC visibility push(default)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wlong-long"
#endif

typedef void *papi_handle_t;
/* A callback's result holds the bits of the counter's type. */
typedef long long (*papi_sde_fptr_t)(void *);
typedef int (*papi_sde_cmpr_fptr_t)(void *);

/* Reading a counting set gives a list of these. The reader frees each `ptr` and each node. */
typedef struct cset_list_object_s cset_list_object_t;
struct cset_list_object_s {
    uint32_t count;
    uint32_t type_id;
    size_t type_size;
    void *ptr;
    cset_list_object_t *next;
};

/* The same name gives the same handle. NULL for a bad name, or without memory. */
papi_handle_t papi_sde_init(const char *name_of_library);
/* Unregisters all the library's events. */
int papi_sde_shutdown(papi_handle_t handle);

/* A variable of the caller's, which costs nothing until it is read. A name that is already
 * taken keeps its first meaning, here and in the functions that create. */
int papi_sde_register_counter(papi_handle_t handle, const char *event_name, int mode, int type,
                              void *counter);
/* A function that works out the value at each read, in a signal handler too if the reader is. */
int papi_sde_register_counter_cb(papi_handle_t handle, const char *event_name, int mode, int type,
                                 papi_sde_fptr_t callback, void *param);
/* For an event of any kind. Once it returns, nothing reads the variable or runs the callback. */
int papi_sde_unregister_counter(papi_handle_t handle, const char *event_name);
int papi_sde_describe_counter(papi_handle_t handle, const char *event_name, const char *description);
/* The first member creates the group. A member may be a group. */
int papi_sde_add_counter_to_group(papi_handle_t handle, const char *event_name, const char *group_name,
                                  uint32_t group_flags);

/* A long long that libsde keeps. Increments are atomic, and overflow at the moment they cross. */
int papi_sde_create_counter(papi_handle_t handle, const char *event_name, int mode, void **counter_handle);
int papi_sde_inc_counter(void *counter_handle, long long increment);
int papi_sde_reset_counter(void *counter_handle);
/* The handle of a created counter, a recorder or a counting set; NULL if there is none. */
void *papi_sde_get_counter_handle(papi_handle_t handle, const char *event_name);

/* A log of values. Reading EVENT gives a copy of them all, and EVENT:CNT their number. With
 * `compare`, EVENT:MIN, :Q1, :MED, :Q3 and :MAX each give a copy of one. The reader frees copies. */
int papi_sde_create_recorder(papi_handle_t handle, const char *event_name, size_t typesize,
                             int (*compare)(const void *, const void *), void **recorder_handle);
int papi_sde_record(void *recorder_handle, size_t typesize, const void *value);
int papi_sde_reset_recorder(void *recorder_handle);

/* A multiset. Two elements are the same if `type_id` and their first `hashable_size` bytes are. */
int papi_sde_create_counting_set(papi_handle_t handle, const char *set_name, void **set_handle);
int papi_sde_counting_set_insert(void *set_handle, size_t element_size, size_t hashable_size,
                                 const void *element, uint32_t type_id);
int papi_sde_counting_set_remove(void *set_handle, size_t hashable_size, const void *element,
                                 uint32_t type_id);

/* For papi_sde_create_recorder. */
int papi_sde_compare_long_long(const void *left, const void *right);
int papi_sde_compare_int(const void *left, const void *right);
int papi_sde_compare_double(const void *left, const void *right);
int papi_sde_compare_float(const void *left, const void *right);

/* The functions above, for code that registers through whichever libsde its caller has. */
typedef struct papi_sde_fptr_struct_s {
    papi_handle_t (*init)(const char *);
    int (*shutdown)(papi_handle_t);
    int (*register_counter)(papi_handle_t, const char *, int, int, void *);
    int (*register_counter_cb)(papi_handle_t, const char *, int, int, papi_sde_fptr_t, void *);
    int (*unregister_counter)(papi_handle_t, const char *);
    int (*describe_counter)(papi_handle_t, const char *, const char *);
    int (*add_counter_to_group)(papi_handle_t, const char *, const char *, uint32_t);
    int (*create_counter)(papi_handle_t, const char *, int, void **);
    int (*inc_counter)(papi_handle_t, long long);
    int (*create_recorder)(papi_handle_t, const char *, size_t, int (*)(const void *, const void *), void **);
    int (*create_counting_set)(papi_handle_t, const char *, void **);
    int (*counting_set_insert)(void *, size_t, size_t, const void *, uint32_t);
    int (*counting_set_remove)(void *, size_t, const void *, uint32_t);
    int (*record)(void *, size_t, const void *);
    int (*reset_recorder)(void *);
    int (*reset_counter)(void *);
    void *(*get_counter_handle)(papi_handle_t, const char *);
} papi_sde_fptr_struct_t;

#define POPULATE_SDE_FPTR_STRUCT(table)                                                                      \
    do {                                                                                                     \
        (table).init = papi_sde_init;                                                                        \
        (table).shutdown = papi_sde_shutdown;                                                                \
        (table).register_counter = papi_sde_register_counter;                                                \
        (table).register_counter_cb = papi_sde_register_counter_cb;                                          \
        (table).unregister_counter = papi_sde_unregister_counter;                                            \
        (table).describe_counter = papi_sde_describe_counter;                                                \
        (table).add_counter_to_group = papi_sde_add_counter_to_group;                                        \
        (table).create_counter = papi_sde_create_counter;                                                    \
        (table).inc_counter = papi_sde_inc_counter;                                                          \
        (table).create_recorder = papi_sde_create_recorder;                                                  \
        (table).create_counting_set = papi_sde_create_counting_set;                                          \
        (table).counting_set_insert = papi_sde_counting_set_insert;                                          \
        (table).counting_set_remove = papi_sde_counting_set_remove;                                          \
        (table).record = papi_sde_record;                                                                    \
        (table).reset_recorder = papi_sde_reset_recorder;                                                    \
        (table).reset_counter = papi_sde_reset_counter;                                                      \
        (table).get_counter_handle = papi_sde_get_counter_handle;                                            \
    } while (0)

/* A library defines this to register its events for `papi_native_avail -sde FILE`. */
papi_handle_t papi_sde_hook_list_events(papi_sde_fptr_struct_t *functions);

/* Set when PAPI_VERBOSE is in the environment, and when PAPI_DEBUG contains "SDE". */
extern int _sde_be_verbose;
extern int _sde_debug;

#ifdef __GNUC__
#pragma GCC diagnostic pop
#pragma GCC visibility pop

#define SDEDBG (!_sde_debug) ? (void)0 : sde_debug_print

__attribute__((format(printf, 1, 2))) static __inline__ void sde_debug_print(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
}

__attribute__((format(printf, 1, 2))) static __inline__ void SDE_ERROR(const char *format, ...)
{
    va_list arguments;
    if (!_sde_be_verbose)
        return;
    va_start(arguments, format);
    fputs("libsde: ", stderr);
    vfprintf(stderr, format, arguments);
    fputs("\n", stderr);
    va_end(arguments);
}
#endif

#ifdef __cplusplus
}
#endif

#endif
