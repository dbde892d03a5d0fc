#include "events/user_file.h"

#include "components/perf_event/names.h"
#include "events/catalog.h"
#include "events/native.h"
#include "events/preset_machine.h"
#include "events/user.h"
#include "os/failure.h"
#include "os/file.h"
#include "os/lock.h"
#include "os/name_table.h"
#include "os/text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FILE_SIZE_MAX = 16 << 20, BAD_LINES_MAX = 1000 };

struct constant {
    struct formula *value;
    char name[];
};

struct definitions_reader {
    const char *origin;
    bool prints;
    int line;
    struct name_table constants;
    bool applies;        /* the last run of CPU lines names this machine */
    bool after_cpu_line; /* so another extends the run */
    int bad_lines;
    struct failure first_fault;
    struct user_request request; /* of the line being read */
};

static int constant_lookup(const char *name, const struct formula **constant, void *context)
{
    const struct definitions_reader *const reader = context;
    const int row = name_table_find(&reader->constants, name);
    if (row < 0)
        return fail(PAPI_EINVAL, "'%.80s' is not a number or an earlier constant", name);
    *constant = ((const struct constant *)reader->constants.rows[row].item)->value;
    return PAPI_OK;
}

static void constant_free(void *item)
{
    struct constant *const constant = item;
    free(constant->value);
    free(constant);
}

static int constant_keep(struct definitions_reader *reader, const char *name, struct formula *value)
{
    const int row = name_table_find(&reader->constants, name);
    const size_t size = strlen(name) + 1;
    struct constant *constant =
        row >= 0 ? reader->constants.rows[row].item : calloc(1, sizeof *constant + size);
    if (constant && row < 0 &&
        name_table_add(&reader->constants, memcpy(constant->name, name, size), constant) < 0) {
        free(constant);
        constant = NULL;
    }
    free(constant ? constant->value : value);
    if (!constant)
        return fail_memory();
    constant->value = value;
    return PAPI_OK;
}

/* A '#' after white space starts a comment, where it is not an operand: the clock rate. */
static void comment_cut(char *text)
{
    char last = ',', quote = '\0';
    for (char *c = text; *c; c++) {
        if (quote ? *c == quote : last == ',' && (*c == '"' || *c == '\''))
            quote = (char)(quote ? '\0' : *c);
        if (!quote && *c == '#' && c > text && text_is_space(c[-1])) {
            const char next = c[1 + strspn(c + 1, " \t")];
            const bool is_operand = next ? strchr("|*/%+-),", next) != NULL : strchr("*/%+-", last) != NULL;
            if (!is_operand || !strchr(",|*/%+-(", last)) {
                *c = '\0';
                return;
            }
        }
        if (!text_is_space(*c))
            last = *c;
    }
}

/* The last field of a line, without the commas and quotes that a spreadsheet puts around it. */
static char *padding_cut(char *text)
{
    text += strspn(text, " \t");
    char *end = text + strlen(text);
    for (;;) {
        if (end > text && (end[-1] == ',' || text_is_space(end[-1])))
            end--;
        else if (end - text >= 3 && memcmp(end - 3, ",\"\"", 3) == 0)
            end -= 3;
        else
            break;
    }
    if (end - text >= 2 && *text == '"' && end[-1] == '"')
        text++, end--;
    *end = '\0';
    return text;
}

/* #define NAME VALUE */
static int define_read(struct definitions_reader *reader, char *text)
{
    char *const name = text_trim(text);
    char *value = name + strcspn(name, " \t");
    if (!*value)
        return fail(PAPI_EINVAL, "#define needs a name and a value");
    *value++ = '\0';
    if (reader->constants.count == USER_EVENTS_MAX)
        return fail(PAPI_ECOUNT, "there are already %d constants", USER_EVENTS_MAX);
    comment_cut(value);
    struct formula *formula;
    const int result = formula_compile(padding_cut(value), FORMULA_INFIX, constant_lookup, reader, &formula);
    return result == PAPI_OK ? constant_keep(reader, name, formula) : result;
}

