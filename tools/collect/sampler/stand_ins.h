/* The sampler's stand-ins for the C library's wrappers of the system calls that concern it.
 *
 * Unless hidden.h has a function for them, they go straight to the kernel, since an allocator may call them
 * before dlsym can be used. */
#pragma once

/* What to hand to a program that asks for the C library's own function of this name, or NULL. */
void *stand_in_named(const char *name);
