/* The "estimates" of a thread in a report on regions: what is known of the error of each multiplexed call. */
#pragma once

#include "formats/lineage.h"
#include "formats/scanner.h"

/* Gives them to the merge, which must have had the thread's calls. A fault is left in the scanner. */
void region_estimates_read(struct json_scanner *scanner, const struct lineage *lineage);
