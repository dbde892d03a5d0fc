/* A CUDA program that knows nothing of Tally. Each argument is a step:
 *
 *   gpuN new reset     use GPU N's primary context; make another; reset the device
 *   sN dN              a kernel of N blocks, in single or double precision
 *   inN outN           copy N bytes
 *   late               a kernel of one block from a handler at exit
 *   fork _exit kill    fork a child that exits at once; leave with no handlers; die
 *   hold               say "ready", and wait for a line
 */
#include "work.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static struct gpu gpu;

static void launch_late(void)
{
    gpu_fma32(&gpu, 1);
}

static void step_take(const char *step)
{
    const char *const digits = step + strcspn(step, "0123456789");
    const unsigned number = (unsigned)strtoul(digits, NULL, 10);
    if (strncmp(step, "gpu", 3) == 0)
        gpu = gpu_primary((int)number);
    else if (strcmp(step, "new") == 0)
        gpu = gpu_create(0);
    else if (strcmp(step, "reset") == 0)
        gpu_reset(&gpu);
    else if (*digits && (*step == 's' || *step == 'd'))
        (*step == 's' ? gpu_fma32 : gpu_fma64)(&gpu, number);
    else if (*digits && (*step == 'i' || *step == 'o'))
        (*step == 'i' ? gpu_copy_in : gpu_copy_out)(&gpu, number);
    else if (strcmp(step, "late") == 0)
        atexit(launch_late);
    else if (strcmp(step, "fork") == 0 && fork() == 0)
        exit(EXIT_SUCCESS);
    else if (strcmp(step, "fork") == 0)
        wait(NULL);
    else if (strcmp(step, "_exit") == 0)
        _exit(EXIT_SUCCESS);
    else if (strcmp(step, "kill") == 0)
        raise(SIGKILL);
    else if (strcmp(step, "hold") != 0 || puts("ready") < 0 || fflush(stdout) != 0 || getchar() != '\n')
        exit(2);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        step_take(argv[i]);
    return EXIT_SUCCESS;
}
