/* Writing this program's journal. All but journal_open are safe in the sampling signal's
 * handler, and need every signal blocked. */
#pragma once

#include "formats/recording.h"

#include <stdbool.h>
#include <stddef.h>

struct frame {
    uint64_t offset; /* in the image's file, or a journal_mark */
    uint32_t image;
};

/* Starts a journal, and lets go of any that was inherited. False with errno set. */
bool journal_open(const char *folder, const struct recording_settings *settings);

/* Keeps the first problem that is reported, for `tally record` to print. */
void journal_problem(const char *what, const char *why);
void journal_add_losses(long long lost, long long throttled);

/* Finds or adds the image that `image` and `path` describe. Needs the lock. 0 if full. */
uint32_t journal_image(const struct journal_image *image, const char *path);

/* A tree for one thread's samples; 0 if full. A retired tree may serve a later thread. */
uint32_t journal_tree(int thread);
void journal_retire(uint32_t tree);

/* Adds `values` to a path, given leaf first. Only the tree's thread may call this. */
void journal_charge(uint32_t tree, const struct frame *frames, size_t depth, const double *values);
