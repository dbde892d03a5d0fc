/* The few things that need the CPU's own instructions. Each port provides:
 *
 *   ARCH_READS_COUNTERS   whether events may be read in user space; if not, every read is a system call
 *   arch_counter(n)       hardware counter n, as the control page numbers it, less 1
 *   arch_ticks()          the CPU's steady cycle clock, or 0 if it has none
 *   arch_thread()         a number that no other live thread has
 *   arch_syscall(...)     a system call that returns -errno
 *   arch_syscall6(...)    the same with six arguments
 *   arch_cpuid(...)       x86's CPUID
 *   arch_pc(context)      the address at which a signal arrived
 *   arch_registers(...)   the general registers at that moment, and their size
 *
 * To find system calls in code, whose instructions lie at multiples of ARCH_INSTRUCTION_ALIGNMENT:
 *
 *   arch_number_loaded(code)       the constant that an instruction loads where a call's number may go, or -1
 *   arch_load_leads_to_call(...)   whether the next ARCH_CALL_BYTES may make that call, by themselves or
 *                                  through libc's syscall() */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

#if defined(__x86_64__)
#include "os/arch/x86_64.h"
#elif defined(__aarch64__)
#include "os/arch/arm64.h"
#else
#include "os/arch/generic.h"
#endif
