#include "components/cuda/libraries.h"

#include "os/failure.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DRIVER_FILE    "libcuda.so.1"
#define PERFWORKS_FILE "libnvperf_host.so"
#define COUNT_OF(list) (sizeof(list) / sizeof *(list))
#define FORK_REMEDY                                                                                          \
    "fork before the first use of CUDA or of a cuda event, or start the child with exec (in Python, use "    \
    "the `spawn` method)"
#define CUPTI_REMEDY "set PAPI_CUDA_ROOT to a CUDA toolkit, or PAPI_CUDA_CUPTI to its libcupti.so"

struct libcuda_functions libcuda;
struct libcupti_functions libcupti;

static bool has_driver, has_cupti;
static _Atomic pid_t started_in;
static uint32_t cupti_version;
static char cupti_path[PATH_MAX];

static const char cupti_files[][16] = {"libcupti.so.13", "libcupti.so.12", "libcupti.so"};

static void *symbol_find(void *library, const char *name, const char **missing)
{
    void *const address = dlsym(library, name);
    if (!address && !*missing)
        *missing = name;
    return address;
}

int libcuda_load(void)
{
    if (has_driver)
        return PAPI_OK;
    void *const library = dlopen(DRIVER_FILE, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return fail(PAPI_ENOSUPP, "NVIDIA's driver is missing: there is no usable " DRIVER_FILE REMEDY
                                  "install the driver, and give a container the GPUs, as with `--gpus all`");
    const char *missing = NULL;
#define DRIVER_FIND(field, symbol, ...) libcuda.field = symbol_find(library, #symbol, &missing);
    DRIVER_FUNCTIONS(DRIVER_FIND)
    if (missing)
        return fail(PAPI_ENOSUPP,
                    "NVIDIA's driver is too old, and lacks %s" REMEDY "install one for CUDA 12 or later",
                    missing);
    has_driver = true;
    return PAPI_OK;
}

int libcuda_check_process(void)
{
    if (!started_in || started_in == getpid())
        return PAPI_OK;
    return fail_as(WRONG_STATE, PAPI_ENOSUPP,
                   "CUDA does not work in a process that was forked after it started" REMEDY FORK_REMEDY);
}

int libcuda_start(void)
{
    if (started_in)
        return libcuda_check_process();
    const int loaded = libcuda_load();
    if (loaded != PAPI_OK)
        return loaded;
    const int result = libcuda.init(0);
    if (result == DRIVER_NO_DEVICE)
        return fail(PAPI_ENOSUPP, "NVIDIA's driver shows this process no GPU" REMEDY
                                  "check CUDA_VISIBLE_DEVICES, and that the job was given a GPU");
    if (result == DRIVER_STUB_LIBRARY)
        return fail(PAPI_ENOSUPP, DRIVER_FILE " is the toolkit's stub, and not NVIDIA's driver" REMEDY
                                              "take its `stubs` folder off LD_LIBRARY_PATH");
    if (result == DRIVER_NOT_INITIALIZED)
        return fail(PAPI_ENOSUPP, "NVIDIA's driver does not start, as in a process that was forked after it "
                                  "used CUDA" REMEDY FORK_REMEDY);
    if (result)
        return libcuda_check(result, "start NVIDIA's driver"),
               fail_with_remedy(PAPI_ENOSUPP, "`nvidia-smi` must work first");
    started_in = getpid();
    return PAPI_OK;
}

/* Finding CUPTI */

static const char *variable(const char *name)
{
    const char *const value = secure_getenv(name);
    return value && *value ? value : NULL;
}

static void *file_open(const char *file)
{
    return file ? dlopen(file, RTLD_NOW | RTLD_LOCAL) : NULL;
}

/* A toolkit, in any of the layouts that NVIDIA, conda and pip have used. */
static void *toolkit_search(const char *root)
{
    static const char folders[][20] = {"lib64", "extras/CUPTI/lib64", "lib"};
    void *library = NULL;
    for (size_t folder = 0; root && folder < COUNT_OF(folders); folder++) {
        for (size_t file = 0; !library && file < COUNT_OF(cupti_files); file++) {
            char path[PATH_MAX];
            snprintf(path, sizeof path, "%s/%s/%s", root, folders[folder], cupti_files[file]);
            library = file_open(path);
        }
    }
    return library;
}

static void *loader_search(int flags)
{
    void *library = NULL;
    for (size_t file = 0; !library && file < COUNT_OF(cupti_files); file++)
        library = dlopen(cupti_files[file], RTLD_NOW | RTLD_LOCAL | flags);
    return library;
}

/* One that the program has loaded comes first, because two in a process fight over the driver's hooks. */
static void *cupti_search(const char *fallback)
{
    void *library;
    if ((library = loader_search(RTLD_NOLOAD)) || (library = file_open(fallback)) ||
        (library = toolkit_search(variable("PAPI_CUDA_ROOT"))) ||
        (library = toolkit_search(variable("CUDA_HOME"))) || (library = loader_search(0)) ||
        (library = toolkit_search(*TALLY_CUDA_ROOT ? TALLY_CUDA_ROOT : NULL)))
        return library;
    return toolkit_search("/usr/local/cuda");
}

static int cupti_load(const char *fallback, void **library)
{
    /* CUPTI asks for this by name, and then gets the one that is loaded. */
    const char *const perfworks = variable("PAPI_CUDA_PERFWORKS"), *const chosen =
                                                                       variable("PAPI_CUDA_CUPTI");
    if (perfworks && !file_open(perfworks))
        return fail(PAPI_ENOSUPP,
                    "PAPI_CUDA_PERFWORKS cannot be loaded: %.300s" REMEDY
                    "set it to a libnvperf_host.so, or unset it",
                    dlerror());
    if ((*library = chosen ? file_open(chosen) : cupti_search(fallback)))
        return PAPI_OK;
    if (chosen)
        return fail(PAPI_ENOSUPP,
                    "PAPI_CUDA_CUPTI cannot be loaded: %.300s" REMEDY "set it to a libcupti.so, or unset it",
                    dlerror());
    return fail(PAPI_ENOSUPP, "NVIDIA's CUPTI library was not found" REMEDY CUPTI_REMEDY);
}

static int cupti_open(const char *fallback, bool is_driver_proven)
{
    if (has_cupti)
        return PAPI_OK;
    void *library;
    const int result = cupti_load(fallback, &library);
    if (result != PAPI_OK)
        return result;
    const char *missing = NULL;
#define CUPTI_FIND(field, symbol, ...) libcupti.field = symbol_find(library, #symbol, &missing);
    CUPTI_FUNCTIONS(CUPTI_FIND)
    Dl_info where;
    snprintf(cupti_path, sizeof cupti_path, "%s",
             libcupti.version && dladdr(libcupti.version, &where) ? where.dli_fname : "that library");
    if (missing)
        return fail(PAPI_ENOSUPP,
                    "CUPTI is too old: %.300s lacks %s" REMEDY
                    "install CUDA 12.6 update 2 or later, and " CUPTI_REMEDY,
                    cupti_path, missing);
    /* This function came with 13.2, whose every call overflows the stack if there is no driver. */
    if (!is_driver_proven && dlsym(library, "cuptiProfilerHostGetSinglePassSets") &&
        libcuda_start() != PAPI_OK)
        return fail(PAPI_ENOSUPP,
                    "CUPTI is too new to run with no GPU: %.300s is 13.2 or later, which needs a working "
                    "driver" REMEDY "set PAPI_CUDA_ROOT to one of CUDA 12.6 to 13.1",
                    cupti_path);
    const int asked = libcupti_check(libcupti.version(&cupti_version), "get CUPTI's version");
    has_cupti = asked == PAPI_OK;
    return asked;
}

int libcupti_open(const char *fallback)
{
    return cupti_open(fallback, false);
}

int libcupti_open_within_driver(const char *fallback)
{
    started_in = getpid();
    return cupti_open(fallback, true);
}

/* Up to CUDA 12 its versions were small serial numbers. */
int libcupti_release(void)
{
    return cupti_version < 10000 ? 1200 : (int)(cupti_version / 100);
}

const char *libcupti_path(void)
{
    return cupti_path;
}

int libcupti_check_driver(void)
{
    int version = 0;
    const int result = libcuda_check(libcuda.version(&version), "get the driver's version");
    if (result != PAPI_OK || libcupti_release() / 100 <= version / 1000)
        return result;
    return fail(PAPI_ENOSUPP,
                "CUPTI is too new: %.300s is of CUDA %d, and the driver serves CUDA %d.%d" REMEDY
                "update the driver, or set PAPI_CUDA_ROOT to a toolkit of CUDA %d",
                cupti_path, libcupti_release() / 100, version / 1000, version % 1000 / 10, version / 1000);
}

/* CUPTI opens libnvperf_host.so with RTLD_DEEPBIND, at which a sanitizer's dlopen exits. */
static int sanitizer_check(void)
{
    void *const interceptor = dlsym(RTLD_DEFAULT, "__interceptor_dlopen");
    Dl_info sanitizer, opener;
    if (!interceptor || !dladdr(interceptor, &sanitizer) || !dladdr(dlsym(RTLD_DEFAULT, "dlopen"), &opener) ||
        sanitizer.dli_fbase != opener.dli_fbase)
        return PAPI_OK;
    return fail(PAPI_ENOSUPP, "CUPTI cannot load its counters into a program that has a sanitizer" REMEDY
                              "build it without -fsanitize, or use `tally stat -g gpu`");
}

/* The CUPTI of NVIDIA's toolkit looks for this only on the loader's path, and not beside itself. */
static void perfworks_load(void)
{
    const char *const slash = strrchr(cupti_path, '/');
    if (!slash || dlopen(PERFWORKS_FILE, RTLD_NOW | RTLD_LOCAL | RTLD_NOLOAD))
        return;
    char path[sizeof cupti_path + sizeof PERFWORKS_FILE];
    snprintf(path, sizeof path, "%.*s/" PERFWORKS_FILE, (int)(slash - cupti_path), cupti_path);
    file_open(path);
}

int libcupti_prepare_counters(void)
{
    static atomic_bool is_prepared;
    const int result = is_prepared ? PAPI_OK : sanitizer_check();
    if (result == PAPI_OK && !is_prepared) {
        perfworks_load();
        is_prepared = true;
    }
    return result;
}

/* Errors */

int libcuda_check(int result, const char *doing)
{
    const char *text = NULL;
    if (!result)
        return PAPI_OK;
    libcuda.explain(result, &text);
    return fail(PAPI_ECMP, "cannot %s: %.200s (CUDA error %d)", doing, text ? text : "no reason given",
                result);
}

static int configuration_fail(const char *cause, const char *remedy)
{
    return fail(PAPI_ENOSUPP, "CUPTI does not work %s" REMEDY "%s", cause, remedy);
}

int libcupti_check(int result, const char *doing)
{
    const char *text = NULL;
    switch (result) {
    case 0:
        return PAPI_OK;
    case RESULT_OUT_OF_MEMORY:
        return fail(PAPI_ENOMEM, "cannot %s: CUPTI is out of memory", doing);
    case RESULT_NO_PRIVILEGE:
        return fail(PAPI_EPERM,
                    "NVIDIA's driver keeps the GPU's counters from this user (ERR_NVGPUCTRPERM)" REMEDY
                    "run as root, or load the nvidia module with NVreg_RestrictProfilingToAdminUsers=0; "
                    "`tally stat -g gpu` needs neither");
    case RESULT_VIRTUAL_NO_PRIVILEGE:
        return fail(PAPI_EPERM, "the host keeps the counters from this virtual GPU" REMEDY
                                "have profiling turned on for this virtual machine");
    case RESULT_BUSY:
        return fail(PAPI_ECNFLCT,
                    "the GPU's counters are busy with another process or profiler" REMEDY
                    "count in one process for each GPU, end Nsight, and pause DCGM with `dcgmi profile "
                    "--pause`");
    case RESULT_SUBSCRIBED:
        return fail(PAPI_ECNFLCT, "another tool in this process has taken CUPTI's tracing" REMEDY
                                  "turn that tool's GPU tracing off");
    case RESULT_NOT_INITIALIZED:
        return fail(PAPI_ENOSUPP,
                    "CUPTI is too new for this driver, or cannot start: %.300s" REMEDY
                    "update the driver, or set PAPI_CUDA_ROOT to an older toolkit",
                    cupti_path);
    case RESULT_MIG:
        return configuration_fail("on this MIG instance", "use a whole GPU, or a newer driver and CUPTI");
    case RESULT_VIRTUAL:
        return configuration_fail("on this virtual GPU", "pass a whole GPU through to the machine");
    case RESULT_CONFIDENTIAL:
        return configuration_fail("under confidential computing", "put the GPU in its devtools mode");
    case RESULT_MINING:
        return configuration_fail("on a mining processor", "use another GPU");
    case RESULT_SLI:
        return configuration_fail("under SLI", "turn SLI off");
    case RESULT_WSL:
        return configuration_fail("under this WSL", "update Windows and its NVIDIA driver");
    default:
        libcupti.explain(result, &text);
        return fail(PAPI_ECMP,
                    "cannot %s: %.100s (CUPTI error %d)" REMEDY
                    "see whether Nsight Compute can profile here as this user",
                    doing, text ? text : "no reason given", result);
    }
}
