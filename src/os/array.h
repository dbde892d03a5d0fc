/* Arrays that grow by one item at a time. */
#pragma once

#include <stdlib.h>

enum { ARRAY_ROOM_MIN = 4 };

/* Returns the array with room for one more than its `count` items, or without memory NULL, and then it is
 * unchanged. The room follows from the count, so the array must have grown from NULL through this alone. */
static inline void *array_extend(void *array, size_t count, size_t size)
{
    if (!array)
        return reallocarray(NULL, ARRAY_ROOM_MIN, size);
    const int is_full = count >= ARRAY_ROOM_MIN && (count & (count - 1)) == 0;
    return is_full ? reallocarray(array, 2 * count, size) : array;
}