/* Passes over the commas of "pmu/a=1,b=2/" and of a name in braces. */
static char *field_end(char *text)
{
    for (char *c = text;; c++) {
        if (!*c || *c == ',')
            return c;
        char *close = NULL;
        if (*c == '{') {
            close = c + strcspn(c + 1, "{}") + 1;
            close = *close == '}' ? close : NULL;
        } else if (*c == '/' && c > text && text_is_letter(c[1])) {
            close = c + strcspn(c + 1, "/") + 1;
            const char *const comma = memchr(c, ',', close - c);
            close = *close && comma && memchr(c, '=', comma - c) ? close : NULL;
        }
        if (close)
            c = close;
    }
}

/* Cuts the next field from `*rest`, which becomes NULL after the last. A field in quotes may
 * hold commas. */
static char *field_next(char **rest)
{
    if (!*rest)
        return NULL;
    char *const start = *rest + strspn(*rest, " \t");
    if (*start == '"' || *start == '\'') {
        for (char *close = start; (close = strchr(close + 1, *start));) {
            char *const after = close + 1 + strspn(close + 1, " \t");
            if (!*after || *after == ',') {
                *rest = *after ? after + 1 : NULL;
                *close = '\0';
                return start + 1;
            }
        }
    }
    char *const end = field_end(start);
    *rest = *end ? end + 1 : NULL;
    *end = '\0';
    return text_trim(start);
}

/* In "a-b", what looks like one name that cannot be checked may be a difference. */
static bool name_starts_with_event(const char *name)
{
    char part[PAPI_HUGE_STR_LEN];
    for (const char *hyphen = name; (hyphen = strchr(hyphen, '-')); hyphen++) {
        snprintf(part, sizeof part, "%.*s", (int)(hyphen - name), name);
        if (catalog_find(part, &(int){0}) == PAPI_OK)
            return true;
    }
    return false;
}

static int operand_excuse(const char *name, int failure, int *code)
{
    const int result = native_excuse(name, failure, code);
    return result == PAPI_OK && name_starts_with_event(name) ? catalog_find(name, code) : result;
}

/* Returns the operand's number. With `share`, an event named twice gets one number. */
static int operand_add(struct user_request *request, const char *name, bool share)
{
    int code;
    int result = catalog_find(name, &code);
    if (result == PAPI_ENOEVNT && text_same(name, request->name))
        return fail(PAPI_EINVAL, "'%.128s' is defined in terms of itself, which is a cycle", name);
    if (result != PAPI_OK && (result = operand_excuse(name, result, &code)) != PAPI_OK)
        return result;
    for (int i = 0; share && i < request->operand_count; i++)
        if (request->operands[i] == code)
            return i;
    if (request->operand_count == EVENT_TERMS_MAX)
        return fail(PAPI_ECOUNT, "a definition may name at most %d events", EVENT_TERMS_MAX);
    request->operands[request->operand_count] = code;
    return request->operand_count++;
}

static int named_lookup(const char *name, const struct formula **constant, void *context)
{
    struct definitions_reader *const reader = context;
    if (name_table_find(&reader->constants, name) >= 0)
        return constant_lookup(name, constant, reader);
    return operand_add(&reader->request, name, true);
}

static int numbered_lookup(const char *name, const struct formula **constant, void *context)
{
    struct definitions_reader *const reader = context;
    if (name_table_find(&reader->constants, name) >= 0)
        return constant_lookup(name, constant, reader);
    return formula_lookup_numbered(name, constant, &reader->request.operand_count);
}

static int event_submit(struct definitions_reader *reader, const char *text, enum formula_syntax syntax,
                        formula_lookup *lookup)
{
    struct formula *formula;
    int result = formula_compile(text, syntax, lookup, reader, &formula);
    if (result != PAPI_OK)
        return result;
    reader->request.formula = formula;
    if (reader->request.operand_count == 0)
        result = fail(PAPI_EINVAL, "the formula names no event");
    else
        result = user_event_add(&reader->request);
    free(formula);
    return result;
}

enum type { NOT_DERIVED, ADD, SUB, CMPD, PS, ADD_PS, POSTFIX, INFIX, FORMULA, TYPE_COUNT };

