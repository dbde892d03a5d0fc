/* Finds out whether the program's code has any call that would upset one of the library's short cuts.
 *
 * A call through libc's function of the same name shows among an object's imports. One through syscall(),
 * or in assembly, shows as an instruction that loads its number. Other code may load the same number, so
 * the answer errs towards yes. */
#pragma once

enum {
    LINKS_LONE_CALL = 1,   /* the kernel refuses it beside another thread, or applies it to only one */
    LINKS_USER_CHANGE = 2, /* libc applies it only to the threads that it knows */
    LINKS_PLUGINS = 4,     /* the program itself, and not only a library, can load more code */
    LINKS_PERF_EVENTS = 8, /* it could come by a perf event of its own, for which libc has no function */
    LINKS_UNKNOWN = 16,    /* not everything has been looked at yet */
};

/* Reads the imports of the objects that are loaded now. Not for a signal handler. */
void linked_calls_prepare(void);

/* What the imports showed. It makes no system call. */
unsigned linked_calls_by_name(void);

/* Searches the code of the program, and of each library that imports syscall(), for LINKS_LONE_CALL. Each
 * call takes on only a part of a large program. For one caller at a time. Safe in a signal handler. */
unsigned linked_calls_by_number(void);
