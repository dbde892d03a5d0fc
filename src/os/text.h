/* Names and numbers as text. Unlike libc's functions, these ignore the program's locale. The tools
 * build text.c too, so it uses nothing else of the library. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

static inline bool text_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline char text_lower(char c)
{
    return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

static inline bool text_is_letter(char c)
{
    return text_lower(c) >= 'a' && text_lower(c) <= 'z';
}

static inline bool text_is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

/* These three ignore letter case. The first gives what follows `prefix`, or NULL. */
const char *text_after(const char *text, const char *prefix);
bool text_same(const char *left, const char *right);
/* Whether the first `length` bytes of `text` are `word`. */
bool text_spells(const char *text, size_t length, const char *word);

/* Cuts white space from both ends, in place. */
char *text_trim(char *text);

/* How many insertions, deletions, changes and swaps of neighbours make one word the other, where letter
 * case and the choice of punctuation are no difference. `limit` if it takes that many, or if a word has
 * 128 bytes or more. */
int text_distance(const char *a, size_t a_size, const char *b, size_t b_size, int limit);

/* The length of the UTF-8 character at `text`, or 0 if it is not well-formed. */
size_t text_utf8_length(const char *text);

/* Reads digits in `base`, or for base 0 a decimal or 0x number. Returns what follows it, or
 * NULL if there is no number or 64 bits cannot hold it. */
const char *text_to_unsigned(const char *text, int base, uint64_t *number);

/* A number such as 12, 0.5 or 2.3e-10: `digits` times ten to the `exponent`. */
struct decimal {
    uint64_t digits;
    int exponent;
    bool rounded; /* it had more digits than 64 bits hold */
};

/* Returns what follows the number, or NULL if there is none. */
const char *text_to_decimal(const char *text, struct decimal *number);
double decimal_value(const struct decimal *number);

/* Counts the CPUs in a list such as "0-3,8", and stores them if `cpus` is given. -EINVAL if it is no list. */
int text_to_cpus(const char *text, int *cpus);