static const struct {
    char name[16];
    unsigned short least, most; /* events listed after the type, or after its formula */
} types[TYPE_COUNT] = {
    {"NOT_DERIVED", 1, 1},
    {"DERIVED_ADD", 1, EVENT_TERMS_MAX},
    {"DERIVED_SUB", 1, EVENT_TERMS_MAX},
    {"DERIVED_CMPD", 1, EVENT_TERMS_MAX},
    {"DERIVED_PS", 2, 2},
    {"DERIVED_ADD_PS", 2, EVENT_TERMS_MAX},
    {"DERIVED_POSTFIX", 1, EVENT_TERMS_MAX},
    {"DERIVED_INFIX", 1, EVENT_TERMS_MAX},
    {"FORMULA", 0, 0},
};

/* The types that bring no formula. The first event of a rate is the cycles. */
static int implied_submit(struct definitions_reader *reader, enum type type)
{
    char text[8 * EVENT_TERMS_MAX + 16];
    const bool is_rate = type == PS || type == ADD_PS;
    int length = sprintf(text, "N%d|", is_rate);
    for (int i = is_rate + 1; type != CMPD && i < reader->request.operand_count; i++)
        length += sprintf(text + length, "N%d|%c|", i, type == SUB ? '-' : '+');
    sprintf(text + length, "%s", is_rate ? "#|*|N0|/" : "");
    return event_submit(reader, text, FORMULA_POSTFIX, numbered_lookup);
}

static const char **note_for(struct user_notes *notes, const char *keyword)
{
    if (text_same(keyword, "SDESC"))
        return &notes->short_description;
    if (text_same(keyword, "LDESC"))
        return &notes->description;
    if (text_same(keyword, "NOTE"))
        return &notes->note;
    return text_same(keyword, "UNITS") ? &notes->units : NULL;
}

static bool keyword_follows(const char *comma)
{
    char word[16];
    const size_t length = strcspn(comma + 1, ",");
    snprintf(word, sizeof word, "%.*s", length < sizeof word ? (int)length : 0, comma + 1);
    return note_for(&(struct user_notes){0}, text_trim(word)) != NULL;
}

/* A text with no quotes runs over commas to the next keyword. As in PAPI, it may be in brackets. */
static char *note_next(char **rest)
{
    char *const start = *rest ? *rest + strspn(*rest, " \t") : NULL;
    if (!start || *start == '"' || *start == '\'')
        return field_next(rest);
    char *end = strchrnul(start, ',');
    while (*end && !keyword_follows(end))
        end = strchrnul(end + 1, ',');
    *rest = *end ? end + 1 : NULL;
    while (end > start && (end[-1] == ',' || text_is_space(end[-1])))
        end--;
    *end = '\0';
    static const char brackets[][3] = {"()", "<>", "[]", "{}"};
    for (size_t i = 0; i < sizeof brackets / sizeof *brackets; i++) {
        if (*start == brackets[i][0] && strchr(start, brackets[i][1]) == end - 1) {
            end[-1] = '\0';
            return start + 1;
        }
    }
    return start;
}

/* The events, and then the descriptions. */
static int fields_read(struct user_request *request, enum type type, char *rest)
{
    bool in_notes = false;
    request->notes = (struct user_notes){0};
    for (char *field; (field = field_next(&rest));) {
        const char **const note = note_for(&request->notes, field);
        const size_t length = strlen(field);
        if (note) {
            in_notes = true;
            if (!(*note = note_next(&rest)))
                return fail(PAPI_EINVAL, "%s needs a text after it", field);
        } else if (length && (in_notes || type == FORMULA)) {
            return fail(PAPI_EINVAL,
                        "found '%.80s' where SDESC, LDESC, NOTE or UNITS should be" REMEDY
                        "put a formula that has commas in quotes",
                        field);
        } else if (length) {
            if (*field == '{' && field[length - 1] == '}')
                field++ [length - 1] = '\0';
            const int result = operand_add(request, field, false);
            if (result < 0)
                return result;
        }
    }
    if (request->operand_count < types[type].least || request->operand_count > types[type].most)
        return fail(PAPI_EINVAL, "%s takes %s%d event%s, not %d", types[type].name,
                    types[type].least < types[type].most ? "at least " : "", types[type].least,
                    types[type].least == 1 ? "" : "s", request->operand_count);
    return PAPI_OK;
}

