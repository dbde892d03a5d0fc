#include "namesakes.h"

KEPT static void helper(void)
{
    pages_touch(400);
}

int main(void)
{
    recorder_await(0); /* so that its own page faults come here */
    one();
    two();
    helper();
    return 0;
}
