/* Keeping the sampler's descriptors from a program that closes all it has, or picks numbers. */
#pragma once

/* Moves `given` to a high number, which it returns. To the program that number is never open.
 * With no such number to be had, closes `given`, sets errno and returns -errno. */
int descriptor_adopt(int given);
