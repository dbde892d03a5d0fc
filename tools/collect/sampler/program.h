/* Telling from its file whether a program can take the sampler. The recorder compiles this in too.
 * It allocates nothing, since it may run in the child of a vfork. */
#pragma once

#include "collect/sampler/mailbox.h"

/* The dynamic loader of the calling program. */
struct file_id loader_identify(void);

/* True only if the program, or the interpreter of a script, is loaded by `loader`, gains no rights, and links
 * no sanitizer. Where `search_path` is not NULL, a name with no slash is looked for there. */
bool program_takes_sampler(const char *name, const char *search_path, struct file_id loader);
