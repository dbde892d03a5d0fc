/* The sampler's watch on the code that a program loads, and on the functions that it looks up there. */
#pragma once

/* Stops the sampler for good if any code that is loaded could install a seccomp filter unseen. */
void libraries_check(void);
