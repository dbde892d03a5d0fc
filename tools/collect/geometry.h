/* The sizes of the caches and TLBs that instrumentation models. */
#pragma once

#include "components/instrument/protocol.h"

#define GEOMETRY_DEFAULT "l1i=32K/8,l1d=32K/8,l2=1M/16,l3=8M/16,itlb=128/8,dtlb=1024/8,line=64,page=4K"

/* `text` changes the default: it is a list in the same form, in which "host" stands for this machine's
 * caches. It may be NULL. False after a message. */
bool geometry_parse(const char *text, struct instrument_geometry *geometry);

/* In the form that is parsed. Free it. */
char *geometry_print(const struct instrument_geometry *geometry);
