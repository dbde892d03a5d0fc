/* The input is a journal of regions. It is read as it is, and again with its checks put right, so that a
 * change reaches what lies behind them. Whatever opens must give valid JSON. */
#include "fuzz/fuzz.h"

#include "formats/load.h"
#include "formats/region_journal.h"
#include "os/journal_scan.h"

#include <jansson.h>
#include <stddef.h>
#include <sys/mman.h>
#include <unistd.h>

static void checks_mend(char *bytes, size_t size)
{
    for (size_t page = 0; page + sizeof(struct journal_block) <= size; page += JOURNAL_PAGE) {
        struct journal_block *const block = (void *)(bytes + page);
        if (memcmp(block->magic, JOURNAL_MAGIC, sizeof block->magic) != 0)
            continue;
        block->check = journal_sum(0, block, offsetof(struct journal_block, check));
        for (size_t at = page + sizeof *block; at + sizeof(struct journal_record) <= size;) {
            struct journal_record *const record = (void *)(bytes + at);
            if (record->size == 0 || record->size % 8 != 0 || record->size > size - at)
                break;
            journal_seal(record, record->kind, record->size);
            at += record->size;
        }
    }
}

static void journal_try(const char *bytes, size_t size)
{
    for (struct journal_scan scan = {.bytes = bytes, .size = size}; journal_next(&scan);)
        require(scan.at <= size);

    const int file = memfd_create("journal", 0), text = memfd_create("json", 0);
    require(file >= 0 && text >= 0 && write(file, bytes, size) == (ssize_t)size);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    struct region_journal *journal;
    if (!region_journal_open(&journal, path) && journal) {
        require(region_journal_write(journal, text) && lseek(text, 0, SEEK_SET) == 0);
        FILE *const stream = fdopen(dup(text), "r");
        json_error_t error;
        json_t *const root = json_loadf(stream, 0, &error);
        require(root || json_error_code(&error) == json_error_numeric_overflow);
        json_decref(root);
        fclose(stream);
        region_journal_close(journal);

        struct model model;
        bool is_mixed;
        free(load(&model, (char *[]){path}, 1, &is_mixed));
        model_free(&model);
    }
    close(file);
    close(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *const bytes = calloc(size + !size, 1);
    require(bytes);
    if (size > 0)
        memcpy(bytes, data, size);
    journal_try(bytes, size);
    checks_mend(bytes, size);
    journal_try(bytes, size);
    free(bytes);
    return 0;
}
