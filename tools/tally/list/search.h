/* Finds the presets, events and groups that `tally list` shows. */
#ifndef LIST_SEARCH_H
#define LIST_SEARCH_H

#include "list/view.h"

/* Adds all that match `pattern`, which may be NULL, to the view. */
void list_search(struct list_view *view, const char *pattern);

#endif
