/* The failure for an unknown name, with the nearest known one. */
#pragma once

/* Returns PAPI_ENOEVNT. The caller holds LOCK_CATALOG. */
int suggest_fail(const char *name);
