/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Valgrind's interface for tools, and the few parts of its core that the installed headers leave out. */
#pragma once

#include <pub_tool_basics.h>

#include <pub_tool_aspacemgr.h>
#include <pub_tool_clientstate.h>
#include <pub_tool_guest.h>
#include <pub_tool_libcassert.h>
#include <pub_tool_libcbase.h>
#include <pub_tool_libcfile.h>
#include <pub_tool_libcprint.h>
#include <pub_tool_libcproc.h>
#include <pub_tool_machine.h>
#include <pub_tool_mallocfree.h>
#include <pub_tool_options.h>
#include <pub_tool_threadstate.h>
#include <pub_tool_tooliface.h>
#include <pub_tool_vki.h>
#include <pub_tool_vkiscnums.h>

#include "components/instrument/protocol.h"

SysRes VG_(am_mmap_anon_float_valgrind)(SizeT length);
SysRes VG_(am_shared_mmap_file_float_valgrind)(SizeT length, UInt protection, Int fd, Off64T offset);
Int VG_(check_executable)(Bool *is_privileged, const HChar *path, Bool allows_privileged);
extern Bool VG_(clo_trace_children);
Bool VG_(extend_stack)(ThreadId thread, Addr address);
void VG_(discard_translations)(Addr start, ULong range, const HChar *who);
SysRes VG_(do_syscall)(UWord number, UWord, UWord, UWord, UWord, UWord, UWord, UWord, UWord);

/* A thread's registers are followed by a shadow of the same size, which is the tool's. Translated code
 * reaches that more cheaply than any other memory, so it holds what has happened since the thread last left
 * Valgrind's scheduler. */
struct shadow_state {
    ULong counts[COUNTS_EXACT];
    ULong *trace_end;
};

#define SHADOW_OFFSET(member) ((Int)(sizeof(VexGuestArchState) + offsetof(struct shadow_state, member)))

_Static_assert(sizeof(struct shadow_state) <= sizeof(VexGuestArchState), "the shadow has room");

#ifdef __x86_64__
#define STACK_POINTER_OFFSET offsetof(VexGuestArchState, guest_RSP)
#define RETURN_ADDRESS_BYTES 8 /* that a call pushes */
#define WIDENS_SCALARS       true
#define HAS_TAGGED_POINTERS  false
#else
#define STACK_POINTER_OFFSET offsetof(VexGuestArchState, guest_XSP)
#define RETURN_ADDRESS_BYTES 0
#define WIDENS_SCALARS       false
#define HAS_TAGGED_POINTERS  true /* the CPU ignores an address's top byte */
#endif

/* Zeroed pages, which take memory only once they are touched. */
static inline void *pages_allocate(SizeT size)
{
    const SysRes pages = VG_(am_mmap_anon_float_valgrind)(VG_PGROUNDUP(size));
    if (sr_isError(pages)) {
        VG_(fmsg)("tally: out of memory\n");
        VG_(exit)(1);
    }
    return (void *)sr_Res(pages);
}

static inline void pages_free(void *pages, SizeT size)
{
    VG_(am_munmap_valgrind)((Addr)pages, VG_PGROUNDUP(size));
}
