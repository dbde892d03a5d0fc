#include "os/hardware.h"

#include "os/caches.h"
#include "os/cpu.h"
#include "os/cycles.h"
#include "os/failure.h"
#include "os/file.h"
#include "os/kernel.h"
#include "os/topology.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define STRING_SET(field, ...) snprintf(field, sizeof(field), __VA_ARGS__)

static void x86_describe(const struct cpu_identity *cpu, PAPI_hw_info_t *hardware)
{
    if (strcmp(cpu->vendor, "GenuineIntel") == 0)
        hardware->vendor = PAPI_VENDOR_INTEL;
    else if (strcmp(cpu->vendor, "AuthenticAMD") == 0 || strcmp(cpu->vendor, "HygonGenuine") == 0)
        hardware->vendor = PAPI_VENDOR_AMD;
    STRING_SET(hardware->vendor_string, "%s", cpu->vendor);
    if (!cpu_brand(hardware->model_string))
        STRING_SET(hardware->model_string, "family %u, model %u", cpu->family, cpu->model);
    hardware->cpuid_family = (int)cpu->family;
    hardware->cpuid_stepping = (int)cpu->stepping;
}

/* Arm cores hold no name of their own. */
static const struct {
    unsigned short implementer, part;
    char name[16];
} arm_cores[] = {
    {0x41, 0xd03, "Cortex-A53"},   {0x41, 0xd05, "Cortex-A55"},  {0x41, 0xd07, "Cortex-A57"},
    {0x41, 0xd08, "Cortex-A72"},   {0x41, 0xd0b, "Cortex-A76"},  {0x41, 0xd0c, "Neoverse N1"},
    {0x41, 0xd40, "Neoverse V1"},  {0x41, 0xd41, "Cortex-A78"},  {0x41, 0xd49, "Neoverse N2"},
    {0x41, 0xd4f, "Neoverse V2"},  {0x41, 0xd84, "Neoverse V3"}, {0x41, 0xd8e, "Neoverse N3"},
    {0x43, 0x0af, "ThunderX2"},    {0x46, 0x001, "A64FX"},       {0x46, 0x003, "Monaka"},
    {0x48, 0xd01, "TaiShan V110"}, {0xc0, 0xac3, "AmpereOne"},
};

