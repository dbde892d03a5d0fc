/* Stand-ins for the CUDA driver, and for those calls of CUPTI that need a GPU. They are compiled against
 * NVIDIA's headers, and abort on any call that breaks the order in those headers and in CUPTI's guide.
 *
 *   STAND_IN_GPUS    their chips, as in GH100,GA100; CUDA_VISIBLE_DEVICES applies
 *   STAND_IN_FAULT   what goes wrong, read at each call; see the uses of has_fault()
 *   STAND_IN_LOCKS   a folder of locks, through which processes find each other's counters busy
 */
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define require(condition)                                                                                   \
    ((condition) ? (void)0 : (fprintf(stderr, "stand-in: %s needs %s\n", __func__, #condition), abort()))

enum { KERNEL_NS = 1000, COPY_NS = 500 };

struct CUctx_st {
    unsigned long long id; /* 0 once it is destroyed */
    int device, retains;
};

struct gpu_work {
    int copy_direction; /* 0 for a kernel */
    uint64_t bytes, threads, ffma, dfma;
};

/* CUPTI's stand-in fills these. The last three run under the driver's lock. */
extern struct driver_hooks {
    void (*api_call)(const char *function, bool is_exit, CUresult result);
    void (*context_created)(CUcontext context);
    void (*work)(CUcontext context, const struct gpu_work *work);
    void (*finished)(CUcontext context);
    void (*context_destroyed)(CUcontext context);
} driver_hooks;

bool has_fault(const char *name);
/* Whether cuInit has got far enough in this very process for CUPTI to be called. */
bool driver_is_up(void);
void driver_lock(void);
void driver_unlock(void);
CUcontext driver_context(void);
const char *driver_chip(int device);
/* Its number whatever CUDA_VISIBLE_DEVICES says. */
int driver_board(int device);