/* NAME,TYPE[,FORMULA],EVENT...[,KEYWORD,TEXT]... */
static int current_read(struct definitions_reader *reader, char *rest)
{
    reader->request.name = field_next(&rest);
    const char *const type_name = field_next(&rest);
    if (!type_name)
        return fail(PAPI_EINVAL,
                    "a definition needs a name, a type and events, as in EVENT,X,DERIVED_ADD,a,b");
    enum type type = 0;
    while (type < TYPE_COUNT && !text_same(type_name, types[type].name))
        type++;
    if (type == TYPE_COUNT)
        return fail(
            PAPI_EINVAL,
            "unknown type '%.80s'" REMEDY
            "use NOT_DERIVED, FORMULA, or DERIVED_ and one of ADD, SUB, CMPD, PS, ADD_PS, POSTFIX and INFIX",
            type_name);
    const char *const formula = type >= POSTFIX ? field_next(&rest) : "";
    if (!formula)
        return fail(PAPI_EINVAL, "%s needs a formula", types[type].name);
    const int result = fields_read(&reader->request, type, rest);
    if (result != PAPI_OK)
        return result;
    if (type < POSTFIX)
        return implied_submit(reader, type);
    return event_submit(reader, formula, type == POSTFIX ? FORMULA_POSTFIX : FORMULA_INFIX,
                        type == FORMULA ? named_lookup : numbered_lookup);
}

static int cpu_read(struct definitions_reader *reader, char *rest)
{
    const char *const name = field_next(&rest);
    reader->applies = (reader->applies && reader->after_cpu_line) ||
                      (name && *name &&
                       (text_same(name, "perf") || preset_cpu_matches(name) || perf_names_has_table(name)));
    reader->after_cpu_line = true;
    return name && *name ? PAPI_OK : fail(PAPI_EINVAL, "CPU needs a name, as in CPU,perf");
}

static int definition_read(struct definitions_reader *reader, char *rest)
{
    const char *const first = field_next(&rest);
    if (text_same(first, "CPU"))
        return cpu_read(reader, rest);
    if (!rest)
        return fail(PAPI_EINVAL,
                    "'%.80s' is not a definition" REMEDY "write NAME, a|b|+ or EVENT,NAME,FORMULA,\"a + b\"",
                    first);
    reader->after_cpu_line = false;
    if (!reader->applies)
        return PAPI_OK;
    reader->request.as_preset = text_same(first, "PRESET");
    if (reader->request.as_preset || text_same(first, "EVENT"))
        return current_read(reader, rest);
    reader->request.name = first;
    return event_submit(reader, padding_cut(rest), FORMULA_POSTFIX, named_lookup);
}

static int line_read(struct definitions_reader *reader, const char *start, size_t length)
{
    if (memchr(start, '\0', length))
        return fail(PAPI_EINVAL, "the line has a zero byte" REMEDY "save the file as UTF-8 or ASCII text");
    /* The second copy stays whole while the first is cut into fields. */
    char *const copies = malloc(2 * (length + 1));
    if (!copies)
        return fail_memory();
    /* Text copied from a web page has no-break spaces. */
    char *kept = copies;
    for (const char *c = start; c < start + length; c++) {
        const bool is_space = c[0] == '\xc2' && c + 1 < start + length && c[1] == '\xa0';
        *kept++ = (char)(is_space ? ' ' : *c);
        c += is_space;
    }
    *kept = '\0';
    char *line = text_trim(copies);
    if (line[0] == '"' && line[1] == '#')
        line = padding_cut(line);
    const size_t keyword = strlen("#define");
    int result = PAPI_OK;
    if (strncmp(line, "#define", keyword) == 0 && (!line[keyword] || text_is_space(line[keyword]))) {
        result = define_read(reader, line + keyword);
    } else if (line[strspn(line, ", \t\"")] && *line != '#') {
        comment_cut(line);
        text_trim(line);
        reader->request =
            (struct user_request){.source = memcpy(copies + length + 1, line, strlen(line) + 1)};
        result = definition_read(reader, line);
    }
    free(copies);
    return result;
}

