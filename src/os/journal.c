#include "os/journal.h"

#include "os/descriptor.h"
#include "os/write.h"

#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* Linux 5.14 */
#endif

/* Blocks double up to this size, so that a quiet stream is small and a busy one makes few system calls. */
enum { BLOCK_USUAL = 128 << 10 };

#define BTRFS    UINT32_C(0x9123683e)
#define BCACHEFS UINT32_C(0xca451a4e)

/* The lock lasts as long as any descriptor or mapping of this open file, and so ends with the process. */
static int keep_locked(int fd)
{
    fd = descriptor_keep(fd);
    if (fd >= 0)
        fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK});
    return fd;
}

bool journal_is_being_written(int fd)
{
    struct flock lock = {.l_type = F_WRLCK};
    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

int journal_init(struct journal *journal, int fd, const char *path)
{
    struct stat status;
    journal->fd = -1;
    const int error = fstat(fd, &status) != 0 ? errno : strlen(path) >= PATH_MAX ? ENAMETOOLONG : 0;
    if (error) {
        close(fd);
        return error;
    }
    if ((fd = keep_locked(fd)) < 0)
        return -fd;
    void *const trial = mmap(NULL, JOURNAL_PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (trial != MAP_FAILED)
        munmap(trial, JOURNAL_PAGE);
    journal->is_mapped = trial != MAP_FAILED;
    struct statfs system;
    journal->copies_on_write = journal->is_mapped && fstatfs(fd, &system) == 0 &&
                               ((uint32_t)system.f_type == BTRFS || (uint32_t)system.f_type == BCACHEFS);
    journal->device = status.st_dev;
    journal->inode = status.st_ino;
    memcpy(journal->path, path, strlen(path) + 1);
    journal->size = 0;
    journal->size_limit = 0;
    journal->stream_count = 0;
    journal->fd = fd;
    return 0;
}

void journal_close(struct journal *journal)
{
    const int fd = atomic_exchange(&journal->fd, -1);
    if (fd >= 0)
        descriptor_release(fd);
}

int journal_descriptor(struct journal *journal)
{
    int old = journal->fd;
    if (old < 0 || descriptor_is_intact(old))
        return old < 0 ? -EBADF : old;
    int fd = open(journal->path, O_RDWR | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return -errno;
    struct stat status;
    if (fstat(fd, &status) != 0 || status.st_dev != journal->device || status.st_ino != journal->inode) {
        close(fd);
        return -ESTALE;
    }
    /* The old number is never released, since another thread may be about to check it. */
    if ((fd = keep_locked(fd)) < 0 || atomic_compare_exchange_strong(&journal->fd, &old, fd))
        return fd;
    descriptor_release(fd);
    return old;
}

/* Unlike fallocate, a write works everywhere, does not wait for a file server, and leaves the pages in
 * memory. */
static int zeros_write(int fd, uint64_t offset, size_t size)
{
    static char zeros[BLOCK_USUAL];
    int error = 0;
    for (size_t done = 0; done < size && !error; done += sizeof zeros)
        error = write_fully(fd, zeros, MIN(size - done, sizeof zeros), (off_t)(offset + done));
    return error;
}

bool journal_is_short_of_room(struct journal *journal)
{
    enum { PLENTY = 1 << 30 };
    struct statfs system;
    return journal->copies_on_write && (fstatfs(journal_descriptor(journal), &system) != 0 ||
                                        (uint64_t)system.f_bavail * (uint64_t)system.f_bsize < PLENTY);
}

int journal_wake(void *bytes, size_t size)
{
    const size_t page = (size_t)getpagesize(), before = (uintptr_t)bytes % page;
    /* This fails where a store would raise SIGBUS. */
    if (madvise((char *)bytes - before, before + size, MADV_POPULATE_WRITE) == 0)
        return 0;
    if (errno == EFAULT || errno == ENOMEM)
        return errno == EFAULT ? ENOSPC : ENOMEM;
    volatile char *const first = bytes;
    for (size_t at = 0; at < size; at += page - (before + at) % page)
        first[at] = first[at];
    return 0;
}

static int block_map(struct journal *journal, uint64_t offset, size_t size, struct journal_block **block)
{
    if (journal->size_limit && offset + size > journal->size_limit)
        return ENOMEM;
    const int fd = journal_descriptor(journal);
    int error = fd < 0 ? -fd : zeros_write(fd, offset, size);
    if (error)
        return error;
    *block = journal->is_mapped
                 ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset)
                 : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (*block == MAP_FAILED)
        return errno;
    madvise(*block, size, MADV_DONTFORK);
    if ((error = journal_wake(*block, size)))
        munmap(*block, size);
    return error;
}

int journal_extend(struct journal_stream *stream, size_t size)
{
    if (size > JOURNAL_RECORD_MAX)
        return EMSGSIZE;
    struct journal *const journal = stream->journal;
    struct journal_block *const last = stream->block, *block = NULL;
    const size_t grown = last ? MIN(2 * last->size, BLOCK_USUAL) : 0, page = (size_t)getpagesize();
    size = roundup(MAX(sizeof *block + size, grown), page);
    const uint64_t offset = atomic_fetch_add(&journal->size, size);
    const int error = block_map(journal, offset, size, &block);
    if (error) {
        /* If another stream has gone past it, this leaves a gap, which readers skip. */
        atomic_compare_exchange_strong(&journal->size, &(uint64_t){offset + size}, offset);
        return error;
    }
    struct journal_block header = {.version = JOURNAL_VERSION,
                                   .size = (uint32_t)size,
                                   .offset = offset,
                                   .stream = last ? last->stream : journal->stream_count++,
                                   .number = last ? last->number + 1 : 0,
                                   .used = sizeof header};
    /* Until it has its magic, readers take the block for a gap. */
    memcpy(block, &header, sizeof header);
    memcpy(header.magic, JOURNAL_MAGIC, sizeof header.magic);
    block->check = journal_sum(0, &header, offsetof(struct journal_block, check));
    atomic_thread_fence(memory_order_release);
    memcpy(block->magic, header.magic, sizeof header.magic);
    atomic_thread_fence(memory_order_release);
    if (last)
        last->is_continued = true;
    stream->block = block;
    journal_flush(journal, block);
    return 0;
}

int journal_flush(struct journal *journal, const struct journal_block *block)
{
    if (!block || journal->is_mapped)
        return 0;
    const int fd = journal_descriptor(journal);
    return fd < 0 ? -fd : write_fully(fd, block, block->used, (off_t)block->offset);
}

int journal_release(struct journal *journal, struct journal_block *block)
{
    const int error = journal_flush(journal, block);
    if (block)
        munmap(block, block->size);
    return error;
}

void journal_rest(struct journal *journal, struct journal_block *block)
{
    journal_flush(journal, block);
    if (journal->is_mapped)
        madvise(block, block->size, MADV_DONTNEED);
}

int journal_add(struct journal_stream *stream, unsigned kind, const void *bytes, size_t size)
{
    if (size > JOURNAL_RECORD_MAX)
        return EMSGSIZE;
    const size_t whole = sizeof(struct journal_record) + roundup(size, 8);
    if (!journal_has_room(stream, whole)) {
        struct journal_block *const full = stream->block;
        int error = journal_extend(stream, whole);
        if (error || (error = journal_release(stream->journal, full)))
            return error;
    }
    struct journal_record *const record = journal_end(stream);
    if (size > 0)
        memcpy(record + 1, bytes, size);
    journal_seal(record, kind, whole);
    journal_commit(stream, whole);
    return 0;
}
