#include "collect/control.h"

#include "common/alloc.h"
#include "common/message.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Opened both ways, a FIFO neither waits for its other end nor ends when a writer leaves. */
static bool end_open(const char *name, bool is_fifo, int *fd)
{
    long long number = -1;
    struct stat file;
    if (!is_fifo && !usage_parse_integer("--control fd:", name, 0, INT_MAX, &number))
        return false;
    *fd = is_fifo ? open(name, O_RDWR | O_CLOEXEC) : (int)number;
    if (*fd < 0 || fstat(*fd, &file) != 0)
        return !message_error("--control cannot use %s: %s", name, strerror(errno));
    return !is_fifo || S_ISFIFO(file.st_mode) ||
           !message_error("--control cannot use %s: it is not a FIFO; make one with mkfifo", name);
}

bool control_open(struct control *control, const char *text)
{
    const bool is_fifo = strncmp(text, "fifo:", 5) == 0;
    if (!is_fifo && strncmp(text, "fd:", 3) != 0)
        return !usage_error("--control takes fifo:CONTROL[,ACK] or fd:N[,N], not '%s'", text);
    *control = (struct control){.is_open = true, .commands = -1, .acknowledgements = -1};
    char *const names = xstrdup(strchr(text, ':') + 1), *second = names;
    strsep(&second, ",");
    const bool ok = end_open(names, is_fifo, &control->commands) &&
                    (!second || end_open(second, is_fifo, &control->acknowledgements));
    free(names);
    return ok;
}

static bool is_ready(int fd, short event)
{
    return fd >= 0 && poll(&(struct pollfd){.fd = fd, .events = event}, 1, 0) > 0;
}

void control_acknowledge(const struct control *control)
{
    /* perf sends the terminator too. A reader that has left must not end the count. */
    static const char answer[] = "ack\n";
    const sighandler_t before = signal(SIGPIPE, SIG_IGN);
    if (is_ready(control->acknowledgements, POLLOUT) &&
        write(control->acknowledgements, answer, sizeof answer) < 0)
        message_note("cannot acknowledge a --control command: %s", strerror(errno));
    signal(SIGPIPE, before);
}

enum control_command control_next(struct control *control)
{
    while (is_ready(control->commands, POLLIN)) {
        char byte = '\n';
        if (TEMP_FAILURE_RETRY(read(control->commands, &byte, 1)) != 1)
            control->commands = -1;
        if (byte != '\n' && byte != '\0') {
            if (byte != '\r' && control->length + 1 < sizeof control->line)
                control->line[control->length++] = byte;
            /* A program may write the bare word, and then wait. */
            if (is_ready(control->commands, POLLIN))
                continue;
        }
        control->line[control->length] = '\0';
        const bool is_whole = byte == '\n' || byte == '\0';
        const enum control_command command = strcmp(control->line, "enable") == 0    ? CONTROL_ENABLE
                                             : strcmp(control->line, "disable") == 0 ? CONTROL_DISABLE
                                                                                     : CONTROL_NONE;
        if (is_whole || command != CONTROL_NONE)
            control->length = 0;
        if (command != CONTROL_NONE)
            return command;
        if (is_whole && *control->line && strcmp(control->line, "ping") != 0)
            message_note("--control takes enable, disable and ping, not '%s'", control->line);
        if (is_whole && *control->line)
            control_acknowledge(control);
    }
    return CONTROL_NONE;
}
