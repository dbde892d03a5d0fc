/* The journal's container: what is added can be read back, and damage costs only its own part. */
#include "os/journal_scan.h"
#include "support/work.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum { KIND = JOURNAL_PROFILE_KINDS, RECORDS = 20000, RECORD_SIZE = 32 };

static struct journal journal;
static char path[64];
static uint64_t bytes[1 << 18];

static int set_up(void **state)
{
    (void)state;
    strcpy(path, "/tmp/journal.XXXXXX");
    return journal_init(&journal, mkstemp(path), path);
}

static int tear_down(void **state)
{
    (void)state;
    journal_close(&journal);
    return unlink(path);
}

static int record_add(struct journal_stream *stream, uint64_t number)
{
    const uint64_t words[] = {number, ~number, number * number};
    return journal_add(stream, KIND, words, sizeof words);
}

static size_t file_fetch(void)
{
    const int fd = open(path, O_RDONLY);
    const ssize_t size = read(fd, bytes, sizeof bytes);
    close(fd);
    assert_between(size, 1, sizeof bytes - 1);
    return size;
}

/* Two streams take turns. */
static size_t file_make(void)
{
    struct journal_stream streams[] = {{.journal = &journal}, {.journal = &journal}};
    for (int i = 0; i < RECORDS; i++)
        assert_int_equal(record_add(&streams[i % 2], i), 0);
    for (int i = 0; i < 2; i++)
        assert_int_equal(journal_release(&journal, streams[i].block), 0);
    return file_fetch();
}

static int records_count(size_t size, bool is_damaged)
{
    struct journal_scan scan = {.bytes = bytes, .size = size};
    int count = 0;
    for (const struct journal_record *record; (record = journal_next(&scan)); count++) {
        const uint64_t *const words = (const uint64_t *)(record + 1);
        assert_true(record->kind == KIND && record->size == RECORD_SIZE);
        assert_true(words[1] == ~words[0] && words[2] == words[0] * words[0]);
        assert_true(journal.stream_count == 1 || scan.block->stream == words[0] % 2);
    }
    assert_int_equal(scan.is_damaged, is_damaged);
    return count;
}

static void test_records_come_back(void **state)
{
    (void)state;
    assert_int_equal(records_count(file_make(), false), RECORDS);
}

static void test_records_come_back_where_files_cannot_be_mapped(void **state)
{
    (void)state;
    journal.is_mapped = false;
    assert_int_equal(records_count(file_make(), false), RECORDS);
}

static void test_damage_costs_only_its_own_part(void **state)
{
    (void)state;
    const size_t size = file_make(), page = getpagesize();
    for (size_t bit = 0; bit < 8 * (size_t)RECORD_SIZE; bit++) {
        ((char *)bytes)[1024 + bit / 8] ^= (char)(1 << bit % 8);
        assert_int_equal(records_count(size, true), RECORDS - 1);
        ((char *)bytes)[1024 + bit / 8] ^= (char)(1 << bit % 8);
    }
    assert_between(records_count(size / 2, true), RECORDS / 4.0, RECORDS - 1);
    assert_int_equal(records_count(page, true), (page - sizeof(struct journal_block)) / RECORD_SIZE);
    memset(bytes, 0, page);
    assert_int_equal(records_count(size, true),
                     RECORDS - (page - sizeof(struct journal_block)) / RECORD_SIZE);
}

static void test_a_full_disk_is_an_error_until_there_is_room(void **state)
{
    (void)state;
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){100000, before.rlim_max});
    struct journal_stream stream = {.journal = &journal};
    int count = 0, error;
    while (!(error = record_add(&stream, count)))
        count++;
    setrlimit(RLIMIT_FSIZE, &before);
    assert_int_equal(error, EFBIG);
    assert_int_equal(record_add(&stream, count), 0);
    assert_int_equal(records_count(file_fetch(), false), count + 1);
    journal_release(&journal, stream.block);
}

static void test_it_goes_on_after_the_program_takes_its_descriptor(void **state)
{
    (void)state;
    FILE *const other = tmpfile();
    const int taken = dup2(fileno(other), journal.fd);
    assert_int_equal(records_count(file_make(), false), RECORDS);
    assert_int_equal(lseek(taken, 0, SEEK_END), 0);
    close(taken);
    fclose(other);
}

static void test_a_reader_can_tell_that_it_is_being_written(void **state)
{
    (void)state;
    const int fd = open(path, O_RDONLY);
    assert_true(journal_is_being_written(fd));
    journal_close(&journal);
    assert_false(journal_is_being_written(fd));
    close(fd);
}

#define journal_test(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        journal_test(test_records_come_back),
        journal_test(test_records_come_back_where_files_cannot_be_mapped),
        journal_test(test_damage_costs_only_its_own_part),
        journal_test(test_a_full_disk_is_an_error_until_there_is_room),
        journal_test(test_it_goes_on_after_the_program_takes_its_descriptor),
        journal_test(test_a_reader_can_tell_that_it_is_being_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
