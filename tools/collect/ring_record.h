/* What the recorder asks perf_event to put in its records, and how to read them. */
#pragma once

#include "collect/observation.h"

#include <linux/perf_event.h>

/* A record's size has 16 bits. */
enum { RING_RECORD_MAX = 1 << 16 };

/* These complete an event's attributes: for samples with this much of the stack, or for the history. */
void ring_record_ask_samples(struct perf_event_attr *attr, uint32_t stack_size);
void ring_record_ask_history(struct perf_event_attr *attr);

/* Where a record has its time, from its start. */
size_t ring_record_time_offset(const struct perf_event_header *header);

/* False for a record of no use. A sample's `id` is that of the event that took it. */
bool ring_record_read(const struct perf_event_header *record, bool is_history,
                      struct observation *observation, uint64_t *id);