/* PAPI's vendor number is the implementer, its family the architecture, and its stepping the variant. */
static void arm_describe(const struct cpu_identity *cpu, PAPI_hw_info_t *hardware)
{
    hardware->vendor = (int)cpu->family;
    STRING_SET(hardware->vendor_string, "ARM_%s", cpu->vendor);
    for (char *letter = hardware->vendor_string; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    STRING_SET(hardware->model_string, "%s part 0x%03x", cpu->vendor, cpu->model);
    for (size_t i = 0; i < sizeof arm_cores / sizeof *arm_cores; i++)
        if (arm_cores[i].implementer == cpu->family && arm_cores[i].part == cpu->model)
            STRING_SET(hardware->model_string, "%s %s", cpu->vendor, arm_cores[i].name);
    hardware->cpuid_family = 8;
    hardware->cpuid_stepping = (int)cpu->variant;
}

static void power_describe(const struct cpu_identity *cpu, PAPI_hw_info_t *hardware)
{
    static const struct {
        unsigned short version;
        char name[10];
    } models[] = {{0x4b, "POWER8E"}, {0x4c, "POWER8NVL"}, {0x4d, "POWER8"},
                  {0x4e, "POWER9"},  {0x80, "POWER10"},   {0x82, "Power11"}};
    hardware->vendor = PAPI_VENDOR_IBM;
    STRING_SET(hardware->vendor_string, "%s", cpu->vendor);
    STRING_SET(hardware->model_string, "POWER, version 0x%04x", cpu->model);
    for (size_t i = 0; i < sizeof models / sizeof *models; i++)
        if (models[i].version == cpu->model)
            STRING_SET(hardware->model_string, "%s", models[i].name);
}

static void identity_read(PAPI_hw_info_t *hardware)
{
    struct cpu_identity cpu;
    if (!cpu_identify(-1, &cpu)) {
        STRING_SET(hardware->vendor_string, "unknown");
        STRING_SET(hardware->model_string, "unknown");
        return;
    }
    if (cpu.architecture == CPU_POWER)
        power_describe(&cpu, hardware);
    else
        (cpu.architecture == CPU_X86 ? x86_describe : arm_describe)(&cpu, hardware);
    hardware->model = hardware->cpuid_model = (int)cpu.model;
    hardware->revision = (float)cpu.stepping;
}

/* An Arm guest has no register that says so; its firmware names the hypervisor. */
static void firmware_hypervisor_read(PAPI_hw_info_t *hardware)
{
    static const struct {
        char file[48], words[24], name[12];
    } signs[] = {
        {"/sys/hypervisor/type", "xen", "Xen"},
        {"/sys/class/dmi/id/sys_vendor", "QEMU", "QEMU"},
        {"/sys/class/dmi/id/sys_vendor", "VMware", "VMware"},
        {"/sys/class/dmi/id/sys_vendor", "Amazon EC2", "Amazon EC2"},
        {"/sys/class/dmi/id/product_name", "KVM", "KVM"},
        {"/sys/class/dmi/id/product_name", "Google Compute Engine", "Google"},
        {"/sys/class/dmi/id/product_name", "Virtual Machine", "Microsoft"},
        {"/sys/firmware/devicetree/base/compatible", "linux,dummy-virt", "QEMU"},
    };
    char text[256];
    /* Amazon's bare-metal instances have the same vendor as its virtual ones. */
    if (file_read(text, sizeof text, "/sys/class/dmi/id/product_name") > 0 && strstr(text, ".metal"))
        return;
    for (size_t i = 0; i < sizeof signs / sizeof *signs && !hardware->virtualized; i++)
        if (file_read(text, sizeof text, "%s", signs[i].file) > 0 && strstr(text, signs[i].words)) {
            hardware->virtualized = 1;
            STRING_SET(hardware->virtual_vendor_string, "%s", signs[i].name);
        }
}

static void hypervisor_read(PAPI_hw_info_t *hardware)
{
    uint32_t registers[4];
    if (!kernel_cpuid(1, 0, registers)) {
        firmware_hypervisor_read(hardware);
        return;
    }
    hardware->virtualized = (int)(registers[2] >> 31);
    if (hardware->virtualized && kernel_cpuid(0x40000000, 0, registers))
        memcpy(hardware->virtual_vendor_string, &registers[1], 3 * sizeof *registers);
}

int hardware_read(PAPI_hw_info_t *hardware)
{
    struct topology topology;
    const int error = topology_read(&topology);
    if (error)
        return fail_system(-error, "cannot read the CPU topology in /sys/devices/system");
    memset(hardware, 0, sizeof *hardware);
    hardware->totalcpus = topology.cpus;
    hardware->threads = topology.threads;
    hardware->sockets = topology.sockets;
    hardware->cores = (topology.cores + topology.sockets - 1) / topology.sockets;
    hardware->nnodes = topology.nodes;
    hardware->ncpu = (topology.cpus + topology.nodes - 1) / topology.nodes;

    hardware->mhz = (float)clock_mhz();
    hardware->clock_mhz = (int)(hardware->mhz + 0.5F);
    hardware->cpu_max_mhz = topology.max_mhz ? topology.max_mhz : hardware->clock_mhz;
    hardware->cpu_min_mhz = topology.min_mhz ? topology.min_mhz : hardware->clock_mhz;

    identity_read(hardware);
    hypervisor_read(hardware);
    caches_read(topology.first_cpu, &hardware->mem_hierarchy);
    tlbs_read(&hardware->mem_hierarchy);
    return PAPI_OK;
}
