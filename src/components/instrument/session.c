#include "components/instrument/session.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static struct instrument_session *session_map(const char *path)
{
    const int saved = errno, fd = open(path, O_RDWR | O_CLOEXEC);
    struct stat status;
    void *mapped = MAP_FAILED;
    if (fd >= 0 && fstat(fd, &status) == 0 && status.st_size == sizeof(struct instrument_session))
        mapped = mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (fd >= 0)
        close(fd);
    errno = saved;
    return mapped == MAP_FAILED ? NULL : mapped;
}

struct instrument_session *session_find(void)
{
    static struct instrument_session *_Atomic found;
    struct instrument_session *session = found;
    if (session)
        return session;
    session = (struct instrument_session *)session_request(REQUEST_SESSION, NULL);
    const char *const path = session ? NULL : secure_getenv(INSTRUMENT_SESSION_VARIABLE);
    if (path)
        session = session_map(path);
    if (!session || session->version != INSTRUMENT_VERSION)
        return NULL;
    found = session;
    return session;
}
