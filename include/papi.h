/* The PAPI 7.2 interface, as Tally implements it.
 *
 * Unless noted, a call returns PAPI_OK or a negative PAPI_E* code, and
 * tally_last_error() in <tally.h> then gives the cause and the remedy. */
#ifndef _PAPI
#define _PAPI

#include <limits.h>
#include <signal.h>
#include <sys/types.h>

#include "papiStdEventDefs.h"

#ifdef __cplusplus
extern "C" {
#endif
#ifdef __GNUC__
#pragma GCC visibility push(default)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wlong-long"
#endif

/* Versions */

#define PAPI_VERSION_NUMBER(maj, min, rev, inc) (((maj) << 24) | ((min) << 16) | ((rev) << 8) | (inc))

#define PAPI_VERSION_MAJOR(x)     (((x) >> 24) & 0xff)
#define PAPI_VERSION_MINOR(x)     (((x) >> 16) & 0xff)
#define PAPI_VERSION_REVISION(x)  (((x) >> 8) & 0xff)
#define PAPI_VERSION_INCREMENT(x) ((x)&0xff)
#define PAPI_VERSION              PAPI_VERSION_NUMBER(7, 2, 0, 0)
#define PAPI_VER_CURRENT          (PAPI_VERSION & 0xffff0000)

/* Results */

#define PAPI_OK            0
#define PAPI_EINVAL        (-1) /* an argument is wrong */
#define PAPI_ENOMEM        (-2) /* out of memory */
#define PAPI_ESYS          (-3) /* a system call failed; errno says how */
#define PAPI_ECMP          (-4) /* the component cannot do this */
#define PAPI_ESBSTR        PAPI_ECMP
#define PAPI_ECLOST        (-5)  /* the counters were taken away mid-run */
#define PAPI_EBUG          (-6)  /* a fault in the library */
#define PAPI_ENOEVNT       (-7)  /* unknown event, or one this machine lacks */
#define PAPI_ECNFLCT       (-8)  /* no free counter, or already in the set */
#define PAPI_ENOTRUN       (-9)  /* the set is stopped */
#define PAPI_EISRUN        (-10) /* the set is running */
#define PAPI_ENOEVST       (-11) /* not the handle of a set */
#define PAPI_ENOTPRESET    (-12) /* not the code of a preset */
#define PAPI_ENOCNTR       (-13) /* the machine has no counters */
#define PAPI_EMISC         (-14) /* none of the others */
#define PAPI_EPERM         (-15) /* the kernel refused this user */
#define PAPI_ENOINIT       (-16) /* PAPI_library_init comes first */
#define PAPI_ENOCMP        (-17) /* no such component, or the set has none yet */
#define PAPI_ENOSUPP       (-18) /* not possible here */
#define PAPI_ENOIMPL       (-19) /* not provided */
#define PAPI_EBUF          (-20) /* the result does not fit */
#define PAPI_EINVAL_DOM    (-21) /* the domain does not suit the request */
#define PAPI_EATTR         (-22) /* a bad modifier or unit mask */
#define PAPI_ECOUNT        (-23) /* too many events or descriptors */
#define PAPI_ECOMBO        (-24) /* features that exclude each other */
#define PAPI_ECMP_DISABLED (-25) /* the event's component is off */
#define PAPI_EDELAY_INIT   (-26) /* the component starts on first use */
#define PAPI_EMULPASS      (-27) /* the event needs several runs */
#define PAPI_PARTIAL       (-28) /* only part of the component works */
#define PAPI_NUM_ERRORS    29

/* Sizes */

#define PAPI_MIN_STR_LEN    64
#define PAPI_MAX_STR_LEN    128
#define PAPI_2MAX_STR_LEN   256
#define PAPI_HUGE_STR_LEN   1024
#define PAPI_INIT_SLOTS     64
#define PAPI_PMU_MAX        80
#define PAPI_MAX_INFO_TERMS 12
#define PAPI_MAX_COMP_QUALS 8

#define long_long   long long
#define u_long_long unsigned long long
typedef void *vptr_t;

/* The library */

#define PAPI_NOT_INITED          0
#define PAPI_LOW_LEVEL_INITED    1
#define PAPI_HIGH_LEVEL_INITED   2
#define PAPI_THREAD_LEVEL_INITED 4

#define PAPI_QUIET      0 /* errors are only returned */
#define PAPI_VERB_ECONT 1 /* errors are printed too */
#define PAPI_VERB_ESTOP 2 /* the same: the library never ends the program */

/* Starts the library. Pass PAPI_VER_CURRENT, and expect it back. It may be repeated. */
int PAPI_library_init(int version);
/* Returns PAPI_NOT_INITED, or the PAPI_*_INITED bits that apply. */
int PAPI_is_initialized(void);
/* Destroys every set of every thread. */
void PAPI_shutdown(void);
/* Returns a constant phrase for a result code, or NULL for any other number. */
char *PAPI_strerror(int code);
/* Prints this thread's last failure on stderr, after `prefix` if there is one. */
void PAPI_perror(const char *prefix);
/* Chooses whether a failure is printed as well as returned. Any level but PAPI_QUIET prints it. */
int PAPI_set_debug(int level);
#define PAPI_descr_error(code) PAPI_strerror(code)

/* Events */

#define IS_NATIVE(code)       (((code)&PAPI_NATIVE_MASK) && !((code)&PAPI_PRESET_MASK))
#define IS_PRESET(code)       (((code)&PAPI_PRESET_MASK) && !((code)&PAPI_NATIVE_MASK))
#define IS_USER_DEFINED(code) (((code)&PAPI_PRESET_MASK) && ((code)&PAPI_NATIVE_MASK))

/* Where PAPI_enum_event goes next. */
enum {
    PAPI_ENUM_EVENTS = 0,        /* the next event of the same kind */
    PAPI_ENUM_FIRST,             /* the first event of that kind */
    PAPI_PRESET_ENUM_FIRST_COMP, /* the first preset of a component other than the CPU */
    PAPI_PRESET_ENUM_AVAIL,      /* the next preset that can be counted here */
    PAPI_PRESET_ENUM_MSC,        /* from here to _FP: the next preset of a category */
    PAPI_PRESET_ENUM_INS,
    PAPI_PRESET_ENUM_IDL,
    PAPI_PRESET_ENUM_BR,
    PAPI_PRESET_ENUM_CND,
    PAPI_PRESET_ENUM_MEM,
    PAPI_PRESET_ENUM_CACH,
    PAPI_PRESET_ENUM_L1,
    PAPI_PRESET_ENUM_L2,
    PAPI_PRESET_ENUM_L3,
    PAPI_PRESET_ENUM_TLB,
    PAPI_PRESET_ENUM_FP,
    PAPI_PRESET_ENUM_CPU,       /* the next CPU preset */
    PAPI_PRESET_ENUM_CPU_AVAIL, /* the next CPU preset that can be counted here */
    PAPI_NTV_ENUM_UMASKS,       /* the next unit mask of a native event */
    PAPI_NTV_ENUM_UMASK_COMBOS,
    PAPI_NTV_ENUM_IARR, /* from here on: Itanium and POWER features */
    PAPI_NTV_ENUM_DARR,
    PAPI_NTV_ENUM_OPCM,
    PAPI_NTV_ENUM_IEAR,
    PAPI_NTV_ENUM_DEAR,
    PAPI_NTV_ENUM_GROUPS
};
#define PAPI_ENUM_ALL PAPI_ENUM_EVENTS

/* The categories in PAPI_event_info_t.event_type. */
#define PAPI_PRESET_BIT_MSC  (1 << PAPI_PRESET_ENUM_MSC)
#define PAPI_PRESET_BIT_INS  (1 << PAPI_PRESET_ENUM_INS)
#define PAPI_PRESET_BIT_IDL  (1 << PAPI_PRESET_ENUM_IDL)
#define PAPI_PRESET_BIT_BR   (1 << PAPI_PRESET_ENUM_BR)
#define PAPI_PRESET_BIT_CND  (1 << PAPI_PRESET_ENUM_CND)
#define PAPI_PRESET_BIT_MEM  (1 << PAPI_PRESET_ENUM_MEM)
#define PAPI_PRESET_BIT_CACH (1 << PAPI_PRESET_ENUM_CACH)
#define PAPI_PRESET_BIT_L1   (1 << PAPI_PRESET_ENUM_L1)
#define PAPI_PRESET_BIT_L2   (1 << PAPI_PRESET_ENUM_L2)
#define PAPI_PRESET_BIT_L3   (1 << PAPI_PRESET_ENUM_L3)
#define PAPI_PRESET_BIT_TLB  (1 << PAPI_PRESET_ENUM_TLB)
#define PAPI_PRESET_BIT_FP   (1 << PAPI_PRESET_ENUM_FP)

#define PAPI_NTV_GROUP_AND_MASK 0x00FF0000
#define PAPI_NTV_GROUP_SHIFT    16
#define PAPI_DERIVED            0x1

enum { PAPI_LOCATION_CORE = 0, PAPI_LOCATION_CPU, PAPI_LOCATION_PACKAGE, PAPI_LOCATION_UNCORE };
/* With PAPI_DATATYPE_FP64, the long long that a read gives holds the bits of a double. */
enum { PAPI_DATATYPE_INT64 = 0, PAPI_DATATYPE_UINT64, PAPI_DATATYPE_FP64, PAPI_DATATYPE_BIT64 };
enum { PAPI_VALUETYPE_RUNNING_SUM = 0, PAPI_VALUETYPE_ABSOLUTE };
enum {
    PAPI_TIMESCOPE_SINCE_START = 0,
    PAPI_TIMESCOPE_SINCE_LAST,
    PAPI_TIMESCOPE_UNTIL_NEXT,
    PAPI_TIMESCOPE_POINT
};
enum { PAPI_UPDATETYPE_ARBITRARY = 0, PAPI_UPDATETYPE_PUSH, PAPI_UPDATETYPE_PULL, PAPI_UPDATETYPE_FIXEDFREQ };

typedef struct event_info {
    unsigned int event_code;
    char symbol[PAPI_HUGE_STR_LEN];
    char short_descr[PAPI_MIN_STR_LEN];
    char long_descr[PAPI_HUGE_STR_LEN];
    int component_index;
    char units[PAPI_MIN_STR_LEN];
    int location;
    int data_type;
    int value_type;
    int timescope;
    int update_type;
    int update_freq;
    unsigned int count; /* terms in the formula; 0 for a native or an unavailable event */
    unsigned int event_type;
    char derived[PAPI_MIN_STR_LEN];  /* "NOT_DERIVED", "DERIVED_ADD" and so on */
    char postfix[PAPI_2MAX_STR_LEN]; /* the formula, as in "N0|N1|+|" */
    unsigned int code[PAPI_MAX_INFO_TERMS];
    char name[PAPI_MAX_INFO_TERMS][PAPI_2MAX_STR_LEN];
    char note[PAPI_HUGE_STR_LEN];
    int num_quals;
    char quals[PAPI_MAX_COMP_QUALS][PAPI_HUGE_STR_LEN];
    char quals_descrs[PAPI_MAX_COMP_QUALS][PAPI_HUGE_STR_LEN];
} PAPI_event_info_t;

/* Finds the code of a preset, a native event or a user's event. */
int PAPI_event_name_to_code(const char *name, int *code);
/* Stores an event's name, in at most PAPI_MAX_STR_LEN bytes. */
int PAPI_event_code_to_name(int code, char *name);
/* Describes an event, with its formula if it is derived. */
int PAPI_get_event_info(int code, PAPI_event_info_t *info);
/* These return PAPI_OK only if the event can be added to an empty set and started. */
int PAPI_query_event(int code);
int PAPI_query_named_event(const char *name);
/* These move `*code` to the event that `modifier` chooses, and return PAPI_ENOEVNT at the end. */
int PAPI_enum_event(int *code, int modifier);
int PAPI_enum_cmp_event(int *code, int modifier, int component);
/* Returns the index of the event's component. */
int PAPI_get_event_component(int code);
#define PAPI_COMPONENT_INDEX(code) PAPI_get_event_component(code)

/* Event sets */

#define PAPI_NULL (-1)

#define PAPI_STOPPED      0x01
#define PAPI_RUNNING      0x02
#define PAPI_PAUSED       0x04
#define PAPI_NOT_INIT     0x08
#define PAPI_OVERFLOWING  0x10
#define PAPI_PROFILING    0x20
#define PAPI_MULTIPLEXING 0x40
#define PAPI_ATTACHED     0x80
#define PAPI_CPU_ATTACHED 0x100

/* Makes an empty set. `*set` must hold PAPI_NULL. */
int PAPI_create_eventset(int *set);
/* Empties a stopped set and puts its options back. */
int PAPI_cleanup_eventset(int set);
/* Releases a set, which must be empty, and stores PAPI_NULL. */
int PAPI_destroy_eventset(int *set);
/* These add an event to a stopped set, if it can be counted beside the others. */
int PAPI_add_event(int set, int code);
int PAPI_add_named_event(int set, const char *name);
/* These take an event out of a stopped set. */
int PAPI_remove_event(int set, int code);
int PAPI_remove_named_event(int set, const char *name);
/* These add or remove several events. A positive result is how many succeeded before one failed. */
int PAPI_add_events(int set, int *codes, int number);
int PAPI_remove_events(int set, int *codes, int number);
/* Stores the set's events. `*number` is the room in `codes` on the way in, and how many were stored on
 * the way out. Room 0 asks for the size of the set. */
int PAPI_list_events(int set, int *codes, int *number);
/* Returns how many events the set has. */
int PAPI_num_events(int set);
/* Stores PAPI_RUNNING or PAPI_STOPPED, with any other bits that apply, such as PAPI_MULTIPLEXING. */
int PAPI_state(int set, int *state);
/* Limits the set to one component's events. */
int PAPI_assign_eventset_component(int set, int component);
/* Returns the index of the set's component. */
int PAPI_get_eventset_component(int set);

/* Counts the calling thread, or what the set is attached to, from zero. */
int PAPI_start(int set);
/* These store the counts, with one entry for each event in the order of adding. A stop also ends
 * counting, and accepts NULL. A read is safe in a signal handler. */
int PAPI_stop(int set, long long *values);
int PAPI_read(int set, long long *values);
/* Reads the counts, and also stores PAPI_get_real_cyc(). */
int PAPI_read_ts(int set, long long *values, long long *cycles);
/* Adds the counts to `values`, and resets them. */
int PAPI_accum(int set, long long *values);
/* Takes the counts back to zero. */
int PAPI_reset(int set);
/* Sets the counts, or the setting behind an event such as a power limit. */
int PAPI_write(int set, long long *values);

/* These make a stopped set count another thread, or go back to the thread that starts it. */
int PAPI_attach(int set, unsigned long tid);
int PAPI_detach(int set);

#define PAPI_MULTIPLEX_DEFAULT  0x0
#define PAPI_MULTIPLEX_FORCE_SW 0x1

/* Older programs call this before they multiplex. It is not needed. */
int PAPI_multiplex_init(void);
/* Lets the set's events take turns on the counters. Values become estimates. */
int PAPI_set_multiplex(int set);
/* Returns 1 if the set is multiplexed, and otherwise 0. */
int PAPI_get_multiplex(int set);

/* Sampling */

#define PAPI_OVERFLOW_FORCE_SW 0x40
#define PAPI_OVERFLOW_HARDWARE 0x80

#define PAPI_PROFIL_POSIX     0x0
#define PAPI_PROFIL_RANDOM    0x1
#define PAPI_PROFIL_WEIGHTED  0x2
#define PAPI_PROFIL_COMPRESS  0x4
#define PAPI_PROFIL_BUCKET_16 0x8
#define PAPI_PROFIL_BUCKET_32 0x10
#define PAPI_PROFIL_BUCKET_64 0x20
#define PAPI_PROFIL_FORCE_SW  0x40
#define PAPI_PROFIL_DATA_EAR  0x80
#define PAPI_PROFIL_INST_EAR  0x100
#define PAPI_PROFIL_BUCKETS   (PAPI_PROFIL_BUCKET_16 | PAPI_PROFIL_BUCKET_32 | PAPI_PROFIL_BUCKET_64)

/* Runs in a signal handler, on the thread that started the set. `context` is its ucontext_t. */
typedef void (*PAPI_overflow_handler_t)(int set, void *address, long long overflow_vector, void *context);

typedef struct _papi_sprofil {
    void *pr_base;     /* the buckets */
    unsigned pr_size;  /* their size in bytes */
    vptr_t pr_off;     /* the lowest address covered */
    unsigned pr_scale; /* 0x10000 is a bucket per two bytes; 2, with pr_off NULL, takes all the rest */
} PAPI_sprofil_t;

/* Calls `handler` once per `threshold` events. Threshold 0 turns that off. */
int PAPI_overflow(int set, int code, int threshold, int flags, PAPI_overflow_handler_t handler);
/* Turns a handler's vector into positions in the set. */
int PAPI_get_overflow_event_index(int set, long long overflow_vector, int *positions, int *number);
/* These keep histograms of the addresses at which the event overflows. */
int PAPI_profil(void *buckets, unsigned size, vptr_t offset, unsigned scale, int set, int code, int threshold,
                int flags);
int PAPI_sprofil(PAPI_sprofil_t *regions, int number, int set, int code, int threshold, int flags);

/* Threads */

#define PAPI_USR1_TLS        0x0
#define PAPI_USR2_TLS        0x1
#define PAPI_TLS_HIGH_LEVEL  0x2
#define PAPI_NUM_TLS         0x3
#define PAPI_TLS_USR1        PAPI_USR1_TLS
#define PAPI_TLS_USR2        PAPI_USR2_TLS
#define PAPI_TLS_NUM         PAPI_NUM_TLS
#define PAPI_TLS_ALL_THREADS 0x10

#define PAPI_USR1_LOCK 0x0
#define PAPI_USR2_LOCK 0x1
#define PAPI_NUM_LOCK  0x2
#define PAPI_LOCK_USR1 PAPI_USR1_LOCK
#define PAPI_LOCK_USR2 PAPI_USR2_LOCK
#define PAPI_LOCK_NUM  PAPI_NUM_LOCK

typedef unsigned long PAPI_thread_id_t;

/* What PAPI_get_thr_specific fills when the tag has PAPI_TLS_ALL_THREADS. */
typedef struct _papi_all_thr_spec {
    int num;
    PAPI_thread_id_t *id;
    void **data;
} PAPI_all_thr_spec_t;

/* Threads work without these three. `id` only supplies the numbers that name them. */
int PAPI_thread_init(unsigned long (*id)(void));
int PAPI_register_thread(void);
int PAPI_unregister_thread(void);
/* Returns the number that names the calling thread. */
unsigned long PAPI_thread_id(void);
/* Stores the numbers of at most `*number` known threads, and then how many there are. */
int PAPI_list_threads(unsigned long *ids, int *number);
/* These keep a pointer for each thread, under the tag PAPI_USR1_TLS or PAPI_USR2_TLS. */
int PAPI_get_thr_specific(int tag, void **data);
int PAPI_set_thr_specific(int tag, void *data);
/* These give the program two mutexes, PAPI_USR1_LOCK and PAPI_USR2_LOCK. */
int PAPI_lock(int lock);
int PAPI_unlock(int lock);

/* Timers */

/* These return the monotonic wall time. Its cycles are at the CPU's nominal rate. */
long long PAPI_get_real_cyc(void);
long long PAPI_get_real_nsec(void);
long long PAPI_get_real_usec(void);
/* These return the calling thread's CPU time. */
long long PAPI_get_virt_cyc(void);
long long PAPI_get_virt_nsec(void);
long long PAPI_get_virt_usec(void);

/* Components: these are the sources of events. */

typedef struct _papi_component_option {
    char name[PAPI_MAX_STR_LEN];
    char short_name[PAPI_MIN_STR_LEN];
    char description[PAPI_MAX_STR_LEN];
    char version[PAPI_MIN_STR_LEN];
    char support_version[PAPI_MIN_STR_LEN];
    char kernel_version[PAPI_MIN_STR_LEN];
    char disabled_reason[PAPI_HUGE_STR_LEN];
    int disabled; /* 0, or the PAPI_E* code that keeps it from working */
    char partially_disabled_reason[PAPI_HUGE_STR_LEN];
    int partially_disabled;
    int initialized;
    int CmpIdx;
    int num_cntrs;
    int num_mpx_cntrs;
    int num_preset_events;
    int num_native_events;
    int default_domain;
    int available_domains;
    int default_granularity;
    int available_granularities;
    int hardware_intr_sig;
    int component_type;
    char *pmu_names[PAPI_PMU_MAX];
    int reserved[8];
    unsigned int hardware_intr : 1;
    unsigned int precise_intr : 1;
    unsigned int posix1b_timers : 1;
    unsigned int kernel_profile : 1;
    unsigned int kernel_multiplex : 1;
    unsigned int fast_counter_read : 1;
    unsigned int fast_real_timer : 1;
    unsigned int fast_virtual_timer : 1;
    unsigned int attach : 1;
    unsigned int attach_must_ptrace : 1;
    unsigned int cntr_umasks : 1;
    unsigned int cpu : 1;
    unsigned int inherit : 1;
    unsigned int reserved_bits : 19;
} PAPI_component_info_t;

/* Returns how many components there are. They are numbered from 0, which is perf_event. */
int PAPI_num_components(void);
/* Starts a component and returns its record, or NULL if there is no such number. */
const PAPI_component_info_t *PAPI_get_component_info(int component);
/* Returns the number of the component with this name. */
int PAPI_get_component_index(const char *name);
/* These turn a component off. They must come before PAPI_library_init. */
int PAPI_disable_component(int component);
int PAPI_disable_component_by_name(const char *name);
/* These return how many events can be counted at once, by a component or by the CPU. */
int PAPI_num_cmp_hwctrs(int component);
int PAPI_num_hwctrs(void);

/* The machine */

#define PAPI_VENDOR_UNKNOWN       0
#define PAPI_VENDOR_INTEL         1
#define PAPI_VENDOR_AMD           2
#define PAPI_VENDOR_IBM           3
#define PAPI_VENDOR_CRAY          4
#define PAPI_VENDOR_SUN           5
#define PAPI_VENDOR_FREESCALE     6
#define PAPI_VENDOR_ARM           7
#define PAPI_VENDOR_MIPS          8
#define PAPI_VENDOR_ARM_ARM       0x41
#define PAPI_VENDOR_ARM_BROADCOM  0x42
#define PAPI_VENDOR_ARM_CAVIUM    0x43
#define PAPI_VENDOR_ARM_FUJITSU   0x46
#define PAPI_VENDOR_ARM_HISILICON 0x48
#define PAPI_VENDOR_ARM_APM       0x50
#define PAPI_VENDOR_ARM_QUALCOMM  0x51

/* A cache's `type` is several fields; each is followed by the macro that extracts it. */
#define PAPI_MH_TYPE_EMPTY       0x0
#define PAPI_MH_TYPE_INST        0x1
#define PAPI_MH_TYPE_DATA        0x2
#define PAPI_MH_TYPE_VECTOR      0x4
#define PAPI_MH_TYPE_TRACE       0x8
#define PAPI_MH_TYPE_UNIFIED     (PAPI_MH_TYPE_INST | PAPI_MH_TYPE_DATA)
#define PAPI_MH_CACHE_TYPE(type) ((type)&0xf)

#define PAPI_MH_TYPE_WT                  0x00
#define PAPI_MH_TYPE_WB                  0x10
#define PAPI_MH_CACHE_WRITE_POLICY(type) ((type)&0xf0)

#define PAPI_MH_TYPE_UNKNOWN                   0x000
#define PAPI_MH_TYPE_LRU                       0x100
#define PAPI_MH_TYPE_PSEUDO_LRU                0x200
#define PAPI_MH_TYPE_FIFO                      0x400
#define PAPI_MH_CACHE_REPLACEMENT_POLICY(type) ((type)&0xf00)

#define PAPI_MH_TYPE_RD_ALLOC                 0x10000
#define PAPI_MH_TYPE_WR_ALLOC                 0x20000
#define PAPI_MH_TYPE_RW_ALLOC                 0x40000
#define PAPI_MH_CACHE_ALLOCATION_POLICY(type) ((type)&0xf0000)

#define PAPI_MH_TYPE_TLB  0x1000
#define PAPI_MH_TYPE_PREF 0x2000

#define PAPI_MH_MAX_LEVELS            6
#define PAPI_MAX_MEM_HIERARCHY_LEVELS 4

typedef struct _papi_mh_tlb_info {
    int type;
    int num_entries;
    int page_size;
    int associativity;
} PAPI_mh_tlb_info_t;

typedef struct _papi_mh_cache_info {
    int type;
    int size; /* bytes */
    int line_size;
    int num_lines;
    int associativity;
} PAPI_mh_cache_info_t;

typedef struct _papi_mh_level_info {
    PAPI_mh_tlb_info_t tlb[PAPI_MH_MAX_LEVELS];
    PAPI_mh_cache_info_t cache[PAPI_MH_MAX_LEVELS];
} PAPI_mh_level_t;

typedef struct _papi_mh_info {
    int levels;
    PAPI_mh_level_t level[PAPI_MAX_MEM_HIERARCHY_LEVELS];
} PAPI_mh_info_t;

typedef struct _papi_hw_info {
    int ncpu;    /* per NUMA node */
    int threads; /* per core */
    int cores;   /* per socket */
    int sockets;
    int nnodes;
    int totalcpus;
    int vendor;
    char vendor_string[PAPI_MAX_STR_LEN];
    int model;
    char model_string[PAPI_MAX_STR_LEN];
    float revision;
    int cpuid_family;
    int cpuid_model;
    int cpuid_stepping;
    int cpu_max_mhz;
    int cpu_min_mhz;
    PAPI_mh_info_t mem_hierarchy;
    int virtualized;
    char virtual_vendor_string[PAPI_MAX_STR_LEN];
    char virtual_vendor_version[PAPI_MAX_STR_LEN];
    float mhz; /* the rate of PAPI_get_real_cyc */
    int clock_mhz;
    int reserved[8];
} PAPI_hw_info_t;

/* Describes the CPUs and their caches. */
const PAPI_hw_info_t *PAPI_get_hardware_info(void);

typedef enum {
    PAPI_DEV_TYPE_ID__CPU,
    PAPI_DEV_TYPE_ID__CUDA,
    PAPI_DEV_TYPE_ID__ROCM,
    PAPI_DEV_TYPE_ID__MAX_NUM
} PAPI_dev_type_id_e;

enum {
    PAPI_DEV_TYPE_ENUM__FIRST = 0,
    PAPI_DEV_TYPE_ENUM__CPU = 1 << PAPI_DEV_TYPE_ID__CPU,
    PAPI_DEV_TYPE_ENUM__CUDA = 1 << PAPI_DEV_TYPE_ID__CUDA,
    PAPI_DEV_TYPE_ENUM__ROCM = 1 << PAPI_DEV_TYPE_ID__ROCM,
    PAPI_DEV_TYPE_ENUM__ALL = (1 << PAPI_DEV_TYPE_ID__MAX_NUM) - 1
};

/* An attribute's name gives the type that `value` points to; CHAR is a const char *. */
typedef enum {
    PAPI_DEV_TYPE_ATTR__INT_PAPI_ID,
    PAPI_DEV_TYPE_ATTR__INT_VENDOR_ID,
    PAPI_DEV_TYPE_ATTR__CHAR_NAME,
    PAPI_DEV_TYPE_ATTR__INT_COUNT,
    PAPI_DEV_TYPE_ATTR__CHAR_STATUS
} PAPI_dev_type_attr_e;

typedef enum {
    PAPI_DEV_ATTR__CPU_CHAR_NAME,
    PAPI_DEV_ATTR__CPU_UINT_L1I_CACHE_SIZE,
    PAPI_DEV_ATTR__CPU_UINT_L1D_CACHE_SIZE,
    PAPI_DEV_ATTR__CPU_UINT_L2U_CACHE_SIZE,
    PAPI_DEV_ATTR__CPU_UINT_L3U_CACHE_SIZE,
    PAPI_DEV_ATTR__CPU_UINT_L1I_CACHE_LINE_SIZE,
    PAPI_DEV_ATTR__CPU_UINT_L1D_CACHE_LINE_SIZE,
    PAPI_DEV_ATTR__CPU_UINT_L2U_CACHE_LINE_SIZE,
    PAPI_DEV_ATTR__CPU_UINT_L3U_CACHE_LINE_SIZE,
    PAPI_DEV_ATTR__CPU_UINT_L1I_CACHE_LINE_COUNT,
    PAPI_DEV_ATTR__CPU_UINT_L1D_CACHE_LINE_COUNT,
    PAPI_DEV_ATTR__CPU_UINT_L2U_CACHE_LINE_COUNT,
    PAPI_DEV_ATTR__CPU_UINT_L3U_CACHE_LINE_COUNT,
    PAPI_DEV_ATTR__CPU_UINT_L1I_CACHE_ASSOC,
    PAPI_DEV_ATTR__CPU_UINT_L1D_CACHE_ASSOC,
    PAPI_DEV_ATTR__CPU_UINT_L2U_CACHE_ASSOC,
    PAPI_DEV_ATTR__CPU_UINT_L3U_CACHE_ASSOC,
    PAPI_DEV_ATTR__CPU_UINT_SOCKET_COUNT,
    PAPI_DEV_ATTR__CPU_UINT_NUMA_COUNT,
    PAPI_DEV_ATTR__CPU_UINT_CORE_COUNT,
    PAPI_DEV_ATTR__CPU_UINT_THREAD_COUNT,
    PAPI_DEV_ATTR__CPU_UINT_FAMILY,
    PAPI_DEV_ATTR__CPU_UINT_MODEL,
    PAPI_DEV_ATTR__CPU_UINT_STEPPING,
    PAPI_DEV_ATTR__CPU_UINT_NUMA_MEM_SIZE,
    PAPI_DEV_ATTR__CPU_UINT_THR_NUMA_AFFINITY,
    PAPI_DEV_ATTR__CPU_UINT_THR_PER_NUMA,
    PAPI_DEV_ATTR__CUDA_ULONG_UID,
    PAPI_DEV_ATTR__CUDA_CHAR_DEVICE_NAME,
    PAPI_DEV_ATTR__CUDA_UINT_WARP_SIZE,
    PAPI_DEV_ATTR__CUDA_UINT_SHM_PER_BLK,
    PAPI_DEV_ATTR__CUDA_UINT_SHM_PER_SM,
    PAPI_DEV_ATTR__CUDA_UINT_BLK_DIM_X,
    PAPI_DEV_ATTR__CUDA_UINT_BLK_DIM_Y,
    PAPI_DEV_ATTR__CUDA_UINT_BLK_DIM_Z,
    PAPI_DEV_ATTR__CUDA_UINT_GRD_DIM_X,
    PAPI_DEV_ATTR__CUDA_UINT_GRD_DIM_Y,
    PAPI_DEV_ATTR__CUDA_UINT_GRD_DIM_Z,
    PAPI_DEV_ATTR__CUDA_UINT_THR_PER_BLK,
    PAPI_DEV_ATTR__CUDA_UINT_SM_COUNT,
    PAPI_DEV_ATTR__CUDA_UINT_MULTI_KERNEL,
    PAPI_DEV_ATTR__CUDA_UINT_MAP_HOST_MEM,
    PAPI_DEV_ATTR__CUDA_UINT_MEMCPY_OVERLAP,
    PAPI_DEV_ATTR__CUDA_UINT_UNIFIED_ADDR,
    PAPI_DEV_ATTR__CUDA_UINT_MANAGED_MEM,
    PAPI_DEV_ATTR__CUDA_UINT_COMP_CAP_MAJOR,
    PAPI_DEV_ATTR__CUDA_UINT_COMP_CAP_MINOR,
    PAPI_DEV_ATTR__CUDA_UINT_BLK_PER_SM,
    PAPI_DEV_ATTR__ROCM_ULONG_UID,
    PAPI_DEV_ATTR__ROCM_CHAR_DEVICE_NAME,
    PAPI_DEV_ATTR__ROCM_UINT_WAVEFRONT_SIZE,
    PAPI_DEV_ATTR__ROCM_UINT_WORKGROUP_SIZE,
    PAPI_DEV_ATTR__ROCM_UINT_WAVE_PER_CU,
    PAPI_DEV_ATTR__ROCM_UINT_SHM_PER_WG,
    PAPI_DEV_ATTR__ROCM_UINT_WG_DIM_X,
    PAPI_DEV_ATTR__ROCM_UINT_WG_DIM_Y,
    PAPI_DEV_ATTR__ROCM_UINT_WG_DIM_Z,
    PAPI_DEV_ATTR__ROCM_UINT_GRD_DIM_X,
    PAPI_DEV_ATTR__ROCM_UINT_GRD_DIM_Y,
    PAPI_DEV_ATTR__ROCM_UINT_GRD_DIM_Z,
    PAPI_DEV_ATTR__ROCM_UINT_CU_COUNT,
    PAPI_DEV_ATTR__ROCM_UINT_SIMD_PER_CU,
    PAPI_DEV_ATTR__ROCM_UINT_COMP_CAP_MAJOR,
    PAPI_DEV_ATTR__ROCM_UINT_COMP_CAP_MINOR
} PAPI_dev_attr_e;

/* Each call gives the next kind of device among `kinds`, and fails after the last. */
int PAPI_enum_dev_type(int kinds, void **handle);
/* These store an attribute of a kind of device, or of one device of that kind. */
int PAPI_get_dev_type_attr(void *handle, PAPI_dev_type_attr_e attribute, void *value);
int PAPI_get_dev_attr(void *handle, int device, PAPI_dev_attr_e attribute, void *value);

/* The process */

typedef struct _papi_address_map {
    char name[PAPI_HUGE_STR_LEN];
    vptr_t text_start;
    vptr_t text_end;
    vptr_t data_start;
    vptr_t data_end;
    vptr_t bss_start;
    vptr_t bss_end;
} PAPI_address_map_t;

typedef struct _papi_program_info {
    char fullname[PAPI_HUGE_STR_LEN];
    PAPI_address_map_t address_info;
} PAPI_exe_info_t;

typedef struct _papi_shared_lib_info {
    PAPI_address_map_t *map;
    int count;
} PAPI_shlib_info_t;

/* In KiB, except `pagesize`, which is in bytes. */
typedef struct _dmem_t {
    long long peak;
    long long size;
    long long resident;
    long long high_water_mark;
    long long shared;
    long long text;
    long long library;
    long long heap;
    long long locked;
    long long stack;
    long long pagesize;
    long long pte;
} PAPI_dmem_info_t;

/* The same fields, as positions in a Fortran array. */
#define PAPIF_DMEM_VMPEAK     1
#define PAPIF_DMEM_VMSIZE     2
#define PAPIF_DMEM_RESIDENT   3
#define PAPIF_DMEM_HIGH_WATER 4
#define PAPIF_DMEM_SHARED     5
#define PAPIF_DMEM_TEXT       6
#define PAPIF_DMEM_LIBRARY    7
#define PAPIF_DMEM_HEAP       8
#define PAPIF_DMEM_LOCKED     9
#define PAPIF_DMEM_STACK      10
#define PAPIF_DMEM_PAGESIZE   11
#define PAPIF_DMEM_PTE        12
#define PAPIF_DMEM_MAXVAL     12

/* These give the names and the addresses of the program, and of its shared libraries. */
const PAPI_exe_info_t *PAPI_get_executable_info(void);
const PAPI_shlib_info_t *PAPI_get_shared_lib_info(void);
/* Stores how much memory the process uses. */
int PAPI_get_dmem_info(PAPI_dmem_info_t *memory);

/* Options */

/* Domain: the privilege levels at which events count. */
#define PAPI_DOM_USER       0x1
#define PAPI_DOM_KERNEL     0x2
#define PAPI_DOM_OTHER      0x4
#define PAPI_DOM_SUPERVISOR 0x8
#define PAPI_DOM_ALL        (PAPI_DOM_USER | PAPI_DOM_KERNEL | PAPI_DOM_OTHER | PAPI_DOM_SUPERVISOR)
#define PAPI_DOM_MIN        PAPI_DOM_USER
#define PAPI_DOM_MAX        PAPI_DOM_ALL
#define PAPI_DOM_HWSPEC     0x80000000

/* Granularity: whose events count. */
#define PAPI_GRN_THR     0x1 /* one thread's */
#define PAPI_GRN_PROC    0x2
#define PAPI_GRN_PROCG   0x4
#define PAPI_GRN_SYS     0x8  /* everything on one CPU */
#define PAPI_GRN_SYS_CPU 0x10 /* everything on every CPU */
#define PAPI_GRN_MIN     PAPI_GRN_THR
#define PAPI_GRN_MAX     PAPI_GRN_SYS_CPU

#define PAPI_INHERIT_NONE 0
#define PAPI_INHERIT_ALL  1

#define PAPI_DETACH           1
#define PAPI_DEBUG            2
#define PAPI_MULTIPLEX        3
#define PAPI_DEFDOM           4
#define PAPI_DOMAIN           5
#define PAPI_DEFGRN           6
#define PAPI_GRANUL           7
#define PAPI_DEF_MPX_NS       8
#define PAPI_MAX_MPX_CTRS     11
#define PAPI_PROFIL           12
#define PAPI_PRELOAD          13
#define PAPI_CLOCKRATE        14
#define PAPI_MAX_HWCTRS       15
#define PAPI_HWINFO           16
#define PAPI_EXEINFO          17
#define PAPI_MAX_CPUS         18
#define PAPI_ATTACH           19
#define PAPI_SHLIBINFO        20
#define PAPI_LIB_VERSION      21
#define PAPI_COMPONENTINFO    22
#define PAPI_DATA_ADDRESS     23
#define PAPI_INSTR_ADDRESS    24
#define PAPI_DEF_ITIMER       25
#define PAPI_DEF_ITIMER_NS    26
#define PAPI_CPU_ATTACH       27
#define PAPI_INHERIT          28
#define PAPI_USER_EVENTS_FILE 29

typedef int (*PAPI_debug_handler_t)(int code);
typedef char *PAPI_user_defined_events_file_t;

typedef struct _papi_debug_option {
    int level;
    PAPI_debug_handler_t handler;
} PAPI_debug_option_t;

typedef struct _papi_domain_option {
    int def_cidx;
    int eventset;
    int domain;
} PAPI_domain_option_t;

typedef struct _papi_granularity_option {
    int def_cidx;
    int eventset;
    int granularity;
} PAPI_granularity_option_t;

typedef struct _papi_inherit_option {
    int eventset;
    int inherit;
} PAPI_inherit_option_t;

typedef struct _papi_attach_option {
    int eventset;
    unsigned long tid;
} PAPI_attach_option_t;

typedef struct _papi_cpu_option {
    int eventset;
    unsigned int cpu_num;
} PAPI_cpu_option_t;

typedef struct _papi_multiplex_option {
    int eventset;
    int ns;
    int flags;
} PAPI_multiplex_option_t;

typedef struct _papi_mpx_info {
    int timer_sig;
    int timer_num;
    int timer_us;
} PAPI_mpx_info_t;

typedef struct _papi_itimer_option {
    int itimer_num;
    int itimer_sig;
    int ns;
    int flags;
} PAPI_itimer_option_t;

typedef struct _papi_preload_option {
    char lib_preload_env[PAPI_MAX_STR_LEN];
    char lib_preload_sep;
    char lib_dir_env[PAPI_MAX_STR_LEN];
    char lib_dir_sep;
} PAPI_preload_info_t;

typedef struct _papi_addr_range_option {
    int eventset;
    vptr_t start;
    vptr_t end;
    int start_off;
    int end_off;
} PAPI_addr_range_option_t;

typedef union {
    PAPI_preload_info_t preload;
    PAPI_debug_option_t debug;
    PAPI_inherit_option_t inherit;
    PAPI_granularity_option_t granularity;
    PAPI_granularity_option_t defgranularity;
    PAPI_domain_option_t domain;
    PAPI_domain_option_t defdomain;
    PAPI_attach_option_t attach;
    PAPI_cpu_option_t cpu;
    PAPI_multiplex_option_t multiplex;
    PAPI_itimer_option_t itimer;
    PAPI_hw_info_t *hw_info;
    PAPI_shlib_info_t *shlib_info;
    PAPI_exe_info_t *exe_info;
    PAPI_component_info_t *cmp_info;
    PAPI_addr_range_option_t addr;
    PAPI_user_defined_events_file_t events_file;
} PAPI_option_t;

/* These read an option. One that is a single number, such as PAPI_MAX_CPUS, is returned rather than
 * stored. */
int PAPI_get_opt(int option, PAPI_option_t *value);
int PAPI_get_cmp_opt(int option, PAPI_option_t *value, int component);
/* Sets an option, such as PAPI_DOMAIN or PAPI_INHERIT. A set's options may change whenever it is stopped. */
int PAPI_set_opt(int option, PAPI_option_t *value);
/* These change the defaults for sets that get their first event afterwards. */
int PAPI_set_domain(int domain);
int PAPI_set_cmp_domain(int domain, int component);
int PAPI_set_granularity(int granularity);
int PAPI_set_cmp_granularity(int granularity, int component);

/* Regions: these need no set-up. $PAPI_EVENTS chooses the events. */

/* Opens a region on this thread. The first call starts the library and the counters. */
int PAPI_hl_region_begin(const char *region);
/* Records the counts so far in the innermost open region of that name. */
int PAPI_hl_read(const char *region);
/* Closes the innermost open region, which must have that name. */
int PAPI_hl_region_end(const char *region);
/* Gives this thread's counters back. The next region takes them again. */
int PAPI_hl_stop(void);

/* Rates: the first call starts counting, and each later one covers the time since the last. */

/* These give the events per cycle: instructions, or an event of your choice. */
int PAPI_ipc(float *real_time, float *cpu_time, long long *instructions, float *ipc);
int PAPI_epc(int code, float *real_time, float *cpu_time, long long *reference_cycles, long long *cycles,
             long long *events, float *epc);
/* These give the millions of floating-point operations or instructions in each second of CPU time. */
int PAPI_flops_rate(int code, float *real_time, float *cpu_time, long long *operations, float *mflops);
int PAPI_flips_rate(int code, float *real_time, float *cpu_time, long long *instructions, float *mflips);
/* Gives the counters of the rate calls back. */
int PAPI_rate_stop(void);

/* The calls that PAPI 6 removed: each thread has one list of counters, and needs no set-up. */

/* Returns how many events can be counted at once. */
int PAPI_num_counters(void);
/* Starts counting these events on the calling thread. */
int PAPI_start_counters(int *codes, int number);
/* Read stores the counts and accum adds them; both then reset. `number` is the room in `values`. */
int PAPI_read_counters(long long *values, int number);
int PAPI_accum_counters(long long *values, int number);
/* Also ends any of the rate calls. `values` may be NULL. */
int PAPI_stop_counters(long long *values, int number);
/* The times and the count run from the first call; the rate covers the time since the last. */
int PAPI_flops(float *real_time, float *cpu_time, long long *operations, float *mflops);
int PAPI_flips(float *real_time, float *cpu_time, long long *instructions, float *mflips);

/* PAPI 4's PAPI_perror(code, text, size): copies the code's phrase, or prints it if `text` is NULL. */
int tally_perror_code(int code, char *text, int size);

#ifdef __GNUC__
#pragma GCC diagnostic pop
#pragma GCC visibility pop
#endif
#ifdef __cplusplus
}
#endif

/* The number of arguments picks the form of PAPI_perror. GCC and Clang can do that in C89 and
 * C++98 too, but only a system header may do it without a warning. */
#if defined(__cplusplus) && __cplusplus >= 201103L || defined(__STDC_VERSION__) && __STDC_VERSION__ >= 199901L
#define TALLY_HAS_VARIADIC_MACROS_
#elif defined(__GNUC__) && __INCLUDE_LEVEL__ > 0
#pragma GCC system_header
#define TALLY_HAS_VARIADIC_MACROS_
#endif
#ifdef TALLY_HAS_VARIADIC_MACROS_
#define TALLY_FOURTH_(a, b, c, d, ...) d
#define PAPI_perror(...)                                                                                     \
    TALLY_FOURTH_(__VA_ARGS__, tally_perror_code, PAPI_perror, PAPI_perror, 0)(__VA_ARGS__)
#endif

#endif
