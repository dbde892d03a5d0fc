/* What `perf stat -e` takes around an event's name: a group in braces, and a label. */
#pragma once

#include "common/event_list.h"

/* Appends the members of "{a,b}:u", each with the group's modifiers. Any other word is a group of one.
 * A weak group, as in "{a,b}:W", may be split. False after a message. */
bool spelling_split_group(const char *word, struct event_list *members, bool *is_weak);

/* Whether `name` is `event`, with or without perf's modifiers. */
bool spelling_is_event(const char *name, const char *event);

/* A name that the library knows for one of perf's caches of one word, such as "LLC:u", and otherwise a copy.
 * The library leaves such words to the vendors, who have events called L1D and ITLB. */
char *spelling_complete_cache(const char *name);

/* The event's name without its name= term, and in `*label` that term's value or NULL. Both are to be freed.
 */
char *spelling_take_label(const char *word, char **label);
