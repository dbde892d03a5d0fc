#include "symbols/disassembly.h"

#include "common/alloc.h"

#include <capstone/capstone.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#if CS_API_MAJOR >= 6
#define CS_ARCH_ARM64 CS_ARCH_AARCH64
#endif

#define CAPSTONE_FUNCTIONS(X) X(cs_open) X(cs_close) X(cs_option) X(cs_disasm) X(cs_free)

struct disassembler {
    csh handle;
#define X(name) __typeof__(name) *(name);
    CAPSTONE_FUNCTIONS(X)
#undef X
};

struct disassembler *disassembler_open(uint16_t machine, const char **why)
{
    *why = "only code for x86-64 and arm64 can be disassembled";
    if (machine != EM_X86_64 && machine != EM_AARCH64)
        return NULL;
    /* Its structs change from one major version to the next. */
    char name[32];
    snprintf(name, sizeof name, "libcapstone.so.%d", CS_API_MAJOR);
    void *const library = dlopen(name, RTLD_NOW);
    struct disassembler *const it = xcalloc(1, sizeof *it);
    bool found = library != NULL;
#define X(name) found = found && (it->name = (__typeof__(name) *)dlsym(library, #name));
    CAPSTONE_FUNCTIONS(X)
#undef X
    const bool is_x86 = machine == EM_X86_64;
    if (!found || it->cs_open(is_x86 ? CS_ARCH_X86 : CS_ARCH_ARM64,
                              is_x86 ? CS_MODE_64 : CS_MODE_LITTLE_ENDIAN, &it->handle) != CS_ERR_OK) {
        *why = found ? "Capstone was built without its architecture" : dlerror();
        free(it);
        return NULL;
    }
    if (is_x86) /* as objdump and perf write it */
        it->cs_option(it->handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
    return it;
}

void disassembler_close(struct disassembler *disassembler)
{
    disassembler->cs_close(&disassembler->handle);
    free(disassembler);
}

static bool is_branch(const char *mnemonic, uint16_t machine)
{
    static const char *const arm64[] = {"b", "bl", "cbz", "cbnz", "tbz", "tbnz"};
    const char *const last = strrchr(mnemonic, ' '), *const word = last ? last + 1 : mnemonic;
    if (machine == EM_X86_64)
        return *word == 'j' || strncmp(word, "call", 4) == 0 || strncmp(word, "loop", 4) == 0;
    for (size_t i = 0; i < COUNT_OF(arm64); i++)
        if (strcmp(word, arm64[i]) == 0)
            return true;
    return strncmp(word, "b.", 2) == 0;
}

bool disassemble(struct disassembler *disassembler, const struct machine_code *code, size_t at,
                 struct disassembled *instruction)
{
    cs_insn *found;
    if (disassembler->cs_disasm(disassembler->handle, code->bytes + at, code->size - at, code->address + at,
                                1, &found) != 1)
        return false;
    *instruction = (struct disassembled){.size = found->size};
    snprintf(instruction->text, sizeof instruction->text, *found->op_str ? "%-7s %s" : "%s%s",
             found->mnemonic, found->op_str);
    const char *last = strrchr(instruction->text, ' ');
    if (last && is_branch(found->mnemonic, code->machine) && (last[1] == '#' || last[1] == '0')) {
        char *end;
        const uint64_t target = strtoull(last + 1 + (last[1] == '#'), &end, 0);
        instruction->target = *end ? 0 : target;
    }
    disassembler->cs_free(found, 1);
    return true;
}
