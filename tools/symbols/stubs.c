#include "symbols/stubs.h"

#include "common/alloc.h"

#include <stdlib.h>
#include <string.h>

static uint32_t word_at(const uint8_t *bytes)
{
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* These give the address of the slot if a stub starts here, or else 0. */

static uint64_t slot_on_x86(const uint8_t *code, size_t size, uint64_t address)
{
    enum { BND = 0xf2, JUMP_SIZE = 6 };
    size_t at = size >= 4 && word_at(code) == 0xfa1e0ff3 ? 4 : 0; /* endbr64 */
    /* mold first moves the entry's number to r11. */
    at += at + 2 <= size && code[at] == 0x41 && code[at + 1] == 0xbb ? 6 : 0;
    at += at < size && code[at] == BND;
    if (at + JUMP_SIZE > size || code[at] != 0xff || code[at + 1] != 0x25)
        return 0;
    return address + at + JUMP_SIZE + (int32_t)word_at(code + at + 2);
}

static uint64_t slot_on_arm64(const uint8_t *code, size_t size, uint64_t address)
{
    const size_t at = size >= 4 && word_at(code) == 0xd503245f ? 4 : 0; /* bti c */
    if (at + 8 > size)
        return 0;
    const uint32_t adrp = word_at(code + at), ldr = word_at(code + at + 4);
    if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211) /* to x16, then to x17 */
        return 0;
    const uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3), sign = 1 << 20;
    return ((address + at) & ~0xfffULL) + (((pages ^ sign) - sign) << 12) + (ldr >> 10 & 0xfff) * 8ULL;
}

static uint32_t stub_add(struct stubs *stubs, struct stub stub)
{
    stubs->items = array_grow(stubs->items, stubs->count, sizeof stub);
    stubs->items[stubs->count] = stub;
    return stubs->count++;
}

static void slots_collect(struct stubs *stubs, struct spans *slots, const struct elf_file *file,
                          Elf_Scn *relocations, const GElf_Shdr *header)
{
    Elf_Scn *const table = elfutils.elf_getscn(file->elf, header->sh_link);
    Elf_Data *const data = elfutils.elf_getdata(relocations, NULL);
    GElf_Shdr table_header = {0};
    elfutils.gelf_getshdr(table, &table_header);
    GElf_Rela relocation;
    for (int i = 0; elfutils.gelf_getrela(data, i, &relocation); i++) {
        struct stub stub = {0};
        GElf_Sym symbol;
        switch (GELF_R_TYPE(relocation.r_info)) {
        case R_X86_64_IRELATIVE:
        case R_AARCH64_IRELATIVE:
            stub.resolver = relocation.r_addend;
            break;
        case R_X86_64_JUMP_SLOT:
        case R_X86_64_GLOB_DAT:
        case R_AARCH64_JUMP_SLOT:
            if (elfutils.gelf_getsym(elfutils.elf_getdata(table, NULL), (int)GELF_R_SYM(relocation.r_info),
                                     &symbol))
                stub.name = elfutils.elf_strptr(file->elf, table_header.sh_link, symbol.st_name);
            break;
        default:
            continue;
        }
        spans_add(slots, (struct span){relocation.r_offset, relocation.r_offset + 1,
                                       .number = stub_add(stubs, stub)});
    }
}

static void table_scan(struct stubs *stubs, const struct spans *slots, const struct elf_file *file,
                       const GElf_Shdr *header)
{
    const uint8_t *const code = elf_bytes_at(file, header->sh_offset, header->sh_size);
    const bool is_x86 = file->header.e_machine == EM_X86_64;
    const uint64_t end = header->sh_addr + header->sh_size;
    /* What comes before the first stub calls the loader. */
    struct span last = {header->sh_addr, end, .number = stub_add(stubs, (struct stub){0})};
    for (size_t at = 0; code && at < header->sh_size; at += is_x86 ? 8 : 4) {
        const uint64_t address = header->sh_addr + at;
        const struct span *const slot = span_holding(
            slots, (is_x86 ? slot_on_x86 : slot_on_arm64)(code + at, header->sh_size - at, address));
        if (!slot || slot->number == last.number)
            continue;
        last.high = address;
        if (last.low < last.high)
            spans_add(&stubs->spans, last);
        last = (struct span){address, end, .number = slot->number};
    }
    spans_add(&stubs->spans, last);
}

void stubs_collect(struct stubs *stubs, const struct elf_file *file)
{
    struct spans slots = {0};
    GElf_Shdr header;
    const char *name;
    if (file->header.e_machine != EM_X86_64 && file->header.e_machine != EM_AARCH64)
        return;
    for (Elf_Scn *section = NULL; (section = elf_section_next(file, section, &header, &name));)
        if (header.sh_type == SHT_RELA && header.sh_flags & SHF_ALLOC)
            slots_collect(stubs, &slots, file, section, &header);
    spans_sort(&slots);
    for (Elf_Scn *section = NULL; (section = elf_section_next(file, section, &header, &name));)
        if (header.sh_type == SHT_PROGBITS && (strncmp(name, ".plt", 4) == 0 || strcmp(name, ".iplt") == 0))
            table_scan(stubs, &slots, file, &header);
    spans_sort(&stubs->spans);
    free(slots.items);
}

void stubs_free(struct stubs *stubs)
{
    free(stubs->spans.items);
    free(stubs->items);
}
