#include "classic.h"

const char classic_help[] = "Usage: papi_hardware_avail\n"
                            "Describe this machine's processors and GPUs.\n";

#define LABEL "%-38s: "

struct listed_device_type {
    void *handle;
    int id, vendor, count;
    const char *name, *status;
};

static bool kind_next(struct listed_device_type *kind)
{
    if (PAPI_enum_dev_type(PAPI_DEV_TYPE_ENUM__ALL, &kind->handle) != PAPI_OK)
        return false;
    classic_require(PAPI_get_dev_type_attr(kind->handle, PAPI_DEV_TYPE_ATTR__INT_PAPI_ID, &kind->id));
    classic_require(PAPI_get_dev_type_attr(kind->handle, PAPI_DEV_TYPE_ATTR__INT_VENDOR_ID, &kind->vendor));
    classic_require(PAPI_get_dev_type_attr(kind->handle, PAPI_DEV_TYPE_ATTR__INT_COUNT, &kind->count));
    classic_require(PAPI_get_dev_type_attr(kind->handle, PAPI_DEV_TYPE_ATTR__CHAR_NAME, &kind->name));
    classic_require(PAPI_get_dev_type_attr(kind->handle, PAPI_DEV_TYPE_ATTR__CHAR_STATUS, &kind->status));
    return true;
}

/* 0 if the machine does not say. */
static unsigned number_of(const struct listed_device_type *kind, int device, PAPI_dev_attr_e attribute)
{
    unsigned value;
    return PAPI_get_dev_attr(kind->handle, device, attribute, &value) == PAPI_OK ? value : 0;
}

static void name_print(const struct listed_device_type *kind, int device, PAPI_dev_attr_e attribute)
{
    const char *name;
    printf(LABEL "%d\n", "Id", device);
    if (PAPI_get_dev_attr(kind->handle, device, attribute, &name) == PAPI_OK)
        printf(LABEL "%s\n", "Name", name);
}

static void caches_print(const struct listed_device_type *kind)
{
    /* The attributes of each property run in this order. */
    static const char *const labels[] = {"L1i Cache", "L1d Cache", "L2 Cache", "L3 Cache"};
    for (unsigned i = 0; i < COUNT_OF(labels); i++) {
        unsigned size = number_of(kind, 0, PAPI_DEV_ATTR__CPU_UINT_L1I_CACHE_SIZE + i);
        if (size)
            printf(LABEL "Size/LineSize/Lines/Assoc %uKB/%uB/%u/%u\n", labels[i], size >> 10,
                   number_of(kind, 0, PAPI_DEV_ATTR__CPU_UINT_L1I_CACHE_LINE_SIZE + i),
                   number_of(kind, 0, PAPI_DEV_ATTR__CPU_UINT_L1I_CACHE_LINE_COUNT + i),
                   number_of(kind, 0, PAPI_DEV_ATTR__CPU_UINT_L1I_CACHE_ASSOC + i));
    }
}

static void node_print(const struct listed_device_type *kind, int node, int threads)
{
    char label[40];
    snprintf(label, sizeof label, "Numa Node %d Memory", node);
    printf(LABEL "%uMB\n", label, number_of(kind, node, PAPI_DEV_ATTR__CPU_UINT_NUMA_MEM_SIZE));
    snprintf(label, sizeof label, "Numa Node %d Threads", node);
    printf(LABEL, label);
    for (int thread = 0; thread < threads; thread++)
        if (number_of(kind, thread, PAPI_DEV_ATTR__CPU_UINT_THR_NUMA_AFFINITY) == (unsigned)node)
            printf("%d ", thread);
    putchar('\n');
}

