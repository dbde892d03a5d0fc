/* The events that `tally stat -g` counts for a group of metrics. */
#pragma once

#include "common/event_list.h"
#include "model/derived.h"

/* At least one name, so that a group that cannot work here has a reason to give. */
void group_list_members(const struct metric_group *group, struct event_list *members);

/* Defines those that are formulas. False if its members are the machine's own events, with nothing to define.
 */
bool group_define(const struct metric_group *group);

/* "a, b, c". Free the result. */
char *groups_join_names(void);
