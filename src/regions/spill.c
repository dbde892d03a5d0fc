#include "regions/spill.h"

#include "os/descriptor.h"
#include "regions/folder.h"
#include "regions/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <unistd.h>

enum { FIRST_EXTENT = 1 << 18 };

static atomic_int scratch = -1;
static _Atomic uint64_t reserved;

static int scratch_create(void)
{
    const int fd = descriptor_keep(folder_create_scratch());
    int none = -1;
    if (fd >= 0 && !atomic_compare_exchange_strong(&scratch, &none, fd))
        descriptor_release(fd);
    return fd < 0 ? -fd : 0;
}

/* -1 if the program has closed it: the number may by now be a file of the program's. */
static int scratch_descriptor(void)
{
    const int fd = scratch;
    return fd >= 0 && descriptor_is_intact(fd) ? fd : -1;
}

void spill_disown(void)
{
    const int fd = atomic_exchange(&scratch, -1);
    if (fd >= 0)
        descriptor_release(fd);
    reserved = 0;
}

/* The stretch from `position` that lies in one extent. */
struct piece {
    int extent;
    uint64_t offset;
    size_t length;
};

static struct piece piece_at(uint64_t position, size_t length)
{
    const int extent = 63 - __builtin_clzll(position / FIRST_EXTENT + 1);
    const uint64_t size = (uint64_t)FIRST_EXTENT << extent, offset = position + FIRST_EXTENT - size;
    return (struct piece){extent, offset, length < size - offset ? length : size - offset};
}

int spill_write(struct spill *spill, uint64_t position, const void *bytes, size_t length)
{
    int error = scratch >= 0 ? 0 : scratch_create();
    const int fd = scratch_descriptor();
    if (!error && fd < 0)
        error = EBADF;
    for (size_t done = 0; done < length && !error;) {
        const struct piece piece = piece_at(position + done, length - done);
        for (; spill->extent_count <= piece.extent; spill->extent_count++)
            spill->extents[spill->extent_count] =
                atomic_fetch_add(&reserved, (uint64_t)FIRST_EXTENT << spill->extent_count);
        error = write_fully(fd, (const char *)bytes + done, piece.length,
                            (off_t)(spill->extents[piece.extent] + piece.offset));
        done += piece.length;
    }
    return error;
}

int spill_read(const struct spill *spill, uint64_t position, void *bytes, size_t length)
{
    const int fd = scratch_descriptor();
    if (fd < 0)
        return EBADF;
    for (size_t done = 0; done < length;) {
        const struct piece piece = piece_at(position + done, length - done);
        const ssize_t got = pread(fd, (char *)bytes + done, piece.length,
                                  (off_t)(spill->extents[piece.extent] + piece.offset));
        if (got > 0)
            done += got;
        else if (got == 0 || errno != EINTR)
            return got == 0 ? EIO : errno;
    }
    return 0;
}

void spill_release(const struct spill *spill, uint64_t position)
{
    const int fd = scratch_descriptor();
    for (struct piece piece; fd >= 0 && (piece = piece_at(position, SIZE_MAX)).extent < spill->extent_count;
         position += piece.length)
        fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                  (off_t)(spill->extents[piece.extent] + piece.offset), (off_t)piece.length);
}