static void cpu_print(const struct listed_device_type *kind)
{
    const PAPI_hw_info_t *hw = classic_hardware();
    printf(LABEL "%s (%d,0x%x)\n", "Vendor", kind->name, kind->vendor, kind->vendor);
    name_print(kind, 0, PAPI_DEV_ATTR__CPU_CHAR_NAME);
    printf(LABEL "Family/Model/Stepping %d/%d/%d 0x%02x/0x%02x/0x%02x\n", "CPUID", hw->cpuid_family,
           hw->cpuid_model, hw->cpuid_stepping, hw->cpuid_family, hw->cpuid_model, hw->cpuid_stepping);
    printf(LABEL "%d\n", "Sockets", hw->sockets);
    printf(LABEL "%d\n", "Numa regions", hw->nnodes);
    printf(LABEL "%d\n", "Cores per socket", hw->cores);
    printf(LABEL "%d\n", "Cores per NUMA region", hw->ncpu);
    printf(LABEL "%d\n", "SMT threads per core", hw->threads);
    caches_print(kind);
    for (int node = 0; node < hw->nnodes; node++)
        node_print(kind, node, hw->totalcpus);
    putchar('\n');
}

static void gpu_print(const struct listed_device_type *kind, int device)
{
    static const struct {
        const char *label;
        PAPI_dev_attr_e attribute;
    } facts[] = {
        {"Warp size", PAPI_DEV_ATTR__CUDA_UINT_WARP_SIZE},
        {"Max threads per block", PAPI_DEV_ATTR__CUDA_UINT_THR_PER_BLK},
        {"Max blocks per multiprocessor", PAPI_DEV_ATTR__CUDA_UINT_BLK_PER_SM},
        {"Max shared memory per block", PAPI_DEV_ATTR__CUDA_UINT_SHM_PER_BLK},
        {"Max shared memory per multiprocessor", PAPI_DEV_ATTR__CUDA_UINT_SHM_PER_SM},
        {"Multiprocessor count", PAPI_DEV_ATTR__CUDA_UINT_SM_COUNT},
        {"Wavefront size", PAPI_DEV_ATTR__ROCM_UINT_WAVEFRONT_SIZE},
        {"SIMD per compute unit", PAPI_DEV_ATTR__ROCM_UINT_SIMD_PER_CU},
        {"Max threads per workgroup", PAPI_DEV_ATTR__ROCM_UINT_WORKGROUP_SIZE},
        {"Max waves per compute unit", PAPI_DEV_ATTR__ROCM_UINT_WAVE_PER_CU},
        {"Max shared memory per workgroup", PAPI_DEV_ATTR__ROCM_UINT_SHM_PER_WG},
        {"Compute unit count", PAPI_DEV_ATTR__ROCM_UINT_CU_COUNT},
    };
    bool is_cuda = kind->id == PAPI_DEV_TYPE_ID__CUDA;
    printf(LABEL "%s\n", "Vendor", kind->name);
    name_print(kind, device,
               is_cuda ? PAPI_DEV_ATTR__CUDA_CHAR_DEVICE_NAME : PAPI_DEV_ATTR__ROCM_CHAR_DEVICE_NAME);
    for (size_t i = 0; i < COUNT_OF(facts); i++) {
        unsigned value = number_of(kind, device, facts[i].attribute); /* 0 for the other vendor's */
        if (value)
            printf(LABEL "%u\n", facts[i].label, value);
    }
    PAPI_dev_attr_e major =
        is_cuda ? PAPI_DEV_ATTR__CUDA_UINT_COMP_CAP_MAJOR : PAPI_DEV_ATTR__ROCM_UINT_COMP_CAP_MAJOR;
    if (number_of(kind, device, major))
        printf(LABEL "%u.%u\n", "Compute capability", number_of(kind, device, major),
               number_of(kind, device, major + 1));
    putchar('\n');
}

int classic_main(int argc, char **argv)
{
    classic_refuse_arguments(argc, argv);
    struct listed_device_type kind = {0};
    puts("Device Summary -----------------------------------------------------------------\n"
         "Vendor           DevCount");
    while (kind_next(&kind))
        printf("%-18s (%d)\n \\-> Status: %s\n\n", kind.name, kind.count, kind.status);

    puts("Device Information -------------------------------------------------------------");
    for (kind = (struct listed_device_type){0}; kind_next(&kind);) {
        if (kind.id == PAPI_DEV_TYPE_ID__CPU && kind.count > 0)
            cpu_print(&kind);
        for (int device = 0; kind.id != PAPI_DEV_TYPE_ID__CPU && device < kind.count; device++)
            gpu_print(&kind, device);
    }
    classic_print_rule('-');
    return EXIT_SUCCESS;
}
