/* The input is a Go program's .gopclntab. */
#include "symbols/go_table.h"
#include "fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct go_place place;
    for (uint64_t address = 0x1000; address < 0x1040; address += 7) {
        if (!go_table_find(&(struct go_table){data, size, 0x1000, 32}, address, &place))
            continue;
        require(address - place.low < place.high - place.low);
        require(strlen(place.function) < size && (!place.file || strlen(place.file) < size));
    }
    return 0;
}
