#include "os/write.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

/* Takes the blocked signal that a failed write has just raised. */
static void signal_discard(int number)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    sigtimedwait(&only, NULL, &(struct timespec){0});
}

int write_fully(int fd, const void *bytes, size_t length, off_t offset)
{
    sigset_t fatal, before;
    sigemptyset(&fatal);
    sigaddset(&fatal, SIGXFSZ);
    sigaddset(&fatal, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &fatal, &before);

    int error = 0;
    for (size_t done = 0; done < length && !error;) {
        const char *const rest = (const char *)bytes + done;
        const ssize_t written =
            offset < 0 ? write(fd, rest, length - done) : pwrite(fd, rest, length - done, offset + done);
        if (written > 0)
            done += written;
        else if (written == 0 || errno != EINTR)
            error = written == 0 ? ENOSPC : errno;
    }
    if (error == EFBIG || error == EPIPE)
        signal_discard(error == EFBIG ? SIGXFSZ : SIGPIPE);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}
