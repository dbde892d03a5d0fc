/* A stand-in for NVIDIA's libnvidia-ml.so.1, with three GPUs: a data-centre board with no fan, one
 * that this job may not use, and an old one that reports neither energy nor power. */
#pragma once

#include <stdbool.h>

extern struct stand_in {
    int users;       /* inits less shutdowns */
    int process;     /* the last to init; no other gets an answer */
    int init_status; /* what nvmlInit_v2 returns */
    bool lost, root;
    unsigned limit, power;
    unsigned long long energy;
    void (*during_power)(void);
} stand_in;
