#include "components/cuda/session.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct gpu_session *gpu_session_map(void)
{
    const char *const path = secure_getenv(GPU_SESSION_VARIABLE);
    const int fd = path ? open(path, O_RDWR | O_CLOEXEC | O_NOCTTY) : -1;
    if (fd < 0)
        return NULL;
    struct stat status;
    struct gpu_session *session = MAP_FAILED;
    if (fstat(fd, &status) == 0 && status.st_size == sizeof *session)
        session = mmap(NULL, sizeof *session, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    if (session == MAP_FAILED)
        return NULL;
    if (session->version == GPU_SESSION_VERSION)
        return session;
    gpu_session_unmap(session);
    return NULL;
}

void gpu_session_unmap(struct gpu_session *session)
{
    if (session)
        munmap(session, sizeof *session);
}
