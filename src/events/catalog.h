/* The names of all three kinds of event, among those defined so far. The caller holds LOCK_CATALOG. */
#pragma once

/* Tries presets, then users' events, then natives. */
int catalog_find(const char *name, int *code);
/* NULL, with the failure recorded, for a code that no event has. */
const char *catalog_name(int code);