static void fault_report(struct definitions_reader *reader)
{
    if (reader->origin[0])
        failure_prefix(failure_code(), "%.256s:%d: ", reader->origin, reader->line);
    struct failure fault;
    failure_save(&fault);
    /* The file's own bytes must not drive the terminal. */
    for (char *c = fault.sentence; *c; c++)
        if ((unsigned char)*c < ' ' || *c == '\x7f')
            *c = '?';
    const int saved = errno;
    if (reader->prints)
        fprintf(stderr, "tally: %s\n", fault.sentence);
    errno = saved;
    if (reader->bad_lines++ == 0)
        reader->first_fault = fault;
}

static int first_fault_raise(struct definitions_reader *reader)
{
    char *const sentence = reader->first_fault.sentence;
    const size_t length = strlen(sentence);
    if (reader->bad_lines == BAD_LINES_MAX)
        snprintf(sentence + length, FAILURE_SIZE - length, "; after %d bad lines the rest was not read",
                 BAD_LINES_MAX);
    else if (reader->bad_lines > 1)
        snprintf(sentence + length, FAILURE_SIZE - length, " (the first of %d bad lines)", reader->bad_lines);
    reader->first_fault.code = PAPI_EINVAL;
    return failure_restore(&reader->first_fault);
}

static int lines_read(struct definitions_reader *reader, const char *text, const char *end)
{
    while (text < end) {
        /* A mark can also start a later line, where files were joined. */
        if (strncmp(text, "\xef\xbb\xbf", 3) == 0)
            text += 3;
        const char *stop = text;
        while (stop < end && *stop != '\n' && *stop != '\r')
            stop++;
        reader->line++;
        const int result = line_read(reader, text, stop - text);
        if (result != PAPI_OK)
            fault_report(reader);
        if (result_is_shortage(result))
            return result;
        if (reader->bad_lines == BAD_LINES_MAX) {
            failure_record(PAPI_EINVAL, "%d lines are bad, so the rest is not read", BAD_LINES_MAX);
            fault_report(reader);
            break;
        }
        if (stop == end)
            break;
        text = stop + 1 + (stop[0] == '\r' && stop[1] == '\n');
    }
    return reader->bad_lines ? first_fault_raise(reader) : PAPI_OK;
}

static int text_load(const char *text, size_t length, const char *origin, bool prints)
{
    struct definitions_reader reader = {.origin = origin, .prints = prints, .applies = true};
    lock_take(LOCK_CATALOG);
    user_events_ready();
    const int result = lines_read(&reader, text, text + length);
    lock_release(LOCK_CATALOG);
    name_table_clear(&reader.constants, constant_free);
    return result;
}

int user_events_load_text(const char *text, const char *origin)
{
    const size_t length = strnlen(text, FILE_SIZE_MAX + 1);
    if (length > FILE_SIZE_MAX)
        return fail(PAPI_EINVAL, "%.256s is larger than %d MiB", origin, FILE_SIZE_MAX >> 20);
    return text_load(text, length, origin, false);
}

int user_events_load_file(const char *path)
{
    char *text;
    const ssize_t length = file_load(&text, FILE_SIZE_MAX, "%s", path);
    if (length >= 0) {
        const int result = text_load(text, length, path, true);
        free(text);
        return result;
    }
    const int result = length == -EFBIG
                           ? fail(PAPI_EINVAL, "%.256s is larger than %d MiB", path, FILE_SIZE_MAX >> 20)
                           : fail_system((int)-length, "cannot read the user events file %.256s", path);
    fprintf(stderr, "tally: %s\n", failure_text());
    errno = (int)-length;
    return result;
}

static bool environment_read;

void user_events_ready(void)
{
    if (environment_read)
        return;
    environment_read = true;
    const char *const path = secure_getenv("PAPI_USER_EVENTS_FILE");
    if (path && *path && result_is_shortage(user_events_load_file(path)))
        environment_read = false;
}

void user_events_forget_environment(void)
{
    environment_read = false;
}
