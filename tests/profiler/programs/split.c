/* split [MILLISECONDS [DEPTH]]: two threads spend 75% and 25% of that time each in two functions,
 * under frames of 256 bytes. */
#include "burn.h"

#include <pthread.h>
#include <stdlib.h>

static int duration = 400, depth = 200;

BURNER(three_quarters)
BURNER(one_quarter)

KEPT static int descend(int levels)
{
    volatile char padding[256];
    padding[levels % 256] = 1;
    if (levels > 1)
        return descend(levels - 1) + padding[levels % 256];
    three_quarters(duration * 3 / 4);
    one_quarter(duration / 4);
    /* What does not fit in a sample is read from the living thread. */
    recorder_await(1);
    return padding[1];
}

KEPT static void *worker(void *unused)
{
    descend(depth);
    NO_TAIL_CALL();
    return unused;
}

int main(int argc, char **argv)
{
    duration = argc > 1 ? atoi(argv[1]) : duration;
    depth = argc > 2 ? atoi(argv[2]) : depth;
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        if (pthread_create(&threads[i], NULL, worker, NULL) != 0)
            return 1;
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
