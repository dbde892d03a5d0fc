/* without_huge_pages PROGRAM [ARGUMENT]... runs a test that counts page faults, with no huge pages. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc < 2) {
        fputs("usage: without_huge_pages PROGRAM [ARGUMENT]...\n", stderr);
        return 2;
    }
    /* A huge page takes one fault in place of 512, and only while the kernel has one free. */
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    execv(argv[1], argv + 1);
    perror(argv[1]);
    return EXIT_FAILURE;
}
