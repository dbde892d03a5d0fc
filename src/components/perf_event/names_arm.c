/* Arm's driver opens any event number, and one that the core lacks reads zero for ever. The core
 * reports which of the architecture's common events it has, and sysfs lists just those. */
#include "components/perf_event/names_parts.h"
#include "os/failure.h"
#include "os/file.h"
#include "os/text.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>

enum {
    L1I_CACHE_REFILL = 0x01,
    L1I_TLB_REFILL = 0x02,
    L1D_CACHE_REFILL = 0x03,
    L1D_CACHE = 0x04,
    L1D_TLB_REFILL = 0x05,
    INST_RETIRED = 0x08,
    PC_WRITE_RETIRED = 0x0c,
    BR_MIS_PRED = 0x10,
    CPU_CYCLES = 0x11,
    BR_PRED = 0x12,
    L1I_CACHE = 0x14,
    BUS_CYCLES = 0x1d,
    BR_RETIRED = 0x21,
    STALL_FRONTEND = 0x23,
    STALL_BACKEND = 0x24,
    L1D_TLB = 0x25,
    L1I_TLB = 0x26,
    LL_CACHE_RD = 0x36,
    LL_CACHE_MISS_RD = 0x37,
    EXTENDED = 0x4000,
    CORE_SPECIFIC = 0xffff, /* stands for whichever such number the driver picks */
};

static struct listed {
    const struct pmu *pmu;
    uint64_t bits[2]; /* the events from 0, and from EXTENDED */
} known[PERF_LANES_MAX];

static bool is_common(unsigned event)
{
    return (event & ~EXTENDED) < 64;
}

static bool is_listed(const struct listed *listed, unsigned event)
{
    return is_common(event) && listed->bits[event >= EXTENDED] >> (event & 63) & 1;
}

static int listed_read(const struct pmu *pmu, struct listed *listed)
{
    struct file_names files;
    int error = file_list(&files, PMU_FOLDER "/%s/events", pmu->name);
    *listed = (struct listed){0};
    for (int i = 0; i < files.count && error >= 0; i++) {
        char text[PAPI_2MAX_STR_LEN];
        uint64_t event;
        error = (int)file_read(text, sizeof text, PMU_FOLDER "/%s/events/%s", pmu->name, files.names[i]);
        const char *const number = text_after(text, "event=");
        if (number && text_to_unsigned(number, 0, &event) && event <= CORE_SPECIFIC && is_common(event))
            listed->bits[event >= EXTENDED] |= 1ULL << (event & 63);
    }
    file_names_free(&files);
    if (error < 0 && error != -ENOENT)
        return fail_system(-error, "cannot read the events of %s", pmu->name);
    listed->pmu = pmu;
    return PAPI_OK;
}

/* What drivers/perf/arm_pmuv3.c makes of a generic event. */
static unsigned lane_event(const struct listed *listed, const struct perf_lane *lane)
{
    static const unsigned char hardware[] = {CPU_CYCLES,       INST_RETIRED,   L1D_CACHE,
                                             L1D_CACHE_REFILL, BR_RETIRED,     BR_MIS_PRED,
                                             BUS_CYCLES,       STALL_FRONTEND, STALL_BACKEND};
    static const unsigned char reads[][2] = {
        {L1D_CACHE, L1D_CACHE_REFILL}, {L1I_CACHE, L1I_CACHE_REFILL}, {LL_CACHE_RD, LL_CACHE_MISS_RD},
        {L1D_TLB, L1D_TLB_REFILL},     {L1I_TLB, L1I_TLB_REFILL},     {BR_PRED, BR_MIS_PRED},
    };
    const unsigned id = lane->config & 0xff, operation = lane->config >> 8 & 0xff,
                   miss = lane->config >> 16 & 1;
    if (lane->type == PERF_TYPE_HARDWARE) {
        if (id == PERF_COUNT_HW_BRANCH_INSTRUCTIONS && !is_listed(listed, BR_RETIRED) &&
            is_listed(listed, PC_WRITE_RETIRED))
            return PC_WRITE_RETIRED;
        return id < sizeof hardware ? hardware[id] : CORE_SPECIFIC;
    }
    if (lane->type == PERF_TYPE_HW_CACHE)
        return id < sizeof reads / sizeof *reads && operation == PERF_COUNT_HW_CACHE_OP_READ ? reads[id][miss]
                                                                                             : CORE_SPECIFIC;
    return lane->config & 0xffff;
}

/* An older kernel cannot send a generic event to one type of core, but takes the event's own number. */
static void generic_spell_out(struct naming *naming, struct perf_lane *lane, unsigned event)
{
    const bool generic = lane->type == PERF_TYPE_HARDWARE || lane->type == PERF_TYPE_HW_CACHE;
    if (!generic || !(lane->config >> 32) || pmu_takes_extended_type(lane->pmu))
        return;
    if (!is_common(event)) {
        naming_refuse(naming, TALLY_FAILURE_UNSUPPORTED, "use Linux 6.6 or later",
                      "this kernel cannot count it on more than one type of core");
        return;
    }
    lane->type = lane->pmu->type;
    lane->config = event;
}

int arm_check(struct naming *naming, struct perf_lane *lane)
{
    const struct pmu *const pmu = lane->pmu;
    if (!pmu || !text_after(pmu->name, "armv"))
        return PAPI_OK;
    struct listed *listed = known;
    while (listed < known + PERF_LANES_MAX - 1 && listed->pmu != pmu && listed->pmu)
        listed++;
    const int result = listed->pmu == pmu ? PAPI_OK : listed_read(pmu, listed);
    if (result != PAPI_OK)
        return result;

    const unsigned event = lane_event(listed, lane);
    /* Any real core has a cache and a branch predictor, and must then report these. */
    const bool is_silicon = is_listed(listed, L1D_CACHE) || is_listed(listed, L1D_CACHE_REFILL) ||
                            is_listed(listed, BR_PRED) || is_listed(listed, BR_MIS_PRED);
    if (is_common(event) && !is_listed(listed, event))
        naming_refuse(naming, TALLY_FAILURE_UNSUPPORTED, "`tally list` shows those that it has",
                      "the PMU %s does not report the event %#x, which would always read zero", pmu->name,
                      event);
    else if (!is_common(event) && !is_silicon)
        naming_refuse(naming, TALLY_FAILURE_UNSUPPORTED, NULL,
                      "the PMU %s reports no cache or branch events, so it is emulated or filtered, and an "
                      "event that it does not report would always read zero",
                      pmu->name);
    generic_spell_out(naming, lane, event);
    return PAPI_OK;
}

void arm_forget(void)
{
    memset(known, 0, sizeof known);
}
