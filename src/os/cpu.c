#include "os/cpu.h"

#include "os/file.h"
#include "os/kernel.h"
#include "os/own_io.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CPU_FOLDER "/sys/devices/system/cpu"

enum { EAX, EBX, ECX, EDX };

static bool identify_x86(struct cpu_identity *identity)
{
    uint32_t name[4], signature[4];
    if (!kernel_cpuid(0, 0, name) || !kernel_cpuid(1, 0, signature))
        return false;
    identity->architecture = CPU_X86;
    memcpy(identity->vendor, &name[EBX], 4);
    memcpy(identity->vendor + 4, &name[EDX], 4);
    memcpy(identity->vendor + 8, &name[ECX], 4);

    uint32_t bits = signature[EAX];
    identity->stepping = bits & 0xf;
    identity->model = bits >> 4 & 0xf;
    identity->family = bits >> 8 & 0xf;
    if (identity->family == 0xf)
        identity->family += bits >> 20 & 0xff;
    if (identity->family >= 6)
        identity->model |= (bits >> 16 & 0xf) << 4;
    return true;
}

static void name_implementer(struct cpu_identity *identity)
{
    static const struct {
        uint8_t code;
        char name[15];
    } implementers[] = {
        {0x41, "ARM"},       {0x42, "Broadcom"},  {0x43, "Cavium"}, {0x46, "Fujitsu"},
        {0x48, "HiSilicon"}, {0x4e, "NVIDIA"},    {0x50, "APM"},    {0x51, "Qualcomm"},
        {0x61, "Apple"},     {0x6d, "Microsoft"}, {0xc0, "Ampere"},
    };
    snprintf(identity->vendor, sizeof identity->vendor, "0x%02x", identity->family);
    for (size_t i = 0; i < sizeof implementers / sizeof *implementers; i++)
        if (implementers[i].code == identity->family)
            snprintf(identity->vendor, sizeof identity->vendor, "%s", implementers[i].name);
}

static int identify_arm(int cpu, struct cpu_identity *identity)
{
    long long midr;
    const int error = file_read_number(&midr, CPU_FOLDER "/cpu%d/regs/identification/midr_el1", cpu);
    if (error < 0)
        return error;
    identity->architecture = CPU_ARM;
    identity->family = midr >> 24 & 0xff;
    identity->variant = midr >> 20 & 0xf;
    identity->model = midr >> 4 & 0xfff;
    identity->stepping = midr & 0xf;
    name_implementer(identity);
    return 0;
}

/* Only the first CPU's lines are read: for each, the kernel may interrupt it to learn its clock rate. */
static int identify_power(struct cpu_identity *identity)
{
    char text[256] = "";
    const int fd = kernel_open("/proc/cpuinfo", O_RDONLY);
    if (fd < 0)
        return fd;
    const ssize_t length = read(fd, text, sizeof text - 1);
    const int error = length < 0 ? -errno : -ENOENT;
    own_io_note(length);
    close(fd);
    const char *const pvr = strstr(text, "(pvr ");
    if (!pvr || !strcasestr(text, ": POWER"))
        return error;
    char *end;
    identity->architecture = CPU_POWER;
    identity->model = strtoul(pvr + strlen("(pvr "), &end, 16);
    identity->stepping = strtoul(end, NULL, 16);
    snprintf(identity->vendor, sizeof identity->vendor, "IBM");
    return 0;
}

/* A CPU that is offline has no MIDR file. */
static int first_online_cpu(void)
{
    int *cpus = NULL;
    int first = file_read_cpus(&cpus, CPU_FOLDER "/online") > 0 ? cpus[0] : 0;
    free(cpus);
    return first;
}

int cpu_read_identity(int cpu, struct cpu_identity *identity)
{
    *identity = (struct cpu_identity){0};
    const int error = identify_x86(identity) ? 0 : identify_arm(cpu < 0 ? first_online_cpu() : cpu, identity);
    return error == -ENOENT ? identify_power(identity) : error;
}

bool cpu_identify(int cpu, struct cpu_identity *identity)
{
    return cpu_read_identity(cpu, identity) == 0;
}

bool cpu_brand(char brand[CPU_BRAND_SIZE])
{
    char text[CPU_BRAND_SIZE] = "";
    brand[0] = '\0';
    for (uint32_t part = 0; part < 3; part++) {
        uint32_t registers[4];
        if (!kernel_cpuid(0x80000002 + part, 0, registers))
            return false;
        memcpy(text + part * sizeof registers, registers, sizeof registers);
    }
    /* Intel pads it on the left, and AMD on the right. */
    const char *start = text + strspn(text, " ");
    size_t length = strlen(start);
    while (length > 0 && start[length - 1] == ' ')
        length--;
    snprintf(brand, CPU_BRAND_SIZE, "%.*s", (int)length, start);
    return length > 0;
}

uint32_t cpu_architectural_events(void)
{
    uint32_t leaf[4];
    if (!kernel_cpuid(0xa, 0, leaf) || (leaf[EAX] & 0xff) == 0)
        return 0;
    /* EBX has a bit set for each event that is missing, and EAX says how many bits are valid. */
    uint32_t length = leaf[EAX] >> 24;
    return ~leaf[EBX] & (length >= 32 ? UINT32_MAX : (UINT32_C(1) << length) - 1);
}

bool cpu_is_intel(void)
{
    uint32_t name[4];
    return kernel_cpuid(0, 0, name) && memcmp(&name[EBX], "Genu", 4) == 0 &&
           memcmp(&name[ECX], "ntel", 4) == 0;
}

bool cpu_is_amd(const struct cpu_identity *cpu)
{
    return strcmp(cpu->vendor, "AuthenticAMD") == 0 || strcmp(cpu->vendor, "HygonGenuine") == 0;
}
