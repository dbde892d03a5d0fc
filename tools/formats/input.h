/* Reading a file that may be gzipped, through zlib. */
#pragma once

#include <stddef.h>
#include <zlib.h>

/* The most that a file may hold, once it is unpacked, unless its reader streams it. */
#define INPUT_SIZE_MAX ((size_t)1 << 30)
#define TOO_LARGE      "it is larger than 1 GiB, the most that can be read"

/* Why the last read failed, or NULL. */
const char *input_error(gzFile file);

/* Copies the first bytes, and a terminator, to `head`, and leaves them to be read. A byte order mark is
 * dropped. */
size_t input_peek(gzFile file, char *head, size_t room);

/* All the rest, and a terminator. Free `*bytes` in any case. Returns NULL, or what is wrong. */
const char *input_read_all(gzFile file, char **bytes, size_t *size);

/* A journal, and JSON whose keys were sorted, are not read from start to end. So this puts a temporary copy
 * in the place of standard input. Returns NULL, or what is wrong. */
const char *input_spool(void);
/* The path itself, or that of standard input for "-". */
const char *input_path(const char *path);
