/* The file behind a command, and whether the kernel will let it be watched. */
#ifndef TOOL_EXECUTABLE_H
#define TOOL_EXECUTABLE_H

/* Free the result, which is NULL if there is no such program. */
char *executable_find(const char *command);

/* The real path of a file that is installed at `relative` from this tool's folder. Free the result, which is
 * NULL if the file is not there. */
char *executable_beside_tool(const char *relative);

/* How running it would change this user's rights, as in "it is set-uid"; or NULL. */
const char *executable_privilege(const char *path);

/* Why the kernel would end all counting at its exec; or NULL. */
const char *executable_why_uncounted(const char *command);

#endif
