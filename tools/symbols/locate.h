/* Finding the file that ran, and its debugging information: in place, or in folders that the user names.
 * Nothing is fetched over the network. */
#pragma once

#include "symbols/elf_file.h"

/* What a profile knows of a file. The size and time are for one that has no build id. */
struct file_identity {
    const char *path, *build_id;
    int64_t size, time;
};

/* Adds every ELF file at or under `folder` to those that are considered. False, with errno, if it cannot be
 * read. */
bool locate_add_folder(const char *folder);

/* Adds a file that the caller keeps open, and that may be gone from its place. The identity is copied. */
void locate_add_descriptor(int fd, const struct file_identity *identity);

/* Whether those folders have the file or its debugging information. */
bool locate_folders_have(const struct file_identity *identity);

/* The file that ran, or failing that one with only its debugging information. NULL, with `why` to follow its
 * path in a sentence, if there is neither. */
struct elf_file *locate_code(const struct file_identity *identity, const char **why);

/* A file with the DWARF of `code`, which may be `code` again, or else one with its full symbol table, or
 * NULL. */
struct elf_file *locate_debugging(const struct elf_file *code, const char *path);

/* The file to which dwz has moved part of `linking`, which gives its path and its build id; or NULL. */
struct elf_file *locate_supplement(const struct elf_file *linking, const char *link, const char *build_id);
